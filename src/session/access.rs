//! Who may use a session: its owner alone, or in a setgid folder also that folder's group, whatever the umask.

use std::fs::{self, File, Metadata};
use std::io;
#[cfg(unix)]
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;

use crate::base::{Error, files};

#[cfg(unix)]
const SETGID: u32 = 0o2000;
#[cfg(unix)]
const GROUP_WRITES: u32 = 0o020;

/// Opens the file of a new session, and makes its folder.
pub(super) fn create(path: &Path) -> io::Result<File> {
    let missing = files::folder_of(path).ancestors().take_while(|it| !it.as_os_str().is_empty() && !it.exists());
    let missing = Vec::from_iter(missing);
    fs::create_dir_all(files::folder_of(path))?;
    missing.into_iter().for_each(|folder| add_group_access(folder, 0o070));
    files::private().write(true).open(path)
}

pub(super) fn share(session: &Path) {
    add_group_access(&files::absolute(session), 0o060);
}

#[cfg_attr(not(unix), allow(unused_variables))]
fn add_group_access(path: &Path, bits: u32) {
    #[cfg(unix)]
    if let (Ok(own), Ok(folder)) = (path.metadata(), files::folder_of(path).metadata())
        && folder.mode() & SETGID != 0
        && folder.gid() == own.gid()
        && (own.is_file() || own.is_dir())
    {
        // Only its owner may, and an empty file that was there already may be another's.
        let _ = fs::set_permissions(path, fs::Permissions::from_mode(own.mode() | bits));
    }
}

/// Lets those read a private file who may write the session.
#[cfg_attr(not(unix), allow(unused_variables))]
pub(super) fn show_to_writers(file: &File, session: &Metadata) {
    #[cfg(unix)]
    {
        // Root may have opened somebody's session.
        let _ = fchown(file, Some(session.uid()), None);
        if session.mode() & GROUP_WRITES != 0 && fchown(file, None, Some(session.gid())).is_ok() {
            let _ = file.set_permissions(fs::Permissions::from_mode(0o640));
        }
    }
}

/// Whether a file beside a session was made by someone who may write that. In `/tmp`, anyone can make one.
#[cfg_attr(not(unix), allow(unused_variables))]
pub(super) fn is_from_a_writer(file: &Metadata, session: &Metadata) -> bool {
    #[cfg(unix)]
    return file.uid() == session.uid() || session.mode() & GROUP_WRITES != 0 && file.gid() == session.gid();
    #[cfg(not(unix))]
    true
}

/// For a session that cannot be read.
pub(super) fn failure(path: &Path, error: io::Error) -> Error {
    let is_private = error.kind() == io::ErrorKind::PermissionDenied && path.is_file();
    let error = files::failure("read", path, error);
    let hint = "A session is private unless it was made in a setgid folder. Its owner can share it with chmod g+rw.";
    if is_private { error.hint(hint) } else { error }
}
