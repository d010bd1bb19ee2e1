//! The Run pane: the branches, the handoffs of the current one, what comes next, and what each agent has cost.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::Line;

use super::Flight;
use super::branches::Branches;
use crate::base::text;
use crate::engine::Breakpoint;
use crate::inspect::Leaders;
use crate::pipeline::Pipeline;
use crate::session::{BranchId, CallOutcome, HandoffId, Hold, Origin, Run, Slot, State};
use crate::tui::chrome::{fit, span};
use crate::tui::theme::{Theme, Tone};

const ROW_HEIGHT: u16 = 2;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Row {
    Branch(BranchId),
    Handoff(HandoffId),
    Due(Slot),
    /// An agent that work has yet to be sent to.
    Later(String),
}

#[derive(Default)]
pub struct Tree {
    branches: Branches,
    /// The rows below the handoffs.
    ahead: Vec<Row>,
    index: usize,
    /// Whether the selection moves with the run. Choosing a row stops that, and acting starts it again.
    pub following: bool,
    top: usize,
    area: Rect,
}

impl Tree {
    pub fn refresh(&mut self, run: &Run, pipeline: Option<&Pipeline>, follow: bool) {
        let branch = run.branch();
        // A run that can only be looked at has nothing to come.
        self.ahead = branch.due.iter().filter(|_| pipeline.is_some()).map(|due| Row::Due(due.slot.clone())).collect();
        let awaits = !self.ahead.is_empty();
        let open = branch.open.last().and_then(|id| run.handoffs.get(id));
        let at = branch.due.last().map(|due| &due.slot.agent).or(open.map(|handoff| &handoff.slot.agent));
        if let Some((pipeline, next)) =
            pipeline.and_then(|pipeline| Some((pipeline, pipeline.agent(at?).ok()?.next.as_ref()?)))
        {
            self.ahead.extend(pipeline.path_from(next).iter().map(|agent| Row::Later(agent.name.clone())));
        }
        let newest = branch.order.len().saturating_sub(usize::from(!awaits));
        self.branches.selected.take_if(|_| follow);
        self.index = if follow { newest } else { self.index.min(self.len(run).saturating_sub(1)) };
    }

    fn len(&self, run: &Run) -> usize {
        run.branch().order.len() + self.ahead.len()
    }

    fn row(&self, run: &Run, index: usize) -> Option<Row> {
        let order = &run.branch().order;
        order.get(index).copied().map(Row::Handoff).or_else(|| self.ahead.get(index - order.len()).cloned())
    }

    pub fn selected(&self, run: &Run) -> Option<Row> {
        self.branches.selected.map(Row::Branch).or_else(|| self.row(run, self.index))
    }

    pub fn page(&self) -> isize {
        isize::try_from(self.area.height / ROW_HEIGHT).unwrap_or(1).max(1)
    }

    /// Like [`Self::move_by`], but going up from the first handoff leads to the branches.
    pub fn walk(&mut self, run: &Run, rows: isize) {
        if self.branches.selected.is_none() && (self.index > 0 || rows > 0 || run.branches().len() == 1) {
            return self.move_by(run, rows);
        }
        self.branches.walk(run, rows);
        (self.index, self.following) = (0, false);
    }

    pub fn move_by(&mut self, run: &Run, rows: isize) {
        self.branches.selected = None;
        self.index = self.index.saturating_add_signed(rows).min(self.len(run).saturating_sub(1));
        self.following = self.index == run.branch().order.len();
    }

    pub fn click(&mut self, run: &Run, y: u16) {
        self.branches.click(run, y);
        let index = self.top + usize::from(y.saturating_sub(self.area.y) / ROW_HEIGHT);
        if (self.area.top()..self.area.bottom()).contains(&y) && index < self.len(run) {
            self.index = index;
            self.move_by(run, 0);
        }
    }

