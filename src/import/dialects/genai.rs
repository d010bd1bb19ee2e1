//! OpenTelemetry's GenAI conventions.

use serde_json::{Value, json};

use super::dialect::{Content, Dialect};
use crate::import::prompts::Shared;
use crate::import::span::Span;
use crate::session::Role;

const CALLS: [&str; 3] = ["chat", "generate_content", "text_completion"];

pub const DIALECT: Dialect = Dialect {
    is_a_call: |span| Some(CALLS.contains(&span.text(&["gen_ai.operation.name"])?)),
    agent: |span| span.text(&["gen_ai.agent.name"]).map(String::from),
    content,
};

fn content(span: &Span, shared: &mut Shared) -> Content {
    let known = span.text(&["gen_ai.input.messages"]).and_then(|list| shared.all_in_text(list));
    let input = if known.is_some() { Value::Null } else { span.json("gen_ai.input.messages") };
    let mut content = Content::of_json(&input, &span.json("gen_ai.output.messages"), shared);
    content.prompt.extend(known.into_iter().flatten());
    let system = span.json("gen_ai.system_instructions");
    if !system.is_null() && content.prompt.first().is_some_and(|first| first.role != Role::System) {
        content.prompt.splice(..0, shared.all(&[json!({"role": "system", "parts": system})]));
    }
    content.with_tools(shared.tools(span.get(&["gen_ai.tool.definitions"])))
}
