//! A prompt refers to the messages that earlier prompts have had, which keeps a run linear in the length of its
//! conversations, however they interleave.

use std::sync::Arc;

use foldhash::HashMap;

use super::{CallId, Message, PromptPart, Run};

/// Prompts that repeat each other could otherwise double with every line of a small file.
const MOST_MESSAGES: usize = 100_000;

/// Where each message was last seen.
#[derive(Default)]
pub struct Prompts {
    prompts: HashMap<CallId, Vec<Arc<Message>>>,
    /// Both give an index into `places`. Most messages are shared, and are found without being read.
    by_address: HashMap<usize, usize>,
    by_content: HashMap<Arc<Message>, usize>,
    places: Vec<(CallId, usize)>,
    last: Option<CallId>,
}

impl Prompts {
    pub fn add(&mut self, call: CallId, messages: Vec<Arc<Message>>) {
        for (index, message) in messages.iter().enumerate() {
            let of_content = || *self.by_content.entry(message.clone()).or_insert(self.places.len());
            let place = *self.by_address.entry(Arc::as_ptr(message).addr()).or_insert_with(of_content);
            self.places.resize(self.places.len().max(place + 1), (call, index));
            self.places[place] = (call, index);
        }
        self.prompts.entry(call).or_insert(messages);
    }

    /// Takes in the calls that a run has gained.
    pub fn catch_up(&mut self, run: &Run) {
        for call in run.calls.range(CallId::after(self.last.as_ref())..).map(|(_, call)| call) {
            self.add(call.id, call.messages.clone());
            self.last = Some(call.id);
        }
    }

    /// Each stretch that an earlier prompt has becomes a reference, unless that would take more room.
    pub fn share(&self, mut messages: &[Arc<Message>]) -> Vec<PromptPart> {
        let mut parts = Vec::new();
        while let Some(first) = messages.first() {
            let repeat = self.by_content.get(first).and_then(|place| {
                let (call, start) = self.places[*place];
                let count =
                    self.prompts.get(&call)?[start..].iter().zip(messages).take_while(|(old, new)| old == new).count();
                let is_long = first.text.len() + first.added.len() + first.raw.as_deref().map_or(0, str::len) > 100;
                (count > 1 || is_long).then_some((PromptPart::Repeat { call, start, count }, count))
            });
            let (part, count) = repeat.unwrap_or_else(|| (PromptPart::Message(first.clone()), 1));
            parts.push(part);
            messages = &messages[count..];
        }
        parts
    }
}

impl Run {
    pub fn expand(&self, prompt: &[PromptPart]) -> Result<Vec<Arc<Message>>, String> {
        let mut messages = Vec::with_capacity(prompt.len());
        for part in prompt {
            match part {
                PromptPart::Message(message) => messages.push(message.clone()),
                PromptPart::Repeat { call, start, count } => {
                    let earlier = self.calls.get(call).and_then(|call| call.messages.get(*start..)?.get(..*count));
                    messages
                        .extend_from_slice(earlier.ok_or_else(|| format!("a prompt repeats what {call} did not say"))?);
                }
                PromptPart::Payload(id) => return Err(format!("there is no payload of {id}")),
            }
            if messages.len() > MOST_MESSAGES {
                return Err(format!("a prompt has more than the limit of {MOST_MESSAGES} messages"));
            }
        }
        Ok(messages)
    }
}
