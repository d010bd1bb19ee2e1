//! Memory that outlives a run: a JSON file, or Redis. A write goes through only if its key is as it was read.

mod file;
mod redis;

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::base::{Error, Result};
use crate::session::{Exact, Reads, Stored, Write, appended};

/// An entry keeps this many of its latest changes.
const CHANGELOG: usize = 100;

type Entries = BTreeMap<String, Entry>;

#[derive(Serialize, Deserialize)]
struct Entry {
    value: Exact,
    #[serde(default)]
    version: u64,
    #[serde(default)]
    changelog: Vec<Change>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Change {
    pub version: u64,
    /// The pipeline and the agent.
    pub by: String,
    pub at: Timestamp,
    /// The run and the handoff, so that a write which is tried again after a crash is made once.
    pub id: String,
}

enum Backend {
    File(file::File),
    Redis(Box<redis::Redis>),
}

pub struct Store(Backend);

/// Somebody else has written a key since it was read.
pub struct Conflict {
    pub key: String,
    pub now: Stored,
}

fn stored(entry: Option<&Entry>) -> Stored {
    let Some(Entry { value, version, changelog }) = entry else { return Stored::default() };
    let (by, at) = changelog.last().map(|last| (last.by.clone(), last.at)).unzip();
    Stored { value: Some(value.clone()), version: *version, by, at }
}

impl Store {
    /// Only the command line names a store. A password in its address is never shown or logged.
    pub fn open(address: &str) -> Result<Self> {
        Ok(Self(match address.split_once("://") {
            None if !address.to_lowercase().ends_with(".json") => {
                return Err(Error::new("a memory store is a file that ends in .json, or a Redis address")
                    .hint("For Redis, write redis://HOST:PORT."));
            }
            None => Backend::File(file::File::at(address.into())),
            Some(("redis", _)) => Backend::Redis(Box::new(redis::Redis::connect(address)?)),
            Some((scheme, _)) => {
                return Err(Error::new(format!("a memory store cannot be at {scheme}://"))
                    .hint("Name a JSON file, or redis://HOST:PORT."));
            }
        }))
    }

    pub fn read(&mut self, keys: &[&String]) -> Result<Reads> {
        let entries = match &mut self.0 {
            Backend::File(file) => file.read()?,
            Backend::Redis(redis) => redis.read(keys)?,
        };
        Ok(keys.iter().map(|&key| (key.clone(), stored(entries.get(key)))).collect())
    }

    /// Makes all of the writes or none. A key that is in `read` must still be as it is there. An append goes onto
    /// whatever is there, or else onto its value in `first`.
    pub fn write(
        &mut self,
        writes: &[Write],
        read: &Reads,
        first: &Map<String, Value>,
        change: &Change,
    ) -> Result<Option<Conflict>> {
        let mut conflict = None;
        let apply = |entries: &mut Entries| {
            let has_moved = |write: &&Write| {
                let now = stored(entries.get(&write.key));
                !write.append
                    && read.get(&write.key).is_some_and(|then| (then.version, &then.value) != (now.version, &now.value))
            };
            let is_made = |write: &Write| {
                entries.get(&write.key).is_some_and(|entry| entry.changelog.iter().any(|old| old.id == change.id))
            };
            if writes.iter().any(is_made) {
                return false;
            }
            conflict = writes
                .iter()
                .find(has_moved)
                .map(|write| Conflict { key: write.key.clone(), now: stored(entries.get(&write.key)) });
            for Write { key, append, value } in writes.iter().filter(|_| conflict.is_none()) {
                let (old, version, mut changelog) = entries
                    .remove(key)
                    .map_or((None, 0, Vec::new()), |it| (Some(it.value.0), it.version, it.changelog));
                let value = if *append {
                    Exact(appended(old.or_else(|| first.get(key).cloned()), [value.0.clone()]))
                } else {
                    value.clone()
                };
                let version = version.saturating_add(1);
                changelog.push(Change { version, ..change.clone() });
                changelog.drain(..changelog.len().saturating_sub(CHANGELOG));
                entries.insert(key.clone(), Entry { value, version, changelog });
            }
            conflict.is_none()
        };
        match &mut self.0 {
            Backend::File(file) => file.update(apply)?,
            Backend::Redis(redis) => redis.update(&writes.iter().map(|write| &write.key).collect::<Vec<_>>(), apply)?,
        }
        Ok(conflict)
    }
}
