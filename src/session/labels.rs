//! Who made each handoff of an app's run, from whom, and in which conversation. That is worked out from the calls
//! whenever a session is read, and takes the place of what was logged.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::{BranchId, Call, Evidence, Exact, Handoff, HandoffId, Link, Output, Run, Slot};
use crate::base::{Error, Result, text};

pub struct Label {
    pub slot: Slot,
    pub links: Vec<Link>,
    pub to: Vec<String>,
    /// Those of `to` that are only guessed.
    pub guessed: Vec<String>,
    pub conversation: Option<Arc<str>>,
}

pub struct Conversation<'a> {
    pub name: &'a str,
    pub handoffs: Vec<&'a Handoff>,
}

impl Handoff {
    /// One for each input.
    pub fn all_links(&self) -> impl Iterator<Item = Link> {
        let link = |&from| self.links.iter().copied().find(|link| link.from == from);
        self.slot
            .inputs
            .iter()
            .map(move |from| link(from).unwrap_or(Link { from: *from, evidence: Evidence::Declared }))
    }
}

impl Run {
    /// Whether names and links are worked out from its calls. A fixture keeps those that it was saved with.
    pub fn is_labelled_by_its_calls(&self) -> bool {
        !self.driver().follows_a_pipeline() && !self.start.keeps_labels
    }

    /// The agent as it was known when the turn of a handoff was made, and checked.
    pub fn logged_agent<'a>(&'a self, handoff: &'a Handoff) -> &'a str {
        let first = self.attempts_up_to(handoff).last().unwrap_or(handoff);
        first.logged_agent.as_ref().unwrap_or(&first.slot.agent)
    }

    /// Inputs must come before what they are inputs of.
    pub fn relabel(&mut self, labels: Vec<(HandoffId, Label)>) {
        let (has_any, mut is_renamed) = (!labels.is_empty(), false);
        labels.into_iter().for_each(|(id, label)| is_renamed |= self.set_label(id, label));
        if has_any && self.branches().len() > 1 {
            for id in Vec::from_iter(self.handoffs.values().filter(|it| it.branch != BranchId::FIRST).map(|it| it.id)) {
                is_renamed |= self.label_as_recorded(id).is_some_and(|label| self.set_label(id, label));
            }
        }
        if is_renamed {
            self.add_up_again();
        }
    }

    /// For a handoff that was made without the app.
    fn label_as_recorded(&self, id: HandoffId) -> Option<Label> {
        let handoff = self.handoffs.get(&id)?;
        let first = self.recorded_as(handoff);
        let is_its_turn = |it: &&Handoff| it.turn_id == first.turn_id && self.first_branch().has_forwarded(it.id);
        let recorded = self.handoffs.range(first.id..).map(|(_, it)| &**it).find(is_its_turn).unwrap_or(first);
        let routed = if handoff.onward.as_recorded { recorded } else { handoff };
        Some(Label {
            slot: Slot { agent: recorded.slot.agent.clone(), ..handoff.slot.clone() },
            links: handoff.links.clone(),
            to: routed.to.clone(),
            guessed: routed.onward.guessed.clone(),
            conversation: recorded.conversation.clone(),
        })
    }

    /// Gives whether its agent has another name now.
    fn set_label(&mut self, id: HandoffId, Label { slot, links, to, guessed, conversation }: Label) -> bool {
        let taken = self.handoffs.get(&id).and_then(|it| Some(self.handoffs.get(&it.in_place_of?)?.turn_id.clone()));
        let (step, turn_id) = (self.step(&slot), taken.unwrap_or_else(|| self.turn_id(&slot)));
        let Some(handoff) = self.handoffs.get_mut(&id).map(Arc::make_mut) else { return false };
        let is_renamed = handoff.slot.agent != slot.agent;
        if is_renamed {
            handoff.logged_agent.get_or_insert_with(|| handoff.event.slot.agent.clone());
        }
        for id in handoff.event.calls.iter().filter(|_| !handoff.event.is_unchanged) {
            if let Some(call) = self.calls.get_mut(id).filter(|call| call.slot != slot) {
                Arc::<Call>::make_mut(call).event.slot = slot.clone();
            }
        }
        handoff.answer = handoff.answer.as_ref().and_then(|call| self.calls.get(&call.id)).cloned();
        handoff.turn_id = turn_id;
        let event = &mut handoff.event;
        (event.slot, event.step, event.links, event.conversation) = (slot, step, links, conversation);
        (event.to, event.onward.guessed) = (to, guessed);
        is_renamed
    }

    fn add_up_again(&mut self) {
        (self.total, self.by_agent) = Default::default();
        Vec::from_iter(self.calls.values().cloned()).iter().for_each(|call| self.count(call));
    }

    pub fn has_several_conversations(&self) -> bool {
        let mut names = self.handoffs.values().map_while(|handoff| handoff.conversation.as_ref());
        names.next().is_some_and(|first| names.any(|name| name != first))
    }

    /// In the order of their first handoffs. A pipeline's run has none.
    pub fn conversations(&self) -> Vec<Conversation<'_>> {
        let (mut places, mut all) = (HashMap::new(), Vec::<Conversation<'_>>::new());
        for (handoff, name) in self.history().filter_map(|(it, _)| Some((it, it.conversation.as_deref()?))) {
            let place = *places.entry(name).or_insert(all.len());
            all.extend((place == all.len()).then_some(Conversation { name, handoffs: Vec::new() }));
            all[place].handoffs.push(handoff);
        }
        all
    }

    /// A run that has only that conversation.
    pub fn only_conversation(&self, name: &str) -> Result<Self> {
        let all = self.conversations();
        let Some(conversation) = all.iter().find(|it| it.name == name) else {
            let hint = match all.is_empty() {
                true => "Only an app's run has conversations.".into(),
                false => text::suggest(name, all.iter().map(|it| it.name)),
            };
            return Err(Error::new(format!("there is no conversation `{}`", text::excerpt(name, 80))).hint(hint));
        };
        let handoffs = HashSet::<_>::from_iter(conversation.handoffs.iter().map(|it| it.id));
        let calls = HashSet::<_>::from_iter(conversation.handoffs.iter().flat_map(|it| &it.calls));
        let last = conversation.handoffs.iter().rfind(|it| it.answer.is_some() && self.branch().has_forwarded(it.id));
        let mut run = self.clone();
        run.handoffs.retain(|id, _| handoffs.contains(id));
        run.calls.retain(|id, _| calls.contains(id));
        run.add_up_again();
        let branch = run.current_branch_mut();
        branch.order.retain(|id| handoffs.contains(id));
        branch.open.retain(|id| handoffs.contains(id));
        branch.due.retain(|due| due.slot.replaces.is_some_and(|id| handoffs.contains(&id)));
        branch.aborted.take_if(|id| !handoffs.contains(id));
        if let Some(Output::Value(value)) = &mut branch.output {
            *value = Exact(last.and_then(|it| it.value()).unwrap_or_default());
        }
        Ok(run)
    }
}
