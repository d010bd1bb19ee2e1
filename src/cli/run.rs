//! `run` and `resume`.

use std::path::Path;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use serde_json::{Value, json};

use super::args::{BreakpointArgs, NewRun, ResumeArgs};
use super::{Exit, check, json_report, output, report};
use crate::base::{Error, Result, files, signals};
use crate::engine::{Amendment, Breakpoint};
use crate::handoff::{Form, PayloadFile, Written};
use crate::ops::{Pace, Update, Watcher, Work};
use crate::pipeline::{Budget, Origin, Pipeline};
use crate::runner::{self, Launch, Revision, Runner};
use crate::session::Status;

/// What `--payload` and `--result` make of a tool call.
pub fn read_amendments(arguments: Option<&Path>, result: Option<&Path>) -> Result<Vec<Amendment>> {
    if let Some(path) = result {
        return Ok(vec![Amendment::Result(files::read_text(path, files::TYPED_LIMIT)?.trim_end_matches('\n').into())]);
    }
    let arguments = arguments.map(files::read_json).transpose()?.map(|it| Amendment::Arguments(it.to_string()));
    Ok(arguments.into_iter().chain([Amendment::Approve]).collect())
}

/// What `--payload` gives as the payload of `sender`.
pub fn read_payload(path: &Path, form: &Form) -> Result<Value> {
    let Written { payload, left_out } = PayloadFile::read(path)?.parse(form)?;
    output::warnings(left_out);
    Ok(payload)
}

fn breakpoints(breaks: &BreakpointArgs, pipeline: &Pipeline) -> Result<Vec<Breakpoint>> {
    breaks.specs.iter().map(|spec| Breakpoint::parse(spec, Some(pipeline))).collect()
}

pub fn start(new: &NewRun) -> Result<Runner> {
    let pipeline = Arc::new(Pipeline::load(&Origin::named(&new.pipeline)?)?);
    let breakpoints = breakpoints(&new.breaks, &pipeline)?;
    let supplied = |(receiver, path): (&String, &Path)| {
        Ok::<_, Error>((receiver.clone(), read_payload(path, &Form::of(&pipeline.played_sender(receiver)?.contract))?))
    };
    let from = new.from.as_ref().zip(new.payload.as_deref()).map(supplied).transpose()?;
    let mut runner = Runner::start(Launch {
        pipeline,
        inputs: new.inputs.clone(),
        model: new.calls.model.clone(),
        budget: new.calls.budget(),
        session: new.session.clone(),
        title: new.naming.name.clone(),
        memory: new.store.memory.clone(),
        from,
    })?;
    runner.breakpoints = breakpoints;
    Ok(runner)
}

/// Opens a session for writing, and says so if its last write was torn.
pub fn open(path: &Path) -> Result<Runner> {
    Runner::open(path).inspect(|runner| output::remarks(&runner.notice))
}

/// `moved` is a pipeline file to reload in place of the run's own.
pub fn reopen(path: &Path, again: &ResumeArgs, reload: bool, moved: Option<&Path>) -> Result<Runner> {
    let moved = moved.map(|file| Pipeline::load(&Origin::named(file)?)).transpose()?;
    let mut runner = Runner::open_with(path, moved.as_ref())?;
    let idle = set_up(&mut runner, again, again.store.memory.as_deref(), reload, moved)?;
    output::remarks(idle);
    Ok(runner)
}

/// Gives a stored run what the command line says, and gives what a reload changes to no effect.
pub fn set_up(
    runner: &mut Runner,
    ResumeArgs { calls, breaks, on, .. }: &ResumeArgs,
    memory: Option<&str>,
    reload: bool,
    moved: Option<Pipeline>,
) -> Result<Vec<String>> {
    memory.map(|address| runner.attach(address)).transpose()?;
    on.branch.map(|branch| runner.select(branch)).transpose()?;
    let mut idle = Vec::new();
    if reload || moved.is_some() {
        let (old, new) = (runner.pipeline()?, Arc::new(moved.map_or_else(|| runner.run().pipeline_today(), Ok)?));
        idle = runner::idle_changes(runner.run(), &old, &new, None);
        runner.revise(Revision { pipeline: Some(new), model: None })?;
    }
    if !breaks.specs.is_empty() {
        runner.breakpoints = breakpoints(breaks, &*runner.pipeline()?)?;
    }
    calls.model.as_deref().map(|model| runner.use_model(model)).transpose()?;
    if calls.budget() != Budget::default() {
        runner.set_budget(calls.budget())?;
    }
    Ok(idle)
}

