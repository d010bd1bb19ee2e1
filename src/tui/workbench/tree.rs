//! The Run pane: the branches, the handoffs of the current one, and what comes next.

use std::collections::HashSet;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::Line;
use unicode_width::UnicodeWidthStr;

use super::branches::Branches;
use super::row::{Pane, Row};
use super::row_looks::{RowText, look};
use super::state::RunState;
use crate::engine::Engine;
use crate::session::{BranchId, Call, HandoffId, Run, Slot, State};
use crate::tui::chrome::{self, fit, span};
use crate::tui::keys::Command;
use crate::tui::theme::{Theme, Tone};

const ROW_HEIGHT: u16 = 2;

#[derive(Default)]
pub struct Tree {
    branches: Branches,
    /// The rows below the handoffs.
    ahead: Vec<Row>,
    /// The handoffs and their tool calls, with the branch and how many of its handoffs that covers.
    past: Vec<Row>,
    covered: Option<(BranchId, usize)>,
    /// The joins that other work can still reach.
    waiting: Vec<Slot>,
    index: usize,
    /// Whether the selection moves with the run. Choosing a row stops that, and acting starts it again.
    pub following: bool,
    top: usize,
    area: Rect,
}

impl Tree {
    /// A run that can only be looked at has nothing to come.
    pub fn refresh(&mut self, state: &RunState, follow: bool) {
        let (run, engine, in_flight, branch) = (&state.run, state.engine().ok(), &state.in_flight, state.run.branch());
        let stayed = self.index.checked_sub(self.past.len()).and_then(|at| self.ahead.get(at)).cloned();
        let was_on = self.past.get(self.index).cloned();
        (self.ahead, self.waiting) = (Vec::new(), Vec::new());
        self.extend_past(run);
        let mut stepped_in = None;
        if let Some(engine) = engine {
            let mut joins = HashSet::new();
            for slot in branch.due.iter().map(|due| &due.slot) {
                let slot = match engine.waits_at_a_join(slot) {
                    true if !joins.insert(&slot.agent) => continue,
                    true => engine.joined(slot),
                    false => slot.clone(),
                };
                let flight = in_flight.iter().find(|flight| flight.slot.stands_for(&slot));
                self.ahead.push(Row::Due(flight.map_or(&slot, |flight| &flight.slot).clone()));
                if let Some(due) = branch.due_for(&slot) {
                    let pending = due.tool.as_ref().map(|call| call.id);
                    self.ahead
                        .extend(run.tool_calls_of(&due.calls).map(|(call, _)| call.id).chain(pending).map(Row::Tool));
                    let was_met = |call: &&Call| {
                        call.tool.as_ref().is_some_and(|it| !it.decisions.is_empty() || call.settled().is_none())
                    };
                    stepped_in = stepped_in.or(pending).or(run.last_try(due).filter(was_met).map(|call| call.id));
                }
                self.waiting.extend(joins.contains(&slot.agent).then_some(slot));
            }
            let ready = engine.ready();
            self.waiting.retain(|join| !ready.contains(join) && branch.aborted.is_none());
            self.ahead.extend(still_to_come(engine).into_iter().map(Row::Later));
        }
        self.ahead.extend(
            in_flight.iter().filter(|_| run.driver().runs_by_itself()).map(|flight| Row::Due(flight.slot.clone())),
        );
        let is_active = |row: &Row| matches!(row, Row::Due(slot) if !self.waiting.contains(slot));
        let in_flight = |row: &Row| in_flight.iter().any(|flight| *row == Row::Due(flight.slot.clone()));
        let ahead = |is_it: &dyn Fn(&Row) -> bool| self.ahead.iter().position(is_it).map(|at| self.past.len() + at);
        let stayed = stayed.and_then(|stayed| ahead(&|row| *row == stayed));
        let to_decide =
            branch.open.iter().min_by_key(|id| branch.standing(**id).is_some_and(|it| it.waiting().is_some()));
        let to_decide = to_decide.and_then(|id| self.past.iter().rposition(|row| *row == Row::Handoff(*id)));
        let last = || self.past.iter().rposition(|row| matches!(row, Row::Handoff(_)));
        let tool = || ahead(&|row| stepped_in.is_some_and(|id| *row == Row::Tool(id)));
        // Of an app's held calls, the one that is being worked on stays selected, as does an edit of it.
        let held = Vec::from_iter(
            run.open_handoffs().filter(|(_, it)| run.driver().runs_by_itself() && it.state == State::Open),
        );
        let own = held.iter().find(|(it, _)| run.attempts_up_to(it).any(|it| was_on == Some(Row::Handoff(it.id))));
        let own = own.and_then(|(it, _)| self.past.iter().rposition(|row| *row == Row::Handoff(it.id)));
        let held = own.or(to_decide.filter(|_| !held.is_empty()));
        let current = held
            .or_else(|| ahead(&in_flight))
            .or_else(tool)
            .or_else(|| ahead(&is_active))
            .or(to_decide)
            .or_else(last)
            .unwrap_or(0);
        self.branches.selected.take_if(|_| follow);
        self.index = if follow { current } else { stayed.unwrap_or(self.index).min(self.len().saturating_sub(1)) };
    }

