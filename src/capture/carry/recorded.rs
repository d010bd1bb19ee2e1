//! The first branch of a run, as a branch that is made without the app follows it.

use std::collections::{HashMap, HashSet};

use super::change::says_the_same;
use crate::session::{Handoff, HandoffId, Message, Run};

pub struct Recorded<'a> {
    pub run: &'a Run,
    /// The replies that went to the app, in order. A call that failed has none.
    pub steps: Vec<&'a Handoff>,
    receivers: HashMap<HandoffId, Vec<&'a Handoff>>,
    replies: HashSet<&'a str>,
}

impl<'a> Recorded<'a> {
    pub fn of(run: &'a Run) -> Self {
        let steps = Vec::from_iter(run.answered_on(run.first_branch()).filter(|it| it.payload.is_some()));
        let mut receivers = HashMap::<_, Vec<_>>::new();
        for step in &steps {
            run.arrived_as(step).slot.inputs.iter().for_each(|input| receivers.entry(*input).or_default().push(*step));
        }
        let replies = steps.iter().filter_map(|step| Some(step.answer.as_ref()?.reply.text.trim())).collect();
        Self { run, steps, receivers, replies }
    }

    pub fn senders_of(&self, step: &'a Handoff) -> &'a [HandoffId] {
        &self.run.arrived_as(step).slot.inputs
    }

    pub fn receivers_of(&self, step: &Handoff) -> &[&'a Handoff] {
        self.receivers.get(&step.id).map_or(&[], Vec::as_slice)
    }

    /// The messages of its receivers' requests.
    pub fn sent_after(&self, step: &Handoff) -> impl Iterator<Item = &'a Message> {
        let calls = self.receivers_of(step).iter().filter_map(|receiver| receiver.answer.as_deref());
        calls.flat_map(|call| call.messages.iter().rev().map(AsRef::as_ref))
    }

    pub fn came_with(&self, step: &Handoff, message: &Message) -> bool {
        self.sent_after(step).any(|sent| says_the_same(sent, message))
    }

    pub fn is_a_reply(&self, text: &str) -> bool {
        self.replies.contains(text)
    }
}
