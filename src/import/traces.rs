//! Finds the model calls among spans: each once, under its agent, and in its run. Spans may come in any order, and
//! only what is needed of each is kept.

use std::collections::{BTreeMap, HashMap};

use super::call::{ModelCall, Recorded, Tools};
use super::dialects;
use super::doubles::{Found, without_doubles};
use super::prompts::Shared;
use super::span::{Log, Span};
use super::span_call::{self, ToolRun};
use crate::session::NotCaptured;

/// Spans that are each other's parents have no root.
const DEEPEST: usize = 200;
/// A trace's run is looked for among so many runs that began just before, and a tool's call among so many calls.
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
        Some(Found {
            call,
            trace: &key.0,
            id: &key.1,
            name: &node.name,
            ancestors,
            session: line.iter().rev().find_map(|node| node.session.as_deref()),
        })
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

    /// A run has failed where its root has, or an agent that its last call is in. The deepest span that failed with
    /// that has the cause.
    fn add_endings(&self, runs: &mut [Recorded], places: &HashMap<&str, usize>) {
        let mut deepest = vec![0; runs.len()];
        for (key, node) in self.nodes.iter().filter(|(_, node)| node.error.is_some() || node.workflow.is_some()) {
            let Some(&place) = places.get(&*key.0) else { continue };
            let run = &mut runs[place];
            run.name = run.name.take().or_else(|| node.workflow.clone().filter(|_| node.parent.is_empty()));
            let last = run.calls.last().and_then(|call| call.key.strip_prefix(&key.0)?.strip_prefix('/'));
            let Some(last) = last.and_then(|id| self.nodes.get(&(key.0.clone(), id.to_owned()))) else { continue };
            let (line, around) = (Vec::from_iter(self.line(key, node)), Vec::from_iter(self.line(key, last)));
            let is_around = |node: &Node| around.iter().any(|it| std::ptr::eq(*it, node));
            let mut failed = line.iter().take_while(|it| it.error.is_some());
            let ends_it = failed.any(|it| is_around(it) && (it.parent.is_empty() || matches!(it.kind, Kind::Agent(_))));
            if ends_it && (is_around(node) || node.start >= last.start) && line.len() > deepest[place] {
                (deepest[place], run.error) = (line.len(), node.error.clone());
            }
        }
    }
}

/// A trace goes on from a run whose session it has, or whose last words are in its first prompt. Also gives the place
/// of each trace's run.
fn joined(calls: Vec<Found<'_>>) -> (Vec<Recorded>, HashMap<&str, usize>) {
    let (mut runs, mut by_trace, mut by_session) = (Vec::<Recorded>::new(), HashMap::new(), HashMap::new());
    for Found { trace, call, session, .. } in calls {
        let goes_on_from = |run: &Recorded| {
            // The clocks of two processes may differ a little.
            let pause = |last: &ModelCall| Some(call.time?.0.saturating_sub(last.time?.1).saturating_add(1000));
            let is_just_before = |last: &&ModelCall| pause(last).is_some_and(|it| (0..LONGEST_PAUSE).contains(&it));
            run.calls.iter().rev().take(4).filter(is_just_before).any(|last| has_the_reply_of(&call, last))
        };
        let known = by_trace.get(trace).or_else(|| by_session.get(session?)).copied();
        let quoted = || (0..runs.len()).rev().take(NEIGHBOURS).find(|index| goes_on_from(&runs[*index]));
        let index = known.or_else(quoted).unwrap_or(runs.len());
        runs.extend((index == runs.len()).then(|| Recorded { id: trace.to_owned(), ..Recorded::default() }));
        by_trace.insert(trace, index);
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
