//! The current branch as one trace, by OpenTelemetry's GenAI conventions: a root, a span for each stretch of an
//! agent's work, and under that its calls and its tools' runs.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::messages::{call_part, finish_reason, messages_of, said_in};
use super::otlp::{self, pairs};
use crate::base::secrets::{self, Key};
use crate::base::{json, text};
use crate::import::otlp_messages::{ERROR, Link, Pair, Span, Status};
use crate::inspect;
use crate::protocol::{Outline, Portable};
use crate::session::{
    Call, CallId, CallOutcome, Evidence, Handoff, Message, NotCaptured, Origin, Purpose, Role, Run, Slot, ToolRequest,
};

const INTERNAL: i32 = 1;
const CLIENT: i32 = 3;
const NANOSECONDS_IN_A_MILLISECOND: u64 = 1_000_000;

pub struct Trace<'a> {
    run: &'a Run,
    keys: &'a [Key],
    date: Timestamp,
    id: Vec<u8>,
    /// The root is the first.
    spans: Vec<Span>,
    /// The place of the agent's span that each model call is under.
    agents: HashMap<CallId, usize>,
    /// JSON text, since most of each prompt is in the one before it.
    messages: HashMap<*const Message, String>,
    /// The tool calls of an app whose results are still to come, by their ids.
    asked: HashMap<&'a str, (&'a Call, &'a ToolRequest)>,
    /// What the keys are that have been masked.
    pub masked: BTreeSet<String>,
}

fn id_of(words: &str, length: usize) -> Vec<u8> {
    Sha256::digest(words)[..length].to_vec()
}

impl<'a> Trace<'a> {
    /// `keys` are masked, and so is whatever looks like one. Calls that have no times follow each other from `date` on.
    pub fn of(run: &'a Run, keys: &'a [Key], date: Timestamp) -> Self {
        let facts = run.calls.values().map(|call| format!("{:?} {}", call.started, call.reply.text));
        let id = id_of(&format!("{} {} {}", run.start.name, run.branch().id, String::from_iter(facts)), 16);
        let (spans, agents, messages, asked, masked) = Default::default();
        let mut this = Self { run, keys, date, id, spans, agents, messages, asked, masked };
        let opening = || inspect::opening_of(run.handoffs.values().map(|handoff| &**handoff));
        let input = if run.start.input.is_empty() { opening() } else { json!(run.start.input).to_string() };
        let about = json!({
            "gen_ai.operation.name": "invoke_workflow",
            "gen_ai.workflow.name": run.start.name,
            // Phoenix lists a trace by these.
            "openinference.span.kind": "CHAIN",
            "input.value": this.safe(&input),
            "output.value": run.output().map(|it| this.safe(&json::text_of(&it).map_or_else(|| it.to_string(), String::from))),
        });
        let root = this.span("run", None, format!("invoke_workflow {}", run.start.name), about);
        this.spans.push(root);
        this.spans[0].status = run.error().map(|error| this.failure(&error.message));
        for (handoff, _) in run.history().filter(|(it, _)| !it.is_rejudged && it.origin != Origin::Edit) {
            this.add_attempt(&handoff.slot, &handoff.calls, Some(handoff));
        }
        run.branch().due.iter().for_each(|due| this.add_attempt(&due.slot, &due.calls, None));
        this
    }

    pub fn has_calls(&self) -> bool {
        !self.agents.is_empty()
    }

    fn about(&self) -> Vec<Pair> {
        pairs(json!({"service.name": self.run.start.name}))
    }

    pub fn json(&self) -> Value {
        otlp::json(&self.about(), &self.spans)
    }

    pub fn protobuf(&self) -> Vec<u8> {
        otlp::protobuf(self.about(), &self.spans)
    }

    fn safe(&mut self, text: &str) -> String {
        let keys = secrets::keys_in(text, self.keys);
        self.masked.extend(keys.iter().map(|key| key.what.clone()));
        secrets::masked(text, &keys)
    }

    fn failure(&mut self, why: &str) -> Status {
        Status { code: ERROR, message: self.safe(why) }
    }

    /// `key` is one that no other span of the trace has.
    fn span(&self, key: &str, parent: Option<usize>, name: String, attributes: Value) -> Span {
        let parent = parent.map(|place| self.spans[place].id.clone()).unwrap_or_default();
        Span {
            trace: self.id.clone(),
            id: self.span_id(key),
            parent,
            name,
            kind: INTERNAL,
            attributes: pairs(attributes),
            ..Span::default()
        }
    }

    fn span_id(&self, key: &str) -> Vec<u8> {
        id_of(&format!("{:?} {key}", self.id), 8)
    }

    /// Its agent's span and the root grow to hold it. `time` is in milliseconds.
    fn add(&mut self, mut span: Span, agent: usize, (start, end): (i64, i64)) {
        [span.start, span.end] = [start, end].map(|ms| ms.unsigned_abs().saturating_mul(NANOSECONDS_IN_A_MILLISECOND));
        for place in [0, agent] {
            let outer = &mut self.spans[place];
            outer.start = if outer.end == 0 { span.start } else { outer.start.min(span.start) };
            outer.end = outer.end.max(span.end);
        }
        self.spans.push(span);
    }

