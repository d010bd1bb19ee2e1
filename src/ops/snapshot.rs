//! Reading a session or a fixture without a lock.

use std::path::Path;

use jiff::Timestamp;

use crate::base::{Error, Result};
use crate::capture::Graph;
use crate::import::{Import, Recorded};
use crate::session::{BranchId, Event, FileKind, Fixture, Loaded, Run, is_locked};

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
        if !FileKind::of(path)?.is_session() {
            let run = Fixture::read(path)?.thaw_with(|event| note(None, event))?;
            return Ok(Self { run, notice: None, damage: None });
        }
        let Loaded { run, notice, damage, .. } = Loaded::read(path, |at, event| note(Some(at), event))?;
        Self::of_session(path, run, notice, damage)
    }

    pub(super) fn of_session(path: &Path, mut run: Run, notice: Option<String>, damage: Option<Error>) -> Result<Self> {
        let mut holds = run.interruptions().into_iter().filter(|_| !is_locked(path));
        holds.try_for_each(|hold| run.apply(hold)).map_err(Error::new)?;
        let this = Self::of_run(run);
        Ok(Self { notice: notice.or(this.notice), damage, ..this })
    }

    pub fn of_import(import: &Import, recorded: &Recorded) -> Result<Self> {
        import.session(recorded).map(|(run, _)| Self::of_run(run))
    }

    /// For one that has no names and links yet.
    pub fn of_run(mut run: Run) -> Self {
        Graph::default().catch_up(&mut run);
        Self { notice: run.start.import_notes(), run, damage: None }
    }

    /// Looks at another branch than the current one. The file is not touched.
    pub fn on(mut self, branch: Option<BranchId>) -> Result<Self> {
        if let Some(branch) = branch {
            self.run.branch_named(branch)?;
            self.run.apply(Event::Select { branch }).map_err(Error::new)?;
        }
        Ok(self)
    }

    /// Looks at one conversation alone.
    pub fn within(self, conversation: Option<&str>) -> Result<Self> {
        let Some(name) = conversation else { return Ok(self) };
        Ok(Self { run: self.run.only_conversation(name)?, ..self })
    }

    /// The run, unless a part of it is lost.
    pub fn whole(self) -> Result<Run> {
        self.damage.map_or(Ok(self.run), Err)
    }
}
