//! The first words of what an agent said, for a row of a list.

use serde_json::Value;

use crate::base::{field_edit, json, media, text};
use crate::handoff::Check;
use crate::session::{Handoff, Origin, Run};

/// Only so much of a payload is looked at, so that the cost does not grow with it.
const HEAD: usize = 4096;
const LONGEST: usize = 120;

pub fn first_words(handoff: &Handoff) -> String {
    let reply = handoff.answer.as_ref().map(|call| &call.reply);
    match (&handoff.payload, reply) {
        (_, Some(reply)) if reply.text.trim().is_empty() && !reply.tool_calls.is_empty() && handoff.by.is_none() => {
            let names = Vec::from_iter(reply.tool_calls.iter().map(|call| call.name.as_str()));
            let given = Some(first_words_of_json(&reply.tool_calls[0].arguments))
                .filter(|it| names.len() == 1 && !it.is_empty());
            text::excerpt(
                &format!("calls {}{}", names.join(", "), given.map(|it| format!(" ({it})")).unwrap_or_default()),
                LONGEST,
            )
        }
        // What Baton has filled in stands first in the payload.
        (Some(_), Some(reply))
            if handoff.span.is_some() && handoff.checks.iter().any(|it| it.name == Check::FILLED) =>
        {
            first_words_of_text(handoff.span.clone().and_then(|span| reply.text.get(span)).unwrap_or_default())
        }
        (Some(payload), _) => first_words_of_json(payload),
        (None, Some(reply))
            if let Some(error) =
                handoff.answer.as_ref().and_then(|it| it.error()).filter(|_| reply.text.is_empty()) =>
        {
            first_words_of_text(&error.message)
        }
        (None, reply) => first_words_of_text(reply.map_or("", |reply| &reply.text)),
    }
}

/// `severity, actions`: what an edit has changed, which tells it from the edits beside it better than its words do.
pub fn changed_fields(run: &Run, edit: &Handoff) -> Option<String> {
    let is_small = edit.origin == Origin::Edit && edit.payload.as_ref()?.len() < 16 * HEAD;
    let [old, new] = [&**run.handoffs.get(&edit.slot.replaces.filter(|_| is_small)?)?, edit].map(|it| it.value());
    let old = old.filter(Value::is_object)?;
    let new = new.filter(|new| new.as_object().is_some_and(|fields| fields.len() > 1))?;
    let changed = field_edit::touched(&old, &new);
    Some(text::excerpt(&format!("changed {}", text::join(changed, ", ")), LONGEST))
}

pub fn first_words_of_value(value: &Value) -> String {
    fn shortened(value: &Value, depth: usize) -> Value {
        match value {
            Value::String(text) => head(text).into(),
            Value::Array(items) => items.iter().take(depth).map(|item| shortened(item, depth - 1)).collect(),
            Value::Object(fields) => {
                fields.iter().take(depth * 2).map(|(name, it)| (name.clone(), shortened(it, depth - 1))).collect()
            }
            other => other.clone(),
        }
    }
    first_words_of_json(&shortened(value, 3).to_string())
}

pub fn first_words_of_text(text: &str) -> String {
    if text.trim_start().starts_with(['{', '[']) && head(text).contains('"') {
        first_words_of_json(text)
    } else {
        plain(head(text))
    }
}

/// The first string that reads as a phrase, since ids and flags say little. With none, the fields themselves.
fn first_words_of_json(payload: &str) -> String {
    let (mut rest, mut values) = (head(payload), Vec::new());
    while let Some((_, inside)) = rest.split_once('"') {
        let mut is_escaped = false;
        let closes = |c: char| {
            let closes = c == '"' && !is_escaped;
            is_escaped = c == '\\' && !is_escaped;
            closes
        };
        // A string that is cut off ends at its last whole word, and so not inside an escape.
        let end = inside.find(closes).or_else(|| inside.rfind(' ')).unwrap_or(0);
        rest = inside.get(end + 1..).unwrap_or_default();
        if !rest.starts_with(':') {
            values.extend(json::parse(&format!("\"{}\"", &inside[..end])).ok().map(|value| json::plain(&value)));
        }
    }
    let is_only_text = payload.starts_with("{\"text\":") && values.len() == 1;
    match values.iter().find(|value| is_only_text || value.trim().contains(char::is_whitespace)) {
        Some(phrase) => first_words_of_text(phrase),
        None => plain(&head(payload).replace(['{', '}', '[', ']', '"'], "").replace(':', ": ").replace(',', ", ")),
    }
}

fn head(text: &str) -> &str {
    &text[..text.floor_char_boundary(HEAD)]
}

fn plain(words: &str) -> String {
    text::excerpt(media::labelled(words).replace("**", "").trim_start_matches(['#', ' ', '\n']), LONGEST)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_phrase_goes_before_ids_and_flags() {
        for (payload, words) in [
            (r##"{"id":"a1","two words":1,"body":"# The \"pool\"\nwas **empty**"}"##, "The \"pool\" was empty"),
            (r#"{"approved":true,"risk":"low"}"#, "approved: true, risk: low"),
            (r#"{"text":"Yes"}"#, "Yes"),
        ] {
            assert_eq!(first_words_of_json(payload), words);
        }
        assert!(first_words_of_json(&format!(r#"{{"a":"{}"}}"#, "long \\n".repeat(9000))).starts_with("long long"));
    }
}
