//! What `test` has found, as text, as JSON and as JUnit XML.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Value, json};

use super::{Exit, json_report, output};
use crate::base::{Error, text};
use crate::inspect::Difference;
use crate::runner::TestResult;

/// Of one diff, in the text.
const MOST_LINES: usize = 60;

pub enum Outcome {
    /// With the last that an app printed, if it failed.
    Replayed(Box<TestResult>, String),
    /// With the reason. It is no pass.
    Skipped(String),
    Error(Error),
    Interrupted,
}

pub struct Tested {
    pub path: PathBuf,
    pub outcome: Outcome,
    pub took: Duration,
}

impl Tested {
    pub fn exit(&self) -> Exit {
        match &self.outcome {
            Outcome::Replayed(result, _) if result.has_passed => Exit::Done,
            Outcome::Replayed(..) | Outcome::Interrupted => Exit::Failed,
            Outcome::Skipped(_) | Outcome::Error(_) => Exit::BadInput,
        }
    }

    fn status(&self) -> &'static str {
        match (&self.outcome, self.exit()) {
            (Outcome::Skipped(_), _) => "skip",
            (Outcome::Error(_), _) => "error",
            (_, Exit::Done) => "pass",
            _ => "fail",
        }
    }

    fn result(&self) -> Option<&TestResult> {
        if let Outcome::Replayed(result, _) = &self.outcome { Some(result) } else { None }
    }

    fn error(&self) -> Option<&Error> {
        if let Outcome::Error(error) = &self.outcome { Some(error) } else { self.result()?.error.as_ref() }
    }

    fn facts(&self) -> Vec<String> {
        match &self.outcome {
            Outcome::Replayed(result, _) => result.facts.clone(),
            Outcome::Skipped(why) => vec![why.clone()],
            Outcome::Interrupted => vec!["interrupted".into()],
            Outcome::Error(_) => Vec::new(),
        }
    }

    /// All but its advice. `show` gives the lines of a difference.
    fn details(&self, mut show: impl FnMut(&Difference) -> Vec<String>) -> Vec<String> {
        let Outcome::Replayed(result, printed) = &self.outcome else { return Vec::new() };
        let mut lines = Vec::from_iter(result.differences.iter().flat_map(&mut show));
        lines.extend(result.notes.iter().cloned());
        lines.extend(result.expectations.iter().filter(|it| !it.is_met()).map(|it| it.words()));
        let verb = if result.is_written { "lost" } else { "accepting this would lose" };
        lines.extend(result.losses.iter().map(|loss| format!("! {verb} {loss}")));
        lines.extend(printed.lines().filter(|_| !result.has_passed).map(|line| format!("| {line}")));
        lines
    }
}

fn in_full(difference: &Difference) -> Vec<String> {
    let shown = difference.lines.iter().take(MOST_LINES).map(|line| format!("  {line}"));
    let more = difference.lines.len().checked_sub(MOST_LINES + 1).map(|more| format!("    … and {} more", more + 1));
    [difference.what.clone()].into_iter().chain(shown).chain(more).collect()
}

fn count(all: &[Tested], statuses: &[&str]) -> usize {
    all.iter().filter(|tested| statuses.contains(&tested.status())).count()
}

