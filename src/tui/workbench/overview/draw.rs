//! Draws the lines of the overview that are in view.

use std::ops::Range;

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line as TextLine, Span};
use unicode_width::UnicodeWidthStr;

use super::{Line, Overview};
use crate::base::text;
use crate::handoff::Outcome;
use crate::inspect::{self, overview};
use crate::session::{Handoff, Run};
use crate::tui::chrome::{self, fit, span};
use crate::tui::theme::{Theme, Tone};
use crate::tui::view::Document;
use crate::tui::workbench::row::Row;
use crate::tui::workbench::row_text::{RowText, row_text};
use crate::tui::workbench::state::RunState;

const MOST_ROWS_OF_A_LINE: usize = 3;
const DEEPEST: usize = 4;

/// The widths that the rows would need, so that none shifts while they scroll.
#[derive(Default, Clone, Copy)]
pub struct Columns {
    lanes: usize,
    id: usize,
    sender: usize,
    receivers: usize,
    bar: usize,
    duration: usize,
}

/// Nested agents are indented, and one that the work comes back to has its round.
fn sender(row: &overview::Row, agent: &str, width: usize) -> String {
    let (indent, round) =
        ("  ".repeat(row.depth.min(DEEPEST)), if row.round > 1 { format!(" ↺{}", row.round) } else { String::new() });
    format!("{indent}{}{round}", fit(agent, width.saturating_sub(indent.len() + round.width()).max(2)))
}

fn receivers(row: &overview::Row, handoff: &Handoff, width: usize) -> String {
    let to = Vec::from_iter(handoff.to.iter().filter(|name| !row.overhearing.contains(name)));
    let names = if row.overhearing.is_empty() || to.is_empty() { handoff.receivers() } else { text::join(&to, ", ") };
    fit(&if names.width() > width && to.len() > 1 { text::count(to.len(), "agent") } else { names }, width)
}

fn padded(text: &str, width: usize) -> String {
    format!("{text}{}", " ".repeat(width.saturating_sub(text.width())))
}

fn bar(time: &Range<f64>, width: usize) -> String {
    let (start, end) = (time.start * width as f64, time.end * width as f64);
    let first = (start as usize).min(width.saturating_sub(1));
    let cells = (end.round() as usize).min(width).saturating_sub(first);
    format!("{}{}", " ".repeat(first), if end - start < 0.5 { "▏".into() } else { "█".repeat(cells.max(1)) })
}

impl Columns {
    pub fn of(run: &Run, rows: &[overview::Row]) -> Self {
        let mut columns = Self::default();
        for row in rows {
            let first = row.handoffs.first().and_then(|id| run.handoffs.get(id));
            let agent = first.map(|it| &it.slot).or(row.slot.as_ref()).map_or("", |slot| &slot.agent);
            columns.lanes = columns.lanes.max(row.lanes.chars().count());
            columns.sender = columns.sender.max(sender(row, agent, usize::MAX).width());
            columns.receivers = columns.receivers.max(first.map_or(0, |it| receivers(row, it, usize::MAX).width()));
            columns.bar = columns.bar.max(usize::from(row.time.is_some()));
        }
        let last = rows.iter().filter_map(|row| row.handoffs.first()).max();
        Self { id: last.map_or(0, |id| id.to_string().len()), ..columns }
    }

    /// The words of a reply get what is left.
    fn within(self, width: usize) -> Self {
        let has_times = self.bar > 0 && width >= 60;
        Self {
            sender: self.sender.min(width / 4),
            receivers: self.receivers.min(width / 6),
            bar: if has_times { width / 8 } else { 0 },
            duration: if has_times && width >= 100 { 8 } else { 0 },
            ..self
        }
    }

    /// Where the id begins, after the pointer, the lanes and the verdict.
    fn margin(self) -> usize {
        self.lanes + 5
    }
}

