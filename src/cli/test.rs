//! `test`: replays each fixture, those of pipelines on every core.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;
use std::time::Instant;

use tokio::runtime::Runtime;

use super::args::Test;
use super::test_report::{self, Outcome, Tested};
use super::{Exit, fixture_files, output, replay};
use crate::base::files::Existing;
use crate::base::secrets::Key;
use crate::base::signals::Signals;
use crate::base::{Error, Result, files, json, text};
use crate::pipeline::{Origin, Pipeline};
use crate::provider::Endpoint;
use crate::proxy::{Options, Proxy, Renewal};
use crate::runner::{self, ALL_AGENTS, Accept, Comparison, Live, Replayable, TestResult, resend};
use crate::session::{FileKind, Fixture};

/// Of what an app printed, so many of the last bytes are shown if it fails.
const LAST_OUTPUT: usize = 2000;

pub fn run(args: &Test) -> Result<Exit> {
    args.model.as_deref().map(Endpoint::resolve).transpose()?;
    let moved = args.pipeline.as_ref().map(|file| Pipeline::load(&Origin::named(file)?)).transpose()?;
    let paths = fixture_files::find(&args.paths)?;
    let suite = Suite { args, moved, keys: runner::own_keys() };
    suite.check_live_agents(&paths)?;
    // Models and tools are asked one fixture at a time, and a signal must find the one app that runs.
    let is_offline = !args.record && args.command.is_empty();
    let cores = std::thread::available_parallelism().ok().filter(|_| is_offline).map_or(1, usize::from);
    let next = AtomicUsize::new(0);
    let work = || -> Result<Vec<(usize, Tested)>> {
        let (mut worker, mut done) =
            (Worker { suite: &suite, runtime: crate::base::runtime()?, pipelines: HashMap::new() }, Vec::new());
        for (index, path) in
            std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).map_while(|it| Some((it, paths.get(it)?)))
        {
            if !is_offline {
                output::progress(&format!("{} of {}: {}", index + 1, paths.len(), path.display()));
            }
            let started = Instant::now();
            let outcome = worker.test(path).unwrap_or_else(Outcome::Error);
            let is_interrupted = matches!(outcome, Outcome::Interrupted);
            done.push((index, Tested { path: path.clone(), outcome, took: started.elapsed() }));
            if is_interrupted {
                break;
            }
        }
        Ok(done)
    };
    let mut all = std::thread::scope(|scope| {
        let spawn =
            |_| json::thread().spawn_scoped(scope, work).map_err(|error| Error::cannot("start a thread", error));
        let workers = (0..cores.min(paths.len())).map(spawn).collect::<Result<Vec<_>>>()?;
        let done =
            workers.into_iter().map(|worker| worker.join().unwrap_or_else(|_| Err(Error::new("a test has crashed"))));
        done.collect::<Result<Vec<_>>>().map(|done| Vec::from_iter(done.into_iter().flatten()))
    })?;
    all.sort_by_key(|(index, _)| *index);
    let all = Vec::from_iter(all.into_iter().map(|(_, tested)| tested));
    if args.json {
        output::document(&test_report::json(&all))
    } else {
        test_report::print(&all)
    }
    args.junit.iter().try_for_each(|file| files::write_atomic(file, test_report::junit(&all), Existing::Replace))?;
    Ok(all.iter().map(Tested::exit).max().unwrap_or(Exit::BadInput))
}

struct Suite<'a> {
    args: &'a Test,
    /// What `--pipeline` names.
    moved: Option<Pipeline>,
    keys: Vec<Key>,
}

impl Suite<'_> {
    fn accept(&self) -> Accept {
        match self.args.update || self.args.record {
            true if self.args.force => Accept::All,
            true => Accept::Harmless,
            false => Accept::None,
        }
    }

    async fn conclude(&self, mut comparison: Comparison, path: &Path) -> Result<TestResult> {
        if self.args.record {
            comparison.ask_the_judge(self.args.judge.model.as_deref()).await;
        }
        comparison.conclude(path, self.accept())
    }

    /// A name that no fixture has would ask nobody, and pass.
    fn check_live_agents(&self, paths: &[PathBuf]) -> Result<()> {
        let mut known = BTreeSet::from([ALL_AGENTS.to_owned()]);
        for (path, fixture) in
            paths.iter().take_while(|_| !self.args.live.is_empty()).filter_map(|it| Some((it, Fixture::read(it).ok()?)))
        {
            let pipeline = self.moved_for(path, &fixture).cloned().or_else(|| fixture.load_pipeline().ok());
            match pipeline {
                Some(pipeline) => known.extend(pipeline.all_agents().map(|agent| agent.name.clone())),
                None => known.extend(fixture.handoffs.into_iter().map(|handoff| handoff.from)),
            }
        }
        replay::names(&self.args.live, |name| known.contains(name))
            .into_iter()
            .find(|name| !known.contains(name))
            .map_or(Ok(()), |name| {
                Err(Error::new(format!("no fixture has an agent named `{name}`"))
                    .hint(text::suggest(&name, known.iter().map(String::as_str))))
            })
    }

    /// In a folder, the fixtures of other pipelines keep their own.
    fn moved_for(&self, path: &Path, fixture: &Fixture) -> Option<&Pipeline> {
        let own = fixture.pipeline.as_ref()?;
        let is_its = |moved: &&Pipeline| {
            moved.name == fixture.name || own.require().is_err() || self.args.paths.iter().any(|it| it == path)
        };
        self.moved.as_ref().filter(is_its)
    }
}

