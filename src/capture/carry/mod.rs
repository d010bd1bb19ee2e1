//! Carries a change onward without the app: what it would send next, from what it did send.

mod change;
mod quotes;
mod recorded;
mod request_edit;
mod route;
mod spellings;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use change::Change;
use quotes::Quotes;
use recorded::Recorded;
pub use request_edit::{RequestEdit, Scope};
pub use route::Departure;
use serde_json::Value;

use crate::base::{Error, Result};
use crate::protocol::{Outline, Protocol};
use crate::session::{Call, Handoff, HandoffId, Link, NotCaptured, Run, Slot, Text};

/// What a branch that is made without the app does next.
pub enum Next {
    /// A hand edit waits to be let through.
    Decide(HandoffId),
    Call(Box<Step>),
    Stop(Departure),
    End,
}

pub struct Step {
    /// The handoff that it replaces, or else the one of the first branch whose turn it takes.
    pub recorded: Arc<Handoff>,
    pub call: Arc<Call>,
    pub slot: Slot,
    pub links: Vec<Link>,
    /// `None` where it is that of `call`.
    pub request: Option<Value>,
    /// A person's, which later requests get too.
    pub edits: Vec<Text>,
}

impl Step {
    /// As the app would send it.
    pub fn request(&self) -> Result<(&'static dyn Protocol, Value)> {
        Ok((self.call.outline()?.0, self.request.clone().map_or_else(|| self.call.request_of_an_app(), Ok)?))
    }
}

/// With a stored edit made in it. The error names what the edit does not fit.
pub fn edited(protocol: &dyn Protocol, request: Value, edit: &Text, scope: Scope) -> Result<Value, String> {
    let edit = RequestEdit::from_json(&edit.spelled_out()).ok_or("the stored edit, which is damaged")?;
    edit.apply(protocol, &request, scope)
}

/// The call that `handoff` would be asked again with, after these edits of its request.
pub fn step_again(run: &Run, handoff: &Arc<Handoff>, edits: &[Text]) -> Result<Step> {
    let id = handoff.id;
    let call = handoff.answer.clone().ok_or_else(|| Error::new(format!("{id} is a request that was never sent")))?;
    let (protocol, arrived) = (call.outline()?.0, run.arrived_as(handoff));
    let mut request = (!edits.is_empty()).then(|| call.request_of_an_app()).transpose()?;
    for edit in edits {
        let made = request.map(|request| edited(protocol, request, edit, Scope::ItsAgent)).transpose();
        request = made.map_err(|part| Error::new(format!("the edit of {id} does not fit {part}")))?;
    }
    Ok(Step {
        slot: Slot {
            attempt: 1,
            replaces: Some(id),
            inputs: arrived.slot.inputs.clone(),
            position: arrived.slot.position,
            ..handoff.slot.clone()
        },
        links: arrived.links.clone(),
        request,
        edits: [run.request_edits_of(handoff), edits].concat(),
        recorded: handoff.clone(),
        call,
    })
}

/// A request, unless no change reaches it, and a person's edit of this very one.
type Carried = (Option<Value>, Option<RequestEdit>);

/// The current branch beside the first.
struct Carrier<'a> {
    recorded: Recorded<'a>,
    /// What has gone to the app on the current branch, by its turn.
    made: HashMap<&'a str, &'a Handoff>,
}

/// With a `conversation`, the calls of others are left out.
pub fn next(run: &Run, conversation: Option<&str>) -> Result<Next> {
    if let Some((handoff, standing)) = run.open_handoffs().next() {
        return match run.handoffs.get(&handoff.id).filter(|_| standing.asked_again().is_some()) {
            Some(handoff) => step_again(run, handoff, &run.branch().request_edits).map(|step| Next::Call(step.into())),
            None => Ok(Next::Decide(handoff.id)),
        };
    }
    let carrier = Carrier::of(run);
    let is_wanted = |step: &Handoff| conversation.is_none() || step.conversation.as_deref() == conversation;
    let step = carrier.recorded.steps.iter().find(|step| !carrier.made.contains_key(&*step.turn_id) && is_wanted(step));
    if let Some(departure) = run.last_handoff().and_then(|last| carrier.departure(last, step.is_some())) {
        return Ok(Next::Stop(departure));
    }
    step.map_or(Ok(Next::End), |step| carrier.step(step))
}

/// Where the run would leave its recording after a handoff of the current branch.
pub fn departure_after(run: &Run, handoff: &Handoff) -> Option<Departure> {
    Carrier::of(run).departure(handoff, false)
}

/// The recorded calls that follow from the last handoff of the current branch, as they were made.
pub fn steps_ahead(run: &Run) -> Result<Vec<Step>> {
    let (recorded, mut steps) = (Recorded::of(run), Vec::new());
    let mut reached = HashSet::<&str>::from_iter(run.last_handoff().map(|it| &*it.turn_id));
    for step in &recorded.steps {
        if run.inputs_of(&run.arrived_as(step).slot).any(|input| reached.contains(&*input.turn_id)) {
            reached.insert(&step.turn_id);
            steps.extend(run.handoffs.get(&step.id).map(|step| step_again(run, step, &[])).transpose()?);
        }
    }
    Ok(steps)
}

