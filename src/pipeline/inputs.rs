//! The values of a run's inputs: the pipeline's defaults, with what a person typed over them.

use serde_json::{Map, Value};

use super::Pipeline;
use crate::base::{Error, Result, json, text};

impl Pipeline {
    /// An input whose default is text takes any text. Any other takes JSON of its default's kind.
    pub fn inputs(&self, typed: &[(String, String)]) -> Result<Map<String, Value>> {
        let mut inputs = self.input.clone();
        for (name, text) in typed {
            let Some(value) = inputs.get_mut(name) else {
                let hint = text::suggest(name, self.input.keys().map(String::as_str));
                return Err(Error::new(format!("{} has no input `{name}`", self.name)).hint(hint));
            };
            let kind = json::kind(value);
            let parsed = if value.is_string() { Some(Value::from(text.as_str())) } else { json::parse(text).ok() };
            *value = parsed.filter(|parsed| json::kind(parsed) == kind).ok_or_else(|| {
                Error::new(format!("the input `{name}` must be {kind}, not `{}`", text::excerpt(text, 40)))
                    .hint(format!("Write it as JSON, like {value}."))
            })?;
        }
        Ok(inputs)
    }
}
