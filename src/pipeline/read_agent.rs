//! Reads one agent of a pipeline file.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

use super::contracts::Contracts;
use super::read_values::{expressions, model, required, timeout};
use super::route::{END, HUMAN, SENDER};
use super::source::Files;
use super::{Agent, Arguments, Context, Kind, MemoryWrite, Mode, Route, Template, Tools};
use crate::base::toml_tree::Node;
use crate::base::{Error, json, text};
use crate::expr::Expression;
use crate::handoff::Contract;
use crate::protocol::Effort;

/// A local model may load for minutes before its first byte.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);
/// Words that routes use.
const RESERVED: [&str; 3] = [END, HUMAN, SENDER];
const OF_A_MODEL: [&str; 20] = [
    "tools",
    "max_tool_calls",
    "receipt",
    "system",
    "system_file",
    "prompt",
    "prompt_file",
    "retries",
    "model",
    "fallback",
    "temperature",
    "effort",
    "max_tokens",
    "timeout",
    "cache",
    "remember",
    "context",
    "context_tokens",
    "overflow",
    "summary_model",
];
const OF_ANY_AGENT: [&str; 15] = [
    "tool",
    "arguments",
    "description",
    "contract",
    "next",
    "emit",
    "fill",
    "join",
    "accepts",
    "on_fail",
    "max_visits",
    "on_limit",
    "reads",
    "writes",
    "appends",
];
const MODES: [(&str, Mode); 4] = [
    ("payload", Mode::Payload),
    ("transcript", Mode::Transcript),
    ("summary", Mode::Summary),
    ("pointer", Mode::Pointer),
];
/// Less leaves no room beside the words that mark a cut.
const SMALLEST_BUDGET: u32 = 20;

/// What the agents of one file share.
pub struct Reader<'a> {
    pub names: &'a [&'a str],
    pub contracts: &'a Contracts,
    pub plain_text: Arc<Contract>,
    pub any_json: Arc<Contract>,
    pub shared_model: Option<&'a str>,
    /// Whether every route and contract could be read, so that it is known who sends what.
    pub sound: Cell<bool>,
}

impl Reader<'_> {
    fn known<T>(&self, found: Option<T>) -> Option<T> {
        self.sound.set(self.sound.get() && found.is_some());
        found
    }

    pub fn route(&self, node: Node<'_>, words: &[&str]) -> Option<Route> {
        self.known(Route::read(node, &[self.names, words].concat()))
    }

    /// An agent or `human`.
    pub fn stand_in(&self, node: Node<'_>) -> Option<String> {
        self.known(node.one_of("agent", self.names.iter().copied().chain([HUMAN]))).map(String::from)
    }

    fn contract(&self, node: Node<'_>) -> Option<Arc<Contract>> {
        let name = node.one_of("contract", self.contracts.keys().map(String::as_str));
        self.known(name.and_then(|name| self.contracts.get(name)?.clone()))
    }

    pub fn agent(&self, node: Node<'_>, files: &mut Files<'_>) -> Agent {
        node.allow(&[&OF_ANY_AGENT[..], &OF_A_MODEL].concat());
        if RESERVED.contains(&node.key) || node.key.is_empty() || node.key.contains(text::is_hidden) {
            let hint = format!("Use visible text other than {}.", RESERVED.join(", "));
            node.report_with_hint(format!("`{}` cannot be an agent's name", node.key), hint);
        }
        let kind = kind(node);
        let list = |key: &str| node.get(key).map(|list| list.one_or_more()).unwrap_or_default();
        let implied = if matches!(kind, Kind::Emit(_)) { &self.any_json } else { &self.plain_text };
        let reads: Vec<String> = list("reads").iter().filter_map(Node::string).map(String::from).collect();
        let writes = |key, append| node.table(key).into_iter().filter_map(move |entry| writing(entry, append));
        let own_model = node.get("model").and_then(model);
        let [system, prompt] = ["system", "prompt"].map(|key| Template::read(node, key, files));
        let mut definition = node.json();
        let texts = [&system, &prompt].map(|template| template.as_ref().map(|it| it.text.as_str()));
        json::extend(&mut definition, serde_json::json!({"texts": texts}));
        Agent {
            name: node.key.to_owned(),
            description: node.text("description").map(String::from),
            model: own_model.or(self.shared_model).filter(|_| kind == Kind::Model).map(String::from),
            fallback: list("fallback").into_iter().filter_map(model).map(String::from).collect(),
            temperature: node.get("temperature").and_then(|temperature| temperature.amount()),
            effort: node.get("effort").and_then(|it| it.pick("effort", &Effort::ALL.map(|it| (it.word(), it)))),
            max_tokens: node.get("max_tokens").and_then(|cap| cap.whole(1)),
            timeout: node.get("timeout").and_then(timeout).unwrap_or(DEFAULT_TIMEOUT),
            cache: node.flag("cache").unwrap_or(false),
            system,
            prompt,
            context: context(node, &reads),
            remember: node.get("remember").and_then(turns).unwrap_or(0),
            contract: node.get("contract").and_then(|name| self.contract(name)).unwrap_or_else(|| implied.clone()),
            fill: expressions(node.table("fill")),
            retries: node.get("retries").and_then(|retries| retries.whole(0)).unwrap_or((kind == Kind::Model).into()),
            next: node.get("next").and_then(|next| self.route(next, &RESERVED)).unwrap_or_else(Route::end),
            join: node.flag("join").unwrap_or(false),
            accepts: node.get("accepts").and_then(|name| self.contract(name)),
            on_fail: node.get("on_fail").and_then(|name| self.stand_in(name)),
            max_visits: node.get("max_visits").and_then(|most| most.whole(1)),
            on_limit: node.get("on_limit").and_then(|name| self.stand_in(name)),
            writes: writes("writes", false).chain(writes("appends", true)).collect(),
            reads,
            kind,
            tools: Tools::read(node),
            definition,
        }
    }
}

