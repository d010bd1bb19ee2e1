//! The ids of handoffs, calls and branches: a letter and a number.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

pub type HandoffId = Id<'h'>;
pub type CallId = Id<'c'>;
pub type BranchId = Id<'b'>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Id<const LETTER: char>(u32);

impl<const LETTER: char> Id<LETTER> {
    pub const FIRST: Self = Self(1);

    /// The id that follows the last one in use.
    pub fn after(last: Option<&Self>) -> Self {
        last.map_or(Self::FIRST, |last| Self(last.0.saturating_add(1)))
    }
}

impl<const LETTER: char> Default for Id<LETTER> {
    fn default() -> Self {
        Self::FIRST
    }
}

impl<const LETTER: char> fmt::Display for Id<LETTER> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{LETTER}{}", self.0))
    }
}

impl<const LETTER: char> FromStr for Id<LETTER> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = text.strip_prefix(LETTER).and_then(|digits| digits.parse().ok());
        number.map(Self).ok_or_else(|| format!("an id looks like {LETTER}1 or {LETTER}2"))
    }
}

impl<const LETTER: char> TryFrom<String> for Id<LETTER> {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl<const LETTER: char> From<Id<LETTER>> for String {
    fn from(id: Id<LETTER>) -> Self {
        id.to_string()
    }
}

/// What a person can decide or change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Item {
    Handoff(HandoffId),
    Tool(CallId),
}

impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Handoff(id) => id.fmt(f),
            Self::Tool(id) => id.fmt(f),
        }
    }
}

impl FromStr for Item {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let item = text.parse().map(Self::Handoff).or_else(|_| text.parse().map(Self::Tool));
        item.map_err(|_| "an id looks like h1 or h2, or like c2 for a tool call".into())
    }
}
