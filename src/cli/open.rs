//! `open`: which screen a file is shown on.

use std::path::{Path, PathBuf};

use super::args::ResumeArgs;
use super::{import, resend, run};
use crate::base::Result;
use crate::ops;
use crate::runner::Runner;
use crate::tui::{First, Opened, Runs};

pub fn workbench(runner: Runner, file: Option<PathBuf>) -> First {
    First::Workbench(Opened::Run { runner: Box::new(runner), file })
}

pub fn first_screen(file: &Path, wanted: Option<&str>, again: &ResumeArgs, read_only: bool) -> Result<First> {
    if *again != ResumeArgs::default()
        && let Some(resender) = resend::open(file, wanted)?
    {
        let set_up = resend::set_up(resender, again, file)?;
        return first_screen(&set_up, wanted.filter(|_| set_up == file), &ResumeArgs::default(), false);
    }
    Ok(match import::import_of(file, wanted)? {
        Some(import) if import.runs.len() > 1 && wanted.is_none() => {
            let summaries = import::summaries(&import)?;
            First::Runs(Runs::new(import, &summaries).into())
        }
        Some(import) => First::Workbench(Opened::imported(&import, ops::pick(&import, wanted)?)?),
        None if read_only => First::Workbench(Opened::read_only(file)?),
        None => workbench(run::reopen(file, again, false, None)?, Some(file.to_owned())),
    })
}
