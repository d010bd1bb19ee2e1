//! Follows a phrase through a run, and finds each hop at which it is dropped, changed or comes in.

use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};
use serde::Serialize;
use serde_json::Value;

use super::matching::{Phrase, field_in};
use super::{Match, Presence};
use crate::base::{Error, Progress, Result, json};
use crate::session::{Action, Evidence, Handoff, HandoffId, Origin, Run};

/// A prompt that has some changed form is searched for the one that was given only in so many of its last texts, since
/// each hop may give another.
const LATEST_TEXTS: usize = 16;

pub struct Trace<'a> {
    pub text: String,
    pub input: Match,
    pub steps: Vec<Step<'a>>,
}

pub struct Step<'a> {
    pub handoff: &'a Handoff,
    /// A retry or an edit has taken its place, so nothing after it depends on it.
    pub replaced: bool,
    pub prompt: Match,
    pub output: Match,
    pub payload: Match,
    pub hops: Vec<Hop>,
}

/// What stands between two places that the phrase can be in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// From what the agent was given to its prompt.
    Template,
    /// From one call of an app, prompt and reply, to its next request.
    App,
    /// From the prompt to the output.
    Model,
    /// From the result of a tool.
    Tool,
    /// From the output to the payload.
    Parsing,
    /// From what was given to the payload, where no model is asked.
    Step,
    /// From the model's payload to a person's.
    Edit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    Dropped,
    Changed,
    Added,
}

pub struct Hop {
    pub stage: Stage,
    pub fate: Fate,
    /// The words that it has become.
    pub now: Option<String>,
}

fn hop(stage: Stage, before: &Match, after: &Match) -> Option<Hop> {
    let fate = match (before.presence, after.presence) {
        (before, after) if before == after => return None,
        (_, Presence::Absent) => Fate::Dropped,
        (Presence::Present, Presence::Changed) => Fate::Changed,
        // Words that happen to be alike, where the phrase was never given.
        (_, Presence::Changed) => return None,
        (_, Presence::Present) => Fate::Added,
    };
    Some(Hop { stage, fate, now: after.now.clone() })
}

/// Looks for a phrase in prompts. They share their texts, so it knows each by its address.
struct PromptSearch<'a> {
    run: &'a Run,
    phrase: &'a Phrase,
    found: HashMap<*const str, Match>,
    /// For the latest of the forms that it has changed into.
    changed: Option<(String, HashMap<*const str, bool>)>,
}

impl PromptSearch<'_> {
    /// In the author's words and an operator's note. A schema that lists a value does not tell the agent that value.
    fn in_prompt(&mut self, handoff: &Handoff, given: &Match) -> Match {
        let run = self.run;
        let retried = run.original_of(handoff).and_then(|original| run.find(run.first_judged(original).slot.replaces?));
        let retry = retried.and_then(|(_, standing)| standing.asked_again()).filter(|it| it.action == Action::Retry);
        let messages = handoff.answer.iter().flat_map(|call| &call.messages);
        let authored = messages.flat_map(|it| {
            let calls = it.tool_calls.iter().filter(|_| run.driver().passes_history_on()).map(|call| &*call.arguments);
            calls.chain([&*it.text])
        });
        let texts = Vec::from_iter(authored.chain(retry.and_then(|retry| retry.note.as_deref())));
        let mut best = Match::default();
        for &text in &texts {
            let found = self.found.entry(text).or_insert_with(|| self.phrase.in_text(text));
            if (found.presence, found.likeness) > (best.presence, best.likeness) {
                best = found.clone();
            }
        }
        // A value that had changed already is carried on in its new form.
        let now = given.now.as_ref().filter(|_| best.presence != Presence::Present || given.is_whole);
        let Some((now, changed)) = now.and_then(|now| Some((now, Phrase::new(now)?))) else { return best };
        self.changed.take_if(|(earlier, _)| earlier != now);
        let (_, known) = self.changed.get_or_insert_with(|| (now.clone(), HashMap::new()));
        let mut latest =
            texts.iter().rev().take(if best.presence == Presence::Changed { LATEST_TEXTS } else { usize::MAX });
        let is_carried = latest.any(|&text| *known.entry(text).or_insert_with(|| changed.stands_in_text(text)));
        if is_carried { Match { field: None, ..given.clone() } } else { best }
    }
}

/// What the model has added may be what a tool told it.
fn from_a_tool(hop: Hop, handoff: &Handoff, phrase: &Phrase) -> Hop {
    let mut results = handoff.answer.iter().flat_map(|call| &call.messages).filter(|it| it.result.is_some());
    let was_told = hop.fate == Fate::Added && results.any(|it| phrase.in_text(&it.added).presence == Presence::Present);
    if was_told { Hop { stage: Stage::Tool, ..hop } } else { hop }
}

