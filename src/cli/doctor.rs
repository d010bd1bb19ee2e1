//! `doctor`: whether Baton is set up, and whether the models that are named work with it.

use futures_util::future::{Either, join, join_all, select};
use serde_json::{Value, json};

use super::{Exit, output, run};
use crate::base::{Error, Result, text, variable};
use crate::config::Config;
use crate::inspect::{Report, TextStyle};
use crate::mcp::{self, Server};
use crate::provider::Endpoint;
use crate::provider::trial::{Ability, Trial, trials};

struct Provider {
    name: &'static str,
    /// An error where it has no address.
    endpoint: Result<Endpoint>,
}

struct Checkup<'a> {
    providers: Vec<Provider>,
    /// Each with its number of tools.
    servers: Vec<(String, Result<usize>)>,
    models: Vec<(&'a String, Result<Vec<Trial>>)>,
}

pub fn check(models: &[String], as_json: bool) -> Result<Exit> {
    let provider = |name| Provider { name, endpoint: Endpoint::locate(&format!("{name}/NAME")) };
    let (providers, names) = (Endpoint::providers()?.map(provider).collect(), mcp::enabled()?);
    models.iter().try_for_each(|model| Endpoint::split(model).map(drop))?;
    let start = async |name: &String| (name.clone(), Server::connect(name).await.map(|server| server.tools.len()));
    // One at a time, since a local server holds few models at once.
    let try_models = async {
        let mut tried = Vec::new();
        for model in models {
            output::progress(&format!("calling {model}"));
            tried.push((model, trials(model).await));
        }
        tried
    };
    let work = Box::pin(join(join_all(names.iter().map(start)), try_models));
    let (servers, models) = run::until_interrupted(async |stop| match select(stop, work).await {
        Either::Left(_) => Err(Error::new("cancelled")),
        Either::Right((done, _)) => Ok(done),
    })?;
    let checkup = Checkup { providers, servers, models };
    match as_json {
        true => output::document(&checkup.document()?),
        false => output::result(&checkup.report()?.text()),
    }
    Ok(if checkup.is_healthy() { Exit::Done } else { Exit::Failed })
}

impl Provider {
    /// The variables that its requests need, each with whether it is set.
    fn keys(&self) -> Vec<(&str, bool)> {
        self.endpoint.iter().flat_map(Endpoint::variables).map(|name| (name, variable(name).is_some())).collect()
    }

    fn is_ready(&self) -> bool {
        self.endpoint.is_ok() && self.keys().iter().all(|(_, is_set)| *is_set)
    }
}

fn add_result<T>(report: &mut Report, what: &str, result: &Result<T>, good: impl FnOnce(&T) -> String) {
    match result {
        Ok(value) => report.plain(format!("  ✓ {what}{}", good(value))),
        Err(error) => report.plain(format!("  ✗ {what}: {}", error.message)),
    };
    for hint in result.as_ref().err().iter().flat_map(|error| &error.hint) {
        report.plain(format!("    {hint}"));
    }
}

fn outcome<T>(result: &Result<T>) -> Value {
    let error = result.as_ref().err();
    json!({"ok": error.is_none(), "error": error.map(|it| &it.message), "hint": error.map(|it| &it.hint)})
}

impl Checkup<'_> {
    fn is_healthy(&self) -> bool {
        let works = |tried: &Vec<Trial>| tried.iter().all(|trial| trial.result.is_ok());
        self.servers.iter().all(|(_, tools)| tools.is_ok())
            && self.models.iter().all(|(_, tried)| tried.as_ref().is_ok_and(works))
    }

    fn report(&self) -> Result<Report> {
        let (mut report, path) = (Report::default(), Config::path()?);
        let state = if path.exists() { "" } else { " (not there, so the defaults apply)" };
        report.heading("Config").plain(format!("  {}{state}", path.display())).gap().heading("Providers");
        let row = |provider: &Provider| {
            let keys = provider.keys().into_iter();
            let keys = keys.map(|(name, is_set)| format!("{name} is {}", if is_set { "set" } else { "not set" }));
            let keys = Some(text::join(keys, ", ")).filter(|it| !it.is_empty()).unwrap_or("needs no key".into());
            let cells = match &provider.endpoint {
                Ok(endpoint) => [keys, endpoint.origin()],
                Err(_) => ["has no address".into(), String::new()],
            };
            let name = format!("  {} {}", if provider.is_ready() { '✓' } else { '–' }, provider.name);
            [name].into_iter().chain(cells).map(|cell| (TextStyle::Plain, cell)).collect()
        };
        report.table(&Vec::from_iter(self.providers.iter().map(row)));
        report.gap().heading("Tool servers");
        if self.servers.is_empty() {
            report.plain(format!("  None. They go in {}", mcp::place()));
        }
        for (name, tools) in &self.servers {
            add_result(&mut report, name, tools, |tools| format!(": {}", text::count(*tools, "tool")));
        }
        for (model, tried) in &self.models {
            report.gap().heading(*model);
            if tried.is_err() {
                add_result(&mut report, "not called", tried, |_| String::new());
            }
            for Trial { ability, result, notes } in tried.iter().flatten() {
                let what = match ability {
                    Ability::Streaming => "a streamed reply",
                    Ability::Schema => "a reply that keeps to a schema",
                    Ability::Tools => "a tool call, and its result",
                };
                add_result(&mut report, what, result, |_| String::new());
                notes.iter().for_each(|note| _ = report.plain(format!("    note: {note}")));
            }
        }
        if self.models.is_empty() {
            report.gap().plain("No model was called. To try one: baton doctor PROVIDER/NAME");
        }
        Ok(report)
    }

    fn document(&self) -> Result<Value> {
        let provider = |it: &Provider| {
            let server = it.endpoint.as_ref().ok().map(Endpoint::origin);
            json!({"name": it.name, "server": server, "keys": Value::from_iter(it.keys()), "ready": it.is_ready()})
        };
        let with = |fields: Value, result: Value| crate::base::json::merged(&fields, result);
        let server = |(name, tools): &(String, Result<usize>)| {
            with(json!({"name": name, "tools": tools.as_ref().ok()}), outcome(tools))
        };
        let check = |it: &Trial| with(json!({"name": it.ability, "notes": it.notes}), outcome(&it.result));
        let model = |(name, tried): &(&String, Result<Vec<Trial>>)| {
            let first_failure =
                tried.as_ref().map_err(Error::clone).and_then(|all| all.iter().try_for_each(|it| it.result.clone()));
            with(
                json!({"name": name, "checks": Value::from_iter(tried.iter().flatten().map(check))}),
                outcome(&first_failure),
            )
        };
        let path = Config::path()?;
        Ok(json!({
            "ok": self.is_healthy(),
            "config": {"path": path.to_string_lossy(), "exists": path.exists()},
            "providers": Value::from_iter(self.providers.iter().map(provider)),
            "tool_servers": Value::from_iter(self.servers.iter().map(server)),
            "models": Value::from_iter(self.models.iter().map(model)),
        }))
    }
}
