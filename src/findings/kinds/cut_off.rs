//! A reply ends at the token limit.

use std::rc::Rc;

use serde_json::Value;

use crate::capture::COMPLETE;
use crate::findings::finding::Level;
use crate::findings::kind::{Found, Kind};
use crate::findings::message::Known;
use crate::findings::terms::has_phrase;
use crate::findings::turn::At;
use crate::session::Role;

pub const KIND: Kind = Kind::in_reply(
    "cut-off",
    "Raise the limit on output tokens, which reasoning counts against too, or ask for less.",
    find,
)
.in_place_of(&[COMPLETE]);

/// A classifier or a health check asks for no more tokens than these, on purpose.
const FEW_TOKENS: u64 = 5;
/// With these, an app asks for the rest of a reply.
const GO_ON: &str = "continue|go on|carry on|keep going|left off";

fn find(turn: At<'_>) -> Option<Found> {
    let reply = turn.reply().filter(|reply| reply.is_cut_off())?;
    let outline = turn.outline().0;
    let limits = ["max_tokens", "max_completion_tokens", "max_output_tokens"].map(|key| &outline[key]);
    let limit = limits.into_iter().chain([&outline["generationConfig"]["maxOutputTokens"]]).find_map(Value::as_u64);
    let goes_on = |next: At<'_>| {
        let asks_for_the_rest = |last: &Rc<Known>| last.role == Role::Assistant || has_phrase(GO_ON, &last.text);
        next.own_last == Some(turn.index) && next.messages.last().is_some_and(asks_for_the_rest)
    };
    let is_meant =
        limit.is_some_and(|limit| limit <= FEW_TOKENS) || reply.calls.is_empty() && turn.later(64).any(goes_on);
    if reply.error.is_none() && is_meant {
        return None;
    }
    let (part, text) = match reply.calls.last() {
        Some(call) => (format!(" in its call of {}", call.name), &call.arguments),
        None => (String::new(), &reply.text),
    };
    let limit =
        if reply.stop_reason.as_deref() == Some("context_full") { "the end of the context" } else { "the token limit" };
    let summary = format!("The reply of {} is cut off{part}, at {limit}.", turn.agent);
    let end = &text[text.ceil_char_boundary(text.len().saturating_sub(80))..];
    Some(Found::new(Level::Fault, summary, [turn.in_reply(end), turn.request()]))
}
