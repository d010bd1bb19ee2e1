//! What one template or expression can see, so that a name which will not be there is found before a run.

use std::collections::HashSet;

use super::route::SENDER;
use super::{Agent, Pipeline, Route, Template};
use crate::base::toml_tree::Node;
use crate::base::{Error, Result, text};
use crate::expr::{self, Expression, Kind};
use crate::handoff::{Check, Contract, Fields, Format};

const VARIABLES: [&str; 8] = ["input", "received", "memory", "step", "visits", "handoff", "receivers", "errors"];
/// What a breakpoint or an expectation sees besides all that a check sees.
const OF_A_HANDOFF: [&str; 3] = ["raw", "verdict", "checks"];
const VERDICTS: [&str; 3] = ["pass", "warn", "fail"];
const HANDOFF_FIELDS: [&str; 4] = ["from", "parent_id", "inputs", "senders"];

/// A payload's contract, and the fields that are filled in beside it.
type Shape<'a> = (&'a Contract, &'a [(String, Expression)]);

#[derive(Clone)]
enum Received<'a> {
    Unknown,
    /// One of these.
    Payload(Vec<Shape<'a>>),
    List,
}

#[derive(Clone)]
pub struct VisibleFields<'a> {
    pub pipeline: &'a Pipeline,
    received: Received<'a>,
    payload: Option<Shape<'a>>,
    /// The agents that must all be allowed to read a memory key.
    readers: Vec<&'a Agent>,
    /// The variables that there are, where they are not the usual ones.
    only: Option<&'static [&'static str]>,
    extra: Vec<&'static str>,
}

impl<'a> VisibleFields<'a> {
    pub fn of(pipeline: &'a Pipeline) -> Self {
        Self {
            pipeline,
            received: Received::Unknown,
            payload: None,
            readers: Vec::new(),
            only: None,
            extra: Vec::new(),
        }
    }

    /// One for each agent. `sound` says whether it is known who sends what.
    pub fn of_agents(pipeline: &'a Pipeline, sound: bool) -> impl Iterator<Item = (&'a Agent, Self)> {
        let routes = pipeline.agents.iter().map(|agent| &agent.next).chain([&pipeline.start]);
        let stand_ins =
            pipeline.agents.iter().flat_map(|agent| [&agent.on_fail, &agent.on_limit, &pipeline.decider]).flatten();
        // These get something else than a sender's payload, or any agent's.
        let others: HashSet<&str> =
            routes.flat_map(Route::indirect_names).chain(stand_ins.map(String::as_str)).collect();
        let senders = pipeline.senders();
        pipeline.agents.iter().map(move |agent| {
            let senders = senders.get(agent.name.as_str()).into_iter().flatten();
            let received = match agent.join {
                true => Received::List,
                false if !sound || others.contains(agent.name.as_str()) || others.contains(SENDER) => Received::Unknown,
                false => Received::Payload(senders.map(|sender| (&*sender.contract, &sender.fill[..])).collect()),
            };
            (agent, Self { received, readers: vec![agent], ..Self::of(pipeline) })
        })
    }

    /// For a check that several agents share: a field of `received` that any of them gets, and memory that all may
    /// read.
    pub fn of_all(sights: &[&Self]) -> Option<Self> {
        let shapes = sights
            .iter()
            .map(|visible| if let Received::Payload(shapes) = &visible.received { Some(shapes.clone()) } else { None });
        let received =
            shapes.collect::<Option<Vec<_>>>().map_or(Received::Unknown, |shapes| Received::Payload(shapes.concat()));
        Some(Self {
            received,
            readers: sights.iter().flat_map(|visible| visible.readers.clone()).collect(),
            ..(*sights.first()?).clone()
        })
    }

