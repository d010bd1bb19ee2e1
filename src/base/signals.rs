//! The signals that ask Baton to stop.

use super::{Error, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Signal {
    /// Ctrl-C, which may have been meant for a child.
    Interrupt,
    #[cfg_attr(not(unix), allow(dead_code))]
    Terminate,
}

pub struct Signals {
    #[cfg(unix)]
    streams: [tokio::signal::unix::Signal; 4],
}

impl Signals {
    /// From here on, these signals no longer end the process by themselves.
    #[cfg(unix)]
    pub fn new() -> Result<Self> {
        use tokio::signal::unix::{SignalKind as Kind, signal};
        let listen = |kind| signal(kind).map_err(|error| Error::cannot("listen for signals", error));
        let [interrupt, terminate, hangup, quit] =
            [Kind::interrupt(), Kind::terminate(), Kind::hangup(), Kind::quit()].map(listen);
        Ok(Self { streams: [interrupt?, terminate?, hangup?, quit?] })
    }

    #[cfg(unix)]
    pub async fn next(&mut self) -> Signal {
        let [interrupt, terminate, hangup, quit] = &mut self.streams;
        tokio::select! {
            _ = interrupt.recv() => Signal::Interrupt,
            _ = terminate.recv() => Signal::Terminate,
            _ = hangup.recv() => Signal::Terminate,
            _ = quit.recv() => Signal::Terminate,
        }
    }

    #[cfg(not(unix))]
    pub fn new() -> Result<Self, Error> {
        Ok(Self {})
    }

    #[cfg(not(unix))]
    pub async fn next(&mut self) -> Signal {
        let _ = tokio::signal::ctrl_c().await;
        Signal::Interrupt
    }
}
