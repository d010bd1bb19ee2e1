//! What a handoff forbids its receiver to call.

use serde_json::Value;

use super::Engine;
use crate::base::text;
use crate::pipeline::{Agent, Tool};
use crate::session::{Slot, ToolUse};

/// The fields whose sentences are read too.
const IN_WORDS: [&str; 3] = ["authority_boundaries", "authority", "constraints"];
const FORBIDDING: [&str; 9] = ["not", "never", "no", "don't", "cannot", "can't", "avoid", "forbidden", "without"];
/// These end what a forbidding word applies to.
const TURNING: [&str; 6] = ["only", "except", "but", "just", "instead", "other"];

/// The call that is being ruled on.
struct Wanted<'a> {
    tool: &'a Tool,
    read_only: bool,
}

impl Engine<'_> {
    /// Why a listed tool may not be called so, in this turn.
    pub(super) fn violation(&self, agent: &Agent, slot: &Slot, listed: &Tool, tool: &ToolUse) -> Option<String> {
        let wanted = Wanted { tool: listed, read_only: listed.read_only.unwrap_or(tool.read_only) };
        let item = self.run.send_to(slot).and_then(|send| send.item.as_ref());
        let forbidden = self.run.inputs_of(self.run.arrival(slot)).find_map(|input| {
            let handed = self.handed_over(input);
            [Some(&handed), item.map(|item| &item.0)]
                .into_iter()
                .flatten()
                .find_map(|it| wanted.forbidden_by(it, false))
        });
        let unmet = || {
            let scope = self.prompt_scope(agent, slot).with("arguments", &tool.arguments_value());
            listed.when.as_ref()?.objection(&scope)
        };
        (forbidden.map(|why| format!("the handoff forbids {}: {why}", tool.name)))
            .or_else(|| unmet().map(|why| format!("this call of {} is not allowed: {why}", tool.name)))
    }
}

impl Wanted<'_> {
    /// Goes into objects at any depth. A list is gone into only for its sentences, since its items may be meant
    /// for other receivers.
    fn forbidden_by(&self, value: &Value, in_words: bool) -> Option<String> {
        match value {
            Value::String(words) if in_words => {
                let mut sentences = words.split(['\n', ';', '!']).flat_map(|part| part.split(". "));
                sentences
                    .find(|it| self.is_forbidden_in(it))
                    .map(|it| format!("it says \"{}\"", text::excerpt(it, 160)))
            }
            Value::Array(items) if in_words => items.iter().find_map(|item| self.forbidden_by(item, true)),
            Value::Object(fields) => fields.iter().find_map(|(key, value)| {
                let names = || value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter();
                let is_named = || names().filter_map(Value::as_str).any(|name| self.is_named(name));
                match key.as_str() {
                    "read_only" if (value == true || value == "true") && !self.read_only => {
                        Some("`read_only` is true, and this tool is not known to be read-only".into())
                    }
                    "allowed_tools" if !value.is_null() && !is_named() => Some("it is not in `allowed_tools`".into()),
                    "forbidden_tools" if is_named() => Some("it is in `forbidden_tools`".into()),
                    _ => self.forbidden_by(value, in_words || IN_WORDS.contains(&key.as_str())),
                }
            }),
            _ => None,
        }
    }

    fn is_named(&self, name: &str) -> bool {
        let names = [self.tool.name.as_str(), self.tool.parts().1, &self.tool.alias];
        names.iter().any(|own| own.eq_ignore_ascii_case(name.trim()))
    }

    /// `Read-only access`, `Never call write_file`, or `write_file is forbidden`.
    fn is_forbidden_in(&self, sentence: &str) -> bool {
        let sentence = sentence.to_lowercase().replace('’', "'").replace("read-only", "read_only");
        let sentence = sentence.replace("read only", "read_only");
        let words = sentence.split(|c: char| !c.is_alphanumeric() && !"_-/.'".contains(c));
        let words: Vec<&str> = words.map(|word| word.trim_matches(['.', '\''])).collect();
        words.split(|word| TURNING.contains(word)).any(|clause| {
            let denial = clause.iter().position(|word| FORBIDDING.contains(word));
            let reads_only = clause.iter().position(|word| *word == "read_only");
            let is_read_only = reads_only.is_some_and(|at| at == 0 || clause[at - 1] != "not");
            is_read_only && !self.read_only || denial.is_some() && clause.iter().any(|word| self.is_named(word))
        })
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use serde_json::json;

    use super::*;

    #[test]
    fn a_payload_forbids_by_field_and_by_sentence() {
        let (name, alias) = ("files/write_file".into(), "write_file".into());
        let tool = Tool { name, alias, approve: false, read_only: None, when: None, timeout: Duration::ZERO };
        let forbids =
            |read_only, payload: &Value| Wanted { tool: &tool, read_only }.forbidden_by(payload, false).is_some();
        let bounded = |words: &str| json!({"authority_boundaries": {"entries": [words]}});
        for payload in [
            json!({"read_only": true}),
            json!({"constraints": {"read_only": true}}),
            json!({"constraints": ["read_only"]}),
            json!({"allowed_tools": []}),
            json!({"allowed_tools": ["read_file"]}),
            json!({"task": {"forbidden_tools": "files/write_file"}}),
            bounded("Read-only access."),
            bounded("Be brief. Don’t call `move_file` or `Write_File`."),
            bounded("write_file is forbidden"),
        ] {
            assert!(forbids(false, &payload), "{payload}");
        }
        for payload in [
            json!({"read_only": false, "allowed_tools": null, "forbidden_tools": []}),
            json!({"allowed_tools": ["write_file"]}),
            json!({"tasks": [{"read_only": true}], "note": "Never call write_file"}),
            bounded("Use write_file. Do not refund."),
            bounded("Use no tool except write_file"),
            bounded("This task is not read-only"),
            bounded("Never call write_files"),
        ] {
            assert!(!forbids(false, &payload), "{payload}");
        }
        assert!(!forbids(true, &json!({"read_only": true, "constraints": ["read only"]})));
    }
}
