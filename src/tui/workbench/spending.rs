//! The foot of the Run pane: what each agent has used.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Line;

use crate::base::text;
use crate::inspect::TopAgents;
use crate::session::Run;
use crate::tui::chrome::{fit, span};
use crate::tui::theme::{Theme, Tone};

/// Two rows for each agent: its name, and its tokens, cost and time. `▲` marks the highest of a kind.
pub fn draw(frame: &mut Frame<'_>, area: Rect, run: &Run, theme: &Theme) {
    let leaders = TopAgents::of(run);
    let rows = run.by_agent.iter().flat_map(|(agent, totals)| {
        let (costliest, slowest) = (leaders.costliest == Some(agent), leaders.slowest == Some(agent));
        let figures = [
            (Some(format!("{} tok", totals.tokens_text().as_deref().unwrap_or("–"))), costliest && !leaders.by_money),
            (Some(totals.cost_text("$?")), costliest && leaders.by_money),
            (totals.latency_ms.map(text::duration), slowest),
        ];
        let figure = |(figure, leads): (Option<String>, bool)| {
            Some(if leads {
                span(&format!("▲{} ", figure?), Tone::Warn, theme)
            } else {
                span(&format!("{} ", figure?), Tone::Muted, theme)
            })
        };
        let [tokens, cost, time] = figures.map(figure);
        let tokens = tokens.unwrap_or_default();
        let room = usize::from(area.width).saturating_sub(tokens.width());
        let name = span(&format!("{:<room$}", fit(agent, room.saturating_sub(1))), Tone::Text, theme);
        [Line::from(vec![name, tokens]), Line::from_iter(cost.into_iter().chain(time)).right_aligned()]
    });
    rows.zip(area.rows()).for_each(|(row, area)| frame.render_widget(row, area));
}
