//! A handoff's calls, on their way into a fixture and out of it.

use std::collections::HashMap;
use std::sync::Arc;

use super::fixture_format::{AppCall, FrozenCall, FrozenMessage, Repeat};
use super::*;
use crate::base::{Money, json};

/// Stands in for a person's name, which a file in version control has no use for.
pub const OPERATOR: &str = "operator";

/// What a server wants back is left out: it is opaque, and no frozen attempt is gone on with.
fn plain(messages: impl IntoIterator<Item = Arc<Message>>) -> Vec<Arc<Message>> {
    let without = |message: &Message| Arc::new(Message { carried: None, ..message.clone() });
    messages.into_iter().map(|message| if message.carried.is_some() { without(&message) } else { message }).collect()
}

/// The prompt that follows from the last round among `calls`.
fn continuation<'a>(calls: impl IntoIterator<Item = &'a Call>) -> Option<Vec<Arc<Message>>> {
    let (last, mut added) = (rounds(calls).pop()?, Vec::new());
    let asked = last.asking.messages.iter().cloned();
    add_rounds(&mut added, &[last]);
    Some(plain(asked.chain(added.into_iter().map(Arc::new))))
}

/// A reply, or the events of its stream, with no time of its making.
fn timeless(text: &Text) -> Text {
    let mut value = json::parse(&text.spelled_out()).unwrap_or_default();
    let documents = if let Some(events) = value.as_array_mut() { events } else { std::slice::from_mut(&mut value) };
    for document in documents {
        for pointer in ["/created", "/created_at", "/completed_at", "/response/created_at", "/response/completed_at"] {
            document.pointer_mut(pointer).filter(|time| !time.is_null()).into_iter().for_each(|time| *time = 0.into());
        }
    }
    value.to_string().into()
}

fn relayed(call: &Call) -> Option<AppCall> {
    let (request, response) = (call.request.as_ref()?, call.response.as_ref());
    Some(AppCall {
        protocol: request.protocol.clone(),
        request: request.body.clone(),
        own_request: call.own_request.clone(),
        status: response.map(|it| it.status),
        response: response.map(|it| timeless(&it.body)),
        events: response.and_then(|it| it.events.as_ref()).map(timeless),
    })
}

/// Knows the prompts that the fixture has so far.
pub(super) struct Freezer {
    driver: Driver,
    prompts: Prompts,
    places: HashMap<CallId, (HandoffId, usize)>,
}

impl Freezer {
    pub fn new(driver: Driver) -> Self {
        Self { driver, prompts: Prompts::default(), places: HashMap::new() }
    }

    pub fn freeze(&mut self, handoff: HandoffId, calls: &[&Call]) -> Vec<FrozenCall> {
        let each = |(index, call): (usize, &&Call)| {
            let prompt = plain(call.messages.iter().cloned());
            let continues = call.purpose == Purpose::Answer
                && continuation(calls[..index].iter().copied()).as_ref() == Some(&prompt);
            let parts = if continues { Vec::new() } else { self.prompts.share(&prompt) };
            let frozen = freeze(call, continues, parts.into_iter().filter_map(|part| self.message(part)).collect());
            self.prompts.add(call.id, prompt);
            self.places.insert(call.id, (handoff, index));
            FrozenCall { relayed: (!self.driver.follows_a_pipeline()).then(|| relayed(call)).flatten(), ..frozen }
        };
        calls.iter().enumerate().map(each).collect()
    }

    fn message(&self, part: PromptPart) -> Option<FrozenMessage> {
        Some(match part {
            PromptPart::Message(message) => {
                let Message { role, text, added, tool_calls, result, raw, carried: _ } = Arc::unwrap_or_clone(message);
                FrozenMessage { repeats: None, role: Some(role), text, added, tool_calls, result, raw }
            }
            PromptPart::Repeat { call, start, count } => {
                let (handoff, call) = *self.places.get(&call)?;
                FrozenMessage { repeats: Some(Repeat { handoff, call, start, count }), ..FrozenMessage::default() }
            }
            PromptPart::Payload(_) => return None,
        })
    }
}

