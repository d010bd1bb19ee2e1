//! `save` and `test`.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::args::Test;
use super::{Exit, look, output};
use crate::base::files::Existing;
use crate::base::{Error, Progress, Result, files, json, secrets, text};
use crate::inspect::{self, Difference};
use crate::pipeline::{Budget, Pipeline};
use crate::provider::Endpoint;
use crate::runner::{self, Live, Replay, ReplayPlan, Replayable};
use crate::session::{BranchId, FileKind, Fixture, HandoffId, Snapshot, Status};

pub fn save(
    session: &Path,
    branch: Option<BranchId>,
    path: &Path,
    force: bool,
    expect: &[(HandoffId, String)],
) -> Result<Exit> {
    if !FileKind::of(session)?.is_session() {
        Fixture::read(session)?;
        return Err(Error::new(format!("{} is a fixture already", session.display()))
            .hint("Name the session first, then the fixture."));
    }
    let Snapshot { run, damage, .. } = look::read(session, branch)?;
    damage.iter().for_each(|damage| output::progress(&damage.message));
    output::warnings(run.history().filter_map(|(handoff, _)| handoff.mismatch()));
    let (fixture, masked) = runner::save(&run, path, force, expect, &Progress::default())?;
    output::remarks(masked);
    let mut facts = vec![text::count(fixture.handoffs.len(), "handoff"), run.status().words().to_owned()];
    facts.extend(fixture.caveats());
    output::result(&format!("Saved {} ({})", path.display(), facts.join(", ")));
    Ok(Exit::Done)
}

pub fn test(test: &Test) -> Result<Exit> {
    test.model.as_deref().map(Endpoint::resolve).transpose()?;
    let mut paths = Vec::new();
    for path in &test.paths {
        let before = paths.len();
        if path.is_dir() {
            search(path, &mut paths);
        } else if path.exists() {
            paths.push(path.clone());
        }
        if paths.len() == before {
            let hint = "Save one with `baton save SESSION FIXTURE`, or with w in the workbench.";
            return Err(Error::new(format!("there is no fixture at {}", path.display())).hint(hint));
        }
    }

    let runtime = crate::base::runtime()?;
    let mut exits = Vec::new();
    for path in &paths {
        exits.extend(runtime.block_on(test_one(path, test)).unwrap_or_else(|error| {
            output::result(&format!("{}  ERROR", path.display()));
            Some(Exit::after(&error))
        }));
    }
    let passed = exits.iter().filter(|&&exit| exit == Exit::Done).count();
    let skipped =
        Some(paths.len() - exits.len()).filter(|&n| n > 0).map(|n| format!(", {n} skipped")).unwrap_or_default();
    output::result(&format!("{passed} passed, {} failed{skipped}", exits.len() - passed));
    Ok(exits.into_iter().max().unwrap_or(Exit::BadInput))
}

/// Collects the fixtures below a folder. A `.json` file counts unless it is sound JSON of another kind.
fn search(folder: &Path, found: &mut Vec<PathBuf>) {
    let is_json = |path: &Path| files::read_text(path, files::TYPED_LIMIT).is_ok_and(|text| json::parse(&text).is_ok());
    let mut entries: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().collect();
    entries.sort_by_key(fs::DirEntry::path);
    for entry in entries {
        let path = entry.path();
        match path.extension().map(|extension| extension == "json") {
            _ if entry.file_type().is_ok_and(|kind| kind.is_dir()) => search(&path, found),
            Some(true) | None if path.is_file() && FileKind::of(&path) == Ok(FileKind::Fixture) => found.push(path),
            Some(true) if path.is_file() && !is_json(&path) => found.push(path),
            _ => {}
        }
    }
}

