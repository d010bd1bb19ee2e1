//! A fixture on disk, which is one branch as JSON that reads well in a diff.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::fixture_texts::{self, Layout};
use super::kind::SIZE_LIMIT;
use super::version::{CURRENT, FIXTURE, Header};
use super::{
    Decision, Delivery, Driver, Exact, HandoffId, Imported, Link, MemoryUse, NotCaptured, Onward, Origin, Output,
    Purpose, Reads, Role, Slot, Stop, Text, ToolRequest, ToolResult, ToolUse, Usage,
};
use crate::base::files::Existing;
use crate::base::json::is_default;
use crate::base::secrets::{Key, Masks};
use crate::base::{Error, Money, Result, files, json, text};
use crate::expr::judge::Answer;
use crate::handoff::{Check, Verdict};
use crate::pipeline;

const RESTORE: &str = "Restore it from version control, or save its session again.";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fixture {
    pub(super) format: String,
    pub(super) version: u32,
    pub name: String,
    /// On disk a path is relative to the fixture. In memory it is absolute.
    pub pipeline: Option<pipeline::Origin>,
    #[serde(default, rename = "proxied", skip_serializing_if = "is_default")]
    pub driver: Driver,
    /// Whether its calls were asked again by Baton, from some handoff on.
    #[serde(default, skip_serializing_if = "is_default")]
    pub without_app: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub imported: Option<Box<Imported>>,
    /// The contracts that an app's run was held to. The path is kept as the pipeline's is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub contracts_file: Option<PathBuf>,
    /// Patterns for what is not compared in an app's requests.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ignore: Vec<String>,
    /// The dates and times in an app's requests that it read from the clock.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub clock: BTreeSet<String>,
    /// Patterns for what is masked whenever it is written. One that would give that away is not kept.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub redact: Vec<String>,
    /// See [`crate::base::redaction::Redaction::masks`].
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub redacted: BTreeMap<String, String>,
    #[serde(default)]
    pub input: Map<String, Value>,
    /// The first agents. Empty where the first handoff was supplied from outside.
    pub start: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sends: Vec<Delivery>,
    /// The pipeline's `[memory]`.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub first_values: Map<String, Value>,
    /// What a store held when the run began.
    #[serde(default, skip_serializing_if = "Reads::is_empty")]
    pub memory: Reads,
    /// What `now()` gave outside its turns.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time: Option<String>,
    pub handoffs: Vec<FrozenHandoff>,
    /// The rule that ended the run early. A replay spends nothing, so a budget is not one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stop: Option<Stop>,
    /// The attempt that it stopped, where several were awaited.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stopped: Option<Slot>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<Output>,
    /// What a model has answered to `judge(…)` in its expectations.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub judged: Vec<Answer>,
    /// The tool servers that the session wrote to afterwards, such as on another branch.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub written_since: BTreeSet<String>,
    /// Each agent's contract as its author wrote it.
    #[serde(default)]
    pub contracts: BTreeMap<String, Exact>,
    /// The tools of each agent that has any, with what a call of each must meet.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tools: BTreeMap<String, Exact>,
    /// Format version 1 does not say which tools there were.
    #[serde(skip)]
    pub lacks_tools: bool,
    /// Those of the keys that its file has masked.
    #[serde(skip)]
    pub masks: Masks,
    /// An `expect` that is misspelt or misplaced. A replay refuses it, since ignoring it would pass in silence.
    #[serde(skip)]
    pub stray_expect: Option<Error>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FrozenHandoff {
    pub id: HandoffId,
    pub from: String,
    pub to: Vec<String>,
    pub origin: Origin,
    /// Expressions that must hold for it in every replay.
    #[serde(default, deserialize_with = "one_or_more", skip_serializing_if = "Vec::is_empty")]
    pub expect: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inputs: Vec<HandoffId>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub links: Vec<Link>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conversation: Option<Arc<str>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub position: usize,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replaces: Option<HandoffId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prepares: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub receiver: Option<String>,
    /// A call of an app that was under way at the same time as this one, and finished just before it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub finished_after: Option<HandoffId>,
    pub step: u32,
    pub attempt: u32,
    /// What `now()` gave in its turn.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<FrozenCall>,
    /// Absent where none could be read.
    #[serde(default, deserialize_with = "some_json", skip_serializing_if = "Option::is_none")]
    pub payload: Option<Text>,
    /// See [`super::HandoffEvent::first_edit`].
    #[serde(default, deserialize_with = "some_json", skip_serializing_if = "Option::is_none")]
    pub first_edit: Option<Text>,
    #[serde(default, deserialize_with = "each_json", skip_serializing_if = "Vec::is_empty")]
    pub request_edits: Vec<Text>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checksum: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub span: Option<Range<usize>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub repairs: Vec<String>,
    pub verdict: Verdict,
    pub checks: Vec<Check>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub onward: Onward,
    #[serde(default, skip_serializing_if = "is_default")]
    pub memory: MemoryUse,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub decisions: Vec<Decision>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FrozenCall {
    pub purpose: Purpose,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub model: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool: Option<ToolUse>,
    /// The check that it judged, and the name of its judge.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub check: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub judge: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub scripted: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub stale: bool,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub answers: String,
    /// Its prompt is that of the model's last call, then that reply and the results since.
    #[serde(default, skip_serializing_if = "is_default")]
    pub continues: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub prompt: Vec<FrozenMessage>,
    #[serde(default, deserialize_with = "lines", skip_serializing_if = "Text::is_empty")]
    pub reasoning: Text,
    #[serde(deserialize_with = "lines")]
    pub raw: Text,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<ToolRequest>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stop_reason: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provider: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub server: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stand_in: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub not_captured: Vec<NotCaptured>,
    /// For a call of an app or an import.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub relayed: Option<AppCall>,
    /// Why it failed, for the one failed call that a handoff may be made of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub usage: Usage,
    #[serde(default, rename = "cost_nano_usd", skip_serializing_if = "Option::is_none")]
    pub cost: Option<Money>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AppCall {
    pub protocol: String,
    /// With `null` for its conversation, which is the call's prompt.
    #[serde(deserialize_with = "json")]
    pub request: Text,
    #[serde(default, deserialize_with = "some_json", skip_serializing_if = "Option::is_none")]
    pub own_request: Option<Text>,
    /// An import may lack these two.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    #[serde(default, deserialize_with = "some_json", skip_serializing_if = "Option::is_none")]
    pub response: Option<Text>,
    /// See [`super::Response::events`].
    #[serde(default, deserialize_with = "some_json", skip_serializing_if = "Option::is_none")]
    pub events: Option<Text>,
}

/// So many messages of the prompt of an earlier call, which is named by its place among its handoff's.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Repeat {
    pub handoff: HandoffId,
    pub call: usize,
    pub start: usize,
    pub count: usize,
}

/// It has a `role`, or else only `repeats`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct FrozenMessage {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repeats: Option<Repeat>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub role: Option<Role>,
    #[serde(default, deserialize_with = "lines", skip_serializing_if = "Text::is_empty")]
    pub text: Text,
    #[serde(default, deserialize_with = "lines", skip_serializing_if = "Text::is_empty")]
    pub added: Text,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<ToolRequest>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result: Option<ToolResult>,
    #[serde(default, deserialize_with = "some_json", skip_serializing_if = "Option::is_none")]
    pub raw: Option<Text>,
}

fn json<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Text, D::Error> {
    Exact::deserialize(deserializer).map(|exact| Text::stored(exact.0))
}

fn lines<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Text, D::Error> {
    Value::deserialize(deserializer).map(Text::stored)
}

fn each_json<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Text>, D::Error> {
    Vec::<Exact>::deserialize(deserializer).map(|all| all.into_iter().map(|exact| Text::stored(exact.0)).collect())
}

/// Keeps a value that is `null` apart from no value.
fn some_json<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Text>, D::Error> {
    json(deserializer).map(Some)
}

impl FrozenHandoff {
    /// Each with its path, in the order of the file.
    fn texts_mut(&mut self) -> Vec<(String, Layout, &mut Text)> {
        fn arguments<'a>(at: &str, calls: &'a mut [ToolRequest]) -> Vec<(String, Layout, &'a mut Text)> {
            let each = |(index, call): (usize, &'a mut ToolRequest)| {
                (format!("{at}/tool_calls/{index}/arguments"), Layout::String, &mut call.arguments)
            };
            calls.iter_mut().enumerate().map(each).collect()
        }
        let mut texts = Vec::new();
        for (index, call) in self.calls.iter_mut().enumerate() {
            let at = format!("{}/calls/{index}", self.id);
            for (index, message) in call.prompt.iter_mut().enumerate() {
                let at = format!("{at}/prompt/{index}");
                texts.push((format!("{at}/text"), Layout::Lines, &mut message.text));
                texts.push((format!("{at}/added"), Layout::Lines, &mut message.added));
                texts.extend(arguments(&at, &mut message.tool_calls));
                texts.extend(message.raw.as_mut().map(|raw| (format!("{at}/raw"), Layout::Json, raw)));
            }
            texts.push((format!("{at}/reasoning"), Layout::Lines, &mut call.reasoning));
            texts.push((format!("{at}/raw"), Layout::Lines, &mut call.raw));
            texts.extend(arguments(&at, &mut call.tool_calls));
            if let Some(AppCall { request, own_request, response, events, .. }) = &mut call.relayed {
                let bodies = [
                    ("request", Some(request)),
                    ("own_request", own_request.as_mut()),
                    ("response", response.as_mut()),
                    ("events", events.as_mut()),
                ];
                texts.extend(
                    bodies
                        .into_iter()
                        .filter_map(|(name, body)| Some((format!("{at}/relayed/{name}"), Layout::Json, body?))),
                );
            }
        }
        texts.extend(self.payload.as_mut().map(|payload| (format!("{}/payload", self.id), Layout::Json, payload)));
        texts.extend(self.first_edit.as_mut().map(|edit| (format!("{}/first_edit", self.id), Layout::Json, edit)));
        for (index, edit) in self.request_edits.iter_mut().enumerate() {
            texts.push((format!("{}/request_edits/{index}", self.id), Layout::Json, edit));
        }
        texts.retain(|(.., text)| !text.is_empty());
        texts
    }
}

