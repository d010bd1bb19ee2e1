//! Carries JSON into Jinja and back without changing a digit.
//!
//! Jinja computes with floats. A number whose float would print differently (`19.90`, or 30 digits)
//! goes in as that float, and the scope remembers its spelling for when it is printed.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use minijinja::value::{Enumerator, Kwargs, Object, ObjectRepr, ValueKind};
use minijinja::{Error, ErrorKind, State, Value};
use serde::Serialize;
use serde_json::{Map, Number, Value as Json};

use crate::base::json::{MAX_DEPTH, too_deep};

/// Not a name that a template can spell.
const SPELLINGS: &str = " spellings";

#[derive(Clone, Debug, Default)]
struct Spellings(HashMap<u64, Number>);

impl Object for Spellings {}

/// A number that no float can stand for, because it is too large or another number has that float.
#[derive(Debug)]
struct Digits(Number);

impl Object for Digits {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0)
    }
}

/// Shared memory as one agent sees it. Any key but its own is an error, which no `default` can hide.
#[derive(Debug)]
struct Memory {
    values: Value,
    readable: Vec<String>,
    reader: String,
}

impl Object for Memory {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        if self.readable.iter().any(|readable| Some(readable.as_str()) == key.as_str()) {
            return self.values.get_item(key).ok().filter(|value| !value.is_undefined());
        }
        Some(invalid(format!("{} may not read the memory key `{key}`", self.reader)).into())
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(self.values.try_iter().into_iter().flatten().collect())
    }
}

fn invalid(why: String) -> Error {
    Error::new(ErrorKind::InvalidOperation, why)
}

/// The variables that a template or expression can see.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    variables: Vec<(&'static str, Value)>,
    spellings: Arc<Spellings>,
    tested: bool,
}

impl Scope {
    /// A scope for expressions, which print nothing, so every number that a float can approach is one.
    pub fn for_checks() -> Self {
        Self { tested: true, ..Self::default() }
    }

    pub fn with(mut self, name: &'static str, json: &Json) -> Self {
        let value = Arc::make_mut(&mut self.spellings).import(json, self.tested);
        self.variables.push((name, value));
        self
    }

    pub(super) fn with_value(mut self, name: &'static str, value: Value) -> Self {
        self.variables.push((name, value));
        self
    }

    pub fn with_memory(mut self, values: &Map<String, Json>, readable: &[String], reader: &str) -> Self {
        let spellings = Arc::make_mut(&mut self.spellings);
        let values = Value::from_pairs(values.iter().map(|(key, value)| (key, spellings.import(value, self.tested))));
        self.variables.push((
            "memory",
            Value::from_object(Memory { values, readable: readable.to_vec(), reader: reader.to_owned() }),
        ));
        self
    }

    pub(super) fn context(&self) -> Value {
        Value::from_object(self.clone())
    }

    pub(super) fn to_json(&self, value: &Value) -> Result<Json, Error> {
        self.spellings.export(value, 0)
    }
}

impl Object for Scope {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        match key.as_str()? {
            SPELLINGS => Some(Value::from_dyn_object(self.spellings.clone())),
            wanted => self.variables.iter().rfind(|(name, _)| *name == wanted).map(|(_, value)| value.clone()),
        }
    }
}

impl Spellings {
    fn import(&mut self, json: &Json, tested: bool) -> Value {
        match json {
            Json::Null => Value::from(()),
            Json::Bool(flag) => Value::from(*flag),
            Json::String(text) => Value::from(text),
            Json::Array(items) => items.iter().map(|item| self.import(item, tested)).collect(),
            Json::Object(map) => Value::from_pairs(map.iter().map(|(key, item)| (key, self.import(item, tested)))),
            Json::Number(number) => match (number.as_i64(), number.as_i128(), number.as_f64()) {
                (Some(small), ..) => Value::from(small),
                (_, Some(large), _) => Value::from(large),
                (.., Some(float))
                    if self.0.entry(float.to_bits()).or_insert_with(|| number.clone()) == number || tested =>
                {
                    Value::from(float)
                }
                _ => Value::from_object(Digits(number.clone())),
            },
        }
    }

