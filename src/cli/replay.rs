//! `replay`: a recording against the same run with some agents live.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{Exit, args, fixture_files, json_report, look, output, run};
use crate::base::{Error, Result, files, text};
use crate::inspect::{self, Diff, DiffSide, Report, TextStyle};
use crate::pipeline::Pipeline;
use crate::runner::resend::ReplayWithoutTheApp;
use crate::runner::{self, ALL_AGENTS, Live, Replay, ReplayPlan, Replayable};
use crate::session::{self, Fixture, Log, ReplySource, Status, Totals, catalog};

/// A fixture, with today's pipeline unless it is an app's or an import's.
struct Recording {
    fixture: Fixture,
    pipeline: Option<Pipeline>,
}

impl Recording {
    /// A session whose pipeline file is gone has a copy of its own.
    fn read(args: &args::Replay, file: &Path) -> Result<Self> {
        let run = look::read(file, args.on.branch)?.whole()?;
        let has_a_pipeline = run.driver().follows_a_pipeline();
        if !session::FileKind::of(file)?.is_session() {
            let fixture = Fixture::read(file)?;
            let Some(pipeline) = has_a_pipeline.then(|| fixture.load_pipeline()).transpose()? else {
                return Ok(Self { fixture, pipeline: None });
            };
            let Replayable { fixture, pipeline, .. } = Replayable::new(fixture, pipeline, &runner::own_keys())?;
            return Ok(Self { fixture, pipeline: Some(pipeline) });
        }
        let kept = has_a_pipeline.then(|| run.current_pipeline()).transpose()?;
        let today = run.pipeline_file().map(|_| run.pipeline_today()).transpose()?;
        if today.as_ref().zip(kept.as_ref()).is_some_and(|(today, kept)| !today.source.says_the_same(&kept.source)) {
            output::progress("The pipeline has changed on disk, and the replay uses it as it is now.");
        }
        Ok(Self { fixture: Fixture::freeze(&run)?, pipeline: today.or(kept) })
    }

    /// Those that make calls.
    fn agents(&self) -> Vec<&str> {
        match &self.pipeline {
            Some(pipeline) => pipeline.all_agents().filter(|it| it.makes_calls()).map(|it| it.name.as_str()).collect(),
            None => self.fixture.handoffs.iter().filter(|it| !it.calls.is_empty()).map(|it| it.from.as_str()).collect(),
        }
    }

    fn has_agent(&self, name: &str) -> bool {
        self.pipeline.as_ref().map_or_else(|| self.agents().contains(&name), |it| it.agent(name).is_ok())
    }

    fn live_agents(&self, given: &[String]) -> Vec<String> {
        let named = names(given, |name| self.has_agent(name));
        let is_all = named.iter().any(|name| name == ALL_AGENTS) && !self.has_agent(ALL_AGENTS);
        let own = self.agents().into_iter().map(String::from).filter(|name| is_all || named.contains(name));
        self.pipeline.as_ref().map_or_else(|| own.collect(), |pipeline| live_agents(given, pipeline))
    }
}

/// The values of `--live`, of which each is a name or a list of them.
pub fn names(given: &[String], is_a_name: impl Fn(&str) -> bool) -> Vec<String> {
    let each =
        given.iter().flat_map(|names| if is_a_name(names) { vec![&**names] } else { names.split(',').collect() });
    each.map(|name| name.trim().to_owned()).collect()
}

/// Those that `--live` names and the pipeline has.
pub fn live_agents(given: &[String], pipeline: &Pipeline) -> Vec<String> {
    let named = names(given, |name| pipeline.agent(name).is_ok());
    let is_all = named.iter().any(|name| name == ALL_AGENTS) && pipeline.agent(ALL_AGENTS).is_err();
    let live = pipeline.all_agents().filter(|agent| is_all && agent.makes_calls() || named.contains(&agent.name));
    live.map(|agent| agent.name.clone()).collect()
}

fn require_agents(given: &[String], all: &[&Recording]) -> Result<()> {
    let is_a_name = |name: &str| name == ALL_AGENTS || all.iter().any(|it| it.has_agent(name));
    let Some((wrong, first)) = names(given, is_a_name).into_iter().find(|name| !is_a_name(name)).zip(all.first())
    else {
        return Ok(());
    };
    let mut seen = HashSet::new();
    let hint =
        text::suggest(&wrong, all.iter().flat_map(|it| it.agents()).chain([ALL_AGENTS]).filter(|it| seen.insert(*it)));
    let unknown = first.pipeline.as_ref().and_then(|pipeline| pipeline.agent(&wrong).err());
    Err(unknown.unwrap_or_else(|| Error::new(format!("the run has no agent named `{wrong}`"))).hint(hint))
}

