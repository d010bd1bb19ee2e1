//! The files that another file may name. A stranger's pipeline or data set must not get a secret sent to a model.

use std::path::{Path, PathBuf};

use super::{Error, Result, files, folders};

/// Where `path` really is. That must be below the folder of `naming` or the current one, with no hidden name on the way.
pub fn allowed(path: &Path, naming: &Path) -> Result<PathBuf> {
    let real = path.canonicalize().map_err(|error| files::failure("read", path, error))?;
    let roots = [files::folder_of(naming), Path::new(".")].map(files::absolute);
    let below = Vec::from_iter(roots.iter().filter_map(|root| real.strip_prefix(root).ok()));
    let is_hidden = |rest: &&Path| rest.iter().any(|name| name.as_encoded_bytes().starts_with(b"."));
    // These have keys, under names that are not hidden on every system.
    let private = [folders::config().ok(), Some("/proc".into())].into_iter().flatten();
    let is_private = private
        .map(|folder| files::absolute(&folder))
        .any(|folder| real.starts_with(&folder) && (real.ends_with("config.toml") || !roots[0].starts_with(&folder)));
    let why = match () {
        _ if below.is_empty() => format!("is outside the folder of {} and the current one", naming.display()),
        _ if below.iter().all(is_hidden) || is_private => "is hidden or private, and may hold secrets".into(),
        _ if !real.is_file() => "is not a plain file".into(),
        _ => return Ok(real),
    };
    let link = if path.is_symlink() { format!(" leads to {}, which", real.display()) } else { String::new() };
    Err(Error::new(format!("{}{link} {why}", path.display()))
        .hint("Put the text in a file below one of those folders, with no name that begins with a dot."))
}
