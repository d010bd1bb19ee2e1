//! How often each check passes over many runs, and how sure that figure is.

use std::path::PathBuf;

use serde_json::Value;

use crate::session::{Status, Totals};

/// For 95% of a normal distribution.
const Z: f64 = 1.959_964;

#[derive(Clone)]
pub struct Side {
    pub name: String,
    /// What it runs, and with what.
    pub about: String,
}

/// Something that a run passes or does not.
#[derive(Clone)]
pub enum Measure {
    /// `implied` is one that every agent has, of an agent with no contract.
    Check {
        agent: String,
        name: String,
        implied: bool,
    },
    NoFinding {
        kind: &'static str,
        name: String,
    },
    Finished,
    Expected(String),
    /// One that some run took. It is neither good nor bad.
    Route(String),
}

/// One run.
#[derive(Clone)]
pub struct Trial {
    pub side: usize,
    /// Its place in the plan, which timing does not change.
    pub order: (usize, usize),
    pub session: PathBuf,
    /// Paused where it was cancelled.
    pub status: Status,
    pub error: Option<String>,
    /// Why it is held, by its own version's checks, or else why it misses what is expected.
    pub objection: Option<String>,
    pub output: Option<Value>,
    pub got_a_reply: bool,
    /// For each measure. `None` where the run never got to it.
    pub scores: Vec<Option<bool>>,
    /// For a run that got to its end, or to where only its app could go on.
    pub route: Option<String>,
    pub spent: Totals,
}

#[derive(Clone)]
pub struct Rates {
    pub title: String,
    pub sides: Vec<Side>,
    pub measures: Vec<Measure>,
    pub planned: usize,
    /// Where the sessions are.
    pub folder: PathBuf,
    pub notes: Vec<String>,
    pub trials: Vec<Trial>,
    /// Whether its runs ask again for what is rejected, as a pipeline's do.
    pub has_retries: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rate {
    pub passed: usize,
    pub of: usize,
}

impl Rate {
    pub fn share(self) -> f64 {
        self.passed as f64 / self.of as f64
    }

    /// Wilson's score interval, which stays sound for a few runs and at 0% or 100%.
    pub fn interval(self) -> (f64, f64) {
        let (p, n) = (self.share(), self.of as f64);
        let (centre, spread) = (p + Z * Z / (2.0 * n), Z * (p * (1.0 - p) / n + Z * Z / (4.0 * n * n)).sqrt());
        let bound = |value: f64| (value / (1.0 + Z * Z / n)).clamp(0.0, 1.0);
        (bound(centre - spread), bound(centre + spread))
    }

    /// How often chance alone would put two such rates this far apart: Fisher's exact test, two-sided.
    /// The intervals cannot say, and approximations call two runs against two a proof.
    pub fn chance_against(self, other: Self) -> f64 {
        let ln_choose = |n: usize, k: usize| (0..k).map(|i| ((n - i) as f64 / (i + 1) as f64).ln()).sum::<f64>();
        let passed = self.passed + other.passed;
        let ways = ln_choose(self.of + other.of, passed);
        let odds = |here: usize| (ln_choose(self.of, here) + ln_choose(other.of, passed - here) - ways).exp();
        let seen = odds(self.passed) * (1.0 + 1e-7);
        let splits = passed.saturating_sub(other.of)..=passed.min(self.of);
        splits.map(odds).filter(|&odds| odds <= seen).sum::<f64>().min(1.0)
    }
}

impl Rates {
    pub fn add(&mut self, trial: Trial) {
        let is_known =
            |route: &String| self.measures.iter().any(|it| matches!(it, Measure::Route(known) if known == route));
        self.measures.extend(trial.route.clone().filter(|route| !is_known(route)).map(Measure::Route));
        self.trials.insert(self.trials.partition_point(|other| other.order < trial.order), trial);
    }

    /// The runs that came to an end. One that was cancelled has only a cost.
    pub fn ended(&self) -> impl Iterator<Item = &Trial> {
        self.trials.iter().filter(|trial| trial.status != Status::Paused)
    }

