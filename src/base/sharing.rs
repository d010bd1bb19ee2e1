//! What Baton keeps is private, except in a setgid folder. That folder's group may read and write it, whatever the umask.

use std::path::Path;
use std::{fs, io};

use super::files;

/// Makes the folder of `file`.
pub fn make_folder_of(file: &Path) -> io::Result<()> {
    let missing = files::folder_of(file).ancestors().take_while(|it| !it.as_os_str().is_empty() && !it.exists());
    let missing = Vec::from_iter(missing);
    fs::create_dir_all(files::folder_of(file))?;
    missing.into_iter().for_each(|folder| add_group_access(folder, 0o070));
    Ok(())
}

/// For a file that is new. An old one keeps the mode that its owner gave it.
pub fn share(file: &Path) {
    add_group_access(&files::absolute(file), 0o060);
}

#[cfg_attr(not(unix), allow(unused_variables))]
fn add_group_access(path: &Path, bits: u32) {
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, PermissionsExt};
        const SETGID: u32 = 0o2000;
        if let (Ok(own), Ok(folder)) = (path.metadata(), files::folder_of(path).metadata())
            && folder.mode() & SETGID != 0
            && folder.gid() == own.gid()
            && (own.is_file() || own.is_dir())
        {
            // Only its owner may, and an empty file that was there already may be another's.
            let _ = fs::set_permissions(path, fs::Permissions::from_mode(own.mode() | bits));
        }
    }
}
