//! A child process that cannot outlive Baton, however Baton ends.

use std::io;
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

/// How long a child has to end once it is asked to.
const GRACE: Duration = Duration::from_millis(300);

pub struct Guarded {
    pub child: Child,
    /// Leads the process group of the child and of all that it starts. Only Baton holds the other end of its input,
    /// so it reads to the end even if Baton is killed, and then ends the group.
    #[cfg(unix)]
    guard: Child,
}

impl Guarded {
    #[cfg(unix)]
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        use std::os::unix::process::CommandExt;
        use std::process::Stdio;

        let script = "trap '' TERM INT HUP; read -r _; kill -s TERM 0; sleep 1; kill -s KILL 0";
        let mut guard = Command::new("/bin/sh");
        guard.args(["-c", script]).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let mut guard = guard.process_group(0).spawn()?;
        match command.process_group(guard.id().cast_signed()).spawn() {
            Ok(child) => Ok(Self { child, guard }),
            Err(error) => guard.kill().and_then(|()| guard.wait()).and(Err(error)),
        }
    }

    #[cfg(not(unix))]
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        command.spawn().map(|child| Self { child })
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
        let _ = rustix::process::kill_process_group(rustix::process::Pid::from_child(&self.guard), signal);
    }
}

impl Drop for Guarded {
    fn drop(&mut self) {
        #[cfg(unix)]
        {
            self.signal(rustix::process::Signal::TERM);
            self.ending();
            self.signal(rustix::process::Signal::KILL);
            let _ = self.guard.wait();
        }
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
