//! Whether a server is switched on, and which of its tools may run, in the keys that MCP clients write for that.

use serde_json::{Map, Value};

use crate::base::{Error, Result, json, text};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Meaning {
    Off,
    On,
    Approve,
    Exclude,
    Include,
}

/// They are compared without case, `_` and `-`.
const KEYS: [(&str, Meaning); 17] = [
    ("disabled", Meaning::Off),
    ("enabled", Meaning::On),
    ("isActive", Meaning::On),
    ("approve", Meaning::Approve),
    ("requireApproval", Meaning::Approve),
    ("disabledTools", Meaning::Exclude),
    ("excludeTools", Meaning::Exclude),
    ("excludedTools", Meaning::Exclude),
    ("blockedTools", Meaning::Exclude),
    ("deniedTools", Meaning::Exclude),
    ("disallowedTools", Meaning::Exclude),
    ("includeTools", Meaning::Include),
    ("includedTools", Meaning::Include),
    ("enabledTools", Meaning::Include),
    ("allowedTools", Meaning::Include),
    ("allowTools", Meaning::Include),
    ("tools", Meaning::Include),
];
/// Beside `mcpServers`, these list the servers that are switched off.
const SERVERS_OFF: [&str; 3] = ["/disabledMcpServers", "/disabledMcpjsonServers", "/mcp/excluded"];

/// The tools that one key names, as names or patterns.
struct List {
    key: String,
    meaning: Meaning,
    names: Vec<String>,
}

#[derive(Default)]
pub struct Permissions {
    /// The key that switches the server off, if one does.
    pub switched_off_by: Option<String>,
    lists: Vec<List>,
}

fn plain(key: &str) -> String {
    text::name_words(key).concat()
}

fn meaning_of(key: &str) -> Option<Meaning> {
    KEYS.iter().find(|(known, _)| plain(known) == plain(key)).map(|(_, meaning)| *meaning)
}

/// Puts into a server's entry what the top of its file says of it.
pub fn inherit(file: &Value, server: &str, entry: &mut Value) {
    let names_it = |list: &Value| json::items(list).any(|name| name == server);
    let is_off = SERVERS_OFF.iter().filter_map(|place| file.pointer(place)).any(names_it)
        || file.pointer("/mcp/allowed").is_some_and(|list| list.is_array() && !names_it(list));
    let Some(entry) = entry.as_object_mut() else { return };
    if is_off {
        entry.insert("disabled".into(), true.into());
    }
    for (key, names) in
        file.as_object().into_iter().flatten().filter(|(key, _)| meaning_of(key) == Some(Meaning::Exclude))
    {
        if let Value::Array(own) = entry.entry(key).or_insert(Value::Array(Vec::new())) {
            own.extend(json::one_or_more(names).iter().cloned());
        }
    }
}

impl Permissions {
    /// Other keys belong to other programs, unless they are a slip of the pen for one of these.
    pub fn read(entry: &Map<String, Value>) -> Result<Self> {
        let mut permissions = Self::default();
        for (key, value) in entry.iter().filter(|(_, value)| !value.is_null()) {
            match meaning_of(key) {
                Some(meaning) => permissions.add(key, meaning, value)?,
                None => refuse_near_miss(key)?,
            }
        }
        Ok(permissions)
    }

