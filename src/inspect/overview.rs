//! The shape of a run: a row for each handoff, with its lanes, its nesting, its round and its place in time.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::rc::Rc;

use super::lanes::{self, Node};
use crate::base::text;
use crate::handoff::Verdict;
use crate::session::{Evidence, Handoff, HandoffId, Origin, Run, Slot, Standing};

/// So many calls in a row, in which one agent only uses its tools, fold to one row.
const FOLDED_FROM: usize = 4;

pub struct Row {
    /// Several for a stretch that is folded, and none for an attempt that is awaited.
    pub handoffs: Vec<HandoffId>,
    /// For one that is awaited.
    pub slot: Option<Slot>,
    /// The agents in its `to` that only have it in their history, by way of another of its receivers.
    pub overhearing: Vec<String>,
    pub lanes: String,
    /// The lanes that go on below it.
    pub lanes_below: String,
    /// How many agents wait for its answer.
    pub depth: usize,
    /// How often the work has come to its agent on the way here.
    pub round: u32,
    /// As shares of the run's time, in which long pauses are cut short.
    pub time: Option<Range<f64>>,
    pub ms: Option<u64>,
}

pub struct Options<'a> {
    /// The only one that is shown.
    pub conversation: Option<&'a str>,
    pub awaited: &'a [Slot],
    /// Whether a handoff keeps a row of its own.
    pub stays_unfolded: &'a dyn Fn(HandoffId) -> bool,
}

/// The handoffs of a row, and the rows that it comes from.
struct Group<'a> {
    handoffs: Vec<&'a Handoff>,
    slot: &'a Slot,
    parents: Vec<(usize, Evidence)>,
    overhearing: Vec<String>,
}

/// Conversations come one after the other, however their calls were interleaved.
pub fn rows(run: &Run, options: &Options<'_>) -> Vec<Row> {
    let mut history = Vec::from_iter(run.history());
    history.retain(|(it, standing)| {
        options.conversation.is_none_or(|only| it.conversation.as_deref() == Some(only) || standing.is_open())
    });
    let mut order = HashMap::new();
    history.sort_by_cached_key(|(handoff, _)| {
        let next = order.len();
        *order.entry(handoff.conversation.clone()).or_insert(next)
    });
    let mut groups = groups(&history, options);
    straighten(&mut groups);
    let node = |group: &Group<'_>| Node {
        parents: group.parents.iter().map(|(parent, evidence)| (*parent, *evidence == Evidence::Order)).collect(),
        sign: match group.handoffs[..] {
            [] => '○',
            [one] if one.origin == Origin::Edit => '✎',
            [one] if one.slot.replaces.is_some() => '↻',
            [_] => '●',
            _ => '≡',
        },
    };
    let drawn = lanes::draw(&Vec::from_iter(groups.iter().map(node)));
    let spans = Vec::from_iter(groups.iter().map(|group| span(run, &group.handoffs)));
    let clock = Clock::of(spans.iter().flatten().copied().collect());
    let nesting = nesting(&groups);
    let row = |(index, drawn): (usize, lanes::Drawn)| Row {
        handoffs: groups[index].handoffs.iter().map(|handoff| handoff.id).collect(),
        slot: groups[index].handoffs.is_empty().then(|| groups[index].slot.clone()),
        overhearing: groups[index].overhearing.clone(),
        lanes: drawn.line,
        lanes_below: drawn.below,
        depth: nesting[index].0,
        round: nesting[index].1,
        time: spans[index].map(|(start, end)| clock.share(start)..clock.share(end)),
        ms: spans[index].map(|(start, end)| end.abs_diff(start)),
    };
    drawn.into_iter().enumerate().map(row).collect()
}

