//! Sends an exchange's request on, and either passes the reply to the app as it comes or keeps it for a decision.

use std::time::{Duration, Instant};

use axum::body::Bytes;
use axum::http::header;
use tokio::time::{Interval, MissedTickBehavior};

use super::exchange::{Attempt, Exchange};
use super::identity::Identity;
use super::upstream::{Upstream, end_to_end};
use super::waiters::{OpenBodies, PULSE, Reply};
use crate::base::{Error, Result, http};
use crate::engine::Prompt;
use crate::ops::{Update, Work, ms_since};
use crate::protocol::{self, Fault, Outline, ParsedReply, ReplyReader};
use crate::session::{HUNG_UP, HandoffId, ReplySource, Slot};

/// Of a reply that the app has to wait for.
const MOST_KEPT: usize = 256 << 20;

/// A reply that has been read up to its end, or to where it went wrong.
struct Reading {
    reply: ParsedReply,
    /// Why there is none, with no key in it.
    error: Option<Error>,
    /// What the app has not had.
    kept: Vec<u8>,
    is_broken: bool,
}

/// How the clients are treated while the upstream is awaited.
struct Wait {
    ticks: Interval,
    /// A person has asked again, so the clients are kept alive, and the call goes on without them.
    is_held: bool,
    /// They get a sign of life only when the upstream has given one, so that they time out if it stalls.
    passes_signs_on: bool,
    has_news: bool,
    /// How many retries had joined when a client was first there. After a hold, it may be between two tries.
    retries: Option<usize>,
}

impl Exchange {
    /// Gives the handoff and the reply as it came, or `None` where that has gone to the app already.
    pub(super) async fn call(&self, slot: &Slot, identity: &Identity) -> Result<Option<(HandoffId, Reply)>> {
        let upstream = self.hub.upstreams.as_ref().ok_or_else(|| Error::new("there is no upstream"))?.of(&self.head)?;
        let (outline, is_retry, was_held) =
            (Outline(&self.request.outline), slot.replaces.is_some(), *slot != identity.slot);
        let may_hold = is_retry || self.plan.on_reply.is_some() || self.hub.state().may_hold(&identity.names, outline);
        let prompt = Prompt { messages: self.request.messages.clone(), ..Prompt::default() };
        let (protocol, request) = (self.protocol, self.request.clone());
        let body = Box::new(move || protocol.as_sent(request.stored()).to_string().into());
        let work = Work::Ask { model: self.model(), prompt, body, notes: self.notes.clone() };
        self.show(Update::Calling { slot: slot.clone(), work, wait: Duration::ZERO });

        let mut headers = end_to_end(&self.head.headers);
        [header::ACCEPT_ENCODING, header::CONTENT_LENGTH].iter().for_each(|name| drop(headers.remove(name)));
        let (started, sending) =
            (Instant::now(), upstream.send(&self.head, headers, Some(self.request.bytes.clone().into())));
        let attempt = |reply, error, status| Attempt {
            reply,
            error,
            status,
            source: if upstream.script.is_some() { ReplySource::Scripted } else { ReplySource::Live },
            latency_ms: ms_since(started),
            is_stale: false,
        };
        let record =
            |reply, error, status, can_stop| self.record(slot, identity, attempt(reply, error, status), can_stop);
        let mut ticks = tokio::time::interval_at(tokio::time::Instant::now() + PULSE, PULSE);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let retries = (!was_held || !self.waiters.all_disconnected()).then(|| self.waiters.retries());
        let mut wait = Wait { ticks, is_held: is_retry, passes_signs_on: false, has_news: false, retries };
        let mut response = match self.patiently(&mut wait, sending).await.unwrap_or_else(|| Err(Error::new(HUNG_UP))) {
            Ok(response) => response,
            Err(error) => {
                let reply = Reply::unreachable(&error);
                let nothing = ParsedReply { document: protocol::error_body(&error.message), ..ParsedReply::default() };
                return Ok(Some((record(nothing, Some(error), reply.status, is_retry)?, reply)));
            }
        };

        let (status, headers) = (response.status(), end_to_end(response.headers()));
        let flow = if may_hold { None } else { self.waiters.begin(status, &headers) };
        wait.passes_signs_on = status.is_success() && (was_held || outline.is_streamed());
        let Reading { reply: parsed, error, kept, is_broken } =
            self.read(slot, upstream, &mut response, flow.as_ref(), wait).await;
        let Some(flow) = flow else {
            let lost = error.as_ref().filter(|_| is_broken).map(Reply::unreachable);
            let (can_stop, reply) = (is_retry || error.is_none(), Reply { status, headers, body: kept.into() });
            return Ok(Some((record(parsed, error, status, can_stop)?, lost.unwrap_or(reply))));
        };

        let written = self.record_unsynced(slot, identity, attempt(parsed, error, status), false);
        if let Err(error) = written.and(self.hub.sync_together().await) {
            self.hub.tell(format!("A call was not recorded: {error}"));
        }
        let mut rest = Ok(Some(Bytes::from(kept)));
        while let Ok(Some(piece)) = rest {
            rest = if flow.send(piece).await && !is_broken { response.chunk().await } else { Ok(None) };
        }
        if is_broken || rest.is_err() {
            flow.break_off().await;
        }
        Ok(None)
    }

