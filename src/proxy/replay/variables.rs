//! Whether the ids, dates and times of a request stand for those of a recorded one.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::Value;

use crate::base::clock::{self, Clock};
use crate::base::text;
use crate::protocol::{self, Variable};

/// A comparable request, as a digest of all but its variables, and those in order.
pub struct Shape {
    digest: String,
    variables: Vec<(Variable, String)>,
}

impl Shape {
    pub fn of(request: Value) -> Self {
        let mut variables = Vec::new();
        let rest = protocol::with_variables(request, |kind, found| {
            variables.push((kind, found.to_owned()));
            format!("<{kind:?}>")
        });
        Self { digest: text::digest(&format!("{} {rest}", variables.len())), variables }
    }

    pub fn has_the_form_of(&self, other: &Self) -> bool {
        self.digest == other.digest
    }
}

/// Recorded ids with those that stand for them in this run, one to one.
#[derive(Default)]
pub struct Pairs {
    by_recorded: HashMap<String, String>,
    by_fresh: HashMap<String, String>,
    /// Those that differ and stand in a text, from where a model may have quoted them.
    in_texts: Vec<(String, String)>,
}

impl Pairs {
    pub fn len(&self) -> usize {
        self.by_recorded.iter().filter(|(recorded, fresh)| recorded != fresh).count()
    }
}

#[derive(Default)]
pub struct Variables {
    /// Every id that the recording holds.
    held: HashSet<String>,
    /// Those that a model wrote before the app had them. The app is given the same, so it has no reason for another.
    given: HashSet<String>,
    pairs: Pairs,
    /// What the app read from the clock in the recording, and in this run.
    clock_then: BTreeSet<String>,
    clock_now: HashSet<String>,
}

impl Variables {
    pub fn new(clock_then: BTreeSet<String>) -> Self {
        Self { clock_then, ..Self::default() }
    }

    /// Takes in the recorded calls, in order.
    pub fn hold(&mut self, request: &Shape, reply: Value) {
        self.held
            .extend(request.variables.iter().filter(|(kind, _)| *kind != Variable::Moment).map(|(_, id)| id.clone()));
        for (kind, id) in protocol::ids_in(reply) {
            let is_new = self.held.insert(id.clone());
            self.given.extend((is_new && kind == Variable::Id).then_some(id));
        }
    }

    pub fn read_clock(&mut self, request: &Shape) {
        let (clock, moments) = (Clock::now(), request.variables.iter().filter(|(kind, _)| *kind == Variable::Moment));
        self.clock_now.extend(moments.flat_map(|(_, moment)| clock.readings(moment)).map(String::from));
    }

    fn is_same_moment(&self, recorded: &str, now: &str) -> bool {
        let is_from_the_clock = |recorded: &str, now: &str| {
            let form = |moment: &str| (moment.contains(':'), moment.contains(['-', '/', ',']) || moment.ends_with('Z'));
            self.clock_then.contains(recorded) && self.clock_now.contains(now) && form(recorded) == form(now)
        };
        let same_time_today = clock::date_and_time(recorded).zip(clock::date_and_time(now));
        recorded == now
            || is_from_the_clock(recorded, now)
            || same_time_today
                .is_some_and(|(recorded, now)| recorded.1 == now.1 && is_from_the_clock(recorded.0, now.0))
    }

    fn pair(&self, kind: Variable, recorded: &String, now: &String, new: &mut Pairs) -> bool {
        if kind == Variable::Moment {
            return self.is_same_moment(recorded, now);
        } else if let Some(paired) = self.pairs.by_recorded.get(recorded).or(new.by_recorded.get(recorded)) {
            return paired == now;
        }
        let is_taken = self.pairs.by_fresh.contains_key(now) || new.by_fresh.contains_key(now);
        let may_differ = !self.held.contains(now) && (kind == Variable::IdField || !self.given.contains(recorded));
        let is_a_pair = !is_taken && (recorded == now || may_differ);
        new.by_recorded.extend(is_a_pair.then(|| (recorded.clone(), now.clone())));
        new.by_fresh.extend(is_a_pair.then(|| (now.clone(), recorded.clone())));
        new.in_texts
            .extend((is_a_pair && kind == Variable::Id && recorded != now).then(|| (recorded.clone(), now.clone())));
        is_a_pair
    }

    /// For each variable of two requests of one form, whether it matches, and the pairs that this takes.
    fn matches(&self, recorded: &Shape, now: &Shape) -> (Vec<bool>, Pairs) {
        let mut new = Pairs::default();
        let both = recorded.variables.iter().zip(&now.variables);
        (both.map(|((kind, recorded), (_, now))| self.pair(*kind, recorded, now, &mut new)).collect(), new)
    }

    /// The pairs that it takes for two requests to be the same, if they can be.
    pub fn fit(&self, recorded: &Shape, now: &Shape) -> Option<Pairs> {
        let (matches, pairs) = recorded.has_the_form_of(now).then(|| self.matches(recorded, now))?;
        matches.into_iter().all(|it| it).then_some(pairs)
    }

    /// For a request that has changed: pairs the ids that are new on each side, in order, if there are as many.
    pub fn pair_loosely(&mut self, recorded: &Shape, now: &Shape) {
        let new_ids = |shape: &'_ Shape, other: &Shape, paired: &HashMap<String, String>| {
            let mut seen = HashSet::<&(Variable, String)>::from_iter(&other.variables);
            let ids = shape
                .variables
                .iter()
                .filter(|it| it.0 != Variable::Moment && !paired.contains_key(&it.1) && seen.insert(it));
            Vec::from_iter(ids.cloned())
        };
        let (old, new) =
            (new_ids(recorded, now, &self.pairs.by_recorded), new_ids(now, recorded, &self.pairs.by_fresh));
        let mut pairs = Pairs::default();
        for ((kind, recorded), (_, now)) in old.iter().zip(&new).filter(|_| old.len() == new.len()) {
            self.pair(*kind, recorded, now, &mut pairs);
        }
        self.keep(pairs);
    }

    pub fn keep(&mut self, pairs: Pairs) {
        self.pairs.by_recorded.extend(pairs.by_recorded);
        self.pairs.by_fresh.extend(pairs.by_fresh);
        self.pairs.in_texts.extend(pairs.in_texts);
    }

    /// A recorded text with the ids of this run, so that the app knows them.
    pub fn for_this_run(&self, text: String) -> String {
        self.pairs.in_texts.iter().fold(text, |text, (recorded, fresh)| text.replace(recorded, fresh))
    }

    /// Two requests for a diff, in which no variable differs that may.
    pub fn to_show(&self, recorded: Value, now: Value) -> [Value; 2] {
        let [old, new] = [&recorded, &now].map(|request| Shape::of(request.clone()));
        if !old.has_the_form_of(&new) {
            let is_reading = |moment: &str| self.clock_then.contains(moment) || self.clock_now.contains(moment);
            let blank = |kind, found: &str| match kind {
                Variable::Moment if is_reading(found) => "<now>".into(),
                Variable::Moment => found.to_owned(),
                _ => "<id>".into(),
            };
            return [recorded, now].map(|request| protocol::with_variables(request, blank));
        }
        let mut same =
            self.matches(&old, &new).0.into_iter().zip(old.variables).map(|(is_same, (_, it))| is_same.then_some(it));
        let now = protocol::with_variables(now, |_, found| same.next().flatten().unwrap_or_else(|| found.to_owned()));
        [protocol::with_variables(recorded, |_, found| found.to_owned()), now]
    }
}
