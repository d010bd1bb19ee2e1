//! Chooses the payload in a reply. A wrong payload is the worst outcome, so doubt means none.

use std::collections::HashSet;
use std::ops::Range;

use serde_json::{Value, json};

use super::Schema;
use super::lenient::{Reading, Repairs};
use super::mention::is_mention;
use super::scan::{self, Candidate};
use crate::base::{json, text};

const REASONING: &str = "reasoning removed";

#[derive(Debug)]
pub struct Extracted {
    pub value: Value,
    pub span: Range<usize>,
    pub repairs: Repairs,
}

/// A plain-text reply, less any reasoning that it opens with.
pub fn text(raw: &str) -> Result<Extracted, String> {
    let opening = raw.trim_start();
    let (answer, repairs) = match scan::reasoning_block(opening)? {
        Some(length) => (opening[length..].trim_start(), vec![REASONING]),
        None => (raw, Vec::new()),
    };
    if answer.trim().is_empty() {
        return Err("the output holds no answer".into());
    }
    Ok(Extracted { value: json!({"text": answer}), span: raw.len() - answer.len()..raw.len(), repairs })
}

pub fn json(raw: &str, schema: &Schema) -> Result<Extracted, String> {
    let start = raw.len() - raw.trim_start().len();
    if !raw[start..].starts_with('{')
        && let Ok(value) = json::parse(raw)
    {
        let whole = unwrap(Extracted { value, span: start..raw.trim_end().len(), repairs: Vec::new() }, schema);
        return match &whole.value {
            value if value.is_object() || value.is_array() || schema.accepts(value) => Ok(whole),
            value => Err(format!("the output is {}, not a JSON object", json::kind(value))),
        };
    }
    let found = scan::scan(raw, schema.wants_list())?;
    let is_mentioned = |span: &Range<usize>| {
        let (before, after) = around(raw, span, &found.reasoning);
        is_mention(&before, &after)
    };
    let mut chosen = choose(raw, found.candidates, schema, is_mentioned)?;
    if is_fragment(raw, &chosen.span) {
        return Err("the object is only part of some broken JSON: a brace is missing or a quote is not escaped".into());
    } else if is_mentioned(&chosen.span) {
        let line = text::line_of(raw, chosen.span.start);
        return Err(format!(
            "the JSON on line {line} is only mentioned in a sentence, and not given as the answer; an answer stands \
             alone or after a colon"
        ));
    }
    let mut repairs = surroundings(raw, &chosen.span, &found.reasoning);
    repairs.append(&mut chosen.repairs);
    Ok(Extracted { repairs, ..chosen })
}

fn choose(
    raw: &str,
    candidates: Vec<Candidate>,
    schema: &Schema,
    is_mentioned: impl Fn(&Range<usize>) -> bool,
) -> Result<Extracted, String> {
    let (mut values, mut broken) = (Vec::<Extracted>::new(), Vec::new());
    for Candidate { span, reading } in candidates {
        match reading {
            Reading::Broken { why, template } => broken.push((span, why, template)),
            Reading::Value(value, repairs) => {
                let next = unwrap(Extracted { value, span, repairs }, schema);
                match values.iter_mut().find(|earlier| earlier.value == next.value) {
                    None => values.push(next),
                    Some(earlier) if is_mentioned(&earlier.span) => *earlier = next,
                    Some(_) => {}
                }
            }
        }
    }
    let invalid = |(span, why, _): &(Range<usize>, json::Invalid, bool)| {
        format!("invalid JSON on line {}: {}", text::line_of(raw, span.start) + why.line - 1, why.reason)
    };
    let total = values.len();
    if total > 1 {
        let unfit: Vec<Extracted> = values.extract_if(.., |candidate| !schema.accepts(&candidate.value)).collect();
        let [fitting] = &values[..] else {
            let fit = if values.is_empty() { "none fits".into() } else { format!("{} fit", values.len()) };
            return Err(format!(
                "the output holds {total} different JSON values, and {fit} the schema; one is expected"
            ));
        };
        if unfit.iter().any(|later| later.span.start > fitting.span.start && may_correct(&later.value, &fitting.value))
        {
            return Err("an object that fits the schema is followed by another version that does not".into());
        }
    }
    let Some(mut chosen) = values.pop() else {
        return Err(match broken.last() {
            Some(last) => invalid(last),
            None if raw.trim().is_empty() => "the output is empty".into(),
            None => "the answer holds no JSON object".into(),
        });
    };
    // The value that parses may be an example, and the broken one the real answer.
    let keys = || chosen.value.as_object().into_iter().flat_map(|map| map.keys()).take(32);
    let rival = |span: &Range<usize>| {
        !schema.accepts(&chosen.value)
            || keys().next().is_none()
            || keys().any(|key| raw[span.clone()].contains(key.as_str()))
    };
    if let Some(rival) = broken.iter().find(|(span, _, template)| !template && rival(span)) {
        return Err(invalid(rival));
    }
    if total > 1 {
        chosen.repairs.push("the one value that fits the schema chosen");
    }
    Ok(chosen)
}

