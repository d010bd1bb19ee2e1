//! Answers an app from a recording, and says how a request differs from the one that was recorded.

mod outcome;
mod recorded;
mod variables;

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

pub use recorded::{RecordedResponse, Work, document_of};
use regex::Regex;
use serde_json::Value;

use self::recorded::{request_for, stuck_edit};
use self::variables::{Shape, Variables};
use crate::base::redaction::{self, Redaction};
use crate::base::secrets::{self, Key, Masks};
use crate::base::{Error, Result, json, text};
use crate::capture::carry::RequestEdit;
use crate::inspect::{self, Difference};
use crate::ops::Snapshot;
use crate::session::{self, FileKind, Fixture, Handoff, HandoffId, Run};
use crate::{protocol, runner};

/// Of the unused requests, the earliest are compared with one that matches none.
const MOST_COMPARED: usize = 64;

/// What becomes of a request that the recording does not have.
#[derive(Clone, Default, PartialEq, Eq)]
pub enum Renewal {
    /// It is refused.
    #[default]
    None,
    /// It gets the reply to the request that it has taken the place of.
    Update,
    /// It goes to the upstream. So does one whose reply is stale, and any of these agents.
    Record(Vec<String>),
    /// As `None` before this handoff, and from there on all goes to the upstream.
    From(HandoffId),
}

struct Entry {
    /// The one that went to the app.
    handoff: Arc<Handoff>,
    /// The request itself is made when needed, since together they grow with the square of the run.
    request: Shape,
    is_used: bool,
    /// It is to be asked afresh, after `--from`.
    is_later: bool,
    /// The app gave up waiting for it, and need not make the request again.
    was_abandoned: bool,
    /// The entry whose reply must reach the app first.
    follows: Option<usize>,
    finished: Option<Instant>,
    /// What it has come to in the replay.
    made: Option<HandoffId>,
}

impl Entry {
    fn is_awaited(&self) -> bool {
        !self.is_used && !self.is_later && !self.was_abandoned
    }
}

/// What the recording has for a request.
#[derive(Default)]
pub struct Plan {
    pub entry: Option<usize>,
    /// The name that the agent has in the recording.
    pub agent: Option<String>,
    /// `None` is for the upstream.
    pub reply: Option<RecordedResponse>,
    /// Where that reply came from.
    pub server: Option<String>,
    /// What had stuck from an earlier request.
    pub request_edit: Option<RequestEdit>,
    pub on_request: Option<Work>,
    pub on_reply: Option<Work>,
    /// Whether the request is the recorded one.
    pub is_same: bool,
}

/// Where the reply stands that must reach the app before another.
pub enum Predecessor {
    NotAsked,
    UnderWay,
    Finished(Instant),
}

pub struct Recording {
    pub fixture: Fixture,
    run: Run,
    renewal: Renewal,
    entries: Vec<Entry>,
    /// The fixture's own patterns, and those given for this replay.
    ignore: Vec<Regex>,
    variables: Variables,
    redaction: Redaction,
    /// Those in the recorded requests. The app's own have the keys.
    masks: Masks,
    own_keys: Vec<Key>,
    differences: Vec<Difference>,
    pub has_refused: bool,
    /// Whether a request has come that no recorded reply can be given to.
    lacks_reply: bool,
    pub notes: Vec<String>,
    /// Cleared once the app has shown that it does not make its calls side by side as it did.
    pub keeps_order: bool,
}

/// Long texts are broken at their line ends, so that a diff shows the line that changed.
fn lines_of(request: &Value) -> String {
    json::pretty(request).replace("\\n", "\\n\n")
}

/// The words of what a model is told.
fn words_of(request: &Value) -> HashSet<String> {
    let context = protocol::context_of(request);
    let texts = json::leaves(&context)
        .into_iter()
        .filter(|(pointer, _)| !pointer.ends_with("/role") && !pointer.ends_with("/type"));
    texts.filter_map(|(_, leaf)| leaf.as_str()).flat_map(str::split_whitespace).map(String::from).collect()
}

impl Recording {
    pub fn read(path: &Path, renewal: Renewal, ignore: &[String]) -> Result<Self> {
        let session = FileKind::of(path)?.is_session().then(|| Snapshot::read(path)?.whole()).transpose()?;
        let fixture = session.as_ref().map_or_else(|| Fixture::read(path), Fixture::freeze)?;
        // Without the app, a request takes the place of the recorded one, which only a fixture leaves out.
        let run = session.filter(|_| !fixture.without_app).map_or_else(|| fixture.run(), Ok)?;
        if fixture.imported.is_some() {
            return Err(Error::new(format!("{} is from an import, which cannot answer an app", path.display()))
                .hint("Record the app with `baton proxy`."));
        }
        if run.driver().follows_a_pipeline() {
            return Err(Error::new(format!("{} was made by a pipeline, and not through the proxy", path.display()))
                .hint("`baton test` replays it."));
        }
        runner::expect::read(&fixture, None)?;
        let sources = fixture.ignore.iter().chain(ignore.iter().filter(|source| !fixture.ignore.contains(source)));
        let mut this = Self {
            ignore: sources.map(|source| redaction::pattern(source)).collect::<Result<_>>()?,
            variables: Variables::new(fixture.clock.clone()),
            redaction: Redaction::new(&[], &fixture.redacted)?,
            own_keys: runner::own_keys(),
            masks: Masks::default(),
            entries: Vec::new(),
            differences: Vec::new(),
            has_refused: false,
            lacks_reply: false,
            notes: Vec::new(),
            keeps_order: true,
            fixture,
            run,
            renewal,
        };
        this.add_entries().map(|()| this)
    }

