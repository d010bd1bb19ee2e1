//! Who has sent a request its work: the replies that it has in it, an open transfer, task or choice, and else a guess.

use std::collections::BTreeSet;

use super::agents::Name;
use super::history::{Certainty, Found, History, Reader};
use super::instructions::is_from_a_person;
use super::known::RECENT_TURNS;
use super::turn::Said;
use crate::session::{Evidence, Role};

/// The prompts of so many turns are searched for a request's first message.
const SEARCHED_TURNS: usize = 16;

#[derive(Default)]
pub struct Senders {
    pub history: History,
    /// In order.
    pub links: Vec<(usize, Evidence)>,
    /// `None` for one that begins here.
    pub conversation: Option<usize>,
    /// What the senders call this agent.
    pub names: Vec<Name>,
}

impl Senders {
    pub fn add(&mut self, turn: usize, evidence: Evidence) {
        self.history.found.push(Found { turn, evidence, certainty: Certainty::Sure, is_history: false });
    }
}

impl Reader<'_> {
    /// `own_names` are those that the request gives its agent.
    pub fn senders(&self, own_names: &[Name]) -> Senders {
        let (known, mut senders) = (self.known, Senders { history: self.read(), ..Senders::default() });
        let surest = |least: Certainty| {
            let found = senders.history.found.iter().filter(|found| found.certainty >= least);
            found.max_by_key(|found| (found.certainty, found.turn)).map(|found| known.conversation_of(found.turn))
        };
        let (anchor, telling, weak) = (surest(Certainty::Sure), surest(Certainty::Telling), surest(Certainty::Weak));
        let anchor = known.named_conversation(self.request).or(anchor);
        senders.conversation = anchor;

        let goes_on = senders.history.previous.is_some_and(|turn| self.awaits_results(turn));
        if goes_on {
            self.add_answers(&mut senders);
        } else {
            let found = (self.add_transfer(&mut senders, own_names, telling))
                .or_else(|| self.add_task(&mut senders, own_names))
                .or_else(|| self.add_choice(&mut senders, telling));
            senders.conversation = anchor.or(found.map(|turn| known.conversation_of(turn)));
        }
        let same_input = || self.turn_with_the_same_input().map(|turn| known.conversation_of(turn));
        senders.conversation =
            senders.conversation.or(telling).or_else(same_input).or(weak.filter(|_| !self.is_entry()));
        senders.history.found.retain(|found| self.belongs(found, senders.conversation, anchor.is_some()));
        self.add_last_sender(&mut senders);

        senders.links = self.nearest(&senders);
        if senders.links.is_empty()
            && let Some(turn) = self.guess(senders.conversation)
        {
            (senders.links, senders.conversation) = (vec![(turn, Evidence::Order)], Some(known.conversation_of(turn)));
        } else if let Some(turn) = self.unknown_reply_after(&senders) {
            senders.links = vec![(turn, Evidence::Order)];
        }
        senders
    }

    /// One that nothing has followed, and that comes from all the senders that were found.
    fn unknown_reply_after(&self, senders: &Senders) -> Option<usize> {
        let mut latest = self.known.recent().take(SEARCHED_TURNS);
        let turn = latest.find(|turn| self.known.turns[*turn].is_reply_unknown && self.is_loose(*turn))?;
        let mut ancestors = BTreeSet::new();
        self.known.add_ancestors(turn, senders.links.first()?.0, &mut ancestors);
        ancestors.extend(self.known.turns[turn].links.iter().map(|(sender, _)| sender));
        senders.links.iter().all(|(sender, _)| ancestors.contains(sender)).then_some(turn)
    }

    fn is_loose(&self, turn: usize) -> bool {
        self.said(turn).is_some() && self.known.turns[turn].receivers.is_empty()
    }

    pub fn said(&self, turn: usize) -> Option<&Said> {
        self.known.said_before(turn, self.request)
    }

    pub fn awaits_results(&self, turn: usize) -> bool {
        self.said(turn).is_some_and(Said::awaits_results)
    }

    pub fn has_the_input_of(&self, turn: usize) -> bool {
        let (theirs, is_near) = (&self.known.turns[turn].asked, turn + SEARCHED_TURNS >= self.known.turns.len());
        theirs.first == self.asked.first
            || is_near && (theirs.has_opening_of(self.asked) || self.asked.has_opening_of(theirs))
    }

    /// An agent that begins conversations is more likely beginning another.
    fn turn_with_the_same_input(&self) -> Option<usize> {
        let has_history = self.request.conversation().iter().any(|it| it.role == Role::Assistant);
        let mut turns = self.known.recent().filter(|&turn| self.known.may_share_a_conversation(turn, self.request));
        turns.find(|&turn| {
            let is_the_same = self.has_the_input_of(turn);
            is_the_same && (has_history || !self.is_entry() || !self.has_been_in(self.known.conversation_of(turn)))
        })
    }

    fn last_own_turn_in(&self, conversation: usize) -> Option<usize> {
        let turns = self.known.agents[self.agent?].turns.iter().rev().take(RECENT_TURNS);
        turns.copied().find(|turn| self.known.conversation_of(*turn) == conversation)
    }

    pub fn has_been_in(&self, conversation: usize) -> bool {
        self.last_own_turn_in(conversation).is_some()
    }

    /// Whether a reply is of this conversation, or shows that its own is the same one.
    fn belongs(&self, found: &Found, home: Option<usize>, is_anchored: bool) -> bool {
        let (known, theirs) = (self.known, self.known.conversation_of(found.turn));
        let Some(home) = home.filter(|home| *home != theirs) else { return home.is_some() };
        let [one, other] = [home, theirs].map(|it| &known.conversations[it]);
        let [first, their_first] = [one, other].map(|it| &known.turns[it.first_turn]);
        let may_be_one = match found.certainty {
            Certainty::Weak => first.asked.first == their_first.asked.first && !is_anchored,
            Certainty::Telling => !is_anchored || first.agent != their_first.agent,
            Certainty::Sure => true,
        };
        may_be_one && (one.name.is_none() || other.name.is_none())
    }

    /// Leaves out what is only the past of another sender, or what the agent had in an earlier turn.
    fn nearest(&self, senders: &Senders) -> Vec<(usize, Evidence)> {
        let (known, mut found) = (self.known, senders.history.found.clone());
        found.sort_by_key(|it| (std::cmp::Reverse(it.turn), it.evidence, it.is_history));
        found.dedup_by_key(|it| it.turn);
        let earliest = found.last().map_or(0, |it| it.turn);
        let last_own = senders.history.previous.or_else(|| self.last_own_turn_in(senders.conversation?));
        let [mut before_any, mut before_content, mut had] = [(); 3].map(|()| BTreeSet::new());
        let mut links = Vec::<(usize, Evidence)>::new();
        for Found { turn, evidence, is_history, .. } in found {
            let has_content = self.said(turn).is_some_and(Said::has_content);
            let has_spoken_since = links.iter().any(|(later, _)| known.turns[*later].agent == known.turns[turn].agent);
            let is_past = before_any.contains(&turn)
                && (is_history || !has_content)
                && (has_spoken_since || self.is_own(turn) || is_history && !has_content)
                || is_history && before_content.contains(&turn)
                || had.contains(&turn);
            if is_past && !(Some(turn) == senders.history.previous && self.awaits_results(turn)) {
                continue;
            }
            links.push((turn, evidence));
            known.add_ancestors(turn, earliest, &mut before_any);
            if has_content {
                known.add_ancestors(turn, earliest, &mut before_content);
            }
            if evidence == Evidence::Task {
                known.add_ancestors(turn, earliest, &mut had);
            }
            if let Some(own) = last_own.filter(|own| *own == turn || before_any.contains(own)) {
                known.add_ancestors(own, earliest, &mut had);
            }
        }
        // A router that has nothing new to read has been waiting for the agent that it picked.
        let router = last_own.filter(|own| self.said(*own).is_some_and(|said| !said.choices.is_empty()));
        if router
            .is_some_and(|own| !known.turns[own].receivers.is_empty() && links.iter().all(|(turn, _)| *turn <= own))
        {
            links.clear();
        }
        links.reverse();
        links
    }

    /// The latest reply that nothing has followed. Among several conversations, there must be more to go by.
    fn guess(&self, conversation: Option<usize>) -> Option<usize> {
        let known = self.known;
        let mut loose = known.recent().filter(|turn| self.is_loose(*turn));
        if let Some(conversation) = conversation {
            return loose.find(|turn| known.conversation_of(*turn) == conversation);
        } else if self.is_entry() || self.request.caller.conversation.is_some() {
            return None;
        }
        let is_a_new_user = is_from_a_person(self.asked.opening());
        let is_the_only_one = known.recent().all(|turn| known.conversation_of(turn) == 0);
        let last = self.agent.and_then(|agent| known.agents[agent].turns.first());
        let usual =
            Vec::from_iter(last.iter().flat_map(|it| &known.turns[**it].links).map(|(it, _)| known.turns[*it].agent));
        let may_lead_here = |turn: &usize| is_the_only_one || usual.contains(&known.turns[*turn].agent);
        loose.find(|turn| may_lead_here(turn) && (!is_a_new_user || self.awaits_results(*turn)))
    }
}