    fn time_of(&self, call: &Call) -> (i64, i64) {
        let after = match (self.spans[0].end / NANOSECONDS_IN_A_MILLISECOND).cast_signed() {
            0 => self.date.as_millisecond(),
            end => end + 1,
        };
        call.span().unwrap_or((after, after.saturating_add_unsigned(call.latency_ms.unwrap_or(0))))
    }

    /// The last model call of each handoff that it comes from, through those that have none.
    fn senders_of(&self, slot: &Slot, handoff: Option<&Handoff>) -> Vec<(CallId, Evidence)> {
        let links = |it: &Handoff| Vec::from_iter(it.all_links().map(|link| (link.from, link.evidence)));
        let declared = || Vec::from_iter(slot.inputs.iter().map(|from| (*from, Evidence::Declared)));
        let (mut open, mut found, mut seen) = (handoff.map_or_else(declared, links), Vec::new(), BTreeSet::new());
        while let Some((id, evidence)) = open.pop() {
            let Some(sender) = self.run.handoffs.get(&id).filter(|_| seen.insert(id)) else { continue };
            match sender.answer.as_ref().filter(|call| self.agents.contains_key(&call.id)) {
                Some(call) => found.push((call.id, evidence)),
                None => open.extend(links(sender)),
            }
        }
        found.sort();
        found
    }

    fn add_attempt(&mut self, slot: &'a Slot, calls: &'a [CallId], handoff: Option<&'a Handoff>) {
        let mut senders = self.senders_of(slot, handoff);
        let own = senders
            .iter()
            .find(|(id, _)| self.run.calls[id].slot.agent == slot.agent && self.run.calls[id].asks_for_tools());
        let mut agent = own.map(|(id, _)| self.agents[id]);
        for call in self.run.calls_of(calls).filter(|call| call.purpose != Purpose::Check) {
            let place = *agent.get_or_insert_with(|| {
                let about = json!({"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": slot.agent});
                self.spans.push(self.span(
                    &format!("agent {}", call.id),
                    Some(0),
                    format!("invoke_agent {}", slot.agent),
                    about,
                ));
                self.spans.len() - 1
            });
            match &call.tool {
                Some(tool) => {
                    let result = call.error().map_or(Ok(&*call.reply.text), |error| Err(&*error.message));
                    let request = ToolRequest {
                        id: String::new(),
                        name: tool.name.clone(),
                        arguments: tool.arguments_value().to_string().into(),
                    };
                    self.add_tool(&call.id.to_string(), place, &request, result, self.time_of(call));
                }
                None => self.add_call(
                    call,
                    place,
                    handoff,
                    std::mem::replace(&mut senders, vec![(call.id, Evidence::History)]),
                ),
            }
        }
    }

    fn add_tool(
        &mut self,
        key: &str,
        agent: usize,
        request: &ToolRequest,
        result: Result<&str, &str>,
        time: (i64, i64),
    ) {
        let attributes = json!({
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": request.name,
            "gen_ai.tool.call.id": Some(&request.id).filter(|id| !id.is_empty()),
            "gen_ai.tool.call.arguments": self.safe(&request.arguments),
            "gen_ai.tool.call.result": result.ok().map(|text| self.safe(text)),
        });
        let span = self.span(key, Some(agent), format!("execute_tool {}", request.name), attributes);
        let status = result.err().map(|why| self.failure(why));
        self.add(Span { status, ..span }, agent, time);
    }

    /// An app runs its tools itself, somewhere between the call that asks and the one that is told.
    fn add_an_apps_tools(&mut self, message: &Message, told_at: i64) {
        for (result, text) in message.result.iter().flat_map(|_| said_in(message).results) {
            let Some((call, request)) = self.asked.remove(&*result.id) else { continue };
            let asked_at = call.span().map_or(told_at, |(_, end)| end.min(told_at));
            let outcome = if result.is_error { Err(&*text) } else { Ok(&*text) };
            self.add_tool(
                &format!("{} {}", call.id, request.id),
                self.agents[&call.id],
                request,
                outcome,
                (asked_at, told_at),
            );
        }
    }

    fn prompt(&mut self, messages: &[Arc<Message>], start: i64) -> String {
        for message in messages {
            if !self.messages.contains_key(&Arc::as_ptr(message)) {
                self.add_an_apps_tools(message, start);
                let written = self.safe(&text::join(messages_of(message), ","));
                self.messages.insert(Arc::as_ptr(message), written);
            }
        }
        format!("[{}]", Vec::from_iter(messages.iter().map(|it| self.messages[&Arc::as_ptr(it)].as_str())).join(","))
    }

