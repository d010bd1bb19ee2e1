//! Takes in a request and a reply, and corrects what earlier ones had left in doubt.

use std::collections::BTreeSet;

use super::agents::{Agent, Name, Source};
use super::instructions;
use super::known::{Conversation, Known, RECENT_TURNS};
use super::reading::Reading;
use super::turn::{Request, Said, Turn};
use crate::capture::checks::AppReply;
use crate::capture::frameworks::{handed_over_to, slug};
use crate::session::{Evidence, HandoffId, ToolRequest};

/// What has to be labelled again.
#[derive(Default)]
pub struct Changes {
    pub turns: BTreeSet<usize>,
    pub names: bool,
    /// Conversations have become one, or links have changed that others depend on.
    pub shape: bool,
}

impl Known {
    /// Gives the new turn.
    pub fn add_request(&mut self, request: &Request<'_>, changes: &mut Changes) -> usize {
        let Reading { mut asked, agent, keys: (text, keys), names, senders } = self.read(request);
        let (index, agent, links) = (self.turns.len(), agent.unwrap_or(self.agents.len()), senders.links);
        if agent == self.agents.len() {
            let own = instructions::instructions(&asked.system, asked.opening());
            let unset = |other: &&mut Agent| other.names.iter().all(|(source, _)| *source != Source::Difference);
            for other in self.agents.iter_mut().rev().take(RECENT_TURNS).filter(unset) {
                let apart = instructions::name_apart(&other.instructions, own);
                changes.names |= apart.is_some_and(|name| other.add_name((Source::Difference, name)));
            }
            self.agents.push(Agent { instructions: own.into(), tools: asked.tools.clone(), ..Agent::default() });
        }
        // Most of an agent's requests have the same, which need be kept only once.
        if let Some(last) = self.agents[agent].turns.last().map(|turn| &self.turns[*turn].asked) {
            asked.system = if last.system == asked.system { last.system.clone() } else { asked.system };
            asked.tools = if last.tools == asked.tools { last.tools.clone() } else { asked.tools };
        }
        self.agents[agent].turns.push(index);
        self.agents[agent].is_entry |= links.is_empty();
        self.keys.insert(text, keys);
        for key in [keys.strict, keys.loose] {
            let alike = self.by_instructions.entry(key).or_default();
            alike.extend((!alike.contains(&agent)).then_some(agent));
        }
        self.by_last_message.entry(asked.last).or_default().push(index);
        self.own_texts.extend(senders.history.own_texts);

        let conversation = self.join_conversations(request, senders.conversation, &links, changes);
        let previous = senders.history.previous;
        let task = links.iter().find(|(_, evidence)| *evidence == Evidence::Task).map(|(turn, _)| *turn);
        let works_for = task.or_else(|| self.turns[previous.or(links.last().map(|(turn, _)| *turn))?].works_for);
        links.iter().for_each(|(turn, _)| self.turns[*turn].receivers.push(index));
        changes.turns.extend(links.iter().map(|(turn, _)| *turn).chain([index]));
        self.turns.push(Turn { asked, agent, conversation, links, works_for, ..Turn::default() });

        names.into_iter().for_each(|name| self.add_name(index, name, changes));
        for (turn, name) in senders.history.signatures {
            if self.conversation_of(turn) == conversation {
                self.add_name(turn, name, changes);
            }
        }
        self.name_by_elimination(index, changes);
        previous.into_iter().for_each(|previous| self.confirm_tasks(previous, index, changes));
        self.withdraw_guesses(index, changes);
        index
    }

    pub fn add_reply(&mut self, turn: usize, handoff: HandoffId, reply: AppReply) {
        let said = Said::new(handoff, reply, &self.turns[turn].asked);
        self.quotes.add(turn, &said.parts());
        said.keys().for_each(|key| self.by_reply.entry(key).or_default().push(turn));
        self.turns[turn].said = Some(said);
    }

    pub fn add_name(&mut self, turn: usize, name: Name, changes: &mut Changes) {
        changes.names |= self.agents[self.turns[turn].agent].add_name(name);
    }

