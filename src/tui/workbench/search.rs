//! Searching the run, pane by pane and handoff by handoff, or a sheet that lies over it.

use super::{Pane, Workbench};
use crate::base::Error;
use crate::session::{Handoff, HandoffId};
use crate::tui::view::Viewer;

/// `query` is in lower case.
fn mentions(handoff: &Handoff, query: &str) -> bool {
    let details = handoff.checks.iter().filter_map(|check| check.detail.as_deref());
    handoff.texts().chain(details).any(|text| text.to_ascii_lowercase().contains(query))
}

impl Workbench {
    /// An id selects its handoff. A text is looked for in all of the selected row first.
    pub(super) fn search_for(&mut self, query: String) {
        if self.overlay.is_none() && query.trim().parse().is_ok_and(|id| self.tree.select(id)) {
            return;
        }
        self.query = query;
        self.forget_matches();
        let here = self.focus;
        if !self.find_from_the_focus(true) {
            self.focus = Pane::Prompt;
            self.find(true);
            self.focus = if self.flash.is_some() { here } else { self.focus };
        }
    }

    /// Looks on from the last match, and round again.
    pub(super) fn find(&mut self, forward: bool) {
        if self.query.is_empty() {
            return self.tell("/ starts a search.");
        } else if self.find_from_the_focus(forward) {
            return;
        }
        let other = if self.overlay.is_none() { self.next_mention(forward) } else { None };
        let (here, has_moved) = (self.focus, other.is_some_and(|id| self.tree.select(id)));
        if self.overlay.is_none() {
            self.focus = if forward { Pane::Prompt } else { Pane::Checklist };
        }
        self.forget_matches();
        if !self.find_from_the_focus(forward) {
            self.focus = here;
            // A large handoff has no panes yet.
            if !has_moved {
                let place = if self.overlay.is_some() { "here" } else { "on this branch" };
                self.refuse(&Error::new(format!("no match for \"{}\" {place}", self.query)));
            }
        }
    }

    fn forget_matches(&mut self) {
        self.update_panes();
        for pane in Pane::ALL {
            self.panes.get(pane).into_iter().for_each(|content| content.viewer.forget_match());
        }
        self.viewer().into_iter().for_each(Viewer::forget_match);
    }

    /// In the sheet, or else in the focused pane and those after it. The focus goes to a match.
    fn find_from_the_focus(&mut self, forward: bool) -> bool {
        if let Some(overlay) = &mut self.overlay {
            return overlay.viewer.find(&self.query, forward);
        }
        let (before, after) = Pane::ALL.split_at(self.focus as usize + usize::from(!forward));
        let panes = if forward { after.to_vec() } else { before.iter().rev().copied().collect() };
        let has_it = |pane: &Pane| self.panes.get(*pane).is_some_and(|it| it.viewer.find(&self.query, forward));
        panes.into_iter().find(has_it).inspect(|pane| self.focus = *pane).is_some()
    }

    /// The nearest other handoff of the branch that has the text.
    fn next_mention(&self, forward: bool) -> Option<HandoffId> {
        let (order, query) = (&self.run.branch().order, self.query.to_ascii_lowercase());
        let at = self.selected_handoff().and_then(|selected| order.iter().position(|id| *id == selected));
        let (before, after) = at.map_or((&order[..], &[][..]), |at| (&order[..at], &order[at + 1..]));
        let mut others = after.iter().chain(before).copied();
        let has_it = |id: &HandoffId| self.run.handoffs.get(id).is_some_and(|it| mentions(it, &query));
        if forward { others.find(has_it) } else { others.rfind(has_it) }
    }
}
