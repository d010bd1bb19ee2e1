//! What the start screen offers: the pipelines nearby and the sessions.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;

use crate::base::{Progress, Result, clock, files, text};
use crate::import::{self, Transcript};
use crate::ops::{ListedRun, Snapshot};
use crate::pipeline::{Origin, Pipeline, builtin};

/// Each is read for its first words.
const RECENT_TRANSCRIPTS: usize = 30;
/// A larger session takes too long to read at each move.
const LARGEST_PREVIEWED: u64 = 1 << 20;

pub enum Entry {
    Pipeline(String, Result<Arc<Pipeline>>),
    Session(Arc<Session>),
}

pub struct Session {
    pub path: PathBuf,
    pub line: String,
    about: String,
    /// `None` for another tool's.
    pub listed: Option<ListedRun>,
}

impl Entry {
    pub fn line(&self) -> &str {
        match self {
            Self::Pipeline(line, _) => line,
            Self::Session(session) => &session.line,
        }
    }
}

impl Session {
    pub fn has_all(&self, words: &[&str]) -> bool {
        let in_its_own = || words.iter().all(|word| self.about.to_lowercase().contains(word));
        self.listed.as_ref().map_or_else(in_its_own, |run| run.has_all(words))
    }

    pub fn details(&self) -> String {
        let is_small = self.listed.is_some() && self.path.metadata().is_ok_and(|it| it.len() <= LARGEST_PREVIEWED);
        let Some(Snapshot { run, .. }) = is_small.then(|| Snapshot::read(&self.path).ok()).flatten() else {
            return text::join([&self.about].into_iter().chain(self.listed.iter().map(|run| &run.input)), "\n\n");
        };
        let inputs =
            run.start.input.iter().map(|(name, it)| format!("{name}: {}", text::excerpt(&it.to_string(), 200)));
        let handoffs = run.history().take(100).map(|(handoff, standing)| {
            let (sign, state) = (handoff.verdict.outcome().sign(), standing.word().unwrap_or_default());
            format!("{sign} {} {}  {state}", handoff.id, handoff.route())
        });
        let lines =
            [self.about.clone(), String::new()].into_iter().chain(inputs).chain([run.total.summary(), String::new()]);
        text::join(lines.chain(handoffs), "\n")
    }
}

pub fn pipelines() -> Vec<Entry> {
    let nearby = [".", "pipelines"].into_iter().flat_map(|folder| files::list(Path::new(folder), "toml"));
    let is_pipeline = |text: String| {
        (text.contains("[agents") || text.lines().any(|line| line.starts_with("agents.")))
            && builtin::ALL.iter().all(|builtin| builtin.text != text)
    };
    let nearby = nearby.filter(|path| files::read_text(path, files::TYPED_LIMIT).is_ok_and(is_pipeline));
    let nearby = nearby.map(|path| Origin::Path(path.strip_prefix(".").unwrap_or(&path).to_owned()));
    // The one for a first run leads, and a person's own come before the other patterns.
    let mut builtins = builtin::names().map(|name| Origin::Builtin(name.to_owned()));
    let origins = builtins.next().into_iter().chain(nearby).chain(builtins);
    origins.map(|origin| Entry::Pipeline(origin.label(), Pipeline::load(&origin).map(Arc::new))).collect()
}

/// Baton's own, and those of coding agents in this folder, the newest first.
pub fn sessions() -> Vec<Arc<Session>> {
    let own = ListedRun::all(&Progress::default()).unwrap_or_default().into_iter().map(own);
    let mut all =
        Vec::from_iter(own.chain(import::transcripts().into_iter().take(RECENT_TRANSCRIPTS).filter_map(transcript)));
    all.sort_by_key(|(changed, _)| std::cmp::Reverse(*changed));
    all.into_iter().map(|(_, session)| session.into()).collect()
}

fn transcript(found: Transcript) -> Option<(Timestamp, Session)> {
    let (age, program, opening) = (clock::age(found.changed), found.program, found.opening()?);
    let line = format!("{age:>3} {program:<12} {}", text::excerpt(&opening, 60));
    let about = format!("{program} · {age} ago\n{}\n\n{}", found.path.display(), text::excerpt(&opening, 2000));
    Some((found.changed, Session { path: found.path, line, about, listed: None }))
}

fn own(run: ListedRun) -> (Timestamp, Session) {
    let (age, name, ListedRun { status, source, .. }) =
        (clock::age(run.time), run.title.as_ref().unwrap_or(&run.name), &run);
    let sign =
        [("fault", "✗ "), ("hint", "? ")].into_iter().find(|(level, _)| run.findings.iter().any(|(_, it)| it == level));
    let line = format!("{age:>3} {status:<12} {}{name}  {}", sign.unwrap_or_default().1, text::excerpt(&run.input, 60));
    let mut about = format!("{name} · {status} · {age} ago\n{}\n", run.file.display());
    about += &format!("{source} {} · {} · {}", run.name, clock::local_time(run.time), run.cost_text);
    let kinds = text::excerpt(&text::join(run.findings.iter().map(|(kind, _)| kind), ", "), 200);
    about.extend(run.tally.as_ref().map(|tally| format!("\n{tally}: {kinds}")));
    (run.time, Session { path: run.file.clone(), line, about, listed: Some(run) })
}
