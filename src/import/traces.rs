//! Finds the model calls among spans: each once, under its agent, and in its run. Spans may come in any order, and
//! only what is needed of each is kept.

use std::collections::{BTreeMap, HashMap};

use super::call::{ModelCall, Recorded, Tools};
use super::dialects;
use super::messages::Shared;
use super::span::{Log, Span};
use super::span_call::{self, ToolRun};
use crate::session::NotCaptured;

/// Spans that are each other's parents have no root.
const DEEPEST: usize = 200;
/// A double is looked for among so many calls that began just before, and a trace's run among so many runs.
const NEIGHBOURS: usize = 64;
/// A trace that begins later than this after another has ended is no part of its run, in microseconds.
const LONGEST_PAUSE: i64 = 300_000_000;
const SESSION_IDS: [&str; 3] = ["gen_ai.conversation.id", "session.id", "langfuse.session.id"];

/// The ids of a trace and of a span in it.
type Key = (String, String);

struct Node {
    parent: String,
    name: String,
    start: i64,
    agent: Option<String>,
    workflow: Option<String>,
    session: Option<String>,
    error: Option<String>,
    kind: Kind,
}

enum Kind {
    /// With its span, where log records may have the content that it lacks.
    Call(Box<ModelCall>, Option<Box<Span>>),
    /// Agent Framework lists the tools here.
    Agent(Tools),
    Tool(Option<Box<ToolRun>>),
    Other,
}

#[derive(Default)]
pub struct Traces {
    /// A request that was sent again has the same spans.
    nodes: BTreeMap<Key, Node>,
    logs: HashMap<Key, Vec<Log>>,
    shared: Shared,
}

struct Found<'a> {
    key: &'a Key,
    node: &'a Node,
    call: ModelCall,
    session: Option<&'a str>,
    /// The ids of the nearest.
    ancestors: Vec<&'a str>,
}

impl Traces {
    pub fn add(&mut self, span: Span) {
        let key = (span.trace.clone(), span.id.clone());
        let mut node = Node {
            parent: span.parent.clone(),
            name: span.name.clone(),
            start: span.start,
            agent: dialects::agent(&span),
            workflow: span.text(&["gen_ai.workflow.name"]).map(String::from),
            session: span.text(&SESSION_IDS).map(String::from),
            error: span.cause_of_failure(),
            kind: Kind::Other,
        };
        if dialects::is_a_call(&span) {
            let call = Box::new(span_call::call(&span, &mut self.shared));
            let is_lacking = !call.is_captured();
            node.kind = Kind::Call(call, is_lacking.then(|| span.into()));
        } else if dialects::is_of_kind(&span, ["execute_tool", "tool"]) {
            node.kind = Kind::Tool(span_call::tool_run(&span).map(Box::new));
        } else if dialects::is_of_kind(&span, ["invoke_agent", "agent"]) {
            node.kind = Kind::Agent(self.shared.tools(span.get(&["gen_ai.tool.definitions"])));
        }
        self.nodes.insert(key, node);
    }

