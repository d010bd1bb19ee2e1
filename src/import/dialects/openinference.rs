//! OpenInference, which Arize Phoenix reads.

use serde_json::Value;

use super::dialect::{Content, Dialect};
use crate::import::messages::Shared;
use crate::import::span::Span;

pub const DIALECT: Dialect = Dialect {
    is_a_call: |span| Some(span.text(&["openinference.span.kind"])? == "LLM"),
    agent: |span| span.text(&["agent.name"]).map(String::from),
    content,
};

fn content(span: &Span, shared: &mut Shared) -> Content {
    let tools = Value::from_iter(span.list("llm.tools").iter().map(|tool| tool["tool"]["json_schema"].clone()));
    let flattened = Content::of_lists(span.list("llm.input_messages"), span.list("llm.output_messages"), shared);
    flattened.with_tools(shared.tools(&tools)).or_else(|| {
        let input = span.json("input.value");
        Content::of_json(&input, &span.json("output.value"), shared).with_tools(shared.tools(&input["tools"]))
    })
}
