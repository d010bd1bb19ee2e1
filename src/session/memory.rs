//! Shared memory. It is logged as writes, and a handoff sees only those of its ancestors, so timing changes nothing.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::exact::present;
use super::{Exact, HandoffId};
use crate::base::json;
use crate::base::json::is_default;

pub type Reads = BTreeMap<String, Stored>;

/// A key as a store had it. One that it lacks has version 0 and no value.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stored {
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub value: Option<Exact>,
    #[serde(default)]
    pub version: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct MemoryUse {
    /// What a store held just before the attempt.
    #[serde(default, skip_serializing_if = "Reads::is_empty")]
    pub read: Reads,
    /// They count once the handoff is forwarded.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub writes: Vec<Write>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Write {
    pub key: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub append: bool,
    pub value: Exact,
}

/// One change of one key.
#[derive(Debug)]
pub struct Revision {
    pub source: Provenance,
    pub value: Value,
    /// The revisions that its maker saw.
    parents: Vec<usize>,
}

#[derive(Debug)]
pub enum Provenance {
    /// What the handoff read in a store, with the version, writer and time there.
    Store(Stored),
    /// `guarded` is one that a store took only if nobody had written in between.
    Set {
        by: HandoffId,
        guarded: bool,
    },
    Append {
        by: HandoffId,
    },
}

/// For each key, the latest revisions on the way to some point. There are several after a join.
pub type Heads = Arc<BTreeMap<String, Vec<usize>>>;

/// Every revision of a run, on whichever branch.
#[derive(Clone, Debug, Default)]
pub struct Revisions(Vec<Arc<Revision>>);

pub fn merged<'a>(mut all: impl Iterator<Item = &'a Heads>) -> Heads {
    let mut merged = all.next().cloned().unwrap_or_default();
    for (key, heads) in all.flat_map(|heads| heads.iter()) {
        let known = Arc::make_mut(&mut merged).entry(key.clone()).or_default();
        heads.iter().for_each(|head| known.extend((!known.contains(head)).then_some(*head)));
    }
    merged
}

impl Revision {
    fn replaces(&self) -> bool {
        !matches!(self.source, Provenance::Append { .. })
    }
}

impl Revisions {
    /// Gives the heads with what a handoff read, and those with what it writes as well.
    pub(super) fn add(&mut self, mut heads: Heads, by: HandoffId, used: &MemoryUse) -> (Heads, Heads) {
        let mut push = |heads: &mut Heads, key: &str, source: Provenance, value: &Exact| {
            let parents = Arc::make_mut(heads).insert(key.to_owned(), vec![self.0.len()]).unwrap_or_default();
            self.0.push(Arc::new(Revision { source, value: value.0.clone(), parents }));
        };
        for (key, stored, value) in
            used.read.iter().filter_map(|(key, stored)| Some((key, stored, stored.value.as_ref()?)))
        {
            push(&mut heads, key, Provenance::Store(Stored { value: None, by: stored.by.clone(), ..*stored }), value);
        }
        let seen = heads.clone();
        for Write { key, append, value } in &used.writes {
            let source = if *append {
                Provenance::Append { by }
            } else {
                Provenance::Set { by, guarded: used.read.contains_key(key) }
            };
            push(&mut heads, key, source, value);
        }
        (seen, heads)
    }

    /// Oldest first, and parallel arms in route order.
    fn history(&self, heads: &[usize]) -> Vec<usize> {
        let (mut order, mut seen) = (Vec::new(), HashSet::new());
        let mut stack: Vec<(usize, bool)> = heads.iter().rev().map(|&head| (head, false)).collect();
        while let Some((index, expanded)) = stack.pop() {
            if expanded {
                order.push(index);
            } else if seen.insert(index) {
                stack.push((index, true));
                stack.extend(self.0[index].parents.iter().rev().map(|&parent| (parent, false)));
            }
        }
        order
    }

    /// The revisions that nothing later has overwritten.
    fn standing(&self, heads: &[usize]) -> Vec<&Revision> {
        if let [only] = heads
            && self.0[*only].replaces()
        {
            return vec![&self.0[*only]];
        }
        let (mut history, mut overwritten) = (self.history(heads), HashSet::<usize>::new());
        for &index in history.iter().rev() {
            if self.0[index].replaces() || overwritten.contains(&index) {
                overwritten.extend(&self.0[index].parents);
            }
        }
        history.retain(|index| !overwritten.contains(index));
        history.into_iter().map(|index| &*self.0[index]).collect()
    }
}

