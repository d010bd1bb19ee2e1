//! The workbench, the start screen and the review queue. They draw a folded run and send decisions, and hold no run
//! logic.

mod chrome;
mod effect;
mod keys;
mod line_input;
mod picker;
mod queue;
mod start;
mod terminal;
mod theme;
mod view;
mod workbench;

use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use crossterm::event::Event;
pub use effect::Opened;
use effect::{Effect, Menu};
use queue::Queue;
use start::Start;
use terminal::Screen;
use theme::Theme;
pub use theme::built_in_names as theme_names;
use workbench::Workbench;

use crate::base::signals::Signals;
use crate::base::{Error, Result};
use crate::proxy::Proxy;

/// The longest that a flood of input or output may put off a repaint.
const FRAME: Duration = Duration::from_millis(33);
const SPINNER: Duration = Duration::from_millis(100);

/// The screen to begin on.
pub enum First {
    Start,
    Queue,
    Workbench(Box<Opened>),
    Proxy(Box<Proxy>),
}

pub fn has_terminal() -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal()
}

/// Checks what the workbench needs, before a session is created for it.
pub fn prepare(theme: Option<&str>) -> Result<Theme> {
    let theme = Theme::choose(theme)?;
    if !has_terminal() {
        return Err(Error::new("the workbench needs a terminal").hint("In a script, use `baton run` or `baton show`."));
    }
    Ok(theme)
}

/// Runs until the operator quits, and gives the lines to leave behind in the shell.
pub fn run(theme: Theme, first: First) -> Result<Vec<String>> {
    crate::base::runtime()?.block_on(async {
        let mut event_loop = EventLoop { signals: Signals::new()?, screen: Screen::enter()?, theme, must_stop: false };
        match first {
            First::Workbench(opened) => event_loop.work(Workbench::open(*opened)?).await,
            First::Proxy(proxy) => event_loop.work(Workbench::for_app(*proxy)?).await,
            First::Start => match event_loop.choose(&mut Start::new()).await? {
                Some(opened) => event_loop.work(Workbench::open(opened)?).await,
                None => Ok(Vec::new()),
            },
            First::Queue => {
                let (mut queue, mut lines) = (Queue::new(), Vec::new());
                while let Some(opened) = event_loop.choose(&mut queue).await? {
                    lines = event_loop.work(Workbench::open(opened)?).await?;
                    queue.look_again();
                }
                Ok([lines, queue.closing_lines()].concat())
            }
        }
    })
}

/// The terminal, and the loops that route its events to a screen.
struct EventLoop {
    screen: Screen,
    signals: Signals,
    theme: Theme,
    /// A signal came or the terminal went, so no other screen may follow.
    must_stop: bool,
}

impl EventLoop {
    async fn choose(&mut self, menu: &mut impl Menu) -> Result<Option<Opened>> {
        while !self.must_stop {
            self.screen.draw(|frame| menu.draw(frame, &self.theme))?;
            let event = tokio::select! {
                event = self.screen.event() => event,
                _ = self.signals.next() => None,
            };
            match event.map_or(Some(Effect::Quit), |event| menu.input(event)) {
                Some(Effect::Quit) => break,
                Some(Effect::Open(opened)) => return Ok(Some(*opened)),
                Some(Effect::Suspend) => self.screen.suspend()?,
                _ => {}
            }
        }
        Ok(None)
    }

    async fn work(&mut self, mut workbench: Workbench) -> Result<Vec<String>> {
        let Self { screen, signals, theme, must_stop } = self;
        let (mut changed, mut painted) = (true, Instant::now());
        while !*must_stop {
            let (listening, is_at_work) = (workbench.takes_input(), workbench.is_at_work());
            let mut event: Option<Event> = workbench.typed_ahead();
            let mut paint = painted.elapsed() > FRAME;
            tokio::select! {
                biased;
                _ = signals.next() => *must_stop = true,
                () = std::future::ready(()), if event.is_some() => {}
                next = screen.event(), if listening => (*must_stop, event) = (next.is_none(), next),
                report = workbench.next_report() => report?,
                () = std::future::ready(()), if changed => paint = true,
                () = tokio::time::sleep(SPINNER), if is_at_work => {}
            }
            match event.and_then(|event| workbench.input(event)) {
                Some(Effect::Quit) => break,
                Some(Effect::Suspend) => screen.suspend()?,
                Some(Effect::Copy(text)) => screen.copy(&text)?,
                Some(Effect::EditOutside { text, extension }) => {
                    let edited = screen.edit_outside(&text, extension, signals).await?;
                    *must_stop = edited.terminated;
                    workbench.back_from_editor(edited);
                }
                Some(Effect::EditFile(path)) => {
                    let edited = screen.edit_file(&path, signals).await?;
                    *must_stop = edited.terminated;
                    workbench.back_from_pipeline(edited.trouble);
                }
                Some(Effect::Open(_)) | None => {}
            }
            changed = !paint;
            if paint && !*must_stop {
                screen.draw(|frame| workbench.draw(frame, theme))?;
                painted = Instant::now();
            }
        }
        Ok(workbench.close())
    }
}
