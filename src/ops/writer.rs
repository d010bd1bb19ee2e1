//! Keeps a run and its session file in step. Nothing is reported as done before it is on disk.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;

use super::update::{Update, Watcher};
use crate::base::{Error, Result};
use crate::capture::Graph;
use crate::session::{Contact, Event, Loaded, Log, Prompts, Run, Slot, Text};

const MOST_RECENT: usize = 32;

pub struct Writer {
    pub run: Run,
    /// Keeps the names and links of an app's run up to date.
    pub graph: Graph,
    pub watcher: Watcher,
    /// `None` for a run that is kept nowhere. An error says why this one can only be looked at.
    log: Result<Option<Log>>,
    /// The events that begin a new session. They are written with the first thing that happens in it.
    opening: Vec<Event>,
    /// Applied to the run, and waiting for the next sync.
    staged: Vec<Event>,
    /// Applied and written for good. They are reported after the next sync.
    written: Vec<Event>,
    prompts: Prompts,
    /// The latest long texts. A reply is often the payload too, and then the next prompt.
    recent: VecDeque<Text>,
}

impl Writer {
    /// `run` is what the file holds already, or what `opening` amounts to.
    pub fn new(mut run: Run, opening: Vec<Event>, log: Result<Option<Log>>) -> Self {
        let mut graph = Graph::default();
        graph.catch_up(&mut run);
        Self {
            run,
            graph,
            watcher: Arc::new(drop),
            log,
            opening,
            staged: Vec::new(),
            written: Vec::new(),
            prompts: Prompts::default(),
            recent: VecDeque::new(),
        }
    }

    /// Takes the lock of a session. Also gives what to tell the person about the file, such as a torn last line.
    pub fn open(path: &Path) -> Result<(Self, Option<String>)> {
        let (log, Loaded { run, notice, damage, .. }) = Log::open(path)?;
        let notice = notice.or_else(|| run.start.import_notes());
        Ok((Self::new(run, Vec::new(), damage.map_or(Ok(Some(log)), Err)), notice))
    }

    /// The session file, which may not have been written yet.
    pub fn path(&self) -> Result<&Path> {
        let log = self.log.as_ref().map_err(Error::clone)?;
        log.as_ref().map(Log::path).ok_or_else(|| Error::new("this run has no session"))
    }

    /// Lets go of the session, so that the run can only be looked at.
    pub fn close(&mut self, why: Error) {
        self.log = Err(why);
    }

    fn apply(&mut self, event: &Event) -> Result<()> {
        match event {
            Event::Call(call) => {
                let (Slot { agent, .. }, error) = (&call.slot, call.error().map(|error| &error.message));
                tracing::debug!(id = %call.id, agent, model = call.reply.model, ms = call.latency_ms, error, "call");
            }
            Event::Handoff(it) => tracing::debug!(id = %it.id, agent = it.slot.agent, verdict = ?it.verdict, "handoff"),
            Event::Decision { handoff, decision, .. } => {
                tracing::debug!(%handoff, action = ?decision.action, "decision")
            }
            Event::Stop { slot, stop, .. } => tracing::info!(agent = slot.agent, rule = stop.rule, "stopped"),
            _ => {}
        }
        self.run.apply(event.clone()).map_err(Error::new)
    }

    pub fn open_with(&mut self, event: Event) -> Result<()> {
        self.apply(&event)?;
        self.opening.push(event);
        Ok(())
    }

    /// See [`Log::announce`].
    pub fn announce(&mut self, contact: Contact) {
        self.log.iter_mut().flatten().for_each(|log| log.announce(contact.clone()));
    }

    /// Gives a call that has just ended its start time, and has it refer to the messages that the run holds already.
    /// Any event shares the texts that have just come.
    fn complete(&mut self, event: &mut Event) -> Result<()> {
        if !matches!(self.log, Ok(Some(_))) {
            return Ok(());
        } else if let Event::Call(call) = event {
            let started =
                |ms| Timestamp::from_millisecond(Timestamp::now().as_millisecond().checked_sub_unsigned(ms)?).ok();
            call.started = call.latency_ms.and_then(started);
            self.prompts.catch_up(&self.run);
            call.prompt = self.prompts.share(&self.run.expand(&call.prompt).map_err(Error::new)?);
        }
        for text in event.texts_mut().into_iter().filter(|text| text.len() > 256) {
            match self.recent.iter().find(|known| *known == text) {
                Some(known) => *text = known.clone(),
                None => self.recent.push_front(text.clone()),
            }
            self.recent.truncate(MOST_RECENT);
        }
        Ok(())
    }

