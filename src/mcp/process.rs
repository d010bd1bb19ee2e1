//! A tool server that is a child process: what it is given, how much it may send, and how it ended.

use std::io::{self, Read};
use std::pin::Pin;
use std::process::{Command, Stdio};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, mpsc};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, ReadBuf};
use tokio::process::{ChildStdin, ChildStdout};

use crate::base::child::ChildProcess;
use crate::base::{Error, Result, text};

/// The most that a server may send for one request.
pub const SIZE_LIMIT: usize = 8 << 20;

pub fn sent_too_much() -> String {
    format!("it sent more than the limit of {} MB", SIZE_LIMIT >> 20)
}

/// All that a server gets of Baton's environment, which holds the keys to the models.
const INHERITED: &str = "HOME LOGNAME PATH SHELL TERM USER LANG LC_ALL TZ TMPDIR HTTP_PROXY HTTPS_PROXY NO_PROXY \
    SSL_CERT_FILE APPDATA HOMEDRIVE HOMEPATH LOCALAPPDATA PATHEXT SYSTEMDRIVE SYSTEMROOT TEMP USERNAME USERPROFILE";
/// How much of the end of its standard error is kept.
const LAST_WORDS: usize = 4096;

pub fn is_inherited(variable: &str) -> bool {
    INHERITED.split(' ').any(|known| known.eq_ignore_ascii_case(variable))
}

pub struct Process {
    /// With the channel that closes once its standard error has ended.
    child: Mutex<(ChildProcess, mpsc::Receiver<()>)>,
    errors: Arc<Mutex<Vec<u8>>>,
    /// The bytes that it has sent since a request last began or ended.
    sent: Arc<AtomicUsize>,
}

/// Its output, which ends once it has sent too much.
pub struct LimitedOutput {
    output: ChildStdout,
    sent: Arc<AtomicUsize>,
}

impl AsyncRead for LimitedOutput {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        if self.sent.load(Relaxed) <= SIZE_LIMIT {
            ready!(Pin::new(&mut self.output).poll_read(cx, buffer))?;
            self.sent.fetch_add(buffer.filled().len() - before, Relaxed);
        }
        Poll::Ready(Ok(()))
    }
}

impl Process {
    pub fn start(
        program: &str,
        args: &[String],
        env: &[(String, String)],
        cwd: Option<&str>,
    ) -> Result<(Self, (LimitedOutput, ChildStdin))> {
        let inherited = std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_inherited));
        let mut command = Command::new(program);
        command.args(args).env_clear().envs(inherited).envs(env.iter().cloned());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        if let Some(folder) = cwd {
            std::fs::read_dir(folder).map_err(|error| Error::cannot("work in its `cwd`", error))?;
            command.current_dir(folder);
        }
        Self::spawn(&mut command).map_err(|error| {
            let (first, rest) = program.split_once(' ').unwrap_or((program, ""));
            match error.kind() {
                io::ErrorKind::NotFound if !rest.is_empty() => Error::new(format!("there is no program `{first} …`"))
                    .hint("`command` is the program alone. Put the rest in `args`."),
                io::ErrorKind::NotFound => Error::new(format!("there is no program `{program}`"))
                    .hint("Install it, or give its whole path as `command`."),
                _ => Error::new(format!("cannot run `{first}`: {error}")).hint("Check `command`."),
            }
        })
    }

    fn spawn(command: &mut Command) -> io::Result<(Self, (LimitedOutput, ChildStdin))> {
        let mut guarded = ChildProcess::spawn(command)?;
        let child = &mut guarded.child;
        let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
        let ((input, output), mut stderr) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
        let (errors, sent) = (Arc::<Mutex<Vec<u8>>>::default(), Arc::<AtomicUsize>::default());
        let (kept, (open, closed)) = (errors.clone(), mpsc::channel());
        // On a thread, so that a server which logs while Baton waits for a key is not blocked.
        std::thread::Builder::new().spawn(move || {
            let (_open, mut buffer) = (open, [0; LAST_WORDS]);
            while let (Ok(length @ 1..), Ok(mut kept)) = (stderr.read(&mut buffer), kept.lock()) {
                kept.extend(&buffer[..length]);
                let excess = kept.len().saturating_sub(LAST_WORDS);
                kept.drain(..excess);
            }
        })?;
        let pipes = (
            LimitedOutput { output: ChildStdout::from_std(output)?, sent: sent.clone() },
            ChildStdin::from_std(input)?,
        );
        Ok((Self { child: Mutex::new((guarded, closed)), errors, sent }, pipes))
    }

    pub fn start_counting(&self) {
        let _ = self.sent.fetch_update(Relaxed, Relaxed, |sent| (sent <= SIZE_LIMIT).then_some(0));
    }

    pub fn is_running(&self) -> bool {
        self.child.lock().is_ok_and(|mut held| matches!(held.0.child.try_wait(), Ok(None)))
    }

    /// Why it has stopped answering, if that can be seen.
    pub fn fate(&self) -> Option<String> {
        if self.sent.load(Relaxed) > SIZE_LIMIT {
            return Some(sent_too_much());
        }
        let (child, closed) = &mut *self.child.lock().ok()?;
        let status = child.ending()?;
        let _ = closed.recv_timeout(Duration::from_millis(100));
        Some(format!("it ended ({status})"))
    }

    /// The last lines of its standard error. `redact` comes before the cut, which could split a key.
    pub fn last_words(&self, redact: impl Fn(&str) -> String) -> Option<String> {
        let errors = redact(&String::from_utf8_lossy(&self.errors.lock().ok()?));
        let lines: Vec<&str> = errors.lines().filter(|line| line.contains(char::is_alphanumeric)).collect();
        let is_error = |line: &&&str| line.to_lowercase().contains("error") && !line.starts_with([' ', '\t']);
        Some(text::excerpt(lines.iter().rfind(is_error).or(lines.last())?, 300))
    }
}
