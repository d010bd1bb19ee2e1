//! What a reviewer does with a handoff or a tool call. It may come from another process, and one that is refused
//! changes nothing.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::drive::{Drive, LOCK_PAUSE, may_stick, now, operator};
use super::seen::Seen;
use crate::base::{Error, Result, json};
use crate::engine::{self, Amendment, Choice, ToolLocation};
use crate::handoff::Check;
use crate::handoff::{PayloadFile, Verdict, Written};
use crate::inspect;
use crate::session::{Action, CallId, Comment, Event, HandoffEvent, HandoffId, Item, Run, ToolState};

#[derive(Clone, Serialize, Deserialize)]
pub struct Review {
    pub item: Item,
    pub verb: Verb,
    /// The reason. It is also the text of an answer or a comment, and what the sender is told in a retry.
    pub note: Option<String>,
    pub by: String,
    /// Where it is given, nothing is decided if the item has changed since.
    pub seen: Option<Seen>,
    /// For an approval: whether its edit of a request is to be made again in later ones.
    #[serde(default)]
    pub sticks: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Verb {
    /// A payload is put in its place first. To force one that is not rejected is to approve it.
    Approve {
        payload: Option<PayloadFile>,
        is_forced: bool,
    },
    Abort,
    Retry,
    Answer,
    /// With the payload as JSON text. The edit waits in its turn.
    Edit(String),
    Amend(Vec<Amendment>),
    Comment,
    Unstick,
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
    objections_but(handoff, |_| false)
}

pub fn objections_but(handoff: &HandoffEvent, is_told: impl Fn(&Check) -> bool) -> impl Iterator<Item = String> {
    let open = handoff.checks.iter().filter(|check| check.objects() || check.is_pending() && check.detail.is_some());
    open.filter(move |check| !handoff.is_question() && !is_told(check))
        .map(|check| format!("    {} {check}", check.result.sign()))
}

impl Verb {
    /// Whether the run has something to go on with after it.
    pub fn lets_the_run_go_on(&self) -> bool {
        match self {
            Self::Approve { .. } | Self::Retry | Self::Answer => true,
            Self::Amend(all) => !matches!(all.last(), Some(Amendment::Arguments(_))),
            Self::Abort | Self::Edit(_) | Self::Comment | Self::Unstick => false,
        }
    }
}

impl Reviewed {
    fn plain(message: String) -> Self {
        Self { message, is_overruled: false, awaits_judges: false }
    }
}

impl Review {
    /// By whoever runs this process.
    pub fn new(item: Item, verb: Verb, note: Option<String>) -> Self {
        let note = note.map(|note| note.trim().to_owned()).filter(|note| !note.is_empty());
        Self { item, verb, note, by: operator(), seen: None, sticks: false }
    }

    /// `bob approved h2: it is fine`
    pub fn words(&self) -> String {
        let did = match &self.verb {
            Verb::Approve { payload: Some(_), .. } => "edited and approved",
            Verb::Amend(all) if matches!(all[..], [Amendment::Deny]) => "denied",
            Verb::Amend(all) if matches!(all[..], [Amendment::Result(_)]) => "typed the result of",
            Verb::Approve { .. } | Verb::Amend(_) if self.verb.lets_the_run_go_on() => "approved",
            Verb::Approve { .. } | Verb::Amend(_) | Verb::Edit(_) => "edited",
            Verb::Abort => "aborted",
            Verb::Retry => "sent back",
            Verb::Answer => "answered",
            Verb::Comment => "commented on",
            Verb::Unstick => "cleared the edit",
        };
        let note = self.note.as_ref().map(|note| format!(": {note}")).unwrap_or_default();
        format!("{} {did} {}{note}", self.by, self.item)
    }

