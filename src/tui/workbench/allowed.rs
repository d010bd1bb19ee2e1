//! Whether the run can take a decision now, and which keys get past a refusal.

use super::selection::Selection;
use crate::base::{Error, Result};
use crate::engine;
use crate::handoff::Verdict;
use crate::session::{Action, Driver, HandoffId};

pub const IN_FLIGHT: &str = "a call is in flight";

/// Fails unless the run can take a decision now.
pub fn require_idle(here: &Selection<'_>) -> Result<()> {
    let has_ended = here.app.as_ref().is_some_and(|app| app.ending.is_some() || here.run.branch().aborted.is_some());
    if here.run.driver() == Driver::Import && here.may_resend && !here.can_resend() {
        Err(Error::new("its app is still sending")
            .hint("Once that has ended, or the session is opened again, R asks a call again."))
    } else if here.comparing {
        Err(Error::new("a comparison is running").hint("C shows it, and Esc cancels it."))
    } else if has_ended && !here.can_resend() {
        Err(Error::new("the app's calls are refused from here on").hint("Once it has ended, R asks one again."))
    } else if here.rules().map(|_| here.is_waiting_for_a_call())? {
        Err(Error::new(IN_FLIGHT).hint("Esc cancels it."))
    } else {
        Ok(())
    }
}

pub fn allowed(here: &Selection<'_>, action: Action) -> Result<HandoffId> {
    let id = require_idle(here).and(here.target())?.0.id;
    permit(here, id, action).map(|()| id)
}

pub fn permit(here: &Selection<'_>, id: HandoffId, action: Action) -> Result<()> {
    engine::allows(&here.run, id, action).map_err(|error| {
        if error.hint.is_some() && !here.run.driver().can_go_back() {
            error.hint("Once the app has ended, R asks it again.")
        } else {
            way_past(here, id, action, error)
        }
    })
}

/// A refusal, with the keys that get past it.
fn way_past(here: &Selection<'_>, id: HandoffId, action: Action, refusal: Error) -> Error {
    refusal.hint(match here.run.find(id) {
        _ if action == Action::Rerun => "e edits it.",
        Some((_, standing)) if !standing.is_open() => "e or r starts a new branch from it.",
        Some((handoff, _)) if handoff.is_question() => "a answers it.",
        Some((handoff, _)) if handoff.mismatch().is_some() => "e and Ctrl-S take it as your edit, and r retries.",
        _ if action == Action::Judge => "An edit is judged anew.",
        _ if here.engine().is_ok_and(|engine| engine.ruling(id).to.is_some()) => {
            "c hands it to `on_fail`, e edits it, and r retries."
        }
        Some((handoff, _)) if handoff.onward.unknown && handoff.payload.is_some() => "e edits it, and r retries.",
        Some((handoff, _)) if handoff.payload.is_none() => "e edits the raw text, and r retries.",
        Some((handoff, _)) if handoff.verdict == Verdict::Fail => "e edits it, r retries, and F overrides.",
        Some((_, standing)) if standing.hold.is_some() => "a approves it.",
        _ => "Space forwards it.",
    })
}
