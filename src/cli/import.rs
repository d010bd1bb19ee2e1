//! `import`, and the list of a file's runs.

use std::io::IsTerminal;
use std::path::Path;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use serde_json::{Value, json};

use super::{Exit, args, output};
use crate::base::{Error, Progress, Result, files};
use crate::import::Import;
use crate::ops::{self, RunSummary};
use crate::session::{Event, Log, catalog};

/// Work that is over before this shows no bar.
const BEFORE_A_BAR: Duration = Duration::from_millis(150);
const BETWEEN_PAINTS: Duration = Duration::from_millis(50);

/// On a terminal, shows how far the work has got.
pub fn with_a_bar<T>(doing: &str, work: impl FnOnce(&Progress) -> T) -> T {
    let (progress, (done, is_done)) = (&Progress::default(), std::sync::mpsc::channel::<()>());
    let show = move || {
        let is_over = |wait| is_done.recv_timeout(wait) != Err(std::sync::mpsc::RecvTimeoutError::Timeout);
        let style =
            ProgressStyle::with_template("{msg} {bar:24} {percent}%").ok().filter(|_| !is_over(BEFORE_A_BAR))?;
        let bar = ProgressBar::new(1).with_style(style).with_message(doing.to_owned());
        loop {
            let (done, total) = progress.steps().unwrap_or((0, 1));
            bar.set_length(total as u64);
            bar.set_position(done as u64);
            if is_over(BETWEEN_PAINTS) {
                bar.finish_and_clear();
                return Some(());
            }
        }
    };
    std::thread::scope(|scope| {
        let _done = done;
        let _ = std::io::stderr().is_terminal().then(|| std::thread::Builder::new().spawn_scoped(scope, show));
        work(progress)
    })
}

/// `None` for a session or a fixture.
pub fn import_of(path: &Path, wanted: Option<&str>) -> Result<Option<Import>> {
    match with_a_bar("Reading", |progress| ops::import_of(path, progress))? {
        None if wanted.is_some() => {
            Err(Error::new(format!("{} is one run, so --run has none to pick", path.display()))
                .hint("--conversation picks a conversation of it."))
        }
        import => Ok(import),
    }
}

pub fn summaries(import: &Import) -> Result<Vec<RunSummary>> {
    with_a_bar("Looking for findings", |progress| RunSummary::of_each(import, 0, progress))
}

pub fn list(import: &Import, as_json: bool) -> Result<Vec<RunSummary>> {
    let runs = summaries(import)?;
    let entry = |run: &RunSummary| {
        let findings = Value::from_iter(run.findings.iter().map(|(kind, level)| json!({"kind": kind, "level": level})));
        json!({
            "run": run.number, "id": run.id, "started": run.started, "calls": run.calls, "agents": run.agents,
            "opening": run.opening, "status": if run.has_failed { "failed" } else { "finished" }, "findings": findings,
        })
    };
    output::remarks(&import.about.notes);
    output::answer(
        as_json,
        || json!({"file": import.path().to_string_lossy(), "runs": Value::from_iter(runs.iter().map(entry))}),
        || format!("{}\n\n{} runs. --run ID picks one.", RunSummary::table(&runs).text(), runs.len()),
    );
    Ok(runs)
}

pub fn import(args: &args::Import) -> Result<Exit> {
    let log = args.session.clone().map(Log::new).transpose()?;
    let import = with_a_bar("Reading", |progress| Import::read(&args.files, progress))?;
    let (run, mut events) = import.session(ops::pick(&import, args.pick.run.as_deref())?)?;
    let mut log = log.map_or_else(|| Log::new(catalog::new_path(&run.start.name)?), Ok)?;
    Event::name_the_run(&mut events, &args.naming.name);
    log.append(&events)?;
    output::remarks(run.start.imported.iter().flat_map(|about| &about.notes));
    output::progress(&format!(
        "Imported {}. To look at it: baton open {}",
        run.total.summary(),
        files::quoted(log.path())
    ));
    output::result(&log.path().to_string_lossy());
    Ok(Exit::Done)
}
