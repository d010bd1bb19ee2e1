//! Takes the terminal and gives it back: on exit, panic, a signal, Ctrl-Z, and for an outside editor.

use std::io::{self, BufWriter, Stdout, Write};
use std::mem::ManuallyDrop;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use crossterm::clipboard::CopyToClipboard;
use crossterm::event::{self, Event};
use crossterm::{cursor, execute, terminal};
use ratatui::backend::CrosstermBackend;
use ratatui::{Frame, Terminal};

use super::keyboard::Keyboard;
use crate::base::signals::{Signal, Signals};
use crate::base::{Error, Result, files};

static TAKEN: AtomicBool = AtomicBool::new(false);

fn take() -> io::Result<()> {
    TAKEN.store(true, Ordering::SeqCst);
    terminal::enable_raw_mode()?;
    execute!(io::stdout(), terminal::EnterAlternateScreen, event::EnableMouseCapture, event::EnableBracketedPaste)
}

/// Errors are ignored, since the terminal may be gone.
fn give_back() {
    if TAKEN.swap(false, Ordering::SeqCst) {
        // First, so that what is typed once the screen looks normal is read normally.
        let _ = terminal::disable_raw_mode();
        let _ = execute!(
            io::stdout(),
            event::DisableBracketedPaste,
            event::DisableMouseCapture,
            terminal::LeaveAlternateScreen,
            cursor::Show
        );
    }
}

fn lost(error: io::Error) -> Error {
    Error::cannot("use the terminal", error)
}

/// What an outside editor left behind.
pub struct Edited {
    pub text: Option<String>,
    /// Why the text should not be taken as finished.
    pub trouble: Option<Error>,
    /// Baton was told to stop meanwhile.
    pub terminated: bool,
}

impl Edited {
    fn failed(error: Error) -> Self {
        Self { text: None, trouble: Some(error), terminated: false }
    }
}

pub struct Screen {
    /// Its own `drop` prints an error where the terminal has gone, and that panics. `give_back` does its work.
    terminal: ManuallyDrop<Terminal<CrosstermBackend<BufWriter<Stdout>>>>,
    keyboard: Option<Keyboard>,
}

impl Screen {
    pub fn enter() -> Result<Self> {
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            give_back();
            report(panic);
        }));
        let terminal =
            Terminal::new(CrosstermBackend::new(BufWriter::with_capacity(1 << 16, io::stdout()))).map_err(lost)?;
        let mut screen = Self { terminal: ManuallyDrop::new(terminal), keyboard: None };
        screen.resume()?;
        Ok(screen)
    }

    pub fn draw(&mut self, draw: impl FnOnce(&mut Frame<'_>)) -> Result<()> {
        self.terminal.draw(draw).map(drop).map_err(lost)
    }

    /// `None` once input has ended.
    pub async fn event(&mut self) -> Option<Event> {
        self.keyboard.as_mut()?.next().await
    }

    /// Uses OSC 52, which also works over ssh.
    pub fn copy(&mut self, text: &str) -> Result<()> {
        execute!(io::stdout(), CopyToClipboard::to_clipboard_from(text)).map_err(lost)
    }

    fn pause(&mut self) {
        self.keyboard.iter_mut().for_each(Keyboard::stop);
        give_back();
    }

    fn resume(&mut self) -> Result<()> {
        take().map_err(lost)?;
        self.keyboard = Some(Keyboard::after(self.keyboard.as_mut()).map_err(lost)?);
        // Resizing repaints everything. `clear` would too, but it waits to hear where the cursor is.
        let size = self.terminal.size().map_err(lost)?;
        self.terminal.resize(size.into()).map_err(lost)
    }

    /// Stops the whole process group, as the terminal would, so that a wrapper script stops too.
    pub fn suspend(&mut self) -> Result<()> {
        self.pause();
        #[cfg(unix)]
        let _ = rustix::process::kill_current_process_group(rustix::process::Signal::TSTP);
        self.resume()
    }

    /// Has the user's editor work on a text, through a temporary file.
    pub async fn edit_outside(&mut self, text: &str, extension: &str, signals: &mut Signals) -> Result<Edited> {
        let file = tempfile::Builder::new().prefix("baton-payload-").suffix(&format!(".{extension}")).tempfile();
        let mut path = match file.and_then(|mut file| writeln!(file, "{text}").map(|()| file.into_temp_path())) {
            Ok(path) => path,
            Err(error) => return Ok(Edited::failed(files::failure("write to", &std::env::temp_dir(), error))),
        };
        let edited = self.edit_file(&path, signals).await?;
        Ok(match files::read_text(&path, files::TYPED_LIMIT) {
            Ok(text) => Edited { text: Some(text.strip_suffix('\n').unwrap_or(&text).to_owned()), ..edited },
            Err(error) => {
                path.disable_cleanup(true);
                Edited { trouble: Some(error), ..edited }
            }
        })
    }

    pub async fn edit_file(&mut self, path: &Path, signals: &mut Signals) -> Result<Edited> {
        self.pause();
        let edited = run_editor(path, signals).await.unwrap_or_else(Edited::failed);
        if !edited.terminated {
            self.resume()?;
        }
        Ok(edited)
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        self.pause();
    }
}

async fn run_editor(path: &Path, signals: &mut Signals) -> Result<Edited> {
    let hint = "Set VISUAL or EDITOR to an editor that waits, such as `nano` or `code --wait`.";
    let named =
        ["VISUAL", "EDITOR"].iter().filter_map(|name| std::env::var(name).ok()).find(|value| !value.trim().is_empty());
    let command = named.unwrap_or_else(|| if cfg!(windows) { "notepad" } else { "vi" }.into());
    let failed =
        |why: &dyn std::fmt::Display| Error::new(format!("cannot run the editor `{command}`: {why}")).hint(hint);
    let words = shlex::split(&command).unwrap_or_default();
    let (program, arguments) = words.split_first().ok_or_else(|| failed(&"a quote is unpaired"))?;

    let mut child =
        tokio::process::Command::new(program).args(arguments).arg(path).spawn().map_err(|error| failed(&error))?;
    // Killing the editor would lose what is typed in it, so a request to stop waits for it.
    let mut terminated = false;
    let status = loop {
        tokio::select! {
            biased;
            signal = signals.next() => terminated |= signal == Signal::Terminate,
            status = child.wait() => break status.map_err(|error| failed(&error))?,
        }
    };
    let trouble =
        (!status.success()).then(|| Error::new(format!("the editor ended with {status}, so nothing is kept yet")));
    Ok(Edited { text: None, trouble, terminated })
}
