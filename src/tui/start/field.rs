//! A field of the form for a new run. A text of several lines is kept whole, and changed in the user's editor.

use crossterm::event::Event;
use ratatui::Frame;
use ratatui::layout::Rect;

use crate::base::text;
use crate::tui::chrome::{fit, span};
use crate::tui::keys;
use crate::tui::line_input::LineInput;
use crate::tui::theme::{Theme, Tone};

pub struct Field {
    pub name: String,
    pub area: Rect,
    default: String,
    line: LineInput,
    /// In place of `line`.
    long: Option<String>,
}

impl Field {
    pub fn new(name: &str, default: &str, placeholder: &str) -> Self {
        let (line, long) = (LineInput::new(default, placeholder), default.contains('\n').then(|| default.to_owned()));
        let mut this = Self { name: name.to_owned(), area: Rect::default(), default: String::new(), line, long };
        this.default = this.text();
        this
    }

    pub fn text(&self) -> String {
        self.long.clone().unwrap_or_else(|| self.line.text())
    }

    /// As `--input` would take it, unless it is the default. A long text names no file.
    pub fn typed(&self) -> Option<String> {
        let escape = if self.long.as_ref().is_some_and(|text| text.starts_with('@')) { "@" } else { "" };
        Some(self.text()).filter(|text| *text != self.default).map(|text| format!("{escape}{text}"))
    }

    pub fn is_long(&self) -> bool {
        self.long.is_some()
    }

    pub fn set(&mut self, text: &str) {
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let text = text.trim_end_matches('\n');
        self.long = (text.contains(['\n', '\t']) || text::visible_line(text) != text).then(|| text.to_owned());
        self.line = LineInput::new(if self.is_long() { "" } else { text }, "");
    }

    pub fn input(&mut self, event: &Event) {
        match event {
            Event::Paste(pasted) if self.is_long() || pasted.trim_end().contains(['\r', '\n']) => {
                // Nobody means pages of text to go on from the default.
                self.set(&(Some(self.text()).filter(|text| *text != self.default).unwrap_or_default() + pasted));
            }
            Event::Key(key) if self.is_long() && keys::name(*key) == "Ctrl-U" => self.set(""),
            _ if self.is_long() => {}
            _ => self.line.input(event),
        }
    }

    pub fn draw(&mut self, frame: &mut Frame<'_>, focused: bool, theme: &Theme) {
        let Some(long) = &self.long else { return self.line.draw(frame, self.area, focused, theme) };
        let words = format!("[{}] {}", text::count(long.lines().count(), "line"), text::excerpt(long, 200));
        frame.render_widget(span(&fit(&words, self.area.width.into()), Tone::Text, theme), self.area);
    }
}
