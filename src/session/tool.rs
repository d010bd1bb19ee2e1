//! A tool call: while it waits, and as it was settled. Part of the stored formats.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::CallId;
use crate::base::json::is_default;
use crate::base::{json, text};
use crate::pipeline::Receipt;
use crate::protocol::parse_arguments;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolUse {
    /// `server/tool`, or the model's word for one that its agent does not have.
    pub name: String,
    pub arguments: String,
    /// The agent's own arguments, where a person has changed them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub asked: Option<String>,
    /// Whether its server says that it changes nothing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub read_only: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub status: ToolStatus,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub decisions: Vec<ToolDecision>,
}

/// What the text of a settled call is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolStatus {
    /// Its result.
    #[default]
    Ok,
    /// The tool's account of why it could not do the job.
    Error,
    /// Why the agent has no authority for it.
    Violation,
    /// Why Baton did not make the call, for another reason.
    Refused,
    /// That a person did not allow it.
    Denied,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolDecision {
    pub action: ToolAction,
    pub by: String,
    /// A fixture has no times.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolAction {
    Approve,
    Deny,
    EditArguments,
    EditResult,
}

/// A call that has its id, and no result yet.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PendingTool {
    pub id: CallId,
    pub tool: ToolUse,
    pub state: ToolState,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolState {
    /// For a person, with the reason.
    Held(String),
    Approved,
    /// It is on disk before the call is sent, so one that is found with no result may have taken effect.
    Started,
}

impl ToolStatus {
    pub fn word(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Error => "error",
            Self::Violation => "violation",
            Self::Refused => "refused",
            Self::Denied => "denied",
        }
    }
}

impl ToolAction {
    pub fn words(self) -> &'static str {
        match self {
            Self::Approve => "approved",
            Self::Deny => "denied",
            Self::EditArguments => "edited the arguments",
            Self::EditResult => "typed the result",
        }
    }
}

impl ToolUse {
    /// The arguments as JSON, or as a string where they are none.
    pub fn arguments_value(&self) -> serde_json::Value {
        Self::value_of(&self.arguments)
    }

    /// Arguments as an object, or else as the text that they are.
    pub fn value_of(arguments: &str) -> serde_json::Value {
        parse_arguments(arguments).map_or_else(|_| arguments.into(), Into::into)
    }

    pub fn server(&self) -> &str {
        self.name.rsplit_once('/').map_or("", |(server, _)| server)
    }

    /// The agent's own arguments.
    pub fn as_asked(&self) -> &str {
        self.asked.as_deref().unwrap_or(&self.arguments)
    }

    /// Identifies what its server is asked. A result that has another is stale.
    pub fn fingerprint(&self) -> String {
        text::fingerprint(&format!("{} {}", self.name, json::sorted(&self.arguments_value())))
    }

    pub fn is_like(&self, other: &Self) -> bool {
        self.name == other.name && same_arguments(&self.arguments, &other.arguments)
    }

    /// Whether this is what came of an agent's asking for `wanted`.
    pub fn answers(&self, wanted: &Self) -> bool {
        self.name == wanted.name && same_arguments(self.as_asked(), wanted.as_asked())
    }

    pub fn is_typed(&self) -> bool {
        self.decisions.last().is_some_and(|decision| decision.action == ToolAction::EditResult)
    }

    /// Whether the text of its settled call came from a server, and not from Baton or a person.
    pub fn is_from_a_server(&self) -> bool {
        matches!(self.status, ToolStatus::Ok | ToolStatus::Error) && !self.is_typed() && self.name != Receipt::TOOL
    }

    /// `files/read {"path":"notes.txt"}`
    pub fn summary(&self) -> String {
        format!("{} {}", text::excerpt(&self.name, 80), text::excerpt(&self.arguments, 200))
    }
}

/// Whether two texts give a tool the same arguments, whatever their spacing and order.
pub fn same_arguments(one: &str, other: &str) -> bool {
    one == other || parse_arguments(one).is_ok_and(|one| parse_arguments(other) == Ok(one))
}

impl PendingTool {
    /// Why one that was started and has no result waits for a person.
    pub const INTERRUPTED: &str = "Baton stopped while this call was running, so it may have taken effect";

    pub fn is_in_doubt(&self) -> bool {
        self.state == ToolState::Started || self.hold() == Some(Self::INTERRUPTED)
    }

    /// Why it waits for a person, if it does.
    pub fn hold(&self) -> Option<&str> {
        if let ToolState::Held(why) = &self.state { Some(why) } else { None }
    }
}
