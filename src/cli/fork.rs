//! `fork`. For a pipeline's run, it calls no model.

use std::sync::Arc;

use super::args::Fork;
use super::{Exit, json_report, output, report, resend, run};
use crate::base::{Error, Result, files};
use crate::engine::{self, Attribution, ToolLocation};
use crate::handoff::Form;
use crate::ops::{now, operator};
use crate::runner::{self, Redo, Revision};
use crate::session::{CallId, HandoffId, Item, Run};

pub fn run(fork: &Fork) -> Result<Exit> {
    if let Some(resender) = resend::open(&fork.session, fork.pick.run.as_deref())? {
        return resend::fork(resender, fork);
    } else if fork.request.is_some() {
        return Err(Error::new("a pipeline writes its own requests, so --request is for an app's run or an import")
            .hint("Change the prompt in the pipeline, and fork with --reload."));
    }
    let mut runner = run::open(&fork.session)?;
    let id = match fork.id {
        Item::Handoff(id) if fork.result.is_none() => id,
        Item::Tool(call) if !fork.retry && !fork.after => handoff_of(runner.run(), call)?,
        id => {
            return Err(Error::new(format!("that flag does not apply to {id}"))
                .hint("--result is for a tool call, and --retry and --after for a handoff."));
        }
    };
    let parent = runner.run().locate(id)?.1;
    let (old, waiting) = (runner.pipeline().and(runner.run().pipeline(parent.setup.version))?, parent.clone());
    let pipeline = fork.reload.then(|| runner.run().pipeline_today().map(Arc::new)).transpose()?;
    let (revision, note) = (Revision { pipeline, model: fork.model.clone() }, fork.note.clone());
    match (fork.id, &fork.payload) {
        (Item::Tool(call), arguments) => runner.amend_as(
            call,
            run::read_amendments(arguments.as_deref(), fork.result.as_deref())?,
            Attribution { by: operator(), at: now(), note },
            Some(revision),
        ),
        (_, Some(path)) => {
            let sender = revision.pipeline.as_deref().unwrap_or(&old).agent(&runner.run().locate(id)?.0.slot.agent)?;
            let payload = run::read_payload(path, &Form::of(&sender.contract))?;
            runner.fork(id, Redo::Edit(payload), revision)
        }
        (_, None) if fork.after => runner.fork(id, Redo::After, revision),
        (_, None) if fork.retry => runner.fork(id, Redo::Retry(note), revision),
        (_, None) => runner.fork(id, Redo::Rerun(note), revision),
    }?;

    let (run, path) = (runner.run(), runner.path()?);
    let branch = run.branch();
    if fork.json {
        output::document(&json_report::document(run, path));
    } else if let Item::Tool(call) = fork.id {
        let how = if fork.result.is_some() { "with your result" } else { "which will be run again" };
        output::result(&format!("{} starts in {id} at {call}, {how}. The calls before it are kept.", branch.id));
    } else if fork.after {
        let setup = run.setup_words(&branch.setup, &*runner.pipeline()?);
        output::result(&format!("{} keeps {id}, and all after it will be run again ({setup}).", branch.id));
    } else if let Some(edit) = run.first_on(branch) {
        output::result(&format!("{} starts with your edit:\n{}", branch.id, report::verdict(edit).join("\n")));
    } else {
        let (agent, setup) = (&run.locate(id)?.0.slot.agent, run.setup_words(&branch.setup, &*runner.pipeline()?));
        output::result(&format!("{} starts at {id}: {agent} will be asked again ({setup}).", branch.id));
    }
    output::remarks(runner::idle_changes(run, &old, &*runner.pipeline()?, Some(id)));
    for (held, _) in waiting.held().filter(|(held, _)| branch.standing(*held).is_none()) {
        output::progress(&format!(
            "{held} still waits for review on {}, and does not hold the new branch.",
            waiting.id
        ));
    }
    run::point_out_changes(&runner)?;
    if run.replies().is_recording() {
        output::progress(
            "The replies are recorded, and cannot react to a change. For live ones, add --model PROVIDER/NAME.",
        );
    }
    output::progress(&format!("To go on:\n  baton resume {}", files::quoted(path)));
    Ok(Exit::Done)
}

fn handoff_of(run: &Run, call: CallId) -> Result<HandoffId> {
    match engine::find_tool(run, call)?.1 {
        ToolLocation::InHandoff(handoff) => Ok(handoff.id),
        _ => Err(Error::new(format!("{call} is not part of a handoff yet, so there is nothing to fork"))
            .hint("`baton review approve` decides it, or changes it.")),
    }
}
