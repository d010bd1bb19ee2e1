//! Fixing the prompt: editing the pipeline file, noticing that it has changed, and running with the new version.

use std::path::Path;
use std::sync::Arc;

use super::Workbench;
use super::overlay::Overlay;
use super::watch::{self, Watch};
use crate::base::{Error, Result, files};
use crate::inspect::{Ink, Sheet};
use crate::pipeline::Pipeline;
use crate::runner;
use crate::session::HandoffId;
use crate::tui::keys::Command;
use crate::tui::theme::Tone;
use crate::tui::{Effect, chrome};

impl Workbench {
    pub(super) fn file_name(&self) -> String {
        let name = self.watch.as_ref().and_then(|watch| watch.file.file_name());
        name.map_or_else(|| self.run.start.name.clone(), |name| name.to_string_lossy().into_owned())
    }

    /// The pipeline on disk, if the current branch runs with another version.
    pub(super) fn newer(&self) -> Result<Option<Arc<Pipeline>>> {
        match (&self.on_disk, &self.pipeline) {
            (Some(Ok(new)), Ok(old)) => Ok((!new.source.says_the_same(&old.source)).then(|| new.clone())),
            (Some(Err(_)), _) => {
                Err(Error::new(format!("{} cannot be used as it is", self.file_name())).hint("P opens it."))
            }
            _ => Ok(None),
        }
    }

    /// Stays above the footer until it is acted on. A version that some branch has already is no news.
    pub(super) fn news(&self) -> Option<(String, Tone)> {
        let name = self.file_name();
        match self.on_disk.as_ref()? {
            Err(error) => {
                let first = error.cause.lines().next().unwrap_or_default();
                let first = first.replace(&self.watch.as_ref()?.file.display().to_string(), &name);
                Some((format!("✗ {} The run keeps the version that it has.", chrome::sentence(&first)), Tone::Fail))
            }
            Ok(new) if self.run.pipelines.iter().any(|known| known.says_the_same(&new.source)) => None,
            Ok(_) => {
                let rerun = self.selected_handoff().filter(|_| self.plan(Command::Rerun).is_ok());
                let rerun = rerun.map(|id| format!("R re-runs {id} with it; ")).unwrap_or_default();
                Some((format!("{name} has changed on disk. {rerun}U uses it from now."), Tone::Warn))
            }
        }
    }

    pub(super) fn warn_of_idle_changes(&mut self, new: Option<&Pipeline>, at: Option<HandoffId>) {
        let idle =
            new.zip(self.pipeline.as_deref().ok()).map(|(new, old)| runner::idle_changes(&self.run, old, new, at));
        self.flash = idle.filter(|idle| !idle.is_empty()).map(|idle| (idle.join(" "), Tone::Warn));
    }

    /// A built-in lives in the binary, so it is edited as a copy.
    pub(super) fn copy_built_in(&mut self, path: &Path) -> Result<Effect> {
        if path.exists() {
            return Err(Error::new(format!("{} already exists", path.display())).hint("Name another file."));
        }
        files::write_atomic(path, &self.pipeline.clone()?.source.text, files::Existing::Refuse)?;
        let file = files::absolute(path);
        self.watch = Some(Watch::start(file.clone()));
        Ok(Effect::EditFile(file))
    }

    pub fn back_from_pipeline(&mut self, trouble: Option<Error>) {
        // A new watch, since the old one may still deliver what it read before the editor saved.
        self.watch = self.watch.take().map(|watch| Watch::start(watch.file.clone()));
        self.on_disk = self.watch.as_ref().map(|watch| watch::read(&watch.file));
        match (&self.on_disk, trouble) {
            (Some(Err(error)), _) => {
                let mut sheet = Sheet::default();
                sheet.line(Ink::Plain, error.to_string());
                self.overlay = Some(Overlay::sheet(format!("Mistakes in {}", self.file_name()), sheet));
            }
            _ if self.news().is_some() => {}
            (_, Some(error)) => self.refuse(&error),
            _ if matches!(self.newer(), Ok(Some(_))) => {
                self.tell("The file has another branch's version. R and U use it here.")
            }
            _ => self.tell("Nothing was changed."),
        }
    }
}