    /// Gives the conversation of a new turn, which that of each sender becomes a part of.
    fn join_conversations(
        &mut self,
        request: &Request<'_>,
        home: Option<usize>,
        links: &[(usize, Evidence)],
        changes: &mut Changes,
    ) -> usize {
        let all = BTreeSet::from_iter(links.iter().map(|(turn, _)| self.conversation_of(*turn)).chain(home));
        let first = all.first().copied().unwrap_or(self.conversations.len());
        if all.is_empty() {
            self.conversations.push(Conversation { part_of: first, name: None, first_turn: self.turns.len() });
        }
        let name =
            all.iter().find_map(|it| self.conversations[*it].name.clone()).or(request.caller.conversation.clone());
        changes.shape |= all.len() > 1 || !all.is_empty() && self.conversations[first].name != name;
        all.into_iter().for_each(|other| self.conversations[other].part_of = first);
        self.named_conversations.extend(name.clone().map(|name| (name, first)));
        self.conversations[first].name = name;
        first
    }

    /// The first agent is sent to by nobody, but its receivers are often offered a way back.
    fn name_by_elimination(&mut self, turn: usize, changes: &mut Changes) {
        let Some(&(sender, _)) = self.turns[turn].links.iter().find(|(_, it)| *it == Evidence::Transfer) else {
            return;
        };
        let offered = |turn: usize| {
            let tools = self.turns[turn].asked.tools.iter();
            Vec::from_iter(
                tools.filter_map(|name| handed_over_to(&ToolRequest { name: name.clone(), ..ToolRequest::default() })),
            )
        };
        let (theirs, mut others) = (offered(sender), offered(turn));
        // In a chain, the one that is left is the next agent.
        let is_a_ring = theirs.iter().any(|name| others.contains(name));
        others.retain(|name| !theirs.contains(name) && self.agent_called(name).is_none());
        let agent = &self.agents[self.turns[sender].agent];
        let is_told = |name: &String| {
            let subject = name.trim_end_matches("_agent");
            agent.names.iter().any(|(_, own)| own.contains(subject))
        };
        let name =
            others.iter().find(|name| is_told(name)).or(others.first().filter(|_| others.len() == 1 && is_a_ring));
        if let Some(name) = name.cloned() {
            self.add_name(sender, (Source::Elimination, name), changes);
        }
    }

    /// An answer that comes back as a tool's result shows who had set its agent to work.
    fn confirm_tasks(&mut self, caller: usize, turn: usize, changes: &mut Changes) {
        for (answer, _) in self.turns[turn].links.clone().into_iter().filter(|(_, it)| *it == Evidence::Answer) {
            let mut way = BTreeSet::from([answer]);
            self.add_ancestors(answer, caller + 1, &mut way);
            let is_loose = |first: &usize| self.turns[*first].links.iter().all(|(_, it)| *it == Evidence::Order);
            let Some(first) = way.first().copied().filter(is_loose) else { continue };
            self.relink(first, vec![(caller, Evidence::Task)], changes);
            if let Some([call]) = self.turns[caller].said.as_ref().map(|said| &said.calls[..]) {
                self.add_name(first, (Source::Tool, slug(&call.name)), changes);
            }
        }
    }

    /// Where a turn has both a reply and one that was guessed to follow it, the two worked side by side.
    fn withdraw_guesses(&mut self, turn: usize, changes: &mut Changes) {
        let quoted = self.turns[turn].links.iter().filter(|(_, evidence)| *evidence == Evidence::Quote);
        let quoted = Vec::from_iter(quoted.map(|(sender, _)| *sender));
        for &sender in &quoted {
            if let [(guess, Evidence::Order)] = self.turns[sender].links[..]
                && quoted.contains(&guess)
            {
                let shared = self.turns[guess].links.iter().map(|(it, _)| (*it, Evidence::Order));
                self.relink(
                    sender,
                    shared.filter(|(it, _)| self.turns[*it].agent != self.turns[guess].agent).collect(),
                    changes,
                );
            }
        }
    }

    fn relink(&mut self, turn: usize, links: Vec<(usize, Evidence)>, changes: &mut Changes) {
        for (sender, _) in std::mem::take(&mut self.turns[turn].links) {
            self.turns[sender].receivers.retain(|receiver| *receiver != turn);
        }
        links.iter().for_each(|(sender, _)| self.turns[*sender].receivers.push(turn));
        let agent = self.turns[turn].agent;
        self.turns[turn].links = links;
        self.agents[agent].is_entry = self.agents[agent].turns.iter().any(|it| self.turns[*it].links.is_empty());
        changes.shape = true;
    }
}
