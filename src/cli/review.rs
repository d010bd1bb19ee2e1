//! The decisions of `review`. They call no model, unless `--resume` goes on with the run.

use std::path::Path;
use std::sync::Arc;

use super::args::{GoOn, Review, Target};
use super::{Exit, output, report, review_list, run};
use crate::base::{Error, Result};
use crate::engine::Amendment;
use crate::handoff::PayloadFile;
use crate::ops::{self, LoggedBy, Reviewed, Update, Verb};
use crate::runner::Needs;
use crate::session::{Driver, FileKind, Item};

pub fn run(command: &Review) -> Result<Exit> {
    let review = |id: Item, verb, note: &Option<String>| ops::Review::new(id, verb, note.clone());
    let stay = &GoOn::default();
    match command {
        Review::List { places, json } => review_list::run(places, *json),
        Review::Approve { target: Target { session, id, note }, payload, result, force, stick, then } => {
            let approval = review(*id, approval(*id, payload.as_deref(), result.as_deref(), *force)?, note);
            decide(session, &ops::Review { sticks: *stick, ..approval }, then)
        }
        Review::Unstick { session, id } => decide(session, &review(Item::Handoff(*id), Verb::Unstick, &None), stay),
        Review::Retry { target: Target { session, id, note }, then } => {
            decide(session, &review(*id, Verb::Retry, note), then)
        }
        Review::Deny { session, id, note, then } => {
            decide(session, &review(Item::Tool(*id), Verb::Amend(vec![Amendment::Deny]), note), then)
        }
        Review::Answer { session, id, text, then } => {
            decide(session, &review(Item::Handoff(*id), Verb::Answer, &Some(text.clone())), then)
        }
        Review::Abort(Target { session, id, note }) => decide(session, &review(*id, Verb::Abort, note), stay),
        Review::Comment { session, id, text } => {
            decide(session, &review(*id, Verb::Comment, &Some(text.clone())), stay)
        }
    }
}

fn approval(id: Item, payload: Option<&Path>, result: Option<&Path>, is_forced: bool) -> Result<Verb> {
    match id {
        Item::Tool(id) if is_forced => {
            Err(Error::new(format!("{id} is a tool call, and has no checks to override")).hint("Leave out --force."))
        }
        Item::Tool(_) => run::read_amendments(payload, result).map(Verb::Amend),
        Item::Handoff(id) if result.is_some() => {
            Err(Error::new(format!("{id} is a handoff, and has no result")).hint("Replace its payload with --payload."))
        }
        Item::Handoff(_) => Ok(Verb::Approve { payload: payload.map(PayloadFile::read).transpose()?, is_forced }),
    }
}

fn decide(session: &Path, review: &ops::Review, then: &GoOn) -> Result<Exit> {
    let memory = then.store.memory.as_deref();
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
    let (Reviewed { message, is_overruled, awaits_judges }, logged_by) = ops::submit(session, review, open)?;
    let say = if then.resume { output::progress } else { output::result };
    let runs_by_itself = || matches!(FileKind::of(session), Ok(FileKind::Session(it)) if it.runs_by_itself());
    match logged_by {
        LoggedBy::NoApp(Driver::Resend) if review.verb.lets_the_run_go_on() => {
            say(&format!("{message} `baton resume` goes on without the app."))
        }
        LoggedBy::NoApp(Driver::App) if !matches!(review.verb, Verb::Comment) => {
            say(&format!("{message} Its app has ended, so only `baton proxy --replay` will act on that."));
        }
        _ => say(&message),
    }
    match logged_by {
        LoggedBy::ThisProcess(runner) if is_overruled && !then.resume => Ok(runner.run().status().into()),
        LoggedBy::ThisProcess(runner) if then.resume => {
            output::progress(&Needs::of(runner.run(), &*runner.pipeline()?, &[]).report().text());
            let is_decided = |error: Error| error.prefixed("the decision stands, but the run cannot go on: ");
            runner.require_ready().map_err(is_decided)?;
            run::resume(runner, false)
        }
        LoggedBy::ThisProcess(runner) if review.verb.lets_the_run_go_on() => {
            output::remarks(
                awaits_judges.then_some("It goes on only if its judged checks pass, which `resume` asks first."),
            );
            output::remarks(report::next_steps(runner.run(), runner.path()?));
            Ok(Exit::Done)
        }
        LoggedBy::Writer(writer) if then.resume && !runs_by_itself() => {
            output::progress(&format!("The run is open in {writer}, and goes on from there."));
            Ok(Exit::Waiting)
        }
        LoggedBy::Writer(_) if is_overruled => Ok(Exit::Waiting),
        _ => Ok(Exit::Done),
    }
}
