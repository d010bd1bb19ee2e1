//! The calls behind the selected row: how each went, and the exact request that it sent.

use super::intent::{Intent, Subject};
use super::overlay::Overlay;
use super::row::Row;
use super::selection::Selection;
use crate::base::{Error, Result, json};
use crate::ops::Work;
use crate::provider;
use crate::session::{Call, CallId, CallOutcome, Totals};
use crate::tui::effect::Effect;
use crate::tui::theme::Tone;
use crate::tui::view::{Document, Language};

/// The calls to models, and the place among them of `wanted`, or else of the last.
fn calls<'a>(here: &'a Selection<'_>, wanted: Option<CallId>) -> Result<(Vec<&'a Call>, usize)> {
    let calls: Vec<&Call> = match here.row.clone() {
        Some(Row::Due(slot)) => {
            here.run.branch().due_for(&slot).into_iter().flat_map(|due| here.run.calls_of(&due.calls)).collect()
        }
        Some(Row::Handoff(id)) => match here.run.find(id) {
            Some((edit, _)) if edit.calls.is_empty() => edit.answer.as_deref().into_iter().collect(),
            found => found.into_iter().flat_map(|(handoff, _)| here.run.calls_of(&handoff.calls)).collect(),
        },
        Some(Row::Tool(_)) => {
            return Err(Error::new("the panes show all of a tool call").hint("i is for its handoff."));
        }
        _ => Vec::new(),
    };
    let calls: Vec<&Call> = calls.into_iter().filter(|call| call.tool.is_none()).collect();
    let last = calls.len().checked_sub(1).ok_or_else(|| Error::new("no call has ended here yet"))?;
    let index = calls.iter().position(|call| Some(call.id) == wanted).unwrap_or(last);
    Ok((calls, index))
}

/// One that waits to be tried again has yet to be sent, and the call before it says why.
pub fn request_in_flight(here: &Selection<'_>) -> Option<Overlay> {
    let Some(Row::Due(slot)) = here.row.clone() else { return None };
    let flight = here.call_in_flight(&slot).filter(|flight| flight.wait().is_none())?;
    let Work::Ask { model, body, .. } = &flight.work else { return None };
    let mut document = Document::default();
    document.push_code(&json::pretty(&json::parse(&body()).ok()?), Language::Json);
    Some(Overlay::new(format!("Request to {model}"), document))
}

pub fn overlay(here: &Selection<'_>, wanted: Option<CallId>) -> Result<Overlay> {
    let (calls, index) = calls(here, wanted)?;
    let call = calls[index];
    let mut document = Document::default();
    document.push(&format!("{} · {}", call.reply.model, Totals::of([call]).figures().join(" · ")), Tone::Text);
    if let Some(check) = call.check() {
        document.push(&format!("the judge of `{check}`: {}", call.reply.text), Tone::Text);
    }
    for note in &call.notes {
        document.push(&format!("! {note}"), Tone::Warn);
    }
    match &call.outcome {
        CallOutcome::Done => document.push("✓ done", Tone::Pass),
        CallOutcome::Cancelled => document.push("! cancelled", Tone::Warn),
        CallOutcome::Failed(error) => document.push(&format!("✗ {error}"), Tone::Fail),
    };
    if call.outcome != CallOutcome::Done && !call.reply.text.is_empty() {
        document.push("\npartial output", Tone::Accent);
        document.push(&call.reply.text, Tone::Text);
    }
    document.push("\nrequest body", Tone::Accent);
    match provider::request_body(call, here.run.driver()) {
        Ok(body) => document.push_code(&json::pretty(&body), Language::Json),
        Err(error) => document.push(&error.to_string(), Tone::Muted),
    };
    let neighbours = [index.saturating_sub(1), index + 1].map(|at| Subject::Call(calls.get(at).unwrap_or(&call).id));
    let overlay = Overlay::new(format!("Call {}, {} of {}", call.id, index + 1, calls.len()), document);
    Ok(Overlay { subject: Some(Subject::Call(call.id)), others: Some(("calls", neighbours)), ..overlay })
}

pub fn copy_request(here: &Selection<'_>, wanted: Option<CallId>, as_curl: bool) -> Result<Vec<Intent>> {
    let call = calls(here, wanted).map(|(calls, index)| calls[index])?;
    let (text, what) = match as_curl {
        true => (provider::curl(call, here.run.driver())?, "as a curl command, without the key"),
        false => (json::safe_line(&provider::request_body(call, here.run.driver())?), "as JSON"),
    };
    Ok(vec![Intent::tell(format!("Copied the request of {} {what}.", call.id)), Intent::Effect(Effect::Copy(text))])
}
