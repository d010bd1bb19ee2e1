//! What a format's file says of it, and what its reader adds to.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::base::{Progress, text};
use crate::import::call::{LONGEST_HISTORY, Recorded};
use crate::import::documents::{Documents, File, bytes_of};
use crate::import::traces::Traces;
use crate::session::Stamp;

pub struct Format {
    pub name: &'static str,
    pub reader: Reader,
}

pub enum Reader {
    /// Gives `false`, and adds nothing, for a file of another format.
    OfBytes(fn(&File<'_>, &mut Collected) -> bool),
    /// One document that it knows is enough. Any of those that `read` is given may be of another shape.
    OfDocuments { is_it: fn(&Value) -> bool, read: fn(&[Value], &Path, &mut Collected) },
}

impl Format {
    /// Gives whether the file is in this format.
    pub fn read(&self, file: &File<'_>, collected: &mut Collected) -> bool {
        let (is_it, read) = match self.reader {
            Reader::OfBytes(read) => return read(file, collected),
            Reader::OfDocuments { is_it, read } => (is_it, read),
        };
        let Documents { all, broken } = file.documents();
        // `jq --slurp` makes one list of a file's lines.
        let slurped = if let [Value::Array(lines)] = &all[..] { &lines[..] } else { &[] };
        let Some(documents) = [&all[..], slurped].into_iter().find(|it| it.iter().any(is_it)) else { return false };
        collected.note_broken(file.path, broken);
        read(documents, file.path, collected);
        true
    }
}

#[derive(Default)]
pub struct Collected {
    pub runs: Vec<Recorded>,
    /// They become runs once all files are read.
    pub traces: Traces,
    /// What a person should know of the files.
    pub notes: Vec<String>,
    /// The files and folders that have been looked at, each as it was just before.
    pub files: Vec<(PathBuf, Option<Stamp>)>,
}

impl Collected {
    pub fn look_at(&mut self, path: &Path) {
        self.files.push((path.to_owned(), Stamp::of(path.metadata())));
    }

    /// `broken` has the line and the reason of each.
    pub fn note_broken(&mut self, path: &Path, broken: &[(usize, String)]) {
        if let Some((line, why)) = broken.iter().min() {
            self.note(path, broken.len(), &format!("at line {line}: {why}"));
        }
    }

    pub fn note(&mut self, path: &Path, broken: usize, first: &str) {
        let (name, count) = (path.file_name().unwrap_or(path.as_os_str()), text::count(broken, "broken record"));
        let lead = if broken > 1 { ", the first" } else { "" };
        self.notes.push(format!("{} has {count}{lead} {first}. The rest was read.", name.to_string_lossy()));
    }

    /// Those of a list or a transcript end with the first whose history is too long.
    pub fn add_run(&mut self, mut run: Recorded) {
        if run.calls.extract_if(.., |call| call.messages.len() > LONGEST_HISTORY).count() > 0 {
            self.notes.push(format!(
                "A history passes the limit of {LONGEST_HISTORY} messages, so its later calls are left out."
            ));
        }
        self.runs.push(run);
    }

    pub fn note_missing_sub_agents(&mut self, count: usize, place: &str) {
        let note = || {
            format!("No file was found for {}, so those calls are left out. {place}", text::count(count, "sub-agent"))
        };
        self.notes.extend((count > 0).then(note));
    }

    /// The documents of a file that belongs to the one that is being read, such as a sub-agent's.
    pub fn documents_beside(&mut self, path: &Path) -> Vec<Value> {
        self.look_at(path);
        let bytes = bytes_of(path).unwrap_or_else(|error| {
            self.notes.push(format!("A sub-agent is left out: {}.", error.message));
            Vec::new()
        });
        let progress = Progress::default();
        let file = File::new(path, &bytes, &progress);
        self.note_broken(path, &file.documents().broken);
        file.into_documents()
    }
}
