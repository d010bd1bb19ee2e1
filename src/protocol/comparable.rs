//! A request in the form in which a replay compares it: without what carries no meaning, and with the ids, dates and
//! times that may differ from run to run picked out.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value, json};

use super::credentials::remove_credentials;
use super::normalise::{IDS, INCIDENTAL, TOOL_DATA};
use super::request::{CONTEXT, KEPT_HISTORY};
use crate::base::{clock, json};

/// Stands around JSON that a request has inside a text.
const INNER_JSON: &str = "json";
const RESULT_IDS: [&str; 3] = ["tool_call_id", "tool_use_id", "call_id"];

/// A UUID, or a long run of letters and digits.
static MAYBE_AN_ID: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new("[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}|[[:alnum:]]{16,}").ok());

/// A part of a request that may differ between two runs that do the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Variable {
    /// Such as that of a tool call, in the protocol's own field.
    IdField,
    /// One that is known by its look, in a text or in data.
    Id,
    /// A date or a time.
    Moment,
}

/// `ignore` are patterns for what is left out of each text.
pub fn comparable(body: &Value, ignore: &[Regex]) -> Value {
    let mut body = body.clone();
    remove_credentials(&mut body);
    if let Some(fields) = body.as_object_mut() {
        fields.retain(|key, value| !INCIDENTAL.contains(&key.as_str()) && !value.is_null());
        for (key, value) in fields {
            leave_out(value, ignore);
            if CONTEXT.contains(&key.as_str()) { tidy_turns(value) } else { tidy_settings(key, value) }
        }
    }
    body.sort_all_objects();
    respell_numbers(&mut body);
    body
}

fn children(value: &mut Value) -> Vec<&mut Value> {
    match value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(fields) => fields.values_mut().collect(),
        _ => Vec::new(),
    }
}

fn leave_out(value: &mut Value, ignore: &[Regex]) {
    for pattern in ignore {
        if let Some(text) = value.as_str() {
            *value = pattern.replace_all(text, "<ignored>").into();
        }
    }
    children(value).into_iter().take_while(|_| !ignore.is_empty()).for_each(|child| leave_out(child, ignore));
}

/// `1.0` is `1`, and `1e-05` is `0.00001`.
fn respell_numbers(value: &mut Value) {
    if let Value::Number(number) = value {
        let written = number.to_string();
        let plain = number.as_f64().filter(|_| written.contains(['e', 'E'])).map_or(written, |it| it.to_string());
        let short = if plain.contains('.') { plain.trim_end_matches('0').trim_end_matches('.') } else { &plain };
        short.parse().into_iter().for_each(|respelled| *number = respelled);
    }
    children(value).into_iter().for_each(respell_numbers);
}

fn tidy_settings(key: &str, value: &mut Value) {
    let name =
        |it: &Value| json::plain(it.pointer("/function/name").or(it.get("name")).or(it.get("type")).unwrap_or(it));
    match value {
        Value::Array(items) => {
            items.iter_mut().for_each(|item| tidy_settings("", item));
            if ["tools", "required"].contains(&key) {
                items.sort_by_cached_key(name);
            }
        }
        Value::Object(fields) => fields.iter_mut().for_each(|(key, value)| tidy_settings(key, value)),
        _ => {}
    }
}

/// The id of the call that a message or a block is the result of.
fn answered(item: &Value) -> Option<&Value> {
    RESULT_IDS.iter().find_map(|key| item.get(key)).filter(|_| item.get("name").is_none() || item.get("role").is_some())
}

fn tidy_turns(turns: &mut Value) {
    let mut calls: Vec<Value> = Vec::new();
    let Some(turns) = turns.as_array_mut() else { return };
    for turn in turns.iter_mut() {
        let own = ["tool_calls", "content"].into_iter().flat_map(|key| json::items(&turn[key])).map(|call| &call["id"]);
        calls.extend(own.chain(turn.get("arguments").map(|_| &turn["call_id"])).filter(|id| id.is_string()).cloned());
        tidy_message(turn, false);
        turn.get_mut("content").and_then(Value::as_array_mut).into_iter().for_each(|it| order_results(it, &calls));
    }
    order_results(turns, &calls);
}

/// Results that stand side by side go in the order of their calls, or else in that of what they say.
fn order_results(items: &mut [Value], calls: &[Value]) {
    for results in
        items.chunk_by_mut(|one, next| answered(one).is_some() && answered(next).is_some()).filter(|it| it.len() > 1)
    {
        results.sort_by_cached_key(|result| {
            let mut said = json::sorted(result);
            map_variables(&mut said, Place::Turns, &mut |_, _| String::new());
            (calls.iter().rposition(|call| Some(call) == answered(result)), said.to_string())
        });
    }
}