impl Step<'_> {
    pub fn is_captured(&self) -> bool {
        self.handoff.answer.as_ref().is_none_or(|call| call.is_captured())
    }

    /// What its receivers may have from it.
    fn had(&self, run: &Run) -> &Match {
        let is_in_history = run.driver().passes_history_on() && self.prompt.presence > self.payload.presence;
        if is_in_history { &self.prompt } else { &self.payload }
    }
}

/// What the app should have put into a request that lacks the phrase. Where the request was to get only a sender's
/// words, and they lack it too, that sender's model has dropped it.
fn owed(run: &Run, steps: &mut [Step<'_>], senders: &[(usize, Evidence)], is_replaced: bool) -> Match {
    let sent = senders
        .iter()
        .filter(|(_, evidence)| *evidence != Evidence::Choice)
        .map(|(at, evidence)| if evidence.passes_history_on() { steps[*at].had(run) } else { &steps[*at].payload });
    let owed = sent.max_by_key(|finding| finding.presence).cloned().unwrap_or_default();
    let in_words = senders.iter().filter(|(_, it)| matches!(it, Evidence::Quote | Evidence::Task | Evidence::Answer));
    for (at, _) in in_words.filter(|_| owed.presence == Presence::Absent && !is_replaced) {
        let Step { prompt, payload, hops, .. } = &mut steps[*at];
        let is_told = hops.iter().any(|hop| hop.stage != Stage::App && hop.fate == Fate::Dropped);
        hops.extend(hop(Stage::Model, prompt, payload).filter(|_| !is_told && prompt.presence == Presence::Present));
    }
    owed
}

/// Takes back each drop after which the phrase is not lost: it reaches the output, or a later agent gets it by another
/// way. An app's agent that still has it in its own history has not got it back, and what a person has put back,
/// or a model has thought of again, was lost.
fn keep_only_losses(run: &Run, steps: &mut [Step<'_>], places: &HashMap<HandoffId, usize>, phrase: &Phrase) {
    let is_there = |found: &Match| found.presence == Presence::Present;
    let mut has_had_it = HashSet::new();
    let mut has_it = |step: &Step<'_>| {
        let is_new_to_it = is_there(&step.prompt)
            && has_had_it.insert((step.handoff.slot.agent.clone(), step.handoff.conversation.clone()));
        !step.replaced
            && (is_there(&step.payload) || is_new_to_it || is_there(&step.prompt) && !run.driver().passes_history_on())
    };
    let has_it = Vec::from_iter(steps.iter().map(&mut has_it));
    let is_put_back = |step: &Step<'_>| {
        step.hops.iter().any(|hop| hop.fate == Fate::Added && matches!(hop.stage, Stage::Edit | Stage::Model))
    };
    let first_open = steps.iter().rposition(is_put_back).map_or(0, |last| last + 1);
    let is_in_the_output =
        !run.has_several_conversations() && run.output().is_some_and(|it| is_there(&phrase.in_payload(&it)));
    let mut is_had_later = vec![false; steps.len()];
    for (index, step) in steps.iter_mut().enumerate().skip(first_open).rev() {
        if is_had_later[index] || is_in_the_output && !is_there(&step.payload) {
            step.hops.retain(|hop| hop.fate != Fate::Dropped);
        }
        let inputs = step.handoff.slot.inputs.iter().filter(|_| is_had_later[index] || has_it[index]);
        Vec::from_iter(inputs.filter_map(|input| places.get(input)))
            .into_iter()
            .for_each(|it| is_had_later[*it] = true);
    }
}

