//! Where work can go, as far as that is known before a run.

use std::collections::{HashMap, HashSet};

use super::route::{HUMAN, SENDER};
use super::{Agent, Pipeline};
use crate::base::{Error, Result, text};

impl Pipeline {
    fn named<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Vec<&Agent> {
        let mut seen = HashSet::new();
        names.into_iter().filter(|&name| seen.insert(name)).filter_map(|name| self.own_agent(name)).collect()
    }

    /// The agents that the route of `agent` may lead to.
    pub fn receivers_of<'a>(&'a self, agent: &'a Agent) -> Vec<&'a Agent> {
        let names = agent.next.names();
        let goes_back = names.contains(&SENDER);
        let sends_here = |other: &&Agent| {
            other.next.names().contains(&agent.name.as_str()) || other.on_fail.as_ref() == Some(&agent.name)
        };
        let senders =
            self.agents.iter().take_while(|_| goes_back).filter(sends_here).map(|sender| sender.name.as_str());
        self.named(names.into_iter().chain(senders))
    }

    /// For each agent, those whose routes may lead to it.
    pub(super) fn senders(&self) -> HashMap<&str, Vec<&Agent>> {
        let mut senders: HashMap<&str, Vec<&Agent>> = HashMap::new();
        for sender in &self.agents {
            self.receivers_of(sender)
                .iter()
                .for_each(|receiver| senders.entry(&receiver.name).or_default().push(sender));
        }
        senders
    }

    /// The agents from which a route leads to one of `goals`, and those themselves.
    pub(super) fn leading_to<'a>(&'a self, goals: Vec<&'a Agent>) -> HashSet<&'a str> {
        let senders = self.senders();
        let layers = self.layers(goals, |agent| senders.get(agent.name.as_str()).cloned().unwrap_or_default());
        layers.concat().iter().map(|agent| agent.name.as_str()).collect()
    }

    /// Its receivers, and the agents that take over when it fails or a loop is cut short.
    pub fn successors_of<'a>(&'a self, agent: &'a Agent) -> Vec<&'a Agent> {
        let receivers = self.receivers_of(agent);
        let deciders =
            receivers.iter().flat_map(|receiver| [&receiver.on_limit, &agent.on_limit, &self.decider]).flatten();
        let standby: Vec<&str> = agent.on_fail.iter().chain(deciders).map(String::as_str).collect();
        self.named(receivers.iter().map(|receiver| receiver.name.as_str()).chain(standby))
    }