    fn add_entries(&mut self) -> Result<()> {
        let run = &self.run;
        let from = if let Renewal::From(id) = self.renewal { Some(run.locate(id)?.0) } else { None };
        let from = from.map(|handoff| {
            let first = run.attempts_up_to(handoff).last().unwrap_or(handoff);
            request_for(run, first).map_or(first.id, |(_, id)| id)
        });
        let went_on =
            |it: &&Arc<Handoff>| it.answer.is_some() && run.find(it.id).is_some_and(|(_, it)| it.is_forwarded());
        for handoff in run.handoffs.values().filter(went_on) {
            let changed = |why| Err(Error::new(why).hint("To keep that payload, take out its `checksum`."));
            handoff.mismatch().map_or(Ok(()), changed)?;
            let (request, first) = request_for(run, handoff)?;
            self.masks.add_from(&request.to_string());
            let (request, is_later) = (Shape::of(self.comparable(&request)), from.is_some_and(|from| first >= from));
            let was_abandoned = handoff.answer.as_ref().is_some_and(|call| call.was_abandoned());
            self.variables.hold(&request, document_of(handoff)?.1);
            self.entries.push(Entry {
                handoff: handoff.clone(),
                request,
                is_used: false,
                is_later,
                was_abandoned,
                follows: None,
                finished: None,
                made: None,
            });
        }
        for frozen in &self.fixture.handoffs {
            let index = |id: HandoffId| self.entries.binary_search_by_key(&id, |entry| entry.handoff.id).ok();
            if let Some((own, earlier)) = index(frozen.id).zip(frozen.finished_after.and_then(index)) {
                // An order with a circle in it would never be kept.
                self.entries[own].follows = Some(earlier).filter(|it| *it < own && !self.entries[*it].is_later);
            }
        }
        Ok(())
    }

    /// Whether all of the run is held to the recording.
    pub fn is_a_test(&self) -> bool {
        !matches!(self.renewal, Renewal::From(_))
    }

    fn comparable(&self, request: &Value) -> Value {
        protocol::comparable(request, &self.ignore)
    }

    /// With the masks that the fixture has.
    fn masked(&mut self, request: &Value) -> Value {
        let sent = request.to_string();
        let keys = self.masks.keys_behind(&sent, &self.own_keys);
        let masked = if keys.is_empty() { None } else { json::parse(&secrets::masked(&sent, &keys)).ok() };
        let mut request = masked.unwrap_or_else(|| request.clone());
        if !self.redaction.is_empty() {
            session::change_data(&mut request, false, &mut |text| {
                self.redaction.find_in(text);
                self.redaction.masked(text)
            });
        }
        request
    }

    /// Each reply is served once, to the same request, in whatever order they come.
    pub fn serve(&mut self, names: &[String], request: &Value) -> Result<Plan> {
        let agent = names.first().map_or("", String::as_str);
        let request = self.masked(request);
        let request = self.comparable(&request);
        let shape = Shape::of(request.clone());
        self.variables.read_clock(&shape);
        let unused = self.entries.iter().enumerate().filter(|(_, entry)| !entry.is_used);
        let fitting = unused.filter_map(|(index, entry)| Some((index, self.variables.fit(&entry.request, &shape)?)));
        if let Some((index, pairs)) = fitting.min_by_key(|(index, pairs)| {
            (self.entries[*index].is_later, self.entries[*index].was_abandoned, pairs.len())
        }) {
            self.variables.keep(pairs);
            return self.plan(index, agent, true);
        }
        let nearest = self.nearest(names, &request);
        let is_past_the_recording = !self.entries.iter().any(Entry::is_awaited);
        self.lacks_reply |= nearest.is_none() && !matches!(self.renewal, Renewal::Record(_));
        let difference = match &nearest {
            None if is_past_the_recording && matches!(self.renewal, Renewal::From(_)) => return Ok(Plan::default()),
            None if let Some(next) =
                self.entries.iter().find(|entry| entry.is_awaited() && self.renewal == Renewal::None) =>
            {
                let recorded = self.comparable(&request_for(&self.run, &next.handoff)?.0);
                self.difference(next, recorded, request, &format!(", or {agent} has made a new one"))
            }
            None => Difference::note(match is_past_the_recording {
                true => {
                    format!("{agent} made a request after the recording's {}", text::count(self.entries.len(), "call"))
                }
                false => format!("{agent} made a request that is like none that was recorded"),
            }),
            Some((index, recorded)) => self.difference(&self.entries[*index], recorded.clone(), request, ""),
        };
        let refusal = Error::new(format!("Baton has no recorded reply. {}", difference.what));
        self.differences.extend((!self.differences.contains(&difference)).then_some(difference));
        match (&self.renewal, nearest) {
            (Renewal::Update | Renewal::Record(_), Some((index, _))) => {
                self.variables.pair_loosely(&self.entries[index].request, &shape);
                self.plan(index, agent, false)
            }
            (Renewal::Record(_), None) => Ok(Plan::default()),
            _ => {
                (self.has_refused, self.keeps_order) = (true, false);
                Err(refusal)
            }
        }
    }

