//! Follows the values that the user or a tool supplied across one handoff, and decides which losses matter. Most do
//! not: an agent is often given only what it needs.

use std::rc::Rc;

use super::finding::Excerpt;
use super::history::users_messages;
use super::message::Known;
use super::terms::{has_phrase, sentences, term_of_word, terms};
use super::turn::At;
use super::values::{Shape, Value, all_in};
use crate::base::words::{has_one_of, hash, plain_words};
use crate::base::{json, text};
use crate::capture::{is_a_handoff_tool, is_from_a_person};
use crate::session::Evidence;

/// A text with more values or more bytes than these is material to work on, and not a request.
const MOST_IN_A_REQUEST: (usize, usize) = (8, 2000);
/// The results in so many of the sender's last messages count.
const LAST_RESULTS: usize = 12;
/// A value is looked for in so many turns on each side.
const NEAR_TURNS: usize = 64;
/// In bytes. A longer reply is an answer, whatever it asks on the way.
const LONGEST_QUESTION: usize = 1000;
/// A limit on these is for the agent that is told it.
const LENGTHS: &str = "word words sentence sentences line lines bullet bullets point points paragraph paragraphs \
    character characters item items fact facts token tokens";
const ASKING: &str = "?|please provide|please give|please tell|please send|please share|please confirm|i need|\
    i'll need|i will need|let me know|without your|need your|don't have|do not have|not provided|was not given|wasn't given";