fn tidy_message(value: &mut Value, is_in_result: bool) {
    let is_in_result = is_in_result || answered(value).is_some();
    let Value::Object(fields) = value else {
        return children(value).into_iter().for_each(|child| tidy_message(child, is_in_result));
    };
    // An item's own id says nothing where it has its content, and clients differ in sending it back.
    let has_no_use_for_id = fields.contains_key("call_id") || fields.contains_key("role");
    fields.retain(|key, value| !(value.is_null() || key == "id" && has_no_use_for_id));
    for (key, value) in fields.iter_mut().filter(|(key, _)| !TOOL_DATA.contains(&key.as_str())) {
        let may_be_json = key == "arguments" || is_in_result && ["content", "output", "text"].contains(&key.as_str());
        let text = value.as_str().filter(|text| may_be_json && text.trim_start().starts_with(['{', '[']));
        match text.and_then(|text| json::parse(text).ok()) {
            Some(inner) => *value = json!({INNER_JSON: inner}),
            None => tidy_message(value, is_in_result),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Top,
    Turns,
    /// A field named `id` is the app's own here.
    Data,
}

/// Longer runs of hexadecimal digits are digests, which change only with what they are of.
fn is_an_id(text: &str, found: regex::Match<'_>) -> bool {
    let (word, before) = (found.as_str(), &text[..found.start()]);
    let has = |class: fn(&u8) -> bool| word.bytes().any(|byte| class(&byte));
    let is_hex = word.len() <= 32 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
    let is_ulid = word.len() == 26 && word.starts_with('0') && !has(u8::is_ascii_lowercase);
    let is_prefixed =
        before.ends_with(['_', '-']) && word.len() <= 64 && word.bytes().filter(u8::is_ascii_digit).count() > 1;
    word.contains('-') || has(u8::is_ascii_digit) && has(u8::is_ascii_alphabetic) && (is_hex || is_ulid || is_prefixed)
}

fn map_text(text: &str, change: &mut dyn FnMut(Variable, &str) -> String) -> String {
    let ids = MAYBE_AN_ID.iter().flat_map(|pattern| pattern.find_iter(text)).filter(|found| is_an_id(text, *found));
    let mut all =
        Vec::from_iter(ids.map(|it| (Variable::Id, it)).chain(clock::moments(text).map(|it| (Variable::Moment, it))));
    all.sort_by_key(|(_, found)| found.start());
    let (mut changed, mut done) = (String::new(), 0);
    for (kind, found) in all {
        if let Some(between) = text.get(done..found.start()) {
            changed.extend([between, &change(kind, found.as_str())]);
            done = found.end();
        }
    }
    changed + &text[done..]
}

fn map_variables(value: &mut Value, place: Place, change: &mut dyn FnMut(Variable, &str) -> String) {
    match value {
        Value::String(text) => *text = map_text(text, change),
        Value::Number(number) if clock::moments(number.as_str()).any(|found| found.len() == number.as_str().len()) => {
            *value = json!({"number": change(Variable::Moment, number.as_str())});
        }
        Value::Array(items) => items.iter_mut().for_each(|item| map_variables(item, place, change)),
        Value::Object(fields) => map_fields(fields, place, change),
        _ => {}
    }
}

fn map_fields(fields: &mut Map<String, Value>, place: Place, change: &mut dyn FnMut(Variable, &str) -> String) {
    for (key, value) in fields {
        let key = key.as_str();
        let (is_an_id, inner) = match place {
            Place::Top if CONTEXT.contains(&key) || KEPT_HISTORY.contains(&key) => {
                (KEPT_HISTORY.contains(&key), Place::Turns)
            }
            Place::Turns if !TOOL_DATA.contains(&key) && key != INNER_JSON => (IDS.contains(&key), Place::Turns),
            _ => (false, Place::Data),
        };
        match value {
            Value::String(id) if is_an_id => *id = change(Variable::IdField, id),
            // The same model under another date is another model.
            _ if key == "model" && place == Place::Top => {}
            _ => map_variables(value, inner, change),
        }
    }
}

/// Puts what `change` gives in the place of each variable of a comparable request, in order.
pub fn with_variables(mut request: Value, mut change: impl FnMut(Variable, &str) -> String) -> Value {
    map_variables(&mut request, Place::Top, &mut change);
    request
}

/// The ids in a reply.
pub fn ids_in(mut reply: Value) -> Vec<(Variable, String)> {
    let mut ids = Vec::new();
    map_variables(&mut reply, Place::Turns, &mut |kind, found| {
        ids.extend((kind != Variable::Moment).then(|| (kind, found.to_owned())));
        String::new()
    });
    ids
}
