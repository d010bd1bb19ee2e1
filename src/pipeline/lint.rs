//! Checks that every variable and field which a template or check reads will be there at run time.

use super::contracts::{Contracts, UNCHANGED};
use super::{Agent, Pipeline};
use crate::base::toml_tree::Node;
use crate::base::{Error, Result, text};
use crate::expr::{self, Kind};
use crate::handoff::{Contract, Fields, Format};

const VARIABLES: [&str; 7] = ["input", "received", "step", "visits", "handoff", "receivers", "errors"];
/// What a breakpoint or an expectation sees besides all that a check sees.
const OF_A_HANDOFF: [&str; 3] = ["raw", "verdict", "checks"];
const VERDICTS: [&str; 3] = ["pass", "warn", "fail"];
const HANDOFF_FIELDS: [&str; 4] = ["from", "parent_id", "inputs", "senders"];

/// What one template or check can see.
struct Sight<'a> {
    pipeline: &'a Pipeline,
    /// The contracts of the payloads that may be `received`, or `None` where a mistake elsewhere hides them.
    received: Option<Vec<&'a Contract>>,
    payload: Option<&'a Contract>,
}

pub fn variables(root: Node<'_>, pipeline: &Pipeline, contracts: &Contracts) {
    let node_of = |agent: &str| root.get("agents")?.get(agent);
    let sound = pipeline.agents.iter().all(|agent| {
        let given = |key: &str| node_of(&agent.name).and_then(|node| node.get(key));
        let routed = given("next").is_none_or(|next| agent.next.is_some() || next.as_str() == Some("end"));
        routed && given("contract").is_none_or(|name| name.as_str() == Some(&agent.contract.name))
    });
    let sent_to = |receivers: &[&str]| {
        let senders =
            pipeline.agents.iter().filter(|agent| agent.next.as_deref().is_some_and(|next| receivers.contains(&next)));
        (sound && !receivers.is_empty()).then(|| senders.map(|agent| &*agent.contract).collect())
    };
    for agent in &pipeline.agents {
        let sight = Sight { pipeline, received: sent_to(&[&agent.name]), payload: None };
        for template in ["system", "prompt"].iter().filter_map(|key| node_of(&agent.name)?.get(key)) {
            sight.check_code(template, Kind::Template);
            check_braces(template);
        }
    }
    for contract in contracts.values().flatten() {
        let users = pipeline.agents.iter().filter(|agent| agent.contract.name == contract.name);
        let users: Vec<&str> = users.map(|agent| agent.name.as_str()).collect();
        let sight = Sight { pipeline, received: sent_to(&users), payload: Some(contract) };
        let checks = root.get("contracts").and_then(|all| all.get(&contract.name)?.get("checks"));
        for check in checks.map(|checks| checks.items()).unwrap_or_default() {
            for expression in ["test", "from"].iter().filter_map(|key| check.get(key)) {
                sight.check_code(expression, Kind::Expression);
            }
            if let Some(field) = check.get("field") {
                let path = field.as_str().unwrap_or_default();
                sight.check_path(field, &format!("payload.{path}"));
                if check.get("use").and_then(|name| name.as_str()) == Some(UNCHANGED) && check.get("from").is_none() {
                    sight.check_path(field, &format!("received.{path}"));
                }
            }
        }
    }
}

impl Pipeline {
    /// Checks an expression about the handoffs of some agents, and gives the paths that it reads.
    pub fn check_condition(&self, source: &str, about: impl Fn(&Agent) -> bool) -> Result<Vec<String>> {
        let paths = expr::variables(source, Kind::Expression).map_err(|fault| fault.error)?;
        let compared = source
            .split("verdict")
            .skip(1)
            .filter_map(|rest| rest.trim_start().strip_prefix(['=', '!'])?.strip_prefix('='));
        let mut words =
            compared.filter_map(|rest| rest.trim_start().strip_prefix(['\'', '"'])?.split(['\'', '"']).next());
        if let Some(word) = words.find(|word| paths.iter().any(|path| path == "verdict") && !VERDICTS.contains(word)) {
            return Err(Error::new(format!("a verdict is never `{word}`")).hint(text::suggest(word, VERDICTS)));
        }
        let senders = self.agents.iter().filter(|agent| about(agent));
        let mut contracts: Vec<&Contract> = senders.map(|agent| &*agent.contract).collect();
        // The fault that is reported is the first contract's, and plain text has the least to say.
        contracts.sort_by_key(|contract| contract.format == Format::Text);
        for path in &paths {
            let keys: Vec<String> = path.split('.').map(String::from).collect();
            let fault = |contract: &&Contract| match &keys[..] {
                [variable, name, ..] if variable == "checks" => {
                    let names: Vec<&str> = contract.check_names().collect();
                    let error =
                        Error::new(format!("there is no check `{name}`")).hint(text::suggest(name, names.clone()));
                    (!names.contains(&name.as_str())).then_some(error)
                }
                [variable, ..] if OF_A_HANDOFF.contains(&variable.as_str()) => None,
                _ => Sight { pipeline: self, received: None, payload: Some(contract) }
                    .fault(&keys)
                    .map(|(_, error)| error),
            };
            if let Some(error) =
                contracts.iter().map(fault).collect::<Option<Vec<_>>>().and_then(|all| all.into_iter().next())
            {
                return Err(error);
            }
        }
        Ok(paths)
    }
}

