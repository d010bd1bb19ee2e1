//! A list of messages, in the style of OpenAI, Anthropic, LangChain or AutoGen.

use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use super::format::{Collected, Format, Reader};
use crate::base::json::items;
use crate::capture::handover;
use crate::import::call::{LONGEST_HISTORY, ModelCall, Recorded, count};
use crate::import::messages::{Said, field};
use crate::import::prompts::{Shared, prompt_in};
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

/// The saved state of an AutoGen team has them with its manager.
fn list_in(document: &Value) -> &Value {
    let mut states = document["agent_states"].as_object().into_iter().flat_map(|states| states.values());
    states.find_map(|state| state.get("message_thread")).or(document.get("llm_context")).unwrap_or(document)
}

fn is_a_list(document: &Value) -> bool {
    let document = list_in(document);
    let list = document.get("messages").or(document.get("contents")).unwrap_or(document);
    items(list).any(is_a_message)
}

/// Each list is a run, and so are all the messages that stand alone.
fn read(documents: &[Value], _: &Path, collected: &mut Collected) {
    let (lists, alone): (Vec<_>, Vec<_>) = documents.iter().partition(|document| is_a_list(document));
    let alone = Value::from_iter(alone.into_iter().cloned());
    for list in lists.into_iter().chain([&alone]) {
        collected.add_run(Recorded::of("", calls(list_in(list))));
    }
}

/// In AutoGen's older group chats, and many of LangGraph's, an agent's reply is a named message from the user.
fn with_true_roles(all: &mut [Said]) {
    let mut spoken = all.iter_mut().filter(|it| it.role != Role::System && it.results.is_empty());
    let (Some(first), rest) = (spoken.next(), Vec::from_iter(spoken)) else { return };
    let is_the_asker = |it: &Said| it.name == first.name && it.name.is_some() && it.calls.is_empty();
    let has_a_plain_reply =
        rest.iter().any(|it| it.role == Role::Assistant && it.calls.is_empty() && !is_the_asker(it));
    if has_a_plain_reply || !rest.iter().any(|it| it.role == Role::User && it.name.is_some() && !is_the_asker(it)) {
        return;
    }
    let mut speaker = None;
    for said in rest.into_iter().rev() {
        if !said.calls.is_empty() {
            said.name = said.name.take().or(speaker.clone());
            said.texts.retain(|text| text != "None");
        } else if said.name.is_some() {
            (said.role, speaker) = (if is_the_asker(said) { Role::User } else { Role::Assistant }, said.name.clone());
        }
    }
    first.role = Role::User;
}

/// Where replies have no name, a transfer tells who speaks from there on.
fn with_names_from_transfers(all: &mut [Said]) {
    let mut speaker = None;
    for said in all.iter_mut().filter(|it| it.role == Role::Assistant && it.name.is_none()) {
        said.name.clone_from(&speaker);
        let transfer = said.calls.iter().filter_map(handover).find(|it| !it.sender_goes_on);
        speaker = transfer.map(|it| it.receiver).or(speaker);
    }
}

fn fields_of(message: &Value) -> &Value {
    message.get("kwargs").or(message.get("data")).unwrap_or(message)
}

/// AutoGen has events for much that no model wrote, and that no model is told.
fn is_an_event(message: &Value) -> bool {
    let told = ["ToolCallRequestEvent", "ToolCallExecutionEvent", "ThoughtEvent", "CodeGenerationEvent"];
    message["type"].as_str().is_some_and(|kind| kind.ends_with("Event") && !told.contains(&kind))
}

fn usage(message: &Value) -> Option<Usage> {
    let counts = field(fields_of(message), &["models_usage", "usage_metadata", "usage"]);
    Some(Usage {
        input_tokens: Some(count(field(counts, &["prompt_tokens", "input_tokens"]))?),
        output_tokens: count(field(counts, &["completion_tokens", "output_tokens"])),
        cached_tokens: count(&counts["input_token_details"]["cache_read"]),
        ..Usage::default()
    })
}

/// A message of a model is a call whose prompt is what stands before it.
pub fn calls(list: &Value) -> Vec<ModelCall> {
    let (mut history, mut calls, mut shared) = (Vec::<Arc<_>>::new(), Vec::<ModelCall>::new(), Shared::default());
    let (model, tools) = (list["model"].as_str().unwrap_or_default(), shared.tools(&list["tools"]));
    let messages = Vec::from_iter(prompt_in(list).into_iter().filter(|message| !is_an_event(message)));
    let mut all = Vec::from_iter(messages.iter().map(Said::of));
    with_true_roles(&mut all);
    with_names_from_transfers(&mut all);
    // The type of the message before, if that was a part of a reply.
    let mut open = None::<&Value>;
    for (message, said) in messages.iter().zip(all) {
        let (own, kind, fields) = (said.messages(), &message["type"], fields_of(message));
        // Frameworks repeat a tool's result, and announce a transfer or the end, as messages that no model wrote.
        let is_a_notice = ["ToolCallSummaryMessage", "HandoffMessage", "StopMessage"].iter().any(|it| kind == it)
            || fields["response_metadata"]["__is_handoff_back"] == true;
        let is_a_reply = said.role == Role::Assistant && said.results.is_empty() && !is_a_notice;
        // Responses has an item for each part of one reply.
        let goes_on =
            open.is_some_and(|before| kind == "function_call" || before == "ThoughtEvent" || before == "reasoning");
        if calls.last().is_some_and(|last| last.messages.len() > LONGEST_HISTORY) {
            break;
        } else if is_a_reply && !goes_on {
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
