//! What is being edited, and how its text becomes a value.

use std::sync::Arc;

use super::field::{Field, Kind};
use crate::base::json::{self, Invalid};
use crate::handoff::{Form, Written};
use crate::tui::view::Language;

/// How much of the part the text is.
#[derive(Clone)]
pub enum Target {
    Whole(Form),
    Field(Arc<Field>),
    /// Any text at all.
    ToolResult,
}

impl Target {
    pub fn read(&self, text: &str) -> Result<Written, Invalid> {
        match self {
            Self::Whole(form) => form.read(text),
            Self::Field(field) => field.read(text).map(Written::from),
            Self::ToolResult => Ok(serde_json::Value::from(text).into()),
        }
    }

    pub fn field(&self) -> Option<&Field> {
        if let Self::Field(field) = self { Some(field) } else { None }
    }

    /// `None` for a number or a choice.
    pub fn language(&self) -> Option<Language> {
        match (self, self.field().map(|field| &field.kind)) {
            (Self::Whole(Form::Json), _) | (_, Some(Kind::Json)) => Some(Language::Json),
            (_, None | Some(Kind::Text)) => Some(Language::Markdown),
            _ => None,
        }
    }

    /// For the file in which another editor is given `text`.
    pub fn extension(&self, text: &str) -> &'static str {
        let is_markdown = |line: &str| {
            ["#", "- ", "* ", "1. ", "```", "|"].iter().any(|it| line.starts_with(it)) || line.contains("**")
        };
        match self.language() {
            Some(Language::Json) => "json",
            _ if text.trim_start().starts_with(['{', '[']) && json::parse(text).is_ok() => "json",
            _ if matches!(self, Self::Whole(Form::Markdown(_))) || text.lines().any(is_markdown) => "md",
            _ => "txt",
        }
    }
}
