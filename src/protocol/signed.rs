//! Reasoning that a server has signed or encrypted. It holds only after the conversation that it came from, and a
//! server may refuse a request that has it anywhere else.

use std::collections::HashSet;

use serde_json::Value;

use super::interface::Protocol;
use crate::base::json::items;

/// What Google documents for a call that the model did not sign.
pub(super) const UNSIGNED: &str = "skip_thought_signature_validator";
pub const LEFT_OUT: &str = "earlier signed reasoning is left out, since the model or the conversation has changed";

const GOOGLES_KEYS: [&str; 2] = ["thoughtSignature", "thought_signature"];
/// These hold a tool's arguments or its result, in which any key is data.
const DATA: [&str; 3] = ["input", "args", "response"];

/// Of a block or an item that is nothing but reasoning.
fn signature(part: &Value) -> Option<&str> {
    match part["type"].as_str()? {
        "thinking" | "reasoning.text" => part["signature"].as_str(),
        "redacted_thinking" | "reasoning.encrypted" => part["data"].as_str(),
        "reasoning" => part["encrypted_content"].as_str(),
        _ => None,
    }
    .filter(|signature| !signature.is_empty())
}

pub fn signatures_in(reply: &Value) -> Vec<String> {
    let mut found = Vec::new();
    leave_out(&mut reply.clone(), &mut |signature| {
        found.push(signature.to_owned());
        false
    });
    found
}

fn leave_out(value: &mut Value, is_stale: &mut impl FnMut(&str) -> bool) {
    match value {
        Value::Array(parts) => {
            parts.retain(|part| !signature(part).is_some_and(&mut *is_stale));
            parts.iter_mut().for_each(|part| leave_out(part, is_stale));
        }
        Value::Object(fields) => {
            for (key, inner) in fields.iter_mut().filter(|(key, _)| !DATA.contains(&key.as_str())) {
                let signature = inner.as_str().filter(|it| GOOGLES_KEYS.contains(&key.as_str()) && *it != UNSIGNED);
                match signature.is_some_and(&mut *is_stale) {
                    true => *inner = UNSIGNED.into(),
                    false => leave_out(inner, is_stale),
                }
            }
        }
        _ => {}
    }
}

impl dyn Protocol {
    /// `request` without the reasoning that no longer holds, if it has any: what is signed with one of `stale`, and all
    /// from where it departs from `original`.
    pub fn without_stale_reasoning(&self, request: &Value, original: &Value, stale: &HashSet<String>) -> Option<Value> {
        // A model with a fixed budget for thinking wants its blocks back, and does not bind them.
        if request["thinking"]["type"] == "enabled" && request["model"] == original["model"] {
            return None;
        }
        let key = self.conversation_key();
        let is_same_setting =
            self.system_keys().iter().chain(&["model", "tools"]).all(|it| request[it] == original[it]);
        let shared = items(&request[key]).zip(items(&original[key])).take_while(|(new, old)| new == old).count();
        let (mut turns, mut follows_reasoning) = (Vec::new(), false);
        for (index, turn) in request[key].as_array()?.iter().enumerate() {
            let mut is_stale = |signature: &str| !is_same_setting || index >= shared || stale.contains(signature);
            if signature(turn).is_some_and(is_stale) {
                follows_reasoning = true;
                continue;
            }
            let mut kept = turn.clone();
            leave_out(&mut kept, &mut is_stale);
            // Responses refuses an item that has the id which it had beside its reasoning, once that is gone.
            follows_reasoning &= turn["type"] == "function_call" || turn["role"] == "assistant";
            kept.as_object_mut().filter(|_| follows_reasoning).map(|fields| fields.shift_remove("id"));
            if kept == *turn || kept["content"].as_array().is_none_or(|parts| !parts.is_empty()) {
                turns.push(kept);
            }
        }
        let mut changed = request.clone();
        changed[key] = turns.into();
        (changed != *request).then_some(changed)
    }
}
