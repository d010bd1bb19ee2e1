//! A call and its reply, and who gives the replies. Part of the stored formats.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{BranchId, CallId, Carried, HandoffId, Message, Slot, Text, ToolRequest, ToolUse, Usage};
use crate::base::json::is_default;
use crate::base::{Error, Money, json};
use crate::handoff::{Check, Verdict};
use crate::pipeline::Pipeline;
use crate::protocol::{self, Protocol};

/// Who answers the calls from here on.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Replies {
    /// The model that the pipeline names for each agent.
    #[default]
    Pipeline,
    Model(String),
    Recording(Vec<RecordedReply>),
}

impl Replies {
    /// The one model that answers for every agent, if there is one.
    pub fn model(&self) -> Option<&str> {
        if let Self::Model(model) = self { Some(model) } else { None }
    }

    /// Empty where models answer.
    pub fn recording(&self) -> &[RecordedReply] {
        if let Self::Recording(replies) = self { replies } else { &[] }
    }

    pub fn is_recording(&self) -> bool {
        matches!(self, Self::Recording(_))
    }

    /// Who answers, in a few words.
    pub fn describe(&self, pipeline: Option<&Pipeline>) -> String {
        match self {
            Self::Model(model) => model.clone(),
            Self::Recording(replies) if replies.iter().any(|it| it.reply.source == ReplySource::Scripted) => {
                "recorded replies (scripted)".into()
            }
            Self::Recording(_) => "recorded replies".into(),
            Self::Pipeline => {
                let agents = pipeline.into_iter().flat_map(|pipeline| &pipeline.agents);
                Vec::from_iter(agents.filter_map(|agent| agent.model.as_deref()).collect::<BTreeSet<_>>()).join(", ")
            }
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RecordedReply {
    pub agent: String,
    #[serde(rename = "seat")]
    pub turn_id: String,
    pub attempt: u32,
    /// How many replies of the model came before it in that attempt.
    #[serde(default, skip_serializing_if = "is_default")]
    pub round: usize,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool: Option<ToolUse>,
    pub reply: Reply,
    /// Why the call failed, if it did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
    /// Whether its tool's server has had a write since that is not in the recording.
    #[serde(skip)]
    pub is_overwritten: bool,
}

/// A piece of a logged prompt.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PromptPart {
    Message(Arc<Message>),
    Repeat {
        call: CallId,
        start: usize,
        count: usize,
    },
    /// Only in format version 1: a message from the user whose text is that handoff's payload.
    Payload(HandoffId),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CallEvent {
    pub id: CallId,
    pub branch: BranchId,
    pub purpose: Purpose,
    pub slot: Slot,
    pub prompt: Vec<PromptPart>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool: Option<ToolUse>,
    /// The call whose result this is, where the tool was not run a second time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reuses: Option<CallId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub judged: Option<Judged>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request: Option<SentRequest>,
    /// JSON text: the whole request of an app, where that is not the one that was sent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub own_request: Option<Text>,
    /// Set for a call that came through the proxy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub response: Option<Response>,
    /// Why this call was made as it was: a retry, a fallback, a schema left out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// The parts that the file of an import did not have, or not whole.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub not_captured: Vec<NotCaptured>,
    pub reply: Reply,
    /// The reply is a recorded one that answered another prompt.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stale: bool,
    /// The digest of the request, where the cache was looked in. The reply's source says whether it had one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub started: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub latency_ms: Option<u64>,
    pub outcome: CallOutcome,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NotCaptured {
    Prompt,
    /// The request as it was sent. Its prompt is rebuilt from a transcript, and the app may have sent less.
    Request,
    /// Only the system prompt.
    System,
    /// Those that the request offered.
    Tools,
    /// That of its output, where the request is known to have had one.
    Schema,
    Reply,
}

impl NotCaptured {
    pub fn leaves_the_content(parts: &[Self]) -> bool {
        parts.iter().all(|part| !matches!(part, Self::Prompt | Self::Reply))
    }

    /// For a part of the request.
    pub fn words(self) -> Option<&'static str> {
        match self {
            Self::Prompt => Some("some or all of the messages"),
            Self::Request => Some("the request as sent"),
            Self::System => Some("the system prompt"),
            Self::Tools => Some("any tools that were on offer"),
            Self::Schema => Some("the schema of the output"),
            Self::Reply => None,
        }
    }

    /// What a format never has is not said at each call.
    pub fn note(self) -> Option<&'static str> {
        match self {
            Self::Prompt => Some("The prompt was not captured, or not all of it."),
            Self::Request | Self::System | Self::Tools | Self::Schema => None,
            Self::Reply => Some("The reply was not captured, or not all of it."),
        }
    }
}

/// What a judge's call has made of a check. It stays pending where the judge gave no verdict.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Judged {
    pub handoff: HandoffId,
    pub check: Check,
    /// The handoff's, from here on.
    pub verdict: Verdict,
}

/// The request's body, with `null` where the prompt's messages go. It holds no address and no key.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SentRequest {
    pub protocol: String,
    /// JSON text.
    pub body: Text,
}

