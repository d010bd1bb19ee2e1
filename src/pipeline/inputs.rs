//! The values of a run's inputs: the pipeline's defaults, with what a person typed over them.

use serde_json::{Map, Value};

use super::Pipeline;
use crate::base::{Error, Result, json, text};

impl Pipeline {
    /// An input whose default is text takes any text. Any other takes JSON of its default's kind.
    pub fn inputs(&self, typed: &[(String, String)]) -> Result<Map<String, Value>> {
        let mut inputs = self.input.clone();
        for (name, text) in typed {
            let is_text = self.input.get(name).is_some_and(Value::is_string);
            let parsed = json::parse(text).ok().filter(|_| !is_text);
            self.set_input(&mut inputs, name, parsed.unwrap_or_else(|| text.as_str().into()), text)?;
        }
        Ok(inputs)
    }

    /// The inputs that one row of a data set gives.
    pub fn inputs_from(&self, row: Map<String, Value>) -> Result<Map<String, Value>> {
        let mut inputs = self.input.clone();
        for (name, value) in row {
            let written = value.to_string();
            self.set_input(&mut inputs, &name, value, &written)?;
        }
        Ok(inputs)
    }

    fn set_input(&self, inputs: &mut Map<String, Value>, name: &str, value: Value, written: &str) -> Result<()> {
        let Some(default) = self.input.get(name) else {
            let hint = text::suggest(name, self.input.keys().map(String::as_str));
            return Err(Error::new(format!("{} has no input `{name}`", self.name)).hint(hint));
        };
        let kind = json::kind(default);
        if json::kind(&value) != kind {
            return Err(Error::new(format!("the input `{name}` must be {kind}, not `{}`", text::excerpt(written, 40)))
                .hint(format!("Write it as JSON, like {}.", text::excerpt(&default.to_string(), 200))));
        }
        inputs.insert(name.to_owned(), value);
        Ok(())
    }
}