struct Worker<'a> {
    suite: &'a Suite<'a>,
    runtime: Runtime,
    /// By their labels.
    pipelines: HashMap<String, Result<Pipeline>>,
}

impl Worker<'_> {
    fn test(&mut self, path: &Path) -> Result<Outcome> {
        if FileKind::of(path)?.is_session() {
            let hint = format!("Freeze it first: baton save {} FIXTURE", files::quoted(path));
            return Err(Error::new(format!("{} is a session, not a fixture", path.display())).hint(hint));
        }
        let (fixture, Suite { args, keys, .. }) = (Fixture::read(path)?, self.suite);
        if fixture.imported.is_some() || fixture.without_app && args.command.is_empty() {
            let (file, nothing) =
                (files::quoted(path), "without its app, only what it expects can be checked, and it expects nothing");
            return Ok(match resend::test(&fixture, path)? {
                _ if args.record => {
                    Outcome::Skipped(format!("--record needs its app. To ask a model: baton replay {file} --live all"))
                }
                Some(result) => Outcome::Replayed(result.into(), String::new()),
                None => Outcome::Skipped(format!("{nothing}: save it with --expect")),
            });
        } else if !fixture.driver.follows_a_pipeline() && args.command.is_empty() {
            return Ok(Outcome::Skipped(format!("it needs its app: {}", fixture.driver.replay_command(path, false))));
        } else if !fixture.driver.follows_a_pipeline() {
            // A runtime of its own ends the proxy with it.
            return crate::base::runtime()?.block_on(self.test_app(path));
        }
        let label = fixture.pipeline.as_ref().map(Origin::label).unwrap_or_default();
        let pipeline = match self.suite.moved_for(path, &fixture) {
            Some(moved) => moved.clone(),
            None => self.pipelines.entry(label).or_insert_with(|| fixture.load_pipeline()).clone()?,
        };
        let live =
            Live { agents: replay::live_agents(&args.live, &pipeline), outdated: args.record, tools: args.run_tools };
        let comparison =
            self.runtime.block_on(Replayable::new(fixture, pipeline, keys)?.compare(live, args.model.clone()))?;
        Ok(Outcome::Replayed(self.runtime.block_on(self.suite.conclude(comparison, path))?.into(), String::new()))
    }

    async fn test_app(&self, path: &Path) -> Result<Outcome> {
        let (args, mut signals) = (self.suite.args, Signals::new()?);
        if args.model.is_some() {
            return Err(Error::new("--model is for pipelines, and an app chooses its own")
                .hint("Leave it out, or name the app's fixtures apart."));
        }
        let folder = tempfile::tempdir().map_err(|error| Error::cannot("make a temporary folder", error))?;
        let renewal = match args.update {
            _ if args.record => Renewal::Record(replay::names(&args.live, |_| false)),
            true => Renewal::Update,
            false => Renewal::None,
        };
        let mut proxy = Proxy::bind(Options {
            upstream: args.upstream.clone(),
            session: Some(folder.path().join("replay.jsonl")),
            contracts: args.contracts.clone(),
            replay: Some(path.to_owned()),
            renewal,
            ignore: args.ignore.clone(),
            command: args.command.clone(),
            keeps_output: true,
            ..Options::default()
        })?;
        proxy.serve()?;
        let (Proxy { hub, app: Some(app), printed, .. }, mut last) = (&mut proxy, Vec::new()) else {
            return Ok(Outcome::Interrupted);
        };
        let mut keep = |bytes| {
            last.extend::<Vec<u8>>(bytes);
            last.drain(..last.len().saturating_sub(LAST_OUTPUT));
        };
        let ending = loop {
            tokio::select! {
                biased;
                _ = signals.next() => return Ok(Outcome::Interrupted),
                Some(bytes) = printed.recv() => keep(bytes),
                ending = app.ended() => break ending,
            }
        };
        // Its last words may still be in the pipe, which a process that it has started may hold open.
        let deadline = tokio::time::Instant::now() + Duration::from_secs(1);
        while ending.code != 0
            && let Ok(Some(bytes)) = tokio::time::timeout_at(deadline, printed.recv()).await
            && tokio::time::Instant::now() < deadline
        {
            keep(bytes);
        }
        hub.settle().await;
        let (has_failed, comparison) = (ending.code != 0, hub.comparison(ending)?);
        // An app that was refused a reply only complains of that.
        let printed =
            if has_failed && !comparison.is_cut_off { String::from_utf8_lossy(&last).into() } else { String::new() };
        Ok(Outcome::Replayed(self.suite.conclude(comparison, path).await?.into(), printed))
    }
}