pub struct Loss {
    /// As they were written, with quotation marks.
    pub values: String,
    pub supplier: &'static str,
    /// Where the first of them was supplied.
    pub source: Excerpt,
    /// What the receiver does for want of it, and where.
    pub need: Option<(&'static str, Excerpt)>,
}

struct Source<'a> {
    message: &'a Rc<Known>,
    /// The turn that has it, and the index of the message there.
    place: Option<(At<'a>, usize)>,
}

/// What the sender may have been told by the user, and then by its tools.
fn sources(sender: At<'_>) -> Vec<Source<'_>> {
    let inputs = sender.turns.inputs.iter().map(|message| Source { message, place: None });
    let root = Some(sender.turn(sender.root)).filter(|root| root.index != sender.index);
    let by_the_user = [sender].into_iter().chain(root).filter(|_| sender.conversation.is_some());
    let by_the_user = by_the_user.flat_map(|turn| users_messages(turn).into_iter().map(move |it| (turn, it)));
    let results =
        sender.get().messages.iter().enumerate().rev().take(LAST_RESULTS).filter(|(_, it)| !it.outputs.is_empty());
    let told = by_the_user.chain(results.map(|it| (sender, it)));
    inputs.chain(told.map(|(turn, (index, message))| Source { message, place: Some((turn, index)) })).collect()
}

/// `link` is `None` where the sender is the receiver's own last turn.
pub fn lost_values(receiver: At<'_>, sender: At<'_>, link: Option<Evidence>) -> Option<Loss> {
    let sources = sources(sender);
    // What the user has said since may take the place of what they said before.
    let keeps_a_later_one = |source: &Source<'_>| {
        let later =
            sources.iter().filter(|it| it.message.is_a_users() && it.message.first_turn > source.message.first_turn);
        later.flat_map(|it| all_in(&it.message.text)).any(|value| value.is_in(|term| receiver.has_term(term)))
    };
    // A tool's result counts only where the receiver shows its need, by a question or a call.
    let asks = |text: &str| text.len() < LONGEST_QUESTION && has_phrase(ASKING, text);
    let may_need = receiver.reply().is_some_and(|reply| !reply.calls.is_empty() || asks(&reply.text));
    let counts = |source: &&Source<'_>| may_need || source.message.outputs.is_empty();
    sources.iter().filter(counts).filter(|source| !receiver.has_message(source.message)).find_map(|source| {
        let (text, is_a_result) = (source.message.words(), !source.message.outputs.is_empty());
        let mut values = all_in(text);
        let is_a_request = !is_a_result && values.len() <= MOST_IN_A_REQUEST.0 && text.len() <= MOST_IN_A_REQUEST.1;
        let is_personal = source.place.is_none() || is_from_a_person(text);
        let handoff = Handoff { receiver, sender, link, is_personal, keeps_some: false };
        // Looking for a value means indexing whole prompts, so one that would not be missed is not looked for.
        let would_be_missed = |it: &Value<'_>| it.shape == Shape::Exclusion || is_a_request && handoff.matters(it);
        if !may_need && !values.iter().any(would_be_missed) {
            return None;
        }
        let is_the_senders = source.place.is_some_and(|(turn, _)| turn.index == sender.index);
        values.retain(|value| is_the_senders || value.is_in(|term| sender.has_term(term)));
        let (kept, mut lost): (Vec<_>, Vec<_>) =
            values.into_iter().partition(|it| it.is_in(|term| receiver.has_term(term)));
        let needed =
            lost.iter().enumerate().find_map(|(index, value)| Some((index, need(receiver, value, is_a_result)?)));
        let need = match needed {
            Some((index, need)) => {
                lost = vec![lost.swap_remove(index)];
                Some(need)
            }
            None => {
                let is_passed = |it: &str| it.len() > 20 && receiver.history().iter().any(|own| own.text.contains(it));
                let has_a_sentence = link == Some(Evidence::Task) && is_a_request && sentences(text).any(is_passed);
                let keeps_some = !kept.is_empty() || has_a_sentence || !lost.is_empty() && keeps_a_later_one(source);
                let handoff = Handoff { keeps_some, ..handoff };
                lost.retain(|value| {
                    is_a_request && handoff.is_settled() && handoff.matters(value) && !handoff.is_used_elsewhere(value)
                });
                None
            }
        };
        let first = lost.first()?.text;
        let (turn, index) = source.place.unwrap_or_else(|| {
            (sender, sender.messages.iter().rposition(|it| lost[0].is_in(|term| it.has_term(term))).unwrap_or(0))
        });
        let sentence = sentences(text).find(|it| it.contains(first) && it.len() < 200 && source.place.is_some());
        Some(Loss {
            values: text::join(lost.iter().take(4).map(|it| format!("\"{}\"", text::excerpt(it.text, 60))), ", "),
            supplier: if is_a_result { "a tool" } else { "the user" },
            source: turn.in_message(index, sentence.unwrap_or(first)),
            need,
        })
    })
}

/// The sign that the receiver lacks a value: it asks for it, makes up another, or does what was ruled out.
fn need(receiver: At<'_>, value: &Value<'_>, is_a_result: bool) -> Option<(&'static str, Excerpt)> {
    let reply = receiver.reply()?;
    let said = &reply.text[..reply.text.floor_char_boundary(4000)];
    if value.shape == Shape::Exclusion {
        let does_it = sentences(said).find(|it| value.is_in(|term| terms(it).contains(&term)) && !is_a_result);
        let does_it = does_it.filter(|it| !has_one_of("no not without free avoid", it));
        return does_it.map(|sentence| ("goes against it", receiver.in_reply(sentence)));
    }
    let has_the_label =
        |text: &str| plain_words(text).any(|word| value.label.iter().any(|it| term_of_word(it) == term_of_word(word)));
    let is_about_it = |it: &str| match (has_the_label(it), has_one_of(value.asking_words(), it)) {
        (has_the_label, asks_for_its_like) if is_a_result || value.shape == Shape::Name => {
            has_the_label && asks_for_its_like
        }
        (has_the_label, asks_for_its_like) => {
            asks_for_its_like || has_the_label && has_one_of("which what provide", it)
        }
    };
    let asks = sentences(said).find(|it| said.len() < LONGEST_QUESTION && has_phrase(ASKING, it) && is_about_it(it));
    let makes_it_up =
        reply.calls.iter().filter(|call| value.shape == Shape::Id && !is_a_handoff_tool(&call.name)).find(|call| {
            let arguments = json::parse(&call.arguments).unwrap_or_default();
            json::leaves(&arguments).into_iter().any(|(pointer, leaf)| {
                let is_unheard_of = terms(&json::plain(leaf)).into_iter().any(|term| !receiver.has_term(term));
                let is_an_id = has_one_of(value.asking_words(), &text::name_words(&pointer).join(" "));
                is_unheard_of && (has_the_label(&pointer) || is_an_id && has_the_label(&call.name))
            })
        });
    let asks = asks.map(|sentence| ("asks for it", receiver.in_reply(sentence)));
    asks.or(makes_it_up.map(|call| ("makes up another", receiver.call(call))))
}

#[derive(Clone, Copy)]
struct Handoff<'a> {
    receiver: At<'a>,
    sender: At<'a>,
    link: Option<Evidence>,
    /// Whether the text is surely the user's own, with no template around it.
    is_personal: bool,
    /// Whether another of the user's values, or the sentence that is its task, has got through.
    keeps_some: bool,
}

