//! The top of the Run pane: every branch below its parent. It is there once a run has two.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Line;

use crate::session::{BranchId, Run, Status};
use crate::tui::chrome::{fit, span};
use crate::tui::theme::{Theme, Tone};

const DEEPEST_INDENT: usize = 4;

#[derive(Default)]
pub struct Branches {
    /// Set while the selection is on a branch, and not on a handoff.
    pub selected: Option<BranchId>,
    top: usize,
    area: Rect,
}

impl Branches {
    /// Moves the selection, which enters from below and leaves past the last branch.
    pub fn walk(&mut self, run: &Run, rows: isize) {
        let tree = run.branch_tree();
        let from = tree.iter().position(|(_, branch)| Some(branch.id) == self.selected).unwrap_or(tree.len());
        self.selected = tree.get(from.saturating_add_signed(rows)).map(|(_, branch)| branch.id);
    }

    pub fn click(&mut self, run: &Run, y: u16) {
        let row = (self.area.top()..self.area.bottom()).position(|row| row == y);
        self.selected = row.and_then(|row| Some(run.branch_tree().get(self.top + row)?.1.id));
    }

    /// Gives what is left of `area`.
    pub fn draw(&mut self, frame: &mut Frame<'_>, area: Rect, run: &Run, theme: &Theme) -> Rect {
        let tree = run.branch_tree();
        let rows = if tree.len() > 1 { tree.len().min(usize::from(area.height / 3)) } else { 0 };
        self.area = Rect { height: u16::try_from(rows).unwrap_or(0), ..area };
        if rows == 0 {
            return area;
        }
        let in_view = self.selected.unwrap_or(run.branch().id);
        let index = tree.iter().position(|(_, branch)| branch.id == in_view).unwrap_or(0);
        self.top = self.top.min(tree.len() - rows).clamp((index + 1).saturating_sub(rows), index);
        for ((depth, branch), row) in tree.into_iter().skip(self.top).zip(self.area.rows()) {
            let (current, selected) = (branch.id == run.branch().id, self.selected == Some(branch.id));
            let (sign, tone) = match run.status_of(branch) {
                Status::Finished => ("✓", Tone::Pass),
                Status::Failed => ("✗", Tone::Fail),
                Status::NeedsReview => ("!", Tone::Warn),
                Status::Stopped => ("■", Tone::Warn),
                Status::Paused => ("…", Tone::Muted),
            };
            let indent =
                if depth == 0 { String::new() } else { format!("{}└", " ".repeat(depth.min(DEEPEST_INDENT) - 1)) };
            let name = format!(
                "{indent}{} {} {}",
                if current { "●" } else { "○" },
                branch.id,
                run.cause_of(branch).unwrap_or_default()
            );
            let room = usize::from(row.width).saturating_sub(3);
            let line = Line::from(vec![
                span(if selected { "▶" } else { " " }, Tone::Text, theme),
                span(&format!("{:<room$} ", fit(&name, room)), if current { Tone::Accent } else { Tone::Muted }, theme),
                span(sign, tone, theme),
            ]);
            frame.render_widget(if selected { line.style(theme.style(Tone::Selected)) } else { line }, row);
        }
        let rule = Rect { y: self.area.bottom(), height: 1, ..area };
        frame.render_widget(span(&"─".repeat(rule.width.into()), Tone::Border, theme), rule);
        Rect { y: rule.bottom(), height: area.bottom() - rule.bottom(), ..area }
    }
}
