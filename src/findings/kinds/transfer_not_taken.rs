//! A transfer is reported as done, and the sender is asked again.

use std::rc::Rc;

use crate::base::words::has_one_of;
use crate::findings::finding::Level;
use crate::findings::history::transferred;
use crate::findings::kind::{Found, Kind};
use crate::findings::terms::has_phrase;
use crate::findings::turn::At;

pub const KIND: Kind = Kind::in_request(
    "transfer-not-taken",
    "Register the tool as a handoff, so that its result switches the agent. As a plain tool it only returns text.",
    find,
);

/// A transfer to one of these leaves the agents, so the sender rightly says goodbye.
const PEOPLE: &str = "human humans person operator representative staff live phone voicemail";

fn find(turn: At<'_>) -> Option<Found> {
    let (sender, call, receiver) = transferred(turn)?;
    let (index, result) = turn.result_of(call)?;
    let is_the_same = turn.tools() == sender.tools()
        && turn.systems == sender.systems
        && turn.system().iter().zip(sender.system()).all(|(new, old)| Rc::ptr_eq(new, old));
    let text = result.text.to_lowercase().replace('_', " ");
    let says_it_is_done = text.len() < 200
        && (has_phrase("transfer|hand|switch|now with|null|none", &text)
            || text.contains(&receiver.replace('_', " "))
            || text.len() < 12);
    let is_taken = sender.takers().any(|taker| taker.index != turn.index);
    let summary = format!(
        "{} transferred to {receiver}, but the next request has its own prompt and tools again.",
        sender.name()
    );
    let is_a_fault = is_the_same && says_it_is_done && !is_taken && !has_one_of(PEOPLE, receiver);
    is_a_fault.then(|| Found::new(Level::Fault, summary, [turn.message(index), sender.call(call)]))
}
