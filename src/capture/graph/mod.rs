//! No request names its agent, its senders or its conversation, so they are worked out from the calls that a run has.
//! The same calls always give the same graph, and a later call may correct what an earlier one had suggested.

mod agents;
mod handovers;
mod history;
mod instructions;
mod known;
mod labels;
mod learning;
mod quotes;
mod reading;
mod senders;
mod turn;

use std::collections::HashMap;
use std::sync::Arc;

use agents::{Agent, Source, settle_names};
pub use instructions::is_from_a_person;
use known::Known;
use labels::Labels;
use learning::Changes;
pub use turn::named_next;
use turn::{Asked, Request};

use super::checks::AppReply;
use crate::base::json;
use crate::base::words::{ByHash, hash};
use crate::pipeline::Checklists;
use crate::protocol::{self, Outline};
use crate::session::{BranchId, Call, Caller, Handoff, HandoffId, Link, Message, NotCaptured, Run};

#[derive(Default)]
pub struct Graph {
    known: Known,
    labels: Labels,
    /// The turn of each handoff that has been taken in.
    turns: HashMap<HandoffId, usize>,
    last: Option<HandoffId>,
    /// The turns whose reply has not gone to the app.
    open: Vec<usize>,
    renames: usize,
    /// By the hash of a request without its messages, since most are the same.
    callers: ByHash<Caller>,
}

/// Who a request is from, as far as is known when it arrives.
pub struct Arrival {
    /// Its name first, then the others that it goes by.
    pub names: Vec<String>,
    pub links: Vec<Link>,
    /// Whether the work has just come from another agent.
    pub is_handed_over: bool,
    /// Of the conversations that it goes on with.
    pub conversations: Vec<Arc<str>>,
}

/// What a request says of who made it, apart from its headers.
pub fn caller_of(outline: Outline<'_>) -> Caller {
    let mut tools = Vec::from_iter(outline.tools().map(|tool| tool.name.to_owned()));
    tools.sort();
    Caller {
        tools,
        previous_response: outline.0["previous_response_id"].as_str().map(String::from),
        ..Caller::default()
    }
}

/// The text in which a contracts file's `system` is looked for.
pub fn known_by(messages: &[Arc<Message>]) -> String {
    let asked = Asked::of(&Request::new(messages, &Caller::default()));
    instructions::known_by(&asked.system, asked.opening()).into_owned()
}

impl Graph {
    /// Takes in what a run has gained, and labels its handoffs. Only the first branch is the app's own.
    pub fn catch_up(&mut self, run: &mut Run) {
        if run.is_labelled_by_its_calls() {
            run.on_the_first_branch(|run| self.read_on(run));
        }
    }

    fn read_on(&mut self, run: &mut Run) {
        if self.last.is_none() {
            let lists = run.start.contracts.as_ref().and_then(|source| Checklists::restore(source).ok());
            let entries = lists.into_iter().flat_map(|lists| lists.agents);
            self.known.listed = entries.filter_map(|entry| Some((entry.name, entry.system?))).collect();
        }
        let mut changes = Changes::default();
        let new = run.handoffs.range(HandoffId::after(self.last.as_ref())..).map(|(_, handoff)| handoff);
        for handoff in new.filter(|it| it.branch == BranchId::FIRST) {
            self.add_replies(run, &mut changes);
            self.add_handoff(run, handoff, &mut changes);
        }
        self.add_replies(run, &mut changes);
        for rename in run.renames.iter().skip(std::mem::replace(&mut self.renames, run.renames.len())) {
            let name = (Source::Person, rename.name.clone());
            let recorded = run.handoffs.get(&rename.handoff).map(|it| run.recorded_as(it).id);
            recorded
                .and_then(|id| self.turns.get(&id))
                .into_iter()
                .for_each(|turn| self.known.add_name(*turn, name.clone(), &mut changes));
        }
        let labels = self.labels.of(&self.known, run, changes);
        run.relabel(labels);
    }

    fn add_handoff(&mut self, run: &Run, handoff: &Handoff, changes: &mut Changes) {
        let held = run.preparations(&handoff.slot).next().map(|held| held.id);
        let turn = match handoff.slot.replaces.or(held).and_then(|earlier| self.turns.get(&earlier)) {
            Some(turn) => *turn,
            None => self.add_request(handoff, changes),
        };
        let ended = handoff.answer.as_ref().and_then(|call| call.span()).map(|(_, end)| end);
        let own = &mut self.known.turns[turn];
        (own.ended, own.has_failed) = (ended, false);
        own.is_reply_unknown = handoff.answer.as_ref().is_some_and(|it| it.not_captured.contains(&NotCaptured::Reply));
        own.handoffs.push(handoff.id);
        self.open.extend((!self.open.contains(&turn)).then_some(turn));
        self.turns.insert(handoff.id, turn);
        self.last = Some(handoff.id);
        changes.turns.insert(turn);
    }

