//! A reply has no text and no call.

use crate::capture::COMPLETE;
use crate::findings::finding::Level;
use crate::findings::kind::{Found, Kind};
use crate::findings::turn::At;
use crate::protocol::{Incomplete, ReplyReader};

pub const KIND: Kind = Kind::in_reply(
    "empty-reply",
    "End the request with a message that asks for something. After another agent's answer, a model may see nothing left to say.",
    find,
)
.unless(&["cut-off"])
.in_place_of(&[COMPLETE]).by_itself();

fn find(turn: At<'_>) -> Option<Found> {
    let reply = turn.reply().filter(|reply| reply.text.trim().is_empty() && reply.calls.is_empty())?;
    let reason = reply.stop_reason.as_deref().unwrap_or("complete");
    let has_something_else = |body: &str| {
        turn.settings.as_ref().and_then(|settings| settings.protocol).is_some_and(|protocol| {
            let mut reader = ReplyReader::new(protocol, 200);
            reader.push(body.as_bytes());
            let read = reader.finish();
            read.has_other_content || read.incomplete.is_some_and(|why| matches!(why, Incomplete::Refusal(_)))
        })
    };
    let is_refused = ["refused", "filtered", "server_error"].contains(&reason)
        || reply.error.as_ref().is_some_and(|it| it.contains("refused"));
    if is_refused || reply.body.as_deref().is_some_and(has_something_else) {
        return None;
    }
    let why = if reason == "complete" { String::new() } else { format!(", and stopped with `{reason}`") };
    let summary = format!("The reply of {} has no text and no call{why}.", turn.agent);
    // A model that has spoken along with its last call may have nothing to add.
    let has_spoken = turn
        .own_last
        .and_then(|last| turn.turn(last).reply())
        .is_some_and(|last| !last.text.trim().is_empty() && !last.calls.is_empty() && last.handovers.is_empty());
    Some(Found::new(Level::fault_if(!has_spoken), summary, [turn.said(), turn.message(turn.messages.len() - 1)]))
}
