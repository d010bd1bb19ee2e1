//! The models and tool servers that going on with a run may use. A session only names them: where they are, and
//! their keys, come from the config of whoever goes on.

use std::collections::BTreeSet;

use super::caller::{callers_for, models_for};
use crate::base::Error;
use crate::inspect::{Report, TextStyle};
use crate::mcp::{Settings, Transport};
use crate::pipeline::Pipeline;
use crate::provider::Endpoint;
use crate::session::{HandoffId, Run};

#[derive(Clone, Default)]
pub struct Needs {
    /// `openai/gpt-5 at https://api.openai.com`
    models: BTreeSet<String>,
    servers: BTreeSet<String>,
    /// What this user's config lacks.
    faults: BTreeSet<String>,
}

impl Needs {
    /// With what follows `approved`, although that is still held.
    pub fn of(run: &Run, pipeline: &Pipeline, approved: &[HandoffId]) -> Self {
        let (mut needs, replies) = (Self::default(), run.replies());
        let free = || run.open_handoffs().filter(|(it, at)| at.waiting().is_none() || approved.contains(&it.id));
        // A judge may yet reject one, and its sender is then asked again.
        let unjudged = free().filter(|(it, _)| it.pending().next().is_some()).map(|(it, _)| it.slot.agent.as_str());
        for agent in pipeline.reach(run.agents_after(free()).chain(unjudged)) {
            for caller in callers_for(pipeline, agent) {
                let models = models_for(replies, caller).map_err(|error| needs.add_fault(&error));
                models.into_iter().flatten().for_each(|model| needs.add_model(model));
            }
            agent.tools.listed.iter().filter(|_| !replies.is_recording()).for_each(|it| needs.add_server(it.parts().0));
        }
        needs
    }

    fn add_fault(&mut self, error: &Error) {
        self.faults.insert(error.to_string());
    }

    fn add_model(&mut self, model: &str) {
        match Endpoint::resolve(model) {
            Ok(endpoint) => _ = self.models.insert(format!("{model} at {}", endpoint.origin())),
            Err(error) => self.add_fault(&error),
        }
    }

    /// Its arguments may hold a key.
    fn add_server(&mut self, name: &str) {
        match Settings::of(name).map(|settings| settings.transport) {
            Ok(Transport::Stdio { command, .. }) => _ = self.servers.insert(format!("{name}, which runs {command}")),
            Ok(Transport::Http { url, .. }) => {
                self.servers.insert(format!("{name} at {}", url.origin().ascii_serialization()));
            }
            Err(error) => self.add_fault(&error),
        }
    }

    pub fn add(&mut self, other: Self) {
        self.models.extend(other.models);
        self.servers.extend(other.servers);
        self.faults.extend(other.faults);
    }

    pub fn covers(&self, other: &Self) -> bool {
        self.models.is_superset(&other.models) && self.servers.is_superset(&other.servers)
    }

    pub fn is_met(&self) -> bool {
        self.faults.is_empty()
    }

    pub fn report(&self) -> Report {
        let mut report = Report::default();
        for (kind, names) in [("Model", &self.models), ("Tool server", &self.servers)] {
            names.iter().for_each(|name| _ = report.muted(format!("{kind}: ")).add(TextStyle::Plain, name));
        }
        self.faults.iter().for_each(|fault| _ = report.line(TextStyle::Bad, format!("✗ {fault}")));
        if report.0.is_empty() {
            report.plain("No model is called, and no tool server is started.");
        }
        report
    }
}
