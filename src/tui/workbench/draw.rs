//! Draws the parts of the screen, each in its place.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};

use super::background::Background;
use super::intent::Subject;
use super::row::{Pane, Part};
use super::selection::Selection;
use super::state::RunState;
use super::view::View;
use super::{edit, footer, header, status};
use crate::tui::chrome::{self, Footer};
use crate::tui::keys::{self, Command};
use crate::tui::theme::{Theme, Tone};

/// With fewer rows, the overview gets them all.
const ROOM_FOR_A_MESSAGE: u16 = 14;

type Side<'a> = &'a mut dyn FnMut(&mut Frame<'_>, Rect, bool);

impl View {
    /// Brings the panes and the editor's verdict up to date, before any part is drawn.
    pub fn prepare(&mut self, state: &RunState) {
        self.editing.guard_typing(state);
        self.update_panes(state);
        if let Some(editor) = &mut self.editing.editor {
            editor.judge(state, false);
            let is_a_payload = matches!(editor.part, Part::Payload(_));
            let news = editor.judge.news().filter(|_| is_a_payload);
            news.into_iter()
                .for_each(|judged| self.panes.show_checks(&judged.checks, &judged.receivers, &judged.findings));
        }
    }

    pub fn draw(&mut self, state: &RunState, frame: &mut Frame<'_>, theme: &Theme) {
        self.prepare(state);
        let (here, is_editing) = (self.selection(state), self.editing.editor.is_some());
        let situation = status::of(&here, &self.editing.drafts);
        let [top, rest] = Layout::vertical([Constraint::Length(1), Constraint::Fill(1)]).areas(frame.area());
        chrome::clear(frame, frame.area(), theme);
        header::draw(state, frame, top, &situation, theme);
        let tone = if situation.tone == Tone::Fail { Tone::Fail } else { Tone::Text };
        let mut footer = Footer { message: situation.message, tone, hints: Vec::new() };
        footer.hints = footer::hints(&here, self.panes.hints(), situation.offers);
        if self.overview.is_open {
            let way_on = situation.offers.first().filter(|it| **it == Command::Step).map(|it| keys::hint(*it));
            let cure = self.overview.cure(state).filter(|_| state.hit.is_none());
            (footer.message, footer.tone) = match cure {
                _ if rest.height < ROOM_FOR_A_MESSAGE => (String::new(), tone),
                Some(cure) => (cure, Tone::Text),
                None if state.run.start.imported.is_some() => (footer.message, tone),
                None if state.can_resend() && state.app.is_none() && state.run.branch().forked.is_none() => {
                    (String::new(), tone)
                }
                None => (footer.message, tone),
            };
            footer.hints = self.overview.hints(state, way_on);
        }
        let mut body = self.footer(&here, footer).draw(frame, rest, theme);
        let news = footer::news(&here).or_else(|| Some((state.run.left_store()?, Tone::Warn)));
        if let Some((news, tone)) = news.filter(|_| !is_editing) {
            body = chrome::message(frame, body, &news, tone, theme);
        }
        self.draw_body(state, frame, body, theme, None);
    }

    /// `side` draws in the place of the Run pane, and is told whether that has the focus.
    pub fn draw_body(
        &mut self,
        state: &RunState,
        frame: &mut Frame<'_>,
        body: Rect,
        theme: &Theme,
        mut side: Option<Side<'_>>,
    ) {
        let (here, is_editing) = (self.selection(state), self.editing.editor.is_some());
        let has_draft = here.selected_handoff().is_some_and(|id| self.editing.drafts.on(&state.run, id).is_some());
        let is_checking = self.editing.editor.as_ref().is_some_and(|editor| editor.judged().is_none());
        if self.overview.is_open {
            self.overview.draw(frame, body, state, self.overlay.is_none() && self.dialog.is_none(), theme);
        }
        for (pane, area) in if self.overview.is_open { Vec::new() } else { self.panes.lay_out(body, is_editing) } {
            let focused = pane == self.panes.focus && !is_editing && self.overlay.is_none() && self.dialog.is_none();
            match (pane, &mut self.editing.editor) {
                (Pane::Run, _) if let Some(side) = &mut side => side(frame, area, focused),
                (Pane::Run, _) => self.tree.draw(frame, area, state, focused, theme),
                (Pane::Payload, Some(editor)) => editor.draw(frame, area, theme),
                (Pane::Payload, None) if has_draft => self.panes.draw(frame, pane, focused, Some("draft left"), theme),
                (Pane::Checklist, _) if is_checking => self.panes.draw(frame, pane, focused, Some("checking…"), theme),
                _ => self.panes.draw(frame, pane, focused, None, theme),
            }
        }
        self.overlay.iter_mut().for_each(|overlay| overlay.draw(frame, body, &self.panes.manner.query, theme));
        self.dialog.iter_mut().for_each(|dialog| dialog.picker.draw(frame, body, theme));
    }

    /// Its keys are those of the part that would get the next one, and else those of `plain`.
    pub fn footer(&self, here: &Selection<'_>, Footer { message, tone, hints }: Footer) -> Footer {
        let mut footer = match (&self.dialog, &self.editing.editor, &self.overlay) {
            (Some(dialog), ..) => Footer { message, tone, hints: dialog.picker.hints() },
            (_, Some(editor), _) => edit::footer(here, editor),
            (.., Some(overlay)) => {
                Footer { message, tone, hints: overlay.hints(here.comparing && overlay.is_of(&Subject::Rates)) }
            }
            _ => Footer { message, tone, hints },
        };
        match self.notice.clone() {
            Some((message, Tone::Fail)) => (footer.message, footer.tone) = (chrome::sentence(&message), Tone::Fail),
            Some(notice) => (footer.message, footer.tone) = notice,
            None if here.in_flight.is_empty() && !footer.message.is_empty() => {
                footer.message = chrome::sentence(&footer.message)
            }
            None => {}
        }
        if let Some(message) = self.background.as_ref().and_then(Background::words) {
            return Footer { message, tone: Tone::Accent, hints: vec![("Esc", "cancel".into())] };
        }
        footer
    }
}
