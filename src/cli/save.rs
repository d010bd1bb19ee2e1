//! `save`.

use super::{Exit, args, look, output};
use crate::base::{Error, Progress, Result, text};
use crate::ops::{Snapshot, import_of};
use crate::runner::{self, Saving};
use crate::session::{Driver, FileKind, Fixture};

pub fn run(args: &args::Save) -> Result<Exit> {
    let (session, path) = (&args.session, &args.fixture);
    if import_of(session, &Progress::default()).is_ok_and(|import| import.is_some()) {
        return Err(Driver::Import.why_no_pipeline());
    } else if !FileKind::of(session)?.is_session() {
        Fixture::read(session)?;
        return Err(Error::new(format!("{} is a fixture already", session.display()))
            .hint("Name the session first, then the fixture."));
    }
    let Snapshot { run, damage, .. } =
        look::read(session, args.on.branch)?.within(args.within.conversation.as_deref())?;
    damage.iter().for_each(|damage| output::progress(&damage.message));
    output::warnings(run.history().filter_map(|(handoff, _)| handoff.mismatch()));
    let saving = Saving {
        replace: args.force,
        even_if_down: args.force,
        expect: args.expect.clone(),
        ignore: args.ignore.clone(),
        redact: args.redact.clone(),
    };
    let (fixture, masked) = runner::save(&run, path, &saving, &Progress::default())?;
    output::remarks(masked);
    let mut facts = vec![text::count(fixture.handoffs.len(), "handoff"), run.status().words().to_owned()];
    facts.extend(fixture.caveats());
    output::result(&format!("Saved {} ({})", path.display(), facts.join(", ")));
    Ok(Exit::Done)
}