    fn export(&self, value: &Value, depth: usize) -> Result<Json, Error> {
        if let Some(Digits(number)) = value.downcast_object_ref() {
            return Ok(Json::Number(number.clone()));
        }
        match value.kind() {
            _ if depth > MAX_DEPTH + 1 => Err(invalid(too_deep())),
            ValueKind::Undefined => Err(ErrorKind::UndefinedError.into()),
            ValueKind::None => Ok(Json::Null),
            ValueKind::Bool => Ok(Json::Bool(value.is_true())),
            ValueKind::Number => {
                let float = f64::try_from(value.clone()).ok().filter(|_| !value.is_integer());
                let spelled = float.and_then(|float| self.0.get(&float.to_bits()).cloned());
                let number = spelled.or_else(|| value.to_string().parse().ok());
                number.map(Json::Number).ok_or_else(|| invalid(format!("{value} is not a JSON number")))
            }
            ValueKind::Seq | ValueKind::Iterable => {
                value.try_iter()?.map(|item| self.export(&item, depth + 1)).collect()
            }
            ValueKind::Map => {
                let member = |key: Value| Ok((key.to_string(), self.export(&value.get_item(&key)?, depth + 1)?));
                value.try_iter()?.map(member).collect()
            }
            _ => Ok(Json::String(value.to_string())),
        }
    }
}

fn export(state: &State, value: &Value) -> Result<Json, Error> {
    let spellings = state.lookup(SPELLINGS).and_then(|found| found.downcast_object::<Spellings>());
    spellings.unwrap_or_default().export(value, 0)
}

/// Text prints as itself and everything else as JSON.
pub(super) fn display(state: &State, value: &Value) -> Result<String, Error> {
    match value.as_str() {
        Some(text) => Ok(text.to_owned()),
        // Jinja has already refused every undefined value but that of an `if` with no `else`.
        None if value.is_undefined() => Ok(String::new()),
        None => Ok(export(state, value)?.to_string()),
    }
}

pub(super) fn tojson(state: &State, value: &Value, indent: Option<usize>, named: Kwargs) -> Result<String, Error> {
    let json = export(state, value)?;
    let Some(indent) = indent.or(named.get("indent")?) else { return Ok(json.to_string()) };
    let spaces = " ".repeat(indent.min(16));
    let mut bytes = Vec::new();
    let formatter = serde_json::ser::PrettyFormatter::with_indent(spaces.as_bytes());
    json.serialize(&mut serde_json::Serializer::with_formatter(&mut bytes, formatter))
        .map_err(|error| invalid(error.to_string()))?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

pub(super) fn join(state: &State, items: &Value, separator: Option<&str>, named: Kwargs) -> Result<String, Error> {
    if items.is_undefined() {
        return Err(ErrorKind::UndefinedError.into());
    }
    // Where a model sent one string for a list, joining its letters would garble it.
    if let Some(text) = items.as_str() {
        return Ok(text.to_owned());
    }
    let attribute: Option<&str> = named.get("attribute")?;
    let mut joined = String::new();
    for (index, item) in items.try_iter()?.enumerate() {
        let item = attribute.map_or(Ok(item.clone()), |name| item.get_attr(name))?;
        let (gap, text) = (separator.filter(|_| index > 0).unwrap_or_default(), display(state, &item)?);
        state.consume_fuel(1 + (gap.len() + text.len()) as u64 / 16)?;
        joined.extend([gap, &text]);
    }
    Ok(joined)
}

/// A list of objects, in which those that have all of `wanted` take on `changes`. A list in `wanted` stands
/// for any of its items.
pub(super) fn update(state: &State, items: &Value, wanted: &Value, changes: &Value) -> Result<Value, Error> {
    let members = |object: &Value| -> Result<Vec<(Value, Value)>, Error> {
        if object.kind() != ValueKind::Map {
            return Err(invalid("`update` takes a list of objects, and two objects".into()));
        }
        object.try_iter()?.map(|key| Ok((key.clone(), object.get_item(&key)?))).collect()
    };
    let (wanted, changes) = (members(wanted)?, members(changes)?);
    let updated = |item: Value| {
        let own = members(&item)?;
        state.consume_fuel(1 + own.len() as u64)?;
        let matches = wanted.iter().all(|(key, value)| {
            let is_it = |value: Value| own.contains(&(key.clone(), value));
            is_it(value.clone())
                || value.kind() == ValueKind::Seq && value.try_iter().is_ok_and(|mut items| items.any(is_it))
        });
        Ok(if matches { Value::from_pairs(own.into_iter().chain(changes.iter().cloned())) } else { item })
    };
    if items.is_undefined() { Err(ErrorKind::UndefinedError.into()) } else { items.try_iter()?.map(updated).collect() }
}
