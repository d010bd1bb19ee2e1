//! Setting and clearing breakpoints.

use std::collections::BTreeSet;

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
        let names: Vec<&String> = match self.app {
            // Those of an app are known only as they appear.
            Some(_) => {
                let seen = self.run.history().filter(|(it, _)| it.answer.is_some());
                Vec::from_iter(seen.flat_map(|(it, _)| it.to.iter().chain([&it.slot.agent])).collect::<BTreeSet<_>>())
            }
            None => self.engine()?.pipeline.agents.iter().map(|agent| &agent.name).collect(),
        };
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
                self.breakpoints.push(match self.app {
                    Some(_) => Breakpoint::parse_for_an_app(spec),
                    None => Breakpoint::parse(spec, self.engine()?.pipeline),
                }?);
                format!("The breakpoint `{}` is set. c runs to it.", spec.trim())
            }
        };
        self.send(Job::of(Change::Breakpoints(self.breakpoints.clone())));
        self.tell(message);
        Ok(())
    }
}
