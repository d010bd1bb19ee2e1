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
            "properties": {"reason": {"type": "string", "minLength": 20}, "answer": {"enum": ["yes", "no"]}},
        })
    }

    /// Fails with what is wrong with it. Servers do not all keep the case of a choice, and a boolean is as clear.
    pub fn read(value: &Value) -> Result<Self, String> {
        let yes = value["answer"].as_bool().or_else(|| yes_or_no(value["answer"].as_str()?));
        let yes = yes.ok_or("its `answer` is neither yes nor no")?;
        let reason = text::excerpt(value["reason"].as_str().unwrap_or_default(), LONGEST_REASON);
        if !reason.contains(char::is_alphanumeric) || yes_or_no(&reason).is_some() {
            return Err("it gave no reason".into());
        }
        Ok(Self { yes, reason })
    }
}

fn yes_or_no(word: &str) -> Option<bool> {
    match word.trim().trim_end_matches('.').to_lowercase().as_str() {
        "yes" | "true" => Some(true),
        "no" | "false" => Some(false),
        _ => None,
    }
}
