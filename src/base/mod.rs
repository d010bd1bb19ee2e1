//! What every layer needs: errors, files, exact JSON and text that is safe to show.

pub mod child;
pub mod error;
pub mod files;
pub mod folders;
pub mod http;
pub mod json;
mod money;
pub mod secrets;
pub mod signals;
pub mod text;
pub mod toml_tree;

pub use error::{Error, Result};
pub use money::Money;
