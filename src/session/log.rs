//! The session file: a header, then one event a line. One process writes, under a lock; any may read.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufRead, BufReader, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::version::{Header, SESSION};
use super::{Event, Run, catalog};
use crate::base::{Error, Result, files};

#[derive(Serialize, Deserialize)]
struct Entry<E> {
    at: Timestamp,
    event: E,
}

pub struct Loaded {
    pub run: Run,
    /// Says that the last line was cut short and is left out.
    pub notice: Option<String>,
    /// A bad line before the last. The run holds what precedes it.
    pub damage: Option<Error>,
    /// The length of the lines that were read, and whether the last of them has its line end.
    sound: (u64, bool),
}

impl Loaded {
    /// Shows `note` each event with its time.
    pub fn read(path: &Path, note: impl FnMut(Timestamp, &Event)) -> Result<Self> {
        Self::read_from(&File::open(path).map_err(|error| files::failure("read", path, &error))?, path, note)
    }

    fn read_from(file: &File, path: &Path, mut note: impl FnMut(Timestamp, &Event)) -> Result<Self> {
        let name = path.display().to_string();
        let mut loaded = Self { run: Run::default(), notice: None, damage: None, sound: (0, true) };
        let (mut reader, mut line) = (BufReader::new(file), Vec::new());
        for number in 1.. {
            line.clear();
            reader.read_until(b'\n', &mut line).map_err(|error| files::failure("read", path, &error))?;
            let ended = line.ends_with(b"\n");
            if number == 1 {
                let header = std::str::from_utf8(&line).map_err(|_| files::not_utf8(path))?;
                Header::require(serde_json::from_str(header.trim_start_matches('\u{feff}')).ok(), SESSION, &name)?;
            } else if line.is_empty() {
                break;
            } else if !line.trim_ascii().is_empty() {
                let applied = match serde_json::from_slice::<Entry<Event>>(&line) {
                    Err(error) if !ended && !error.is_data() => {
                        loaded.notice = Some(format!("{name}:{number}: the last line was cut short, and is left out"));
                        break;
                    }
                    Err(error) => Err(error.to_string().replace(" at line 1 ", " at ")),
                    Ok(Entry { at, event }) => {
                        note(at, &event);
                        loaded.run.apply(event)
                    }
                };
                if let Err(why) = applied {
                    let hint =
                        "What precedes that line can be read and saved. To go on, copy those lines to a new file.";
                    loaded.damage =
                        Some(Error::new(format!("{name}:{number}: this line is damaged: {why}")).hint(hint));
                    break;
                }
            }
            loaded.sound = (loaded.sound.0 + line.len() as u64, ended);
        }
        Ok(loaded)
    }
}

pub struct Log {
    path: PathBuf,
    /// `None` until the first write, so that a run in which nothing happened leaves no file.
    file: Option<File>,
    /// The bytes that are known to be on disk. Anything past them is cut off before the next write.
    length: u64,
    dirty: bool,
    /// What must precede the next event: the header, or a line end that the last line lacks.
    lead: String,
    /// Whether a new file is added to the user's list of sessions.
    listed: bool,
}

impl Log {
    pub fn new(path: PathBuf) -> Result<Self> {
        if fs::metadata(&path).is_ok_and(|found| found.len() > 0) {
            return Err(taken(&path));
        }
        let header = serde_json::to_string(&Header::current(SESSION)).map_err(|error| Error::new(error.to_string()))?;
        Ok(Self { path, file: None, length: 0, dirty: false, lead: header + "\n", listed: true })
    }

    /// For one of many runs of an experiment, which would crowd out the sessions that a person started.
    pub fn unlisted(path: PathBuf) -> Result<Self> {
        let mut log = Self::new(path)?;
        log.listed = false;
        Ok(log)
    }

    /// Takes the lock, then reads.
    pub fn open(path: &Path) -> Result<(Self, Loaded)> {
        let file =
            File::options().read(true).write(true).open(path).map_err(|error| files::failure("open", path, &error))?;
        lock(&file, path)?;
        let mut log =
            Self { path: path.to_owned(), file: None, length: 0, dirty: true, lead: String::new(), listed: false };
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
        let (at, mut bytes) = (Timestamp::now(), self.lead.clone().into_bytes());
        for event in events {
            serde_json::to_writer(&mut bytes, &Entry { at, event })
                .map_err(|error| Error::new(format!("cannot log an event: {error}")))?;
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
            file.write_all(&bytes)?;
            file.sync_data()
        };
        write().map_err(|error| files::failure("write", &self.path, &error))?;
        self.dirty = false;
        self.length += bytes.len() as u64;
        self.lead.clear();
        Ok(())
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        if self.file.is_some() {
            let _ = fs::remove_file(holder_note(&self.path));
        }
    }
}

fn create(path: &Path) -> Result<File> {
    let folder = files::folder_of(path);
    let opened = fs::create_dir_all(folder).and_then(|()| files::private().write(true).open(path));
    let file = opened.map_err(|error| files::failure("create", path, &error))?;
    lock(&file, path)?;
    if file.metadata().is_ok_and(|found| found.len() > 0) {
        return Err(taken(path));
    }
    // The file's name must survive a crash too. Not every platform can sync a folder.
    let _ = File::open(folder).and_then(|folder| folder.sync_all());
    Ok(file)
}

/// From its first event alone.
pub fn is_proxied(path: &Path) -> bool {
    let first = File::open(path).ok().and_then(|file| BufReader::new(file).lines().nth(1)?.ok());
    let entry = first.and_then(|line| serde_json::from_str::<Entry<Event>>(&line).ok());
    entry.is_some_and(|entry| matches!(entry.event, Event::Start(start) if start.proxied))
}

/// Whether some process is its writer.
pub fn is_locked(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

fn taken(path: &Path) -> Error {
    if is_locked(path) {
        return in_use(path);
    }
    let word = files::quoted(path);
    let way = if is_proxied(path) { "Look at it with".into() } else { format!("Go on with `baton resume {word}` or") };
    Error::new(format!("{} already exists", path.display()))
        .hint(format!("{way} `baton open {word}`, or name another file."))
}

fn lock(file: &File, path: &Path) -> Result<()> {
    match file.try_lock() {
        Ok(()) => {
            // The note only names the holder. The lock works without it, and dies with the process.
            let command = std::env::args_os().nth(1).unwrap_or_default();
            let holder = format!("`baton {}`, process {}", command.to_string_lossy(), std::process::id());
            let note = holder_note(path);
            let _ = fs::remove_file(&note);
            let _ = File::create_new(note).and_then(|mut note| note.write_all(holder.as_bytes()));
            Ok(())
        }
        Err(TryLockError::WouldBlock) => Err(in_use(path)),
        Err(TryLockError::Error(error)) => Err(files::failure("lock", path, &error)),
    }
}

fn in_use(path: &Path) -> Error {
    let holder = files::read_text(&holder_note(path), 256).unwrap_or_else(|_| "another process".into());
    Error::new(format!("{} is in use by {holder}", path.display()))
        .hint("Quit that first, or read it with `baton show`.")
}

fn holder_note(path: &Path) -> PathBuf {
    files::hidden_beside(&files::absolute(path), "holder")
}