/// What a server answered an app. It holds no headers.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Response {
    pub status: u16,
    /// JSON text: the reply as it would be without streaming, or an error.
    pub body: Text,
    /// JSON text: the events of a stream with their pieces of text joined, where they say more than the body.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub events: Option<Text>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    /// The agent's own answer, from which its payload is read unless it asks for tools.
    #[default]
    Answer,
    Tool,
    /// A model judges a check.
    Check,
}

/// What came back from a call, whole or in part.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Reply {
    pub model: String,
    pub source: ReplySource,
    /// The fingerprint of what the model had been asked.
    pub answers: String,
    pub text: Text,
    #[serde(default, skip_serializing_if = "Text::is_empty")]
    pub reasoning: Text,
    /// Why the model stopped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stop_reason: Option<String>,
    /// The provider that answered, by its name in Baton or else by its host.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provider: Option<String>,
    /// The host and any port that an app's call went to, where that is certain. It only picks among the user's providers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub server: Option<String>,
    /// The model that was asked at that server, where it is not the one that an app's request names.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stand_in: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<ToolRequest>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub carried: Option<Carried>,
    #[serde(default)]
    pub usage: Usage,
    /// At the prices of the day that the model was asked.
    #[serde(default, rename = "cost_nano_usd", skip_serializing_if = "Option::is_none")]
    pub cost: Option<Money>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReplySource {
    #[default]
    Live,
    /// A model or a tool gave it before.
    Recorded,
    /// It was written for a fixture, and no model was asked.
    Scripted,
    /// A model gave it to the same request before, and it was not paid for again.
    Cached,
    /// No tool was run: Baton or a person gave the result.
    Own,
}

impl ReplySource {
    pub fn word(self) -> &'static str {
        match self {
            Self::Live => "live",
            Self::Recorded => "recorded",
            Self::Scripted => "scripted",
            Self::Cached => "cached",
            Self::Own => "own",
        }
    }
}

/// How the cause of a failure begins where the agent's `timeout` ran out.
pub const TIMED_OUT: &str = "timed out after";

/// The cause of a failure where an app did not wait for its reply.
pub const HUNG_UP: &str = "the app hung up";

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallOutcome {
    #[default]
    Done,
    Cancelled,
    Failed(Error),
}

impl Reply {
    pub(super) fn texts_mut(&mut self) -> impl Iterator<Item = &mut Text> {
        [&mut self.text, &mut self.reasoning].into_iter().chain(self.tool_calls.iter_mut().map(|it| &mut it.arguments))
    }
}

impl CallEvent {
    pub(super) fn texts_mut(&mut self) -> impl Iterator<Item = &mut Text> {
        let messages = self.prompt.iter_mut().filter_map(|part| match part {
            PromptPart::Message(message) => Some(Arc::make_mut(message)),
            _ => None,
        });
        let (body, events) = self.response.as_mut().map(|it| (&mut it.body, it.events.as_mut())).unzip();
        let bodies = [self.request.as_mut().map(|it| &mut it.body), self.own_request.as_mut(), body, events.flatten()];
        messages.flat_map(Message::texts_mut).chain(self.reply.texts_mut()).chain(bodies.into_iter().flatten())
    }

    /// How a call went that was not sent, since its reply was known. It has no place in a run yet.
    pub fn recorded(reply: Reply, error: Option<Error>) -> Self {
        Self { reply, outcome: error.map_or(CallOutcome::Done, CallOutcome::Failed), ..Self::default() }
    }

    /// The name of the check that it judged.
    pub fn check(&self) -> Option<&str> {
        self.judged.as_ref().map(|judged| judged.check.name.as_str())
    }

    /// The protocol and the outline of its request.
    pub fn outline(&self) -> Result<(&'static dyn Protocol, Value), Error> {
        let unsent =
            || Error::new(format!("no request was sent for {}: its reply is {}", self.id, self.reply.source.word()));
        let SentRequest { protocol, body } = self.request.as_ref().ok_or_else(unsent)?;
        protocol::named(protocol)
            .zip(json::parse(body).ok())
            .ok_or_else(|| Error::new(format!("the request of {} is damaged", self.id)))
    }

    /// When it began and ended, in milliseconds. A fixture has no times.
    pub fn span(&self) -> Option<(i64, i64)> {
        let start = self.started?.as_millisecond();
        Some((start, start.saturating_add_unsigned(self.latency_ms?)))
    }

    /// Whether its prompt and its reply are known, so that what is not in them was not there.
    pub fn is_captured(&self) -> bool {
        NotCaptured::leaves_the_content(&self.not_captured)
    }

    pub fn was_abandoned(&self) -> bool {
        self.error().is_some_and(|error| error.message == HUNG_UP)
    }

    pub fn error(&self) -> Option<&Error> {
        if let CallOutcome::Failed(error) = &self.outcome { Some(error) } else { None }
    }
}
