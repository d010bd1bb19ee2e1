//! The formats of files. Each has a file, and a line in `ALL`.

mod claude_code;
mod codex;
mod console;
mod format;
mod har;
mod jaeger;
mod langfuse;
mod message_list;
mod otlp;
mod protobuf;
mod pydantic_ai;
mod vcr;

use std::path::Path;

pub use format::Collected;
use format::Format;

use super::documents::File;
use crate::base::Progress;

/// The first that knows a file reads it.
pub const ALL: [Format; 11] = [
    protobuf::FORMAT,
    otlp::FORMAT,
    console::FORMAT,
    jaeger::FORMAT,
    langfuse::FORMAT,
    claude_code::FORMAT,
    codex::FORMAT,
    har::FORMAT,
    vcr::FORMAT,
    pydantic_ai::FORMAT,
    message_list::FORMAT,
];

/// The body of an OTLP request. `None` for anything else.
pub fn read_request(body: &[u8]) -> Option<Collected> {
    let (progress, mut collected) = (Progress::default(), Collected::default());
    let file = File::new(Path::new("A request"), body, &progress);
    let is_empty = matches!(body.trim_ascii(), b"" | b"{}");
    (is_empty || [protobuf::FORMAT, otlp::FORMAT].iter().any(|it| it.read(&file, &mut collected))).then_some(collected)
}
