//! An edit of one field of a payload. The other fields stay exactly as they are.

use serde_json::Value;

use crate::base::json::{self, Invalid};
use crate::base::nested::{self, Change};
use crate::base::{Error, Result, text};
use crate::handoff::FieldRule;
use crate::tui::workbench::intent::FieldAction;

#[derive(PartialEq)]
pub enum Kind {
    Text,
    Number {
        is_whole: bool,
    },
    Choice(Vec<Value>),
    Json,
    /// There is nothing to type. With what the edit does.
    Fixed(String),
}

pub struct Field {
    /// The payload, which has the field unless that is removed.
    payload: Value,
    pub pointer: String,
    pub kind: Kind,
    /// What the editor opens with.
    pub text: String,
    /// Whether the value that it has is of a type that is allowed, such as a null where text may stand.
    is_allowed: bool,
    /// Whether the schema lets it be null.
    pub is_nullable: bool,
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

impl Field {
    /// `rule` gives what the schema says of the value at a pointer.
    pub fn open(mut payload: Value, action: &FieldAction, rule: &dyn Fn(&str) -> FieldRule) -> Result<Self> {
        let (FieldAction::Edit(pointer, _)
        | FieldAction::Mend(pointer)
        | FieldAction::Add(pointer)
        | FieldAction::Remove(pointer)
        | FieldAction::Null(pointer)) = action;
        let (pointer, nowhere) = (pointer.clone(), || {
            Error::new(format!("there is no {}", json::dotted(pointer))).hint("e edits the whole payload.")
        });
        if let FieldAction::Remove(_) | FieldAction::Null(_) = action {
            let old =
                nested::get(&payload, &pointer).map(|old| text::excerpt(&json::plain(&old), 60)).ok_or_else(nowhere)?;
            let (change, does) = match action {
                FieldAction::Null(_) => (Change::Set(Value::Null), "will be null"),
                _ => (Change::Remove, "will be removed"),
            };
            nested::change(&mut payload, &pointer, change).ok_or_else(nowhere)?;
            let kind = Kind::Fixed(format!("{} {does}. It is now: {old}", json::dotted(&pointer)));
            return Ok(Self { payload, pointer, kind, text: String::new(), is_allowed: false, is_nullable: false });
        }
        let is_new = matches!(action, FieldAction::Add(_)) || nested::get(&payload, &pointer).is_none();
        if is_new {
            add(&mut payload, &pointer, rule).ok_or_else(nowhere)?;
        }
        let value = nested::get(&payload, &pointer).ok_or_else(nowhere)?.into_owned();
        // What is wrong with a list is mended in its last item, and a new one needs a first.
        if let Some(items) = value.as_array().filter(|_| is_new || matches!(action, FieldAction::Mend(_)))
            && rule(&pointer).types.iter().all(|it| it == "array" || it == "null")
            && items.last().is_none_or(|last| !last.is_array() && !last.is_object())
        {
            let last = format!("{pointer}/{}", items.len().saturating_sub(1));
            return Self::open(payload, &FieldAction::Edit(last, None), rule);
        }
        let FieldRule { types, mut choices, .. } = rule(&pointer);
        let is_nullable = types.iter().any(|name| name == "null");
        choices.extend((is_nullable && !choices.is_empty() && !choices.contains(&Value::Null)).then_some(Value::Null));
        let fits = |name: &str| name == type_of(&value) || name == "integer" && value.is_number();
        let own = types.iter().map(String::as_str).find(|name| fits(name) && *name != "null");
        let kind =
            match own.or(types.iter().map(String::as_str).find(|name| *name != "null")).unwrap_or(type_of(&value)) {
                _ if !choices.is_empty() => Kind::Choice(choices),
                "string" => Kind::Text,
                "number" | "integer" => {
                    Kind::Number { is_whole: !types.is_empty() && !types.iter().any(|it| it == "number") }
                }
                "boolean" => Kind::Choice(vec![true.into(), false.into()]),
                _ => Kind::Json,
            };
        let text = match kind {
            Kind::Json => json::escape_hidden(&json::pretty(&value)),
            _ if value.is_null() => String::new(),
            _ => json::plain(&value),
        };
        Ok(Self {
            is_allowed: types.is_empty() || types.iter().any(|name| fits(name)),
            is_nullable,
            payload,
            pointer,
            kind,
            text,
        })
    }

