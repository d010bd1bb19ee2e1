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
const KEYS: [(Meaning, &str); 5] = [
    (Meaning::Off, "disabled"),
    (Meaning::On, "enabled isActive"),
    (Meaning::Approve, "approve requireApproval needsApproval"),
    (
        Meaning::Exclude,
        "disabledTools excludeTools excludedTools blockedTools deniedTools denyTools disallowedTools forbiddenTools \
         blockedToolNames exclude",
    ),
    (
        Meaning::Include,
        "includeTools includedTools enabledTools allowedTools allowTools allowedToolNames include tools toolFilter \
         toolConfiguration",
    ),
];
/// Beside `mcpServers`, these list the servers that are switched off,
const SERVERS_OFF: [&str; 5] =
    ["/disabledMcpServers", "/disabledMcpjsonServers", "/disabledServers", "/excludeMCPServers", "/mcp/excluded"];
/// these the only ones that are on,
const SERVERS_ON: [&str; 2] = ["/allowMCPServers", "/mcp/allowed"];
/// and these the tools that are off.
const TOOLS_OFF: [&str; 4] = ["/excludeTools", "/disabledTools", "/tools/exclude", "/permissions/deny"];
/// The key under which an entry is told which of those lists has switched its server off.
const OFF_BY: &str = " switched off by";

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

fn known_keys() -> impl Iterator<Item = (&'static str, Meaning)> {
    KEYS.iter().flat_map(|(meaning, keys)| keys.split_whitespace().map(|key| (key, *meaning)))
}

fn meaning_of(key: &str) -> Option<Meaning> {
    known_keys().find(|(known, _)| plain(known) == plain(key)).map(|(_, meaning)| meaning)
}

/// Puts into a server's entry what the top of its file says of it.
pub fn inherit(file: &Value, server: &str, entry: &mut Value) {
    let Some(entry) = entry.as_object_mut() else { return };
    let names_it = |place: &str| Some(file.pointer(place)?.as_array()?.iter().any(|name| name == server));
    let off = SERVERS_OFF.into_iter().find(|place| names_it(place) == Some(true));
    if let Some(place) = off.or(SERVERS_ON.into_iter().find(|place| names_it(place) == Some(false))) {
        entry.insert(OFF_BY.into(), json::dotted(place).into());
    }
    let names = TOOLS_OFF.iter().filter_map(|place| file.pointer(place)).flat_map(json::one_or_more);
    if let Value::Array(own) = entry.entry("excludeTools").or_insert(Value::Array(Vec::new())) {
        own.extend(names.cloned());
    }
}

impl Permissions {
    /// Other keys belong to other programs, unless they are a slip of the pen for one of these.
    pub fn read(entry: &Map<String, Value>) -> Result<Self> {
        let mut permissions = Self::default();
        for (key, value) in entry.iter().filter(|(_, value)| !value.is_null()) {
            match meaning_of(key) {
                Some(meaning) => permissions.add(key, meaning, value)?,
                None if key == OFF_BY => permissions.switched_off_by = Some(json::plain(value)),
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
        match meaning_of(part) {
            Some(meaning) => self.add(&key, meaning, value),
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
    let whole_server = pattern.strip_prefix("mcp__").or(pattern.strip_prefix('@'));
    let pattern = whole_server.unwrap_or(pattern);
    whole_server == Some(server)
        || text::matches_pattern(pattern, tool)
        || qualified.iter().any(|name| text::matches_pattern(pattern, name))
}

fn refuse_near_miss(key: &str) -> Result<()> {
    let edits_from = |known: &str| strsim::osa_distance(&plain(&text::excerpt(key, 64)), &plain(known));
    let nearest = known_keys().map(|(known, _)| (edits_from(known), known)).min();
    match nearest.filter(|(edits, known)| *edits <= 2 && edits * 3 < known.len()) {
        Some((_, known)) => Err(Error::new(format!("unknown key `{key}`")).hint(format!("Did you mean `{known}`?"))),
        None => Ok(()),
    }
}
