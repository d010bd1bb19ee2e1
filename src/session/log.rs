//! Writing the session file: a header, then one event a line. One process writes, under a lock; any may read.

use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::backup::Backup;
use super::loaded::{Entry, Loaded};
use super::lock::{Contact, Holder, in_use, is_locked, lock};
use super::texts::Texts;
use super::version::{self, Header};
use super::{Event, FileKind, Stamp, access, catalog};
use crate::base::{Error, Result, files, sharing};

#[derive(Default)]
pub struct Log {
    path: PathBuf,
    /// `None` until the first write, so that a run in which nothing happened leaves no file.
    file: Option<File>,
    /// All that has been written for good.
    backup: Backup,
    /// Of that. Anything past it is cut off before the next write.
    length: u64,
    dirty: bool,
    /// The bytes after those that have been written and wait for a sync.
    unsynced: Option<Vec<u8>>,
    /// Whether the last bytes within `length` still wait for a sync.
    owes_a_sync: bool,
    /// The file as this process last left it.
    stamp: Option<Stamp>,
    texts: Texts,
    /// What must precede the next event: the header, or a line end that the last line lacks.
    lead: String,
    /// Whether a new file is added to the user's list of sessions.
    listed: bool,
    contact: Option<Contact>,
    /// Says where the events are, after the file was lost.
    pub notice: Option<String>,
}

impl Log {
    fn at(path: PathBuf) -> Self {
        let mut log = Self::default();
        log.path = path;
        log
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
        log.lead = Header::line_of_a_session()?;
        Ok(log)
    }

    /// Takes the lock, then reads.
    pub fn open(path: &Path) -> Result<(Self, Loaded)> {
        let file = File::options().read(true).write(true).open(path).map_err(|error| {
            let hint = "Work on a copy, or look with `baton show` or `baton open --read-only`.";
            match File::open(path) {
                Ok(_) => files::failure("write", path, error).hint(hint),
                Err(error) => access::failure(path, error),
            }
        })?;
        lock(&file, path, None)?;
        let mut log = Self::at(path.to_owned());
        (log.dirty, log.stamp) = (true, Stamp::of(file.metadata()));
        let file = log.file.insert(file);
        let mut loaded = Loaded::read_from(file, path, |_, _| ())?;
        let backup = Backup::of(file, std::mem::take(&mut loaded.header), loaded.sound.0);
        log.backup = backup.map_err(|error| files::failure("read", path, error))?;
        (log.length, log.texts) = (loaded.sound.0, std::mem::take(&mut loaded.texts));
        log.lead.extend((!loaded.sound.1).then_some('\n'));
        Ok((log, loaded))
    }

    /// Makes a new file now, so that a place that cannot be written to is refused before any work is done.
    pub fn claimed(mut self) -> Result<Self> {
        self.file = Some(create(&self.path, None)?);
        Ok(self)
    }

    /// Leaves no file where nothing was written.
    pub fn close(self) {
        if self.file.as_ref().is_some_and(|file| file.metadata().is_ok_and(|it| it.len() == 0)) {
            let _ = fs::remove_file(&self.path);
        }
    }

