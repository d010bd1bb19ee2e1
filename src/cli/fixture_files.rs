//! Finding the fixtures below a folder.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::base::{Error, Result, files, json};
use crate::session::FileKind;

/// A file stands for itself. Each comes once, however many links lead to it.
pub fn find(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let (mut all, mut seen) = (Vec::new(), HashSet::new());
    for path in paths {
        let mut found = Vec::from_iter((path.exists() && !path.is_dir()).then(|| path.clone()));
        if path.is_dir() {
            search(path, &mut HashSet::new(), &mut found)?;
        }
        if found.is_empty() {
            let hint = "Save one with `baton save SESSION FIXTURE`, or with w in the workbench.";
            return Err(Error::new(format!("there is no fixture at {}", path.display())).hint(hint));
        }
        all.extend(
            found.into_iter().filter(|path| seen.insert(fs::canonicalize(path).unwrap_or_else(|_| path.clone()))),
        );
    }
    Ok(all)
}

/// A `.json` file counts unless it is sound JSON of another kind, and so does a link that leads nowhere.
fn search(folder: &Path, seen: &mut HashSet<PathBuf>, found: &mut Vec<PathBuf>) -> Result<()> {
    let failed = |error| files::failure("read", folder, error);
    if !seen.insert(fs::canonicalize(folder).map_err(failed)?) {
        return Ok(());
    }
    let is_json = |path: &Path| files::read_text(path, files::TYPED_LIMIT).is_ok_and(|text| json::parse(&text).is_ok());
    let entries = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = entries.map_err(failed)?;
    paths.sort();
    for path in paths {
        match (fs::metadata(&path), path.extension().map(|extension| extension.eq_ignore_ascii_case("json"))) {
            (Ok(kind), _) if kind.is_dir() => search(&path, seen, found)?,
            (Ok(kind), _) if !kind.is_file() => {}
            (Ok(_), Some(true) | None) if FileKind::of(&path) == Ok(FileKind::Fixture) => found.push(path),
            (Ok(_), Some(true)) if !is_json(&path) => found.push(path),
            // An editor's lock is such a link.
            (Err(_), Some(true) | None)
                if !path.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(b".")) =>
            {
                found.push(path)
            }
            _ => {}
        }
    }
    Ok(())
}
