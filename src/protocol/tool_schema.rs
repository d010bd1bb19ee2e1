//! A tool's schema in a form that servers take. Arguments are always validated against the whole one.

use serde_json::{Map, Value, json};

use crate::base::json::{self, items};

/// OpenAI and Anthropic refuse these at the top of a schema.
const NOT_AT_THE_TOP: [&str; 7] = ["$schema", "anyOf", "oneOf", "allOf", "enum", "const", "not"];
/// How many references are written out, which also ends one that leads to itself.
const MOST_REFERENCES: usize = 64;

/// One object with `properties`, in which every array has `items`.
pub(super) fn accepted(schema: &Map<String, Value>) -> Value {
    let (root, mut fields) = (Value::from(schema.clone()), schema.clone());
    fields.retain(|key, _| !NOT_AT_THE_TOP.contains(&key.as_str()));
    fields.insert("type".into(), "object".into());
    let mut top = Value::from(fields);
    if !top["properties"].is_object() {
        top["properties"] = json!({});
    }
    for key in ["allOf", "anyOf", "oneOf"] {
        for branch in items(&root[key]).map(|branch| referred(branch, &root).unwrap_or(branch)) {
            for (name, property) in branch["properties"].as_object().into_iter().flatten() {
                let place = &mut top["properties"][name];
                *place = match place.take() {
                    Value::Null => property.clone(),
                    known if known == *property || key == "allOf" => known,
                    known => json!({"anyOf": [known, property]}),
                };
            }
            if key == "allOf" && branch["required"].is_array() {
                let more = items(&branch["required"]).filter(|name| !items(&top["required"]).any(|it| it == *name));
                top["required"] = items(&top["required"]).chain(more).cloned().collect();
            }
        }
    }
    give_items(&mut top);
    top
}

fn referred<'a>(schema: &Value, root: &'a Value) -> Option<&'a Value> {
    root.pointer(schema["$ref"].as_str()?.strip_prefix('#')?)
}

fn give_items(schema: &mut Value) {
    let is_an_array = json::one_or_more(&schema["type"]).iter().any(|kind| kind == "array");
    let Some(fields) = schema.as_object_mut() else { return };
    if is_an_array {
        fields.entry("items").or_insert(json!({}));
    }
    for (key, inner) in fields {
        match (key.as_str(), inner) {
            ("properties" | "$defs" | "definitions", Value::Object(all)) => all.values_mut().for_each(give_items),
            ("anyOf" | "oneOf" | "allOf" | "prefixItems", Value::Array(all)) => all.iter_mut().for_each(give_items),
            ("items" | "additionalProperties", inner) => give_items(inner),
            _ => {}
        }
    }
}

/// With only the keywords that every server knows, for one that has refused more.
pub(super) fn plain(schema: &Map<String, Value>) -> Value {
    let root = accepted(schema);
    plain_part(&root, &root, &mut 0)
}

fn plain_part(schema: &Value, root: &Value, references: &mut usize) -> Value {
    let choice = ["anyOf", "oneOf", "allOf"].iter().flat_map(|key| items(&schema[key])).find(|it| it["type"] != "null");
    let target = referred(schema, root).filter(|_| *references < MOST_REFERENCES);
    *references += usize::from(target.is_some());
    let mut plain = target.or(choice).map_or(json!({}), |inner| plain_part(inner, root, references));
    let kind = json::one_or_more(&schema["type"]).iter().find(|kind| *kind != "null");
    let words = schema.get("enum").cloned().or_else(|| Some(json!([schema.get("const")?])));
    let words = words.filter(|words| items(words).all(Value::is_string));
    json::extend(
        &mut plain,
        json::without_nulls(json!({"type": kind, "description": schema["description"], "enum": words})),
    );
    if let Some(all) = schema["properties"].as_object() {
        plain["properties"] = all.iter().map(|(name, it)| (name, plain_part(it, root, references))).collect();
        let is_listed = |name: &&Value| name.as_str().is_some_and(|name| all.contains_key(name));
        plain["required"] = items(&schema["required"]).filter(is_listed).cloned().collect();
    }
    if let Some(inner) = schema.get("items") {
        plain["items"] = plain_part(inner, root, references);
    }
    if plain["type"].is_null() {
        let is_an_object = plain["properties"].is_object() || schema["$ref"].is_string();
        plain["type"] = if is_an_object { "object" } else { "string" }.into();
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_choice_at_the_top_becomes_one_object() {
        let schema = json!({
            "$schema": "x",
            "oneOf": [{"$ref": "#/$defs/a"}, {"properties": {"by": {"const": "name"}, "tags": {"type": "array"}}}],
            "allOf": [{"properties": {"why": {"type": "string"}}, "required": ["why"]}],
            "$defs": {"a": {"properties": {"by": {"const": "id"}}, "required": ["by"]}},
        });
        let sent = accepted(schema.as_object().unwrap());
        let by = json!({"anyOf": [{"const": "id"}, {"const": "name"}]});
        let properties = json!({"why": {"type": "string"}, "by": by, "tags": {"type": "array", "items": {}}});
        assert_eq!(
            sent,
            json!({"$defs": schema["$defs"], "type": "object", "properties": properties, "required": ["why"]})
        );
    }

    #[test]
    fn a_plain_schema_has_no_reference_even_where_it_refers_to_itself() {
        let schema = json!({"properties": {
            "a": {"$ref": "#"}, "b": {"$ref": "#"},
            "n": {"anyOf": [{"type": "null"}, {"type": "integer", "exclusiveMinimum": 0}], "description": "How many"},
        }, "required": ["n", "gone"]});
        let sent = plain(schema.as_object().unwrap());
        assert_eq!(sent["properties"]["n"], json!({"type": "integer", "description": "How many"}));
        assert_eq!(sent["required"], json!(["n"]));
        assert!(!sent.to_string().contains("$ref"));
    }
}
