//! One request of an app and the reply that it got, as far as they show who works with whom.

use std::sync::{Arc, OnceLock};

use serde_json::Value;

use crate::base::json;
use crate::base::text::{is_among, name_words};
use crate::base::words::{Hashes, PHRASE, contains, hash, phrases, words};
use crate::capture::checks::AppReply;
use crate::capture::frameworks::{calls_in, handed_over_to, receiver, slug};
use crate::session::{Caller, Evidence, HandoffId, Message, ToolRequest};

/// What a reply was given is looked for in its system prompt, its first message, and so many of its last.
const LAST_MESSAGES: usize = 12;
/// A field with one of these in its name may say who is next.
const ROUTE_FIELDS: &str = "next route goto agent agents speaker destination worker workers step node datasource team department category intent target";
/// An argument with one of these in its name says which agent a tool is to run.
const AGENT_FIELDS: &str = "agent subagent worker recipient assignee expert specialist";
/// A router's answers that name nobody.
const NOBODY: &str =
    "finish finished end done stop terminate none null yes no true false ok pass passes fail fails approved";

/// A request as it has arrived.
pub struct Request<'a> {
    pub messages: &'a [Arc<Message>],
    pub caller: &'a Caller,
    /// In milliseconds. `None` is now.
    pub started: Option<i64>,
    /// Their turns, where the file of an import states them.
    pub senders: Option<&'a [(usize, Evidence)]>,
}

/// What is kept of a request.
#[derive(Clone, Default)]
pub struct Asked {
    pub system: Arc<str>,
    /// The first message, and the last ones.
    pub messages: Vec<Arc<Message>>,
    /// Hashes of the first message and of the last.
    pub first: u64,
    pub last: u64,
    pub tools: Arc<[String]>,
}

#[derive(Default)]
pub struct Turn {
    /// Its request if that was held, then each attempt and edit.
    pub handoffs: Vec<HandoffId>,
    pub asked: Asked,
    pub agent: usize,
    pub conversation: usize,
    /// The turns that it comes from, in order.
    pub links: Vec<(usize, Evidence)>,
    pub receivers: Vec<usize>,
    /// The turn whose tool call it is working on.
    pub works_for: Option<usize>,
    /// `None` until a reply has gone to the app.
    pub said: Option<Said>,
    pub has_failed: bool,
    /// Whether its reply was not captured, so that no later request can be seen to have it.
    pub is_reply_unknown: bool,
    /// When its call ended, in milliseconds.
    pub ended: Option<i64>,
}

/// A reply that has gone to the app.
pub struct Said {
    pub handoff: HandoffId,
    reply: AppReply,
    pub calls: Vec<ToolCall>,
    /// The agents that it may be picking, as a router.
    pub choices: Vec<String>,
    /// Its lines and strings that are too short to have a phrase.
    pub short_parts: Vec<Vec<u64>>,
    /// Those of its phrases that it had been given.
    echoed: OnceLock<Hashes>,
}

pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// The agent that it names.
    pub receiver: Option<String>,
    /// Whether that takes over for good.
    pub is_transfer: bool,
    /// The words of each string in its arguments.
    pub strings: Vec<Vec<u64>>,
}

/// Clients differ in how they write arguments when they send a call back, and some servers give no ids.
pub fn key_of_call(call: &ToolRequest) -> u64 {
    let mut arguments = if call.id.is_empty() { words(&call.arguments) } else { Vec::new() };
    arguments.sort_unstable();
    hash((&call.id, &call.name, arguments))
}

pub fn key_of_message(message: &Message) -> u64 {
    hash((message.text.trim(), message.result.as_ref().map(|result| &result.id)))
}

impl<'a> Request<'a> {
    pub fn new(messages: &'a [Arc<Message>], caller: &'a Caller) -> Self {
        Self { messages, caller, started: None, senders: None }
    }

    /// The messages after the system prompt.
    pub fn conversation(&self) -> &'a [Arc<Message>] {
        &self.messages[Message::count_system(self.messages)..]
    }
}

