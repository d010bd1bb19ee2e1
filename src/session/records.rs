//! A call and a handoff as a run holds them: the event, and what follows from its place in the log.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;

use serde_json::Value;

use super::{CallEvent, HandoffEvent, Message};
use crate::base::json;
use crate::handoff::Check;

#[derive(Debug)]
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

#[derive(Debug)]
pub struct Handoff {
    pub(super) event: HandoffEvent,
    /// Its place in the pipeline's flow, shared by its retries and edits and free of ids and timing.
    pub seat: String,
    /// How often each agent has had a turn on the way here, this one included.
    pub visits: Arc<BTreeMap<String, u32>>,
    /// The call whose reply it was read from. An edit has that of the handoff it replaces.
    pub answer: Option<Arc<Call>>,
}

impl Deref for Handoff {
    type Target = HandoffEvent;

    fn deref(&self) -> &HandoffEvent {
        &self.event
    }
}

impl HandoffEvent {
    pub fn value(&self) -> Option<Value> {
        json::parse(self.payload.as_deref()?).ok()
    }

    pub fn failures(&self) -> impl Iterator<Item = &Check> {
        self.checks.iter().filter(|check| check.failed())
    }

    /// `researcher→writer`
    pub fn route(&self) -> String {
        format!("{}→{}", self.slot.agent, self.receivers())
    }

    pub fn receivers(&self) -> String {
        if self.to.is_empty() { "end".into() } else { self.to.join(", ") }
    }
}
