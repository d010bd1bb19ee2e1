//! Who may use a session, and the files beside it.

use std::fs::{File, Metadata};
use std::io;
#[cfg(unix)]
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;

use crate::base::{Error, files};

#[cfg(unix)]
const GROUP_WRITES: u32 = 0o020;

/// Lets those read a private file who may write the session.
#[cfg_attr(not(unix), allow(unused_variables))]
pub(super) fn show_to_writers(file: &File, session: &Metadata) {
    #[cfg(unix)]
    {
        // Root may have opened somebody's session.
        let _ = fchown(file, Some(session.uid()), None);
        if session.mode() & GROUP_WRITES != 0 && fchown(file, None, Some(session.gid())).is_ok() {
            let _ = file.set_permissions(std::fs::Permissions::from_mode(0o640));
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
    let hint =
        "A session is private unless it was made in a setgid folder. Its owner can share it with chgrp and chmod g+rw.";
    if is_private { error.hint(hint) } else { error }
}
