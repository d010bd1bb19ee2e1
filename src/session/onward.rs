//! What a handoff's route came to, beyond the names of its receivers. Part of the stored formats.

use serde::{Deserialize, Serialize};

use super::Exact;
use super::exact::present;
use crate::base::Error;
use crate::base::json::is_default;
use crate::pipeline::route::{END, HUMAN};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Onward {
    /// One for each receiver, or none where all are plain.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sends: Vec<Delivery>,
    /// Why a person must see it first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub review: Option<String>,
    /// Letting it through fails the run, with this message.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub abort: Option<String>,
    /// The route could not be worked out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unknown: bool,
    /// It goes back to an app, which may have any use for it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub app: bool,
    /// It was made without the app, and takes the route that was recorded.
    #[serde(default, skip_serializing_if = "is_default")]
    pub as_recorded: bool,
    /// The receivers that only the order of an app's calls speaks for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub guessed: Vec<String>,
}

/// How a handoff goes to one receiver.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Delivery {
    /// What it gets in place of the whole payload.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub item: Option<Exact>,
    /// For a person who is to answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub question: Option<Question>,
    /// It is a decider that takes over from a loop, whatever the step limit.
    #[serde(default, skip_serializing_if = "is_default")]
    pub takeover: bool,
    /// A loop has no decider, and the receiver is not to be called.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stop: Option<Stop>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Question {
    pub text: String,
    /// Who receives the answer.
    pub then: String,
}

/// A person who is asked no question only reviews.
pub fn ends_an_arm(receiver: &str, send: Option<&Delivery>) -> bool {
    receiver == END || receiver == HUMAN && send.is_none_or(|send| send.question.is_none())
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stop {
    /// Which rule fired: `steps`, `budget`, `template`, `max_visits`, `repeat`, `tools` or `checksum`.
    pub rule: String,
    pub error: Error,
}

impl Stop {
    pub const STEPS: &str = "steps";
    pub const BUDGET: &str = "budget";
    pub const TOOLS: &str = "tools";
    pub const CHECKSUM: &str = "checksum";

    /// Whether a replay would meet it too. That spends nothing, starts no server and makes each payload anew.
    pub fn is_repeatable(&self) -> bool {
        ![Self::BUDGET, Self::TOOLS, Self::CHECKSUM].contains(&self.rule.as_str())
    }
}