/// A change that several fixtures have is shown at the first, with the names of the others.
pub fn print(all: &[Tested]) {
    let mut sharing: HashMap<String, Vec<String>> = HashMap::new();
    for tested in all {
        for difference in tested.result().iter().flat_map(|it| &it.differences).filter(|it| !it.lines.is_empty()) {
            let (names, name) = (sharing.entry(difference.essence()).or_default(), tested.path.display().to_string());
            names.extend((names.last() != Some(&name)).then_some(name));
        }
    }
    let (mut advice, mut shown) = (Vec::new(), HashMap::new());
    for tested in all {
        let (name, facts) = (tested.path.display().to_string(), tested.facts().join(", "));
        let facts = if facts.is_empty() { facts } else { format!(" ({facts})") };
        let details = tested.details(|difference| {
            let essence = difference.essence();
            if let Some(first) = shown.get(&essence) {
                return vec![format!("{}, as {first}", difference.what)];
            }
            let others = sharing.get(&essence).and_then(|names| names.get(1..)).filter(|others| !others.is_empty());
            let others = others.map(|others| format!("  The same change is in {}.", others.join(", ")));
            let first = if others.is_some() { format!("in {name}") } else { "above".into() };
            shown.extend((!difference.lines.is_empty()).then_some((essence, first)));
            in_full(difference).into_iter().chain(others).collect()
        });
        let details = String::from_iter(details.iter().map(|line| format!("\n  {line}")));
        output::result(&format!("{name}  {}{facts}{details}", tested.status().to_uppercase()));
        tested.error().into_iter().for_each(output::error);
        for line in tested.result().iter().flat_map(|result| &result.advice) {
            advice.extend((!advice.contains(line)).then_some(*line));
        }
    }
    advice.iter().for_each(|line| output::result(line));
    if count(all, &["skip"]) > 0 {
        output::progress("A skipped fixture is no pass. `baton test -- COMMAND` runs an app's fixtures too.");
    }
    let skipped = Some(count(all, &["skip"])).filter(|&n| n > 0).map(|n| format!(", {n} skipped")).unwrap_or_default();
    output::result(&format!("{} passed, {} failed{skipped}", count(all, &["pass"]), count(all, &["fail", "error"])));
}

pub fn json(all: &[Tested]) -> Value {
    let nothing = TestResult::default();
    let each = |tested: &Tested| {
        let result = tested.result().unwrap_or(&nothing);
        json!({
            "path": tested.path.to_string_lossy(),
            "status": tested.status(),
            "written": result.is_written,
            "facts": tested.facts(),
            "differences": Value::from_iter(result.differences.iter().map(|it| json!({"what": it.what, "diff": it.lines}))),
            "expect": Value::from_iter(result.expectations.iter().map(json_report::expectation)),
            "losses": result.losses,
            "notes": result.notes,
            "error": tested.error().map(Error::to_string),
        })
    };
    json!({
        "passed": count(all, &["pass"]),
        "failed": count(all, &["fail", "error"]),
        "skipped": count(all, &["skip"]),
        "fixtures": Value::from_iter(all.iter().map(each)),
    })
}

/// XML can hold no control character, in any spelling.
fn escaped(text: &str) -> String {
    text::escape_markup(&text::visible(text)).replace(['\u{fffe}', '\u{ffff}'], "?")
}

/// A fixture that was skipped is an error there, since a CI system shows a skipped test as no failure.
pub fn junit(all: &[Tested]) -> String {
    let case = |tested: &Tested| {
        let details = Vec::from_iter(
            tested.details(in_full).into_iter().chain(tested.error().map(Error::to_string)).chain(tested.facts()),
        );
        let (first, all) = (escaped(details.first().map_or("", String::as_str)), escaped(&details.join("\n")));
        let inner = match tested.status() {
            "pass" => String::new(),
            "fail" => format!("<failure message=\"{first}\">{all}</failure>"),
            _ => format!("<error message=\"{first}\">{all}</error>"),
        };
        let (name, seconds) = (escaped(&tested.path.to_string_lossy()), tested.took.as_secs_f64());
        format!("    <testcase classname=\"baton\" name=\"{name}\" time=\"{seconds:.3}\">{inner}</testcase>\n")
    };
    let (failures, errors) = (count(all, &["fail"]), count(all, &["error", "skip"]));
    let counts = format!("name=\"baton\" tests=\"{}\" failures=\"{failures}\" errors=\"{errors}\"", all.len());
    let (head, cases) = ("<?xml version=\"1.0\" encoding=\"UTF-8\"?>", String::from_iter(all.iter().map(case)));
    format!("{head}\n<testsuites {counts}>\n  <testsuite {counts}>\n{cases}  </testsuite>\n</testsuites>\n")
}
