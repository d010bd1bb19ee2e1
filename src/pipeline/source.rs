//! Where a pipeline's text comes from: the binary, a file, or the copy that a session keeps.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Pipeline, builtin, read};
use crate::base::{Error, Result, files, text};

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
    /// The schema files, by the names that the pipeline uses for them.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub files: BTreeMap<String, String>,
}

impl Origin {
    /// Reads a `PIPELINE` argument: a file, a built-in name, or a file named without its `.toml`.
    pub fn named(name: &Path) -> Result<Self> {
        let (word, with_extension) = (name.to_string_lossy(), name.with_added_extension("toml"));
        if name.is_file() {
            Ok(Self::Path(name.to_owned()))
        } else if builtin::find(&word).is_some() {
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

    pub(super) fn stem(&self) -> String {
        match self {
            Self::Builtin(name) => name.clone(),
            Self::Path(path) => path.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
        }
    }

    /// The path of a file that the pipeline names. It must lie in the pipeline's folder or below, so
    /// that a stranger's pipeline cannot put any file on this machine into a prompt.
    pub fn beside(&self, name: &str) -> Result<PathBuf> {
        let inside = Path::new(name).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        match self {
            Self::Path(path) if inside => Ok(path.with_file_name(name)),
            _ => Err(Error::new(format!("`{name}` is outside the pipeline's folder"))
                .hint("Put the file beside the pipeline or in a folder below it.")),
        }
    }
}

impl Source {
    /// A run keeps the version that it began with, which surprises anyone who has just edited the file.
    pub fn outdated(&self) -> Option<String> {
        let Origin::Path(path) = &self.origin else { return None };
        let differs = |path: &Path, kept: &str| {
            path.is_file() && files::read_text(path, files::TYPED_LIMIT).is_ok_and(|text| text != kept)
        };
        let schema_differs =
            |(name, kept): (&String, &String)| self.origin.beside(name).is_ok_and(|path| differs(&path, kept));
        (differs(path, &self.text) || self.files.iter().any(schema_differs)).then(|| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            format!("{name} has changed on disk. This run keeps the version that it began with; a new run uses yours.")
        })
    }
}

impl Pipeline {
    pub fn load(origin: &Origin) -> Result<Self> {
        let text = match origin {
            Origin::Path(path) => files::read_text(path, files::TYPED_LIMIT)?,
            Origin::Builtin(name) => match builtin::find(name) {
                Some(builtin) => builtin.text.to_owned(),
                None => {
                    return Err(Error::new(format!("there is no built-in `{name}`"))
                        .hint(text::suggest(name, builtin::names())));
                }
            },
        };
        let mut pipeline =
            read::pipeline(origin, &text, &|name| files::read_text(&origin.beside(name)?, files::TYPED_LIMIT))?;
        if let Origin::Path(path) = &mut pipeline.source.origin {
            *path = files::absolute(files::folder_of(path)).join(path.file_name().unwrap_or_default());
        }
        Ok(pipeline)
    }

    /// Builds the pipeline from a stored copy, without touching the disk.
    pub fn restore(source: &Source) -> Result<Self> {
        let stored =
            |name: &str| source.files.get(name).cloned().ok_or_else(|| Error::new(format!("`{name}` was not stored")));
        read::pipeline(&source.origin, &source.text, &stored)
    }
}