    /// Between the request of an entry and another, both comparable. `doubt` follows the heading.
    fn difference(&self, entry: &Entry, recorded: Value, asked: Value, doubt: &str) -> Difference {
        let [old, new] = self.variables.to_show(recorded, asked).map(|it| lines_of(&it));
        let what = format!("{} {}: the request changed{doubt}", entry.handoff.id, entry.handoff.slot.agent);
        Difference { what, lines: inspect::changed_lines(&old, &new) }
    }

    /// For a model call that no recording can have.
    pub fn refuse(&mut self, why: String) {
        self.has_refused |= self.is_a_test();
        let difference = Difference::note(why);
        self.differences.extend((self.is_a_test() && !self.differences.contains(&difference)).then_some(difference));
    }

    fn plan(&mut self, index: usize, agent: &str, is_same: bool) -> Result<Plan> {
        self.entries[index].is_used = true;
        let (Entry { handoff, is_later, .. }, run) = (&self.entries[index], &self.run);
        let for_the_app = |text: String| self.variables.for_this_run(self.redaction.unmasked(&text));
        let server = handoff
            .answer
            .as_ref()
            .and_then(|call| call.reply.server.clone().filter(|_| call.reply.stand_in.is_none()));
        if matches!(self.renewal, Renewal::From(_)) {
            let reply = (!is_later).then(|| RecordedResponse::of(handoff, for_the_app)).transpose()?;
            return Ok(Plan {
                entry: Some(index),
                agent: Some(handoff.slot.agent.clone()),
                reply,
                server,
                is_same,
                ..Plan::default()
            });
        }
        let mut reply = RecordedResponse::of(run.original_of(handoff).unwrap_or(handoff), for_the_app)?;
        reply.is_stale |= !is_same;
        let is_named = |names: &[String]| {
            names.iter().any(|it| [agent, &handoff.slot.agent, runner::ALL_AGENTS].contains(&it.as_str()))
        };
        let is_live = matches!(&self.renewal, Renewal::Record(names) if reply.is_stale || is_named(names));
        Ok(Plan {
            entry: Some(index),
            agent: Some(handoff.slot.agent.clone()),
            reply: (!is_live).then_some(reply),
            server,
            request_edit: stuck_edit(run, handoff, for_the_app),
            on_request: run.preparations(&handoff.slot).next().and_then(|held| Work::on(run, held, for_the_app)),
            on_reply: Work::on(run, handoff, for_the_app),
            is_same,
        })
    }

    /// The unused request that shares most of its words, since an agent may be in several conversations at once.
    fn nearest(&self, names: &[String], asked: &Value) -> Option<(usize, Value)> {
        let (asked, is_other) = (words_of(asked), |entry: &Entry| !names.contains(&entry.handoff.slot.agent));
        let mut unused = Vec::from_iter(self.entries.iter().enumerate().filter(|(_, it)| it.is_awaited()));
        let begun =
            HashSet::<_>::from_iter(self.entries.iter().filter(|it| it.is_used).map(|it| &it.handoff.conversation));
        let is_too_soon = |it: &Entry| {
            !self.run.arrived_as(&it.handoff).slot.inputs.is_empty() && !begun.contains(&it.handoff.conversation)
        };
        unused.sort_by_key(|(_, entry)| (is_other(entry), is_too_soon(entry)));
        let compared = unused.into_iter().take(MOST_COMPARED).filter_map(|(index, entry)| {
            let request = self.comparable(&request_for(&self.run, &entry.handoff).ok()?.0);
            let words = words_of(&request);
            let (shared, other) = (words.intersection(&asked).count(), words.symmetric_difference(&asked).count());
            // A reply is never given to a request that has little to do with it.
            (!is_other(entry) || shared >= other).then_some((
                (is_other(entry), is_too_soon(entry), other),
                index,
                request,
            ))
        });
        compared.min_by_key(|(distance, ..)| *distance).map(|(_, index, request)| (index, request))
    }

    pub fn predecessor(&self, entry: usize) -> Option<Predecessor> {
        let earlier = self.entries.get(self.entries.get(entry)?.follows.filter(|_| self.keeps_order)?)?;
        let waiting = if earlier.is_used { Predecessor::UnderWay } else { Predecessor::NotAsked };
        Some(earlier.finished.map_or(waiting, Predecessor::Finished))
    }

    /// Notes that the exchange of an entry is over, and the handoff that it came to.
    pub fn finish(&mut self, entry: usize, made: Option<HandoffId>) {
        if let Some(entry) = self.entries.get_mut(entry) {
            entry.finished.get_or_insert_with(Instant::now);
            entry.made = made.or(entry.made);
        }
    }
}
