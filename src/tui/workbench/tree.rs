//! The Run pane: the branches, the handoffs of the current one, and what comes next.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Line;
use unicode_width::UnicodeWidthStr;

use super::branches::Branches;
use super::row::{Pane, Row};
use super::row_text::{RowText, row_text};
use super::state::RunState;
use crate::engine::Engine;
use crate::inspect;
use crate::session::{BranchId, Call, Driver, Handoff, HandoffId, Item, Output, Run, Slot, State, Status};
use crate::tui::chrome::{self, fit, span};
use crate::tui::keys::Command;
use crate::tui::theme::{Theme, Tone};

/// Of most rows.
const ROW_HEIGHT: u16 = 2;

#[derive(Default)]
pub struct Tree {
    branches: Branches,
    /// The rows below the handoffs.
    ahead: Vec<Row>,
    /// The handoffs and their tool calls, with the branch and how many of its handoffs that covers.
    past: Vec<Row>,
    covered: Option<(BranchId, usize)>,
    /// A handoff of the one conversation that is shown. Its name may change, when two turn out to be one.
    conversation: Option<HandoffId>,
    /// The joins that other work can still reach.
    waiting: Vec<Slot>,
    index: usize,
    /// Whether the selection moves with the run. Choosing a row stops that, and acting starts it again.
    pub following: bool,
    /// The turn that the person is working on, which following stays with while other arms are open.
    turn: Option<String>,
    /// The first words of the handoffs that have been in view.
    words: HashMap<HandoffId, String>,
    /// Whether the selection stays where it is, whatever asks to move it.
    pub is_pinned: bool,
    top: usize,
    area: Rect,
    /// The screen row below each row that was drawn.
    bottoms: Vec<u16>,
}

impl Tree {
    /// The selection moves with the run from now on, staying with `turn` for as long as that is open.
    pub fn follow(&mut self, turn: Option<String>) {
        (self.following, self.turn) = (true, turn);
    }

