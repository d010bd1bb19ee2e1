//! A field for one line of text.

use crossterm::event::Event;
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui_textarea::{CursorMove, TextArea};

use super::theme::{Theme, Tone};
use super::{chrome, keys};
use crate::base::text;

pub struct LineInput(TextArea<'static>);

impl LineInput {
    pub fn new(text: &str, placeholder: &str) -> Self {
        let mut area = TextArea::from([text::visible_line(text)]);
        area.set_cursor_line_style(Style::new());
        area.set_placeholder_text(placeholder);
        area.move_cursor(CursorMove::End);
        Self(area)
    }

    pub fn text(&self) -> String {
        self.0.lines().join(" ")
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn input(&mut self, event: &Event) {
        match event {
            Event::Paste(pasted) => {
                self.0.insert_str(text::visible_line(&pasted.trim_end().replace(['\r', '\n', '\t'], " ")));
            }
            Event::Key(key) => match keys::name(*key).trim_start_matches("Alt-") {
                "Ctrl-U" => self.clear(),
                "Enter" | "Ctrl-M" | "Ctrl-J" | "Tab" => {}
                _ => drop(self.0.input(*key)),
            },
            _ => {}
        }
    }

    pub fn draw(&mut self, frame: &mut Frame<'_>, area: Rect, focused: bool, theme: &Theme) {
        self.0.set_cursor_style(if focused { Style::new().reversed() } else { Style::new() });
        self.0.set_placeholder_style(theme.style(Tone::Muted));
        if !focused && !self.0.is_empty() {
            frame.render_widget(chrome::span(&chrome::fit(&self.text(), area.width.into()), Tone::Text, theme), area);
        } else if !area.is_empty() {
            frame.render_widget(&self.0, area);
        }
    }
}
