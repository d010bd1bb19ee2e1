//! A list of messages, in the style of OpenAI, Anthropic, LangChain or AutoGen.

use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use super::format::{Collected, Format, Reader};
use crate::base::json::one_or_more;
use crate::import::call::{ModelCall, Recorded, count};
use crate::import::messages::{Said, Shared, prompt_in};
use crate::session::{NotCaptured, Role};

pub const FORMAT: Format = Format {
    name: "message list",
    reader: Reader::OfDocuments { is_it: |document| is_a_message(document) || is_a_list(document), read },
};

fn is_a_message(value: &Value) -> bool {
    let is_langchains = value["lc"].is_number() && value["kwargs"].is_object()
        || value["type"].is_string() && value["data"].get("content").is_some();
    let has_a_sender = ["role", "source", "sender"].iter().any(|key| value[key].is_string())
        || ["human", "ai"].iter().any(|it| value["type"] == *it);
    is_langchains || has_a_sender && ["content", "parts", "tool_calls"].iter().any(|key| value.get(key).is_some())
}

fn is_a_list(document: &Value) -> bool {
    let list = document.get("messages").or(document.get("contents")).unwrap_or(document);
    list.is_array() && one_or_more(list).iter().any(is_a_message)
}

/// Each list is a run, and so are all the messages that stand alone.
fn read(documents: &[Value], _: &Path, collected: &mut Collected) {
    let (lists, alone): (Vec<_>, Vec<_>) = documents.iter().partition(|document| is_a_list(document));
    let alone = Value::from_iter(alone.into_iter().cloned());
    for list in lists.into_iter().chain([&alone]) {
        collected.runs.push(Recorded::of("", calls(list)));
    }
}

/// A message of a model is a call whose prompt is what stands before it.
fn calls(list: &Value) -> Vec<ModelCall> {
    let (mut history, mut calls, mut shared) = (Vec::<Arc<_>>::new(), Vec::<ModelCall>::new(), Shared::default());
    let (model, tools) = (list["model"].as_str().unwrap_or_default(), shared.tools(&list["tools"]));
    let mut is_in_a_reply = false;
    for message in prompt_in(list) {
        let said = Said::of(&message);
        let messages = said.messages();
        // AutoGen repeats a tool's result, and announces a transfer, as messages that no model wrote.
        let is_a_notice = ["ToolCallSummaryMessage", "HandoffMessage"].iter().any(|kind| message["type"] == *kind);
        let is_a_reply = said.role == Role::Assistant && said.results.is_empty() && !is_a_notice;
        // Responses has an item for each part of one reply.
        let goes_on = is_in_a_reply && message.get("role").is_none() && message["type"] == "function_call";
        if is_a_reply && !goes_on && !messages.is_empty() {
            let call = ModelCall::new(calls.len().to_string(), model, history.clone(), tools.clone());
            calls.push(ModelCall { agent: said.name.clone(), conversation: Some("1".into()), ..call });
        }
        is_in_a_reply = is_a_reply && !messages.is_empty();
        if let Some(call) = calls.last_mut().filter(|_| is_in_a_reply) {
            call.answer.usage.input_tokens = count(&message["models_usage"]["prompt_tokens"]);
            call.answer.usage.output_tokens = count(&message["models_usage"]["completion_tokens"]);
            said.add_to(&mut call.answer);
        }
        history.extend(messages.into_iter().map(|message| shared.of(message)));
    }
    // Each agent had a system prompt of its own.
    if calls.iter().any(|call| call.agent != calls[0].agent) {
        calls.iter_mut().for_each(|call| call.not_captured.push(NotCaptured::System));
    }
    calls
}
