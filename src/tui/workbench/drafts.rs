//! Text that was typed in the editor and not kept. It is no part of the session, and outlives the process.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use crate::base::{files, folders, text};
use crate::session::HandoffId;

struct Draft {
    text: String,
    /// `None` where it could not be written.
    path: Option<PathBuf>,
}

#[derive(Default)]
pub struct Drafts(BTreeMap<HandoffId, Draft>);

/// The original is part of the name, so a new run in an old file's place does not inherit its drafts.
fn path_for(run: Option<&Path>, id: HandoffId, original: &str) -> Option<PathBuf> {
    let key = text::fingerprint(&format!("{}\n{original}", files::absolute(run?).display()));
    Some(folders::data().ok()?.join("drafts").join(format!("{key}-{id}.json")))
}

impl Drafts {
    pub fn find(&mut self, run: Option<&Path>, id: HandoffId, original: &str) -> Option<String> {
        if !self.has(id) {
            let path = path_for(run, id, original)?;
            self.0.insert(id, Draft { text: files::read_text(&path, files::TYPED_LIMIT).ok()?, path: Some(path) });
        }
        self.0.get(&id).map(|draft| draft.text.clone())
    }

    pub fn has(&self, id: HandoffId) -> bool {
        self.0.contains_key(&id)
    }

    pub fn keep(&mut self, run: Option<&Path>, id: HandoffId, original: &str, text: String) {
        let write = |path: &PathBuf| {
            fs::create_dir_all(files::folder_of(path))?;
            files::private().write(true).truncate(true).open(path)?.write_all(text.as_bytes())
        };
        let path = path_for(run, id, original).filter(|path| write(path).is_ok());
        self.0.insert(id, Draft { text, path });
    }

    pub fn discard(&mut self, id: HandoffId) {
        let _ = self.0.remove(&id).and_then(|draft| draft.path).map(fs::remove_file);
    }

    /// Where each draft is, or the draft itself if the disk would not take it.
    pub fn farewell(&self) -> Vec<String> {
        let line = |(id, draft): (&HandoffId, &Draft)| match &draft.path {
            Some(path) => format!("Your draft of {id} is in {}, and e on {id} goes back to it.", path.display()),
            None => format!("Your draft of {id} could not be saved, so here it is:\n{}", draft.text),
        };
        self.0.iter().map(line).collect()
    }
}
