//! A receiver's acknowledgement: the checksum of what it was really given, against that of what was sent.

use std::collections::HashSet;

use serde_json::{Map, Value, json};

use super::Engine;
use crate::base::json;
use crate::handoff::{Check, Outcome};
use crate::pipeline::{Agent, Receipt};
use crate::protocol::ToolDefinition;
use crate::session::{Call, Handoff, HandoffId, SHORT_CHECKSUM, Slot, ToolStatus, ToolUse};

const MOST_FIELDS: usize = 8;

/// What the model is told of the tool.
pub fn receipt_offer(receipt: Receipt) -> ToolDefinition {
    let copy = json!({"payload": {"type": "object", "description": "The handoff, copied exactly"}});
    let fields = [("properties".to_owned(), copy), ("required".to_owned(), json!(["payload"]))];
    let (description, schema) = match receipt {
        Receipt::Prompt => ("Acknowledges the handoff that you were given. Call it first.", Map::new()),
        Receipt::Echo => {
            ("Checks your copy of the handoff that you were given. Call it first.", Map::from_iter(fields))
        }
    };
    ToolDefinition { name: Receipt::TOOL.into(), description: description.into(), schema }
}

impl<'a> Engine<'a> {
    /// The turn's last call of the tool.
    pub(super) fn receipt_of(&self, slot: &Slot, id: Option<HandoffId>) -> Option<(&'a Call, &'a ToolUse)> {
        self.tool_calls(slot, id).into_iter().rfind(|(_, tool)| tool.name == Receipt::TOOL)
    }

    pub(super) fn acknowledge(
        &self,
        agent: &Agent,
        receipt: Receipt,
        slot: &Slot,
        arguments: &Map<String, Value>,
    ) -> (ToolStatus, String) {
        let Some(sent) = self.received(slot) else {
            return (ToolStatus::Ok, "No agent sent this work, so there is nothing to compare.".into());
        };
        let (given, lost) = match receipt {
            Receipt::Prompt => {
                let asking = self.run.last_answer(slot);
                let prompt: Vec<&str> = asking.iter().flat_map(|it| &it.messages).map(|it| &*it.text).collect();
                let lost = self.left_out(agent, slot, &sent, &prompt.join("\n"));
                (without(&sent, "", &lost.iter().map(String::as_str).collect()).unwrap_or_default(), lost)
            }
            Receipt::Echo => {
                let copy = arguments.get("payload").cloned().unwrap_or_default();
                let copy =
                    copy.as_str().filter(|_| !sent.is_string()).and_then(|it| json::parse(it).ok()).unwrap_or(copy);
                let lost = json::leaves(&sent).into_iter().filter(|(at, leaf)| copy.pointer(at) != Some(leaf));
                let lost = lost.map(|(at, _)| at).collect();
                (copy, lost)
            }
        };
        let [sent, given] = [sent, given].map(|value| json::checksum(&value));
        let is_whole = sent == given;
        let (sent, given) = (&sent[..SHORT_CHECKSUM], &given[..SHORT_CHECKSUM]);
        if is_whole {
            return (ToolStatus::Ok, format!("The handoff arrived whole, with the checksum {sent}."));
        }
        let mut fields: Vec<String> = lost.iter().take(MOST_FIELDS).map(|at| json::dotted(at)).collect();
        fields.extend((lost.len() > MOST_FIELDS).then(|| format!("and {} more", lost.len() - MOST_FIELDS)));
        let how = if lost.is_empty() {
            "Something was added".into()
        } else {
            format!("Cut or changed: {}", fields.join(", "))
        };
        (ToolStatus::Error, format!("{how}. What was sent has the checksum {sent}, and what arrived has {given}."))
    }

    /// An edit is a person's own work, so it only warns of what the model was given.
    pub(super) fn receipt_check(&self, agent: &Agent, slot: &Slot, id: HandoffId, is_edit: bool) -> Option<Check> {
        agent.tools.receipt?;
        let level = if is_edit { Outcome::Warn } else { Outcome::Fail };
        Some(match self.receipt_of(slot, Some(id)) {
            Some((call, tool)) => {
                let result = if tool.status == ToolStatus::Ok { Outcome::Pass } else { level };
                Check::plain(Check::RECEIPT, result, Some(call.reply.text.trim_end_matches('.').to_owned()))
            }
            None if slot.attempt == 0 => return None,
            None => Check::plain(Check::RECEIPT, level, Some(format!("{} was not called", Receipt::TOOL))),
        })
    }

    /// Whether the prompt itself lacks something, which asking again would not bring.
    pub(super) fn was_given_too_little(&self, agent: &Agent, handoff: &Handoff) -> bool {
        agent.tools.receipt == Some(Receipt::Prompt)
            && self
                .receipt_of(&handoff.slot, Some(handoff.id))
                .is_some_and(|(_, tool)| tool.status == ToolStatus::Error)
    }
}

/// `value` less what is at the pointers in `lost`.
fn without(value: &Value, at: &str, lost: &HashSet<&str>) -> Option<Value> {
    match value {
        _ if lost.contains(at) => None,
        Value::Object(fields) => {
            Some(fields.iter().filter_map(|(key, it)| Some((key, without(it, &json::child(at, key), lost)?))).collect())
        }
        Value::Array(items) => {
            Some(items.iter().enumerate().filter_map(|(n, it)| without(it, &format!("{at}/{n}"), lost)).collect())
        }
        _ => Some(value.clone()),
    }
}
