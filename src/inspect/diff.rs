//! How two handoffs, branches or runs differ. Handoffs are paired by their place in the flow, never by id.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use similar::DiffOp;

use crate::base::steps::{steps, steps_of_json};
use crate::base::{json, text, words};
use crate::session::{Branch, Call, Handoff, HandoffId, Message, Role, Run, Standing};

/// After this, an alignment settles for a coarser answer.
pub(super) const PATIENCE: Duration = Duration::from_millis(250);

/// What a pipeline can set in a request, as the protocols name it.
const SETTINGS: [&str; 7] = [
    "temperature",
    "max_tokens",
    "max_completion_tokens",
    "max_output_tokens",
    "reasoning_effort",
    "reasoning",
    "thinking",
];

/// One side of a diff: a branch of some run.
pub struct DiffSide<'a> {
    label: String,
    run: &'a Run,
    branch: &'a Branch,
}

#[derive(Debug, PartialEq)]
pub struct Change {
    /// `input`, `prompt`, `output`, `payload`, `memory`, `check`, `route`, `attempts` or `decision`.
    pub part: &'static str,
    /// A dotted path, a role or a check's name.
    pub field: String,
    pub before: Option<Value>,
    pub after: Option<Value>,
}

/// The handoffs that the two sides have in one place.
#[derive(Default)]
pub struct Pair {
    pub ids: [Option<HandoffId>; 2],
    pub agent: String,
    /// What differs in how they were made. It is no divergence by itself.
    pub notes: Vec<String>,
    pub changes: Vec<Change>,
}

pub struct Diff {
    pub labels: [String; 2],
    pub inputs: Vec<Change>,
    /// In the order of the run, identical ones included.
    pub pairs: Vec<Pair>,
}

