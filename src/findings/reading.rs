//! Reads the calls of a run as turns, and links them.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use serde_json::{Value, json};

use super::message::{Known, Messages, reply_keys};
use super::turn::{Reply, Settings, Turn, Turns};
use crate::base::json;
use crate::base::words::{ByHash, hash};
use crate::capture::{AppReply, caller_of};
use crate::handoff::Check;
use crate::protocol::{self, Outline};
use crate::session::{
    Call, CallEvent, CallOutcome, Due, Evidence, Handoff, HandoffId, Item, Link, Message, NotCaptured, Origin, Purpose,
    ReplySource, Role, Run, SentRequest, Standing, Status, Text, Usage,
};

/// A reply is looked for among so many of a request's last messages, and of the replies that are alike.
const LOOK_BACK: usize = 64;

/// A call that is not in the run yet.
pub struct Pending<'a> {
    pub agent: &'a str,
    pub links: &'a [Link],
    pub messages: &'a [Arc<Message>],
    pub request: Option<&'a SentRequest>,
    /// Once it has its reply.
    pub call: Option<&'a CallEvent>,
}

pub struct Reader<'a> {
    run: &'a Run,
    pub turns: Turns,
    messages: Messages,
    settings: ByHash<Rc<Settings>>,
    /// The last turn of each.
    by_handoff: HashMap<HandoffId, usize>,
    by_reply: ByHash<Vec<usize>>,
}

fn reply_of(call: &CallEvent) -> Option<Reply> {
    let is_whole = call.error().is_none() || call.reply.stop_reason.is_some() && call.response.is_none();
    let is_counted = !call.stale && call.reply.source != ReplySource::Scripted;
    (is_whole && call.outcome != CallOutcome::Cancelled).then(|| Reply {
        model: call.reply.model.clone(),
        stop_reason: call.reply.stop_reason.clone(),
        error: call.error().map(|error| error.message.clone()),
        body: call.response.as_ref().map(|response| response.body.clone()),
        usage: if is_counted { call.reply.usage } else { Usage::default() },
        cost: call.reply.cost,
        ..Reply::with_calls(call.reply.text.clone(), call.reply.tool_calls.clone())
    })
}

/// What a person has made of a reply. The counts stay, since they are of the prompt.
fn edited(handoff: &Handoff, is_an_apps: bool, original: Option<Reply>) -> Option<Reply> {
    let (text, calls) = match is_an_apps {
        true => AppReply::of(handoff).ok()?.map(|reply| (reply.text.into(), reply.calls))?,
        false => (handoff.payload.clone()?, Vec::new()),
    };
    let Reply { model, usage, cost, .. } = original.unwrap_or_default();
    Some(Reply { model, usage, cost, ..Reply::with_calls(text, calls) })
}

impl<'a> Reader<'a> {
    pub fn new(run: &'a Run) -> Self {
        let (mut messages, settings, by_handoff, by_reply) = <(Messages, _, _, _)>::default();
        let input = |(name, value): (&String, &Value)| {
            let message = Message::authored(Role::User, format!("{name}: {}", json::plain(value)));
            messages.read(&Arc::new(message), usize::MAX)
        };
        let is_over = matches!(run.status(), Status::Finished | Status::Failed);
        let turns = Turns { inputs: run.start.input.iter().map(input).collect(), is_over, ..Turns::default() };
        Self { run, turns, messages, settings, by_handoff, by_reply }
    }

