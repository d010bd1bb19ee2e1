//! The kinds that the user has silenced, in the config or on the command line.

use std::sync::OnceLock;

use super::kinds::ALL;
use crate::base::{Error, Result, text};
use crate::config::Config;

static ALLOWED: OnceLock<Vec<String>> = OnceLock::new();

pub fn kind_names() -> impl Iterator<Item = &'static str> {
    ALL.iter().map(|kind| kind.name)
}

/// For the rest of the process. A config that cannot be read is reported by whatever needs the rest of it.
pub fn allow(flags: &[String]) -> Result<()> {
    let configured = Config::get().map_or(&[][..], |config| &config.allow);
    for (names, place) in [(flags, "--allow"), (configured, "`allow` in config.toml")] {
        if let Some(name) = names.iter().find(|name| ALL.iter().all(|kind| kind.name != *name)) {
            let why = format!("{place} names `{}`, which is no kind of finding", text::excerpt(name, 60));
            return Err(Error::new(why).hint(text::suggest(name, kind_names())));
        }
    }
    ALLOWED.get_or_init(|| [flags, configured].concat());
    Ok(())
}

/// The kinds that are looked for. Findings that were worked out under others are out of date.
pub fn reported_kinds() -> impl Iterator<Item = &'static str> {
    kind_names().filter(|kind| !is_allowed(kind))
}

pub fn is_allowed(kind: &str) -> bool {
    ALLOWED.get().is_some_and(|names| names.iter().any(|name| name == kind))
}
