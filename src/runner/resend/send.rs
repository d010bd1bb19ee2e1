//! Sends one recorded request again. Each try is a call of its own in the log.

use std::collections::HashSet;
use std::future::Future;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::target::Target;
use crate::base::{Result, json, text};
use crate::capture::carry::Step;
use crate::engine::Prompt;
use crate::ops::{Update, Work, Writer, ms_since};
use crate::protocol::{self, Answer, NewReply, Outline, Portable};
use crate::provider::{Asker, Client, Remedy, Request, Sent};
use crate::runner::caller::Try;
use crate::session::{
    CallEvent, CallId, CallOutcome, Event, Message, NotCaptured, Reply, Response, Role, Run, SentRequest,
};

const TIMEOUT: Duration = Duration::from_secs(600);

/// A call of the current branch with the request of `target`, which is kept as the app would send it.
pub fn call_with(
    run: &Run,
    step: &Step,
    (protocol, request): (&'static dyn protocol::Protocol, &Value),
    call: CallEvent,
) -> CallEvent {
    let (outline, messages) = protocol.split(request.clone());
    let call = CallEvent {
        request: Some(SentRequest { protocol: protocol.name().into(), body: outline.to_string().into() }),
        not_captured: step.call.not_captured.iter().copied().filter(|part| *part != NotCaptured::Reply).collect(),
        ..call
    };
    run.new_call(step.slot.clone(), &messages, call)
}

fn as_it_is(client: &mut Client, run: &Run, step: &Step, target: &Target) -> Result<Request> {
    let recorded = run.recorded_as(&step.recorded).answer.as_ref().unwrap_or(&step.call).request_of_an_app()?;
    let body = json::merged(&target.request, serde_json::json!({"model": target.endpoint.model}));
    let fitted = target.protocol.without_stale_reasoning(&body, &recorded, &HashSet::new());
    let (note, asker) = (
        fitted.as_ref().map(|_| protocol::LEFT_OUT.into()),
        Asker { name: &step.slot.agent, timeout: TIMEOUT, ..Asker::default() },
    );
    let mut request = client.prepare_as_it_is(target.endpoint.clone(), &asker, fitted.unwrap_or(body))?;
    request.notes.extend(note);
    Ok(request)
}

fn translated(client: &mut Client, step: &Step, target: &Target) -> Result<Request> {
    let (outline, messages) = target.protocol.split(target.request.clone());
    let Portable { mut messages, tools, required_tool, schema, max_tokens, temperature, stops, .. } =
        Portable::of(Outline(&outline), &messages);
    let asker = Asker {
        name: &step.slot.agent,
        schema: schema.as_ref().map(|schema| ("output", schema)),
        required_tool: required_tool.as_ref().map(Option::as_deref),
        stops: &stops,
        timeout: TIMEOUT,
        effort: None,
        max_tokens,
        temperature,
    };
    let mut request = client.prepare(target.endpoint.clone(), &asker, &messages, &tools)?;
    let held_to = json::parse(&request.sent.body).ok().and_then(|sent| Outline(&sent).format());
    if let Some(schema) =
        schema.as_ref().filter(|_| held_to.is_none_or(|it| it.as_object().is_some_and(|it| it.is_empty())))
    {
        let system =
            messages.drain(..Message::count_system(&messages)).map(|it| it.content() + "\n\n").collect::<String>();
        messages.insert(
            0,
            Arc::new(Message::added(
                Role::System,
                format!("{system}Answer with JSON that matches this JSON Schema: {schema}"),
            )),
        );
        request = client.prepare(target.endpoint.clone(), &asker, &messages, &tools)?;
    }
    let (from, to) = (target.protocol.name(), request.endpoint.protocol.name());
    request.notes.insert(
        0,
        format!("the `{from}` request was written anew for `{to}`, with only the settings that all protocols have"),
    );
    Ok(request)
}

/// The reply as the app would have got it.
fn logged(id: CallId, step: &Step, target: &Target, request: &Request, sent: Sent) -> CallEvent {
    let (endpoint, cost) = (&request.endpoint, request.endpoint.cost(&sent.answer));
    let Sent {
        answer: Answer { text, reasoning, mut tool_calls, usage, stop_reason, .. }, document, rejection, ..
    } = sent;
    let named = Outline(&target.request).model();
    let document = if target.is_translated || rejection.is_some() {
        for (index, call) in tool_calls.iter_mut().enumerate().filter(|(_, call)| call.id.is_empty()) {
            call.id = format!("call_baton_{id}_{index}");
        }
        target.protocol.rewrite_reply(
            &Value::Null,
            &NewReply { model: named, id: &id.to_string(), text: &text, calls: &tool_calls },
        )
    } else {
        document
    };
    let is_the_same =
        !target.is_a_stand_in && step.call.reply.model.ends_with(named) && step.call.reply.server.is_some();
    let reply = Reply {
        model: if is_the_same { &step.call.reply.model } else { &endpoint.name }.clone(),
        answers: text::fingerprint(&protocol::normalised(&target.request).to_string()),
        text: text.into(),
        reasoning: reasoning.into(),
        provider: Some(endpoint.provider.clone()),
        server: Some(endpoint.server()),
        stand_in: target.is_a_stand_in.then(|| endpoint.model.clone()),
        stop_reason,
        tool_calls,
        usage,
        cost,
        ..Reply::default()
    };
    let response = Some(Response { status: 200, body: document.to_string().into(), events: None });
    CallEvent { reply, response, notes: rejection.into_iter().collect(), ..CallEvent::default() }
}

/// Stages each try. Gives the call that got a reply, or `None` where it failed for good or was cancelled.
pub async fn send(
    (writer, client): (&mut Writer, &mut Client),
    step: &Step,
    mut target: Target,
    cancel: impl Future<Output = ()>,
) -> Result<Option<CallId>> {
    let (mut this, mut cancel, watcher) = (Try::default(), pin!(cancel), writer.watcher.clone());
    loop {
        writer.flush()?;
        let prepared = if target.is_translated {
            translated(client, step, &target)
        } else {
            as_it_is(client, &writer.run, step, &target)
        };
        let mut request = prepared?;
        request.takes_any_reply = true;
        let notes = Vec::from_iter(this.reason.iter().chain(&target.warnings).chain(&request.notes).cloned());
        let prompt = Prompt { messages: target.protocol.split(target.request.clone()).1, ..Prompt::default() };
        let body = request.body.clone();
        let work = Work::Ask {
            model: request.endpoint.name.clone(),
            prompt,
            body: Box::new(move || body.clone()),
            notes: notes.clone(),
        };
        watcher(Update::Calling { slot: step.slot.clone(), work, wait: this.wait });
        if !this.wait.is_zero() && tokio::time::timeout(this.wait, cancel.as_mut()).await.is_ok() {
            return Ok(None);
        }
        let (mut shown, started) = ((0, 0), Instant::now());
        let grew = |answer: &Answer| {
            let more = answer.since(&mut shown);
            more.into_iter()
                .for_each(|(text, reasoning)| watcher(Update::Streamed { slot: step.slot.clone(), text, reasoning }));
        };
        let mut sent = request.send(grew, cancel.as_mut()).await;
        let (id, result, latency_ms) = (writer.run.next_call_id(), sent.result.take(), ms_since(started));
        let mut call = CallEvent { latency_ms, ..logged(id, step, &target, &request, sent) };
        call.notes.splice(..0, notes);
        let mut again = None;
        call.outcome = match result {
            Some(Ok(())) => CallOutcome::Done,
            None => CallOutcome::Cancelled,
            Some(Err(mut failure)) => {
                client.learn(&request, &step.slot.agent, &failure);
                again = this.after(&mut failure, &request.endpoint.name, 1);
                let is_refused = failure.remedy == Remedy::None
                    && ["HTTP 400", "HTTP 422"].iter().any(|it| failure.error.message.contains(it));
                let may_be_rewritten = (target.is_a_stand_in || step.call.response.is_none())
                    && !target.is_translated
                    && !Outline(&target.request).has_stored_history();
                if is_refused && may_be_rewritten {
                    let mut next = Try::default();
                    next.reason =
                        Some(format!("sent in another form, after: {}", text::excerpt(&failure.error.message, 200)));
                    (again, target.is_translated) = (Some(next), true);
                }
                // Its hint may speak of a pipeline's agent.
                failure
                    .error
                    .hint
                    .iter_mut()
                    .filter(|it| it.contains("agent"))
                    .for_each(|it| *it = "Try again, or name another model.".into());
                CallOutcome::Failed(failure.error)
            }
        };
        let is_done = call.outcome == CallOutcome::Done;
        call.response.take_if(|_| !is_done);
        writer.stage(Event::Call(call_with(&writer.run, step, (target.protocol, &target.request), call).into()))?;
        match again {
            Some(next) => this = next,
            None => return Ok(is_done.then_some(id)),
        }
    }
}