    /// Puts a file with these events in the place of all that it has, in one step and without letting go of the lock.
    pub fn replace(&mut self, events: &[Event]) -> Result<()> {
        let Some(old) = &self.file else { return self.append(events) };
        let inode = |found| Stamp::of(found).map(|it| it.inode);
        if inode(fs::metadata(&self.path)).is_some_and(|found| Some(found) != inode(old.metadata())) {
            Holder::withdraw(&self.path);
            let (beside, name) = (self.free_path_beside(), self.path.display());
            let notice =
                format!("{name} was changed by another program. The whole run is now in {}.", beside.display());
            *self = Self::new(beside)?;
            self.notice = Some(notice);
            return self.append(events);
        }
        let path = files::absolute(&self.path);
        let mut new = Self::at(files::hidden_beside(&path, "tmp"));
        new.lead = Header::line_of_a_session()?;
        let _ = fs::remove_file(&new.path);
        let written = new.append(events);
        Holder::withdraw(&new.path);
        let moved = || {
            fs::set_permissions(&new.path, old.metadata()?.permissions()).and_then(|()| fs::rename(&new.path, &path))
        };
        written
            .and_then(|()| moved().map_err(|error| files::failure("write", &self.path, error)))
            .inspect_err(|_| drop(fs::remove_file(&new.path)))?;
        if std::mem::take(&mut self.listed) {
            catalog::remember(&self.path);
        }
        // The old one is dropped under the other name, which leaves the note that names this process.
        std::mem::swap(&mut new.path, &mut self.path);
        std::mem::swap(self, &mut new);
        Ok(())
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Tells other processes where this one takes their reviews.
    pub fn announce(&mut self, contact: Contact) {
        let contact = self.contact.insert(contact);
        self.file.iter().for_each(|_| Holder::announce(&self.path, Some(contact)));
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

    /// The same, but the next [`Self::sync`] is what puts it on disk, along with any acts after it.
    pub fn write_as_one(&mut self, events: &[Event]) -> Result<()> {
        self.put(events, true)?;
        self.owes_a_sync = true;
        self.keep_written();
        Ok(())
    }

    /// The first half of an append, after which the events outlive this process and not yet a power cut. Without a
    /// [`Self::sync`], the next write takes their place.
    pub fn write(&mut self, events: &[Event]) -> Result<()> {
        self.put(events, false)
    }

    pub fn sync(&mut self) -> Result<()> {
        let Some(file) = self.file.as_ref().filter(|_| self.owes_a_sync || self.unsynced.is_some()) else {
            return Ok(());
        };
        file.sync_data().map_err(|error| self.take_back(error))?;
        self.owes_a_sync = false;
        self.keep_written();
        Ok(())
    }

    /// The next write goes after the last one, and not in its place.
    fn keep_written(&mut self) {
        let Some(written) = self.unsynced.take() else { return };
        (self.length, self.dirty) = (self.length + written.len() as u64, false);
        self.backup.add(&written);
        self.lead.clear();
        self.texts.confirm();
    }

    /// What is reported as failed must not be found half done later.
    fn take_back(&mut self, error: io::Error) -> Error {
        self.unsynced = None;
        let _ = self.file.as_ref().map(|file| file.set_len(self.length));
        self.stamp = self.file.as_ref().and_then(|file| Stamp::of(file.metadata()));
        files::failure("write", &self.path, error)
    }

    fn put(&mut self, events: &[Event], as_one: bool) -> Result<()> {
        let (at, mut bytes) = (Timestamp::now(), self.lead.clone().into_bytes());
        self.texts.take_back();
        self.backup.wait();
        for (mut event, count) in events.iter().cloned().zip(1..) {
            event.texts_mut().into_iter().for_each(|text| self.texts.store(text));
            serde_json::to_writer(&mut bytes, &Entry { at, event, more: as_one && count < events.len() })
                .map_err(|error| Error::cannot("log an event", error))?;
            bytes.push(b'\n');
        }
        if self.file.is_some() && self.stamp != Stamp::of(fs::metadata(&self.path)) {
            self.recover()?;
        }
        let mut file = match &self.file {
            Some(file) => file,
            None => &*self.file.insert(create(&self.path, self.contact.as_ref())?),
        };
        if std::mem::take(&mut self.listed) {
            catalog::remember(&self.path);
        }
        let mut write = || -> io::Result<()> {
            if std::mem::replace(&mut self.dirty, true) {
                // An older Baton must refuse the file from here on, and not misread it.
                if let Some(header) = version::raise(&mut self.backup.header) {
                    file.seek(SeekFrom::Start(0)).and_then(|_| file.write_all(header))?;
                }
                file.set_len(self.length)?;
                file.seek(SeekFrom::End(0))?;
            }
            file.write_all(&bytes)
        };
        let result = write();
        self.stamp = Stamp::of(file.metadata());
        self.unsynced = result.is_ok().then_some(bytes);
        result.map_err(|error| self.take_back(error))
    }

    fn free_path_beside(&self) -> PathBuf {
        let stem = format!("{}-recovered", self.path.file_stem().unwrap_or_default().to_string_lossy());
        catalog::free_path(files::folder_of(&self.path), &stem, ".jsonl")
    }

    /// Another program has deleted, replaced or changed the file. Whatever that has put there stays as it is.
    fn recover(&mut self) -> Result<()> {
        let name = self.path.display().to_string();
        let ours =
            self.backup.whole(self.length).map_err(|error| Error::cannot(&format!("write {name} again"), error))?;
        let found = fs::metadata(&self.path)
            .ok()
            .map(|it| it.len() == self.length && fs::read(&self.path).is_ok_and(|it| it == ours));
        Holder::withdraw(&self.path);
        self.file.iter().for_each(|file| _ = file.unlock());
        let beside = self.free_path_beside();
        let stem = beside.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let contact = self.contact.as_ref();
        let rewrite = |path: PathBuf| {
            let mut file = create(&path, contact)?;
            file.write_all(&ours)
                .and_then(|()| file.sync_data())
                .map_err(|error| files::failure("write", &path, error))?;
            Ok((path, file))
        };
        let reopen = || {
            let file = File::options()
                .write(true)
                .open(&self.path)
                .ok()
                .filter(|file| lock(file, &self.path, contact).is_ok())?;
            Some((self.path.clone(), file))
        };
        let (path, file) = match found {
            Some(true) if let Some(same) = reopen() => Ok(same),
            None => rewrite(self.path.clone()),
            Some(_) => rewrite(beside),
        }
        .or_else(|_: Error| rewrite(catalog::new_path(&stem)?))?;
        self.notice = match found {
            _ if path != self.path => {
                Some(format!("{name} was changed by another program. The whole run is now in {}.", path.display()))
            }
            None => Some(format!("{name} was deleted or moved. The whole run has been written there again.")),
            Some(_) => None,
        };
        (self.listed, self.dirty) = (path != self.path, true);
        (self.path, self.file) = (path, Some(file));
        Ok(())
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        // The copy holds the lock too.
        self.backup.wait();
        if self.file.is_some() {
            Holder::withdraw(&self.path);
        }
    }
}

fn create(path: &Path, contact: Option<&Contact>) -> Result<File> {
    let file = sharing::make_folder_of(path).and_then(|()| files::private().write(true).open(path));
    let file = file.map_err(|error| files::failure("create", path, error))?;
    let is_used = || file.metadata().is_ok_and(|found| found.len() > 0);
    if !is_used() {
        sharing::share(path);
    }
    lock(&file, path, contact)?;
    if is_used() {
        return Err(taken(path));
    }
    // The file's name must survive a crash too. Not every platform can sync a folder.
    let _ = File::open(files::folder_of(path)).and_then(|folder| folder.sync_all());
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

    fn events(path: &Path) -> Vec<Event> {
        let mut events = Vec::new();
        assert_eq!(Loaded::read(path, |_, event| events.push(event.clone())).unwrap().damage, None);
        events
    }

    #[test]
    fn a_session_with_references_that_is_cut_anywhere_goes_on_to_the_same_texts() {
        let all = events(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/frozen/v1-long-session.jsonl"));
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("s.jsonl");
        Log::unlisted(path.clone()).unwrap().append(&all).unwrap();
        let whole = fs::read_to_string(&path).unwrap();
        assert!(whole.contains("{\"ref\":"));
        let ends = Vec::from_iter(whole.match_indices('\n').map(|(at, _)| at));
        // Cuts inside one long text are all alike.
        for cut in (ends[0]..whole.len()).filter(|cut| cut % 29 == 0 || ends.iter().any(|end| end.abs_diff(*cut) < 4)) {
            fs::remove_file(&path).and_then(|()| fs::write(&path, &whole.as_bytes()[..cut])).unwrap();
            let (mut log, _) = Log::open(&path).unwrap();
            log.write(&all[ends.iter().filter(|&&end| end <= cut).count() - 1..]).unwrap();
            assert_eq!(serde_json::to_string(&events(&path)).unwrap(), serde_json::to_string(&all).unwrap(), "{cut}");
        }
    }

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
            let added = fs::read_to_string(&path)
                .unwrap()
                .strip_prefix(&whole[..kept].replacen("\"version\":1", "\"version\":2", 1))
                .unwrap()
                .to_owned();
            assert!(matches!(serde_json::from_str(&added), Ok(Entry { event: Event::Select { .. }, .. })), "{cut}");
        }
    }
}
