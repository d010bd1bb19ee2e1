//! The session of an app's run. The app does its own routing, so nothing follows from a decision here.

use std::path::Path;
use std::sync::Arc;

use super::drive::Drive;
use super::rules::Rules;
use super::writer::Writer;
use crate::base::{Result, clock};
use crate::capture::Checker;
use crate::engine::complaints;
use crate::session::{Driver, Event, Handoff, Log, Run, Start};

pub struct AppSession {
    pub writer: Writer,
    pub checker: Arc<Checker>,
}

impl AppSession {
    pub fn begin(name: String, title: Option<String>, checker: Checker, log: Log) -> Result<Self> {
        let (contracts, utc_offset) = (checker.checklists.source.clone(), clock::utc_offset());
        let start = Start { name, title, driver: Driver::App, contracts, utc_offset, ..Start::default() };
        let mut writer = Writer::new(Run::default(), Vec::new(), Ok(Some(log)));
        writer.commit(vec![Event::Start(start)])?;
        Ok(Self { writer, checker: Arc::new(checker) })
    }

    /// For one whose proxy has ended.
    pub fn open(path: &Path) -> Result<Self> {
        let (writer, _) = Writer::open(path)?;
        writer.path()?;
        Ok(Self { checker: Arc::new(Checker::of(&writer.run)?), writer })
    }
}

impl Drive for AppSession {
    fn writer(&self) -> &Writer {
        &self.writer
    }

    fn rules(&self) -> Result<Rules> {
        Ok(Rules::Requests(self.checker.clone()))
    }

    fn try_commit(&mut self, events: Vec<Event>) -> Result<bool> {
        self.writer.commit(events).map(|()| true)
    }
}

/// What a retry of an app's call tells the model. Empty where there is nothing to tell, so that it is simply asked again.
pub fn feedback(handoff: &Handoff, note: Option<&str>) -> String {
    let complaints = complaints(&Vec::from_iter(handoff.failures()), note).join("\n");
    let Some(previous) = handoff.payload.as_ref().filter(|_| !complaints.is_empty()) else { return String::new() };
    format!("You replied: {previous}\n{complaints}\nReply again, corrected. Where a tool is needed, call it.")
}
