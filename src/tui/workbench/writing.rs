//! Writing the current branch to a file, in the background.

use std::path::{Path, PathBuf};

use super::background::{Background, Outcome};
use crate::base::files::{self, Existing};
use crate::base::{Error, Result, text};
use crate::export::{self, Masking, Page};
use crate::session::Run;
use crate::tui::theme::Tone;
use crate::{ops, runner};

pub fn save(run: &Run, path: PathBuf, replace: bool) -> Result<Background> {
    Background::start("Saving", run, move |run, progress| {
        let (name, command) = (path.display(), run.driver().replay_command(&path, run.start.imported.is_some()));
        Ok(match runner::save(run, &path, &runner::Saving { replace, ..Default::default() }, progress)? {
            (_, Some(masked)) => Outcome::Notice(format!("Saved. {masked}"), Tone::Warn),
            (_, None) => Outcome::Notice(format!("Saved {name}. Replay it with: {command}"), Tone::Accent),
        })
    })
}

/// By the ending of a file that is not there yet.
pub fn format_of(path: &Path) -> Result<fn(&Page) -> String> {
    match path.extension().map(|ending| ending.to_string_lossy().to_lowercase()).as_deref() {
        _ if path.exists() => Err(Error::new(format!("{} already exists", path.display())).hint("Name another file.")),
        Some("html" | "htm") => Ok(export::html),
        Some("md") => Ok(export::markdown),
        _ => Err(Error::new("the name says what to write").hint("End it in .html or .md.")),
    }
}

pub fn export(run: &Run, path: PathBuf, redact: Option<String>) -> Result<Background> {
    let (format, mut masking) = (format_of(&path)?, Masking::new(runner::own_keys(), redact.as_slice())?);
    Background::start("Exporting", run, move |run, progress| {
        let text = format(&ops::page_of(run, &mut masking)?);
        progress.commit()?;
        files::write_atomic(&path, text, Existing::Refuse)?;
        let masked = (!masking.masked.is_empty()).then(|| format!(" Masked {}.", text::join(&masking.masked, ", ")));
        Ok(Outcome::Notice(format!("Wrote {}.{}", path.display(), masked.unwrap_or_default()), Tone::Accent))
    })
}
