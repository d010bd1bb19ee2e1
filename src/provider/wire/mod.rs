//! The three wire protocols. Each writes a request and reads the documents of a reply.
//!
//! A request is built as an outline and then filled with its messages. Sessions log the outline and fill
//! it again for display, so what `fill` does with a given outline must never change.

mod chat;
mod messages;
mod responses;
mod tools;

use std::sync::Arc;

use serde_json::{Value, json};

pub use tools::{Offer, Part, request, sound_arguments};

use super::dialect::Format;
use super::{Answer, Endpoint};
use crate::config::Protocol;
use crate::session::{Carried, Message, ToolRequest, Usage};
use tools::Parts;

/// What a request asks for, apart from its messages.
pub struct Settings<'a> {
    pub model: &'a str,
    /// With the name of its contract.
    pub format: Option<(String, Format)>,
    pub temperature: Option<f64>,
    pub max_tokens: Option<u32>,
    /// Chat Completions has two names for the token cap.
    pub newer_cap_name: bool,
    pub ask_for_usage: bool,
    pub tools: &'a [Offer],
    /// Responses keeps nothing between calls, so reasoning has to come back with a tool's result.
    pub ask_for_reasoning: bool,
}

/// Why the model stopped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    Complete,
    ToolCalls,
    TokenLimit,
    ContextFull,
    Filtered,
    Refused,
    SchemaFailed,
    ServerError,
    Other(String),
}

impl Ending {
    /// Gateways pass on the words of the model behind them, so one list serves every protocol.
    fn named(reason: &str) -> Option<Self> {
        Some(match reason.to_ascii_lowercase().as_str() {
            "" | "null" => return None,
            "stop" | "end_turn" | "stop_sequence" | "eos" | "eos_token" | "complete" | "completed" => Self::Complete,
            "tool_calls" | "tool_use" | "function_call" => Self::ToolCalls,
            "length" | "max_tokens" | "max_output_tokens" | "model_length" => Self::TokenLimit,
            "model_context_window_exceeded" => Self::ContextFull,
            "content_filter" | "safety" | "recitation" | "prohibited_content" | "blocklist" | "spii" => Self::Filtered,
            "refusal" => Self::Refused,
            "schema_enforcement_failed" => Self::SchemaFailed,
            "error" | "failed" | "insufficient_system_resource" => Self::ServerError,
            _ => Self::Other(reason.to_owned()),
        })
    }
}

/// What a reply has said about itself so far.
#[derive(Default)]
pub struct Progress {
    pub ending: Option<Ending>,
    /// The server has said that nothing more follows.
    pub closed: bool,
    /// The model's reason for refusing.
    pub refusal: String,
    /// Messages: the input tokens that were neither read from the cache nor written to it.
    uncached: Option<u64>,
    /// Responses: the output items that are commentary and not the answer.
    commentary: Vec<Value>,
    pub parts: Parts,
}

impl Progress {
    /// The bytes of the reply that are not in its answer yet.
    pub fn held(&self) -> usize {
        self.refusal.len() + self.parts.bytes
    }

    /// What the reply asks for, and what its server wants back with the results.
    pub fn tool_calls(&self, endpoint: &Endpoint) -> (Vec<ToolRequest>, Option<Carried>) {
        let parts = match endpoint.protocol {
            Protocol::Chat => chat::carried(&self.parts),
            Protocol::Responses => responses::carried(&self.parts),
            Protocol::Messages => messages::carried(&self.parts),
        };
        let (protocol, model) = (endpoint.protocol.word().to_owned(), endpoint.model.clone());
        (self.parts.requests(), parts.map(|parts| Carried { protocol, model, parts: parts.to_string() }))
    }

    /// Some gateways say `stop` on every chunk, so that never replaces a worse ending.
    fn end(&mut self, reason: &Value) {
        if self.ending.as_ref().is_none_or(|earlier| *earlier == Ending::Complete) {
            self.ending = reason.as_str().and_then(Ending::named).or(self.ending.take());
        }
    }
}

pub fn outline(protocol: Protocol, settings: &Settings<'_>, messages: &[Arc<Message>]) -> Value {
    let mut body = match protocol {
        Protocol::Chat => chat::outline(settings),
        Protocol::Responses => responses::outline(settings),
        Protocol::Messages => messages::outline(settings, messages),
    };
    if let Some(temperature) = settings.temperature {
        body["temperature"] = temperature.into();
    }
    body
}

pub fn fill(protocol: Protocol, mut outline: Value, messages: &[Arc<Message>]) -> Value {
    let model = outline["model"].as_str().unwrap_or_default().to_owned();
    let (key, turns) = match protocol {
        Protocol::Chat => ("messages", messages),
        Protocol::Responses => ("input", messages),
        Protocol::Messages => ("messages", messages::fill_system(&mut outline, messages)),
    };
    let mut written = Vec::new();
    for message in turns {
        let carried = message.carried.as_ref().filter(|it| it.protocol == protocol.word() && it.model == model);
        let carried = carried.and_then(|carried| crate::base::json::parse(&carried.parts).ok()).unwrap_or_default();
        match protocol {
            _ if message.tool_calls.is_empty() && message.result.is_none() => {
                written.push(json!({"role": message.role, "content": message.content()}));
            }
            Protocol::Chat => written.push(chat::write(message, &carried, &model)),
            Protocol::Responses => written.extend(responses::write(message, &carried)),
            Protocol::Messages => messages::write(message, &carried, &mut written),
        }
    }
    if let Some(place) = outline.get_mut(key) {
        *place = written.into();
    }
    outline
}

/// Whether a document is a reply that was not streamed.
pub fn is_whole_reply(protocol: Protocol, document: &Value) -> bool {
    match protocol {
        Protocol::Chat => document["choices"][0]["message"].is_object() && !document["choices"][0]["delta"].is_object(),
        Protocol::Responses => document["output"].is_array(),
        Protocol::Messages => document["content"].is_array(),
    }
}

pub fn read(protocol: Protocol, document: &Value, progress: &mut Progress, answer: &mut Answer) {
    let read = match protocol {
        Protocol::Chat => chat::read,
        Protocol::Responses => responses::read,
        Protocol::Messages => messages::read,
    };
    let whole = is_whole_reply(protocol, document);
    read(document, whole, progress, answer);
    progress.closed |= whole;
    // No prompt is free, so this is a server that does not count.
    if (answer.usage.input_tokens, answer.usage.output_tokens) == (Some(0), Some(0)) {
        answer.usage = Usage::default();
    }
}

/// Counts are cumulative: a later one replaces an earlier, and a missing one changes nothing.
fn update(count: &mut Option<u64>, reported: &Value) {
    *count = reported.as_u64().or(*count);
}
