//! `probe`.

use super::{Exit, args, json_report, look, output, run};
use crate::base::Result;
use crate::runner::Probing;

pub fn run(args: &args::Probe) -> Result<Exit> {
    let run = look::with_pipeline(&args.file)?;
    let probing = Probing::new(&run, args.id, args.to.as_deref(), args.model.clone(), args.judge.clone())?;
    let probe = match run::until_interrupted(async |stop| probing.run(run::narrator(), stop).await) {
        Ok(probe) => probe,
        Err(error) => {
            output::error(&error);
            return Ok(Exit::Failed);
        }
    };
    if args.json {
        output::document(&json_report::probe(&probe));
    } else {
        output::result(&probe.sheet().text());
    }
    Ok(if probe.passes() { Exit::Done } else { Exit::Failed })
}
