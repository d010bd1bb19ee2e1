//! OpenLLMetry, before it took on the GenAI conventions' messages.

use super::dialect::{Content, Dialect};

pub const DIALECT: Dialect = Dialect {
    is_a_call: |span| Some(["chat", "completion"].contains(&span.text(&["llm.request.type"])?)),
    agent: |span| {
        span.text(&["traceloop.entity.name"])
            .filter(|_| span.text(&["traceloop.span.kind"]) == Some("agent"))
            .map(String::from)
    },
    content: |span, shared| {
        let tools = shared.tools(&span.list("llm.request.functions").into());
        Content::of_lists(span.list("gen_ai.prompt"), span.list("gen_ai.completion"), shared).with_tools(tools)
    },
};
