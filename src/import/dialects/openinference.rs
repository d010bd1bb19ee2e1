//! OpenInference, which Arize Phoenix reads.

use serde_json::Value;

use super::dialect::{Content, Dialect};
use crate::import::prompts::Shared;
use crate::import::span::Span;

pub const DIALECT: Dialect = Dialect {
    // LlamaIndex gives that kind to the making of a request too.
    is_a_call: |span| Some(span.text(&[KIND])? == "LLM" && !span.name.contains("._prepare_")),
    agent,
    content,
};

const KIND: &str = "openinference.span.kind";

/// smolagents and CrewAI name the span after the agent, or else after its class.
fn agent(span: &Span) -> Option<String> {
    let in_the_name = || [".run", "._execute_core"].iter().find_map(|method| span.name.strip_suffix(method));
    let is_a_name = |name: &&str| {
        span.text(&[KIND]) == Some("AGENT")
            && !["Agent", "Task"].iter().any(|class| name.ends_with(class) && !name.contains(' '))
    };
    span.text(&["agent.name"]).or_else(|| in_the_name().filter(is_a_name)).map(String::from)
}

fn content(span: &Span, shared: &mut Shared) -> Content {
    let flattened = |shared: &mut Shared| {
        let tools = Value::from_iter(span.list("llm.tools").iter().map(|tool| tool["tool"]["json_schema"].clone()));
        Content::of_lists(span.list("llm.input_messages"), span.list("llm.output_messages"), shared)
            .with_tools(shared.tools(&tools))
    };
    let as_json = |shared: &mut Shared| {
        // Some libraries have only Python's description of each message there.
        let input = Some(span.json("input.value")).filter(|it| !it["messages"][0].is_string()).unwrap_or_default();
        Content::of_json(&input, &span.json("output.value"), shared).with_tools(shared.tools(&input["tools"]))
    };
    match span.has_dropped_attributes {
        true => as_json(shared).or_else(|| flattened(shared)),
        false => flattened(shared).or_else(|| as_json(shared)),
    }
}
