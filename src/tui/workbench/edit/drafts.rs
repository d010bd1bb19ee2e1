//! Text that was typed in the editor and not kept. It is no part of the session, and outlives the process.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use crate::base::{files, folders, json, text};
use crate::session::{HandoffId, Run};
use crate::tui::workbench::row::Part;

/// A field has a draft of its own, so that keeping one field never keeps what was left in another.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct DraftKey {
    part: Part,
    field: Option<String>,
    /// What it is a draft of, so that a new run in an old file's place does not inherit it.
    original: String,
}

struct Draft {
    text: String,
    /// `None` where it could not be written.
    path: Option<PathBuf>,
}

#[derive(Default)]
pub struct Drafts(BTreeMap<DraftKey, Draft>);

fn before_any_edit(run: &Run, id: HandoffId) -> HandoffId {
    run.handoffs.get(&id).and_then(|handoff| run.original_of(handoff)).map_or(id, |original| original.id)
}

impl DraftKey {
    pub fn of_whole(part: Part, original: &str) -> Self {
        Self { part, field: None, original: original.to_owned() }
    }

    /// It stays with the field through edits of the others.
    pub fn of_field(run: &Run, part: Part, pointer: &str, original: &str) -> Self {
        let part = part.handoff(run).map_or(part, |handoff| Part::Payload(before_any_edit(run, handoff.id)));
        Self { part, field: Some(pointer.to_owned()), original: format!("{pointer}\n{original}") }
    }

    fn path(&self, run: Option<&Path>) -> Option<PathBuf> {
        let name = text::fingerprint(&format!("{}\n{}", files::absolute(run?).display(), self.original));
        let extension = if self.field.is_some() { "txt" } else { "json" };
        Some(folders::data().ok()?.join("drafts").join(format!("{name}-{}.{extension}", self.part.item())))
    }

    /// `e on h1`
    pub fn way_back(&self) -> String {
        match &self.field {
            Some(pointer) => format!("editing {} again", text::excerpt(&json::dotted(pointer), 40)),
            None => format!("e on {}", self.part.item()),
        }
    }
}

impl Drafts {
    pub fn find(&mut self, run: Option<&Path>, key: &DraftKey) -> Option<&str> {
        if !self.0.contains_key(key) {
            let path = key.path(run)?;
            self.0.insert(key.clone(), Draft { text: fs::read_to_string(&path).ok()?, path: Some(path) });
        }
        self.0.get(key).map(|draft| draft.text.as_str())
    }

    /// The first that is left on this handoff.
    pub fn on(&self, run: &Run, id: HandoffId) -> Option<&DraftKey> {
        self.0
            .keys()
            .find(|key| key.part == Part::Payload(if key.field.is_some() { before_any_edit(run, id) } else { id }))
    }

    pub fn keep(&mut self, run: Option<&Path>, key: DraftKey, text: String) {
        let write = |path: &PathBuf| {
            fs::create_dir_all(files::folder_of(path))?;
            files::private().write(true).truncate(true).open(path)?.write_all(text.as_bytes())
        };
        let path = key.path(run).filter(|path| write(path).is_ok());
        self.0.insert(key, Draft { text, path });
    }

    pub fn discard(&mut self, key: &DraftKey) {
        let _ = self.0.remove(key).and_then(|draft| draft.path).map(fs::remove_file);
    }

    /// Where each draft is, or the draft itself if the disk would not take it.
    pub fn closing_lines(&self) -> Vec<String> {
        let line = |(key, draft): (&DraftKey, &Draft)| match (key.part.item(), &draft.path) {
            (id, Some(path)) => {
                format!("Your draft of {id} is in {}, and {} goes back to it.", path.display(), key.way_back())
            }
            (id, None) => format!("Your draft of {id} could not be saved, so here it is:\n{}", draft.text),
        };
        self.0.iter().map(line).collect()
    }
}
