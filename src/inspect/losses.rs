//! What would be lost if a later run took the place of a stored one.

use std::collections::HashMap;

use crate::session::{Action, Counterparts, Handoff, Origin, Run, Standing, Status, ToolAction};

/// What a person did at a handoff: what makes it the same in another run, and what to call it.
fn work(run: &Run, handoff: &Handoff, standing: &Standing) -> Vec<(String, String)> {
    let (id, mut work) = (handoff.id, Vec::new());
    for decision in standing.decisions.iter().filter(|decision| decision.by.is_some()) {
        let noun = match decision.action {
            Action::Approve => "approval",
            Action::Override => "override",
            Action::Abort => "abort",
            Action::Retry => "retry",
            Action::Review => "review mark",
            _ => continue,
        };
        let kind = if decision.action.forwards() { "approval" } else { noun };
        work.push((format!("{kind} {:?}", decision.note), format!("the {noun} of {id}")));
    }
    for tool in run.calls_of(&handoff.calls).filter_map(|call| call.tool.as_ref()) {
        for decision in &tool.decisions {
            let noun = match decision.action {
                ToolAction::Approve => "approval",
                ToolAction::Deny => "denial",
                ToolAction::EditArguments => "edited arguments",
                ToolAction::EditResult => "typed result",
            };
            let what = format!("the {noun} of {}", tool.name);
            work.push((what.clone(), format!("{what} in {id}")));
        }
    }
    work
}

/// The edits and decisions of people in `old` that `new` does not have.
pub fn lost_work(old: &Run, new: &Run, counterparts: &Counterparts) -> Vec<String> {
    let mut now: HashMap<&str, (bool, Vec<String>)> = HashMap::new();
    for (handoff, standing) in new.history() {
        let (is_edited, done) = now.entry(&handoff.turn_id).or_default();
        *is_edited |= handoff.origin == Origin::Edit;
        done.extend(work(new, handoff, standing).into_iter().map(|(same, _)| same));
    }
    let (mut lost, mut nothing) = (Vec::new(), (false, Vec::new()));
    for (stored, standing) in old.history() {
        let (is_edited, done) =
            counterparts.new_turn(&stored.turn_id).and_then(|turn| now.get_mut(turn)).unwrap_or(&mut nothing);
        if let (Origin::Edit, Some(edited), false) = (stored.origin, stored.slot.replaces, *is_edited) {
            let is_answer = old.find(edited).is_some_and(|(it, _)| it.is_question());
            lost.push(format!("the {} {edited}", if is_answer { "answer to" } else { "hand edit of" }));
            continue;
        }
        for (same, name) in work(old, stored, standing) {
            match done.iter().position(|it| *it == same) {
                Some(found) => drop(done.swap_remove(found)),
                None => lost.push(name),
            }
        }
    }
    lost
}

/// Says so where `new` ends earlier than `old` did.
pub fn lost_ending(old: &Run, new: &Run, counterparts: &Counterparts) -> Option<String> {
    let is_unfinished = old.status() == Status::Finished && new.status() != Status::Finished;
    let status = is_unfinished.then(|| format!(" ({})", new.status().words()));
    match counterparts.cut_short(new) {
        Some((last, next)) => Some(format!(
            "the run from {} {} on, since it now ends at {}{}",
            next.id,
            next.slot.agent,
            last.slot.agent,
            status.unwrap_or_default()
        )),
        None => status.map(|status| format!("the end of the run, since it no longer finishes{status}")),
    }
}
