//! A tool call in a request has no result.

use crate::findings::finding::Level;
use crate::findings::kind::{Found, Kind};
use crate::findings::pairing::{made_by, unpaired};
use crate::findings::turn::At;

pub const KIND: Kind = Kind::in_request(
    "orphan-call",
    "Give every call a result right after it, also one that was skipped for a transfer, or take the call out too.",
    find,
)
.unless(&["history-doubled"])
.of_the_exact_request();

fn find(turn: At<'_>) -> Option<Found> {
    let found = unpaired(turn);
    let ((index, call), between) =
        found.call.map(|call| (call, None)).or(found.parted.map(|(call, it)| (call, Some(it))))?;
    let lacks = if between.is_some() { "is parted from its result by another message" } else { "has no result" };
    let summary =
        format!("A call of {} {lacks} in the request of {}, which most servers refuse.", call.name, turn.agent);
    let place = index.map_or_else(|| turn.request(), |index| turn.in_message(index, &call.name));
    let other = between
        .map(|index| turn.message(index))
        .or_else(|| made_by(turn, |it| (&it.id, &it.name) == (&call.id, &call.name)));
    Some(Found::new(Level::Fault, summary, [place].into_iter().chain(other)).about((
        &turn.conversation,
        &call.id,
        &call.name,
    )))
}
