//! The calls behind the selected row: how each went, and the exact request that it sent.

use super::Workbench;
use super::overlay::{Overlay, Subject};
use super::tree::Row;
use crate::base::{Error, Result, json};
use crate::ops::Work;
use crate::provider;
use crate::session::{Call, CallOutcome, Totals};
use crate::tui::Effect;
use crate::tui::theme::Tone;
use crate::tui::view::{Document, Language, Viewer};

impl Workbench {
    /// The call that is `offset` places from the one on show, or else the last, with its place and their number.
    fn call(&self, offset: isize) -> Result<(&Call, usize, usize)> {
        let calls: Vec<&Call> = match self.tree.selected() {
            Some(Row::Due(slot)) => {
                self.run.branch().due_for(&slot).into_iter().flat_map(|due| self.run.calls_of(&due.calls)).collect()
            }
            Some(Row::Handoff(id)) => match self.run.find(id) {
                Some((edit, _)) if edit.calls.is_empty() => edit.answer.as_deref().into_iter().collect(),
                found => found.into_iter().flat_map(|(handoff, _)| self.run.calls_of(&handoff.calls)).collect(),
            },
            Some(Row::Tool(_)) => {
                return Err(Error::new("the panes show all of a tool call").hint("i is for its handoff."));
            }
            _ => Vec::new(),
        };
        let calls: Vec<&Call> = calls.into_iter().filter(|call| call.tool.is_none()).collect();
        let (shown, last) = (self.subject(), calls.len().saturating_sub(1));
        let index = calls
            .iter()
            .position(|call| Some(Subject::Call(call.id)) == shown)
            .unwrap_or(last)
            .saturating_add_signed(offset)
            .min(last);
        Ok((calls.get(index).ok_or_else(|| Error::new("no call has ended here yet"))?, index, calls.len()))
    }

    /// One that waits to be tried again has yet to be sent, and the call before it says why.
    fn request_in_flight(&self) -> Option<Overlay> {
        let Some(Row::Due(slot)) = self.tree.selected() else { return None };
        let flight = self.flight_for(&slot).filter(|flight| flight.wait().is_none())?;
        let Work::Ask { model, body, .. } = &flight.work else { return None };
        let mut document = Document::default();
        document.push_code(&json::pretty(&json::parse(body).ok()?), Language::Json);
        Some(Overlay { title: format!("Request to {model}"), viewer: Viewer::new(document), subject: Subject::Other })
    }

    pub(super) fn show_call(&mut self, offset: isize) -> Result<()> {
        if offset == 0
            && let Some(overlay) = self.request_in_flight()
        {
            self.overlay = Some(overlay);
            return Ok(());
        }
        let (call, index, count) = self.call(offset)?;
        let mut document = Document::default();
        document.push(&format!("{} · {}", call.reply.model, Totals::of([call]).figures().join(" · ")), Tone::Text);
        if let Some(check) = call.check() {
            document.push(&format!("the judge of `{check}`: {}", call.reply.text), Tone::Text);
        }
        for note in &call.notes {
            document.push(&format!("! {note}"), Tone::Warn);
        }
        match &call.outcome {
            CallOutcome::Done => document.push("✓ done", Tone::Pass),
            CallOutcome::Cancelled => document.push("! cancelled", Tone::Warn),
            CallOutcome::Failed(error) => document.push(&format!("✗ {error}"), Tone::Fail),
        };
        if call.outcome != CallOutcome::Done && !call.reply.text.is_empty() {
            document.push("\npartial output", Tone::Accent);
            document.push(&call.reply.text, Tone::Text);
        }
        document.push("\nrequest body", Tone::Accent);
        match provider::request_body(call) {
            Ok(body) => document.push_code(&json::pretty(&body), Language::Json),
            Err(error) => document.push(&error.to_string(), Tone::Muted),
        };
        let title = format!("Call {}, {} of {count}", call.id, index + 1);
        self.overlay = Some(Overlay { title, viewer: Viewer::new(document), subject: Subject::Call(call.id) });
        Ok(())
    }

    pub(super) fn copy_request(&mut self, as_curl: bool) -> Result<Effect> {
        let (call, ..) = self.call(0)?;
        let (text, what) = match as_curl {
            true => (provider::curl(call)?, "as a curl command, without the key"),
            false => (json::safe_line(&provider::request_body(call)?), "as JSON"),
        };
        self.tell(format!("Copied the request of {} {what}.", call.id));
        Ok(Effect::Copy(text))
    }
}