    pub fn add_handoff(&mut self, handoff: &Handoff, standing: &Standing) {
        let (run, at) = (self.run, Item::Handoff(handoff.id));
        let is_an_apps = !run.driver().follows_a_pipeline();
        if handoff.answer.as_ref().is_some_and(|call| !call.is_captured()) {
            return self.turns.gaps.push(self.turns.all.len());
        } else if standing.is_replaced() {
            return;
        } else if is_an_apps && handoff.answer.is_none() {
            return self.add_held_request(handoff, standing);
        }
        let arrival = run.preparations(&handoff.slot).last().filter(|_| is_an_apps).unwrap_or(handoff);
        let (links, first) = (Vec::from_iter(arrival.all_links()), self.turns.all.len());
        let made = run.original_of(handoff).unwrap_or(handoff);
        let is_last = |call: &Call| handoff.answer.as_ref().is_some_and(|answer| answer.id == call.id);
        let calls =
            run.calls_of(&made.calls).filter(|it| it.is_answer() || it.purpose == Purpose::Answer && is_last(it));
        self.add_calls(at, &handoff.slot.agent, &links, handoff.conversation.clone(), calls);
        if self.turns.all.len() == first {
            let step = Pending { agent: &handoff.slot.agent, links: &links, messages: &[], request: None, call: None };
            self.add(at, step, None, None);
        }
        let index = self.turns.all.len() - 1;
        let turn = &mut self.turns.all[index];
        if handoff.origin == Origin::Edit {
            turn.reply = edited(handoff, is_an_apps, turn.reply.take());
        }
        if !is_an_apps && !standing.is_rerouted() && handoff.payload.is_some() {
            turn.reply.get_or_insert_default().payload.clone_from(&handoff.payload);
        }
        let is_routed = handoff.checks.iter().any(|check| check.name == Check::ROUTE);
        turn.has_other_use = is_routed || standing.is_rerouted() || !handoff.memory.writes.is_empty();
        self.by_handoff.insert(handoff.id, index);
        self.note_reply(index);
    }

    /// Once it has been sent, its call stands for it.
    fn add_held_request(&mut self, handoff: &Handoff, standing: &Standing) {
        if standing.is_forwarded() {
            return;
        }
        let (first, context) = (self.run.attempts_up_to(handoff).last().unwrap_or(handoff), handoff.value());
        let caller = first.caller.as_deref().cloned().unwrap_or_default();
        let tools = Value::from_iter(caller.tools.iter().map(|name| json!({"name": name})));
        let body = json!({"tools": tools, "previous_response_id": caller.previous_response});
        let protocol = protocol::of_context(context.as_ref().unwrap_or(&Value::Null)).name().to_owned();
        let pending = Pending {
            agent: handoff.slot.turn_of(),
            links: &Vec::from_iter(handoff.all_links()),
            messages: &protocol::messages_in(context.unwrap_or_default()),
            request: Some(&SentRequest { protocol, body: body.to_string().into() }),
            call: None,
        };
        self.add(Item::Handoff(handoff.id), pending, handoff.conversation.clone(), None);
    }

    /// The calls of an attempt that has made no handoff. Of those that failed, only the last still matters.
    pub fn add_unfinished(&mut self, due: &Due) {
        let declared = |from: &HandoffId| Link { from: *from, evidence: Evidence::Declared };
        let (links, mut previous) = (Vec::from_iter(due.slot.inputs.iter().map(declared)), None);
        let is_last = |call: &Call| call.purpose == Purpose::Answer && due.calls.last() == Some(&call.id);
        for call in self.run.calls_of(&due.calls).filter(|call| call.is_answer() || is_last(call)) {
            self.add(Item::Tool(call.id), Pending::of(&due.slot.agent, &links, call), None, previous);
            previous = Some(self.turns.all.len() - 1);
        }
    }

    pub fn add_pending(&mut self, at: Item, pending: Pending<'_>) {
        let sender = pending.links.iter().find_map(|link| self.run.handoffs.get(&link.from));
        let is_a_pipelines = self.run.driver().follows_a_pipeline();
        let conversation = sender.map_or((!is_a_pipelines).then(|| "".into()), |it| it.conversation.clone());
        self.add(at, pending, conversation, None);
    }

