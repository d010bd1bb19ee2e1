//! Puts new replies where a recorded request has the old ones.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::ops::Range;

use serde_json::Value;

use super::change::{Change, arguments, pairs, phrases_of, says_the_same};
use super::recorded::Recorded;
use super::spellings::Spelling;
use crate::base::words::hash;
use crate::base::{json, nested, text};
use crate::protocol::{self, Message, Protocol, Role};
use crate::session::{Call, Handoff, ToolUse};

/// In characters. A shorter text may stand in a request by chance.
const LONG: usize = 24;
/// A word that is shorter still is never taken for a quote.
const SHORTEST_WORD: usize = 3;
const ID_KEYS: &str = "id call_id tool_call_id tool_use_id previous_response_id";
/// The strings of a message that no app composes.
const FIXED_KEYS: &str = "role type name status signature thoughtSignature thought_signature thinking encrypted_content \
    data url media_type mimeType mime_type detail reasoning_content";
const ARGUMENT_KEYS: [&str; 3] = ["arguments", "input", "args"];

pub struct Quotes<'a> {
    pub recorded: &'a Recorded<'a>,
    /// The handoff of the first branch whose request it is, and its call.
    pub receiver: (&'a Handoff, &'a Call),
    /// Those of its conversation, oldest first.
    pub changes: Vec<&'a Change<'a>>,
}

/// One message, with how many like it come before it.
struct Place<'m> {
    message: &'m Message,
    repeats: usize,
}

fn is_a_word_at(text: &str, place: &Range<usize>) -> bool {
    let joins =
        |one: Option<char>, other: Option<char>| [one, other].iter().all(|c| c.is_some_and(char::is_alphanumeric));
    let inner = &text[place.clone()];
    !joins(text[..place.start].chars().next_back(), inner.chars().next())
        && !joins(inner.chars().next_back(), text[place.end..].chars().next())
}

fn places_of<'t>(text: &'t str, part: &'t str) -> impl Iterator<Item = Range<usize>> {
    text.match_indices(part).map(|(at, _)| at..at + part.len()).filter(|place| is_a_word_at(text, place))
}

/// Calls `change` with each string that an app may have composed. A model's own tool calls are left out.
fn composed_strings(
    value: &mut Value,
    change: &mut impl FnMut(&mut String) -> Result<(), String>,
) -> Result<(), String> {
    match value {
        Value::String(text) => change(text),
        Value::Array(items) => items.iter_mut().try_for_each(|item| composed_strings(item, change)),
        Value::Object(fields)
            if fields.contains_key("name") && ARGUMENT_KEYS.iter().any(|it| fields.contains_key(*it)) =>
        {
            Ok(())
        }
        Value::Object(fields) => {
            let is_free = |key: &str| !text::is_among(ID_KEYS, key) && !text::is_among(FIXED_KEYS, key);
            fields.iter_mut().filter(|(key, _)| is_free(key)).try_for_each(|(_, inner)| composed_strings(inner, change))
        }
        _ => Ok(()),
    }
}

fn each_object(value: &mut Value, change: &mut impl FnMut(&mut serde_json::Map<String, Value>)) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| each_object(item, change)),
        Value::Object(fields) => {
            change(fields);
            let inner = fields.iter_mut().filter(|(key, _)| !["input", "args", "response"].contains(&key.as_str()));
            inner.for_each(|(_, inner)| each_object(inner, change));
        }
        _ => {}
    }
}

