//! `run`, `resume` and `show`.

use std::path::Path;
use std::sync::Arc;

use futures_util::FutureExt;
use serde_json::Value;

use super::args::{Calls, NewRun};
use super::{Exit, json_report, output, report};
use crate::base::{Error, Result, files, json, signals, text};
use crate::pipeline::{Budget, Origin, Pipeline};
use crate::provider;
use crate::runner::{self, Launch, Pace, Runner, Snapshot, Update};
use crate::session::{Replies, Status};

pub fn read_payload(path: &Path) -> Result<Value> {
    json::parse(&files::read_text(path, files::TYPED_LIMIT)?).map_err(|invalid| {
        Error::new(format!("{}:{}: this is not valid JSON: {}", path.display(), invalid.line, invalid.reason))
            .hint("Correct the file and try again.")
    })
}

/// `@FILE` is that file's text, less its last line ends, and `@@` stands for a leading `@`.
fn read_input((name, value): &(String, String)) -> Result<(String, String)> {
    let text = match value.strip_prefix('@') {
        Some(path) if !path.starts_with('@') => {
            let text = files::read_text(Path::new(path), files::TYPED_LIMIT);
            let text = text
                .map_err(|error| Error::new(format!("{error} For text that starts with @, write {name}=@{value}")))?;
            text.trim_end_matches('\n').to_owned()
        }
        escaped => escaped.unwrap_or(value).to_owned(),
    };
    Ok((name.clone(), text))
}

pub fn launch(new: &NewRun) -> Result<Launch> {
    Ok(Launch {
        pipeline: Arc::new(Pipeline::load(&Origin::named(&new.pipeline)?)?),
        inputs: new.inputs.iter().map(read_input).collect::<Result<_>>()?,
        model: new.calls.model.clone(),
        budget: new.calls.budget(),
        session: new.session.clone(),
        from: new.from.clone().zip(new.payload.as_deref().map(read_payload).transpose()?),
    })
}

pub fn reopen(path: &Path, calls: &Calls) -> Result<Runner> {
    let mut runner = Runner::open(path)?;
    calls.model.as_deref().map(|model| runner.use_model(model)).transpose()?;
    if calls.budget() != Budget::default() {
        runner.set_budget(calls.budget())?;
    }
    Ok(runner)
}

/// A new run has just read its pipeline and checked its models. A stored one may have outlived either.
pub fn resume(runner: Runner, as_json: bool) -> Result<Exit> {
    runner.notice.iter().for_each(|notice| output::progress(notice));
    runner.pipeline()?.source.outdated().iter().for_each(|notice| output::progress(notice));
    runner.preflight()?;
    headless(runner, as_json)
}

pub fn headless(mut runner: Runner, as_json: bool) -> Result<Exit> {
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
        Update::Calling { slot, model, notes, wait, .. } => {
            notes.iter().for_each(|note| output::progress(&format!("! {note}")));
            let when = if wait.is_zero() {
                "is asking".into()
            } else {
                format!("waits {:.1} s, then asks", wait.as_secs_f64())
            };
            output::progress(&format!("… {} {when} {model}", slot.agent));
        }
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
    if run.total.calls > 0 {
        output::progress(&run.total.summary());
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

pub fn show_request(path: &Path, id: &str, as_curl: bool) -> Result<Exit> {
    let run = Snapshot::read(path)?.run;
    let of_handoff = || run.handoffs.get(&id.parse().ok()?)?.answer.as_ref();
    let call = id.parse().ok().and_then(|id| run.calls.get(&id)).or_else(of_handoff).ok_or_else(|| {
        Error::new(format!("{} has no call for `{id}`", path.display()))
            .hint(format!("It has {}, which `baton show` lists.", text::count(run.calls.len(), "call")))
    })?;
    output::result(&if as_curl { provider::curl(call)? } else { json::safe_line(&provider::request_body(call)?) });
    Ok(Exit::Done)
}
