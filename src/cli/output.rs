//! The only way out to a headless terminal, so that no text from a model or a file can act as an escape.
//!
//! Write errors are ignored: a closed pipe means that the reader has seen enough.

use std::io::{self, Write};

use serde_json::Value;

use crate::base::{Error, json, text};

pub fn result(text: &str) {
    let _ = writeln!(io::stdout(), "{}", text::visible(text));
}

pub fn document(value: &Value) {
    result(&json::escape_hidden(&json::pretty(value)));
}

pub fn progress(text: &str) {
    let _ = writeln!(io::stderr(), "{}", text::visible(text));
}

pub fn error(error: &Error) {
    progress(&format!("error: {}", error.cause));
    if let Some(hint) = &error.hint {
        progress(&format!("  {hint}"));
    }
}
