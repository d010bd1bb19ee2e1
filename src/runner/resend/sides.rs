//! What "did it work?" compares at a call of an app or an import.

use std::sync::Arc;

use serde_json::Value;

use super::fork::{Again, call_for};
use super::target::Target;
use crate::base::{Error, Result, json};
use crate::capture::Checker;
use crate::capture::carry::{self, RequestEdit};
use crate::inspect::Side;
use crate::ops::Rules;
use crate::runner::redo::Draft;
use crate::session::{Driver, Event, Handoff, HandoffId, Origin, Run, Text};

/// How the runs of one side begin.
pub struct Arm {
    pub side: Side,
    /// With a current branch that has yet to make its first call.
    pub run: Run,
    pub warnings: Vec<String>,
}

/// The handoff whose change is meant, as it ended up, in a run whose current branch has it.
fn changed(run: &Run, id: Option<HandoffId>) -> Result<(Run, Arc<Handoff>)> {
    let started_at = |id| run.branches().iter().rfind(|it| it.forked.is_some_and(|(_, at)| at == id));
    let (id, branch) = match (id, run.branch().forked) {
        (None, Some((_, at))) => (at, run.branch()),
        (Some(id), Some((_, at))) if call_for(run, id)?.id == at => (at, run.branch()),
        _ => {
            let id = id.map_or_else(|| run.require_a_change(), Ok)?;
            let given = call_for(run, id)?;
            let untouched = started_at(given.id).filter(|_| given.slot.replaces.is_none());
            (given.id, untouched.map_or_else(|| run.locate(given.id).map(|(_, branch)| branch), Ok)?)
        }
    };
    let mut view = Draft::of(run);
    view.add(vec![Event::Select { branch: branch.id }])?;
    let given = view.run.locate(id)?.0;
    let latest = view.run.latest_in(view.run.branch(), &given.turn_id).unwrap_or(given).id;
    let latest = call_for(&view.run, latest)?.clone();
    Ok((view.run, latest))
}

/// The edit that takes back what a person did to a request of the running app.
fn undoing(run: &Run, handoff: &Handoff) -> Option<Text> {
    let call = handoff.answer.as_ref().filter(|_| run.arrived_as(handoff).origin == Origin::Edit)?;
    let own = json::parse(&call.own_request.as_ref()?.spelled_out()).ok()?;
    Some(RequestEdit::between(call.outline().ok()?.0, &call.request_of_an_app().ok()?, &own)?.to_json().into())
}

/// An edited reply goes on as it is. A request is asked afresh each time, since one lucky reply says little.
/// Also gives the handoff that they start at.
pub fn sides(run: &Run, id: Option<HandoffId>, chosen: Option<&str>) -> Result<(Vec<Arm>, Arc<Handoff>)> {
    let (run, latest) = changed(run, id)?;
    let (branch, id, is_awaited) = (run.branch(), latest.id, Again::is_awaited(&run, latest.id));
    let replaced =
        latest.slot.replaces.and_then(|old| run.handoffs.get(&old)).filter(|_| branch.driver == Driver::Resend);
    let is_an_edit = latest.origin == Origin::Edit && !is_awaited;
    let (original, edited) = match run.original_of(&latest) {
        Some(original) if is_an_edit => (Some((original.id, Again::Forward)), Again::Forward),
        _ if is_awaited => (Some((id, Again::Ask(Vec::new()))), Again::Ask(branch.request_edits.clone())),
        _ if let Some(old) = replaced => (Some((old.id, Again::Ask(Vec::new()))), Again::Ask(Vec::new())),
        _ => (undoing(&run, &latest).map(|edit| (id, Again::Ask(vec![edit]))), Again::Ask(Vec::new())),
    };
    let model = chosen.or(branch.setup.replies.model());
    let edited = begin(&run, (id, edited), model)?;
    let original =
        original.filter(|(id, _)| !is_an_edit || run.handoffs.get(id).is_some_and(|it| it.payload.is_some()));
    let original = original.map(|(id, again)| {
        let old = call_for(&run, id)?;
        // Where the edit is the reply, the model is no part of the change.
        let has_its_own = !is_an_edit && old.answer.as_ref().is_some_and(|call| call.reply.server.is_some());
        begin(&run, (id, again), if has_its_own { chosen.or(old.setup.replies.model()) } else { model })
    });
    let differs = |original: &Beginning| {
        is_an_edit || (&original.request, original.models.first()) != (&edited.request, edited.models.first())
    };
    let arms = match original.transpose()?.filter(differs) {
        Some(original) => {
            let with = if original.request == edited.request { "" } else { ", with the edited request" };
            vec![original.arm("original", ""), edited.arm("edited", with)]
        }
        None => vec![edited.arm("passed", "")],
    };
    Ok((arms, latest))
}

struct Beginning {
    run: Run,
    /// What its first step is.
    does: String,
    /// `None` where a reply is forwarded.
    request: Option<Value>,
    models: Vec<String>,
    warnings: Vec<String>,
}

impl Beginning {
    fn arm(self, name: &str, with: &str) -> Arm {
        let side = Side { name: name.into(), about: format!("{}{with} · {}", self.does, self.models.join(", ")) };
        Arm { side, run: self.run, warnings: self.warnings }
    }
}

/// Refuses a side of which some call has no model to go to.
fn begin(run: &Run, (id, again): (HandoffId, Again), model: Option<&str>) -> Result<Beginning> {
    let (mut draft, rules) = (Draft::of(run), Rules::Requests(Checker::of(run)?.into()));
    let is_asked = matches!(again, Again::Ask(_));
    draft.add(again.events(run, &rules, id, model)?)?;
    let (run, start) = (draft.run, call_for(run, id)?);
    let steps = carry::steps_ahead(&run)?;
    let first = is_asked.then(|| Again::step(&run, id)).transpose()?;
    if first.is_none() && steps.is_empty() {
        return Err(Error::new(format!("{id} ends the run, so nothing after it can be measured"))
            .hint("Compare an earlier handoff."));
    }
    let (mut models, mut warnings) = (Vec::new(), Vec::new());
    for step in first.iter().chain(&steps) {
        let target = Target::of(step, run.replies().model())?;
        models.extend((!models.contains(&target.endpoint.name)).then_some(target.endpoint.name));
        warnings.extend(target.warnings);
    }
    let does = if is_asked { format!("{} is asked afresh", start.slot.agent) } else { format!("{id} is forwarded") };
    let request = first.map(|step| step.request().map(|(_, request)| request)).transpose()?;
    Ok(Beginning { run, does, request, models, warnings })
}
