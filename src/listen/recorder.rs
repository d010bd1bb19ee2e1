//! Keeps the session of the spans that have come. A span that comes late may name the agent of any call before it, so
//! the session is written again whole, with a rest in between.

use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use tokio::sync::mpsc::UnboundedSender;

use crate::base::{Error, Result, text};
use crate::import::{self, Collected, Traces};
use crate::ops::Snapshot;
use crate::proxy::Ending;
use crate::session::{Event, Imported, Log};

const LEAST_REST: Duration = Duration::from_millis(100);
/// And so many times as long as the last write took.
const REST: u32 = 3;

pub enum Order {
    Add(Box<Collected>),
    Refused(String),
    /// With what is dropped once that is done.
    End(Option<Ending>, Option<Sender<()>>),
}

pub enum Report {
    /// It is on disk.
    Run(Box<Snapshot>),
    Notice(String),
    /// An error says why there is no session, or why it is not whole.
    Ended(Result<()>),
}

pub struct Recorder {
    name: String,
    title: Option<String>,
    log: Log,
    reports: UnboundedSender<Report>,
    traces: Traces,
    /// How many requests were refused or had broken records, and what was said of the first.
    lost: Option<(usize, String)>,
}

impl Recorder {
    pub fn new(name: String, title: Option<String>, log: Log, reports: UnboundedSender<Report>) -> Self {
        Self { name, title, log, reports, traces: Traces::default(), lost: None }
    }

    pub fn work(mut self, orders: &Receiver<Order>) {
        let (mut not_before, mut is_outdated) = (Instant::now(), false);
        let (ending, _done) = loop {
            let wait = if is_outdated { not_before.saturating_duration_since(Instant::now()) } else { Duration::MAX };
            match if wait.is_zero() { Err(RecvTimeoutError::Timeout) } else { orders.recv_timeout(wait) } {
                Ok(Order::Add(request)) => {
                    self.traces.merge(request.traces);
                    request.notes.into_iter().for_each(|note| self.note_loss(note));
                    is_outdated = true;
                }
                Ok(Order::Refused(why)) => self.note_loss(why),
                Ok(Order::End(ending, done)) => break (ending, done),
                Err(RecvTimeoutError::Disconnected) => break (None, None),
                Err(RecvTimeoutError::Timeout) => {
                    let started = Instant::now();
                    self.write(None).err().into_iter().for_each(|it| self.report(Report::Notice(it.to_string())));
                    (not_before, is_outdated) = (Instant::now() + LEAST_REST.max(started.elapsed() * REST), false);
                }
            }
        };
        let failure = ending.filter(|ending| ending.code != 0).map(|ending| ending.words);
        let result =
            self.write(Some(failure)).and_then(|has_calls| has_calls.then_some(()).ok_or_else(|| self.nothing()));
        let Self { log, reports, .. } = self;
        log.close();
        let _ = reports.send(Report::Ended(result));
    }

    fn report(&self, report: Report) {
        let _ = self.reports.send(report);
    }

    fn note_loss(&mut self, why: String) {
        self.lost.get_or_insert_with(|| (0, why.clone())).0 += 1;
        self.report(Report::Notice(why));
    }

    fn nothing(&self) -> Error {
        match self.traces.counts() {
            (0, _) => Error::new("no span has come, so there is no session").hint(
                "The app must set up OpenTelemetry with an OTLP/HTTP exporter, and flush it before it ends. `baton proxy` needs neither.",
            ),
            (spans, _) => Error::new(format!("there is no model call in the {} that came", text::count(spans, "span")))
                .hint("Check that the model's client is instrumented."),
        }
    }

    /// `end` is set for the last time, with how the app failed. Gives `false` while there is no model call.
    fn write(&mut self, end: Option<Option<String>>) -> Result<bool> {
        let runs = self.traces.runs();
        let Some(last) = runs.last() else { return Ok(false) };
        let lost = |(count, first): &(usize, String)| {
            format!("{} could not be taken in whole. {first}", text::count(*count, "request"))
        };
        let about =
            Imported { formats: vec!["OpenTelemetry".into()], notes: Vec::from_iter(self.lost.as_ref().map(lost)) };
        let (mut run, mut events) = import::events(&runs, &self.name, about)?;
        if let Some(failure) = end {
            let ending = events.push_mut(import::ending(&run, last.error.as_deref().or(failure.as_deref())));
            run.apply(ending.clone()).map_err(Error::new)?;
        }
        Event::name_the_run(&mut events, &self.title);
        self.log.replace(&events)?;
        self.log.notice.take().into_iter().for_each(|notice| self.report(Report::Notice(notice)));
        self.report(Report::Run(Snapshot::of_run(run).into()));
        Ok(true)
    }
}
