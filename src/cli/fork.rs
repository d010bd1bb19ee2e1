//! `fork`. It calls no model.

use std::sync::Arc;

use super::args::Fork;
use super::{Exit, json_report, output, report, run};
use crate::base::{Result, files};
use crate::runner::{self, Redo, Revision, Runner};

pub fn run(fork: &Fork) -> Result<Exit> {
    let redo = match &fork.payload {
        Some(path) => Redo::Edit(run::read_payload(path)?),
        None if fork.retry => Redo::Retry(fork.note.clone()),
        None => Redo::Rerun(fork.note.clone()),
    };
    let mut runner = Runner::open(&fork.session)?;
    runner.notice.iter().for_each(|notice| output::progress(notice));
    let parent = runner.run().locate(fork.id)?.1;
    let (old, waiting) = (runner.pipeline().and(runner.run().pipeline(parent.setup.version))?, parent.clone());
    let pipeline = fork.reload.then(|| runner.run().pipeline_today().map(Arc::new)).transpose()?;
    runner.fork(fork.id, redo, Revision { pipeline, model: fork.model.clone() })?;

    let (run, path, id) = (runner.run(), runner.path()?, fork.id);
    let branch = run.branch();
    if fork.json {
        output::document(&json_report::document(run, path));
    } else if let Some(edit) = run.first_on(branch) {
        output::result(&format!("{} starts with your edit:\n{}", branch.id, report::verdict(edit).join("\n")));
    } else {
        let (agent, setup) = (&run.locate(id)?.0.slot.agent, run.setup_words(&branch.setup, &*runner.pipeline()?));
        output::result(&format!("{} starts at {id}: {agent} will be asked again ({setup}).", branch.id));
    }
    runner::idle_changes(run, &old, &*runner.pipeline()?, Some(id)).iter().for_each(|line| output::progress(line));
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
