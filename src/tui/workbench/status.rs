//! Where the run stands, in a word for the header and a sentence for the footer, with the keys to go on.

use super::app::App;
use super::edit::Drafts;
use super::resend::{self, HOW_TO_FIX};
use super::row::Row;
use super::selection::Selection;
use crate::base::text;
use crate::engine::ToolLocation;
use crate::handoff::{Check, Verdict};
use crate::ops::Work;
use crate::runner::resend::Again;
use crate::session::{CallOutcome, Driver, Due, Handoff, Hold, Origin, Standing, State, Status, ToolState};
use crate::tui::chrome;
use crate::tui::keys::Command;
use crate::tui::keys::Command::*;
use crate::tui::theme::Tone;

const BAR: usize = 20;

pub struct Situation {
    pub badge: String,
    pub tone: Tone,
    pub message: String,
    pub offers: &'static [Command],
}

fn situation(
    badge: impl Into<String>,
    tone: Tone,
    message: impl Into<String>,
    offers: &'static [Command],
) -> Situation {
    Situation { badge: badge.into(), tone, message: message.into(), offers }
}

pub fn of(here: &Selection<'_>, drafts: &Drafts) -> Situation {
    let branch = here.run.branch();
    let is_as_recorded = branch.driver != Driver::Resend && !here.comparing;
    if here.run.start.imported.is_some() && is_as_recorded {
        return situation_of_an_import(here);
    } else if let Some(app) = here.app.as_ref().filter(|_| is_as_recorded) {
        return situation_of_the_app(here, app, drafts);
    } else if let [_, _, ..] = here.in_flight[..] {
        let agents: Vec<&str> = here.in_flight.iter().map(|flight| flight.slot.agent.as_str()).collect();
        let message = format!("{} calls are in flight: {}", agents.len(), agents.join(", "));
        return situation("RUNNING", Tone::Accent, message, &[Back, Later, NextPane, Zoom]);
    } else if let Some(flight) = here.in_flight.first() {
        let agent = &flight.slot.agent;
        if let (Some(wait), Work::Ask { model, notes, .. }) = (flight.wait(), &flight.work) {
            let message = format!("{agent} asks {model} again in {:.1} s: {}", wait.as_secs_f64(), notes.join("; "));
            return situation("WAITING", Tone::Warn, message, &[Back, Request]);
        }
        let message = format!("{agent} {} ({:.1} s)", flight.work.words(), flight.started.elapsed().as_secs_f64());
        return situation("RUNNING", Tone::Accent, message, &[Back, NextPane, Zoom]);
    }
    if let Some(rates) = here.rates.as_ref().filter(|_| here.comparing) {
        let (done, planned) = (rates.ended().count(), rates.planned);
        let filled = done * BAR / planned.max(1);
        let message = format!("{}{} {done} of {planned} runs have ended", "█".repeat(filled), "░".repeat(BAR - filled));
        return situation("COMPARING", Tone::Accent, message, &[Back]);
    }
    if let Err(error) = &here.rules {
        let stands = if here.is_followed { format!("The run is {}. ", followed_status(here)) } else { String::new() };
        return situation(
            "READ-ONLY",
            Tone::Warn,
            format!("{stands}{}", chrome::sentence(&error.to_string())),
            &[Earlier, Later, NextPane, Trace, Diff, Quit],
        );
    }
    if here.can_resend() {
        return without_the_app(here, drafts);
    } else if let Some(situation) = at_a_tool(here) {
        return situation;
    }
    // Of several arms, it is the selected one that the footer speaks of.
    let ready = here.engine().map(|engine| engine.ready()).unwrap_or_default();
    let selected = here.selected_handoff().filter(|id| branch.standing(*id).is_some_and(|it| it.state == State::Open));
    let shown = ready.iter().find(|slot| here.row.clone() == Some(Row::Due((*slot).clone())));
    let due = shown.or(ready.first()).filter(|_| selected.is_none()).and_then(|slot| branch.due_for(slot));
    match (branch.aborted, due, selected.or(branch.open.first().copied()).and_then(|id| here.run.find(id))) {
        (Some(id), ..) => {
            let why = here
                .run
                .find(id)
                .and_then(|(handoff, _)| handoff.onward.abort.as_ref())
                .map(|why| format!(": {}", why.trim_end_matches('.')));
            let message =
                format!("Aborted at {id}{}. Acting on a handoff starts a new branch.", why.unwrap_or_default());
            situation(format!("ABORTED {id}"), Tone::Fail, message, &[Edit, Retry, Approve, Save, Branch, Quit])
        }
        (None, Some(due), _) => before(here, due),
        (None, None, Some((handoff, standing))) => at_open(here, drafts, handoff, standing),
        _ if let Some((_, call)) = branch.held_tools().next() => {
            let message = format!("{} waits for approval. ] selects it.", call.id);
            situation(format!("APPROVE {}", call.id), Tone::Warn, message, &[Later, Quit])
        }
        _ if here.run.status() == Status::Finished => {
            let message = "Finished. Editing or retrying a handoff now starts a new branch.";
            let offers: &[Command] = match here.run.branches().len() {
                1 => &[Save, Earlier, Edit, Trace, EditPipeline, Costs, Retry, Rerun, Quit],
                _ => &[Diff, Compare, Save, Branch, Trace, Earlier, Edit, EditPipeline, Quit],
            };
            situation("FINISHED", Tone::Pass, message, offers)
        }
        _ if let Some(error) = here.run.error() => {
            situation("FAILED", Tone::Fail, error.to_string(), &[EditPipeline, Rerun, Quit])
        }
        _ => situation("EMPTY", Tone::Muted, "Nothing has happened in this session.", &[Quit]),
    }
}