/// Whether `later` has a field of `earlier`, and so may be the real answer and not an aside or an echo of the schema.
fn may_correct(later: &Value, earlier: &Value) -> bool {
    let keys = |value: &Value| -> HashSet<String> {
        value.as_object().into_iter().flatten().map(|(key, _)| key.to_lowercase()).collect()
    };
    let is_schema = later["type"] == "object" || later["properties"].is_object();
    !is_schema && !keys(later).is_disjoint(&keys(earlier))
}

/// Takes an object out of a string or a list of one, where the schema does not want the wrapper.
fn unwrap(mut found: Extracted, schema: &Schema) -> Extracted {
    let inner = match &found.value {
        Value::String(text) => json::parse(text).ok().map(|inner| (inner, "decoded from a string")),
        Value::Array(items) if items.len() == 1 && !schema.wants_list() => {
            items.first().map(|inner| (inner.clone(), "taken out of a list"))
        }
        _ => None,
    };
    if let Some((inner, repair)) = inner.filter(|(inner, _)| inner.is_object() && !schema.accepts(&found.value)) {
        found.value = inner;
        found.repairs.push(repair);
    }
    found
}

/// Whether the text on either side reads as more of the same JSON.
fn is_fragment(raw: &str, span: &Range<usize>) -> bool {
    let (before, after) = (&raw[..span.start], &raw[span.end..]);
    let next_member =
        after.trim_start().trim_start_matches(',').trim_start().strip_prefix('"').and_then(|key| key.split_once('"'));
    let until_next_object = after.split('{').next().unwrap_or_default();
    ["\"}", "'}"].iter().any(|end| until_next_object.contains(end))
        || before.trim_end().ends_with("\":") && after.trim_start().starts_with([',', '}'])
        || after.starts_with('"') && !before.ends_with('"')
        || next_member.is_some_and(|(_, rest)| rest.starts_with(':'))
}

/// The text before and after `span`, with a line break for each block of reasoning.
fn around(raw: &str, span: &Range<usize>, reasoning: &[Range<usize>]) -> (String, String) {
    let outside = |range: Range<usize>| -> String {
        let (mut kept, mut at) = (String::new(), range.start);
        for block in reasoning.iter().filter(|block| range.contains(&block.start)) {
            kept.extend([&raw[at..block.start], "\n"]);
            at = block.end;
        }
        kept + raw.get(at..range.end).unwrap_or_default()
    };
    (outside(0..span.start), outside(span.end..raw.len()))
}

/// Names what was dropped from around the payload.
fn surroundings(raw: &str, span: &Range<usize>, reasoning: &[Range<usize>]) -> Repairs {
    let (before, after) = around(raw, span, reasoning);
    let untagged = before.trim_end().trim_end_matches(|c: char| c.is_ascii_alphanumeric());
    let fenced = untagged.ends_with("```") || untagged.ends_with("~~~");
    let rest = match fenced {
        true => [untagged.trim_end_matches(['`', '~']), after.trim_start().trim_start_matches(['`', '~'])].concat(),
        false => [before.as_str(), &after].concat(),
    };
    let invisible = |c: char| matches!(c, '\u{feff}' | '\u{200b}'..='\u{200d}' | '\u{2060}');
    let named = [
        (!reasoning.is_empty(), REASONING),
        (fenced, "fence removed"),
        (rest.contains(|c: char| !c.is_whitespace() && !invisible(c)), "prose removed"),
        (rest.contains(invisible), "invisible characters removed"),
    ];
    named.into_iter().filter_map(|(applies, repair)| applies.then_some(repair)).collect()
}

#[cfg(test)]
#[path = "extract_tests.rs"]
mod tests;