fn one_or_more<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let Exact(value) = Exact::deserialize(deserializer)?;
    let texts: Option<Vec<String>> =
        json::one_or_more(&value).iter().map(|item| item.as_str().map(String::from)).collect();
    texts.ok_or_else(|| serde::de::Error::custom("`expect` takes an expression in quotes, or a list of them"))
}

/// The fields of an object, unread.
type Keys<'a> = BTreeMap<String, &'a RawValue>;

fn stray_expect(top: &Keys<'_>) -> Option<Error> {
    let is_near =
        |key: &str| key.len().abs_diff(6) <= 2 && text::nearest(key, &["expect"]).is_some_and(|(_, edits)| edits <= 2);
    let is_alike = |key: &&String| key.starts_with("expe") || is_near(key);
    if let Some(key) = top.keys().find(is_alike) {
        let cause = format!("`{key}` stands at the top of the fixture, where it would check nothing");
        return Some(Error::new(cause).hint("Move it into the handoff that it is about, as `expect`."));
    }
    let handoffs: Vec<Keys<'_>> = serde_json::from_str(top.get("handoffs")?.get()).ok()?;
    let key = BTreeSet::from_iter(handoffs.iter().flat_map(Keys::keys))
        .into_iter()
        .filter(|key| *key != "expect")
        .find(is_alike)?;
    Some(Error::new(format!("a handoff of the fixture has the unknown key `{key}`")).hint("Did you mean `expect`?"))
}

