//! Writes a run for people, and in the formats that other tools read.

mod genai;
mod html;
mod markdown;
mod masking;
mod messages;
mod otlp;
mod page;

pub use genai::Trace;
pub use html::html;
pub use markdown::markdown;
pub use masking::Masking;
pub use page::Page;
