//! Which agent a request is from, and all else that it shows.

use super::agents::{Agent, Name, Source};
use super::history::Reader;
use super::instructions::{self, Keys};
use super::known::{Known, RECENT_TURNS};
use super::senders::Senders;
use super::turn::{Asked, Request};
use crate::base::words::{PHRASE, hash, words};
use crate::capture::frameworks::{own_name, sender_of};
use crate::session::{Evidence, Role};

/// Of a group chat's messages, the last show who else is in it.
const SIGNED_MESSAGES: usize = 8;
/// Of the requests that end alike, the latest may be what a retry repeats.
const RETRIED_REQUESTS: usize = 8;

pub struct Reading {
    pub asked: Asked,
    /// `None` for one that is new.
    pub agent: Option<usize>,
    /// The hash of its instructions, and their keys.
    pub keys: (u64, Keys),
    pub names: Vec<Name>,
    pub senders: Senders,
}

impl Known {
    /// Changes nothing, since a request is known only once it is logged.
    pub fn read(&self, request: &Request<'_>) -> Reading {
        let asked = Asked::of(request);
        let instructions = instructions::instructions(&asked.system, asked.opening());
        let text = hash(instructions);
        let keys = self.keys.get(&text).copied().unwrap_or_else(|| instructions::keys(instructions, &self.quotes));
        let mut names = self.stated_names(request, &asked);
        let reader = |agent| Reader { known: self, request, asked: &asked, agent };

        let stated = names.first();
        let mut agent = match stated {
            Some(name) => self.agents.iter().position(|agent| agent.names.contains(name)),
            None => self.by_its_request(&reader(None), keys),
        };
        let is_stated = stated.is_some();
        if agent.is_none() {
            names.extend(self.names_from(instructions));
        }
        let known = self.as_stated(request).or_else(|| self.as_it_failed(request, &asked, agent));
        let mut senders = known.unwrap_or_else(|| reader(agent).senders(&names));
        if !is_stated {
            let corrected = self.by_its_senders(&reader(agent), keys, &senders);
            if corrected != agent {
                (agent, senders) = (corrected, reader(corrected).senders(&names));
            }
        }
        if agent.is_some() {
            names.retain(|(source, _)| source.is_firm());
        } else if names.iter().all(|(source, _)| source.is_firm()) {
            names.extend(self.names_from(instructions));
        }
        names.append(&mut senders.names);
        Reading { asked, agent, keys: (text, keys), names, senders }
    }

    /// The surest first.
    fn stated_names(&self, request: &Request<'_>, asked: &Asked) -> Vec<Name> {
        let prompt = (!self.listed.is_empty()).then(|| instructions::known_by(&asked.system, asked.opening()));
        let listed = self.listed.iter().find(|(_, words)| prompt.as_ref().is_some_and(|it| it.contains(words)));
        let sources = [
            (Source::Header, request.caller.agent.clone()),
            (Source::Contract, listed.map(|(name, _)| name.clone())),
            (Source::Framework, own_name(&asked.system, asked.opening())),
        ];
        sources.into_iter().filter_map(|(source, name)| Some((source, name?))).collect()
    }

    fn names_from(&self, instructions: &str) -> impl Iterator<Item = Name> {
        let (stated, first_words) = instructions::names(instructions);
        let mut others = self.agents.iter().rev().take(RECENT_TURNS);
        let apart = others.find_map(|other| instructions::name_apart(instructions, &other.instructions));
        let named = apart.map(|it| (Source::Difference, it)).into_iter().chain(stated.map(|it| (Source::Prompt, it)));
        named.chain(first_words.into_iter().map(|name| (Source::FirstWords, name)))
    }

    /// Whether the agent has just had the same work, so that one with nearly its instructions is another beside it.
    fn works_beside(&self, agent: &Agent, asked: &Asked) -> bool {
        let has_the_same_input = agent.turns.last().is_some_and(|turn| self.turns[*turn].asked.first == asked.first);
        has_the_same_input && asked.tools.is_empty() && words(asked.opening()).len() >= PHRASE
    }

