//! Turns what only format version 1 writes into what the rest of the code knows, as a session is loaded.

use std::sync::Arc;

use super::{Event, Message, PromptPart, Purpose, Role, Run};

/// `run` holds the events before it.
pub(super) fn event(event: &mut Event, run: &Run) {
    match event {
        Event::Call(call) => {
            for part in &mut call.prompt {
                if let PromptPart::Payload(id) = part
                    && let Some(handoff) = run.handoffs.get(id)
                {
                    let payload = handoff.payload.clone().unwrap_or_default();
                    *part = PromptPart::Message(Arc::new(Message::authored(Role::User, payload)));
                }
            }
        }
        Event::Handoff(handoff) if handoff.payload_is_reply && handoff.payload.is_none() => {
            let answer = run.calls_of(&handoff.calls).rfind(|call| call.purpose != Purpose::Check);
            handoff.payload = answer.map(|call| call.reply.text.clone());
        }
        _ => {}
    }
}
