//! A reply that has taken the place of a recorded one.

use std::collections::HashSet;

use serde_json::Value;

use super::spellings::Spellings;
use crate::base::json;
use crate::base::words::{phrases, words};
use crate::capture::checks::AppReply;
use crate::capture::graph::response_id;
use crate::session::{Call, Handoff, Message, Origin, ToolRequest, ToolUse};

pub struct Change<'a> {
    /// On the first branch, with the call that it was read from.
    pub recorded: &'a Handoff,
    pub call: &'a Call,
    /// On the branch that is made without the app. It may say the same.
    pub handoff: &'a Handoff,
    pub old: AppReply,
    pub new: AppReply,
    pub spellings: Spellings,
}

pub fn arguments(call: &ToolRequest) -> Value {
    ToolUse::value_of(&call.arguments)
}

/// Each old call with the new one in its place, the same calls first.
pub fn pairs<'a>(old: &'a [ToolRequest], new: &'a [ToolRequest]) -> Vec<(&'a ToolRequest, &'a ToolRequest)> {
    let (mut old, mut new, mut pairs) = (Vec::from_iter(old), Vec::from_iter(new), Vec::new());
    for must_be_the_same in [true, false] {
        old.retain(|old| {
            let fits = |new: &&ToolRequest| {
                new.name == old.name && (!must_be_the_same || json::is_equal(&arguments(old), &arguments(new)))
            };
            new.iter().position(fits).map(|at| pairs.push((*old, new.remove(at)))).is_none()
        });
    }
    pairs
}

pub fn phrases_of(text: &str, calls: &[ToolRequest]) -> HashSet<u64> {
    let texts = calls.iter().map(|call| &*call.arguments).chain([text]);
    texts.flat_map(|text| Vec::from_iter(phrases(&words(text)))).collect()
}

impl<'a> Change<'a> {
    /// `None` where either has no reply.
    pub fn of(recorded: &'a Handoff, handoff: &'a Handoff) -> Option<Self> {
        let (old, new) = (AppReply::of(recorded).ok()??, AppReply::of(handoff).ok()??);
        let mut spellings = Spellings::default();
        spellings.add_reply([&old.text, &new.text]);
        for (old, new) in pairs(&old.calls, &new.calls) {
            spellings.add_value([&arguments(old), &arguments(new)]);
        }
        Some(Self { recorded, call: recorded.answer.as_deref()?, handoff, old, new, spellings })
    }

    /// How often the recorded call had this message in its own prompt. Those cannot be quotes of its reply.
    pub fn times_given(&self, message: &Message) -> usize {
        self.call.messages.iter().filter(|given| says_the_same(given, message)).count()
    }

    /// Those of its tool calls, and of the reply itself where the server keeps that.
    pub fn ids(&self) -> Vec<(String, String)> {
        let of_calls =
            pairs(&self.old.calls, &self.new.calls).into_iter().map(|(old, new)| (old.id.clone(), new.id.clone()));
        let all = of_calls.chain(response_id(self.call).zip(self.kept_as()));
        all.filter(|(old, new)| !old.is_empty() && !new.is_empty() && old != new).collect()
    }

    /// The id under which the server has the new reply, if it has it.
    pub fn kept_as(&self) -> Option<String> {
        let call = self.handoff.answer.as_deref().filter(|call| call.reply.server == self.call.reply.server)?;
        response_id(call).filter(|_| self.handoff.origin != Origin::Edit)
    }
}

pub fn says_the_same(one: &Message, other: &Message) -> bool {
    (one.role, &one.result, &one.text, &one.tool_calls) == (other.role, &other.result, &other.text, &other.tool_calls)
}
