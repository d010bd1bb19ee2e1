//! The user's tool servers, in the `mcpServers` shape that other programs use: from `mcp.json` and `config.toml`.

use std::collections::BTreeMap;
use std::path::Path;

use reqwest::Url;
use serde_json::{Map, Value};

use super::permissions::{self, Permissions};
use super::process;
use crate::base::secrets::Secrets;
use crate::base::{Error, Result, files, folders, http, json, text};
use crate::config::Config;

const FILE: &str = "mcp.json";

pub struct Settings {
    pub transport: Transport,
    pub permissions: Permissions,
    /// What is masked in a result.
    pub secrets: Secrets,
    /// What is masked in an error. That is more, since a mistake there spoils no data.
    pub suspects: Secrets,
}

pub enum Transport {
    Stdio { command: String, args: Vec<String>, env: Vec<(String, String)>, cwd: Option<String> },
    Http { url: Url, headers: Vec<(String, String)> },
}

/// Where to put one, for a hint.
pub fn place() -> String {
    folders::config().map_or_else(|_| FILE.into(), |folder| folder.join(FILE).display().to_string())
}

/// By name, and not yet looked into: a server that no pipeline names may be another program's.
fn defined() -> Result<BTreeMap<String, Value>> {
    let mut servers = BTreeMap::new();
    if let Some(path) = folders::config().ok().map(|folder| folder.join(FILE)).filter(|path| path.exists()) {
        let shape = r#"Write {"mcpServers": {"NAME": {"command": "…", "args": […]}}}."#;
        let document = files::read_json(&path)?;
        let listed = ["mcpServers", "servers"].iter().find_map(|key| document.get(key)?.as_object());
        let listed = listed.ok_or_else(|| Error::new(format!("{} has no `mcpServers`", path.display())).hint(shape))?;
        servers.extend(listed.clone());
        servers.iter_mut().for_each(|(name, entry)| permissions::inherit(&document, name, entry));
    }
    servers.extend(Config::get()?.mcp_servers.clone());
    Ok(servers)
}

/// The names of the servers that are not switched off.
pub fn enabled() -> Result<Vec<String>> {
    let is_off = |entry: &Value| {
        let permissions = entry.as_object().and_then(|entry| Permissions::read(entry).ok());
        permissions.is_some_and(|permissions| permissions.switched_off_by.is_some())
    };
    Ok(defined()?.into_iter().filter(|(_, entry)| !is_off(entry)).map(|(name, _)| name).collect())
}

impl Settings {
    pub fn of(server: &str) -> Result<Self> {
        let defined = defined()?;
        let entry = defined.get(server).ok_or_else(|| {
            let others = (!defined.is_empty()).then(|| text::suggest(server, defined.keys().map(String::as_str)) + " ");
            Error::new(format!("there is no tool server `{server}` in your config")).hint(format!(
                "{}Define it under `mcpServers` in {}.",
                others.unwrap_or_default(),
                place()
            ))
        })?;
        let read = entry.as_object().ok_or_else(|| Error::new("it must be an object")).and_then(Self::read);
        read.map_err(|error| error.prefixed(&format!("the tool server `{server}` in your config: ")))
    }

    /// Fails for a tool that is switched off.
    pub fn allow(&self, server: &str, tool: &str) -> Result<()> {
        let Some(key) = self.permissions.excluded_by(server, tool) else { return Ok(()) };
        Err(Error::new(format!("the tool `{server}/{tool}` is disabled by `{key}` in your config"))
            .hint("Take it out of the pipeline, or change that setting."))
    }

