//! What a page leaves to the reader: files that they have, a model, and keys to press.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;

use super::markdown::{Page, ROOT};

/// In the scripts, `$SERVER` is the scripted server's address and `$CHECKOUT` the project's folder.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Scenario {
    /// Pages whose files and replies this one has too, such as `guides/apps`. Their commands are not run.
    pub uses: Vec<String>,
    pub files: BTreeMap<String, String>,
    /// A script that runs before the page.
    pub setup: String,
    /// A script that checks each TOML block with no title. That is in `fragment.toml`, and `$N` counts them from 1.
    pub fragments: Option<String>,
    /// The first that fits a request answers it.
    pub replies: Vec<ScriptedReply>,
    /// What the MCP server at `$SERVER/mcp` offers.
    pub tools: Vec<ScriptedTool>,
    /// In the page's order, and only for commands that need any of this.
    pub commands: Vec<Treatment>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ScriptedReply {
    /// Texts that must all be in the request's JSON.
    pub when: Vec<String>,
    /// How often it is given. Without this, always.
    pub times: Option<usize>,
    pub text: String,
    /// A tool's name and its arguments. Only in Chat Completions.
    pub calls: Option<(String, String)>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ScriptedTool {
    pub name: String,
    pub description: String,
    pub read_only: bool,
    pub result: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Treatment {
    /// How the command begins.
    pub starts: String,
    /// Scripts that run before it and after it.
    pub before: String,
    pub after: String,
    pub exit: i32,
    /// Texts to replace in it, such as the address of a server.
    pub replace: BTreeMap<String, String>,
    /// What happens in a terminal. `q` follows, if the workbench is still open.
    pub keys: Vec<Key>,
    /// It needs a program that `cargo test` does not, so only the live tests run it.
    pub live: bool,
    /// For a command that builds or tests Baton itself, which no test can run: what runs it.
    pub run_by: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Key {
    Press(String),
    Paste(String),
    See(String),
    Gone(String),
}

impl Scenario {
    pub fn of(name: &str) -> Self {
        let path = Path::new(ROOT).join(format!("tests/manual/pages/{name}.yaml"));
        let read = |text: String| serde_saphyr::from_str(&text).unwrap_or_else(|error| panic!("{name}.yaml: {error}"));
        let mut scenario: Self = std::fs::read_to_string(path).map(read).unwrap_or_default();
        for used in &scenario.uses {
            let (page, other) = (Page::read(&Path::new(ROOT).join(format!("docs/{used}.md"))), Self::of(used));
            let whole = page.blocks().filter(|block| block.language != "diff");
            let shown = whole.filter_map(|block| Some((block.file?.to_owned(), format!("{}\n", block.text))));
            for (file, text) in shown.chain(other.files) {
                scenario.files.entry(file).or_insert(text);
            }
            scenario.replies.extend(other.replies);
            scenario.tools.extend(other.tools);
        }
        scenario
    }
}
