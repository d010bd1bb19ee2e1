//! What every exchange shares with the others and with the operator: the session, the pace, and the breakpoints.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use axum::body::Bytes;
use axum::http::Uri;
use tokio::sync::watch;

use super::app::Ending;
use super::replay::{Recording, Work};
use super::request::RecentRequests;
use super::upstream::Upstreams;
use super::waiters::{PULSE, Waiters};
use crate::base::{Error, Result, files, text};
use crate::capture::slug;
use crate::engine::{self, Breakpoint, Hit};
use crate::findings::{self, Pending, Side};
use crate::handoff::{Check, Verdict};
use crate::ops::{AppSession, Drive, Pace, Reviews, Watcher};
use crate::protocol::Outline;
use crate::runner::Comparison;
use crate::session::{Action, Decision, Event, Exact, HandoffEvent, HandoffId, Output, Run};

/// What is no part of the session.
pub enum News {
    Notice(String),
    /// Whether it stops at each handoff from here on, and the breakpoint that has made it so.
    Pace(bool, Option<Hit>),
}

pub struct Hub {
    pub port: u16,
    /// Of the session.
    pub path: PathBuf,
    /// `None` in a replay that must call nothing.
    pub(super) upstreams: Option<Upstreams>,
    state: Mutex<State>,
    /// Wakes the exchanges that are held.
    pub(super) decided: watch::Sender<()>,
}

pub(super) struct State {
    pub session: AppSession,
    /// How many have come.
    pub requests: usize,
    pub recording: Option<Recording>,
    pub recent: RecentRequests,
    /// By the address and the body of their request.
    pub waiting: Vec<((Uri, Bytes), Arc<Waiters>)>,
    /// Of reasoning in replies that were edited, or whose request was.
    pub stale_signatures: HashSet<String>,
    pub listener: Arc<dyn Fn(News) + Send + Sync>,
    breakpoints: Vec<Breakpoint>,
    is_watched: bool,
    is_stepping: bool,
}

/// What becomes of a new handoff.
pub(super) enum Ruling<'a> {
    Pass,
    Stop(Option<Hit>),
    /// See [`State::repeat`].
    Repeat(&'a Work, bool),
}

impl State {
    /// Each holds on to its waiters until it ends.
    fn exchanges_under_way(&self) -> usize {
        self.waiting.iter().filter(|(_, waiters)| Arc::strong_count(waiters) > 1).count()
    }

    /// Whether a reply must be seen whole before any of it goes on.
    pub fn may_hold(&self, names: &[String], outline: Outline<'_>) -> bool {
        let has_contract = || names.iter().any(|name| self.session.checker.has_contract(name, outline));
        let can_fail = outline.tools().next().is_some() || outline.format().is_some();
        self.breakpoints.iter().any(|it| names.iter().any(|name| it.may_stop_after(name)))
            || self.is_watched && (self.is_stepping && can_fail || has_contract())
    }

    fn hit_by_a_fault(&self, pending: Pending<'_>, side: Side) -> Option<Hit> {
        let run = &self.session.writer.run;
        Breakpoint::hit_by_a_fault(&self.breakpoints, run.next_id(), || findings::fault_in(run, pending, side))
    }

    pub fn holds_request(&self, names: &[String], is_handed_over: bool, request: Pending<'_>) -> Ruling<'static> {
        let by_name = self.breakpoints.iter().find(|it| names.iter().any(|name| it.stops_before(name)));
        let hit = by_name.map(|it| it.hit(self.session.writer.run.next_id()));
        match hit.or_else(|| self.hit_by_a_fault(request, Side::Request)) {
            None if !self.is_stepping || !is_handed_over => Ruling::Pass,
            hit => Ruling::Stop(hit),
        }
    }

    pub fn holds_reply(
        &self,
        handoff: &HandoffEvent,
        names: &[String],
        call: Pending<'_>,
        outline: Outline<'_>,
    ) -> Ruling<'static> {
        let raw = call.call.map_or("", |call| &call.reply.text);
        let hit = Breakpoint::first_hit(&self.breakpoints, handoff, [names, &[]], |it| it.holds_alone(handoff, raw));
        let hit = hit.or_else(|| self.hit_by_a_fault(call, Side::Reply));
        let is_rejected = handoff.verdict == Verdict::Fail;
        let is_in_breach =
            is_rejected && self.is_watched && self.session.checker.has_contract(&handoff.slot.agent, outline);
        let stops = self.is_stepping && (is_rejected || !handoff.to.is_empty() || handoff.slot.replaces.is_some());
        if hit.is_some() || is_in_breach || stops { Ruling::Stop(hit) } else { Ruling::Pass }
    }

