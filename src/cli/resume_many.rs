//! `resume` of a folder or several sessions.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::stream;
use serde_json::{Value, json};

use super::args::Resume;
use super::{Exit, json_report, output, run};
use crate::base::{Error, ErrorKind, Result, text};
use crate::inspect::{Report, TextStyle};
use crate::ops::{Listing, Outlook, Scanner, Update};
use crate::pipeline::{Origin, Pipeline};
use crate::runner::{self, Runner};
use crate::session::{Status, Totals};

/// A line of the table.
struct Row {
    session: PathBuf,
    listing: Listing,
    /// What kept it from being read, or from going on.
    trouble: Option<Error>,
    /// What its new calls came to, if it went on.
    spent: Option<Totals>,
}

impl Row {
    fn new(session: PathBuf, listing: Result<Listing>) -> Self {
        let trouble = listing.as_ref().err().cloned();
        Self { session, listing: listing.unwrap_or_default(), trouble, spent: None }
    }

    fn status(&self) -> Status {
        match (&self.trouble, self.listing.status) {
            (Some(error), _) if error.kind == ErrorKind::InUse => Status::Paused,
            (None, Some(status)) => status,
            _ => Status::Failed,
        }
    }

    fn exit(&self) -> Exit {
        match self.listing.outlook {
            Outlook::App if !self.listing.waiting.is_empty() => Exit::Waiting,
            Outlook::App if self.status() != Status::Failed => Exit::Done,
            _ => self.status().into(),
        }
    }

    fn error(&self) -> Option<String> {
        self.trouble.as_ref().map(Error::to_string).or_else(|| self.listing.error.clone())
    }

    fn why(&self) -> String {
        let waiting = self.listing.waiting.iter().map(|item| {
            let failed = Some(text::join(item.failures().map(|check| &check.name), ", ")).filter(|it| !it.is_empty());
            let why = failed.map(|names| format!(" fails {names}")).or(item.note().map(|note| format!(": {note}")));
            text::excerpt(&format!("{}{}", item.id(), why.unwrap_or_default()), 100)
        });
        match (self.error(), self.listing.outlook) {
            _ if let Some(Error { message, .. }) = self.trouble.as_ref().filter(|it| it.kind == ErrorKind::InUse) => {
                message.replacen(&format!("{} is ", self.session.display()), "", 1)
            }
            (Some(error), _) => text::excerpt(&error, 300),
            (_, Outlook::GoesOn) if self.listing.notice.is_some() => {
                "its last write was cut short; name this session to go on".into()
            }
            (_, Outlook::Undecided(id)) => format!("nobody has decided {id}; name this session to go on"),
            (_, Outlook::App) if self.listing.waiting.is_empty() => "only its app takes it further".into(),
            _ => text::join(waiting, "; "),
        }
    }

    fn entry(&self) -> Value {
        let waiting = Vec::from_iter(self.listing.waiting.iter().map(|item| item.id()));
        let mut entry = json!({
            "session": self.session.to_string_lossy(), "pipeline": self.listing.pipeline, "status": self.status(),
            "error": self.error(), "waiting": waiting, "resumed": self.spent.is_some(),
            "totals": self.spent.as_ref().map(json_report::totals_entry),
        });
        entry["output"] = self.listing.output.clone().into();
        entry
    }
}