pub fn run(args: &args::Replay) -> Result<Exit> {
    if args.file.is_dir() {
        return run_folder(args);
    }
    let recording = Recording::read(args, &args.file)?;
    require_agents(&args.live, &[&recording])?;
    let replayed = replay(args, &args.file, &recording)?;
    output::answer(args.json, || &replayed.document, || replayed.text.clone());
    Ok(replayed.exit)
}

fn run_folder(args: &args::Replay) -> Result<Exit> {
    if args.session.is_some() {
        return Err(Error::new("--session names one file, and a folder has several runs").hint("Leave it out."));
    }
    let all = Vec::from_iter(
        fixture_files::find(std::slice::from_ref(&args.file))?
            .into_iter()
            .map(|file| (Recording::read(args, &file), file)),
    );
    require_agents(&args.live, &Vec::from_iter(all.iter().filter_map(|(read, _)| read.as_ref().ok())))?;
    let head = ["fixture", "drifted", "first change", "expectations", "result", "session"];
    let (mut rows, mut documents, mut exits) =
        (vec![head.map(|it| (TextStyle::Heading, it.to_owned())).to_vec()], Vec::new(), Vec::new());
    for (read, file) in all {
        output::progress(&file.display().to_string());
        let replayed = read.and_then(|recording| replay(args, &file, &recording)).unwrap_or_else(|error| Replayed {
            document: json!({"status": Status::Failed, "error": error.to_string()}),
            text: String::new(),
            cells: ["", "", "", "error", ""].map(String::from),
            exit: Exit::after(&error),
            is_interrupted: false,
        });
        let name = file.display().to_string();
        rows.push(
            [name.clone()]
                .into_iter()
                .chain(replayed.cells)
                .map(|cell| (TextStyle::Plain, if cell.is_empty() { "-".into() } else { cell }))
                .collect(),
        );
        documents.push(crate::base::json::merged(&json!({"fixture": name}), replayed.document));
        exits.push(replayed.exit);
        if replayed.is_interrupted {
            break;
        }
    }
    let mut table = Report::default();
    table.table(&rows);
    output::answer(args.json, || json!({"fixtures": documents}), || table.text());
    let worst = [Exit::BadInput, Exit::Failed, Exit::Waiting].into_iter().find(|exit| exits.contains(exit));
    Ok(worst.unwrap_or(Exit::Done))
}

struct Replayed {
    /// `null` unless it is asked for.
    document: Value,
    text: String,
    /// Of its row in a table.
    cells: [String; 5],
    exit: Exit,
    is_interrupted: bool,
}