impl Overview {
    pub fn draw(&mut self, frame: &mut Frame<'_>, area: Rect, state: &RunState, focused: bool, theme: &Theme) {
        let branch = (state.run.branches().len() > 1)
            .then(|| format!("{} of {}", state.run.branch().id, state.run.branches().len()));
        let note = text::join(branch.iter().chain([&self.marks.title]).filter(|it| !it.is_empty()), " · ");
        self.area = chrome::pane(frame, area, "Overview", (&note, Tone::Accent), focused, theme);
        let (height, last) = (usize::from(self.area.height), self.lines.len().saturating_sub(1));
        // What stands below a row comes into view with it.
        let own_row = self.lines.get(self.index).map(|(row, _)| *row);
        let below = self.lines.iter().skip(self.index + 1).take(3).take_while(|(row, _)| Some(*row) == own_row).count();
        let [highest, lowest] = [self.index + below, last].map(|index| self.highest_top(index, height, state, theme));
        let is_under_a_heading = self.index.checked_sub(1).is_some_and(|above| self.lines[above].1 == Line::Heading);
        let least = (self.index - usize::from(is_under_a_heading)).max(highest.min(self.index));
        let is_far = self.index.abs_diff(self.top) > 2 * height;
        let top = if is_far { self.index.saturating_sub(height / 2) } else { self.top };
        self.top = top.min(lowest).clamp(highest.min(least), least);
        self.bottoms.clear();
        let mut places = self.area.rows();
        for index in (self.top..self.lines.len()).take(height) {
            for (line, place) in self.text_of(index, state, theme).into_iter().zip(places.by_ref()) {
                frame.render_widget(
                    if index == self.index { line.style(theme.style(Tone::Selected)) } else { line },
                    place,
                );
                self.bottoms.resize(index - self.top + 1, 0);
                self.bottoms[index - self.top] = place.bottom();
            }
        }
        if self.lines.is_empty() {
            frame.render_widget(span("No call has been made yet.", Tone::Muted, theme), self.area);
        }
        let place = own_row
            .filter(|_| self.bottoms.len() < self.lines.len())
            .map(|row| format!("{} of {}", row + 1, self.rows.len()));
        chrome::footnote(frame, area, place.as_slice(), theme);
    }

    /// The first line from which all up to `last` fit.
    fn highest_top(&self, last: usize, height: usize, state: &RunState, theme: &Theme) -> usize {
        let mut used = 0;
        let fitting = (0..=last).rev().take(height).take_while(|&index| {
            let is_one_row = matches!(self.lines.get(index), Some((_, Line::Row | Line::Heading)));
            used += if is_one_row { 1 } else { self.text_of(index, state, theme).len() };
            used <= height
        });
        fitting.last().unwrap_or(last)
    }

