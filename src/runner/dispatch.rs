//! Sends what the engine asks for to a model, a judge or a tool, and turns what comes back into events.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::caller::{CHOOSE_A_MODEL, Caller, Flight};
use super::toolbox::{Starting, Toolbox, Unready};
use super::{recorded, unless};
use crate::base::{Error, Result};
use crate::engine::{self, Engine, Exchange, Prompt};
use crate::handoff::Format;
use crate::mcp::{Returned, Server};
use crate::ops::Update;
use crate::ops::Watcher;
use crate::ops::Work;
use crate::pipeline::{Agent, Kind, Tool};
use crate::protocol;
use crate::session::{
    CallId, CallOutcome, Event, RecordedReply, Reply, ReplySource, Slot, Stop, ToolState, ToolStatus, ToolUse,
};

#[derive(Default)]
pub struct Dispatch {
    pub caller: Caller,
    toolbox: Toolbox,
    /// The version of the pipeline whose tools have all been found.
    surveyed: Option<usize>,
}

pub enum Departure {
    /// It needs no server.
    Log(Event),
    Stop(Slot, Stop),
    /// The event must be on disk first.
    Fly(Option<Event>, Box<Trip>),
    /// The same request is in flight, and its reply is worth waiting for.
    Wait(Slot),
}

/// Work that owns all that it needs, so that several can be under way.
pub enum Trip {
    Model(Flight),
    /// With whether the server has answered or failed.
    Start(Slot, Starting, bool),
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
    ended: Option<Result<Returned>>,
    latency: Duration,
}

/// What a trip leaves to be done.
#[derive(PartialEq, Eq)]
pub enum Sequel {
    /// It has its reply, or will be tried again.
    GoOn,
    /// It has failed for good, which the agent's `on_fail` is there for.
    Report,
    /// A judge has given no verdict.
    Hold,
    GiveUp,
}

fn fly(trip: Trip) -> Departure {
    Departure::Fly(None, Box::new(trip))
}

fn unready(slot: Slot, why: Unready) -> Departure {
    match why {
        Unready::Starting(starting) => fly(Trip::Start(slot, starting, false)),
        Unready::Failed(error) => Departure::Stop(slot, Stop { rule: Stop::TOOLS.into(), error }),
    }
}

impl Dispatch {
    pub fn start_over(&mut self) {
        self.caller.start_over();
        self.toolbox.start_over();
    }

    /// Starts the servers of every agent from this one on, so that a missing tool is found before anything is paid for.
    pub fn survey(&mut self, engine: Engine<'_>, slot: &Slot) -> Option<Departure> {
        let version = Some(engine.run.branch().setup.version);
        if self.surveyed == version || engine.run.replies().is_recording() {
            return None;
        }
        let lacking =
            engine.pipeline.reach([slot.turn_of().as_str()]).into_iter().find_map(|it| self.toolbox.offers(it).err());
        self.surveyed = version.filter(|_| lacking.is_none());
        lacking.map(|why| unready(slot.clone(), why))
    }

    pub fn ask(&mut self, engine: Engine<'_>, slot: Slot, prompt: Prompt) -> Result<Departure> {
        let agent = engine.pipeline.agent(&slot.agent)?;
        let offers = if engine.run.replies().is_recording() { Ok(Vec::new()) } else { self.toolbox.offers(agent) };
        Ok(match offers {
            Ok(offers) => {
                let flight = self.caller.begin(engine.run, agent, slot.clone(), prompt, &offers)?;
                flight.map_or(Departure::Wait(slot), |flight| fly(Trip::Model(flight)))
            }
            Err(why) => unready(slot, why),
        })
    }