    /// Logs a handoff after `before`, with what becomes of it. With nobody watching, a stop is a hold for review. One
    /// that simply passes is on disk only after [`Hub::sync`].
    pub fn add(&mut self, before: Option<Event>, handoff: HandoffEvent, ruling: Ruling<'_>) -> Result<HandoffId> {
        let (id, run) = (handoff.id, &self.session.writer.run);
        let is_marked = handoff.slot.replaces.and_then(|old| run.find(old)).is_some_and(|(_, it)| it.hold.is_some());
        let decision = match &ruling {
            Ruling::Pass if !is_marked => Some(Decision::ruled(Action::Forward, None)),
            Ruling::Stop(Some(hit)) if !self.is_watched => Some(Decision::ruled(Action::Hold, Some(hit.words()))),
            _ => None,
        };
        let is_stopped = decision.is_none();
        let decision = decision.map(|decision| run.new_decision(id, decision));
        let events = before.into_iter().chain([handoff.into()]).chain(decision).collect();
        if matches!(ruling, Ruling::Pass) && !is_stopped {
            return self.session.writer.commit_unsynced(events).map(|()| id);
        }
        self.session.writer.commit(events)?;
        if let Ruling::Repeat(work, is_same) = ruling {
            self.repeat(id, work, is_same)?;
        } else if let (Ruling::Stop(Some(hit)), false) = (&ruling, self.is_watched) {
            let (words, file) = (hit.words(), files::quoted(self.session.writer.path()?));
            (self.listener)(News::Notice(format!(
                "{words}. The app waits for:\n  baton review approve {file} {id} [--payload FILE]"
            )));
        } else if is_stopped {
            self.is_stepping = true;
            (self.listener)(News::Pace(true, if let Ruling::Stop(hit) = ruling { hit } else { None }));
        }
        Ok(id)
    }
}