    fn text_of(&self, index: usize, state: &RunState, theme: &Theme) -> Vec<TextLine<'static>> {
        let Some((row, line)) = self.lines.get(index).map(|(row, line)| (&self.rows[*row], *line)) else {
            return Vec::new();
        };
        let (width, pointer) = (usize::from(self.area.width), if index == self.index { "▶" } else { " " });
        let first = row.handoffs.first().and_then(|id| state.run.handoffs.get(id));
        let below = match line {
            Line::Row => return vec![self.row_text(row, pointer, state, theme)],
            Line::Heading => {
                let heading = first.map(|it| {
                    format!(" #{} {}", it.conversation.as_deref().unwrap_or_default(), inspect::opening_of([&**it]))
                });
                return vec![span(&fit(&heading.unwrap_or_default(), width), Tone::Accent, theme).into()];
            }
            Line::Finding(index) => state.findings.all().get(index).map(|finding| {
                let words = finding
                    .first_at
                    .map_or_else(|| finding.headline(), |first| format!("{}, as at {first}", finding.kind));
                (format!("{} {words}", finding.level.sign()), finding.level.style().into())
            }),
            Line::Remark(index) => first
                .and_then(|it| self.marks.rows.get(&it.id))
                .and_then(|mark| Some((mark.remarks.get(index)?.clone(), mark.tone))),
        };
        let (words, tone) = below.unwrap_or((String::new(), Tone::Text));
        let margin = self.columns.margin();
        let rows = wrapped(&words, width.saturating_sub(margin)).into_iter().enumerate().map(|(number, text)| {
            let pointer = span(if number == 0 { pointer } else { " " }, Tone::Text, theme);
            let lanes = span(&padded(&format!(" {}", row.lanes_below), margin - 1), Tone::Muted, theme);
            TextLine::from(vec![pointer, lanes, span(&text, tone, theme)])
        });
        rows.collect()
    }

    fn row_text(&self, row: &overview::Row, pointer: &str, state: &RunState, theme: &Theme) -> TextLine<'static> {
        let (run, width) = (&state.run, usize::from(self.area.width));
        let (columns, found) = (self.columns.within(width), row.handoffs.first().and_then(|id| run.find(*id)));
        let of_the_pane = found.map(|(it, _)| Row::Handoff(it.id)).or(row.slot.clone().map(Row::Due));
        let Some(RowText { sign, note, .. }) = of_the_pane.and_then(|it| row_text(&it, state, &[])) else {
            return TextLine::default();
        };
        let mark = row
            .handoffs
            .iter()
            .find_map(|id| self.marks.rows.get(id))
            .map_or((" ", Tone::Text), |it| (it.sign, it.tone));
        let tone = if found.is_some_and(|(_, standing)| standing.is_replaced()) { Tone::Muted } else { Tone::Text };
        let agent = found.map(|(it, _)| &it.slot).or(row.slot.as_ref()).map_or("", |slot| &slot.agent);
        let to = found.map(|(it, _)| format!("→ {}", receivers(row, it, columns.receivers))).unwrap_or_default();
        let id = padded(&found.map(|(it, _)| it.id.to_string()).unwrap_or_default(), columns.id);
        let mut spans = vec![
            span(pointer, Tone::Text, theme),
            span(mark.0, mark.1, theme),
            span(&padded(&row.lanes, columns.lanes + 1), Tone::Accent, theme),
            span(sign.0, sign.1, theme),
            span(&format!(" {id} "), Tone::Muted, theme),
            span(&padded(&sender(row, agent, columns.sender), columns.sender + 1), tone, theme),
            span(&padded(&to, columns.receivers + 4), Tone::Muted, theme),
        ];
        let used = spans.iter().map(Span::width).sum::<usize>() + columns.bar + columns.duration + 1;
        let room = width.saturating_sub(used);
        let (remark, words) = match (found, &row.handoffs[..]) {
            (Some((handoff, _)), [_]) => (
                remark(run, handoff, &note.0),
                inspect::changed_fields(run, handoff).unwrap_or_else(|| inspect::first_words(handoff)),
            ),
            (Some(_), folded) => (String::new(), overview::folded_words(run, folded)),
            (None, _) => (note.0, String::new()),
        };
        let remark = fit(&remark, room);
        let words = padded(&fit(&words, room - remark.width().min(room)), room.saturating_sub(remark.width()) + 1);
        let remark_tone = if sign.0 == Outcome::Pass.sign() && note.1 == Tone::Pass { Tone::Muted } else { note.1 };
        spans.extend([span(&remark, remark_tone, theme), span(&words, tone, theme)]);
        let time = row.time.as_ref().filter(|_| columns.bar > 0).map(|time| bar(time, columns.bar)).unwrap_or_default();
        let duration =
            row.ms.filter(|_| columns.duration > 0).map(|ms| format!("{:>8}", text::duration(ms))).unwrap_or_default();
        spans.extend([span(&padded(&time, columns.bar), Tone::Accent, theme), span(&duration, Tone::Muted, theme)]);
        spans.into()
    }
}

/// Where it stands and how many tools it has used, less what the lanes and the headings show.
fn remark(run: &Run, handoff: &Handoff, note: &str) -> String {
    let is_shown = |part: &&str| part.is_empty() || part.starts_with('#') || part.ends_with(" arms");
    let tools = Some(run.tool_calls_of(&handoff.calls).count())
        .filter(|count| *count > 0)
        .map(|it| text::count(it, "tool call"));
    note.split(" · ").filter(|part| !is_shown(part)).chain(tools.as_deref()).map(|part| format!("{part} · ")).collect()
}

fn wrapped(words: &str, width: usize) -> Vec<String> {
    let (mut document, width) = (Document::default(), width.max(8));
    document.push(&text::excerpt(words, MOST_ROWS_OF_A_LINE * width), Tone::Text);
    let rows = document.rows(0, u16::try_from(width - 2).unwrap_or(u16::MAX)).into_iter().take(MOST_ROWS_OF_A_LINE + 1);
    let texts = rows.map(|row| document.text()[row.bytes].trim_end().to_owned());
    texts.enumerate().map(|(number, text)| if number == 0 { text } else { format!("  {text}") }).collect()
}
