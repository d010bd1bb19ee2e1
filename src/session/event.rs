//! The events of format version 1. They record outcomes, so that reading them evaluates nothing.
//!
//! Stored sessions must open in every later release: add fields with defaults, and never rename or
//! reinterpret one. Enums are externally tagged, since exact numbers do not survive serde's other taggings.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{
    BranchId, CallEvent, CallId, Caller, Comment, Decision, Delivery, Driver, Exact, HandoffId, Link, MemoryUse,
    Onward, PendingTool, Reads, Rename, Replies, Slot, Stop, Text,
};
use crate::base::Error;
use crate::base::json::is_default;
use crate::handoff::{Check, Verdict};
use crate::pipeline::{Budget, Source};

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
    Handoff(Box<HandoffEvent>),
    Decision {
        branch: BranchId,
        handoff: HandoffId,
        decision: Decision,
    },
    Comment(Comment),
    Rename(Rename),
    /// A slot could not be called.
    Stop {
        branch: BranchId,
        slot: Slot,
        stop: Stop,
    },
    /// Where the next tool call of an attempt stands. A `call` with its id ends it.
    Tool {
        branch: BranchId,
        slot: Slot,
        call: Box<PendingTool>,
    },
    /// An awaited attempt goes on from these calls, in place of those that it has.
    Rewind {
        branch: BranchId,
        slot: Slot,
        calls: Vec<CallId>,
    },
    /// What a store held just before an attempt.
    Read {
        branch: BranchId,
        slot: Slot,
        entries: Reads,
    },
    /// What `now()` gives in a turn, on every branch. With no `turn`, it is for all that has no time of its own.
    Time {
        #[serde(default, skip_serializing_if = "String::is_empty")]
        turn: String,
        time: String,
    },
    /// What the pipeline's `output` expression gave once every arm had ended, or how an app ended.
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
    /// A branch that is made without the app. It has what `parent` had up to `at`, which is open again.
    Resend {
        id: BranchId,
        parent: BranchId,
        at: HandoffId,
    },
    /// A change to the request that such a branch is about to send first.
    RequestEdit {
        branch: BranchId,
        /// Or to a later one, which takes the turn of this handoff.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        of: Option<HandoffId>,
        /// JSON text.
        edit: Text,
    },
    /// Whether the edit of a held request is made again in the later requests of its conversation.
    Stick {
        handoff: HandoffId,
        sticks: bool,
        by: String,
    },
    Select {
        branch: BranchId,
    },
}

impl Event {
    pub fn name_the_run(events: &mut [Self], title: &Option<String>) {
        if let [Self::Start(start), ..] = events {
            start.title.clone_from(title);
        }
    }

    /// Those that a file may hold as references.
    pub fn texts_mut(&mut self) -> Vec<&mut Text> {
        match self {
            Self::Call(call) => call.texts_mut().collect(),
            Self::Handoff(it) => it.payload.iter_mut().chain(&mut it.first_edit).chain(&mut it.request_edits).collect(),
            Self::RequestEdit { edit, .. } => vec![edit],
            Self::Replies(Replies::Recording(recording))
            | Self::Setup { replies: Some(Replies::Recording(recording)), .. } => {
                recording.iter_mut().flat_map(|recorded| recorded.reply.texts_mut()).collect()
            }
            _ => Vec::new(),
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Start {
    /// Of its pipeline, its app or its file.
    pub name: String,
    /// What a person has named this run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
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
    /// The fingerprint of that store's address, less any password.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub store: Option<String>,
    /// That of the first branch, unless the run is imported.
    #[serde(default, rename = "proxied", skip_serializing_if = "is_default")]
    pub driver: Driver,
    /// Set where the first branch is a copy of one that was made without the app.
    #[serde(default, skip_serializing_if = "is_default")]
    pub without_app: bool,
    /// Set where an app's names and links are as its handoffs give them, and are not worked out from its calls.
    #[serde(default, skip_serializing_if = "is_default")]
    pub keeps_labels: bool,
    /// The seconds that local time was ahead of UTC, by which an app's "today" is known.
    #[serde(default, skip_serializing_if = "is_default")]
    pub utc_offset: i32,
    /// The checklists that the proxy was given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub contracts: Option<Source>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub imported: Option<Box<Imported>>,
}

impl Start {
    /// `monday (triage)`
    pub fn full_name(&self) -> String {
        self.title.as_ref().map_or_else(|| self.name.clone(), |title| format!("{title} ({})", self.name))
    }

    pub fn import_notes(&self) -> Option<String> {
        Some(self.imported.as_ref()?.notes.join(" ")).filter(|notes| !notes.is_empty())
    }

    pub fn first_driver(&self) -> Driver {
        match self.imported {
            _ if self.without_app => Driver::Resend,
            Some(_) => Driver::Import,
            None => self.driver,
        }
    }
}

/// Where a run is from that another tool has recorded.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Imported {
    pub formats: Vec<String>,
    /// What a person should know of its files, such as that a line was broken.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Output {
    Value(Exact),
    Error(Error),
    /// Why a branch that is made without the app can follow its recording no further.
    Stopped(Error),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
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
    /// Whether it is what it replaces, judged by another version of the pipeline. It has the same calls.
    #[serde(default, rename = "rejudged", skip_serializing_if = "is_default")]
    pub is_rejudged: bool,
    /// Who made an edit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<CallId>,
    /// JSON text, parsed on demand.
    pub payload: Option<Text>,
    /// Only in format version 1, in place of a payload that is the whole reply.
    #[serde(default, skip_serializing)]
    pub payload_is_reply: bool,
    /// JSON text, for an edit that was applied again: the payload that the person saw, and what they made of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_edit: Option<Text>,
    /// JSON texts: what a person changed in its request before that was sent without the app, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub request_edits: Vec<Text>,
    /// On a branch that is made without the app: the handoff of the first branch whose turn it takes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub in_place_of: Option<HandoffId>,
    /// Whether it is a copy of that handoff, since no change had reached its request. It has the same calls.
    #[serde(default, rename = "unchanged", skip_serializing_if = "is_default")]
    pub is_unchanged: bool,
    /// Of the payload, when it was made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checksum: Option<String>,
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
    /// For the inputs that were not declared.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub links: Vec<Link>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conversation: Option<Arc<str>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub caller: Option<Box<Caller>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    #[default]
    Call,
    Retry,
    Edit,
}

impl From<HandoffEvent> for Event {
    fn from(handoff: HandoffEvent) -> Self {
        Self::Handoff(Box::new(handoff))
    }
}
