//! A list of messages, in the style of OpenAI, Anthropic, LangChain or AutoGen.

use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use super::format::{Collected, Format, Reader};
use crate::base::json::one_or_more;
use crate::import::call::{LONGEST_HISTORY, ModelCall, Recorded, count};
use crate::import::messages::{Said, Shared, field, prompt_in};
use crate::session::{NotCaptured, Role, Usage};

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
        collected.add_run(Recorded::of("", calls(list)));
    }
}

/// In AutoGen's older group chats, and many of LangGraph's, an agent's reply is a named message from the user.
fn with_true_roles(all: &mut [Said]) {
    let mut spoken = all.iter_mut().filter(|it| it.role != Role::System && it.results.is_empty());
    let (Some(first), rest) = (spoken.next(), Vec::from_iter(spoken)) else { return };
    let is_turned_round = first.role == Role::Assistant
        && first.name.is_some()
        && first.calls.is_empty()
        && rest.iter().all(|it| it.name.is_some())
        && rest.iter().any(|it| it.role == Role::User);
    if is_turned_round || rest.iter().all(|it| it.role == Role::User) {
        for said in rest.into_iter().filter(|it| it.name.is_some()) {
            said.role = if said.name == first.name && said.calls.is_empty() { Role::User } else { Role::Assistant };
        }
        first.role = Role::User;
    }
}

/// AutoGen has events for much that no model wrote, and that no model is told.
fn is_an_event(message: &Value) -> bool {
    let told = ["ToolCallRequestEvent", "ToolCallExecutionEvent", "ThoughtEvent", "CodeGenerationEvent"];
    message["type"].as_str().is_some_and(|kind| kind.ends_with("Event") && !told.contains(&kind))
}

fn usage(message: &Value) -> Option<Usage> {
    let counts =
        field(message.get("kwargs").or(message.get("data")).unwrap_or(message), &["models_usage", "usage_metadata"]);
    Some(Usage {
        input_tokens: Some(count(field(counts, &["prompt_tokens", "input_tokens"]))?),
        output_tokens: count(field(counts, &["completion_tokens", "output_tokens"])),
        cached_tokens: count(&counts["input_token_details"]["cache_read"]),
        ..Usage::default()
    })
}

/// A message of a model is a call whose prompt is what stands before it.
fn calls(list: &Value) -> Vec<ModelCall> {
    let (mut history, mut calls, mut shared) = (Vec::<Arc<_>>::new(), Vec::<ModelCall>::new(), Shared::default());
    let (model, tools) = (list["model"].as_str().unwrap_or_default(), shared.tools(&list["tools"]));
    let messages = Vec::from_iter(prompt_in(list).into_iter().filter(|message| !is_an_event(message)));
    let mut all = Vec::from_iter(messages.iter().map(Said::of));
    with_true_roles(&mut all);
    // The type of the message before, if that was a part of a reply.
    let mut open = None::<&Value>;
    for (message, said) in messages.iter().zip(all) {
        let (own, kind) = (said.messages(), &message["type"]);
        // AutoGen repeats a tool's result, and announces a transfer or the end, as messages that no model wrote.
        let is_a_notice = ["ToolCallSummaryMessage", "HandoffMessage", "StopMessage"].iter().any(|it| kind == it);
        let is_a_reply = said.role == Role::Assistant && said.results.is_empty() && !is_a_notice;
        // Responses has an item for each part of one reply.
        let goes_on =
            open.is_some_and(|before| kind == "function_call" || before == "ThoughtEvent" || before == "reasoning");
        if calls.last().is_some_and(|last| last.messages.len() > LONGEST_HISTORY) {
            break;
        } else if is_a_reply && !goes_on {
            let fields = message.get("kwargs").or(message.get("data")).unwrap_or(message);
            let named =
                field(&fields["response_metadata"], &["model_name", "model"]).as_str().or(fields["model"].as_str());
            let call =
                ModelCall::rebuilt(calls.len().to_string(), named.unwrap_or(model), history.clone(), tools.clone());
            calls.push(ModelCall { agent: said.name.clone(), ..call });
        }
        open = is_a_reply.then_some(kind);
        if let Some(call) = calls.last_mut().filter(|_| is_a_reply) {
            call.answer.usage = usage(message).unwrap_or(call.answer.usage);
            said.add_to(&mut call.answer);
        }
        history.extend(own.into_iter().map(|message| shared.of(message)));
    }
    // Each agent had a system prompt of its own.
    if calls.iter().any(|call| call.agent != calls[0].agent) {
        calls.iter_mut().for_each(|call| call.not_captured.push(NotCaptured::System));
    }
    calls
}
