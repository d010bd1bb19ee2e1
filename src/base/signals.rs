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
    streams: Vec<(tokio::signal::unix::Signal, Signal)>,
}

/// As under `nohup`. Listening for it would undo that, also for the programs that Baton starts.
#[cfg(target_os = "linux")]
fn ignores_hang_up() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    mask.is_some_and(|mask| mask & 1 == 1)
}

/// No safe call tells that here, but a child inherits it.
#[cfg(all(unix, not(target_os = "linux")))]
fn ignores_hang_up() -> bool {
    std::process::Command::new("sh").args(["-c", "kill -s HUP $$"]).status().is_ok_and(|status| status.success())
}

impl Signals {
    /// From here on, these signals no longer end the process by themselves.
    #[cfg(unix)]
    pub fn new() -> Result<Self> {
        use tokio::signal::unix::{SignalKind as Kind, signal};
        let listen = |(kind, meaning)| Ok((signal(kind)?, meaning));
        let ending = [Kind::terminate(), Kind::quit()].into_iter().chain((!ignores_hang_up()).then(Kind::hangup));
        let kinds = ending.map(|kind| (kind, Signal::Terminate)).chain([(Kind::interrupt(), Signal::Interrupt)]);
        let streams = kinds.map(listen).collect::<std::io::Result<_>>();
        Ok(Self { streams: streams.map_err(|error| Error::cannot("listen for signals", error))? })
    }

    #[cfg(unix)]
    pub async fn next(&mut self) -> Signal {
        use std::task::Poll;
        std::future::poll_fn(|cx| {
            let received =
                self.streams.iter_mut().find_map(|(it, meaning)| it.poll_recv(cx).is_ready().then_some(*meaning));
            received.map_or(Poll::Pending, Poll::Ready)
        })
        .await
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
