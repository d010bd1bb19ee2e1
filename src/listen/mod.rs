//! An OTLP/HTTP receiver. What an app sends it becomes a session, as a file of the same spans would.

mod recorder;
mod server;

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::mpsc::Sender;

pub use recorder::Report;
use recorder::{Order, Recorder};
use tokio::sync::mpsc;

use crate::base::{Error, Result, json, variable};
use crate::proxy::{App, Ending, Port, name_of};
use crate::session::{Log, catalog};

/// Where exporters send to unless they are told otherwise.
const USUAL_PORT: u16 = 4318;

pub struct Options {
    pub port: Option<u16>,
    pub session: Option<PathBuf>,
    pub title: Option<String>,
    pub command: Vec<OsString>,
    /// Whether what the app prints is kept from the terminal.
    pub keeps_output: bool,
}

/// One that has its port and has started its app, and does not answer yet.
pub struct Listener {
    pub port: Port,
    pub name: String,
    /// It is written once a model call has come.
    pub session: PathBuf,
    pub app: Option<App>,
    /// What the app prints, where that is kept.
    pub printed: mpsc::Receiver<Vec<u8>>,
    pub reports: mpsc::UnboundedReceiver<Report>,
    orders: Sender<Order>,
}

/// What sends an app's traces here. The last ones have them sent soon, and whole, unless the user has set those.
pub fn variables(port: u16) -> Vec<(&'static str, String)> {
    let base = format!("http://127.0.0.1:{port}");
    let ours = [
        ("OTEL_EXPORTER_OTLP_ENDPOINT", base.clone()),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/protobuf".into()),
        ("TRACELOOP_BASE_URL", base.clone()),
        ("PHOENIX_COLLECTOR_ENDPOINT", format!("{base}/v1/traces")),
    ];
    // These would win over the general ones.
    let for_one_signal = [
        ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", format!("{base}/v1/traces")),
        ("OTEL_EXPORTER_OTLP_LOGS_ENDPOINT", format!("{base}/v1/logs")),
        ("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "http/protobuf".into()),
        ("OTEL_EXPORTER_OTLP_LOGS_PROTOCOL", "http/protobuf".into()),
    ];
    let defaults = [("OTEL_BSP_SCHEDULE_DELAY", "500".into()), ("OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT", "100000".into())];
    let for_one_signal = for_one_signal.into_iter().filter(|(name, _)| variable(name).is_some());
    let defaults = defaults.into_iter().filter(|(name, _)| variable(name).is_none());
    ours.into_iter().chain(for_one_signal).chain(defaults).collect()
}

impl Listener {
    /// Whatever can be known to be wrong is refused before the app starts.
    pub fn bind(Options { port, session, title, command, keeps_output }: Options) -> Result<Self> {
        let port = Port::bind(port.unwrap_or(if command.is_empty() { USUAL_PORT } else { 0 }))?;
        let name = name_of(&command).unwrap_or_else(|| "listen".into());
        let session = session.map_or_else(|| catalog::new_path(&name), Ok)?;
        let ((orders, inbox), (outbox, reports)) = (std::sync::mpsc::channel(), mpsc::unbounded_channel());
        let recorder = Recorder::new(name.clone(), title, Log::new(session.clone())?.claimed()?, outbox);
        json::thread().spawn(move || recorder.work(&inbox)).map_err(|error| Error::cannot("start", error))?;
        let (output, printed) = mpsc::channel(16);
        let variables = variables(port.number).into_iter().map(|(name, value)| (name, value.into()));
        let mut this = Self { port, name, session, app: None, printed, reports, orders };
        this.app = App::start(&command, variables, keeps_output.then_some(output)).inspect_err(|_| this.close())?;
        Ok(this)
    }

    pub fn serve(&self) -> Result<()> {
        self.port.serve(server::router(self.orders.clone()))
    }

    /// The last report is then `Report::Ended`.
    pub fn end(&self, ending: Option<Ending>) {
        let _ = self.orders.send(Order::End(ending, None));
    }

    /// Returns once all that has come is on disk.
    pub fn close(&self) {
        let (done, wait) = std::sync::mpsc::channel();
        let _ = self.orders.send(Order::End(None, Some(done)));
        let _ = wait.recv();
    }
}
