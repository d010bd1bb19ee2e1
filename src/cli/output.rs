//! The only way out to a headless terminal, so that no text from a model or a file can act as an escape.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};
use std::sync::OnceLock;

use serde::Serialize;

use crate::base::{Error, Result, json, text};

/// The command goes on after it, since it may have a run to finish.
static FAILED_WRITE: OnceLock<Error> = OnceLock::new();

/// A closed pipe means that the reader has seen enough.
pub fn note_failure(written: io::Result<()>) {
    if let Some(error) = written.err().filter(|error| error.kind() != io::ErrorKind::BrokenPipe) {
        let hint = "What was printed is not whole. Send it somewhere else, or free some space.";
        FAILED_WRITE.get_or_init(|| Error::cannot("write to standard output", error).hint(hint));
    }
}

/// Fails if any result could not be written.
pub fn finish() -> Result<()> {
    note_failure(io::stdout().flush());
    FAILED_WRITE.get().cloned().map_or(Ok(()), Err)
}

pub fn result(text: &str) {
    note_failure(writeln!(io::stdout(), "{}", text::visible(text)));
}

/// For what is safe on a terminal already, or goes to none.
pub fn bytes(bytes: &[u8]) {
    note_failure(io::stdout().write_all(bytes));
}

/// Takes JSON from a serializer, which writes whole characters.
struct SafeJson<W>(W);

impl<W: Write> Write for SafeJson<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write_all(json::escape_hidden(&String::from_utf8_lossy(bytes)).as_bytes()).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// It is written as it is made, since it may be far larger than the run.
pub fn document(document: &impl Serialize) {
    let mut out = SafeJson(BufWriter::with_capacity(1 << 16, io::stdout()));
    let written = serde_json::to_writer_pretty(&mut out, document).map_err(io::Error::from);
    note_failure(written.and_then(|()| writeln!(out)).and_then(|()| out.flush()));
}

/// The answer of a command, for a script or for a person.
pub fn answer<T: Serialize>(as_json: bool, json: impl FnOnce() -> T, text: impl FnOnce() -> String) {
    if as_json { document(&json()) } else { result(&text()) }
}

pub fn progress(text: &str) {
    // One write, since stderr has no buffer.
    let _ = io::stderr().write_all(format!("{}\n", text::visible(text)).as_bytes());
}

pub fn remarks(lines: impl IntoIterator<Item = impl AsRef<str>>) {
    lines.into_iter().for_each(|line| progress(line.as_ref()));
}

pub fn warnings(warnings: impl IntoIterator<Item = impl Display>) {
    warnings.into_iter().for_each(|warning| progress(&format!("warning: {warning}")));
}

pub fn error(error: &Error) {
    progress(&format!("error: {}", error.message));
    if let Some(hint) = &error.hint {
        progress(&format!("  {hint}"));
    }
}
