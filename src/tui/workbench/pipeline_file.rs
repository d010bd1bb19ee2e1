//! The pipeline's file: noticing that it has changed, and what it holds now.

use std::path::{Path, PathBuf};

use super::watch::{self, Reading, Watch};

#[derive(Default)]
pub struct PipelineFile {
    watch: Option<Watch>,
    /// As it was last read, once it has changed.
    pub on_disk: Option<Reading>,
}

impl PipelineFile {
    pub fn path(&self) -> Option<&Path> {
        self.watch.as_ref().map(|watch| watch.file.as_path())
    }

    pub fn watch(&mut self, file: PathBuf) {
        if self.path() != Some(&file) {
            self.watch = Some(Watch::start(file));
        }
    }

    /// Waits for a change, and takes it in. `None` where no file is watched.
    pub async fn changed(&mut self) -> Option<()> {
        self.on_disk = Some(self.watch.as_mut()?.next().await?);
        Some(())
    }

    pub fn read_again(&mut self) {
        // A new watch, since the old one may still deliver what it read before the editor saved.
        self.watch = self.watch.take().map(|watch| Watch::start(watch.file.clone()));
        self.on_disk = self.path().map(watch::read);
    }
}
