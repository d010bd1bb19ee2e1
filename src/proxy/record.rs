//! Records a call of an exchange in the session, with the handoff that it amounts to.

use serde_json::Value;

use super::exchange::{Attempt, Exchange};
use super::hub::Ruling;
use super::identity::Identity;
use super::upstream::Upstream;
use crate::base::{Error, Result, text};
use crate::capture::{AppReply, COMPLETE, Verdicts};
use crate::handoff::{Check, Outcome};
use crate::protocol::{self, Answer, Incomplete, Outline, ParsedReply, StopReason};
use crate::provider::PriceList;
use crate::session::{self, CallEvent, Event, HandoffEvent, HandoffId, ReplySource, Slot};

/// An app may do something with a reply that was cut off or refused, and nothing with one that is empty.
fn completeness(reply: &ParsedReply) -> Option<Check> {
    let (result, why) = match (&reply.fault, &reply.incomplete) {
        (Some(fault), _) => (Outcome::Warn, fault.to_string()),
        (_, Some(Incomplete::Empty | Incomplete::Stopped(StopReason::ToolCalls))) if reply.has_other_content => {
            return None;
        }
        (_, Some(why @ Incomplete::Empty)) => (Outcome::Fail, why.to_string()),
        (_, why) => (Outcome::Warn, why.as_ref()?.to_string()),
    };
    Some(Check::plain(COMPLETE, result, Some(why)))
}

impl Exchange {
    /// Under the provider whose protocol it is, so that a replay names it alike.
    pub(super) fn model(&self) -> String {
        format!("{}/{}", self.protocol.provider(), Outline(&self.request.outline).model())
    }

    /// Logs a call and its handoff. Only one that the app has had nothing of `can_stop`.
    pub(super) fn record(
        &self,
        slot: &Slot,
        identity: &Identity,
        attempt: Attempt,
        can_stop: bool,
    ) -> Result<HandoffId> {
        let id = self.record_unsynced(slot, identity, attempt, can_stop)?;
        self.hub.sync().map(|()| id)
    }

    pub(super) fn record_unsynced(
        &self,
        slot: &Slot,
        identity: &Identity,
        attempt: Attempt,
        can_stop: bool,
    ) -> Result<HandoffId> {
        let Attempt { reply, error, status, source, latency_ms, is_stale } = attempt;
        let error = error.or_else(|| Some(Error::new(reply.fault.as_ref()?.to_string())));
        let (error, complete) = (error.map(|it| Error::new(text::excerpt(&it.message, 500))), completeness(&reply));
        let upstream = self.hub.upstreams.as_ref().and_then(|all| all.of(&self.head).ok());
        let prices = upstream.map_or_else(|| PriceList::new([self.protocol.provider()], ""), |it| it.prices.clone());
        let cost = prices.cost(Outline(&self.request.outline).model(), &reply.answer);
        let ParsedReply {
            answer: Answer { text, reasoning, tool_calls, usage, stop_reason, .. },
            document,
            other_choices,
            events,
            ..
        } = reply;
        let (mut state, outline, app_reply) =
            (self.hub.state(), Outline(&self.request.outline), AppReply { text, calls: tool_calls });
        if self.is_changed {
            state.stale_signatures.extend(protocol::signatures_in(&document));
        }
        let (payload, mut verdicts) = match &error {
            None => (Some(app_reply.payload(outline)), state.session.checker.reply(&slot.agent, outline, &app_reply)),
            Some(error) => (None, Verdicts::unreadable(format!("the call failed: {error}"))),
        };
        verdicts.checks.extend(complete.filter(|_| error.is_none()));
        for (number, choice) in (2..).zip(other_choices) {
            let complete = completeness(&choice);
            let app_reply = AppReply { text: choice.answer.text, calls: choice.answer.tool_calls };
            let mut checks = state.session.checker.reply(&slot.agent, outline, &app_reply).checks;
            checks.extend(complete);
            verdicts.add_choice(number, checks);
        }

        let (run, model) = (&state.session.writer.run, self.model());
        let handoff = HandoffEvent {
            calls: vec![run.next_call_id()],
            caller: identity.headers(),
            ..verdicts.into_handoff(run, slot.clone(), payload.as_ref())
        };
        let is_live = source == ReplySource::Live;
        let (sent, has_failed) = (self.sent_request(), error.is_some());
        let answers = self.fingerprint.clone();
        let (text, tool_calls, reasoning) = (app_reply.text.into(), app_reply.calls, reasoning.into());
        let provider = upstream.filter(|_| is_live).map(Upstream::provider);
        let reply = session::Reply {
            model,
            source,
            answers,
            text,
            reasoning,
            stop_reason,
            provider,
            server: upstream
                .filter(|_| is_live)
                .map(Upstream::server)
                .or_else(|| self.plan.server.clone().filter(|_| !is_live)),
            tool_calls,
            usage,
            cost,
            ..session::Reply::default()
        };
        let call = CallEvent {
            request: Some(sent.clone()),
            response: Some(session::Response {
                status: status.as_u16(),
                body: document.to_string().into(),
                events: (!events.is_empty()).then(|| Value::from(events).to_string().into()),
            }),
            stale: is_stale,
            own_request: self.own_request.clone(),
            latency_ms,
            notes: self.notes.clone(),
            ..CallEvent::recorded(reply, error)
        };
        let ruling = match &self.plan.on_reply {
            Some(work) if !is_live || !has_failed => Ruling::Repeat(work, !is_live),
            _ if can_stop => {
                state.holds_reply(&handoff, &identity.names, self.pending(identity, &sent, Some(&call)), outline)
            }
            _ => Ruling::Pass,
        };
        let call = run.new_call(slot.clone(), &self.request.messages, call);
        let id = state.add(Some(Event::Call(Box::new(call))), handoff, ruling)?;
        if let Some((recording, entry)) = state.recording.as_mut().zip(self.plan.entry) {
            recording.finish(entry, Some(id));
        }
        Ok(id)
    }
}
