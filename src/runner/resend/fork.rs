//! Starts a branch without the app, at a reply that is edited or at a request that is sent again.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::base::{Error, Result, json};
use crate::capture::carry::{self, RequestEdit, Step};
use crate::capture::context_checks;
use crate::engine;
use crate::ops::{Rules, operator};
use crate::protocol::{self, Protocol};
use crate::provider::Endpoint;
use crate::runner::redo::Draft;
use crate::session::{Action, Decision, Driver, Event, Handoff, HandoffEvent, HandoffId, Replies, Run, Text};

pub enum Again {
    /// With these edits of its request.
    Ask(Vec<Text>),
    /// With this payload in place of its own.
    Edit(Value),
    /// Its reply goes on as it is.
    Forward,
}

/// The handoff itself, or for a request that was held, the call that it became.
pub fn call_for(run: &Run, id: HandoffId) -> Result<&Arc<Handoff>> {
    let given = run.locate(id)?.0;
    let is_it =
        |it: &&Arc<Handoff>| it.answer.is_some() && (it.id == id || run.arrived_as(it).turn_id == given.turn_id);
    let never_sent =
        || Error::new(format!("{id} is a request that was never sent")).hint("Pick a call that has a reply.");
    run.handoffs.range(id..).map(|(_, it)| it).find(is_it).ok_or_else(never_sent)
}

/// The edit that makes `typed` of a request. That is its messages alone, or any of its fields, of which `null` removes one.
pub fn with_changes((protocol, request): (&dyn Protocol, &Value), typed: Value) -> Result<Option<Text>> {
    let key = protocol.conversation_key();
    let typed = match typed {
        Value::Array(_) => json!({key: typed}),
        Value::Object(_) if typed.get(key).is_none() && protocol::conversation_in(&typed).is_some() => {
            return Err(Error::new(format!("this request is of another protocol: the recorded one has `{key}`"))
                .hint("Start from what `baton show FILE --request ID` prints."));
        }
        Value::Object(_) => typed,
        other => return Err(Error::new(format!("a request is a JSON object, and this is {}", json::kind(&other)))),
    };
    let is_whole = typed.get(key).is_some() && typed.get("model").is_some();
    let mut edited = if is_whole { typed } else { json::merged(request, typed) };
    edited
        .as_object_mut()
        .into_iter()
        .for_each(|it| it.retain(|key, value| !value.is_null() || request.get(key) == Some(value)));
    protocol::remove_credentials(&mut edited);
    if let Some(why) = context_checks(&edited).into_iter().find_map(|check| check.detail) {
        return Err(Error::new(why).hint("Start from what `baton show FILE --request ID` prints."));
    }
    Ok(RequestEdit::between(protocol, request, &edited).map(|edit| edit.to_json().into()))
}

/// With its conversation, and with the recorded receivers unless it takes another route.
pub(super) fn routed(run: &Run, mut handoff: HandoffEvent) -> Result<HandoffEvent> {
    let mut draft = Draft::of(run);
    draft.add(vec![handoff.clone().into()])?;
    let (run, made) = (&draft.run, engine::find(&draft.run, handoff.id)?.0);
    let recorded = run.answered_on(run.first_branch()).find(|it| it.turn_id == made.turn_id);
    handoff.conversation.clone_from(&run.recorded_as(made).conversation);
    if let Some(recorded) = recorded.filter(|it| it.payload.is_some() && carry::departure_after(run, made).is_none()) {
        (handoff.to, handoff.onward.guessed) = (recorded.to.clone(), recorded.onward.guessed.clone());
        handoff.onward.as_recorded = true;
    }
    Ok(handoff)
}

pub(super) fn edit(run: &Run, rules: &Rules, old: &Handoff, payload: Value, by: &str) -> Result<HandoffEvent> {
    let edit = rules.judge_edit(run, old, payload, by)?;
    if let Some(why) = edit.failures().find_map(|it| it.detail.as_ref()).filter(|_| edit.onward.unknown) {
        return Err(Error::new(format!("that payload is no reply: {why}")));
    }
    routed(run, HandoffEvent { links: old.links.clone(), ..edit })
}

impl Again {
    /// The events of a new branch. Its parent is the branch on which the handoff was made. It keeps the current
    /// branch's edits of later requests.
    pub fn events(self, run: &Run, rules: &Rules, id: HandoffId, model: Option<&str>) -> Result<Vec<Event>> {
        model.map(Endpoint::resolve).transpose()?;
        let (old, branch, mut draft) = (call_for(run, id)?, run.next_branch_id(), Draft::of(run));
        draft.add(vec![Event::Resend { id: branch, parent: old.branch, at: old.id }, Event::Select { branch }])?;
        let replies = model.map(|model| Replies::Model(model.to_owned()));
        draft.add(Vec::from_iter(replies.map(|it| Event::Setup { branch, pipeline: None, replies: Some(it) })))?;
        let kept = run.request_edits_after(old.id).into_iter();
        draft.add(kept.map(|(of, edit)| Event::RequestEdit { branch, of: Some(of), edit }).collect())?;
        match self {
            Self::Ask(edits) => {
                draft.decide(old.id, Action::Rerun, None)?;
                draft.add(edits.into_iter().map(|edit| Event::RequestEdit { branch, of: None, edit }).collect())?;
            }
            Self::Edit(_) if old.id != id => {
                return Err(
                    Error::new(format!("{id} is a request, which has been sent")).hint("Edit it with --request FILE.")
                );
            }
            Self::Edit(payload) => draft.add(vec![edit(&draft.run, rules, old, payload, &operator())?.into()])?,
            Self::Forward => draft.add(vec![draft.run.new_decision(old.id, Decision::ruled(Action::Forward, None))])?,
        }
        Ok(draft.events)
    }

    /// The call that an edit of the request of `id` would start from. That has any edits that are yet to be sent.
    pub fn step(run: &Run, id: HandoffId) -> Result<Step> {
        let handoff = call_for(run, id)?;
        let edits = if Self::is_awaited(run, handoff.id) { &run.branch().request_edits[..] } else { &[] };
        carry::step_again(run, handoff, edits)
    }

    /// Whether the current branch is about to ask this handoff again.
    pub fn is_awaited(run: &Run, id: HandoffId) -> bool {
        let waits = run.find(id).is_some_and(|(_, standing)| standing.is_open() && standing.is_run_again());
        waits && run.driver() == Driver::Resend
    }
}