    /// An app's other logs are not kept.
    pub fn add_log(&mut self, mut log: Log) {
        if let Some(name) = log.attributes.get("event.name").and_then(|name| name.as_str()) {
            log.name = name.to_owned();
        }
        if log.name.starts_with("gen_ai.") {
            self.logs.entry((log.trace.clone(), log.span.clone())).or_default().push(log);
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.nodes.extend(other.nodes);
        other.logs.into_iter().for_each(|(key, logs)| self.logs.entry(key).or_default().extend(logs));
    }

    /// Of its spans, and of the spans that it has log records for.
    pub fn counts(&self) -> (usize, usize) {
        (self.nodes.len(), self.logs.len())
    }

    /// A span, and then its ancestors.
    fn line<'a>(&'a self, (trace, _): &'a Key, node: &'a Node) -> impl Iterator<Item = &'a Node> {
        let parent = |node: &&Node| self.nodes.get(&(trace.clone(), node.parent.clone()));
        std::iter::successors(Some(node), parent).take(DEEPEST)
    }

    /// The earliest first.
    pub fn runs(&self) -> Vec<Recorded> {
        let (mut first_work, mut shared) = (HashMap::<(&str, &str), i64>::new(), Shared::default());
        for ((trace, _), node) in self.nodes.iter().filter(|(_, it)| matches!(it.kind, Kind::Agent(_) | Kind::Tool(_)))
        {
            let start = first_work.entry((trace, &node.parent)).or_insert(node.start);
            *start = node.start.min(*start);
        }
        let mut calls = Vec::from_iter(self.nodes.iter().filter_map(|(key, node)| {
            let mut found = self.call_in(key, node, &mut shared)?;
            // Some tracers keep a call's span open while all that follows from it runs.
            if let Some(((start, end), work)) = found.call.time.as_mut().zip(first_work.get(&(&*key.0, &*key.1))) {
                *end = (*work).clamp(*start, *end);
            }
            Some(found)
        }));
        calls.sort_by_key(|found| found.call.time);
        let (mut runs, places) = joined(without_doubles(calls));
        self.add_tool_results(&mut runs, &places);
        self.add_endings(&mut runs, &places);
        runs
    }

    fn call_in<'a>(&'a self, key: &'a Key, node: &'a Node, shared: &mut Shared) -> Option<Found<'a>> {
        let Kind::Call(call, span) = &node.kind else { return None };
        let mut call = match span.as_ref().zip(self.logs.get(key)) {
            Some((span, logs)) => span_call::call(&span.with_logs(logs), shared),
            None => ModelCall::clone(call),
        };
        let line = Vec::from_iter(self.line(key, node));
        let work = line.iter().map(|node| &node.kind).find(|kind| matches!(kind, Kind::Agent(_) | Kind::Tool(_)));
        if let Some(Kind::Agent(Some(tools))) = work.filter(|_| call.tools.is_none()) {
            call.tools = Some(tools.clone());
            call.not_captured.retain(|part| *part != NotCaptured::Tools);
        }
        call.agent = line.iter().find_map(|node| node.agent.clone());
        let ancestors = line.iter().take(4).map(|node| &*node.parent).collect();
        Some(Found { key, node, call, ancestors, session: line.iter().rev().find_map(|node| node.session.as_deref()) })
    }

    /// Each goes to the latest call before it that asked for it.
    fn add_tool_results(&self, runs: &mut [Recorded], places: &HashMap<&str, usize>) {
        for ((trace, _), node) in &self.nodes {
            let (Kind::Tool(Some(tool)), Some(place)) = (&node.kind, places.get(&**trace)) else { continue };
            let calls = &mut runs[*place].calls;
            let before = calls.partition_point(|call| call.time.is_none_or(|(start, _)| start <= node.start));
            let asked = calls[..before].iter_mut().rev().take(NEIGHBOURS).find_map(|call| {
                let mut open =
                    call.answer.tool_calls.iter().enumerate().filter(|(at, _)| !call.results.contains_key(at));
                let (index, _) =
                    open.find(|(_, it)| it.name == tool.name && tool.id.as_ref().is_none_or(|id| *id == it.id))?;
                Some((call, index))
            });
            asked.into_iter().for_each(|(call, index)| _ = call.results.insert(index, tool.result.clone()));
        }
    }

    /// A run has failed where the root of its last trace has. The deepest span that failed with it has the cause.
    fn add_endings(&self, runs: &mut [Recorded], places: &HashMap<&str, usize>) {
        let mut deepest = vec![0; runs.len()];
        for (key, node) in self.nodes.iter().filter(|(_, node)| node.error.is_some() || node.workflow.is_some()) {
            let Some(&place) = places.get(&*key.0) else { continue };
            let (run, line) = (&mut runs[place], Vec::from_iter(self.line(key, node)));
            run.name = run.name.take().or_else(|| node.workflow.clone().filter(|_| node.parent.is_empty()));
            let is_the_last = run.calls.last().is_some_and(|call| call.key.starts_with(&key.0));
            let ends_it =
                line.iter().all(|it| it.error.is_some()) && line.last().is_some_and(|it| it.parent.is_empty());
            if is_the_last && ends_it && line.len() > deepest[place] {
                (deepest[place], run.error) = (line.len(), node.error.clone());
            }
        }
    }
}

