//! Finds the earlier replies that a request has in it, going back as far as its agent's own last one.

use std::sync::Arc;

use super::agents::{Name, Source};
use super::known::Known;
use super::quotes::Quote;
use super::turn::{Asked, Request, key_of_call, key_of_message};
use crate::base::words::{PHRASE, contains, hash, words};
use crate::capture::frameworks::{is_history, sender_of};
use crate::session::{Evidence, Message, Role, Text};

/// Of the messages that are new to an agent, the last are looked at.
const MOST_MESSAGES: usize = 128;
/// Of the replies that are the same, the latest are.
const MOST_ALIKE: usize = 64;
/// Two people's conversations may well share fewer phrases than these.
const TELLING_PHRASES: usize = 5;
/// A word or two is looked for only in the replies of so many turns.
const TURNS_FOR_SHORT_PARTS: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certainty {
    /// A few words, which count only within a conversation.
    Weak,
    Telling,
    /// By an id, or by its place in the same history.
    Sure,
}

#[derive(Clone, Copy)]
pub struct Found {
    pub turn: usize,
    pub evidence: Evidence,
    pub certainty: Certainty,
    /// Whether it is only a part of the history, and the app has not put it into this prompt on purpose.
    pub is_history: bool,
}

#[derive(Default)]
pub struct History {
    pub found: Vec<Found>,
    /// The agent's own last turn, which this one goes on from.
    pub previous: Option<usize>,
    /// The names on the messages, for the agents of these turns.
    pub signatures: Vec<(usize, Name)>,
    /// The name on the last message, where that is no reply.
    pub last_sender: Option<String>,
    /// Each text that is new to the agent.
    pub new_texts: Vec<Text>,
    /// The hashes of those that quote nothing.
    pub own_texts: Vec<u64>,
}

pub struct Reader<'a> {
    pub known: &'a Known,
    pub request: &'a Request<'a>,
    pub asked: &'a Asked,
    /// `None` for one that is new.
    pub agent: Option<usize>,
}