    pub fn draw(
        &mut self,
        frame: &mut Frame<'_>,
        area: Rect,
        run: &Run,
        flight: Option<&Flight>,
        breakpoints: &[Breakpoint],
        theme: &Theme,
    ) {
        let area = self.branches.draw(frame, area, run, theme);
        let rows = run.by_agent.len() * 2;
        let table = u16::try_from(rows).ok().filter(|&rows| rows < area.height * 2 / 5).unwrap_or(0);
        let [list, totals] = Layout::vertical([Constraint::Fill(1), Constraint::Length(table)]).areas(area);
        self.area = list;
        let fitting = usize::from(list.height / ROW_HEIGHT).max(1);
        self.top = self
            .top
            .min(self.len(run).saturating_sub(fitting))
            .clamp((self.index + 1).saturating_sub(fitting), self.index);
        for (index, y) in (self.top..).zip((list.top()..list.bottom()).step_by(usize::from(ROW_HEIGHT))) {
            let Some(Look { sign, title, note }) =
                self.row(run, index).and_then(|row| look(&row, run, flight, breakpoints))
            else {
                break;
            };
            let (selected, room) =
                (index == self.index && self.branches.selected.is_none(), usize::from(list.width).saturating_sub(3));
            let pointer = span(if selected { "▶" } else { " " }, Tone::Text, theme);
            let title = span(&format!(" {}", fit(&title.0, room)), if selected { Tone::Text } else { title.1 }, theme);
            let line = Line::from(vec![pointer, span(sign.0, sign.1, theme), title]);
            frame.render_widget(
                if selected { line.style(theme.style(Tone::Selected)) } else { line },
                Rect { y, height: 1, ..list },
            );
            let note = span(&format!("   {}", fit(&note.0, room)), note.1, theme);
            frame.render_widget(note, Rect { y: y + 1, height: 1, ..list }.intersection(list));
        }
        draw_totals(frame, totals, run, theme);
    }
}

/// Two rows for each agent: its name, and its tokens, cost and time. `▲` marks the highest of a kind.
fn draw_totals(frame: &mut Frame<'_>, area: Rect, run: &Run, theme: &Theme) {
    let leaders = Leaders::of(run);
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

struct Look {
    sign: (&'static str, Tone),
    title: (String, Tone),
    note: (String, Tone),
}

fn look(row: &Row, run: &Run, flight: Option<&Flight>, breakpoints: &[Breakpoint]) -> Option<Look> {
    let named =
        |agent: &str| format!("{agent}{}", if breakpoints.iter().any(|it| it.is_on(agent)) { " ◆" } else { "" });
    Some(match row {
        Row::Branch(_) => return None,
        Row::Later(agent) => {
            Look { sign: ("○", Tone::Muted), title: (named(agent), Tone::Muted), note: (String::new(), Tone::Muted) }
        }
        Row::Due(slot) => {
            let due = run.branch().due_for(slot)?;
            let cancelled = run.last_try(due).is_some_and(|call| call.outcome == CallOutcome::Cancelled);
            let (sign, note, tone) = match flight.filter(|flight| flight.slot == *slot) {
                Some(flight) => (
                    flight.spinner(),
                    if flight.wait().is_some() { "waiting to retry" } else { "running" },
                    Tone::Accent,
                ),
                None if due.stop.is_some() => ("✗", "stopped", Tone::Fail),
                None if run.failure_of(due).is_some() => ("✗", "call failed", Tone::Fail),
                None if cancelled => ("○", "cancelled", Tone::Warn),
                None => ("○", "next", Tone::Muted),
            };
            Look { sign: (sign, tone), title: (named(&slot.agent), Tone::Text), note: (note.into(), tone) }
        }
        Row::Handoff(id) => {
            let (handoff, standing) = run.find(*id)?;
            let origin = match (handoff.origin, handoff.slot.replaces) {
                (Origin::Call, _) => None,
                (Origin::Edit, None) => Some("by hand".to_owned()),
                (Origin::Edit, Some(old)) => Some(format!("{old} edit")),
                (Origin::Retry, _) if handoff.is_rerun => Some("re-run".to_owned()),
                (Origin::Retry, _) => Some(format!("try {}", handoff.slot.attempt)),
            };
            let outcome = handoff.verdict.outcome();
            let (state, tone) = match (standing.waiting(), standing.state) {
                (Some(Hold::Marked(_)), _) => ("in review", Tone::Warn),
                (Some(Hold::Rejected), _) => ("held", Tone::Warn),
                (None, State::Open) => {
                    (if handoff.failures().next().is_some() { "rejected" } else { "to decide" }, outcome.into())
                }
                (None, State::Aborted | State::Overridden) => (standing.word()?, Tone::Warn),
                (None, State::Retried) if standing.is_run_again() => ("run again", Tone::Muted),
                (None, _) => (standing.word()?, Tone::Muted),
            };
            let title =
                (format!("{id} {}", handoff.route()), if standing.is_replaced() { Tone::Muted } else { Tone::Text });
            let version =
                handoff.pipeline.filter(|_| run.pipelines.len() > 1).map(|n| format!("v{n} ")).unwrap_or_default();
            let note = version + &origin.map_or_else(|| state.to_owned(), |origin| format!("{origin} · {state}"));
            Look { sign: (outcome.sign(), outcome.into()), title, note: (note, tone) }
        }
    })
}
