//! Makes a person's edit of a request again in the later ones, since the app knows nothing of it.

use serde_json::Value;

use super::exchange::Exchange;
use super::identity::Identity;
use super::request::AppRequest;
use crate::capture::carry::{RequestEdit, Scope};
use crate::session::{Handoff, Run};

/// Each that has been let through in the conversation of this request.
fn sticky<'a>(run: &'a Run, identity: &'a Identity) -> impl Iterator<Item = &'a Handoff> {
    let edits = run.sticky.iter().filter_map(|id| run.find(*id)).filter(|(_, standing)| standing.is_forwarded());
    edits
        .map(|(edit, _)| edit)
        .filter(|edit| edit.conversation.as_ref().is_some_and(|it| identity.conversations.contains(it)))
}

impl Exchange {
    /// The request with the edits that stick, if any bears on it. The call's notes say which.
    pub(super) fn with_sticky_edits(&mut self, identity: &Identity, own: &AppRequest) -> Option<Value> {
        sticky(&self.hub.state().session.writer.run, identity).next()?;
        let (mut request, mut misfits) = (own.body().clone(), Vec::new());
        {
            let run = &self.hub.state().session.writer.run;
            for edit in sticky(run, identity) {
                let (id, [before, after]) = (edit.id, [run.original_of(edit), Some(edit)].map(|it| it?.value()));
                let is_of_its_protocol = |it: &Value| it.get(self.protocol.conversation_key()).is_some();
                let changes = before
                    .filter(is_of_its_protocol)
                    .zip(after)
                    .and_then(|(before, after)| RequestEdit::between(self.protocol, &before, &after));
                match changes.map(|it| {
                    it.apply(self.protocol, &request, Scope::of(identity.names.contains(edit.slot.turn_of())))
                }) {
                    Some(Ok(made)) if made != request => {
                        self.notes.push(format!("sent with the edit {id}, which sticks"));
                        request = made;
                    }
                    Some(Err(part)) => misfits.push(format!("the edit {id} no longer fits {part}, and was left out")),
                    _ => {}
                }
            }
        }
        misfits.iter().for_each(|why| self.hub.tell(format!("For {}, {why}.", identity.slot.agent)));
        self.notes.extend(misfits);
        (request != *own.body()).then_some(request)
    }

    /// The same for an edit that had stuck when a recording was made.
    pub(super) fn with_recorded_edit(&self, own: &AppRequest) -> Option<Value> {
        let made = self.plan.request_edit.as_ref()?.apply(self.protocol, own.body(), Scope::ItsAgent);
        made.ok().filter(|made| made != own.body())
    }
}
