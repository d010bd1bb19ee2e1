//! The keys that act on the run: whether each can now, why not, and what it asks for.

use super::allowed::{allowed, permit, require_idle};
use super::intent::{Intent, Question, Subject};
use super::row::Row;
use super::selection::Selection;
use super::worker::{Change, Job};
use super::{pipeline_keys, reports, resend};
use crate::base::{Error, Result};
use crate::engine::{self, Amendment, ToolLocation};
use crate::import::is_standard_input;
use crate::ops::{Pace, may_stick};
use crate::runner::{self, Revision, require_a_sequel};
use crate::session::{Action, HandoffId, Hold};
use crate::tui::effect::Effect;
use crate::tui::keys::Command;

/// The footer offers only the keys that have a plan, and the error tells why another has none. Every key is listed, so
/// that a new one cannot fall through to another's plan.
pub fn plan(here: &Selection<'_>, command: Command) -> Result<Intent> {
    use Command::*;
    let (branch, driver) = (here.run.branch(), here.run.driver());
    // A driver that runs by itself needs no push after a decision.
    let then = |pace| (!driver.runs_by_itself()).then_some(pace);
    let idle = || require_idle(here);
    let with_a_pipeline = || here.engine().and_then(|engine| idle().map(|()| engine));
    if let Some(plan) = plan_for_tool(here, command) {
        return idle().and(plan);
    } else if let Some(plan) = here.can_resend().then(|| resend::plan(here, command)).flatten() {
        return plan;
    }
    Ok(match command {
        Save => here.target().map(|_| Intent::Ask(Question::SavePath { replacing: None }))?,
        Trace => here.target().map(|_| Intent::Ask(Question::Trace))?,
        Diff => reports::comparisons(here).map(|_| Intent::Show(Subject::Diff(0)))?,
        DiffFile => Intent::Ask(Question::DiffPath),
        Memory => Intent::Show(Subject::Memory),
        Costs => Intent::Show(Subject::Costs),
        Request => Intent::Show(Subject::Request),
        Output => Intent::Show(Subject::Output),
        Conversations if here.has_several_conversations => Intent::Ask(Question::Conversation),
        Conversations => return Err(Error::new("this run is one conversation")),
        Rename if !here.run.is_labelled_by_its_calls() => {
            return Err(Error::new("the agents of a pipeline or a fixture have their names from its file"));
        }
        Rename
            if here.run.start.imported.is_some()
                && (here.is_followed
                    || here.session.is_none() && here.opened.as_deref().is_some_and(is_standard_input)) =>
        {
            return Err(Error::new("a name is kept in a session")
                .hint("`baton import` or `baton listen` writes one, and `baton open` opens it."));
        }
        Rename if here.is_followed => return Err(Error::new("with --read-only, Baton changes nothing")),
        Rename => Intent::Ask(Question::Name(here.target()?.0.id)),
        Overview => Intent::OpenOverview,
        NextFinding if here.findings.is_under_way() && here.findings.all().is_empty() => {
            return Err(Error::new("the findings are still being worked out"));
        }
        NextFinding if here.findings.all().is_empty() => return Err(Error::new("there is no finding on this branch")),
        NextFinding => Intent::NextFinding,
        Help => Intent::Show(Subject::Help),
        Search => Intent::Ask(Question::Search),
        Quit => Intent::Effect(Effect::Quit),
        Suspend => Intent::Effect(Effect::Suspend),
        Preview => preview(here)?,

        Step | Continue => {
            let pace = if command == Step { Pace::Step } else { Pace::Continue };
            idle()
                .and_then(|()| if driver.runs_by_itself() { let_through(here, pace) } else { plan_run(here, pace) })?
        }
        Edit | EditOutside => {
            if driver.can_go_back() {
                idle().and(here.target()).map(drop)
            } else {
                allowed(here, Action::Review).map(drop)
            }?;
            Intent::Edit { outside: command == EditOutside }
        }
        Retry if matches!(here.row, Some(Row::Due(_))) && branch.due.iter().any(|due| !due.calls.is_empty()) => {
            idle().map(|()| Intent::advance(Pace::Step))?
        }
        Retry => Intent::Ask(Question::RetryNote(allowed(here, Action::Retry)?)),
        Rerun if driver.follows_a_pipeline() => Intent::Ask(Question::RerunModel(allowed(here, Action::Rerun)?)),
        Rerun => Intent::decide(allowed(here, Action::Rerun)?, Action::Rerun, Some(Pace::Step)),
        RerunAfter => {
            let id = with_a_pipeline().and(here.target())?.0.id;
            require_a_sequel(&here.run, id)?;
            let revision = Revision { pipeline: here.newer()?, model: None };
            Intent::change(Change::Redo(id, runner::Redo::After, revision), Some(Pace::Continue))
        }
        Export => here.target().map(|_| Intent::Ask(Question::ExportPath))?,
        Mark => Intent::Ask(Question::ReviewNote(allowed(here, Action::Review)?)),
        Override => decide(here, Action::Override, then(Pace::Step))?,
        Approve => match here.target() {
            Ok((handoff, standing)) if handoff.is_question() && standing.is_open() => {
                idle().map(|()| Intent::Ask(Question::Answer(handoff.id)))?
            }
            _ => decide(here, Action::Approve, then(Pace::Judges))?,
        },
        Abort => decide(here, Action::Abort, None)?,
        Breakpoint if driver.runs_by_itself() => here.rules().map(|_| Intent::Ask(Question::Breakpoint))?,
        Breakpoint => idle().map(|()| Intent::Ask(Question::Breakpoint))?,

        Stick => stick(here)?,

        Compare if here.comparing => Intent::Show(Subject::Rates),
        Compare => Intent::Ask(Question::Runs(with_a_pipeline().and_then(|_| compared(here))?)),
        Judge => {
            Intent::decide(with_a_pipeline().and(allowed(here, Action::Judge))?, Action::Judge, Some(Pace::Judges))
        }
        Probe if with_a_pipeline()?.run.replies().is_recording() => {
            return Err(Error::new("a recording cannot answer a probe").hint("M picks a live model."));
        }
        Probe => Intent::Probe(here.target()?.0.id),
        Model => with_a_pipeline().map(|_| Intent::Ask(Question::Model))?,
        EditPipeline => with_a_pipeline().and_then(|_| pipeline_keys::edit(here))?,
        PickFile => with_a_pipeline().map(|_| Intent::Ask(Question::PipelineFile))?,
        UsePipeline => {
            let newer = with_a_pipeline().and(here.newer())?;
            let pipeline = newer.ok_or_else(|| Error::new("the pipeline has not changed").hint("P edits it."))?;
            Intent::change(Change::Revise(Revision { pipeline: Some(pipeline), model: None }), None)
        }
        Enter if let Some(Row::Branch(id)) = here.row => idle().map(|()| Intent::change(Change::Select(id), None))?,
        Branch => {
            idle()?;
            let mut others = here.run.branches().iter().cycle().skip_while(|it| it.id != branch.id).skip(1);
            let next = others.next().filter(|next| next.id != branch.id).ok_or_else(|| {
                Error::new("there is only one branch").hint("Editing or retrying a forwarded handoff starts another.")
            })?;
            Intent::change(Change::Select(next.id), None)
        }

        // These belong to a pane, the editor or another screen.
        Back | Enter | NextPane | PreviousPane | FocusPane | Zoom | Earlier | Later | Down | Up | PageDown | PageUp
        | Top | Bottom | Curl | Copy | NextMatch | PreviousMatch | Keep | Leave | NextProblem | Undo | Redo
        | SelectAll | ClearLine | TypeTab | SetNull | Exact | AddField | RemoveField | Revert | MoveOutside | Open
        | Refresh | Select | Filter | Comment | ContinueAll => {
            return Err(Error::new("that key does nothing here"));
        }
    })
}

