//! What a reply has said so far: its answer, and why it stopped.

use std::fmt;

use serde_json::Value;

use super::errors::OUTPUT_REJECTED;
use super::message::{ToolRequest, Usage};
use super::parts::Parts;
use crate::base::Money;

/// What has arrived so far.
#[derive(Clone, Debug, Default)]
pub struct Answer {
    pub text: String,
    pub reasoning: String,
    /// Set only once the reply has ended.
    pub tool_calls: Vec<ToolRequest>,
    pub usage: Usage,
    /// What the server says that it cost.
    pub cost: Option<Money>,
    /// The parts of `usage` that are billed apart, each with its model where that is another.
    pub steps: Vec<(Option<String>, Usage)>,
    /// Set only once the reply has ended.
    pub stop_reason: Option<String>,
}

impl Answer {
    /// The text and the reasoning that have come since these lengths of them were shown, if any has.
    pub fn since(&self, shown: &mut (usize, usize)) -> Option<(String, String)> {
        let (text, reasoning) =
            (self.text.get(shown.0..).unwrap_or_default(), self.reasoning.get(shown.1..).unwrap_or_default());
        *shown = (self.text.len(), self.reasoning.len());
        (!text.is_empty() || !reasoning.is_empty()).then(|| (text.to_owned(), reasoning.to_owned()))
    }
}

/// Why the model stopped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StopReason {
    Complete,
    ToolCalls,
    TokenLimit,
    ContextFull,
    Filtered,
    Refused,
    SchemaFailed,
    /// The server found it to be no valid tool call, or no valid JSON.
    OutputRejected,
    ServerError,
    Other(String),
}

impl StopReason {
    /// Those after which a reply is no whole answer.
    pub const FAULTS: [Self; 5] =
        [Self::TokenLimit, Self::ContextFull, Self::Filtered, Self::Refused, Self::ServerError];

    /// As a session has it.
    pub fn word(&self) -> &str {
        match self {
            Self::Complete => "complete",
            Self::ToolCalls => "tool_calls",
            Self::TokenLimit => "token_limit",
            Self::ContextFull => "context_full",
            Self::Filtered => "filtered",
            Self::Refused => "refused",
            Self::SchemaFailed => "schema_failed",
            Self::OutputRejected => "output_rejected",
            Self::ServerError => "server_error",
            Self::Other(reason) => reason,
        }
    }

    /// Gateways pass on the words of the model behind them, so one list serves every protocol.
    pub fn named(reason: &str) -> Option<Self> {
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

/// Why a reply that has ended properly is no answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Incomplete {
    /// With the model's reason.
    Refusal(String),
    Stopped(StopReason),
    Empty,
}

impl fmt::Display for Incomplete {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Refusal(why) => return write!(f, "the model refused: {why}"),
            Self::Empty | Self::Stopped(StopReason::Complete) => "the model sent an empty response",
            Self::Stopped(StopReason::ToolCalls) => "the model stopped to call a tool, and named none",
            Self::Stopped(StopReason::Refused) => "the model refused",
            Self::Stopped(StopReason::TokenLimit) => "the output token limit was reached, so the reply is cut off",
            Self::Stopped(StopReason::ContextFull) => "the context size was exceeded, so the reply is cut off",
            Self::Stopped(StopReason::Filtered) => "the provider's content filter stopped the reply",
            Self::Stopped(StopReason::SchemaFailed) => "the provider's schema enforcement failed",
            Self::Stopped(StopReason::OutputRejected) => OUTPUT_REJECTED,
            Self::Stopped(StopReason::ServerError) => "the server reported an error mid-stream",
            Self::Stopped(StopReason::Other(reason)) => {
                return write!(f, "the model stopped before its answer was complete: {reason}");
            }
        })
    }
}

#[derive(Default)]
pub struct Progress {
    pub answer: Answer,
    pub stop_reason: Option<StopReason>,
    /// The server has said that nothing more follows.
    pub closed: bool,
    /// The model's reason for refusing.
    pub refusal: String,
    pub parts: Parts,
    /// Whether it has content that is neither text nor a call of a function, such as audio or a hosted tool's work.
    pub has_other_content: bool,
    /// Messages: the input tokens that were neither read from the cache nor written to it.
    pub uncached: Option<u64>,
    /// Responses: the output items that are commentary and not the answer.
    pub commentary: Vec<Value>,
}

impl Progress {
    /// The bytes that it holds.
    pub fn size(&self) -> usize {
        self.answer.text.len() + self.answer.reasoning.len() + self.refusal.len() + self.parts.bytes
    }

    /// Some gateways say `stop` on every chunk, so that never replaces a worse reason.
    pub fn stop(&mut self, reason: &Value) {
        if self.stop_reason.as_ref().is_none_or(|earlier| *earlier == StopReason::Complete) {
            self.stop_reason = reason.as_str().and_then(StopReason::named).or(self.stop_reason.take());
        }
    }

    /// For a reply that has ended.
    pub fn incomplete(&self) -> Option<Incomplete> {
        match self.stop_reason.clone().unwrap_or(StopReason::Complete) {
            _ if !self.refusal.trim().is_empty() => Some(Incomplete::Refusal(self.refusal.clone())),
            StopReason::Complete | StopReason::ToolCalls if !self.answer.tool_calls.is_empty() => None,
            StopReason::Complete => self.answer.text.trim().is_empty().then_some(Incomplete::Empty),
            reason => Some(Incomplete::Stopped(reason)),
        }
    }
}

/// Counts are cumulative: a later one replaces an earlier, and a missing one changes nothing.
pub fn update(count: &mut Option<u64>, reported: &Value) {
    *count = reported.as_u64().or(*count);
}
