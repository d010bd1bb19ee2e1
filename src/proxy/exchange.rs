//! One call of an app, from its request to its reply, with each hold, edit and retry between them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::Response;
use serde_json::Value;

use super::hub::{Hub, Ruling};
use super::identity::Identity;
use super::replay::{Plan, RecordedResponse, document_of};
use super::request::AppRequest;
use super::waiters::{PULSE, Reply, Waiters};
use crate::base::{Error, Result};
use crate::capture::{self, AppReply, Verdicts};
use crate::findings::Pending;
use crate::ops::feedback;
use crate::protocol::{self, Outline, ParsedReply, Protocol, ReplyReader};
use crate::session::{
    Action, CallEvent, HUNG_UP, Handoff, HandoffEvent, HandoffId, Origin, ReplySource, SentRequest, Slot, State, Text,
};

/// How long a client may wait before it tries again.
const LONGEST_BACKOFF: Duration = Duration::from_secs(120);
const ABORTED: &str = "the run was aborted in Baton";

/// How a call went.
pub struct Attempt {
    pub reply: ParsedReply,
    /// Why there is no reply, where more is known of that than the reply says.
    pub error: Option<Error>,
    pub status: StatusCode,
    pub source: ReplySource,
    pub latency_ms: Option<u64>,
    pub is_stale: bool,
}

pub struct Exchange {
    pub hub: Arc<Hub>,
    pub waiters: Arc<Waiters>,
    pub protocol: &'static dyn Protocol,
    /// Its headers are used, and never stored.
    pub head: Parts,
    /// As the app sent it, until it is changed.
    pub request: Arc<AppRequest>,
    /// With no credentials, once another has taken its place.
    pub own_request: Option<Text>,
    /// Whether a person has changed it, so that the app's next request will not go on from it.
    pub is_changed: bool,
    /// What Baton has changed.
    pub notes: Vec<String>,
    /// Of the app's own request.
    pub fingerprint: String,
    /// Empty where there is no recording.
    pub plan: Plan,
}

impl Exchange {
    /// Gives the response as soon as it has a status. The exchange goes on by itself, also if its client leaves.
    pub async fn receive(
        hub: Arc<Hub>,
        protocol: &'static dyn Protocol,
        head: Parts,
        request: AppRequest,
        fingerprint: String,
    ) -> Response {
        let asked = (head.uri.clone(), request.bytes.clone());
        let is_retry = head.headers.get("x-stainless-retry-count").is_some_and(|count| count != "0");
        let response = {
            let mut state = hub.state();
            state.waiting.retain(|(_, waiters)| !waiters.is_over() || Arc::strong_count(waiters) > 1);
            let same = || state.waiting.iter().filter(|(known, _)| *known == asked).map(|(_, waiters)| waiters);
            let joined = same()
                .find_map(|waiters| waiters.join(false))
                .or_else(|| same().find_map(|waiters| waiters.join(is_retry)));
            joined.unwrap_or_else(|| {
                let (waiters, response) = Waiters::new(protocol, Outline(&request.outline).is_streamed());
                let waiters = Arc::new(waiters);
                state.waiting.push((asked, waiters.clone()));
                tokio::spawn(
                    Self {
                        hub: hub.clone(),
                        waiters,
                        protocol,
                        head,
                        request: Arc::new(request),
                        own_request: None,
                        is_changed: false,
                        notes: Vec::new(),
                        fingerprint,
                        plan: Plan::default(),
                    }
                    .run(),
                );
                response
            })
        };
        response.await.unwrap_or_else(|_| Reply::refusal(StatusCode::SERVICE_UNAVAILABLE, "Baton has stopped").into())
    }

    async fn run(mut self) {
        let result = self.carry_out().await;
        if let Some(entry) = self.plan.entry {
            self.hub.state().recording.iter_mut().for_each(|recording| recording.finish(entry, None));
            self.hub.decided.send_replace(());
        }
        if let Err(error) = result {
            let why = error.to_string();
            if why != ABORTED {
                self.hub.tell(why.clone());
            }
            self.waiters.deliver(Reply::refusal(StatusCode::BAD_REQUEST, &why), Some(&why), false).await;
        }
    }

