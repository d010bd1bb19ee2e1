//! The values of a run's inputs: the pipeline's defaults, with what a person typed over them.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use super::Pipeline;
use crate::base::{Error, Result, files, json, text};

/// `@FILE` is that file's text, less its last line ends, and `@@` stands for a leading `@`. `find` says where a file is.
pub(super) fn read_input(typed: &str, find: impl Fn(&Path) -> Result<PathBuf>) -> Result<String> {
    match typed.strip_prefix('@') {
        Some(name) if !name.starts_with('@') => {
            let read = find(&files::expand_home(name)).and_then(|path| files::read_text(&path, files::TYPED_LIMIT));
            let escaped = text::excerpt(typed, 40);
            let text = read.map_err(|error| {
                let hint = error.hint.as_ref().map(|hint| format!("{hint} ")).unwrap_or_default();
                error.hint(format!("{hint}For text that starts with @, write @{escaped}"))
            })?;
            Ok(text.trim_end_matches('\n').to_owned())
        }
        escaped => Ok(escaped.unwrap_or(typed).to_owned()),
    }
}

impl Pipeline {
    /// An input whose default is text takes any text. Any other takes JSON of its default's kind.
    pub fn inputs(&self, typed: &[(String, String)]) -> Result<Map<String, Value>> {
        let mut inputs = self.input.clone();
        for (name, typed) in typed {
            self.set_typed(&mut inputs, name, &read_input(typed, |path| Ok(path.to_owned()))?)?;
        }
        Ok(inputs)
    }

    pub(super) fn set_typed(&self, inputs: &mut Map<String, Value>, name: &str, text: &str) -> Result<()> {
        let is_text = self.input.get(name).is_some_and(Value::is_string);
        let parsed = json::parse(text).ok().filter(|_| !is_text);
        self.set_input(inputs, name, parsed.unwrap_or_else(|| text.into()), text)
    }

    pub(super) fn set_input(
        &self,
        inputs: &mut Map<String, Value>,
        name: &str,
        value: Value,
        written: &str,
    ) -> Result<()> {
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
