//! Draws the queue's list, two lines a row.

use ratatui::Frame;
use ratatui::layout::{Position, Rect};
use ratatui::text::Line;

use super::rows::{Row, Rows, Standing};
use crate::base::{clock, json, text};
use crate::ops::Waiting;
use crate::session::Status;
use crate::tui::chrome::{self, fit, span};
use crate::tui::theme::{Theme, Tone};

const ROW_HEIGHT: u16 = 2;

/// Where the list was drawn.
#[derive(Default)]
pub struct ListPlace {
    pub area: Rect,
    top: usize,
}

impl ListPlace {
    pub fn row_at(&self, at: Position) -> Option<usize> {
        self.area.contains(at).then(|| self.top + usize::from((at.y - self.area.y) / ROW_HEIGHT))
    }

    pub fn draw(&mut self, frame: &mut Frame<'_>, area: Rect, rows: &Rows, is_focused: bool, theme: &Theme) {
        let [waiting, shown] =
            [rows.all().filter(|row| row.waits()).count(), rows.shown().filter(|it| it.waits()).count()];
        let count = if rows.filter.is_empty() { waiting.to_string() } else { format!("{shown} of {waiting}") };
        self.area = chrome::pane(frame, area, "Waiting", (&count, Tone::Accent), is_focused, theme);
        let selected = Some(rows.selected().count()).filter(|count| *count > 0);
        chrome::footnote(frame, area, &Vec::from_iter(selected.map(|count| format!("{count} selected"))), theme);

        let (room, cursor) = (usize::from(self.area.height / ROW_HEIGHT).max(1), rows.cursor());
        self.top =
            self.top.min(rows.shown().len().saturating_sub(room)).clamp((cursor + 1).saturating_sub(room), cursor);
        let in_view = rows.shown().enumerate().skip(self.top).take(room);
        let lines = in_view.flat_map(|(place, row)| {
            lines_of(row, rows.runs.get(&row.waiting.session), place == cursor, self.area.width, theme)
        });
        lines.zip(self.area.rows()).for_each(|(line, area)| frame.render_widget(line, area));
    }
}

/// Why it waits, or what became of it and its run.
fn summary(row: &Row, run: Option<&Standing>) -> (&'static str, String, Tone) {
    let waiting = &row.waiting;
    let failed = text::join(waiting.failures().map(|check| &check.name), ", ");
    let Some(settled) = &row.settled else {
        return match waiting.note() {
            _ if waiting.handoff().is_none() => ("?", waiting.route(), Tone::Warn),
            note if waiting.is_question() => ("?", text::excerpt(note.unwrap_or_default(), 200), Tone::Warn),
            note if failed.is_empty() => ("!", text::excerpt(note.unwrap_or("marked for review"), 200), Tone::Warn),
            _ => ("✗", failed, Tone::Fail),
        };
    };
    let words = &settled.words;
    match run.map(|run| (run.is_running, &run.error, run.status)) {
        _ if settled.is_stopped => ("-", words.clone(), Tone::Muted),
        Some((true, ..)) => ("…", format!("running · {words}"), Tone::Accent),
        Some((_, Some(_), _)) => ("✗", format!("failed · {words}"), Tone::Fail),
        Some((.., Some(Status::Finished))) => ("✓", format!("finished · {words}"), Tone::Pass),
        _ => ("✓", words.clone(), Tone::Pass),
    }
}

fn lines_of(row: &Row, run: Option<&Standing>, is_current: bool, width: u16, theme: &Theme) -> [Line<'static>; 2] {
    let (Waiting { pipeline, input, since, session, comments, .. }, room) = (&row.waiting, usize::from(width));
    let (sign, summary, tone) = summary(row, run);
    let about = input.values().next().map(|first| text::excerpt(&json::plain(first), room));
    let name = session.file_stem().unwrap_or_default().to_string_lossy();
    // The name that Baton gives a session says no more than the pipeline's does.
    let name = if name.starts_with(pipeline.as_str()) && name.len() > pipeline.len() + 15 { pipeline } else { &*name };
    let age = since.map(|since| format!("{} ", clock::age(since))).unwrap_or_default();
    let title = format!(" {age}{name} {} {}", row.item(), about.unwrap_or_default());
    let title = Line::from(vec![
        span(if is_current { "▶" } else { " " }, Tone::Text, theme),
        if row.is_selected { span("●", Tone::Accent, theme) } else { span(sign, tone, theme) },
        span(&fit(&title, room.saturating_sub(2)), if row.waits() { Tone::Text } else { Tone::Muted }, theme),
    ]);
    let said =
        if comments.is_empty() { String::new() } else { format!(" · {}", text::count(comments.len(), "comment")) };
    let second = span(&format!("   {}", fit(&format!("{summary}{said}"), room.saturating_sub(3))), tone, theme);
    [if is_current { title.style(theme.style(Tone::Selected)) } else { title }, second.into()]
}
