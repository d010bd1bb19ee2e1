//! The one error type: what went wrong, and what to do next.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A command's exit status follows from this.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ErrorKind {
    /// What was typed or read cannot be used.
    #[default]
    BadInput,
    /// The disk, the network or the system refused.
    System,
    /// Another process writes the session.
    InUse,
    /// The input was good, and the work on it failed.
    Failed,
}

/// A session stores only the message and the hint, and two errors are equal if those are.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Error {
    #[serde(rename = "cause")]
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    #[serde(skip)]
    pub kind: ErrorKind,
    #[serde(skip)]
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

impl Error {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), ..Self::default() }
    }

    /// "cannot `action`", with the source's own words after it.
    pub fn cannot(action: &str, source: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self::new(format!("cannot {action}: {source}")).caused_by(source)
    }

    pub fn caused_by(self, source: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self { kind: ErrorKind::System, source: Some(Arc::new(source)), ..self }
    }

    pub fn of_kind(self, kind: ErrorKind) -> Self {
        Self { kind, ..self }
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    /// Puts words in front of the message, such as where it was found.
    pub fn prefixed(self, words: &str) -> Self {
        Self { message: format!("{words}{}", self.message), ..self }
    }

    pub fn suffixed(self, words: &str) -> Self {
        Self { message: format!("{}{words}", self.message), ..self }
    }
}

/// For JSON that cannot be written. Reading says where the fault is.
impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::new(error.to_string())
    }
}

impl PartialEq for Error {
    fn eq(&self, other: &Self) -> bool {
        (&self.message, &self.hint) == (&other.message, &other.hint)
    }
}

impl Eq for Error {}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.source.as_deref().map(|source| source as _)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.hint {
            Some(hint) => write!(f, "{}. {hint}", self.message.trim_end_matches('.')),
            None => f.write_str(&self.message),
        }
    }
}
