//! `show`, `log`, `memory`, `diff` and `trace`: questions about stored runs. They take no lock and write nothing.

use std::path::{Path, PathBuf};

use super::args::Looked;
use super::{Exit, args, import, json_report, output, report};
use crate::base::{Error, Progress, Result, json, text};
use crate::import::Import;
use crate::inspect::{self, Audit, Diff, DiffSide, MemoryView, Trace};
use crate::ops::{self, RunSummary, Snapshot};
use crate::provider;
use crate::runner::{Runner, resend};
use crate::session::{BranchId, FileKind, Fixture, HandoffId, Run};

/// Reads a session or a fixture, and says so if its last write was torn.
pub fn read(path: &Path, branch: Option<BranchId>) -> Result<Snapshot> {
    read_any(path, None, None)?.on(branch)
}

/// `import` is what the file holds, if it is another tool's.
fn read_any(path: &Path, import: Option<&Import>, wanted: Option<&str>) -> Result<Snapshot> {
    let snapshot = match import {
        Some(import) => Snapshot::of_import(import, ops::pick(import, wanted)?),
        None => Snapshot::read(path),
    };
    snapshot.inspect(|snapshot| output::remarks(&snapshot.notice))
}

fn part_of(Looked { file, pick, within, on }: &Looked, import: Option<&Import>) -> Result<Snapshot> {
    read_any(file, import, pick.run.as_deref())?.on(on.branch)?.within(within.conversation.as_deref())
}

pub fn read_part(looked: &Looked) -> Result<Snapshot> {
    part_of(looked, import::import_of(&looked.file, looked.pick.run.as_deref())?.as_ref())
}

/// Where a file has several runs and none is picked, they are listed.
pub fn read_or_list(looked: &Looked, as_json: bool) -> Result<Result<Snapshot, Vec<RunSummary>>> {
    match import::import_of(&looked.file, looked.pick.run.as_deref())? {
        Some(import) if import.runs.len() > 1 && looked.pick.run.is_none() => import::list(&import, as_json).map(Err),
        import => part_of(looked, import.as_ref()).map(Ok),
    }
}

pub fn read_run(path: &Path, wanted: Option<&str>) -> Result<Snapshot> {
    read_any(path, import::import_of(path, wanted)?.as_ref(), wanted)
}

/// With the pipeline or the contracts that a fixture only names. Opening one takes no lock and writes nothing.
pub fn to_run_from(path: &Path, wanted: Option<&str>) -> Result<Run> {
    let run = read_run(path, wanted)?.whole()?;
    match run.driver().follows_a_pipeline() {
        _ if run.start.imported.is_some() || FileKind::of(path)?.is_session() => Ok(run),
        true => Runner::open(path).and_then(|runner| runner.pipeline().map(|_| runner.run().clone())),
        false => resend::run_of(&Fixture::read(path)?),
    }
}

pub fn log(path: &Path) -> Result<Exit> {
    let mut audit = Audit::default();
    let Snapshot { run, notice, damage } = Snapshot::read_with(path, |at, event| audit.note(at, event))?;
    output::remarks(&notice);
    audit.lines(&run).for_each(|line| output::result(&json::safe_line(&line)));
    damage.map_or(Ok(Exit::Done), Err)
}

pub fn show(looked: &Looked, as_json: bool) -> Result<Exit> {
    let (Ok(Snapshot { run, damage, .. }), path) = (read_or_list(looked, as_json)?, &looked.file) else {
        return Ok(Exit::Done);
    };
    output::warnings(run.history().take_while(|_| as_json).filter_map(|(handoff, _)| handoff.mismatch()));
    output::answer(as_json, || json_report::document(&run, path), || report::whole(&run, path));
    damage.map_or(Ok(Exit::Done), Err)
}

pub fn request(looked: &Looked, id: &str, as_curl: bool) -> Result<Exit> {
    let (run, path) = (read_part(looked)?.run, &looked.file);
    let of_handoff = || run.handoffs.get(&id.parse().ok()?)?.answer.as_ref();
    let call = id.parse().ok().and_then(|id| run.calls.get(&id)).or_else(of_handoff).ok_or_else(|| {
        Error::new(format!("{} has no call for `{id}`", path.display()))
            .hint(format!("It has {}, which `baton show` lists.", text::count(run.calls.len(), "call")))
    })?;
    output::result(&if as_curl {
        provider::curl(call, run.driver())?
    } else {
        json::safe_line(&provider::request_body(call, run.driver())?)
    });
    Ok(Exit::Done)
}

pub fn trace(looked: &Looked, text: &str, is_field: bool, as_json: bool) -> Result<Exit> {
    let Snapshot { run, damage, .. } = read_part(looked)?;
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

fn has_several(import: &Import) -> bool {
    import.runs.len() > 1
}

pub fn diff(args: &args::Diff) -> Result<Exit> {
    let (path, own) = file_and_part(&args.file);
    let (first, second) = (args.run.first().map(String::as_str), args.run.get(1).map(String::as_str));
    let import = import::import_of(path, first.filter(|_| args.others.is_empty()))?;
    let run = read_any(path, import.as_ref(), first.filter(|_| import.as_ref().is_some_and(has_several)))?.whole()?;
    let as_part = |argument: &Path| argument.to_str().filter(|_| !argument.is_file()).and_then(part);
    let ids: Option<Vec<Part>> = own.map(Some).into_iter().chain(args.others.iter().map(|it| as_part(it))).collect();
    let current = |run: &Run| Part::Branch(run.branch().id);
    let diff = match (ids.as_deref(), &args.others[..]) {
        _ if args.run.len() > 2 => return Err(Error::new("a diff has two sides").hint("Give --run once or twice.")),
        (Some([]), _) if second.is_some() => {
            let other = read_any(path, import.as_ref(), second)?.whole()?;
            let [one, two] = [first, second].map(|id| PathBuf::from(format!("run {}", id.unwrap_or_default())));
            between([(Some(&one), &run, current(&run)), (Some(&two), &other, current(&other))])?
        }
        (Some(&[old, new]), _) => between([(None, &run, old), (None, &run, new)])?,
        (Some(ids @ ([] | [_])), _) => {
            let new = ids.first().copied().unwrap_or(current(&run));
            between([(None, &run, source_of(&run, new)?), (None, &run, new)])?
        }
        (None, [other]) => {
            let (other_path, other_part) = file_and_part(other);
            let others = import::import_of(other_path, None)?;
            let wanted = second.or(first).filter(|_| others.as_ref().is_some_and(has_several));
            let other = read_any(other_path, others.as_ref(), wanted)?.whole()?;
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