/// A branch keeps its version of the pipeline, which surprises anyone who has just edited the file.
pub fn point_out_changes(runner: &Runner) -> Result<()> {
    output::remarks(runner.run().left_store());
    let kept = runner.pipeline()?;
    let today = runner.run().pipeline_file().map(|_| runner.run().pipeline_today().ok());
    if let Some(today) = today.filter(|it| it.as_ref().is_none_or(|today| !today.source.says_the_same(&kept.source))) {
        let name = today.as_ref().unwrap_or(&kept).source.changed_file(&kept.source);
        output::progress(&format!(
            "{name} has changed on disk. This branch keeps its own version; --reload uses yours."
        ));
    }
    Ok(())
}

/// A new run has just read its pipeline and checked its models. A stored one may have outlived either.
pub fn resume(runner: Runner, as_json: bool) -> Result<Exit> {
    output::remarks(&runner.notice);
    point_out_changes(&runner)?;
    runner.require_ready()?;
    headless(runner, as_json)
}

/// Prints each call and handoff as it happens.
pub fn narrator() -> Watcher {
    Arc::new(|update| match update {
        Update::Logged(events) => events.iter().flat_map(report::progress).for_each(|line| output::progress(&line)),
        Update::Calling { slot, work, wait } => {
            work.notes().iter().for_each(|note| output::progress(&format!("! {note}")));
            let doing = match &work {
                Work::Ask { model, .. } if !wait.is_zero() => {
                    format!("waits {:.1} s, then asks {model}", wait.as_secs_f64())
                }
                _ => work.words(),
            };
            output::progress(&format!("… {} {doing}", slot.agent));
        }
        Update::Notice(notice) | Update::Moved { notice, .. } | Update::Reviewed { notice, .. } => {
            output::progress(&notice)
        }
        Update::Streamed { .. } | Update::Pipeline(_) => {}
    })
}

/// Runs `work`, and hands it what completes at Ctrl-C or another request to stop.
pub fn until_interrupted<T>(work: impl AsyncFnOnce(LocalBoxFuture<'_, ()>) -> Result<T>) -> Result<T> {
    crate::base::runtime()?.block_on(async { work(signals::Signals::new()?.next().map(drop).boxed_local()).await })
}

pub fn headless(mut runner: Runner, as_json: bool) -> Result<Exit> {
    runner.listen();
    runner.flush()?;
    output::progress(&format!("session: {}", runner.path()?.display()));
    if runner.run().replies().is_recording() {
        output::progress("No model is given, so the replies are recorded. For live ones, add --model PROVIDER/NAME.");
    }
    for (handoff, _) in runner.run().open_handoffs() {
        output::progress(&report::verdict(handoff).join("\n"));
    }
    runner.watch(narrator());
    let hit = until_interrupted(async |stop| runner.advance(Pace::Continue, stop).await)?;

    let (run, path) = (runner.run(), runner.path()?);
    if as_json {
        let mut document = json_report::document(run, path);
        if let Some(hit) = &hit {
            document.fields["breakpoint"] = json!({"handoff": hit.handoff, "on": hit.spec, "error": hit.error});
        }
        output::document(&document);
    } else if let Some(payload) = run.output() {
        output::result(&report::payload(&payload));
    }
    if !run.calls.is_empty() {
        output::progress(&run.total.summary());
    }
    if !as_json && hit.is_none() {
        check::point_out_findings(run, path);
    }
    if let Some(error) = run.error() {
        output::error(&error);
    }
    if let Some(hit) = hit {
        output::progress(&format!("{}. Breakpoints last for one command.", hit.words()));
        let file = files::quoted(path);
        output::remarks(hit.finding.map(|it| {
            format!("Usual cure: {}\n`baton check {file}` has the evidence, and `resume --reload` takes a changed pipeline.", it.cure)
        }));
    }
    if run.status() != Status::Finished {
        output::remarks(report::next_steps(run, path));
    }
    Ok(run.status().into())
}
