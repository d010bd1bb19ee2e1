//! Reading a session while another process writes it. It takes no lock, and reads each line once.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use super::snapshot::Snapshot;
use crate::base::Result;
use crate::session::{Event, FileKind, Loaded, Run, Stamp};

pub struct Follower {
    pub path: PathBuf,
    /// The file as it was before it was last read.
    stamp: Option<Stamp>,
    /// `None` for a fixture, which no run writes.
    loaded: Option<Loaded>,
}

pub enum Growth {
    Events(Vec<Event>),
    /// The file is another one now, or has lost what it had.
    Replaced(Box<Snapshot>),
}

impl Follower {
    /// With the run as it stands.
    pub fn open(path: &Path) -> Result<(Self, Snapshot)> {
        let mut this = Self { path: path.to_owned(), stamp: Stamp::of(fs::metadata(path)), loaded: None };
        if !FileKind::of(path)?.is_session() {
            return Ok((this, Snapshot::read(path)?));
        }
        let Loaded { run, notice, damage, .. } = this.loaded.insert(Loaded::read(path, |_, _| ())?);
        let snapshot = Snapshot::of_session(path, Run::clone(run), notice.clone(), damage.clone())?;
        Ok((this, snapshot))
    }

    pub fn is_following(&self) -> bool {
        self.loaded.is_some()
    }

    /// What has been written since the last look. A file that is gone, or cannot be read, has nothing new.
    pub fn look(&mut self) -> Option<Growth> {
        let (loaded, file) = (self.loaded.as_mut()?, File::open(&self.path).ok()?);
        let now = Stamp::of(file.metadata()).filter(|now| self.stamp != Some(*now))?;
        let before = self.stamp.replace(now)?;
        let mut events = Vec::new();
        let has_grown = now.has_grown_from(before) && loaded.damage.is_none();
        if has_grown && loaded.read_on(&file, |_, event| events.push(event.clone())).is_ok() && loaded.damage.is_none()
        {
            return (!events.is_empty()).then_some(Growth::Events(events));
        }
        // Whatever comes of this, what was read so far is no start for more.
        loaded.damage.get_or_insert_default();
        let snapshot;
        (*self, snapshot) = Self::open(&self.path).ok()?;
        Some(Growth::Replaced(snapshot.into()))
    }
}