    fn add(&mut self, key: &str, meaning: Meaning, value: &Value) -> Result<()> {
        let names = match (meaning, value) {
            (Meaning::Off | Meaning::On, Value::Bool(flag)) => {
                if *flag == (meaning == Meaning::Off) {
                    self.switched_off_by = Some(key.to_owned());
                }
                return Ok(());
            }
            (Meaning::Off | Meaning::On, _) => {
                return Err(Error::new(format!("`{key}` must be true or false")).hint("Write it without quotes."));
            }
            (Meaning::Approve, value) if value == true || value == "always" => vec!["*".into()],
            (Meaning::Approve, value) if value == false || value == "never" => Vec::new(),
            (Meaning::Include, Value::Object(parts)) => {
                return parts.iter().try_for_each(|(part, value)| self.add_part(key, part, value));
            }
            (_, value) => {
                let names =
                    value.as_array().and_then(|all| all.iter().map(|it| Some(it.as_str()?.to_owned())).collect());
                names.ok_or_else(|| {
                    Error::new(format!("`{key}` must be a list of tool names")).hint(r#"Write ["one", "two"]."#)
                })?
            }
        };
        self.lists.push(List { key: key.to_owned(), meaning, names });
        Ok(())
    }

    /// Of `"tools": {"exclude": […]}`, `"tools": {"NAME": false}` or `"tools": {"NAME": {"enabled": false}}`.
    fn add_part(&mut self, key: &str, part: &str, value: &Value) -> Result<()> {
        let key = format!("{key}.{part}");
        match part {
            "include" => self.add(&key, Meaning::Include, value),
            "exclude" => self.add(&key, Meaning::Exclude, value),
            _ if value == false || value["enabled"] == false || value["disabled"] == true => {
                self.add(&key, Meaning::Exclude, &[part].into())
            }
            _ if value.is_array() => {
                Err(Error::new(format!("unknown key `{key}`")).hint(text::suggest(part, ["include", "exclude"])))
            }
            _ => Ok(()),
        }
    }

    /// The key that keeps the tool from running, if one does.
    pub fn excluded_by(&self, server: &str, tool: &str) -> Option<&str> {
        let excludes = |list: &&List| match list.meaning {
            Meaning::Exclude => list.has(server, tool),
            Meaning::Include => !list.has(server, tool),
            _ => false,
        };
        self.lists.iter().find(excludes).map(|list| list.key.as_str())
    }

    pub fn needs_approval(&self, server: &str, tool: &str) -> bool {
        self.lists.iter().any(|list| list.meaning == Meaning::Approve && list.has(server, tool))
    }

    /// A misspelt name would let its tool run. A list of excluded tools may also name one that the server once had.
    pub fn check_names(&self, server: &str, tools: &[&str]) -> Result<()> {
        let may_run: Vec<&str> =
            tools.iter().copied().filter(|tool| self.excluded_by(server, tool).is_none()).collect();
        for List { key, meaning, names } in &self.lists {
            for name in
                names.iter().filter(|name| name != &"*" && !tools.iter().any(|tool| names_tool(name, server, tool)))
            {
                let is_misspelt = text::nearest(name, &may_run).is_some_and(|(_, edits)| edits <= 2);
                if *meaning == Meaning::Approve || *meaning == Meaning::Exclude && is_misspelt {
                    let cause =
                        format!("`{key}` in your config names `{name}`, and the server `{server}` has no such tool");
                    return Err(Error::new(cause).hint(text::suggest(name, tools.iter().copied())));
                }
            }
        }
        Ok(())
    }
}

impl List {
    fn has(&self, server: &str, tool: &str) -> bool {
        self.names.iter().any(|name| names_tool(name, server, tool))
    }
}

/// Some clients put the server's name in front.
fn names_tool(pattern: &str, server: &str, tool: &str) -> bool {
    let qualified = ["/", "_", "__", "."].map(|joint| format!("{server}{joint}{tool}"));
    let pattern = pattern.strip_prefix("mcp__").unwrap_or(pattern);
    text::matches_pattern(pattern, tool) || qualified.iter().any(|name| text::matches_pattern(pattern, name))
}

fn refuse_near_miss(key: &str) -> Result<()> {
    let edits_from = |known: &str| strsim::osa_distance(&plain(&text::excerpt(key, 64)), &plain(known));
    let nearest = KEYS.iter().map(|(known, _)| (edits_from(known), known)).min();
    match nearest.filter(|(edits, known)| *edits <= 2 && edits * 3 < known.len()) {
        Some((_, known)) => Err(Error::new(format!("unknown key `{key}`")).hint(format!("Did you mean `{known}`?"))),
        None => Ok(()),
    }
}