fn replay(args: &args::Replay, file: &Path, recording: &Recording) -> Result<Replayed> {
    let (Recording { fixture, pipeline }, agents) = (recording, recording.live_agents(&args.live));
    // What is paid for is kept.
    let own_path = || {
        (!agents.is_empty())
            .then(|| catalog::new_path(pipeline.as_ref().map_or(&fixture.name, |it| &it.name)))
            .transpose()
    };
    let path: Option<PathBuf> = args.session.clone().map_or_else(own_path, |path| Ok(Some(path)))?;
    let (path, watcher) = (path.filter(|_| pipeline.is_some() || !agents.is_empty()), run::narrator());
    let mut is_interrupted = false;
    let mut replay = run::until_interrupted(async |stop| {
        let stop = async {
            stop.await;
            is_interrupted = true;
        };
        let Some(pipeline) = pipeline else {
            let (model, session) = (args.model.as_deref(), path.as_deref());
            return ReplayWithoutTheApp { fixture, live: agents, model, session, watcher }.run(stop).await;
        };
        // An edit that was made again would hide how the live agent has drifted.
        let (moves_edits, live) = (false, Live { agents, ..Live::default() });
        let (log, model) = (path.clone().map(Log::new).transpose()?, args.model.clone());
        ReplayPlan { fixture, pipeline, live, moves_edits, model, log, watcher }.run(stop).await
    })?;
    if replay.live_calls > 0 && !is_interrupted {
        let asking =
            runner::expect::ask_the_judge(&mut replay.expectations, fixture, &replay.run, args.judge.model.as_deref());
        match crate::base::runtime()?.block_on(asking) {
            Ok(spent) => output::remarks((spent.calls > 0).then(|| format!("judge: {}", spent.summary()))),
            Err(error) => replay.failure = replay.failure.or(Some(error)),
        }
    }

    let Replay { old, run, missing, failure, expectations, counterparts, .. } = &replay;
    let not_repeated = inspect::lost_work(old, run, counterparts);
    let diff = Diff::of_lines(
        DiffSide::of(Some(file), old, old.branch()),
        DiffSide::of(Some(Path::new("the replay")), run, run.branch()),
    );
    let missing = missing.as_ref().map(|slot| {
        Error::new(format!("no reply is recorded for attempt {} of {}", slot.attempt, slot.agent))
            .hint(format!("Add --live {}.", files::quoted(Path::new(&slot.agent))))
    });
    let error = missing.or(failure.clone()).or(run.error());
    let met = expectations.iter().filter(|expectation| expectation.is_met()).count();
    let mut document = Value::Null;
    if args.json {
        document = serde_json::to_value(json_report::document(run, path.as_deref().unwrap_or(file)))?;
        if let Some(error) = &error {
            (document["status"], document["error"]) = (json!(Status::Failed), error.to_string().into());
        }
        document["diff"] = json_report::diff(&diff);
        document["expect"] = expectations.iter().map(json_report::expectation).collect();
        document["not_applied"] = json!(not_repeated);
    }
    if replay.live_calls > 0 {
        let live = run.calls.values().map(AsRef::as_ref).filter(|call| call.reply.source == ReplySource::Live);
        output::progress(&format!("live: {}", Totals::of(live).summary()));
    } else if !args.live.is_empty() {
        output::progress("No model was called: the run does not get to a live agent.");
    }
    path.iter().for_each(|path| output::progress(&format!("session: {}", path.display())));
    error.iter().for_each(output::error);
    let text = summary(&replay, &not_repeated).into_iter().chain([diff.report().text()]).collect::<Vec<_>>().join("\n");
    let drifted = Vec::from_iter(diff.pairs.iter().filter(|pair| pair.differs()));
    let first = drifted.first().map(|pair| {
        let parts = pair.changes.iter().filter(|change| change.part != "output" || pair.changes.len() == 1);
        let parts =
            text::join(parts.map(|change| format!("{} {}", change.part, change.field).trim_end().to_owned()), ", ");
        format!(
            "{}: {}",
            pair.agent,
            if parts.is_empty() { "in one run only".into() } else { text::excerpt(&parts, 40) }
        )
    });
    let cells = [
        format!("{} of {}", drifted.len(), diff.pairs.len()),
        first.unwrap_or_default(),
        if expectations.is_empty() { String::new() } else { format!("{met} of {} met", expectations.len()) },
        if error.is_some() { Status::Failed } else { run.status() }.words().into(),
        path.as_deref().map(|path| path.display().to_string()).unwrap_or_default(),
    ];
    let exit = if met < expectations.len() || error.is_some() { Exit::Failed } else { run.status().into() };
    Ok(Replayed { document, text, cells, exit, is_interrupted })
}

fn summary(replay: &Replay, not_repeated: &[String]) -> Vec<String> {
    let stale = replay.run.calls.values().filter(|call| call.stale).count();
    let mut lines: Vec<String> = replay.expectations.iter().map(|expectation| expectation.words()).collect();
    for what in not_repeated {
        lines.push(format!("! not applied: {what}, since this run does not have that payload"));
    }
    lines.extend((stale > 0).then(|| format!("! {}: recorded for another prompt", text::count(stale, "stale reply"))));
    lines.extend((replay.run.status() == Status::NeedsReview).then(|| "! the run is held for review".into()));
    lines.extend(replay.run.stop().map(|why| format!("! stopped {why}")));
    lines.extend((!replay.run.driver().follows_a_pipeline()).then(|| {
        match replay.live_calls {
            0 => "Without the app and with no live agent, this checks only the stored replies.".into(),
            _ => {
                "The stored requests were sent without the app. This checks the model, and not the app's code or tools."
                    .into()
            }
        }
    }));
    lines.extend((!lines.is_empty()).then(String::new));
    lines
}
