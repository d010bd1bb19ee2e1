//! Findings as text.

use super::finding::{Finding, Findings, Level};
use crate::inspect::{Report, TextStyle};

impl Level {
    pub fn style(self) -> TextStyle {
        if self == Self::Fault { TextStyle::Bad } else { TextStyle::Warn }
    }
}

impl Finding {
    /// `✗ h2 context-lost: …`
    pub fn line(&self) -> String {
        format!("{} {} {}", self.level.sign(), self.at, self.headline())
    }

    /// With its evidence and its cure.
    pub fn report(&self) -> Report {
        let mut report = Report::default();
        report.line(self.level.style(), self.line());
        self.evidence.iter().for_each(|excerpt| _ = report.muted(format!("    {excerpt}")));
        self.repeats().into_iter().for_each(|repeats| _ = report.muted(format!("    {repeats}")));
        report.plain(format!("    Usual cure: {}", self.cure));
        report
    }
}

impl Findings {
    /// Each cause with its evidence and its cure, below their count. Empty where there is none.
    pub fn report(&self) -> Report {
        let mut report = Report::default();
        self.tally().into_iter().for_each(|tally| _ = report.heading(tally));
        self.causes().for_each(|finding| report.gap().0.extend(finding.report().0));
        report
    }
}
