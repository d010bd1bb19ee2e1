//! The versions of the pipeline that a run has kept, and the one on disk.

use std::path::Path;

use serde_json::{Map, Value};

use super::{Driver, Run};
use crate::base::Error;
use crate::pipeline::{Pipeline, Source};

impl Run {
    /// That of the current branch.
    pub fn driver(&self) -> Driver {
        self.branch().driver
    }

    pub fn source_of(&self, version: usize) -> Option<&Source> {
        self.pipelines.get(version.checked_sub(1)?)
    }

    /// Builds a version of the pipeline from the copy that the run keeps.
    pub fn pipeline(&self, version: usize) -> Result<Pipeline, Error> {
        Pipeline::restore(self.source_of(version).ok_or_else(|| self.driver().why_no_pipeline())?)
    }

    /// Builds the version that the current branch runs with.
    pub fn current_pipeline(&self) -> Result<Pipeline, Error> {
        self.pipeline(self.branch().setup.version)
    }

    /// The values that memory began with: in the pipeline that the current branch runs, or as a fixture has them.
    pub fn first_values(&self) -> Map<String, Value> {
        self.current_pipeline().map_or_else(|_| self.start.first_values.clone(), |pipeline| pipeline.memory)
    }

    /// The file that the pipeline was last read from, if it is there.
    pub fn pipeline_file(&self) -> Option<&Path> {
        self.pipelines.last()?.origin.file()
    }

    /// The pipeline as its file or its built-in has it now.
    pub fn pipeline_today(&self) -> Result<Pipeline, Error> {
        let source = self.pipelines.last().ok_or_else(|| self.driver().why_no_pipeline())?;
        source.origin.require().and_then(Pipeline::load)
    }
}
