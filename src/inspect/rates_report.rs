//! Pass rates as a table, side by side.

use std::cmp::{Ordering, Reverse};

use super::report::Piece;
use super::{Measure, Rate, Rates, Report, TextStyle, Trial};
use crate::base::text;
use crate::session::Status;

/// A difference is clear if chance would give it less often than this.
const CLEAR: f64 = 0.05;
const UNCLEAR: &str = "? unclear";
const MOST_RUNS_NAMED: usize = 6;

fn cell(rate: Option<Rate>) -> Piece {
    let Some(rate) = rate else { return (TextStyle::Muted, "not reached".into()) };
    let ((low, high), digits) = (rate.interval(), rate.of.to_string().len());
    // Only all is 100%, and only none is 0%.
    let share = if rate.passed % rate.of == 0 { rate.share() } else { rate.share().clamp(0.01, 0.99) };
    let [share, low, high] = [share, low, high].map(|share| (share * 100.0).round());
    (
        if rate.passed == rate.of { TextStyle::Good } else { TextStyle::Plain },
        format!("{:>digits$}/{} {share:>3}% ({low}–{high})", rate.passed, rate.of),
    )
}

fn judgement(measure: &Measure, rates: &[Option<Rate>]) -> Piece {
    let &[Some(before), Some(after)] = rates else { return (TextStyle::Plain, String::new()) };
    match (after.passed * before.of).cmp(&(before.passed * after.of)) {
        Ordering::Equal => (TextStyle::Plain, String::new()),
        _ if after.chance_against(before) >= CLEAR => (TextStyle::Muted, UNCLEAR.into()),
        Ordering::Greater if matches!(measure, Measure::Route(_)) => (TextStyle::Plain, "▲ more".into()),
        Ordering::Less if matches!(measure, Measure::Route(_)) => (TextStyle::Plain, "▼ less".into()),
        Ordering::Greater => (TextStyle::Good, "▲ better".into()),
        Ordering::Less => (TextStyle::Bad, "▼ worse".into()),
    }
}

fn row(name: String, cells: impl Iterator<Item = Piece>, last: Piece) -> Vec<Piece> {
    std::iter::once((TextStyle::Plain, name)).chain(cells).chain([last]).collect()
}

impl Rates {
    pub fn report(&self) -> Report {
        let mut report = Report::default();
        report.heading(&self.title);
        for side in &self.sides {
            let name = if self.sides.len() > 1 { format!("{}: ", side.name) } else { String::new() };
            report.plain(name).add(TextStyle::Muted, &side.about);
        }
        report.gap();
        let rows = self.table();
        report.table(&rows);
        report.gap();
        let counted = if self.has_retries { "Checks count first attempts, not retries. " } else { "" };
        report.muted(format!("{counted}In brackets: the 95% interval."));
        if rows.iter().flatten().any(|(_, cell)| cell == UNCLEAR) {
            report.muted("An unclear difference could be chance. More runs would tell.");
        }
        for note in &self.notes {
            report.line(TextStyle::Warn, note);
        }
        self.name_runs(&mut report);
        report
    }

    fn table(&self) -> Vec<Vec<Piece>> {
        let blank = || (TextStyle::Plain, String::new());
        let sides = self.sides.iter().map(|side| (TextStyle::Heading, side.name.clone()));
        let mut rows = vec![row(String::new(), sides, blank())];
        let mut group = "";
        for (measure, rates) in self.rows() {
            let owner = match measure {
                Measure::NoFinding { .. } => "findings",
                Measure::Route(_) => "route",
                _ => measure.agent().unwrap_or("the run"),
            };
            if std::mem::replace(&mut group, owner) != owner {
                rows.push(vec![(TextStyle::Heading, owner.to_owned())]);
            }
            let mut name = format!("  {}", text::excerpt(measure.name(), 22));
            if name.ends_with('…') {
                rows.push(vec![(TextStyle::Plain, format!("  {}", text::excerpt(measure.name(), 200)))]);
                name.clear();
            }
            rows.push(row(name, rates.iter().copied().map(cell), judgement(measure, &rates)));
        }
        let spent = || (0..self.sides.len()).map(|side| self.spent(Some(side)));
        let calls = spent().map(|spent| {
            format!("{}, {} tok", spent.counts().join(", "), spent.tokens_text().as_deref().unwrap_or("–"))
        });
        let costs = spent().map(|spent| spent.cost_text("unknown"));
        rows.extend((group == "route").then(|| vec![(TextStyle::Heading, "spent".to_owned())]));
        rows.push(row("  used".into(), calls.map(|cell| (TextStyle::Plain, cell)), blank()));
        rows.push(row("  cost".into(), costs.map(|cell| (TextStyle::Plain, cell)), blank()));
        rows
    }

    /// The runs that are most worth opening: those that failed, and the last side's before the first's.
    fn name_runs(&self, report: &mut Report) {
        let has_missed = |trial: &&Trial| trial.status == Status::Failed || self.missed_by(trial).next().is_some();
        let mut missed: Vec<&Trial> = self.ended().filter(has_missed).collect();
        missed.sort_by_key(|trial| (trial.status != Status::Failed, Reverse(trial.side)));
        if !self.trials.is_empty() {
            report.gap().plain(format!("Each run is a session in {}", self.folder.display()));
        }
        for trial in missed.iter().take(MOST_RUNS_NAMED) {
            let missed = self.missed_by(trial).filter(|measure| !matches!(measure, Measure::Finished));
            let missed = missed.map(|measure| match measure {
                Measure::NoFinding { name, .. } => format!("\"{name}\""),
                other => other.name().to_owned(),
            });
            let why = trial.error.clone().or(trial.objection.clone()).unwrap_or_else(|| text::join(missed, ", "));
            let name = trial.session.file_name().unwrap_or_default().to_string_lossy();
            let status = if trial.status == Status::Finished { "missed" } else { trial.status.words() };
            report
                .plain(format!("  {name}  "))
                .add(TextStyle::Muted, format!("{status}: {}", text::excerpt(&why, 240)));
        }
        if missed.len() > MOST_RUNS_NAMED {
            report.muted(format!("  and {} more that missed something", missed.len() - MOST_RUNS_NAMED));
        }
    }
}
