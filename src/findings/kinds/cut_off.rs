//! A reply ends at the token limit.

use crate::capture::COMPLETE;
use crate::findings::finding::Level;
use crate::findings::kind::{Found, Kind};
use crate::findings::turn::At;

pub const KIND: Kind = Kind::in_reply(
    "cut-off",
    "Raise the limit on output tokens, which reasoning counts against too, or ask for less.",
    find,
)
.in_place_of(&[COMPLETE]);

/// A classifier or a health check asks for no more tokens than these, on purpose.
const FEW_TOKENS: u64 = 2;

fn find(turn: At<'_>) -> Option<Found> {
    let reply = turn.reply().filter(|reply| reply.is_cut_off())?;
    if reply.error.is_none() && reply.usage.output_tokens.is_some_and(|count| (1..=FEW_TOKENS).contains(&count)) {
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
