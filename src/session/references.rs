//! What the log has already, it refers to. That keeps it linear in the length of a conversation, and a payload that
//! is passed on unchanged is stored once.

use std::sync::Arc;

use super::{HandoffEvent, Message, PromptPart, Role, Run, Slot};

/// Prompts that repeat each other could otherwise double with every line of a small file.
const MOST_MESSAGES: usize = 100_000;
/// A shorter payload is written out wherever it is, for whoever reads the file.
const LONG_PAYLOAD: usize = 512;

impl Run {
    /// A prompt as it is logged. It refers to what the agent's last prompt had in the same place, and to its input.
    pub fn compact_prompt(&self, slot: &Slot, messages: &[Arc<Message>]) -> Vec<PromptPart> {
        let handed = |message: &Message| {
            let input = self.inputs_of(slot).next().filter(|_| message.text.len() >= LONG_PAYLOAD)?;
            (*message == Message::authored(Role::User, input.payload.clone()?)).then_some(input.id)
        };
        let mut parts = Vec::new();
        for (index, message) in messages.iter().enumerate() {
            let same = self.last_call_of.get(&slot.agent).filter(|last| last.messages.get(index) == Some(message));
            match (same, parts.last_mut()) {
                (Some(_), Some(PromptPart::Repeat { count, .. })) => *count += 1,
                (Some(last), _) => parts.push(PromptPart::Repeat { call: last.id, start: index, count: 1 }),
                (None, _) => parts
                    .push(handed(message).map_or_else(|| PromptPart::Message(message.clone()), PromptPart::Payload)),
            }
        }
        parts
    }

    pub(super) fn expand(&self, prompt: &[PromptPart]) -> Result<Vec<Arc<Message>>, String> {
        let mut messages = Vec::with_capacity(prompt.len());
        for part in prompt {
            match part {
                PromptPart::Message(message) => messages.push(message.clone()),
                PromptPart::Repeat { call, start, count } => {
                    let earlier = self.calls.get(call).and_then(|call| call.messages.get(*start..)?.get(..*count));
                    messages
                        .extend_from_slice(earlier.ok_or_else(|| format!("a prompt repeats what {call} did not say"))?);
                }
                PromptPart::Payload(id) => {
                    let payload = self.known(*id)?.payload.clone().unwrap_or_default();
                    messages.push(Arc::new(Message::authored(Role::User, payload)));
                }
            }
            if messages.len() > MOST_MESSAGES {
                return Err(format!("a prompt has more than {MOST_MESSAGES} messages"));
            }
        }
        Ok(messages)
    }

    /// A handoff of its last call, as it is logged.
    pub fn compact_handoff(&self, mut handoff: HandoffEvent) -> HandoffEvent {
        let reply = self.calls_of(&handoff.calls).next_back().map(|call| &call.reply.text);
        let repeated = handoff.payload.take_if(|payload| payload.len() >= LONG_PAYLOAD && Some(&*payload) == reply);
        HandoffEvent { payload_is_reply: repeated.is_some(), ..handoff }
    }
}
