//! The HTTP side of an app's run: it serves the app, holds its calls, sends them on, or answers them from a recording.

mod app;
mod exchange;
mod forward;
mod hub;
mod identity;
mod loopback;
mod placement;
mod record;
mod repeat;
mod replay;
mod request;
mod server;
mod sticky;
mod upstream;
mod waiters;

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

pub use app::{App, Ending, name_of, variables};
pub use hub::{Hub, News};
pub use loopback::{Port, read_body, refusal};
use replay::Recording;
pub use replay::Renewal;
use tokio::sync::mpsc;
use upstream::{Script, Upstreams};

use crate::base::{Error, Result};
use crate::capture::Checker;
use crate::engine::Breakpoint;
use crate::ops::AppSession;
use crate::pipeline::Checklists;
use crate::session::{Log, catalog};

#[derive(Default)]
pub struct Options {
    /// 0 takes any that is free.
    pub port: u16,
    pub upstream: Option<String>,
    /// Answers in place of any server.
    pub script: Option<Script>,
    /// Of the run, where that is not the command's.
    pub name: Option<&'static str>,
    pub session: Option<PathBuf>,
    pub title: Option<String>,
    pub contracts: Option<PathBuf>,
    pub replay: Option<PathBuf>,
    pub renewal: Renewal,
    /// Patterns for what a replay does not compare.
    pub ignore: Vec<String>,
    pub breakpoints: Vec<String>,
    pub command: Vec<OsString>,
    /// Whether a person is at the workbench.
    pub is_watched: bool,
    /// Whether what the app prints is kept from the terminal.
    pub keeps_output: bool,
}

/// One that has its port and has started its app, and does not answer yet.
pub struct Proxy {
    pub hub: Arc<Hub>,
    pub app: Option<App>,
    /// What the app prints, where that is kept.
    pub printed: mpsc::Receiver<Vec<u8>>,
    listener: Port,
}

impl Proxy {
    /// Whatever can be known to be wrong is refused before the app starts.
    pub fn bind(options: Options) -> Result<Self> {
        let Options {
            port,
            upstream,
            script,
            name,
            session,
            title,
            contracts,
            replay,
            renewal,
            ignore,
            breakpoints,
            command,
            is_watched,
            keeps_output,
        } = options;
        let is_offline = replay.is_some() && matches!(renewal, Renewal::None | Renewal::Update);
        let recording = replay.as_ref().map(|path| Recording::read(path, renewal, &ignore)).transpose()?;
        let contracts = contracts.or_else(|| recording.as_ref()?.fixture.contracts_file.clone());
        let checklists = contracts.as_deref().map(Checklists::load).transpose()?.unwrap_or_default();
        let breakpoints: Vec<_> =
            breakpoints.iter().map(|spec| Breakpoint::parse(spec, None)).collect::<Result<_>>()?;
        let listener = Port::bind(port)?;
        let port = listener.number;
        if is_offline && !breakpoints.is_empty() {
            return Err(Error::new("a replay holds nothing, so --break would have no effect")
                .hint("Add --from ID to go live from a handoff."));
        }
        let upstreams = || script.map_or_else(|| Upstreams::new(upstream.as_deref(), port), Upstreams::scripted);
        let upstreams = (!is_offline).then(upstreams).transpose()?;

        let name = name.map(String::from).or_else(|| name_of(&command)).unwrap_or_else(|| "proxy".into());
        let log = match session {
            Some(path) if keeps_output && !is_watched => Log::unlisted(path),
            Some(path) => Log::new(path),
            None if is_offline => Log::unlisted(catalog::new_folder(&name)?.join("replay.jsonl")),
            None => Log::new(catalog::new_path(&name)?),
        }?;
        let (output, printed) = mpsc::channel(16);
        let keys =
            recording.as_ref().filter(|_| is_offline).map(|it| app::stand_in_keys(&it.fixture)).unwrap_or_default();
        // Clients refuse to start without a key, and a replay needs none.
        let keys = keys.into_iter().filter(|key| std::env::var_os(key).is_none()).map(|key| (key, "replay".into()));
        let told = variables(port).into_iter().chain(keys).map(|(name, value)| (name, value.into()));
        let told = told.chain(replay.map(|path| ("BATON_FIXTURE", path.into())));
        let app = App::start(&command, told, keeps_output.then_some(output))?;
        let session = AppSession::begin(name, title, Checker::new(checklists), log)?;
        let hub = Hub::new(session, port, upstreams, recording, breakpoints, is_watched)?;
        Ok(Self { hub: Arc::new(hub), app, printed, listener })
    }

    /// Answers in the background for as long as the runtime does, and takes reviews from other processes.
    pub fn serve(&self) -> Result<()> {
        self.listener.serve(server::router(self.hub.clone()))?;
        tokio::spawn(self.hub.clone().take_reviews());
        Ok(())
    }
}
