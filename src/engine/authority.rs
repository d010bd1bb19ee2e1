//! What a handoff forbids its receiver to call.

use serde_json::Value;

use super::Engine;
use crate::base::text::is_among;
use crate::base::{json, text};
use crate::pipeline::{Agent, Tool};
use crate::session::{Slot, ToolUse};

/// Keys are compared without case, `_` and `-`. The sentences under these are read too.
const IN_WORDS: &str = "authorityboundaries authority constraints";
const ALLOWING: &str = "allowedtools permittedtools";
const FORBIDDING: &str = "forbiddentools disallowedtools deniedtools blockedtools";
/// Under one of `IN_WORDS`, whatever these name is forbidden.
const NOT_TO_DO: &str = "cannot forbidden denied deny prohibited mustnot notallowed";
const DENIALS: &str = "not never no don't cannot can't avoid without";
/// These may stand between a denial and the tool that it is about.
const FILLERS: &str = "call calling use using run invoke to the of tool tools or and nor allowed ever";
/// With one of these, "read-only" is about the work, and not about some file.
const OF_THE_WORK: &str = "access mode you your task work session operations tools stay remain";

/// The call that is being ruled on.
struct Wanted<'a> {
    tool: &'a Tool,
    read_only: bool,
    /// All the tools of its agent.
    listed: &'a [Tool],
}

impl Engine<'_> {
    /// Why a listed tool may not be called so, in this turn.
    pub(super) fn violation(&self, agent: &Agent, slot: &Slot, listed: &Tool, tool: &ToolUse) -> Option<String> {
        let wanted =
            Wanted { tool: listed, read_only: listed.read_only.unwrap_or(tool.read_only), listed: &agent.tools.listed };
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
                let entries = || json::one_or_more(value).iter().filter_map(Value::as_str);
                let is_named = || entries().flat_map(words_of).any(|word| names(self.tool, &word));
                match key.to_lowercase().replace(['_', '-'], "").as_str() {
                    "readonly" if (value == true || value == "true") && !self.read_only => {
                        Some(format!("`{key}` is true, and this tool is not known to be read-only"))
                    }
                    it if is_among(ALLOWING, it) => {
                        (!value.is_null() && !is_named()).then(|| format!("it is not in `{key}`"))
                    }
                    it if (is_among(FORBIDDING, it) || in_words && is_among(NOT_TO_DO, it)) && is_named() => {
                        Some(format!("it is in `{key}`"))
                    }
                    it => self.forbidden_by(value, in_words || is_among(IN_WORDS, it)),
                }
            }),
            _ => None,
        }
    }

    /// `Read-only access`, `Never call write_file`, `write_file is forbidden`, or `Use only read_file`.
    fn is_forbidden_in(&self, sentence: &str) -> bool {
        let words = words_of(sentence);
        let has = |among: &str| words.iter().any(|word| is_among(among, word));
        let is_a_tool = |word: &String| word.contains('_') || self.listed.iter().any(|tool| names(tool, word));
        let is_denied = |at: usize| {
            let lead = words[..at].iter().rev().find(|word| !is_among(FILLERS, word) && !is_a_tool(word));
            let rest: Vec<&str> =
                words[at + 1..].iter().map(String::as_str).filter(|it| !is_among("tool is are", it)).collect();
            lead.is_some_and(|word| is_among(DENIALS, word))
                || matches!(rest[..], ["forbidden", ..] | ["not", "allowed", ..])
        };
        let reads_only =
            words.iter().position(|word| word == "read_only").filter(|&at| at == 0 || words[at - 1] != "not");
        let mut places = (0..words.len()).filter(|&at| names(self.tool, &words[at])).peekable();
        let is_left_out = places.peek().is_none()
            && has("only")
            && has("use call tool tools")
            && self.listed.iter().any(|other| words.iter().any(|word| names(other, word)));
        reads_only.is_some() && !self.read_only && (words.len() <= 2 || has(OF_THE_WORK))
            || is_left_out
            || places.any(is_denied)
    }
}

fn words_of(sentence: &str) -> Vec<String> {
    let sentence =
        sentence.to_lowercase().replace('’', "'").replace("read-only", "read_only").replace("read only", "read_only");
    let words = sentence.split(|c: char| !c.is_alphanumeric() && !"_-/.'*".contains(c));
    words.map(|word| word.trim_matches(['.', '\'']).to_owned()).filter(|word| !word.is_empty()).collect()
}

fn names(tool: &Tool, word: &str) -> bool {
    let (server, own) = tool.parts();
    word == "*"
        || [tool.name.as_str(), own, &tool.alias, &format!("{server}/*")].iter().any(|it| it.eq_ignore_ascii_case(word))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use serde_json::json;

    use super::*;

    #[test]
    fn a_payload_forbids_by_field_and_by_sentence() {
        let tool = |own: &str| {
            let (name, alias) = (format!("files/{own}"), own.into());
            Tool { name, alias, approve: false, read_only: None, when: None, timeout: Duration::ZERO }
        };
        let listed = [tool("write_file"), tool("look")];
        let forbids = |read_only, payload: &Value| {
            Wanted { tool: &listed[0], read_only, listed: &listed }.forbidden_by(payload, false).is_some()
        };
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
            bounded("Use look, never write_file"),
            bounded("Only use look"),
            json!({"readOnly": true}),
            json!({"forbidden_tools": ["files/*"]}),
            json!({"authority_boundaries": {"can": ["look"], "cannot": ["call write_file"]}}),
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
            bounded("Use write_file, never look"),
            bounded("Do not forget to call write_file"),
            bounded("The config folder is read-only; write the rest"),
            bounded("Only look at the last year"),
            json!({"cannot": ["write_file"]}),
        ] {
            assert!(!forbids(false, &payload), "{payload}");
        }
        assert!(!forbids(true, &json!({"read_only": true, "constraints": ["read only"]})));
    }
}
