//! A reviewer's decision on a handoff. It may come from another process, and one that is refused changes nothing.

use serde::{Deserialize, Serialize};

use super::drive::{Drive, operator};
use crate::base::{Error, Result, text};
use crate::engine::{self, Choice};
use crate::handoff::{PayloadFile, Verdict, Written};
use crate::inspect;
use crate::session::{Action, BranchId, Handoff, HandoffEvent, HandoffId, Run, Standing};

#[derive(Serialize, Deserialize)]
pub struct Review {
    pub handoff: HandoffId,
    /// An approval, an override or an abort. An override of a handoff that is not rejected is an approval.
    pub action: Action,
    /// To put in its place first.
    pub payload: Option<PayloadFile>,
    pub note: Option<String>,
    pub by: String,
    /// Where it is given, nothing is decided if the handoff has changed since.
    pub seen: Option<Seen>,
}

/// A handoff as a reviewer was shown it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Seen {
    branch: BranchId,
    /// Of its payload and its checks.
    fingerprint: String,
    decisions: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Reviewed {
    pub message: String,
    /// Whether Baton has asked for another review or run it again, as it does where a store has changed under it.
    pub is_overruled: bool,
    pub awaits_judges: bool,
}

/// A line for each check that objects, or whose judge has failed.
pub fn objections(handoff: &HandoffEvent) -> impl Iterator<Item = String> {
    let open = handoff.checks.iter().filter(|check| check.objects() || check.is_pending() && check.detail.is_some());
    open.filter(|_| !handoff.is_question()).map(|check| format!("    {} {check}", check.result.sign()))
}

impl Seen {
    pub fn of(run: &Run, handoff: &Handoff, standing: &Standing) -> Self {
        let fingerprint = text::fingerprint(&format!("{:?}", (&handoff.payload, &handoff.checks)));
        Self { branch: run.branch().id, fingerprint, decisions: standing.decisions.len() }
    }

    pub fn require_unchanged(&self, run: &Run, id: HandoffId) -> Result<()> {
        let now = run.find(id).map(|(handoff, standing)| (Self::of(run, handoff, standing), standing));
        let change = match now.filter(|(now, _)| (now.branch, &now.fingerprint) == (self.branch, &self.fingerprint)) {
            None => "the session has moved to another branch or run".into(),
            Some((now, standing)) if now.decisions == self.decisions && standing.waiting().is_some() => return Ok(()),
            Some((_, standing)) => {
                match standing.decisions.iter().skip(self.decisions).next_back().and_then(inspect::decision_words) {
                    Some(words) => format!("{id} has changed meanwhile: {words}"),
                    None => format!("{id} was {} meanwhile", standing.word().unwrap_or("changed")),
                }
            }
        };
        Err(Error::new(format!("Nothing was decided, because {change}")))
    }
}

impl Review {
    /// By whoever runs this process.
    pub fn new(handoff: HandoffId, action: Action, note: Option<String>) -> Self {
        Self { handoff, action, payload: None, note, by: operator(), seen: None }
    }

    pub fn apply(self, driver: &mut dyn Drive) -> Result<Reviewed> {
        let (action, edit) = self.allowed(driver)?;
        let Self { handoff: asked, note, by, .. } = self;
        let left_out = edit.as_ref().and_then(|edit| edit.left_out).map(|what| format!(" {what}")).unwrap_or_default();
        let id = edit.map_or(Ok(asked), |edit| driver.edit(asked, edit.payload, &by))?;
        driver.decide(Choice { handoff: id, action, note }, &by)?;

        let (_, standing) = engine::find(driver.run(), id)?;
        let awaits_judges = standing.awaits_judges().is_some();
        let is_overruled = action.forwards() && !standing.is_forwarded() && !awaits_judges;
        let subject = if id == asked { id.to_string() } else { format!("{id}, your edit of {asked},") };
        let message = match action {
            _ if is_overruled => standing.decisions.last().and_then(inspect::decision_words).unwrap_or_default(),
            Action::Abort => format!("{subject} is aborted."),
            Action::Override => format!("{subject} is approved over its failed checks. It is marked overridden."),
            _ => format!("{subject} is approved."),
        };
        Ok(Reviewed { message: message + &left_out, is_overruled, awaits_judges })
    }

    /// Judges any payload before anything is written. Gives the action to take, and the edit to make first.
    fn allowed(&self, driver: &dyn Drive) -> Result<(Action, Option<Written>)> {
        let (rules, run, id) = (driver.rules()?, driver.run(), self.handoff);
        self.seen.iter().try_for_each(|seen| seen.require_unchanged(run, id))?;
        engine::allows(run, id, Action::Review).map_err(|error| with_what_waits(error, run, id))?;
        let (old, _) = engine::find(run, id)?;
        if !self.action.forwards() {
            return Ok((self.action, None));
        } else if self.payload.is_none() && old.payload.is_none() {
            let hint = if old.is_question() {
                "It is a question: use `baton review answer`."
            } else {
                "Give it one with --payload FILE."
            };
            return Err(Error::new(format!("{id} has no payload to forward")).hint(hint));
        } else if let Some(mismatch) = old.mismatch().filter(|_| self.payload.is_none()) {
            return Err(Error::new(mismatch).hint("Restore the file, or give it a payload with --payload FILE."));
        }
        let written = self.payload.as_ref().map(|file| file.parse(&rules.form_of(old))).transpose()?;
        let edit = written.as_ref().map(|it| rules.judge_edit(run, old, it.payload.clone(), &self.by)).transpose()?;
        let (judged, is_forced) = (edit.as_ref().unwrap_or(old), self.action == Action::Override);
        driver.can_forward(judged)?;
        let is_rejected = judged.verdict == Verdict::Fail;
        if is_rejected && (!is_forced || judged.onward.unknown) {
            let what = if edit.is_some() { "that payload".into() } else { id.to_string() };
            let why = Vec::from_iter(objections(judged)).join("\n");
            return Err(Error::new(format!("{what} is rejected, so nothing was approved\n{why}")).hint(
                match judged.onward.unknown {
                    true => "Correct it with --payload FILE. With no route, it cannot be forced through.",
                    false => "Correct it with --payload FILE, or override the failed checks with --force.",
                },
            ));
        }
        let has_a_failed_judge = edit.is_none() && engine::allows(run, id, Action::Override).is_ok();
        Ok((if is_rejected || is_forced && has_a_failed_judge { Action::Override } else { Action::Approve }, written))
    }
}

fn with_what_waits(error: Error, run: &Run, id: HandoffId) -> Error {
    match (run.branches().iter().find(|it| it.held().any(|(held, _)| held == id)), run.branch().open.first()) {
        _ if !run.driver().can_go_back() => error,
        (Some(other), _) => {
            error.hint(format!("It waits on {0}. `baton resume --branch {0}` makes that the current one.", other.id))
        }
        (None, Some(open)) => error.hint(format!("The handoff that waits is {open}.")),
        (None, None) => error.hint("No handoff in this session waits for a decision."),
    }
}
