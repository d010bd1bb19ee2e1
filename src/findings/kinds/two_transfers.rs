//! One reply transfers to two agents, of which only one can take over.

use crate::findings::finding::Level;
use crate::findings::kind::{Found, Kind};
use crate::findings::turn::At;

pub const KIND: Kind = Kind::in_reply(
    "two-transfers",
    "Turn parallel tool calls off for this agent, or call the others as tools so that each answers.",
    find,
)
.by_itself();

fn find(turn: At<'_>) -> Option<Found> {
    let mut transfers = turn.reply()?.transfers().filter(|(call, _)| !call.name.starts_with("delegate_"));
    let (first, one) = transfers.next()?;
    let (second, other) = transfers.find(|(_, name)| *name != one)?;
    let summary =
        format!("One reply of {} transfers to both {one} and {other}, and only one can take over.", turn.agent);
    // Some frameworks run them side by side.
    (turn.takers().count() < 2).then(|| Found::new(Level::Fault, summary, [turn.call(second), turn.call(first)]))
}
