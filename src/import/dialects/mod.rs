//! The ways in which tracers put a model call into a span. Each has a file, and a line in `ALL`.

mod adk;
mod dialect;
mod events;
mod genai;
mod langchain;
mod langfuse;
mod openinference;
mod openllmetry;

use dialect::Dialect;
pub use dialect::{Content, HIDDEN};
pub use langfuse::usage as langfuse_usage;

use super::prompts::Shared;
use super::span::Span;

const KINDS: [&str; 5] = [
    "gen_ai.operation.name",
    "openinference.span.kind",
    "traceloop.span.kind",
    "langsmith.span.kind",
    "langfuse.observation.type",
];

/// The first that has a part of a call gives that part.
const ALL: [Dialect; 7] = [
    langchain::DIALECT,
    genai::DIALECT,
    openinference::DIALECT,
    openllmetry::DIALECT,
    adk::DIALECT,
    events::DIALECT,
    langfuse::DIALECT,
];

pub fn is_a_call(span: &Span) -> bool {
    ALL.iter().find_map(|dialect| (dialect.is_a_call)(span)).unwrap_or(false)
}

/// `kinds` are the words that dialects have for one kind.
pub fn is_of_kind(span: &Span, kinds: [&str; 2]) -> bool {
    KINDS.iter().filter_map(|key| span.text(&[key])).any(|kind| kinds.iter().any(|it| it.eq_ignore_ascii_case(kind)))
}

pub fn content(span: &Span, shared: &mut Shared) -> Content {
    ALL.iter().fold(Content::default(), |known, dialect| known.or_else(|| (dialect.content)(span, shared)))
}

pub fn agent(span: &Span) -> Option<String> {
    ALL.iter().find_map(|dialect| (dialect.agent)(span)).filter(|name| !name.is_empty())
}
