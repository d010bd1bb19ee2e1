//! A window onto a document: scrolling, searching and drawing.

use std::ops::Range;

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use unicode_segmentation::UnicodeSegmentation;

use super::document::{Document, Row, glyph};
use crate::tui::keys::Command;
use crate::tui::theme::{Theme, Tone};

/// A line, and a row within it.
type Place = (usize, usize);

#[derive(Default)]
pub struct Viewer {
    pub document: Document,
    /// Keeps the end in view as text arrives.
    pub follow: bool,
    /// A stretch to draw as selected.
    pub selection: Option<Range<usize>>,
    top: Place,
    /// A byte to bring into view, once the width is known.
    wanted: Option<usize>,
    found: Option<usize>,
    area: Rect,
    /// The rows on screen at the last draw.
    shown: Vec<Range<usize>>,
}

impl Viewer {
    pub fn new(document: Document) -> Self {
        Self { document, ..Self::default() }
    }

    /// Changes the text and keeps the scroll position.
    pub fn replace(&mut self, document: Document) {
        (self.document, self.found, self.selection) = (document, None, None);
    }

    pub fn page(&self) -> isize {
        isize::try_from(self.area.height.saturating_sub(1).max(1)).unwrap_or(1)
    }

    pub fn scroll(&mut self, rows: isize) {
        self.follow &= rows > 0;
        self.top = self.moved(self.top, rows).min(self.last_top());
    }

    /// For a key that moves.
    pub fn move_by_key(&mut self, command: Command) {
        match command.rows(self.page()) {
            Some(rows) => self.scroll(rows),
            None => self.jump_to_end(command == Command::Bottom),
        }
    }

    fn jump_to_end(&mut self, bottom: bool) {
        (self.top, self.follow) = ((0, 0), bottom);
    }

    pub fn reveal(&mut self, offset: usize) {
        (self.wanted, self.follow) = (Some(offset), false);
    }

    /// The first byte of the row that is drawn at screen row `y`.
    pub fn offset_at(&self, y: u16) -> Option<usize> {
        self.shown.get(usize::from(y.checked_sub(self.area.y)?)).map(|row| row.start)
    }

    /// The first byte in view.
    pub fn scrolled_to(&self) -> usize {
        self.shown.first().map_or(0, |row| row.start)
    }

    /// Goes to the next or previous match, without wrapping round. ASCII letters match in either case.
    pub fn find(&mut self, query: &str, forward: bool) -> bool {
        let (text, query) = (self.document.text().to_ascii_lowercase(), query.to_ascii_lowercase());
        let mut matches = text.match_indices(&query).map(|(at, _)| at);
        self.found = match (forward, self.found) {
            (true, last) => matches.find(|&at| Some(at) > last),
            (false, last) => matches.take_while(|&at| last.is_none_or(|last| at < last)).last(),
        };
        self.found.inspect(|&at| self.reveal(at)).is_some()
    }

    pub fn forget_match(&mut self) {
        self.found = None;
    }

    fn rows(&self, line: usize) -> Vec<Row> {
        self.document.rows(line, self.area.width.saturating_sub(u16::from(self.document.bar.is_some())))
    }

    fn moved(&self, (mut line, row): Place, by: isize) -> Place {
        let count = |line: usize| isize::try_from(self.rows(line).len().max(1)).unwrap_or(1);
        let mut row = by.saturating_add_unsigned(row);
        while row < 0 && line > 0 {
            line -= 1;
            row += count(line);
        }
        loop {
            let rows = count(line);
            if row < rows || line + 1 >= self.document.line_count() {
                return (line, row.clamp(0, rows - 1).unsigned_abs());
            }
            (line, row) = (line + 1, row - rows);
        }
    }

    fn last_top(&self) -> Place {
        let last = self.document.line_count().saturating_sub(1);
        let above = isize::try_from(self.area.height.saturating_sub(1)).unwrap_or(0);
        self.moved((last, self.rows(last).len().saturating_sub(1)), -above)
    }