impl<'a> Carrier<'a> {
    fn of(run: &'a Run) -> Self {
        Self { recorded: Recorded::of(run), made: run.answered_on(run.branch()).map(|it| (&*it.turn_id, it)).collect() }
    }

    fn departure(&self, last: &Handoff, has_more: bool) -> Option<Departure> {
        let unknown = |why: &str| has_more.then(|| Departure { why: why.to_owned(), leads_to: None });
        match self.recorded.steps.iter().find(|step| step.turn_id == last.turn_id) {
            Some(step) if last.is_unchanged || last.id == step.id => None,
            None => unknown("the app got no reply here, so the recording does not show what follows one"),
            Some(step) if step.answer.as_ref()?.not_captured.contains(&NotCaptured::Reply) => {
                unknown("the old reply was not captured, so it cannot be found in later requests")
            }
            Some(step) => self.recorded.departure(&Change::of(step, last)?),
        }
    }

    fn step(&self, step: &'a Handoff) -> Result<Next> {
        let run = self.recorded.run;
        let (Some(recorded), Some(call)) = (run.handoffs.get(&step.id), &step.answer) else { return Ok(Next::End) };
        let on_this_branch = |id: HandoffId| Some(self.made.get(&*run.handoffs.get(&id)?.turn_id)?.id);
        let arrived = run.arrived_as(step);
        let inputs = arrived.slot.inputs.iter().copied().filter_map(on_this_branch).collect();
        let links = arrived.links.iter().filter_map(|link| Some(Link { from: on_this_branch(link.from)?, ..*link }));
        Ok(match self.request(step, call)? {
            Err(why) => {
                Next::Stop(Departure { why: format!("{} would be next, but {why}", step.slot.agent), leads_to: None })
            }
            Ok((request, edit)) => Next::Call(Box::new(Step {
                slot: Slot::first_attempt(&step.slot.agent, inputs, arrived.slot.position),
                links: links.collect(),
                recorded: recorded.clone(),
                call: call.clone(),
                edits: Vec::from_iter(edit.map(|it| it.to_json().into())),
                request,
            })),
        })
    }

    /// The inner error says why it cannot be made.
    fn request(&self, step: &'a Handoff, call: &'a Call) -> Result<Result<Carried, String>> {
        let (run, senders) = (self.recorded.run, self.recorded.senders_of(step));
        let earlier = self.recorded.steps.iter().filter(|it| it.conversation == step.conversation);
        let earlier = Vec::from_iter(earlier.filter_map(|it| Some((*it, *self.made.get(&*it.turn_id)?))));
        let is_new = |old: &Handoff, made: &Handoff| made.id != old.id && !made.is_unchanged;
        let is_its_turn = |of: &HandoffId| run.handoffs.get(of).is_some_and(|it| it.turn_id == step.turn_id);
        let own = Vec::from_iter(run.branch().later_edits.iter().filter(|(of, _)| is_its_turn(of)));
        if own.is_empty() && earlier.iter().all(|(old, made)| !is_new(old, made)) {
            return Ok(Ok((None, None)));
        } else if call.not_captured.contains(&NotCaptured::Prompt) {
            return Ok(Err("its prompt was not captured".into()));
        }
        // A sender that is unchanged may have said the very words of one that is not.
        let changes = earlier.iter().filter(|(old, made)| is_new(old, made) || senders.contains(&old.id));
        let changes = Vec::from_iter(changes.filter_map(|(old, made)| Change::of(old, made)));
        let ((protocol, outline), old) = (call.outline()?, call.request_of_an_app()?);
        let is_unknown_there = |it: &&Change<'_>| {
            is_new(it.recorded, it.handoff)
                && senders.contains(&it.recorded.id)
                && (it.kept_as().is_none() || outline["previous_response_id"].is_null())
        };
        if let Some(change) = changes.iter().find(is_unknown_there).filter(|_| Outline(&outline).has_stored_turns()) {
            return Ok(Err(format!(
                "its history is kept by the server, which has the old reply of {}",
                change.recorded.id
            )));
        }
        let quotes = Quotes { recorded: &self.recorded, receiver: (step, call), changes: changes.iter().collect() };
        let make = |request, (of, edit, scope): (HandoffId, &Text, Scope)| {
            edited(protocol, request, edit, scope)
                .map_err(|part| format!("the edit of the request of {of} does not fit {part} there"))
        };
        let edits = earlier.iter().flat_map(|(old, made)| {
            run.request_edits_of(made).iter().map(|it| (old.id, it, Scope::of(old.slot.agent == step.slot.agent)))
        });
        let carried = |request| edits.clone().try_fold(quotes.replaced(protocol, request)?, make);
        let with_its_own = |request| own.iter().map(|(of, edit)| (*of, edit, Scope::ItsCall)).try_fold(request, make);
        Ok(carried(old.clone()).and_then(|plain| {
            // Its own edit may have been made before any other change reached it, or after.
            let new = match own.is_empty() {
                true => None,
                false => Some(with_its_own(old.clone()).and_then(carried).or_else(|_| with_its_own(plain.clone()))?),
            };
            let edit = new.as_ref().and_then(|new| RequestEdit::between(protocol, &plain, new));
            Ok((Some(new.unwrap_or(plain)).filter(|new| *new != old), edit))
        }))
    }
}