    /// Whatever keeps a judge from being asked is its failure, and holds the handoff like any other.
    pub fn judge(&mut self, engine: Engine<'_>, slot: Slot) -> Departure {
        let is_paid = !engine.run.replies().is_recording();
        let affordable = engine.over_budget(&slot).filter(|_| is_paid).map_or(Ok(()), |stop| Err(stop.error));
        affordable.and_then(|()| self.ask(engine, slot.clone(), engine.judge_prompt(&slot)?)).unwrap_or_else(|error| {
            let unsent = Exchange::recorded(Reply { source: ReplySource::Own, ..Reply::default() }, Some(error));
            fly(Trip::Model(Flight::answered(slot, Prompt::default(), unsent)))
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
    ) -> Result<Departure> {
        let (run, agent) = (engine.run, engine.pipeline.agent(&slot.agent)?);
        let listed = agent.tools.named(&tool.name);
        let is_approved = run.branch().due_for(&slot).is_some_and(|due| due.tool.is_some());
        let mut known = recorded::result(recording, engine, &slot, &tool, may_run)
            .filter(|_| listed.is_some() && !is_approved)
            .map(|(recorded, exchange)| (recorded, None, exchange));
        if let Some((recorded, ..)) =
            known.take_if(|(it, ..)| [ToolStatus::Violation, ToolStatus::Refused].contains(&it.status))
        {
            // Today's pipeline decides whether it is still refused.
            tool = ToolUse { status: ToolStatus::Ok, ..recorded };
        }
        let known = known.or_else(|| reuse(engine, agent, &slot, &tool));
        let server =
            match listed.filter(|_| may_run && known.is_none()).map(|it| self.toolbox.server_for(it)).transpose() {
                Ok(server) => server,
                Err(why) => return Ok(unready(slot, why)),
            };
        let found = match server.as_ref().zip(listed).map(|(server, it)| server.tool(it.parts().1)).transpose() {
            Ok(found) => found,
            Err(error) => return Ok(unready(slot, Unready::Failed(error))),
        };
        tool.read_only = found.map_or(tool.read_only, |found| found.read_only);
        if let Some(event) = engine.own_result(agent, &slot, known.as_ref().map_or(&tool, |(known, ..)| known)) {
            return Ok(Departure::Log(event));
        } else if let Some((tool, reuses, exchange)) = known {
            return Ok(Departure::Log(engine::tool_call(run, slot, tool, reuses, exchange)));
        }
        let (Some(server), Some(found), Some(listed)) = (&server, found, listed) else {
            let error = Error::new(format!("the recording has no result for {}", tool.summary()));
            return Ok(unready(
                slot,
                Unready::Failed(error.hint(format!("No tool runs on a recording. {CHOOSE_A_MODEL}"))),
            ));
        };
        if let Some(why) = engine.reason_to_hold(agent, &slot, &tool, listed.approve || found.approve) {
            return Ok(Departure::Log(engine::tool_state(run, slot, tool, ToolState::Held(why))));
        }
        self.toolbox.note_call(&server.name);
        let started = engine::tool_state(run, slot.clone(), tool.clone(), ToolState::Started);
        let wants_json = matches!(agent.kind, Kind::Tool(_)) && agent.contract.format == Format::Json;
        let (listed, server) = (listed.clone(), server.clone());
        let trip = ToolRun { slot, tool, listed, server, wants_json, ended: None, latency: Duration::ZERO };
        Ok(Departure::Fly(Some(started), Box::new(Trip::Tool(Box::new(trip)))))
    }

    /// Gives the event that logs a call, however it ended, or else what follows from there being none.
    pub fn land(&mut self, engine: Engine<'_>, trip: Trip) -> Result<Event, Sequel> {
        match trip {
            Trip::Start(_, _, answered) => Err(if answered { Sequel::GoOn } else { Sequel::GiveUp }),
            Trip::Model(flight) => {
                let (slot, prompt, exchange) = self.caller.land(flight).ok_or(Sequel::GiveUp)?;
                Ok(engine.call(slot, &prompt, exchange))
            }
            Trip::Tool(run) => {
                let ToolRun { slot, mut tool, server, wants_json, ended, latency, .. } = *run;
                let mut reply = Reply { answers: tool.fingerprint(), ..Reply::default() };
                let outcome = match ended {
                    Some(Ok(Returned { text, structured, is_error })) => {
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
                let latency_ms = u64::try_from(latency.as_millis()).ok();
                let exchange = Exchange { outcome, latency_ms, ..Exchange::recorded(reply, None) };
                Ok(engine::tool_call(engine.run, slot, tool, None, exchange))
            }
        }
    }

    /// For an event that a departure or a landing gave.
    pub fn sequel(&self, engine: Engine<'_>, event: &Event) -> Sequel {
        let Event::Call(call) = event else { return Sequel::GoOn };
        let has_a_stand_in = || engine.pipeline.agent(&call.slot.agent).is_ok_and(|agent| agent.on_fail.is_some());
        match &call.outcome {
            CallOutcome::Cancelled => Sequel::GiveUp,
            CallOutcome::Failed(_) if self.caller.will_try_again(&call.slot) => Sequel::GoOn,
            _ if call.judged.as_ref().is_some_and(|judged| judged.check.is_pending()) => Sequel::Hold,
            CallOutcome::Done => Sequel::GoOn,
            CallOutcome::Failed(_) if has_a_stand_in() => Sequel::Report,
            CallOutcome::Failed(_) => Sequel::GiveUp,
        }
    }
}

type Known = (ToolUse, Option<CallId>, Exchange);

fn reuse(engine: Engine<'_>, agent: &Agent, slot: &Slot, wish: &ToolUse) -> Option<Known> {
    let call = engine.earlier_result(agent, slot, wish)?;
    let ToolUse { status, read_only, .. } = *call.tool.as_ref()?;
    let source = if call.reply.source == ReplySource::Live { ReplySource::Recorded } else { call.reply.source };
    let exchange = Exchange::recorded(Reply { source, ..call.reply.clone() }, None);
    Some((ToolUse { status, read_only, ..wish.clone() }, Some(call.id), exchange))
}

impl Trip {
    pub fn slot(&self) -> &Slot {
        match self {
            Self::Model(flight) => flight.slot(),
            Self::Start(slot, ..) => slot,
            Self::Tool(run) => &run.slot,
        }
    }

    /// To a model. It changes nothing, so it need not wait for a sync.
    pub fn is_a_request(&self) -> bool {
        matches!(self, Self::Model(flight) if flight.is_unsent())
    }

    /// What a watcher is told as it begins.
    pub fn notice(&self) -> Option<Update> {
        let work = match self {
            Self::Model(flight) => return flight.notice(),
            Self::Start(_, starting, _) => Work::Start(starting.name.clone()),
            Self::Tool(run) => Work::Tool(run.tool.clone()),
        };
        Some(Update::Calling { slot: self.slot().clone(), work, wait: Duration::ZERO })
    }

    pub async fn fly(self, watcher: Watcher, cancel: impl Future<Output = ()>) -> Self {
        match self {
            Self::Model(flight) => Self::Model(flight.fly(watcher, cancel).await),
            Self::Start(slot, starting, _) => {
                let answered = unless(cancel, starting.finish()).await.is_some();
                Self::Start(slot, starting, answered)
            }
            Self::Tool(run) => {
                let (arguments, started) = (protocol::parse_arguments(&run.tool.arguments), Instant::now());
                let call = async { run.server.call(run.listed.parts().1, arguments?, run.listed.timeout).await };
                let ended = unless(cancel, call).await;
                Self::Tool(Box::new(ToolRun { ended, latency: started.elapsed(), ..*run }))
            }
        }
    }
}
