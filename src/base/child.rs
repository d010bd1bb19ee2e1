//! A child process that cannot outlive Baton, however Baton ends.

use std::io;
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

use super::signals::Signal;

/// How long a child has to end once it is asked to.
const GRACE: Duration = Duration::from_millis(300);

pub struct ChildProcess {
    pub child: Child,
    /// Leads the process group of the child and of all that it starts. Only Baton holds the other end of its input,
    /// so it reads to the end even if Baton is killed, and then ends the group.
    guard: Option<Child>,
}

impl ChildProcess {
    #[cfg(unix)]
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        use std::os::unix::process::CommandExt;
        use std::process::Stdio;

        let script = "trap '' TERM INT HUP; read -r _; kill -s TERM 0; sleep 1; kill -s KILL 0";
        let mut guard = Command::new("/bin/sh");
        guard.args(["-c", script]).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let mut guard = guard.process_group(0).spawn()?;
        match command.process_group(guard.id().cast_signed()).spawn() {
            Ok(child) => Ok(Self { child, guard: Some(guard) }),
            Err(error) => guard.kill().and_then(|()| guard.wait()).and(Err(error)),
        }
    }

    #[cfg(not(unix))]
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        Self::beside(command)
    }

    /// In Baton's own process group, where it gets the terminal's signals and no guard.
    pub fn beside(command: &mut Command) -> io::Result<Self> {
        command.spawn().map(|child| Self { child, guard: None })
    }

    pub async fn ended(&mut self) -> io::Result<ExitStatus> {
        #[cfg(unix)]
        let mut changes = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::child())?;
        loop {
            if let Some(status) = self.child.try_wait()? {
                return Ok(status);
            }
            #[cfg(unix)]
            changes.recv().await;
            #[cfg(not(unix))]
            tokio::time::sleep(GRACE).await;
        }
    }

    /// Gives it a signal that Baton got, unless the terminal has done so.
    #[cfg_attr(not(unix), allow(unused_variables))]
    pub fn pass_on(&self, signal: Signal) {
        #[cfg(unix)]
        match signal {
            Signal::Interrupt if self.guard.is_none() => {}
            Signal::Interrupt => self.signal(rustix::process::Signal::INT),
            Signal::Terminate => self.signal(rustix::process::Signal::TERM),
        }
    }

    /// Gives it a moment to end.
    pub fn ending(&mut self) -> Option<ExitStatus> {
        let start = Instant::now();
        loop {
            match self.child.try_wait() {
                Ok(None) if start.elapsed() < GRACE => std::thread::sleep(Duration::from_millis(2)),
                status => return status.ok().flatten(),
            }
        }
    }

    #[cfg(unix)]
    fn signal(&self, signal: rustix::process::Signal) {
        use rustix::process::{Pid, kill_process, kill_process_group};

        let _ = match &self.guard {
            Some(guard) => kill_process_group(Pid::from_child(guard), signal),
            None => kill_process(Pid::from_child(&self.child), signal),
        };
    }
}

impl Drop for ChildProcess {
    fn drop(&mut self) {
        // The id of a child that has been waited for may be another process's by now.
        #[cfg(unix)]
        if self.guard.is_some() || matches!(self.child.try_wait(), Ok(None)) {
            self.signal(rustix::process::Signal::TERM);
            if self.ending().is_none() || self.guard.is_some() {
                self.signal(rustix::process::Signal::KILL);
            }
        }
        let _ = self.guard.as_mut().map(Child::wait);
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
