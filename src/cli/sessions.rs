//! `sessions`.

use std::io::IsTerminal;

use jiff::SignedDuration;
use serde_json::{Value, json};

use super::import::with_a_bar;
use super::{Exit, args, output};
use crate::base::{Error, Money, Result, clock, text};
use crate::inspect::{Report, TextStyle};
use crate::ops::{self, ListedRun};
use crate::session::catalog;

fn entry(run: &ListedRun) -> Value {
    let findings = Value::from_iter(run.findings.iter().map(|(kind, level)| json!({"kind": kind, "level": level})));
    json!({
        "file": run.file.to_string_lossy(), "time": run.time, "name": run.title, "pipeline": run.name, "source": run.source,
        "status": run.status.replace(' ', "_"), "input": run.input, "calls": run.calls,
        "cost_usd": run.cost.map(Money::dollars), "findings": findings,
    })
}

fn table(runs: &[ListedRun]) -> String {
    let home = std::env::home_dir().unwrap_or_default();
    let row = |run: &ListedRun| {
        let in_home = run.file.strip_prefix(&home).ok().filter(|_| home.parent().is_some());
        [
            clock::local_time(run.time),
            text::excerpt(run.title.as_deref().unwrap_or("-"), 40),
            text::excerpt(&format!("{} {}", run.source, run.name), 32),
            run.status.clone(),
            text::excerpt(&run.input, 32),
            run.cost_text.clone(),
            run.tally.clone().unwrap_or_else(|| "-".into()),
            in_home.map_or_else(|| run.file.display().to_string(), |rest| format!("~/{}", rest.display())),
        ]
    };
    let heading = ["time", "name", "source", "status", "first input", "cost", "findings", "file"].map(String::from);
    let rows = [heading].into_iter().chain(runs.iter().map(row));
    let mut report = Report::default();
    report.table(&Vec::from_iter(rows.map(|row| row.map(|cell| (TextStyle::Plain, cell)).to_vec())));
    report.text()
}

pub fn run(args: &args::Sessions) -> Result<Exit> {
    let mut runs = with_a_bar("Reading", ListedRun::all)?;
    let (typed, now, total) = (args.words.join(" ").to_lowercase(), ops::now(), runs.len());
    let words = Vec::from_iter(typed.split_whitespace());
    let is_old =
        |run: &ListedRun, days| now.duration_since(run.time) > SignedDuration::from_hours(24 * i64::from(days));
    runs.retain(|run| run.has_all(&words) && args.older_than.is_none_or(|days| is_old(run, days)));
    // `week-1` must not take `week-10` with it.
    let is_named = |run: &ListedRun| run.title.as_ref() == Some(&args.words.join(" "));
    if args.delete && runs.iter().any(is_named) {
        runs.retain(is_named);
    }
    if runs.is_empty() && !args.json {
        output::progress(&if total == 0 {
            "There is no session yet.".into()
        } else {
            format!("None matches, of {}.", text::count(total, "session"))
        });
        return Ok(Exit::Done);
    }
    output::answer(args.json, || json!({"sessions": Value::from_iter(runs.iter().map(entry))}), || table(&runs));
    if args.delete { delete(&runs, args.yes) } else { Ok(Exit::Done) }
}

fn delete(runs: &[ListedRun], is_confirmed: bool) -> Result<Exit> {
    if !is_confirmed {
        if !std::io::stdin().is_terminal() {
            return Err(Error::new("nothing was deleted, since nobody can confirm it").hint("In a script, add --yes."));
        }
        output::progress(&format!("Delete {} for good? Type yes.", text::count(runs.len(), "session")));
        if !std::io::stdin()
            .lines()
            .next()
            .and_then(Result::ok)
            .is_some_and(|line| line.trim().eq_ignore_ascii_case("yes"))
        {
            output::progress("Nothing was deleted.");
            return Ok(Exit::Done);
        }
    }
    let failures = Vec::from_iter(runs.iter().filter_map(|run| catalog::delete(&run.file).err()));
    failures.iter().for_each(output::error);
    // The index has their first words.
    ListedRun::all(&Default::default())?;
    output::progress(&format!("Deleted {}.", text::count(runs.len() - failures.len(), "session")));
    Ok(if failures.is_empty() { Exit::Done } else { Exit::Failed })
}