impl Quotes<'_> {
    /// An error says why it cannot be told what the app would send.
    pub fn replaced(&self, protocol: &'static dyn Protocol, mut request: Value) -> Result<Value, String> {
        let (messages, key) = (&self.receiver.1.messages, protocol.conversation_key());
        let Some(fields) = request.as_object_mut() else { return Ok(request) };
        let (mut apart, mut listed) = (Vec::new(), Vec::new());
        for (name, value) in fields.iter_mut().filter(|(_, value)| !value.is_null()) {
            if protocol.system_keys().contains(&name.as_str()) {
                apart.push(value);
            } else if name == key && value.is_array() {
                listed.extend(value.as_array_mut().into_iter().flatten());
            } else if name == key {
                listed.push(value);
            }
        }
        let ids = HashMap::<_, _>::from_iter(self.changes.iter().flat_map(|change| change.ids()));
        let mut seen = HashMap::<_, usize>::new();
        for (item, message) in apart.into_iter().take(1).chain(listed).zip(messages) {
            let count =
                seen.entry(hash((message.role, &message.result, &message.text, &message.tool_calls))).or_default();
            let place = Place { message, repeats: std::mem::replace(count, *count + 1) };
            self.replace_calls(item, &place);
            self.replace_texts(item, &place)?;
            each_object(item, &mut |fields| {
                let own = fields.iter_mut().filter(|(key, _)| text::is_among(ID_KEYS, key));
                own.for_each(|(_, id)| {
                    id.as_str().and_then(|old| ids.get(old)).into_iter().for_each(|new| *id = new.as_str().into())
                });
            });
        }
        if let Some(new) = request["previous_response_id"].as_str().and_then(|old| ids.get(old)) {
            request["previous_response_id"] = new.as_str().into();
        }
        self.require_no_old_words(protocol, &request).map(|()| request)
    }

    fn is_an_input(&self, change: &Change<'_>) -> bool {
        self.recorded.senders_of(self.receiver.0).contains(&change.recorded.id)
    }

    /// The latest change that `fits`, and whose old reply a message of the history is.
    fn author_of(&self, place: &Place<'_>, fits: impl Fn(&Change<'_>) -> bool) -> Option<&Change<'_>> {
        self.changes.iter().copied().rfind(|change| fits(change) && change.times_given(place.message) == place.repeats)
    }

    fn replace_calls(&self, item: &mut Value, place: &Place<'_>) {
        let is_it = |one: &protocol::ToolRequest, other: &protocol::ToolRequest| {
            one.name == other.name
                && (one.id == other.id || one.id.is_empty() || other.id.is_empty())
                && arguments(one) == arguments(other)
        };
        for call in &place.message.tool_calls {
            let Some(change) = self.author_of(place, |it| it.old.calls.iter().any(|old| is_it(old, call))) else {
                continue;
            };
            let Some((_, new)) =
                pairs(&change.old.calls, &change.new.calls).into_iter().find(|(old, _)| is_it(old, call))
            else {
                continue;
            };
            let mut new = Some(new).filter(|new| !json::is_equal(&arguments(new), &arguments(call)));
            each_object(item, &mut |fields| {
                let is_named = fields.get("name").is_some_and(|name| *name == call.name);
                let own = fields.iter_mut().find(|(key, _)| is_named && ARGUMENT_KEYS.contains(&key.as_str()));
                let own = own.filter(|(_, value)| ToolUse::value_of(&json::plain(value)) == arguments(call));
                if let Some((_, value)) = own
                    && let Some(new) = new.take()
                {
                    *value = if value.is_string() { (&*new.arguments).into() } else { arguments(new) };
                }
            });
            if change.old.text.is_empty() && !change.new.text.is_empty() && item["tool_calls"].is_array() {
                item["content"] = change.new.text.as_str().into();
            }
        }
    }

    fn replace_texts(&self, item: &mut Value, place: &Place<'_>) -> Result<(), String> {
        let said = place.message.text.trim();
        if place.message.role != Role::Assistant || !self.recorded.is_a_reply(said) {
            return composed_strings(item, &mut |text| self.replace_in(text, place));
        }
        let Some(change) =
            self.author_of(place, |it| it.old.text.trim() == said).filter(|it| it.new.text != it.old.text)
        else {
            return Ok(());
        };
        let mut new = change.new.text.clone();
        composed_strings(item, &mut |text| {
            *text = std::mem::take(&mut new);
            Ok(())
        })?;
        // A reply in several blocks is now in its first, and servers refuse an empty one.
        for key in ["content", "parts"] {
            item.get_mut(key)
                .and_then(Value::as_array_mut)
                .into_iter()
                .for_each(|blocks| blocks.retain(|it| it["text"] != ""));
        }
        Ok(())
    }

    /// All at once and the longest first, since one reply may have another in it.
    fn replace_in(&self, text: &mut String, place: &Place<'_>) -> Result<(), String> {
        let mut found: Vec<(Range<usize>, &Change<'_>, &Spelling)> = Vec::new();
        for change in self.changes.iter().rev() {
            let may_quote = |spelling: &&Spelling| {
                text.contains(&spelling.old)
                    && change.times_given(place.message) <= place.repeats
                    && (spelling.old.chars().count() >= LONG || self.recorded.came_with(change.recorded, place.message))
            };
            for spelling in change.spellings.0.iter().filter(may_quote) {
                found.extend(places_of(text, &spelling.old).map(|at| (at, *change, spelling)));
            }
        }
        found.sort_by_key(|(at, change, _)| (Reverse(at.len()), !self.is_an_input(change)));
        let mut taken: Vec<(Range<usize>, &Change<'_>, &Spelling)> = Vec::new();
        for (at, change, spelling) in found {
            let unsure = || {
                let (id, old) = (change.recorded.id, text::excerpt(&spelling.old, 40));
                Err(format!("its request has `{old}`, and it cannot be told whether that is quoted from {id}"))
            };
            match taken.iter().find(|(other, ..)| other.start < at.end && at.start < other.end) {
                Some((other, _, rival)) if *other == at && rival.new != spelling.new && self.is_an_input(change) => {
                    return unsure();
                }
                Some(_) => continue,
                None if spelling.old == spelling.new
                    || at.len() == text.trim().len()
                    || spelling.old.chars().count() >= LONG => {}
                None => {
                    let is_tiny = spelling.old.len() < SHORTEST_WORD && spelling.is_text;
                    let is_again = taken.iter().any(|(.., other)| other.old == spelling.old);
                    let is_one_of_several = !spelling.new.is_empty()
                        && !spelling.old.contains(&spelling.new)
                        && places_of(text, &spelling.new).next().is_some();
                    if is_tiny || is_again || is_one_of_several {
                        return unsure();
                    }
                }
            }
            taken.push((at, change, spelling));
        }
        let is_json = !taken.is_empty() && nested::opened(&text.as_str().into()).is_some();
        taken.sort_by_key(|(at, ..)| Reverse(at.start));
        for (at, _, spelling) in taken.into_iter().filter(|(.., spelling)| spelling.old != spelling.new) {
            let is_in_a_string = text[..at.start].ends_with("\": \"")
                || text[..at.start].ends_with("\":\"")
                || is_json && text[..at.start].replace("\\\"", "").matches('"').count() % 2 == 1;
            text.replace_range(
                at,
                &if spelling.is_text && is_in_a_string { json::escaped(&spelling.new) } else { spelling.new.clone() },
            );
        }
        Ok(())
    }

    /// An app may have cut a reply short or reworded it. To send that as it is would hide the change.
    fn require_no_old_words(&self, protocol: &'static dyn Protocol, request: &Value) -> Result<(), String> {
        let inputs = || self.changes.iter().filter(|change| self.is_an_input(change));
        let mut sent = None;
        for change in inputs().filter(|it| it.old.text != it.new.text || it.old.calls != it.new.calls) {
            let mut only_old = phrases_of(&change.old.text, &change.old.calls);
            let given = change.call.messages.iter().map(|it| phrases_of(&it.text, &it.tool_calls));
            let known = HashSet::<u64>::from_iter(
                given.chain(self.changes.iter().map(|it| phrases_of(&it.new.text, &it.new.calls))).flatten(),
            );
            only_old.retain(|phrase| !known.contains(phrase));
            let after = sent.get_or_insert_with(|| protocol.split(request.clone()).1);
            let is_new = |(old, _): &(&std::sync::Arc<Message>, _)| change.times_given(old) == 0;
            let (mut left, mut is_placed) = (HashSet::new(), false);
            for (old, new) in self.receiver.1.messages.iter().zip(after.iter()).filter(is_new) {
                left.extend(phrases_of(&new.text, &new.tool_calls).intersection(&only_old).copied());
                is_placed |= !says_the_same(old, new);
            }
            let is_much = 2 * left.len() >= only_old.len();
            if !left.is_empty() && (!is_placed && (is_much || left.len() > 1) || is_much && left.len() > 2) {
                return Err(format!(
                    "its request has the old reply of {} in a form that only the app can make",
                    change.recorded.id
                ));
            }
        }
        Ok(())
    }
}
