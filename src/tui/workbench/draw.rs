//! Lays out the workbench and draws it.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::editor::Part;
use super::status::Situation;
use super::tree::Row;
use super::{Pane, Workbench};
use crate::tui::chrome::{self, fit, span};
use crate::tui::theme::{Theme, Tone};

/// Below this, only the focused pane is shown.
const SMALLEST_GRID: (u16, u16) = (60, 12);

/// From this height on, there is room for a whole prompt.
const TALL: u16 = 54;

impl Pane {
    fn title(self, on_a_tool: bool, editing: Option<Part>) -> &'static str {
        match self {
            Self::Payload if matches!(editing, Some(Part::Result(_))) => "Result",
            Self::Raw if on_a_tool => "2 Tool result",
            Self::Payload if on_a_tool => "3 Arguments",
            Self::Checklist if on_a_tool => "4 Tool call",
            Self::Run => "0 Run",
            Self::Prompt => "1 Sender prompt",
            Self::Raw => "2 Raw output",
            Self::Payload => "3 Payload",
            Self::Checklist => "4 Checklist",
        }
    }
}

impl Workbench {
    pub fn draw(&mut self, frame: &mut Frame<'_>, theme: &Theme) {
        self.panes.tall = frame.area().height >= TALL;
        self.judge_editor();
        chrome::clear(frame, frame.area(), theme);
        let situation = self.situation();
        let [header, rest] = Layout::vertical([Constraint::Length(1), Constraint::Fill(1)]).areas(frame.area());
        self.draw_header(frame, header, &situation, theme);
        let mut body = self.footer(situation).draw(frame, rest, theme);
        if let Some((news, tone)) =
            self.news().or_else(|| Some((self.run.left_store()?, Tone::Warn))).filter(|_| self.editor.is_none())
        {
            body = chrome::message(frame, body, &news, tone, theme);
        }

        self.areas = self.layout(body);
        for (pane, area) in Pane::ALL.into_iter().zip(self.areas).filter(|(_, area)| !area.is_empty()) {
            self.draw_pane(frame, pane, area, theme);
        }
        if let Some(overlay) = &mut self.overlay {
            overlay.draw(frame, body, &self.query, theme);
        }
        if let Some(dialog) = &mut self.dialog {
            dialog.picker.draw(frame, body, theme);
        }
    }

    fn active(&self) -> Pane {
        if self.editor.is_some() { Pane::Payload } else { self.focus }
    }

    /// The areas of the panes, in the order of their numbers. A hidden pane's is empty.
    fn layout(&self, body: Rect) -> [Rect; 5] {
        let hidden = Rect::default();
        let halves = [Constraint::Fill(1); 2];
        if body.width < SMALLEST_GRID.0 || body.height < SMALLEST_GRID.1 || self.zoomed && self.editor.is_none() {
            return Pane::ALL.map(|pane| if pane == self.active() { body } else { hidden });
        }
        let tree_width = if self.editor.is_some() && body.width < 120 { 0 } else { (body.width / 5).clamp(25, 38) };
        let [run, rest] = Layout::horizontal([Constraint::Length(tree_width), Constraint::Fill(1)]).areas(body);
        if self.editor.is_some() {
            let [payload, side] = Layout::horizontal([Constraint::Fill(3), Constraint::Fill(2)]).areas(rest);
            let [raw, checklist] = Layout::vertical([Constraint::Fill(2), Constraint::Fill(3)]).areas(side);
            return [run, hidden, raw, payload, checklist];
        }
        let [[prompt, raw], [payload, checklist]] =
            Layout::vertical(halves).areas::<2>(rest).map(|row| Layout::horizontal(halves).areas(row));
        [run, prompt, raw, payload, checklist]
    }

    fn draw_pane(&mut self, frame: &mut Frame<'_>, pane: Pane, area: Rect, theme: &Theme) {
        let focused = pane == self.active() && self.overlay.is_none() && self.dialog.is_none();
        let drafted = self.selected_handoff().is_some_and(|id| self.drafts.has(Part::Payload(id)));
        let title =
            pane.title(matches!(self.tree.selected(), Some(Row::Tool(_))), self.editor.as_ref().map(|it| it.part));
        let (branch, branches) = (self.run.branch(), self.run.branches().len());
        let (note, tone) = match pane {
            Pane::Run if branches > 1 => {
                let from = branch.forked.map(|(_, at)| format!(" at {at}")).unwrap_or_default();
                (format!("{} of {branches}{from}", branch.id), Tone::Accent)
            }
            Pane::Payload if self.editor.is_some() => ("editing".into(), Tone::Warn),
            Pane::Payload if drafted => ("draft left".into(), Tone::Warn),
            _ => self.panes.get(pane).and_then(|content| content.note.clone()).unwrap_or((String::new(), Tone::Muted)),
        };
        // The sender's name moves to the bottom edge, where it would be cut short at the top.
        let is_below = pane == Pane::Prompt && note.width() > chrome::room_for_a_note(area, title);
        let inner = chrome::pane(frame, area, title, (if is_below { "" } else { &note }, tone), focused, theme);
        let selected_check =
            self.panes.checks.get(self.panes.check_index).filter(|_| focused && pane == Pane::Checklist);
        let selection = selected_check.map(|(place, _)| place.clone());
        match (self.panes.get(pane), &mut self.editor) {
            (None, _) => self.tree.draw(frame, inner, &self.run, &self.flights, &self.breakpoints, theme),
            (_, Some(editor)) if pane == Pane::Payload => editor.draw(frame, inner, theme),
            (Some(content), _) => {
                content.viewer.selection = selection;
                content.viewer.draw(frame, inner, &self.query, theme);
                content.viewer.draw_scrollbar(frame, area, theme);
                chrome::footnote(
                    frame,
                    area,
                    if is_below { std::slice::from_ref(&note) } else { &content.footnote },
                    theme,
                );
            }
        }
    }

    /// The status and the source of the replies stay when there is no room for the rest.
    fn draw_header(&self, frame: &mut Frame<'_>, area: Rect, situation: &Situation, theme: &Theme) {
        let (source, source_tone) = self.source();
        let spinner = self.flights.first().map(|flight| format!("{} ", flight.spinner())).unwrap_or_default();
        let (badge, name) = (format!(" {spinner}{} ", situation.badge), fit(&self.run.start.name, 24));
        let room = usize::from(area.width).saturating_sub(badge.width() + name.width() + 12);
        let source = fit(&source, room.max(8));

        let total = &self.run.total;
        let choices = [Some(total.summary()), Some(total.figures().join(" · ")), total.figures().into_iter().next()];
        let fits = |text: &String| total.calls > 0 && source.width() + text.width() + 2 <= room;
        let totals = choices.into_iter().flatten().find(fits).map(|text| format!("  {text}")).unwrap_or_default();

        let left = vec![
            span(" baton  ", Tone::Accent, theme),
            span(&name, Tone::Text, theme),
            Span::raw("  "),
            span(&source, source_tone, theme),
        ];
        let badge = Span::styled(badge, theme.style(situation.tone).bold().reversed());
        frame.render_widget(Line::from(left), area);
        frame.render_widget(
            Line::from(vec![badge, span(&totals, Tone::Muted, theme), Span::raw(" ")]).right_aligned(),
            area,
        );
    }
}
