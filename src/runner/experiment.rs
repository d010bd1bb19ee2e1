//! Many runs, a few at a time, each kept as a session and scored by one checklist.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::future::Future;
use std::path::PathBuf;
use std::sync::Arc;

use futures_util::{FutureExt, StreamExt, stream};
use serde_json::{Map, Value};

use super::recorded::CHOOSE_A_MODEL;
use super::resend::{self, Arm, Asking, Resender};
use super::trial::Scoring;
use super::{Runner, answers_from_recording};
use crate::base::{Error, ErrorKind, Result, text};
use crate::capture::COMPLETE;
use crate::engine::{self, Condition, Engine};
use crate::findings;
use crate::handoff::Check;
use crate::inspect::{Measure, Rates, Side, Trial};
use crate::ops::{Drive, Pace};
use crate::pipeline::{Agent, Budget, Pipeline};
use crate::provider::Endpoint;
use crate::session::{Event, HandoffId, Log, Replies, Run, Status, Totals, catalog, read_the_clock};

/// If this many runs fail before any gets a reply, the rest would too.
const HOPELESS: usize = 3;

/// How an experiment is run.
#[derive(Clone)]
pub struct RunOptions {
    pub repeat: usize,
    /// The most runs in flight.
    pub jobs: usize,
    pub model: Option<String>,
    /// For all the runs together.
    pub budget: Budget,
    /// Expressions about the handoff that each run ends with.
    pub expect: Vec<String>,
    /// The model for those that are judged, in place of each run's last.
    pub judge: Option<String>,
    pub folder: Option<PathBuf>,
}

impl RunOptions {
    pub const MOST_REPEATS: usize = 1000;
}

/// One way to begin a run.
pub(super) struct StartingPoint {
    pub side: usize,
    /// Its runs' files are named after this.
    pub name: String,
    pub begins: Beginning,
}

pub(super) enum Beginning {
    /// With the events that its sessions open with.
    Pipeline(Arc<Pipeline>, Vec<Event>),
    /// Its current branch is made without the app.
    Recorded(Box<Run>),
}

pub struct Experiment {
    beginnings: Vec<StartingPoint>,
    /// Its checklists score every run of a pipeline, so that two versions are held to one standard.
    judge: Option<Arc<Pipeline>>,
    expect: Vec<Condition>,
    options: RunOptions,
    pub rates: Rates,
    /// To be read before it starts.
    pub warning: Option<String>,
}

impl Experiment {
    /// A run for each row of a data set, which comes with its line.
    pub fn over(pipeline: Arc<Pipeline>, rows: Vec<(usize, Map<String, Value>)>, options: RunOptions) -> Result<Self> {
        if options.model.is_none() && answers_from_recording(&pipeline) {
            return Err(Error::new("a recording cannot answer other inputs").hint(CHOOSE_A_MODEL));
        }
        let (runs, inputs) = (text::count(options.repeat, "run"), text::count(rows.len(), "input"));
        let title = format!("{}: {runs} of {inputs}", pipeline.name);
        let replies = options.model.clone().map_or(Replies::Pipeline, Replies::Model);
        let side = Side { name: "passed".into(), about: replies.describe(Some(&pipeline)) };
        let begin = |(line, input)| {
            let time = read_the_clock(&pipeline);
            let start = engine::start(&pipeline, input, time.as_deref())
                .map_err(|error| error.prefixed(&format!("line {line}: ")))?;
            let mut opening =
                vec![Event::Start(start), Event::Pipeline(pipeline.source.clone()), Event::Replies(replies.clone())];
            opening.extend(time.map(Event::time_of_the_run));
            Ok(StartingPoint {
                side: 0,
                name: format!("line-{line}"),
                begins: Beginning::Pipeline(pipeline.clone(), opening),
            })
        };
        Self::of_a_pipeline(
            title,
            vec![side],
            rows.into_iter().map(begin).collect::<Result<_>>()?,
            pipeline.clone(),
            options,
        )
    }

