//! "Did it work?": many runs from one handoff, with their pass rates filling in as they end.

use super::Workbench;
use super::overlay::{Overlay, Subject};
use super::worker::{Change, Job};
use crate::base::{Error, Result};
use crate::inspect::Rates;
use crate::runner::{Experiment, Terms};
use crate::session::HandoffId;
use crate::tui::picker::{Offer, Picker};
use crate::tui::theme::Tone;

const LAST_RESULT: &str = "last";

impl Workbench {
    /// The selected handoff. At the end of the branch, where the selection rests, it is the latest change.
    pub(super) fn compared(&self) -> Result<HandoffId> {
        let id = self.target()?.0.id;
        if self.run.replies().is_recording() {
            return Err(Error::new("a recording gives the same reply every time").hint("M picks a live model."));
        }
        Ok(if self.run.branch().order.last() == Some(&id) { self.run.last_change().unwrap_or(id) } else { id })
    }

    fn experiment(&self, id: HandoffId, repeat: usize) -> Result<Experiment> {
        let budget = self.run.budget;
        Experiment::from_handoff(
            &self.run,
            id,
            Terms { repeat, jobs: Terms::JOBS, model: None, budget, expect: Vec::new(), folder: None },
        )
    }

    pub(super) fn how_many_runs(&mut self, id: HandoffId) -> Result<Picker> {
        let Experiment { rates: Rates { sides, .. }, warning, .. } = self.experiment(id, 1)?;
        self.flash = warning.map(|warning| (warning, Tone::Warn));
        let (title, each) = match sides.len() {
            1 => (format!("Run from {id} many times"), ""),
            _ => (format!("Original against edited, from {id}"), " a side"),
        };
        let mut offers: Vec<Offer> =
            [5, 10, 20, 50].map(|n| Offer { label: format!("{n} runs{each}"), answer: n.to_string() }).into();
        offers.extend(
            self.rates.as_ref().map(|_| Offer { label: "Show the last result".into(), answer: LAST_RESULT.into() }),
        );
        let picker = Picker::new(title, "run", "", "How many runs? Each one calls the model");
        Ok(picker.offering(offers, Some(1)))
    }

    pub(super) fn compare(&mut self, id: HandoffId, answer: &str) -> Result<()> {
        if answer != LAST_RESULT {
            let repeat = answer.parse().ok().filter(|n| (1..=Terms::MOST_REPEATS).contains(n));
            let repeat =
                repeat.ok_or_else(|| Error::new(format!("Type a number from 1 to {}", Terms::MOST_REPEATS)))?;
            let experiment = self.experiment(id, repeat)?;
            (self.rates, self.comparing) = (Some(experiment.rates.clone()), true);
            self.worker.send(Job::of(Change::Compare(Box::new(experiment))));
            self.busy = true;
        }
        self.show_rates();
        Ok(())
    }

    pub(super) fn show_rates(&mut self) {
        let overlay = self.rates.as_ref().map(|rates| Overlay::sheet("Did it work?", rates.sheet()));
        self.overlay = overlay.map(|overlay| Overlay { subject: Subject::Rates, ..overlay });
    }

    pub(super) fn take_rates(&mut self, rates: Rates) {
        if let Some(overlay) = self.overlay.as_mut().filter(|overlay| overlay.subject == Subject::Rates) {
            overlay.viewer.replace(rates.sheet().into());
        }
        self.rates = Some(rates);
    }
}