impl Hub {
    pub(super) fn new(
        session: AppSession,
        port: u16,
        upstreams: Option<Upstreams>,
        recording: Option<Recording>,
        breakpoints: Vec<Breakpoint>,
        is_watched: bool,
    ) -> Result<Self> {
        let path = session.writer.path()?.to_owned();
        let (requests, recent, waiting, stale_signatures) = Default::default();
        let (listener, is_stepping) = (Arc::new(drop), is_watched && breakpoints.is_empty());
        let state = State {
            session,
            requests,
            recording,
            recent,
            waiting,
            stale_signatures,
            listener,
            breakpoints,
            is_watched,
            is_stepping,
        };
        Ok(Self { port, upstreams, path, state: Mutex::new(state), decided: watch::Sender::new(()) })
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Changes the session, and lets the held exchanges look at it.
    fn change<T>(&self, change: impl FnOnce(&mut State) -> Result<T>) -> Result<T> {
        let result = change(&mut self.state());
        self.decided.send_replace(());
        result
    }

    pub(super) fn sync(&self) -> Result<()> {
        self.state().session.writer.flush()
    }

    /// First lets the other exchanges whose replies have come write theirs, so that one sync does for all.
    pub(super) async fn sync_together(&self) -> Result<()> {
        if self.state().exchanges_under_way() > 1 {
            tokio::task::yield_now().await;
        }
        self.sync()
    }

    pub(super) fn tell(&self, notice: String) {
        (self.state().listener)(News::Notice(notice));
    }

    pub fn watch(&self, watcher: Watcher, listener: impl Fn(News) + Send + Sync + 'static) {
        let mut state = self.state();
        (state.session.writer.watcher, state.listener) = (watcher, Arc::new(listener));
    }

    /// Lets go of the session.
    pub fn close(&self) {
        self.state().session.writer.close(Error::new("the proxy has ended"));
    }

    pub fn run(&self) -> Run {
        self.state().session.writer.run.clone()
    }

    /// Has something done to the session, and lets the held exchanges look at it.
    pub fn drive<T>(&self, work: impl FnOnce(&mut dyn Drive) -> Result<T>) -> Result<T> {
        self.change(|state| work(&mut state.session))
    }

    /// Logs the reviews that other processes send, for as long as it is awaited.
    pub(super) fn take_reviews(self: Arc<Self>) -> impl Future<Output = ()> {
        let mut reviews = Reviews::listen(&mut self.state().session.writer, Some(self.port));
        async move {
            while let Some(review) = reviews.next().await {
                review.answer(&mut self.state().session, false);
                self.decided.send_replace(());
            }
        }
    }

    pub fn breakpoints(&self) -> Vec<Breakpoint> {
        self.state().breakpoints.clone()
    }

    pub fn is_stepping(&self) -> bool {
        self.state().is_stepping
    }

    /// Where calls go, in a few words.
    pub fn source(&self) -> String {
        let live = self.upstreams.as_ref().map(|upstreams| upstreams.origins().join(", "));
        match (self.state().recording.is_some(), live) {
            (true, Some(live)) => format!("recorded replies, then {live}"),
            (_, live) => live.unwrap_or_else(|| "recorded replies".into()),
        }
    }

    pub fn set_breakpoints(&self, breakpoints: Vec<Breakpoint>) {
        self.state().breakpoints = breakpoints;
    }

    /// Continuing lets through all that is stopped and fit to go on.
    pub fn set_pace(&self, pace: Pace) -> Result<()> {
        self.change(|state| {
            state.is_stepping = pace != Pace::Continue;
            (state.listener)(News::Pace(state.is_stepping, None));
            let run = &state.session.writer.run;
            let goes_on = |id: &&HandoffId| !state.is_stepping && engine::allows(run, **id, Action::Forward).is_ok();
            let forward = |&id| run.new_decision(id, Decision::ruled(Action::Forward, None));
            let events: Vec<Event> = run.branch().open.iter().filter(goes_on).map(forward).collect();
            if events.is_empty() { Ok(()) } else { state.session.writer.commit(events) }
        })
    }

    /// Once the app has ended, gives the calls that it left behind a moment to notice, and to be logged.
    pub async fn settle(&self) {
        let deadline = Instant::now() + 2 * PULSE;
        while self.state().exchanges_under_way() > 0 && Instant::now() < deadline {
            tokio::time::sleep(PULSE / 40).await;
        }
    }

    /// Logs the end of the run, and gives why a replay has failed, if it has. `None` is a proxy that had no command.
    pub fn end(&self, ending: Option<Ending>) -> Result<Vec<String>> {
        let objections = self.objections();
        let mut state = self.state();
        let run = &state.session.writer.run;
        let mut faults =
            state.recording.as_ref().map(|recording| recording.faults(run)).transpose()?.unwrap_or_default();
        faults.extend(objections);
        let last = run.history().rfind(|(it, standing)| standing.is_forwarded() && it.answer.is_some());
        let output = match ending.filter(|ending| ending.code != 0) {
            _ if !faults.is_empty() => Output::Error(Error::new("the replay has failed")),
            Some(ending) => Output::Error(Error::new(ending.words)),
            None => Output::Value(Exact(last.and_then(|(handoff, _)| handoff.value()).unwrap_or_default())),
        };
        let branch = run.branch().id;
        state.session.writer.commit(vec![Event::Output { branch, output }]).map(|()| faults)
    }

    /// In a replay, each contract that is broken by what went to the app, or that has checked nothing.
    fn objections(&self) -> Vec<String> {
        let (mut objections, state) = (Vec::new(), self.state());
        let (run, Some(recording)) = (&state.session.writer.run, &state.recording) else { return objections };
        if run.start.contracts.is_none() || !recording.is_a_test() {
            return objections;
        }
        for (handoff, standing) in run.history().filter(|(_, standing)| standing.is_forwarded()) {
            let is_excused = |name: &String| standing.decisions.iter().any(|decision| decision.excuses.contains(name));
            let failures = handoff.failures().filter(|check| !is_excused(&check.name));
            let words =
                |check: &Check| format!("{} {}: the check `{}` fails", handoff.id, handoff.slot.agent, check.name);
            objections.extend(failures.map(words));
        }
        if !recording.has_refused {
            drop(state);
            objections.extend(self.unused_names());
        }
        objections
    }

    /// How a replay compares with its recording, once the app has ended.
    pub fn comparison(&self, ending: Ending) -> Result<Comparison> {
        let objections = self.objections();
        let recording = self.state().recording.take().ok_or_else(|| Error::new("there is no recording"))?;
        self.end(Some(ending.clone()))?;
        recording.comparison(self.run(), (ending.code != 0).then_some(ending.words), objections)
    }

    /// The agents and tools that contracts and breakpoints name, and that the app never had.
    pub fn unused_names(&self) -> Vec<String> {
        let state = self.state();
        let (run, lists) = (&state.session.writer.run, &state.session.checker.checklists);
        let shown = BTreeSet::from_iter(run.by_agent.iter().map(|(agent, _)| agent.as_str()));
        let mut agents = shown.clone();
        agents.extend(state.session.writer.graph.names().chain(run.handoffs.values().map(|it| run.logged_agent(it))));
        agents.extend(run.handoffs.values().flat_map(|handoff| &handoff.to).map(String::as_str));
        let tools = run.calls.values().flat_map(|call| &call.reply.tool_calls).map(|it| it.name.as_str()).collect();
        let unused = |what: &str, name: &str, [seen, shown]: [&BTreeSet<&str>; 2]| {
            let hint = if shown.is_empty() { String::new() } else { text::suggest(name, shown.iter().copied()) };
            seen.iter().all(|it| slug(it) != slug(name)).then(|| format!("The {what} `{name}` was never used. {hint}"))
        };
        let of_agents = lists.agents.iter().map(|it| unused("contract of the agent", &it.name, [&agents, &shown]));
        let of_tools = lists.tools.iter().map(|it| unused("contract of the tool", &it.name, [&tools, &tools]));
        let breakpoints = state.breakpoints.iter().map(|it| unused("breakpoint on", it.agent()?, [&agents, &shown]));
        of_agents.chain(of_tools).chain(breakpoints).flatten().collect()
    }
}
