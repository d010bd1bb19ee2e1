//! Draws the start screen.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::Line;
use ratatui::widgets::List;

use super::entries::Entry;
use super::{Mode, Start};
use crate::tui::chrome::{self, Footer, span};
use crate::tui::theme::{Theme, Tone};
use crate::tui::view::{Document, Viewer};

impl Start {
    pub(super) fn draw_lists(&mut self, frame: &mut Frame<'_>, theme: &Theme) {
        chrome::clear(frame, frame.area(), theme);
        let rest = self.footer().draw(frame, frame.area(), theme);
        let [header, body] = Layout::vertical([Constraint::Length(1), Constraint::Fill(1)]).areas(rest);
        let title = [
            span(" baton  ", Tone::Accent, theme),
            span("step through a multi-agent run, one handoff at a time", Tone::Muted, theme),
        ];
        frame.render_widget(Line::from(title.to_vec()), header);
        let [left, right] =
            Layout::horizontal([Constraint::Length((body.width / 2 - body.width / 40).min(52)), Constraint::Fill(1)])
                .areas(body);
        let is_filtered = self.mode == Mode::Filtering || !self.filter.text().is_empty();
        let height =
            u16::try_from(self.pipelines + 2).unwrap_or(u16::MAX).min(if is_filtered { 3 } else { left.height / 2 });
        let [top, bottom, filter] =
            Layout::vertical([Constraint::Length(height), Constraint::Fill(1), Constraint::Length(is_filtered.into())])
                .areas(left);
        let ([sign, typed], areas) =
            (Layout::horizontal([Constraint::Length(3), Constraint::Fill(1)]).areas(filter), [top, bottom]);
        frame.render_widget(span(" /", Tone::Key, theme), sign);
        self.filter.draw(frame, typed, self.mode == Mode::Filtering, theme);
        let lists = [("Pipelines", 0..self.pipelines), ("Sessions", self.pipelines..self.entries.len())];
        for (((title, range), outer), (area, state)) in lists.into_iter().zip(areas).zip(&mut self.lists) {
            let here = range.contains(&self.selected);
            let note = match range.len() {
                0 if self.reading.is_some() => "reading…".into(),
                count if is_filtered && range.start > 0 => format!("{count} of {}", self.sessions.len()),
                0 => "none yet".into(),
                count => count.to_string(),
            };
            *area = chrome::pane(frame, outer, title, (&note, Tone::Muted), here && self.focus.is_none(), theme);
            state.select(here.then(|| self.selected - range.start));
            let lines = range.clone().zip(&self.entries[range]).map(|(index, entry)| {
                let line = format!("{} {}", if index == self.selected { "▶" } else { " " }, entry.line());
                span(&chrome::fit(&line, area.width.into()), Tone::Text, theme)
            });
            frame.render_stateful_widget(List::new(lines).highlight_style(theme.style(Tone::Selected)), *area, state);
        }
        self.draw_details(frame, right, theme);
    }

    fn draw_details(&mut self, frame: &mut Frame<'_>, outer: Rect, theme: &Theme) {
        let mut about = Document::default();
        let title = match self.entries.get(self.selected) {
            None => return,
            Some(Entry::Session(_)) => {
                about.push(&self.details, Tone::Text);
                "Session"
            }
            Some(Entry::Pipeline(_, Err(error))) => {
                about.push(&error.to_string(), Tone::Fail);
                "Mistakes"
            }
            Some(Entry::Pipeline(_, Ok(pipeline))) => {
                about.push(&pipeline.outline(), Tone::Accent);
                about.push(pipeline.description.as_deref().unwrap_or_default(), Tone::Text);
                "New run"
            }
        };
        let area = chrome::pane(frame, outer, title, ("", Tone::Muted), self.focus.is_some(), theme);
        if self.pipeline().is_none() {
            return Viewer::new(about).draw(frame, area, "", theme);
        }
        let height = u16::try_from(about.height(area.width, 6) + 1).unwrap_or(0);
        let [top, form] = Layout::vertical([Constraint::Length(height), Constraint::Fill(1)]).areas(area);
        Viewer::new(about).draw(frame, top, "", theme);

        let (open, fitting) = (self.open_fields(), usize::from(form.height.div_ceil(3)).max(1));
        let first = (self.focus.unwrap_or(0) + 1).saturating_sub(fitting);
        self.fields.iter_mut().for_each(|field| field.area = Rect::default());
        for ((index, field), y) in
            self.fields.iter_mut().enumerate().skip(first).zip((form.top()..form.bottom()).step_by(3))
        {
            let (focused, locked) = (self.focus == Some(index), index >= open);
            let label = format!("{} {}", if focused { "▶" } else { " " }, field.name);
            let lock = if locked { " (locked without a model)" } else { "" };
            let label = Line::from(vec![
                span(&label, if focused { Tone::Focus } else { Tone::Key }, theme),
                span(lock, Tone::Muted, theme),
            ]);
            frame.render_widget(label, Rect { y, height: 1, ..form });
            field.area = Rect { x: form.x + 2, y: y + 1, height: 1, ..form }.intersection(form);
            field.draw(frame, focused, theme);
        }
    }

    fn footer(&self) -> Footer {
        let (message, enter) = match (self.entries.get(self.selected), self.model()) {
            (Some(Entry::Session(session)), _) if self.mode == Mode::Deleting => {
                let hints = vec![("y", "delete".into()), ("Esc", "keep it".into())];
                return Footer {
                    message: format!("Delete {} for good?", session.path.display()),
                    tone: Tone::Warn,
                    hints,
                };
            }
            (Some(Entry::Session(session)), _) if session.listed.is_none() => {
                ("Look at this session, and follow it while it is written.".into(), "open")
            }
            (Some(Entry::Session(_)), _) => ("Reopen this session where it stopped.".into(), "open"),
            _ if self.mode == Mode::Filtering => ("No session has all these words.".into(), "open"),
            (Some(Entry::Pipeline(_, Err(_))), _) => {
                ("This pipeline has mistakes. Correct the file, then start Baton again.".into(), "start")
            }
            (_, Some(model)) => (format!("Every agent will call {model}."), "start"),
            _ if self.is_recorded() => {
                ("No model is named, so the replies are recorded. No key is needed.".into(), "start")
            }
            _ => ("Each agent will call the model that the pipeline names.".into(), "start"),
        };
        let hints = match self.focus {
            None if self.mode == Mode::Filtering => vec![("Enter", enter), ("↑↓", "choose"), ("Esc", "clear")],
            None if self.open_fields() == 0 => {
                vec![("Enter", enter), ("j/k", "choose"), ("/", "filter"), ("x", "delete"), ("q", "quit")]
            }
            None => vec![
                ("Enter", enter),
                ("j/k", "choose"),
                ("Tab", "model and inputs"),
                ("/", "find a run"),
                ("q", "quit"),
            ],
            Some(0) => vec![("Enter", enter), ("Tab", "next field"), ("Ctrl-U", "clear"), ("Esc", "back")],
            Some(_) => vec![
                ("Enter", enter),
                ("Tab", "next field"),
                ("Ctrl-O", "$EDITOR"),
                ("Ctrl-U", "clear"),
                ("Esc", "back"),
            ],
        };
        let hints = hints.into_iter().map(|(key, does)| (key, does.to_owned())).collect();
        match &self.error {
            Some(error) => Footer { message: chrome::sentence(error), tone: Tone::Fail, hints },
            None => Footer { message, tone: Tone::Text, hints },
        }
    }
}
