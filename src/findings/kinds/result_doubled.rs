//! One tool call has two results.

use crate::findings::finding::Level;
use crate::findings::kind::{Found, Kind};
use crate::findings::pairing::unpaired;
use crate::findings::turn::At;

pub const KIND: Kind = Kind::in_request(
    "result-doubled",
    "Add each result once. A retry, or both a tool node and its parent, may be adding it.",
    find,
)
.unless(&["history-doubled"])
.by_itself();

fn find(turn: At<'_>) -> Option<Found> {
    let (call, [first, second]) = unpaired(turn).doubled?;
    let summary = format!("One call of {} has two results in the request of {}.", call.name, turn.agent);
    Some(
        Found::new(Level::Fault, summary, [turn.message(second), turn.message(first)])
            .about((&turn.conversation, call)),
    )
}