    /// From a call of an app or an import: the one that is named, or else the latest change.
    pub fn without_the_app(run: &Run, id: Option<HandoffId>, options: RunOptions) -> Result<Self> {
        let (arms, start) = resend::sides(run, id, options.model.as_deref())?;
        let each = if arms.len() > 1 { " a side" } else { "" };
        let title = format!(
            "{}{each} from {} {}, without the app",
            text::count(options.repeat, "run"),
            start.id,
            start.slot.agent
        );
        let (mut checks, mut seen) = (Vec::new(), BTreeSet::new());
        let later = run.answered_on(run.first_branch()).filter(|it| it.id >= run.recorded_as(&start).id);
        for (agent, own) in later.map(|it| (&it.slot.agent, &it.checks)) {
            for name in
                own.iter().map(|it| it.name.as_str()).chain([COMPLETE]).filter(|name| seen.insert((agent, *name)))
            {
                let implied = [Check::PARSED, Check::SCHEMA, COMPLETE].contains(&name);
                checks.push(Measure::Check { agent: agent.clone(), name: name.to_owned(), implied });
            }
        }
        checks.sort_by_key(|it| run.by_agent.iter().position(|(agent, _)| Some(agent.as_str()) == it.agent()));
        let warnings = BTreeSet::from_iter(arms.iter().flat_map(|arm| &arm.warnings).map(|it| format!("Note: {it}.")));
        let begin = |(side, arm): (usize, Arm)| {
            let name = if each.is_empty() { start.id.to_string() } else { arm.side.name.clone() };
            (arm.side, StartingPoint { side, name, begins: Beginning::Recorded(arm.run.into()) })
        };
        let (sides, beginnings) = arms.into_iter().enumerate().map(begin).unzip();
        let mut experiment = Self::new((title, &run.start.name), sides, beginnings, (None, checks), options)?;
        experiment.warning = (!warnings.is_empty()).then(|| text::join(&warnings, " "));
        (experiment.rates.notes, experiment.rates.has_retries) = (warnings.into_iter().collect(), false);
        Ok(experiment)
    }

    /// Whatever can be known to be wrong is refused before any call.
    pub(super) fn of_a_pipeline(
        title: String,
        sides: Vec<Side>,
        beginnings: Vec<StartingPoint>,
        judge: Arc<Pipeline>,
        options: RunOptions,
    ) -> Result<Self> {
        let checks = judge.agents.iter().flat_map(|agent| {
            let routed = [Check::ROUTE, Check::ACCEPTED]
                .into_iter()
                .filter(|name| agent.contract.check_names().all(|own| own != *name));
            agent.contract.check_names().chain(routed).map(|name| Measure::Check {
                agent: agent.name.clone(),
                name: name.to_owned(),
                implied: agent.contract.name.is_empty() || Check::OCCASIONAL.contains(&name),
            })
        });
        let mut experiment =
            Self::new((title, &judge.name), sides, beginnings, (Some(judge.clone()), checks.collect()), options)?;
        let mut tools = BTreeSet::new();
        for side in 0..experiment.rates.sides.len() {
            let Some(first) = experiment.beginnings.iter().find(|beginning| beginning.side == side) else { continue };
            let Beginning::Pipeline(pipeline, opening) = &first.begins else { continue };
            let runner = experiment.runner(pipeline, opening, experiment.log(first, 1)?)?;
            runner.preflight()?;
            tools.extend(
                pipeline.reach(runner.agents_ahead()).iter().flat_map(|it| &it.tools.listed).map(|it| it.name.clone()),
            );
        }
        let tools = text::join(tools, ", ");
        experiment.warning = (!tools.is_empty()).then(|| format!("Each run calls its tools for real: {tools}."));
        Ok(experiment)
    }

