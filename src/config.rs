//! The user's `config.toml`: the theme, gateways, prices, tool servers and silenced findings. Only its folder and the
//! environment can name a server.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::LazyLock;

use crate::base::toml_tree::{Node, Tree};
use crate::base::{Error, Result, files, folders, text};
use crate::protocol::{self, DIALECTS, Dialect, Protocol};

const SET_BY_AN_AGENT: &str = "model stream messages input contents system instructions systemInstruction \
    system_instruction tools response_format max_tokens max_completion_tokens max_output_tokens";

static CONFIG: LazyLock<Result<Config>> = LazyLock::new(Config::load);

#[derive(Default)]
pub struct Config {
    pub theme: Option<String>,
    /// The kinds of finding that are not reported.
    pub allow: Vec<String>,
    pub providers: BTreeMap<String, Gateway>,
    pub prices: Prices,
    /// Each is read when a pipeline names it.
    pub mcp_servers: Vec<(String, serde_json::Value)>,
}

/// A provider of the user's own, or changes to a built-in one.
#[derive(Default)]
pub struct Gateway {
    pub base_url: Option<String>,
    pub protocol: Option<&'static dyn Protocol>,
    pub key_env: Option<String>,
    pub structured_output: Option<Dialect>,
    pub headers: Vec<(String, String)>,
    /// More fields for each request, or `null`.
    pub extra: serde_json::Value,
}

/// US dollars for a million tokens.
#[derive(Clone, Copy)]
pub struct Price {
    pub input: f64,
    pub cached: f64,
    pub cache_write: f64,
    pub output: f64,
    /// The largest prompt that these rates hold for.
    pub up_to: Option<u32>,
}

/// By model, or by `provider/*`.
pub type Prices = BTreeMap<String, Price>;

impl Config {
    /// Read once. No file means the defaults.
    pub fn get() -> Result<&'static Self> {
        CONFIG.as_ref().map_err(Error::clone)
    }

    pub fn path() -> Result<PathBuf> {
        Ok(folders::config()?.join("config.toml"))
    }

    fn load() -> Result<Self> {
        match Self::path().ok().filter(|path| path.exists()) {
            Some(path) => Self::parse(&path.display().to_string(), &files::read_text(&path, files::TYPED_LIMIT)?),
            None => Ok(Self::default()),
        }
    }

    fn parse(label: &str, text: &str) -> Result<Self> {
        let tree = Tree::parse_private(label, text)?;
        let root = tree.root();
        root.allow(&["theme", "allow", "providers", "prices", "mcpServers"]);
        let table = |key: &str| root.table(key).into_iter();
        let config = Self {
            mcp_servers: table("mcpServers").map(|node| (node.key.to_owned(), node.json())).collect(),
            allow: root.list("allow").iter().filter_map(|kind| kind.string().map(String::from)).collect(),
            theme: root.text("theme").map(String::from),
            providers: table("providers").map(|node| (node.key.to_owned(), gateway(node))).collect(),
            prices: table("prices").filter_map(|node| Some((node.key.to_owned(), price(node)?))).collect(),
        };
        tree.finish().map(|()| config)
    }
}

/// The provider and the model of `provider/name`.
pub fn split_model(name: &str) -> Result<(&str, &str)> {
    let parts = name.split_once('/').filter(|(provider, model)| !provider.is_empty() && !model.is_empty());
    parts.ok_or_else(|| {
        Error::new(format!("`{name}` is not a model")).hint("Write provider/name, such as ollama/llama3.2.")
    })
}

fn gateway(node: Node<'_>) -> Gateway {
    node.allow(&["base_url", "protocol", "key_env", "structured_output", "headers", "extra"]);
    let key_env = node.get("key_env").and_then(|variable| {
        let name = variable.string()?;
        if name.is_empty() || name.contains(|c: char| !c.is_ascii_uppercase() && !c.is_ascii_digit() && c != '_') {
            variable
                .report_with_hint("`key_env` is the name of a variable, not the key", "Write one like MY_GATEWAY_KEY.");
        }
        Some(name.to_owned())
    });
    let header = |header: Node<'_>| Some((header.key.to_owned(), header.string()?.to_owned()));
    Gateway {
        base_url: node.text("base_url").map(String::from),
        protocol: node.get("protocol").and_then(|name| name.pick("protocol", &protocol::ALL.map(|it| (it.name(), it)))),
        key_env,
        structured_output: node
            .get("structured_output")
            .and_then(|name| name.pick("kind of structured output", &DIALECTS)),
        headers: node.table("headers").into_iter().filter_map(header).collect(),
        extra: extra(node),
    }
}

fn extra(gateway: Node<'_>) -> serde_json::Value {
    let fields = gateway.table("extra");
    for field in fields.iter().filter(|field| text::is_among(SET_BY_AN_AGENT, field.key)) {
        let message = format!("`{}` cannot be an extra field, since Baton writes it for each agent", field.key);
        field.report_with_hint(message, "Take it out, and use the agent's own settings.");
    }
    gateway.get("extra").filter(|_| !fields.is_empty()).map(|table| table.json()).unwrap_or_default()
}

fn price(node: Node<'_>) -> Option<Price> {
    node.allow(&["input", "cached", "cache_write", "output", "up_to"]);
    if !node.key.contains('/') || node.get("input").is_none() || node.get("output").is_none() {
        let hint = "Write \"provider/name\" = { input = 0.15, output = 0.60 }, in dollars for a million tokens.";
        node.report_with_hint(format!("the price `{}` is incomplete", node.key), hint);
    }
    let rate = |key: &str| node.get(key)?.amount();
    let input = rate("input")?;
    let up_to = node.get("up_to").and_then(|tokens| tokens.whole(1));
    Some(Price {
        input,
        cached: rate("cached").unwrap_or(input),
        cache_write: rate("cache_write").unwrap_or(input),
        output: rate("output")?,
        up_to,
    })
}
