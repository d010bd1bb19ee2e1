//! Pass rates as a table, side by side.

use std::cmp::{Ordering, Reverse};

use super::sheet::Piece;
use super::{Ink, Measure, Rate, Rates, Sheet, Trial};
use crate::base::text;
use crate::session::Status;

/// A difference is clear if chance would give it less often than this.
const CLEAR: f64 = 0.05;
const UNCLEAR: &str = "? unclear";
const MOST_RUNS_NAMED: usize = 6;

fn cell(rate: Option<Rate>) -> Piece {
    let Some(rate) = rate else { return (Ink::Muted, "not reached".into()) };
    let ((low, high), digits) = (rate.interval(), rate.of.to_string().len());
    // Only all is 100%, and only none is 0%.
    let share = if rate.passed % rate.of == 0 { rate.share() } else { rate.share().clamp(0.01, 0.99) };
    let [share, low, high] = [share, low, high].map(|share| (share * 100.0).round());
    (
        if rate.passed == rate.of { Ink::Good } else { Ink::Plain },
        format!("{:>digits$}/{} {share:>3}% ({low}–{high})", rate.passed, rate.of),
    )
}

fn judgement(rates: &[Option<Rate>]) -> Piece {
    let &[Some(before), Some(after)] = rates else { return (Ink::Plain, String::new()) };
    match (after.passed * before.of).cmp(&(before.passed * after.of)) {
        Ordering::Equal => (Ink::Plain, String::new()),
        _ if after.chance_against(before) >= CLEAR => (Ink::Muted, UNCLEAR.into()),
        Ordering::Greater => (Ink::Good, "▲ better".into()),
        Ordering::Less => (Ink::Bad, "▼ worse".into()),
    }
}

impl Rates {
    pub fn sheet(&self) -> Sheet {
        let mut sheet = Sheet::default();
        sheet.line(Ink::Heading, &self.title);
        for side in &self.sides {
            let name = if self.sides.len() > 1 { format!("{}: ", side.name) } else { String::new() };
            sheet.line(Ink::Plain, name).add(Ink::Muted, &side.about);
        }
        sheet.gap();
        let rows = self.table();
        sheet.table(&rows);
        sheet.gap();
        sheet.line(Ink::Muted, "Checks count first attempts, not retries. In brackets: the 95% interval.");
        if rows.iter().flatten().any(|(_, cell)| cell == UNCLEAR) {
            sheet.line(Ink::Muted, "An unclear difference could be chance. More runs would tell.");
        }
        for note in &self.notes {
            sheet.line(Ink::Warn, note);
        }
        self.name_runs(&mut sheet);
        sheet
    }

    fn table(&self) -> Vec<Vec<Piece>> {
        let row = |name: Piece, cells: Vec<Piece>, last: Piece| [vec![name], cells, vec![last]].concat();
        let blank = || (Ink::Plain, String::new());
        let mut rows =
            vec![row(blank(), self.sides.iter().map(|side| (Ink::Heading, side.name.clone())).collect(), blank())];
        let mut group = "";
        for (measure, rates) in self.rows() {
            let owner = measure.agent().unwrap_or("the run");
            if std::mem::replace(&mut group, owner) != owner {
                rows.push(vec![(Ink::Heading, owner.to_owned())]);
            }
            let (name, cells) =
                (format!("  {}", text::excerpt(measure.name(), 22)), rates.iter().copied().map(cell).collect());
            if name.ends_with('…') {
                rows.push(vec![(Ink::Plain, format!("  {}", text::excerpt(measure.name(), 200)))]);
            }
            rows.push(row(if name.ends_with('…') { blank() } else { (Ink::Plain, name) }, cells, judgement(&rates)));
        }
        let spent = || (0..self.sides.len()).map(|side| self.spent(Some(side)));
        let calls = spent().map(|spent| {
            format!("{}, {} tok", spent.counts().join(", "), spent.tokens_text().as_deref().unwrap_or("–"))
        });
        for (name, cells) in [
            ("  used", calls.collect::<Vec<_>>()),
            ("  cost", spent().map(|spent| spent.cost_text("unknown")).collect()),
        ] {
            rows.push(row(
                (Ink::Plain, name.into()),
                cells.into_iter().map(|cell| (Ink::Plain, cell)).collect(),
                blank(),
            ));
        }
        rows
    }

    /// The runs that are most worth opening: those that failed, and the last side's before the first's.
    fn name_runs(&self, sheet: &mut Sheet) {
        let mut missed: Vec<&Trial> = self.ended().filter(|trial| self.missed_by(trial).next().is_some()).collect();
        missed.sort_by_key(|trial| (trial.status != Status::Failed, Reverse(trial.side)));
        if !self.trials.is_empty() {
            sheet.gap().line(Ink::Plain, format!("Each run is a session in {}", self.folder.display()));
        }
        for trial in missed.iter().take(MOST_RUNS_NAMED) {
            let missed = self.missed_by(trial).filter(|measure| !matches!(measure, Measure::Finished));
            let why = trial
                .error
                .clone()
                .or(trial.objection.clone())
                .unwrap_or_else(|| missed.map(Measure::name).collect::<Vec<_>>().join(", "));
            let name = trial.session.file_name().unwrap_or_default().to_string_lossy();
            let status = if trial.status == Status::Finished { "missed" } else { trial.status.words() };
            sheet
                .line(Ink::Plain, format!("  {name}  "))
                .add(Ink::Muted, format!("{status}: {}", text::excerpt(&why, 240)));
        }
        if missed.len() > MOST_RUNS_NAMED {
            sheet.line(Ink::Muted, format!("  and {} more that missed something", missed.len() - MOST_RUNS_NAMED));
        }
    }
}
