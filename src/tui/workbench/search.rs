//! Searching the run, pane by pane and handoff by handoff, or an overlay.

use std::collections::HashSet;

use super::background::{Background, Outcome};
use super::overlay::Overlay;
use super::panes::Panes;
use super::row::Pane;
use super::selection::Selection;
use super::state::RunState;
use super::tree::Tree;
use crate::base::{Error, Progress, Result};
use crate::session::{HandoffId, Run};

pub struct Search<'a> {
    pub state: &'a RunState,
    pub tree: &'a mut Tree,
    pub panes: &'a mut Panes,
    pub overlay: Option<&'a mut Overlay>,
}

impl Search<'_> {
    /// An id selects its handoff. A text is looked for in all of the selected row first.
    pub fn start(&mut self, query: String) -> Result<Option<Background>> {
        if self.overlay.is_none() && query.trim().parse().is_ok_and(|id| self.tree.select(&self.state.run, id)) {
            return Ok(None);
        }
        self.panes.manner.query = query.to_ascii_lowercase();
        self.forget_matches();
        if self.panes.is_building() && self.overlay.is_none() || self.find_from_the_focus(true) {
            return Ok(None);
        }
        let focus = std::mem::replace(&mut self.panes.focus, Pane::Prompt);
        if self.find_from_the_focus(true) {
            return Ok(None);
        }
        self.panes.focus = focus;
        self.look_elsewhere(true)
    }

    /// Goes to the first match in a large handoff, once that is laid out.
    pub fn resume(&mut self) {
        let has_a_match =
            Pane::ALL.into_iter().any(|pane| self.panes.content(pane).is_some_and(|it| it.viewer.found.is_some()));
        if !self.panes.manner.query.is_empty() && !has_a_match && self.overlay.is_none() {
            self.find_from_the_focus(true);
        }
    }

    /// Looks on from the last match, and round again.
    pub fn next(&mut self, forward: bool) -> Result<Option<Background>> {
        if self.panes.manner.query.is_empty() {
            return Err(Error::new("there is nothing to look for").hint("/ starts a search."));
        }
        if self.find_from_the_focus(forward) { Ok(None) } else { self.look_elsewhere(forward) }
    }

    fn look_elsewhere(&mut self, forward: bool) -> Result<Option<Background>> {
        if self.overlay.is_some() || self.tree.is_pinned {
            return self.go_on_in(None, forward).map(|()| None);
        }
        let (query, selected) =
            (self.panes.manner.query.clone(), Selection::of(self.state, self.tree, Pane::Run).selected_handoff());
        let search = move |run: &Run, progress: &Progress| {
            next_mention(run, selected, &query, forward, progress).map(|handoff| Outcome::Found { handoff, forward })
        };
        Background::start("Searching", &self.state.run, search).map(Some)
    }

    /// In another handoff, or else from the other end of what is shown.
    pub fn go_on_in(&mut self, other: Option<HandoffId>, forward: bool) -> Result<()> {
        let (focus, has_moved) = (self.panes.focus, other.is_some_and(|id| self.tree.select(&self.state.run, id)));
        if self.overlay.is_none() {
            self.panes.focus = if forward { Pane::Prompt } else { Pane::Checklist };
        }
        self.forget_matches();
        if self.find_from_the_focus(forward) {
            return Ok(());
        }
        self.panes.focus = focus;
        let place = if self.overlay.is_some() || self.tree.is_pinned { "here" } else { "on this branch" };
        // A large handoff has no panes yet.
        if has_moved {
            Ok(())
        } else {
            Err(Error::new(format!("no match for \"{}\" {place}", self.panes.manner.query)))
        }
    }

    fn forget_matches(&mut self) {
        self.panes.update(&Selection::of(self.state, self.tree, self.panes.focus), false);
        for pane in Pane::ALL {
            self.panes.content(pane).into_iter().for_each(|content| content.viewer.found = None);
        }
        self.overlay.iter_mut().for_each(|overlay| overlay.viewer.found = None);
    }

    /// In the overlay, or else in the focused pane and those after it. The focus goes to a match.
    fn find_from_the_focus(&mut self, forward: bool) -> bool {
        let query = self.panes.manner.query.clone();
        if let Some(overlay) = &mut self.overlay {
            return overlay.viewer.find(&query, forward);
        }
        let (before, after) = Pane::ALL.split_at(self.panes.focus as usize + usize::from(!forward));
        let panes = if forward { after.to_vec() } else { before.iter().rev().copied().collect() };
        let focus = self.panes.focus;
        let has_it = |pane: &Pane| {
            let Some(content) = self.panes.content(*pane) else { return false };
            // What a pane leaves out of its short form is in another pane.
            let is_its_own = content.viewer(*pane == focus).document.text().to_ascii_lowercase().contains(&query);
            let is_found = is_its_own && content.viewer.find(&query, forward);
            content.viewer.found.filter(|_| is_found).inspect(|at| content.select_at(*at)).is_some()
        };
        panes.into_iter().find(has_it).inspect(|pane| self.panes.focus = *pane).is_some()
    }
}

/// The nearest other handoff of the branch that has the text. `query` is in lower case.
fn next_mention(
    run: &Run,
    selected: Option<HandoffId>,
    query: &str,
    forward: bool,
    progress: &Progress,
) -> Result<Option<HandoffId>> {
    let order = &run.branch().order;
    let at = order.iter().position(|id| Some(*id) == selected);
    let (before, after) = at.map_or((&order[..], &[][..]), |at| (&order[..at], &order[at + 1..]));
    let mut others = Vec::from_iter(after.iter().chain(before).filter_map(|id| run.handoffs.get(id)));
    if !forward {
        others.reverse();
    }
    // Prompts share their texts.
    let mut seen = HashSet::<*const str>::new();
    for (done, handoff) in others.into_iter().enumerate() {
        progress.reach(done, order.len())?;
        let mut texts = handoff.texts().chain(handoff.checks.iter().filter_map(|check| check.detail.as_deref()));
        if texts.any(|text| seen.insert(text) && text.to_ascii_lowercase().contains(query)) {
            return Ok(Some(handoff.id));
        }
    }
    Ok(None)
}
