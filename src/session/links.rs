//! Why one handoff is believed to come from another, and what is known of who made a call. Part of the stored formats.

use serde::{Deserialize, Serialize};

use super::HandoffId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Link {
    pub from: HandoffId,
    pub evidence: Evidence,
}

/// The surest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Evidence {
    /// A pipeline's route, or a file that gives no reason.
    Declared,
    Transfer,
    /// The receiver is an agent that is used as a tool.
    Task,
    /// The sender is one.
    Answer,
    History,
    Quote,
    /// The sender is a router.
    Choice,
    /// Nothing but the order of the calls.
    Order,
}

impl Evidence {
    /// As JSON reports have it.
    pub fn kind(self) -> &'static str {
        match self {
            Self::Declared => "declared",
            Self::Transfer | Self::Task | Self::Answer => "tool_call",
            Self::History | Self::Quote | Self::Choice => "quoted",
            Self::Order => "guessed",
        }
    }

    /// Follows the name of the sender.
    pub fn words(self) -> &'static str {
        match self {
            Self::Declared => "it was sent here",
            Self::Transfer => "it transferred to this agent",
            Self::Task => "its tool call gave this agent the task",
            Self::Answer => "its answer is the result of a tool call",
            Self::History => "its reply is in this request's history",
            Self::Quote => "this request quotes its reply",
            Self::Choice => "its answer picks this agent",
            Self::Order => "a guess, since it only came just before",
        }
    }

    /// Whether the receiver would be expected to get what the sender was told, and not only what it said.
    pub fn passes_history_on(self) -> bool {
        matches!(self, Self::Declared | Self::Transfer | Self::History)
    }
}

/// What a request says of who made it, apart from its messages.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Caller {
    /// From the header `x-baton-agent`, or as the file of an import states it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    /// From the header `x-baton-conversation`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conversation: Option<String>,
    /// The names of those that it offers, in order. This and the next are logged only where there is no call to have them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub previous_response: Option<String>,
    /// Where the file of an import states them all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub senders: Option<Vec<Link>>,
}

/// A person's name for the agent that made a handoff.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rename {
    pub handoff: HandoffId,
    pub name: String,
    pub by: String,
}
