//! Many runs, a few at a time, each kept as a session and scored by one checklist.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::future::Future;
use std::path::PathBuf;
use std::sync::Arc;

use futures_util::{FutureExt, StreamExt, stream};
use serde_json::{Map, Value};

use super::recorded::CHOOSE_A_MODEL;
use super::{Runner, answers_from_recording};
use crate::base::{Error, Result, text};
use crate::engine::{self, Condition, Engine};
use crate::handoff::{Check, Outcome};
use crate::inspect::{Measure, Rates, Side, Trial};
use crate::ops::Pace;
use crate::pipeline::{Budget, Pipeline};
use crate::session::{Call, Event, Handoff, Log, Origin, Replies, ReplySource, Status, Totals, catalog};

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
    pub pipeline: Arc<Pipeline>,
    pub opening: Vec<Event>,
}

pub struct Experiment {
    beginnings: Vec<StartingPoint>,
    /// Its checklists score every run, so that two versions are held to one standard.
    judge: Arc<Pipeline>,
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
            let start = engine::start(&pipeline, input).map_err(|error| error.prefixed(&format!("line {line}: ")))?;
            let opening =
                vec![Event::Start(start), Event::Pipeline(pipeline.source.clone()), Event::Replies(replies.clone())];
            Ok(StartingPoint { side: 0, name: format!("line-{line}"), pipeline: pipeline.clone(), opening })
        };
        Self::new(title, vec![side], rows.into_iter().map(begin).collect::<Result<_>>()?, pipeline.clone(), options)
    }

    /// Whatever can be known to be wrong is refused before any call.
    pub(super) fn new(
        title: String,
        sides: Vec<Side>,
        beginnings: Vec<StartingPoint>,
        judge: Arc<Pipeline>,
        options: RunOptions,
    ) -> Result<Self> {
        let parse = |source: &String| Condition::parse(source, Some(&judge), |agent| judge.may_end_at(agent));
        let expect: Vec<Condition> = options.expect.iter().map(parse).collect::<Result<_>>()?;
        let folder = options.folder.clone().map_or_else(|| catalog::new_folder(&judge.name), Ok)?;
        if folder.is_file() || folder.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
            return Err(Error::new(format!("{} already exists", folder.display())).hint("Name a new or empty folder."));
        }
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
        let expected = expect.iter().map(|condition| Measure::Expected(condition.source().to_owned()));
        let measures = checks.chain([Measure::Finished]).chain(expected).collect();
        let planned = beginnings.len().saturating_mul(options.repeat);
        let rates = Rates { title, sides, measures, planned, folder, notes: Vec::new(), trials: Vec::new() };
        let (mut experiment, mut tools) =
            (Self { beginnings, judge, expect, options, rates, warning: None }, BTreeSet::new());
        for side in 0..experiment.rates.sides.len() {
            let first = experiment.beginnings.iter().find(|beginning| beginning.side == side);
            let Some(runner) = first.map(|beginning| experiment.runner(beginning, 1)).transpose()? else { continue };
            runner.preflight()?;
            let pipeline = runner.pipeline()?;
            tools.extend(
                pipeline.reach(runner.agents_ahead()).iter().flat_map(|it| &it.tools.listed).map(|it| it.name.clone()),
            );
        }
        let tools = text::join(tools, ", ");
        experiment.warning = (!tools.is_empty()).then(|| format!("Each run calls its tools for real: {tools}."));
        Ok(experiment)
    }

    fn runner(&self, beginning: &StartingPoint, repeat: usize) -> Result<Runner> {
        let log = Log::unlisted(self.rates.folder.join(format!("{}-run-{repeat}.jsonl", beginning.name)))?;
        let mut opening = beginning.opening.clone();
        opening.extend((self.options.budget != Budget::default()).then_some(Event::Budget(self.options.budget)));
        Runner::begin(opening, beginning.pipeline.clone(), log)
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
        let mut runner = self.runner(beginning, order.1)?;
        runner.advance(Pace::Continue, cancel).await?;
        let (run, status) = (runner.run(), runner.run().status());
        let engine = Engine { run, pipeline: &self.judge };
        // A retry would hide the very failures that are being counted.
        let is_new = |call: &Call| call.reply.source == ReplySource::Live;
        let is_first = |it: &&Handoff| it.origin == Origin::Call && it.answer.as_deref().is_some_and(is_new);
        let first_attempts = run.history().map(|(handoff, _)| handoff).filter(is_first);
        let judged: Vec<_> = first_attempts.filter_map(|it| Some((&it.slot.agent, engine.check_again(it)?))).collect();
        let mut expect = self.expect.iter();
        let score = |measure: &Measure| match measure {
            Measure::Check { agent, name, .. } => {
                let turns = judged.iter().filter(|(sender, _)| *sender == agent).flat_map(|(_, checks)| checks);
                turns
                    .filter(|check| check.name == *name)
                    .map(|check| check.result == Outcome::Pass)
                    .reduce(|all, one| all && one)
            }
            Measure::Finished => Some(status == Status::Finished),
            Measure::Expected(_) => {
                let condition = expect.next()?;
                Some(run.ending().is_some_and(|ending| engine.objection(condition, ending).is_none()))
            }
        };
        let held = run.branch().held().find_map(|(id, _)| {
            let (handoff, standing) = run.find(id)?;
            match standing.review_note() {
                Some(note) => Some(format!("{id}: {note}")),
                None => Some(format!("{id} fails {}", handoff.failures().next()?)),
            }
        });
        let held_tool = || {
            run.branch().held_tools().next().map(|(_, it)| format!("{}: {} waits for approval", it.id, it.tool.name))
        };
        let unmet = || self.expect.iter().find_map(|condition| engine.objection(condition, run.ending()?));
        Ok(Trial {
            side: beginning.side,
            order,
            session: runner.path()?.to_owned(),
            status,
            error: run.error().map(|error| error.to_string()),
            objection: held.or_else(held_tool).or_else(unmet),
            output: run.output(),
            got_a_reply: !judged.is_empty(),
            scores: self.rates.measures.iter().map(score).collect(),
            spent: Totals::of(run.calls.values().map(Arc::as_ref).filter(|call| is_new(call))),
        })
    }
}
