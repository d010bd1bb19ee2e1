//! The pipeline file: agents, contracts, routes and limits, checked in full before anything runs.

mod advice;
mod agent;
pub mod builtin;
mod checklists;
mod contracts;
mod data_set;
mod graph;
mod helpers;
mod inputs;
mod lint;
mod read;
mod read_agent;
mod read_values;
pub mod route;
mod schemas;
mod source;
mod template;
mod tools;
mod visible_fields;

use std::collections::HashMap;

pub use agent::{Agent, Context, HelperStep, Kind, MemoryWrite, Mode};
pub use checklists::{Checklists, Entry};
pub use data_set::DataSet;
pub use route::Route;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
pub use source::{Origin, Source};
pub use template::Template;
pub use tools::{Arguments, Receipt, Tool, Tools};

use crate::base::{Error, Money, Result, text};
use crate::expr::Expression;

#[derive(Clone)]
pub struct Pipeline {
    pub source: Source,
    pub name: String,
    pub description: Option<String>,
    pub start: Route,
    /// The fixture that answers when no model is given, relative to the pipeline file.
    pub recording: Option<String>,
    /// Names and defaults.
    pub input: Map<String, Value>,
    /// The most handoffs on one branch, edits aside.
    pub steps: u32,
    pub budget: Budget,
    /// The most calls in flight.
    pub parallel: usize,
    /// Ends an arm at any handoff that meets it.
    pub done: Option<Expression>,
    /// The agent, or `human`, that takes over from a loop where no agent names its own.
    pub decider: Option<String>,
    /// Whether a turn that adds nothing new stops a loop.
    pub stop_on_repeat: bool,
    /// The first values.
    pub memory: Map<String, Value>,
    /// In place of the last ending payload.
    pub output: Option<Expression>,
    pub agents: Vec<Agent>,
    /// The agents that Baton adds: the person who answers questions, and the steps that prepare a turn.
    pub helpers: Vec<Agent>,
    /// Where each of `agents` is, by name.
    pub places: HashMap<String, usize>,
    /// Whether the time of each turn is to be recorded, for `now()`.
    pub uses_the_time: bool,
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

impl Pipeline {
    /// One that the author has defined.
    pub fn own_agent(&self, name: &str) -> Option<&Agent> {
        self.agents.get(*self.places.get(name)?)
    }

    /// Those of the author, and then Baton's.
    pub fn all_agents(&self) -> impl Iterator<Item = &Agent> {
        self.agents.iter().chain(&self.helpers)
    }

    pub fn agent(&self, name: &str) -> Result<&Agent> {
        self.own_agent(name).or_else(|| self.helpers.iter().find(|helper| helper.name == name)).ok_or_else(|| {
            let names = self.agents.iter().map(|agent| agent.name.as_str());
            Error::new(format!("{} has no agent `{name}`", self.name)).hint(text::suggest(name, names))
        })
    }

    pub fn helper(&self, agent: &str, help: HelperStep) -> Option<&Agent> {
        self.helpers.iter().find(|helper| helper.kind == Kind::Helper(help) && helper.next.plain() == Some(agent))
    }

    /// One for each judged check of `agent`, in order.
    pub fn judges_of<'a>(&'a self, agent: &'a str) -> impl Iterator<Item = (&'a Agent, &'a str)> {
        self.helpers.iter().filter_map(move |helper| match &helper.kind {
            Kind::Judge(check) if helper.next.plain() == Some(agent) => Some((helper, check.as_str())),
            _ => None,
        })
    }

    /// Every key that has a first value, is read or is written.
    pub fn memory_keys(&self) -> Vec<String> {
        let used = self.agents.iter().flat_map(|agent| agent.writes.iter().map(|write| &write.key).chain(&agent.reads));
        let mut keys: Vec<String> = Vec::new();
        for key in self.memory.keys().chain(used) {
            keys.extend((!keys.contains(key)).then(|| key.clone()));
        }
        keys
    }

    /// Whether every agent that calls a model has one named, or whether none has.
    pub fn names_models(&self, all: bool) -> bool {
        self.agents.iter().filter(|agent| agent.calls_a_model()).all(|agent| agent.model.is_some() == all)
    }
}