impl Reader<'_> {
    pub fn is_entry(&self) -> bool {
        self.agent.is_some_and(|agent| self.known.agents[agent].is_entry)
    }

    pub fn is_own(&self, turn: usize) -> bool {
        Some(self.known.turns[turn].agent) == self.agent
    }

    /// The turn whose reply the message at `index` is. Many people get the same greeting, and some servers give every
    /// call the same id, so what stands around it decides.
    pub fn reply_at(&self, index: usize) -> Option<usize> {
        let messages = self.request.conversation();
        let message = messages.get(index).filter(|it| it.role != Role::Tool)?;
        let has_an_id = message.tool_calls.iter().any(|call| !call.id.is_empty());
        let keys = message.tool_calls.iter().map(key_of_call).chain([hash(message.text.trim())]);
        keys.filter_map(|key| self.known.by_reply.get(&key)).find_map(|alike| {
            let before = messages[..index].iter().rfind(|it| it.role != Role::Assistant).map(|it| key_of_message(it));
            let possible =
                alike.iter().rev().take(MOST_ALIKE).filter(|it| self.known.said_before(**it, self.request).is_some());
            let ranked = possible.map(|&turn| {
                let theirs = &self.known.turns[turn].asked;
                let fit =
                    u8::from(Some(theirs.last) == before) + u8::from(theirs.first == self.asked.first && index > 0);
                (fit, !self.known.has_sent_to(turn, self.agent), turn)
            });
            ranked.max().filter(|(fit, ..)| *fit > 0 || has_an_id && alike.len() == 1).map(|(.., turn)| turn)
        })
    }

    /// The turn of the last message that a model wrote.
    pub fn last_reply(&self) -> Option<usize> {
        let kept_there =
            self.request.caller.previous_response.as_ref().and_then(|id| self.known.by_response_id.get(id));
        let last = self.request.conversation().iter().rposition(|it| it.role == Role::Assistant);
        let kept_there = kept_there.copied().filter(|turn| self.known.said_before(*turn, self.request).is_some());
        last.and_then(|index| self.reply_at(index)).or(kept_there)
    }

    /// The agent's own turn that ended with this message, for a framework that rewrites the reply after it.
    fn own_request_up_to(&self, message: &Message) -> Option<usize> {
        let alike = self.known.by_last_message.get(&key_of_message(message))?.iter().rev().take(MOST_ALIKE).copied();
        let same = alike.filter(|&turn| self.is_own(turn) && self.known.turns[turn].asked.first == self.asked.first);
        let answered = same.filter(|&turn| self.known.said_before(turn, self.request).is_some());
        answered.max_by_key(|&turn| (!self.known.has_gone_on(turn), turn))
    }

    pub fn read(&self) -> History {
        let (messages, mut history) = (self.request.conversation(), History::default());
        let sure = |turn| Found { turn, evidence: Evidence::History, certainty: Certainty::Sure, is_history: true };
        let mut composed = Vec::<&Arc<Message>>::new();
        for (index, message) in messages.iter().enumerate().rev().take(MOST_MESSAGES) {
            let is_answered = messages.get(index + 1).is_some_and(|next| next.role == Role::Assistant);
            let Some(turn) = self.reply_at(index) else {
                history.previous = is_answered.then(|| self.own_request_up_to(message)).flatten();
                history.found.extend(history.previous.map(sure));
                if history.previous.is_some() {
                    break;
                }
                composed.push(message);
                continue;
            };
            let found = match is_history(message) {
                true => sure(turn),
                false => Found { evidence: Evidence::Quote, is_history: false, ..sure(turn) },
            };
            history.found.push(found);
            history.signatures.extend(sender_of(message).map(|name| (turn, (Source::Signature, name))));
            if self.is_own(turn) && message.role == Role::Assistant {
                history.previous = Some(turn);
                break;
            }
        }
        if let Some(turn) = self.last_reply().filter(|_| history.found.is_empty()) {
            history.found.push(sure(turn));
            history.previous = self.is_own(turn).then_some(turn);
        }
        let is_last = |message: &&&Arc<Message>| messages.last().is_some_and(|last| Arc::ptr_eq(last, message));
        history.last_sender = composed.first().filter(is_last).and_then(|message| sender_of(message));

        for message in composed {
            self.add_quotes(&message.text, Some(message), &mut history);
        }
        if history.previous.is_none_or(|turn| self.known.turns[turn].asked.system != self.asked.system) {
            self.add_quotes(&self.asked.system, None, &mut history);
        }
        history
    }

    /// `message` is the one that has the text, unless that is the system prompt.
    fn add_quotes(&self, text: &str, message: Option<&Message>, history: &mut History) {
        let (known, key) = (self.known, hash(text));
        if known.own_texts.contains(&key) {
            return history.new_texts.extend(message.map(|it| it.text.clone()));
        }
        let (words, is_history) = (words(text), message.is_some_and(is_history));
        let likely = history.found.first().map(|found| known.conversation_of(found.turn));
        let rank = |turn: usize| {
            known.said_before(turn, self.request)?;
            let is_near =
                Some(known.conversation_of(turn)) == likely || known.turns[turn].asked.first == self.asked.first;
            Some((is_near, !known.has_sent_to(turn, self.agent)))
        };
        // An agent may pass a text on as it is. Then it is the sender, unless this is the very message that it got.
        let is_passed_on = |quote: &Quote| {
            let theirs = &known.turns[quote.turn];
            let has_content = theirs.said.as_ref().is_some_and(|said| said.has_content());
            quote.is_whole && has_content && message.is_some_and(|it| key_of_message(it) != theirs.asked.first)
        };
        let own = |quote: &Quote| known.turns[quote.turn].own_phrases(&quote.phrases);
        let is_its_own =
            |quote: &Quote| if quote.is_whole { own(quote) > 0 } else { 2 * own(quote) > quote.phrases.len().min(16) };
        let (before, may_quote) = (history.found.len(), known.quotes.has_any_of(&words));
        let find = || known.quotes.find(&words, rank, |quote| is_its_own(quote) || is_passed_on(quote));
        let quotes = if may_quote { find() } else { Vec::new() };
        for quote in &quotes {
            let is_awaited = known.turns[quote.turn].receivers.is_empty() && !self.is_own(quote.turn);
            let is_all_of_it = quote.is_whole && quote.phrases.len() + PHRASE > words.len();
            let certainty = if own(quote) >= TELLING_PHRASES || is_awaited && is_all_of_it {
                Certainty::Telling
            } else {
                Certainty::Weak
            };
            history.found.push(Found { turn: quote.turn, evidence: Evidence::Quote, certainty, is_history });
        }
        let signature = message.filter(|_| quotes.len() == 1 && quotes[0].is_whole).and_then(sender_of);
        history.signatures.extend(signature.map(|name| (quotes[0].turn, (Source::Signature, name))));
        let short = self.short_quotes(&words, message).filter(|turn| quotes.iter().all(|it| it.turn != *turn));
        let found = |turn| Found { turn, evidence: Evidence::Quote, certainty: Certainty::Weak, is_history };
        history.found.extend(short.map(found));
        history.own_texts.extend((history.found.len() == before && !may_quote).then_some(key));
        history.new_texts.push(message.map_or_else(|| text.into(), |it| it.text.clone()));
    }

    /// The turns that have just said a word or two of their own, which the text has.
    fn short_quotes(&self, words: &[u64], message: Option<&Message>) -> impl Iterator<Item = usize> {
        let is_composed = message.is_none_or(|it| it.role != Role::Assistant);
        self.known.recent().take(TURNS_FOR_SHORT_PARTS).filter(move |&turn| {
            let theirs = &self.known.turns[turn];
            let said = self.known.said_before(turn, self.request).filter(|_| is_composed && !self.is_own(turn));
            let is_news =
                theirs.receivers.iter().all(|receiver| self.is_own(*receiver)) && !self.known.has_gone_on(turn);
            let is_quoted = |part: &Vec<u64>| {
                (part.len() > 1 || message.is_some()) && contains(words, part) && !theirs.asked.has_words(part)
            };
            is_news && said.is_some_and(|said| said.short_parts.iter().any(is_quoted))
        })
    }
}
