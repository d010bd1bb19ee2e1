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

pub fn new_path(pipeline: &str) -> Result<PathBuf> {
    let time = Timestamp::now().strftime("%Y%m%d-%H%M%S");
    Ok(folder()?.join(format!("{}-{time}-{}.jsonl", file_stem(pipeline), std::process::id())))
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
    let changed = |path: &Path| Timestamp::try_from(path.metadata().ok()?.modified().ok()?).ok();
    let mut sessions: Vec<_> = paths.filter_map(|path| Some((changed(&path)?, path))).collect();
    sessions.sort_by(|a, b| b.cmp(a));
    sessions.dedup();
    Ok(sessions)
}
