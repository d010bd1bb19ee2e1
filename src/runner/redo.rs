//! Going back to a handoff, and going on with another version of the pipeline or another model.

use std::sync::Arc;

use serde_json::Value;

use super::{Runner, answers_from_recording};
use crate::base::{Error, Result};
use crate::engine::{self, Amendment, Attribution, Choice, Engine, ToolLocation};
use crate::ops::{now, operator};
use crate::pipeline::Pipeline;
use crate::pipeline::route::{END, HUMAN};
use crate::provider::Endpoint;
use crate::session::{Action, CallId, Decision, Event, HandoffId, Replies, Run, Standing};

pub enum Redo {
    Edit(Value),
    /// With the failed checks and this note in the prompt.
    Retry(Option<String>),
    /// The note is for the record only.
    Rerun(Option<String>),
    /// It stays, and all that follows from it is run again.
    After,
}

/// What a branch is to run with, where that changes.
#[derive(Default)]
pub struct Revision {
    pub pipeline: Option<Arc<Pipeline>>,
    pub model: Option<String>,
}

/// What a new version changes to no effect, if the current branch takes it on at `id` or where it stands.
pub fn idle_changes(run: &Run, old: &Pipeline, new: &Pipeline, id: Option<HandoffId>) -> Vec<String> {
    let mut idle = Vec::new();
    for name in new.input.keys().filter(|&name| old.input.get(name).is_some_and(|was| *was != new.input[name])) {
        idle.push(format!("The run keeps its input `{name}`: a new default needs a new run."));
    }
    let pairs = || new.agents.iter().filter_map(|agent| Some((old.agent(&agent.name).ok()?, agent)));
    if let Some(model) = run.replies().model().filter(|_| pairs().any(|(was, is)| was.model != is.model)) {
        idle.push(format!("{model} answers on this branch, whatever model the file names."));
    }
    let from = id.and_then(|id| run.handoffs.get(&id));
    // A new branch may begin by forwarding it.
    let kept = u32::from(
        id.is_some_and(|id| run.branch().has_forwarded(id) && run.branch().forked.is_some_and(|(_, at)| at == id)),
    );
    let earlier = run.history().filter(|(it, standing)| {
        standing.is_forwarded() && from.is_some_and(|from| it.step < from.step.saturating_add(kept))
    });
    let changed = |name: &str| {
        pairs().any(|(was, is)| {
            is.name == name && (&was.definition, &was.contract.definition) != (&is.definition, &is.contract.definition)
        })
    };
    if let Some((handoff, _)) = earlier.into_iter().find(|(handoff, _)| changed(&handoff.slot.agent)) {
        idle.push(format!(
            "{} has changed too, and only a re-run of {} would ask it again.",
            handoff.slot.agent, handoff.id
        ));
    }
    idle
}

/// The decision by which a handoff went on. Fails where nothing follows from it.
pub fn require_a_sequel(run: &Run, id: HandoffId) -> Result<&Decision> {
    let (handoff, branch) = run.locate(id)?;
    let standing = branch.standing(id);
    let decision =
        standing.filter(|it| it.is_forwarded()).and_then(|it| it.decisions.iter().rfind(|it| it.action.forwards()));
    let is_followed = || run.history_of(branch).any(|(it, _)| it.slot.inputs.contains(&id));
    match decision {
        Some(_) if handoff.next_attempts().is_empty() && !is_followed() => {
            Err(Error::new(format!("{id} ends the run, so nothing comes after it")).hint("Name an earlier handoff."))
        }
        Some(decision) => Ok(decision),
        None => {
            let state = standing.and_then(Standing::word).unwrap_or("not decided");
            Err(Error::new(format!("{id} is {state}, so nothing has come after it"))
                .hint("Name one that was forwarded."))
        }
    }
}

/// Events that are tried on a copy of the run, so that either all are logged or none.
pub(super) struct Draft {
    pub run: Run,
    pub events: Vec<Event>,
}

impl Draft {
    pub fn of(run: &Run) -> Self {
        Self { run: run.clone(), events: Vec::new() }
    }

    pub fn add(&mut self, events: Vec<Event>) -> Result<()> {
        events.iter().try_for_each(|event| self.run.apply(event.clone())).map_err(Error::new)?;
        self.events.extend(events);
        Ok(())
    }

    pub fn fork(&mut self, id: HandoffId) -> Result<()> {
        self.add(engine::fork(&self.run, id)?)
    }

    pub fn decide(&mut self, handoff: HandoffId, action: Action, note: Option<String>) -> Result<()> {
        self.add(engine::decide(&self.run, Choice { handoff, action, note }, &operator(), now())?)
    }

    /// Gives the pipeline that the branch then runs with.
    fn revise(&mut self, Revision { pipeline, model }: Revision) -> Result<Arc<Pipeline>> {
        let (branch, old) = (self.run.branch().id, Arc::new(self.run.current_pipeline()?));
        let has_moved = |new: &Pipeline| new.source.origin != old.source.origin && new.source.origin.file().is_some();
        let new = pipeline.filter(|new| !new.source.says_the_same(&old.source) || has_moved(new));
        // A pipeline that has just been given a model is meant to call it.
        let goes_live = self.run.replies().is_recording()
            && answers_from_recording(&old)
            && new.as_ref().is_some_and(|new| new.names_models(true));
        model.as_deref().map(Endpoint::resolve).transpose()?;
        let replies = model.map(Replies::Model).or(goes_live.then_some(Replies::Pipeline));
        let mut version = None;
        if let Some(new) = &new {
            if !self.run.pipelines.contains(&new.source) {
                self.add(vec![Event::Pipeline(new.source.clone())])?;
            }
            self.add(self.run.missing_times(new, None))?;
            version = self.run.pipelines.iter().position(|known| *known == new.source).map(|index| index + 1);
        }
        if version.is_some() || replies.is_some() {
            self.add(vec![Event::Setup { branch, pipeline: version, replies }])?;
        }
        Ok(new.unwrap_or(old))
    }

