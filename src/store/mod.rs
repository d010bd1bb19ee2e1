//! Memory that outlives a run: a JSON or Markdown file, or Redis. A write goes through only if its key is as it was read.

mod entry;
mod file;
mod markdown;
mod redis;

use std::collections::BTreeMap;

pub use entry::Change;
use entry::{Entries, Entry};
use serde_json::{Map, Value};

use crate::base::{Error, Result, text};
use crate::session::{Exact, Reads, Stored, Write, appended};

/// An entry keeps this many of its latest changes.
const CHANGELOG: usize = 100;

pub enum Store {
    File(file::File),
    Redis(Box<redis::Redis>),
}

pub enum Written {
    Done,
    /// Nothing was written, since somebody else has changed these keys since they were read. This is how they are now.
    Conflicts(Reads),
    /// Nothing was written, since another process has the lock.
    Busy,
}

fn stored(entry: Option<&Entry>) -> Stored {
    let Some(Entry { value, version, changelog }) = entry else { return Stored::default() };
    let (by, at) = changelog.last().map(|last| (last.by.clone(), last.at)).unzip();
    Stored { value: Some(value.clone()), version: *version, by, at }
}

impl Store {
    /// Only the command line names a store. A password in its address is never shown or logged.
    pub fn open(address: &str) -> Result<Self> {
        match address.split_once("://") {
            None if [".json", ".md"].iter().any(|ending| address.to_lowercase().ends_with(ending)) => {
                Ok(Self::File(file::File::at(address.into())))
            }
            None => Err(Error::new("a memory store is a file that ends in .json or .md, or a Redis address")
                .hint("For Redis, write redis://HOST:PORT.")),
            Some(("redis" | "rediss", _)) => Ok(Self::Redis(Box::new(redis::Redis::connect(address)?))),
            Some((scheme, _)) => Err(Error::new(format!("a memory store cannot be at {scheme}://"))
                .hint("Name a JSON or Markdown file, or redis://HOST:PORT.")),
        }
    }

    /// With no password.
    pub fn address(&self) -> String {
        match self {
            Self::File(file) => file.address(),
            Self::Redis(redis) => redis.address(),
        }
    }

    pub fn fingerprint(&self) -> String {
        text::fingerprint(&self.address())
    }

    fn entries(&mut self, keys: &[&String]) -> Result<Entries> {
        match self {
            Self::File(file) => file.read(keys),
            Self::Redis(redis) => redis.read(keys),
        }
    }

    pub fn read(&mut self, keys: &[&String]) -> Result<Reads> {
        let entries = self.entries(keys)?;
        Ok(keys.iter().map(|&key| (key.clone(), stored(entries.get(key)))).collect())
    }

    /// The changelog of each of these keys that it has.
    pub fn changelogs(&mut self, keys: &[&String]) -> Result<BTreeMap<String, Vec<Change>>> {
        let mut entries = self.entries(keys)?;
        Ok(keys.iter().filter_map(|&key| Some((key.clone(), entries.remove(key)?.changelog))).collect())
    }

    /// Makes all of the writes or none. A key that is in `read` must still be as it is there. An append goes onto
    /// whatever is there, or else onto its value in `first`.
    pub fn write(
        &mut self,
        writes: &[Write],
        read: &Reads,
        first: &Map<String, Value>,
        change: &Change,
    ) -> Result<Written> {
        let mut conflicts = Reads::new();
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
            let moved = writes.iter().filter(has_moved);
            conflicts = moved.map(|write| (write.key.clone(), stored(entries.get(&write.key)))).collect();
            if !conflicts.is_empty() {
                return false;
            }
            for Write { key, append, value } in writes {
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
            true
        };
        let keys = Vec::from_iter(writes.iter().map(|write| &write.key));
        let was_free = match self {
            Self::File(file) => file.update(&keys, apply)?,
            Self::Redis(redis) => redis.update(&keys, apply).map(|()| true)?,
        };
        Ok(match was_free {
            false => Written::Busy,
            true if conflicts.is_empty() => Written::Done,
            true => Written::Conflicts(conflicts),
        })
    }
}