    /// The last piece is kept back even from a `flow`, so that the call is on disk before the app can make its next.
    async fn read(
        &self,
        slot: &Slot,
        upstream: &Upstream,
        response: &mut reqwest::Response,
        flow: Option<&OpenBodies>,
        mut wait: Wait,
    ) -> Reading {
        let mut reader = ReplyReader::new(self.protocol, response.status().as_u16()).keeping_events();
        let (mut kept, mut shown, mut left) = (Vec::new(), (0, 0), response.content_length());
        let is_over = |reader: &ReplyReader, left| left == Some(0) || flow.is_some() && reader.is_done();
        let broke = loop {
            if is_over(&reader, left) {
                break None;
            }
            let piece = match flow {
                None => self.patiently(&mut wait, response.chunk()).await,
                Some(flow) => tokio::select! {
                    piece = response.chunk() => Some(piece),
                    () = flow.disconnected() => None,
                },
            };
            let Some(piece) = piece else { break Some(HUNG_UP.to_owned()) };
            let piece = match piece {
                Ok(Some(piece)) => piece,
                Ok(None) => break None,
                Err(error) => break Some(format!("the reply broke off: {}", http::root_cause(&error.without_url()))),
            };
            reader.push(&piece);
            if let Some((text, reasoning)) = reader.answer().since(&mut shown) {
                self.show(Update::Streamed { slot: slot.clone(), text, reasoning });
            }
            left = left.map(|left| left.saturating_sub(piece.len() as u64));
            match flow {
                Some(flow) if !is_over(&reader, left) => drop(flow.send(piece).await),
                None if let Some(fault @ Fault::TooLarge(..)) = reader.fault() => break Some(fault.to_string()),
                None if kept.len() > MOST_KEPT => break Some(Fault::TooLarge("stream", MOST_KEPT).to_string()),
                _ => kept.extend(piece),
            }
        };
        let (is_broken, mut reply) = (broke.is_some(), reader.finish());
        reply.events.iter_mut().chain([&mut reply.document]).for_each(|it| drop(protocol::remove_credentials(it)));
        if !reply.events.is_empty() && !protocol::says_more(&reply.events, &self.events_of(&reply.document)) {
            reply.events.clear();
        }
        let error = reply.fault.as_ref().map(|fault| {
            let secrets = upstream.with_secrets_of(&self.head, self.request.credentials.clone());
            secrets.redact_json(&mut reply.document);
            let why = broke.filter(|_| matches!(fault, Fault::EndedEarly)).unwrap_or_else(|| fault.to_string());
            Error::new(secrets.redact(&why))
        });
        Reading { reply, error, kept, is_broken }
    }

    /// `None` once the clients have given up.
    async fn patiently<T>(&self, wait: &mut Wait, work: impl Future<Output = T>) -> Option<T> {
        let mut work = std::pin::pin!(work);
        loop {
            tokio::select! {
                result = &mut work => {
                    wait.has_news = true;
                    return Some(result);
                }
                _ = wait.ticks.tick() => {}
            }
            if wait.is_held || std::mem::take(&mut wait.has_news) && wait.passes_signs_on {
                self.pulse();
            }
            let now = (!self.waiters.all_disconnected()).then(|| self.waiters.retries());
            wait.retries = wait.retries.or(now);
            if wait.retries != now && !wait.is_held {
                return None;
            }
        }
    }

    fn show(&self, update: Update) {
        (self.hub.state().session.writer.watcher)(update);
    }
}
