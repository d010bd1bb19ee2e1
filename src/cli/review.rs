//! `review`: what waits for a person, and their decisions. It calls no model.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::json;

use super::args::{Review, Target};
use super::{Exit, json_report, output, report, run};
use crate::base::{Error, Result, files, json, text};
use crate::engine::{self, Amendment, ToolLocation};
use crate::handoff::PayloadFile;
use crate::ops::{self, Drive, Held, Reviewed, Update, Waiting};
use crate::session::{Action, CallId, FileKind, Item, catalog};

pub fn run(command: Option<&Review>) -> Result<Exit> {
    match command {
        None => list(&[], false),
        Some(Review::List { sessions, json }) => list(sessions, *json),
        Some(Review::Approve { target: Target { session, id, note }, payload, result, force, store }) => match *id {
            Item::Tool(id) if *force => {
                Err(Error::new(format!("{id} is a tool call, and has no checks to override"))
                    .hint("Leave out --force."))
            }
            Item::Tool(id) => amend(session, id, run::read_amendments(payload.as_deref(), result.as_deref())?, note),
            Item::Handoff(id) if result.is_some() => {
                Err(Error::new(format!("{id} is a handoff, and has no result"))
                    .hint("Replace its payload with --payload."))
            }
            Item::Handoff(id) => {
                let action = if *force { Action::Override } else { Action::Approve };
                let payload = payload.as_deref().map(PayloadFile::read).transpose()?;
                decide(
                    session,
                    ops::Review { payload, ..ops::Review::new(id, action, note.clone()) },
                    store.memory.as_deref(),
                )
            }
        },
        Some(Review::Deny { session, id, note }) => amend(session, *id, vec![Amendment::Deny], note),
        Some(Review::Answer { session, id, text }) => {
            let mut runner = run::open(session)?;
            runner.answer(*id, text, &ops::operator())?;
            output::result(&format!("{id} is answered."));
            output::remarks(report::next_steps(runner.run(), runner.path()?));
            Ok(Exit::Done)
        }
        Some(Review::Abort(Target { session, id: Item::Handoff(id), note })) => {
            decide(session, ops::Review::new(*id, Action::Abort, note.clone()), None)
        }
        Some(Review::Abort(Target { id, .. })) => {
            Err(Error::new(format!("{id} is a tool call, not a handoff")).hint("`baton review deny` refuses it."))
        }
    }
}

fn decide(session: &Path, review: ops::Review, memory: Option<&str>) -> Result<Exit> {
    if memory.is_some() && matches!(FileKind::of(session)?, FileKind::Session(it) if !it.follows_a_pipeline()) {
        return Err(Error::new("this run has no pipeline, and so no memory store").hint("Leave out --memory."));
    }
    let open = || {
        let mut runner = run::open(session)?;
        memory.map(|address| runner.attach(address)).transpose()?;
        runner.watch(Arc::new(|update| {
            if let Update::Notice(notice) | Update::Moved { notice, .. } = update {
                output::progress(&notice);
            }
        }));
        Ok(runner)
    };
    let goes_on = review.action.forwards();
    let (Reviewed { message, is_overruled, awaits_judges }, runner) = ops::submit(session, review, open)?;
    output::result(&message);
    match runner {
        Some(runner) if is_overruled => return Ok(runner.run().status().into()),
        Some(runner) if goes_on => {
            output::remarks(
                awaits_judges.then_some("It goes on only if its judged checks pass, which `resume` asks first."),
            );
            output::remarks(report::next_steps(runner.run(), runner.path()?));
        }
        _ => {}
    }
    Ok(Exit::Done)
}

fn amend(session: &Path, id: CallId, amendments: Vec<Amendment>, note: &Option<String>) -> Result<Exit> {
    let mut runner = run::open(session)?;
    let done = match (engine::find_tool(runner.run(), id)?.1, amendments.last()) {
        (ToolLocation::InHandoff(handoff), _) => {
            let cause = format!("{id} has its result, and is part of {}", handoff.id);
            return Err(Error::new(cause).hint("`baton fork` goes back to it."));
        }
        (_, Some(Amendment::Result(_))) => "has your result",
        (ToolLocation::InAttempt(_), _) => {
            return Err(Error::new(format!("{id} has its result already")).hint("--result replaces that."));
        }
        (_, Some(Amendment::Deny)) => "is denied",
        _ => "is approved",
    };
    runner.amend(id, amendments, note.clone(), None)?;
    output::result(&format!("{id} {done}."));
    output::remarks(report::next_steps(runner.run(), runner.path()?));
    Ok(Exit::Done)
}

fn list(named: &[PathBuf], as_json: bool) -> Result<Exit> {
    let paths =
        if named.is_empty() { catalog::all()?.into_iter().map(|(_, path)| path).collect() } else { named.to_vec() };
    let (mut lines, mut entries) = (Vec::new(), Vec::new());
    for path in &paths {
        let waiting = match Waiting::in_session(path) {
            Ok(waiting) => waiting,
            Err(error) if named.is_empty() => {
                output::progress(&format!("skipped: {}", error.message));
                continue;
            }
            Err(error) => return Err(error),
        };
        for item in &waiting {
            let (note, pipeline) = (item.note(), &item.pipeline);
            lines.push(format!("{} {}  {pipeline}  {}", files::quoted(path), item.id(), item.route()));
            lines.extend(
                note.map(|note| format!("    {}: {note}", if item.is_question() { "question" } else { "note" })),
            );
            let mut entry = json!({"session": path.to_string_lossy(), "id": item.id(), "pipeline": pipeline});
            let rest = match &item.held {
                Held::Tool { agent, call } => {
                    lines.push(format!("    arguments: {}", text::excerpt(&call.tool.arguments, 2000)));
                    json_report::held_tool(agent, call)
                }
                Held::Handoff { handoff, .. } => {
                    let payload = text::excerpt(handoff.payload.as_deref().unwrap_or("none could be read"), 100);
                    lines.extend(ops::objections(handoff));
                    lines.extend((!handoff.is_question()).then(|| format!("    payload: {payload}")));
                    json!({
                        "from": handoff.slot.agent, "to": handoff.to, "note": note, "verdict": handoff.verdict,
                        "checks": json_report::checks(&handoff.checks),
                    })
                }
            };
            json::extend(&mut entry, rest);
            entries.push(entry);
        }
    }
    if as_json {
        output::document(&entries);
    } else if lines.is_empty() {
        output::progress("Nothing waits for review.");
    } else {
        output::result(&lines.join("\n"));
    }
    Ok(Exit::Done)
}
