//! Works out what "did it work?" compares at a handoff, and how each side's runs begin.

use std::sync::Arc;

use super::experiment::{Beginning, Experiment, RunOptions, StartingPoint};
use super::recorded::CHOOSE_A_MODEL;
use super::redo::Draft;
use crate::base::{Error, Result, text};
use crate::handoff::Verdict;
use crate::inspect::Side;
use crate::session::{Action, Branch, Event, Fixture, Handoff, HandoffId, Origin, Replies, Run, Setup};

/// A handoff to run from, and what to run with.
struct Arm<'a> {
    name: &'static str,
    handoff: &'a Handoff,
    setup: Setup,
}

/// The branch that holds the change: the one that `id` is seen on, unless it was changed only on another.
fn branch_with_the_change(run: &Run, id: HandoffId) -> Result<&Branch> {
    let (handoff, branch) = run.locate(id)?;
    let untouched =
        handoff.slot.replaces.is_none() && branch.has_forwarded(id) && branch.forked.is_none_or(|(_, at)| at != id);
    let forked_here = run.branches().iter().rfind(|other| other.forked.is_some_and(|(_, at)| at == id));
    Ok(forked_here.filter(|_| untouched).unwrap_or(branch))
}

impl Experiment {
    /// An edited payload is forwarded as it is. A re-run is asked afresh each time, since one lucky reply
    /// says little about a new prompt or model.
    pub fn from_handoff(run: &Run, id: Option<HandoffId>, options: RunOptions) -> Result<Self> {
        if !run.driver().follows_a_pipeline() {
            return Self::without_the_app(run, id, options);
        }
        let id = id.map_or_else(|| run.require_a_change(), Ok)?;
        let mut view = Draft::of(run);
        view.add(vec![Event::Select { branch: branch_with_the_change(run, id)?.id }])?;
        let (run, branch) = (&view.run, view.run.branch());
        let given = run.locate(id)?.0;
        let latest = run.latest_in(branch, &given.turn_id).unwrap_or(given);
        let awaited = branch.standing(latest.id).is_some_and(|standing| standing.is_run_again());
        let kept = run.kept_at_the_fork().filter(|(kept, _)| kept.turn_id == latest.turn_id);
        let original = match kept {
            Some((kept, _)) => Some(kept),
            None if given.id != latest.id || awaited => Some(given),
            None => run.before_the_change(latest),
        };
        let mut since =
            run.attempts_up_to(latest).take_while(|it| original.is_some_and(|original| original.id != it.id));
        let is_edit = latest.origin == Origin::Edit && !awaited;
        let cannot_forward = latest.next_attempts().is_empty()
            || latest.payload.is_none()
            || original.is_none() && latest.verdict == Verdict::Fail;
        if is_edit && latest.next_attempts().is_empty() {
            return Err(Error::new(format!("{} ends the run, so nothing after it can be measured", latest.id))
                .hint("Compare an earlier handoff."));
        }
        let afresh = !is_edit && (awaited || cannot_forward || since.any(|it| it.is_rerun));

        let chosen = options.model.clone().map(|model| Arc::new(Replies::Model(model)));
        let replies = chosen.clone().unwrap_or_else(|| branch.setup.replies.clone());
        if replies.is_recording() {
            return Err(Error::new("a recording gives the same reply every time").hint(CHOOSE_A_MODEL));
        }
        let edited = Setup { version: branch.setup.version, replies };
        let original = original.map(|handoff| {
            let first = || run.branches().iter().find(|other| other.has_forwarded(handoff.id));
            let forwarded_on = kept.map(|(_, parent)| parent).or_else(first);
            let Setup { version, replies } =
                if afresh { &handoff.setup } else { forwarded_on.map_or(&edited, |other| &other.setup) };
            let is_live = chosen.is_none() && !replies.is_recording();
            Arm {
                name: "original",
                handoff,
                setup: Setup { version: *version, replies: if is_live { replies } else { &edited.replies }.clone() },
            }
        });
        let mut notes = Vec::new();
        let original = original.filter(|arm| {
            let same = arm.setup.version == edited.version && arm.setup.replies.model() == edited.replies.model();
            let why_not = match afresh || kept.is_some() {
                true => same.then(|| "Both sides would run one version on one model, so there is one side.".to_owned()),
                false => (arm.handoff.payload.is_none() || arm.handoff.onward.unknown)
                    .then(|| format!("{} cannot be forwarded, so there is one side.", arm.handoff.id)),
            };
            notes.extend(why_not.clone());
            why_not.is_none()
        });
        let name = if original.is_some() { "edited" } else { "passed" };
        let arms: Vec<Arm<'_>> =
            original.into_iter().chain([Arm { name, handoff: latest, setup: edited.clone() }]).collect();
        if arms.iter().any(|arm| arm.setup.version != edited.version) {
            notes.push(format!(
                "Both sides are scored by the checks of version {}. Each is held by its own.",
                edited.version
            ));
        }

        let begun: Vec<(Side, StartingPoint)> =
            arms.iter().enumerate().map(|(side, arm)| arm.begin(run, side, afresh)).collect::<Result<_>>()?;
        let (sides, beginnings) = begun.into_iter().unzip();
        let each = if arms.len() > 1 { " a side" } else { "" };
        let title = format!("{}{each} from {}", text::count(options.repeat, "run"), latest.route());
        let mut experiment =
            Self::of_a_pipeline(title, sides, beginnings, Arc::new(run.pipeline(edited.version)?), options)?;
        experiment.rates.notes = notes;
        Ok(experiment)
    }
}

impl Arm<'_> {
    /// A run of its own, in which all that led to the handoff is a recording.
    fn begin(&self, run: &Run, side: usize, afresh: bool) -> Result<(Side, StartingPoint)> {
        let (id, pipeline) = (self.handoff.id, run.pipeline(self.setup.version)?);
        let mut fork = Draft::of(run);
        fork.fork(id)?;
        if afresh {
            fork.decide(id, Action::Rerun, None)?;
        }
        let (past, events) = Fixture::freeze(&fork.run)?.thaw()?;
        let mut opening = Draft { run: past, events };
        opening.add(vec![Event::Pipeline(pipeline.source.clone()), Event::Replies((*self.setup.replies).clone())])?;
        let rejected = self.handoff.verdict == Verdict::Fail;
        if !afresh {
            let action = if rejected { Action::Override } else { Action::Approve };
            opening.decide(id, action, Some("for a comparison".into()))?;
        }
        let what = match (afresh, rejected) {
            (true, _) => format!("{} is asked afresh", self.handoff.slot.agent),
            (false, true) => format!("{id} is forwarded over its failed checks"),
            (false, false) => format!("{id} is forwarded"),
        };
        let about = format!("{what} · {}", run.setup_words(&self.setup, &pipeline));
        let name = if self.name == "passed" { id.to_string() } else { self.name.to_owned() };
        Ok((
            Side { name: self.name.into(), about },
            StartingPoint { side, name, begins: Beginning::Pipeline(Arc::new(pipeline), opening.events) },
        ))
    }
}
