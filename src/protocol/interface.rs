//! What a protocol must be able to do.

use std::sync::Arc;

use serde_json::{Value, json};

use super::dialect::{Dialect, Format};
use super::effort::Effort;
use super::errors::error_body;
use super::frames::named_event;
use super::message::{Message, Role, ToolRequest};
use super::parts::{Parts, ToolDefinition};
use super::progress::Progress;
use crate::base::json;

pub trait Protocol: Sync {
    /// As `config.toml` and sessions have it.
    fn name(&self) -> &'static str;
    /// The path of a call, after `/v1`.
    fn route(&self) -> &'static str;
    /// The provider whose API it is.
    fn provider(&self) -> &'static str {
        "openai"
    }
    /// With its query. `base` is the path of a server's base address, with no slash at its end.
    fn path(&self, base: &str, _model: &str, _is_streamed: bool) -> String {
        format!("{base}{}", self.route())
    }
    /// What an address says of its request, if it is that of a call. Azure's have `/openai` in them.
    fn fields_in_address(&self, path: &str, _query: &str) -> Option<Value> {
        let before = path.strip_suffix(self.route())?;
        let (before, deployment) =
            before.split_once("/openai/deployments/").map_or((before, None), |(it, name)| (it, Some(name)));
        let is_a_base = before.split('/').all(|part| ["", "v1", "v1beta", "openai"].contains(&part));
        is_a_base.then(|| json::without_nulls(json!({"model": deployment})))
    }
    /// The path of the same call of another model, where a path names the model.
    fn path_for_model(&self, _path: &str, _model: &str) -> Option<String> {
        None
    }
    /// Without the fields that only its address has.
    fn as_sent(&self, body: Value) -> Value {
        body
    }
    /// The name of the header with the key, and what stands before the key in it.
    fn key_header(&self) -> (&'static str, &'static str) {
        ("authorization", "Bearer ")
    }
    fn fixed_headers(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }
    fn usual_dialect(&self) -> Dialect {
        Dialect::OpenAi
    }

    /// The field of a request that holds its conversation.
    fn conversation_key(&self) -> &'static str {
        "messages"
    }
    /// The field that holds the instructions, in each spelling, where they stand apart from the conversation.
    fn system_keys(&self) -> &'static [&'static str] {
        &[]
    }
    /// The field of a reply that holds its alternatives.
    fn choices_key(&self) -> &'static str {
        "choices"
    }
    /// A request with `null` where its messages go.
    fn outline(&self, settings: &Settings<'_>, messages: &[Arc<Message>]) -> Value;
    fn set_temperature(&self, outline: &mut Value, temperature: f64) {
        outline["temperature"] = temperature.into();
    }
    /// A protocol with no stop sequences leaves them out.
    fn set_stops(&self, _outline: &mut Value, _stops: &[String]) {}
    /// Has the model call the tool with this name, or else any.
    fn require_tool(&self, outline: &mut Value, name: Option<&str>);
    /// `as_budget` is for a model that takes a number of tokens, in a protocol that has both forms.
    fn set_effort(&self, outline: &mut Value, effort: Effort, as_budget: bool, has_own_cap: bool);
    /// The parts of that outline, apart from structured output, that a server may refuse.
    fn optional_features(&self, settings: &Settings<'_>) -> Vec<Feature>;
    /// Puts the system prompt in its own place, if the outline has one, and gives the other messages.
    fn fill_system<'a>(&self, _outline: &mut Value, messages: &'a [Arc<Message>]) -> &'a [Arc<Message>] {
        messages
    }
    fn text_message(&self, role: Role, text: &str) -> Value {
        json!({"role": role, "content": text})
    }
    /// Adds a message that asks for tools, or gives a result.
    fn write_tool_message(&self, message: &Message, carried: &Value, model: &str, written: &mut Vec<Value>);

    /// Whether a document is a reply that was not streamed.
    fn is_whole_reply(&self, document: &Value) -> bool;
    /// Whether each event of a stream has that shape too.
    fn streams_whole_replies(&self) -> bool {
        false
    }
    /// Takes in a whole reply, or one event of a stream.
    fn read(&self, document: &Value, is_whole: bool, progress: &mut Progress);
    /// What the server wants back with the results of a reply's tool calls.
    fn carried(&self, parts: &Parts) -> Option<Value>;
    /// What an event says of its reply besides the content, as fields of `document`.
    fn envelope(&self, event: Value, document: &mut Value) -> Value;
    /// Adds the content of a stream to its envelope, which makes the reply as it would be without streaming.
    fn add_content(&self, progress: &Progress, document: &mut Value);

    /// The fields that any whole reply has, and those that make it say what `new` says.
    fn reply_fields(&self, old: &Value, new: &NewReply<'_>) -> (Value, Value);
    /// What a reply that is made from nothing begins with.
    fn blank_reply(&self, new: &NewReply<'_>) -> Value {
        json!({"id": format!("baton_{}", new.id), "model": new.model})
    }
    /// The body of a response that is no stream of events.
    fn write_whole(&self, _outline: &Value, document: &Value) -> String {
        document.to_string()
    }
    /// A whole reply as the events that would have carried it. Each text comes in one piece.
    fn events(&self, document: &Value, with_usage: bool) -> Vec<Value>;
    fn write_stream(&self, events: Vec<Value>) -> String {
        events.into_iter().map(named_event).collect()
    }
    /// For a stream that has begun.
    fn error_event(&self, message: &str) -> String {
        named_event(error_body(message))
    }
    /// Bytes that keep the client of a stream waiting, and change nothing that follows them.
    fn keep_alive(&self, model: &str, id: &str) -> String;
}