impl Fixture {
    pub fn read(path: &Path) -> Result<Self> {
        let mut fixture = Self::parse(&files::read_text(path, SIZE_LIMIT)?, &path.display().to_string())?;
        let file = files::absolute(path);
        fixture.paths_mut().for_each(|named| *named = files::absolute(&files::folder_of(&file).join(&named)));
        Ok(fixture)
    }

    fn paths_mut(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        let pipeline = if let Some(pipeline::Origin::Path(path)) = &mut self.pipeline { Some(path) } else { None };
        pipeline.into_iter().chain(&mut self.contracts_file)
    }

    pub fn parse(text: &str, file: &str) -> Result<Self> {
        let damaged = |error: serde_json::Error| {
            let cause = error.to_string();
            let cause = cause.split(" at line ").next().unwrap_or_default();
            Error::new(format!("{file}:{}: this fixture is damaged: {cause}", error.line())).hint(RESTORE)
        };
        let top: Keys<'_> = match serde_json::from_str(text) {
            Err(error) if text.contains(FIXTURE) => return Err(damaged(error)),
            top => top.unwrap_or_default(),
        };
        let header = |format: &RawValue, version: &RawValue| {
            Some(Header { format: serde_json::from_str(format.get()).ok()?, version: version.get().parse().ok()? })
        };
        let header = top.get("format").zip(top.get("version")).and_then(|(format, version)| header(format, version));
        let version = Header::require(header, FIXTURE, file)?;
        let mut fixture = Self {
            version: CURRENT,
            lacks_tools: version == 1,
            stray_expect: stray_expect(&top),
            ..serde_json::from_str(text).map_err(damaged)?
        };
        fixture.masks.add_from(text);
        let mut texts = Vec::from_iter(fixture.handoffs.iter_mut().flat_map(FrozenHandoff::texts_mut));
        let (mut reader, mut resolved) = (fixture_texts::Reader::new(version), Default::default());
        texts.iter_mut().for_each(|(path, layout, text)| reader.add(path.clone(), *layout, text));
        for (path, layout, text) in texts {
            *text = reader.field(&path, layout, &mut resolved).map_err(|why| {
                Error::new(format!("{file}: this fixture is damaged: in {path}, {why}")).hint(RESTORE)
            })?;
        }
        Ok(fixture)
    }

    pub(super) fn to_json(&self) -> Result<String> {
        let (mut stored, mut writer) = (self.clone(), fixture_texts::Writer::default());
        for (path, layout, text) in stored.handoffs.iter_mut().flat_map(FrozenHandoff::texts_mut) {
            writer.store(path, layout, text);
        }
        Ok(json::escape_hidden(&serde_json::to_string_pretty(&stored)?) + "\n")
    }

    /// Masks what is to be redacted, each of `known` and each key of a well-known kind. Says where it had keys.
    pub fn write(&self, path: &Path, known: &[Key], existing: Existing) -> Result<Option<String>> {
        let (stored, keys) = self.masked(known)?;
        let (mut stored, file) = (stored.with_redaction()?, files::absolute(path));
        for named in stored.paths_mut() {
            let relative = pathdiff::diff_paths(&named, files::folder_of(&file)).unwrap_or_else(|| named.clone());
            *named = relative.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/").into();
        }
        let text = stored.to_json()?;
        files::write_atomic(path, &text, existing)?;
        let mut found: Vec<(usize, &str)> = keys
            .iter()
            .filter_map(|key| Some((text::line_of(&text, text.find(&key.mask())?), key.what.as_str())))
            .collect();
        found.sort_unstable();
        found.dedup_by_key(|(_, what)| *what);
        let places = found.iter().map(|(line, what)| format!("{what}, first at {}:{line}", path.display()));
        Ok(places.reduce(|all, place| format!("{all}; {place}")).map(|places| format!("Masked {places}.")))
    }
}