    pub fn is_complete(&self) -> bool {
        self.ended().count() == self.planned
    }

    /// Over the runs of a side that got as far as the measure.
    pub fn rate(&self, side: usize, measure: usize) -> Option<Rate> {
        let score = |trial: &Trial| match self.measures.get(measure)? {
            Measure::Route(route) => Some(trial.route.as_ref()? == route),
            _ => *trial.scores.get(measure)?,
        };
        let scores = Vec::from_iter(self.ended().filter(|trial| trial.side == side).filter_map(score));
        (!scores.is_empty()).then(|| Rate { passed: scores.iter().filter(|&&passed| passed).count(), of: scores.len() })
    }

    /// Each measure that has something to say, with its rate on each side.
    pub fn rows(&self) -> impl Iterator<Item = (&Measure, Vec<Option<Rate>>)> {
        let rows = self.measures.iter().enumerate();
        rows.map(|(index, measure)| {
            (measure, (0..self.sides.len()).map(|side| self.rate(side, index)).collect::<Vec<_>>())
        })
        .filter(|(measure, rates)| {
            let implied = matches!(measure, Measure::Check { implied: true, .. } | Measure::NoFinding { .. })
                || matches!(measure, Measure::Route(_)) && self.has_retries;
            rates.iter().flatten().any(|rate| !implied || rate.passed < rate.of)
        })
    }

    /// The measures that a run did not pass.
    pub fn missed_by<'a>(&'a self, trial: &'a Trial) -> impl Iterator<Item = &'a Measure> {
        self.measures.iter().zip(&trial.scores).filter(|(_, score)| **score == Some(false)).map(|(measure, _)| measure)
    }

    /// On one side, or on all.
    pub fn spent(&self, side: Option<usize>) -> Totals {
        let mut totals = Totals::default();
        let trials = self.trials.iter().filter(|trial| side.is_none_or(|side| side == trial.side));
        trials.for_each(|trial| totals.merge(&trial.spent));
        totals
    }
}

impl Measure {
    pub fn name(&self) -> &str {
        match self {
            Self::Check { name, .. } | Self::NoFinding { name, .. } | Self::Expected(name) | Self::Route(name) => name,
            Self::Finished => "finished",
        }
    }

    /// As JSON reports have it.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Check { .. } => "check",
            Self::NoFinding { .. } => "finding",
            Self::Finished => "finished",
            Self::Expected(_) => "expect",
            Self::Route(_) => "route",
        }
    }

    pub fn agent(&self) -> Option<&str> {
        if let Self::Check { agent, .. } = self { Some(agent) } else { None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rounded((low, high): (f64, f64)) -> String {
        format!("{low:.4} {high:.4}")
    }

    #[test]
    fn intervals_solve_wilsons_equation() {
        assert_eq!(rounded(Rate { passed: 0, of: 10 }.interval()), "0.0000 0.2775");
        assert_eq!(rounded(Rate { passed: 10, of: 10 }.interval()), "0.7225 1.0000");
        let rate = Rate { passed: 7, of: 20 };
        for bound in <[f64; 2]>::from(rate.interval()) {
            assert!(((rate.share() - bound).abs() - Z * (bound * (1.0 - bound) / 20.0).sqrt()).abs() < 1e-9);
        }
    }

    #[test]
    fn chance_is_the_share_of_splits_that_are_as_lopsided() {
        let chance =
            |passed, other, of| format!("{:.6}", Rate { passed, of }.chance_against(Rate { passed: other, of }));
        assert_eq!(chance(2, 0, 2), format!("{:.6}", 2.0 / 6.0));
        assert_eq!(chance(4, 0, 4), format!("{:.6}", 2.0 / 70.0));
        assert_eq!(chance(3, 1, 4), format!("{:.6}", 34.0 / 70.0));
        assert_eq!(chance(1000, 1000, 1000), "1.000000");
    }
}
