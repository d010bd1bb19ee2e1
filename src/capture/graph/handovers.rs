//! The replies that send work on by name or by a call: transfers, tasks and their answers, and a router's choices.

use std::cell::LazyCell;

use super::agents::{Name, Source};
use super::history::{Certainty, Found, Reader};
use super::senders::Senders;
use super::turn::{Said, ToolCall};
use crate::base::words::{contains, words};
use crate::capture::frameworks::{handed_over_to, slug};
use crate::session::{Evidence, Role};

impl Reader<'_> {
    /// As a router does that is given each new message alone.
    fn has_seen_only_the_last_message(&self, turn: usize) -> bool {
        let (theirs, last) = (&self.known.turns[turn], self.request.messages.last().filter(|it| it.role == Role::User));
        let has_it = |text: &str| {
            theirs.asked.first == self.asked.last || text.len() >= 12 && theirs.asked.opening().contains(text)
        };
        theirs.links.is_empty() && theirs.receivers.is_empty() && last.is_some_and(|last| has_it(last.text.trim()))
    }

    /// The recent replies that may be meant for this request, the likeliest first.
    fn open_replies(&self, conversation: Option<usize>) -> impl Iterator<Item = (usize, &Said)> {
        let others = self.known.recent().filter(|turn| !self.is_own(*turn) && !self.known.has_gone_on(*turn));
        let is_near = move |turn: &usize| match conversation {
            Some(conversation) => {
                self.known.conversation_of(*turn) == conversation || self.has_seen_only_the_last_message(*turn)
            }
            None => self.has_the_input_of(*turn),
        };
        let is_its_like =
            |turn: &usize| !self.asked.tools.is_empty() && self.known.turns[*turn].asked.tools == self.asked.tools;
        let far = others.clone().filter(move |turn| conversation.is_none() && !self.is_entry() && !is_its_like(turn));
        others.filter(is_near).chain(far).filter_map(|turn| Some((turn, self.said(turn)?)))
    }

    fn has_name(&self, name: &str, own_names: &[Name]) -> bool {
        own_names.iter().any(|(source, own)| own == name && *source != Source::FirstWords)
            || self.agent.is_some_and(|agent| self.known.agents[agent].has_name(name))
    }

    /// Whether nothing says that the name is another's, or that this agent has another.
    fn may_be_called(&self, name: &str, own_names: &[Name]) -> bool {
        let is_named = own_names.iter().any(|(source, _)| *source == Source::Framework)
            || self.agent.is_some_and(|agent| self.known.agents[agent].firm_names().next().is_some());
        self.has_name(name, own_names) || !is_named
    }

    /// Whether a turn has sent work to an agent of that name already.
    fn has_reached(&self, turn: usize, name: &str) -> bool {
        let mut receivers = self.known.turns[turn].receivers.iter().map(|it| &self.known.turns[*it]);
        receivers.any(|it| self.known.agents[it.agent].has_name(name))
    }

    /// Some frameworks leave the call out of what the receiver gets.
    pub fn add_transfer(&self, senders: &mut Senders, own_names: &[Name], quoted: Option<usize>) -> Option<usize> {
        let messages = self.request.conversation();
        let last_said = messages.iter().rposition(|it| it.role == Role::Assistant);
        let made_by_the_app = last_said.filter(|&last| {
            self.reply_at(last).is_none() && messages[last + 1..].iter().all(|it| it.role == Role::Tool)
        });
        let name = made_by_the_app.and_then(|last| messages[last].tool_calls.iter().find_map(handed_over_to));
        senders.names.extend(name.map(|name| (Source::Transfer, name)));

        let latest = senders.history.found.iter().filter(|it| it.certainty == Certainty::Sure).map(|it| it.turn).max();
        let in_history = latest.filter(|turn| !self.is_own(*turn) && senders.names.is_empty()).and_then(|turn| {
            let is_taken_up = !self.known.turns[turn].receivers.is_empty();
            let transfers = self.said(turn)?.transfers();
            self.taken(
                turn,
                transfers.filter(|(_, name)| {
                    !is_taken_up || !self.has_reached(turn, name) || self.has_name(name, own_names)
                }),
                own_names,
            )
        });
        let open = || {
            let newer = self.open_replies(senders.conversation.or(quoted)).filter(|(turn, _)| Some(*turn) > latest);
            newer.into_iter().find_map(|(turn, said)| {
                let is_passed = !self.known.turns[turn].receivers.is_empty();
                let is_open = |name: &str| match is_passed {
                    true => self.has_name(name, own_names) && !self.has_reached(turn, name),
                    false => self.may_be_called(name, own_names),
                };
                self.taken(turn, said.transfers().filter(|(_, name)| is_open(name)), own_names)
            })
        };
        let (turn, name) = open().or(in_history)?;
        senders.names.push((Source::Transfer, name));
        senders.add(turn, Evidence::Transfer);
        Some(turn)
    }

    /// Of the transfers of one reply, the one that has led here.
    fn taken<'a>(
        &self,
        turn: usize,
        transfers: impl Iterator<Item = (&'a ToolCall, &'a String)>,
        own_names: &[Name],
    ) -> Option<(usize, String)> {
        let system = LazyCell::new(|| words(&self.asked.system));
        let fit = |(call, name): &(&ToolCall, &String)| {
            let mut messages = self.request.messages.iter().rev();
            let result = messages.find(|it| it.result.as_ref().is_some_and(|result| result.id == call.id));
            let is_confirmed = result.is_some_and(|result| slug(&result.text).contains(*name));
            let is_about_it = contains(&system, &words(name.trim_end_matches("_agent")));
            (self.has_name(name, own_names), !self.has_reached(turn, name), is_confirmed, result.is_some(), is_about_it)
        };
        let mut transfers = Vec::from_iter(transfers);
        transfers.reverse();
        transfers.into_iter().max_by_key(fit).map(|(_, name)| (turn, name.clone()))
    }

    /// An agent that is used as a tool has an argument of the call in its prompt.
    pub fn add_task(&self, senders: &mut Senders, own_names: &[Name]) -> Option<usize> {
        let known = self.known;
        let texts = LazyCell::new(|| Vec::from_iter(senders.history.new_texts.iter().map(|text| words(text))));
        let is_open = |turn: &usize| self.awaits_results(*turn) && !known.has_gone_on(*turn);
        let is_near = |turn: &usize| senders.conversation.is_none_or(|it| it == known.conversation_of(*turn));
        let calls = known.recent().filter(is_open).filter(is_near).filter_map(|turn| Some((turn, self.said(turn)?)));
        let fits = calls.flat_map(|(turn, said)| said.calls.iter().map(move |call| (turn, call))).filter_map(
            |(turn, call)| {
                let is_given = |string: &&Vec<u64>| {
                    let is_shared_input = |text: &Vec<u64>| {
                        known.turns[turn].asked.first == self.asked.first && 2 * string.len() < text.len()
                    };
                    texts.iter().any(|text| contains(text, string) && !is_shared_input(text))
                };
                let given: usize = call.strings.iter().filter(is_given).map(Vec::len).sum();
                let is_named = call.receiver.as_ref().is_some_and(|name| self.has_name(name, own_names));
                // People's messages have the words that other people's tools are called with.
                let least = if self.is_entry() || self.is_own(turn) { 12 } else { 1 };
                let is_new = !known.has_sent_to(turn, self.agent);
                (given >= least || is_named && is_new).then_some(((given, is_named, is_new, turn), call))
            },
        );
        let ((.., turn), call) = fits.max_by_key(|(fit, _)| *fit)?;
        senders.names.extend(self.name_from(call, own_names));
        senders.add(turn, Evidence::Task);
        Some(turn)
    }

    /// `ask_researcher` says no more than "You are the researcher."
    fn name_from(&self, call: &ToolCall, own_names: &[Name]) -> Option<Name> {
        let tool = slug(&call.name);
        let says_more = !own_names.iter().any(|(source, own)| *source == Source::Prompt && tool.contains(own));
        call.receiver.clone().map(|name| (Source::Router, name)).or(says_more.then_some((Source::Tool, tool)))
    }

    pub fn add_choice(&self, senders: &mut Senders, quoted: Option<usize>) -> Option<usize> {
        let latest = senders.history.found.iter().filter(|it| it.certainty > Certainty::Weak).map(|it| it.turn).max();
        let mut routers = self.open_replies(senders.conversation.or(quoted)).filter(|(turn, _)| Some(*turn) >= latest);
        let (turn, name) = routers.find_map(|(turn, said)| {
            let is_unused = self.known.turns[turn].receivers.len() < said.choices.len();
            let open = said.choices.iter().filter(|name| is_unused && !self.has_reached(turn, name));
            let is_free = |name: &&String| self.may_be_called(name, &[]) && self.known.agent_called(name).is_none();
            let is_about = |name: &&String| contains(&words(&self.asked.system), &words(name));
            let by_name = open.clone().find(|name| self.has_name(name, &[]));
            let mut free = open.filter(is_free);
            Some((turn, by_name.or_else(|| free.clone().find(is_about)).or_else(|| free.next())?.clone()))
        })?;
        senders.names.push((Source::Router, name));
        senders.add(turn, Evidence::Choice);
        Some(turn)
    }

    /// The last word of each agent that the previous turn has used as a tool, even if the result lacks it.
    pub fn add_answers(&self, senders: &mut Senders) {
        let (known, previous) = (self.known, senders.history.previous);
        let helpers = known.recent().take_while(|turn| Some(*turn) > previous).filter(|turn| {
            let is_quoted = senders.history.found.iter().any(|it| it.turn == *turn && it.certainty > Certainty::Weak);
            let theirs = &known.turns[*turn];
            (theirs.works_for == previous || is_quoted) && theirs.receivers.is_empty() && self.said(*turn).is_some()
        });
        for turn in Vec::from_iter(helpers) {
            let certainty = if known.turns[turn].works_for == previous { Certainty::Sure } else { Certainty::Telling };
            senders.history.found.push(Found { turn, evidence: Evidence::Answer, certainty, is_history: false });
        }
    }

    /// A group chat passes on a tool's result, or a notice of a transfer, under the name of the agent that made the call.
    pub fn add_last_sender(&self, senders: &mut Senders) {
        let (Some(name), Some(conversation)) = (senders.history.last_sender.take(), senders.conversation) else {
            return;
        };
        let known = self.known;
        let is_theirs = |(turn, said): &(usize, &Said)| {
            let agent = &known.agents[known.turns[*turn].agent];
            agent.has_name(&name)
                || agent.firm_names().next().is_none() && known.agent_called(&name).is_none() && !said.calls.is_empty()
        };
        let newer =
            self.open_replies(Some(conversation)).take_while(|(turn, _)| Some(*turn) > senders.history.previous);
        if let Some((turn, _)) = newer.filter(|(_, said)| said.choices.is_empty()).take(1).find(is_theirs) {
            senders.history.signatures.push((turn, (Source::Signature, name)));
            senders.add(turn, Evidence::History);
        }
    }
}
