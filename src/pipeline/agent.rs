//! An agent as a pipeline defines it, or as Baton adds one to prepare another's turn.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::{Arguments, Route, Template, Tools};
use crate::expr::Expression;
use crate::handoff::Contract;
use crate::protocol::Effort;

#[derive(Clone)]
pub struct Agent {
    pub name: String,
    pub description: Option<String>,
    pub kind: Kind,
    /// Its own model, or else the pipeline's.
    pub model: Option<String>,
    /// The models to try, in order, when that one fails.
    pub fallback: Vec<String>,
    pub temperature: Option<f64>,
    pub effort: Option<Effort>,
    pub max_tokens: Option<u32>,
    /// For one call, from sending to the last byte.
    pub timeout: Duration,
    /// Whether a request that was answered before is answered from the cache.
    pub cache: bool,
    pub system: Option<Template>,
    pub prompt: Option<Template>,
    pub tools: Tools,
    pub context: Context,
    /// How many of its own earlier turns it is shown.
    pub remember: usize,
    /// The contract that it names, or else one that takes any text or, with no model, any JSON.
    pub contract: Arc<Contract>,
    /// Fields that Baton adds to its payload.
    pub fill: Vec<(String, Expression)>,
    pub retries: u32,
    pub next: Route,
    /// Whether it waits for all the work that can still reach it.
    pub join: bool,
    /// What must be met by whatever is sent to it.
    pub accepts: Option<Arc<Contract>>,
    /// An agent or `human`, like `on_limit`.
    pub on_fail: Option<String>,
    pub max_visits: Option<u32>,
    pub on_limit: Option<String>,
    pub reads: Vec<String>,
    pub writes: Vec<MemoryWrite>,
    /// As its author wrote it, for telling two versions apart.
    pub definition: Value,
}

/// Where an agent's payload comes from.
#[derive(Clone, PartialEq, Eq)]
pub enum Kind {
    Model,
    Emit(Expression),
    /// One call of its only tool.
    Tool(Arguments),
    /// It answers the check of this name, and makes no handoff.
    Judge(String),
    /// A person answers a question.
    Person,
    Helper(HelperStep),
}

/// A step that Baton takes before an agent's turn, in the order in which they come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum HelperStep {
    /// A person settles what parallel arms wrote to one key.
    Merge,
    /// The agent's model picks the memory keys that it needs.
    Lookup,
    Summary,
    Truncation,
}

/// What a receiver gets as `context`.
#[derive(Clone, Copy, Default)]
pub struct Context {
    pub mode: Mode,
    /// The most tokens.
    pub budget: Option<usize>,
    /// Whether too much is summarised first, and not only cut.
    pub summarises: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Mode {
    #[default]
    Payload,
    Transcript,
    Summary,
    Pointer,
}

#[derive(Clone)]
pub struct MemoryWrite {
    pub key: String,
    pub append: bool,
    pub value: Expression,
    pub when: Option<Expression>,
}

impl HelperStep {
    pub const ALL: [Self; 4] = [Self::Merge, Self::Lookup, Self::Summary, Self::Truncation];

    /// The name of the helper that does this for `agent`. Sessions and fixtures hold it.
    pub fn name_for(self, agent: &str) -> String {
        let word = match self {
            Self::Merge => "merge",
            Self::Lookup => "lookup",
            Self::Summary => "summary",
            Self::Truncation => "cut",
        };
        format!("{agent}:{word}")
    }
}

impl Agent {
    /// Its name, with its description in brackets.
    pub fn introduction(&self) -> String {
        let about = self.description.as_ref().map(|it| format!(" ({})", it.trim_end_matches('.')));
        format!("{}{}", self.name, about.unwrap_or_default())
    }

    pub fn templates(&self) -> impl Iterator<Item = &Template> {
        self.system.iter().chain(&self.prompt)
    }

    pub fn calls_a_model(&self) -> bool {
        matches!(self.kind, Kind::Model | Kind::Judge(_) | Kind::Helper(HelperStep::Lookup | HelperStep::Summary))
    }

    /// To a model or a tool.
    pub fn makes_calls(&self) -> bool {
        self.calls_a_model() || matches!(self.kind, Kind::Tool(_))
    }

    /// The keys whose state in a store matters to a turn: those that it reads, and those that it overwrites.
    pub fn keys_in_use(&self) -> impl Iterator<Item = &String> {
        self.reads.iter().chain(self.writes.iter().filter(|write| !write.append).map(|write| &write.key))
    }
}