    pub fn stage(&mut self, mut event: Event) -> Result<()> {
        self.complete(&mut event)?;
        self.apply(&event)?;
        self.staged.push(event);
        Ok(())
    }

    /// Logs events that are one act. If the write fails, the run is as it was.
    pub fn commit(&mut self, mut events: Vec<Event>) -> Result<()> {
        self.flush()?;
        self.log_and_apply(&mut events, Log::append_as_one)?;
        self.report(events);
        Ok(())
    }

    /// A commit that the next [`Self::flush`] finishes, so that several can share a sync.
    pub fn commit_unsynced(&mut self, mut events: Vec<Event>) -> Result<()> {
        if self.staged.is_empty() { self.write() } else { self.flush() }?;
        self.log_and_apply(&mut events, Log::write_as_one)?;
        self.written.extend(events);
        Ok(())
    }

    fn log_and_apply(&mut self, events: &mut [Event], write: fn(&mut Log, &[Event]) -> Result<()>) -> Result<()> {
        events.iter_mut().try_for_each(|event| self.complete(event))?;
        self.log.iter_mut().flatten().try_for_each(|log| write(log, events))?;
        events.iter().try_for_each(|event| self.apply(event))?;
        self.graph.catch_up(&mut self.run);
        Ok(())
    }

    /// Syncs all that is staged. If the write fails, a reply that was paid for waits here for the next try.
    pub fn flush(&mut self) -> Result<()> {
        self.write()?;
        self.sync()
    }

    /// The first half of a flush, after which what is staged outlives this process.
    pub fn write(&mut self) -> Result<()> {
        let Some(log) = self.log.as_mut().map_err(|error| error.clone())? else { return Ok(()) };
        if !self.opening.is_empty() {
            log.append(&self.opening)?;
            self.opening.clear();
        }
        if self.staged.is_empty() { Ok(()) } else { log.write(&self.staged) }
    }

    /// Nothing may have been staged since the write.
    pub fn sync(&mut self) -> Result<()> {
        self.log.iter_mut().flatten().try_for_each(Log::sync)?;
        let mut events = std::mem::take(&mut self.written);
        events.append(&mut self.staged);
        if !events.is_empty() {
            self.report(events);
        }
        Ok(())
    }

    fn report(&mut self, events: Vec<Event>) {
        (self.watcher)(Update::Logged(events));
        if let Ok(Some(log)) = &mut self.log
            && let Some(notice) = log.notice.take()
        {
            (self.watcher)(Update::Moved { session: log.path().to_owned(), notice });
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use super::*;
    use crate::pipeline::Budget;
    use crate::session::Start;

    #[test]
    fn commits_that_share_a_sync_are_reported_after_it_and_in_order() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("s.jsonl");
        let mut writer = Writer::new(Run::default(), Vec::new(), Log::unlisted(path.clone()).map(Some));
        writer.commit(vec![Event::Start(Start::default())]).unwrap();
        let tokens_of = |event: &Event| if let Event::Budget(budget) = event { budget.tokens } else { None };
        let budget = |tokens| vec![Event::Budget(Budget { tokens: Some(tokens), ..Budget::default() })];
        let reported = Arc::new(Mutex::new(Vec::new()));
        let heard = reported.clone();
        writer.watcher = Arc::new(move |update| {
            let Update::Logged(events) = update else { return };
            heard.lock().unwrap().extend(events.iter().filter_map(tokens_of));
        });

        [1, 2].into_iter().for_each(|tokens| writer.commit_unsynced(budget(tokens)).unwrap());
        assert!(reported.lock().unwrap().is_empty());
        writer.commit(budget(3)).unwrap();
        writer.commit_unsynced(budget(4)).unwrap();
        assert_eq!(*reported.lock().unwrap(), [1, 2, 3]);
        writer.flush().unwrap();
        let mut stored = Vec::new();
        Loaded::read(&path, |_, event| stored.extend(tokens_of(event))).unwrap();
        assert_eq!((&*reported.lock().unwrap(), &stored), (&vec![1, 2, 3, 4], &vec![1, 2, 3, 4]));
    }
}
