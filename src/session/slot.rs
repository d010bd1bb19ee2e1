//! One attempt by one agent, as events name it. Part of the stored formats.

use serde::{Deserialize, Serialize};

use super::onward::ends_an_arm;
use super::{Delivery, HandoffId};
use crate::base::json::is_default;

/// One attempt by one agent, before it is made.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Slot {
    pub agent: String,
    /// The handoffs that it receives.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inputs: Vec<HandoffId>,
    /// Its place among the receivers of its input.
    #[serde(default, skip_serializing_if = "is_default")]
    pub position: usize,
    /// Counts calls from 1, and again after a re-run. An edit shares the number of what it replaces, and 0
    /// means no call was made.
    pub attempt: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replaces: Option<HandoffId>,
    /// For a step of Baton's own, the agent whose turn it comes before.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prepares: Option<String>,
    /// Where a person plays the sender: the receiver that they named, which takes the place of its route.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub receiver: Option<String>,
}

impl Slot {
    pub fn first_attempt(agent: &str, inputs: Vec<HandoffId>, position: usize) -> Self {
        Self { agent: agent.to_owned(), inputs, position, attempt: 1, ..Self::default() }
    }

    /// The first attempts of the receivers of `input`. An arm that ends has none.
    pub fn first_attempts(input: Option<HandoffId>, to: &[String], sends: &[Delivery]) -> Vec<Self> {
        let receivers = to.iter().enumerate().filter(|(position, name)| !ends_an_arm(name, sends.get(*position)));
        receivers.map(|(position, agent)| Self::first_attempt(agent, input.into_iter().collect(), position)).collect()
    }

    /// For the call in which `judge` answers a check of a handoff.
    pub fn of_judge(judge: &str, handoff: HandoffId, attempt: u32) -> Self {
        Self { attempt, ..Self::first_attempt(judge, vec![handoff], 0) }
    }

    /// For the request of its agent, where that is held before it is sent.
    pub fn held_request(self) -> Self {
        Self { agent: format!("{}:request", self.agent), prepares: Some(self.agent.clone()), ..self }
    }

    /// What it replaces, or else its first input.
    pub fn parent(&self) -> Option<HandoffId> {
        self.replaces.or(self.inputs.first().copied())
    }

    /// The agent whose turn it is, or is being prepared.
    pub fn turn_of(&self) -> &String {
        self.prepares.as_ref().unwrap_or(&self.agent)
    }

    /// Whether this attempt is made in place of an awaited one: as itself, as a step before it, or as the join
    /// of it and others.
    pub fn stands_for(&self, awaited: &Self) -> bool {
        let takes_its_input = match (&self.inputs[..], &awaited.inputs[..]) {
            ([_, _, ..], [input, ..]) => self.inputs.contains(input),
            _ => (&self.inputs, self.position) == (&awaited.inputs, awaited.position),
        };
        let first_attempts = self.replaces.is_none() && awaited.replaces.is_none();
        self == awaited || first_attempts && *self.turn_of() == awaited.agent && takes_its_input
    }
}
