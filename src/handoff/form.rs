//! A payload as a person writes it, in an editor or a file: as JSON, as plain text or as Markdown.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::contract::{Contract, Format};
use super::markdown::{self, section_key};
use crate::base::json::{self, Invalid};
use crate::base::{Error, Result, files};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Form {
    Json,
    Text,
    /// With the titles of its sections.
    Markdown(Vec<String>),
}

pub struct Written {
    pub payload: Value,
    /// What of the text is not in the payload.
    pub left_out: Option<&'static str>,
}

impl From<Value> for Written {
    fn from(payload: Value) -> Self {
        Self { payload, left_out: None }
    }
}

impl Form {
    pub fn of(contract: &Contract) -> Self {
        match contract.format {
            Format::Json => Self::Json,
            Format::Text => Self::Text,
            Format::Markdown => Self::Markdown(contract.sections.clone()),
        }
    }

    /// Text and Markdown may also be given as their payload's JSON.
    pub fn read(&self, text: &str) -> Result<Written, Invalid> {
        match self {
            Self::Json => json::parse(text).map(Written::from),
            _ if self.is_meant_as_json(text) => json::parse(text).map(Written::from),
            _ if text.trim().is_empty() => Err(Invalid::new(text, 0, "there is no text")),
            Self::Text => Ok(json!({"text": text}).into()),
            Self::Markdown(titles) => {
                let read = markdown::read(text, titles).map_err(|why| Invalid::new(text, 0, why))?;
                let has_more = read.repairs.iter().any(|repair| *repair != "fence removed");
                let left_out = has_more.then_some("The text before the first section is left out of the payload.");
                Ok(Written { payload: read.value, left_out })
            }
        }
    }

    /// An object with a field of the payload. One with a slip in it must not pass for text either.
    pub fn is_meant_as_json(&self, text: &str) -> bool {
        let Some(inside) = text.trim_start().strip_prefix('{') else { return false };
        if *self != Self::Text {
            return true;
        }
        let keys = ["text", "tool_calls"];
        match json::parse(text) {
            Ok(object) => keys.iter().any(|key| object.get(key).is_some()),
            Err(_) => keys.iter().any(|key| inside.trim_start().trim_start_matches(['"', '\'', '“']).starts_with(key)),
        }
    }

    /// `None` for a payload that would not be read back as it is.
    pub fn write(&self, payload: &Value) -> Option<String> {
        let text = match self {
            Self::Json => return Some(json::escape_hidden(&json::pretty(payload))),
            Self::Text => payload.get("text")?.as_str()?.to_owned(),
            Self::Markdown(titles) => {
                let section = |(key, text): (&String, &Value)| {
                    Some(format!("## {}\n{}", titles.iter().find(|title| section_key(title) == *key)?, text.as_str()?))
                };
                payload.as_object()?.iter().map(section).collect::<Option<Vec<_>>>()?.join("\n\n")
            }
        };
        self.read(&text).is_ok_and(|read| read.payload == *payload).then_some(text)
    }

    /// Where typing extends the field of a text, with what must be put there first if it is missing.
    pub fn end_of_field(&self, text: &str, pointer: &str) -> Option<(usize, String)> {
        let (Self::Markdown(titles), end) = (self, text.trim_end().len()) else {
            return Some((text.trim_end().len(), String::new()));
        };
        let title = titles.iter().find(|title| json::child("", &section_key(title)) == pointer)?;
        let missing = || (end, format!("{}## {title}\n", if end == 0 { "" } else { "\n\n" }));
        Some(markdown::end_of_section(text, titles, title).map_or_else(missing, |end| (end, String::new())))
    }
}

/// The file that `--payload` names. Its form is known only once the handoff is.
#[derive(Clone, Serialize, Deserialize)]
pub struct PayloadFile {
    name: String,
    text: String,
}

impl PayloadFile {
    pub fn read(path: &Path) -> Result<Self> {
        let text = files::read_text(path, files::TYPED_LIMIT)?.replace('\r', "\n");
        Ok(Self { name: path.display().to_string(), text: text.trim_end_matches('\n').to_owned() })
    }

    /// A file that is named as JSON is JSON, whatever the form.
    pub fn parse(&self, form: &Form) -> Result<Written> {
        let is_named_so = self.name.to_lowercase().ends_with(".json");
        let read = if is_named_so { Form::Json.read(&self.text) } else { form.read(&self.text) };
        read.map_err(|Invalid { reason, line, .. }| {
            let (name, is_json) = (&self.name, is_named_so || *form == Form::Json || form.is_meant_as_json(&self.text));
            let error = Error::new(if is_json {
                format!("{name}:{line}: this is not valid JSON: {reason}")
            } else {
                format!("{name}: {reason}")
            });
            error.hint(match form {
                _ if !is_json || self.text.contains(['{', '[']) && !self.text.starts_with('#') => {
                    "Correct the file and try again."
                }
                Form::Json => "This handoff's payload is JSON, and not text.",
                _ => "To give it as text, name the file .md or .txt.",
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn briefing() -> Form {
        Form::Markdown(vec!["Done".into(), "Next step".into()])
    }

    #[test]
    fn text_is_taken_as_it_is_unless_it_is_the_json_of_a_payload() {
        for (typed, text) in [
            ("Say \"hi\"\n\n\tC:\\new", "Say \"hi\"\n\n\tC:\\new"),
            ("{\"text\": \"a\\nb\"}", "a\nb"),
            ("{\"score\": 3}", "{\"score\": 3}"),
            ("{name} is a placeholder", "{name} is a placeholder"),
            ("<think>kept</think> too", "<think>kept</think> too"),
        ] {
            assert_eq!(Form::Text.read(typed).unwrap().payload, json!({"text": text}));
        }
        for (typed, reason) in [("{\"text\": \"a\",}", "trailing comma"), (" \n", "there is no text")] {
            assert_eq!(Form::Text.read(typed).err().unwrap().reason, reason);
        }
    }

    #[test]
    fn a_payload_is_written_only_in_a_form_that_reads_back_the_same() {
        let payload = json!({"next_step": "Ship", "done": "### Tests\nAll"});
        assert_eq!(briefing().write(&payload).unwrap(), "## Next step\nShip\n\n## Done\n### Tests\nAll");
        assert_eq!(briefing().write(&json!({"done": "a\n## Next step\nb"})), None);
        assert_eq!(Form::Text.write(&json!({"text": "{\"text\": \"inner\"}"})), None);
        assert_eq!(Form::Text.write(&json!({"text": "a", "tool_calls": []})), None);
    }

    #[test]
    fn text_above_the_sections_is_not_dropped_without_a_word() {
        assert!(briefing().read("# Title\n## Done\na").unwrap().left_out.is_some());
        assert!(briefing().read("## Done\na").unwrap().left_out.is_none());
    }

    #[test]
    fn a_section_is_found_or_added() {
        let text = "**Done:** a\nb\n\n## Next step\nc\n";
        assert_eq!(briefing().end_of_field(text, "/done"), Some((13, String::new())));
        assert_eq!(briefing().end_of_field("## Done\na\n", "/next_step"), Some((9, "\n\n## Next step\n".into())));
    }
}
