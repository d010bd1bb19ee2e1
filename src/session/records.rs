//! A call and a handoff as a run holds them: the event, and what follows from its place in the log.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use serde_json::Value;

use super::memory::Heads;
use super::onward::ends_an_arm;
use super::{CallEvent, HandoffEvent, Message, Origin, Setup, Slot};
use crate::base::{Result, json, text};
use crate::handoff::Check;
use crate::pipeline::route::{END, HUMAN};

#[derive(Clone, Debug)]
pub struct Call {
    pub(super) event: CallEvent,
    /// The prompt with its references resolved.
    pub messages: Vec<Arc<Message>>,
}

impl Deref for Call {
    type Target = CallEvent;

    fn deref(&self) -> &CallEvent {
        &self.event
    }
}

impl Call {
    /// For a call of an app or an import. It has those fields too that some protocols put in the address.
    pub fn request_of_an_app(&self) -> Result<Value> {
        self.outline().map(|(protocol, outline)| protocol.join(outline, &self.messages))
    }
}

#[derive(Clone, Debug)]
pub struct Handoff {
    pub(super) event: HandoffEvent,
    /// Names its turn in the pipeline's flow. It is shared by its retries and edits and free of ids and timing.
    pub turn_id: String,
    /// How often each agent has had a turn on the way here, this one included.
    pub visits: Arc<BTreeMap<String, u32>>,
    /// The call, to a model or a tool, whose reply it was read from. An edit has that of the handoff it replaces.
    pub answer: Option<Arc<Call>>,
    /// What its branch ran with when it was made.
    pub setup: Setup,
    /// See [`super::Run::place`].
    pub place: Vec<usize>,
    /// The name that was logged, where its agent has another now.
    pub(super) logged_agent: Option<String>,
    /// Memory without its own writes, and with them.
    pub(super) seen: Heads,
    pub(super) left: Heads,
    pub(super) actual_checksum: OnceLock<Option<String>>,
}

impl Deref for Handoff {
    type Target = HandoffEvent;

    fn deref(&self) -> &HandoffEvent {
        &self.event
    }
}

impl Handoff {
    /// That of its payload as it is now. `None` where it has none that can be read.
    pub fn actual_checksum(&self) -> Option<&str> {
        self.actual_checksum.get_or_init(|| self.value().as_ref().map(json::checksum)).as_deref()
    }

    /// Its prompt, its reply and its payload.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        let prompt = self.answer.iter().flat_map(|call| &call.messages).flat_map(|it| [&it.text, &it.added]);
        prompt.chain(self.answer.iter().map(|call| &call.reply.text)).chain(&self.payload).map(Deref::deref)
    }

    /// Whether there is a model to ask again.
    pub fn can_be_sent_back(&self) -> bool {
        self.answer.as_ref().is_some_and(|call| call.tool.is_none())
    }

    /// The one that was logged. Where a file has none, the payload is taken as it is.
    pub fn shown_checksum(&self) -> Option<&str> {
        self.checksum.as_deref().or_else(|| self.actual_checksum())
    }

    /// Says so where the payload was changed in the file after it was judged.
    pub fn mismatch(&self) -> Option<String> {
        let logged = self.checksum.as_deref().filter(|&logged| Some(logged) != self.actual_checksum())?;
        Some(format!("the payload of {} does not match its checksum, {}", self.id, text::excerpt(logged, 13)))
    }
}

impl HandoffEvent {
    /// `edit of h1`, for one that is no plain first attempt.
    pub fn lineage(&self) -> Option<String> {
        Some(match (self.origin, self.slot.replaces) {
            (_, Some(old)) if self.is_rejudged => format!("{old} judged again"),
            (Origin::Call, None) if let Some(old) = self.in_place_of => match self.is_unchanged {
                true => format!("same as {old}"),
                false => format!("{old} asked again"),
            },
            (_, Some(old)) if !self.request_edits.is_empty() => format!("{old} with an edited request"),
            (Origin::Edit, None) => "supplied by hand".into(),
            (Origin::Edit, Some(old)) => format!("edit of {old}"),
            (_, old) => format!("{} of {}", if self.is_rerun { "re-run" } else { "retry" }, old?),
        })
    }

    pub fn value(&self) -> Option<Value> {
        json::parse(self.payload.as_deref()?).ok()
    }

    pub fn pending(&self) -> impl Iterator<Item = &Check> {
        self.checks.iter().filter(|check| check.is_pending())
    }

    pub fn failures(&self) -> impl Iterator<Item = &Check> {
        self.checks.iter().filter(|check| check.failed())
    }

    /// The checks that fail or warn.
    pub fn objections(&self) -> impl Iterator<Item = &Check> {
        self.checks.iter().filter(|check| check.objects())
    }

    /// `researcher→writer`
    pub fn route(&self) -> String {
        format!("{}→{}", self.slot.agent, self.receivers())
    }

    /// `legal, worker ×3`. One that is a guess ends in `?`.
    pub fn receivers(&self) -> String {
        let named = |same: &[String]| {
            let doubt = if self.onward.guessed.contains(&same[0]) { "?" } else { "" };
            if same.len() > 1 { format!("{} ×{}{doubt}", same[0], same.len()) } else { same.concat() + doubt }
        };
        match self.to.chunk_by(String::eq).map(named).collect::<Vec<_>>().join(", ") {
            _ if self.onward.unknown => "?".into(),
            _ if self.onward.abort.is_some() => "abort".into(),
            names if names.is_empty() => if self.onward.app { "app" } else { END }.into(),
            names => names,
        }
    }

    /// The attempts that forwarding it calls for.
    pub fn next_attempts(&self) -> Vec<Slot> {
        Slot::first_attempts(Some(self.id), &self.to, &self.onward.sends)
    }

    pub fn ends_an_arm(&self) -> bool {
        self.to.is_empty()
            || self.to.iter().enumerate().any(|(position, name)| ends_an_arm(name, self.onward.sends.get(position)))
    }

    /// Whether it stands for an answer that a person has yet to give.
    pub fn is_question(&self) -> bool {
        self.slot.agent == HUMAN && self.payload.is_none()
    }
}
