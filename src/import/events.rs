//! The events of a session that has an imported run: a handoff for each call, in the order of finishing.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;

use super::call::{Exported, KEPT_RESULT, ModelCall, Recorded};
use crate::base::{Error, Result, secrets, text};
use crate::capture::{AppReply, Checker, Verdicts, slug};
use crate::handoff::Check;
use crate::protocol::Outline;
use crate::provider::PriceList;
use crate::session::{
    Action, CallEvent, Caller, Decision, Driver, Event, Exact, HandoffEvent, HandoffId, Imported, Link, NotCaptured,
    Output, Prompts, Reply, ReplySource, Run, SentRequest, Slot, Start,
};

thread_local! {
    /// The runs of a file mostly have the same schemas, which are slow to compile.
    static CHECKER: Checker = Checker::new(Default::default());
}

/// With the run that they amount to, which has not ended. Each of several runs is a conversation of it.
pub fn events(runs: &[Recorded], name: &str, mut about: Imported) -> Result<(Run, Vec<Event>)> {
    let mut calls =
        Vec::from_iter((1..).zip(runs).flat_map(|(number, run)| run.calls.iter().map(move |it| (it, number))));
    if calls.iter().all(|(call, _)| call.time.is_some()) {
        // A sub-agent may start, and even end, while the reply that has started it is still being written.
        calls.sort_by_key(|(call, _)| call.time.map(|(start, _)| start));
        let mut ends = HashMap::<&str, i64>::new();
        for (call, _) in &calls {
            let of_senders = call.senders.iter().flatten().filter_map(|(key, _)| ends.get(key.as_str()).copied());
            ends.insert(&call.key, of_senders.chain(call.time.map(|(_, end)| end)).max().unwrap_or(0));
        }
        calls.sort_by_key(|(call, _)| ends.get(call.key.as_str()).copied());
    }
    let remedies = Vec::from_iter(calls.iter().filter_map(|(call, _)| call.remedy));
    if !remedies.is_empty() {
        let (lacking, all) = (remedies.len(), text::count(calls.len(), "call"));
        let remedies = text::join(BTreeSet::from_iter(remedies.iter()), " ");
        about.notes.push(format!("The content of {lacking} of {all} was not captured, or not all of it. {remedies}"));
    }
    let start = Start { name: name.to_owned(), driver: Driver::App, imported: Some(about.into()), ..Start::default() };
    let mut session = Session {
        run: Run::default(),
        events: Vec::new(),
        ids: HashMap::new(),
        prompts: Prompts::default(),
        heard: heard_results(calls.iter().map(|(call, _)| *call)),
    };
    session.add(Event::Start(start))?;
    let has_gaps = calls.iter().any(|(call, _)| !call.is_captured());
    let last_calls = HashMap::<_, _>::from_iter(calls.iter().map(|(call, number)| ((&call.agent, *number), &call.key)));
    for (call, number) in &calls {
        // Without content, only the file says that its calls belong together.
        let whole_run = (runs.len() > 1 || has_gaps).then(|| usize::to_string(number));
        let is_its_agents_last = last_calls.get(&(&call.agent, *number)) == Some(&&call.key);
        session.add_call(
            call,
            call.conversation.clone().filter(|_| runs.len() == 1).or(whole_run),
            is_its_agents_last,
        )?;
    }
    Ok((session.run, session.events))
}

/// `error` is how the run failed, where its last call need not say so.
pub fn ending(run: &Run, error: Option<&str>) -> Event {
    let last = run.last_handoff();
    let output = match last.and_then(|last| last.answer.as_ref()?.error().cloned()).or_else(|| error.map(masked)) {
        Some(error) => Output::Error(error),
        None => Output::Value(Exact(last.and_then(|last| last.value()).unwrap_or_default())),
    };
    Event::Output { branch: run.branch().id, output }
}

/// The ids of the tool calls whose result is in some prompt.
fn heard_results<'a>(calls: impl Iterator<Item = &'a ModelCall>) -> HashSet<&'a str> {
    let mut seen = HashSet::new();
    let messages =
        calls.flat_map(|call| &call.messages).filter(|it| it.result.is_some() && seen.insert(Arc::as_ptr(it)));
    messages.filter_map(|message| Some(message.result.as_ref()?.id.as_str())).collect()
}

struct Session<'a> {
    run: Run,
    events: Vec<Event>,
    ids: HashMap<&'a str, HandoffId>,
    prompts: Prompts,
    heard: HashSet<&'a str>,
}

impl<'a> Session<'a> {
    fn add(&mut self, event: Event) -> Result<()> {
        self.run.apply(event.clone()).map_err(Error::new)?;
        self.events.push(event);
        Ok(())
    }