    /// `patience` is for the lock of a memory store. A caller that leaves signals to the system needs none.
    pub fn apply(&self, driver: &mut dyn Drive, patience: Option<Duration>) -> Result<Reviewed> {
        if matches!(self.verb, Verb::Comment) {
            return self.comment(driver);
        } else if let (Verb::Unstick, Item::Handoff(id)) = (&self.verb, self.item) {
            return driver.stick(id, false, &self.by).map(|()| Reviewed::plain(format!("{id} sticks no longer.")));
        }
        driver.rules()?;
        self.seen.iter().try_for_each(|seen| seen.require_unchanged(driver.run(), self.item))?;
        if !matches!(self.verb, Verb::Answer) {
            require_undecided(driver.run(), self.item)?;
        }
        let (id, by) = match (self.item, &self.verb) {
            (Item::Tool(id), Verb::Amend(amendments)) => return self.amend(driver, id, amendments),
            (Item::Tool(id), _) => {
                return Err(Error::new(format!("{id} is a tool call, not a handoff"))
                    .hint("`baton review deny` refuses it, and tells its agent why."));
            }
            (Item::Handoff(id), _) => (id, &self.by),
        };
        let decide = |driver: &mut dyn Drive, handoff, action| {
            let (choice, began) = (Choice { handoff, action, note: self.note.clone() }, Instant::now());
            while !driver.try_to_decide(choice.clone(), by)? {
                if patience.is_some_and(|patience| began.elapsed() > patience) {
                    return Err(Error::new(format!("the memory store is locked, so {handoff} is not decided"))
                        .hint("Try again."));
                }
                std::thread::sleep(LOCK_PAUSE);
            }
            Ok(())
        };
        let message = match &self.verb {
            Verb::Approve { payload, is_forced } => {
                let (action, edit) = self.approval(driver, id, payload.as_ref(), *is_forced)?;
                let left_out = edit.as_ref().and_then(|edit| edit.left_out);
                if self.sticks {
                    may_stick(driver.run(), id, edit.is_some())?;
                }
                let new = edit.map_or(Ok(id), |edit| driver.edit(id, edit.payload, by))?;
                self.sticks.then(|| driver.stick(new, true, by)).transpose()?;
                decide(driver, new, action)?;
                let stuck =
                    format!("It sticks for the rest of its conversation, until `baton review unstick FILE {new}`.");
                return approved(driver.run(), [id, new], action, left_out.or(self.sticks.then_some(&stuck)));
            }
            Verb::Abort => decide(driver, id, Action::Abort).map(|()| format!("{id} is aborted."))?,
            Verb::Retry => {
                let handoff = engine::find(driver.run(), id)?.0;
                if !handoff.can_be_sent_back() {
                    return Err(Error::new(format!("no model made {id}, so it cannot be sent back"))
                        .hint("Edit it, answer it or abort it."));
                }
                let message = format!("{id} is sent back to {}.", handoff.slot.agent);
                decide(driver, id, Action::Retry).map(|()| message)?
            }
            Verb::Answer => driver
                .answer(id, self.note.as_deref().unwrap_or_default(), by)
                .map(|()| format!("{id} is answered."))?,
            Verb::Edit(payload) => self.edit(driver, id, payload)?,
            Verb::Amend(_) | Verb::Comment | Verb::Unstick => {
                return Err(Error::new(format!("{id} is a handoff, not a tool call")));
            }
        };
        Ok(Reviewed::plain(message))
    }

    /// Fails unless it is a comment, or its item waits for a person.
    pub(super) fn require_waiting(&self, run: &Run) -> Result<()> {
        let (branch, item) = (run.branch(), self.item);
        let handoffs = branch.held().map(|(id, _)| Item::Handoff(id));
        let mut waiting = handoffs.chain(branch.held_tools().map(|(_, call)| Item::Tool(call.id)));
        if matches!(self.verb, Verb::Comment) || waiting.any(|it| it == item) {
            return Ok(());
        }
        require_undecided(run, item)?;
        Err(Error::new(format!("{item} does not wait for a person, and its run is going on"))
            .hint("Try again once that has stopped."))
    }

    fn comment(&self, driver: &mut dyn Drive) -> Result<Reviewed> {
        let on = self.item;
        match on {
            Item::Handoff(id) => driver.run().locate(id).map(drop),
            Item::Tool(id) => engine::find_tool(driver.run(), id).map(drop),
        }?;
        let text = self.note.clone().ok_or_else(|| Error::new("a comment needs some words").hint("Type them."))?;
        driver.try_commit(vec![Event::Comment(Comment { on, by: self.by.clone(), at: now(), text })])?;
        Ok(Reviewed::plain(format!("Your comment is on {on}.")))
    }

    /// Editing is not forwarding, so an edit that nothing else holds is marked for review.
    fn edit(&self, driver: &mut dyn Drive, id: HandoffId, payload: &str) -> Result<String> {
        let payload = json::parse(payload).map_err(|invalid| Error::new(invalid.reason))?;
        let new = driver.edit(id, payload, &self.by)?;
        if engine::find(driver.run(), new)?.1.waiting().is_none() {
            let note = Some(format!("an edit of {id}, not yet approved"));
            driver.try_to_decide(Choice { handoff: new, action: Action::Review, note }, &self.by)?;
        }
        Ok(format!("{new} is your edit of {id}, and waits for a decision."))
    }