    /// The whole payload, with `text` for this field.
    pub fn read(&self, text: &str) -> Result<Value, Invalid> {
        let value = match &self.kind {
            _ if self.is_allowed && text == self.text => None,
            Kind::Fixed(_) => None,
            Kind::Text => Some(text.into()),
            Kind::Json => Some(json::parse(text)?),
            Kind::Choice(choices) => {
                Some(choices.iter().find(|choice| json::plain(choice) == text.trim()).cloned().unwrap_or(text.into()))
            }
            Kind::Number { .. } if self.is_nullable && ["", "null"].contains(&text.trim()) => Some(Value::Null),
            Kind::Number { is_whole } => {
                let is_fit =
                    |it: &Value| it.is_number() && (!is_whole || it.as_f64().is_some_and(|n| n.fract() == 0.0));
                let why = if *is_whole {
                    "it must be a whole number, such as 12"
                } else {
                    "it must be a number, such as 12 or 0.5"
                };
                Some(json::parse(text).ok().filter(is_fit).ok_or_else(|| Invalid::new(text, text.len(), why))?)
            }
        };
        let mut payload = self.payload.clone();
        value.and_then(|value| nested::change(&mut payload, &self.pointer, Change::Set(value)));
        Ok(payload)
    }
}

/// Adds an empty value, and any object that is missing on the way to it.
fn add(payload: &mut Value, pointer: &str, rule: &dyn Fn(&str) -> FieldRule) -> Option<()> {
    let (parent, _) = pointer.rsplit_once('/')?;
    if nested::get(payload, parent).is_none() {
        add(payload, parent, &|at| FieldRule { empty: rule(at).empty.or(Some(serde_json::json!({}))), ..rule(at) })?;
    }
    let like_the_others = || nested::get(payload, parent)?.as_array()?.last().map(emptied);
    let empty = rule(pointer).empty.or_else(like_the_others).unwrap_or("".into());
    nested::change(payload, pointer, Change::Insert(empty))
}

/// A value of the same shape, with nothing in it.
fn emptied(value: &Value) -> Value {
    match value {
        Value::Object(fields) => fields.iter().map(|(name, value)| (name.clone(), emptied(value))).collect(),
        Value::Array(_) => Value::Array(Vec::new()),
        Value::Number(_) => 0.into(),
        Value::Bool(_) => false.into(),
        Value::String(_) | Value::Null => "".into(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::handoff::Schema;

    fn edited(action: FieldAction, typed: Option<&str>) -> Result<Value, String> {
        let note = json!({"anyOf": [{"type": "string"}, {"type": "null"}]});
        let tags = json!({"type": "array", "items": {"type": "string"}});
        let fields = json!({"n": {"type": "integer"}, "level": {"enum": [1, "high"]}, "note": note, "tags": tags});
        let schema = Schema::compile(json!({"properties": fields})).unwrap();
        let payload = json!({"n": "12", "level": "odd", "note": null, "rows": [{"a": "x", "b": 2}]});
        let field = Field::open(payload.clone(), &action, &|pointer| schema.rule_at(pointer)).unwrap();
        let new = field.read(typed.unwrap_or(&field.text)).map_err(|invalid| invalid.reason)?;
        Ok(new
            .as_object()
            .unwrap()
            .clone()
            .into_iter()
            .filter(|(key, value)| payload.get(key) != Some(value))
            .collect())
    }

    #[test]
    fn what_is_typed_gets_the_type_that_the_schema_wants() {
        let edit = |pointer: &str| FieldAction::Edit(pointer.into(), None);
        assert_eq!(edited(edit("/n"), None), Ok(json!({"n": 12})));
        assert_eq!(edited(edit("/n"), Some("1.5")).unwrap_err(), "it must be a whole number, such as 12");
        assert_eq!(edited(edit("/level"), Some("1")), Ok(json!({"level": 1})));
        assert_eq!(edited(edit("/note"), None), Ok(json!({})));
        assert_eq!(edited(edit("/note"), Some("null")), Ok(json!({"note": "null"})));
        assert_eq!(edited(edit("/tags"), Some("new")), Ok(json!({"tags": ["new"]})));
        assert_eq!(edited(edit("/deep/er"), Some("x")), Ok(json!({"deep": {"er": "x"}})));
        let rows = json!({"rows": [{"a": "x", "b": 2}, {"a": "", "b": 0}]});
        assert_eq!(edited(FieldAction::Add("/rows/1".into()), None), Ok(rows));
    }
}