/// Whoever marked a handoff for review is owed a reason.
fn decide(here: &Selection<'_>, action: Action, pace: Option<Pace>) -> Result<Intent> {
    let id = allowed(here, action)?;
    Ok(match here.run.branch().standing(id).and_then(|standing| standing.hold.as_ref()) {
        Some(Hold::Marked(_)) => Intent::Ask(Question::Reason(id, action, pace)),
        _ => Intent::decide(id, action, pace),
    })
}

/// The selected edit sticks, or no longer does. With none selected, the only one that sticks is cleared.
fn stick(here: &Selection<'_>) -> Result<Intent> {
    let (id, sticky) = (here.target()?.0.id, &here.run.sticky);
    let (id, sticks) = match (may_stick(&here.run, id, false), sticky.first()) {
        _ if here.app.as_ref().is_none_or(|app| app.ending.is_some()) => {
            return Err(Error::new("only an edit in a running app can stick"));
        }
        (Ok(()), _) => (id, !sticky.contains(&id)),
        (Err(_), Some(only)) if sticky.len() == 1 => (*only, false),
        (Err(why), _) => return Err(why),
    };
    Ok(Intent::change(Change::Stick(id, sticks), None))
}

fn preview(here: &Selection<'_>) -> Result<Intent> {
    if here.rules()?.pipeline().is_none() {
        return Err(Error::new("only the app knows what comes next").hint("Space stops at its request."));
    }
    let (handoff, _) = here.target()?;
    let lacks = match handoff.payload {
        None => "payload",
        Some(_) if handoff.next_attempts().is_empty() => "receiver",
        Some(_) => return Ok(Intent::Show(Subject::Preview(0))),
    };
    Err(Error::new(format!("{} has no {lacks}, so there is no prompt to preview", handoff.id)))
}

