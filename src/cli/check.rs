//! `check` on a run, and the findings that a headless run ends with.

use std::path::Path;

use serde_json::json;

use super::{Exit, args, author, json_report, look, output};
use crate::base::{Error, Result, files, text};
use crate::config::Config;
use crate::import::is_standard_input;
use crate::ops::{Snapshot, findings_of};
use crate::pipeline::builtin;
use crate::session::Run;

/// A run ends with so many. `check` has them all.
const MOST_AT_THE_END: usize = 5;

/// For a file whose name does not say.
fn is_a_pipeline(file: &Path) -> bool {
    let has_agents = |text: String| text.lines().any(|line| line.trim_start().starts_with("[agents"));
    file.is_file() && files::read_text(file, files::TYPED_LIMIT).is_ok_and(has_agents)
}

fn nothing_to_check() -> Error {
    let hint = "Findings need the prompts and the replies. `baton show` has the agents, times and tokens.";
    Error::new("nothing was checked, since no call was captured whole").hint(hint)
}

pub fn run(args::Check { looked, json }: &args::Check) -> Result<Exit> {
    let args::Looked { file, on, within, pick } = looked;
    let is_toml = file.extension().is_some_and(|it| it == "toml");
    let is_named_like_a_run = file.extension().is_some_and(|it| it == "json" || it == "jsonl");
    if file.is_dir() && !file.with_added_extension("toml").is_file() && builtin::find(&file.to_string_lossy()).is_err()
    {
        return Err(
            Error::new(format!("{} is a folder", file.display())).hint("Name one session, fixture or pipeline.")
        );
    } else if !is_named_like_a_run
        && !is_standard_input(file)
        && (is_toml || !file.exists() || file.is_dir() || is_a_pipeline(file))
    {
        if *json || on.branch.is_some() || within.conversation.is_some() || pick.run.is_some() {
            let why = format!("{} is no session or fixture", file.display());
            return Err(
                Error::new(why).hint("A pipeline is checked without --json, --run, --branch and --conversation.")
            );
        }
        return author::check(file);
    }
    Config::get()?;
    let Snapshot { run, damage, .. } = match look::read_or_list(looked, *json)? {
        Ok(snapshot) => snapshot,
        Err(runs) if runs.iter().all(|run| run.captured == 0) => return Err(nothing_to_check()),
        Err(runs) => return Ok(if runs.iter().any(|run| run.has_a_fault) { Exit::Failed } else { Exit::Done }),
    };
    let found = findings_of(&run);
    let unread = run.calls.values().filter(|call| !call.is_captured()).count();
    if unread == run.calls.len() && unread > 0 {
        return Err(nothing_to_check());
    }
    output::remarks(run.error().map(|error| format!("The run has failed: {error}")));
    let nothing = || format!("No findings in {}.", text::count(run.total.calls - unread, "call"));
    output::answer(
        *json,
        || json!({"file": file.to_string_lossy(), "findings": json_report::findings(&found)}),
        || found.tally().map_or_else(nothing, |_| found.report().text()),
    );
    damage.map_or(Ok(if found.first_fault().is_some() { Exit::Failed } else { Exit::Done }), Err)
}

pub fn point_out_findings(run: &Run, path: &Path) {
    let found = findings_of(run);
    output::remarks(found.causes().take(MOST_AT_THE_END).map(|finding| finding.line()));
    output::remarks(
        found.tally().map(|tally| format!("{tally}. For the evidence: baton check {}", files::quoted(path))),
    );
}
