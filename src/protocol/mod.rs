//! The APIs that model servers speak. Each reads and writes requests, replies and streams, over one model of a
//! message. Pure.

mod bill;
mod chat;
mod comparable;
mod credentials;
mod dialect;
mod effort;
mod errors;
mod frames;
mod gemini;
mod google_schema;
mod interface;
mod message;
mod messages;
mod normalise;
mod outputs;
mod parts;
mod portable;
mod progress;
mod reader;
mod request;
mod responses;
mod signed;
mod stream_events;
mod tool_schema;

pub use bill::read_steps;
pub use chat::Chat;
pub use comparable::{Variable, comparable, ids_in, with_variables};
pub use credentials::remove_credentials;
pub use dialect::{DIALECTS, Dialect, Format, format_for};
pub use effort::Effort;
pub use errors::{OUTPUT_REJECTED, error_body, error_in, error_message, rejected_output};
pub use gemini::Gemini;
pub use google_schema::as_json_schema;
pub use interface::{Feature, NewReply, Protocol, Settings};
pub use message::*;
pub use messages::Messages;
pub use normalise::normalised;
pub use outputs::{ToolOutput, has_reasoning};
pub use parts::ToolDefinition;
pub use portable::Portable;
pub use progress::{Answer, Incomplete, StopReason};
pub use reader::{ENDED_EARLY, Fault, ParsedReply, ReplyReader};
pub use request::{Declared, Outline, context_of, message as message_of, with_context};
pub use responses::Responses;
pub use signed::{LEFT_OUT, signatures_in};
pub use stream_events::says_more;

pub const ALL: [&dyn Protocol; 4] = [&Chat, &Responses, &Messages, &Gemini];

pub fn named(name: &str) -> Option<&'static dyn Protocol> {
    ALL.into_iter().find(|protocol| protocol.name() == name)
}

/// The list of messages in a request's context, or the text that Responses takes in its place.
pub fn conversation_in(context: &serde_json::Value) -> Option<&serde_json::Value> {
    ALL.iter().find_map(|protocol| context.get(protocol.conversation_key()))
}

/// The keys of a request's context tell its protocol well enough to read it.
pub fn of_context(context: &serde_json::Value) -> &'static dyn Protocol {
    let has_its_key = |it: &&dyn Protocol| context.get(it.conversation_key()).is_some();
    ALL.into_iter().rfind(has_its_key).unwrap_or(&Messages)
}

pub fn messages_in(context: serde_json::Value) -> Vec<std::sync::Arc<Message>> {
    of_context(&context).split(context).1
}
