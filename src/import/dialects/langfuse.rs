//! Langfuse's observations, with the attributes that its own exporter gives them.

use serde_json::{Value, json};

use super::dialect::{Content, Dialect};
use crate::import::call::count;
use crate::import::messages::field;
use crate::import::prompts::{Shared, reply_in};
use crate::import::span::Span;
use crate::session::{Role, Usage};

const TYPE: &str = "langfuse.observation.type";

pub const DIALECT: Dialect = Dialect {
    is_a_call: |span| Some(span.text(&[TYPE])? == "generation"),
    agent: |span| (span.text(&[TYPE])? == "agent").then(|| span.name.trim_end_matches("._execute_core").to_owned()),
    content,
};

fn content(span: &Span, shared: &mut Shared) -> Content {
    let (mut input, output) = (span.json("langfuse.observation.input"), span.json("langfuse.observation.output"));
    // Its handler for LangChain puts the tools on offer among the messages.
    let is_a_tool = |it: &mut Value| it["role"] == "tool" && it["tool_call_id"].is_null() && it["content"].is_object();
    let among = input.as_array_mut().into_iter().flat_map(|all| all.extract_if(.., is_a_tool));
    let among = Value::from_iter(among.map(|mut message| message["content"].take()));
    let tools = [&input["tools"], &output["tools"], &among].into_iter().find_map(|listed| shared.tools(listed));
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

/// Langfuse takes the counts that it knows out of `input` and `output`. Its clients may also send a server's own.
pub fn usage(span: &Span) -> Usage {
    let details = span.json("langfuse.observation.usage_details");
    let tokens = |keys: &[&str]| count(field(&details, keys));
    let cached = tokens(&["input_cached_tokens", "input_cache_read", "cache_read_input_tokens"]);
    let written = tokens(&["input_cache_creation", "cache_creation_input_tokens"]);
    let reasoning = tokens(&["output_reasoning_tokens", "output_reasoning"]);
    let sum = |own: Option<u64>, apart: &[Option<u64>]| {
        Some(apart.iter().flatten().fold(own?, |sum, it| sum.saturating_add(*it)))
    };
    Usage {
        input_tokens: sum(tokens(&["input"]), &[cached, written]).or(tokens(&["prompt_tokens", "input_tokens"])),
        output_tokens: sum(tokens(&["output"]), &[reasoning]).or(tokens(&["completion_tokens", "output_tokens"])),
        cached_tokens: cached
            .or(tokens(&["prompt_details.cache_read"]))
            .or(count(&details["prompt_tokens_details"]["cached_tokens"])),
        cache_write_tokens: written,
        reasoning_tokens: reasoning.or(tokens(&["completion_details.reasoning"])),
    }
}