    fn new(
        (title, name): (String, &str),
        sides: Vec<Side>,
        beginnings: Vec<StartingPoint>,
        (judge, checks): (Option<Arc<Pipeline>>, Vec<Measure>),
        options: RunOptions,
    ) -> Result<Self> {
        let may_end_at = |agent: &Agent| judge.as_ref().is_none_or(|judge| judge.may_end_at(agent));
        let parse = |source: &String| Condition::expectation(source, judge.as_deref(), may_end_at);
        let expect: Vec<Condition> = options.expect.iter().map(parse).collect::<Result<_>>()?;
        options.judge.as_deref().map(Endpoint::resolve).transpose()?;
        let folder = options.folder.clone().map_or_else(|| catalog::new_folder(name), Ok)?;
        if folder.is_file() || folder.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
            return Err(Error::new(format!("{} already exists", folder.display())).hint("Name a new or empty folder."));
        }
        let found = findings::kind_names().map(|kind| Measure::NoFinding { kind, name: format!("no {kind}") });
        let expected = expect.iter().map(|condition| Measure::Expected(condition.source().to_owned()));
        let measures = checks.into_iter().chain(found).chain([Measure::Finished]).chain(expected).collect();
        let (planned, notes, trials) = (beginnings.len().saturating_mul(options.repeat), Vec::new(), Vec::new());
        let rates = Rates { title, sides, measures, planned, folder, notes, trials, has_retries: true };
        Ok(Self { beginnings, judge, expect, options, rates, warning: None })
    }

    fn log(&self, beginning: &StartingPoint, repeat: usize) -> Result<Log> {
        Log::unlisted(self.rates.folder.join(format!("{}-run-{repeat}.jsonl", beginning.name)))
    }

    fn runner(&self, pipeline: &Arc<Pipeline>, opening: &[Event], log: Log) -> Result<Runner> {
        let budget = (self.options.budget != Budget::default()).then_some(Event::Budget(self.options.budget));
        Runner::begin(opening.iter().cloned().chain(budget).collect(), pipeline.clone(), log)
    }

    /// The sides take turns, so that a slow hour or an early stop falls on all alike.
    pub async fn run(&self, mut progress: impl FnMut(&Rates), cancel: impl Future<Output = ()>) -> Rates {
        let (cancel, rates, stop) = (cancel.shared(), RefCell::new(self.rates.clone()), RefCell::new(None));
        let turns =
            (1..=self.options.repeat).flat_map(|repeat| self.beginnings.iter().enumerate().map(move |it| (repeat, it)));
        let turns = turns.take_while(|_| stop.borrow().is_none() && cancel.clone().now_or_never().is_none());
        let runs = stream::iter(turns)
            .map(|(repeat, (place, beginning))| self.try_out(beginning, (place, repeat), cancel.clone()));
        let mut runs = runs.buffer_unordered(self.options.jobs.max(1));
        while let Some(trial) = runs.next().await {
            let mut rates = rates.borrow_mut();
            let reason = match trial {
                Ok(trial) => {
                    rates.add(trial);
                    self.reason_to_stop(&rates)
                }
                Err(error) => Some(error.to_string()),
            };
            stop.replace_with(|earlier| earlier.take().or(reason));
            progress(&rates);
        }
        let (mut rates, reason) = (rates.borrow().clone(), stop.borrow().clone());
        let stopped = rates.trials.iter().filter(|trial| trial.status == Status::Stopped).count();
        if stopped > 0 && !self.expect.is_empty() {
            let runs = text::count(stopped, "run");
            rates
                .notes
                .push(format!("{runs} stopped early. What is expected was put to the last reply before the stop."));
        }
        if !rates.is_complete() {
            rates
                .notes
                .push(format!("Stopped early: {}.", reason.as_deref().unwrap_or("cancelled").trim_end_matches('.')));
        }
        rates
    }

    fn reason_to_stop(&self, rates: &Rates) -> Option<String> {
        let unanswered =
            |trial: &Trial| trial.status == Status::Failed && trial.spent.tokens().is_none() && !trial.got_a_reply;
        let hopeless = rates.trials.len() >= HOPELESS && rates.trials.iter().all(unanswered);
        let overrun = rates.spent(None).overrun(self.options.budget).map(|error| error.message);
        overrun.or(hopeless.then(|| "no run got a reply".into()))
    }

    async fn try_out(
        &self,
        beginning: &StartingPoint,
        order: (usize, usize),
        cancel: impl Future<Output = ()>,
    ) -> Result<Trial> {
        let (mut log, cancel) = (self.log(beginning, order.1)?, cancel.shared());
        let scoring = Scoring {
            measures: &self.rates.measures,
            expect: &self.expect,
            judge: self.options.judge.as_deref(),
            side: beginning.side,
            order,
            session: log.path().to_owned(),
        };
        match &beginning.begins {
            Beginning::Pipeline(pipeline, opening) => {
                let mut runner = self.runner(pipeline, opening, log)?;
                runner.advance(Pace::Continue, cancel.clone()).await?;
                let engine = Engine { run: runner.run(), pipeline: self.judge.as_ref().unwrap_or(pipeline) };
                Ok(scoring.of_a_pipeline(engine, cancel).await)
            }
            Beginning::Recorded(run) => {
                let mut run = Run::clone(run);
                (run.budget, run.spent) = (self.options.budget, Totals::default());
                let mut resender = Resender::in_memory(run)?;
                resender.asking = Asking::Following;
                let result = resender.advance(Pace::Continue, cancel.clone()).await;
                log.append(&resender.run().branch_as_events())?;
                // A budget that is spent ends the experiment, which then needs this run's cost.
                result.or_else(|error| if error.kind == ErrorKind::Failed { Ok(()) } else { Err(error) })?;
                Ok(scoring.without_the_app(resender.run(), cancel).await)
            }
        }
    }
}