    /// A branch only grows, so the rows that are there stay.
    fn extend_past(&mut self, run: &Run) {
        let branch = run.branch();
        let covered = self.covered.filter(|(id, _)| *id == branch.id).map(|(_, count)| count);
        if covered.is_none() {
            self.past.clear();
        }
        for handoff in branch.order.iter().skip(covered.unwrap_or(0)).filter_map(|id| run.handoffs.get(id)) {
            self.past.push(Row::Handoff(handoff.id));
            self.past.extend(run.tool_calls_of(&handoff.calls).map(|(call, _)| Row::Tool(call.id)));
        }
        self.covered = Some((branch.id, branch.order.len()));
    }

    fn len(&self) -> usize {
        self.past.len() + self.ahead.len()
    }

    fn row(&self, index: usize) -> Option<Row> {
        self.past.get(index).or_else(|| self.ahead.get(index - self.past.len())).cloned()
    }

    pub fn selected(&self) -> Option<Row> {
        self.branches.selected.map(Row::Branch).or_else(|| self.row(self.index))
    }

    /// For a key that moves.
    pub fn scroll(&mut self, run: &Run, command: Command) {
        let page = isize::try_from(self.area.height / ROW_HEIGHT).unwrap_or(1).max(1);
        match (command, command.rows(page)) {
            (Command::Top, _) => self.move_by(isize::MIN),
            (Command::Bottom, _) => self.move_by(isize::MAX),
            (_, rows) => rows.into_iter().for_each(|rows| self.walk(run, rows)),
        }
    }

    /// Like [`Self::move_by`], but going up from the first handoff leads to the branches.
    pub fn walk(&mut self, run: &Run, rows: isize) {
        if self.branches.selected.is_none() && (self.index > 0 || rows > 0 || run.branches().len() == 1) {
            return self.move_by(rows);
        }
        self.branches.walk(run, rows);
        (self.index, self.following) = (0, false);
    }

    pub fn move_by(&mut self, rows: isize) {
        self.branches.selected = None;
        self.index = self.index.saturating_add_signed(rows).min(self.len().saturating_sub(1));
        self.following = self.index == self.past.len();
    }

    /// Gives `false` for a handoff that is not on the branch.
    pub fn select(&mut self, id: HandoffId) -> bool {
        let Some(index) = self.past.iter().position(|row| *row == Row::Handoff(id)) else { return false };
        self.index = index;
        self.move_by(0);
        true
    }

    pub fn click(&mut self, run: &Run, y: u16) {
        self.branches.click(run, y);
        let index = self.top + usize::from(y.saturating_sub(self.area.y) / ROW_HEIGHT);
        if (self.area.top()..self.area.bottom()).contains(&y) && index < self.len() {
            self.index = index;
            self.move_by(0);
        }
    }

