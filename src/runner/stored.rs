//! A run as it is stored: read without a lock, or frozen as a fixture.

use std::path::Path;

use jiff::Timestamp;

use super::{expect, own_keys};
use crate::base::files::Existing;
use crate::base::secrets::Key;
use crate::base::{Error, Result, files};
use crate::pipeline::Pipeline;
use crate::session::{self, BranchId, Event, Fixture, HandoffId, Loaded, Run};

/// A session or fixture as it stands, read without a lock.
pub struct Snapshot {
    pub run: Run,
    pub notice: Option<String>,
    pub damage: Option<Error>,
}

impl Snapshot {
    pub fn read(path: &Path) -> Result<Self> {
        Self::read_with(path, |_, _| ())
    }

    /// Shows `note` each event, with its time where it has one.
    pub fn read_with(path: &Path, mut note: impl FnMut(Option<Timestamp>, &Event)) -> Result<Self> {
        if session::is_fixture(path)? {
            let (run, events) = Fixture::read(path)?.thaw()?;
            events.iter().for_each(|event| note(None, event));
            return Ok(Self { run, notice: None, damage: None });
        }
        let Loaded { mut run, notice, damage, .. } = Loaded::read(path, |at, event| note(Some(at), event))?;
        let mut holds = run.interruptions().into_iter().filter(|_| !session::is_locked(path));
        holds.try_for_each(|hold| run.apply(hold)).map_err(Error::new)?;
        Ok(Self { run, notice, damage })
    }

    /// Looks at another branch than the current one. The file is not touched.
    pub fn on(mut self, branch: Option<BranchId>) -> Result<Self> {
        if let Some(branch) = branch {
            self.run.branch_named(branch)?;
            self.run.apply(Event::Select { branch }).map_err(Error::new)?;
        }
        Ok(self)
    }

    /// The run, unless a part of it is lost.
    pub fn whole(self) -> Result<Run> {
        self.damage.map_or(Ok(self.run), Err)
    }
}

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

/// The command that replays the fixture of this run.
pub fn replay_command(is_proxied: bool, fixture: &Path) -> String {
    let word = files::quoted(fixture);
    if is_proxied { format!("baton proxy --replay {word} -- COMMAND") } else { format!("baton test {word}") }
}

/// Freezes the current branch. `replace` allows another fixture to be overwritten, and never any other file.
/// What that fixture expected is kept. Also says where keys were masked.
pub fn save(
    run: &Run,
    path: &Path,
    replace: bool,
    expect: &[(HandoffId, String)],
) -> Result<(Fixture, Option<String>)> {
    let mut fixture = Fixture::freeze(run)?;
    if fixture.handoffs.is_empty() {
        return Err(Error::new("there is no handoff to save yet").hint("Run a step first."));
    }
    if path.metadata().is_ok_and(|found| found.len() > 0) {
        let (name, word) = (path.display(), files::quoted(path));
        if !Fixture::is_claimed_by(path) {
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
    let masked = fixture.write(path, &own_keys(), if replace { Existing::Replace } else { Existing::Refuse })?;
    Ok((fixture, masked))
}
