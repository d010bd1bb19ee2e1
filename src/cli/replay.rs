//! `replay`: a recording against the same run with some agents live.

use std::path::Path;

use serde_json::json;

use super::{Exit, args, json_report, look, output, run};
use crate::base::{Error, Result, files, text};
use crate::inspect::{Diff, DiffSide};
use crate::pipeline::Pipeline;
use crate::runner::{Live, Replay, ReplayPlan, Replayable};
use crate::session::{self, Fixture, Log, ReplySource, Status, Totals, catalog};

const ALL: &str = "all";

/// The recording and today's pipeline. A session whose pipeline file is gone has a copy of its own.
fn read(args: &args::Replay) -> Result<(Fixture, Pipeline)> {
    let run = look::read(&args.file, args.on.branch)?.whole()?;
    if !session::FileKind::of(&args.file)?.is_session() {
        return Replayable::of(Fixture::read(&args.file)?).map(|it| (it.fixture, it.pipeline));
    }
    let kept = run.current_pipeline()?;
    let today = run.pipeline_file().map(|_| run.pipeline_today()).transpose()?;
    if today.as_ref().is_some_and(|today| !today.source.says_the_same(&kept.source)) {
        output::progress("The pipeline has changed on disk, and the replay uses it as it is now.");
    }
    Ok((Fixture::freeze(&run)?, today.unwrap_or(kept)))
}

fn live_agents(named: &[String], pipeline: &Pipeline) -> Result<Vec<String>> {
    let agents = || pipeline.all_agents().filter(|agent| agent.makes_calls()).map(|agent| agent.name.as_str());
    let mut live = Vec::new();
    for name in
        named.iter().flat_map(|names| names.split(|c| c == ',' && pipeline.agent(names).is_err())).map(str::trim)
    {
        match pipeline.agent(name) {
            Ok(agent) => live.push(agent.name.clone()),
            Err(_) if name == ALL => live.extend(agents().map(String::from)),
            Err(error) => return Err(error.hint(text::suggest(name, agents().chain([ALL])))),
        }
    }
    Ok(live)
}

pub fn run(args: &args::Replay) -> Result<Exit> {
    let (fixture, pipeline) = read(args)?;
    let live = live_agents(&args.live, &pipeline)?;
    // What is paid for is kept.
    let own_path = || (!live.is_empty()).then(|| catalog::new_path(&pipeline.name)).transpose();
    let path = args.session.clone().map_or_else(own_path, |path| Ok(Some(path)))?;
    let (log, model) = (path.clone().map(Log::new).transpose()?, args.model.clone());
    let replaying = ReplayPlan {
        fixture: &fixture,
        pipeline: &pipeline,
        live: Live::Agents(live),
        model,
        log,
        watcher: run::narrator(),
    };
    let replay = run::until_interrupted(async |stop| replaying.run(stop).await)?;

    let Replay { old, run, missing, failure, expectations, not_repeated, .. } = &replay;
    let diff = Diff::of_lines(
        DiffSide::of(Some(&args.file), old, old.branch()),
        DiffSide::of(Some(Path::new("the replay")), run, run.branch()),
    );
    let missing = missing.as_ref().map(|slot| {
        Error::new(format!("no reply is recorded for attempt {} of {}", slot.attempt, slot.agent))
            .hint(format!("Add --live {}.", files::quoted(Path::new(&slot.agent))))
    });
    let error = missing.or(failure.clone()).or(run.error());
    let unmet = expectations.iter().any(|expectation| expectation.objection.is_some());
    if args.json {
        let mut document = json_report::document(run, path.as_deref().unwrap_or(&args.file));
        if let Some(error) = &error {
            (document.fields["status"], document.fields["error"]) = (json!(Status::Failed), error.to_string().into());
        }
        document.fields["diff"] = json_report::diff(&diff);
        document.fields["expect"] = expectations.iter().map(json_report::expectation).collect();
        document.fields["not_applied"] = json!(not_repeated);
        output::document(&document);
    }
    if replay.live_calls > 0 {
        let live = run.calls.values().map(AsRef::as_ref).filter(|call| call.reply.source == ReplySource::Live);
        output::progress(&format!("live: {}", Totals::of(live).summary()));
    } else if !args.live.is_empty() {
        output::progress("No model was called: the run does not get to a live agent.");
    }
    path.iter().for_each(|path| output::progress(&format!("session: {}", path.display())));
    error.iter().for_each(output::error);
    if !args.json {
        output::result(&summary(&replay).into_iter().chain([diff.report().text()]).collect::<Vec<_>>().join("\n"));
    }
    Ok(if unmet || error.is_some() { Exit::Failed } else { run.status().into() })
}

fn summary(replay: &Replay) -> Vec<String> {
    let stale = replay.run.calls.values().filter(|call| call.stale).count();
    let mut lines: Vec<String> = replay.expectations.iter().map(|expectation| expectation.words()).collect();
    for what in &replay.not_repeated {
        lines.push(format!("! not applied: {what}, since this run does not have that payload"));
    }
    lines.extend((stale > 0).then(|| format!("! {}: recorded for another prompt", text::count(stale, "stale reply"))));
    lines.extend((replay.run.status() == Status::NeedsReview).then(|| "! the run is held for review".into()));
    lines.extend((!lines.is_empty()).then(String::new));
    lines
}