/// `None` for a fixture that only its app can replay.
async fn test_one(path: &Path, test: &Test) -> Result<Option<Exit>> {
    if FileKind::of(path)?.is_session() {
        let hint = format!("Freeze it first: baton save {} FIXTURE", files::quoted(path));
        return Err(Error::new(format!("{} is a session, not a fixture", path.display())).hint(hint));
    }
    let stored = Fixture::read(path)?;
    if !stored.driver.follows_a_pipeline() {
        output::result(&format!("{}  SKIP (it needs its app: {})", path.display(), stored.driver.replay_command(path)));
        return Ok(None);
    }
    let Replayable { fixture: stored, pipeline, keys } = Replayable::of(stored)?;
    let print = |line: &str| output::result(&secrets::masked(line, &secrets::keys_in(line, &keys)));
    // A budget is for what a run spends, and a test repeats what was spent already.
    let mut pipeline = Pipeline { budget: Budget::default(), ..pipeline };
    if stored.stop_among_arms().is_some() {
        // Room for the same turns in any order, and still a bound on a loop that has been added since.
        pipeline.steps = pipeline.steps.saturating_mul(1000);
    }
    // The same replies in which no loop was cut can only be cut now by a rule that Baton has gained since.
    pipeline.stop_on_repeat &= test.record
        || stored.handoffs.iter().flat_map(|it| &it.onward.sends).any(|send| send.takeover || send.stop.is_some());
    let (live, model) = (if test.record { Live::Outdated } else { Live::None }, test.model.clone());
    let replaying =
        ReplayPlan { fixture: &stored, pipeline: &pipeline, live, model, log: None, watcher: Arc::new(drop) };
    let replay = replaying.run(std::future::pending()).await?;
    let (Replay { missing, live_calls, failure, expectations, .. }, status) = (&replay, replay.run.status());
    if let Some(error) = failure {
        output::result(&format!("{}  FAIL (nothing was recorded)", path.display()));
        output::error(error);
        return Ok(Some(Exit::Failed));
    }
    let met = expectations.iter().all(|expectation| expectation.objection.is_none());
    let fixture = if met { replay.replacement_for(&stored)? } else { Fixture::freeze(&replay.run)? };
    let (mut differences, live_calls) = (inspect::fixture_changes(&stored, &fixture)?, *live_calls);
    differences.extend(missing.as_ref().map(|slot| Difference {
        what: format!("no reply is recorded for attempt {} of {}", slot.attempt, slot.agent),
        lines: Vec::new(),
    }));

    let changed = !differences.is_empty() || live_calls > 0;
    let accepted = changed && missing.is_none() && met && (test.update || test.record);
    let failed = changed && !accepted || !met;
    let mut facts = if failed { Vec::new() } else { fixture.caveats() };
    if !failed && status != Status::Finished {
        facts.push(format!("the run does not finish: {}", status.words()));
    }
    if accepted {
        let dropped = stored.handoffs.iter().filter(|old| fixture.handoffs.iter().all(|new| new.id != old.id)).count();
        facts.extend((dropped > 0).then(|| format!("{} deleted", text::count(dropped, "unused handoff"))));
        output::remarks(fixture.write(path, &keys, Existing::Replace)?);
        facts.insert(
            0,
            if live_calls > 0 { format!("{} recorded", text::count(live_calls, "reply")) } else { "updated".into() },
        );
    }
    let facts = if facts.is_empty() { String::new() } else { format!(" ({})", facts.join(", ")) };
    output::result(&format!("{}  {}{facts}", path.display(), if failed { "FAIL" } else { "PASS" }));
    for Difference { what, lines } in differences {
        print(&format!("  {what}"));
        lines.iter().for_each(|line| print(&format!("    {line}")));
    }
    let doubtful = expectations.iter().filter(|it| it.stale || it.objection.is_some());
    doubtful.for_each(|expectation| print(&format!("  {}", expectation.words())));
    if !met {
        output::result(
            "  No flag accepts a missed expectation, and nothing was written. Correct the pipeline, or `expect` in \
             the fixture.",
        );
    } else if failed {
        if missing.is_none() {
            output::result(
                "  --update accepts this: it marks replies to changed prompts as stale, and deletes unused ones.",
            );
        }
        output::result("  --record --model PROVIDER/NAME asks a model again.");
    }
    Ok(Some(if failed { Exit::Failed } else { Exit::Done }))
}
