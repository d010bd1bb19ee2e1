//! Cuts a schema down to what a server accepts. Replies are always validated against the whole one.

use serde_json::{Map, Value, json};

use crate::base::json;
use crate::base::text::is_among;

const SHAPE: &str =
    "type properties required additionalProperties items enum anyOf $ref $defs title description format";
const FORMATS: &str = "date-time time date duration email hostname ipv4 ipv6 uuid";

/// How a server takes a schema.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    OpenAi,
    Anthropic,
    Gemini,
    /// Any JSON Schema.
    Full,
    /// It can be asked for JSON, but not for a shape.
    JsonOnly,
    Off,
}

pub const DIALECTS: [(&str, Dialect); 6] = [
    ("openai", Dialect::OpenAi),
    ("anthropic", Dialect::Anthropic),
    ("gemini", Dialect::Gemini),
    ("full", Dialect::Full),
    ("json", Dialect::JsonOnly),
    ("off", Dialect::Off),
];

/// The response format to ask for.
#[derive(Debug, PartialEq)]
pub enum Format {
    Schema { schema: Value, strict: bool },
    AnyJson,
}

/// `None` where the server cannot be told this shape.
pub fn format_for(dialect: Dialect, schema: &Value) -> Option<Format> {
    let is_object = schema["type"] == "object";
    let cut = || SchemaTrimmer { dialect, root: schema }.cut(schema);
    match dialect {
        Dialect::Off => None,
        Dialect::Full => schema.is_object().then(|| Format::Schema { schema: schema.clone(), strict: false }),
        Dialect::Gemini => cut().map(|schema| Format::Schema { schema, strict: false }),
        _ if !is_object => None,
        Dialect::JsonOnly => Some(Format::AnyJson),
        Dialect::Anthropic => cut().map(|schema| Format::Schema { schema, strict: true }),
        // Making optional fields nullable would get nulls that the contract rejects, so such a schema
        // goes as a guide and not as a constraint.
        Dialect::OpenAi => Some(match cut() {
            Some(schema) => Format::Schema { schema, strict: true },
            None => Format::Schema { schema: schema.clone(), strict: false },
        }),
    }
}

struct SchemaTrimmer<'a> {
    dialect: Dialect,
    root: &'a Value,
}

