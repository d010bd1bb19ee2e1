//! A copy of a run with other texts, for showing it with masks.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Call, Exact, Message, Output, Run, Text, change_data};

impl Run {
    /// Changes its inputs, prompts, replies, payloads and output. Checksums then no longer match.
    pub fn with_texts(&self, change: &mut impl FnMut(&str) -> String) -> Self {
        let (mut run, mut messages) = (self.clone(), HashMap::<*const Message, Arc<Message>>::new());
        run.start.input.values_mut().for_each(|value| change_data(value, true, change));
        if let Some(Output::Value(Exact(value))) = &mut run.current_branch_mut().output {
            change_data(value, true, change);
        }
        for (call, old) in run.calls.values_mut().zip(self.calls.values()) {
            let Call { event, messages: own } = Arc::make_mut(call);
            let mut change_text = |text: &mut Text| *text = change(text).into();
            for (message, old) in own.iter_mut().zip(&old.messages) {
                let changed = messages.entry(Arc::as_ptr(old)).or_insert_with(|| {
                    let mut changed = Message::clone(old);
                    changed.texts_mut().for_each(&mut change_text);
                    changed.into()
                });
                *message = changed.clone();
            }
            event.reply.texts_mut().for_each(&mut change_text);
            event.tool.iter_mut().for_each(|tool| tool.arguments = change(&tool.arguments));
        }
        for handoff in run.handoffs.values_mut().map(Arc::make_mut) {
            handoff.event.payload = handoff.value().map(|mut payload| {
                change_data(&mut payload, true, change);
                payload.to_string().into()
            });
            handoff.answer = handoff.answer.as_ref().and_then(|call| run.calls.get(&call.id).cloned());
        }
        run
    }
}
