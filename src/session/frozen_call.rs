//! A handoff's calls, on their way into a fixture and out of it.

use std::sync::Arc;

use super::fixture_format::{AppCall, FrozenCall, FrozenMessage, Lines};
use super::*;
use crate::base::{Money, json};

/// Stands in for a person's name, which a file in version control has no use for.
pub(super) const OPERATOR: &str = "operator";

/// What a server wants back is left out: it is opaque, and no frozen attempt is gone on with.
fn plain(messages: impl IntoIterator<Item = Message>) -> Vec<Message> {
    messages.into_iter().map(|message| Message { carried: None, ..message }).collect()
}

/// The prompt that follows from the last round among `calls`.
fn continuation<'a>(calls: impl IntoIterator<Item = &'a Call>) -> Option<Vec<Message>> {
    let last = rounds(calls).pop()?;
    let mut messages: Vec<Message> = last.asking.messages.iter().map(|it| Message::clone(it)).collect();
    add_rounds(&mut messages, &[last]);
    Some(plain(messages))
}

pub(super) fn freeze_calls(calls: &[&Call]) -> Vec<FrozenCall> {
    calls.iter().enumerate().map(|(index, call)| freeze(call, &calls[..index])).collect()
}

fn exact(text: &str) -> Exact {
    Exact(json::parse(text).unwrap_or_default())
}

fn relayed((request, response): (&SentRequest, &Response)) -> AppCall {
    let mut timeless = exact(&response.body);
    for key in ["created", "created_at", "completed_at"] {
        timeless.0.get_mut(key).into_iter().for_each(|time| *time = 0.into());
    }
    AppCall {
        protocol: request.protocol.clone(),
        request: exact(&request.body),
        status: response.status,
        response: timeless,
    }
}

fn freeze(call: &Call, before: &[&Call]) -> FrozenCall {
    let message = |Message { role, text, added, tool_calls, result, raw, .. }| FrozenMessage {
        raw: raw.as_deref().map(exact),
        role,
        text: Lines(text),
        added: Lines(added),
        tool_calls,
        result,
    };
    let anonymous = |mut tool: ToolUse| {
        tool.decisions.iter_mut().for_each(|it| (it.by, it.at) = (OPERATOR.into(), None));
        tool
    };
    let prompt = plain(call.messages.iter().map(|it| Message::clone(it)));
    let continues = call.purpose == Purpose::Answer && continuation(before.iter().copied()).as_ref() == Some(&prompt);
    let Reply { model, source, answers, text, reasoning, tool_calls, usage, cost, carried: _ } = call.reply.clone();
    FrozenCall {
        purpose: call.purpose,
        model,
        tool: call.tool.clone().map(anonymous),
        check: call.check().map(String::from),
        judge: call.check().map(|_| call.slot.agent.clone()),
        scripted: source == ReplySource::Scripted,
        stale: call.stale,
        answers,
        continues,
        prompt: prompt.into_iter().filter(|_| !continues).map(message).collect(),
        reasoning: Lines(reasoning.into()),
        raw: Lines(text),
        tool_calls,
        relayed: call.request.as_ref().zip(call.response.as_ref()).map(relayed),
        error: call.error().cloned(),
        usage,
        cost,
    }
}

impl AppCall {
    fn thaw(&self) -> (SentRequest, Response) {
        let request = SentRequest { protocol: self.protocol.clone(), body: self.request.0.to_string().into() };
        (request, Response { status: self.status, body: self.response.0.to_string().into() })
    }
}

impl FrozenCall {
    /// `before` are the calls of `handoff` that have been thawed already.
    pub(super) fn thaw(&self, run: &Run, handoff: &FrozenHandoff, before: &[CallId]) -> CallEvent {
        let Self { model, tool, answers, prompt, reasoning, raw, tool_calls, error, usage, cost, .. } = self.clone();
        let message = |FrozenMessage { role, text, added, tool_calls, result, raw }| Message {
            raw: raw.map(|raw| raw.0.to_string().into()),
            role,
            text: text.0,
            added: added.0,
            tool_calls,
            result,
            carried: None,
        };
        let earlier = self.continues.then(|| continuation(run.calls_of(before))).flatten().unwrap_or_default();
        let messages: Vec<_> = earlier.into_iter().chain(prompt.into_iter().map(message)).map(Arc::new).collect();
        let (source, free) = match &tool {
            Some(tool) if !tool.is_from_a_server() => (ReplySource::Own, None),
            _ if self.scripted => (ReplySource::Scripted, Some(Money(0))),
            _ => (ReplySource::Recorded, None),
        };
        let check = handoff.checks.iter().find(|check| check.judged && Some(&check.name) == self.check.as_ref());
        let judge = self.judge.as_ref().map(|judge| Slot::of_judge(judge, handoff.id, handoff.attempt));
        let slot = judge.unwrap_or_else(|| handoff.slot());
        let (text, reasoning, cost) = (raw.0, reasoning.0.to_string(), cost.or(free));
        let reply = Reply { model, source, answers, text, reasoning, tool_calls, carried: None, usage, cost };
        let (request, response) = self.relayed.as_ref().map(AppCall::thaw).unzip();
        let judged = check.map(|check| Judged { handoff: handoff.id, check: check.clone(), verdict: handoff.verdict });
        let call = CallEvent::recorded(reply, error);
        let call = CallEvent { purpose: self.purpose, tool, judged, request, response, stale: self.stale, ..call };
        run.new_call(slot, &messages, call)
    }
}