impl SchemaTrimmer<'_> {
    /// The bounds that the server enforces. The rest are dropped, which only widens the schema.
    fn bounds(&self) -> &'static str {
        match self.dialect {
            Dialect::OpenAi => {
                "const pattern minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minItems maxItems"
            }
            Dialect::Anthropic => "const minItems",
            _ => "minimum maximum minItems maxItems",
        }
    }

    /// `None` where the server's subset would forbid something that a valid payload needs.
    fn cut(&self, schema: &Value) -> Option<Value> {
        let (source, closes) = (schema.as_object()?, self.dialect != Dialect::Gemini);
        let mut kept = Map::new();
        for (key, value) in source {
            let (key, value) = match (key.as_str(), value) {
                ("properties" | "$defs" | "definitions", Value::Object(members)) => {
                    let members = members.iter().map(|(name, member)| Some((name.clone(), self.cut(member)?)));
                    (if key == "properties" { "properties" } else { "$defs" }, members.collect::<Option<_>>()?)
                }
                ("anyOf" | "oneOf", Value::Array(options)) if !source.contains_key("type") => {
                    ("anyOf", options.iter().map(|option| self.cut(option)).collect::<Option<_>>()?)
                }
                ("items", _) | ("additionalProperties", Value::Object(_)) => (key.as_str(), self.cut(value)?),
                ("$ref", Value::String(target)) => ("$ref", self.reference(target)?),
                ("allOf" | "patternProperties" | "prefixItems" | "then" | "else" | "dependentSchemas", _) => {
                    return None;
                }
                ("anyOf" | "oneOf", _) if value.to_string().contains("\"properties\"") => return None,
                ("anyOf", _) => continue,
                ("format", _) if !is_among(FORMATS, value.as_str()?) => continue,
                ("enum", Value::Array(options))
                    if options.iter().any(|option| option.is_object() || option.is_array()) =>
                {
                    return None;
                }
                ("const", _) if !closes => ("enum", json!([value])),
                ("minItems", _) if self.dialect == Dialect::Anthropic => ("minItems", value.as_u64()?.min(1).into()),
                (key, _) if is_among(SHAPE, key) || is_among(self.bounds(), key) => (key, value.clone()),
                _ => continue,
            };
            kept.insert(key.to_owned(), value);
        }
        if kept.contains_key("$ref") {
            kept.retain(|key, _| key == "$ref" || key == "$defs");
        } else if closes {
            self.close(&mut kept)?;
        }
        Some(kept.into())
    }

    /// These servers want every value to have a type, and every object to list all of its fields.
    fn close(&self, schema: &mut Map<String, Value>) -> Option<()> {
        let mut choices =
            schema.get("enum").and_then(Value::as_array).into_iter().flatten().chain(schema.get("const")).peekable();
        if !schema.contains_key("type") && choices.peek().is_some() && choices.all(Value::is_string) {
            schema.insert("type".into(), "string".into());
        }
        let Some(kind) = schema.get("type") else { return schema.contains_key("anyOf").then_some(()) };
        let is = |name: &str| json::one_or_more(kind).iter().any(|kind| kind == name);
        if is("array") && !schema.contains_key("items") {
            return None;
        }
        if is("object") {
            let fields = schema.get("properties")?.as_object().filter(|fields| !fields.is_empty())?;
            let required = schema.get("required").and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
            let all_declared = required.iter().all(|name| name.as_str().is_some_and(|name| fields.contains_key(name)));
            let optional_allowed = self.dialect == Dialect::Anthropic || required.len() == fields.len();
            if !all_declared
                || !optional_allowed
                || schema.get("additionalProperties").is_some_and(|more| more != false)
            {
                return None;
            }
            schema.insert("additionalProperties".into(), false.into());
        }
        Some(())
    }

    fn reference(&self, target: &str) -> Option<Value> {
        let is_top_level = ["#/$defs/", "#/definitions/"]
            .iter()
            .any(|place| target.strip_prefix(place).is_some_and(|name| !name.contains('/')));
        let allowed =
            (is_top_level || target == "#") && (self.dialect == Dialect::OpenAi || !self.is_recursive(target));
        allowed.then(|| target.replacen("#/definitions/", "#/$defs/", 1).into())
    }

    fn is_recursive(&self, target: &str) -> bool {
        let resolve = |target: &str| self.root.pointer(target.trim_start_matches('#'));
        let (mut queue, mut seen): (Vec<&Value>, _) = (resolve(target).into_iter().collect(), Vec::new());
        while let Some(value) = queue.pop() {
            match value["$ref"].as_str() {
                Some(next) if next == target => return true,
                Some(next) if !seen.contains(&next) => {
                    seen.push(next);
                    queue.extend(resolve(next));
                }
                _ => {}
            }
            queue.extend(json::items(value).chain(value.as_object().into_iter().flat_map(Map::values)));
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_field(field: Value) -> Value {
        json!({"$schema": "x", "type": "object", "required": ["minLength"], "properties": {"minLength": field}})
    }

    /// The field as it is sent, where the schema is sent as a constraint.
    fn sent(dialect: Dialect, field: Value) -> Option<Value> {
        match format_for(dialect, &with_field(field))? {
            Format::Schema { schema, strict } if strict || dialect == Dialect::Gemini => {
                assert_eq!(schema["additionalProperties"] == false, strict);
                assert_eq!(schema["$schema"], Value::Null);
                Some(schema["properties"]["minLength"].clone())
            }
            _ => None,
        }
    }

    #[test]
    fn each_server_gets_only_the_keywords_that_it_takes() {
        let field = json!({"type": "array", "minItems": 2, "uniqueItems": true,
            "items": {"oneOf": [{"const": "a"}, {"type": "string", "minLength": 3, "pattern": "^b", "format": "uri"}]}});
        let list = |least: u8, first: Value, second: Value| json!({"type": "array", "minItems": least, "items": {"anyOf": [first, second]}});
        let constant = json!({"const": "a", "type": "string"});
        assert_eq!(
            sent(Dialect::OpenAi, field.clone()),
            Some(list(2, constant.clone(), json!({"type": "string", "pattern": "^b"})))
        );
        assert_eq!(sent(Dialect::Anthropic, field.clone()), Some(list(1, constant, json!({"type": "string"}))));
        assert_eq!(sent(Dialect::Gemini, field), Some(list(2, json!({"enum": ["a"]}), json!({"type": "string"}))));
    }

    #[test]
    fn a_schema_is_never_closed_over_what_a_valid_payload_needs() {
        for field in [
            json!({}),
            json!({"type": "object"}),
            json!({"type": "object", "required": ["b"], "properties": {"a": {"type": "string"}}}),
            json!({"type": "object", "properties": {"a": {"type": "string"}}, "additionalProperties": true}),
            json!({"allOf": [{"type": "string"}]}),
        ] {
            assert_eq!(sent(Dialect::OpenAi, field.clone()), None);
            assert_eq!(sent(Dialect::Anthropic, field), None);
        }
    }

    #[test]
    fn optional_fields_and_recursion_each_suit_one_server() {
        let any = json!({"type": "object"});
        assert_eq!(format_for(Dialect::OpenAi, &any), Some(Format::Schema { schema: any, strict: false }));
        let optional = json!({"type": "object", "properties": {"a": {"type": "string"}}});
        let loose = with_field(optional.clone());
        assert_eq!(format_for(Dialect::OpenAi, &loose), Some(Format::Schema { schema: loose, strict: false }));
        assert_eq!(sent(Dialect::Anthropic, optional).unwrap()["additionalProperties"], false);

        let recursive = json!({"type": "array", "items": {"$ref": "#", "description": "more"}});
        assert_eq!(sent(Dialect::OpenAi, recursive.clone()).unwrap()["items"], json!({"$ref": "#"}));
        assert_eq!(sent(Dialect::Anthropic, recursive), None);
    }

    #[test]
    fn a_list_is_asked_for_only_where_the_root_may_be_one() {
        let list = json!({"type": "array", "items": {"type": "string"}});
        let asked = [Dialect::OpenAi, Dialect::Anthropic, Dialect::JsonOnly, Dialect::Gemini, Dialect::Full]
            .map(|dialect| format_for(dialect, &list).is_some());
        assert_eq!(asked, [false, false, false, true, true]);
    }
}
