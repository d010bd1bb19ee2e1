//! Answers an app from a recording, and says how a request differs from the one that was recorded.

use std::collections::HashSet;
use std::path::Path;

use axum::http::StatusCode;
use serde_json::Value;

use crate::base::secrets::{self, Key, Masks};
use crate::base::{Error, Result, json, text};
use crate::capture::AppReply;
use crate::protocol::{self, NewReply, Outline};
use crate::session::{Handoff, HandoffId, Origin, ReplySource, Run, Snapshot};
use crate::{inspect, runner};

/// Of the unused requests, the earliest are compared with one that matches none.
const MOST_COMPARED: usize = 64;

pub struct RecordedResponse {
    pub status: StatusCode,
    pub document: Value,
    pub source: ReplySource,
}

struct Entry {
    id: HandoffId,
    agent: String,
    /// The digest of the app's own, normalised: before any edit or retry. The requests themselves are made when
    /// needed, since together they grow with the square of the run.
    request: String,
    /// `None` once it is used, and for one that is to be asked afresh.
    reply: Option<RecordedResponse>,
}

pub struct Recording {
    run: Run,
    entries: Vec<Entry>,
    /// The requests from `--from` on, which go to the upstream.
    later: Option<Vec<String>>,
    faults: Vec<String>,
    /// Those in the recorded requests. The app's own have the keys.
    masks: Masks,
    own_keys: Vec<Key>,
}

/// The reply that a handoff amounts to, with any edit written in.
pub fn document_of(handoff: &Handoff) -> Result<(StatusCode, Value)> {
    let damaged = || Error::new(format!("the reply of {} is damaged", handoff.id));
    let (call, response) =
        handoff.answer.as_ref().and_then(|call| Some((call, call.response.as_ref()?))).ok_or_else(damaged)?;
    let (status, document) =
        StatusCode::from_u16(response.status).ok().zip(json::parse(&response.body).ok()).ok_or_else(damaged)?;
    Ok(match (AppReply::of(handoff)?, call.error()) {
        (Some(AppReply { text, calls }), error) if handoff.origin == Origin::Edit => {
            let ((protocol, outline), base) = (call.outline()?, if error.is_some() { Value::Null } else { document });
            let new =
                NewReply { model: Outline(&outline).model(), id: &call.id.to_string(), text: &text, calls: &calls };
            (StatusCode::OK, protocol.rewrite_reply(&base, &new))
        }
        (_, Some(error)) if status.is_success() => (StatusCode::BAD_GATEWAY, protocol::error_body(&error.message)),
        _ => (status, document),
    })
}

/// The app's request for a handoff, and the first handoff of their exchange.
fn request_for(run: &Run, handoff: &Handoff) -> Result<(Value, HandoffId)> {
    let first = |handoff| run.attempts_up_to(handoff).last().unwrap_or(handoff);
    let own = first(handoff);
    let call = own.answer.as_ref().ok_or_else(|| Error::new(format!("{} has no call", own.id)))?;
    let (protocol, outline) = call.outline()?;
    let sent = protocol.join(outline, &call.messages);
    Ok(match run.preparations(&own.slot).next().map(first) {
        Some(held) => (protocol::normalised(&protocol::with_context(sent, held.value().unwrap_or_default())), held.id),
        None => (protocol::normalised(&sent), own.id),
    })
}

/// Long texts are broken at their line ends, so that a diff shows the line that changed.
fn lines_of(request: &Value) -> String {
    json::pretty(request).replace("\\n", "\\n\n")
}

