//! The workbench's panes and editor on one handoff or tool call, for the review queue. It decides nothing.

use std::path::PathBuf;
use std::sync::Arc;

use crossterm::event::Event;
use ratatui::Frame;
use ratatui::layout::Rect;

use super::intent::Intent;
use super::row::Pane;
use super::selection::Selection;
use super::state::RunState;
use super::view::View;
use super::worker::{Change, Job};
use crate::base::{Error, Result};
use crate::capture::Checker;
use crate::ops::{Rules, Verb};
use crate::session::{Item, Run};
use crate::tui::chrome::Footer;
use crate::tui::effect::Effect;
use crate::tui::keys::{self, Command};
use crate::tui::terminal::Edited;
use crate::tui::theme::{Theme, Tone};

pub struct ItemView {
    state: RunState,
    view: View,
}

/// What it asks of the queue.
pub enum Request {
    /// The editor stays open until [`ItemView::finish_edit`].
    Keep(Verb),
    Effect(Effect),
}

fn state_of(run: Run, session: PathBuf) -> RunState {
    let rules = match run.driver().follows_a_pipeline() {
        true => run.current_pipeline().map(Arc::new).map(Rules::Pipeline),
        false => Checker::of(&run).map(Arc::new).map(Rules::Requests),
    };
    let mut state = RunState::new(run, rules, Vec::new(), Some(session));
    state.findings.look_again(&state.run);
    state
}

impl ItemView {
    /// The focus stays where it was in the view that this one follows.
    pub fn new(run: Run, session: PathBuf, item: Item, before: Option<&Self>) -> Self {
        let state = state_of(run, session);
        let mut view = View::new(&state);
        view.tree.pin(item);
        view.panes.is_beside_a_list = true;
        if let Some(Self { view: View { panes, .. }, .. }) = before {
            (view.panes.focus, view.panes.zoomed) = (panes.focus, panes.zoomed);
            view.panes.manner.is_exact = panes.manner.is_exact;
        }
        Self { state, view }
    }

    /// For the same turn of the same session, as it stands now. The place in the panes is kept.
    pub fn update(&mut self, run: Run, item: Item) {
        self.state = state_of(run, self.state.session.take().unwrap_or_default());
        self.view.tree = Default::default();
        self.view.refresh(&self.state, false);
        self.view.tree.pin(item);
    }

    pub fn run(&self) -> &Run {
        &self.state.run
    }

    pub fn is_editing(&self) -> bool {
        self.view.editing.editor.is_some()
    }

    /// Whether every key goes to it.
    pub fn is_typing(&self) -> bool {
        self.is_editing() || self.view.has_a_dialog()
    }

    pub fn has_an_overlay(&self) -> bool {
        self.view.overlay.is_some()
    }

    pub fn has_the_focus(&self) -> bool {
        self.view.panes.focus != Pane::Run
    }

    /// Whether `Esc` would end a search or a zoom.
    pub fn has_a_way_back(&self) -> bool {
        self.view.panes.zoomed || !self.view.panes.manner.query.is_empty()
    }

    pub fn is_at_work(&self) -> bool {
        self.view.background.is_some()
    }

    /// For a key that the queue takes.
    pub fn put_away(&mut self) {
        (self.view.overlay, self.view.notice) = (None, None);
    }

    pub fn give_up_the_focus(&mut self) {
        self.view.panes.focus = Pane::Run;
    }

    pub fn scroll_the_payload(&mut self, command: Command) {
        self.view.panes.content(Pane::Payload).into_iter().for_each(|it| it.move_by_key(command, false));
    }

    pub fn input(&mut self, event: Event) -> Vec<Request> {
        let intents = self.view.input(&self.state, event);
        self.carry_out(intents)
    }

    pub fn back_from_editor(&mut self, edited: Edited) -> Vec<Request> {
        let intent = self.view.editing.back_from_outside(&self.state, edited);
        self.carry_out(intent.map(Vec::from_iter))
    }

    fn carry_out(&mut self, intents: Result<Vec<Intent>>) -> Vec<Request> {
        let requests: Result<Vec<_>> = intents.and_then(|all| all.into_iter().map(|it| self.apply(it)).collect());
        self.view.finish_input(requests.as_ref().err());
        requests.into_iter().flatten().flatten().collect()
    }

    fn apply(&mut self, intent: Intent) -> Result<Option<Request>> {
        Ok(Some(match intent {
            Intent::Send(Job { change: Some(Change::Edit(_, payload)), .. }) => {
                Request::Keep(Verb::Edit(payload.to_string()))
            }
            Intent::Send(Job { change: Some(Change::Amend(_, amendment, _)), .. }) => {
                Request::Keep(Verb::Amend(vec![amendment]))
            }
            Intent::Send(_) | Intent::Cancel | Intent::Probe(_) => {
                return Err(Error::new("that key does nothing here").hint("Enter in the list opens the run."));
            }
            Intent::Effect(effect) => Request::Effect(effect),
            other => return self.view.apply(&self.state, other)?.map_or(Ok(None), |next| self.apply(next)),
        }))
    }

    /// The edit has been logged, or `error` says why not and its text stays.
    pub fn finish_edit(&mut self, error: Option<&Error>) {
        self.view.finish_job(&self.state, false, error);
    }

    /// Keeps any text in the editor as a draft, and gives the lines that tell where the drafts are.
    pub fn leave(&mut self) -> Vec<String> {
        self.view.editing.leave(&self.state);
        self.view.editing.drafts.closing_lines()
    }

    /// `None` where nothing is being done on another thread.
    pub async fn finish_work(&mut self) -> Option<()> {
        let Self { state, view } = self;
        tokio::select! {
            Some(work) = view.next_work() => view.take_in(state, work),
            Some(has_changed) = state.findings.arrived(&state.run) => view.take_findings(has_changed),
            else => return None,
        }
        Some(())
    }

    /// That of its editor, dialog or overlay, if it has one.
    pub fn own_footer(&mut self) -> Option<Footer> {
        self.view.prepare(&self.state);
        let here = Selection::of(&self.state, &self.view.tree, self.view.panes.focus);
        let plain = Footer { message: String::new(), tone: Tone::Text, hints: Vec::new() };
        (self.is_typing() || self.has_an_overlay()).then(|| self.view.footer(&here, plain))
    }

    /// With its notice, and the keys of the focused pane.
    pub fn add_to(&self, footer: Footer) -> Footer {
        let here = Selection::of(&self.state, &self.view.tree, self.view.panes.focus);
        let mut footer = self.view.footer(&here, footer);
        if self.has_the_focus() && !footer.hints.is_empty() {
            footer.hints.splice(1..1, self.view.panes.hints().into_iter().take(1).chain([("Esc", "list".into())]));
        }
        footer
    }

    /// `list` draws the queue in the place of the Run pane, and is told whether it has the focus.
    pub fn draw(
        &mut self,
        frame: &mut Frame<'_>,
        body: Rect,
        theme: &Theme,
        mut list: impl FnMut(&mut Frame<'_>, Rect, bool),
    ) {
        self.view.draw_body(&self.state, frame, body, theme, Some(&mut list));
    }

    /// Whether a key of the workbench means the same in the queue.
    pub fn takes(command: Command) -> bool {
        keys::SHARED_WITH_THE_QUEUE.contains(&command)
    }
}
