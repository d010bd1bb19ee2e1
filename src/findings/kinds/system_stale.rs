//! After a transfer, the receiver works under the sender's instructions.

use crate::findings::finding::Level;
use crate::findings::history::transferred;
use crate::findings::kind::{Found, Kind};
use crate::findings::turn::At;
use crate::session::Role;

pub const KIND: Kind = Kind::in_request(
    "system-stale",
    "Replace the system message at a transfer, and keep it out of the history that the agents share.",
    find,
);

fn find(turn: At<'_>) -> Option<Found> {
    let turn = Some(turn).filter(|turn| turn.knows_its_system)?;
    let (sender, call, receiver) = transferred(turn)?;
    let old = sender.system().first().filter(|old| turn.has_message(old) && !old.text.trim().is_empty())?;
    let mut systems = turn.messages.iter().filter(|message| message.role == Role::System);
    let own = systems.find(|message| !sender.has_message(message));
    let has_a_role = |text: &str| text.starts_with("You are ");
    // Agents may share their instructions on purpose, and then the transfer's result or a message tells the new role.
    let is_told = turn.new_messages().any(|(_, message)| message.role != Role::Assistant && message.text.len() > 200);
    let (level, how) = match own {
        None if turn.tools() != sender.tools() && !is_told => (Level::Fault, "has the tools of its receiver but still"),
        Some(own) if has_a_role(&own.text) && has_a_role(&old.text) => {
            (Level::Hint, "has its own system prompt and also")
        }
        _ => return None,
    };
    let summary =
        format!("After the transfer to {receiver}, the request {how} the system prompt of {}.", sender.name());
    let index = turn.messages.iter().position(|message| message.text == old.text).unwrap_or(0);
    Some(Found::new(level, summary, [turn.message(index), sender.call(call)]).caused_by(()))
}
