//! Fits a prompt to the server that is to get it. Its history may come from another model, or have been edited.

use std::sync::Arc;

use serde_json::{Value, json};

use super::endpoint::Endpoint;
use super::models::Family;
use crate::base::{json, text};
use crate::protocol::{Carried, Message, Role, ToolDefinition, ToolRequest, parse_arguments};

const NOTHING: &str = "(empty)";
const LONGEST_NAME: usize = 64;
/// All that Mistral takes, and every other server takes it too.
const MISTRALS_ID: usize = 9;

/// What is to become of reasoning that a server has signed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Signed {
    Keep,
    /// It stays as far as the conversation before it is the one that it came from.
    Check,
    Drop,
}

pub struct History {
    pub messages: Vec<Arc<Message>>,
    pub has_lost_reasoning: bool,
    /// Of all that the server gets. The reasoning in its reply is bound to that.
    pub digest: String,
}

impl History {
    pub fn fitted(endpoint: &Endpoint, prompt: &[Arc<Message>], tools: &[ToolDefinition], signed: Signed) -> Self {
        let offered = Value::from_iter(tools.iter().map(|tool| json!([tool.name, tool.description, tool.schema])));
        let digest = text::digest(&format!("{}{offered}", endpoint.origin()));
        let mut history = Self { messages: Vec::new(), has_lost_reasoning: false, digest };
        let refuses_blanks = endpoint.speaks_for_claude() || endpoint.speaks_for_gemini();
        for original in prompt {
            let mut message = Message::clone(original);
            if refuses_blanks && message.tool_calls.is_empty() && message.content().trim().is_empty() {
                if message.role == Role::System {
                    continue;
                }
                message.added = NOTHING.into();
            }
            message.carried = history.carried(endpoint, &message, signed);
            for call in &mut message.tool_calls {
                (call.id, call.name) = (call_id(endpoint, &call.id), tool_name(endpoint, &call.name));
            }
            message.result.iter_mut().for_each(|result| result.id = call_id(endpoint, &result.id));
            if !tools.is_empty() {
                history.digest = text::digest(&json!([history.digest, message]).to_string());
            }
            history.messages.push(if message == **original { original.clone() } else { Arc::new(message) });
        }
        history
    }

    fn carried(&mut self, endpoint: &Endpoint, message: &Message, signed: Signed) -> Option<Carried> {
        let is_its_own = |it: &&Carried| it.protocol == endpoint.protocol.name() && it.model == endpoint.model;
        let holds = |it: &&Carried| match signed {
            Signed::Check => it.bound_to.as_ref().is_none_or(|it| *it == binding(&self.digest, &message.tool_calls)),
            _ => signed == Signed::Keep,
        };
        // Only DeepSeek's is in plain words, and it refuses a call in the history that comes without any.
        let is_signed = |it: &&Carried| !it.parts.starts_with(r#"{"reasoning_content""#);
        let own = message.carried.as_ref().filter(is_its_own).filter(|it| !is_signed(it) || holds(it));
        self.has_lost_reasoning |= own.is_none() && message.carried.iter().any(|it| is_signed(&it));
        own.cloned().or_else(|| {
            (endpoint.provider == "deepseek" && !message.tool_calls.is_empty()).then(|| Carried {
                protocol: endpoint.protocol.name().into(),
                model: endpoint.model.clone(),
                parts: json!({"reasoning_content": ""}).to_string(),
                bound_to: None,
            })
        })
    }
}

/// What the reasoning of a reply is bound to: its request, and the calls that it led to.
pub fn binding(digest: &str, calls: &[ToolRequest]) -> String {
    let arguments = |call: &ToolRequest| json::sorted(&parse_arguments(&call.arguments).unwrap_or_default().into());
    let calls = Value::from_iter(calls.iter().map(|call| json!([call.name, arguments(call)])));
    text::fingerprint(&format!("{digest}{calls}"))
}

fn is_plain(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

/// A model may have made the name up.
pub fn tool_name(endpoint: &Endpoint, name: &str) -> String {
    let starts_badly = !name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
    let lead = (name.is_empty() || starts_badly && endpoint.speaks_for_gemini()).then_some('_');
    lead.into_iter().chain(name.chars().map(|c| if is_plain(c) { c } else { '_' })).take(LONGEST_NAME).collect()
}

/// An id stays wherever it may, since some gateways keep their own data in it.
fn call_id(endpoint: &Endpoint, id: &str) -> String {
    let is_taken = match (endpoint.family, endpoint.protocol.name()) {
        _ if endpoint.speaks_for_claude() => id.chars().all(is_plain),
        (_, "responses") => id.len() <= 64,
        (Family::Gpt(..) | Family::O, _) => id.len() <= 40,
        _ if endpoint.is_openai_itself() => id.len() <= 40,
        (Family::Mistral, _) => id.len() == MISTRALS_ID && id.chars().all(|c| c.is_ascii_alphanumeric()),
        _ => true,
    };
    if is_taken { id.to_owned() } else { text::digest(id).chars().take(MISTRALS_ID).collect() }
}
