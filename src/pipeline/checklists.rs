//! The file of contracts that the proxy holds an app's agents and tools to.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use super::contracts::{self, Contracts};
use super::source::Files;
use super::{Origin, Source};
use crate::base::toml_tree::{Node, Tree};
use crate::base::{Error, Result, files};
use crate::expr::{self, Kind};
use crate::handoff::Contract;

#[derive(Default)]
pub struct Checklists {
    pub source: Option<Source>,
    pub agents: Vec<Entry>,
    pub tools: Vec<Entry>,
}

pub struct Entry {
    pub name: String,
    /// Words by which an agent's system prompt is known.
    pub system: Option<String>,
    pub contract: Option<Arc<Contract>>,
}

impl Checklists {
    pub fn load(path: &Path) -> Result<Self> {
        Self::of_text(path, &files::read_text(path, files::TYPED_LIMIT)?)
    }

    /// As they would be if the file had this text.
    pub fn of_text(path: &Path, text: &str) -> Result<Self> {
        let origin = Origin::Path(path.to_owned());
        let beside = |name: &str| origin.read_beside(name);
        let mut checklists = Self::read(&origin, text, &beside)?;
        checklists.source.iter_mut().for_each(|source| source.origin = Origin::Path(files::absolute(path)));
        Ok(checklists)
    }

    /// From the copy that a session keeps.
    pub fn restore(source: &Source) -> Result<Self> {
        Self::read(&source.origin, &source.text, &|name| source.stored(name))
    }

    fn read(origin: &Origin, text: &str, read: &dyn Fn(&str) -> Result<String>) -> Result<Self> {
        let label = origin.label();
        let tree = Tree::parse(&label, text)?;
        let (root, mut files) = (tree.root(), Files { origin, read, kept: BTreeMap::new() });
        root.allow(&["agents", "tools", "contracts"]);
        let named = contracts::read(root, &mut files);
        let [agents, tools] = [("agents", &["contract", "system"][..]), ("tools", &["contract"])].map(|(key, own)| {
            root.table(key).into_iter().map(|node| entry(node, own, &named, &mut files)).collect::<Vec<_>>()
        });
        ["agents", "tools", "contracts"].into_iter().flat_map(|key| root.table(key)).for_each(lint);
        if agents.is_empty() && tools.is_empty() {
            root.report_with_hint("it names no agent or tool", "Add an [agents.NAME] or a [tools.NAME] table.");
        }
        let source = Some(Source { origin: origin.clone(), text: text.to_owned(), files: files.kept });
        tree.finish().map(|()| Self { source, agents, tools })
    }
}

/// It names a contract, or is one.
fn entry(node: Node<'_>, own: &[&str], named: &Contracts, files: &mut Files<'_>) -> Entry {
    let contract = match node.get("contract") {
        Some(name) => {
            node.allow(own);
            name.one_of("contract", named.keys().map(String::as_str)).and_then(|name| named.get(name)?.clone())
        }
        None => contracts::contract(node, own, files).map(Arc::new),
    };
    Entry { name: node.key.to_owned(), system: node.text("system").map(String::from), contract }
}

fn lint(contract: Node<'_>) {
    for check in contract.get("checks").filter(Node::is_list).map(|checks| checks.items()).unwrap_or_default() {
        check.get("ask").iter().for_each(|ask| ask.report(Error::new("the proxy has no model of its own to `ask`")));
        for code in check.get_each(&["test", "from"]) {
            match expr::variables(code.as_str().unwrap_or("0"), Kind::Expression) {
                Err(fault) => code.report_on_line(fault.line, fault.error),
                Ok(paths) => {
                    for name in paths.iter().filter_map(|path| path.split('.').next()).filter(|name| *name != "payload")
                    {
                        code.report_with_hint(
                            format!("unknown variable `{name}`"),
                            "Here a check sees only `payload`.",
                        );
                    }
                }
            }
        }
    }
}
