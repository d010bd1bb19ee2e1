//! A message with what the rules need of it, worked out once however many prompts have it.

use std::cell::OnceCell;
use std::ops::Deref;
use std::rc::Rc;
use std::sync::Arc;

use super::terms::terms;
use crate::base::words::{ByHash, Hashes, hash};
use crate::protocol::ToolOutput;
use crate::session::{Message, Role, ToolRequest};

/// Two that say the same are one, so they are compared by their addresses.
pub struct Known {
    message: Arc<Message>,
    pub outputs: Vec<ToolOutput>,
    /// The turn that had it first.
    pub first_turn: usize,
    /// Of all its texts.
    pub bytes: usize,
    /// For an assistant's message: those by which the reply that it is can be found.
    pub reply_keys: Vec<u64>,
    terms: OnceCell<Hashes>,
    pub least_tokens: OnceCell<u64>,
}

impl Deref for Known {
    type Target = Message;

    fn deref(&self) -> &Message {
        &self.message
    }
}

/// The ids of its calls, where they have any, and its text.
pub fn reply_keys<'a>(text: &str, calls: impl Iterator<Item = &'a ToolRequest>) -> Vec<u64> {
    let of_text = Some(text.trim()).filter(|text| !text.is_empty()).map(hash);
    calls.map(|call| hash((&call.id, &call.name))).chain(of_text).collect()
}

impl Known {
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        [&*self.text, &self.added].into_iter().chain(self.tool_calls.iter().map(|call| &*call.arguments))
    }

    /// Its first text that is not empty, or else the name of a tool that it calls.
    pub fn words(&self) -> &str {
        let texts = [&*self.text, &self.added].into_iter().chain(self.tool_calls.iter().map(|call| &*call.name));
        texts.into_iter().find(|text| !text.trim().is_empty()).unwrap_or_default()
    }

    pub fn has_term(&self, term: u64) -> bool {
        self.terms.get_or_init(|| self.texts().flat_map(terms).collect()).contains(&term)
    }

    /// Whether it is in the user's role, and not a tool's result.
    pub fn is_a_users(&self) -> bool {
        self.role == Role::User && self.outputs.is_empty() && !self.text.trim().is_empty()
    }
}

#[derive(Default)]
pub struct Messages {
    /// With the message itself, so that no other takes its address.
    by_address: ByHash<(Arc<Message>, Rc<Known>)>,
    by_content: ByHash<Rc<Known>>,
}

impl Messages {
    pub fn read(&mut self, message: &Arc<Message>, turn: usize) -> Rc<Known> {
        let address = (Arc::as_ptr(message).addr() as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(32);
        let read = || {
            let outputs = message.outputs();
            let Message { role, text, added, tool_calls, .. } = &**message;
            let calls = Vec::from_iter(
                tool_calls.iter().map(|it| (&it.id, &it.name, it.id.is_empty().then_some(&it.arguments))),
            );
            let results = Vec::from_iter(outputs.iter().map(|it| (&it.id, &it.name, it.is_error)));
            let item = message.item_type().and(message.raw.as_ref());
            let key = hash((role, text, added, calls, results, item));
            let known = self.by_content.entry(key).or_insert_with(|| {
                let is_a_reply = *role == Role::Assistant && item.is_none();
                let said = if text.is_empty() { added } else { text };
                Rc::new(Known {
                    reply_keys: if is_a_reply { reply_keys(said, tool_calls.iter()) } else { Vec::new() },
                    bytes: text.len() + added.len() + tool_calls.iter().map(|it| it.arguments.len()).sum::<usize>(),
                    message: message.clone(),
                    outputs,
                    first_turn: turn,
                    terms: OnceCell::new(),
                    least_tokens: OnceCell::new(),
                })
            });
            (message.clone(), known.clone())
        };
        self.by_address.entry(address).or_insert_with(read).1.clone()
    }
}
