//! A file, and the JSON documents in it: one, one a line, or several among other lines. A cassette's YAML is one too.

use std::cell::OnceCell;
use std::io::Read;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use crate::base::{Error, Progress, Result, files};

/// Of one file.
pub const SIZE_LIMIT: u64 = 1 << 30;

pub struct Documents<T> {
    pub all: Vec<T>,
    /// The line and the reason of each that begins and cannot be read.
    pub broken: Vec<(usize, String)>,
}

pub struct File<'a> {
    pub path: &'a Path,
    pub bytes: &'a [u8],
    pub progress: &'a Progress,
    text: OnceCell<Option<&'a str>>,
    documents: OnceCell<Documents<Value>>,
}

pub fn is_standard_input(path: &Path) -> bool {
    path == Path::new("-")
}

pub fn bytes_of(path: &Path) -> Result<Vec<u8>> {
    let (failed, length) = (|error| files::failure("read", path, error), path.metadata().map_or(0, |file| file.len()));
    let too_large = || {
        let why = format!("{} is larger than the limit of {} MB", path.display(), SIZE_LIMIT >> 20);
        Error::new(why).hint("Export fewer runs at a time.")
    };
    let source: Box<dyn Read> = match is_standard_input(path) {
        true => Box::new(std::io::stdin()),
        false if length > SIZE_LIMIT => return Err(too_large()),
        false => Box::new(std::fs::File::open(path).map_err(failed)?),
    };
    let mut bytes = Vec::with_capacity(length.min(SIZE_LIMIT) as usize + 1);
    source.take(SIZE_LIMIT + 1).read_to_end(&mut bytes).map_err(failed)?;
    if bytes.len() as u64 > SIZE_LIMIT { Err(too_large()) } else { Ok(bytes) }
}

impl<'a> File<'a> {
    pub fn new(path: &'a Path, bytes: &'a [u8], progress: &'a Progress) -> Self {
        Self { path, bytes, progress, text: OnceCell::new(), documents: OnceCell::new() }
    }

    /// `None` where it is not UTF-8. A file that is still being written may end inside a character.
    pub fn text(&self) -> Option<&'a str> {
        let read = || match std::str::from_utf8(self.bytes) {
            Err(cut) if cut.error_len().is_none() => std::str::from_utf8(&self.bytes[..cut.valid_up_to()]).ok(),
            whole => whole.ok(),
        };
        self.text.get_or_init(read).map(|text| text.trim_start_matches('\u{feff}'))
    }

    pub fn documents(&self) -> &Documents<Value> {
        self.documents.get_or_init(|| match self.text().unwrap_or_default() {
            text if text.lines().take(20).any(|line| line.starts_with("interactions:")) => yaml(text),
            text => json(text),
        })
    }

    pub fn into_documents(self) -> Vec<Value> {
        self.documents();
        self.documents.into_inner().map(|documents| documents.all).unwrap_or_default()
    }
}

fn yaml(text: &str) -> Documents<Value> {
    let options = serde_saphyr::options! {
        // It stays base64, since a compressed body is no text.
        ignore_binary_tag_for_string: true,
        budget: serde_saphyr::budget! {
            max_events: usize::MAX,
            max_nodes: 10_000_000,
            max_total_scalar_bytes: SIZE_LIMIT as usize,
        },
        with_snippet: false,
    };
    match serde_saphyr::from_str_with_options(text, options) {
        Ok(document) => Documents { all: vec![document], broken: Vec::new() },
        Err(error) => {
            let line = error.location().map_or(1, |place| place.line() as usize);
            Documents { all: Vec::new(), broken: vec![(line, reason(&error))] }
        }
    }
}

/// Without its place.
pub fn reason(error: &impl ToString) -> String {
    let words = error.to_string().replace("EOF while parsing", "the text ends inside");
    crate::base::text::excerpt(words.split(" at line ").next().unwrap_or_default(), 120)
}

pub fn json<'a, T: Deserialize<'a>>(text: &'a str) -> Documents<T> {
    let (mut rest, mut found) = (text, Documents { all: Vec::new(), broken: Vec::new() });
    // Inside a broken document, an indented line is no start of another.
    let mut is_in_a_broken_one = false;
    // How much of the text has had its lines counted, and the line that is there.
    let (mut counted, mut line) = (0, 1);
    while !rest.is_empty() {
        let start = if is_in_a_broken_one { rest } else { rest.trim_start_matches([' ', '\t', '\r', ',', '\u{feff}']) };
        let mut taken = None;
        if start.starts_with(['{', '[']) {
            let mut stream = serde_json::Deserializer::from_str(start).into_iter::<T>();
            let result = stream.next();
            // `[INFO] started` and `{'a': 1}` are an app's own output.
            let is_meant_as_json = start[1..]
                .trim_start()
                .chars()
                .next()
                .is_none_or(|next| next == '"' || next == '{' && start.starts_with('['));
            is_in_a_broken_one = matches!(result, Some(Err(_))) && is_meant_as_json;
            match result {
                Some(Ok(document)) => {
                    taken = Some(rest.len() - start.len() + stream.byte_offset());
                    found.all.push(document);
                }
                Some(Err(error)) if is_meant_as_json => {
                    let here = text.len() - rest.len();
                    line += text[std::mem::replace(&mut counted, here)..here].matches('\n').count();
                    let is_indented = start.lines().next().is_some_and(|first| first.trim().len() == 1);
                    let within = if is_indented { error.line().saturating_sub(1) } else { 0 };
                    found.broken.push((line + within, reason(&error)));
                }
                _ => {}
            }
        }
        rest = &rest[taken.unwrap_or_else(|| rest.find('\n').map_or(rest.len(), |end| end + 1))..];
    }
    found
}
