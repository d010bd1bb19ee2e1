//! Where sessions live, and the list of those that this user has started.

use std::io::Write;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use crate::base::{Result, files, folders};

/// Lists the sessions that were put outside the data folder, one path a line.
const ELSEWHERE: &str = "sessions-elsewhere.txt";

fn folder() -> Result<PathBuf> {
    Ok(folders::data()?.join("sessions"))
}

/// A pipeline's name, reduced to what is safe as a file name.
pub fn file_stem(name: &str) -> String {
    let safe: String = name.chars().take(48).map(|c| if c.is_alphanumeric() || c == '_' { c } else { '-' }).collect();
    Some(safe.trim_matches('-')).filter(|stem| !stem.is_empty()).unwrap_or("run").to_owned()
}

fn new_name(pipeline: &str) -> String {
    format!("{}-{}-{}", file_stem(pipeline), Timestamp::now().strftime("%Y%m%d-%H%M%S"), std::process::id())
}

/// The first of `NAME`, `NAME-2`, … with this ending that is free in `folder`.
pub fn free_path(folder: &Path, name: &str, ending: &str) -> PathBuf {
    let numbered = |n: u32| if n == 1 { format!("{name}{ending}") } else { format!("{name}-{n}{ending}") };
    (1..).map(|n| folder.join(numbered(n))).find(|path| !path.exists()).unwrap_or_default()
}

pub fn new_path(pipeline: &str) -> Result<PathBuf> {
    Ok(free_path(&folder()?, &new_name(pipeline), ".jsonl"))
}

/// For the sessions of one experiment.
pub fn new_folder(pipeline: &str) -> Result<PathBuf> {
    Ok(free_path(&folders::data()?.join("experiments"), &new_name(pipeline), ""))
}

/// Notes a new session for the start screen and the review list. A run does not depend on that.
pub(super) fn remember(session: &Path) {
    let (Ok(data), Ok(usual)) = (folders::data(), folder()) else { return };
    if files::folder_of(session) != usual {
        let line = format!("{}\n", files::absolute(session).display());
        let list =
            std::fs::create_dir_all(&data).and_then(|()| files::private().append(true).open(data.join(ELSEWHERE)));
        let _ = list.and_then(|mut list| list.write_all(line.as_bytes()));
    }
}

/// Every session that still exists, with the time of its last change, newest first.
pub fn all() -> Result<Vec<(Timestamp, PathBuf)>> {
    let elsewhere = std::fs::read_to_string(folders::data()?.join(ELSEWHERE)).unwrap_or_default();
    let paths = files::list(&folder()?, "jsonl").into_iter().chain(elsewhere.lines().map(PathBuf::from));
    let mut sessions: Vec<_> = paths.filter_map(|path| Some((files::changed(&path)?, path))).collect();
    sessions.sort_by(|a, b| b.cmp(a));
    sessions.dedup();
    Ok(sessions)
}
