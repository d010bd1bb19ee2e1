//! A second source of handoffs: the model calls of another program. It shares events, checks and decisions with
//! pipelines, and the app does its own routing.

mod agents;
mod app;
mod control;
mod entry;
mod exchange;
mod forward;
mod hub;
mod judge;
mod line;
mod placement;
mod recorder;
mod replay;
mod server;
mod upstream;
mod warnings;

use std::ffi::OsString;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::sync::mpsc;

pub use app::{App, Ending, variables};
pub use control::review;
pub use hub::{Hub, News};
pub use judge::Judge;
pub use recorder::Order;

use crate::base::{Error, Result};
use crate::engine::{self, Breakpoint};
use crate::pipeline::Checklists;
use crate::session::{Action, HandoffId, Log, Run, Start, State, catalog};
use recorder::Recorder;
use replay::Recording;
use upstream::Upstreams;

pub struct Options {
    /// 0 takes any that is free.
    pub port: u16,
    pub upstream: Option<String>,
    pub session: Option<PathBuf>,
    pub contracts: Option<PathBuf>,
    pub replay: Option<PathBuf>,
    pub from: Option<HandoffId>,
    pub breakpoints: Vec<String>,
    pub command: Vec<OsString>,
    /// Whether a person is at the workbench.
    pub is_watched: bool,
}

/// One that has its port and has started its app, and does not answer yet.
pub struct Proxy {
    pub hub: Arc<Hub>,
    pub app: Option<App>,
    /// What the app prints, where a person is at the workbench.
    pub printed: mpsc::Receiver<Vec<u8>>,
    listener: TcpListener,
}

impl Proxy {
    /// Whatever can be known to be wrong is refused before the app starts.
    pub fn bind(options: Options) -> Result<Self> {
        let Options { port, upstream, session, contracts, replay, from, breakpoints, command, is_watched } = options;
        let checklists = contracts.as_deref().map(Checklists::load).transpose()?.unwrap_or_default();
        let breakpoints: Vec<_> =
            breakpoints.iter().map(|spec| Breakpoint::parse_for_an_app(spec)).collect::<Result<_>>()?;
        let recording = replay.map(|path| Recording::read(&path, from)).transpose()?;
        let bound = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).and_then(|it| Ok((it.local_addr()?.port(), it)));
        let (port, listener) = bound.map_err(|error| {
            Error::new(format!("cannot listen on port {port}: {error}"))
                .hint("Name another with --port, or leave that out.")
        })?;
        let is_offline = recording.is_some() && from.is_none();
        if is_offline && !breakpoints.is_empty() {
            return Err(Error::new("a replay holds nothing, so --break would have no effect")
                .hint("Add --from ID to go live from a handoff."));
        }
        let upstreams = (!is_offline).then(|| Upstreams::new(upstream.as_deref(), port)).transpose()?;

        let name = name_of(&command);
        let log = match session {
            Some(path) => Log::new(path),
            None if is_offline => Log::unlisted(catalog::new_folder(&name)?.join("replay.jsonl")),
            None => Log::new(catalog::new_path(&name)?),
        }?;
        let (output, printed) = mpsc::channel(16);
        let app = App::start(&command, port, is_offline, is_watched.then_some(output))?;
        let start = Start { name, proxied: true, contracts: checklists.source.clone(), ..Start::default() };
        let recorder = Recorder::begin(start, Judge::new(checklists), log)?;
        let hub = Hub::new(recorder, port, upstreams, recording, breakpoints, is_watched)?;
        Ok(Self { hub: Arc::new(hub), app, printed, listener })
    }

    /// Answers in the background for as long as the runtime does. Other processes can review its holds until the
    /// result is dropped.
    pub fn serve(&self) -> Result<control::Note> {
        let listener = self.listener.try_clone().and_then(|listener| {
            listener.set_nonblocking(true)?;
            tokio::net::TcpListener::from_std(listener)
        });
        let listener = listener.map_err(|error| Error::new(format!("cannot listen: {error}")))?;
        tokio::spawn(server::serve(listener, self.hub.clone()));
        Ok(control::Note::leave(&self.hub))
    }
}

/// Like the engine's ruling, but the app cannot be wound back.
pub fn allows(run: &Run, id: HandoffId, action: Action) -> Result<()> {
    match run.find(id) {
        Some((_, standing)) if standing.state != State::Open => Err(Error::new(format!(
            "{id} is already {}, and the app cannot go back",
            standing.word().unwrap_or_default()
        ))
        .hint(format!("`baton proxy --replay FILE --from {id} -- COMMAND` runs it again up to there."))),
        Some((handoff, _)) if handoff.answer.is_none() && matches!(action, Action::Retry | Action::Rerun) => {
            Err(Error::new(format!("{id} is a request, so there is no call to make again")))
        }
        _ => engine::allows(run, id, action),
    }
}

/// The script, or else the program. The command itself is not stored: it may hold a key.
fn name_of(command: &[OsString]) -> String {
    let is_script = |word: &&OsString| Path::new(word).extension().is_some() && Path::new(word).is_file();
    let word = command.iter().skip(1).find(is_script).or(command.first());
    word.and_then(|word| Path::new(word).file_stem()).map_or("proxy".into(), |stem| stem.to_string_lossy().into_owned())
}