    fn settle(&mut self) {
        if let Some(offset) = self.wanted.take() {
            let line = self.document.line_at(offset);
            let place = (line, self.rows(line).iter().rposition(|row| row.bytes.start <= offset).unwrap_or(0));
            if place < self.top || place >= self.moved(self.top, self.page()) {
                self.top = self.moved(place, -self.page() / 3);
            }
        }
        let last = self.last_top();
        self.top = if self.follow { last } else { self.moved(self.top.min(last), 0) };
    }

    pub fn draw(&mut self, frame: &mut Frame<'_>, area: Rect, query: &str, theme: &Theme) {
        self.area = area;
        self.shown.clear();
        if area.is_empty() {
            return;
        }
        self.settle();
        let mut ys = area.top()..area.bottom();
        for line in (self.top.0..self.document.line_count()).take(usize::from(area.height)) {
            let rows = self.rows(line);
            let styles = self.styles(line, &rows, query, theme);
            let skipped = if line == self.top.0 { self.top.1 } else { 0 };
            for (row, y) in rows.into_iter().skip(skipped).zip(ys.by_ref()) {
                self.draw_row(frame, Rect { y, height: 1, ..area }, &row, &styles, theme);
                self.shown.push(row.bytes);
            }
            if ys.is_empty() {
                break;
            }
        }
    }

    fn styles(&self, line: usize, rows: &[Row], query: &str, theme: &Theme) -> Vec<(Range<usize>, Style)> {
        let tones =
            self.document.tones(line).into_iter().chain(self.selection.clone().map(|place| (place, Tone::Selected)));
        let mut styles: Vec<_> = tones.map(|(place, tone)| (place, theme.style(tone))).collect();
        if let (Some(first), Some(last), false) = (rows.first(), rows.last(), query.is_empty()) {
            let text = self.document.text()[first.bytes.start..last.bytes.end].to_ascii_lowercase();
            for at in text.match_indices(&query.to_ascii_lowercase()).map(|(at, _)| first.bytes.start + at) {
                let style = theme.style(Tone::Found).not_dim();
                styles.push((at..at + query.len(), if self.found == Some(at) { style.underlined() } else { style }));
            }
        }
        styles
    }

    fn draw_row(&self, frame: &mut Frame<'_>, area: Rect, row: &Row, styles: &[(Range<usize>, Style)], theme: &Theme) {
        let touches =
            |place: &Range<usize>| place.start < row.bytes.end.max(row.bytes.start + 1) && row.bytes.start < place.end;
        let styles: Vec<_> = styles.iter().filter(|(place, _)| touches(place)).collect();
        let (buffer, mut x) = (frame.buffer_mut(), area.x);
        if let Some(bar) = &self.document.bar {
            (x, _) = buffer.set_stringn(x, area.y, if touches(bar) { "▎" } else { " " }, 1, theme.style(Tone::Accent));
        }
        x = x.saturating_add(u16::try_from(row.indent).unwrap_or(0));
        for (at, grapheme) in self.document.text()[row.bytes.clone()].grapheme_indices(true) {
            if x >= area.right() {
                break;
            }
            let here = styles.iter().filter(|(place, _)| place.contains(&(row.bytes.start + at)));
            let mut style = here.fold(Style::new(), |style, (_, over)| style.patch(*over));
            let shown = glyph(grapheme);
            if shown != grapheme {
                style = style.patch(theme.style(Tone::Warn));
            }
            (x, _) = buffer.set_stringn(x, area.y, shown, usize::from(area.right() - x), style);
        }
    }

    /// Draws on the right edge of `outer` how much of the text is in view, if not all of it.
    pub fn draw_scrollbar(&self, frame: &mut Frame<'_>, outer: Rect, theme: &Theme) {
        let (Some(first), Some(last)) = (self.shown.first(), self.shown.last()) else { return };
        let (length, height) = (self.document.text().len(), usize::from(self.area.height));
        if first.start == 0 && last.end == length || length == 0 {
            return;
        }
        let from = (first.start * height / length).min(height - 1);
        for row in from..(last.end * height / length).max(from + 1) {
            let y = self.area.y.saturating_add(u16::try_from(row).unwrap_or(0));
            if let Some(cell) = frame.buffer_mut().cell_mut((outer.right().saturating_sub(1), y)) {
                cell.set_symbol("▐").set_style(theme.style(Tone::Border));
            }
        }
    }
}
