//! Where sessions live, and the list of those that this user has started.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::Deserialize;

use super::{BranchId, HandoffId, lock};
use crate::base::{Error, Result, files, folders, text};

/// Stands for the session that was written last.
const LAST: &str = "last";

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

/// Refuses a name that could be taken for something else on a command line.
pub fn run_name(name: &str) -> Result<String, &'static str> {
    let is_an_id = name.parse::<HandoffId>().is_ok() || name.parse::<BranchId>().is_ok();
    let is_a_file = [".json", ".jsonl", ".toml"].iter().any(|ending| name.ends_with(ending));
    let is_odd = name.contains(['/', '\\', ':']) || name.contains(text::is_hidden) || name.starts_with(['-', '.']);
    match () {
        _ if name == LAST || is_an_id => Err("that word has a meaning of its own"),
        _ if name.trim() != name || name.is_empty() || is_a_file || is_odd || name.len() > 200 => {
            Err("write a short name that does not look like a path, such as refund-bug")
        }
        _ => Ok(name.to_owned()),
    }
}

fn title_of(session: &Path) -> Option<String> {
    #[derive(Deserialize)]
    #[serde(rename_all = "snake_case")]
    enum First {
        Start { title: Option<String> },
    }
    #[derive(Deserialize)]
    struct Line {
        event: First,
    }
    let line = BufReader::new(File::open(session).ok()?).lines().nth(1)?.ok()?;
    let First::Start { title } = serde_json::from_str::<Line>(&line).ok()?.event;
    title
}

/// The session that `last` or a run's name stands for: the one that was written last. A file of that name comes first.
pub fn resolve(word: &Path) -> Result<PathBuf> {
    let Some(name) = word.to_str().filter(|it| !word.is_file() && (*it == LAST || run_name(it).is_ok())) else {
        return Ok(word.to_owned());
    };
    let mut sessions = all().unwrap_or_default().into_iter().map(|(_, path)| path);
    match sessions.find(|path| name == LAST || title_of(path).is_some_and(|title| title == name)) {
        None if name == LAST && !word.exists() => Err(Error::new("there is no session yet").hint("Start a run first.")),
        found => Ok(found.unwrap_or_else(|| word.to_owned())),
    }
}

/// Refuses one that a process is writing.
pub fn delete(session: &Path) -> Result<()> {
    let failed = |error| files::failure("delete", session, error);
    let file = File::open(session).map_err(failed)?;
    lock::lock(&file, session, None)?;
    lock::Holder::withdraw(session);
    std::fs::remove_file(session).map_err(failed)
}
