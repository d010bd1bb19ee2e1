//! LangChain and LangGraph, whichever tracer has them, and LangSmith's exporter.

use super::dialect::{Content, Dialect};
use crate::import::span::Span;

pub const DIALECT: Dialect = Dialect {
    is_a_call: |span| Some(span.text(&["langsmith.span.kind"])? == "llm"),
    agent,
    content: |span, shared| Content::of_json(&span.json("gen_ai.prompt"), &span.json("gen_ai.completion"), shared),
};

/// A ready-made agent's own node has one of these names, so the node around it says more.
const INNER_NODES: [&str; 2] = ["model", "agent"];

const PREFIXES: [&str; 3] = ["traceloop.association.properties", "langsmith.metadata", "langfuse.observation.metadata"];

fn agent(span: &Span) -> Option<String> {
    let metadata = span.json("metadata");
    let field = |name: &str| {
        let flattened = || PREFIXES.iter().find_map(|prefix| span.text(&[&format!("{prefix}.{name}")]));
        // Langfuse has each as JSON text.
        metadata[name].as_str().or_else(|| Some(flattened()?.trim_matches('"')))
    };
    let outer = || field("langgraph_checkpoint_ns")?.rsplit('|').nth(1)?.split(':').next();
    let node = || field("langgraph_node").map(|node| outer().filter(|_| INNER_NODES.contains(&node)).unwrap_or(node));
    field("lc_agent_name").or_else(node).map(String::from)
}
