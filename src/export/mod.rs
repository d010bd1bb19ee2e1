//! Writes a run in the formats that other tools read.

mod genai;
mod messages;
mod otlp;

pub use genai::Trace;
