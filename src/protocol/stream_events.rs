//! The events of a stream, kept for a replay where the whole reply does not say all that they did.

use std::collections::HashSet;

use serde_json::Value;

use crate::base::{json, text};

/// Below a `delta`, these come in pieces.
const PIECES: &str =
    "delta content text thinking reasoning reasoning_content refusal arguments partial_json summary transcript";
/// These are counts, times and padding, of which the latest will do.
const RUNNING: &str = "sequence_number obfuscation p created usage timings";

fn is_piece(key: &str, is_in_delta: bool) -> bool {
    (is_in_delta || key == "delta") && text::is_among(PIECES, key)
}

/// Whether two events differ only in their pieces of text.
fn goes_on(last: &Value, next: &Value, key: &str, is_in_delta: bool) -> bool {
    let is_in_delta_now = is_in_delta || key == "delta";
    match (last, next) {
        (Value::String(_), Value::String(_)) if is_piece(key, is_in_delta) => true,
        (Value::Object(last), Value::Object(next)) => {
            let is_alike = |(key, next): (&String, &Value)| {
                last.get(key)
                    .is_some_and(|last| text::is_among(RUNNING, key) || goes_on(last, next, key, is_in_delta_now))
            };
            last.len() == next.len() && next.iter().all(is_alike)
        }
        (Value::Array(last), Value::Array(next)) => {
            last.len() == next.len()
                && last.iter().zip(next).all(|(last, next)| goes_on(last, next, "", is_in_delta_now))
        }
        _ => last == next,
    }
}

fn join(last: &mut Value, next: &Value, key: &str, is_in_delta: bool) {
    let is_in_delta_now = is_in_delta || key == "delta";
    match (last, next) {
        (last, _) if text::is_among(RUNNING, key) => *last = next.clone(),
        (Value::String(text), Value::String(more)) if is_piece(key, is_in_delta) => text.push_str(more),
        (Value::Object(fields), _) => {
            fields.iter_mut().for_each(|(key, last)| join(last, &next[key], key, is_in_delta_now))
        }
        (Value::Array(items), Value::Array(next)) => {
            items.iter_mut().zip(next).for_each(|(last, next)| join(last, next, "", is_in_delta_now));
        }
        _ => {}
    }
}

/// Adds an event, as more of the last one if only its text differs.
pub fn add_event(events: &mut Vec<Value>, event: &Value) {
    match events.last_mut().filter(|last| goes_on(last, event, "", false)) {
        Some(last) => join(last, event, "", false),
        None => events.push(event.clone()),
    }
}

/// Each field of each kind of event, with its value where that does not depend on how the stream is cut.
fn facts(events: &[Value]) -> HashSet<String> {
    let mut facts = HashSet::new();
    for event in events {
        for (pointer, value) in json::leaves(event).into_iter().filter(|(_, value)| !value.is_null()) {
            let keys = Vec::from_iter(pointer.split('/').filter(|key| key.parse::<usize>().is_err()));
            let last = keys.last().copied().unwrap_or_default();
            let varies = is_piece(last, keys.contains(&"delta")) || keys.iter().any(|key| text::is_among(RUNNING, key));
            let is_empty = value == "" || value.as_array().is_some_and(Vec::is_empty) || last == "obfuscation";
            let value = if varies { &Value::Null } else { value };
            facts.extend((!is_empty).then(|| format!("{} {} {value}", event["type"], keys.join("/"))));
        }
    }
    facts
}

pub fn says_more(events: &[Value], than: &[Value]) -> bool {
    !facts(events).is_subset(&facts(than))
}
