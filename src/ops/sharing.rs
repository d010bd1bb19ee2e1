//! A run as a page for a colleague.

use super::found::findings_of;
use crate::base::{Error, Result};
use crate::export::{Masking, Page};
use crate::session::Run;

pub fn page_of(run: &Run, masking: &mut Masking) -> Result<Page> {
    if run.history().next().is_none() {
        return Err(Error::new("there is no handoff to export").hint("Run a step first."));
    }
    let run = masking.run(run)?;
    let page = Page::of(&run, &findings_of(&run), masking);
    masking.require_matches().map(|()| page)
}
