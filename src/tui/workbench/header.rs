//! The top line: the run's name, who answers its calls, where it stands, its findings and its totals.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::state::RunState;
use super::status::Situation;
use crate::session::Driver;
use crate::tui::chrome::{fit, span};
use crate::tui::theme::{Theme, Tone};

/// The status and the source of the replies stay when there is no room for the rest.
pub fn draw(state: &RunState, frame: &mut Frame<'_>, area: Rect, situation: &Situation, theme: &Theme) {
    let (source, source_tone) = source(state);
    let spinner = state.in_flight.first().map(|flight| format!("{} ", flight.spinner())).unwrap_or_default();
    let (badge, name) = (
        format!(" {spinner}{} ", situation.badge),
        fit(state.run.start.title.as_ref().unwrap_or(&state.run.start.name), 24),
    );
    let tally = state.findings.tally().map(|tally| format!(" {tally}")).unwrap_or_default();
    let room = usize::from(area.width).saturating_sub(badge.width() + name.width() + tally.width() + 12);
    let source = fit(&source, room.max(8));

    let total = &state.run.total;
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
    let tally = span(&tally, if state.findings.first_fault().is_some() { Tone::Fail } else { Tone::Warn }, theme);
    frame.render_widget(
        Line::from(vec![badge, tally, span(&totals, Tone::Muted, theme), Span::raw(" ")]).right_aligned(),
        area,
    );
}

fn source(state: &RunState) -> (String, Tone) {
    let (replies, pipeline) = (state.run.replies(), state.engine().ok().map(|engine| engine.pipeline));
    let (source, is_recorded) = match &state.app {
        _ if state.run.driver() == Driver::Resend => {
            return (
                format!("without the app{}", replies.model().map(|it| format!(" · {it}")).unwrap_or_default()),
                Tone::Warn,
            );
        }
        Some(app) => (app.source.clone(), app.source.starts_with("→ recorded")),
        None if let Some(about) = &state.run.start.imported => (about.formats.join(", "), false),
        None => (replies.describe(pipeline), replies.is_recording()),
    };
    (source, if is_recorded { Tone::Warn } else { Tone::Muted })
}