    /// A run that can only be looked at has nothing to come.
    pub fn refresh(&mut self, state: &RunState, follow: bool) {
        let (run, engine, in_flight, branch) = (&state.run, state.engine().ok(), &state.in_flight, state.run.branch());
        let stayed = self.index.checked_sub(self.past.len()).and_then(|at| self.ahead.get(at)).cloned();
        let was_on = self.past.get(self.index).cloned();
        (self.ahead, self.waiting) = (Vec::new(), Vec::new());
        self.extend_past(run);
        let moved = self.conversation.and_then(|_| self.past.iter().position(|row| Some(row) == was_on.as_ref()));
        self.index = moved.unwrap_or(self.index);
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
            // A join that waits for other arms takes its place among those that are to come.
            for agent in running_order(engine) {
                let join = self.waiting.iter().find(|slot| slot.agent == agent).map(|slot| Row::Due(slot.clone()));
                self.ahead.retain(|row| Some(row) != join.as_ref());
                let is_awaited = branch.due.iter().any(|due| *due.slot.turn_of() == agent);
                self.ahead.extend(join.or((!is_awaited).then_some(Row::Later(agent))));
            }
        }
        self.ahead.extend(
            in_flight.iter().filter(|_| run.driver().runs_by_itself()).map(|flight| Row::Due(flight.slot.clone())),
        );
        if run.driver() == Driver::Resend {
            let slots = in_flight.iter().map(|flight| &flight.slot).chain(branch.due.iter().map(|due| &due.slot));
            self.ahead.extend(slots.take(1).cloned().map(Row::Due));
        }
        let has_finished =
            run.status() == Status::Finished && run.last_handoff().is_some() && self.conversation.is_none();
        self.ahead.extend(has_finished.then_some(Row::Output));
        let is_active = |row: &Row| matches!(row, Row::Due(slot) if !self.waiting.contains(slot));
        let in_flight = |row: &Row| in_flight.iter().any(|flight| *row == Row::Due(flight.slot.clone()));
        let ahead = |is_it: &dyn Fn(&Row) -> bool| self.ahead.iter().position(is_it).map(|at| self.past.len() + at);
        let stayed = stayed.and_then(|stayed| ahead(&|row| *row == stayed));
        let to_decide =
            branch.open.iter().min_by_key(|id| branch.standing(**id).is_some_and(|it| it.waiting().is_some()));
        let to_decide = to_decide.and_then(|id| self.past.iter().rposition(|row| *row == Row::Handoff(*id)));
        let changed = run.changed_conversation();
        let is_meant =
            |id| changed.is_none() || run.handoffs.get(id).is_some_and(|it| it.conversation.as_deref() == changed);
        let last = || self.past.iter().rposition(|row| matches!(row, Row::Handoff(id) if is_meant(id)));
        let tool = || ahead(&|row| stepped_in.is_some_and(|id| *row == Row::Tool(id)));
        // Of an app's held calls, the one that is being worked on stays selected, as does an edit of it.
        let held = Vec::from_iter(
            run.open_handoffs().filter(|(_, it)| run.driver().runs_by_itself() && it.state == State::Open),
        );
        let own = held.iter().find(|(it, _)| run.attempts_up_to(it).any(|it| was_on == Some(Row::Handoff(it.id))));
        let own = own.and_then(|(it, _)| self.past.iter().rposition(|row| *row == Row::Handoff(it.id)));
        let held = own.or(to_decide.filter(|_| !held.is_empty()));
        let is_the_turn = |turn: &String| self.turn.as_ref() == Some(turn);
        let reworked =
            run.open_handoffs().find(|(it, standing)| is_the_turn(&it.turn_id) && standing.state == State::Open);
        let reworked = reworked.and_then(|(it, _)| self.past.iter().rposition(|row| *row == Row::Handoff(it.id)));
        let redone =
            || ahead(&|row| self.turn.is_some() && matches!(row, Row::Due(slot) if is_the_turn(&run.turn_id(slot))));
        // Where the result is the last payload, the selection stays on that handoff, which has more to show.
        let is_the_last_payload =
            branch.output.is_none() && run.ending().is_none_or(|it| Some(&it.id) == branch.order.last());
        let output = || ahead(&|row| *row == Row::Output && !is_the_last_payload && run.driver().follows_a_pipeline());
        let current = reworked
            .or(held)
            .or_else(|| tool().or_else(redone).filter(|_| self.turn.is_some()))
            .or_else(|| ahead(&in_flight))
            .or_else(tool)
            .or_else(|| ahead(&is_active))
            .or(to_decide)
            .or_else(output)
            .or_else(last)
            .unwrap_or(0);
        self.branches.selected.take_if(|_| follow);
        self.index = if follow { current } else { stayed.unwrap_or(self.index).min(self.len().saturating_sub(1)) };
    }

    /// For a run in which any handoff may be another now.
    pub fn forget_rows(&mut self) {
        (self.covered, self.words) = Default::default();
    }

    pub fn conversation<'a>(&self, run: &'a Run) -> Option<&'a str> {
        run.handoffs.get(&self.conversation?)?.conversation.as_deref()
    }

    /// That of this handoff, or else all.
    pub fn show_conversation(&mut self, state: &RunState, of: Option<HandoffId>) {
        let was_on = self.selected();
        (self.conversation, self.covered) = (of, None);
        self.refresh(state, false);
        self.index = self.past.iter().position(|row| Some(row) == was_on.as_ref()).unwrap_or(0);
        self.move_by(0);
    }

    /// A branch only grows, so the rows that are there stay. What waits for a decision shows in any conversation.
    fn extend_past(&mut self, run: &Run) {
        let (branch, only) = (run.branch(), self.conversation(run));
        let covered = self.covered.filter(|(id, _)| *id == branch.id && only.is_none()).map(|(_, count)| count);
        if covered.is_none() {
            self.past.clear();
        }
        let is_shown =
            |it: &&Arc<Handoff>| only.is_none() || it.conversation.as_deref() == only || branch.open.contains(&it.id);
        let new = branch.order.iter().skip(covered.unwrap_or(0)).filter_map(|id| run.handoffs.get(id));
        for handoff in new.filter(is_shown) {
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
        if self.is_pinned {
            return;
        }
        self.branches.selected = None;
        self.index = self.index.saturating_add_signed(rows).min(self.len().saturating_sub(1));
        self.following = self.index == self.past.len();
    }

    pub fn select(&mut self, run: &Run, id: HandoffId) -> bool {
        self.select_row(run, &Row::Handoff(id))
    }

    /// Gives `false` for a row that is not on the branch. A handoff of another conversation has that shown.
    pub fn select_row(&mut self, run: &Run, row: &Row) -> bool {
        if let Row::Handoff(id) = *row
            && self.conversation.is_some()
            && run.find(id).is_some()
            && !self.past.contains(row)
        {
            self.conversation = Some(id);
            self.extend_past(run);
        }
        let found = self.past.iter().chain(&self.ahead).position(|it| it == row);
        let Some(index) = found.filter(|_| !self.is_pinned) else { return false };
        self.index = index;
        self.move_by(0);
        true
    }

    /// The attempts that are in flight or come next.
    pub fn awaited(&self) -> Vec<Slot> {
        self.ahead.iter().filter_map(|row| if let Row::Due(slot) = row { Some(slot.clone()) } else { None }).collect()
    }

    pub fn pin(&mut self, item: Item) {
        let wanted = match item {
            Item::Handoff(id) => Row::Handoff(id),
            Item::Tool(id) => Row::Tool(id),
        };
        self.index = self.past.iter().chain(&self.ahead).position(|row| *row == wanted).unwrap_or(self.index);
        (self.is_pinned, self.following) = (true, false);
    }

    pub fn click(&mut self, run: &Run, y: u16) {
        self.branches.click(run, y);
        if let Some(index) =
            self.bottoms.iter().position(|bottom| (self.area.y..*bottom).contains(&y)).map(|row| self.top + row)
        {
            self.index = index;
            self.move_by(0);
        }
    }

    pub fn draw(&mut self, frame: &mut Frame<'_>, area: Rect, state: &RunState, focused: bool, theme: &Theme) {
        let run = &state.run;
        let (branch, count) = (run.branch(), run.branches().len());
        let from = branch.forked.map(|(_, at)| format!(" at {at}")).unwrap_or_default();
        let note = if count > 1 { format!("{} of {count}{from}", branch.id) } else { String::new() };
        let note = self.conversation(run).map_or(note, |name| format!("only #{name}"));
        let area = chrome::pane(frame, area, Pane::Run.title(None), (&note, Tone::Accent), focused, theme);
        self.area = self.branches.draw(frame, area, run, theme);
        let height = usize::from(self.area.height);
        let highest = self.highest_top(self.index, height, state, theme);
        let lowest = self.highest_top(self.len().saturating_sub(1), height, state, theme);
        self.top = self.top.min(lowest).clamp(highest, self.index);
        self.bottoms.clear();
        let mut places = self.area.rows();
        for index in (self.top..self.len()).take(height) {
            for (line, place) in self.lines(index, state, theme).into_iter().zip(places.by_ref()) {
                frame.render_widget(line, place);
                self.bottoms.resize(index - self.top + 1, 0);
                self.bottoms[index - self.top] = place.bottom();
            }
        }
    }

    /// The first row from which all up to `last` fit.
    fn highest_top(&mut self, last: usize, height: usize, state: &RunState, theme: &Theme) -> usize {
        let mut used = 0;
        let fitting = (0..=last).rev().take(height).take_while(|&index| {
            used += self.lines(index, state, theme).len();
            used <= height
        });
        fitting.last().unwrap_or(last)
    }

    /// Its title, then where it stands, then what the agent said.
    fn lines(&mut self, index: usize, state: &RunState, theme: &Theme) -> Vec<Line<'static>> {
        let Some(row) = self.row(index) else { return Vec::new() };
        let Some(RowText { sign, title, note }) = row_text(&row, state, &self.waiting) else { return Vec::new() };
        let (selected, room) =
            (index == self.index && self.branches.selected.is_none(), usize::from(self.area.width).saturating_sub(3));
        let [first, second] = fit_route(&title.0, &note.0, room);
        let pointer = span(if selected { "▶" } else { " " }, Tone::Text, theme);
        let title = span(&format!(" {first}"), if selected { Tone::Text } else { title.1 }, theme);
        let found = state.findings.of_row(&state.run, &row).into_iter().map(|(_, it)| it).min_by_key(|it| it.level);
        let found = found.map(|it| (fit(&format!("{} {}", it.level.sign(), it.kind), room), it.level.style().into()));
        let line = Line::from(vec![pointer, span(sign.0, sign.1, theme), title]);
        let words = match (&row, &state.run.branch().output) {
            (Row::Output, Some(Output::Value(value))) => inspect::first_words_of_value(&value.0),
            (Row::Output, _) => {
                state.run.ending().or(state.run.last_handoff()).map(inspect::first_words).unwrap_or_default()
            }
            (Row::Handoff(id), _) => {
                state.run.handoffs.get(id).map(|it| self.words_of(it, &state.run)).unwrap_or_default()
            }
            _ => String::new(),
        };
        let below = [(second, note.1)]
            .into_iter()
            .chain(found)
            .chain([(fit(&words, room), Tone::Muted)])
            .filter(|(text, _)| !text.is_empty());
        let below = below.map(|(text, tone)| span(&format!("   {text}"), tone, theme).into());
        [if selected { line.style(theme.style(Tone::Selected)) } else { line }].into_iter().chain(below).collect()
    }

    fn words_of(&mut self, handoff: &Handoff, run: &Run) -> String {
        self.words
            .entry(handoff.id)
            .or_insert_with(|| inspect::changed_fields(run, handoff).unwrap_or_else(|| inspect::first_words(handoff)))
            .clone()
    }
}

