//! Langfuse's observations, with the attributes that its own exporter gives them.

use serde_json::json;

use super::dialect::{Content, Dialect};
use crate::import::messages::{Shared, reply_in};
use crate::import::span::Span;
use crate::session::Role;

const TYPE: &str = "langfuse.observation.type";

pub const DIALECT: Dialect = Dialect {
    is_a_call: |span| Some(span.text(&[TYPE])? == "generation"),
    agent: |span| (span.text(&[TYPE])? == "agent").then(|| span.name.trim_end_matches("._execute_core").to_owned()),
    content,
};

fn content(span: &Span, shared: &mut Shared) -> Content {
    let (input, output) = (span.json("langfuse.observation.input"), span.json("langfuse.observation.output"));
    let tools = shared.tools(if input["tools"].is_array() { &input["tools"] } else { &output["tools"] });
    let mut content = Content::of_json(&input, &output, shared).with_tools(tools);
    // A structured output is recorded as itself.
    if !output.is_null()
        && content
            .reply
            .as_ref()
            .is_none_or(|it| it.text.is_empty() && it.tool_calls.is_empty() && it.stop_reason.is_none())
    {
        (content.reply, content.is_cut_short) = (Some(reply_in(span.get(&["langfuse.observation.output"]))), false);
    }
    // A reply of Responses repeats the instructions, which the input may lack.
    if output["instructions"].is_string() && content.prompt.first().is_some_and(|first| first.role != Role::System) {
        content.prompt.splice(..0, shared.all(&[json!({"role": "system", "content": output["instructions"]})]));
    }
    content
}
