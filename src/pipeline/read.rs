//! Reads the top level of a pipeline file and its agents.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::contracts::{self, Contracts};
use super::schemas::Files;
use super::{Agent, Budget, Origin, Pipeline, Source, lint};
use crate::base::toml_tree::{Node, Tree};
use crate::base::{Error, Money, Result, text};
use crate::handoff::Contract;

const DEFAULT_STEPS: u32 = 25;
/// A local model may load for minutes before its first byte.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);
const END: &str = "end";
/// Words that routes use.
const RESERVED: [&str; 3] = [END, "human", "sender"];

pub fn pipeline(origin: &Origin, text: &str, read_file: &dyn Fn(&str) -> Result<String>) -> Result<Pipeline> {
    let label = origin.label();
    let tree = Tree::parse(&label, text)?;
    let root = tree.root();
    root.allow(&["name", "description", "start", "model", "recording", "input", "limits", "agents", "contracts"]);

    let mut files = Files { origin, read: read_file, kept: BTreeMap::new() };
    let contracts = contracts::read(root.get("contracts"), &mut files);
    let nodes = root.get("agents").map(|agents| agents.entries()).unwrap_or_default();
    if nodes.is_empty() {
        root.report(
            Error::new("there are no agents").hint("Add an [agents.NAME] table, or start from `baton new NAME`."),
        );
    }
    let names: Vec<&str> = nodes.iter().map(|node| node.key).collect();
    let (shared_model, plain_text) = (root.get("model").and_then(model), contracts::plain_text()?);
    let agents: Vec<Agent> =
        nodes.iter().map(|&node| agent(node, &names, &contracts, &plain_text, shared_model)).collect();

    let limits = root.get("limits").inspect(|limits| limits.allow(&["steps", "tokens", "usd"]));
    let once_each = agents.iter().fold(0_u32, |sum, agent| sum.saturating_add(agent.retries).saturating_add(1));
    let start = root.get("start").and_then(|start| start.one_of("agent", names.clone()));
    let input = root.get("input").map(|input| input.entries()).unwrap_or_default();
    let pipeline = Pipeline {
        name: root.text("name").map_or_else(|| origin.stem(), String::from),
        description: root.text("description").map(String::from),
        start: start.or(names.first().copied()).unwrap_or_default().to_owned(),
        recording: root.text("recording").map(String::from),
        input: input.iter().map(|entry| (entry.key.to_owned(), entry.json())).collect(),
        steps: limits.and_then(|limits| limits.get("steps")?.whole(1)).unwrap_or(DEFAULT_STEPS.max(once_each)),
        budget: Budget {
            tokens: limits.and_then(|limits| limits.get("tokens")?.whole(1)).map(u64::from),
            usd: limits.and_then(|limits| Money::from_dollars(limits.get("usd")?.amount()?)),
        },
        agents,
        source: Source { origin: origin.clone(), text: text.to_owned(), files: files.kept },
    };
    lint::variables(root, &pipeline, &contracts);
    tree.finish()?;
    Ok(pipeline)
}

fn agent(
    node: Node<'_>,
    names: &[&str],
    contracts: &Contracts,
    plain_text: &Arc<Contract>,
    shared_model: Option<&str>,
) -> Agent {
    let of_the_call = ["model", "fallback", "temperature", "max_tokens", "timeout"];
    node.allow(&[&["description", "system", "prompt", "contract", "retries", "next"][..], &of_the_call].concat());
    let fallback =
        node.get("fallback").map(|models| if models.as_str().is_some() { vec![models] } else { models.items() });
    if RESERVED.contains(&node.key) || node.key.is_empty() || node.key.contains(text::is_hidden) {
        let hint = format!("Use visible text other than {}.", RESERVED.join(", "));
        node.report(Error::new(format!("`{}` cannot be an agent's name", node.key)).hint(hint));
    }
    let contract = node.get("contract").and_then(|name| name.one_of("contract", contracts.keys().map(String::as_str)));
    let next = node.get("next").and_then(|next| next.one_of("agent", names.iter().copied().chain([END])));
    Agent {
        name: node.key.to_owned(),
        description: node.text("description").map(String::from),
        model: node.get("model").and_then(model).or(shared_model).map(String::from),
        fallback: fallback.into_iter().flatten().filter_map(model).map(String::from).collect(),
        temperature: node.get("temperature").and_then(|temperature| temperature.amount()),
        max_tokens: node.get("max_tokens").and_then(|cap| cap.whole(1)),
        timeout: node.get("timeout").and_then(timeout).unwrap_or(DEFAULT_TIMEOUT),
        system: node.text("system").map(String::from),
        prompt: node.text("prompt").map(String::from),
        contract: contract.and_then(|name| contracts.get(name)?.as_ref()).unwrap_or(plain_text).clone(),
        retries: node.get("retries").and_then(|retries| retries.whole(0)).unwrap_or(1),
        definition: node.json(),
        next: next.filter(|&next| next != END).map(String::from),
    }
}

fn timeout(node: Node<'_>) -> Option<Duration> {
    let seconds = node.amount()?;
    if !(0.001..=86_400.0).contains(&seconds) {
        node.report(Error::new("`timeout` is in seconds, above 0 and at most a day"));
    }
    Duration::try_from_secs_f64(seconds).ok()
}

fn model(node: Node<'_>) -> Option<&str> {
    let name = node.string()?;
    if !name.split_once('/').is_some_and(|(provider, model)| !provider.is_empty() && !model.is_empty()) {
        node.report(
            Error::new(format!("`{name}` is not a model")).hint("Write provider/name, such as ollama/llama3.2."),
        );
    }
    Some(name)
}
