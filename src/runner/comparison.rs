//! A replay of a fixture, by a pipeline or an app: whether it passes, and whether it may take the fixture's place.

use std::path::Path;

use super::expect::{self, Expectation};
use crate::base::files::Existing;
use crate::base::secrets::{self, Key};
use crate::base::{Error, Result, text};
use crate::capture::carry::{self, Scope};
use crate::findings::{self, Finding};
use crate::inspect::{self, Difference};
use crate::session::{Counterparts, Fixture, Handoff, Item, ReplySource, Run, Status, Text};

pub struct Comparison {
    pub stored: Fixture,
    pub old: Run,
    pub new: Run,
    /// What the fixture would be if it were saved now, less its expectations.
    pub today: Fixture,
    pub counterparts: Counterparts,
    pub differences: Vec<Difference>,
    /// What is wrong whatever is accepted, such as a contract that is broken.
    pub objections: Vec<String>,
    /// Whether it needs a reply that only a model can give.
    pub lacks_reply: bool,
    /// Whether the replay was stopped, so that what it did not get to is not lost.
    pub is_cut_off: bool,
    pub expectations: Vec<Expectation>,
    /// What came of the hand edits whose payloads have changed.
    pub notes: Vec<String>,
    pub live_calls: usize,
    /// Why a model could not be asked again.
    pub failure: Option<Error>,
    /// What must be masked in anything that is written or printed.
    pub keys: Vec<Key>,
}

/// Which changes are written to the fixture.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Accept {
    None,
    /// Those that lose no work of a person's and no part of the run, and bring no new finding.
    Harmless,
    All,
}

#[derive(Default)]
pub struct TestResult {
    pub has_passed: bool,
    pub is_written: bool,
    /// `updated`, `1 hand edit`
    pub facts: Vec<String>,
    pub differences: Vec<Difference>,
    pub expectations: Vec<Expectation>,
    /// What accepting the change would lose, or has lost.
    pub losses: Vec<String>,
    pub notes: Vec<String>,
    /// What to do next.
    pub advice: Vec<&'static str>,
    pub error: Option<Error>,
}

const UPDATE: &str = "--update accepts this: it marks replies to changed prompts as stale, and deletes unused ones.";
const RECORD: &str = "--record asks a model again for each stale or missing reply.";
const OWN_WORDS: &str = "The fixture has your edited request. Make the same change in the app. If the app has the fix in \
    other words, --record asks the model again.";
const FORCE: &str = "Nothing was written. --force, with --update or --record, accepts the loss.";
const NO_CALL: &str =
    "The app failed before its first call, and nothing was written. With --record, it needs its usual key.";
const MISSED: &str = "No flag accepts a missed expectation or a broken contract, and nothing was written. Correct the cause, \
    or the `expect` in the fixture.";

impl Comparison {
    /// For a recording. It costs nothing where the replay has failed already.
    pub async fn ask_the_judge(&mut self, model: Option<&str>) {
        if self.failure.is_none() && !self.is_cut_off {
            match expect::ask_the_judge(&mut self.expectations, &self.stored, &self.new, model).await {
                Ok(spent) => self.live_calls += spent.calls,
                Err(error) => self.failure = Some(error),
            }
        }
    }

    pub fn conclude(mut self, path: &Path, accept: Accept) -> Result<TestResult> {
        if let Some(error) = self.failure {
            return Ok(TestResult {
                facts: vec!["nothing was recorded".into()],
                error: Some(error),
                ..TestResult::default()
            });
        }
        let (stored, today) = (&self.stored, &self.today);
        let is_changed = !self.differences.is_empty() || self.live_calls > 0;
        let is_moved = (&stored.pipeline, &stored.contracts_file, &stored.ignore)
            != (&today.pipeline, &today.contracts_file, &today.ignore);
        let is_sound = self.objections.is_empty() && self.expectations.iter().all(|it| it.objection.is_none());
        let losses = if is_changed && !self.is_cut_off { self.losses()? } else { Vec::new() };
        let may_write = accept == Accept::All || accept == Accept::Harmless && losses.is_empty();
        let is_written = (is_changed || is_moved) && may_write && is_sound && !self.is_cut_off;
        let has_passed = (is_written || !is_changed) && is_sound && self.expectations.iter().all(Expectation::is_met);

        let mut facts = Vec::new();
        if has_passed || is_written {
            let expected = expect::carried_over(&self.stored, [&self.old, &self.new], &self.counterparts)?;
            expect::add(&mut self.today, expected);
            expect::add_answers(&mut self.today, self.expectations.iter().flat_map(|it| it.answers.clone()));
            facts = self.facts(is_written);
        }
        if is_written {
            self.notes.extend(self.today.write(path, &self.keys, Existing::Replace)?);
        }
        let advice = match () {
            _ if has_passed => vec![],
            _ if !is_written && self.has_failed_before_any_call() => vec![NO_CALL],
            _ if !is_sound => vec![MISSED],
            _ if is_written || !is_changed || self.lacks_reply => vec![RECORD],
            _ if losses.is_empty() && !self.expectations.iter().all(Expectation::is_met) => vec![RECORD],
            _ if losses.is_empty() && self.edited_requests().next().is_some() => vec![OWN_WORDS],
            _ if losses.is_empty() => vec![UPDATE, RECORD],
            _ if self.live_calls > 0 => vec![FORCE],
            _ => vec![FORCE, RECORD],
        };
        let Self { mut differences, objections, mut expectations, notes, keys, .. } = self;
        differences.extend(objections.into_iter().map(Difference::note));
        let of_differences = differences.iter_mut().flat_map(|it| it.lines.iter_mut().chain([&mut it.what]));
        for line in of_differences.chain(expectations.iter_mut().filter_map(|it| it.objection.as_mut())) {
            *line = secrets::masked(line, &secrets::keys_in(line, &keys));
        }
        Ok(TestResult { has_passed, is_written, facts, differences, expectations, losses, notes, advice, error: None })
    }

