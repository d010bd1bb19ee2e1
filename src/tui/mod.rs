//! The workbench, the start screen and the review queue. They draw a folded run and send decisions, and hold no run
//! logic.

mod chrome;
mod effect;
mod keyboard;
mod keys;
mod line_input;
mod picker;
mod queue;
mod runs;
mod start;
mod terminal;
mod theme;
mod view;
mod workbench;

use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use crossterm::event::Event;
pub use effect::Opened;
use effect::{Effect, LiveScreen};
use queue::Queue;
pub use runs::Runs;
use start::Start;
use terminal::Screen;
use theme::Theme;
pub use theme::built_in_names as theme_names;
use workbench::Workbench;

use crate::base::signals::Signals;
use crate::base::{Error, Result};
use crate::listen::Listener;
use crate::ops::Scanner;
use crate::proxy::Proxy;

/// The longest that a flood of input or output may put off a repaint.
const FRAME: Duration = Duration::from_millis(33);
const SPINNER: Duration = Duration::from_millis(100);

/// The screen to begin on.
pub enum First {
    Start,
    /// `memory` is the store of the runs that have one.
    Queue {
        scanner: Scanner,
        memory: Option<String>,
    },
    Workbench(Opened),
    Proxy(Box<Proxy>),
    Listener(Box<Listener>),
    Runs(Box<Runs>),
}

pub fn has_terminal() -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal()
}

/// Checks what the workbench needs, before a session is created for it. While it `reads_a_pipe`, keys come from the
/// terminal itself.
pub fn prepare(theme: Option<&str>, reads_a_pipe: bool) -> Result<Theme> {
    let theme = Theme::choose(theme)?;
    if !(has_terminal() || reads_a_pipe && io::stdout().is_terminal()) {
        return Err(Error::new("the workbench needs a terminal").hint("In a script, use `baton run` or `baton show`."));
    }
    Ok(theme)
}

/// Runs until the operator quits, and gives the lines to leave behind in the shell.
pub fn run(theme: Theme, first: First) -> Result<Vec<String>> {
    crate::base::runtime()?.block_on(async {
        let mut event_loop = EventLoop { signals: Signals::new()?, screen: Screen::enter()?, theme, must_stop: false };
        match first {
            First::Workbench(opened) => event_loop.work(Workbench::open(opened)?).await,
            First::Proxy(proxy) => event_loop.work(Workbench::for_app(*proxy)?).await,
            First::Listener(listener) => event_loop.work(Workbench::for_spans(listener)?).await,
            First::Runs(mut runs) => {
                while let Some(opened) = event_loop.show(&mut *runs).await? {
                    event_loop.work(Workbench::open(opened)?).await?;
                }
                Ok(Vec::new())
            }
            First::Start => match event_loop.show(&mut Start::new()).await? {
                Some(opened) => event_loop.work(Workbench::open(opened)?).await,
                None => Ok(Vec::new()),
            },
            First::Queue { scanner, memory } => {
                let (mut queue, mut lines) = (Queue::new(scanner, memory)?, Vec::new());
                while let Some(opened) = event_loop.show(&mut queue).await? {
                    lines = event_loop.work(Workbench::open(opened)?).await?;
                    queue.look_again();
                }
                Ok([lines, queue.close()].concat())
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
    async fn work(&mut self, mut workbench: Workbench) -> Result<Vec<String>> {
        self.show(&mut workbench).await?;
        Ok(workbench.close())
    }

    /// Until it is quit, or opens a run.
    async fn show(&mut self, shown: &mut impl LiveScreen) -> Result<Option<Opened>> {
        let Self { screen, signals, theme, must_stop } = self;
        let (mut changed, mut painted) = (true, Instant::now());
        while !*must_stop {
            let (listening, is_at_work) = (shown.takes_input(), shown.is_at_work());
            let mut event: Option<Event> = shown.typed_ahead();
            let mut paint = painted.elapsed() > FRAME;
            tokio::select! {
                biased;
                _ = signals.next() => *must_stop = true,
                () = std::future::ready(()), if event.is_some() => {}
                next = screen.event(), if listening => (*must_stop, event) = (next.is_none(), next),
                report = shown.next_report() => report?,
                () = std::future::ready(()), if changed => paint = true,
                () = tokio::time::sleep(SPINNER), if is_at_work => {}
            }
            match event.and_then(|event| shown.input(event)) {
                Some(Effect::Quit) => break,
                Some(Effect::Suspend) => screen.suspend()?,
                Some(Effect::Copy(text)) => screen.copy(&text)?,
                Some(Effect::EditOutside { text, extension }) => {
                    let edited = screen.edit_outside(&text, extension, signals).await?;
                    *must_stop = edited.terminated;
                    shown.back_from_editor(edited);
                }
                Some(Effect::EditFile(path)) => {
                    let edited = screen.edit_file(&path, signals).await?;
                    *must_stop = edited.terminated;
                    shown.back_from_file(edited.trouble);
                }
                Some(Effect::Open(opened)) => return Ok(Some(opened)),
                None => {}
            }
            changed = !paint;
            if paint && !*must_stop {
                screen.draw(|frame| shown.draw(frame, theme))?;
                painted = Instant::now();
            }
        }
        Ok(None)
    }
}
