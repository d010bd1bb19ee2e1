//! What a handoff lets its receiver call: the rules in its payload, and the check that accounts for them.

use serde_json::Value;

use super::Engine;
use super::constraint::{Ruling, Sentence, names, words_of};
use crate::base::text::is_among;
use crate::base::{json, text};
use crate::handoff::{Check, Outcome};
use crate::pipeline::{Agent, Tool};
use crate::session::{HandoffId, Slot, ToolStatus, ToolUse};

/// Keys are compared without case, `_` and `-`. The sentences are read under a key whose last word is one of these.
const IN_WORDS: &str = "authority constraints constraint boundaries restrictions guardrails prohibitions rules";
const ALLOWING: &str = "allowedtools permittedtools";
const FORBIDDING: &str = "forbiddentools disallowedtools deniedtools blockedtools prohibitedtools disabledtools \
    excludedtools bannedtools";
/// Under one of `IN_WORDS`, whatever these name is forbidden.
const NOT_TO_DO: &str = "cannot forbidden denied deny prohibited mustnot notallowed";
/// Under one of `IN_WORDS`, any other key is read as the start of each sentence below it.
const NEUTRAL: &str = "entries items text rule description notes";
/// The most rules of each kind that the check quotes.
const MOST_LISTED: usize = 8;

enum Rule<'a> {
    ReadOnly { key: String },
    AllowedTools { key: String, names: Vec<String> },
    ForbiddenTools { key: String, names: Vec<String> },
    Sentence { text: String, words: Sentence<'a> },
}

impl Rule<'_> {
    fn ruling(&self, tool: &Tool, is_read_only: bool) -> Ruling {
        let is_named = |listed: &[String]| listed.iter().any(|word| names(tool, word));
        match self {
            Self::ReadOnly { .. } if !is_read_only => Ruling::Forbids,
            Self::AllowedTools { names, .. } if !is_named(names) => Ruling::Forbids,
            Self::ForbiddenTools { names, .. } if is_named(names) => Ruling::Forbids,
            Self::Sentence { words, .. } => words.ruling(tool, is_read_only),
            _ => Ruling::Silent,
        }
    }

    fn reason(&self) -> String {
        match self {
            Self::ReadOnly { key } => format!("`{key}` is true, and this tool is not known to be read-only"),
            Self::AllowedTools { key, .. } => format!("it is not in `{key}`"),
            Self::ForbiddenTools { key, .. } => format!("it is in `{key}`"),
            Self::Sentence { text, .. } => format!("it says \"{}\"", text::excerpt(text, 160)),
        }
    }

    fn title(&self) -> String {
        match self {
            Self::ReadOnly { key } | Self::AllowedTools { key, .. } | Self::ForbiddenTools { key, .. } => {
                format!("`{key}`")
            }
            Self::Sentence { text, .. } => format!("\"{}\"", text::excerpt(text, 80)),
        }
    }

    fn is_understood(&self, listed: &[Tool]) -> bool {
        let Self::Sentence { words, .. } = self else { return true };
        let rulings: Vec<Ruling> = listed.iter().map(|tool| words.ruling(tool, false)).collect();
        !rulings.contains(&Ruling::Unclear) && rulings.iter().any(|ruling| *ruling != Ruling::Silent)
    }
}

/// Collects the rules of a payload, for an agent that has the tools `listed`.
struct Rules<'a> {
    listed: &'a [Tool],
    found: Vec<Rule<'a>>,
}