    /// No message quotes a value, which may be a key.
    fn read(entry: &Map<String, Value>) -> Result<Self> {
        let (fields, permissions) = (Fields(entry), Permissions::read(entry)?);
        if let Some(key) = &permissions.switched_off_by {
            return Err(Error::new("it is disabled").hint(format!("Change `{key}`.")));
        }
        let url = ["url", "serverUrl", "httpUrl"].iter().find_map(|key| fields.text(key).transpose()).transpose()?;
        let transport = match (fields.text("command")?, url) {
            _ if ["type", "transport"].iter().any(|key| entry.get(*key) == Some(&"sse".into())) => {
                return Err(Error::new("the old SSE transport is not supported")
                    .hint("Use the server's streamable HTTP address, which often ends in /mcp."));
            }
            (Some(command), None) => Transport::Stdio {
                command,
                args: fields.list("args")?,
                env: fields.pairs("env")?,
                cwd: fields.text("cwd")?,
            },
            (None, Some(url)) => Transport::Http {
                url: http::address(&url).ok_or_else(|| {
                    Error::new("`url` is not an HTTP address").hint("Write it like https://HOST/mcp.")
                })?,
                headers: fields.pairs("headers")?,
            },
            _ => return Err(Error::new("it needs either `command` or `url`").hint("Give it one of them.")),
        };
        let secrets = transport.secrets(entry);
        let mut suspects = secrets.clone();
        match &transport {
            Transport::Http { url, .. } => suspects.add_server(url),
            Transport::Stdio { args, .. } => {
                let values = args.iter().filter_map(|argument| argument.rsplit('=').find(|part| !part.is_empty()));
                let is_a_name = |value: &str| value.starts_with(['-', '@', '/', '.', '~']) || value.contains("://");
                suspects.add_suspects(values.filter(|value| !is_a_name(value) && !Path::new(value).exists()));
            }
        }
        Ok(Self { transport, permissions, secrets, suspects })
    }
}

impl Transport {
    /// All that the server is given and could repeat. `entry` says which variables went into it.
    fn secrets(&self, entry: &Map<String, Value>) -> Secrets {
        let mut secrets = Secrets::default();
        let (Self::Stdio { env: settings, .. } | Self::Http { headers: settings, .. }) = self;
        settings.iter().for_each(|(name, value)| secrets.add_setting(name, value));
        match self {
            Self::Http { url, .. } => secrets.add_url(url),
            Self::Stdio { args, .. } => secrets.add_arguments(args),
        }
        let written = Value::from(entry.clone()).to_string();
        for (name, value) in std::env::vars_os() {
            let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
            let is_put_in = ["${", "${env:"].iter().any(|opening| written.contains(&format!("{opening}{name}")));
            if is_put_in || process::is_inherited(&name) {
                secrets.add_setting(&name, &value);
            }
        }
        secrets
    }
}

struct Fields<'a>(&'a Map<String, Value>);

impl Fields<'_> {
    fn word(key: &str, value: &Value) -> Result<String> {
        match value {
            Value::String(text) => expand(text),
            Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
            other => Err(Error::new(format!("`{key}` has {} where text belongs", json::kind(other)))),
        }
    }

    fn get(&self, key: &str) -> Option<&Value> {
        self.0.get(key).filter(|value| !value.is_null())
    }

    fn text(&self, key: &str) -> Result<Option<String>> {
        self.get(key).map(|value| Self::word(key, value)).transpose()
    }

    fn list(&self, key: &str) -> Result<Vec<String>> {
        let wrong = || Error::new(format!("`{key}` must be a list")).hint(r#"Write ["one", "two"]."#);
        let items = self.get(key).map(|value| value.as_array().ok_or_else(wrong)).transpose()?;
        items.into_iter().flatten().map(|item| Self::word(key, item)).collect()
    }

    fn pairs(&self, key: &str) -> Result<Vec<(String, String)>> {
        let wrong = || Error::new(format!("`{key}` must be an object")).hint(r#"Write {"NAME": "value"}."#);
        let pairs = self.get(key).map(|value| value.as_object().ok_or_else(wrong)).transpose()?;
        pairs.into_iter().flatten().map(|(name, value)| Ok((name.clone(), Self::word(key, value)?))).collect()
    }
}

/// Puts in `${NAME}`, `${env:NAME}` and `${NAME:-default}` from the environment.
fn expand(mut text: &str) -> Result<String> {
    let mut expanded = String::new();
    while let Some((before, (inside, after))) =
        text.split_once("${").and_then(|(before, rest)| Some((before, rest.split_once('}')?)))
    {
        let (name, default) = inside.split_once(":-").map_or((inside, None), |(name, default)| (name, Some(default)));
        let name = name.trim_start_matches("env:");
        let value = std::env::var(name).ok().filter(|value| !value.is_empty()).or(default.map(String::from));
        let value = value.ok_or_else(|| Error::new(format!("the variable {name} is not set")).hint("Set it."))?;
        expanded.extend([before, &value]);
        text = after;
    }
    Ok(expanded + text)
}
