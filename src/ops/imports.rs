//! Opening a file that another tool has written, and telling its runs apart.

use std::path::Path;

use jiff::Timestamp;

use super::found::findings_of;
use super::snapshot::Snapshot;
use crate::base::{Error, Progress, Result, clock, parallel, text};
use crate::import::{self, Import, Recorded};
use crate::inspect::{self, Report, TextStyle};
use crate::session::{FileKind, Run};

/// An error lists so many of the latest runs.
const LISTED_IN_AN_ERROR: usize = 20;
const SHOWN_OF_AN_ID: usize = 8;

/// `None` for a session or a fixture.
pub fn import_of(path: &Path, progress: &Progress) -> Result<Option<Import>> {
    if !import::is_standard_input(path) && !FileKind::may_be_another_tools(path)? {
        return Ok(None);
    }
    match Import::read(&[path], progress) {
        // A formatter may have moved a fixture's format far down.
        Err(_) if path.is_file() && FileKind::of(path)? == FileKind::Fixture => Ok(None),
        import => import.map(Some),
    }
}

/// The run with that number or id, or else the only one.
pub fn pick<'a>(import: &'a Import, wanted: Option<&str>) -> Result<&'a Recorded> {
    let (name, count) = (import.shown_name(), import.runs.len());
    let why = match wanted {
        None if count == 1 => return Ok(&import.runs[0]),
        None => format!("{name} has {count} runs"),
        Some(wanted) if let Some(index) = import.find(wanted) => return Ok(&import.runs[index]),
        Some(wanted) => format!("`{}` names no single run of {name}", text::excerpt(wanted, 80)),
    };
    let latest = RunSummary::of_each(import, count.saturating_sub(LISTED_IN_AN_ERROR), &Progress::default())?;
    let others = if count > latest.len() { " `baton show` lists them all, and these are the latest:" } else { "" };
    Err(Error::new(why).hint(format!("Pick one with --run ID.{others}\n\n{}", RunSummary::table(&latest).text())))
}

pub struct RunSummary {
    /// From 1.
    pub number: usize,
    pub id: String,
    pub started: Option<Timestamp>,
    pub calls: usize,
    /// Of those, how many have their prompt and their reply.
    pub captured: usize,
    pub agents: Vec<String>,
    pub opening: String,
    /// Such as `1 fault · 2 hints`.
    pub tally: Option<String>,
    /// The kind and the level of each.
    pub findings: Vec<(&'static str, &'static str)>,
    pub has_a_fault: bool,
    pub has_failed: bool,
}

impl RunSummary {
    fn of(number: usize, recorded: &Recorded, run: &Run) -> Self {
        let found = findings_of(run);
        Self {
            number,
            id: recorded.id.clone(),
            started: recorded.started().and_then(|start| Timestamp::from_microsecond(start).ok()),
            calls: run.total.calls,
            captured: run.calls.values().filter(|call| call.is_captured()).count(),
            agents: run.by_agent.iter().map(|(agent, _)| agent.clone()).collect(),
            opening: inspect::opening_of(run.handoffs.values().map(|handoff| &**handoff)),
            tally: found.tally(),
            findings: found.causes().map(|it| (it.kind, it.level.word())).collect(),
            has_a_fault: found.first_fault().is_some(),
            has_failed: run.error().is_some(),
        }
    }

    /// From the run at `first` on.
    pub fn of_each(import: &Import, first: usize, progress: &Progress) -> Result<Vec<Self>> {
        let runs = Vec::from_iter((1..).zip(&import.runs).skip(first));
        let parts = parallel::fold(&runs, progress, |summaries: &mut Vec<_>, (number, recorded)| {
            summaries.push(Snapshot::of_import(import, recorded).map(|it| Self::of(*number, recorded, &it.run)));
        });
        parts.into_iter().flatten().collect()
    }

    /// A heading, and a line for each.
    pub fn table(all: &[Self]) -> Report {
        let heading = ["run", "started", "calls", "findings", "first words", "agents", "id"];
        let rows = all.iter().map(|run| {
            let found = run
                .has_failed
                .then(|| "failed".to_owned())
                .into_iter()
                .chain(run.tally.clone())
                .chain((run.captured < run.calls).then(|| "not captured".into()));
            let style = if run.has_a_fault || run.has_failed { TextStyle::Bad } else { TextStyle::Warn };
            vec![
                (TextStyle::Plain, run.number.to_string()),
                (TextStyle::Plain, run.started.map(clock::local_time).unwrap_or_default()),
                (TextStyle::Plain, run.calls.to_string()),
                (style, text::join(found, " · ")),
                (TextStyle::Plain, text::excerpt(&run.opening, 36)),
                (TextStyle::Plain, text::excerpt(&run.agents.join(", "), 28)),
                (TextStyle::Muted, run.id.chars().take(SHOWN_OF_AN_ID).collect()),
            ]
        });
        let mut rows =
            Vec::from_iter([heading.map(|it| (TextStyle::Heading, it.to_owned())).to_vec()].into_iter().chain(rows));
        // A list of messages has no id and no time.
        for column in [6, 1] {
            if rows.iter().skip(1).all(|row| row[column].1.is_empty()) {
                rows.iter_mut().for_each(|row| _ = row.remove(column));
            }
        }
        let mut report = Report::default();
        report.table(&rows);
        report
    }
}
