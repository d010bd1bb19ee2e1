//! Reads a contract's schema, inline or from a file, and finds the slips that JSON Schema itself ignores.

use serde_json::Value;

use super::source::Files;
use crate::base::toml_tree::{Mistake, Node};
use crate::base::{Error, json, text};
use crate::handoff::Schema;

const TYPES: [&str; 7] = ["object", "array", "string", "number", "integer", "boolean", "null"];
const HOLDS_NAMED_SCHEMAS: &str = "properties patternProperties $defs definitions dependentSchemas";
const HOLDS_SCHEMAS: &str = "items prefixItems additionalItems additionalProperties unevaluatedItems \
    unevaluatedProperties propertyNames contains allOf anyOf oneOf not if then else";
const OTHER_KEYWORDS: &str = "type required enum const format pattern minimum maximum exclusiveMinimum exclusiveMaximum \
    multipleOf minLength maxLength minItems maxItems uniqueItems minContains maxContains minProperties maxProperties \
    dependentRequired dependencies title description default examples example deprecated readOnly writeOnly \
    contentEncoding contentMediaType $schema $id id $ref $anchor $comment";

/// A mistake, and the pointer to where it is in the schema.
type Fault = (String, Error);

pub fn read(node: Node<'_>, files: &mut Files<'_>) -> Option<Schema> {
    let Some(name) = node.as_str() else {
        let place = |pointer: &str| json::keys(pointer).iter().fold(node, |node, key| node.get(key).unwrap_or(node));
        return compile(node.json(), |(pointer, error)| place(&pointer).report(error));
    };
    let (text, label) = (files.text(name).map_err(|error| node.report(error)).ok()?, files.label(name));
    let report = |offset: usize, error: Error| node.note(|| Mistake::new(&label, &text, offset, error));
    let source = json::parse(&text)
        .map_err(|invalid| {
            report(invalid.offset, Error::new(format!("this schema is not valid JSON: {}", invalid.reason)))
        })
        .ok()?;
    let positions = json::Positions::of(&text)?;
    compile(source, |(pointer, error)| report(positions.find(&pointer).map_or(0, |span| span.start), error))
}

fn compile(source: Value, report: impl Fn(Fault)) -> Option<Schema> {
    let mut faults = Vec::new();
    find_slips(&source, "", &mut faults);
    if !faults.is_empty() {
        faults.into_iter().for_each(report);
        return None;
    }
    Schema::compile(source).map_err(|(pointer, why)| report((pointer, Error::new(format!("bad schema: {why}"))))).ok()
}

/// A validator skips a keyword that it does not know, so a misspelt one would silently check nothing.
fn find_slips(schema: &Value, at: &str, faults: &mut Vec<Fault>) {
    let keywords: Vec<&str> =
        [HOLDS_NAMED_SCHEMAS, HOLDS_SCHEMAS, OTHER_KEYWORDS].iter().flat_map(|list| list.split_whitespace()).collect();
    for (key, value) in schema.as_object().into_iter().flatten() {
        let here = json::child(at, key);
        let listed = |list: &str| text::is_among(list, key);
        let mut unknown = |what: &str, wrong: &str, valid: &[&str]| {
            let error = Error::new(format!("bad schema: unknown {what} `{wrong}`"));
            faults.push((here.clone(), error.hint(text::suggest(wrong, valid.to_vec()))));
        };
        let words = || json::one_or_more(value).iter().filter_map(Value::as_str);
        if key == "type" {
            words().filter(|name| !TYPES.contains(name)).for_each(|name| unknown("type", name, &TYPES));
        } else if key == "required" {
            let declared = schema.get("properties").and_then(Value::as_object).into_iter().flatten();
            let declared: Vec<&str> = declared.map(|(name, _)| name.as_str()).collect();
            let closed = schema.get("additionalProperties") == Some(&Value::Bool(false))
                && schema.get("patternProperties").is_none();
            let optional: Vec<&str> =
                declared.iter().copied().filter(|name| words().all(|required| required != *name)).collect();
            let wrong = |name: &&str| !declared.contains(name) && (closed || is_slip(name, &optional));
            words().filter(wrong).for_each(|name| unknown("required field", name, &declared));
        } else if listed(HOLDS_NAMED_SCHEMAS) {
            for (name, inner) in value.as_object().into_iter().flatten() {
                find_slips(inner, &json::child(&here, name), faults);
            }
        } else if listed(HOLDS_SCHEMAS) {
            find_slips(value, &here, faults);
            for (index, inner) in json::items(value).enumerate() {
                find_slips(inner, &format!("{here}/{index}"), faults);
            }
        } else if !listed(OTHER_KEYWORDS) && !key.starts_with("x-") && is_slip(key, &keywords) {
            unknown("keyword", key, &keywords);
        }
    }
}

fn is_slip(word: &str, valid: &[&str]) -> bool {
    text::nearest(word, valid).is_some_and(|(_, edits)| edits <= (word.len() / 4).min(2))
}