/// Two libraries may each trace one call. They are known by its id, or by its content and its time. One call inside
/// another is not enough, since some tracers put the later calls there.
fn is_a_double(one: &Found<'_>, other: &Found<'_>) -> bool {
    let (calls, times) = ([&one.call, &other.call], one.call.time.zip(other.call.time));
    let has_the_same_id = one.call.reply_id.as_ref().zip(other.call.reply_id.as_ref()).map(|(one, other)| one == other);
    let overlap = times.is_some_and(|(one, other)| one.0 <= other.1 && other.0 <= one.1);
    if !overlap || has_the_same_id == Some(false) || calls.iter().all(|call| call.senders.is_some()) {
        return false;
    }
    let is_nested = one.ancestors.contains(&&*other.key.1) || other.ancestors.contains(&&*one.key.1);
    let [tokens, their_tokens] = calls.map(|call| call.answer.usage.input_tokens);
    let is_empty = calls.iter().any(|call| !call.has_said_something());
    if is_nested && (has_the_same_id.is_some() || is_empty || tokens.is_some() && tokens == their_tokens) {
        return true;
    }
    let [content, their_content] = calls.map(|call| {
        let names = Vec::from_iter(call.answer.tool_calls.iter().map(|it| &it.name));
        // A reply names the model with its date.
        let model = call.model.rsplit('/').next().unwrap_or_default().split("-20").next();
        (&call.answer.text, names, model, call.messages.last().map(|message| (message.role, &message.text)))
    });
    // One library gives all its calls one name, and two of those may well be alike.
    (is_nested || one.node.name != other.node.name)
        && (has_the_same_id.is_some() || !is_empty && content == their_content)
}

/// The copy with content and an agent stays, and takes what it lacks from the other.
fn without_doubles(calls: Vec<Found<'_>>) -> Vec<Found<'_>> {
    let mut kept = Vec::<Found<'_>>::new();
    for mut found in calls {
        let Some(first) = kept.iter_mut().rev().take(NEIGHBOURS).find(|other| is_a_double(other, &found)) else {
            kept.push(found);
            continue;
        };
        let worth = |it: &Found<'_>| (it.call.is_captured(), it.call.agent.is_some());
        if worth(&found) > worth(first) {
            std::mem::swap(first, &mut found);
        }
        first.call.agent = first.call.agent.take().or(found.call.agent);
        if first.call.answer.usage.input_tokens.is_none() {
            first.call.answer.usage = found.call.answer.usage;
        }
    }
    kept
}

/// A trace goes on from a run whose session it has, or whose last words are in its first prompt. Also gives the place
/// of each trace's run.
fn joined(calls: Vec<Found<'_>>) -> (Vec<Recorded>, HashMap<&str, usize>) {
    let (mut runs, mut by_trace, mut by_session) = (Vec::<Recorded>::new(), HashMap::new(), HashMap::new());
    for Found { key: (trace, _), node, call, session, .. } in calls {
        let goes_on_from = |run: &Recorded| {
            // The clocks of two processes may differ a little.
            let pause = |last: &ModelCall| Some(node.start.saturating_sub(last.time?.1).saturating_add(1000));
            let is_just_before = |last: &&ModelCall| pause(last).is_some_and(|it| (0..LONGEST_PAUSE).contains(&it));
            run.calls.iter().rev().take(4).filter(is_just_before).any(|last| has_the_reply_of(&call, last))
        };
        let known = by_trace.get(&**trace).or_else(|| by_session.get(session?)).copied();
        let quoted = || (0..runs.len()).rev().take(NEIGHBOURS).find(|index| goes_on_from(&runs[*index]));
        let index = known.or_else(quoted).unwrap_or(runs.len());
        runs.extend((index == runs.len()).then(|| Recorded { id: trace.clone(), ..Recorded::default() }));
        by_trace.insert(&**trace, index);
        by_session.extend(session.map(|session| (session, index)));
        runs[index].calls.push(call);
    }
    (runs, by_trace)
}

/// Words that the earlier call was itself given show nothing.
fn has_the_reply_of(call: &ModelCall, earlier: &ModelCall) -> bool {
    let said = earlier.answer.text.trim().lines().find(|line| line.len() >= 24);
    let ids = || earlier.answer.tool_calls.iter().map(|call| &call.id).filter(|id| id.len() > "call_99".len());
    let is_in = |call: &ModelCall| {
        call.messages.iter().rev().take(16).any(|message| {
            let has_its_call = message.tool_calls.iter().any(|it| ids().any(|id| *id == it.id));
            has_its_call || said.is_some_and(|said| message.text.contains(said))
        })
    };
    is_in(call) && !is_in(earlier)
}
