//! Reading a file while another process writes it. It takes no lock, and reads each line of a session once.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Instant;

use super::snapshot::Snapshot;
use crate::base::{Progress, Result};
use crate::import::{Import, Recorded};
use crate::session::{Event, FileKind, Loaded, Stamp};

/// Another tool's file is read whole each time, and then left alone for so many times as long as that took.
const REST: u32 = 3;

pub struct Follower {
    pub path: PathBuf,
    /// Whether the file is another tool's.
    pub is_of_an_import: bool,
    /// Each file as it was before it was last read.
    stamps: Vec<(PathBuf, Option<Stamp>)>,
    followed: Followed,
}

enum Followed {
    /// No run writes a fixture, and a pipe is read once.
    Nothing,
    Session(Box<Loaded>),
    Import {
        /// The id of the run, and its place for where it has none.
        run: (String, usize),
        not_before: Instant,
    },
}

pub enum Growth {
    Events(Vec<Event>),
    /// The run has been read again, and any part of it may be another now.
    Replaced(Box<Snapshot>),
}

impl Follower {
    /// A session or a fixture, with the run as it stands.
    pub fn open(path: &Path) -> Result<(Self, Snapshot)> {
        let stamps = vec![(path.to_owned(), Stamp::of(fs::metadata(path)))];
        if !FileKind::of(path)?.is_session() {
            return Ok((
                Self { path: path.to_owned(), is_of_an_import: false, stamps, followed: Followed::Nothing },
                Snapshot::read(path)?,
            ));
        }
        let loaded = Loaded::read(path, |_, _| ())?;
        let snapshot = Snapshot::of_session(path, loaded.run.clone(), loaded.notice.clone(), loaded.damage.clone())?;
        Ok((
            Self { path: path.to_owned(), is_of_an_import: false, stamps, followed: Followed::Session(loaded.into()) },
            snapshot,
        ))
    }

    pub fn of_import(import: &Import, recorded: &Recorded) -> Result<(Self, Snapshot)> {
        let place = import.runs.iter().position(|run| std::ptr::eq(run, recorded)).unwrap_or(0);
        let followed = match import.path().is_file() {
            true => Followed::Import { run: (recorded.id.clone(), place), not_before: Instant::now() },
            false => Followed::Nothing,
        };
        let this =
            Self { path: import.path().to_owned(), is_of_an_import: true, stamps: import.files.clone(), followed };
        Ok((this, Snapshot::of_import(import, recorded)?))
    }

    pub fn is_following(&self) -> bool {
        !matches!(self.followed, Followed::Nothing)
    }

    /// What has been written since the last look. A file that is gone, or cannot be read, has nothing new.
    pub fn look(&mut self) -> Option<Growth> {
        match &mut self.followed {
            Followed::Nothing => None,
            Followed::Session(_) => self.look_at_the_session(),
            Followed::Import { run: (id, place), not_before } => {
                let started = Some(Instant::now()).filter(|now| now >= not_before)?;
                let changed = self.stamps.iter_mut().map(|(path, stamp)| {
                    let now = Stamp::of(fs::metadata(path));
                    std::mem::replace(stamp, now) != now
                });
                changed.filter(|has_changed| *has_changed).last()?;
                let import = Import::read(&[&self.path], &Progress::default()).ok()?;
                let same = import.runs.iter().find(|run| !id.is_empty() && run.id == *id);
                let snapshot = Snapshot::of_import(&import, same.or(import.runs.get(*place))?).ok()?;
                (*not_before, self.stamps) = (Instant::now() + started.elapsed() * REST, import.files);
                Some(Growth::Replaced(snapshot.into()))
            }
        }
    }

    fn look_at_the_session(&mut self) -> Option<Growth> {
        let (Followed::Session(loaded), (_, stamp)) = (&mut self.followed, self.stamps.first_mut()?) else {
            return None;
        };
        let file = File::open(&self.path).ok()?;
        let now = Stamp::of(file.metadata()).filter(|now| *stamp != Some(*now))?;
        let before = stamp.replace(now)?;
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