impl Rules<'_> {
    /// Goes into objects at any depth. A list is gone into only for its sentences, since its items may be meant
    /// for other receivers. `lead` is there under a key of `IN_WORDS`, and is how the sentences below begin.
    fn read(&mut self, value: &Value, lead: Option<&str>) {
        match (value, lead) {
            (Value::Object(fields), _) => fields.iter().for_each(|(key, value)| self.read_field(key, value, lead)),
            (_, None) | (Value::Null, _) => {}
            (value, Some(lead)) => {
                let mut heading = String::new();
                for item in json::one_or_more(value) {
                    if item.is_object() || item.is_array() {
                        self.read(item, Some(lead));
                    } else {
                        self.read_sentences(&json::plain(item), lead, &mut heading);
                    }
                }
            }
        }
    }

    fn read_field(&mut self, key: &str, value: &Value, lead: Option<&str>) {
        let entries = || json::one_or_more(value).iter().filter_map(|it| it.as_str().or(it["name"].as_str()));
        let (named, plain_key) = (|| entries().flat_map(words_of).collect(), text::name_words(key).concat());
        let is_set = value == true || value.as_str().is_some_and(|it| is_among("true yes", &it.to_lowercase()));
        let key = key.to_owned();
        match plain_key.as_str() {
            "readonly" if is_set => self.found.push(Rule::ReadOnly { key }),
            "readonly" if value == false => {}
            _ if value.is_null() => {}
            it if is_among(ALLOWING, it) => self.found.push(Rule::AllowedTools { key, names: named() }),
            it if is_among(FORBIDDING, it) => self.found.push(Rule::ForbiddenTools { key, names: named() }),
            _ if text::name_words(&key).last().is_some_and(|last| is_among(IN_WORDS, last)) => {
                self.read(value, lead.or(Some("")))
            }
            it => {
                if lead.is_some() && is_among(NOT_TO_DO, it) {
                    self.found.push(Rule::ForbiddenTools { key: key.clone(), names: named() });
                }
                let is_a_tool = self.listed.iter().any(|tool| names(tool, &key));
                let words = if is_a_tool { key.clone() } else { text::name_words(&key).join(" ") };
                let lead =
                    lead.map(|lead| if is_among(NEUTRAL, it) { lead.into() } else { format!("{lead}{words}: ") });
                self.read(value, lead.as_deref());
            }
        }
    }

    /// A `heading` such as "You must not:" is read as the start of each sentence after it.
    fn read_sentences(&mut self, text: &str, lead: &str, heading: &mut String) {
        // "Never call A, use B" is two sentences.
        let text = text.replace(", use ", ". Use ").replace(", but use ", ". Use ");
        let sentences = text.split(['\n', ';', '!']).flat_map(|part| part.split(". ")).map(str::trim);
        for sentence in sentences.filter(|sentence| sentence.contains(char::is_alphanumeric)) {
            let text = format!("{lead}{heading}{sentence}");
            if sentence.trim_end_matches('*').ends_with(':') {
                *heading = format!("{sentence} ");
                if !self.listed.iter().any(|tool| words_of(sentence).iter().any(|word| names(tool, word))) {
                    continue;
                }
            }
            self.found.push(Rule::Sentence { words: Sentence::new(&text, self.listed), text });
        }
    }
}

impl Engine<'_> {
    fn rules<'t>(&self, agent: &'t Agent, slot: &Slot) -> Vec<Rule<'t>> {
        let mut rules = Rules { listed: &agent.tools.listed, found: Vec::new() };
        for input in self.run.inputs_of(self.run.arrival(slot)) {
            rules.read(&self.handed_over(input), None);
        }
        if let Some(item) = self.run.item_for(slot) {
            rules.read(item, None);
        }
        rules.found
    }

    /// The reason of the first rule that has this ruling on the call.
    fn reason_for(&self, ruling: Ruling, agent: &Agent, slot: &Slot, call: &ToolUse) -> Option<String> {
        let tool = agent.tools.named(&call.name)?;
        let is_read_only = tool.read_only.unwrap_or(call.read_only);
        self.rules(agent, slot).iter().find(|rule| rule.ruling(tool, is_read_only) == ruling).map(Rule::reason)
    }

    /// Why a listed tool may not be called so, in this turn.
    pub(super) fn violation(&self, agent: &Agent, slot: &Slot, listed: &Tool, call: &ToolUse) -> Option<String> {
        if let Some(why) = self.reason_for(Ruling::Forbids, agent, slot, call) {
            return Some(format!("the handoff forbids {}: {why}", call.name));
        }
        let when = listed.when.as_ref()?;
        let why = when.objection(&self.prompt_scope(agent, slot).with("arguments", &call.arguments_value()))?;
        Some(format!("this call of {} is not allowed: {why}", call.name))
    }

    /// Why only a person can say whether the handoff permits the call.
    pub(super) fn doubt(&self, agent: &Agent, slot: &Slot, call: &ToolUse) -> Option<String> {
        let why = self.reason_for(Ruling::Unclear, agent, slot, call)?;
        Some(format!("Baton cannot tell whether the handoff permits {}: {why}", call.name))
    }

    /// A violation was refused, so it only warns where the agent has still made a payload.
    pub(super) fn authority_check(&self, agent: &Agent, slot: &Slot, id: HandoffId) -> Option<Check> {
        let calls = self.tool_calls(slot, Some(id));
        let violations = calls.iter().filter(|(_, tool)| tool.status == ToolStatus::Violation);
        let mut refusals: Vec<&str> = violations.map(|(call, _)| call.reply.text.trim_end_matches('.')).collect();
        refusals.dedup();
        let listed = &agent.tools.listed;
        if refusals.is_empty() && listed.is_empty() {
            return None;
        }
        let (mut enforced, mut unread) = (Vec::new(), Vec::new());
        for rule in self.rules(agent, slot) {
            (if rule.is_understood(listed) { &mut enforced } else { &mut unread }).push(rule.title());
        }
        enforced.extend(listed.iter().filter(|it| it.when.is_some()).map(|it| format!("`when` of {}", it.name)));
        let refused = (!refusals.is_empty()).then(|| text::excerpt(&refusals.join(". "), 600));
        let result = if refused.is_some() { Outcome::Warn } else { Outcome::Pass };
        let parts = [refused, list("Enforced", &enforced), list("Could not read", &unread)];
        let detail = parts.into_iter().flatten().reduce(|detail, part| format!("{detail}. {part}"));
        Some(Check::plain(Check::AUTHORITY, result, detail))
    }
}

