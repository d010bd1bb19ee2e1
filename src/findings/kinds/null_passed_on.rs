//! A prompt has a language's word for nothing, where a value should be.

use crate::base::words::{has_one_of, plain_words};
use crate::base::{json, text};
use crate::capture::is_from_a_person;
use crate::findings::finding::Level;
use crate::findings::history::undelivered;
use crate::findings::kind::{Found, Kind};
use crate::findings::slots::{GIVEN, SAID, Slot, is_code, line_at, slot_at};
use crate::findings::turn::At;
use crate::session::Role;

pub const KIND: Kind = Kind::in_request(
    "null-passed-on",
    "Check that the sender's step returns its answer, and that the receiver reads the key that it is written to.",
    find,
);

const NULLS: [&str; 5] = ["None", "null", "undefined", "NaN", "<nil>"];
/// What stands after one of these is often rightly missing.
const OPTIONAL: &str = "previous prior earlier last additional extra optional other error errors feedback history open";

/// A word for nothing that is all of a value, or that stands in a sentence where a noun would.
fn nulls(text: &str) -> impl Iterator<Item = Slot<'_>> {
    let places = NULLS.into_iter().flat_map(|null| text.match_indices(null).take(64));
    places.filter_map(|(at, value)| {
        let (line, column) = line_at(text, at);
        let (before, after) = (&line[..column], line.get(column + value.len()..)?);
        let follows_a_preposition =
            plain_words(before).next_back().is_some_and(|it| has_one_of("about on from using", it));
        let is_a_noun =
            before.ends_with(' ') && follows_a_preposition && (after.is_empty() || after.starts_with(['.', ',', ':']));
        let in_a_sentence = || Slot { label: "", value, is_on_its_own_line: false, text: line };
        slot_at(text, at, value.len())
            .or_else(|| (is_a_noun && line.len() < 300 && !is_code(text, at)).then(in_a_sentence))
    })
}

/// The sender whose payload has null in a field that the label names.
fn null_field<'a>(turn: At<'a>, label: &str) -> Option<At<'a>> {
    turn.senders().map(|(sender, _)| sender).find(|sender| {
        let answer = sender.reply().and_then(|reply| json::parse(reply.answer()?).ok()).unwrap_or_else(|| false.into());
        let is_named = |pointer: &str| has_one_of(&text::name_words(pointer).join(" "), label);
        json::leaves(&answer).into_iter().any(|(pointer, leaf)| leaf.is_null() && is_named(&pointer))
    })
}

fn find(turn: At<'_>) -> Option<Found> {
    let messages = turn.unseen_messages().filter(|(_, message)| message.role == Role::System || message.is_a_users());
    let mut slots =
        messages.flat_map(|(index, message)| nulls(&message.text).map(move |slot| (index, message, slot))).peekable();
    slots.peek()?;
    let replies = || turn.senders().filter_map(|(sender, _)| sender.reply());
    // An empty reply has a finding of its own.
    if replies().any(|reply| reply.texts().all(|text| text.trim().is_empty()) && reply.calls.is_empty()) {
        return None;
    }
    let missing = undelivered(turn).next();
    slots.take(32).find_map(|(index, message, slot)| {
        let last_words = text::join(slot.label.rsplit(' ').take(3), " ");
        let is_whole = message.text.trim() == slot.value;
        let is_for_work = has_one_of(GIVEN, slot.label) || has_one_of(SAID, slot.label) || slot.label.is_empty();
        let is_for = |sender: &At<'_>| {
            is_for_work || slot.is_on_its_own_line || has_one_of(&sender.agent.replace('_', " "), slot.label)
        };
        let is_said =
            replies().any(|reply| reply.texts().any(|text| text.contains(slot.text) || text.trim() == slot.value));
        let is_typed = turn.senders.is_empty() && is_from_a_person(&message.text)
            || turn.turns.inputs.iter().any(|it| it.text.contains(slot.value));
        let is_json = slot.label.ends_with("\":");
        let (level, sender) = match missing {
            _ if is_said || is_typed || has_one_of(OPTIONAL, &last_words) => return None,
            Some(sender) if is_for(&sender) => {
                (Level::fault_if(slot.is_on_its_own_line || !slot.label.is_empty()), Some(sender))
            }
            Some(sender) if turn.senders().any(|(it, _)| it.index == sender.index) && !is_json => {
                (Level::Hint, Some(sender))
            }
            _ if is_whole && !turn.senders.is_empty() || slot.value == "undefined" && !slot.label.is_empty() => {
                (Level::Hint, None)
            }
            _ => (Level::Hint, Some(null_field(turn, slot.label).filter(|_| is_for_work && !is_json)?)),
        };
        let place = sender.map_or("a value".into(), |sender| format!("the answer of {}", sender.name()));
        let summary = format!("The prompt of {} has \"{}\" where {place} should be.", turn.agent, slot.value);
        Some(Found::new(
            level,
            summary,
            [turn.in_message(index, slot.text)].into_iter().chain(sender.map(|sender| sender.said())),
        ))
    })
}
