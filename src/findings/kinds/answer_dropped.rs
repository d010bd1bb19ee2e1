//! An agent has answered, and whoever should get the answer does not.

use serde_json::Value;

use crate::base::text::is_among;
use crate::base::{json, text};
use crate::findings::finding::Level;
use crate::findings::history::{call_for, helpers, is_an_error, undelivered};
use crate::findings::kind::{Found, Kind};
use crate::findings::slots::empty_slot;
use crate::findings::terms::telling_terms;
use crate::findings::turn::At;
use crate::session::{Evidence, Role};

pub const KIND: Kind = Kind::in_request(
    "answer-dropped",
    "Return the agent's final text from its tool or node, and check that the receiver reads the key that it is written to.",
    |turn| of_a_helper(turn).or_else(|| in_a_template(turn)).or_else(|| of_an_arm(turn)),
)
.unless(&["placeholder", "stringified-object", "null-passed-on"]);

/// An answer with fewer terms is a verdict or a choice, which the app may well act on by itself.
const LEAST_TERMS: usize = 3;
const MOST_ARMS: usize = 256;

fn is_blank(text: &str) -> bool {
    let is_nothing = |text: &str| text.trim().is_empty() || is_among("None null undefined nil", text.trim());
    let has_nothing = |value: Value| {
        let is_empty = |leaf: &Value| leaf.is_array() || leaf.is_object() || is_nothing(&json::plain(leaf));
        json::leaves(&value).into_iter().all(|(_, leaf)| is_empty(leaf))
    };
    is_nothing(text) || text.len() < 200 && json::parse(text).is_ok_and(has_nothing)
}

fn says_something(answer: &str) -> bool {
    telling_terms(&answer[..answer.floor_char_boundary(200)]).len() >= LEAST_TERMS
}

/// One that was called as a tool, or that has handed the work back.
fn of_a_helper(turn: At<'_>) -> Option<Found> {
    helpers(turn).find_map(|helper| {
        let (answer, result) = (helper.reply()?.answer()?, call_for(helper).and_then(|call| turn.result_of(call)));
        let (level, has, place) = match result {
            Some((index, output)) if is_blank(&output.text) => {
                (Level::Fault, &*output.text, turn.in_message(index, &output.text))
            }
            Some((_, output)) if output.text.len() > 80 || is_an_error(output) => return None,
            _ if !says_something(answer) || answer.starts_with('{') || !helper.reply()?.calls.is_empty() => {
                return None;
            }
            Some((index, output)) => {
                let terms = telling_terms(answer);
                let is_an_extract = telling_terms(&output.text).iter().any(|term| terms.contains(term));
                (!is_an_extract).then(|| (Level::Hint, &*output.text, turn.in_message(index, &output.text)))?
            }
            None if turn.has_stored_history() => return None,
            None => (Level::Hint, "", turn.message(turn.messages.len() - 1)),
        };
        let has = if has.trim().is_empty() { "nothing".into() } else { format!("only \"{}\"", text::excerpt(has, 40)) };
        let summary = format!("{} answered, but {} gets {has} in its place.", helper.name(), turn.agent);
        (level == Level::Fault || !turn.has_words_of(answer))
            .then(|| Found::new(level, summary, [place, helper.said()]))
    })
}

/// The prompt has a place for the answer, or the pipeline has sent it here.
fn in_a_template(turn: At<'_>) -> Option<Found> {
    let texts = turn.unseen_messages().filter(|(_, message)| matches!(message.role, Role::User | Role::System));
    let empty = texts.into_iter().find_map(|(index, message)| Some((index, empty_slot(&message.text)?)));
    let is_declared = turn.senders().any(|(_, evidence)| evidence == Evidence::Declared) && turn.conversation.is_none();
    let mut senders =
        Vec::from_iter(undelivered(turn).take(if empty.is_some() || is_declared { MOST_ARMS } else { 0 }));
    if let Some(((index, label), sender)) = empty.zip(senders.first()) {
        let summary =
            format!("The prompt of {} has nothing where the answer of {} should be.", turn.agent, sender.name());
        return Some(Found::new(Level::Hint, summary, [turn.in_message(index, label), sender.said()]));
    }
    senders.retain(|sender| {
        let is_shared_out = sender.receivers.len() > 1 || sender.has_other_use || sender.messages.is_empty();
        is_declared && !is_shared_out && has_an_answer(*sender) && !has_a_field_of(turn, *sender)
    });
    left_out(turn, &senders, "was sent that")
}

/// A template may print one short field, and leave out the rest on purpose.
fn has_a_field_of(turn: At<'_>, sender: At<'_>) -> bool {
    let answer = sender.reply().and_then(|reply| json::parse(reply.answer()?).ok()).unwrap_or_default();
    let is_printed = |field: &str| {
        let mut asked = turn.unseen_messages().filter(|(_, message)| message.role == Role::User);
        field.trim().len() >= 4 && asked.any(|(_, message)| message.text.contains(field))
    };
    json::leaves(&answer).into_iter().filter_map(|(_, leaf)| leaf.as_str()).any(is_printed)
}

fn has_an_answer(turn: At<'_>) -> bool {
    turn.reply().and_then(|reply| reply.answer()).is_some_and(says_something)
}

/// `has` says what the turn does have.
fn left_out(turn: At<'_>, senders: &[At<'_>], has: &str) -> Option<Found> {
    let names = text::join(senders.iter().take(3).map(|sender| sender.name()), ", ");
    let more = senders.len().checked_sub(3).filter(|more| *more > 0).map(|more| format!(" and {more} more"));
    let summary = format!(
        "The prompt of {} lacks what {names}{} answered, though it {has}.",
        turn.agent,
        more.unwrap_or_default()
    );
    Some(Found::new(Level::Hint, summary, [turn.request(), senders.first()?.said()]))
}

/// A join has the answers of some arms of a fan-out, and not that of another.
fn of_an_arm(turn: At<'_>) -> Option<Found> {
    let arms = Vec::from_iter(turn.senders().filter(|(_, evidence)| *evidence == Evidence::Quote).map(|(arm, _)| arm));
    let [first, second, ..] = arms[..] else { return None };
    let source = |arm: &At<'_>| arm.senders.iter().find(|(_, it)| *it != Evidence::Order).map(|(sender, _)| *sender);
    // An arm that nothing links to has a conversation of its own.
    let is_beside = |other: &At<'_>| {
        let is_alike =
            other.conversation == turn.conversation || other.agent == first.agent && other.index + 2 >= first.index;
        is_alike && source(other) == source(&first) && other.agent != turn.agent
    };
    let others =
        (0..turn.index).rev().take(if is_beside(&second) { MOST_ARMS } else { 0 }).map(|index| turn.turn(index));
    let mut lost =
        Vec::from_iter(others.filter(|other| other.receivers.is_empty() && is_beside(other) && has_an_answer(*other)));
    lost.reverse();
    left_out(turn, &lost, &format!("has {} beside that", text::count(arms.len(), "answer")))
}