    /// Refuses a version that has lost an agent which the branch is about to call.
    fn require_agents(&self, pipeline: &Pipeline) -> Result<()> {
        let engine = Engine { run: &self.run, pipeline };
        let undecided = || self.run.open_handoffs().filter(|(_, it)| it.asked_again().is_none());
        for (handoff, _) in undecided() {
            if let Some(check) = handoff.pending().find(|check| engine.judge_of(handoff, &check.name).is_none()) {
                let cause = format!("{} waits for `{}`, and the new version has no such check", handoff.id, check.name);
                return Err(Error::new(cause).hint("Fork that handoff with --reload, or re-run it."));
            }
        }
        self.run.agents_after(undecided()).filter(|name| ![END, HUMAN].contains(name)).try_for_each(|agent| {
            let cause = format!("the run is about to call {agent}, and the new version has no such agent");
            pipeline.agent(agent).map(drop).map_err(|_| Error::new(cause).hint("Re-run the handoff that sends to it."))
        })
    }
}

impl Runner {
    /// Does `id` over on a new branch, wherever it stands. No model is called yet.
    pub fn fork(&mut self, id: HandoffId, redo: Redo, revision: Revision) -> Result<()> {
        let mut draft = Draft::of(&self.writer.run);
        if matches!(redo, Redo::After) {
            require_a_sequel(&draft.run, id)?;
        }
        draft.fork(id)?;
        self.redo_in(draft, id, redo, revision)
    }

    /// Like [`Self::fork`], but a handoff that is not yet forwarded stays on its branch.
    pub fn redo(&mut self, id: HandoffId, redo: Redo, revision: Revision) -> Result<()> {
        match self.writer.run.branch().standing(id).is_some_and(Standing::is_open) && !matches!(redo, Redo::After) {
            true => self.redo_in(Draft::of(&self.writer.run), id, redo, revision),
            false => self.fork(id, redo, revision),
        }
    }

    fn redo_in(&mut self, mut draft: Draft, id: HandoffId, redo: Redo, revision: Revision) -> Result<()> {
        self.pipeline()?;
        let (is_reloaded, pipeline) = (revision.pipeline.is_some(), draft.revise(revision)?);
        match redo {
            Redo::After => {
                // A new version may have another route for it.
                let again = is_reloaded.then(|| Engine { run: &draft.run, pipeline: &pipeline }.judge_again(id));
                let again = again.transpose()?.filter(|events| !events.is_empty());
                let as_before = require_a_sequel(&self.writer.run, id)?;
                draft.add(again.unwrap_or_else(|| vec![draft.run.new_decision(id, as_before.clone())]))?
            }
            Redo::Edit(payload) => {
                let old = engine::find(&draft.run, id)?.0;
                let edit = Engine { run: &draft.run, pipeline: &pipeline }.judge_edit(old, payload, &operator())?;
                draft.add(engine::replace(&draft.run, id, edit))?
            }
            Redo::Retry(note) => draft.decide(id, Action::Retry, note)?,
            Redo::Rerun(note) => draft.decide(id, Action::Rerun, note)?,
        }
        draft.require_agents(&pipeline)?;
        self.commit(draft.events)
    }

    /// Decides a tool call, or goes back to one that has its result. Where `forks`, that is always on a new branch.
    /// Nothing is run yet.
    pub fn amend_as(
        &mut self,
        id: CallId,
        amendments: Vec<Amendment>,
        signed: Attribution,
        forks: Option<Revision>,
    ) -> Result<()> {
        self.pipeline()?;
        let mut draft = Draft::of(&self.writer.run);
        let (tool, location) = engine::find_tool(&self.writer.run, id)?;
        let mut tool = tool.clone();
        if let (ToolLocation::InHandoff(handoff), Some(_)) = (location, &forks) {
            draft.fork(handoff.id)?;
        }
        let pipeline = draft.revise(forks.unwrap_or_default())?;
        let (events, slot) = engine::rewind(&draft.run, id, &signed.by, signed.at)?;
        draft.add(events)?;
        for amendment in amendments {
            draft.add(vec![engine::amend(&draft.run, slot.clone(), tool.clone(), amendment, signed.clone())?])?;
            let pending = draft.run.branch().due_for(&slot).and_then(|due| due.tool.as_ref());
            tool = pending.map_or(tool, |call| call.tool.clone());
            let engine = Engine { run: &draft.run, pipeline: &pipeline };
            if let Some(Event::Call(refused)) =
                pending.and(engine.own_result(pipeline.agent(&slot.agent)?, &slot, &tool))
            {
                let why = &refused.reply.text;
                return Err(Error::new(format!("{id} would be refused, so it stays as it was. {why}")));
            }
        }
        draft.require_agents(&pipeline)?;
        self.commit(draft.events)
    }

    /// Changes what the current branch runs with from here on. What is held is judged again by a pipeline that is
    /// given, and all else stays as it was judged.
    pub fn revise(&mut self, revision: Revision) -> Result<()> {
        let (mut draft, is_reloaded) = (Draft::of(&self.writer.run), revision.pipeline.is_some());
        let pipeline = draft.revise(revision)?;
        let held = Vec::from_iter(draft.run.branch().held().map(|(id, _)| id).filter(|_| is_reloaded));
        for id in held {
            draft.add(Engine { run: &draft.run, pipeline: &pipeline }.judge_again(id)?)?;
        }
        draft.require_agents(&pipeline)?;
        if draft.events.is_empty() { Ok(()) } else { self.commit(draft.events) }
    }
}
