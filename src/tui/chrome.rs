//! The parts that every screen shares: frames, the footer, and text that is safe to draw.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Borders, Clear};
use unicode_width::UnicodeWidthStr;

use super::theme::{Theme, Tone};
use super::view::{Document, Viewer};
use crate::base::text;

const MOST_MESSAGE_ROWS: usize = 4;

/// Every string from outside Baton is drawn through this or a [`Viewer`].
pub fn span(text: &str, tone: Tone, theme: &Theme) -> Span<'static> {
    let style = if tone == Tone::Text { Default::default() } else { theme.style(tone) };
    Span::styled(text::visible_line(text).into_owned(), style)
}

/// Shortens text to `width` cells.
pub fn fit(text: &str, width: usize) -> String {
    let mut text = text::visible_line(text).into_owned();
    if text.width() > width {
        text = text.chars().take(width).collect();
        while text.width() >= width && text.pop().is_some() {}
        text.push('…');
    }
    text
}

pub fn clear(frame: &mut Frame<'_>, area: Rect, theme: &Theme) {
    frame.render_widget(Clear, area);
    frame.buffer_mut().set_style(area, theme.style(Tone::Text));
}

/// The cells that a pane's top edge has left after its title.
pub fn room_for_a_note(area: Rect, title: &str) -> u16 {
    area.width.saturating_sub(u16::try_from(title.width() + 7).unwrap_or(u16::MAX))
}

/// For the text of a pane that is `width` wide, with a margin.
pub fn inner_width(width: u16) -> u16 {
    width.saturating_sub(if width >= 40 { 5 } else { 3 })
}

/// Draws a pane's frame and gives the area inside it. The focused one is heavier, not only another colour.
/// A pane of one row is only its title.
pub fn pane(frame: &mut Frame<'_>, area: Rect, title: &str, note: (&str, Tone), focused: bool, theme: &Theme) -> Rect {
    let (border, tone) = if focused { (BorderType::Thick, Tone::Focus) } else { (BorderType::Rounded, Tone::Border) };
    let borders = if area.height == 1 { Borders::TOP } else { Borders::ALL };
    let block = Block::new().borders(borders).border_type(border).border_style(theme.style(tone));
    let inner = Block::bordered().inner(area);
    frame.render_widget(block, area);

    let mut spans =
        vec![Span::raw(" "), span(title, if focused { Tone::Focus } else { Tone::Text }, theme), Span::raw(" ")];
    let room = usize::from(room_for_a_note(area, title));
    if !note.0.is_empty() && room > 2 {
        spans.extend([span("· ", Tone::Muted, theme), span(&fit(note.0, room), note.1, theme), Span::raw(" ")]);
    }
    let line = Line::from(spans);
    let width = u16::try_from(line.width()).unwrap_or(u16::MAX).min(inner.width);
    let top = Rect { y: area.y, height: 1, width, ..inner }.intersection(area);
    clear(frame, top, theme);
    frame.render_widget(line, top);
    if area.width >= 40 { inner.inner(Margin::new(1, 0)) } else { inner }
}

/// Writes figures into the bottom edge of a pane's frame, dropping the last until they fit.
pub fn footnote(frame: &mut Frame<'_>, area: Rect, figures: &[String], theme: &Theme) {
    let edge = Rect { y: area.bottom().saturating_sub(1), height: 1, ..area }.inner(Margin::new(1, 0));
    let mut texts = (1..=figures.len()).rev().map(|kept| format!(" {} ", figures[..kept].join(" · ")));
    if let Some(text) = texts.find(|text| text.width() <= usize::from(edge.width)) {
        frame.render_widget(Line::from(span(&text, Tone::Muted, theme)).right_aligned(), edge);
    }
}

/// Where things stand, and the keys that make sense now.
pub struct Footer {
    pub message: String,
    pub tone: Tone,
    pub hints: Vec<(&'static str, String)>,
}

/// Draws a few rows of text along the bottom of `area`, and gives what is left above.
pub fn message(frame: &mut Frame<'_>, area: Rect, message: &str, tone: Tone, theme: &Theme) -> Rect {
    let (width, mut document) = (area.width.saturating_sub(2), Document::default());
    document.push(&text::excerpt(message, usize::from(width) * (MOST_MESSAGE_ROWS - 1)), tone);
    let rows = u16::try_from(document.height(width, MOST_MESSAGE_ROWS)).unwrap_or(1);
    let [rest, place] = Layout::vertical([Constraint::Fill(1), Constraint::Length(rows)]).areas(area);
    Viewer::new(document).draw(frame, place.inner(Margin::new(1, 0)), "", theme);
    rest
}

impl Footer {
    /// Draws along the bottom of `area`, and gives what is left above.
    pub fn draw(&self, frame: &mut Frame<'_>, area: Rect, theme: &Theme) -> Rect {
        let width = area.width.saturating_sub(2);
        let [above, keys] = Layout::vertical([Constraint::Fill(1), Constraint::Length(1)]).areas(area);
        let rest = message(frame, above, &self.message, self.tone, theme);

        // The last hint is the way to all the others, so those before it give way.
        let mut hints: Vec<&(&str, String)> = self.hints.iter().collect();
        let needed =
            |hints: &[&(&str, String)]| hints.iter().map(|(key, does)| key.width() + does.width() + 4).sum::<usize>();
        while hints.len() > 1 && needed(&hints) > usize::from(width) + 3 {
            hints.remove(hints.len() - 2);
        }
        let mut spans = Vec::new();
        for (key, does) in hints {
            let gap = if spans.is_empty() { " " } else { " · " };
            spans.extend([
                span(gap, Tone::Border, theme),
                span(key, Tone::Accent, theme),
                span(&format!(" {does}"), Tone::Text, theme),
            ]);
        }
        frame.render_widget(Line::from(spans), keys);
        rest
    }
}

/// `cannot read x` becomes `Cannot read x.`, unless it opens with a name such as `h2` or a path.
pub fn sentence(text: &str) -> String {
    let mut sentence = text.to_owned();
    let opener = text.split(' ').next().unwrap_or_default();
    if ["a", "an", "cannot", "it", "its", "no", "nothing", "the", "there", "this", "unknown"].contains(&opener) {
        sentence.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
    }
    sentence.extend((!sentence.ends_with(['.', '?', '!', '…'])).then_some('.'));
    sentence
}
