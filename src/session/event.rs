//! The events of format version 1. They record outcomes, so that reading them evaluates nothing.
//!
//! Stored sessions must open in every later release: add fields with defaults, and never rename or
//! reinterpret one. Enums are externally tagged, since exact numbers do not survive serde's other taggings.

use std::collections::BTreeSet;
use std::ops::Range;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::exact::is_default;
use super::onward::ends_an_arm;
use super::{BranchId, CallId, Delivery, Exact, HandoffId, MemoryUse, Onward, PromptPart, Reads, Stop, Usage};
use crate::base::{Error, Money};
use crate::handoff::{Check, Verdict};
use crate::pipeline::{Budget, Pipeline, Source};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Start(Start),
    /// Versions are numbered from 1 in the order that they are logged.
    Pipeline(Source),
    /// Who answers on every branch.
    Replies(Replies),
    /// What one branch runs with from here on. What is left out stays as it was.
    Setup {
        branch: BranchId,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pipeline: Option<usize>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        replies: Option<Replies>,
    },
    /// What it sets takes the place of the pipeline's budget from here on.
    Budget(Budget),
    Call(Box<CallEvent>),
    Handoff(HandoffEvent),
    Decision {
        branch: BranchId,
        handoff: HandoffId,
        decision: Decision,
    },
    /// A slot could not be called.
    Stop {
        branch: BranchId,
        slot: Slot,
        stop: Stop,
    },
    /// What a store held just before an attempt.
    Read {
        branch: BranchId,
        slot: Slot,
        entries: Reads,
    },
    /// What the pipeline's `output` expression gave, once every arm had ended.
    Output {
        branch: BranchId,
        output: Output,
    },
    /// A copy of `parent` in which `at` is open again, and nothing descends from it.
    Branch {
        id: BranchId,
        parent: BranchId,
        at: HandoffId,
    },
    Select {
        branch: BranchId,
    },
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Start {
    pub name: String,
    #[serde(default)]
    pub input: Map<String, Value>,
    /// The first agents. Empty where the first handoff is supplied from outside.
    #[serde(default)]
    pub to: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sends: Vec<Delivery>,
    /// The pipeline's `[memory]`, for a run that is read without its pipeline.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub first_values: Map<String, Value>,
    /// What a store held when the run began.
    #[serde(default, skip_serializing_if = "Reads::is_empty")]
    pub memory: Reads,
    /// Set where the first branch writes to a store. It marks this run's writes there, and is no address.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub writer: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Output {
    Value(Exact),
    Error(Error),
}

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
    pub seat: String,
    pub attempt: u32,
    pub reply: Reply,
    /// Why the call failed, if it did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
}

/// One attempt by one agent, before it is made.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Slot {
    pub agent: String,
    /// The handoffs that it receives.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inputs: Vec<HandoffId>,
    /// Its place among the receivers of its input.
    #[serde(default, skip_serializing_if = "is_default")]
    pub position: usize,
    /// Counts calls from 1, and again after a re-run. An edit shares the number of what it replaces, and 0
    /// means no call was made.
    pub attempt: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replaces: Option<HandoffId>,
    /// For a step of Baton's own, the agent whose turn it comes before.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prepares: Option<String>,
    /// Where a person plays the sender: the receiver that they named, which takes the place of its route.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub receiver: Option<String>,
}

impl Slot {
    pub fn first_attempt(agent: &str, inputs: Vec<HandoffId>, position: usize) -> Self {
        Self { agent: agent.to_owned(), inputs, position, attempt: 1, ..Self::default() }
    }

    /// The first attempts of the receivers of `input`. An arm that ends has none.
    pub fn first_attempts(input: Option<HandoffId>, to: &[String], sends: &[Delivery]) -> Vec<Self> {
        let receivers = to.iter().enumerate().filter(|(position, name)| !ends_an_arm(name, sends.get(*position)));
        receivers.map(|(position, agent)| Self::first_attempt(agent, input.into_iter().collect(), position)).collect()
    }