impl Recording {
    pub fn read(path: &Path, from: Option<HandoffId>) -> Result<Self> {
        let run = Snapshot::read(path)?.whole()?;
        if run.driver().follows_a_pipeline() {
            return Err(Error::new(format!("{} was made by a pipeline, and not through the proxy", path.display()))
                .hint("`baton test` replays it."));
        }
        let from = from.map(|id| run.locate(id)).transpose()?.map(|(handoff, _)| {
            let first = run.attempts_up_to(handoff).last().unwrap_or(handoff);
            request_for(&run, first).map_or(first.id, |(_, id)| id)
        });
        let (mut entries, mut later) = (Vec::new(), Vec::new());
        let mut masks = Masks::default();
        for (handoff, _) in run.history().filter(|(it, standing)| standing.is_forwarded() && it.answer.is_some()) {
            handoff
                .mismatch()
                .map_or(Ok(()), |why| Err(Error::new(why).hint("To keep that payload, take out its `checksum`.")))?;
            let ((request, first), (status, document)) = (request_for(&run, handoff)?, document_of(handoff)?);
            let request = request.to_string();
            masks.add_from(&request);
            let request = text::digest(&request);
            if from.is_some_and(|from| first >= from) {
                later.push(request);
                continue;
            }
            let is_scripted = handoff.answer.as_ref().is_some_and(|call| call.reply.source == ReplySource::Scripted);
            let source = if is_scripted { ReplySource::Scripted } else { ReplySource::Recorded };
            let reply = Some(RecordedResponse { status, document, source });
            entries.push(Entry { id: handoff.id, agent: handoff.slot.agent.clone(), request, reply });
        }
        entries.sort_by_key(|entry| entry.id);
        Ok(Self { run, entries, later: from.map(|_| later), faults: Vec::new(), masks, own_keys: runner::own_keys() })
    }

    /// Each reply is served once, to the same request, in whatever order they come. `None` is for the upstream.
    pub fn serve(&mut self, agent: &str, request: &Value) -> Result<Option<RecordedResponse>> {
        let sent = request.to_string();
        let keys = self.masks.keys_behind(&sent, &self.own_keys);
        let masked = if keys.is_empty() { None } else { json::parse(&secrets::masked(&sent, &keys)).ok() };
        let request = protocol::normalised(masked.as_ref().unwrap_or(request));
        let digest = text::digest(&request.to_string());
        let same = self.entries.iter_mut().filter(|entry| entry.request == digest).find_map(|entry| entry.reply.take());
        if same.is_some() || self.later.as_ref().is_some_and(|later| later.contains(&digest)) {
            return Ok(same);
        }
        let asked = lines_of(&request);
        let fault = match self.nearest(agent, &asked) {
            None if self.later.is_some() => return Ok(None),
            Some((Entry { id, agent, .. }, recorded)) => {
                let lines = inspect::changed_lines(&recorded, &asked);
                let lines = text::join(lines.iter().map(|line| format!("  {line}")), "\n");
                format!("{id} {agent}: the request changed\n{lines}")
            }
            None => format!(
                "{agent} made a request after the {} that were recorded",
                text::count(self.entries.len(), "call")
            ),
        };
        let fault = secrets::masked(&fault, &secrets::keys_in(&fault, &self.own_keys));
        let error = Error::new(format!("Baton has no recorded reply. {}", fault.lines().next().unwrap_or_default()));
        self.faults.extend((!self.faults.contains(&fault)).then_some(fault));
        Err(error)
    }

    /// The unused request that differs in the fewest lines, since an agent may be in several conversations at once.
    fn nearest(&self, agent: &str, asked: &str) -> Option<(&Entry, String)> {
        let asked: HashSet<&str> = asked.lines().collect();
        let mut unused = Vec::from_iter(self.entries.iter().filter(|entry| entry.reply.is_some()));
        unused.sort_by_key(|entry| entry.agent != agent);
        let requests = unused.into_iter().take(MOST_COMPARED).filter_map(|entry| {
            Some((entry, lines_of(&request_for(&self.run, self.run.handoffs.get(&entry.id)?).ok()?.0)))
        });
        let distance = |lines: &str| lines.lines().collect::<HashSet<_>>().symmetric_difference(&asked).count();
        requests.min_by_key(|(entry, lines)| (entry.agent != agent, distance(lines)))
    }

    /// Once the app has ended. Replies that are unused after a changed request are no news.
    pub fn faults(&self) -> Vec<String> {
        let unused = self.entries.iter().filter(|entry| entry.reply.is_some() && self.faults.is_empty());
        let unused = unused.map(|entry| format!("{} {}: the app never made this request", entry.id, entry.agent));
        self.faults.iter().cloned().chain(unused).collect()
    }
}