/// Memory as it stands at one point of a run.
pub struct Memory<'a> {
    pub(super) revisions: &'a Revisions,
    pub(super) heads: Heads,
    /// What has just been read from a store, which goes before all else.
    pub(super) fresh: Option<&'a Reads>,
    /// What a store held at the start, which goes before the pipeline's first values.
    pub(super) stored: &'a Reads,
    pub(super) first: &'a Map<String, Value>,
}

impl<'a> Memory<'a> {
    fn heads_of(&self, key: &str) -> &[usize] {
        self.heads.get(key).map_or(&[], Vec::as_slice)
    }

    pub fn value(&self, key: &str) -> Option<Value> {
        let in_store = |reads: &Reads| Some(reads.get(key)?.value.as_ref()?.0.clone());
        if let Some(value) = self.fresh.and_then(in_store) {
            return Some(value);
        }
        let (sets, appends): (Vec<&Revision>, Vec<&Revision>) =
            self.revisions.standing(self.heads_of(key)).into_iter().partition(|it| it.replaces());
        let initial = || in_store(self.stored).or_else(|| self.first.get(key).cloned());
        let base = sets.last().map(|set| set.value.clone()).or_else(initial);
        if appends.is_empty() { base } else { Some(appended(base, appends.iter().map(|it| it.value.clone()))) }
    }

    /// Those of `keys` that have a value.
    pub fn values<'k>(&self, keys: impl IntoIterator<Item = &'k String>) -> Map<String, Value> {
        keys.into_iter().filter_map(|key| Some((key.clone(), self.value(key)?))).collect()
    }

    /// Every key that has a value, the pipeline's first.
    pub fn keys(&self) -> Vec<&String> {
        let stored = self.stored.iter().filter(|(_, stored)| stored.value.is_some()).map(|(key, _)| key);
        let mut seen = HashSet::new();
        self.first.keys().chain(stored).chain(self.heads.keys()).filter(|key| seen.insert(*key)).collect()
    }

    /// The keys that parallel arms have set to different values, each with those writes in route order.
    pub fn conflicts(&self) -> Vec<(&String, Vec<(HandoffId, &'a Value)>)> {
        let conflict = |heads: &[usize]| {
            let sets = self.revisions.standing(heads).into_iter().filter_map(|revision| match revision.source {
                Provenance::Set { by, guarded } => Some((by, &revision.value, guarded)),
                _ => None,
            });
            let sets: Vec<_> = sets.collect();
            let differ = sets.iter().any(|(_, value, _)| !json::is_equal(value, sets[0].1));
            (differ && sets.iter().any(|(.., guarded)| !guarded))
                .then(|| sets.into_iter().map(|(by, value, _)| (by, value)).collect())
        };
        self.heads
            .iter()
            .filter(|(_, heads)| heads.len() > 1)
            .filter_map(|(key, heads)| Some((key, conflict(heads)?)))
            .collect()
    }

    /// What the store held at the start, and each revision since with the version that it made.
    pub fn changelog(&self, key: &str) -> (Option<&'a Stored>, Vec<(u64, &'a Revision)>) {
        let stored = self.stored.get(key).filter(|stored| stored.value.is_some());
        let (mut version, mut log) = (stored.map_or(0, |stored| stored.version), Vec::new());
        for revision in self.revisions.history(self.heads_of(key)).into_iter().map(|index| &*self.revisions.0[index]) {
            version = match &revision.source {
                Provenance::Store(stored) if stored.version <= version => continue,
                Provenance::Store(stored) => stored.version,
                _ => version.saturating_add(1),
            };
            log.push((version, revision));
        }
        (stored, log)
    }
}

/// A value that is no list becomes the first item of one, so that nothing is lost.
pub fn appended(base: Option<Value>, items: impl IntoIterator<Item = Value>) -> Value {
    let list = match base {
        Some(Value::Array(list)) => list,
        other => other.into_iter().collect(),
    };
    list.into_iter().chain(items).collect()
}
