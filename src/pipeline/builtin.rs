//! The pipelines that ship inside the binary, each with the fixture that answers for it.
//!
//! Users' fixtures name these pipelines, so a change to a prompt or contract in one fails their tests.

use crate::base::{Error, Result, text};

pub struct Builtin {
    pub name: &'static str,
    pub text: &'static str,
    pub recording: &'static str,
}

macro_rules! builtin {
    ($name:literal) => {
        Builtin {
            name: $name,
            text: include_str!(concat!("../../pipelines/", $name, ".toml")),
            recording: include_str!(concat!("../../sessions/", $name, ".json")),
        }
    };
}

pub const ALL: [Builtin; 8] = [
    builtin!("researcher-writer"),
    builtin!("planner-executor"),
    builtin!("briefing"),
    builtin!("shared-memory"),
    builtin!("supervisor"),
    builtin!("draft-review"),
    builtin!("blackboard"),
    builtin!("handoff-package"),
];

pub fn find(name: &str) -> Result<&'static Builtin> {
    let unknown = || Error::new(format!("there is no built-in `{name}`")).hint(text::suggest(name, names()));
    ALL.iter().find(|builtin| builtin.name == name).ok_or_else(unknown)
}

pub fn names() -> impl Iterator<Item = &'static str> + Clone {
    ALL.iter().map(|builtin| builtin.name)
}
