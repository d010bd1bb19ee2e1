//! The results of a checklist.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::base::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Pass,
    Warn,
    Fail,
    /// There was no payload to run the check on.
    Skip,
    /// A model has yet to judge it.
    Pending,
}

impl Outcome {
    pub fn word(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Warn => "warn",
            Self::Fail => "fail",
            Self::Skip => "skip",
            Self::Pending => "pending",
        }
    }

    pub fn sign(self) -> &'static str {
        match self {
            Self::Pass => "✓",
            Self::Warn => "!",
            Self::Fail => "✗",
            Self::Skip => "-",
            Self::Pending => "?",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Check {
    pub name: String,
    pub result: Outcome,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    /// JSON Pointers to the fields at fault.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<String>,
    /// Whether its result is a model's opinion.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub judged: bool,
}

impl Check {
    pub const PARSED: &str = "parsed";
    pub const SCHEMA: &str = "schema";
    /// These appear only on the handoffs of an agent that uses what they check.
    pub const ROUTE: &str = "route";
    pub const LOOP: &str = "loop";
    pub const MEMORY: &str = "memory";
    pub const ACCEPTED: &str = "accepted";
    pub const FILLED: &str = "filled";
    pub const AUTHORITY: &str = "authority";
    pub const RECEIPT: &str = "receipt";
    pub const OCCASIONAL: [&str; 7] =
        [Self::RECEIPT, Self::AUTHORITY, Self::FILLED, Self::MEMORY, Self::ROUTE, Self::LOOP, Self::ACCEPTED];

    pub fn plain(name: &str, result: Outcome, detail: Option<String>) -> Self {
        Self { name: name.to_owned(), result, detail, fields: Vec::new(), judged: false }
    }

    pub fn pass(name: &str) -> Self {
        Self::plain(name, Outcome::Pass, None)
    }

    pub fn warn(name: &str, why: impl Into<String>) -> Self {
        Self::plain(name, Outcome::Warn, Some(why.into()))
    }

    pub fn fail(name: &str, why: impl Into<String>) -> Self {
        Self::plain(name, Outcome::Fail, Some(why.into()))
    }

    /// Its name, and that a model judges it where one does.
    pub fn title(&self) -> String {
        if self.judged { format!("{} (model-judged)", self.name) } else { self.name.clone() }
    }

    /// The first objection, and how many follow it.
    pub fn summary<'a>(mut objections: impl Iterator<Item = &'a Self>) -> String {
        let words = |check: &Self| check.detail.clone().filter(|_| !check.judged).unwrap_or_else(|| check.to_string());
        let first = text::excerpt(&objections.next().map(words).unwrap_or_default(), 120);
        match objections.count() {
            0 => first,
            more => format!("{first} (and {})", text::count(more, "more check")),
        }
    }

    pub fn failed(&self) -> bool {
        self.result == Outcome::Fail
    }

    pub fn is_pending(&self) -> bool {
        self.judged && self.result == Outcome::Pending
    }

    pub fn objects(&self) -> bool {
        matches!(self.result, Outcome::Fail | Outcome::Warn)
    }
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.detail {
            Some(detail) => write!(f, "{}: {detail}", self.title()),
            None => f.write_str(&self.title()),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Pass,
    Warn,
    Fail,
    /// No check has failed, and one has yet to be judged.
    #[default]
    Pending,
}

impl Verdict {
    pub fn of(checks: &[Check]) -> Self {
        if checks.iter().any(Check::failed) {
            Self::Fail
        } else if checks.iter().any(Check::is_pending) {
            Self::Pending
        } else if checks.iter().any(Check::objects) {
            Self::Warn
        } else {
            Self::Pass
        }
    }

    pub fn outcome(self) -> Outcome {
        match self {
            Self::Pass => Outcome::Pass,
            Self::Warn => Outcome::Warn,
            Self::Fail => Outcome::Fail,
            Self::Pending => Outcome::Pending,
        }
    }
}
