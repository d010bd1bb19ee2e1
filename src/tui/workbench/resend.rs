//! The keys and the dialogs that take an app's run or an import further without the app.

use super::allowed::{permit, require_idle};
use super::intent::{Intent, Question};
use super::row::Row;
use super::selection::Selection;
use super::worker::Change;
use crate::base::{Error, Result, json, text};
use crate::ops::Pace;
use crate::runner::require_a_sequel;
use crate::runner::resend::{Again, Target, call_for};
use crate::session::{Action, Driver, HandoffId};
use crate::tui::chrome;
use crate::tui::keys::Command;
use crate::tui::picker::{Offer, Picker};

pub const HOW_TO_FIX: &str = "R asks a call again. e edits its reply, and 1 then e its request.";

/// `None` for a key that means the same as on any run.
pub fn plan(here: &Selection<'_>, command: Command) -> Option<Result<Intent>> {
    use Command::*;
    let branch = here.run.branch();
    let going_on = || match &branch.output {
        _ if branch.driver != Driver::Resend || branch.forked.is_none() => {
            Err(Error::new("this branch is as it was recorded").hint(HOW_TO_FIX))
        }
        None if branch.aborted.is_none() => Ok(()),
        _ => Err(Error::new("this branch has ended").hint(HOW_TO_FIX)),
    };
    let call = || here.target().and_then(|(handoff, _)| call_for(&here.run, handoff.id)).map(|it| it.id);
    let advance = |pace| {
        let edit = here.undecided().map(|id| permit(here, id, Action::Forward));
        going_on().and(edit.transpose()).map(|_| Intent::advance(pace))
    };
    let plan = match command {
        Step => advance(Pace::Step),
        Continue => advance(Pace::Continue),
        Retry if matches!(here.row, Some(Row::Due(_))) => advance(Pace::Step),
        Retry | Rerun => call().map(|id| Intent::Ask(Question::RerunModel(id))),
        RerunAfter => call().and_then(|id| {
            require_a_sequel(&here.run, id).map(|_| Intent::change(Change::AskAfter(id), Some(Pace::Continue)))
        }),
        Edit | EditOutside => call().map(|_| Intent::Edit { outside: command == EditOutside }),
        Model => going_on().map(|()| Intent::Ask(Question::Model)),
        Compare if !here.comparing => {
            let start = branch.forked.map_or_else(call, |(_, at)| Ok(at));
            start.map(|id| Intent::Ask(Question::Runs(id)))
        }
        Breakpoint => Err(Error::new("without the app there are no breakpoints").hint("Space makes one call.")),
        Approve | Override | Abort | Mark if let Err(why) = going_on() => Err(why),
        _ => return None,
    };
    Some(require_idle(here).and(plan))
}

/// Where a handoff would be asked again, with what to know first.
pub fn target(here: &Selection<'_>, id: HandoffId, model: Option<&str>) -> Result<Target> {
    let step = Again::step(&here.run, id)?;
    let setup =
        if Again::is_awaited(&here.run, step.recorded.id) { &here.run.branch().setup } else { &step.recorded.setup };
    Target::of(&step, model.or(setup.replies.model()))
}

pub fn warning_of(target: &Target) -> Option<String> {
    Some(text::join(target.warnings.iter().map(|it| chrome::sentence(it)), " ")).filter(|it| !it.is_empty())
}

/// With what to warn of first.
pub fn which_model(here: &Selection<'_>, id: HandoffId) -> (Picker, Option<String>) {
    let title = format!("Ask {id} again, without the app");
    match target(here, id, None) {
        Ok(target) => {
            let hint = format!("On {}, or type another: provider/name", target.endpoint.name);
            (Picker::new(title, "ask", "", &hint), warning_of(&target))
        }
        Err(error) => {
            let last = here.run.branches().iter().rev().find_map(|branch| branch.setup.replies.model());
            let lacking = here.run.handoffs.get(&id).and_then(|it| Target::lacking(it.answer.as_ref()?));
            let why = text::join([error.message].iter().chain(&lacking).map(|it| chrome::sentence(it)), " ");
            (Picker::new(title, "ask", last.unwrap_or_default(), "provider/name, such as ollama/llama3.2"), Some(why))
        }
    }
}

pub fn ask_again(here: &Selection<'_>, id: HandoffId, model: Option<String>) -> Result<Intent> {
    target(here, id, model.as_deref()).map_err(|error| Error::new(error.message))?;
    Ok(match Again::is_awaited(&here.run, id) {
        true => model.map_or(Intent::advance(Pace::Step), |it| Intent::change(Change::Model(it), Some(Pace::Step))),
        false => Intent::change(Change::AskAgain(id, model), Some(Pace::Step)),
    })
}

/// For a message that has several, each by its pointer in the request.
pub fn which_text(here: &Selection<'_>, id: HandoffId, pointers: &[String]) -> Result<Picker> {
    let (_, request) = Again::step(&here.run, id)?.request()?;
    let offer = |pointer: &String| {
        let words = request.pointer(pointer).map(json::plain).unwrap_or_default();
        Offer { label: text::excerpt(&words, 200), answer: pointer.clone() }
    };
    Ok(Picker::new("Which text of the message?", "edit", "", "")
        .offering(pointers.iter().map(offer).collect(), Some(0)))
}