    async fn carry_out(&mut self) -> Result<()> {
        let identity = {
            let state = &mut *self.hub.state();
            state.session.writer.run.branch().aborted.map_or(Ok(()), |_| Err(Error::new(ABORTED)))?;
            let mut identity =
                state.identify(&self.head.headers, Outline(&self.request.outline), &self.request.messages);
            let plan = state.recording.as_mut().map(|it| it.serve(&identity.names, self.request.body()));
            self.plan = plan.transpose()?.unwrap_or_default();
            // The recording knows a name that the traffic may state only later.
            identity.names.extend(self.plan.agent.clone());
            state.choose_name(&mut identity);
            identity
        };
        let mut served = self.plan.reply.take();
        let own = self.request.clone();
        let stuck = self
            .with_recorded_edit(&own)
            .or_else(|| served.is_none().then(|| self.with_sticky_edits(&identity, &own))?);
        stuck.into_iter().for_each(|request| self.ask(request));
        let may_be_held = served.is_none() || self.plan.on_request.is_some();
        let mut slot = if may_be_held { self.hold_request(&identity).await? } else { identity.slot.clone() };
        let is_served = served.is_some();
        if is_served {
            self.wait_for_its_turn().await;
        }
        let edited = self.own_request.as_ref().map(|_| self.request.clone());
        let asked = edited.as_ref().unwrap_or(&own);
        self.is_changed = edited.is_some();
        loop {
            if served.is_none() {
                self.leave_out_stale_reasoning(&own);
            }
            let reply = match served.take() {
                Some(served) => Some(self.recorded(&slot, &identity, served)?),
                None => self.call(&slot, &identity).await?,
            };
            let Some((id, reply)) = reply else { return Ok(()) };
            let (handoff, again) = self.decision(id).await?;
            let Some(note) = again else {
                let (reply, error) = self.outgoing(&handoff, reply)?;
                // What a person has let through, and perhaps edited, goes again without their being asked twice.
                let takes_retry = !is_served && reply.is_retryable() && slot.inputs != identity.slot.inputs;
                // Whoever is there after a hang-up is the retry.
                if !takes_retry || error.as_deref() != Some(HUNG_UP) {
                    self.waiters.deliver(reply, error.as_deref(), takes_retry).await;
                }
                if !takes_retry || !self.is_retried().await {
                    return Ok(());
                }
                slot = Slot::first_attempt(&slot.agent, slot.inputs.clone(), slot.position + 1);
                continue;
            };
            let attempt = if note.is_some() { handoff.slot.attempt.saturating_add(1) } else { 1 };
            slot = Slot { attempt, replaces: Some(handoff.id), ..slot };
            let note = note.filter(|note| !note.is_empty());
            self.is_changed = edited.is_some() || note.is_some();
            let body = || asked.body().clone();
            self.ask(note.map_or_else(body, |note| self.protocol.with_note(body(), &note)));
        }
    }

    /// The app knows nothing of what was changed, and sends back reasoning that its server would refuse.
    fn leave_out_stale_reasoning(&mut self, own: &AppRequest) {
        let fitted = {
            let stale = &self.hub.state().stale_signatures;
            let may_have_any = self.is_changed || !stale.is_empty();
            may_have_any
                .then(|| self.protocol.without_stale_reasoning(self.request.body(), own.body(), stale))
                .flatten()
        };
        if let Some(body) = fitted {
            self.notes.retain(|note| note != protocol::LEFT_OUT);
            self.notes.push(protocol::LEFT_OUT.into());
            self.ask(body);
        }
    }

    async fn is_retried(&self) -> bool {
        let deadline = Instant::now() + LONGEST_BACKOFF;
        while self.waiters.all_disconnected() && Instant::now() < deadline {
            tokio::time::sleep(PULSE).await;
        }
        !self.waiters.close_unless_joined()
    }

    fn ask(&mut self, body: Value) {
        if body != *self.request.body() {
            let own = || self.request.stored().to_string().into();
            self.own_request.get_or_insert_with(own);
        }
        let (model, uri) = (Outline(&body).model(), &self.head.uri);
        let path =
            self.protocol.path_for_model(uri.path(), model).filter(|_| model != Outline(self.request.body()).model());
        let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
        path.and_then(|path| (path + &query).parse().ok()).into_iter().for_each(|uri| self.head.uri = uri);
        let bytes = self.protocol.as_sent(body.clone()).to_string().into();
        self.request = Arc::new(AppRequest::new(self.protocol, bytes, body));
    }

    /// A request that is held is a step of Baton's own, whose payload is its context. Gives the slot of the call.
    async fn hold_request(&mut self, identity: &Identity) -> Result<Slot> {
        let Slot { agent, .. } = &identity.slot;
        let held = {
            let mut state = self.hub.state();
            let ruling = match &self.plan.on_request {
                Some(work) => Ruling::Repeat(work, self.plan.is_same),
                None => {
                    let sent = self.sent_request();
                    state.holds_request(&identity.names, identity.is_handed_over, self.pending(identity, &sent, None))
                }
            };
            if matches!(ruling, Ruling::Pass) {
                return Ok(identity.slot.clone());
            }
            let context = protocol::context_of(self.request.body());
            let checks = capture::context_checks(&context);
            let slot = identity.slot.clone().held_request();
            let verdicts = Verdicts { checks, to: vec![agent.clone()] };
            let handoff = verdicts.into_handoff(&state.session.writer.run, slot, Some(&context));
            state.add(None, HandoffEvent { caller: Some(identity.caller.clone().into()), ..handoff }, ruling)?
        };
        self.waiters.hold();
        let (handoff, _) = self.decision(held).await?;
        if let Some(context) = handoff.value().filter(|_| handoff.origin == Origin::Edit) {
            self.ask(protocol::with_context(self.request.body().clone(), context));
        }
        Ok(Slot::first_attempt(agent, vec![handoff.id], 0))
    }

