//! Going to a finding, and from there to its evidence.

use super::found::row_of;
use super::intent::{Intent, Subject};
use super::row::{Pane, Row};
use super::state::RunState;
use super::view::View;
use crate::base::{Error, Result};
use crate::findings::Finding;
use crate::session::{Item, Status};
use crate::tui::theme::Tone;

impl View {
    /// A run that is over and has a fault opens in the overview, on the handoff of that fault.
    pub fn start_at_a_fault(&mut self, state: &RunState) {
        let is_an_old_recording = state.run.driver().runs_by_itself() && state.run.status() == Status::Paused;
        let is_over = matches!(state.run.status(), Status::Finished | Status::Failed) || is_an_old_recording;
        let fault = state.findings.first_fault().filter(|_| is_over && state.app.is_none());
        if let Some(row) = fault.and_then(|fault| row_of(&state.run, fault.at)) {
            self.tree.select_row(&state.run, &row);
            self.overview.open();
        }
        self.take_findings(!state.findings.all().is_empty());
    }

    /// The one after that which is selected, or else the first from the selected row on. One cause has one stop,
    /// unless only one conversation is shown.
    pub(super) fn go_to_next_finding(&mut self, state: &RunState) {
        let selected = match self.overview.is_open {
            true => self.overview.finding(),
            false => self.panes.selected_finding().filter(|_| self.panes.focus == Pane::Checklist).map(|it| it.0),
        };
        let order = &state.run.branch().order;
        let place =
            |row: Option<Row>| order.iter().position(|id| row == Some(Row::Handoff(*id))).unwrap_or(order.len());
        let here = place(self.tree.selected());
        let only = self.tree.conversation(&state.run);
        let is_a_stop = |(_, finding): &(usize, &Finding)| match (only, finding.at) {
            (Some(_), Item::Handoff(id)) => {
                state.run.handoffs.get(&id).is_some_and(|it| it.conversation.as_deref() == only)
            }
            _ => finding.first_at.is_none(),
        };
        let causes = state.findings.all().iter().enumerate().filter(is_a_stop);
        let is_next = |(index, finding): &(usize, &Finding)| match selected {
            Some(selected) => *index > selected,
            None => place(row_of(&state.run, finding.at)) >= here,
        };
        let Some((index, finding)) = causes.clone().find(is_next).or_else(|| causes.clone().next()) else {
            self.notice = Some(("This conversation has no finding. L shows the others.".into(), Tone::Accent));
            return;
        };
        if self.overview.is_open {
            self.overview.go_to_finding(state, &mut self.tree, index);
        } else if row_of(&state.run, finding.at).is_some_and(|row| self.tree.select_row(&state.run, &row)) {
            self.panes.go_to_finding(index);
        }
    }

    pub(super) fn go_to_evidence(&mut self, state: &RunState, finding: usize, index: usize) -> Result<Option<Intent>> {
        let gone = || Error::new("that finding is no longer there");
        let excerpt = state.findings.all().get(finding).and_then(|it| it.evidence.get(index)).ok_or_else(gone)?;
        let row = row_of(&state.run, excerpt.at).ok_or_else(gone)?;
        if self.tree.selected().as_ref() != Some(&row) && !self.tree.select_row(&state.run, &row) {
            return Err(Error::new(format!("that is in {}", excerpt.at)).hint("Enter in the list opens the run."));
        }
        self.overview.is_open = false;
        self.update_panes(state);
        if !excerpt.is_ahead {
            self.panes.go_to_excerpt(excerpt);
        }
        Ok(excerpt.is_ahead.then_some(Intent::Show(Subject::Preview(0))))
    }
}
