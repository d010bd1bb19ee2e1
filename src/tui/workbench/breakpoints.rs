//! Setting and clearing breakpoints.

use super::Workbench;
use super::tree::Row;
use super::worker::{Change, Job};
use crate::base::Result;
use crate::engine::Breakpoint;
use crate::tui::picker::{Offer, Picker};

impl Workbench {
    fn breakpoint_at(&self, spec: &str) -> Option<usize> {
        self.breakpoints.iter().position(|set| set.spec == spec.trim())
    }

    /// Offers each agent, starting on the selected one, and the breakpoints that were typed.
    pub(super) fn which_breakpoint(&self) -> Result<Picker> {
        let rules = match &self.app {
            Some(app) => app.rules.clone(),
            None => crate::ops::Rules::Pipeline(self.pipeline.clone()?),
        };
        let names = rules.agents(&self.run);
        let mut specs: Vec<(&str, &str)> = (names.into_iter().map(|name| (name.as_str(), "before and after it")))
            .chain([(Breakpoint::WARN, "at any warning"), (Breakpoint::FAIL, "at a rejection, before the retry")])
            .collect();
        for set in &self.breakpoints {
            specs.extend(specs.iter().all(|(spec, _)| *spec != set.spec).then_some((set.spec.as_str(), "")));
        }
        let agent = match self.tree.selected() {
            Some(Row::Later(agent)) => Some(agent),
            Some(Row::Due(slot)) => Some(slot.agent),
            _ => self.target().ok().map(|(handoff, _)| handoff.slot.agent.clone()),
        };
        let selected = specs.iter().position(|(spec, _)| Some(*spec) == agent.as_deref());
        let offer = |(spec, when): (&str, &str)| {
            let sign = if self.breakpoint_at(spec).is_some() { "◆" } else { "◇" };
            Offer { label: format!("{sign} {spec:<16} {when}"), answer: spec.to_owned() }
        };
        let picker =
            Picker::new("Breakpoints", "set or clear", "", "Choose one, or type an expression: payload.risk == 'high'");
        Ok(picker.offering(specs.into_iter().map(offer).collect(), selected))
    }

    pub(super) fn toggle_breakpoint(&mut self, spec: &str) -> Result<()> {
        let message = match self.breakpoint_at(spec) {
            Some(index) => format!("The breakpoint `{}` is cleared.", self.breakpoints.remove(index).spec),
            None => {
                self.breakpoints.push(
                    match &self.app {
                        Some(app) => app.rules.clone(),
                        None => crate::ops::Rules::Pipeline(self.pipeline.clone()?),
                    }
                    .breakpoint(spec)?,
                );
                format!("The breakpoint `{}` is set. c runs to it.", spec.trim())
            }
        };
        self.send(Job::of(Change::Breakpoints(self.breakpoints.clone())));
        self.tell(message);
        Ok(())
    }
}
