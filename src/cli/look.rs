//! `show`, `log`, `memory`, `diff` and `trace`: questions about stored runs. They take no lock and write nothing.

use std::path::Path;

use super::{Exit, args, json_report, output, report};
use crate::base::{Error, Progress, Result, json, text};
use crate::inspect::{self, Audit, Diff, DiffSide, MemoryView, Trace};
use crate::ops::Snapshot;
use crate::provider;
use crate::runner::Runner;
use crate::session::{BranchId, FileKind, HandoffId, Run};

/// Reads a file, and says so if its last write was torn.
pub fn read(path: &Path, branch: Option<BranchId>) -> Result<Snapshot> {
    Snapshot::read(path)?.on(branch).inspect(|snapshot| output::remarks(&snapshot.notice))
}

/// A fixture holds no pipeline, and opening one takes no lock and writes nothing.
pub fn with_pipeline(path: &Path) -> Result<Run> {
    match FileKind::of(path)? {
        FileKind::Session(_) => read(path, None)?.whole(),
        _ => Runner::open(path).and_then(|runner| runner.pipeline().map(|_| runner.run().clone())),
    }
}

pub fn log(path: &Path) -> Result<Exit> {
    let mut audit = Audit::default();
    let Snapshot { run, notice, damage } = Snapshot::read_with(path, |at, event| audit.note(at, event))?;
    output::remarks(&notice);
    audit.lines(&run).for_each(|line| output::result(&json::safe_line(&line)));
    damage.map_or(Ok(Exit::Done), Err)
}

pub fn show(path: &Path, branch: Option<BranchId>, conversation: Option<&str>, as_json: bool) -> Result<Exit> {
    let Snapshot { run, damage, .. } = read(path, branch)?.within(conversation)?;
    output::warnings(run.history().take_while(|_| as_json).filter_map(|(handoff, _)| handoff.mismatch()));
    output::answer(as_json, || json_report::document(&run, path), || report::whole(&run, path));
    damage.map_or(Ok(Exit::Done), Err)
}

pub fn request(path: &Path, id: &str, as_curl: bool) -> Result<Exit> {
    let run = Snapshot::read(path)?.run;
    let of_handoff = || run.handoffs.get(&id.parse().ok()?)?.answer.as_ref();
    let call = id.parse().ok().and_then(|id| run.calls.get(&id)).or_else(of_handoff).ok_or_else(|| {
        Error::new(format!("{} has no call for `{id}`", path.display()))
            .hint(format!("It has {}, which `baton show` lists.", text::count(run.calls.len(), "call")))
    })?;
    output::result(&if as_curl { provider::curl(call)? } else { json::safe_line(&provider::request_body(call)?) });
    Ok(Exit::Done)
}

pub fn trace(
    path: &Path,
    text: &str,
    is_field: bool,
    branch: Option<BranchId>,
    conversation: Option<&str>,
    as_json: bool,
) -> Result<Exit> {
    let Snapshot { run, damage, .. } = read(path, branch)?.within(conversation)?;
    let progress = Progress::default();
    let trace = if is_field { Trace::of_field(&run, text, None, &progress) } else { Trace::of(&run, text, &progress) }?;
    output::answer(as_json, || json_report::trace(&trace), || trace.report().text());
    damage.map_or(Ok(Exit::Done), Err)
}

pub fn memory(path: &Path, id: Option<HandoffId>, branch: Option<BranchId>, as_json: bool) -> Result<Exit> {
    let snapshot = read(path, branch)?;
    let home = id.map(|id| snapshot.run.locate(id).map(|(_, branch)| branch.id)).transpose()?;
    let Snapshot { run, damage, .. } = snapshot.on(home)?;
    let (at, first) = (id.and_then(|id| run.find(id)).map(|(handoff, _)| handoff), run.first_values());
    output::answer(
        as_json,
        || json_report::memory(&MemoryView::all(&run, at, &first)),
        || inspect::memory_report(&run, at, &first).text(),
    );
    damage.map_or(Ok(Exit::Done), Err)
}

/// What an argument of `diff` names within a file.
#[derive(Clone, Copy)]
enum Part {
    Branch(BranchId),
    Handoff(HandoffId),
}

fn part(word: &str) -> Option<Part> {
    word.parse().map(Part::Branch).or_else(|_| word.parse().map(Part::Handoff)).ok()
}

/// `FILE` or `FILE:ID`. A file whose name happens to end like that is a file.
fn file_and_part(argument: &Path) -> (&Path, Option<Part>) {
    let split = argument.to_str().filter(|_| !argument.exists()).and_then(|text| text.rsplit_once(':'));
    split.and_then(|(file, id)| Some((Path::new(file), Some(part(id)?)))).unwrap_or((argument, None))
}

/// What a handoff or a branch came from.
fn source_of(run: &Run, part: Part) -> Result<Part> {
    let hint = "Name what to compare it with: another file, branch or handoff.";
    match part {
        Part::Handoff(id) => (run.locate(id)?.0.slot.replaces.map(Part::Handoff))
            .ok_or_else(|| Error::new(format!("{id} replaces no handoff")).hint(hint)),
        Part::Branch(id) => (run.branch_named(id)?.forked.map(|(parent, _)| Part::Branch(parent)))
            .ok_or_else(|| Error::new(format!("{id} was not forked from another branch")).hint(hint)),
    }
}

pub fn diff(args: &args::Diff) -> Result<Exit> {
    let (path, own) = file_and_part(&args.file);
    let run = read(path, None)?.whole()?;
    let as_part = |argument: &Path| argument.to_str().filter(|_| !argument.is_file()).and_then(part);
    let ids: Option<Vec<Part>> = own.map(Some).into_iter().chain(args.others.iter().map(|it| as_part(it))).collect();
    let current = |run: &Run| Part::Branch(run.branch().id);
    let diff = match (ids.as_deref(), &args.others[..]) {
        (Some(&[old, new]), _) => between([(None, &run, old), (None, &run, new)])?,
        (Some(ids @ ([] | [_])), _) => {
            let new = ids.first().copied().unwrap_or(current(&run));
            between([(None, &run, source_of(&run, new)?), (None, &run, new)])?
        }
        (None, [other]) => {
            let (other_path, other_part) = file_and_part(other);
            let other = read(other_path, None)?.whole()?;
            between([
                (Some(path), &run, own.unwrap_or(current(&run))),
                (Some(other_path), &other, other_part.unwrap_or(current(&other))),
            ])?
        }
        _ => {
            return Err(Error::new("a diff has two sides")
                .hint("Name two files, or one file and up to two ids such as h1 or b2."));
        }
    };
    output::answer(args.json, || json_report::diff(&diff), || diff.report().text());
    Ok(if args.exit_code && diff.differs() { Exit::Failed } else { Exit::Done })
}

fn between([(old_file, old_run, old), (new_file, new_run, new)]: [(Option<&Path>, &Run, Part); 2]) -> Result<Diff> {
    match (old, new) {
        (Part::Branch(old), Part::Branch(new)) => {
            let [old, new] = [(old_file, old_run, old), (new_file, new_run, new)]
                .map(|(file, run, id)| run.branch_named(id).map(|branch| DiffSide::of(file, run, branch)));
            Ok(Diff::of_lines(old?, new?))
        }
        (Part::Handoff(old), Part::Handoff(new)) => {
            Ok(Diff::of_handoffs([(old_file, old_run.locate(old)?.0), (new_file, new_run.locate(new)?.0)]))
        }
        _ => Err(Error::new("a handoff cannot be compared with a branch").hint("Name two handoffs, or two branches.")),
    }
}