fn without_the_app(here: &Selection<'_>, drafts: &Drafts) -> Situation {
    let (run, branch) = (&here.run, here.run.branch());
    let done: &[Command] = &[Diff, Compare, Save, Edit, Rerun, Branch, Trace, Quit];
    let awaited = branch.open.first().filter(|id| Again::is_awaited(run, **id));
    match (run.status(), run.error(), run.stop()) {
        (status, error, _) if branch.forked.is_none() => {
            let (badge, tone) = if error.is_some() { ("FAILED", Tone::Fail) } else { ("RECORDED", Tone::Accent) };
            let stands = error.map_or_else(|| format!("The run is {}", status.words()), |it| it.to_string());
            let offers: &[Command] = &[Rerun, Edit, Save, Branch, Trace, Diff, Costs, Quit];
            situation(badge, tone, format!("{} {HOW_TO_FIX}", chrome::sentence(&stands)), offers)
        }
        (_, Some(error), _) => {
            situation("FAILED", Tone::Fail, error.to_string(), &[Retry, Model, Request, Edit, Branch, Quit])
        }
        (_, _, Some(why)) => situation("STOPPED", Tone::Warn, format!("Stopped {why}."), done),
        (Status::Finished, ..) => situation("FINISHED", Tone::Pass, "Finished without the app.", done),
        _ if let Some(id) = awaited => {
            let offers: &[Command] = &[Step, Continue, Edit, Model, Compare, Quit];
            match resend::target(here, *id, None) {
                Ok(target) => {
                    let warning = resend::warning_of(&target).map(|it| format!(" {it}")).unwrap_or_default();
                    situation(
                        "READY",
                        Tone::Accent,
                        format!("Space sends the request to {}.{warning}", target.endpoint.name),
                        offers,
                    )
                }
                Err(error) => situation(
                    "READY",
                    Tone::Warn,
                    format!("{} M names a model.", chrome::sentence(&error.message)),
                    &[Model, Edit, Quit],
                ),
            }
        }
        _ if let Some((handoff, standing)) = run.open_handoffs().next() => at_open(here, drafts, handoff, standing),
        _ => {
            let message = "Space asks the next call that the change reaches, and c asks them all.";
            situation("PAUSED", Tone::Accent, message, &[Step, Continue, Diff, Compare, Edit, Model, Quit])
        }
    }
}