    pub fn draw(&mut self, frame: &mut Frame<'_>, area: Rect, state: &RunState, focused: bool, theme: &Theme) {
        let RunState { run, in_flight, breakpoints, .. } = state;
        let (branch, count) = (run.branch(), run.branches().len());
        let from = branch.forked.map(|(_, at)| format!(" at {at}")).unwrap_or_default();
        let note = if count > 1 { format!("{} of {count}{from}", branch.id) } else { String::new() };
        let area = chrome::pane(frame, area, Pane::Run.title(false), (&note, Tone::Accent), focused, theme);
        let area = self.branches.draw(frame, area, run, theme);
        let rows = run.by_agent.len() * 2;
        let table = u16::try_from(rows).ok().filter(|&rows| rows < area.height * 2 / 5).unwrap_or(0);
        let [list, totals] = Layout::vertical([Constraint::Fill(1), Constraint::Length(table)]).areas(area);
        self.area = list;
        let fitting = usize::from(list.height / ROW_HEIGHT).max(1);
        self.top = self
            .top
            .min(self.len().saturating_sub(fitting))
            .clamp((self.index + 1).saturating_sub(fitting), self.index);
        for (index, y) in (self.top..).zip((list.top()..list.bottom()).step_by(usize::from(ROW_HEIGHT))) {
            let Some(RowText { sign, title, note }) =
                self.row(index).and_then(|row| look(&row, run, in_flight, &self.waiting, breakpoints))
            else {
                break;
            };
            let (selected, room) =
                (index == self.index && self.branches.selected.is_none(), usize::from(list.width).saturating_sub(3));
            let pointer = span(if selected { "▶" } else { " " }, Tone::Text, theme);
            let [first, second] = fit_route(&title.0, &note.0, room);
            let title = span(&format!(" {first}"), if selected { Tone::Text } else { title.1 }, theme);
            let line = Line::from(vec![pointer, span(sign.0, sign.1, theme), title]);
            frame.render_widget(
                if selected { line.style(theme.style(Tone::Selected)) } else { line },
                Rect { y, height: 1, ..list },
            );
            let note = span(&format!("   {second}"), note.1, theme);
            frame.render_widget(note, Rect { y: y + 1, height: 1, ..list }.intersection(list));
        }
        super::spending::draw(frame, totals, run, theme);
    }
}

/// Where a route is too long, its receiver takes the second line if that only says `forwarded`. Otherwise the sender
/// gives way, from the front if it is a step of Baton's own such as `writer:summary`.
fn fit_route(title: &str, note: &str, room: usize) -> [String; 2] {
    let lines = match title.split_once('→').filter(|_| title.width() > room) {
        None => [title.to_owned(), note.to_owned()],
        Some((from, to)) if let Some(((id, _), (_, step))) = from.split_once(' ').zip(from.rsplit_once(':')) => {
            [format!("{id} {step}→{to}"), note.to_owned()]
        }
        Some((from, to)) if note.starts_with("forwarded") => [from.to_owned(), format!("→{to}")],
        Some((from, to)) => {
            [format!("{}→{to}", fit(from, room.saturating_sub(to.width() + 1).max(room * 3 / 5))), note.to_owned()]
        }
    };
    lines.map(|line| fit(&line, room))
}

/// The agents that work may get to after those that are awaited, nearest first.
fn still_to_come(Engine { run, pipeline }: Engine<'_>) -> Vec<String> {
    let branch = run.branch();
    let mut awaited: Vec<&String> = branch.due.iter().map(|due| due.slot.turn_of()).collect();
    awaited.dedup();
    let open = run.open_handoffs().filter(|(_, standing)| standing.state == State::Open);
    let receivers = open.flat_map(|(handoff, _)| {
        if handoff.onward.unknown {
            vec![(&handoff.slot.agent, false)]
        } else {
            handoff.to.iter().map(|to| (to, true)).collect()
        }
    });
    let (mut names, mut seen) = (Vec::<String>::new(), HashSet::new());
    let origins = receivers.chain(awaited.iter().map(|&name| (name, false)));
    for (name, is_to_come) in origins.filter(|&origin| branch.aborted.is_none() && seen.insert(origin)) {
        let Ok(agent) = pipeline.agent(name) else { continue };
        for later in is_to_come.then_some(agent).into_iter().chain(pipeline.after(agent)) {
            names.extend((!names.contains(&later.name) && !awaited.contains(&&later.name)).then(|| later.name.clone()));
        }
    }
    names
}
