//! A store in one file, of JSON or Markdown, for the processes of one machine.

use std::fs::TryLockError;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::entry::Entries;
use super::markdown::Document;
use crate::base::{Error, Result, files, json, sharing};

const FORMAT: &str = "baton-memory";
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Contents {
    format: String,
    version: u32,
    entries: Entries,
}

pub struct File(PathBuf);

impl File {
    pub fn at(path: PathBuf) -> Self {
        Self(files::absolute(&path))
    }

    fn is_markdown(&self) -> bool {
        self.0.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("md"))
    }

    fn text(&self) -> Result<String> {
        let text = if self.0.exists() { files::read_text(&self.0, files::TYPED_LIMIT)? } else { String::new() };
        Ok(text.replace('\r', "\n"))
    }

    fn located(&self, error: Error) -> Error {
        error.prefixed(&format!("{}:", self.0.display()))
    }

    /// The file is replaced in one step, so reading takes no lock. One that is missing or empty holds nothing.
    pub(super) fn read(&self, keys: &[&String]) -> Result<Entries> {
        self.entries_in(&self.text()?, keys)
    }

    /// It gives these keys at least.
    fn entries_in(&self, text: &str, keys: &[&String]) -> Result<Entries> {
        if self.is_markdown() {
            let changed = files::changed(&self.0).unwrap_or_default();
            return Document::parse(text).and_then(|it| it.entries(keys, changed)).map_err(|error| self.located(error));
        }
        if text.trim().is_empty() {
            return Ok(Entries::new());
        }
        let name = self.0.display();
        let mend = "Correct it, or name another file.";
        let value = json::parse(text).map_err(|invalid| {
            Error::new(format!("{name}:{}: this is not valid JSON: {}", invalid.line, invalid.reason)).hint(mend)
        })?;
        if value["format"] != FORMAT {
            let hint = "Name a new file. First values go under [memory] in the pipeline.";
            return Err(Error::new(format!("{name} is not a Baton memory file")).hint(hint));
        } else if value["version"].as_u64() > Some(VERSION.into()) {
            return Err(
                Error::new(format!("{name} has format version {}", value["version"])).hint("Upgrade Baton to use it.")
            );
        }
        let contents: Contents =
            serde_json::from_str(text).map_err(|error| Error::new(format!("{name} is damaged: {error}")).hint(mend))?;
        Ok(contents.entries)
    }

    pub fn address(&self) -> String {
        self.0.display().to_string()
    }

    /// `change` says whether there is anything to write. Gives `false`, and does nothing, while another process has the
    /// lock. That is on a file beside this one, which stays in place. Whoever can read that can lock it.
    pub(super) fn update(&self, keys: &[&String], mut change: impl FnMut(&mut Entries) -> bool) -> Result<bool> {
        let (beside, cannot_lock) =
            (files::hidden_beside(&self.0, "lock"), |error| files::failure("lock", &self.0, error));
        let create = || std::fs::File::create(&beside).inspect(|_| sharing::share(&beside));
        let lock = sharing::make_folder_of(&beside)
            .and_then(|()| if beside.exists() { std::fs::File::open(&beside) } else { create() })
            .map_err(cannot_lock)?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Ok(false),
            Err(TryLockError::Error(error)) => return Err(cannot_lock(error)),
        }
        let old = self.text()?;
        let mut entries = self.entries_in(&old, keys)?;
        if !change(&mut entries) {
            return Ok(true);
        }
        let text = if self.is_markdown() {
            let text = Document::parse(&old).and_then(|it| it.with(entries)).map_err(|error| self.located(error))?;
            let has_crlf = std::fs::read_to_string(&self.0).is_ok_and(|raw| raw.contains("\r\n"));
            if has_crlf { text.replace('\n', "\r\n") } else { text }
        } else {
            let contents = Contents { format: FORMAT.into(), version: VERSION, entries };
            json::escape_hidden(&serde_json::to_string_pretty(&contents)?) + "\n"
        };
        if text.len() as u64 > files::TYPED_LIMIT {
            return Err(Error::new(format!("{} would pass the limit of 32 MB", self.0.display()))
                .hint("Take old entries out of it."));
        }
        let is_new = !self.0.exists();
        files::write_private(&self.0, &text)?;
        if is_new {
            sharing::share(&self.0);
        }
        Ok(true)
    }
}
