//! `review`: what waits for a person, and their decisions. It calls no model.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::json;

use super::args::{Review, Target};
use super::{Exit, json_report, output, report, run};
use crate::base::{Error, Result, files, json, text};
use crate::engine::{self, Amendment, Choice, Engine, Whereabouts};
use crate::handoff::Verdict;
use crate::inspect;
use crate::proxy::{self, Order};
use crate::runner::{self, Held, Runner, Update, Waiting};
use crate::session::{self, Action, CallId, Exact, HandoffId, Item, catalog};

pub fn run(command: Option<&Review>) -> Result<Exit> {
    if let Some((session, order)) = command.map(order_for_a_proxy).transpose()?.flatten() {
        output::result(&proxy::review(session, order)?);
        return Ok(Exit::Done);
    }
    match command {
        None => list(&[], false),
        Some(Review::List { sessions, json }) => list(sessions, *json),
        Some(Review::Approve { target: Target { session, id, note }, payload, result, force, store }) => match *id {
            Item::Tool(id) => amend(session, id, run::read_amendments(payload.as_deref(), result.as_deref())?, note),
            Item::Handoff(id) if result.is_some() => {
                Err(Error::new(format!("{id} is a handoff, and has no result"))
                    .hint("Replace its payload with --payload."))
            }
            Item::Handoff(id) => {
                approve(open(session, id)?, id, note, payload.as_deref(), *force, store.memory.as_deref())
            }
        },
        Some(Review::Deny { session, id, note }) => amend(session, *id, vec![Amendment::Deny], note),
        Some(Review::Answer { session, id, text }) => {
            let mut runner = run::open(session)?;
            runner.answer(*id, text)?;
            output::result(&format!("{id} is answered."));
            output::remarks(report::next_steps(runner.run(), runner.path()?));
            Ok(Exit::Done)
        }
        Some(Review::Abort(Target { session, id: Item::Handoff(id), note })) => {
            open(session, *id)?.decide(Choice { handoff: *id, action: Action::Abort, note: note.clone() })?;
            output::result(&format!("{id} is aborted."));
            Ok(Exit::Done)
        }
        Some(Review::Abort(Target { id, .. })) => {
            Err(Error::new(format!("{id} is a tool call, not a handoff")).hint("`baton review deny` refuses it."))
        }
    }
}

/// A proxied session has no pipeline, and may have a writer at work.
fn order_for_a_proxy(command: &Review) -> Result<Option<(&Path, Order)>> {
    let (Target { session, id, note }, action, payload) = match command {
        Review::Approve { target, payload, force: true, .. } => (target, Action::Override, payload.as_deref()),
        Review::Approve { target, payload, .. } => (target, Action::Approve, payload.as_deref()),
        Review::Abort(target) => (target, Action::Abort, None),
        _ => return Ok(None),
    };
    let (&Item::Handoff(handoff), true) = (id, session::is_proxied(session)) else { return Ok(None) };
    let payload = payload.map(files::read_json).transpose()?.map(Exact);
    Ok(Some((session, Order { handoff, action, payload, note: note.clone(), by: runner::operator() })))
}

fn amend(session: &Path, id: CallId, amendments: Vec<Amendment>, note: &Option<String>) -> Result<Exit> {
    let mut runner = run::open(session)?;
    let done = match (engine::find_tool(runner.run(), id)?.1, amendments.last()) {
        (Whereabouts::InHandoff(handoff), _) => {
            let cause = format!("{id} has its result, and is part of {}", handoff.id);
            return Err(Error::new(cause).hint("`baton fork` goes back to it."));
        }
        (_, Some(Amendment::Result(_))) => "has your result",
        (Whereabouts::InAttempt(_), _) => {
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
                output::progress(&format!("skipped: {}", error.cause));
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
                    lines.extend(report::objections(handoff));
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
        output::document(&entries.into());
    } else if lines.is_empty() {
        output::progress("Nothing waits for review.");
    } else {
        output::result(&lines.join("\n"));
    }
    Ok(Exit::Done)
}

/// Opens the session, if the handoff in it can still be decided.
fn open(session: &Path, id: HandoffId) -> Result<Runner> {
    let runner = run::open(session)?;
    runner.pipeline()?;
    engine::allows(runner.run(), id, Action::Review).map_err(|error| match runner.run().branch().open.first() {
        _ if let Some(other) = runner.run().branches().iter().find(|it| it.held().any(|(held, _)| held == id)) => {
            error.hint(format!("It waits on {0}. `baton resume --branch {0}` makes that the current one.", other.id))
        }
        Some(open) => error.hint(format!("The handoff that waits is {open}.")),
        None => error.hint("No handoff in this session waits for a decision."),
    })?;
    Ok(runner)
}

fn approve(
    mut runner: Runner,
    asked: HandoffId,
    note: &Option<String>,
    payload: Option<&Path>,
    force: bool,
    memory: Option<&str>,
) -> Result<Exit> {
    let payload = payload.map(files::read_json).transpose()?;
    let mut id = asked;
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
    runner.watch(Arc::new(|update| {
        if let Update::Notice(notice) = update {
            output::progress(&notice);
        }
    }));
    let overrides = rejected || force && engine::allows(runner.run(), id, Action::Override).is_ok();
    let action = if overrides { Action::Override } else { Action::Approve };
    runner.decide(Choice { handoff: id, action, note: note.clone() }).map_err(|error| match old.mismatch() {
        Some(_) => error.hint("Restore the file, or give it a payload with --payload FILE."),
        None => error,
    })?;
    let standing = runner.run().branch().standing(id);
    let unjudged = standing.is_some_and(|standing| standing.awaits_judges().is_some());
    if let Some(standing) = standing.filter(|standing| !standing.is_forwarded() && !unjudged) {
        output::result(&standing.decisions.last().and_then(inspect::decision_words).unwrap_or_default());
        return Ok(runner.run().status().into());
    }
    output::result(&approved(asked, id, overrides));
    if unjudged {
        output::progress("It goes on only if its judged checks pass, which `resume` asks first.");
    }
    output::remarks(report::next_steps(runner.run(), runner.path()?));
    Ok(Exit::Done)
}

fn approved(asked: HandoffId, decided: HandoffId, overridden: bool) -> String {
    let edit = if asked == decided { String::new() } else { format!(", your edit of {asked},") };
    format!("{decided}{edit} is approved{}.", if overridden { " over its failed checks" } else { "" })
}
