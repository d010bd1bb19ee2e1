//! One exchange of a recording: what the app asked, what it got, and what a person did between the two.

use axum::http::StatusCode;
use serde_json::Value;

use crate::base::field_edit::FieldEdit;
use crate::base::{Error, Result, json};
use crate::capture::AppReply;
use crate::capture::carry::RequestEdit;
use crate::protocol::{self, NewReply, Outline};
use crate::session::{Action, Decision, Handoff, HandoffId, Origin, ReplySource, Run};

pub struct RecordedResponse {
    pub status: StatusCode,
    pub document: Value,
    /// Those of its stream, where they say more than the document.
    pub events: Vec<Value>,
    pub source: ReplySource,
    /// It answered another request.
    pub is_stale: bool,
}

/// What a person did with a request or a reply that was held.
pub struct Work {
    /// `the hand edit of h2 triage`
    pub name: String,
    /// If they edited it: their changes, and the payload that was let through.
    pub edit: Option<(FieldEdit, Value)>,
    /// Whether those changes were first made to another payload than the recorded one.
    pub was_moved: bool,
    pub decisions: Vec<Decision>,
}

/// The reply that a handoff amounts to, with any edit written in.
pub fn document_of(handoff: &Handoff) -> Result<(StatusCode, Value)> {
    let damaged = || Error::new(format!("the reply of {} is damaged", handoff.id));
    let (call, response) =
        handoff.answer.as_ref().and_then(|call| Some((call, call.response.as_ref()?))).ok_or_else(damaged)?;
    let (status, document) =
        StatusCode::from_u16(response.status).ok().zip(json::parse(&response.body).ok()).ok_or_else(damaged)?;
    Ok(match (AppReply::of(handoff)?, call.error()) {
        (Some(AppReply { text, calls }), error) if handoff.origin == Origin::Edit => {
            let ((protocol, outline), base) = (call.outline()?, if error.is_some() { Value::Null } else { document });
            let new =
                NewReply { model: Outline(&outline).model(), id: &call.id.to_string(), text: &text, calls: &calls };
            (StatusCode::OK, protocol.rewrite_reply(&base, &new))
        }
        (_, Some(error)) if status.is_success() => (StatusCode::BAD_GATEWAY, protocol::error_body(&error.message)),
        _ => (status, document),
    })
}

/// The app's request for a handoff, before any edit or retry, and the first handoff of their exchange.
pub fn request_for(run: &Run, handoff: &Handoff) -> Result<(Value, HandoffId)> {
    let first = |handoff| run.attempts_up_to(handoff).last().unwrap_or(handoff);
    let own = first(handoff);
    let call = own.answer.as_ref().ok_or_else(|| Error::new(format!("{} has no call", own.id)))?;
    let (protocol, outline) = call.outline()?;
    let sent = protocol.join(outline, &call.messages);
    let kept = call.own_request.as_ref().and_then(|request| json::parse(&request.spelled_out()).ok());
    Ok(match run.preparations(&own.slot).next().map(first) {
        Some(held) => (kept.unwrap_or_else(|| protocol::with_context(sent, held.value().unwrap_or_default())), held.id),
        None => (kept.unwrap_or(sent), own.id),
    })
}

/// What was changed in a request before it was held, or without its being held. `change` is done to its JSON text.
pub fn stuck_edit(run: &Run, handoff: &Handoff, change: impl Fn(String) -> String) -> Option<RequestEdit> {
    let first = run.attempts_up_to(handoff).last()?;
    let call = first.answer.as_ref()?;
    let own = json::parse(&call.own_request.as_ref()?.spelled_out()).ok()?;
    let held = run.preparations(&first.slot).next().and_then(|held| run.attempts_up_to(held).last()?.value());
    let sent =
        held.map_or_else(|| call.request_of_an_app().ok(), |held| Some(protocol::with_context(own.clone(), held)))?;
    RequestEdit::from_json(&change(RequestEdit::between(call.outline().ok()?.0, &own, &sent)?.to_json()))
}

impl RecordedResponse {
    /// `change` is done to its JSON text.
    pub fn of(handoff: &Handoff, change: impl Fn(String) -> String) -> Result<Self> {
        let changed = |text: String| json::parse(&change(text)).unwrap_or_default();
        let ((status, document), call) = (document_of(handoff)?, handoff.answer.as_ref());
        let events =
            call.and_then(|call| call.response.as_ref()?.events.as_ref()).filter(|_| handoff.origin != Origin::Edit);
        let is_scripted = call.is_some_and(|call| call.reply.source == ReplySource::Scripted);
        Ok(Self {
            status,
            document: changed(document.to_string()),
            events: events
                .and_then(|text| serde_json::from_value(changed(text.spelled_out())).ok())
                .unwrap_or_default(),
            source: if is_scripted { ReplySource::Scripted } else { ReplySource::Recorded },
            is_stale: call.is_some_and(|call| call.stale),
        })
    }
}

impl Work {
    /// For the handoff that was let through. `None` where no person had a hand in it.
    pub fn on(run: &Run, last: &Handoff, change: impl Fn(String) -> String) -> Option<Self> {
        let original = run.original_of(last)?;
        let mut versions = Vec::from_iter(run.attempts_up_to(last).take_while(|it| it.id >= original.id));
        versions.reverse();
        let decisions = versions.into_iter().filter_map(|it| run.find(it.id)).flat_map(|(_, it)| &it.decisions);
        let counts = |it: &&Decision| {
            it.by.is_some() && matches!(it.action, Action::Approve | Action::Override | Action::Review)
        };
        let changes = run
            .field_edit(last)
            .filter(|_| original.id != last.id)
            .and_then(|it| FieldEdit::from_json(&change(it.to_json())));
        let edit = changes.zip(last.payload.as_ref().and_then(|it| json::parse(&change(it.spelled_out())).ok()));
        let (name, decisions) = (
            format!("the hand edit of {} {}", original.id, original.slot.agent),
            Vec::from_iter(decisions.filter(counts).cloned()),
        );
        (edit.is_some() || !decisions.is_empty()).then_some(Self {
            name,
            edit,
            was_moved: last.first_edit.is_some(),
            decisions,
        })
    }
}