    /// With what has come after the call, where no prompt shows that.
    fn notes(&self, call: &ModelCall, is_its_agents_last: bool) -> Vec<String> {
        if let Some(exported) = &call.exported {
            return exported.notes.clone();
        }
        let results = call.results.iter().filter(|_| is_its_agents_last).filter_map(|(index, result)| {
            let asked = call.answer.tool_calls.get(*index).filter(|asked| !self.heard.contains(&*asked.id))?;
            let (verb, words) = result.as_ref().map_or_else(|cause| ("failed", cause), |words| ("returned", words));
            Some(format!("After this call, {} {verb}: {}", asked.name, masked(words).message))
        });
        let told =
            call.unanswered.iter().map(|it| format!("After this call, its agent was told: {}", masked(it).message));
        call.not_captured.iter().filter_map(|part| part.note()).map(String::from).chain(results).chain(told).collect()
    }

    /// Gives the payload too.
    fn judged(call: &ModelCall, agent: &str, outline: Outline<'_>) -> (Option<Value>, Verdicts) {
        let reply = AppReply { text: call.answer.text.clone(), calls: call.answer.tool_calls.clone() };
        let lacks = |part| call.not_captured.contains(&part);
        let verdicts = match &call.error {
            Some(error) => Verdicts::unreadable(format!("the call failed: {}", masked(error))),
            None if lacks(NotCaptured::Reply) => {
                Verdicts { checks: vec![Check::warn(Check::PARSED, "the reply was not captured")], to: Vec::new() }
            }
            None => CHECKER.with(|it| it.reply_lacking(&call.not_captured, agent, outline, &reply)),
        };
        match call.exported.as_deref() {
            Some(Exported { payload, checks: Some(checks), .. }) => {
                (payload.clone(), Verdicts { checks: checks.clone(), ..verdicts })
            }
            _ => (
                call.error.is_none().then(|| reply.payload(outline)),
                verdicts.with_stop_reason(call.answer.stop_reason.as_deref()),
            ),
        }
    }

    fn add_call(&mut self, call: &'a ModelCall, conversation: Option<String>, is_its_agents_last: bool) -> Result<()> {
        let link =
            |(key, evidence): &(String, _)| Some(Link { from: *self.ids.get(key.as_str())?, evidence: *evidence });
        let senders = call.senders.as_ref().map(|senders| {
            let mut links = Vec::from_iter(senders.iter().filter_map(link));
            links.sort_by_key(|link| link.from);
            links.dedup_by_key(|link| link.from);
            links
        });
        let agent = call.agent.as_deref().map(slug).filter(|name| !name.is_empty());
        let slot = Slot::first_attempt(agent.as_deref().unwrap_or("agent"), Vec::new(), self.run.handoffs.len());
        let caller = Some(Caller { agent, conversation, senders, ..Caller::default() });

        let outline = call.outline();
        let logged = CallEvent { notes: self.notes(call, is_its_agents_last), ..logged(call, &outline) };
        let (payload, verdicts) = Self::judged(call, &slot.agent, Outline(&outline));
        let handoff = HandoffEvent {
            calls: vec![self.run.next_call_id()],
            caller: caller.filter(|it| *it != Caller::default()).map(Box::new),
            ..verdicts.into_handoff(&self.run, slot.clone(), payload.as_ref())
        };
        self.ids.insert(&call.key, handoff.id);
        let forwarded = self.run.new_decision(handoff.id, Decision::ruled(Action::Forward, None));
        self.prompts.catch_up(&self.run);
        let logged = CallEvent { prompt: self.prompts.share(&call.messages), ..self.run.new_call(slot, &[], logged) };
        let logged = Event::Call(logged.into());
        [logged, handoff.into(), forwarded].into_iter().try_for_each(|event| self.add(event))
    }
}

/// An error may quote the key that it refuses.
fn masked(why: &str) -> Error {
    Error::new(text::excerpt(&secrets::masked(why, &secrets::keys_in(why, &[])), KEPT_RESULT))
}

fn logged(call: &ModelCall, outline: &Value) -> CallEvent {
    let named = call.provider.as_deref().into_iter().chain(call.model.split_once('/').map(|(provider, _)| provider));
    let prices = PriceList::new(named.chain([call.protocol.provider()]), call.provider.as_deref().unwrap_or_default());
    let reply = Reply {
        model: if call.model.is_empty() { "a model that is not named".into() } else { call.model.clone() },
        source: if call.is_scripted { ReplySource::Scripted } else { ReplySource::Recorded },
        text: call.answer.text.as_str().into(),
        reasoning: call.answer.reasoning.as_str().into(),
        stop_reason: call.answer.stop_reason.clone(),
        provider: call.provider.clone(),
        server: call.server.clone(),
        tool_calls: call.answer.tool_calls.clone(),
        usage: call.answer.usage,
        cost: prices.cost(&call.model, &call.answer),
        ..Reply::default()
    };
    let time = call.time.filter(|_| call.exported.as_ref().is_none_or(|it| it.has_times));
    CallEvent {
        request: Some(SentRequest { protocol: call.protocol.name().into(), body: outline.to_string().into() }),
        response: call.response.clone(),
        not_captured: call.not_captured.clone(),
        started: time.and_then(|(start, _)| Timestamp::from_millisecond(start / 1000).ok()),
        latency_ms: time.map(|(start, end)| (end / 1000).abs_diff(start / 1000)),
        ..CallEvent::recorded(reply, call.error.as_deref().map(masked))
    }
}
