//! The lock of a session's one writer, and the note beside the file that names it.

use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};

use crate::base::{Error, Result, files};

/// The process that writes a session. The lock works without this note, and dies with the process.
pub struct Holder {
    /// Its command and its id.
    pub words: String,
    /// The port at which it takes decisions from other processes, and the token that it wants for that.
    pub contact: Option<(u16, String)>,
}

impl Holder {
    pub fn of(session: &Path) -> Option<Self> {
        let note = files::read_text(&note_beside(session), 1024).ok().filter(|_| is_locked(session))?;
        let (words, contact) = note.split_once('\n').unwrap_or((&note, ""));
        let contact = contact.split_once(' ').and_then(|(port, token)| Some((port.parse().ok()?, token.to_owned())));
        Some(Self { words: words.to_owned(), contact })
    }

    /// Names this process, in a note that only its owner can read.
    pub(super) fn announce(session: &Path, contact: Option<&(u16, String)>) {
        let command = std::env::args_os().nth(1).unwrap_or_default();
        let mut note = format!("`baton {}`, process {}", command.to_string_lossy(), std::process::id());
        note.extend(contact.map(|(port, token)| format!("\n{port} {token}")));
        Self::withdraw(session);
        let file = files::private().write(true).create_new(true).open(note_beside(session));
        let _ = file.and_then(|mut file| file.write_all(note.as_bytes()));
    }

    pub(super) fn withdraw(session: &Path) {
        let _ = fs::remove_file(note_beside(session));
    }
}

fn note_beside(session: &Path) -> PathBuf {
    files::hidden_beside(&files::absolute(session), "holder")
}

/// Whether some process is its writer.
pub fn is_locked(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

pub(super) fn lock(file: &File, path: &Path) -> Result<()> {
    match file.try_lock() {
        Ok(()) => {
            Holder::announce(path, None);
            Ok(())
        }
        Err(TryLockError::WouldBlock) => Err(in_use(path)),
        Err(TryLockError::Error(error)) => Err(files::failure("lock", path, error)),
    }
}

pub(super) fn in_use(path: &Path) -> Error {
    let holder = Holder::of(path).map_or("another process".into(), |holder| holder.words);
    Error::new(format!("{} is in use by {holder}", path.display()))
        .hint("Quit that first, or look with `baton show` or `baton open --read-only`.")
}
