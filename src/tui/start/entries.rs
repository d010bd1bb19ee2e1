//! What the start screen offers: the pipelines nearby and the latest sessions.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;

use crate::base::{Result, clock, files, text};
use crate::import::{self, Transcript};
use crate::ops::Snapshot;
use crate::pipeline::{Origin, Pipeline, builtin};
use crate::session::catalog;

/// Each is read to learn its status, so older ones are left to `baton open`.
const RECENT_SESSIONS: usize = 30;

pub enum Entry {
    Pipeline(String, Result<Arc<Pipeline>>),
    Session { path: PathBuf, line: String, about: String, is_another_tools: bool },
}

pub fn pipelines() -> Vec<Entry> {
    let nearby = [".", "pipelines"].into_iter().flat_map(|folder| files::list(Path::new(folder), "toml"));
    let is_pipeline =
        |text: String| text.contains("[agents") && builtin::ALL.iter().all(|builtin| builtin.text != text);
    let nearby = nearby.filter(|path| files::read_text(path, files::TYPED_LIMIT).is_ok_and(is_pipeline));
    let nearby = nearby.map(|path| Origin::Path(path.strip_prefix(".").unwrap_or(&path).to_owned()));
    // The one for a first run leads, and a person's own come before the other patterns.
    let mut builtins = builtin::names().map(|name| Origin::Builtin(name.to_owned()));
    let origins = builtins.next().into_iter().chain(nearby).chain(builtins);
    origins.map(|origin| Entry::Pipeline(origin.label(), Pipeline::load(&origin).map(Arc::new))).collect()
}

/// Baton's own, and those of coding agents in this folder, the newest first.
pub fn sessions() -> impl Iterator<Item = Entry> {
    let own = catalog::all().unwrap_or_default().into_iter().take(RECENT_SESSIONS);
    let own = own.filter_map(|(changed, path)| Some((changed, session((changed, path))?)));
    let others = import::transcripts().into_iter().take(RECENT_SESSIONS);
    let mut all = Vec::from_iter(own.chain(others.filter_map(|it| Some((it.changed, transcript(it)?)))));
    all.sort_by_key(|(changed, _)| std::cmp::Reverse(*changed));
    all.into_iter().map(|(_, entry)| entry)
}

fn transcript(found: Transcript) -> Option<Entry> {
    let (age, program, opening) = (clock::age(found.changed), found.program, found.opening()?);
    let line = format!("{age:>3} {program:<12} {}", text::excerpt(&opening, 60));
    let about = format!("{program} · {age} ago\n{}\n\n{}", found.path.display(), text::excerpt(&opening, 2000));
    Some(Entry::Session { path: found.path, line, about, is_another_tools: true })
}

fn session((changed, path): (Timestamp, PathBuf)) -> Option<Entry> {
    let Snapshot { run, damage, .. } = Snapshot::read(&path).ok()?;
    let age = clock::age(changed);
    let status = if damage.is_some() { "damaged" } else { run.status().words() };
    let mut about =
        vec![format!("{} · {status} · {age} ago", run.start.name), path.display().to_string(), String::new()];
    about.extend(
        run.start.input.iter().map(|(name, value)| format!("{name}: {}", text::excerpt(&value.to_string(), 200))),
    );
    about.extend([run.total.summary(), String::new()]);
    about.extend(run.history().take(100).map(|(handoff, standing)| {
        format!(
            "{} {} {}  {}",
            handoff.verdict.outcome().sign(),
            handoff.id,
            handoff.route(),
            standing.word().unwrap_or_default()
        )
    }));
    let first_input = run.start.input.values().find_map(|value| value.as_str()).unwrap_or_default();
    let line = format!("{age:>3} {status:<12} {}  {}", run.start.name, text::excerpt(first_input, 60));
    Some(Entry::Session { path, line, about: about.join("\n"), is_another_tools: false })
}