fn kind(node: Node<'_>) -> Kind {
    let (key, kind) = match (node.text("emit"), node.get("tool"), node.get("arguments")) {
        (Some(emit), ..) => ("emit", Kind::Emit(Expression::new(emit))),
        (None, Some(_), arguments) => ("tool", Kind::Tool(Arguments::read(arguments))),
        (None, None, arguments) => {
            arguments.iter().for_each(|it| it.report(Error::new("`arguments` needs `tool`")));
            return Kind::Model;
        }
    };
    let of_a_tool: &[&str] = if key == "emit" { &["tool", "arguments"] } else { &[] };
    for setting in OF_A_MODEL.iter().chain(of_a_tool).filter_map(|key| node.get(key)) {
        let error = Error::new(format!("an agent with `{key}` calls no model, so it has no `{}`", setting.key));
        setting.report(match (key, setting.key) {
            ("tool", "timeout") => error.hint("Write tool = { name = \"…\", timeout = 30 }."),
            ("tool", _) => error.hint("To give a model tools, write `tools`."),
            _ => error,
        });
    }
    kind
}

fn turns(node: Node<'_>) -> Option<usize> {
    match node.as_boolean() {
        Some(all) => Some(if all { usize::MAX } else { 0 }),
        None => node.whole(0).map(|turns| turns as usize),
    }
}

fn context(node: Node<'_>, reads: &[String]) -> Context {
    let mode = node.get("context").and_then(|name| name.pick("context", &MODES)).unwrap_or_default();
    let budget = node.get("context_tokens").and_then(|most| most.whole(SMALLEST_BUDGET)).map(|most| most as usize);
    let ways = [("truncate", false), ("summarise", true), ("summarize", true)];
    let summarises = node.get("overflow").and_then(|name| name.pick("overflow", &ways)).unwrap_or(false);
    let unmet = [
        ("overflow", node.get("context_tokens").is_none(), "`overflow` needs `context_tokens`"),
        ("summary_model", mode != Mode::Summary && !summarises, "nothing is summarised for this agent"),
        ("context", mode == Mode::Pointer && reads.is_empty(), "a pointer into memory needs `reads`"),
    ];
    for (key, _, cause) in unmet.into_iter().filter(|(_, applies, _)| *applies) {
        node.get(key).iter().for_each(|setting| setting.report(Error::new(cause)));
    }
    Context { mode, budget, summarises }
}

fn writing(node: Node<'_>, append: bool) -> Option<MemoryWrite> {
    let (value, when) = if node.is_table() {
        node.allow(&["value", "when"]);
        let value = required(node, &format!("`{}`", node.key), "value", "an expression, such as \"payload.text\"")?;
        (value.string()?, node.text("when"))
    } else {
        (node.string()?, None)
    };
    Some(MemoryWrite {
        key: node.key.to_owned(),
        append,
        value: Expression::new(value),
        when: when.map(Expression::new),
    })
}
