//! The handoffs and tool calls of a session that wait for a person. Looking takes no lock.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Map, Value};

use super::review::{Review, Verb};
use super::seen::Seen;
use super::snapshot::Snapshot;
use crate::base::Result;
use crate::engine;
use crate::handoff::Check;
use crate::session::{
    self, Action, Comment, Event, Handoff, HandoffId, Hold, Item, Origin, PendingTool, Run, Standing, State, Status,
};

#[derive(Clone)]
pub struct Waiting {
    pub session: PathBuf,
    pub pipeline: String,
    pub input: Arc<Map<String, Value>>,
    pub held: Held,
    /// Those of approve, override, retry and abort that it allows. To abort a tool call is to deny it.
    pub actions: Vec<Action>,
    /// When it was held. A fixture has no times.
    pub since: Option<Timestamp>,
    pub comments: Vec<Comment>,
    pub seen: Seen,
}

#[derive(Clone)]
pub enum Held {
    Handoff { handoff: Arc<Handoff>, standing: Standing },
    Tool { agent: String, call: PendingTool },
}

/// A session as a reviewer sees it: on its current branch, since a person has moved on from the others.
#[derive(Default)]
pub struct Listing {
    pub pipeline: String,
    pub waiting: Vec<Waiting>,
    /// `None` for a session that is gone.
    pub status: Option<Status>,
    pub error: Option<String>,
    pub output: Option<Value>,
    pub outlook: Outlook,
    /// What has become of those that waited at an earlier look.
    pub settled: Vec<Settled>,
    /// Says that its end is cut off, as by a crash or a copy that did not finish.
    pub notice: Option<String>,
    /// Whether it has a writer, where that bears on what waits.
    pub(super) is_locked: Option<bool>,
}

/// What resuming a run would come to.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Outlook {
    /// It has ended, or all of it waits.
    #[default]
    Nothing,
    /// Only its app takes it further.
    App,
    GoesOn,
    /// It would forward this handoff, which is paused and not held, as at a breakpoint.
    Undecided(HandoffId),
}

pub struct Settled {
    /// See [`Waiting::turn`].
    pub turn: String,
    pub item: Item,
    /// `approved by bob`
    pub words: String,
    pub is_stopped: bool,
}

/// When each was made, and when it was first held.
#[derive(Default)]
struct Times {
    made: HashMap<Item, Timestamp>,
    held: HashMap<HandoffId, Timestamp>,
}

impl Times {
    fn note(&mut self, at: Timestamp, event: &Event) {
        match event {
            Event::Handoff(handoff) => _ = self.made.insert(Item::Handoff(handoff.id), at),
            Event::Tool { call, .. } => _ = self.made.entry(Item::Tool(call.id)).or_insert(at),
            Event::Decision { handoff, decision, .. } if matches!(decision.action, Action::Hold | Action::Review) => {
                self.held.entry(*handoff).or_insert(at);
            }
            _ => {}
        }
    }

    /// An edit or a new judgement does not begin the wait anew.
    fn waiting_since(&self, run: &Run, handoff: &Handoff) -> Option<Timestamp> {
        let is_the_same_reply = |it: &&Handoff| it.origin == Origin::Edit || it.is_rejudged;
        let versions = run.attempts_up_to(handoff).take_while(is_the_same_reply).count() + 1;
        let held = run.attempts_up_to(handoff).take(versions).filter_map(|it| self.held.get(&it.id));
        held.min().or(self.made.get(&Item::Handoff(handoff.id))).copied()
    }
}

impl Listing {
    /// `turns` are those to tell of if they no longer wait.
    pub fn read(path: &Path, turns: &[String]) -> Result<(Self, Run)> {
        let mut times = Times::default();
        let snapshot = Snapshot::read_with(path, |at, event| at.into_iter().for_each(|at| times.note(at, event)))?;
        let (notice, run) = (snapshot.notice.clone().filter(|_| !session::is_locked(path)), snapshot.whole()?);
        let (branch, input) = (run.branch(), Arc::new(run.start.input.clone()));
        let is_under_way = run.driver().runs_by_itself() && branch.output.is_none() || !run.interruptions().is_empty();
        let is_locked = (is_under_way || run.driver().runs_by_itself() && branch.held().next().is_some())
            .then(|| session::is_locked(path));
        // What a breakpoint held waits for nothing once its app has gone. A person's mark stays.
        let is_over = run.driver().runs_by_itself() && is_locked != Some(true);
        let held = branch.held().filter(|(_, hold)| !is_over || matches!(hold, Hold::Marked(_)));
        let handoffs = held.filter_map(|(id, _)| {
            let (handoff, standing) = (run.handoffs.get(&id)?.clone(), branch.standing(id)?.clone());
            let allows = |action: &Action| match action {
                Action::Approve if handoff.is_question() => true,
                Action::Retry if is_over || !handoff.can_be_sent_back() => false,
                _ => engine::allows(&run, id, *action).is_ok(),
            };
            let actions = [Action::Approve, Action::Override, Action::Retry, Action::Abort];
            let (actions, since) = (actions.into_iter().filter(allows).collect(), times.waiting_since(&run, &handoff));
            Some((Item::Handoff(id), Held::Handoff { handoff, standing }, actions, since))
        });
        let tools = branch.held_tools().map(|(due, call)| {
            let (item, held) = (Item::Tool(call.id), Held::Tool { agent: due.slot.agent.clone(), call: call.clone() });
            (item, held, vec![Action::Approve, Action::Abort], times.made.get(&item).copied())
        });
        let waiting = handoffs.chain(tools).filter(|_| branch.aborted.is_none());
        let waiting = Vec::from_iter(waiting.filter_map(|(item, held, actions, since)| {
            let (session, pipeline, comments) = (path.into(), run.start.name.clone(), run.comments_on(item).cloned());
            let (input, comments, seen) = (input.clone(), comments.collect(), Seen::of(&run, item)?);
            Some(Waiting { session, pipeline, input, held, actions, since, comments, seen })
        }));
        let over = turns.iter().filter(|turn| waiting.iter().all(|it| it.turn() != **turn));
        let settled = over.filter_map(|turn| Settled::of(&run, turn)).collect();
        let (pipeline, status, error) = (run.start.name.clone(), Some(run.status()), run.error().map(|it| it.message));
        Ok((
            Self {
                pipeline,
                waiting,
                status,
                error,
                output: run.output(),
                outlook: Outlook::of(&run),
                settled,
                notice,
                is_locked,
            },
            run,
        ))
    }
}

