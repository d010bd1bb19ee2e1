//! A compiled JSON Schema: validation in plain words, and what it says about fields.

use jsonschema::error::{TypeKind, ValidationErrorKind as Kind};
use jsonschema::{ValidationError, Validator};
use serde_json::{Map, Value};

use super::{Check, Outcome, schema_work};
use crate::base::{json, text};

/// More than this would bury the first errors, on screen and in a retry's prompt.
const MOST_ERRORS: usize = 10;

pub struct Schema {
    pub source: Value,
    validator: Validator,
}

/// The field names that a schema declares at some place.
pub enum Fields<'a> {
    Any,
    Only(Vec<&'a str>),
}

/// What a schema says of one value, for whoever edits it.
#[derive(Clone, Default)]
pub struct FieldRule {
    /// The JSON types that it may have. Empty where any will do.
    pub types: Vec<String>,
    /// Its only values, where they are listed.
    pub choices: Vec<Value>,
    /// The fields that it may have.
    pub fields: Vec<String>,
    /// What to start from where it is missing.
    pub empty: Option<Value>,
}

impl Schema {
    /// On failure, gives the pointer to the part of the schema that is wrong, and why.
    pub fn compile(source: Value) -> Result<Self, (String, String)> {
        match jsonschema::options().offline().should_validate_formats(true).build(&source) {
            Ok(validator) => Ok(Self { source, validator }),
            Err(error) => {
                let reason = match error.kind() {
                    Kind::Referencing(_) => format!("a `$ref` or `$schema` must resolve within this schema: {error}"),
                    _ => error.to_string(),
                };
                Err((error.instance_path().as_str().to_owned(), text::excerpt(&reason, 200)))
            }
        }
    }

    pub fn accepts(&self, payload: &Value) -> bool {
        self.validator.is_valid(payload)
    }

    pub fn wants_list(&self) -> bool {
        self.type_at("") == Some("array")
    }

    pub fn check(&self, payload: &Value) -> Check {
        if self.accepts(payload) {
            return Check::plain(Check::SCHEMA, Outcome::Pass, None);
        } else if !schema_work::is_within_limit(&self.source, payload) {
            let why = format!(
                "the payload does not match the schema, and finding where would take more than the limit of {} steps, \
                 as it does where `anyOf` or `oneOf` refer to themselves and the payload is deeply nested",
                schema_work::MOST_STEPS
            );
            return Check::plain(Check::SCHEMA, Outcome::Fail, Some(why));
        }
        let mut errors = self.validator.iter_errors(payload);
        let (fields, mut details): (Vec<String>, Vec<String>) =
            errors.by_ref().take(MOST_ERRORS).map(|error| self.explain(&error)).unzip();
        if errors.next().is_some() {
            details.push("and more".into());
        }
        Check { fields, ..Check::plain(Check::SCHEMA, Outcome::Fail, Some(details.join("; "))) }
    }

    fn explain(&self, error: &ValidationError<'_>) -> (String, String) {
        let at = error.instance_path().as_str();
        let (pointer, fault) = match error.kind() {
            Kind::Required { property } => {
                (json::child(at, property.as_str().unwrap_or_default()), "is missing".into())
            }
            Kind::AdditionalProperties { unexpected } | Kind::UnevaluatedProperties { unexpected } => {
                let first = unexpected.first().map_or("", String::as_str);
                let others = unexpected.iter().skip(1).take(MOST_ERRORS).map(|name| format!(", nor is {name}"));
                (json::child(at, first), format!("is not a field of the schema{}", others.collect::<String>()))
            }
            Kind::Type { kind: TypeKind::Single(wanted) } => {
                (at.to_owned(), format!("must be of type {wanted}, not {}", json::kind(error.instance())))
            }
            _ => {
                let value = text::excerpt(&error.instance().to_string(), 40);
                (at.to_owned(), format!("is wrong: {}", error.masked_with(value)))
            }
        };
        let detail = text::excerpt(&format!("{} {fault}", json::dotted(&pointer)), 300);
        (pointer, detail)
    }

    /// The `type` that the schema gives to the value at `pointer`.
    fn type_at(&self, pointer: &str) -> Option<&str> {
        self.parts_at(&json::keys(pointer)).iter().find_map(|part| part.get("type")?.as_str())
    }

    pub fn rule_at(&self, pointer: &str) -> FieldRule {
        let parts = self.parts_at(&json::keys(pointer));
        let all = |word: &'static str| parts.iter().rev().filter_map(move |part| part.get(word));
        let types: Vec<String> = all("type").flat_map(json::one_or_more).map(json::plain).collect();
        let choices: Vec<Value> = all("enum").flat_map(json::items).chain(all("const")).cloned().collect();
        let fields: Vec<String> = all("properties").filter_map(Value::as_object).flat_map(Map::keys).cloned().collect();
        let required = |key: &Value| {
            let key = json::plain(key);
            let empty = self.rule_at(&json::child(pointer, &key)).empty.unwrap_or_else(|| "".into());
            (key, empty)
        };
        let empty = types.iter().find(|it| *it != "null").map(|kind| match kind.as_str() {
            "array" => Value::Array(Vec::new()),
            // A schema may refer to itself.
            "object" if pointer.matches('/').count() > 4 => Value::Object(Map::new()),
            "object" => all("required").flat_map(json::items).map(required).collect(),
            "number" | "integer" => 0.into(),
            "boolean" => false.into(),
            _ => "".into(),
        });
        FieldRule { empty: choices.first().cloned().or(empty), types, choices, fields }
    }

    /// The fields of the object that `path` leads to.
    pub fn fields(&self, path: &[String]) -> Fields<'_> {
        let parts = self.parts_at(path);
        let open = |part: &&Value| {
            part.get("patternProperties").is_some()
                || part.get("additionalProperties").is_some_and(|more| more != false)
        };
        let declared = parts.iter().filter_map(|part| part.get("properties")?.as_object()).flat_map(|map| map.keys());
        let mut names: Vec<&str> = declared.map(String::as_str).collect();
        if names.is_empty() || parts.iter().any(open) {
            return Fields::Any;
        }
        for required in parts.iter().filter_map(|part| part.get("required")?.as_array()).flatten() {
            names.extend(required.as_str().filter(|name| !names.contains(name)));
        }
        Fields::Only(names)
    }

    /// Every subschema that may describe the value at `path`, through references and alternatives.
    fn parts_at(&self, path: &[String]) -> Vec<&Value> {
        path.iter().fold(self.expand(vec![&self.source]), |parts, key| {
            let inner = parts.iter().filter_map(|part| match key.parse::<usize>() {
                Ok(_) if part.get("items").is_some() => part.get("items"),
                _ => part.get("properties")?.get(key),
            });
            self.expand(inner.collect())
        })
    }

    fn expand<'a>(&'a self, mut queue: Vec<&'a Value>) -> Vec<&'a Value> {
        let mut parts: Vec<&Value> = Vec::new();
        while let Some(part) = queue.pop() {
            if parts.iter().any(|seen| std::ptr::eq(*seen, part)) {
                continue;
            }
            parts.push(part);
            let target = part.get("$ref").and_then(Value::as_str).and_then(|uri| uri.strip_prefix('#'));
            queue.extend(target.and_then(|pointer| self.source.pointer(pointer)));
            queue.extend(["allOf", "anyOf", "oneOf"].iter().filter_map(|word| part.get(word)?.as_array()).flatten());
            queue.extend(["then", "else"].iter().filter_map(|word| part.get(word)));
        }
        parts
    }
}
