//! The tools that an agent may use. A pipeline only names them: the servers are in the user's config.

use std::time::Duration;

use serde_json::{Value, json};

use super::read_values::{expressions, timeout};
use crate::base::toml_tree::Node;
use crate::base::{Error, json, text};
use crate::expr::Expression;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
const DEFAULT_MOST_CALLS: u32 = 20;
/// What model servers take as the name of a function.
const LONGEST_ALIAS: usize = 64;

#[derive(Clone, Default)]
pub struct Tools {
    pub listed: Vec<Tool>,
    /// In one turn, retries included.
    pub most_calls: usize,
    pub receipt: Option<Receipt>,
}

#[derive(Clone)]
pub struct Tool {
    /// `server/tool`
    pub name: String,
    /// What the model calls it.
    pub alias: String,
    pub approve: bool,
    /// In place of what its server says.
    pub read_only: Option<bool>,
    /// What a call must meet.
    pub when: Option<Expression>,
    pub timeout: Duration,
}

/// Where Baton looks for what an agent was really given.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Receipt {
    Prompt,
    /// In the copy that the model makes of it.
    Echo,
}

/// The arguments of an agent that is one tool call.
#[derive(Clone, PartialEq, Eq)]
pub enum Arguments {
    Whole(Expression),
    Each(Vec<(String, Expression)>),
}

impl Receipt {
    /// Baton's own tool, with which an agent acknowledges what it was handed.
    pub const TOOL: &str = "receive_handoff";
}

impl Tool {
    /// The server and the tool. A server's name may hold a slash too.
    pub fn parts(&self) -> (&str, &str) {
        self.name.rsplit_once('/').unwrap_or_default()
    }

    #[cfg(test)]
    pub fn named(name: &str) -> Self {
        let alias = name.rsplit('/').next().unwrap_or_default().into();
        Self { name: name.into(), alias, approve: false, read_only: None, when: None, timeout: DEFAULT_TIMEOUT }
    }
}

impl Tools {
    /// Of the agent at `node`.
    pub(super) fn read(node: Node<'_>) -> Self {
        let mut listed: Vec<Tool> = Vec::new();
        for entry in entries(node) {
            let Some(mut tool) = tool(entry) else { continue };
            let own = tool.parts().1;
            let is_taken = |alias: &str| alias == Receipt::TOOL || listed.iter().any(|other| other.alias == alias);
            let aliases = [own, &tool.name].map(|name| {
                let safe = name.chars().map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' });
                safe.take(LONGEST_ALIAS).collect::<String>()
            });
            let is_new = listed.iter().all(|other| other.name != tool.name);
            match aliases.into_iter().find(|alias| is_new && !is_taken(alias)) {
                Some(alias) => tool.alias = alias,
                None => entry.report(Error::new(format!("`{}` is listed twice", tool.name))),
            }
            listed.push(tool);
        }
        let receipt = node.get("receipt").and_then(|receipt| match receipt.as_str() {
            Some(_) => receipt.pick("kind of receipt", &[("echo", Receipt::Echo)]),
            None => receipt.boolean()?.then_some(Receipt::Prompt),
        });
        let most_calls = node.get("max_tool_calls").and_then(|most| most.whole(1)).unwrap_or(DEFAULT_MOST_CALLS);
        Self { listed, most_calls: most_calls as usize, receipt }
    }

    pub fn named(&self, name: &str) -> Option<&Tool> {
        self.listed.iter().find(|tool| tool.name == name)
    }

    /// What they allow, as a fixture keeps it. `None` where there are none.
    pub fn definition(&self) -> Option<Value> {
        let listed = self.listed.iter().map(|tool| {
            let when = tool.when.as_ref().map(|when| &when.source);
            let terms = json!({"approve": tool.approve.then_some(true), "read_only": tool.read_only, "when": when});
            (tool.name.as_str(), json::without_nulls(terms))
        });
        let receipt = self.receipt.map(|kind| (Receipt::TOOL, json!({"echo": kind == Receipt::Echo})));
        (!self.is_empty()).then(|| json::sorted(&listed.chain(receipt).collect()))
    }

    pub fn is_empty(&self) -> bool {
        self.listed.is_empty() && self.receipt.is_none()
    }
}

/// Where the agent at `node` names a tool.
pub(super) fn entries(node: Node<'_>) -> Vec<Node<'_>> {
    node.get("tool").into_iter().chain(node.get("tools").iter().flat_map(Node::one_or_more)).collect()
}

fn tool(node: Node<'_>) -> Option<Tool> {
    if node.is_table() {
        node.allow(&["name", "approve", "read_only", "when", "timeout"]);
    }
    let name = if node.is_table() { node.text("name").unwrap_or_default() } else { node.string()? };
    let has_both = name.rsplit_once('/').is_some_and(|(server, tool)| !server.is_empty() && !tool.is_empty());
    if !has_both || name.contains("://") || name.contains('*') || name.contains(text::is_hidden) {
        let hint = "Write server/tool, such as fetch/fetch, for each one. `baton tools` lists them.";
        node.report_with_hint(format!("`{name}` is not the name of a tool"), hint);
        return None;
    }
    Some(Tool {
        name: name.to_owned(),
        alias: String::new(),
        approve: node.flag("approve").unwrap_or(false),
        read_only: node.flag("read_only"),
        when: node.text("when").map(Expression::new),
        timeout: node.get("timeout").and_then(timeout).unwrap_or(DEFAULT_TIMEOUT),
    })
}

impl Arguments {
    /// With none given, a tool gets what its agent was handed.
    pub(super) fn read(node: Option<Node<'_>>) -> Self {
        match node {
            Some(table) if table.is_table() => Self::Each(expressions(table.entries())),
            whole => Self::Whole(Expression::new(whole.and_then(|it| it.string()).unwrap_or("received or input"))),
        }
    }
}
