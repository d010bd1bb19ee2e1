//! Reading the files that people write, and writing files without ever leaving half of one.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{Error, Result, json};

/// The most that a pipeline, schema, payload, theme or config file may hold.
pub const TYPED_LIMIT: u64 = 32 << 20;

/// Reads UTF-8 text, without the byte-order mark and CRLF line ends that Windows editors add.
pub fn read_text(path: &Path, limit: u64) -> Result<String> {
    let (mut bytes, length) = (Vec::new(), fs::metadata(path).map_or(0, |found| found.len()));
    // A pipe has no length.
    File::open(path)
        .and_then(|file| file.take(if length > limit { 0 } else { limit + 1 }).read_to_end(&mut bytes))
        .map_err(|error| failure("read", path, error))?;
    if length.max(bytes.len() as u64) > limit {
        let cause = format!("{} is larger than the limit of {} MB", path.display(), limit >> 20);
        return Err(Error::new(cause).hint("Check that it is the file you meant."));
    }
    let text = String::from_utf8(bytes).map_err(|_| not_utf8(path))?;
    let is_clean = !text.starts_with('\u{feff}') && !text.contains('\r');
    Ok(if is_clean { text } else { text.trim_start_matches('\u{feff}').replace("\r\n", "\n") })
}

/// A JSON file that a person wrote.
pub fn read_json(path: &Path) -> Result<Value> {
    json::parse(&read_text(path, TYPED_LIMIT)?).map_err(|invalid| {
        Error::new(format!("{}:{}: this is not valid JSON: {}", path.display(), invalid.line, invalid.reason))
            .hint("Correct the file and try again.")
    })
}

pub fn not_utf8(path: &Path) -> Error {
    Error::new(format!("{} is not UTF-8 text", path.display())).hint("Save it again with the encoding UTF-8.")
}

/// What a write does about a file that is there already.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Existing {
    Replace,
    /// Unless it is empty, as one from `mktemp` is. Of several writers at once, one succeeds.
    Refuse,
}

/// Writes in one step, so that a crash leaves the old file or the new one. A file that is replaced keeps its mode, and
/// a link to it stays a link.
pub fn write_atomic(path: &Path, content: impl AsRef<[u8]>, existing: Existing) -> Result<()> {
    // The umask narrows this, as it does for any file that the user creates.
    write_with_mode(path, content.as_ref(), existing, 0o666)
}

/// Like [`write_atomic`], but only its owner can read a new file.
pub fn write_private(path: &Path, text: &str) -> Result<()> {
    write_with_mode(path, text.as_bytes(), Existing::Replace, 0o600)
}

#[cfg_attr(not(unix), allow(unused_variables))]
fn write_with_mode(path: &Path, content: &[u8], existing: Existing, mode_if_new: u32) -> Result<()> {
    let write = || -> io::Result<()> {
        let target = absolute(path);
        let old = target.metadata().ok();
        fs::create_dir_all(folder_of(&target))?;
        let mut builder = tempfile::Builder::new();
        // What a crash leaves behind must not pass for a fixture.
        builder.suffix(".tmp");
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(if old.is_some() {
            0o600
        } else {
            mode_if_new
        }));
        let mut file = builder.tempfile_in(folder_of(&target))?;
        if let Some(old) = &old {
            keep_access(file.as_file(), old)?;
        }
        file.write_all(content)?;
        file.as_file().sync_all()?;
        match (existing, old) {
            (Existing::Replace, _) => file.persist(&target)?,
            (Existing::Refuse, None) => file.persist_noclobber(&target)?,
            (Existing::Refuse, Some(_)) => {
                let claimed = File::open(&target)?;
                if claimed.try_lock().is_err() || target.metadata()?.len() > 0 {
                    return Err(io::ErrorKind::AlreadyExists.into());
                }
                file.persist(&target)?
            }
        };
        Ok(())
    };
    write().map_err(|error| failure("write", path, error))
}

fn keep_access(new: &File, old: &fs::Metadata) -> io::Result<()> {
    if !old.is_file() {
        return Err(if old.is_dir() {
            io::ErrorKind::IsADirectory.into()
        } else {
            io::Error::other("it is no plain file")
        });
    }
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        // Only root may give a file away, and only a member may give it to a group.
        let _ = (fchown(new, None, Some(old.gid())), fchown(new, Some(old.uid()), None));
    }
    new.set_permissions(old.permissions())
}

/// Options that create a file which only its owner can read.
pub fn private() -> fs::OpenOptions {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.create(true);
    options
}

pub fn failure(verb: &str, path: &Path, error: io::Error) -> Error {
    let (cause, hint) = match error.kind() {
        io::ErrorKind::NotFound => ("there is no such file".into(), "Check the path."),
        io::ErrorKind::AlreadyExists => ("it already exists".into(), "Name another file."),
        io::ErrorKind::IsADirectory => ("it is a folder".into(), "Name a file."),
        io::ErrorKind::StorageFull => ("the disk is full".into(), "Free some space and try again."),
        io::ErrorKind::QuotaExceeded | io::ErrorKind::FileTooLarge => {
            ("a quota or a size limit is reached".into(), "Free some space or raise it, and try again.")
        }
        // The error's own words may name a temporary file.
        kind @ (io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem) => {
            (kind.to_string(), "Check its permissions and its folder's.")
        }
        _ => (error.to_string(), "Check the path and its permissions."),
    };
    Error::new(format!("cannot {verb} {}: {cause}", path.display())).hint(hint).caused_by(error)
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// A path as it is typed at a shell, where `~/` is the home folder.
pub fn expand_home(typed: &str) -> PathBuf {
    typed.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest))).unwrap_or_else(|| typed.into())
}

/// The absolute form of a path that need not exist yet, with its links resolved, also one to a file that is missing.
pub fn absolute(path: &Path) -> PathBuf {
    match (path.canonicalize(), path.file_name()) {
        (Ok(real), _) => real,
        // Links that form a ring give another error.
        (Err(error), _) if let (io::ErrorKind::NotFound, Ok(target)) = (error.kind(), path.read_link()) => {
            absolute(&folder_of(path).join(target))
        }
        (Err(_), Some(name)) => absolute(folder_of(path)).join(name),
        (Err(_), None) => path.to_owned(),
    }
}

/// `.NAME.extension` in the folder of `path`.
pub fn hidden_beside(path: &Path, extension: &str) -> PathBuf {
    path.with_file_name(format!(".{}.{extension}", path.file_name().unwrap_or_default().to_string_lossy()))
}

/// The files directly in `folder` with this extension, by name. A missing folder has none.
pub fn list(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
    paths.retain(|path| path.extension().is_some_and(|found| found == extension) && path.is_file());
    paths.sort();
    paths
}

/// The folders directly in `folder`, by name.
pub fn folders_in(folder: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::from_iter(fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()));
    paths.retain(|path| path.is_dir());
    paths.sort();
    paths
}

/// When it was last written.
pub fn changed(path: &Path) -> Option<jiff::Timestamp> {
    path.metadata().ok()?.modified().ok()?.try_into().ok()
}

/// A path as a word that can be pasted into a shell.
pub fn quoted(path: &Path) -> String {
    let text = path.to_string_lossy();
    shlex::try_quote(&text).map_or_else(|_| text.to_string(), String::from)
}
