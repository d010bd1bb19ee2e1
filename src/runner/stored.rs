//! Saving a run as a fixture, and getting a fixture ready to replay.

use std::path::Path;

use super::{expect, own_keys};
use crate::base::files::Existing;
use crate::base::secrets::Key;
use crate::base::{Error, Progress, Result, files};
use crate::pipeline::Pipeline;
use crate::session::{FileKind, Fixture, HandoffId, Run};

/// A fixture with today's version of its pipeline.
pub struct Replayable {
    /// It has those keys again that are written in the pipeline.
    pub fixture: Fixture,
    pub pipeline: Pipeline,
    /// What must be masked in anything that is written or printed of it.
    pub keys: Vec<Key>,
}

impl Replayable {
    pub fn of(fixture: Fixture) -> Result<Self> {
        let (pipeline, own) = (fixture.load_pipeline()?, own_keys());
        let (fixture, put_back) = fixture.with_keys_of(&pipeline.source, &own)?;
        Ok(Self { fixture, pipeline, keys: [own, put_back].concat() })
    }
}

/// Freezes the current branch. `replace` allows another fixture to be overwritten, and never any other file.
/// What that fixture expected is kept. Also says where keys were masked.
pub fn save(
    run: &Run,
    path: &Path,
    replace: bool,
    expect: &[(HandoffId, String)],
    progress: &Progress,
) -> Result<(Fixture, Option<String>)> {
    let mut fixture = Fixture::freeze(run)?;
    if fixture.handoffs.is_empty() {
        return Err(Error::new("there is no handoff to save yet").hint("Run a step first."));
    }
    if path.metadata().is_ok_and(|found| found.len() > 0) {
        let (name, word) = (path.display(), files::quoted(path));
        if FileKind::of(path)? != FileKind::Fixture {
            return Err(Error::new(format!("{name} exists and is not a fixture")).hint("Name another file."));
        } else if !replace {
            return Err(Error::new(format!("{name} already exists"))
                .hint(format!("Name another file, or pass --force to replace {word}.")));
        } else if let Ok(old) = Fixture::read(path) {
            expect::carry_over(&old, &mut fixture)?;
        }
    }
    let kept = fixture
        .handoffs
        .iter_mut()
        .flat_map(|frozen| std::mem::take(&mut frozen.expect).into_iter().map(|source| (frozen.id, source)));
    for (id, source) in kept.collect::<Vec<_>>().iter().chain(expect) {
        expect::add(&mut fixture, run, *id, source)?;
    }
    progress.commit()?;
    let masked = fixture.write(path, &own_keys(), if replace { Existing::Replace } else { Existing::Refuse })?;
    Ok((fixture, masked))
}
