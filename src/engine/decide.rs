//! What a person may do with a handoff, and the events that record it. Nothing else forwards on their behalf.

use jiff::Timestamp;

use super::judges::unjudged;
use crate::base::{Error, Result, text};
use crate::handoff::{Check, Verdict};
use crate::session::{Action, BranchId, Decision, Event, Handoff, HandoffEvent, HandoffId, Hold, Run, Standing, State};

/// A person's decision, before the engine has allowed it.
#[derive(Clone, Debug)]
pub struct Choice {
    pub handoff: HandoffId,
    pub action: Action,
    pub note: Option<String>,
}

pub fn find(run: &Run, id: HandoffId) -> Result<(&Handoff, &Standing)> {
    run.find(id).ok_or_else(|| {
        let ids: Vec<String> = run.branch().order.iter().rev().take(12).rev().map(HandoffId::to_string).collect();
        let hint =
            if ids.is_empty() { "It has none yet.".into() } else { format!("Its latest are {}.", ids.join(", ")) };
        Error::new(format!("the current branch has no handoff {id}")).hint(hint)
    })
}

/// What an override lets through: the checks that fail, and those whose judge has failed.
fn excusable(handoff: &Handoff) -> impl Iterator<Item = &Check> {
    handoff.failures().chain(handoff.pending().filter(|check| check.detail.is_some()))
}

/// Says why not, where `action` makes no sense for this handoff now.
pub fn allows(run: &Run, id: HandoffId, action: Action) -> Result<()> {
    let (handoff, standing) = find(run, id)?;
    let rejected = handoff.verdict == Verdict::Fail;
    let revives = standing.state == State::Aborted && matches!(action, Action::Approve | Action::Override);
    let refusal = match action {
        _ if standing.state != State::Open && !run.driver().can_go_back() => {
            let cause = format!("{id} is already {}, and the app cannot go back", standing.word().unwrap_or_default());
            let hint = format!(
                "`baton fork FILE {id}` does it over without the app, and `baton proxy --replay FILE --from {id} -- COMMAND` with it."
            );
            return Err(Error::new(cause).hint(hint));
        }
        Action::Retry | Action::Rerun if handoff.answer.is_none() && run.driver().holds_requests() => {
            format!("{id} is a request, so there is no call to make again")
        }
        Action::Rerun
            if handoff.slot.inputs.is_empty() && run.start.to.is_empty() && run.driver().follows_a_pipeline() =>
        {
            format!("{id} stands in for its sender, so there is no call to run again")
        }
        Action::Retry | Action::Rerun => return Ok(()),
        _ if !standing.is_open() && !revives => format!("{id} is already {}", standing.word().unwrap_or_default()),
        Action::Forward | Action::Approve | Action::Override if handoff.actual_checksum().is_none() => {
            format!("{id} has no payload to forward")
        }
        _ if let Some(mismatch) = handoff.mismatch().filter(|_| action.forwards()) => mismatch,
        Action::Judge if handoff.pending().next().is_none() => format!("{id} has no check that waits for a judge"),
        Action::Override if handoff.onward.unknown => {
            format!("{id} has no route, so an override would send it nowhere")
        }
        Action::Forward | Action::Approve if rejected => {
            format!("{id} is rejected ({})", text::excerpt(&text::join(handoff.failures(), "; "), 400))
        }
        Action::Forward if standing.hold.is_some() || handoff.onward.review.is_some() => {
            format!("{id} is held for review")
        }
        Action::Override if excusable(handoff).next().is_none() => format!("{id} has no failed check to override"),
        _ => return Ok(()),
    };
    Err(Error::new(refusal))
}

pub fn decide(run: &Run, choice: Choice, by: &str, at: Timestamp) -> Result<Vec<Event>> {
    let Choice { handoff: id, action, note } = choice;
    allows(run, id, action)?;
    let (handoff, _) = find(run, id)?;
    let excuses: Vec<String> =
        excusable(handoff).filter(|_| action == Action::Override).map(|check| check.name.clone()).collect();
    let mut note = note.filter(|note| !note.trim().is_empty());
    // Where a route leads to an abort, letting the handoff through is that abort.
    let abort = handoff.onward.abort.as_ref().filter(|_| action.forwards());
    let action = abort.map_or(action, |_| Action::Abort);
    note = note.or(abort.cloned());
    // Forwarding has the pending checks judged first.
    let then = Some(action).filter(|action| action.forwards() && unjudged(handoff, &excuses).next().is_some());
    let action = then.map_or(action, |_| Action::Judge);
    let (branch, mut events) = branch_to_change(run, id);
    events.push(Event::Decision {
        branch,
        handoff: id,
        decision: Decision { by: Some(by.to_owned()), at: Some(at), excuses, then, ..Decision::ruled(action, note) },
    });
    Ok(events)
}

/// The events that start a branch on which `id` is open, wherever it stands now. A fork is no way past a review.
pub fn fork(run: &Run, id: HandoffId) -> Result<Vec<Event>> {
    let (handoff, parent) = run.locate(id)?;
    let (branch, mut events) = new_branch(run, parent.id, id);
    let marked = parent.standing(handoff.id).filter(|it| it.is_open() && matches!(it.hold, Some(Hold::Marked(_))));
    let mark = marked.and_then(|standing| standing.decisions.iter().rfind(|it| it.action == Action::Review));
    events.extend(mark.map(|mark| Event::Decision { branch, handoff: id, decision: mark.clone() }));
    Ok(events)
}

/// The events that log `edit` in place of `id`, on a new branch if that handoff is no longer open.
pub fn replace(run: &Run, id: HandoffId, edit: HandoffEvent) -> Vec<Event> {
    let (branch, mut events) = branch_to_change(run, id);
    events.push(Event::from(HandoffEvent { branch, ..edit }));
    events
}

/// The branch on which `id` can be changed, and the events that start it if history would otherwise be rewritten.
fn branch_to_change(run: &Run, id: HandoffId) -> (BranchId, Vec<Event>) {
    let parent = run.branch().id;
    if run.branch().standing(id).is_some_and(Standing::is_open) {
        (parent, Vec::new())
    } else {
        new_branch(run, parent, id)
    }
}

fn new_branch(run: &Run, parent: BranchId, at: HandoffId) -> (BranchId, Vec<Event>) {
    let branch = run.next_branch_id();
    (branch, vec![Event::Branch { id: branch, parent, at }, Event::Select { branch }])
}
