//! The run as seen from the selected row: what a key would act on.

use std::ops::Deref;

use super::row::{Pane, Part, Row};
use super::state::RunState;
use super::tree::Tree;
use crate::base::{Error, Result};
use crate::engine::{self, ToolLocation};
use crate::findings::Finding;
use crate::runner::resend::{Again, call_for};
use crate::session::{CallId, Handoff, HandoffId, Standing, State, ToolUse};

pub struct Selection<'a> {
    state: &'a RunState,
    pub row: Option<Row>,
    pub focus: Pane,
    /// The one that is shown, if not all are.
    pub conversation: Option<&'a str>,
}

impl Deref for Selection<'_> {
    type Target = RunState;

    fn deref(&self) -> &RunState {
        self.state
    }
}

impl<'a> Selection<'a> {
    pub fn of(state: &'a RunState, tree: &Tree, focus: Pane) -> Self {
        Self { state, row: tree.selected(), focus, conversation: tree.conversation(&state.run) }
    }

    pub fn selected_handoff(&self) -> Option<HandoffId> {
        if let Some(Row::Handoff(id)) = self.row.clone() { Some(id) } else { None }
    }

    /// Each with its index among all.
    pub fn findings_here(&self) -> Vec<(usize, Finding)> {
        self.row.iter().flat_map(|row| self.findings.of_row(&self.run, row)).collect()
    }

    /// The handoff that a decision applies to: the selected one, or the one that a selected attempt comes from.
    pub fn target(&self) -> Result<(&Handoff, &Standing)> {
        let branch = self.run.branch();
        let id = match self.row.clone() {
            Some(Row::Handoff(id)) => Some(id),
            Some(Row::Due(slot)) => slot.parent(),
            Some(Row::Tool(id)) => match engine::find_tool(&self.run, id)?.1 {
                ToolLocation::InHandoff(handoff) => Some(handoff.id),
                ToolLocation::Open(slot) | ToolLocation::InAttempt(slot) => slot.parent(),
            },
            Some(Row::Branch(id)) => {
                return Err(Error::new(format!("{id} is a branch, not a handoff")).hint("Enter switches to it."));
            }
            _ => branch.order.last().copied(),
        };
        id.and_then(|id| self.run.find(id))
            .ok_or_else(|| Error::new("there is no handoff yet").hint("Space runs the first agent."))
    }

    pub fn selected_tool(&self) -> Option<(CallId, &ToolUse, ToolLocation<'_>)> {
        let Some(Row::Tool(id)) = self.row.clone() else { return None };
        engine::find_tool(&self.run, id).ok().map(|(tool, location)| (id, tool, location))
    }

    /// What `e` opens: the arguments of a call that is yet to be made, and else its result, unless the other has the
    /// focus.
    pub fn part_of_tool(&self) -> Option<Part> {
        let (id, _, location) = self.selected_tool()?;
        Some(match (self.focus, location) {
            (Pane::Raw, _) => Part::Result(id),
            (Pane::Payload, _) | (_, ToolLocation::Open(_)) => Part::Arguments(id),
            _ => Part::Result(id),
        })
    }

    pub fn part_to_edit(&self) -> Result<Part> {
        if let Some(part) = self.part_of_tool() {
            return Ok(part);
        }
        let handoff = self.target()?.0;
        let is_a_request =
            self.focus == Pane::Prompt || handoff.answer.is_none() || Again::is_awaited(&self.run, handoff.id);
        Ok(if self.can_resend() && is_a_request {
            Part::Request(call_for(&self.run, handoff.id)?.id)
        } else {
            Part::Payload(handoff.id)
        })
    }

    /// Of the handoffs that wait for a decision, the selected one, or else the first.
    pub fn undecided(&self) -> Option<HandoffId> {
        let waits = |id: &HandoffId| self.run.find(*id).is_some_and(|(_, standing)| standing.state == State::Open);
        self.selected_handoff().filter(waits).or_else(|| self.run.branch().open.iter().copied().find(waits))
    }
}
