//! Where Claude Code and Codex keep the sessions of a folder.

use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde_json::Value;

use super::messages::{Said, field};
use crate::base::{files, variable};

/// Codex keeps those of all folders together, so only its latest are looked into.
const CODEX_SESSIONS: usize = 300;
const LONGEST_START: u64 = 1 << 20;

fn home(its_variable: &str, name: &str) -> Option<PathBuf> {
    let usual = || Some(directories::BaseDirs::new()?.home_dir().join(name));
    variable(its_variable).map(PathBuf::from).or_else(usual)
}

fn of_claude_code(folder: &Path) -> Option<Vec<PathBuf>> {
    let project = folder.to_string_lossy().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let mut paths = files::list(&home("CLAUDE_CONFIG_DIR", ".claude")?.join("projects").join(project), "jsonl");
    paths.retain(|path| path.file_name().is_some_and(|name| !name.to_string_lossy().starts_with("agent-")));
    Some(paths)
}

/// The sessions in the folders of years, months and days below `root`, the earliest first.
pub fn rollouts_below(root: &Path) -> Vec<PathBuf> {
    let days =
        (0..3).fold(vec![root.to_owned()], |folders, _| folders.iter().flat_map(|it| files::folders_in(it)).collect());
    days.iter().flat_map(|day| files::list(day, "jsonl")).collect()
}

fn of_codex(folder: &Path) -> Option<Vec<PathBuf>> {
    let is_of_the_folder = |path: &PathBuf| {
        let start = BufReader::new(std::fs::File::open(path).ok()?).take(LONGEST_START).lines().next()?.ok()?;
        let meta = &serde_json::from_str::<Value>(&start).ok()?["payload"];
        Some(meta["cwd"].as_str().map(Path::new) == Some(folder) && meta["source"]["subagent"].is_null())
    };
    let latest = rollouts_below(&home("CODEX_HOME", ".codex")?.join("sessions")).into_iter().rev().take(CODEX_SESSIONS);
    Some(latest.filter(|path| is_of_the_folder(path) == Some(true)).collect())
}

pub struct Transcript {
    pub changed: Timestamp,
    pub path: PathBuf,
    pub program: &'static str,
}

impl Transcript {
    /// The first that the person said. Only the start of the file is read, since it may be long.
    pub fn opening(&self) -> Option<String> {
        let lines =
            BufReader::new(std::fs::File::open(&self.path).ok()?).take(LONGEST_START).lines().map_while(Result::ok);
        let lines =
            lines.filter_map(|line| serde_json::from_str::<Value>(&line).ok()).filter(|it| it["isMeta"] != true);
        let messages =
            lines.map(|line| field(&line, &["message", "payload"]).clone()).filter(|it| it["role"] == "user");
        messages.flat_map(|message| Said::of(&message).texts).find(|text| is_from_a_person(text))
    }
}

/// These programs put much else into a user's messages.
fn is_from_a_person(text: &str) -> bool {
    !text.trim().is_empty() && !["<", "# AGENTS.md", "Caveat:"].iter().any(|start| text.trim_start().starts_with(start))
}

/// The newest first.
pub fn of_this_folder() -> Vec<Transcript> {
    let folder = files::absolute(Path::new("."));
    let found = [("Claude Code", of_claude_code(&folder)), ("Codex", of_codex(&folder))];
    let found = found.into_iter().flat_map(|(program, paths)| paths.into_iter().flatten().map(move |it| (it, program)));
    let transcript =
        |(path, program): (PathBuf, _)| Some(Transcript { changed: files::changed(&path)?, path, program });
    let mut all = Vec::from_iter(found.filter_map(transcript));
    all.sort_by_key(|it| std::cmp::Reverse(it.changed));
    all
}
