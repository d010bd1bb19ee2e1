//! Sends what the engine asks for to a model, a judge or a tool, and turns what comes back into events.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::caller::{Caller, ModelCall};
use super::recorded::{self, CHOOSE_A_MODEL};
use super::toolbox::{NotReady, Starting, Toolbox};
use crate::base::{Error, Result};
use crate::engine::{self, Engine, Prompt};
use crate::handoff::Format;
use crate::mcp::{Server, ToolOutput};
use crate::ops::{Update, Watcher, Work, ms_since};
use crate::pipeline::{Agent, Kind, Tool};
use crate::protocol;
use crate::session::{
    CallEvent, CallOutcome, Event, RecordedReply, Reply, ReplySource, Slot, Stop, ToolState, ToolStatus, ToolUse,
};

#[derive(Default)]
pub struct Dispatch {
    pub caller: Caller,
    toolbox: Toolbox,
    /// The version of the pipeline whose tools have all been found.
    checked_version: Option<usize>,
}

pub enum NextAction {
    /// It needs no server.
    Log(Event),
    Stop(Slot, Stop),
    /// The event must be on disk first.
    Start(Option<Event>, Box<Task>),
    /// The same request is in flight, and its reply is worth waiting for.
    Wait(Slot),
}

/// Work that owns all that it needs, so that several can be under way.
pub enum Task {
    Model(ModelCall),
    /// With whether the server has answered or failed.
    StartServer(Slot, Starting, bool),
    Tool(Box<ToolRun>),
}

pub struct ToolRun {
    slot: Slot,
    tool: ToolUse,
    listed: Tool,
    server: Arc<Server>,
    /// Whether its result is to be a JSON payload.
    wants_json: bool,
    /// `None` where it was cancelled.
    ended: Option<Result<ToolOutput>>,
    latency_ms: Option<u64>,
}

/// What a task leaves to be done.
#[derive(PartialEq, Eq)]
pub enum AfterCall {
    /// It has its reply, or will be tried again.
    GoOn,
    /// It has failed for good, which the agent's `on_fail` is there for.
    Report,
    /// A judge has given no verdict.
    Hold,
    GiveUp,
}

fn start(task: Task) -> NextAction {
    NextAction::Start(None, Box::new(task))
}

fn not_ready(slot: Slot, why: NotReady) -> NextAction {
    match why {
        NotReady::Starting(starting) => start(Task::StartServer(slot, starting, false)),
        NotReady::Failed(error) => no_tools(slot, error),
    }
}

fn no_tools(slot: Slot, error: Error) -> NextAction {
    NextAction::Stop(slot, Stop { rule: Stop::TOOLS.into(), error })
}

impl Dispatch {
    pub fn start_over(&mut self) {
        self.caller.start_over();
        self.toolbox.start_over();
    }

    /// Starts the servers of every agent from this one on, so that a missing tool is found before anything is paid for.
    pub fn check_tools(&mut self, engine: Engine<'_>, slot: &Slot) -> Option<NextAction> {
        let version = Some(engine.run.branch().setup.version);
        if self.checked_version == version || engine.run.replies().is_recording() {
            return None;
        }
        let lacking =
            engine.pipeline.reach([slot.turn_of().as_str()]).into_iter().find_map(|it| self.toolbox.offers(it).err());
        self.checked_version = version.filter(|_| lacking.is_none());
        lacking.map(|why| not_ready(slot.clone(), why))
    }

    pub fn ask(&mut self, engine: Engine<'_>, slot: Slot, prompt: Prompt) -> Result<NextAction> {
        let agent = engine.pipeline.agent(&slot.agent)?;
        let offers = if engine.run.replies().is_recording() { Ok(Vec::new()) } else { self.toolbox.offers(agent) };
        Ok(match offers {
            Ok(offers) => {
                let call = self.caller.begin(engine.run, agent, slot.clone(), prompt, &offers)?;
                call.map_or(NextAction::Wait(slot), |call| start(Task::Model(call)))
            }
            Err(why) => not_ready(slot, why),
        })
    }