    fn add_calls<'c>(
        &mut self,
        at: Item,
        agent: &str,
        links: &[Link],
        conversation: Option<Arc<str>>,
        calls: impl Iterator<Item = &'c Call>,
    ) {
        let mut previous = None;
        for call in calls {
            self.add(at, Pending::of(agent, links, call), conversation.clone(), previous);
            previous = Some(self.turns.all.len() - 1);
        }
    }

    /// `previous` is the call before it in the same attempt, which then is its only sender.
    fn add(&mut self, at: Item, pending: Pending<'_>, conversation: Option<Arc<str>>, previous: Option<usize>) {
        let index = self.turns.all.len();
        let linked = pending.links.iter().filter_map(|link| Some((*self.by_handoff.get(&link.from)?, link.evidence)));
        let senders = previous.map_or_else(|| linked.collect(), |previous| vec![(previous, Evidence::History)]);
        let systems = Message::count_system(pending.messages);
        let has = |part| pending.call.is_none_or(|call| !call.not_captured.contains(&part));
        let mut turn = Turn {
            at,
            agent: pending.agent.to_owned(),
            conversation,
            messages: pending.messages.iter().map(|message| self.messages.read(message, index)).collect(),
            systems,
            first_new: systems,
            was_edited: pending.call.is_some_and(|call| call.own_request.is_some()),
            knows_its_tools: pending.request.is_some() && has(NotCaptured::Tools),
            may_differ_from_the_request: !has(NotCaptured::Request)
                && pending.call.is_some_and(|it| it.reply.usage.input_tokens.is_some()),
            knows_its_system: has(NotCaptured::System),
            settings: pending.request.map(|request| self.settings_of(request)),
            reply: pending.call.and_then(reply_of),
            senders,
            receivers: Vec::new(),
            last_heard: previous,
            own_last: previous,
            started_by: None,
            root: index,
            has_other_use: false,
        };
        if previous.is_none() && self.run.driver().passes_history_on() {
            self.find_replies(&mut turn);
        }
        self.place(&mut turn);
        turn.senders.iter().for_each(|(sender, evidence)| self.turns.all[*sender].receivers.push((index, *evidence)));
        self.turns.all.push(turn);
    }

    fn settings_of(&mut self, SentRequest { protocol, body }: &SentRequest) -> Rc<Settings> {
        let text = Text::spelled_out(body);
        let read = || {
            let body = json::parse(&text).unwrap_or_default();
            Rc::new(Settings { protocol: protocol::named(protocol), tools: caller_of(Outline(&body)).tools, body })
        };
        self.settings.entry(hash((protocol, &text))).or_insert_with(read).clone()
    }

    fn note_reply(&mut self, index: usize) {
        if let Some(reply) = self.turns.all[index].reply.as_ref().filter(|_| self.run.driver().passes_history_on()) {
            let keys = reply_keys(&reply.text, reply.calls.iter());
            keys.into_iter().for_each(|key| self.by_reply.entry(key).or_default().push(index));
        }
    }

    /// The earlier replies that it has in its history, or that the server has kept for it.
    fn find_replies(&self, turn: &mut Turn) {
        let all = &self.turns.all;
        let given_by = |message: &Rc<Known>| {
            let alike = message.reply_keys.iter().filter_map(|key| self.by_reply.get(key));
            let alike = alike.flat_map(|turns| turns.iter().rev().take(LOOK_BACK)).copied();
            let near = alike.filter(|other| all[*other].conversation == turn.conversation);
            near.max_by_key(|other| (turn.senders.iter().any(|(sender, _)| sender == other), *other))
        };
        let id = turn.outline().0["previous_response_id"].as_str().map(|id| format!("\"id\":{}", Value::from(id)));
        let has_the_id = |other: &usize| {
            let body = all[*other].reply.as_ref().and_then(|reply| reply.body.as_ref());
            body.zip(id.as_ref()).is_some_and(|(body, id)| body.spelled_out().contains(id))
        };
        let kept = id.as_ref().and_then(|_| (0..all.len()).rev().take(LOOK_BACK).find(has_the_id));
        let heard = || turn.history().iter().rev().take(LOOK_BACK).filter_map(given_by);
        let own = heard().chain(kept).find(|other| all[*other].agent == turn.agent);
        (turn.last_heard, turn.own_last) = (kept.or_else(|| heard().next()), own);
    }

    /// What follows from the turns before it.
    fn place(&self, turn: &mut Turn) {
        let all = &self.turns.all;
        let before = turn.senders.iter().map(|(sender, _)| *sender).chain(turn.last_heard).chain(turn.own_last);
        let shared = |other: usize| {
            all[other].history().iter().zip(turn.history()).take_while(|(old, new)| Rc::ptr_eq(old, new)).count()
        };
        turn.first_new += before.map(shared).max().unwrap_or(0);
        let by_a_call = turn.senders.iter().find(|(_, it)| matches!(it, Evidence::Transfer | Evidence::Task));
        turn.started_by = by_a_call.map(|(sender, _)| *sender).or_else(|| all[turn.own_last?].started_by);
        let sure = turn.senders.iter().find(|(_, evidence)| *evidence != Evidence::Order);
        turn.root = sure.map_or(turn.root, |(sender, _)| all[*sender].root);
    }
}

impl<'a> Pending<'a> {
    fn of(agent: &'a str, links: &'a [Link], call: &'a Call) -> Self {
        Self { agent, links, messages: &call.messages, request: call.request.as_ref(), call: Some(call) }
    }
}
