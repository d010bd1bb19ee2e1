//! A model's yes or no, with its reason.

use serde_json::{Value, json};

use crate::base::text;

const LONGEST_REASON: usize = 600;

#[derive(Clone, Debug)]
pub struct Opinion {
    pub yes: bool,
    pub reason: String,
}

impl Opinion {
    /// The reason comes first, so that the answer follows from it.
    pub fn schema() -> Value {
        json!({
            "type": "object", "required": ["reason", "answer"], "additionalProperties": false,
            "properties": {"reason": {"type": "string"}, "answer": {"enum": ["yes", "no"]}},
        })
    }

    /// Fails with what is wrong with it. Servers do not all keep the case of a choice, and a boolean is as clear.
    pub fn read(value: &Value) -> Result<Self, String> {
        let word = value["answer"].as_str().map(|word| word.trim().trim_end_matches('.').to_lowercase());
        let yes = match (word.as_deref(), value["answer"].as_bool()) {
            (Some("yes"), _) | (_, Some(true)) => true,
            (Some("no"), _) | (_, Some(false)) => false,
            _ => return Err("its `answer` is neither yes nor no".into()),
        };
        let reason = text::excerpt(value["reason"].as_str().unwrap_or_default(), LONGEST_REASON);
        if reason.contains(char::is_alphanumeric) { Ok(Self { yes, reason }) } else { Err("it gave no reason".into()) }
    }
}