/// `{input.topic}` is valid Jinja, and reaches the model as it stands.
fn check_braces(template: Node<'_>) {
    let source = template.as_str().unwrap_or_default();
    for (at, _) in source.match_indices('{').filter(|(at, _)| !source[..*at].ends_with('{')) {
        let rest = source[at + 1..].trim_start_matches(' ');
        let (path, after) =
            rest.split_at(rest.find(|c: char| !c.is_alphanumeric() && c != '_' && c != '.').unwrap_or(rest.len()));
        if ["input.", "received."].iter().any(|variable| path.starts_with(variable))
            && after.trim_start().starts_with('}')
        {
            let error =
                Error::new(format!("`{{{path}}}` would be sent as it stands")).hint(format!("Write {{{{ {path} }}}}."));
            template.report_on_line(text::line_of(source, at), error);
        }
    }
}

impl Sight<'_> {
    fn check_code(&self, node: Node<'_>, kind: Kind) {
        match expr::variables(node.as_str().unwrap_or_default(), kind) {
            Ok(paths) => paths.iter().for_each(|path| self.check_path(node, path)),
            Err(fault) if node.as_str().is_some() => node.report_on_line(fault.line, fault.error),
            Err(_) => {}
        }
    }

    fn check_path(&self, node: Node<'_>, path: &str) {
        let keys: Vec<String> = path.split('.').map(String::from).collect();
        if let Some((word, error)) = self.fault(&keys) {
            node.report_near(word, error);
        }
    }

    /// The first word of a path that names nothing, and what to say about it.
    fn fault<'k>(&self, path: &'k [String]) -> Option<(&'k str, Error)> {
        let (variable, fields) = path.split_first()?;
        let among = |what: &str, valid: Vec<&str>| {
            let name = fields.first().filter(|name| !valid.contains(&name.as_str()))?;
            Some((
                name.as_str(),
                Error::new(format!("unknown {what} `{variable}.{name}`")).hint(text::suggest(name, valid)),
            ))
        };
        match (variable.as_str(), self.payload) {
            ("input", _) if self.pipeline.input.is_empty() => among("input", Vec::new())
                .map(|(name, error)| (name, error.hint("Declare it under [input], with a default."))),
            ("input", _) => among("input", self.pipeline.input.keys().map(String::as_str).collect()),
            ("visits", _) => among("agent in", self.pipeline.agents.iter().map(|agent| agent.name.as_str()).collect()),
            ("handoff", _) => among("variable", HANDOFF_FIELDS.to_vec()),
            ("payload", Some(contract)) => lacking(contract, fields),
            ("payload", None) => {
                let hint = "Only checks see it. The payload that this agent was handed is `received`.";
                Some((variable, Error::new("unknown variable `payload` in a prompt").hint(hint)))
            }
            ("received", _) => {
                let senders = self.received.as_ref().filter(|_| !fields.is_empty())?;
                if senders.is_empty() {
                    let hint = "Name it in another agent's `next`, or read `input`.";
                    return Some((
                        variable,
                        Error::new("no agent sends to this one, so `received` has no fields").hint(hint),
                    ));
                }
                senders.iter().map(|contract| lacking(contract, fields)).collect::<Option<Vec<_>>>()?.pop()
            }
            (name, _) if VARIABLES.contains(&name) => None,
            (name, payload) => {
                let has_it = |contract: &&Contract| matches!(contract.schema.fields(&[]), Fields::Only(fields) if fields.contains(&name));
                let owners = [
                    ("payload", payload.iter().any(has_it)),
                    ("input", self.pipeline.input.contains_key(name)),
                    ("received", self.received.iter().flatten().any(has_it)),
                ];
                let hint = match owners.into_iter().find(|(_, has_it)| *has_it) {
                    Some((owner, _)) => format!("Did you mean `{owner}.{name}`?"),
                    None if name == "len" => "Write `VALUE | length`.".into(),
                    None => {
                        text::suggest(name, VARIABLES.into_iter().chain(["tokens"]).chain(payload.map(|_| "payload")))
                    }
                };
                Some((variable, Error::new(format!("unknown variable `{name}`")).hint(hint)))
            }
        }
    }
}

fn lacking<'k>(contract: &Contract, path: &'k [String]) -> Option<(&'k str, Error)> {
    path.iter().enumerate().find_map(|(depth, name)| match contract.schema.fields(&path[..depth]) {
        Fields::Only(valid) if !valid.contains(&name.as_str()) => {
            let owner = match contract.name.as_str() {
                "" => "the payload of an agent with no contract".into(),
                name => format!("the schema of contract `{name}`"),
            };
            let error = Error::new(format!("{owner} has no field `{}`", path[..=depth].join(".")));
            Some((name.as_str(), error.hint(text::suggest(name, valid))))
        }
        _ => None,
    })
}
