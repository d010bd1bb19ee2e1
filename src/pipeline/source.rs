//! Where a pipeline's text comes from: the binary, a file, or the copy that a session keeps.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::builtin;
use crate::base::{Error, Result, files, named_files, text};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    Builtin(String),
    Path(PathBuf),
}

/// Everything needed to build a pipeline again without the disk.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Source {
    pub origin: Origin,
    pub text: String,
    /// Its schemas and prompts, by the names that the pipeline uses for them.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub files: BTreeMap<String, String>,
}

impl Origin {
    /// Reads a `PIPELINE` argument: a file, a built-in name, or a file named without its `.toml`.
    pub fn named(name: &Path) -> Result<Self> {
        let (word, with_extension) = (name.to_string_lossy(), name.with_added_extension("toml"));
        if name.is_file() {
            Ok(Self::Path(name.to_owned()))
        } else if builtin::find(&word).is_ok() {
            Ok(Self::Builtin(word.into_owned()))
        } else if with_extension.is_file() {
            Ok(Self::Path(with_extension))
        } else {
            let beside: Vec<String> = files::list(files::folder_of(name), "toml")
                .iter()
                .filter_map(|path| Some(name.with_file_name(path.file_name()?).display().to_string()))
                .collect();
            let mut known: Vec<&str> = builtin::names().collect();
            known.extend(beside.iter().map(String::as_str));
            Err(Error::new(format!("`{word}` is neither a pipeline file nor a built-in"))
                .hint(text::suggest(&word, known)))
        }
    }

    pub fn label(&self) -> String {
        match self {
            Self::Builtin(name) => name.clone(),
            Self::Path(path) => path.display().to_string(),
        }
    }

    /// The file, if there is one on this machine. A stored path is a stranger's text, so it must be absolute.
    pub fn file(&self) -> Option<&Path> {
        match self {
            Self::Path(path) if path.is_absolute() && path.is_file() => Some(path),
            _ => None,
        }
    }

    /// Refuses a stored path at which there is no file.
    pub fn require(&self) -> Result<&Self> {
        match (self, self.file()) {
            (Self::Path(_), None) => Err(Error::new(format!("the pipeline, {}, is not there", self.label()))
                .hint("Put it back there, or name it with `baton resume --pipeline FILE`.")),
            _ => Ok(self),
        }
    }

    pub(super) fn stem(&self) -> String {
        match self {
            Self::Builtin(name) => name.clone(),
            Self::Path(path) => path.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
        }
    }

    /// Where a file that the pipeline names would be, for messages. Only [`Self::allowed`] gives one to read.
    pub fn beside(&self, name: &str) -> PathBuf {
        match self {
            Self::Path(path) => path.with_file_name(name),
            Self::Builtin(_) => name.into(),
        }
    }

    /// See [`named_files::allowed`].
    pub fn allowed(&self, name: &str) -> Result<PathBuf> {
        match self {
            Self::Path(path) => named_files::allowed(&self.beside(name), path),
            Self::Builtin(_) => Err(Error::new(format!("a built-in has no file `{name}`"))),
        }
    }

    pub(super) fn read_beside(&self, name: &str) -> Result<String> {
        files::read_text(&self.allowed(name)?, files::TYPED_LIMIT)
    }
}

/// Reads the files that a pipeline names, and keeps their text for the session.
pub struct Files<'a> {
    pub origin: &'a Origin,
    pub read: &'a dyn Fn(&str) -> Result<String>,
    pub kept: BTreeMap<String, String>,
}

impl Files<'_> {
    pub fn text(&mut self, name: &str) -> Result<String> {
        let text = self.kept.get(name).cloned().map_or_else(|| (self.read)(name), Ok)?;
        self.kept.insert(name.to_owned(), text.clone());
        Ok(text)
    }

    pub fn label(&self, name: &str) -> String {
        self.origin.beside(name).display().to_string()
    }
}

impl Source {
    pub(super) fn stored(&self, name: &str) -> Result<String> {
        self.files.get(name).cloned().ok_or_else(|| Error::new(format!("`{name}` was not stored")))
    }

    /// Its own text, and that of each file that it names.
    pub fn texts(&self) -> impl Iterator<Item = &String> {
        std::iter::once(&self.text).chain(self.files.values())
    }

    /// The file that makes this another version than `old`: one that it names, or else its own.
    pub fn changed_file(&self, old: &Self) -> String {
        let named = self.files.iter().find(|(name, text)| self.text == old.text && old.files.get(*name) != Some(text));
        let own = || Path::new(&self.origin.label()).file_name().unwrap_or_default().to_string_lossy().into_owned();
        named.map_or_else(own, |(name, _)| name.clone())
    }

    /// Whether the two are one version, wherever each is kept.
    pub fn says_the_same(&self, other: &Self) -> bool {
        (&self.text, &self.files) == (&other.text, &other.files)
    }
}
