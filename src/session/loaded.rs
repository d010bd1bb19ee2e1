//! Reading the session file, as far as it is sound.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::thread::{self, JoinHandle};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::texts::Texts;
use super::version::{Header, SESSION};
use super::{Event, Run, upgrade};
use crate::base::json::is_default;
use crate::base::{Error, Result, files, json};

/// The bytes that one thread parses at a time.
const BATCH: u64 = 1 << 20;
/// Asking the system takes as long as reading a small session.
static CORES: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, |it| it.get().min(8)));
const LONGEST_LINE: u64 = 512 << 20;

fn too_long() -> io::Error {
    io::Error::other(format!("it has a line that is longer than the limit of {} MB", LONGEST_LINE >> 20))
}

#[derive(Serialize, Deserialize)]
pub(super) struct Entry<E> {
    pub at: Timestamp,
    pub event: E,
    /// The next line is part of the same act, and this one counts only with it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub more: bool,
}

struct Line {
    length: usize,
    is_ended: bool,
    /// `None` for a blank line.
    entry: Option<serde_json::Result<Entry<Event>>>,
}

fn parse(mut batch: &[u8]) -> Vec<Line> {
    let next = || {
        let rest = batch;
        let line = &rest[..batch.skip_until(b'\n').ok().filter(|&length| length > 0)?];
        let entry = (!line.trim_ascii().is_empty()).then(|| serde_json::from_slice(line));
        Some(Line { length: line.len(), is_ended: line.ends_with(b"\n"), entry })
    };
    std::iter::from_fn(next).collect()
}

/// The lines of a file, parsed on other threads ahead of the fold. Parsing is most of the time that a long session takes.
struct Parsers<R> {
    reader: R,
    /// Oldest first. Each gives its buffer back, since fresh memory costs as much as reading into it.
    at_work: VecDeque<JoinHandle<(Vec<Line>, Vec<u8>)>>,
    spare: Vec<u8>,
}

impl<R: BufRead> Parsers<R> {
    fn new(reader: R) -> Self {
        Self { reader, at_work: VecDeque::new(), spare: Vec::new() }
    }

    fn next_lines(&mut self) -> io::Result<Option<Vec<Line>>> {
        while self.at_work.is_empty() || self.at_work.len() < 2 * *CORES {
            let (reader, mut batch) = (&mut self.reader, std::mem::take(&mut self.spare));
            batch.clear();
            batch.reserve(if self.at_work.is_empty() { 0 } else { BATCH as usize + (BATCH >> 4) as usize });
            let first = reader.take(BATCH).read_to_end(&mut batch)?;
            match reader.take(LONGEST_LINE).read_until(b'\n', &mut batch)? {
                0 if first == 0 => break,
                // Most sessions are this short, and not worth a thread.
                0 if self.at_work.is_empty() => return Ok(Some(parse(&batch))),
                rest if rest as u64 == LONGEST_LINE => return Err(too_long()),
                _ => {}
            }
            self.at_work.push_back(json::thread().spawn(move || (parse(&batch), batch))?);
        }
        let Some(parser) = self.at_work.pop_front() else { return Ok(None) };
        let (lines, batch) = parser.join().map_err(|_| io::Error::other("parsing has failed"))?;
        self.spare = batch;
        Ok(Some(lines))
    }
}

pub struct Loaded {
    pub run: Run,
    /// Says that the last write was cut short and is left out.
    pub notice: Option<String>,
    /// A bad line before the last. The run holds what precedes it.
    pub damage: Option<Error>,
    /// The length of the lines that were taken, and whether the last of them has its line end.
    pub(super) sound: (u64, bool),
    pub(super) texts: Texts,
    pub(super) header: Vec<u8>,
    path: PathBuf,
    /// How many lines were taken.
    lines: usize,
}

impl Loaded {
    /// Shows `note` each event with its time.
    pub fn read(path: &Path, note: impl FnMut(Timestamp, &Event)) -> Result<Self> {
        Self::read_from(&File::open(path).map_err(|error| files::failure("read", path, error))?, path, note)
    }

    pub(super) fn read_from(file: &File, path: &Path, note: impl FnMut(Timestamp, &Event)) -> Result<Self> {
        let (name, failed) = (path.display().to_string(), |error| files::failure("read", path, error));
        let (mut reader, mut header) = (BufReader::new(file), Vec::new());
        let length = (&mut reader).take(BATCH).read_until(b'\n', &mut header).map_err(failed)? as u64;
        if header.is_empty() {
            return Err(Error::new(format!("{name} is empty, so no run began in it")).hint("Start the run again."));
        }
        let header = std::str::from_utf8(&header).map_err(|_| files::not_utf8(path))?;
        Header::require(serde_json::from_str(header.trim_start_matches('\u{feff}')).ok(), SESSION, &name)?;

        let (sound, header, (run, texts)) = ((length, header.ends_with('\n')), header.into(), Default::default());
        let mut loaded = Self { run, notice: None, damage: None, sound, texts, header, path: path.into(), lines: 1 };
        loaded.take_lines(reader, note).map(|()| loaded)
    }

    /// Takes in what has been added to the file since it was read.
    pub fn read_on(&mut self, mut file: &File, note: impl FnMut(Timestamp, &Event)) -> Result<()> {
        file.seek(SeekFrom::Start(self.sound.0)).map_err(|error| files::failure("read", &self.path, error))?;
        self.take_lines(BufReader::new(file), note)
    }

    fn take_lines(&mut self, reader: impl BufRead, mut note: impl FnMut(Timestamp, &Event)) -> Result<()> {
        let (path, mut length) = (self.path.clone(), self.sound.0);
        let (name, failed) = (path.display(), |error| files::failure("read", &path, error));
        let (mut parsers, mut number, mut act) = (Parsers::new(reader), self.lines, Vec::new());
        let damaged = |number: usize, why: String| {
            let hint = "What precedes that line can be read and saved. To go on, copy those lines to a new file.";
            Error::new(format!("{name}:{number}: this line is damaged: {why}")).hint(hint)
        };
        'file: while let Some(lines) = parsers.next_lines().map_err(failed)? {
            for line in lines {
                (number, length) = (number + 1, length + line.length as u64);
                match line.entry {
                    Some(Err(error)) if !line.is_ended && !error.is_data() => break 'file,
                    Some(Err(error)) => {
                        self.damage = Some(damaged(number, error.to_string().replace(" at line 1 ", " at ")))
                    }
                    Some(Ok(entry)) => act.push((number, entry)),
                    None => {}
                }
                if self.damage.is_none() && act.last().is_none_or(|(_, last)| !last.more) {
                    let applied = act.drain(..).try_for_each(|(number, Entry { at, mut event, .. })| {
                        let resolved = event.texts_mut().into_iter().try_for_each(|text| self.texts.resolve(text));
                        resolved.map_err(|why| damaged(number, why))?;
                        upgrade::event(&mut event, &self.run);
                        note(at, &event);
                        self.run.apply(event).map_err(|why| damaged(number, why))
                    });
                    (self.damage, self.sound, self.lines) = (applied.err(), (length, line.is_ended), number);
                }
                if self.damage.is_some() {
                    return Ok(());
                } else if !line.is_ended {
                    // A writer may finish this line meanwhile, and its rest must not pass for another.
                    break 'file;
                }
            }
        }
        self.texts.confirm();
        let first = act.first().map_or(number, |(first, _)| *first);
        self.notice =
            (length > self.sound.0).then(|| format!("{name}:{first}: the last write was cut short, and is left out"));
        Ok(())
    }
}