impl Handoff<'_> {
    /// Until then, a later agent of a pipeline or the one that waits for the receiver may still use the value.
    fn is_settled(self) -> bool {
        let has_gone_on = || self.receiver.later(NEAR_TURNS).any(|later| later.agent == self.sender.agent);
        match self.link {
            _ if self.receiver.turns.is_over => true,
            Some(Evidence::Declared) => false,
            Some(Evidence::Task) => has_gone_on(),
            _ => true,
        }
    }

    fn matters(self, value: &Value<'_>) -> bool {
        let is_by_a_call = matches!(self.link, Some(Evidence::Transfer | Evidence::Task));
        let is_the_users = is_by_a_call || self.is_personal;
        let is_its_business = || {
            let has_the_label = |term: u64| {
                self.receiver.system().iter().any(|it| it.has_term(term))
                    || self.receiver.tools().iter().any(|name| terms(name).contains(&term))
            };
            value.label.iter().any(|word| has_the_label(term_of_word(word)))
        };
        match value.shape {
            Shape::Quote => is_the_users || value.text.contains(' '),
            Shape::Number => value.is_a_constraint && (is_the_users || !has_one_of(LENGTHS, value.text)),
            Shape::Exclusion => is_by_a_call,
            Shape::Name => self.link == Some(Evidence::Transfer) && !self.keeps_some,
            shape => {
                let is_all_gone = !self.keeps_some && (is_the_users || shape == Shape::Id);
                value.is_a_constraint || self.link.is_some() && (is_all_gone || is_its_business())
            }
        }
    }

    /// It is looked for once in a conversation, since an agent may hand work out hundreds of times.
    fn is_used_elsewhere(self, value: &Value<'_>) -> bool {
        let key = hash((&self.receiver.conversation, value.text));
        *self.receiver.turns.used_values.borrow_mut().entry(key).or_insert_with(|| self.is_used_nearby(value))
    }

    /// Whether a tool or another agent has got it, or a later reply has it.
    fn is_used_nearby(self, value: &Value<'_>) -> bool {
        let Self { receiver, sender, .. } = self;
        let is_in_the_reply = |turn: At<'_>| turn.reply().is_some_and(|reply| value.is_in(|term| reply.has_term(term)));
        let is_an_argument = |turn: At<'_>| {
            let calls = turn.reply().into_iter().flat_map(|reply| &reply.calls);
            let calls = calls.filter(|call| turn.index != sender.index || !is_a_handoff_tool(&call.name));
            let mut arguments = calls.map(|call| terms(&call.arguments));
            !value.is_a_constraint && is_in_the_reply(turn) && arguments.any(|all| value.is_in(|it| all.contains(&it)))
        };
        let has_got_it = |turn: At<'_>| {
            let mut asked = turn.new_messages().map(|(_, message)| message).chain(turn.system());
            turn.agent != sender.agent && asked.any(|it| value.is_in(|term| it.has_term(term))) || is_in_the_reply(turn)
        };
        let is_beside_it = |turn: &At<'_>| turn.started_by.is_some_and(|by| turn.turn(by).agent == sender.agent);
        sender.earlier(NEAR_TURNS).chain([sender]).any(is_an_argument)
            || sender
                .later(NEAR_TURNS)
                .chain([receiver])
                .chain(sender.earlier(NEAR_TURNS).filter(is_beside_it))
                .any(has_got_it)
    }
}