impl Outlook {
    pub fn of(run: &Run) -> Self {
        let branch = run.branch();
        let mut free =
            run.open_handoffs().filter(|(_, it)| it.waiting().is_none() && it.state == State::Open).peekable();
        let has_work = free.peek().is_some() || branch.due.len() > branch.held_tools().count();
        match free.find(|(handoff, standing)| standing.awaits_judges().is_none() && !handoff.is_rejudged) {
            _ if !run.driver().can_go_back() => Self::App,
            _ if branch.aborted.is_some() || !has_work => Self::Nothing,
            Some((handoff, _)) => Self::Undecided(handoff.id),
            None => Self::GoesOn,
        }
    }
}

impl Settled {
    fn of(run: &Run, turn: &str) -> Option<Self> {
        let (item, word, by, is_stopped) = if let Ok(id) = turn.parse() {
            let last = engine::find_tool(run, id).ok()?.0.decisions.last();
            let word = last.map_or("no longer held", |it| it.action.words());
            (Item::Tool(id), word, last.map(|it| &it.by), run.branch().aborted.is_some())
        } else {
            let (handoff, standing) = run.find(run.latest_in(run.branch(), turn)?.id)?;
            let word = match standing.word() {
                _ if standing.awaits_judges().is_some() => "approved",
                Some("retrying") => "sent back",
                Some("held") | None => "no longer held",
                Some(word) => word,
            };
            let by = standing.decisions.last().and_then(|it| it.by.as_ref()).filter(|_| standing.waiting().is_none());
            (Item::Handoff(handoff.id), word, by, run.branch().aborted.is_some())
        };
        let words = by.map_or(word.into(), |by| format!("{word} by {by}"));
        Some(Self { turn: turn.to_owned(), item, words, is_stopped })
    }
}

impl Waiting {
    pub fn id(&self) -> Item {
        match &self.held {
            Held::Handoff { handoff, .. } => Item::Handoff(handoff.id),
            Held::Tool { call, .. } => Item::Tool(call.id),
        }
    }

    /// What names it in its session, also through edits and retries.
    pub fn turn(&self) -> String {
        self.handoff().map_or_else(|| self.id().to_string(), |handoff| handoff.turn_id.clone())
    }

    pub fn handoff(&self) -> Option<&Handoff> {
        if let Held::Handoff { handoff, .. } = &self.held { Some(handoff) } else { None }
    }

    pub fn agent(&self) -> &str {
        match &self.held {
            Held::Handoff { handoff, .. } => &handoff.slot.agent,
            Held::Tool { agent, .. } => agent,
        }
    }

    pub fn route(&self) -> String {
        match &self.held {
            Held::Handoff { handoff, .. } => handoff.route(),
            Held::Tool { agent, call } => format!("{agent} calls {}", call.tool.name),
        }
    }

    pub fn note(&self) -> Option<&str> {
        match &self.held {
            Held::Handoff { standing, .. } => standing.review_note(),
            Held::Tool { call, .. } => call.hold(),
        }
    }

    pub fn is_question(&self) -> bool {
        self.handoff().is_some_and(|handoff| handoff.is_question())
    }

    pub fn failures(&self) -> impl Iterator<Item = &Check> {
        self.handoff().into_iter().filter(|handoff| !handoff.is_question()).flat_map(|handoff| handoff.failures())
    }

    /// One that is carried out only if this is still what waits.
    pub fn review(&self, verb: Verb, note: Option<String>) -> Review {
        Review { seen: Some(self.seen.clone()), ..Review::new(self.id(), verb, note) }
    }
}
