//! A window onto a document: scrolling, searching and drawing.

use std::ops::Range;

use ratatui::Frame;
use ratatui::layout::{Position, Rect};
use ratatui::style::Style;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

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
    /// What is kept in view until the person scrolls, with whether that has yet to be seen to.
    wanted: Option<(Range<usize>, bool)>,
    /// The match that the last search went to.
    pub found: Option<usize>,
    /// With whether it has moved since the last draw.
    cursor: Option<(usize, bool)>,
    area: Rect,
    /// The rows on screen at the last draw.
    shown: Vec<Row>,
}

impl Viewer {
    pub fn new(document: Document) -> Self {
        Self { document, ..Self::default() }
    }

    /// Changes the text and keeps the scroll position.
    pub fn replace(&mut self, document: Document) {
        self.found.take_if(|_| self.document.text() != document.text());
        self.wanted.take_if(|_| self.document.text().len() != document.text().len());
        (self.document, self.selection) = (document, None);
        self.shown.clear();
    }

    pub fn page(&self) -> isize {
        isize::try_from(self.area.height.saturating_sub(1).max(1)).unwrap_or(1)
    }

    pub fn scroll(&mut self, rows: isize) {
        self.settle();
        (self.follow, self.wanted) = (self.follow && rows > 0, None);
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
        (self.top, self.follow, self.wanted) = ((0, 0), bottom, None);
    }

    pub fn reveal(&mut self, offset: usize) {
        self.reveal_all(offset..offset);
    }

    /// Its start, and as much of the rest as fits below a third of a page.
    pub fn reveal_all(&mut self, place: Range<usize>) {
        (self.wanted, self.follow) = (Some((place, true)), false);
    }

    /// Draws a cursor there, and scrolls no further than it takes to show it.
    pub fn place_cursor(&mut self, offset: usize) {
        (self.cursor, self.wanted) = (Some((offset, true)), None);
        self.shown.clear();
    }

    /// The byte that is drawn at a cell of the screen, or else the end of that row.
    pub fn offset_at(&self, at: Position) -> Option<usize> {
        let row = self.shown.get(usize::from(at.y.checked_sub(self.area.y)?))?;
        Some(self.offset_in(row, usize::from(at.x.saturating_sub(self.area.x))))
    }

    fn offset_in(&self, row: &Row, column: usize) -> usize {
        let (text, mut used, mut last) = (self.document.text(), row.indent, row.bytes.start);
        for (at, grapheme) in text[row.bytes.clone()].grapheme_indices(true) {
            (used, last) = (used + glyph(grapheme).width(), row.bytes.start + at);
            if used > column {
                return last;
            }
        }
        // The end of a wrapped row is the start of the next.
        if text[row.bytes.end..].chars().next().is_none_or(|c| c == '\n') { row.bytes.end } else { last }
    }

    fn place_of(&self, offset: usize) -> Place {
        let line = self.document.line_at(offset);
        (line, self.rows(line).iter().rposition(|row| row.bytes.start <= offset).unwrap_or(0))
    }

    pub fn column_of(&self, offset: usize) -> usize {
        let (line, row) = self.place_of(offset);
        self.rows(line).get(row).map_or(0, |row| self.column_in(row, offset))
    }

    fn column_in(&self, row: &Row, offset: usize) -> usize {
        let before = self.document.text().get(row.bytes.start..offset).unwrap_or_default();
        row.indent + before.graphemes(true).map(|grapheme| glyph(grapheme).width()).sum::<usize>()
    }

    /// The byte at `column`, so many `rows` below the row of `offset`.
    pub fn offset_below(&self, offset: usize, rows: isize, column: usize) -> usize {
        let (line, row) = self.moved(self.place_of(offset), rows);
        self.rows(line).get(row).map_or(offset, |row| self.offset_in(row, column))
    }

    /// The bytes that are in view.
    pub fn in_view(&mut self) -> Range<usize> {
        self.settle();
        let row = |(line, row): Place| self.rows(line).get(row).map_or(0..0, |row| row.bytes.clone());
        row(self.top).start..row(self.moved(self.top, self.page())).end
    }

    /// The first byte in view at the last draw.
    pub fn scrolled_to(&self) -> usize {
        self.shown.first().map_or(0, |row| row.bytes.start)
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

    fn rows(&self, line: usize) -> Vec<Row> {
        // A cursor needs a cell after the longest row.
        let margin = !self.document.bars.is_empty() || self.cursor.is_some();
        // Keys may come before the first draw.
        self.document.rows(line, if self.area.is_empty() { u16::MAX } else { self.area.width - u16::from(margin) })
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
        if self.area.is_empty() {
            return;
        }
        if let Some((wanted, true)) = self.wanted.clone() {
            let [start, end] = [wanted.start, wanted.end].map(|offset| self.place_of(offset));
            let with_some_above = self.moved(start, -self.page() / 3);
            if start < self.top {
                self.top = with_some_above;
            } else if end >= self.moved(self.top, self.page()) {
                self.top = self.top.max(with_some_above);
            }
            self.wanted = Some((wanted, false));
        }
        if let Some((offset, true)) = self.cursor {
            let place = self.place_of(offset);
            let highest = if self.area.height > 1 { self.moved(place, -self.page()) } else { place };
            (self.top, self.cursor) = (self.top.clamp(highest, place), Some((offset, false)));
        }
        let last = self.last_top();
        self.top = if self.follow { last } else { self.moved(self.top.min(last), 0) };
    }

    pub fn draw(&mut self, frame: &mut Frame<'_>, area: Rect, query: &str, theme: &Theme) {
        if std::mem::replace(&mut self.area, area).as_size() != area.as_size() {
            self.wanted.iter_mut().for_each(|(_, is_due)| *is_due = true);
            self.cursor.iter_mut().for_each(|(_, has_moved)| *has_moved = true);
        }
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
                self.shown.push(row);
            }
            if ys.is_empty() {
                break;
            }
        }
        self.draw_cursor(frame);
    }

    fn draw_cursor(&self, frame: &mut Frame<'_>) -> Option<()> {
        let (offset, _) = self.cursor?;
        let index = self.shown.iter().rposition(|row| (row.bytes.start..=row.bytes.end).contains(&offset))?;
        let column = u16::try_from(self.column_in(&self.shown[index], offset)).ok()?.min(self.area.width - 1);
        let cell = frame.buffer_mut().cell_mut((self.area.x + column, self.area.y + u16::try_from(index).ok()?))?;
        cell.set_style(Style::new().reversed().not_dim());
        Some(())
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
        if !self.document.bars.is_empty() {
            let sign = if self.document.bars.iter().any(touches) { "▎" } else { " " };
            (x, _) = buffer.set_stringn(x, area.y, sign, 1, theme.style(Tone::Accent));
        }
        x = x.saturating_add(u16::try_from(row.indent).unwrap_or(0));
        for (at, grapheme) in self.document.text()[row.bytes.clone()].grapheme_indices(true) {
            if x >= area.right() {
                if grapheme != " " || row.bytes.len() > at + 1 {
                    buffer.set_stringn(area.right() - 1, area.y, "…", 1, Style::new());
                }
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
        let (first, last) = (&first.bytes, &last.bytes);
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