    /// Whatever keeps a judge from being asked is its failure, and holds the handoff like any other.
    pub fn judge(&mut self, engine: Engine<'_>, slot: Slot) -> NextAction {
        let is_paid = !engine.run.replies().is_recording();
        let affordable = engine.over_budget(&slot).filter(|_| is_paid).map_or(Ok(()), |stop| Err(stop.error));
        affordable.and_then(|()| self.ask(engine, slot.clone(), engine.judge_prompt(&slot)?)).unwrap_or_else(|error| {
            let unsent = CallEvent::recorded(Reply { source: ReplySource::Own, ..Reply::default() }, Some(error));
            start(Task::Model(ModelCall::answered(slot, Prompt::default(), unsent)))
        })
    }

    /// A result from `recording` or from earlier in the run goes before the tool, which is run only if it `may_run`.
    pub fn tool(
        &mut self,
        engine: Engine<'_>,
        slot: Slot,
        mut tool: ToolUse,
        recording: &[RecordedReply],
        may_run: bool,
    ) -> Result<NextAction> {
        let (run, agent) = (engine.run, engine.pipeline.agent(&slot.agent)?);
        let listed = agent.tools.named(&tool.name);
        let is_approved = run.branch().due_for(&slot).is_some_and(|due| due.tool.is_some());
        let mut known =
            recorded::result(recording, engine, &slot, &tool, may_run).filter(|_| listed.is_some() && !is_approved);
        if let Some((recorded, _)) =
            known.take_if(|(it, _)| matches!(it.status, ToolStatus::Violation | ToolStatus::Refused))
        {
            // Today's pipeline decides whether it is still refused.
            tool = ToolUse { status: ToolStatus::Ok, ..recorded };
        }
        let known = known.or_else(|| reuse(engine, agent, &slot, &tool));
        let server =
            match listed.filter(|_| may_run && known.is_none()).map(|it| self.toolbox.server_for(it)).transpose() {
                Ok(server) => server,
                Err(why) => return Ok(not_ready(slot, why)),
            };
        let found = match server.as_ref().zip(listed).map(|(server, it)| server.tool(it.parts().1)).transpose() {
            Ok(found) => found,
            Err(error) => return Ok(no_tools(slot, error)),
        };
        tool.read_only = found.map_or(tool.read_only, |found| found.read_only);
        if let Some(event) = engine.own_result(agent, &slot, known.as_ref().map_or(&tool, |(known, _)| known)) {
            return Ok(NextAction::Log(event));
        } else if let Some((tool, exchange)) = known {
            return Ok(NextAction::Log(engine::tool_call(run, slot, tool, exchange)));
        }
        let (Some(server), Some(found), Some(listed)) = (&server, found, listed) else {
            let error = Error::new(format!("the recording has no result for {}", tool.summary()));
            return Ok(no_tools(slot, error.hint(format!("No tool runs on a recording. {CHOOSE_A_MODEL}"))));
        };
        if let Some(why) = engine.reason_to_hold(agent, &slot, &tool, listed.approve || found.approve) {
            return Ok(NextAction::Log(engine::tool_state(run, slot, tool, ToolState::Held(why))));
        }
        self.toolbox.note_call(&server.name);
        let started = engine::tool_state(run, slot.clone(), tool.clone(), ToolState::Started);
        let wants_json = matches!(agent.kind, Kind::Tool(_)) && agent.contract.format == Format::Json;
        let (listed, server) = (listed.clone(), server.clone());
        let task = ToolRun { slot, tool, listed, server, wants_json, ended: None, latency_ms: None };
        Ok(NextAction::Start(Some(started), Box::new(Task::Tool(Box::new(task)))))
    }

