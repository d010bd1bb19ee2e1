//! Google's Agent Development Kit, before it took on the GenAI conventions.

use super::dialect::{Content, Dialect};

pub const DIALECT: Dialect = Dialect {
    is_a_call: |span| (span.name == "call_llm").then_some(true),
    agent: |span| span.name.strip_prefix("agent_run [")?.strip_suffix(']').map(String::from),
    content: |span, shared| {
        let request = span.json("gcp.vertex.agent.llm_request");
        Content::of_json(&request, &span.json("gcp.vertex.agent.llm_response"), shared)
            .with_tools(shared.tools(&request["config"]["tools"]))
    },
};
