//! `probe`.

use super::{Exit, args, json_report, look, output, run};
use crate::base::Result;
use crate::runner::ProbePlan;

pub fn run(args: &args::Probe) -> Result<Exit> {
    let run = look::to_run_from(&args.file, None)?;
    let plan = ProbePlan::new(&run, args.id, args.to.as_deref(), args.model.clone(), args.judge.clone())?;
    let probe = run::until_interrupted(async |stop| plan.run(run::narrator(), stop).await)?;
    output::answer(args.json, || json_report::probe(&probe), || probe.report().text());
    Ok(if probe.passes() { Exit::Done } else { Exit::Failed })
}