    /// Each agent once, grouped by how few hops it is from `first`.
    fn layers<'a>(&'a self, first: Vec<&'a Agent>, next: impl Fn(&'a Agent) -> Vec<&'a Agent>) -> Vec<Vec<&'a Agent>> {
        let mut seen: HashSet<&str> = first.iter().map(|agent| agent.name.as_str()).collect();
        let further = |layer: &Vec<&'a Agent>| {
            Some(layer.iter().flat_map(|agent| next(agent)).filter(|agent| seen.insert(&agent.name)).collect())
        };
        std::iter::successors(Some(first), further).take_while(|layer| !layer.is_empty()).collect()
    }

    /// The agents that work may pass through from these on, nearest first.
    pub fn reach<'a>(&self, from: impl IntoIterator<Item = &'a str>) -> Vec<&Agent> {
        self.reach_around(from, None)
    }

    /// The same, where work goes no further once it gets to `barrier`.
    pub fn reach_around<'a>(&self, from: impl IntoIterator<Item = &'a str>, barrier: Option<&str>) -> Vec<&Agent> {
        self.layers(
            self.named(from),
            |agent| if barrier == Some(&agent.name) { Vec::new() } else { self.successors_of(agent) },
        )
        .concat()
    }

    /// The agent that a person plays, in a run that starts at `receiver`.
    pub fn played_sender(&self, receiver: &str) -> Result<&Agent> {
        self.agent(receiver)?;
        self.sender_to(receiver).ok_or_else(|| {
            let receivers = self.agents.iter().filter(|agent| self.sender_to(&agent.name).is_some());
            Error::new(format!("no agent sends to {receiver}, so there is no payload to give it"))
                .hint(format!("--from names the receiver. {}", text::suggest("", receivers.map(|it| it.name.as_str()))))
        })
    }

    /// These agents and all that may follow them, in the order in which they would first run. A join comes after the
    /// longest of its arms.
    pub fn running_order<'a>(&'a self, first: impl IntoIterator<Item = &'a str>) -> Vec<&'a Agent> {
        let first = self.named(first);
        // Depth first, so that an agent is finished after all that follow it. A way back to an earlier one is left out.
        let (mut finished, mut seen) = (Vec::new(), HashSet::new());
        let mut stack = Vec::from_iter(first.iter().rev().map(|agent| (*agent, false)));
        while let Some((agent, is_finished)) = stack.pop() {
            if is_finished {
                finished.push(agent);
            } else if seen.insert(&agent.name) {
                stack.push((agent, true));
                stack.extend(self.receivers_of(agent).into_iter().rev().map(|next| (next, false)));
            }
        }
        let mut steps: HashMap<&String, usize> = HashMap::new();
        for agent in finished.into_iter().rev() {
            seen.remove(&agent.name);
            let after = *steps.entry(&agent.name).or_default() + 1;
            for next in self.receivers_of(agent).into_iter().filter(|next| seen.contains(&next.name)) {
                steps.entry(&next.name).and_modify(|step| *step = after.max(*step)).or_insert(after);
            }
        }
        let mut agents = self.layers(first, |agent| self.receivers_of(agent)).concat();
        agents.sort_by_key(|agent| steps.get(&agent.name).copied());
        agents
    }

    /// The agents that may come after `agent` when nothing goes wrong, nearest first.
    pub fn after<'a>(&'a self, agent: &'a Agent) -> Vec<&'a Agent> {
        self.layers(self.receivers_of(agent), |agent| self.receivers_of(agent)).concat()
    }

    /// `drafter → style, facts → editor`, ending in the agent that a cycle returns to.
    pub fn outline(&self) -> String {
        let layers = self.layers(self.named(self.start.names()), |agent| self.receivers_of(agent));
        let names = |layer: &Vec<&Agent>| layer.iter().map(|agent| agent.name.as_str()).collect::<Vec<_>>().join(", ");
        let mut agents =
            layers.iter().enumerate().rev().flat_map(|(depth, layer)| layer.iter().map(move |agent| (depth, agent)));
        let depths: HashMap<&String, usize> = agents.clone().map(|(depth, agent)| (&agent.name, depth)).collect();
        let way_back = agents.find_map(|(depth, agent)| {
            let is_earlier = |next: &&Agent| depths.get(&next.name).is_some_and(|&other| other <= depth);
            let next = self.receivers_of(agent).into_iter().filter(is_earlier).find(|next| self.is_on_a_cycle(next))?;
            let is_last = depth + 1 == layers.len() && layers[depth].len() == 1;
            Some(format!("{} → {} …", if is_last { String::new() } else { format!("; {}", agent.name) }, next.name))
        });
        layers.iter().map(names).collect::<Vec<_>>().join(" → ") + &way_back.unwrap_or_default()
    }

    fn is_on_a_cycle(&self, agent: &Agent) -> bool {
        self.after(agent).iter().any(|later| later.name == agent.name)
    }

    /// Whether an arm may end with a handoff of this agent.
    pub fn may_end_at(&self, agent: &Agent) -> bool {
        let goes_to_a_person = |name: &Option<String>| name.as_deref() == Some(HUMAN);
        let person_decides =
            goes_to_a_person(&self.decider) || self.agents.iter().any(|agent| goes_to_a_person(&agent.on_limit));
        self.done.is_some() || person_decides || agent.next.has_exit()
    }

    /// The first agent that sends to `receiver`, preferring those that a run reaches.
    pub fn sender_to(&self, receiver: &str) -> Option<&Agent> {
        let mut agents = self.reach(self.start.names()).into_iter().chain(&self.agents);
        agents.find(|agent| self.receivers_of(agent).iter().any(|it| it.name == receiver))
    }
}
