//! The real binary in a pseudo-terminal. Tests wait for what the screen shows, and never sleep.

use std::io::{Read, Write};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize};

use super::{BATON, Sandbox};

pub mod keys {
    pub const ENTER: &str = "\r";
    pub const ESC: &str = "\x1b";
    pub const TAB: &str = "\t";
    pub const SELECT_ALL: &str = "\x01";
    pub const KEEP: &str = "\x13";
    pub const CLEAR: &str = "\x15";
}

fn cells(count: u16) -> std::num::NonZeroU16 {
    count.try_into().unwrap()
}

struct Running(Box<dyn Child + Send + Sync>);

pub struct Pty {
    master: Box<dyn MasterPty + Send>,
    child: Running,
    input: Box<dyn Write + Send>,
    output: Receiver<Vec<u8>>,
    parser: vt100::Parser,
    /// Every byte that the program has written.
    pub bytes: Vec<u8>,
    /// Only a failing test waits this long.
    pub patience: Duration,
}

impl Sandbox {
    pub fn open(&self, line: &str) -> Pty {
        self.spawn(BATON, line, 140, 40)
    }

    pub fn spawn(&self, program: &str, line: &str, cols: u16, rows: u16) -> Pty {
        let pair = portable_pty::native_pty_system().openpty(PtySize { rows, cols, ..PtySize::default() }).unwrap();
        let mut command = CommandBuilder::new(program);
        command.args(shlex::split(line).unwrap());
        command.cwd(self.path(""));
        command.env_clear();
        self.env.iter().for_each(|(name, value)| command.env(name, value));
        let child = Running(pair.slave.spawn_command(command).unwrap());
        let (mut reader, (sender, output)) = (pair.master.try_clone_reader().unwrap(), mpsc::channel());
        thread::spawn(move || {
            let mut buffer = [0; 1 << 14];
            while let Ok(length @ 1..) = reader.read(&mut buffer) {
                if sender.send(buffer[..length].to_vec()).is_err() {
                    break;
                }
            }
        });
        let (input, parser) = (pair.master.take_writer().unwrap(), vt100::Parser::new(cells(rows), cells(cols), 0));
        Pty { master: pair.master, child, input, output, parser, bytes: Vec::new(), patience: Duration::from_secs(30) }
    }
}

impl Pty {
    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.input.write_all(keys.as_bytes()).unwrap();
        self
    }

    pub fn paste(&mut self, text: &str) -> &mut Self {
        self.press(&format!("\x1b[200~{text}\x1b[201~"))
    }

    /// Replaces all the text in the payload editor.
    pub fn retype(&mut self, text: &str) -> &mut Self {
        self.press(keys::SELECT_ALL).paste(text)
    }

    /// The row and column at which `text` is first shown.
    pub fn locate(&mut self, text: &str) -> (u16, u16) {
        self.sees(text);
        let rows = self.screen().rows(0, self.screen().size().1.get()).zip(0..);
        rows.into_iter()
            .find_map(|(line, row)| Some((row, u16::try_from(line[..line.find(text)?].chars().count()).unwrap())))
            .unwrap()
    }

    /// Presses a mouse button over `text`: 0 is the left one, and 65 the wheel turning down.
    pub fn mouse(&mut self, button: u8, text: &str) -> &mut Self {
        let (row, column) = self.locate(text);
        self.press(&format!("\x1b[<{button};{};{}M", column + 1, row + 1))
    }

    pub fn resize(&mut self, cols: u16, rows: u16) -> &mut Self {
        self.master.resize(PtySize { rows, cols, ..PtySize::default() }).unwrap();
        self.parser.screen_mut().set_size(cells(rows), cells(cols));
        self
    }

    /// Changes to another size, and gives the screen once all of it has been painted again.
    pub fn repainted(&mut self, cols: u16, rows: u16) -> String {
        let start = self.bytes.len();
        // A frame begins by clearing the screen, and ends by hiding or showing the cursor.
        self.resize(cols, rows).until("a new frame", |pty| {
            let written = String::from_utf8_lossy(&pty.bytes[start..]);
            written.rsplit_once("\x1b[2J").is_some_and(|(_, frame)| frame.contains("\x1b[?25"))
        });
        Vec::from_iter(self.screen().rows(0, cols).map(|row| row.trim_end().to_owned())).join("\n")
    }

    pub fn screen(&self) -> &vt100::Screen {
        self.parser.screen()
    }

    pub fn wrote(&self, text: &str) -> bool {
        self.bytes.windows(text.len()).any(|window| window == text.as_bytes())
    }

    fn read(&mut self, deadline: Instant) -> bool {
        let Ok(bytes) = self.output.recv_timeout(deadline.saturating_duration_since(Instant::now())) else {
            return false;
        };
        self.parser.process(&bytes);
        self.bytes.extend(bytes);
        true
    }

    #[track_caller]
    pub fn until(&mut self, what: &str, holds: impl Fn(&Self) -> bool) -> &mut Self {
        let deadline = Instant::now() + self.patience;
        while !holds(self) {
            assert!(self.read(deadline), "waited in vain for {what}:\n{}", self.screen().contents());
        }
        self
    }

    #[track_caller]
    pub fn sees(&mut self, text: &str) -> &mut Self {
        self.until(text, |pty| pty.screen().contents().contains(text))
    }

    #[track_caller]
    pub fn no_longer_sees(&mut self, text: &str) -> &mut Self {
        self.until(&format!("the end of {text}"), |pty| !pty.screen().contents().contains(text))
    }

    #[cfg(unix)]
    pub fn signal(&mut self, signal: rustix::process::Signal) -> &mut Self {
        rustix::process::kill_process(self.pid(), signal).unwrap();
        self
    }

    #[cfg(unix)]
    pub fn pid(&self) -> rustix::process::Pid {
        rustix::process::Pid::from_raw(self.child.0.process_id().unwrap().try_into().unwrap()).unwrap()
    }

    /// Closes the terminal as a window would, and waits for the program to end.
    pub fn hang_up(self) {
        let Self { master, mut child, input, output, .. } = self;
        drop(output);
        // The reader lets go of its end once it has read something more, and a new size makes the program write.
        master.resize(PtySize::default()).unwrap();
        drop((master, input));
        super::eventually("the end", || child.0.try_wait().unwrap().is_some());
        let status = child.0.wait().unwrap();
        assert!(status.signal().is_none() && status.exit_code() != 101, "it panicked: {status}");
    }

    /// Waits for a clean exit that leaves the terminal as it was found.
    #[track_caller]
    pub fn exits(&mut self) -> &mut Self {
        let deadline = Instant::now() + self.patience;
        while self.read(deadline) {}
        assert!(Instant::now() < deadline, "it did not exit:\n{}", self.screen().contents());
        assert!(self.child.0.wait().unwrap().success(), "{}", self.screen().contents());
        assert!(self.is_restored());
        #[cfg(unix)]
        assert!(self.master.get_termios().is_none_or(|modes| format!("{:?}", modes.local_flags).contains("ICANON")));
        self
    }

    pub fn is_restored(&self) -> bool {
        let screen = self.screen();
        !screen.alternate_screen()
            && !screen.hide_cursor()
            && screen.mouse_protocol_mode() == vt100::MouseProtocolMode::None
            && !screen.bracketed_paste()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if matches!(self.0.try_wait(), Ok(None)) {
            let _ = self.0.kill();
        }
    }
}
