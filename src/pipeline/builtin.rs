//! The pipelines that ship inside the binary, each with the fixture that answers for it.
//!
//! Users' fixtures name these pipelines, so a change to a prompt or contract in one fails their tests.

pub struct Builtin {
    pub name: &'static str,
    pub text: &'static str,
    pub recording: &'static str,
}

pub const ALL: [Builtin; 1] = [Builtin {
    name: "researcher-writer",
    text: include_str!("../../pipelines/researcher-writer.toml"),
    recording: include_str!("../../sessions/researcher-writer.json"),
}];

pub fn find(name: &str) -> Option<&'static Builtin> {
    ALL.iter().find(|builtin| builtin.name == name)
}

pub fn names() -> impl Iterator<Item = &'static str> + Clone {
    ALL.iter().map(|builtin| builtin.name)
}
