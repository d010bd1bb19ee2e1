//! Text that was typed in the editor and not kept. It is no part of the session, and outlives the process.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use super::editor::Part;
use crate::base::{files, folders, text};
use crate::session::Item;

struct Draft {
    text: String,
    /// `None` where it could not be written.
    path: Option<PathBuf>,
}

#[derive(Default)]
pub struct Drafts(BTreeMap<Part, Draft>);

/// The original is part of the name, so a new run in an old file's place does not inherit its drafts.
fn path_for(run: Option<&Path>, part: Part, original: &str) -> Option<PathBuf> {
    let key = text::fingerprint(&format!("{}\n{original}", files::absolute(run?).display()));
    Some(folders::data().ok()?.join("drafts").join(format!("{key}-{}.json", part.item())))
}

impl Drafts {
    pub fn find(&mut self, run: Option<&Path>, part: Part, original: &str) -> Option<String> {
        if !self.has(part) {
            let path = path_for(run, part, original)?;
            self.0.insert(part, Draft { text: files::read_text(&path, files::TYPED_LIMIT).ok()?, path: Some(path) });
        }
        self.0.get(&part).map(|draft| draft.text.clone())
    }

    pub fn has(&self, part: Part) -> bool {
        self.0.contains_key(&part)
    }

    pub fn keep(&mut self, run: Option<&Path>, part: Part, original: &str, text: String) {
        let write = |path: &PathBuf| {
            fs::create_dir_all(files::folder_of(path))?;
            files::private().write(true).truncate(true).open(path)?.write_all(text.as_bytes())
        };
        let path = path_for(run, part, original).filter(|path| write(path).is_ok());
        self.0.insert(part, Draft { text, path });
    }

    pub fn discard(&mut self, part: Part) {
        let _ = self.0.remove(&part).and_then(|draft| draft.path).map(fs::remove_file);
    }

    /// Where each draft is, or the draft itself if the disk would not take it.
    pub fn closing_lines(&self) -> Vec<String> {
        let line = |(id, draft): (Item, &Draft)| match &draft.path {
            Some(path) => format!("Your draft of {id} is in {}, and e on {id} goes back to it.", path.display()),
            None => format!("Your draft of {id} could not be saved, so here it is:\n{}", draft.text),
        };
        self.0.iter().map(|(part, draft)| line((part.item(), draft))).collect()
    }
}
