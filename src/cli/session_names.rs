//! Which arguments name a session, so that `last` or a run's name can stand for one.

use std::path::{Path, PathBuf};

use super::args::{Command, Review};
use crate::base::Result;
use crate::pipeline::Origin;
use crate::session::catalog;

fn of_a_review(review: &mut Review) -> Vec<&mut PathBuf> {
    use Review::*;
    match review {
        List { places, .. } => places.iter_mut().filter(|it| !it.is_dir()).collect(),
        Approve { target, .. } | Retry { target, .. } | Abort(target) => vec![&mut target.session],
        Unstick { session, .. } | Answer { session, .. } | Deny { session, .. } | Comment { session, .. } => {
            vec![session]
        }
    }
}

impl Command {
    pub fn resolve_sessions(&mut self) -> Result<()> {
        use Command::*;
        let paths = match self {
            Open { file, .. } => file.iter_mut().collect(),
            Memory { file, .. } | Compare { file, .. } | Log { session: file } => vec![file],
            Trace { looked, .. } | Show { looked, .. } => vec![&mut looked.file],
            Export(args) => vec![&mut args.looked.file],
            Check(args) if Origin::named(&args.looked.file).is_ok() => Vec::new(),
            Check(args) => vec![&mut args.looked.file],
            Fork(args) => vec![&mut args.session],
            Probe(args) => vec![&mut args.file],
            Save(args) => vec![&mut args.session],
            Proxy(args) => args.replay.iter_mut().collect(),
            Review { command: Some(review), .. } => of_a_review(review),
            Review { places, .. } => places.iter_mut().filter(|it| !it.is_dir()).collect(),
            Resume(args) => args.sessions.iter_mut().filter(|it| !it.is_dir()).collect(),
            Replay(args) => [&mut args.file].into_iter().filter(|it| !it.is_dir()).collect(),
            Diff(args) => {
                return args
                    .others
                    .iter_mut()
                    .chain([&mut args.file])
                    .try_for_each(|it| with_a_part(it).map(|new| *it = new));
            }
            Step(_)
            | Run { .. }
            | Doctor { .. }
            | Tools { .. }
            | Eval { .. }
            | Import(_)
            | Listen(_)
            | Test(_)
            | New { .. }
            | Sessions(_)
            | Man { .. }
            | Completions { .. } => Vec::new(),
        };
        paths.into_iter().try_for_each(|path| catalog::resolve(path).map(|found| *path = found))
    }
}

/// `last:b2`
fn with_a_part(argument: &Path) -> Result<PathBuf> {
    match argument.to_str().filter(|_| !argument.exists()).and_then(|text| text.rsplit_once(':')) {
        Some((file, part)) => Ok(format!("{}:{part}", catalog::resolve(Path::new(file))?.display()).into()),
        None => catalog::resolve(argument),
    }
}
