//! What makes a branch's calls, and what follows from that. Other modules ask this, and not where a run came from.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::base::{Error, files};

/// Format version 1 stores it as the flag `proxied`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "bool", into = "bool")]
pub enum Driver {
    /// Baton's engine, which follows a pipeline.
    #[default]
    Engine,
    /// Another program, through the proxy.
    App,
    /// Nobody: another tool has recorded the run.
    Import,
    /// Baton, which sends the recorded requests of an app or an import again.
    Resend,
}

impl From<bool> for Driver {
    fn from(is_proxied: bool) -> Self {
        if is_proxied { Self::App } else { Self::Engine }
    }
}

impl From<Driver> for bool {
    fn from(driver: Driver) -> Self {
        driver != Driver::Engine
    }
}

impl Driver {
    /// Whether a pipeline says what follows a handoff. Then Baton awaits those attempts, and can preview or replay them.
    pub fn follows_a_pipeline(self) -> bool {
        self == Self::Engine
    }

    /// Whether Baton can go on from a handoff by itself: to resume, to fork, or to change one that is forwarded.
    pub fn can_go_back(self) -> bool {
        self == Self::Engine
    }

    /// Whether calls come and go while a person works on another. A hold then lasts only as long as its process.
    pub fn runs_by_itself(self) -> bool {
        self == Self::App
    }

    /// Whether a handoff with no call is a request that was held before it was sent.
    pub fn holds_requests(self) -> bool {
        matches!(self, Self::App | Self::Resend)
    }

    /// Whether a receiver may get the sender's whole conversation, and not only its payload.
    pub fn passes_history_on(self) -> bool {
        self != Self::Engine
    }

    pub fn why_no_pipeline(self) -> Error {
        match self {
            Self::Engine => Error::new("this file holds no pipeline").hint("Start a new run."),
            Self::App | Self::Import | Self::Resend => Error::new("this run has no pipeline")
                .hint("`baton fork FILE ID` asks one of its calls again, on a branch that is made without the app."),
        }
    }

    /// A branch that Baton has sent again is replayed against the app, unless the run `is_imported` and has none.
    pub fn replay_command(self, fixture: &Path, is_imported: bool) -> String {
        let file = files::quoted(fixture);
        match self {
            Self::App => format!("baton proxy --replay {file} -- COMMAND"),
            Self::Resend if !is_imported => format!("baton test {file} -- COMMAND"),
            Self::Engine | Self::Import | Self::Resend => format!("baton test {file}"),
        }
    }
}
