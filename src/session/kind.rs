//! What kind of file a path is.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use super::access;
use super::driver::Driver;
use super::event::Event;
use super::loaded::Entry;
use super::version::{FIXTURE, Header, SESSION};
use crate::base::Result;

/// The most that a fixture may hold.
pub(super) const SIZE_LIMIT: u64 = 1 << 30;

const PEEK: usize = 8192;

/// What a file means to be, whether or not it is sound.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FileKind {
    /// With the driver of its first branch.
    Session(Driver),
    Fixture,
    Other,
}

impl FileKind {
    /// By its content. The extension decides only for a file that names neither format.
    pub fn of(path: &Path) -> Result<Self> {
        let failed = |error| access::failure(path, error);
        let (mut reader, mut start) = (BufReader::new(File::open(path).map_err(failed)?), Vec::new());
        reader.by_ref().take(4096).read_until(b'\n', &mut start).map_err(failed)?;
        let first_line = String::from_utf8_lossy(&start).into_owned();
        if first_line.contains(SESSION) {
            let first = reader.lines().next().and_then(|line| serde_json::from_str::<Entry<Event>>(&line.ok()?).ok());
            let driver = if let Some(Entry { event: Event::Start(start), .. }) = first {
                start.first_driver()
            } else {
                Driver::Engine
            };
            return Ok(Self::Session(driver));
        }
        // A formatter may have sorted the keys of a fixture, but most have their format at the top.
        for more in [4096, SIZE_LIMIT] {
            reader.by_ref().take(more).read_to_end(&mut start).map_err(failed)?;
            if String::from_utf8_lossy(&start).contains(&format!("\"{FIXTURE}\"")) {
                return Ok(Self::Fixture);
            }
        }
        let is_named_so = path.extension().is_some_and(|found| found == "jsonl") && first_line.trim() != "{";
        Ok(if is_named_so { Self::Session(Driver::Engine) } else { Self::Other })
    }

    /// Whether the start of a file has the name of one of the two formats, or an event of a session that has lost it.
    pub fn is_named_in(bytes: &[u8]) -> bool {
        let start = String::from_utf8_lossy(&bytes[..bytes.len().min(PEEK)]);
        [SESSION, FIXTURE].iter().any(|format| start.contains(&format!("\"{format}\"")))
            || start.lines().any(|line| line.starts_with("{\"at\":") && line.contains(",\"event\":{"))
    }

    /// By its start alone. A pipe can be read only once, and is not looked into.
    pub fn may_be_another_tools(path: &Path) -> Result<bool> {
        if path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir()) {
            return Ok(true);
        }
        let mut start = Vec::new();
        let read = File::open(path).and_then(|file| file.take(PEEK as u64).read_to_end(&mut start));
        read.map_err(|error| access::failure(path, error))?;
        let is_an_empty_session = start.is_empty() && path.extension().is_some_and(|it| it == "jsonl");
        Ok(!Self::is_named_in(&start) && !is_an_empty_session)
    }

    /// Whether a file that was found in a folder is a session, or may be a spoiled one. Most need be neither.
    pub fn may_be_a_session(path: &Path) -> Result<bool> {
        const START: usize = 256;
        let mut start = Vec::new();
        let read = File::open(path).and_then(|file| file.take(START as u64).read_to_end(&mut start));
        read.map_err(|error| access::failure(path, error))?;
        let text = String::from_utf8_lossy(&start);
        let first_line = text.trim_start_matches('\u{feff}').lines().next().unwrap_or_default();
        Ok(match serde_json::from_str::<Header>(first_line) {
            Ok(header) => header.format == SESSION,
            Err(_) if path.extension().is_none_or(|it| it != "jsonl") => false,
            Err(error) if error.is_eof() => start.len() < START,
            Err(error) => error.is_syntax(),
        })
    }

    /// Any other kind is read as a fixture, which says what is wrong with it.
    pub fn is_session(self) -> bool {
        matches!(self, Self::Session(_))
    }
}