    fn by_its_request(&self, reader: &Reader<'_>, keys: Keys) -> Option<usize> {
        let Reader { asked, request, .. } = reader;
        let last = reader.last_reply().map(|turn| &self.turns[turn]);
        let messages = request.conversation().iter().enumerate().rev().take(SIGNED_MESSAGES);
        let signed = messages.filter(|(_, it)| it.role == Role::User && sender_of(it).is_some());
        let others = Vec::from_iter(signed.filter_map(|(index, _)| Some(self.turns[reader.reply_at(index)?].agent)));
        let alike = self.by_instructions.get(&keys.strict).into_iter().flatten().filter(|it| !others.contains(it));
        let fitting = alike.filter_map(|&index| {
            let tools = &self.agents[index].tools;
            let is_last = last.is_some_and(|turn| turn.agent == index);
            let may_be = tools.is_empty() || asked.tools.is_empty() || tools.iter().any(|it| asked.tools.contains(it));
            may_be.then_some((*tools == asked.tools, is_last, std::cmp::Reverse(index)))
        });
        let by_instructions = fitting.max().map(|(.., index)| index.0);
        // Instructions may change, or get lost, while an agent is working with its tools.
        let at_work = last.filter(|turn| {
            let has_results = request.messages.last().is_some_and(|it| it.role == Role::Tool);
            let is_in_a_loop = has_results && turn.said.as_ref().is_some_and(|said| said.awaits_results());
            let has_the_same_tools = turn.asked.tools == asked.tools && !asked.tools.is_empty();
            is_in_a_loop && (has_the_same_tools || turn.asked.system == asked.system)
                || has_the_same_tools && asked.system.is_empty()
        });
        // The agent that meets each user first is often told their name.
        let mut loosely = self.by_instructions.get(&keys.loose).into_iter().flatten().copied().filter(|&index| {
            let agent = &self.agents[index];
            let is_first = last.is_none() && others.is_empty() && !self.quotes.has_most_of(&words(asked.opening()));
            agent.is_entry && agent.tools == asked.tools && is_first && !self.works_beside(agent, asked)
        });
        at_work.map(|turn| turn.agent).or(by_instructions).or_else(|| loosely.next())
    }

    /// Agents may share their instructions, and one agent's may differ for each user.
    fn by_its_senders(&self, reader: &Reader<'_>, keys: Keys, senders: &Senders) -> Option<usize> {
        let transfer = senders.names.iter().find(|(source, _)| *source == Source::Transfer).map(|(_, name)| name);
        let Some(agent) = reader.agent else {
            let mut alike = self.by_instructions.get(&keys.loose).into_iter().flatten().copied().filter(|&agent| {
                let (known, other) = (&self.agents[agent], Reader { agent: Some(agent), ..*reader });
                let is_beside_it = senders.conversation.is_some_and(|it| other.has_been_in(it))
                    || self.works_beside(known, reader.asked);
                known.tools == reader.asked.tools
                    && !is_beside_it
                    && senders.names.iter().all(|(_, it)| known.has_name(it))
            });
            return transfer.and_then(|name| self.agent_called(name)).or_else(|| alike.next());
        };
        let known = &self.agents[agent];
        if known.tools == reader.asked.tools || reader.asked.tools.is_empty() && transfer.is_none() {
            return Some(agent);
        }
        // Its own last reply was a transfer, and now it has other tools.
        let own = senders.history.previous.filter(|turn| senders.links == [(*turn, Evidence::History)]);
        let own = own.and_then(|turn| self.turns[turn].said.as_ref()?.transfers().next()).map(|(_, name)| name);
        match own.or(transfer.filter(|name| known.firm_names().next().is_some() && !known.has_name(name))) {
            Some(name) => self.agent_called(name),
            None => Some(agent),
        }
    }

    fn as_stated(&self, request: &Request<'_>) -> Option<Senders> {
        let links = request.senders?.to_vec();
        let of_a_sender = || Some(self.conversation_of(links.first()?.0));
        Some(Senders {
            conversation: self.named_conversation(request).or_else(of_a_sender),
            links,
            ..Senders::default()
        })
    }

    /// A client's retry stands where the call that failed stood.
    fn as_it_failed(&self, request: &Request<'_>, asked: &Asked, agent: Option<usize>) -> Option<Senders> {
        let is_the_same = |turn: &usize| {
            let Asked { first, system, .. } = &self.turns[*turn].asked;
            Some(self.turns[*turn].agent) == agent && (*first, system) == (asked.first, &asked.system)
        };
        let index =
            self.by_last_message.get(&asked.last)?.iter().rev().take(RETRIED_REQUESTS).copied().find(is_the_same)?;
        let failed =
            Some(&self.turns[index]).filter(|it| it.has_failed && self.may_share_a_conversation(index, request))?;
        Some(Senders {
            links: failed.links.clone(),
            conversation: Some(self.conversation_of(index)),
            ..Senders::default()
        })
    }
}