/// What a request asks for, apart from its messages.
pub struct Settings<'a> {
    pub model: &'a str,
    /// With the name of its contract.
    pub format: Option<(String, Format)>,
    pub max_tokens: Option<u32>,
    /// Chat Completions has two names for the token cap.
    pub newer_cap_name: bool,
    pub ask_for_usage: bool,
    pub tools: &'a [ToolDefinition],
    /// Responses keeps nothing between calls, so reasoning has to come back with a tool's result.
    pub ask_for_reasoning: bool,
}

/// What a reply is to say instead of what it said.
pub struct NewReply<'a> {
    pub model: &'a str,
    /// Goes into any id that has to be made up.
    pub id: &'a str,
    pub text: &'a str,
    pub calls: &'a [ToolRequest],
}

impl NewReply<'_> {
    pub(super) fn has_text(&self) -> bool {
        !self.text.is_empty() || self.calls.is_empty()
    }
}

/// A part of a request that some servers refuse.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    StructuredOutput,
    UsageOption,
    CapName,
    /// Asking for it in the reply.
    EncryptedReasoning,
    /// Sending it back.
    SignedReasoning,
    Temperature,
    Effort,
    ToolSchema,
    /// Over Chat Completions.
    ToolsWithReasoning,
    /// In place of Chat Completions.
    Responses,
}

impl Feature {
    /// The words by which a server's complaint names it.
    pub fn words(self) -> &'static [&'static str] {
        match self {
            Self::StructuredOutput => &[
                "response_format",
                "response format",
                "json_schema",
                "json_object",
                "json mode",
                "output_config",
                "output_format",
                "text.format",
                "structured output",
                "structured_output",
                "schema",
                "grammar",
            ],
            Self::UsageOption => &["stream_options", "include_usage"],
            Self::CapName => &["max_completion_tokens"],
            Self::EncryptedReasoning => &["encrypted content", "encrypted_content", "\"param\":\"include\""],
            Self::SignedReasoning => &[
                "bound to a different conversation",
                "invalid `signature`",
                "invalid `data` in `redacted_thinking`",
                "blocks in the latest assistant message cannot be modified",
                "corrupted thought signature",
                "invalid thought signature",
                "thought signature is not valid",
                "invalid_encrypted_content",
            ],
            // One that is out of range is for the user to correct.
            Self::Temperature => &[
                "unsupported value: 'temperature'",
                "unsupported parameter: 'temperature'",
                "`temperature` is deprecated",
                "`temperature` may only be set to 1",
                "temperature is not supported",
                "invalid temperature: only 1",
            ],
            Self::Effort => &[
                "reasoning_effort",
                "reasoning.effort",
                "output_config.effort",
                "effort parameter",
                "effort level",
                "does not support thinking",
                "thinking is not supported",
                "thinking.type",
                "thinking level",
                "thinking_level",
                "thinking budget",
                "only works in thinking mode",
            ],
            Self::ToolSchema => &[
                "invalid schema for function",
                "invalid_function_parameters",
                "input_schema",
                "function_declarations",
                "functiondeclaration",
                "function.description",
                "function.parameters",
            ],
            Self::ToolsWithReasoning => &["tools with reasoning_effort", "only supported in v1/responses"],
            Self::Responses => &[],
        }
    }
}

impl dyn Protocol {
    /// Puts the messages into an outline. Sessions log outlines, so what this does with one must never change.
    pub fn fill(&self, mut outline: Value, messages: &[Arc<Message>]) -> Value {
        let (model, mut written) = (outline["model"].as_str().unwrap_or_default().to_owned(), Vec::new());
        for message in self.fill_system(&mut outline, messages) {
            let carried = message.carried.as_ref().filter(|it| it.protocol == self.name() && it.model == model);
            let carried = carried.and_then(|carried| json::parse(&carried.parts).ok()).unwrap_or_default();
            if message.tool_calls.is_empty() && message.result.is_none() {
                written.push(self.text_message(message.role, &message.content()));
            } else {
                self.write_tool_message(message, &carried, &model, &mut written);
            }
        }
        if let Some(place) = outline.get_mut(self.conversation_key()) {
            *place = written.into();
        }
        outline
    }

    /// All else in `old` stays, such as ids, usage and signed reasoning. It is `null` where no reply came.
    pub fn rewrite_reply(&self, old: &Value, new: &NewReply<'_>) -> Value {
        let (usual, content) = self.reply_fields(old, new);
        let blank = json::merged(&self.blank_reply(new), usual);
        json::merged(&json::merged(&blank, old.clone()), content)
    }
}