    pub fn limited_to(self, variables: &'static [&'static str]) -> Self {
        Self { only: Some(variables), ..self }
    }

    pub fn and(&self, variable: &'static str) -> Self {
        Self { extra: [&self.extra[..], &[variable]].concat(), ..self.clone() }
    }

    pub fn judging(self, contract: &'a Contract, fill: &'a [(String, Expression)]) -> Self {
        Self { payload: Some((contract, fill)), ..self }
    }

    pub fn check_code(&self, node: Node<'_>, kind: Kind) {
        match expr::variables(node.as_str().unwrap_or_default(), kind) {
            Ok(paths) => paths.iter().for_each(|path| self.check_path(node, path)),
            Err(fault) if node.as_str().is_some() => node.report_on_line(fault.line, fault.error),
            Err(_) => {}
        }
    }

    /// A mistake is reported in the file that has it.
    pub fn check_template(&self, node: Node<'_>, template: &Template) {
        let faults =
            template.parts.iter().filter_map(|it| Some((it, expr::variables(&it.alone(), Kind::Template).err()?)));
        if faults.map(|(part, fault)| part.report(node, fault.line, fault.error)).count() > 0 {
            return;
        }
        let paths = expr::variables(&template.text, Kind::Template).map_err(|fault| node.report(fault.error));
        for path in paths.unwrap_or_default() {
            let keys: Vec<String> = path.split('.').map(String::from).collect();
            let Some((word, error)) = self.fault(&keys) else { continue };
            match template.find(&path).or_else(|| template.find(word)).filter(|(part, _)| part.file.is_some()) {
                Some((part, line)) => part.report(node, line, error),
                None => node.report_near(word, error),
            }
        }
    }

    pub fn check_path(&self, node: Node<'_>, path: &str) {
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
            fault_at(name, format!("unknown {what} `{variable}.{name}`"), text::suggest(name, valid))
        };
        let whole = |cause: &str, hint: &str| fault_at(variable, cause, hint);
        match (variable.as_str(), self.payload) {
            (name, _) if self.extra.contains(&name) => None,
            (name, _) if let Some(only) = self.only.filter(|only| !only.contains(&name)) => whole(
                &format!("unknown variable `{name}` here"),
                &text::suggest(name, only.iter().chain(&self.extra).copied()),
            ),
            ("input", _) if self.pipeline.input.is_empty() => among("input", Vec::new())
                .map(|(name, error)| (name, error.hint("Declare it under [input], with a default."))),
            ("input", _) => among("input", self.pipeline.input.keys().map(String::as_str).collect()),
            ("visits", _) => among("agent in", self.pipeline.agents.iter().map(|agent| agent.name.as_str()).collect()),
            ("handoff", payload) => {
                among("variable", HANDOFF_FIELDS.into_iter().chain(payload.map(|_| "id")).collect())
            }
            ("memory", _) => {
                let (key, known) = (fields.first()?, self.pipeline.memory_keys());
                match self.readers.iter().find(|reader| !reader.reads.contains(key)).filter(|_| known.contains(key)) {
                    Some(reader) => {
                        let cause = format!("{} may not read the memory key `{key}`", reader.name);
                        fault_at(key, cause, "Add it to that agent's `reads`.")
                    }
                    None => among("memory key", known.iter().map(String::as_str).collect()),
                }
            }
            (_, None) if self.only.is_some() => None,
            ("payload", Some(shape)) => lacking(shape, fields),
            ("tools", Some(_)) => None,
            ("payload", None) => whole(
                "unknown variable `payload` in a prompt",
                "Only checks see it. The payload that this agent was handed is `received`.",
            ),
            ("received", _) => match &self.received {
                _ if fields.is_empty() => None,
                Received::Unknown => None,
                Received::List => whole(
                    "a join receives a list, so `received` has no fields",
                    "Loop over it, or take `received | first`.",
                ),
                Received::Payload(shapes) if shapes.is_empty() => whole(
                    "no agent sends to this one, so `received` has no fields",
                    "Name it in another agent's `next`, or read `input`.",
                ),
                Received::Payload(shapes) => {
                    shapes.iter().map(|shape| lacking(*shape, fields)).collect::<Option<Vec<_>>>()?.pop()
                }
            },
            (name, _) if VARIABLES.contains(&name) => None,
            (name, _) => whole(&format!("unknown variable `{name}`"), &self.instead_of(name)),
        }
    }

    fn instead_of(&self, name: &str) -> String {
        let has_it = |shape: &Shape<'_>| matches!(shape.0.schema.fields(&[]), Fields::Only(own) if own.contains(&name));
        let owners = [
            ("payload", self.payload.iter().any(has_it)),
            ("input", self.pipeline.input.contains_key(name)),
            ("received", matches!(&self.received, Received::Payload(shapes) if shapes.iter().any(has_it))),
            ("memory", self.pipeline.memory_keys().iter().any(|key| key == name)),
        ];
        match owners.into_iter().find(|(_, has_it)| *has_it) {
            Some((owner, _)) => format!("Did you mean `{owner}.{name}`?"),
            None if name == "len" => "Write `VALUE | length`.".into(),
            None => text::suggest(
                name,
                VARIABLES
                    .into_iter()
                    .chain(["tokens", "now"])
                    .chain(self.extra.iter().copied())
                    .chain(self.payload.map(|_| "payload")),
            ),
        }
    }
}

