//! The workbench in a pseudo-terminal, with the time at which each frame has fully arrived.

use std::io::{Read, Write};
use std::num::NonZeroU16;
use std::path::Path;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize};

use crate::timing::environment;

const SIZE: PtySize = PtySize { rows: 40, cols: 140, pixel_width: 0, pixel_height: 0 };
/// Hiding the cursor is the last thing that a frame does.
const END_OF_FRAME: &[u8] = b"\x1b[?25l";

pub struct Terminal {
    _master: Box<dyn MasterPty + Send>,
    child: Box<dyn Child + Send + Sync>,
    input: Box<dyn Write + Send>,
    output: Receiver<(Instant, Vec<u8>)>,
    parser: vt100::Parser,
    pub started: Instant,
}

impl Terminal {
    pub fn open(home: &Path, base_url: &str, arguments: &[&str]) -> Self {
        let pair = portable_pty::native_pty_system().openpty(SIZE).unwrap();
        let mut command = CommandBuilder::new(crate::BATON);
        command.args(arguments);
        command.cwd(home);
        command.env_clear();
        environment(home, base_url).iter().for_each(|(name, value)| command.env(name, value));
        let (mut reader, (sender, output)) = (pair.master.try_clone_reader().unwrap(), mpsc::channel());
        std::thread::spawn(move || {
            let (mut frame, mut buffer) = (Vec::new(), vec![0; 1 << 16]);
            while let Ok(length @ 1..) = reader.read(&mut buffer) {
                frame.extend(&buffer[..length]);
                if frame.ends_with(END_OF_FRAME) {
                    let _ = sender.send((Instant::now(), std::mem::take(&mut frame)));
                }
            }
        });
        let [rows, cols] = [SIZE.rows, SIZE.cols].map(|cells| NonZeroU16::new(cells).unwrap());
        let (input, parser, started) =
            (pair.master.take_writer().unwrap(), vt100::Parser::new(rows, cols, 0), Instant::now());
        Self { child: pair.slave.spawn_command(command).unwrap(), _master: pair.master, input, output, parser, started }
    }

    pub fn process_id(&self) -> u32 {
        self.child.process_id().unwrap()
    }

    pub fn text(&self) -> String {
        self.parser.screen().contents()
    }

    /// When the first frame arrived whose text `holds`.
    pub fn until(&mut self, holds: impl Fn(&str) -> bool) -> Instant {
        loop {
            let Ok((at, frame)) = self.output.recv_timeout(Duration::from_secs(60)) else {
                panic!("no frame came:\n{}", self.text())
            };
            self.parser.process(&frame);
            if holds(&self.text()) {
                return at;
            }
        }
    }

    /// The time from a key to the frame in which `watched` of the text has changed. Then it waits as a fast typist does.
    pub fn press<T: PartialEq>(&mut self, key: &str, watched: impl Fn(&str) -> T) -> Duration {
        self.output.try_iter().for_each(|(_, frame)| self.parser.process(&frame));
        let (before, pressed) = (watched(&self.text()), Instant::now());
        self.input.write_all(key.as_bytes()).unwrap();
        let took = self.until(|text| watched(text) != before) - pressed;
        std::thread::sleep(Duration::from_millis(15));
        took
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