/// A call that was not captured may have had the phrase, so it is not said to be lost there, or on the way to or from it.
fn blame_nothing_unseen(steps: &mut [Step<'_>], places: &HashMap<HandoffId, usize>) {
    let is_unseen = Vec::from_iter(steps.iter().map(|step| !step.is_captured()));
    for index in 0..steps.len() {
        let senders = steps[index].handoff.slot.inputs.iter().filter_map(|id| places.get(id).copied());
        let ends = Vec::from_iter(senders.chain([index]));
        if ends.iter().any(|end| is_unseen[*end]) {
            ends.into_iter().for_each(|end| steps[end].hops.retain(|hop| hop.fate == Fate::Added));
        }
    }
}

impl<'a> Trace<'a> {
    /// Follows the value of a field: the one of `from`, or else the first of that name in the inputs or a payload.
    pub fn of_field(run: &'a Run, field: &str, from: Option<&Value>, progress: &Progress) -> Result<Self> {
        let payloads = run.history().filter(|(_, it)| !it.is_replaced()).filter_map(|(handoff, _)| handoff.value());
        let mut places = from.cloned().into_iter().chain([Value::Object(run.start.input.clone())]).chain(payloads);
        let value = places.find_map(|place| Some(json::plain(field_in(&place, field)?.1))).ok_or_else(|| {
            Error::new(format!("no input or payload has a value at `{field}`"))
                .hint("Name one value, such as budget or rules.0.")
        })?;
        Self::follow(run, &value, Some(field), progress)
    }

    pub fn of(run: &'a Run, text: &str, progress: &Progress) -> Result<Self> {
        Self::follow(run, text, None, progress)
    }

    /// Through the current branch.
    fn follow(run: &'a Run, text: &str, field: Option<&str>, progress: &Progress) -> Result<Self> {
        let phrase = Phrase::new(text)
            .ok_or_else(|| Error::new("there is nothing to trace").hint("Give a word, a number or a phrase."))?;
        let input = phrase.in_payload(&Value::Object(run.start.input.clone()));
        let (mut steps, mut places) = (Vec::<Step<'_>>::new(), HashMap::<HandoffId, usize>::new());
        let mut search = PromptSearch { run, phrase: &phrase, found: HashMap::new(), changed: None };
        for (handoff, standing) in run.history() {
            progress.reach(steps.len(), run.branch().order.len())?;
            let senders =
                Vec::from_iter(handoff.all_links().filter_map(|it| Some((*places.get(&it.from)?, it.evidence))));
            let received = senders.iter().map(|(at, _)| steps[*at].had(run));
            let mut given = received.max_by_key(|finding| finding.presence).unwrap_or(&input).clone();
            if let Some(item) = run.item_for(&handoff.slot) {
                given = phrase.in_payload(item);
            }
            let in_payload = |handoff: &Handoff| {
                let Some(payload) = handoff.value() else { return Match::default() };
                let name = field.or(given.field.as_deref().filter(|_| given.is_whole));
                name.and_then(|name| phrase.in_field(&payload, name)).unwrap_or_else(|| phrase.in_payload(&payload))
            };
            let (payload, original) = (in_payload(handoff), run.original_of(handoff));
            let read = original.filter(|_| handoff.origin == Origin::Edit).map_or_else(|| payload.clone(), in_payload);
            let prompt = search.in_prompt(handoff, &given);
            // The payload is the part of the output that counts, and says it without JSON's punctuation.
            let mut output = phrase.in_text(handoff.answer.as_ref().map_or("", |call| &call.reply.text));
            if read.is_whole || read.presence >= output.presence {
                output = Match { field: None, ..read.clone() };
            }
            let is_a_request = run.driver().holds_requests() && handoff.answer.is_none();
            let arrived = if is_a_request { &read } else { &prompt };
            if run.driver().passes_history_on() && arrived.presence == Presence::Absent {
                given = owed(run, &mut steps, &senders, standing.is_replaced());
            }
            let hops = match original {
                Some(_) if is_a_request => {
                    vec![hop(Stage::App, &given, &read), hop(Stage::Edit, &read, &payload)]
                }
                // The app may pass its history on, so a reply drops nothing by leaving it out.
                Some(_) if run.driver().passes_history_on() => vec![
                    hop(Stage::App, &given, &prompt),
                    hop(Stage::Model, &prompt, &read).filter(|hop| hop.fate != Fate::Dropped),
                    hop(Stage::Edit, &read, &payload),
                ],
                Some(original) if original.is_question() => vec![hop(Stage::Edit, &Match::default(), &payload)],
                Some(original) if original.answer.as_ref().is_none_or(|call| call.tool.is_some()) => {
                    vec![hop(Stage::Step, &given, &read), hop(Stage::Edit, &read, &payload)]
                }
                Some(_) => vec![
                    hop(Stage::Template, &given, &prompt),
                    hop(Stage::Model, &prompt, &output).map(|hop| from_a_tool(hop, handoff, &phrase)),
                    hop(Stage::Parsing, &output, &read),
                    hop(Stage::Edit, &read, &payload),
                ],
                None => vec![hop(Stage::Edit, &given, &payload)],
            };
            places.insert(handoff.id, steps.len());
            let hops = hops.into_iter().flatten().filter(|_| !standing.is_replaced()).collect();
            steps.push(Step { handoff, replaced: standing.is_replaced(), prompt, output, payload, hops });
        }
        keep_only_losses(run, &mut steps, &places, &phrase);
        blame_nothing_unseen(&mut steps, &places);
        Ok(Self { text: text.to_owned(), input, steps })
    }

    /// Where the phrase is first dropped or changed, or else where it comes in.
    pub fn turning_point(&self) -> Option<HandoffId> {
        self.hops().min_by_key(|(_, hop)| hop.fate == Fate::Added).map(|(handoff, _)| handoff.id)
    }

    /// Every hop on the way that the work took, in order. Look-alike words before the phrase itself has appeared
    /// are not yet the phrase.
    pub fn hops(&self) -> impl Iterator<Item = (&Handoff, &Hop)> {
        let hops = self.steps.iter().flat_map(|step| step.hops.iter().map(|hop| (step.handoff, hop)));
        hops.skip_while(|(_, hop)| self.input.presence != Presence::Present && hop.fate != Fate::Added)
    }
}
