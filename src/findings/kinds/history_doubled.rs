//! A part of the conversation is in a request twice.

use std::collections::HashMap;
use std::rc::Rc;

use crate::base::text;
use crate::findings::finding::Level;
use crate::findings::kind::{Found, Kind};
use crate::findings::message::Known;
use crate::findings::turn::At;
use crate::session::{Role, ToolRequest};

pub const KIND: Kind = Kind::in_request(
    "history-doubled",
    "Add only the new messages to a history that a session, a checkpoint or the server already keeps.",
    |turn| kept_and_sent(turn).or_else(|| copies(turn)).or_else(|| quoted_twice(turn)).map(|it| it.caused_by(())),
);

/// A shorter message may rightly come again, such as "yes".
const LONG_MESSAGE: usize = 30;
const LONG_ANSWER: usize = 300;

fn kept_and_sent(turn: At<'_>) -> Option<Found> {
    let kept = turn.turn(turn.last_heard.filter(|_| turn.outline().0["previous_response_id"].is_string())?);
    let reply = kept.reply()?;
    let is_its_reply = |message: &Rc<Known>| {
        let has_its_call = message.tool_calls.iter().any(|call| reply.calls.iter().any(|it| it.id == call.id));
        message.role == Role::Assistant && (has_its_call || !reply.text.is_empty() && message.text == reply.text)
    };
    let index = turn.messages.iter().position(is_its_reply)?;
    let summary = format!(
        "The request of {} has the reply of {}, and also has the server add it by `previous_response_id`.",
        turn.agent, kept.at
    );
    Some(Found::new(Level::Fault, summary, [turn.message(index), kept.said()]).about(&turn.conversation))
}

fn copies(turn: At<'_>) -> Option<Found> {
    let is_said = |message: &Known| message.is_a_users() || !message.reply_keys.is_empty() && message.added.is_empty();
    let new = Vec::from_iter(turn.new_messages().filter(|(_, it)| is_said(it)));
    let is_known = |(_, message): &(usize, &Rc<Known>)| message.first_turn < turn.index;
    // The first place of each. One that no earlier request had can only be among the new ones.
    let mut places = HashMap::new();
    let mut repeated = Vec::new();
    for entry @ (index, message) in &new {
        let before = || turn.messages[..turn.first_new].iter().position(|it| Rc::ptr_eq(it, message));
        let first = *places
            .entry(Rc::as_ptr(message))
            .or_insert_with(|| is_known(entry).then(before).flatten().unwrap_or(*index));
        repeated.extend((first != *index).then_some((first, *index)));
    }
    repeated
        .into_iter()
        .take(64)
        .filter_map(|(first, second)| Some((level(turn, first, second)?, first, second)))
        .min()
        .map(|(level, first, second)| {
            let words = text::excerpt(turn.messages[first].words(), 50);
            let summary = format!(
                "The request of {} has \"{words}\" twice, as messages {} and {}.",
                turn.agent,
                first + 1,
                second + 1
            );
            Found::new(level, summary, [turn.message(second), turn.message(first)]).about((&turn.conversation, level))
        })
}

/// People, models and frameworks do say the same again, so that alone is no sign.
fn level(turn: At<'_>, first: usize, second: usize) -> Option<Level> {
    let (messages, message) = (&turn.messages, &turn.messages[first]);
    if message.is_a_users() {
        return (second == first + 1 && message.text.len() >= LONG_MESSAGE).then_some(Level::Hint);
    }
    let is_it = |other: &At<'_>| {
        other.reply().is_some_and(|reply| {
            let is_made =
                |call: &ToolRequest| reply.calls.iter().any(|it| (&it.id, &it.name) == (&call.id, &call.name));
            message.tool_calls.iter().all(is_made)
                && (!message.tool_calls.is_empty() || reply.text.trim() == message.text.trim())
        })
    };
    let (given, copies) =
        (turn.earlier(4096).filter(is_it).count(), messages.iter().filter(|it| Rc::ptr_eq(it, message)).count());
    let follows_the_same = first > turn.systems && Rc::ptr_eq(&messages[first - 1], &messages[second - 1]);
    // Some servers give no ids, or count from nought in each reply.
    let has_its_own_id = message.tool_calls.iter().any(|call| call.id.len() > "call_99".len());
    let is_long = message.bytes + messages[second - 1].bytes >= LONG_MESSAGE && message.tool_calls.is_empty();
    let is_a_copy = match given {
        0 => has_its_own_id || is_long && (follows_the_same && messages[first - 1].is_a_users() || second == first + 1),
        _ => copies > given && (has_its_own_id || follows_the_same || message.bytes >= LONG_MESSAGE),
    };
    is_a_copy.then_some(Level::Fault)
}

/// A template that prints both the history and the last answer.
fn quoted_twice(turn: At<'_>) -> Option<Found> {
    turn.senders().filter(|(sender, _)| sender.agent != turn.agent).find_map(|(sender, _)| {
        let answer = sender.reply().filter(|reply| reply.text.len() >= LONG_ANSWER)?.text.trim();
        let texts = turn.new_messages().filter(|(_, it)| it.role != Role::Assistant && it.text.len() >= answer.len());
        let texts = texts.filter(|_| turn.new_messages().map(|(_, it)| it.bytes).sum::<usize>() >= 2 * answer.len());
        let mut places = texts.flat_map(|(index, it)| it.text.matches(answer).map(move |_| index));
        let (_, second) = places.next().zip(places.next())?;
        let is_said_twice =
            turn.senders().filter(|(it, _)| it.reply().is_some_and(|it| it.text.contains(answer))).count() > 1;
        let summary = format!("The prompt of {} has the whole answer of {} twice.", turn.agent, sender.name());
        (!is_said_twice).then(|| Found::new(Level::Hint, summary, [turn.in_message(second, answer), sender.said()]))
    })
}
