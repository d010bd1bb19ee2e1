//! What every layer needs: errors, files, exact JSON and text that is safe to show.

pub mod child;
pub mod clock;
pub mod error;
pub mod field_edit;
pub mod files;
pub mod folders;
pub mod http;
pub mod json;
pub mod log;
pub mod media;
mod money;
pub mod named_files;
pub mod nested;
pub mod parallel;
mod progress;
pub mod redaction;
pub mod secrets;
pub mod shared_text;
pub mod sharing;
pub mod signals;
pub mod spelling;
pub mod steps;
pub mod text;
pub mod toml_tree;
pub mod words;

pub use error::{Error, ErrorKind, Result};
pub use money::Money;
pub use progress::Progress;

pub fn runtime() -> Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(|error| Error::cannot("start", error))
}

/// An environment variable, trimmed. One that is blank counts as not set.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}