fn fault_at(word: &str, cause: impl Into<String>, hint: impl Into<String>) -> Option<(&str, Error)> {
    Some((word, Error::new(cause).hint(hint)))
}

fn lacking<'k>((contract, fill): Shape<'_>, path: &'k [String]) -> Option<(&'k str, Error)> {
    if fill.iter().any(|(field, _)| Some(field) == path.first()) {
        return None;
    }
    path.iter().enumerate().find_map(|(depth, name)| match contract.schema.fields(&path[..depth]) {
        Fields::Only(valid) if !valid.contains(&name.as_str()) => {
            let owner = match contract.name.as_str() {
                "" => "the payload of an agent with no contract".into(),
                name => format!("the schema of contract `{name}`"),
            };
            fault_at(name, format!("{owner} has no field `{}`", path[..=depth].join(".")), text::suggest(name, valid))
        }
        _ => None,
    })
}

impl Pipeline {
    /// Checks a breakpoint or an expectation about the handoffs of some agents. It may also use the names in `more`.
    pub fn check_condition(&self, source: &str, about: impl Fn(&Agent) -> bool, more: &[&'static str]) -> Result<()> {
        let compared = source
            .split("verdict")
            .skip(1)
            .filter_map(|rest| rest.trim_start().strip_prefix(['=', '!'])?.strip_prefix('='));
        let mut words =
            compared.filter_map(|rest| rest.trim_start().strip_prefix(['\'', '"'])?.split(['\'', '"']).next());
        let reads_it = Expression::new(source).reads.iter().any(|path| path == "verdict");
        match words.find(|word| reads_it && !VERDICTS.contains(word)) {
            Some(word) => Err(Error::new(format!("a verdict is never `{word}`")).hint(text::suggest(word, VERDICTS))),
            None => self.check_reads(source, about, &[&OF_A_HANDOFF, more].concat()),
        }
    }

    /// Refuses a name that a check of none of these agents could read.
    pub(super) fn check_reads(
        &self,
        source: &str,
        about: impl Fn(&Agent) -> bool,
        extra: &[&'static str],
    ) -> Result<()> {
        let mut agents: Vec<&Agent> = self.agents.iter().filter(|agent| about(agent)).collect();
        // The fault that is reported is the first agent's, and plain text has the least to say.
        agents.sort_by_key(|agent| agent.contract.format == Format::Text);
        for path in expr::variables(source, Kind::Expression).map_err(|fault| fault.error)? {
            let keys: Vec<String> = path.split('.').map(String::from).collect();
            let fault = |agent: &&Agent| match &keys[..] {
                [variable, name, ..] if variable == "checks" && !extra.is_empty() => {
                    let names: Vec<&str> = agent.contract.check_names().chain(Check::OCCASIONAL).collect();
                    let error =
                        Error::new(format!("there is no check `{name}`")).hint(text::suggest(name, names.clone()));
                    (!names.contains(&name.as_str())).then_some(error)
                }
                _ => {
                    let visible =
                        VisibleFields { readers: vec![agent], extra: extra.to_vec(), ..VisibleFields::of(self) };
                    visible.judging(&agent.contract, &agent.fill).fault(&keys).map(|(_, error)| error)
                }
            };
            if let Some(error) =
                agents.iter().map(fault).collect::<Option<Vec<_>>>().and_then(|all| all.into_iter().next())
            {
                return Err(error);
            }
        }
        Ok(())
    }
}
