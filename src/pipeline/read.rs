//! Reads the top level of a pipeline file.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::json;

use super::read_agent::Reader;
use super::read_values::model;
use super::source::Files;
use super::{Agent, Budget, Origin, Pipeline, Route, Source, builtin, contracts, helpers, lint};
use crate::base::toml_tree::Tree;
use crate::base::{Money, Result, files};
use crate::expr::{self, Expression};
use crate::handoff::Contract;

const DEFAULT_STEPS: u32 = 25;
const DEFAULT_PARALLEL: u32 = 4;

impl Pipeline {
    pub fn load(origin: &Origin) -> Result<Self> {
        Self::load_noting(origin, &|_| ())
    }

    /// `note` is told of each file that the pipeline names, also where that is missing or has a mistake.
    pub fn load_noting(origin: &Origin, note: &dyn Fn(&str)) -> Result<Self> {
        let text = match origin {
            Origin::Path(path) => files::read_text(path, files::TYPED_LIMIT)?,
            Origin::Builtin(name) => builtin::find(name)?.text.to_owned(),
        };
        let mut pipeline = read(origin, &text, &|name| {
            note(name);
            origin.read_beside(name)
        })?;
        if let Origin::Path(path) = &mut pipeline.source.origin {
            *path = files::absolute(files::folder_of(path)).join(path.file_name().unwrap_or_default());
        }
        Ok(pipeline)
    }

    /// Builds the pipeline from a stored copy, without touching the disk.
    pub fn restore(source: &Source) -> Result<Self> {
        read(&source.origin, &source.text, &|name| source.stored(name))
    }
}

fn read(origin: &Origin, text: &str, read_file: &dyn Fn(&str) -> Result<String>) -> Result<Pipeline> {
    let label = origin.label();
    let tree = Tree::parse(&label, text)?;
    let root = tree.root();
    root.allow(&[
        "name",
        "description",
        "start",
        "model",
        "recording",
        "input",
        "memory",
        "output",
        "limits",
        "agents",
        "contracts",
    ]);

    let mut files = Files { origin, read: read_file, kept: BTreeMap::new() };
    let contracts = contracts::read(root, &mut files);
    let nodes = root.table("agents");
    if nodes.is_empty() {
        root.report_with_hint("there are no agents", "Add an [agents.NAME] table, or start from `baton new NAME`.");
    }
    let names: Vec<&str> = nodes.iter().map(|node| node.key).collect();
    let reader = Reader {
        names: &names,
        contracts: &contracts,
        plain_text: Arc::new(Contract::text()?),
        any_json: Arc::new(Contract::json(json!({}))?),
        shared_model: root.get("model").and_then(model),
        sound: Cell::new(true),
    };
    let agents: Vec<Agent> = nodes.iter().map(|&node| reader.agent(node, &mut files)).collect();
    let start = root.get("start").and_then(|start| reader.route(start, &[]));
    let start = start.unwrap_or_else(|| Route::To(names.first().copied().unwrap_or_default().to_owned()));
    let summary_models: Vec<Option<&str>> =
        nodes.iter().map(|node| node.get("summary_model").and_then(model)).collect();

    let limits = root.get("limits");
    limits
        .iter()
        .for_each(|limits| limits.allow(&["steps", "tokens", "usd", "parallel", "done", "decider", "stop_on_repeat"]));
    let limit = |key: &str| limits?.get(key);
    let once_each = agents.iter().fold(0_u32, |sum, agent| sum.saturating_add(agent.retries).saturating_add(1));
    let values = |key: &str| root.table(key).iter().map(|entry| (entry.key.to_owned(), entry.json())).collect();
    let uses_the_time = files.kept.values().map(String::as_str).chain([text]).any(expr::may_use_now);
    let pipeline = Pipeline {
        name: root.text("name").map_or_else(|| origin.stem(), String::from),
        description: root.text("description").map(String::from),
        recording: root.text("recording").map(String::from),
        input: values("input"),
        memory: values("memory"),
        output: root.text("output").map(Expression::new),
        steps: limit("steps").and_then(|steps| steps.whole(1)).unwrap_or(DEFAULT_STEPS.max(once_each)),
        budget: Budget {
            tokens: limit("tokens").and_then(|tokens| tokens.whole(1)).map(u64::from),
            usd: limit("usd").and_then(|usd| Money::from_dollars(usd.amount()?)),
        },
        parallel: limit("parallel").and_then(|most| most.whole(1)).unwrap_or(DEFAULT_PARALLEL) as usize,
        done: limit("done").and_then(|done| done.string()).map(Expression::new),
        decider: limit("decider").and_then(|name| reader.stand_in(name)),
        stop_on_repeat: limit("stop_on_repeat").and_then(|flag| flag.boolean()).unwrap_or(true),
        helpers: helpers::helpers(&agents, &start, &summary_models, reader.shared_model)?,
        places: agents.iter().enumerate().map(|(place, agent)| (agent.name.clone(), place)).collect(),
        uses_the_time,
        start,
        agents,
        source: Source { origin: origin.clone(), text: text.to_owned(), files: files.kept },
    };
    lint::check(root, &pipeline, &contracts, reader.sound.get());
    tree.finish()?;
    Ok(pipeline)
}