impl Asked {
    pub fn of(request: &Request<'_>) -> Self {
        let turns = request.conversation();
        let system =
            Vec::from_iter(request.messages[..request.messages.len() - turns.len()].iter().map(|it| &*it.text));
        let last = &turns[turns.len().saturating_sub(LAST_MESSAGES).max(1).min(turns.len())..];
        let key = |message: Option<&Arc<Message>>| message.map_or_else(|| hash(&system), |it| key_of_message(it));
        Self {
            system: system.join("\n").into(),
            messages: turns.first().into_iter().chain(last).cloned().collect(),
            first: key(turns.first()),
            last: key(turns.last()),
            tools: request.caller.tools.as_slice().into(),
        }
    }

    pub fn opening(&self) -> &str {
        self.messages.first().map_or("", |first| &first.text)
    }

    fn texts(&self) -> impl Iterator<Item = &str> {
        self.messages.iter().map(|message| &*message.text).chain([&*self.system])
    }

    pub fn has_words(&self, part: &[u64]) -> bool {
        self.texts().any(|text| contains(&words(text), part))
    }

    /// Whether its prompt has the other's first message.
    pub fn has_opening_of(&self, other: &Self) -> bool {
        let input = other.opening().trim();
        // A short search is many times quicker, and nearly always settles it.
        let is_in = |text: &str| text.contains(&input[..input.floor_char_boundary(32)]) && text.contains(input);
        input.len() >= 12 && (is_in(&self.system) || is_in(self.opening()))
    }
}

/// The words of each line of a text, or of each key and value where it is JSON.
fn parts_of(text: &str) -> Vec<Vec<u64>> {
    fn add(value: &Value, parts: &mut Vec<Vec<u64>>) {
        match value {
            Value::Object(fields) => fields.iter().for_each(|(key, value)| {
                parts.push(words(key));
                add(value, parts);
            }),
            Value::Array(items) => items.iter().for_each(|item| add(item, parts)),
            other => parts.extend(json::plain(other).lines().map(words)),
        }
    }
    let mut parts = Vec::new();
    add(&as_json(text).unwrap_or_else(|| text.into()), &mut parts);
    parts
}

/// Also inside a code fence.
fn as_json(text: &str) -> Option<Value> {
    let bare = text.trim().trim_start_matches("```json").trim_matches('`').trim();
    bare.starts_with(['{', '[']).then(|| json::parse(bare).ok()).flatten()
}

/// Each string of a document, with the name of its field.
fn strings_in(text: &str) -> Vec<(String, String)> {
    let value = as_json(text).unwrap_or_default();
    let named = |(pointer, leaf): (String, &Value)| {
        let field = json::keys(&pointer).into_iter().rfind(|key| key.parse::<usize>().is_err());
        Some((field.unwrap_or_default(), leaf.as_str()?.to_owned()))
    };
    json::leaves(&value).into_iter().filter_map(named).collect()
}

/// The value as the name of an agent, if its field has one of these words.
fn named_in(fields: &str, (field, value): &(String, String)) -> Option<String> {
    let is_such_a_field = name_words(field).iter().any(|word| is_among(fields, word));
    Some(value).filter(|_| is_such_a_field).and_then(|value| as_a_name(value))
}

/// The fields of a JSON text that say who is next, each with the name that it gives.
pub fn named_next(text: &str) -> Vec<(String, String)> {
    const NEXT: &str = "next goto agent subagent speaker worker assignee";
    let is_only_that = |field: &str| name_words(field).iter().all(|it| is_among(NEXT, it) || is_among("name type", it));
    let may_have_one = NEXT.split(' ').any(|word| text.contains(word)) || text.contains("Agent");
    let fields = if may_have_one { strings_in(text) } else { Vec::new() };
    fields.into_iter().filter(|it| is_only_that(&it.0) && named_in(NEXT, it).is_some()).collect()
}

fn as_a_name(text: &str) -> Option<String> {
    let name = (text.len() <= 48 && text.split_whitespace().count() <= 3).then(|| slug(text))?;
    (name.starts_with(char::is_alphabetic) && !is_among(NOBODY, &name)).then_some(name)
}

