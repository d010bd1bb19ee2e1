//! Starts a run, or opens a stored one. Whatever can be known to be wrong is refused before any call.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;

use super::Runner;
use super::recorded::CHOOSE_A_MODEL;
use crate::base::{Error, Result, text};
use crate::engine::{self, Engine};
use crate::ops::{Writer, operator};
use crate::pipeline::{Budget, Origin, Pipeline, builtin};
use crate::session::{Event, FileKind, Fixture, Log, Replies, Run, Start, catalog, read_the_clock};
use crate::store::Store;

/// What a new run is made from.
pub struct Launch {
    pub pipeline: Arc<Pipeline>,
    pub inputs: Vec<(String, String)>,
    pub model: Option<String>,
    pub budget: Budget,
    pub session: Option<PathBuf>,
    pub title: Option<String>,
    /// The address of a memory store.
    pub memory: Option<String>,
    /// A receiver to start at, and the payload that it is sent.
    pub from: Option<(String, Value)>,
}

/// Whether a run of this pipeline answers from its recording when no model is given.
pub fn answers_from_recording(pipeline: &Pipeline) -> bool {
    let has_one = pipeline.recording.is_some() || matches!(pipeline.source.origin, Origin::Builtin(_));
    has_one && pipeline.names_models(false)
}

fn recording_of(pipeline: &Pipeline) -> Result<Fixture> {
    match (&pipeline.source.origin, &pipeline.recording) {
        (Origin::Builtin(name), _) => Fixture::parse(builtin::find(name)?.recording, name),
        (origin, name) => Fixture::read(&origin.allowed(name.as_deref().unwrap_or_default())?),
    }
}

impl Runner {
    pub fn start(launch: Launch) -> Result<Self> {
        let Launch { pipeline, inputs, model, budget, session, title, memory, from } = launch;
        let (mut input, mut time, mut times) = (pipeline.inputs(&inputs)?, read_the_clock(&pipeline), Vec::new());
        let replies = match model {
            Some(model) => Replies::Model(model),
            None if answers_from_recording(&pipeline) => {
                let hint =
                    format!("It is the pipeline's recording, which answers when no model is given. {CHOOSE_A_MODEL}");
                let fixture = recording_of(&pipeline).map_err(|error| error.hint(hint))?;
                if let Some((name, _)) = inputs.iter().find(|(name, _)| input.get(name) != fixture.input.get(name)) {
                    return Err(Error::new(format!("the replies are recorded, so the input `{name}` is locked"))
                        .hint(CHOOSE_A_MODEL));
                }
                input.extend(fixture.input.clone());
                let recorded = fixture.run()?;
                time = fixture.time.or(time);
                times.extend(recorded.times.clone().into_iter().filter(|(turn, _)| !turn.is_empty()));
                Replies::Recording(recorded.recording())
            }
            None => Replies::Pipeline,
        };
        let mut start = match from {
            Some(_) => Start { name: pipeline.name.clone(), input, ..Start::default() },
            None => engine::start(&pipeline, input, time.as_deref())?,
        };
        start.title = title;
        let mut store = memory.as_deref().map(Store::open).transpose()?;
        if let Some(store) = &mut store {
            let keys = pipeline.memory_keys();
            if keys.is_empty() {
                return Err(Error::new(format!("{} has no memory to keep", pipeline.name))
                    .hint("Leave out --memory, or give an agent `reads` or `writes`."));
            }
            start.memory = store.read(&keys.iter().collect::<Vec<_>>())?;
            start.store = Some(store.fingerprint());
            start.writer = Some(text::fingerprint(&format!("{} {}", Timestamp::now(), std::process::id())));
        }
        let mut opening = vec![Event::Start(start), Event::Pipeline(pipeline.source.clone()), Event::Replies(replies)];
        opening.extend(time.map(Event::time_of_the_run));
        opening.extend(times.into_iter().map(|(turn, time)| Event::Time { turn, time }));
        opening.extend((budget != Budget::default()).then_some(Event::Budget(budget)));
        let log = Log::new(session.clone().map_or_else(|| catalog::new_path(&pipeline.name), Ok)?)?;
        let mut runner = Self::begin(opening, pipeline.clone(), log)?;
        (runner.store, runner.dispatch.caller.uses_cache) = (store, true);
        if let Some((receiver, payload)) = from {
            let supplied = Engine { run: &runner.writer.run, pipeline: &pipeline }.judge_supplied(
                &receiver,
                payload,
                &operator(),
            )?;
            runner.writer.open_with(Event::from(supplied))?;
        }
        runner.preflight()?;
        if session.is_some() {
            runner.flush()?;
        }
        Ok(runner)
    }

    /// A new session, which is not written until something happens in it.
    pub(super) fn begin(opening: Vec<Event>, pipeline: Arc<Pipeline>, log: Log) -> Result<Self> {
        let mut runner = Self::new(Writer::new(Run::default(), Vec::new(), Ok(Some(log))), Ok(pipeline));
        opening.into_iter().try_for_each(|event| runner.writer.open_with(event))?;
        Ok(runner)
    }

    /// Opens a session for writing, or a fixture as the beginning of a new session.
    pub fn open(path: &Path) -> Result<Self> {
        Self::open_with(path, None)
    }

    /// A fixture is opened with the pipeline `moved`, in place of the one that it names.
    pub fn open_with(path: &Path, moved: Option<&Pipeline>) -> Result<Self> {
        if !FileKind::of(path)?.is_session() {
            return Self::open_fixture(path, moved);
        }
        let (writer, notice) = Writer::open(path)?;
        let pipeline = writer.path().and_then(|_| writer.run.current_pipeline()).map(Arc::new);
        let mut runner = Self { notice, ..Self::new(writer, pipeline) };
        runner.dispatch.caller.uses_cache = true;
        runner.writer.run.interruptions().into_iter().try_for_each(|hold| runner.writer.stage(hold))?;
        Ok(runner)
    }

    /// Until a model is chosen, the fixture's own replies answer: opening a file never starts spending.
    fn open_fixture(path: &Path, moved: Option<&Pipeline>) -> Result<Self> {
        let mut fixture = Fixture::read(path)?;
        fixture.pipeline = fixture.pipeline.map(|own| moved.map_or(own, |moved| moved.source.origin.clone()));
        let (run, opening) = fixture.thaw()?;
        let log = catalog::new_path(&fixture.name).and_then(Log::new);
        let pipeline = fixture.load_pipeline().and_then(|it| log.as_ref().map(|_| Arc::new(it)).map_err(Error::clone));
        let mut runner = Self::new(Writer::new(run, opening, log.map(Some)), pipeline);
        if let Ok(pipeline) = runner.pipeline() {
            runner.writer.open_with(Event::Pipeline(pipeline.source.clone()))?;
        }
        runner.writer.open_with(Event::Replies(Replies::Recording(runner.writer.run.recording())))?;
        Ok(runner)
    }

    fn new(mut writer: Writer, pipeline: Result<Arc<Pipeline>>) -> Self {
        if let Err(why) = &pipeline {
            writer.close(why.clone());
        }
        let (dispatch, breakpoints, reviews) = Default::default();
        Self { writer, pipeline, dispatch, store: None, reviews, tries_for_lock: 0, breakpoints, notice: None }
    }
}
