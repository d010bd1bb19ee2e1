//! The list of a user's runs. What it says of each is kept in an index, which may be deleted at any time.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::found::findings_of;
use super::snapshot::Snapshot;
use crate::base::{Money, Progress, Result, files, folders, json, parallel, text};
use crate::session::{Driver, FileKind, Role, Run, catalog, is_locked};
use crate::{findings, inspect};

/// So many characters of a run's inputs are searched, and as many of its output.
const SEARCHED: usize = 1000;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ListedRun {
    pub file: PathBuf,
    /// When it was last written.
    pub time: Timestamp,
    length: u64,
    /// The name that a person gave it.
    pub title: Option<String>,
    /// Of its pipeline, its app or its file.
    pub name: String,
    /// `pipeline`, `app` or `import`.
    pub source: String,
    pub status: String,
    pub input: String,
    pub calls: usize,
    pub cost: Option<Money>,
    pub cost_text: String,
    pub tally: Option<String>,
    /// The kind and the level of each.
    pub findings: Vec<(String, String)>,
    /// In lower case.
    searched: String,
    /// A run that is being written reads differently once its process has gone.
    #[serde(skip)]
    is_in_use: bool,
}

#[derive(Default, Serialize, Deserialize)]
struct Index<T> {
    /// What all its entries depend on.
    made_by: String,
    runs: Vec<T>,
}

fn texts_of(value: &Value) -> String {
    text::excerpt(
        &text::join(json::leaves(value).into_iter().map(|(_, leaf)| text::excerpt(&json::plain(leaf), SEARCHED)), " "),
        SEARCHED,
    )
}

impl ListedRun {
    /// `None` where the file is no session any more.
    fn read(file: &Path, time: Timestamp, length: u64) -> Option<Self> {
        FileKind::of(file).ok().filter(|kind| kind.is_session())?;
        let own = Self { file: file.to_owned(), time, length, is_in_use: is_locked(file), ..Self::default() };
        let (mut this, is_whole) = match Snapshot::read(file) {
            Ok(Snapshot { run, damage, .. }) => (own.with(&run), damage.is_none()),
            Err(_) => (own, false),
        };
        this.status = if is_whole { this.status } else { "damaged".into() };
        let Self { title, name, source, status, searched, .. } = &this;
        let (title, file) = (title.as_deref().unwrap_or_default(), file.file_name().unwrap_or_default().display());
        this.searched = format!("{title} {name} {source} {status} {file} {searched}").to_lowercase();
        Some(this)
    }

    fn with(self, run: &Run) -> Self {
        let found = findings_of(run);
        let findings = Vec::from_iter(found.causes().map(|it| (it.kind.to_owned(), it.level.word().to_owned())));
        let first = run.start.input.values().find_map(Value::as_str).map(|it| text::excerpt(it, 200));
        let first = first.unwrap_or_else(|| inspect::opening_of(run.handoffs.values().map(|handoff| &**handoff)));
        let asked =
            run.calls.values().next().into_iter().flat_map(|call| &call.messages).filter(|it| it.role == Role::User);
        let inputs = match run.start.input.is_empty() {
            true => Value::from_iter(asked.map(|message| &*message.text)),
            false => run.start.input.clone().into(),
        };
        let agents = text::join(run.by_agent.iter().map(|(agent, _)| agent), " ");
        let kinds = text::join(findings.iter().map(|(kind, level)| format!("{kind} {level}")), " ");
        let source = match run.start.imported {
            Some(_) => "import",
            None if run.start.driver == Driver::Engine => "pipeline",
            None => "app",
        };
        Self {
            title: run.start.title.clone(),
            name: run.start.name.clone(),
            source: source.into(),
            status: run.status().words().into(),
            input: first,
            calls: run.total.calls,
            cost: run.total.cost(),
            cost_text: run.total.cost_text("-"),
            tally: found.tally(),
            findings,
            searched: format!(
                "{agents} {kinds} {} {}",
                texts_of(&inputs),
                run.output().as_ref().map(texts_of).unwrap_or_default()
            ),
            ..self
        }
    }

    /// `words` are in lower case.
    pub fn has_all(&self, words: &[&str]) -> bool {
        words.iter().all(|word| self.searched.contains(word))
    }

    /// The newest first. Only what has changed since the last time is read.
    pub fn all(progress: &Progress) -> Result<Vec<Self>> {
        let path = folders::cache()?.join("sessions.json");
        let made_by = format!("1 {} {}", env!("CARGO_PKG_VERSION"), text::join(findings::reported_kinds(), " "));
        let index =
            std::fs::read_to_string(&path).ok().and_then(|text| serde_json::from_str::<Index<Self>>(&text).ok());
        let index = index.filter(|index| index.made_by == made_by).unwrap_or_default();
        let mut known = HashMap::<_, _>::from_iter(index.runs.into_iter().map(|run| (run.file.clone(), run)));
        let (mut runs, mut unread) = (Vec::new(), Vec::new());
        for (time, file) in catalog::all()? {
            let length = file.metadata().map_or(0, |found| found.len());
            match known.remove(&file).filter(|run| (run.time, run.length) == (time, length)) {
                Some(run) => runs.push(run),
                None => unread.push((file, time, length)),
            }
        }
        let add = |read: &mut Vec<Self>, (file, time, length): &(PathBuf, _, _)| {
            read.extend(Self::read(file, *time, *length))
        };
        let read = parallel::fold(&unread, progress, add).concat();
        let has_changed = !known.is_empty() || read.iter().any(|run| !run.is_in_use);
        runs.extend(read);
        runs.sort_by(|one, other| (other.time, &other.file).cmp(&(one.time, &one.file)));
        if has_changed {
            let kept = runs.iter().filter(|run| !run.is_in_use && run.file.to_str().is_some()).collect();
            // Without it, the next list is only slower.
            let _ = files::write_private(&path, &serde_json::to_string(&Index::<&Self> { made_by, runs: kept })?);
        }
        Ok(runs)
    }
}