    /// Gives the event that logs a call, however it ended, or else what follows from there being none.
    pub fn finish(&mut self, engine: Engine<'_>, task: Task) -> Result<Event, AfterCall> {
        match task {
            Task::StartServer(_, _, answered) => Err(if answered { AfterCall::GoOn } else { AfterCall::GiveUp }),
            Task::Model(call) => {
                let (slot, prompt, exchange) = self.caller.finish(call).ok_or(AfterCall::GiveUp)?;
                Ok(engine.call(slot, &prompt, exchange))
            }
            Task::Tool(run) => {
                let ToolRun { slot, mut tool, server, wants_json, ended, latency_ms, .. } = *run;
                let mut reply = Reply { answers: tool.fingerprint(), ..Reply::default() };
                let outcome = match ended {
                    Some(Ok(ToolOutput { text, structured, is_error })) => {
                        tool.status = if is_error { ToolStatus::Error } else { ToolStatus::Ok };
                        reply.text = structured.filter(|_| wants_json && !is_error).unwrap_or(text).into();
                        CallOutcome::Done
                    }
                    Some(Err(error)) => CallOutcome::Failed(error),
                    None => CallOutcome::Cancelled,
                };
                if outcome != CallOutcome::Done {
                    self.toolbox.discard(&server.name);
                }
                let exchange = CallEvent { reply, outcome, latency_ms, ..CallEvent::default() };
                Ok(engine::tool_call(engine.run, slot, tool, exchange))
            }
        }
    }

    /// For an event that needed no server, or that a finished task gave.
    pub fn after_call(&self, engine: Engine<'_>, event: &Event) -> AfterCall {
        let Event::Call(call) = event else { return AfterCall::GoOn };
        let has_a_stand_in = || engine.pipeline.agent(&call.slot.agent).is_ok_and(|agent| agent.on_fail.is_some());
        match &call.outcome {
            CallOutcome::Cancelled => AfterCall::GiveUp,
            CallOutcome::Failed(_) if self.caller.will_try_again(&call.slot) => AfterCall::GoOn,
            _ if call.judged.as_ref().is_some_and(|judged| judged.check.is_pending()) => AfterCall::Hold,
            CallOutcome::Done => AfterCall::GoOn,
            CallOutcome::Failed(_) if has_a_stand_in() => AfterCall::Report,
            CallOutcome::Failed(_) => AfterCall::GiveUp,
        }
    }
}

fn reuse(engine: Engine<'_>, agent: &Agent, slot: &Slot, wanted: &ToolUse) -> Option<(ToolUse, CallEvent)> {
    let call = engine.earlier_result(agent, slot, wanted)?;
    let ToolUse { status, read_only, .. } = *call.tool.as_ref()?;
    let source = if call.reply.source == ReplySource::Live { ReplySource::Recorded } else { call.reply.source };
    let exchange = CallEvent::recorded(Reply { source, ..call.reply.clone() }, None);
    Some((ToolUse { status, read_only, ..wanted.clone() }, CallEvent { reuses: Some(call.id), ..exchange }))
}

impl Task {
    pub fn slot(&self) -> &Slot {
        match self {
            Self::Model(call) => call.slot(),
            Self::StartServer(slot, ..) => slot,
            Self::Tool(run) => &run.slot,
        }
    }

    /// To a model. It changes nothing, so it need not wait for a sync.
    pub fn is_a_request(&self) -> bool {
        matches!(self, Self::Model(call) if call.is_unsent())
    }

    /// What a watcher is told as it begins.
    pub fn notice(&self) -> Option<Update> {
        let work = match self {
            Self::Model(call) => return call.notice(),
            Self::StartServer(_, starting, _) => Work::Start(starting.name.clone()),
            Self::Tool(run) => Work::Tool(run.tool.clone()),
        };
        Some(Update::Calling { slot: self.slot().clone(), work, wait: Duration::ZERO })
    }

    pub async fn run(self, watcher: Watcher, cancel: impl Future<Output = ()>) -> Self {
        match self {
            Self::Model(call) => Self::Model(call.run(watcher, cancel).await),
            Self::StartServer(slot, starting, _) => {
                let answered = unless(cancel, starting.finish()).await.is_some();
                Self::StartServer(slot, starting, answered)
            }
            Self::Tool(run) => {
                let (arguments, started) = (protocol::parse_arguments(&run.tool.arguments), Instant::now());
                let call = async { run.server.call(run.listed.parts().1, arguments?, run.listed.timeout).await };
                let ended = unless(cancel, call).await;
                Self::Tool(Box::new(ToolRun { ended, latency_ms: ms_since(started), ..*run }))
            }
        }
    }
}

/// `None` where `cancel` comes first.
async fn unless<T>(cancel: impl Future<Output = ()>, work: impl Future<Output = T>) -> Option<T> {
    tokio::select! {
        biased;
        () = cancel => None,
        result = work => Some(result),
    }
}