fn followed_status(here: &Selection<'_>) -> String {
    match (here.run.status(), here.run.branch().due.first()) {
        (Status::Finished, _) => "finished".into(),
        (Status::Failed, _) => "over, and has failed".into(),
        (Status::Stopped, _) => "stopped".into(),
        (Status::NeedsReview, _) => "waiting for a review".into(),
        (Status::Paused, Some(due)) => format!("at {}", due.slot.agent),
        (Status::Paused, None) => "not over".into(),
    }
}

/// For a selected tool call that its attempt has not got past.
fn at_a_tool(here: &Selection<'_>) -> Option<Situation> {
    let (id, tool, ToolLocation::Open(slot) | ToolLocation::InAttempt(slot)) = here.selected_tool()? else {
        return None;
    };
    let (due, agent) = (here.run.branch().due_for(slot).filter(|due| due.stop.is_none())?, &slot.agent);
    let to_decide =
        |tone, message: String| situation(format!("APPROVE {id}"), tone, message, &[Approve, Edit, Abort, Quit]);
    let call = here.run.last_try(due).filter(|call| call.id == id && due.tool.is_none());
    Some(match (due.tool.as_ref().filter(|call| call.id == id).map(|call| &call.state), call) {
        (Some(ToolState::Held(why)), _) => {
            to_decide(Tone::Warn, format!("{id} waits, because {why}: {agent} calls {}.", tool.name))
        }
        (Some(ToolState::Approved), _) => situation(
            "READY",
            Tone::Accent,
            format!("{id} is approved. Space runs it."),
            &[Step, Continue, Edit, Abort, Quit],
        ),
        (None, Some(call)) if call.settled().is_none() => {
            let why = call.error().map_or("it was cancelled", |error| error.message.trim_end_matches('.'));
            let message = format!("{id} got no answer, and may have taken effect: {why}. a runs it again.");
            Situation { badge: format!("FAILED {id}"), ..to_decide(Tone::Fail, message) }
        }
        (None, Some(_)) => {
            let message = format!("{id} has its result. e edits that, and Space goes on with {agent}.");
            situation(format!("RESULT {id}"), Tone::Accent, message, &[Step, Continue, Edit, Retry, Quit])
        }
        _ => return None,
    })
}

fn before(here: &Selection<'_>, due: &Due) -> Situation {
    let agent = &due.slot.agent;
    match (here.run.failure_of(due), here.run.last_try(due).map(|call| &call.outcome)) {
        (Some(error), _) if due.stop.is_some() => {
            situation("FAILED", Tone::Fail, error.to_string(), &[Edit, EditPipeline, Save, Branch, Quit])
        }
        (Some(error), _) => situation("FAILED", Tone::Fail, error.to_string(), &[Retry, Model, Request, Edit, Quit]),
        (None, Some(CallOutcome::Cancelled)) => situation(
            "CANCELLED",
            Tone::Warn,
            format!("Cancelled. Space asks {agent} again."),
            &[Step, Continue, Model, Edit, Quit],
        ),
        (None, _) => situation(
            "READY",
            Tone::Accent,
            format!("Ready. Space runs {agent}."),
            &[Step, Continue, Breakpoint, Model, Edit, Save, Quit],
        ),
    }
}

