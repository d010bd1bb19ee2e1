//! The only way out to a headless terminal, so that no text from a model or a file can act as an escape.
//!
//! Write errors are ignored: a closed pipe means that the reader has seen enough.

use std::fmt::Display;
use std::io::{self, Write};

use serde_json::Value;

use crate::base::{Error, json, text};

pub fn result(text: &str) {
    let _ = writeln!(io::stdout(), "{}", text::visible(text));
}

pub fn document(value: &Value) {
    result(&json::escape_hidden(&json::pretty(value)));
}

/// The answer of a command, for a script or for a person.
pub fn answer(as_json: bool, json: impl FnOnce() -> Value, text: impl FnOnce() -> String) {
    if as_json { document(&json()) } else { result(&text()) }
}

pub fn progress(text: &str) {
    // One write, since stderr has no buffer.
    let _ = io::stderr().write_all(format!("{}\n", text::visible(text)).as_bytes());
}

pub fn remarks(lines: impl IntoIterator<Item = impl AsRef<str>>) {
    lines.into_iter().for_each(|line| progress(line.as_ref()));
}

pub fn warnings(warnings: impl IntoIterator<Item = impl Display>) {
    warnings.into_iter().for_each(|warning| progress(&format!("warning: {warning}")));
}

pub fn error(error: &Error) {
    progress(&format!("error: {}", error.message));
    if let Some(hint) = &error.hint {
        progress(&format!("  {hint}"));
    }
}
