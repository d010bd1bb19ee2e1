//! `review`: what waits for a person, and their decisions. It calls no model.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::args::{Review, Target};
use super::{Exit, json_report, output, report, run};
use crate::base::{Error, Result, files, text};
use crate::engine::{self, Choice, Engine};
use crate::handoff::Verdict;
use crate::inspect;
use crate::runner::{self, Runner, Waiting};
use crate::session::{Action, HandoffId, catalog};

pub fn run(command: Option<&Review>) -> Result<Exit> {
    match command {
        None => list(&[], false),
        Some(Review::List { sessions, json }) => list(sessions, *json),
        Some(Review::Approve { target, payload, force, store }) => {
            approve(target, payload.as_deref(), *force, store.memory.as_deref())
        }
        Some(Review::Answer { session, id, text }) => {
            let mut runner = Runner::open(session)?;
            runner.answer(*id, text)?;
            output::result(&format!("{id} is answered."));
            report::next_steps(runner.run(), runner.path()?).iter().for_each(|line| output::progress(line));
            Ok(Exit::Done)
        }
        Some(Review::Abort(target)) => {
            open(target)?.decide(Choice { handoff: target.id, action: Action::Abort, note: target.note.clone() })?;
            output::result(&format!("{} is aborted.", target.id));
            Ok(Exit::Done)
        }
    }
}

fn list(named: &[PathBuf], as_json: bool) -> Result<Exit> {
    let paths =
        if named.is_empty() { catalog::all()?.into_iter().map(|(_, path)| path).collect() } else { named.to_vec() };
    let (mut lines, mut entries) = (Vec::new(), Vec::new());
    for path in &paths {
        let waiting = match Waiting::in_session(path) {
            Ok(waiting) => waiting,
            Err(error) if named.is_empty() => {
                output::progress(&format!("skipped: {}", error.cause));
                continue;
            }
            Err(error) => return Err(error),
        };
        for Waiting { handoff, standing, pipeline, .. } in &waiting {
            let note = standing.review_note();
            lines.push(format!("{} {}  {pipeline}  {}", files::quoted(path), handoff.id, handoff.route()));
            lines.extend(
                note.map(|note| format!("    {}: {note}", if handoff.is_question() { "question" } else { "note" })),
            );
            if !handoff.is_question() {
                lines.extend(report::objections(handoff));
                lines.push(format!(
                    "    payload: {}",
                    text::excerpt(handoff.payload.as_deref().unwrap_or("none could be read"), 100)
                ));
            }
            entries.push(json!({
                "session": path.to_string_lossy(), "id": handoff.id, "pipeline": pipeline, "from": handoff.slot.agent,
                "to": handoff.to, "note": note, "verdict": handoff.verdict,
                "checks": json_report::checks(&handoff.checks),
            }));
        }
    }
    if as_json {
        output::document(&entries.into());
    } else if lines.is_empty() {
        output::progress("Nothing waits for review.");
    } else {
        output::result(&lines.join("\n"));
    }
    Ok(Exit::Done)
}

/// Opens the session, if the handoff in it can still be decided.
fn open(target: &Target) -> Result<Runner> {
    let runner = Runner::open(&target.session)?;
    runner.notice.iter().for_each(|notice| output::progress(notice));
    runner.pipeline()?;
    engine::allows(runner.run(), target.id, Action::Review).map_err(|error| {
        match runner.run().branch().open.first() {
            _ if let Some(other) =
                runner.run().branches().iter().find(|it| it.held().any(|(id, _)| id == target.id)) =>
            {
                error
                    .hint(format!("It waits on {0}. `baton resume --branch {0}` makes that the current one.", other.id))
            }
            Some(open) => error.hint(format!("The handoff that waits is {open}.")),
            None => error.hint("No handoff in this session waits for a decision."),
        }
    })?;
    Ok(runner)
}

fn approve(target: &Target, payload: Option<&Path>, force: bool, memory: Option<&str>) -> Result<Exit> {
    let payload = payload.map(run::read_payload).transpose()?;
    let (mut runner, mut id) = (open(target)?, target.id);
    let Some(old) = runner.run().handoffs.get(&id).cloned() else { return Ok(Exit::BadInput) };
    memory.map(|address| runner.attach(address)).transpose()?;
    if payload.is_none() && old.payload.is_none() {
        let hint = if old.is_question() {
            "It is a question: use `baton review answer`."
        } else {
            "Give it one with --payload FILE."
        };
        return Err(Error::new(format!("{id} has no payload to forward")).hint(hint));
    }

    // Judged first, so that a refused approval leaves the session as it was.
    let pipeline = runner.pipeline()?;
    let engine = Engine { run: runner.run(), pipeline: &pipeline };
    let edited = payload.clone().map(|payload| engine.judge_edit(&old, payload, &runner::operator())).transpose()?;
    let judged = edited.as_ref().unwrap_or(&old);
    let rejected = judged.verdict == Verdict::Fail;
    if !judged.memory.writes.is_empty() {
        runner.require_store(runner.run().branch().id)?;
    }
    if rejected && (!force || judged.onward.unknown) {
        let what = if edited.is_some() { "that payload".into() } else { id.to_string() };
        let cause = format!(
            "{what} is rejected, so nothing was approved\n{}",
            report::objections(judged).collect::<Vec<_>>().join("\n")
        );
        return Err(Error::new(cause).hint(match judged.onward.unknown {
            true => "Correct it with --payload FILE. With no route, it cannot be forced through.",
            false => "Correct it with --payload FILE, or override the failed checks with --force.",
        }));
    }
    if let Some(payload) = payload {
        runner.edit(id, payload)?;
        id = edited.as_ref().map_or(id, |edit| edit.id);
    }
    let action = if rejected { Action::Override } else { Action::Approve };
    runner.decide(Choice { handoff: id, action, note: target.note.clone() })?;
    if let Some((_, standing)) = runner.run().find(id).filter(|(_, standing)| !standing.is_forwarded()) {
        output::result(&standing.decisions.last().and_then(inspect::decision_words).unwrap_or_default());
        return Ok(runner.run().status().into());
    }
    output::result(&approved(target.id, id, rejected));
    report::next_steps(runner.run(), runner.path()?).iter().for_each(|line| output::progress(line));
    Ok(Exit::Done)
}

fn approved(asked: HandoffId, decided: HandoffId, overridden: bool) -> String {
    let edit = if asked == decided { String::new() } else { format!(", your edit of {asked},") };
    format!("{decided}{edit} is approved{}.", if overridden { " over its failed checks" } else { "" })
}