    /// Keeps the client waiting until `id`, or an edit of it, may go on. Where it is to be asked again, it also gives
    /// what to tell the model, which for a re-run is nothing.
    async fn decision(&self, mut id: HandoffId) -> Result<(Arc<Handoff>, Option<Option<String>>)> {
        let mut decided = self.hub.decided.subscribe();
        loop {
            {
                let run = &self.hub.state().session.writer.run;
                let replaces = |it: &&Arc<Handoff>| it.slot.replaces == Some(id);
                match (run.handoffs.get(&id), run.branch().standing(id).filter(|_| run.branch().aborted.is_none())) {
                    (Some(handoff), Some(standing)) if standing.is_forwarded() => return Ok((handoff.clone(), None)),
                    (Some(handoff), Some(standing)) if let Some(again) = standing.asked_again() => {
                        let note = (again.action == Action::Retry).then(|| feedback(handoff, again.note.as_deref()));
                        return Ok((handoff.clone(), Some(note)));
                    }
                    (_, Some(standing)) if standing.state == State::Open => {}
                    (_, Some(_)) if let Some(edit) = run.handoffs.range(id..).map(|(_, it)| it).find(replaces) => {
                        id = edit.id;
                        continue;
                    }
                    _ => return Err(Error::new(ABORTED)),
                }
            }
            self.waiters.hold();
            self.pulse();
            let _ = tokio::time::timeout(PULSE, decided.changed()).await;
        }
    }

    /// As a session has it.
    pub(super) fn sent_request(&self) -> SentRequest {
        SentRequest { protocol: self.protocol.name().into(), body: self.request.outline.to_string().into() }
    }

    pub(super) fn pending<'a>(
        &'a self,
        Identity { slot, links, .. }: &'a Identity,
        request: &'a SentRequest,
        call: Option<&'a CallEvent>,
    ) -> Pending<'a> {
        Pending { agent: &slot.agent, links, messages: &self.request.messages, request: Some(request), call }
    }

    pub(super) fn pulse(&self) {
        let outline = Outline(&self.request.outline);
        let in_a_stream = || self.protocol.keep_alive(outline.model(), &self.fingerprint);
        self.waiters.keep_alive(&if outline.is_streamed() { in_a_stream() } else { " ".into() });
    }

    fn recorded(&self, slot: &Slot, identity: &Identity, recorded: RecordedResponse) -> Result<(HandoffId, Reply)> {
        let RecordedResponse { status, document, events, source, is_stale } = recorded;
        let mut reader = ReplyReader::new(self.protocol, status.as_u16());
        reader.push(document.to_string().as_bytes());
        let reply = self.encoded(status, &document, events.clone());
        let parsed = ParsedReply { events, ..reader.finish() };
        let attempt = Attempt { reply: parsed, error: None, status, source, latency_ms: Some(0), is_stale };
        self.record(slot, identity, attempt, false).map(|id| (id, reply))
    }

    /// A whole reply as the events that this request would have got it in.
    pub(super) fn events_of(&self, document: &Value) -> Vec<Value> {
        self.protocol.events(document, self.request.outline["stream_options"]["include_usage"] == true)
    }

    /// `events` are those that the reply came in, if they are known.
    fn encoded(&self, status: StatusCode, document: &Value, events: Vec<Value>) -> Reply {
        let is_streamed = status.is_success() && Outline(&self.request.outline).is_streamed();
        let events = || if events.is_empty() { self.events_of(document) } else { events };
        let body = match is_streamed {
            true => self.protocol.write_stream(events()),
            false => self.protocol.write_whole(&self.request.outline, document),
        };
        Reply::new(status, is_streamed, body)
    }

    /// What goes to the app for a handoff that is let through, with the error that it is, if it is one.
    fn outgoing(&self, handoff: &Handoff, as_it_came: Reply) -> Result<(Reply, Option<String>)> {
        if handoff.origin == Origin::Edit && AppReply::of(handoff)?.is_some() {
            let (status, document) = document_of(handoff)?;
            self.hub.state().stale_signatures.extend(protocol::signatures_in(&document));
            return Ok((self.encoded(status, &document, Vec::new()), None));
        }
        Ok((as_it_came, handoff.answer.as_ref().and_then(|call| Some(call.error()?.to_string()))))
    }
}