/// With the breakpoint that has paused the run there, or a draft that was left.
fn at_open(here: &Selection<'_>, drafts: &Drafts, handoff: &Handoff, standing: &Standing) -> Situation {
    let (id, at) = (handoff.id, at(here, handoff, standing));
    if let Some(hit) = here.hit.as_ref().filter(|hit| hit.handoff == id) {
        let way_on = if hit.finding.is_some() { "e edits it, and Space lets it go on as it is." } else { &at.message };
        Situation { badge: format!("BREAK {id}"), message: format!("{}. {way_on}", hit.words()), ..at }
    } else if let Some(draft) = drafts.on(&here.run, id) {
        Situation {
            message: format!("Your draft is not kept: {} goes back to it. {}", draft.way_back(), at.message),
            ..at
        }
    } else {
        at
    }
}

fn at(here: &Selection<'_>, handoff: &Handoff, standing: &Standing) -> Situation {
    let (id, rejected) = (handoff.id, handoff.verdict == Verdict::Fail);
    match standing.waiting() {
        Some(_) if handoff.is_question() => situation(
            format!("QUESTION {id}"),
            Tone::Warn,
            standing.review_note().unwrap_or_default(),
            &[Approve, Edit, Earlier, Abort, Quit],
        ),
        Some(Hold::Marked(_) | Hold::Asked(_)) => {
            let note = standing.review_note().map(|note| format!(": {note}")).unwrap_or_default();
            situation(
                format!("REVIEW {id}"),
                Tone::Warn,
                format!("{id} waits for review{note}"),
                &[Judge, Approve, Edit, Override, Retry, Abort, Quit],
            )
        }
        Some(Hold::Rejected) => {
            let message = format!("Held for review, rejected: {}", Check::summary(handoff.failures()));
            situation(
                format!("HELD {id}"),
                Tone::Fail,
                message,
                &[Edit, Retry, Override, Abort, EditPipeline, Diff, Mark, Quit],
            )
        }
        None if let Some(mismatch) = handoff.mismatch() => situation(
            format!("CHANGED {id}"),
            Tone::Fail,
            format!("It cannot go on: {mismatch}"),
            &[Edit, Retry, Abort, Quit],
        ),
        None if handoff.verdict == Verdict::Pending => {
            let checks = text::count(handoff.pending().count(), "check");
            let message =
                format!("{id} has {checks} for a model to judge. J asks, and Space asks and then forwards it.");
            situation(format!("PENDING {id}"), Tone::Accent, message, &[Step, Judge, Continue, Edit, Diff, Preview])
        }
        None if rejected => {
            let message = format!("Rejected: {}", Check::summary(handoff.failures()));
            if let Some(to) = here.engine().ok().and_then(|engine| engine.ruling(id).to) {
                let message = format!("{} c reports it to {to}.", chrome::sentence(&message));
                return situation(
                    format!("REJECTED {id}"),
                    Tone::Fail,
                    message,
                    &[Continue, Edit, Retry, Mark, Override, Abort],
                );
            }
            situation(
                format!("REJECTED {id}"),
                Tone::Fail,
                message,
                &[Edit, Retry, Mark, Override, EditPipeline, Diff, Preview, Abort],
            )
        }
        None => {
            let warnings = handoff.objections().count();
            let with = if warnings > 0 { format!(" with {}", text::count(warnings, "warning")) } else { String::new() };
            let branch = here.run.branch();
            let then = match &handoff.onward.abort {
                Some(why) => format!("aborts the run: {}", why.trim_end_matches('.')),
                None if handoff.onward.app && handoff.answer.is_none() => {
                    format!("sends this request of {}, and e edits its context first", handoff.receivers())
                }
                None if here.can_resend() => "carries it on, without the app".into(),
                None if handoff.onward.app && handoff.to.is_empty() => "gives it to the app".into(),
                None if !handoff.to.is_empty() => format!("forwards it to {}", handoff.receivers()),
                None if branch.open.len() + branch.due.len() > 1 => "ends this arm".into(),
                None => "ends the run".into(),
            };
            let subject = if handoff.origin == Origin::Edit { format!("Your edit, {id},") } else { id.to_string() };
            let message = format!("{subject} passes{with}. Space {then}.");
            situation(
                format!("PASSED {id}"),
                handoff.verdict.outcome().into(),
                message,
                &[Step, Continue, Edit, Stick, Diff, Preview, Mark, Trace, Retry, Probe, Save],
            )
        }
    }
}