/// The stretches in which an agent only calls its tools, by the first handoff of each.
fn stretches<'a>(history: &[(&'a Handoff, &Standing)], options: &Options<'_>) -> HashMap<HandoffId, Vec<&'a Handoff>> {
    let mut followers = HashMap::<HandoffId, usize>::new();
    history.iter().flat_map(|(it, _)| &it.slot.inputs).for_each(|input| *followers.entry(*input).or_default() += 1);
    let (mut stretches, mut by_last) = (HashMap::<HandoffId, Vec<&Handoff>>::new(), HashMap::new());
    for (handoff, standing) in history {
        let uses_tools = handoff.answer.as_ref().is_some_and(|call| call.asks_for_tools()) && handoff.to.is_empty();
        let is_plain = standing.is_forwarded() && handoff.verdict == Verdict::Pass && handoff.slot.replaces.is_none();
        if uses_tools && is_plain && !(options.stays_unfolded)(handoff.id) {
            let only = handoff.slot.inputs.first().filter(|it| handoff.slot.inputs.len() == 1 && followers[*it] == 1);
            let first = only.and_then(|input| by_last.remove(&(*input, &handoff.slot.agent))).unwrap_or(handoff.id);
            stretches.entry(first).or_default().push(handoff);
            by_last.insert((handoff.id, &handoff.slot.agent), first);
        }
    }
    stretches.retain(|_, stretch| stretch.len() >= FOLDED_FROM);
    stretches
}

fn groups<'a>(history: &[(&'a Handoff, &Standing)], options: &Options<'a>) -> Vec<Group<'a>> {
    let (mut stretches, mut groups) = (stretches(history, options), Vec::new());
    let mut places = HashMap::<HandoffId, usize>::new();
    let parents = |places: &HashMap<_, _>, slot: &Slot, evidence: &dyn Fn(HandoffId) -> Evidence| {
        let ids = if slot.replaces.is_some() { slot.replaces.as_slice() } else { &slot.inputs };
        let mut parents = Vec::from_iter(ids.iter().filter_map(|id| Some((*places.get(id)?, evidence(*id)))));
        parents.sort_unstable();
        parents.dedup_by_key(|(parent, _)| *parent);
        parents
    };
    for (handoff, _) in history {
        if !places.contains_key(&handoff.id) {
            let evidence =
                |id| handoff.links.iter().find(|link| link.from == id).map_or(Evidence::Declared, |it| it.evidence);
            let parents = parents(&places, &handoff.slot, &evidence);
            let handoffs = stretches.remove(&handoff.id).unwrap_or_else(|| vec![handoff]);
            places.extend(handoffs.iter().map(|it| (it.id, groups.len())));
            groups.push(Group { handoffs, slot: &handoff.slot, parents, overhearing: Vec::new() });
        }
    }
    let awaited = |slot| Group {
        handoffs: Vec::new(),
        overhearing: Vec::new(),
        slot,
        parents: parents(&places, slot, &|_| Evidence::Declared),
    };
    groups.extend(options.awaited.iter().map(awaited));
    groups
}