    fn has_failed_before_any_call(&self) -> bool {
        let Self { new, is_cut_off, .. } = self;
        new.driver().runs_by_itself() && new.status() == Status::Failed && new.calls.is_empty() && !is_cut_off
    }

    fn losses(&self) -> Result<Vec<String>> {
        let mut losses = inspect::lost_work(&self.old, &self.new, &self.counterparts);
        let unsent = self.edited_requests().filter(|it| self.lacks_the_edit_of(it).unwrap_or(false));
        let words =
            |it: &Handoff| format!("the edited request of {} {}, which the app does not send", it.id, it.slot.agent);
        losses.extend(unsent.map(words));
        losses.extend(self.new_findings()?.iter().map(|it| format!("a run without the finding {}", it.headline())));
        losses.extend(inspect::lost_ending(&self.old, &self.new, &self.counterparts));
        Ok(losses)
    }

    /// Those of a kind that the stored run lacks at that agent. A fixture may be there to show that one is gone.
    fn new_findings(&self) -> Result<Vec<Finding>> {
        let Self { old, new, counterparts, .. } = self;
        let agent_now = |finding: &Finding, is_stored: bool| {
            let Item::Handoff(id) = finding.at else { return None };
            let now = if is_stored { counterparts.handoff(old, id, new) } else { new.find(id).map(|(it, _)| it) };
            now.map(|it| it.slot.agent.as_str())
        };
        let before = findings::of(old);
        let is_known = |finding: &&Finding| {
            let agent = agent_now(finding, false);
            let mut alike = before.all().iter().filter(|it| it.kind == finding.kind);
            alike.any(|it| agent_now(it, true).zip(agent).is_none_or(|(then, now)| then == now))
        };
        // As it would be written, so that both have the same detail, and no finding quotes what is masked.
        let today = self.today.masked(&self.keys)?.0.with_redaction()?.run()?;
        Ok(findings::of(&today).causes().filter(|it| !is_known(it)).cloned().collect())
    }

    /// The stored handoffs whose request a person edited without the app.
    fn edited_requests(&self) -> impl Iterator<Item = &Handoff> {
        self.old.history().map(|(it, _)| it).filter(|it| !it.request_edits.is_empty())
    }

    /// Whether the app's request has got the reply to the edited one, or is still what it was before the edit.
    fn lacks_the_edit_of(&self, edited: &Handoff) -> Option<bool> {
        let sent = self.counterparts.handoff(&self.old, edited.id, &self.new)?.answer.as_ref()?;
        let is_unedited = || {
            let (protocol, own) = (sent.outline().ok()?.0, sent.request_of_an_app().ok()?);
            let make = |request, edit: &Text| carry::edited(protocol, request, edit, Scope::ItsCall).ok();
            let made = edited.request_edits.iter().try_fold(own.clone(), make)?;
            Some(made != own && protocol.split(made).1 == edited.answer.as_ref()?.messages)
        };
        Some(sent.stale || sent.reply.source == ReplySource::Live && is_unedited()?)
    }

    fn facts(&self, is_written: bool) -> Vec<String> {
        let recorded = (self.live_calls > 0).then(|| format!("{} recorded", text::count(self.live_calls, "reply")));
        let mut facts = Vec::from_iter(is_written.then(|| recorded.unwrap_or_else(|| "updated".into())));
        facts.extend(self.today.caveats());
        let status = Some(self.new.status()).filter(|status| *status != Status::Finished);
        facts.extend(status.map(|status| format!("the run does not finish: {}", status.words())));
        let unused = self.old.history().filter(|(it, _)| self.counterparts.new_turn(&it.turn_id).is_none()).count();
        facts.extend((is_written && unused > 0).then(|| format!("{} deleted", text::count(unused, "unused handoff"))));
        facts
    }
}