/// Where a route is too long, its receiver takes the second line if that is free. Otherwise the sender gives way, from
/// the front if it is a step of Baton's own such as `writer:summary`.
fn fit_route(title: &str, note: &str, room: usize) -> [String; 2] {
    let lines = match title.split_once('→').filter(|_| title.width() > room) {
        None => [title.to_owned(), note.to_owned()],
        Some((from, to)) if let Some(((id, _), (_, step))) = from.split_once(' ').zip(from.rsplit_once(':')) => {
            [format!("{id} {step}→{to}"), note.to_owned()]
        }
        Some((from, to)) if note.is_empty() => [from.to_owned(), format!("→{to}")],
        Some((from, to)) => {
            [format!("{}→{to}", fit(from, room.saturating_sub(to.width() + 1).max(room * 3 / 5))), note.to_owned()]
        }
    };
    lines.map(|line| fit(&line, room))
}

/// The agents that are awaited and those that work may get to, in the order in which they would run.
fn running_order(Engine { run, pipeline }: Engine<'_>) -> Vec<String> {
    let awaited = Vec::from_iter(run.branch().due.iter().map(|due| due.slot.turn_of().as_str()));
    let open = run.open_handoffs().filter(|(_, standing)| standing.state == State::Open);
    let receivers = open.flat_map(|(handoff, _)| match pipeline.agent(&handoff.slot.agent) {
        Ok(sender) if handoff.onward.unknown => {
            pipeline.receivers_of(sender).iter().map(|it| it.name.as_str()).collect()
        }
        _ => Vec::from_iter(handoff.to.iter().map(String::as_str)),
    });
    let first = awaited.iter().copied().chain(receivers).filter(|_| run.branch().aborted.is_none());
    pipeline.running_order(first).into_iter().map(|agent| agent.name.clone()).collect()
}