/// In a team that shares its history, each speaker also has the words of the one before the last. That is no fan-out.
fn straighten(groups: &mut [Group<'_>]) {
    for index in 0..groups.len() {
        let (before, [group, ..]) = groups.split_at_mut(index) else { continue };
        let (agent, Some(&(last, _))) = (group.slot.turn_of(), group.parents.last()) else { continue };
        let is_overheard = |&(parent, evidence): &(usize, Evidence)| {
            let is_on_the_way = before[last].parents.iter().any(|(other, _)| *other == parent);
            evidence == Evidence::History && is_on_the_way && before[parent].slot.turn_of() != agent
        };
        let overheard = Vec::from_iter(group.parents.extract_if(.., |parent| is_overheard(parent)));
        overheard.into_iter().for_each(|(parent, _)| before[parent].overhearing.push(agent.clone()));
    }
}

/// The depth and the round of each. An agent that goes on by itself, or gets its helper's answer, stays in its round.
fn nesting(groups: &[Group<'_>]) -> Vec<(usize, u32)> {
    let mut known = Vec::<(usize, Rc<BTreeMap<&str, u32>>)>::with_capacity(groups.len());
    for Group { slot, parents, .. } in groups {
        let agent = slot.turn_of().as_str();
        let own = parents.iter().find(|(parent, _)| groups[*parent].slot.turn_of() == agent);
        // In a pipeline, an agent that sends to itself goes round a loop.
        let goes_on = own.filter(|(parent, evidence)| {
            *evidence != Evidence::Declared || slot.replaces.is_some() || groups[*parent].slot.prepares.is_some()
        });
        known.push(match goes_on {
            Some((parent, _)) => known[*parent].clone(),
            None => {
                let depths = parents.iter().map(|(parent, evidence)| match evidence {
                    Evidence::Task => known[*parent].0 + 1,
                    Evidence::Answer => known[*parent].0.saturating_sub(1),
                    _ => known[*parent].0,
                });
                let mut rounds = parents.last().map(|(parent, _)| (*known[*parent].1).clone()).unwrap_or_default();
                *rounds.entry(agent).or_default() += 1;
                (depths.max().unwrap_or(0), Rc::new(rounds))
            }
        });
    }
    let round = |rounds: &BTreeMap<&str, u32>, slot: &Slot| rounds.get(slot.turn_of().as_str()).copied().unwrap_or(1);
    known.iter().zip(groups).map(|((depth, rounds), group)| (*depth, round(rounds, group.slot))).collect()
}

fn span(run: &Run, handoffs: &[&Handoff]) -> Option<(i64, i64)> {
    let made = handoffs.iter().filter(|handoff| !handoff.is_rejudged);
    let spans = made.flat_map(|handoff| run.calls_of(&handoff.calls)).filter_map(|call| call.span());
    spans.reduce(|(start, end), (other_start, other_end)| (start.min(other_start), end.max(other_end)))
}

/// The time in which calls were made. A person's pause, of a minute or of a day, would leave no room for the calls.
struct Clock {
    /// The start of each stretch of work, and how much time counts before it.
    stretches: Vec<(i64, f64)>,
    total: f64,
}

impl Clock {
    fn of(mut spans: Vec<(i64, i64)>) -> Self {
        spans.sort_unstable();
        let longest_pause = spans.iter().map(|(start, end)| end.abs_diff(*start)).max().unwrap_or(0).div_ceil(2);
        let (mut stretches, mut total, mut reached) = (Vec::new(), 0.0, None);
        for (start, end) in spans {
            let from = reached.filter(|reached| *reached >= start).unwrap_or_else(|| {
                total += reached.map_or(0, |reached: i64| start.abs_diff(reached).min(longest_pause)) as f64;
                stretches.push((start, total));
                start
            });
            total += end.max(from).abs_diff(from) as f64;
            reached = Some(end.max(from));
        }
        Self { stretches, total }
    }

    fn share(&self, time: i64) -> f64 {
        let stretch = self.stretches.partition_point(|(start, _)| *start <= time).checked_sub(1);
        let counted = stretch.map_or(0.0, |it| self.stretches[it].1 + time.abs_diff(self.stretches[it].0) as f64);
        counted / self.total.max(1.0)
    }
}

/// `12 calls to h14: read_file ×8, edit ×4`
pub fn folded_words(run: &Run, handoffs: &[HandoffId]) -> String {
    let replies = handoffs.iter().filter_map(|id| run.handoffs.get(id)?.answer.as_ref());
    let mut counts = BTreeMap::<&str, usize>::new();
    replies.flat_map(|call| &call.reply.tool_calls).for_each(|call| *counts.entry(&call.name).or_default() += 1);
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    let tools = counts.iter().take(8).map(|(name, count)| format!("{} ×{count}", text::excerpt(name, 40)));
    let last = handoffs.last().map(|last| format!(" to {last}")).unwrap_or_default();
    format!("{}{last}: {}", text::count(handoffs.len(), "call"), text::join(tools, ", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_pause_counts_as_half_of_the_longest_call() {
        let clock = Clock::of(vec![(0, 400), (100, 200), (86_400_000, 86_400_400)]);
        assert_eq!([0, 200, 400, 86_400_000, 86_400_400].map(|time| clock.share(time)), [0.0, 0.2, 0.4, 0.6, 1.0]);
    }
}
