//! `check` on a session or a fixture, and the findings that a headless run ends with.

use std::path::Path;

use serde_json::json;

use super::{Exit, args, author, json_report, look, output};
use crate::base::{Error, Result, files, text};
use crate::config::Config;
use crate::ops::{Snapshot, findings_of};
use crate::pipeline::builtin;
use crate::session::{FileKind, Run};

/// A run ends with so many. `check` has them all.
const MOST_AT_THE_END: usize = 5;

pub fn run(args::Check { file, on, within, json }: &args::Check) -> Result<Exit> {
    let is_toml = file.extension().is_some_and(|it| it == "toml");
    let is_named_like_a_run = file.extension().is_some_and(|it| it == "json" || it == "jsonl");
    if file.is_dir() && !file.with_added_extension("toml").is_file() && builtin::find(&file.to_string_lossy()).is_err()
    {
        return Err(
            Error::new(format!("{} is a folder", file.display())).hint("Name one session, fixture or pipeline.")
        );
    } else if !is_named_like_a_run && (is_toml || !file.is_file() || FileKind::of(file)? == FileKind::Other) {
        if *json || on.branch.is_some() || within.conversation.is_some() {
            let why = format!("{} is no session or fixture", file.display());
            return Err(Error::new(why).hint("A pipeline is checked without --json, --branch and --conversation."));
        }
        return author::check(file);
    }
    Config::get()?;
    let Snapshot { run, damage, .. } = look::read(file, on.branch)?.within(within.conversation.as_deref())?;
    let found = findings_of(&run);
    let nothing = || format!("No findings in {}.", text::count(run.total.calls, "call"));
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