    fn add_call(&mut self, call: &'a Call, agent: usize, handoff: Option<&Handoff>, senders: Vec<(CallId, Evidence)>) {
        let (reply, time) = (&call.reply, self.time_of(call));
        let is_batons_name = self.run.start.imported.is_none();
        let (provider, model) = reply.model.split_once('/').filter(|_| is_batons_name).unzip();
        let (provider, model) = (reply.provider.as_deref().or(provider), model.unwrap_or(&reply.model));
        let sent = call.outline().ok().map(|(_, outline)| outline);
        let outline = Outline(sent.as_ref().unwrap_or(&Value::Null));
        let tools = Value::from_iter(outline.tools().map(|tool| {
            json::without_nulls(json!({"type": "function", "name": tool.name, "description": tool.description, "parameters": tool.schema}))
        }));
        let Portable { temperature, max_tokens, stops, .. } = Portable::of(outline, &[]);
        let mut not_captured = call.not_captured.clone();
        not_captured.extend(sent.is_none().then_some(NotCaptured::Tools));

        let texts =
            [("reasoning", &reply.reasoning), ("text", &reply.text)].into_iter().filter(|(_, it)| !it.is_empty());
        let parts = texts
            .map(|(kind, text)| json!({"type": kind, "content": text}))
            .chain(reply.tool_calls.iter().map(call_part));
        let said = json!({"role": Role::Assistant, "parts": Value::from_iter(parts), "finish_reason": finish_reason(call).unwrap_or_default()});
        let has_a_reply = !not_captured.contains(&NotCaptured::Reply)
            && (call.outcome == CallOutcome::Done || !reply.text.is_empty());
        let edit = handoff.and_then(|it| self.run.latest_in(self.run.branch(), &it.turn_id));
        let edit = edit.filter(|it| it.origin == Origin::Edit && it.answer.as_ref().is_some_and(|it| it.id == call.id));
        let edit = edit.and_then(|it| it.payload.as_ref()).map(|it| format!("A person changed the payload to: {it}"));
        let notes = Vec::from_iter(call.notes.iter().cloned().chain(edit));
        let judged = handoff.filter(|it| it.answer.as_ref().is_some_and(|last| last.id == call.id));
        let attributes = json!({
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": provider,
            "gen_ai.request.model": model,
            "gen_ai.request.temperature": temperature,
            "gen_ai.request.max_tokens": max_tokens,
            "gen_ai.request.stop_sequences": (!stops.is_empty()).then_some(stops),
            "gen_ai.input.messages": (!call.messages.is_empty()).then(|| self.prompt(&call.messages, time.0)),
            "gen_ai.output.messages": has_a_reply.then(|| self.safe(&json!([said]).to_string())),
            "gen_ai.tool.definitions": outline.tools().next().map(|_| self.safe(&tools.to_string())),
            "gen_ai.response.finish_reasons": finish_reason(call).map(|reason| [reason]),
            "gen_ai.usage.input_tokens": reply.usage.input_tokens,
            "gen_ai.usage.output_tokens": reply.usage.output_tokens,
            "gen_ai.usage.cache_read.input_tokens": reply.usage.cached_tokens,
            "gen_ai.usage.cache_creation.input_tokens": reply.usage.cache_write_tokens,
            "gen_ai.usage.reasoning.output_tokens": reply.usage.reasoning_tokens,
            "baton.call": call.id,
            "baton.handoff": handoff.map(|it| it.id),
            "baton.cost_nano_usd": reply.cost,
            "baton.source": reply.source,
            "baton.not_captured": (!not_captured.is_empty()).then_some(not_captured),
            "baton.output_schema": outline.format().map(|schema| schema.to_string()),
            "baton.conversation": handoff.and_then(|it| it.conversation.as_deref()).unwrap_or("1"),
            "baton.times": call.span().is_none().then_some("unknown"),
            "baton.notes": Some(notes).filter(|it| !it.is_empty()).map(|it| self.safe(&json!(it).to_string())),
            "baton.payload": judged.and_then(|it| it.payload.as_ref()).map(|payload| self.safe(payload)),
            "baton.checks": judged.map(|it| self.safe(&json!(it.checks).to_string())),
        });
        let link = |(sender, evidence): (CallId, Evidence)| Link {
            trace: self.id.clone(),
            span: self.span_id(&sender.to_string()),
            attributes: pairs(json!({"baton.evidence": evidence})),
        };
        let links = senders.into_iter().map(link).collect();
        let status = match &call.outcome {
            CallOutcome::Done => None,
            CallOutcome::Cancelled => Some(self.failure("the call was cancelled")),
            CallOutcome::Failed(error) => Some(self.failure(&error.message)),
        };
        let span = self.span(&call.id.to_string(), Some(agent), format!("chat {model}"), attributes);
        self.add(Span { kind: CLIENT, links, status, ..span }, agent, time);
        self.agents.insert(call.id, agent);
        let by_the_app = reply.tool_calls.iter().filter(|_| !self.run.driver().follows_a_pipeline());
        self.asked.extend(by_the_app.map(|request| (&*request.id, (call, request))));
    }
}