fn label(file: Option<&Path>, id: Option<String>, cause: Option<String>) -> String {
    let words = [file.map(|file| file.display().to_string()), id, cause.map(|cause| format!("({cause})"))];
    words.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

impl<'a> DiffSide<'a> {
    pub fn of(file: Option<&Path>, run: &'a Run, branch: &'a Branch) -> Self {
        let id = (file.is_none() || run.branches().len() > 1).then(|| branch.id.to_string());
        let facts = run.facts_of(branch);
        Self { label: label(file, id, facts.reduce(|all, next| format!("{all}, {next}"))), run, branch }
    }
}

impl Pair {
    pub fn differs(&self) -> bool {
        self.ids.contains(&None) || !self.changes.is_empty()
    }
}

impl Diff {
    pub fn differs(&self) -> bool {
        !self.inputs.is_empty() || self.pairs.iter().any(Pair::differs)
    }

    /// Each comes with its file, where that tells them apart.
    pub fn of_handoffs(sides: [(Option<&Path>, &Handoff); 2]) -> Self {
        let labels = sides.map(|(file, handoff)| label(file, Some(handoff.id.to_string()), handoff.lineage()));
        Self { labels, inputs: Vec::new(), pairs: vec![pair(sides[0].1, sides[1].1, &mut HashSet::new())] }
    }

    /// Each turn is stood for by the attempt or edit that it ended on.
    pub fn of_lines(old: DiffSide<'_>, new: DiffSide<'_>) -> Self {
        let [before, after] = [&old, &new].map(|line| {
            // A request that was held and sent shows in its call, so that two runs align however each was stepped.
            let is_sent = |(it, standing): &(&Handoff, &Standing)| {
                it.onward.app && it.answer.is_none() && standing.is_forwarded()
            };
            line.run.history_of(line.branch).filter(|it| !it.1.is_replaced() && !is_sent(it)).collect::<Vec<_>>()
        });
        let has_an_app = [&old, &new].iter().any(|line| !line.run.driver().follows_a_pipeline());
        let (is_by_links, mut shown) = (has_an_app && !std::ptr::eq(old.run, new.run), HashSet::new());
        let [old_openings, new_openings] =
            [&before, &after].map(|all| HashSet::from_iter(all.iter().filter_map(|(it, _)| opening(it))));
        let shared: HashSet<u64> = &old_openings & &new_openings;
        let [old_keys, new_keys] = [&old, &new].map(|line| turn_keys(line, is_by_links.then_some(&shared)));
        let mut by_turn: HashMap<&str, (&Handoff, &Standing)> =
            after.iter().map(|&it| (&*new_keys[&it.0.id], it)).collect();
        let alone = |handoff: &Handoff, ids| {
            let pair = Pair { ids, agent: handoff.slot.agent.clone(), ..Pair::default() };
            ((handoff.step, handoff.place.clone()), pair)
        };
        let mut pairs = Vec::new();
        for (old, old_standing) in before {
            let Some((new, new_standing)) = by_turn.remove(&*old_keys[&old.id]) else {
                pairs.push(alone(old, [Some(old.id), None]));
                continue;
            };
            let mut pair = pair(old, new, &mut shown);
            let fate = |standing: &Standing| standing.word().unwrap_or("not decided").into();
            pair.changes.extend(change("attempts", "", Some(old.slot.attempt.into()), Some(new.slot.attempt.into())));
            pair.changes.extend(change("decision", "", Some(fate(old_standing)), Some(fate(new_standing))));
            pairs.push(((old.step, old.place.clone()), pair));
        }
        let unpaired = after.iter().filter(|(new, _)| by_turn.contains_key(&*new_keys[&new.id]));
        pairs.extend(unpaired.map(|(new, _)| alone(new, [None, Some(new.id)])));
        pairs.sort_by(|(one, _), (other, _)| one.cmp(other));

        let [before, after] = [&old, &new].map(|line| Value::Object(line.run.start.input.clone()));
        let mut inputs = Vec::new();
        fields("input", String::new(), Some(&before), Some(&after), &mut inputs);
        Self { labels: [old.label, new.label], inputs, pairs: pairs.into_iter().map(|(_, pair)| pair).collect() }
    }
}

/// What a call that follows no other was told by the user.
fn opening(handoff: &Handoff) -> Option<u64> {
    let call = handoff.answer.as_ref().filter(|_| handoff.slot.inputs.is_empty())?;
    Some(words::hash(Vec::from_iter(call.messages.iter().filter(|it| it.role == Role::User).map(|it| &*it.text))))
}

/// What a handoff is paired by. An app's arms and conversations finish in any order, so there it is the agent, its senders
/// and any of the `openings`, which both runs have.
fn turn_keys(line: &DiffSide<'_>, openings: Option<&HashSet<u64>>) -> HashMap<HandoffId, String> {
    let (mut keys, mut by_turn, mut counts) = (HashMap::<_, String>::new(), HashMap::new(), HashMap::<_, usize>::new());
    for (handoff, _) in line.run.history_of(line.branch) {
        let by_links = || {
            let arrived = if handoff.onward.app { line.run.arrived_as(handoff) } else { handoff };
            let senders = BTreeSet::from_iter(arrived.slot.inputs.iter().filter_map(|id| keys.get(id)));
            let opening = opening(handoff).filter(|it| openings.is_some_and(|all| all.contains(it)));
            let key = text::fingerprint(&format!("{} {senders:?} {opening:?}", handoff.slot.agent));
            format!("{key} {}", counts.entry(key.clone()).and_modify(|count| *count += 1).or_default())
        };
        let key = if openings.is_some() {
            by_turn.entry(&handoff.turn_id).or_insert_with(by_links)
        } else {
            &handoff.turn_id
        };
        keys.insert(handoff.id, key.clone());
    }
    keys
}

fn change(part: &'static str, field: &str, before: Option<Value>, after: Option<Value>) -> Option<Change> {
    (before != after).then(|| Change { part, field: field.to_owned(), before, after })
}

/// The messages of an app's two requests that differ, apart from replies, which are compared where they are made.
/// What has been `shown` at an earlier call is not shown again.
fn other_messages(old: &Call, new: &Call, shown: &mut HashSet<u64>) -> Vec<Change> {
    fn told(call: &Call) -> Vec<(usize, &Arc<Message>)> {
        call.messages.iter().enumerate().filter(|(_, it)| it.role != Role::Assistant).collect()
    }
    let (old, new, mut changes) = (told(old), told(new), Vec::new());
    let [before, after] = [&old, &new].map(|all| Vec::from_iter(all.iter().map(|(_, it)| &*it.text)));
    let steps = steps(&before, &after, Some(PATIENCE));
    for step in steps.iter().filter(|step| !matches!(step, DiffOp::Equal { .. })) {
        let (mut gone, mut come) = (step.old_range().map(|at| old[at]), step.new_range().map(|at| new[at]));
        while let (was, is) = (gone.next(), come.next())
            && let Some((index, message)) = is.or(was)
        {
            let [was, is] = [was, is].map(|it| it.map(|(_, message)| Value::from(&*message.text)));
            let field = format!("{} message {}", message.role.word(), index + 1);
            changes.extend(change("prompt", &field, was, is).filter(|it| shown.insert(identity(it))));
        }
    }
    changes
}

fn identity(change: &Change) -> u64 {
    words::hash((&change.before, &change.after))
}

fn pair(old: &Handoff, new: &Handoff, shown: &mut HashSet<u64>) -> Pair {
    let mut changes = Vec::new();
    let mut compare = |part, field: &str, of: &dyn Fn(&Handoff) -> Option<String>| {
        changes.extend(change(part, field, of(old).map(Value::from), of(new).map(Value::from)));
    };
    // A retry ends on what was wrong, after an echo of the output that is compared anyway.
    let text_of = |handoff: &Handoff, role: Role, authored: bool| {
        let is_it = |message: &&Arc<Message>| {
            message.role == role && (role == Role::System || message.text.is_empty() != authored)
        };
        Some(handoff.answer.as_ref()?.messages.iter().rfind(is_it)?.content())
    };
    compare("prompt", "system", &|handoff| text_of(handoff, Role::System, true));
    compare("prompt", "user", &|handoff| text_of(handoff, Role::User, true));
    compare("prompt", "retry", &|handoff| text_of(handoff, Role::User, false));
    if let Some((before, after)) =
        old.answer.as_ref().zip(new.answer.as_ref()).filter(|_| old.onward.app && new.onward.app)
    {
        shown.extend(changes.iter().map(identity));
        changes.extend(other_messages(before, after, shown));
    }
    let (before, after) = (old.value(), new.value());
    if before.is_none() || after.is_none() || before == after {
        let [before, after] = [old, new].map(|it| Some(Value::from(&*it.answer.as_ref()?.reply.text)));
        changes.extend(change("output", "", before, after));
    }
    fields("payload", String::new(), before.as_ref(), after.as_ref(), &mut changes);
    let written = |handoff: &Handoff| {
        handoff.memory.writes.iter().map(|write| (write.key.clone(), write.value.0.clone())).collect()
    };
    fields("memory", String::new(), Some(&written(old)), Some(&written(new)), &mut changes);
    let mut seen = HashSet::new();
    for check in old.checks.iter().chain(&new.checks).filter(|check| seen.insert(&check.name)) {
        let result = |handoff: &Handoff| {
            handoff.checks.iter().find(|it| it.name == check.name).map(|it| it.result.word().into())
        };
        changes.extend(change("check", &check.name, result(old), result(new)));
    }
    let [before, after] = [old, new].map(|handoff| BTreeSet::from_iter(&handoff.to));
    let is_only_in_another_order =
        old.onward.app && old.to != new.to && old.to.len() == new.to.len() && before == after;
    let route = change("route", "", Some(old.receivers().into()), Some(new.receivers().into()));
    changes.extend(route.filter(|_| !is_only_in_another_order));

    let mut notes = Vec::new();
    let [before, after] = [old, new].map(|handoff| handoff.answer.as_ref());
    if let Some((before, after)) = before.zip(after).filter(|(before, after)| before.reply.model != after.reply.model) {
        notes.push(format!("model {} → {}", before.reply.model, after.reply.model));
    }
    let settings = [before, after].map(|call| json::parse(&call?.request.as_ref()?.body).ok());
    if let [Some(before), Some(after)] = &settings {
        let shown = |value: &Value| if value.is_null() { "unset".into() } else { value.to_string() };
        let changed = SETTINGS.into_iter().filter(|&key| before[key] != after[key]);
        notes.extend(changed.map(|key| format!("{key} {} → {}", shown(&before[key]), shown(&after[key]))));
    }
    if old.setup.version != new.setup.version {
        notes.push(format!("pipeline version {} → {}", old.setup.version, new.setup.version));
    }
    notes.extend(after.filter(|call| call.stale).map(|_| "stale reply: it was recorded for another prompt".into()));
    Pair { ids: [Some(old.id), Some(new.id)], agent: new.slot.agent.clone(), notes, changes }
}

/// Lists are aligned, so that an item put in front does not make every other look changed.
fn fields(part: &'static str, path: String, old: Option<&Value>, new: Option<&Value>, changes: &mut Vec<Change>) {
    let below = |key: &dyn std::fmt::Display| if path.is_empty() { key.to_string() } else { format!("{path}.{key}") };
    match (old, new) {
        _ if old == new => {}
        (Some(Value::Object(old)), Some(Value::Object(new))) => {
            for key in old.keys().chain(new.keys().filter(|key| !old.contains_key(*key))) {
                fields(part, below(key), old.get(key), new.get(key), changes);
            }
        }
        (Some(Value::Array(old)), Some(Value::Array(new))) => {
            let steps = steps_of_json(old, new, Some(PATIENCE));
            for step in steps.iter().filter(|step| !matches!(step, DiffOp::Equal { .. })) {
                let (mut gone, mut come) = (step.old_range(), step.new_range());
                while let (was, is) = (gone.next(), come.next())
                    && let Some(index) = is.or(was)
                {
                    fields(part, below(&index), was.and_then(|at| old.get(at)), is.and_then(|at| new.get(at)), changes);
                }
            }
        }
        _ => changes.extend(change(part, &path, old.cloned(), new.cloned())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn changed(old: &str, new: &str) -> Vec<String> {
        let mut changes = Vec::new();
        fields("payload", String::new(), json::parse(old).ok().as_ref(), json::parse(new).ok().as_ref(), &mut changes);
        let side = |value: &Option<Value>| value.as_ref().map_or("-".into(), Value::to_string);
        changes.iter().map(|it| format!("{} {} {}", it.field, side(&it.before), side(&it.after))).collect()
    }

    #[test]
    fn payloads_differ_by_field_whatever_the_order_of_their_keys() {
        assert_eq!(changed(r#"{"a":1,"b":{"c":2}}"#, r#"{"b":{"c":2},"a":1}"#), [""; 0]);
        assert_eq!(
            changed(r#"{"a":1,"b":{"c":2},"gone":null}"#, r#"{"a":"1","b":{"c":2,"d":3}}"#),
            ["a 1 \"1\"", "b.d - 3", "gone null -"]
        );
        assert_eq!(changed("[10000000000000000001]", "[10000000000000000002]").len(), 1);
    }

    #[test]
    fn an_item_put_in_front_is_one_change() {
        assert_eq!(changed(r#"["x","y",{"n":1}]"#, r#"["w","x","y",{"n":2}]"#), ["0 - \"w\"", "3.n 1 2"]);
    }
}
