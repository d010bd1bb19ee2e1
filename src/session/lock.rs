//! The lock of a session's one writer, and the note beside the file that names it.

use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::access;
use crate::base::{Error, ErrorKind, Result, files};

/// How often to try for a lock that only readers are in the way of, with a millisecond between tries.
const MOST_TRIES: usize = 2000;

/// The process that writes a session. The lock works without this note, and dies with the process.
pub struct Holder {
    /// Its command and its id.
    pub words: String,
    pub contact: Option<Contact>,
}

/// Where on 127.0.0.1 a writer takes reviews from other processes, and the token that it wants for that.
#[derive(Clone)]
pub struct Contact {
    pub port: u16,
    pub token: String,
    /// The port of a proxy, for people to know it by.
    pub serves: Option<u16>,
}

impl Holder {
    pub fn of(session: &Path) -> Option<Self> {
        let path = note_beside(session);
        let is_genuine = access::is_from_a_writer(&path.symlink_metadata().ok()?, &session.metadata().ok()?);
        let note = files::read_text(&path, 1024).ok().filter(|_| is_genuine && is_locked(session))?;
        let (words, contact) = note.split_once('\n').unwrap_or((&note, ""));
        let read = |(port, token): (&str, &str)| {
            Some(Contact { port: port.parse().ok()?, token: token.to_owned(), serves: None })
        };
        Some(Self { words: words.to_owned(), contact: contact.split_once(' ').and_then(read) })
    }

    /// Names this process, in a note that only those can read who may write the session.
    pub(super) fn announce(session: &Path, contact: Option<&Contact>) {
        let command = std::env::args_os().nth(1).unwrap_or_default();
        let serves = contact.and_then(|it| it.serves).map(|port| format!(" on port {port}")).unwrap_or_default();
        let mut note =
            format!("`{}`{serves}, process {}", format!("baton {}", command.display()).trim_end(), std::process::id());
        note.extend(contact.map(|Contact { port, token, .. }| format!("\n{port} {token}")));
        Self::withdraw(session);
        let write = |session_file: fs::Metadata| {
            let mut file = files::private().write(true).create_new(true).open(note_beside(session))?;
            access::show_to_writers(&file, &session_file);
            file.write_all(note.as_bytes())
        };
        let _ = session.metadata().and_then(write);
    }

    pub(super) fn withdraw(session: &Path) {
        let _ = fs::remove_file(note_beside(session));
    }
}

fn note_beside(session: &Path) -> PathBuf {
    files::hidden_beside(&files::absolute(session), "holder")
}

/// Whether some process is its writer. Finding that out takes a shared lock for a moment.
pub fn is_locked(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

pub(super) fn lock(file: &File, path: &Path, contact: Option<&Contact>) -> Result<()> {
    for _ in 0..MOST_TRIES {
        match file.try_lock() {
            Ok(()) => {
                Holder::announce(path, contact);
                return Ok(());
            }
            Err(TryLockError::WouldBlock) if is_locked(path) => break,
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(1)),
            Err(TryLockError::Error(error)) => return Err(files::failure("lock", path, error)),
        }
    }
    Err(in_use(path))
}

pub(super) fn in_use(path: &Path) -> Error {
    let holder = Holder::of(path).map_or("another process".into(), |holder| holder.words);
    Error::new(format!("{} is in use by {holder}", path.display()))
        .hint("Quit that first, or look with `baton show` or `baton open --read-only`.")
        .of_kind(ErrorKind::InUse)
}
