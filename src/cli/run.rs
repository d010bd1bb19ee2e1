//! `run`, `resume` and `show`.

use std::path::Path;
use std::sync::Arc;

use futures_util::FutureExt;
use serde_json::Value;

use super::args::NewRun;
use super::{Exit, json_report, output, report};
use crate::base::{Error, Result, files, json, signals};
use crate::pipeline::{Origin, Pipeline};
use crate::runner::{self, Launch, Pace, Runner, Snapshot, Update};
use crate::session::{Replies, Status};

pub fn read_payload(path: &Path) -> Result<Value> {
    json::parse(&files::read_text(path, files::TYPED_LIMIT)?).map_err(|invalid| {
        Error::new(format!("{}:{}: this is not valid JSON: {}", path.display(), invalid.line, invalid.reason))
            .hint("Correct the file and try again.")
    })
}

pub fn launch(new: &NewRun) -> Result<Launch> {
    let pipeline = Arc::new(Pipeline::load(&Origin::named(&new.pipeline)?)?);
    let payload = new.payload.as_deref().map(read_payload).transpose()?;
    let (inputs, model, session) = (new.inputs.clone(), new.model.clone(), new.session.clone());
    Ok(Launch { pipeline, inputs, model, session, from: new.from.clone().zip(payload) })
}

pub fn reopen(path: &Path, model: Option<&str>) -> Result<Runner> {
    let mut runner = Runner::open(path)?;
    model.map(|model| runner.use_model(model)).transpose()?;
    Ok(runner)
}

pub fn headless(mut runner: Runner, as_json: bool) -> Result<Exit> {
    runner.notice.iter().for_each(|notice| output::progress(notice));
    runner.flush()?;
    let path = runner.path()?.to_owned();
    output::progress(&format!("session: {}", path.display()));
    if matches!(runner.run().replies, Replies::Recording(_)) {
        output::progress("No model is given, so the replies are recorded. For live ones, add --model PROVIDER/NAME.");
    }
    for (handoff, _) in runner.run().branch().open.iter().filter_map(|&id| runner.run().find(id)) {
        output::progress(&report::verdict(handoff).join("\n"));
    }
    runner.watch(Box::new(|update| match update {
        Update::Logged(events) => events.iter().flat_map(report::progress).for_each(|line| output::progress(&line)),
        Update::Calling { slot, model, .. } => output::progress(&format!("… {} is asking {model}", slot.agent)),
        Update::Streamed { .. } => {}
    }));
    runner::runtime()?.block_on(async {
        let mut signals = signals::Signals::new()?;
        runner.advance(Pace::Continue, signals.next().map(drop)).await
    })?;

    let run = runner.run();
    if as_json {
        output::document(&json_report::document(run, &path));
    } else if let Some(payload) = run.output() {
        output::result(&report::payload(&payload));
    }
    if let Some(error) = run.error() {
        output::error(&error);
    }
    if run.status() != Status::Finished {
        report::next_steps(run, &path).iter().for_each(|line| output::progress(line));
    }
    Ok(run.status().into())
}

pub fn show(path: &Path, as_json: bool) -> Result<Exit> {
    let Snapshot { run, notice, damage } = Snapshot::read(path)?;
    notice.iter().for_each(|notice| output::progress(notice));
    if as_json {
        output::document(&json_report::document(&run, path));
    } else {
        output::result(&report::whole(&run, path));
    }
    damage.map_or(Ok(Exit::Done), Err)
}