fn list(label: &str, titles: &[String]) -> Option<String> {
    let (shown, rest) = titles.split_at(titles.len().min(MOST_LISTED));
    let more = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
    (!shown.is_empty()).then(|| format!("{label}: {}{more}", shown.join(", ")))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn ruling(payload: &Value, is_read_only: bool) -> Ruling {
        let listed = [Tool::named("files/write_file"), Tool::named("files/look")];
        let mut rules = Rules { listed: &listed, found: Vec::new() };
        rules.read(payload, None);
        rules.found.iter().map(|rule| rule.ruling(&listed[0], is_read_only)).max().unwrap_or(Ruling::Silent)
    }

    #[test]
    fn a_payload_forbids_by_field_and_by_sentence() {
        for payload in [
            json!({"read_only": true}),
            json!({"readOnly": "Yes"}),
            json!({"constraints": {"read_only": true}}),
            json!({"constraints": ["read_only"]}),
            json!({"allowed_tools": []}),
            json!({"allowed_tools": ["read_file"]}),
            json!({"task": {"forbidden_tools": "files/write_file"}}),
            json!({"forbidden_tools": ["files/*"]}),
            json!({"forbidden_tools": ["*"]}),
            json!({"forbidden_tools": [{"name": "write_file"}]}),
            json!({"authority_boundaries": {"entries": ["Be brief. Never call write_file"]}}),
            json!({"authority_boundaries": {"can": ["look"], "cannot": ["call write_file"]}}),
            json!({"constraints": {"never_call": ["write_file"]}}),
            json!({"constraints": {"write_file": false}}),
            json!({"constraints": "You must not:\n- ask questions\n- use write_file"}),
            json!({"constraints": ["Do not:", "use write_file"]}),
        ] {
            assert_eq!(ruling(&payload, false), Ruling::Forbids, "{payload}");
        }
        assert_eq!(ruling(&json!({"read_only": true, "constraints": ["read only"]}), true), Ruling::Silent);
    }

    #[test]
    fn a_constraint_of_another_shape_that_names_the_tool_is_unclear() {
        for payload in [
            json!({"constraints": [{"tool": "write_file", "allowed": false}]}),
            json!({"constraints": {"needs_sign_off": ["use write_file"]}}),
            json!({"hard_constraints": ["write_file"]}),
            json!({"constraints": {"can_write": false}}),
        ] {
            assert_eq!(ruling(&payload, false), Ruling::Unclear, "{payload}");
        }
    }

    #[test]
    fn other_payloads_let_the_tool_run() {
        for payload in [
            json!({"read_only": false, "allowed_tools": null, "forbidden_tools": []}),
            json!({"allowed_tools": ["write_file"]}),
            json!({"tasks": [{"read_only": true}], "note": "Never call write_file"}),
            json!({"cannot": ["write_file"]}),
            json!({"authority_boundaries": {"entries": ["Use write_file. Do not refund."]}}),
            json!({"authority": {"can": ["write_file"], "cannot": ["look"]}}),
            json!({"constraints": {"write_file": true}}),
            json!({"constraints": ["Do not use look, use write_file instead"]}),
        ] {
            assert!(ruling(&payload, false) <= Ruling::Permits, "{payload}");
        }
    }
}
