//! The user's `config.toml`.

use crate::base::toml_tree::Tree;
use crate::base::{Result, files, folders};

#[derive(Default)]
pub struct Config {
    pub theme: Option<String>,
}

impl Config {
    /// No file means the defaults.
    pub fn load() -> Result<Self> {
        let Some(path) = folders::config().ok().map(|folder| folder.join("config.toml")).filter(|path| path.exists())
        else {
            return Ok(Self::default());
        };
        let (label, text) = (path.display().to_string(), files::read_text(&path, files::TYPED_LIMIT)?);
        let tree = Tree::parse(&label, &text)?;
        let root = tree.root();
        root.allow(&["theme"]);
        let config = Self { theme: root.text("theme").map(String::from) };
        tree.finish().map(|()| config)
    }
}
