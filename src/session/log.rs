//! Writing the session file: a header, then one event a line. One process writes, under a lock; any may read.

use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::loaded::{Entry, Loaded};
use super::lock::{Holder, in_use, is_locked, lock};
use super::version::{Header, SESSION};
use super::{Event, FileKind, catalog};
use crate::base::{Error, Result, files};

pub struct Log {
    path: PathBuf,
    /// `None` until the first write, so that a run in which nothing happened leaves no file.
    file: Option<File>,
    /// The bytes that are known to be on disk. Anything past them is cut off before the next write.
    length: u64,
    dirty: bool,
    /// The bytes after those that have been written and wait for a sync.
    unsynced: Option<u64>,
    /// What must precede the next event: the header, or a line end that the last line lacks.
    lead: String,
    /// Whether a new file is added to the user's list of sessions.
    listed: bool,
}

impl Log {
    fn at(path: PathBuf) -> Self {
        Self { path, file: None, length: 0, dirty: false, unsynced: None, lead: String::new(), listed: false }
    }

    pub fn new(path: PathBuf) -> Result<Self> {
        let mut log = Self::unlisted(path)?;
        log.listed = true;
        Ok(log)
    }

    /// For one of many runs of an experiment, which would crowd out the sessions that a person started.
    pub fn unlisted(path: PathBuf) -> Result<Self> {
        if fs::metadata(&path).is_ok_and(|found| found.len() > 0) {
            return Err(taken(&path));
        }
        let mut log = Self::at(path);
        log.lead = serde_json::to_string(&Header::current(SESSION))? + "\n";
        Ok(log)
    }

    /// Takes the lock, then reads.
    pub fn open(path: &Path) -> Result<(Self, Loaded)> {
        let file = File::options().read(true).write(true).open(path).map_err(|error| {
            let hint = "Work on a copy, or look with `baton show` or `baton open --read-only`.";
            let error = files::failure("write", path, error);
            if File::open(path).is_ok() { error.hint(hint) } else { error }
        })?;
        lock(&file, path)?;
        let mut log = Self::at(path.to_owned());
        log.dirty = true;
        let loaded = Loaded::read_from(log.file.insert(file), path, |_, _| ())?;
        log.length = loaded.sound.0;
        log.lead.extend((!loaded.sound.1).then_some('\n'));
        Ok((log, loaded))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Returns once the events are on disk. After a failure, the same events can be appended again.
    pub fn append(&mut self, events: &[Event]) -> Result<()> {
        self.write(events)?;
        self.sync()
    }

    /// For events that are one act. A reader takes all of them or none.
    pub fn append_as_one(&mut self, events: &[Event]) -> Result<()> {
        self.put(events, true)?;
        self.sync()
    }

    /// The first half of an append, after which the events outlive this process and not yet a power cut. Without a
    /// [`Self::sync`], the next write takes their place.
    pub fn write(&mut self, events: &[Event]) -> Result<()> {
        self.put(events, false)
    }

    pub fn sync(&mut self) -> Result<()> {
        let (Some(file), Some(written)) = (&self.file, self.unsynced.take()) else { return Ok(()) };
        file.sync_data().map_err(|error| self.take_back(error))?;
        (self.length, self.dirty) = (self.length + written, false);
        self.lead.clear();
        Ok(())
    }

    /// What is reported as failed must not be found half done later.
    fn take_back(&self, error: io::Error) -> Error {
        let _ = self.file.as_ref().map(|file| file.set_len(self.length));
        files::failure("write", &self.path, error)
    }

    fn put(&mut self, events: &[Event], as_one: bool) -> Result<()> {
        let (at, mut bytes) = (Timestamp::now(), self.lead.clone().into_bytes());
        for (event, count) in events.iter().zip(1..) {
            serde_json::to_writer(&mut bytes, &Entry { at, event, more: as_one && count < events.len() })
                .map_err(|error| Error::cannot("log an event", error))?;
            bytes.push(b'\n');
        }
        let mut file = match &self.file {
            Some(file) => file,
            None => &*self.file.insert(create(&self.path)?),
        };
        if std::mem::take(&mut self.listed) {
            catalog::remember(&self.path);
        }
        let mut write = || -> io::Result<()> {
            if std::mem::replace(&mut self.dirty, true) {
                file.set_len(self.length)?;
                file.seek(SeekFrom::End(0))?;
            }
            file.write_all(&bytes)
        };
        let result = write();
        self.unsynced = result.is_ok().then_some(bytes.len() as u64);
        result.map_err(|error| self.take_back(error))
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        if self.file.is_some() {
            Holder::withdraw(&self.path);
        }
    }
}

fn create(path: &Path) -> Result<File> {
    let folder = files::folder_of(path);
    let opened = fs::create_dir_all(folder).and_then(|()| files::private().write(true).open(path));
    let file = opened.map_err(|error| files::failure("create", path, error))?;
    lock(&file, path)?;
    if file.metadata().is_ok_and(|found| found.len() > 0) {
        return Err(taken(path));
    }
    // The file's name must survive a crash too. Not every platform can sync a folder.
    let _ = File::open(folder).and_then(|folder| folder.sync_all());
    Ok(file)
}

fn taken(path: &Path) -> Error {
    if is_locked(path) {
        return in_use(path);
    }
    let word = files::quoted(path);
    let can_resume = !matches!(FileKind::of(path), Ok(FileKind::Session(driver)) if !driver.can_go_back());
    let way = if can_resume { format!("Go on with `baton resume {word}` or") } else { "Look at it with".into() };
    Error::new(format!("{} already exists", path.display()))
        .hint(format!("{way} `baton open {word}`, or name another file."))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::session::BranchId;

    #[test]
    fn a_session_cut_at_any_byte_of_its_last_events_keeps_each_whole_one_and_takes_more() {
        let whole = include_str!("../../tests/frozen/v1-session.jsonl");
        let ends = Vec::from_iter(whole.match_indices('\n').map(|(at, _)| at));
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("s.jsonl");
        for cut in ends[ends.len() - 4]..=whole.len() {
            fs::write(&path, &whole.as_bytes()[..cut]).unwrap();
            let (mut log, loaded) = Log::open(&path).unwrap();
            let kept = ends.iter().rfind(|&&end| end <= cut).unwrap() + 1;
            assert_eq!((loaded.damage, loaded.notice.is_some()), (None, cut > kept), "{cut}");
            log.append(&[Event::Select { branch: BranchId::FIRST }]).unwrap();
            let added = fs::read_to_string(&path).unwrap().strip_prefix(&whole[..kept]).unwrap().to_owned();
            assert!(matches!(serde_json::from_str(&added), Ok(Entry { event: Event::Select { .. }, .. })), "{cut}");
        }
    }
}
