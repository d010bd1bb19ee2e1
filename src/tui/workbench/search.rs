//! Searching the panes of the selected row, or a sheet over them.

use super::{Pane, Workbench};
use crate::base::Error;
use crate::tui::view::Viewer;

impl Workbench {
    pub(super) fn search_for(&mut self, query: String) {
        self.query = query;
        self.update_panes();
        Pane::ALL
            .into_iter()
            .for_each(|pane| self.panes.get(pane).into_iter().for_each(|content| content.viewer.forget_match()));
        self.viewer().into_iter().for_each(Viewer::forget_match);
        self.find(true);
    }

    /// Looks on from the last match, then through the other panes, and round again.
    pub(super) fn find(&mut self, forward: bool) {
        let (query, origin) = (self.query.clone(), self.focus);
        if query.is_empty() {
            return self.tell("/ starts a search.");
        }
        for _ in 0..=Pane::ALL.len() {
            if self.viewer().is_some_and(|viewer| viewer.find(&query, forward)) {
                return;
            }
            self.focus = if self.overlay.is_some() { origin } else { self.focus.neighbour(forward) };
        }
        self.focus = origin;
        self.refuse(
            &Error::new(format!("no match for \"{query}\" here"))
                .hint("[ and ] select another handoff, and n looks again."),
        );
    }
}
