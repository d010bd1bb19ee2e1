//! `fork` and `resume` for an app's run or an import, which go on without the app.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::args::{Calls, Fork, Resume, ResumeArgs};
use super::{Exit, check, import, json_report, output, report, run};
use crate::base::{Error, Result, files, text};
use crate::capture::carry;
use crate::ops::{self, Drive, Pace, Snapshot};
use crate::pipeline::Budget;
use crate::runner::require_a_sequel;
use crate::runner::resend::{Again, Resender, Target, call_for, with_changes};
use crate::session::{Event, FileKind, Fixture, HandoffId, Item, Run, Status};

/// `None` for a pipeline's run. A trace or a fixture is the beginning of a new session.
pub fn open(path: &Path, wanted: Option<&str>) -> Result<Option<Resender>> {
    if let Some(import) = import::import_of(path, wanted)? {
        let Snapshot { run, notice, .. } = Snapshot::of_import(&import, ops::pick(&import, wanted)?)?;
        output::remarks(notice);
        return Resender::in_a_new_session(&run, None).map(Some);
    }
    let driver = if let FileKind::Session(driver) = FileKind::of(path)? { driver } else { Fixture::read(path)?.driver };
    let opened = (!driver.follows_a_pipeline()).then(|| Resender::open(path)).transpose()?;
    Ok(opened.map(|(resender, notice)| {
        output::remarks(notice);
        resender
    }))
}

fn refuse(flags: &[(bool, &str)]) -> Result<()> {
    let Some((_, flag)) = flags.iter().find(|(is_given, _)| *is_given) else { return Ok(()) };
    Err(Error::new(format!("{flag} is for a pipeline, and this run has none")).hint("Leave it out."))
}

/// A call's id stands for its handoff.
fn handoff_of(run: &Run, item: Item) -> Result<HandoffId> {
    match item {
        Item::Handoff(id) => Ok(id),
        Item::Tool(call) => {
            let handoff = run.handoffs.values().find(|it| it.calls.contains(&call));
            handoff
                .map(|it| it.id)
                .ok_or_else(|| Error::new(format!("no handoff has {call}")).hint("`baton show` lists them."))
        }
    }
}

pub fn fork(mut resender: Resender, fork: &Fork) -> Result<Exit> {
    refuse(&[(fork.reload, "--reload")])?;
    if fork.result.is_some() {
        return Err(Error::new("an app's tool result is part of the request that follows it")
            .hint("Edit that, with --request FILE."));
    }
    let (run, model) = (resender.run(), fork.model.as_deref());
    let id = handoff_of(run, fork.id)?;
    let old = call_for(run, id)?;
    let again = if let Some(path) = &fork.payload {
        Again::Edit(run::read_payload(path, &resender.rules()?.form_of(old))?)
    } else if fork.after {
        require_a_sequel(run, old.id).map(|_| Again::Forward)?
    } else {
        let (protocol, request) = carry::step_again(run, old, &[])?.request()?;
        let feedback = fork.retry.then(|| ops::feedback(old, fork.note.as_deref())).filter(|it| !it.is_empty());
        let typed = fork.request.as_deref().map(files::read_json).transpose()?;
        let typed = typed.or_else(|| feedback.map(|note| protocol.with_note(request.clone(), &note)));
        let edit = typed.map(|typed| with_changes((protocol, &request), typed)).transpose()?;
        output::remarks(matches!(edit, Some(None)).then_some("That is the recorded request, so nothing is edited."));
        let edits = Vec::from_iter(edit.flatten());
        Target::of(&carry::step_again(run, old, &edits)?, model.or(old.setup.replies.model()))?;
        Again::Ask(edits)
    };
    let (at, is_asked) = (old.id, matches!(again, Again::Ask(_)));
    resender.fork(id, again, model)?;
    if resender.path()? != fork.session {
        output::progress(&format!("session: {}", resender.path()?.display()));
    }
    if is_asked {
        resender.watch(run::narrator());
        run::until_interrupted(async |stop| resender.advance(Pace::Step, stop).await)?;
    }
    let (run, path) = (resender.run(), resender.path()?);
    let (branch, first) = (run.branch(), run.first_on(run.branch()));
    let how = if is_asked {
        ""
    } else if fork.after {
        ", which it keeps"
    } else {
        ", with your edit"
    };
    let mut lines = vec![format!("{} starts at {at}{how}, and is made without the app.", branch.id)];
    let kept = BTreeSet::from_iter(branch.later_edits.iter().map(|(of, _)| of));
    lines.extend((!kept.is_empty()).then(|| format!("It keeps the edited request of {}.", text::join(kept, ", "))));
    lines.extend(first.filter(|_| !is_asked).into_iter().flat_map(|it| report::verdict(it)));
    lines.extend(first.filter(|_| is_asked).and_then(|it| it.value()).as_ref().map(report::payload));
    output::answer(fork.json, || json_report::document(run, path), || lines.join("\n"));
    conclude(run, path)?;
    Ok(if run.status() == Status::Failed { Exit::Failed } else { Exit::Done })
}

/// Gives a stored run the model and the budget that the command line names.
fn set_calls(resender: &mut Resender, calls: &Calls) -> Result<()> {
    calls.model.as_deref().map(|model| resender.use_model(model)).transpose()?;
    if calls.budget() != Budget::default() {
        resender.try_commit(vec![Event::Budget(calls.budget())])?;
    }
    Ok(())
}

fn select_branch(resender: &mut Resender, again: &ResumeArgs) -> Result<()> {
    refuse(&[(!again.breaks.specs.is_empty(), "--break"), (again.store.memory.is_some(), "--memory")])?;
    again.on.branch.map_or(Ok(()), |branch| resender.select(branch))
}

/// Applies the flags of `open`, and gives the file to open then. That is a new session if they have changed a fixture or
/// a trace.
pub fn set_up(mut resender: Resender, again: &ResumeArgs, file: &Path) -> Result<PathBuf> {
    select_branch(&mut resender, again)?;
    set_calls(&mut resender, &again.calls)?;
    Ok(Some(resender.path()?).filter(|session| session.exists()).unwrap_or(file).to_owned())
}

pub fn resume(mut resender: Resender, args: &Resume) -> Result<Exit> {
    refuse(&[(args.reload, "--reload"), (args.pipeline.is_some(), "--pipeline")])?;
    select_branch(&mut resender, &args.again)?;
    resender.require_its_own_branch()?;
    set_calls(&mut resender, &args.again.calls)?;
    resender.watch(run::narrator());
    run::until_interrupted(async |stop| resender.advance(Pace::Continue, stop).await)?;
    let (run, path) = (resender.run(), resender.path()?);
    if args.json {
        output::document(&json_report::document(run, path));
    } else {
        run.output().iter().for_each(|payload| output::result(&report::payload(payload)));
        check::point_out_findings(run, path);
    }
    conclude(run, path).map(|()| run.status().into())
}

fn conclude(run: &Run, path: &Path) -> Result<()> {
    run.error().iter().for_each(output::error);
    output::remarks(run.stop().map(|why| format!("Stopped {why}.")));
    if run.status() == Status::Paused {
        let ahead = carry::steps_ahead(run)?.len();
        output::remarks((ahead > 0).then(|| format!("The change may reach {}.", text::count(ahead, "later call"))));
    }
    output::remarks(report::next_steps(run, path));
    Ok(())
}
