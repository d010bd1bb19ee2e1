//! Google's own form of a schema, as JSON Schema.

use serde_json::{Map, Value, json};

use crate::base::text;

pub fn as_json_schema(schema: &Value) -> Value {
    let Some(fields) = schema.as_object() else { return schema.clone() };
    let kind = schema["type"].as_str().map(str::to_lowercase).filter(|kind| kind != "type_unspecified");
    let mut plain = Map::new();
    for (key, value) in fields.iter().filter(|(_, value)| !value.is_null()) {
        // The Python client writes some keys in snake case, and counts are strings in Google's JSON.
        let mut words = text::name_words(key);
        words.iter_mut().skip(1).filter_map(|word| word.get_mut(..1)).for_each(str::make_ascii_uppercase);
        let (key, count) = (words.concat(), value.as_str().and_then(|text| text.parse::<u64>().ok()));
        let value = match (key.as_str(), value) {
            ("properties", Value::Object(all)) => all.iter().map(|(name, it)| (name, as_json_schema(it))).collect(),
            ("anyOf", Value::Array(all)) => all.iter().map(as_json_schema).collect(),
            ("items" | "additionalProperties", _) => as_json_schema(value),
            ("type", _) if let Some(kind) = &kind => kind.as_str().into(),
            ("enum", _) if kind.as_ref().is_none_or(|kind| kind == "string") => value.clone(),
            ("required" | "description" | "pattern" | "minimum" | "maximum", _) => value.clone(),
            (key, _) if key.starts_with("min") || key.starts_with("max") => count.map_or(value.clone(), Value::from),
            _ => continue,
        };
        plain.insert(key, value);
    }
    let mut either = json!({"anyOf": [null, {"type": "null"}]});
    either["anyOf"][0] = plain.into();
    if schema["nullable"] == true { either } else { either["anyOf"][0].take() }
}
