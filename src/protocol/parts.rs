//! What the protocols share in calling tools: the offer, and a reply's parts as they arrive in pieces.

use serde_json::{Map, Value, json};

use super::message::{ToolRequest, parse_arguments};
use super::tool_schema;
use crate::base::json::{self, items};

/// In characters. Azure takes no longer one.
const SAFE_DESCRIPTION: usize = 1024;

/// A tool as a model is told of it.
#[derive(Clone, Debug)]
pub struct ToolDefinition {
    pub name: String,
    pub description: String,
    pub schema: Map<String, Value>,
}

impl ToolDefinition {
    /// `key` is the protocol's word for the schema.
    pub(super) fn written(&self, key: &str) -> Value {
        let mut offer = json!({"name": self.name, "description": self.description});
        offer[key] = tool_schema::accepted(&self.schema);
        offer
    }

    /// As even the strictest server takes it.
    pub fn simplified(&self) -> Self {
        Self {
            name: self.name.clone(),
            description: self.description.chars().take(SAFE_DESCRIPTION).collect(),
            schema: tool_schema::plain(&self.schema).as_object().cloned().unwrap_or_default(),
        }
    }
}

/// A block, an output item or a tool call.
pub struct Part {
    /// The number that later pieces of it come under, if the server gave one.
    pub index: Value,
    pub value: Value,
    pub call: Option<ToolRequest>,
}

#[derive(Default)]
pub struct Parts {
    pub all: Vec<Part>,
    /// Of all that was put here, so that an endless stream meets the limit on a reply.
    pub bytes: usize,
}

impl Parts {
    pub fn add(&mut self, index: &Value, value: &Value, call: Option<ToolRequest>) {
        self.bytes += value.to_string().len();
        self.all.push(Part { index: index.clone(), value: value.clone(), call });
    }

    /// The latest under that number, or the latest of all where there is none.
    pub fn at(&mut self, index: &Value) -> Option<&mut Part> {
        self.all.iter_mut().rfind(|part| index.is_null() || part.index == *index)
    }

    pub fn extend_arguments(&mut self, index: &Value, piece: &Value) {
        let piece = arguments(piece);
        self.bytes += piece.len();
        self.at(index).and_then(|part| part.call.as_mut()).into_iter().for_each(|call| call.arguments.push_str(&piece));
    }

    pub fn extend_text(&mut self, index: &Value, key: &str, piece: &Value) {
        let piece = piece.as_str().unwrap_or_default();
        self.bytes += piece.len();
        match self.at(index).and_then(|part| part.value.as_object_mut()).map(|it| it.entry(key).or_insert("".into())) {
            Some(Value::String(text)) => text.push_str(piece),
            other => other.into_iter().for_each(|place| *place = piece.into()),
        }
    }

    pub fn requests(&self) -> Vec<ToolRequest> {
        self.all.iter().filter_map(|part| part.call.clone()).collect()
    }

    /// The parts in order. Each call has its arguments under `key`, as `write` makes them of their text.
    pub fn with_arguments(&self, key: &str, write: fn(&str) -> Value) -> Value {
        let whole = |part: &Part| {
            let mut value = part.value.clone();
            json::extend(&mut value, part.call.iter().map(|call| (key, write(&call.arguments))).collect());
            value
        };
        self.all.iter().map(whole).collect()
    }

    /// The parts in order, with `null` for each tool call, if any of them is `opaque`. `keep` picks the others.
    pub fn outline(&self, opaque: impl Fn(&Value) -> bool, keep: impl Fn(&Value) -> bool) -> Option<Value> {
        let kept = self.all.iter().filter(|part| part.call.is_some() || opaque(&part.value) || keep(&part.value));
        let parts = kept.map(|part| if part.call.is_some() { Value::Null } else { part.value.clone() });
        self.all.iter().any(|part| opaque(&part.value)).then(|| parts.collect())
    }
}

/// A few servers send an object where its text belongs.
pub fn arguments(sent: &Value) -> String {
    if sent.is_null() { String::new() } else { json::plain(sent) }
}

pub fn request(id: &Value, name: &Value, arguments: String) -> ToolRequest {
    let [id, name] = [id, name].map(|word| word.as_str().unwrap_or_default().to_owned());
    ToolRequest { id, name, arguments: arguments.into() }
}

/// Servers refuse a history with broken arguments, and the result says what was wrong with them.
pub fn sound_arguments(call: &ToolRequest) -> Value {
    parse_arguments(&call.arguments).unwrap_or_default().into()
}

/// An [outline](Parts::outline) with the calls in their places. With none, the calls follow `text_part`.
pub fn interleaved(outline: &Value, text_part: Option<Value>, mut calls: impl Iterator<Item = Value>) -> Vec<Value> {
    let mut parts = Vec::from_iter(text_part.filter(|_| outline.is_null()));
    parts.extend(items(outline).filter_map(|part| if part.is_null() { calls.next() } else { Some(part.clone()) }));
    parts.extend(calls);
    parts
}
