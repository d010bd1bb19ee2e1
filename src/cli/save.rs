//! `save`.

use super::{Exit, args, look, output};
use crate::base::{Error, Progress, Result, text};
use crate::expr::judge::Answer;
use crate::import::is_standard_input;
use crate::ops::Snapshot;
use crate::runner::{self, Saving};
use crate::session::{FileKind, Fixture};

pub fn run(args: &args::Save) -> Result<Exit> {
    let (session, path) = (&args.session, &args.fixture);
    if !is_standard_input(session) && FileKind::of(session)? == FileKind::Fixture {
        Fixture::read(session)?;
        return Err(Error::new(format!("{} is a fixture already", session.display()))
            .hint("Name the session first, then the fixture."));
    }
    let read = look::read_run(session, args.pick.run.as_deref())?;
    let Snapshot { run, damage, .. } = read.on(args.on.branch)?.within(args.within.conversation.as_deref())?;
    damage.iter().for_each(|damage| output::progress(&damage.message));
    output::warnings(run.history().filter_map(|(handoff, _)| handoff.mismatch()));
    let saving = Saving {
        replace: args.force,
        even_if_down: args.force,
        expect: args.expect.clone(),
        may_ask: true,
        judge: args.judge.model.clone(),
        ignore: args.ignore.clone(),
        redact: args.redact.clone(),
    };
    let (fixture, masked) = runner::save(&run, path, &saving, &Progress::default())?;
    output::remarks(masked);
    let said = |it: &Answer| format!("{} says {}: {}", it.model, if it.yes { "yes" } else { "no" }, it.reason);
    output::remarks(fixture.judged.iter().map(said));
    output::remarks(run.changed_conversation().filter(|_| run.has_several_conversations()).map(|name| {
        format!("Only conversation {name} has the change. `--conversation {name}` saves it without the others.")
    }));
    let mut facts = vec![text::count(fixture.handoffs.len(), "handoff"), run.status().words().to_owned()];
    facts.extend(fixture.caveats());
    output::result(&format!("Saved {} ({})", path.display(), facts.join(", ")));
    Ok(Exit::Done)
}
