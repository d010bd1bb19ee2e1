//! Reads the terminal's input on a thread of its own. Crossterm never returns from reading a terminal that has closed,
//! and that must not keep Baton from ending.

use std::io;
use std::time::Duration;

use crossterm::event::{self, Event, EventStream, KeyEventKind, MouseEventKind};
use futures_util::StreamExt;
use tokio::sync::mpsc::{self, Receiver, Sender};

/// For the thread to let go of the keyboard.
const PATIENCE: Duration = Duration::from_secs(1);

pub struct Keyboard {
    events: Receiver<Event>,
    /// Closes with the thread's end.
    thread: std::sync::mpsc::Receiver<()>,
}

async fn pass_on(events: Sender<Event>) -> Option<()> {
    let mut stream = EventStream::new();
    loop {
        let event = tokio::select! {
            biased;
            () = events.closed() => return None,
            event = stream.next() => event?.ok()?,
        };
        match event {
            Event::Key(key) if key.kind == KeyEventKind::Release => {}
            Event::Mouse(mouse) if matches!(mouse.kind, MouseEventKind::Moved | MouseEventKind::Drag(_)) => {}
            event => events.send(event).await.ok()?,
        }
    }
}

impl Keyboard {
    /// What an earlier one has read and nobody has taken comes first.
    pub fn after(earlier: Option<&mut Self>) -> io::Result<Self> {
        // Dropping a stream leaves a wake-up behind, and crossterm misses keys that it meets together with one.
        event::poll(Duration::ZERO)?;
        let ((sender, events), (is_running, thread)) = (mpsc::channel(1024), std::sync::mpsc::channel());
        if let Some(earlier) = earlier {
            std::iter::from_fn(|| earlier.events.try_recv().ok()).for_each(|event| drop(sender.try_send(event)));
        }
        let runtime = tokio::runtime::Builder::new_current_thread().build()?;
        std::thread::Builder::new().spawn(move || {
            runtime.block_on(pass_on(sender));
            drop(is_running);
        })?;
        Ok(Self { events, thread })
    }

    /// `None` once input has ended.
    pub async fn next(&mut self) -> Option<Event> {
        self.events.recv().await
    }

    /// Leaves the input to another program.
    pub fn stop(&mut self) {
        self.events.close();
        let _ = self.thread.recv_timeout(PATIENCE);
    }
}
