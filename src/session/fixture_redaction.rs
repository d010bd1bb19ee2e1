//! Takes what a person has named out of a fixture, and leaves its structure alone.

use serde_json::Value;

use super::Fixture;
use crate::base::redaction::Redaction;
use crate::base::{Result, text};
use crate::pipeline::Source;

/// The fields of a fixture, a request or a reply that hold Baton's words, a protocol's or the pipeline's.
const STRUCTURE: &str = "format pipeline contracts_file ignore clock time redact redacted start contracts tools written_since \
    stopped rule id from to origin inputs evidence guessed replaces prepares receiver finished_after purpose model check judge answers \
    handoff role type object protocol checksum verdict result status action then by agent excuses stop_reason \
    finish_reason finishReason modelVersion responseId thoughtSignature provider server stand_in not_captured formats key repairs call_id tool_call_id tool_use_id item_id previous_response_id";
/// Those in which all is the run's own data, whatever it is called.
const DATA: &str = "payload first_edit input first_values value item json args";

/// Those that a fixture has as lists of lines.
const LINES: &str = "text added raw reasoning";

/// A name may run over the end of a line. `change` keeps the line ends.
fn change_lines(lines: &mut [Value], change: &mut impl FnMut(&str) -> String) {
    for lines in lines.chunk_by_mut(|one, next| one.is_string() && next.is_string()) {
        if lines.iter().all(|line| line.as_str().is_some_and(|line| !line.contains('\n'))) {
            let changed = change(&text::join(lines.iter().filter_map(Value::as_str), "\n"));
            lines.iter_mut().zip(changed.split('\n')).for_each(|(line, new)| *line = new.into());
        } else {
            lines.iter_mut().for_each(|line| change_data(line, false, change));
        }
    }
}

/// Changes each text of `value` that is not its structure. `is_data` is whether all of it is data.
pub fn change_data(value: &mut Value, is_data: bool, change: &mut impl FnMut(&str) -> String) {
    match value {
        Value::String(text) => *text = change(text),
        Value::Array(items) => items.iter_mut().for_each(|item| change_data(item, is_data, change)),
        Value::Object(fields) if fields.contains_key("$same_as") => {}
        Value::Object(fields) => {
            // Only on a message is `name` perhaps a person's.
            let is_a_message = fields.contains_key("role");
            for (key, mut value) in std::mem::take(fields) {
                // The `input` of Responses is a list of messages.
                let holds_data = text::is_among(DATA, &key) && (key != "input" || !value.is_array());
                if is_data || !text::is_among(STRUCTURE, &key) && (key != "name" || is_a_message) {
                    match value.as_array_mut().filter(|_| !is_data && text::is_among(LINES, &key)) {
                        Some(lines) => change_lines(lines, change),
                        None => change_data(&mut value, is_data || holds_data, change),
                    }
                }
                fields.insert(if is_data { change(&key) } else { key }, value);
            }
        }
        _ => {}
    }
}

impl Fixture {
    fn with_data(&self, mut data: Value, mut change: impl FnMut(&str) -> String) -> Result<Self> {
        change_data(&mut data, false, &mut change);
        self.rewritten(data.to_string())
    }

    /// With masks for all that its patterns find, and for all that it has had masks for.
    pub fn with_redaction(self) -> Result<Self> {
        let mut redaction = Redaction::new(&self.redact, &self.redacted)?;
        if redaction.is_empty() {
            return Ok(self);
        }
        let mut data = self.data()?;
        change_data(&mut data, false, &mut |text| {
            redaction.find_in(text);
            text.to_owned()
        });
        let mut masked = self.with_data(data, |text| redaction.masked(text))?;
        masked.redact.retain(|pattern| !redaction.is_told_by(pattern));
        Ok(Self { redacted: redaction.masks, ..masked })
    }

    /// What is written in the pipeline itself would differ from its mask in every replay, so it is put back.
    pub fn with_words_of(self, pipeline: &Source) -> Result<Self> {
        if self.redacted.is_empty() {
            return Ok(self);
        }
        let mut redaction = Redaction::new(&[], &self.redacted)?;
        pipeline.texts().for_each(|text| redaction.find_in(text));
        if redaction.has_found_any() { self.with_data(self.data()?, |text| redaction.unmasked(text)) } else { Ok(self) }
    }
}