    /// Whether this attempt is made in place of an awaited one: as itself, as a step before it, or as the join
    /// of it and others.
    pub fn stands_for(&self, awaited: &Self) -> bool {
        let takes_its_input = match (&self.inputs[..], &awaited.inputs[..]) {
            ([_, _, ..], [input, ..]) => self.inputs.contains(input),
            _ => (&self.inputs, self.position) == (&awaited.inputs, awaited.position),
        };
        let first_attempts = self.replaces.is_none() && awaited.replaces.is_none();
        self == awaited
            || first_attempts && *self.prepares.as_ref().unwrap_or(&self.agent) == awaited.agent && takes_its_input
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CallEvent {
    pub id: CallId,
    pub branch: BranchId,
    pub purpose: Purpose,
    pub slot: Slot,
    pub prompt: Vec<PromptPart>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request: Option<SentRequest>,
    /// Why this call was made as it was: a retry, a fallback, a schema left out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    pub reply: Reply,
    /// The reply is a recorded one that answered another prompt.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stale: bool,
    /// Whether the cache was looked in first. The reply's source says whether it had one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cache: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub latency_ms: Option<u64>,
    pub outcome: CallOutcome,
}

/// The request's body, with `null` where the prompt's messages go. It holds no address and no key.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SentRequest {
    pub protocol: String,
    /// JSON text.
    pub body: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    /// The agent's own answer, from which its payload is read.
    Answer,
}

/// What came back from a call, whole or in part.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Reply {
    pub model: String,
    pub source: ReplySource,
    /// The fingerprint of what the model had been asked.
    pub answers: String,
    pub text: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reasoning: String,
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
    /// A model gave it in an earlier run.
    Recorded,
    /// It was written for a fixture, and no model was asked.
    Scripted,
    /// A model gave it to the same request before, and it was not paid for again.
    Cached,
}

impl ReplySource {
    pub fn word(self) -> &'static str {
        match self {
            Self::Live => "live",
            Self::Recorded => "recorded",
            Self::Scripted => "scripted",
            Self::Cached => "cached",
        }
    }
}

/// How the cause of a failure begins where the agent's `timeout` ran out.
pub const TIMED_OUT: &str = "timed out after";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallOutcome {
    Done,
    Cancelled,
    Failed(Error),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HandoffEvent {
    pub id: HandoffId,
    pub branch: BranchId,
    /// The pipeline version that judged it, if this session holds that version.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pipeline: Option<usize>,
    pub slot: Slot,
    pub step: u32,
    pub origin: Origin,
    /// Whether it is a retry that was asked afresh, with nothing of what it replaces.
    #[serde(default, rename = "rerun", skip_serializing_if = "is_default")]
    pub is_rerun: bool,
    /// Who made an edit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<CallId>,
    /// JSON text, parsed on demand.
    pub payload: Option<String>,
    /// The bytes of the reply that became the payload.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub span: Option<Range<usize>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub repairs: Vec<String>,
    pub checks: Vec<Check>,
    pub verdict: Verdict,
    /// Empty where the arm ends.
    pub to: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub onward: Onward,
    #[serde(default, skip_serializing_if = "is_default")]
    pub memory: MemoryUse,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    Call,
    Retry,
    Edit,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Decision {
    pub action: Action,
    /// The person who decided. `None` is Baton following the pipeline's rules.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    /// When a person decided, or memory was written. A fixture has no times.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// The failed checks that an override lets through.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub excuses: Vec<String>,
    /// The agent that a reroute goes to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub to: Option<String>,
}

impl Decision {
    /// One of Baton's own.
    pub fn ruled(action: Action, note: Option<String>) -> Self {
        Self { action, by: None, at: None, note, excuses: Vec::new(), to: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Forward,
    Approve,
    Override,
    /// Ask again, with what was wrong.
    Retry,
    /// Ask afresh, as if for the first time.
    Rerun,
    /// A person asks for a review.
    Review,
    /// Baton waits for a person.
    Hold,
    /// A report of its failure goes to another agent, and its payload goes nowhere.
    Reroute,
    Abort,
}

impl Action {
    pub fn forwards(self) -> bool {
        matches!(self, Self::Forward | Self::Approve | Self::Override)
    }
}