/// For a driver that runs by itself: lets what is held go on, and sets how far it goes from there.
fn let_through(here: &Selection<'_>, pace: Pace) -> Result<Intent> {
    match (pace, here.undecided()) {
        (Pace::Step, Some(id)) => {
            permit(here, id, Action::Forward).map(|()| Intent::decide(id, Action::Forward, Some(pace)))
        }
        (Pace::Step, None) if here.app.as_ref().is_some_and(|app| app.is_stepping) => {
            Err(Error::new("nothing is held").hint("The app has yet to hand over."))
        }
        (_, Some(id)) if here.run.branch().open.len() == 1 => {
            permit(here, id, Action::Forward).map(|()| Intent::advance(pace))
        }
        _ => Ok(Intent::advance(pace)),
    }
}

/// Stepping acts where the run stands, whichever handoff is being looked at. Of several that are open, it takes
/// the selected one, or else the first that can go on.
fn plan_run(here: &Selection<'_>, pace: Pace) -> Result<Intent> {
    let (branch, engine) = (here.run.branch(), here.engine()?);
    let can_go = |id: &HandoffId| engine::allows(&here.run, *id, Action::Forward).is_ok();
    let selected = here.selected_handoff().filter(|id| branch.open.contains(id));
    let id = selected
        .filter(can_go)
        .or(branch.open.iter().copied().find(can_go))
        .or(selected)
        .or(branch.open.first().copied());
    let awaits_judges = here.run.open_handoffs().any(|(_, it)| it.awaits_judges().is_some_and(|it| it.then.is_some()));
    let by_the_rules = || engine.undecided().next().is_some() || engine.judges(true).next().is_some();
    let has_work = !engine.ready().is_empty() || awaits_judges || pace == Pace::Continue && by_the_rules();
    let held = branch.held_tools().next().filter(|_| !has_work && id.is_none_or(|id| !can_go(&id)));
    match id {
        _ if branch.aborted.is_some() || branch.open.is_empty() && branch.due.is_empty() => {
            Err(Error::new("this branch has ended").hint("e or r on a handoff starts another from there."))
        }
        _ if let Some((_, call)) = held => {
            Err(Error::new(format!("{} waits for approval", call.id))
                .hint("With it selected, a runs it and x denies it."))
        }
        Some(id)
            if !has_work
                || pace == Pace::Step
                    && selected == Some(id)
                    && can_go(&id)
                    && branch.open.len() + branch.due.len() > 1
                    && branch.standing(id).is_some_and(|it| it.asked_again().is_none()) =>
        {
            permit(here, id, Action::Forward).map(|()| Intent::decide(id, Action::Forward, Some(pace)))
        }
        _ => Ok(Intent::advance(pace)),
    }
}

/// `None` for a key that means the same as on the call's handoff.
fn plan_for_tool(here: &Selection<'_>, command: Command) -> Option<Result<Intent>> {
    let (id, tool, location) = here.selected_tool()?;
    let is_open = matches!(location, ToolLocation::Open(_));
    let agent = match location {
        ToolLocation::Open(slot) | ToolLocation::InAttempt(slot) => &slot.agent,
        ToolLocation::InHandoff(handoff) => &handoff.slot.agent,
    };
    let is_listed = here.engine().and_then(|it| Ok(it.pipeline.agent(agent)?.tools.named(&tool.name).is_some()));
    let run = Job { change: Some(Change::Amend(id, Amendment::Approve, None)), pace: Some(Pace::Step) };
    Some(match command {
        Command::Edit | Command::EditOutside | Command::Retry if is_listed != Ok(true) => {
            Err(Error::new(format!("{id} is not a call of a tool that {agent} lists")).hint("R asks the agent afresh."))
        }
        Command::Edit | Command::EditOutside => Ok(Intent::Edit { outside: command == Command::EditOutside }),
        Command::Approve if is_open => Ok(Intent::Send(run)),
        Command::Retry if !is_open => Ok(Intent::Send(run)),
        Command::Abort if is_open => Ok(Intent::Ask(Question::DenyNote(id))),
        Command::Retry | Command::Mark | Command::Override if is_open => {
            Err(Error::new(format!("{id} has no result yet")).hint("a runs it, e edits it, and x denies it."))
        }
        Command::Approve | Command::Abort | Command::Mark | Command::Override => {
            Err(Error::new(format!("{id} is a tool call that has its result"))
                .hint("e edits that, and r runs it again."))
        }
        _ => return None,
    })
}

/// The selected handoff. At the end of the branch, where the selection rests, it is the latest change.
fn compared(here: &Selection<'_>) -> Result<HandoffId> {
    let id = here.target()?.0.id;
    if here.run.replies().is_recording() {
        return Err(Error::new("a recording gives the same reply every time").hint("M picks a live model."));
    }
    Ok(if here.run.branch().order.last() == Some(&id) { here.run.last_change().unwrap_or(id) } else { id })
}
