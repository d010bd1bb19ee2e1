//! Who an exchange is from, as far as that is known when its request arrives.

use std::sync::Arc;

use axum::http::HeaderMap;

use super::hub::State;
use super::upstream::{AGENT_HEADER, CONVERSATION_HEADER};
use crate::base::text;
use crate::capture::{self, Arrival, slug};
use crate::protocol::Outline;
use crate::session::{Caller, Link, Message, Slot};

pub struct Identity {
    pub slot: Slot,
    /// All that the agent goes by. A breakpoint or a contract may use any.
    pub names: Vec<String>,
    pub links: Vec<Link>,
    /// Whether the work has just come from another agent.
    pub is_handed_over: bool,
    pub conversations: Vec<Arc<str>>,
    pub caller: Caller,
}

impl Identity {
    /// What a handoff has to keep of the request, if it has the call too.
    pub fn headers(&self) -> Option<Box<Caller>> {
        let Caller { agent, conversation, .. } = self.caller.clone();
        (agent.is_some() || conversation.is_some()).then(|| Caller { agent, conversation, ..Caller::default() }.into())
    }
}

impl State {
    pub(super) fn identify(
        &mut self,
        headers: &HeaderMap,
        outline: Outline<'_>,
        messages: &[Arc<Message>],
    ) -> Identity {
        let header = |name: &str, tidy: fn(&str) -> String| {
            Some(tidy(&String::from_utf8_lossy(headers.get(name)?.as_bytes()))).filter(|value| !value.is_empty())
        };
        // Two long ids may differ only at their ends.
        let short = |id: &str| if id.len() > 128 { text::fingerprint(id) } else { id.trim().to_owned() };
        let (agent, conversation) = (header(AGENT_HEADER, slug), header(CONVERSATION_HEADER, short));
        let caller = Caller { agent, conversation, ..capture::caller_of(outline) };
        let Arrival { names, links, is_handed_over, conversations } =
            self.session.writer.graph.arrival(messages, &caller);
        self.requests += 1;
        let slot = Slot::first_attempt("", links.iter().map(|link| link.from).collect(), self.requests);
        let mut identity = Identity { slot, names, links, is_handed_over, conversations, caller };
        self.choose_name(&mut identity);
        identity
    }

    /// A call is logged under the name by which it is checked.
    pub(super) fn choose_name(&self, Identity { slot, names, .. }: &mut Identity) {
        slot.agent = self.session.checker.name_with_a_contract(names).or(names.first()).cloned().unwrap_or_default();
    }
}