fn freeze(call: &Call, continues: bool, prompt: Vec<FrozenMessage>) -> FrozenCall {
    let anonymous = |mut tool: ToolUse| {
        tool.decisions.iter_mut().for_each(|it| (it.by, it.at) = (OPERATOR.into(), None));
        tool
    };
    let Reply {
        model,
        source,
        answers,
        text,
        reasoning,
        stop_reason,
        provider,
        server,
        stand_in,
        tool_calls,
        usage,
        cost,
        carried: _,
    } = call.reply.clone();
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
        prompt,
        reasoning,
        raw: text,
        tool_calls,
        stop_reason,
        provider,
        server,
        stand_in,
        not_captured: call.not_captured.clone(),
        relayed: None,
        error: call.error().cloned(),
        usage,
        cost,
    }
}

impl FrozenCall {
    /// `before` are the calls of `handoff` that have been thawed already, and `ids` those of all handoffs.
    pub(super) fn thaw(
        &self,
        run: &Run,
        handoff: &FrozenHandoff,
        before: &[CallId],
        ids: &HashMap<(HandoffId, usize), CallId>,
    ) -> Result<CallEvent, String> {
        let Self {
            model,
            tool,
            answers,
            prompt,
            reasoning,
            raw,
            tool_calls,
            stop_reason,
            provider,
            server,
            stand_in,
            not_captured,
            relayed,
            error,
            usage,
            cost,
            ..
        } = self.clone();
        let part = |FrozenMessage { repeats, role, text, added, tool_calls, result, raw }| match (repeats, role) {
            (None, Some(role)) => {
                Ok(PromptPart::Message(Arc::new(Message { role, text, added, tool_calls, result, raw, carried: None })))
            }
            (Some(Repeat { handoff: earlier, call: index, start, count }), None) => {
                let has_them = |call: &&CallId| {
                    run.calls.get(call).is_some_and(|it| start.saturating_add(count) <= it.messages.len())
                };
                let call = ids.get(&(earlier, index)).filter(has_them).ok_or_else(|| {
                    format!("a prompt of {} repeats {count} messages from {start} of {earlier}/calls/{index}, and no call before it has those", handoff.id)
                });
                Ok(PromptPart::Repeat { call: *call?, start, count })
            }
            _ => Err(format!("a message of {} needs either `role` or `repeats`", handoff.id)),
        };
        let earlier = self.continues.then(|| {
            continuation(run.calls_of(before))
                .ok_or_else(|| format!("a call of {} continues no call before it", handoff.id))
        });
        let earlier = earlier.transpose()?.into_iter().flatten().map(|message| Ok(PromptPart::Message(message)));
        let prompt = earlier.chain(prompt.into_iter().map(part)).collect::<Result<_, String>>()?;
        let (source, free) = match &tool {
            Some(tool) if !tool.is_from_a_server() => (ReplySource::Own, None),
            _ if self.scripted => (ReplySource::Scripted, Some(Money(0))),
            _ => (ReplySource::Recorded, None),
        };
        let check = handoff.checks.iter().find(|check| check.judged && Some(&check.name) == self.check.as_ref());
        let judge = self.judge.as_ref().map(|judge| Slot::of_judge(judge, handoff.id, handoff.attempt));
        let (slot, cost) = (judge.unwrap_or_else(|| handoff.slot()), cost.or(free));
        let reply = Reply {
            model,
            source,
            answers,
            text: raw,
            reasoning,
            stop_reason,
            provider,
            server,
            stand_in,
            tool_calls,
            carried: None,
            usage,
            cost,
        };
        let judged = check.map(|check| Judged { handoff: handoff.id, check: check.clone(), verdict: handoff.verdict });
        let mut call = CallEvent {
            purpose: self.purpose,
            tool,
            judged,
            stale: self.stale,
            not_captured,
            ..CallEvent::recorded(reply, error)
        };
        if let Some(AppCall { protocol, request, own_request, status, response, events }) = relayed {
            call.request = Some(SentRequest { protocol, body: request });
            (call.own_request, call.response) =
                (own_request, status.zip(response).map(|(status, body)| Response { status, body, events }));
        }
        Ok(CallEvent { prompt, ..run.new_call(slot, &[], call) })
    }
}
