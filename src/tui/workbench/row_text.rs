//! The sign, the title and the state of each row of the Run pane.

use super::row::Row;
use super::state::{CallInFlight, RunState};
use crate::handoff::Verdict;
use crate::session::{CallId, CallOutcome, Hold, Origin, ReplySource, Run, Slot, State, ToolState};
use crate::tui::theme::Tone;

pub struct RowText {
    pub sign: (&'static str, Tone),
    pub title: (String, Tone),
    pub note: (String, Tone),
}

pub fn row_text(row: &Row, state: &RunState, waiting: &[Slot]) -> Option<RowText> {
    let RunState { run, in_flight, breakpoints, .. } = state;
    let named = |agent: &str| {
        format!("{agent}{}", if breakpoints.iter().any(|it| it.agent() == Some(agent)) { " ◆" } else { "" })
    };
    Some(match row {
        Row::Branch(_) => return None,
        Row::Tool(id) => return tool_text(*id, run, in_flight),
        Row::Output => RowText {
            sign: ("■", Tone::Pass),
            title: ("output".into(), Tone::Text),
            note: (String::new(), Tone::Muted),
        },
        Row::Later(agent) => {
            RowText {
                sign: ("○", Tone::Muted), title: (named(agent), Tone::Muted), note: (String::new(), Tone::Muted)
            }
        }
        Row::Due(slot) => {
            let (sign, note, tone) =
                match (in_flight.iter().find(|flight| flight.slot == *slot), run.branch().due_for(slot)) {
                    (Some(flight), _) => (
                        flight.spinner(),
                        if flight.wait().is_some() { "waiting to retry" } else { "running" },
                        Tone::Accent,
                    ),
                    (None, None) => return None,
                    (_, Some(due)) if due.tool.is_some() => ("○", "waits for its tool", Tone::Muted),
                    (_, Some(due)) if due.stop.is_some() => ("✗", "stopped", Tone::Fail),
                    (_, Some(due)) if run.failure_of(due).is_some() => ("✗", "call failed", Tone::Fail),
                    (_, Some(due)) if run.last_try(due).is_some_and(|call| call.outcome == CallOutcome::Cancelled) => {
                        ("○", "cancelled", Tone::Warn)
                    }
                    _ if waiting.contains(slot) => ("○", "waits for the others", Tone::Muted),
                    _ => ("○", "next", Tone::Muted),
                };
            RowText { sign: (sign, tone), title: (named(&slot.agent), Tone::Text), note: (note.into(), tone) }
        }
        Row::Handoff(id) => {
            let (handoff, standing) = run.find(*id)?;
            let origin = match (handoff.origin, handoff.slot.replaces) {
                _ if handoff.is_rejudged || handoff.in_place_of.is_some() => handoff.lineage(),
                _ if !handoff.request_edits.is_empty() => Some("edited request".to_owned()),
                _ if run.sticky.contains(id) => handoff.lineage().map(|edit| format!("{edit}, sticks")),
                (Origin::Call, _)
                    if handoff.answer.as_ref().is_some_and(|call| call.reply.source == ReplySource::Cached) =>
                {
                    Some("cached".to_owned())
                }
                (Origin::Call, _) => None,
                (Origin::Edit, None) => Some("by hand".to_owned()),
                (Origin::Edit, Some(old)) => Some(format!("edit of {old}")),
                (Origin::Retry, _) if handoff.is_rerun => Some("re-run".to_owned()),
                (Origin::Retry, _) => Some(format!("try {}", handoff.slot.attempt)),
            };
            let outcome = handoff.verdict.outcome();
            let (word, tone) = match (standing.waiting(), standing.state) {
                _ if handoff.pending().next().is_some() && in_flight.iter().any(|it| it.slot.inputs == [*id]) => {
                    ("being judged", Tone::Accent)
                }
                (None, State::Open) if handoff.verdict == Verdict::Pending => ("pending", Tone::Accent),
                (Some(_), _) if handoff.is_question() => ("asks you", Tone::Warn),
                (Some(Hold::Marked(_) | Hold::Asked(_)), _) => ("in review", Tone::Warn),
                (Some(Hold::Rejected), _) => ("held", Tone::Warn),
                (None, State::Open) => {
                    (if handoff.failures().next().is_some() { "rejected" } else { "open" }, outcome.into())
                }
                (None, State::Aborted | State::Overridden | State::Rerouted) => (standing.word()?, Tone::Warn),
                (None, State::Retried) if standing.is_run_again() => ("run again", Tone::Muted),
                (None, _) => (standing.word()?, Tone::Muted),
            };
            let title =
                (format!("{id} {}", handoff.route()), if standing.is_replaced() { Tone::Muted } else { Tone::Text });
            let version = handoff.pipeline.filter(|_| run.pipelines.len() > 1).map(|n| format!("v{n}"));
            // Most are forwarded, so that goes without saying.
            let word = (word != "forwarded").then(|| word.to_owned());
            let arms = (handoff.to.len() > 1).then(|| format!("{} arms", handoff.to.len()));
            let conversation = handoff.conversation.as_ref().filter(|_| state.has_several_conversations);
            let conversation = conversation.map(|name| format!("#{name}"));
            let note = Vec::from_iter([conversation, version, origin, word, arms].into_iter().flatten()).join(" · ");
            RowText {
                sign: if handoff.is_question() { ("?", Tone::Warn) } else { (outcome.sign(), outcome.into()) },
                title,
                note: (note, tone),
            }
        }
    })
}

fn tool_text(id: CallId, run: &Run, in_flight: &[CallInFlight]) -> Option<RowText> {
    let (tool, sign, state, tone) = match run.calls.get(&id) {
        Some(call) => {
            let (outcome, source) =
                (call.tool_outcome(), call.tool_source().map(|it| format!(" · {it}")).unwrap_or_default());
            (call.tool.as_ref()?, outcome.sign(), format!("{}{source}", call.tool_word()), outcome.into())
        }
        None => {
            let due = run.branch().due.iter().find(|due| due.tool.as_ref().is_some_and(|call| call.id == id))?;
            let (call, flight) = (due.tool.as_ref()?, in_flight.iter().find(|flight| flight.slot == due.slot));
            let (sign, state, tone) = match (&call.state, flight) {
                (ToolState::Held(_), _) => ("?", "to approve", Tone::Warn),
                (_, Some(flight)) => (flight.spinner(), "running", Tone::Accent),
                (ToolState::Approved, None) => ("○", "approved", Tone::Muted),
                (ToolState::Started, None) => ("?", "no result", Tone::Warn),
            };
            (&call.tool, sign, state.to_owned(), tone)
        }
    };
    let name = tool.name.rsplit('/').next().unwrap_or_default();
    let note = (format!("  {sign} {state}"), if tone == Tone::Pass { Tone::Muted } else { tone });
    Some(RowText { sign: (" ", tone), title: (format!("└ {id} {name}"), Tone::Text), note })
}