fn situation_of_an_import(here: &Selection<'_>) -> Situation {
    let offers: &[Command] = match here.app {
        Some(_) => &[Earlier, Later, Output, Rerun, Edit, Trace, Costs, Quit],
        None => &[Earlier, Later, Rerun, Edit, Trace, Branch, Costs, DiffFile, Search, Quit],
    };
    let last_words = here.app.as_ref().map(App::last_words).unwrap_or_default();
    match (&here.app, here.run.error()) {
        (_, Some(error)) => situation("FAILED", Tone::Fail, format!("{error}{last_words}"), offers),
        (None, None) => {
            let notes = here.run.start.import_notes();
            situation(
                "IMPORTED",
                Tone::Accent,
                notes.unwrap_or(format!(
                    "Another tool has recorded this run. {}",
                    if here.can_resend() { HOW_TO_FIX } else { "" }
                )),
                offers,
            )
        }
        (Some(App { ending: Some(ending), .. }), None) => {
            let (badge, tone) = if ending.code == 0 { ("FINISHED", Tone::Pass) } else { ("FAILED", Tone::Fail) };
            situation(badge, tone, chrome::sentence(&format!("{}{last_words}", ending.words)), offers)
        }
        (Some(App { has_command: true, .. }), None) => {
            situation("LISTENING", Tone::Accent, "A call shows once it has ended, and its span has been sent.", offers)
        }
        (Some(App { port, .. }), None) => {
            let message = format!("Send your app's traces to http://127.0.0.1:{port}, as o shows.");
            situation("LISTENING", Tone::Accent, message, offers)
        }
    }
}

fn situation_of_the_app(here: &Selection<'_>, app: &App, drafts: &Drafts) -> Situation {
    let afterwards: &[Command] = &[Output, Save, Rerun, Edit, Earlier, Trace, Diff, Costs, Quit];
    match (&app.ending, here.run.branch().aborted, here.undecided().and_then(|id| here.run.find(id))) {
        (_, Some(id), _) => situation(
            format!("ABORTED {id}"),
            Tone::Fail,
            "Aborted. The app's calls are refused from here on.",
            afterwards,
        ),
        (Some(_), ..) => match here.run.error() {
            Some(error) => situation("FAILED", Tone::Fail, format!("{error}{}", app.last_words()), afterwards),
            None => situation("FINISHED", Tone::Pass, format!("The app has ended{}", app.last_words()), afterwards),
        },
        (None, None, Some((handoff, standing))) => {
            let (mut at, others) = (at_open(here, drafts, handoff, standing), here.run.branch().open.len() - 1);
            if others > 0 {
                let verb = if others == 1 { "is" } else { "are" };
                at.message = format!("{} {others} more {verb} held.", chrome::sentence(&at.message));
            }
            at
        }
        (None, None, None) => {
            let pace = if app.is_stepping { "It stops at each handoff" } else { "It runs on, up to a breakpoint" };
            let offers: &[Command] = if app.is_stepping {
                &[Continue, Breakpoint, Output, Save, Quit]
            } else {
                &[Step, Breakpoint, Output, Save, Quit]
            };
            match here.in_flight.first() {
                Some(flight) => situation(
                    "RUNNING",
                    Tone::Accent,
                    format!("{} {}. {pace}.", flight.slot.agent, flight.work.words()),
                    offers,
                ),
                None if app.has_command => {
                    situation("WAITING", Tone::Accent, format!("Waiting for the app. {pace}."), offers)
                }
                None => {
                    let message = format!("Point your app at http://127.0.0.1:{}/v1, as o shows. {pace}.", app.port);
                    situation("LISTENING", Tone::Accent, message, offers)
                }
            }
        }
    }
}