pub fn run(args: &Resume) -> Result<Exit> {
    if args.again.on.branch.is_some() {
        return Err(Error::new("--branch is for one session").hint("Leave it out, or name only that session."));
    }
    let mut scanner = Scanner::new(&args.sessions)?;
    let mut rows = Vec::from_iter(scanner.look().into_iter().map(|(path, listing)| Row::new(path, listing)));
    let moved = args.pipeline.as_deref().map(|file| Pipeline::load(&Origin::named(file)?)).transpose()?;
    let reloads = reloaded(&rows, args.reload, moved.as_ref())?;
    let goes_on = |row: &&Row| match row.listing.outlook {
        Outlook::GoesOn => row.listing.notice.is_none() || scanner.is_named(&row.session),
        Outlook::Undecided(_) => scanner.is_named(&row.session),
        Outlook::Nothing => reloads.contains(&row.listing.pipeline) && !row.listing.waiting.is_empty(),
        Outlook::App => false,
    };
    let chosen = Vec::from_iter(rows.iter().filter(goes_on).map(|row| row.session.clone()));

    let open = |session: &&PathBuf| {
        let mut runner = run::open(session)?;
        let name = &runner.run().start.name;
        let (moved, reload) = (moved.clone().filter(|moved| moved.name == *name), reloads.contains(name));
        let memory = args.again.store.memory.as_deref().filter(|_| runner.run().start.writer.is_some());
        run::set_up(&mut runner, &args.again, memory, reload, moved)?;
        watch(&mut runner, session);
        Ok(runner)
    };
    let mut ended = HashMap::new();
    let report = |session: &PathBuf, result: Result<Totals>| {
        let mut row = Row::new(session.to_owned(), Listing::read(session, &[]).map(|(listing, _)| listing));
        (row.spent, row.trouble) = (result.as_ref().ok().cloned(), result.err().or(row.trouble));
        let (done, status) = (ended.len() + 1, row.status().words());
        output::progress(&format!("{done} of {}: {} {status}", chosen.len(), session.display()));
        ended.insert(session.to_owned(), row);
    };
    run::until_interrupted(async |stop| {
        runner::resume_all(stream::iter(&chosen), args.jobs, open, report, stop).await;
        Ok(())
    })?;
    rows = rows.into_iter().map(|row| ended.remove(&row.session).unwrap_or(row)).collect();

    output::answer(args.json, || json!({"runs": Value::from_iter(rows.iter().map(Row::entry))}), || table(&rows));
    let any = |exit: &Exit| rows.iter().any(|row| row.exit() == *exit);
    Ok([Exit::Failed, Exit::Waiting].into_iter().find(any).unwrap_or(Exit::Done))
}

/// The names of the pipelines that are read again. `--pipeline` stands only for the one that has its name, or a wrong
/// file would release all that is held.
fn reloaded(rows: &[Row], reload: bool, moved: Option<&Pipeline>) -> Result<BTreeSet<String>> {
    let own = rows.iter().filter(|row| row.trouble.is_none() && row.listing.outlook != Outlook::App);
    let all = BTreeSet::from_iter(own.map(|row| row.listing.pipeline.clone()));
    match moved {
        Some(moved) if !all.is_empty() && !all.contains(&moved.name) => {
            Err(Error::new(format!("these are runs of {}, and none of `{}`", text::join(&all, ", "), moved.name))
                .hint("Check that it is the file you meant. If so, set its `name` to that of the runs."))
        }
        _ if reload => Ok(all),
        _ => Ok(moved.map(|moved| moved.name.clone()).into_iter().collect()),
    }
}

fn watch(runner: &mut Runner, session: &Path) {
    let name = session.display().to_string();
    runner.watch(Arc::new(move |update| {
        if let Update::Notice(notice) | Update::Moved { notice, .. } | Update::Reviewed { notice, .. } = update {
            output::progress(&format!("{name}: {notice}"));
        }
    }));
}

fn table(rows: &[Row]) -> String {
    if rows.is_empty() {
        return "There is no session to go on with.".into();
    }
    let cells = |row: &Row| {
        let spent = row.spent.as_ref().filter(|it| it.calls > 0).map(Totals::summary).unwrap_or_default();
        [row.session.display().to_string(), row.listing.pipeline.clone(), row.status().words().into(), spent, row.why()]
    };
    let head = ["Session", "Pipeline", "Status", "New calls", "Why"].map(String::from);
    let lines = std::iter::once(head).chain(rows.iter().map(cells));
    let mut report = Report::default();
    report.table(&Vec::from_iter(lines.map(|line| line.map(|cell| (TextStyle::Plain, cell)).into())));
    let counts = [Status::Finished, Status::Failed, Status::NeedsReview, Status::Paused].map(|status| {
        let count = rows.iter().filter(|row| row.status() == status).count();
        let words = if status == Status::NeedsReview && count > 1 { "need review" } else { status.words() };
        (count > 0).then(|| format!("{count} {words}"))
    });
    let counts = text::join(counts.into_iter().flatten(), ", ");
    report.gap().plain(format!("{}: {counts}", text::count(rows.len(), "run"))).text()
}
