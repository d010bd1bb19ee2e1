//! `compare` and `eval`.

use std::path::Path;
use std::sync::Arc;

use indicatif::{ProgressBar, ProgressStyle};

use super::{Exit, json_report, output, run};
use crate::base::{Error, Result, text};
use crate::inspect::{Measure, Rates};
use crate::pipeline::{DataSet, Origin, Pipeline};
use crate::runner::{Experiment, RunOptions};
use crate::session::{HandoffId, Run, Status};

/// What a side misses is the answer that was asked for, so only a run that could not be made is a failure.
pub fn compare(run: &Run, id: Option<HandoffId>, options: RunOptions, as_json: bool) -> Result<Exit> {
    let rates = carry_out(&Experiment::from_handoff(run, id, options)?, as_json)?;
    let failed = rates.trials.iter().any(|trial| trial.status == Status::Failed);
    Ok(if failed || !rates.is_complete() { Exit::Failed } else { Exit::Done })
}

pub fn eval(pipeline: &Path, inputs: &Path, options: RunOptions, as_json: bool) -> Result<Exit> {
    let pipeline = Arc::new(Pipeline::load(&Origin::named(pipeline)?)?);
    let DataSet { rows, warning } = DataSet::read(inputs, &pipeline)?;
    output::warnings(warning);
    let rates = carry_out(&Experiment::over(pipeline, rows, options)?, as_json)?;
    let any = |status: Status| rates.trials.iter().any(|trial| trial.status == status);
    let finished = rates.trials.iter().filter(|trial| trial.status == Status::Finished);
    let unmet =
        finished.flat_map(|trial| rates.missed_by(trial)).any(|measure| matches!(measure, Measure::Expected(_)));
    Ok(match any(Status::NeedsReview) {
        _ if unmet || any(Status::Failed) || !rates.is_complete() => Exit::Failed,
        true => Exit::Waiting,
        false => Exit::Done,
    })
}

fn carry_out(experiment: &Experiment, as_json: bool) -> Result<Rates> {
    let planned = experiment.rates.planned;
    output::progress(&format!("{}, kept in {}", text::count(planned, "run"), experiment.rates.folder.display()));
    output::remarks(&experiment.warning);
    let style = ProgressStyle::with_template("{bar:24} {pos}/{len} runs · {elapsed} · {wide_msg}");
    let bar = ProgressBar::new(planned as u64).with_style(style.map_err(|error| Error::new(error.to_string()))?);
    bar.enable_steady_tick(std::time::Duration::from_secs(1));
    let progress = |rates: &Rates| {
        let (done, spent) =
            (rates.ended().count(), rates.spent(None).figures().into_iter().take(2).collect::<Vec<_>>().join(" · "));
        if bar.is_hidden() {
            output::progress(&format!("{done}/{planned} runs · {spent}"));
        }
        bar.set_position(done as u64);
        bar.set_message(spent);
    };
    let rates = run::until_interrupted(async |stop| Ok(experiment.run(progress, stop).await))?;
    bar.finish_and_clear();
    output::answer(as_json, || json_report::rates(&rates), || rates.report().text());
    Ok(rates)
}