impl Said {
    pub fn new(handoff: HandoffId, reply: AppReply, asked: &Asked) -> Self {
        let (mut fields, mut calls) = (strings_in(&reply.text), Vec::new());
        let is_structured = !fields.is_empty();
        for call in calls_in(&reply.text, &reply.calls) {
            let strings = strings_in(&call.arguments);
            // Structured output by way of a tool, which is then named for the result or for its class.
            if call.name.starts_with("final_")
                || asked.tools.len() == 1
                    && call.name.starts_with(char::is_uppercase)
                    && handed_over_to(&call).is_none()
            {
                fields.extend(strings);
                continue;
            }
            calls.push(ToolCall {
                receiver: receiver(&call).or_else(|| strings.iter().find_map(|it| named_in(AGENT_FIELDS, it))),
                is_transfer: handed_over_to(&call).is_some(),
                strings: strings.iter().map(|(_, string)| words(string)).collect(),
                id: call.id,
                name: call.name,
            });
            fields.extend(strings.into_iter().filter(|_| calls.last().is_some_and(|call| !call.is_transfer)));
        }
        let last_line = reply.text.trim().lines().last().and_then(|line| line.split_once(':'));
        let labelled = last_line.filter(|_| !is_structured).map(|(field, value)| (field.to_owned(), value.to_owned()));
        let mut choices = Vec::from_iter(fields.iter().chain(&labelled).filter_map(|it| named_in(ROUTE_FIELDS, it)));
        // A router's prompt lists what it may answer.
        choices.extend(as_a_name(&reply.text).filter(|name| calls.is_empty() && asked.has_words(&words(name))));

        let whole = (!is_structured).then_some(reply.text.as_str());
        let listed = whole.into_iter().flat_map(str::lines).take(50).filter_map(|line| {
            let (mark, item) = line.trim().split_once(' ')?;
            (mark.len() <= 3 && !mark.contains(char::is_alphabetic)).then_some(item)
        });
        let short = whole.into_iter().chain(listed).chain(fields.iter().map(|(_, value)| value.as_str()));
        let short = short.filter(|text| (4..60).contains(&text.trim().len())).map(words);
        let short_parts = short.filter(|words| (1..=PHRASE).contains(&words.len())).take(50).collect();
        Self { handoff, reply, calls, choices, short_parts, echoed: OnceLock::new() }
    }

    pub fn parts(&self) -> Vec<Vec<u64>> {
        let texts = self.reply.calls.iter().map(|call| &*call.arguments);
        std::iter::once(self.reply.text.as_str()).chain(texts).flat_map(parts_of).collect()
    }

    /// By which it is known where it comes back as a message of its own.
    pub fn keys(&self) -> impl Iterator<Item = u64> {
        let text = self.reply.text.trim();
        self.reply.calls.iter().map(key_of_call).chain((!text.is_empty()).then(|| hash(text)))
    }

    /// Whether it says something, and does not only pass the work on.
    pub fn has_content(&self) -> bool {
        (!self.reply.text.trim().is_empty() || self.calls.len() < self.reply.calls.len()) && self.choices.is_empty()
    }

    pub fn transfers(&self) -> impl Iterator<Item = (&ToolCall, &String)> {
        self.calls.iter().filter(|call| call.is_transfer).filter_map(|call| Some((call, call.receiver.as_ref()?)))
    }

    /// Whether its agent is going to get results, and go on.
    pub fn awaits_results(&self) -> bool {
        !self.calls.is_empty() && self.transfers().next().is_none()
    }
}

impl Turn {
    /// How many of these phrases of its reply it had not been given.
    pub fn own_phrases(&self, quoted: &[u64]) -> usize {
        let Some(said) = &self.said else { return 0 };
        let echoed = said.echoed.get_or_init(|| {
            let own = Hashes::from_iter(phrases(&said.parts().concat()));
            let given = self.asked.texts().flat_map(|text| Vec::from_iter(phrases(&words(text))));
            given.filter(|phrase| own.contains(phrase)).collect()
        });
        quoted.iter().filter(|phrase| !echoed.contains(phrase)).count()
    }
}
