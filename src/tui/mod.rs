//! The workbench and the start screen. They draw a folded run and send decisions, and hold no run logic.

mod chrome;
mod keys;
mod line_input;
mod start;
mod terminal;
mod theme;
mod view;
mod workbench;

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use crossterm::event::Event;

use crate::base::signals::Signals;
use crate::base::{Error, Result};
use crate::runner::{self, Runner};
use start::Start;
use terminal::Screen;
use theme::Theme;
use workbench::Workbench;

/// The longest that a flood of input or output may put off a repaint.
const FRAME: Duration = Duration::from_millis(33);
const SPINNER: Duration = Duration::from_millis(100);

pub struct Opened {
    pub runner: Runner,
    /// The file that was opened, which for a fixture is not the session.
    pub file: Option<PathBuf>,
}

/// What a screen wants done that takes the terminal itself.
enum Effect {
    Quit,
    Suspend,
    Copy(String),
    EditOutside(String),
    Open(Box<Opened>),
}

/// Checks what the workbench needs, before a session is created for it.
pub fn prepare(theme: Option<&str>) -> Result<Theme> {
    let theme = Theme::choose(theme)?;
    if !io::stdin().is_terminal() || !io::stdout().is_terminal() {
        return Err(Error::new("the workbench needs a terminal").hint("In a script, use `baton run` or `baton show`."));
    }
    Ok(theme)
}

/// Runs until the operator quits, and gives the lines to leave behind in the shell.
pub fn run(theme: Theme, opened: Option<Opened>) -> Result<Vec<String>> {
    runner::runtime()?.block_on(async {
        let mut signals = Signals::new()?;
        let mut screen = Screen::enter()?;
        let opened = match opened {
            Some(opened) => opened,
            None => match choose(&mut screen, &mut signals, &theme).await? {
                Some(opened) => opened,
                None => return Ok(Vec::new()),
            },
        };
        let mut workbench = Workbench::new(opened)?;
        work(&mut workbench, &mut screen, &mut signals, &theme).await?;
        Ok(workbench.close())
    })
}

async fn choose(screen: &mut Screen, signals: &mut Signals, theme: &Theme) -> Result<Option<Opened>> {
    let mut start = Start::new();
    loop {
        screen.draw(|frame| start.draw(frame, theme))?;
        let event = tokio::select! {
            event = screen.event() => event,
            _ = signals.next() => None,
        };
        match event.map_or(Some(Effect::Quit), |event| start.input(event)) {
            Some(Effect::Quit) => return Ok(None),
            Some(Effect::Open(opened)) => return Ok(Some(*opened)),
            Some(Effect::Suspend) => screen.suspend()?,
            _ => {}
        }
    }
}

async fn work(workbench: &mut Workbench, screen: &mut Screen, signals: &mut Signals, theme: &Theme) -> Result<()> {
    let (mut changed, mut painted) = (true, Instant::now());
    loop {
        let (listening, calling) = (workbench.takes_input(), workbench.is_calling());
        let mut event: Option<Event> = None;
        let mut paint = painted.elapsed() > FRAME;
        tokio::select! {
            biased;
            _ = signals.next() => return Ok(()),
            next = screen.event(), if listening => match next {
                Some(next) => event = Some(next),
                None => return Ok(()),
            },
            heard = workbench.hear() => heard?,
            () = std::future::ready(()), if changed => paint = true,
            () = tokio::time::sleep(SPINNER), if calling => {}
        }
        match event.and_then(|event| workbench.input(event)) {
            Some(Effect::Quit) => return Ok(()),
            Some(Effect::Suspend) => screen.suspend()?,
            Some(Effect::Copy(text)) => screen.copy(&text)?,
            Some(Effect::EditOutside(text)) => {
                let edited = screen.edit_outside(&text, signals).await?;
                let terminated = edited.terminated;
                workbench.back_from_editor(edited);
                if terminated {
                    return Ok(());
                }
            }
            Some(Effect::Open(_)) | None => {}
        }
        changed = !paint;
        if paint {
            screen.draw(|frame| workbench.draw(frame, theme))?;
            painted = Instant::now();
        }
    }
}
