//! The pipeline file: agents, contracts, routes and limits, checked in full before anything runs.

pub mod builtin;
mod contracts;
mod inputs;
mod lint;
mod read;
mod schemas;
mod source;

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::base::{Error, Money, Result, text};
use crate::handoff::Contract;
pub use source::{Origin, Source};

pub struct Pipeline {
    pub source: Source,
    pub name: String,
    pub description: Option<String>,
    pub start: String,
    /// The fixture that answers when no model is given, relative to the pipeline file.
    pub recording: Option<String>,
    /// Names and defaults.
    pub input: Map<String, Value>,
    /// The most handoffs on one branch, edits aside.
    pub steps: u32,
    pub budget: Budget,
    pub agents: Vec<Agent>,
}

/// The most that a run may use, over all of its branches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Budget {
    pub tokens: Option<u64>,
    #[serde(rename = "nano_usd")]
    pub usd: Option<Money>,
}

impl Budget {
    pub fn or(self, other: Self) -> Self {
        Self { tokens: self.tokens.or(other.tokens), usd: self.usd.or(other.usd) }
    }
}

pub struct Agent {
    pub name: String,
    pub description: Option<String>,
    /// Its own model, or else the pipeline's.
    pub model: Option<String>,
    /// The models to try, in order, when that one fails.
    pub fallback: Vec<String>,
    pub temperature: Option<f64>,
    pub max_tokens: Option<u32>,
    /// For one call, from sending to the last byte.
    pub timeout: Duration,
    pub system: Option<String>,
    pub prompt: Option<String>,
    /// The contract that it names, or else one that takes any text.
    pub contract: Arc<Contract>,
    pub retries: u32,
    /// `None` ends the run.
    pub next: Option<String>,
    /// As its author wrote it, for telling two versions apart.
    pub definition: Value,
}

impl Pipeline {
    pub fn agent(&self, name: &str) -> Result<&Agent> {
        self.agents.iter().find(|agent| agent.name == name).ok_or_else(|| {
            let names = self.agents.iter().map(|agent| agent.name.as_str());
            Error::new(format!("{} has no agent `{name}`", self.name)).hint(text::suggest(name, names))
        })
    }

    /// The agents that work passes through from `first` on, each once.
    pub fn path_from(&self, first: &str) -> Vec<&Agent> {
        let mut path: Vec<&Agent> = Vec::new();
        let mut next = self.agent(first).ok();
        while let Some(agent) = next.filter(|agent| path.iter().all(|seen| seen.name != agent.name)) {
            path.push(agent);
            next = agent.next.as_deref().and_then(|name| self.agent(name).ok());
        }
        path
    }

    /// `researcher → writer`, ending in the agent that a cycle returns to.
    pub fn outline(&self) -> String {
        let path = self.path_from(&self.start);
        let again = path.last().and_then(|last| last.next.as_ref()).map(|name| format!("{name} …"));
        path.iter().map(|agent| agent.name.clone()).chain(again).collect::<Vec<_>>().join(" → ")
    }

    /// The first agent that sends to `receiver`, preferring those that a run reaches.
    pub fn sender_to(&self, receiver: &str) -> Option<&Agent> {
        let mut agents = self.path_from(&self.start).into_iter().chain(&self.agents);
        agents.find(|agent| agent.next.as_deref() == Some(receiver))
    }
}