    fn amend(&self, driver: &mut dyn Drive, id: CallId, amendments: &[Amendment]) -> Result<Reviewed> {
        let done = match (engine::find_tool(driver.run(), id)?.1, amendments.last()) {
            (ToolLocation::InHandoff(handoff), _) => {
                let cause = format!("{id} has its result, and is part of {}", handoff.id);
                return Err(Error::new(cause).hint("`baton fork` goes back to it."));
            }
            (_, Some(Amendment::Result(_))) => "has your result",
            (ToolLocation::InAttempt(_), _) => {
                return Err(Error::new(format!("{id} has its result already")).hint("--result replaces that."));
            }
            (_, Some(Amendment::Deny)) => "is denied",
            (_, Some(Amendment::Arguments(_))) => "has your arguments, and waits for a decision",
            _ => "is approved",
        };
        driver.amend(id, amendments.to_vec(), self.note.clone(), &self.by)?;
        Ok(Reviewed::plain(format!("{id} {done}.")))
    }

    /// Judges any payload before anything is written. Gives the action to take, and the edit to make first.
    fn approval(
        &self,
        driver: &dyn Drive,
        id: HandoffId,
        payload: Option<&PayloadFile>,
        is_forced: bool,
    ) -> Result<(Action, Option<Written>)> {
        let (rules, run) = (driver.rules()?, driver.run());
        let (old, _) = engine::find(run, id)?;
        if payload.is_none() && old.payload.is_none() {
            let hint = if old.is_question() {
                "It is a question: use `baton review answer`."
            } else {
                "Give it one with --payload FILE."
            };
            return Err(Error::new(format!("{id} has no payload to forward")).hint(hint));
        } else if let Some(mismatch) = old.mismatch().filter(|_| payload.is_none()) {
            return Err(Error::new(mismatch).hint("Restore the file, or give it a payload with --payload FILE."));
        }
        let written = payload.map(|file| file.parse(&rules.form_of(old))).transpose()?;
        let edit = written.as_ref().map(|it| rules.judge_edit(run, old, it.payload.clone(), &self.by)).transpose()?;
        let judged = edit.as_ref().unwrap_or(old);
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

/// What came of approving `asked`, or its edit `id`.
fn approved(run: &Run, [asked, id]: [HandoffId; 2], action: Action, left_out: Option<&str>) -> Result<Reviewed> {
    let (_, standing) = engine::find(run, id)?;
    let awaits_judges = standing.awaits_judges().is_some();
    let is_overruled = !standing.is_forwarded() && !awaits_judges;
    let subject = if id == asked { id.to_string() } else { format!("{id}, your edit of {asked},") };
    let mut message = match action {
        _ if is_overruled => {
            let why = standing.decisions.last().and_then(inspect::decision_words).unwrap_or_default();
            format!("{subject} is still held. {why}")
        }
        Action::Override => format!("{subject} is approved over its failed checks. It is marked overridden."),
        _ => format!("{subject} is approved."),
    };
    message.extend(left_out.map(|what| format!(" {what}")));
    Ok(Reviewed { message, is_overruled, awaits_judges })
}

/// Of two reviewers, the first decides, also where the run has yet to act on that. Only the workbench takes it back.
fn require_undecided(run: &Run, item: Item) -> Result<()> {
    let earlier = match item {
        Item::Handoff(id) => {
            let (_, standing) = engine::find(run, id).map_err(|error| with_what_waits(error, run, id))?;
            let last = standing.decisions.last().filter(|decision| decision.by.is_some());
            let who = last.filter(|_| !standing.is_replaced()).and_then(inspect::decision_words);
            engine::allows(run, id, Action::Review).map_err(|error| {
                with_what_waits(error.suffixed(&who.map(|who| format!(": {who}")).unwrap_or_default()), run, id)
            })?;
            match (last.and(standing.asked_again()), standing.awaits_judges().filter(|asked| asked.then.is_some())) {
                (Some(again), _) => again.by.as_ref().map(|by| format!("sent back by {by}")),
                (_, asked) => asked.and_then(|it| it.by.as_ref()).map(|by| format!("approved by {by}")),
            }
        }
        Item::Tool(id) => {
            let mut pending = run.branch().due.iter().filter_map(|due| due.tool.as_ref());
            let approved = pending.find(|call| call.id == id && call.state == ToolState::Approved);
            approved.and_then(|call| call.tool.decisions.last()).map(|last| format!("approved by {}", last.by))
        }
    };
    let hint = "`baton resume` acts on that, and the workbench can still change it.";
    earlier.map_or(Ok(()), |earlier| Err(Error::new(format!("{item} is already {earlier}")).hint(hint)))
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