    fn add_request(&mut self, handoff: &Handoff, changes: &mut Changes) -> usize {
        let logged = handoff.caller.as_deref().cloned().unwrap_or_default();
        let Some(call) = &handoff.answer else {
            let messages = protocol::messages_in(handoff.value().unwrap_or_default());
            return self.known.add_request(&Request::new(&messages, &logged), changes);
        };
        let outline = call.request.as_ref().map(|request| request.body.spelled_out()).unwrap_or_default();
        let read = || caller_of(Outline(&json::parse(&outline).unwrap_or_default()));
        let sent = self.callers.entry(hash(&outline)).or_insert_with(read).clone();
        let caller = Caller { agent: logged.agent, conversation: logged.conversation, ..sent };
        let started = call.started.map(|time| time.as_millisecond());
        let turn_of = |link: &Link| Some((*self.turns.get(&link.from)?, link.evidence));
        let stated = logged.senders.map(|links| Vec::from_iter(links.iter().filter_map(turn_of)));
        // An edit that sticks does not make its agent another.
        let own =
            call.own_request.as_ref().and_then(|own| json::parse(&own.spelled_out()).ok()).map(protocol::messages_in);
        let messages = own.as_ref().unwrap_or(&call.messages);
        let request = Request { started, senders: stated.as_deref(), ..Request::new(messages, &caller) };
        self.known.add_request(&request, changes)
    }

    /// Those that have gone to the app.
    fn add_replies(&mut self, run: &Run, changes: &mut Changes) {
        let known = &mut self.known;
        self.open.retain(|&turn| {
            let last = known.turns[turn].handoffs.last().and_then(|id| run.find(*id));
            let Some((handoff, _)) = last.filter(|(_, standing)| standing.is_forwarded()) else { return true };
            match AppReply::of(handoff) {
                Ok(Some(reply)) => known.add_reply(turn, handoff.id, reply),
                _ => known.turns[turn].has_failed = handoff.answer.is_some(),
            }
            known.by_response_id.extend(handoff.answer.as_deref().and_then(response_id).map(|id| (id, turn)));
            changes.turns.insert(turn);
            false
        });
    }

    pub fn arrival(&self, messages: &[Arc<Message>], caller: &Caller) -> Arrival {
        let known = &self.known;
        let reading = known.read(&Request::new(messages, caller));
        let (index, mut agent) = match reading.agent {
            Some(index) => (index, Agent { names: known.agents[index].names.clone(), ..Agent::default() }),
            None => (known.agents.len(), Agent::default()),
        };
        let news = reading.names.into_iter().filter(|name| agent.add_name(name.clone())).count();
        let (before, after) = (known.agents.iter().take(index), known.agents.iter().skip(index + 1));
        let settled = (news > 0).then(|| settle_names(before.chain([&agent]).chain(after)));
        let all = settled.as_ref().unwrap_or(&self.labels.names);
        let others = agent.names.into_iter().map(|(_, name)| name).filter(|name| !all.contains(name));
        let links = &reading.senders.links;
        let conversations =
            links.iter().map(|(turn, _)| known.conversation_of(*turn)).chain(reading.senders.conversation);
        Arrival {
            names: all.get(index).cloned().into_iter().chain(others).collect(),
            links: links.iter().filter_map(|link| known.link(*link)).collect(),
            conversations: conversations.filter_map(|index| self.labels.conversation(index)).collect(),
            is_handed_over: links.iter().any(|(turn, _)| known.turns[*turn].agent != index),
        }
    }

    /// All that any agent goes by.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let others = self.known.agents.iter().flat_map(|agent| &agent.names).map(|(_, name)| name);
        self.labels.names.iter().chain(others).map(String::as_str)
    }
}

/// By which a later request can go on from it, where the server keeps the history.
pub fn response_id(call: &Call) -> Option<String> {
    let response =
        call.response.as_ref().filter(|_| call.request.as_ref().is_some_and(|it| it.protocol == "responses"))?;
    #[derive(serde::Deserialize)]
    struct Reply {
        id: String,
    }
    serde_json::from_str::<Reply>(&response.body.spelled_out()).ok().map(|reply| reply.id)
}
