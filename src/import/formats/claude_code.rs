//! A session of Claude Code, with its sub-agents' files.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::format::{Collected, Format, Reader};
use crate::base::files;
use crate::base::json::{self, items};
use crate::import::call::{ModelCall, Recorded, count, microseconds};
use crate::import::messages::{Said, text_in};
use crate::import::prompts::stop_reason;
use crate::import::threads::{INTERRUPTED, Thread, linked};
use crate::protocol::Answer;
use crate::session::{NotCaptured, Role, Usage};

pub const FORMAT: Format = Format {
    name: "Claude Code",
    reader: Reader::OfDocuments {
        is_it: |line| line["sessionId"].is_string() && line.get("parentUuid").is_some(),
        read,
    },
};

/// The model of a line that no model wrote.
const SYNTHETIC: &str = "<synthetic>";

/// In the session's own folder, or beside it as older versions have them.
fn sub_agent_files(path: &Path) -> Vec<PathBuf> {
    let own = path.with_extension("").join("subagents");
    let folders =
        [own.clone(), files::folder_of(path).to_owned()].into_iter().chain(files::folders_in(&own.join("workflows")));
    let is_an_agents = |file: &PathBuf| {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        name.starts_with("agent-") && !name.starts_with("agent-acompact") && file.file_name() != path.file_name()
    };
    folders.flat_map(|folder| files::list(&folder, "jsonl")).filter(is_an_agents).collect()
}

fn read(own: &[Value], path: &Path, collected: &mut Collected) {
    let session = own.iter().rev().find_map(|line| line["sessionId"].as_str()).unwrap_or_default();
    let is_main = own.iter().any(|line| line["isSidechain"] == false);
    collected.look_at(&path.with_extension("").join("subagents"));
    let (mut beside, mut about) = (Vec::new(), HashMap::new());
    for file in sub_agent_files(path).into_iter().filter(|_| is_main) {
        let lines = collected.documents_beside(&file);
        if let Some(first) = lines.iter().find(|line| line["agentId"].is_string() && line["sessionId"] == session) {
            about.insert(
                text_in(first, &["agentId"]),
                files::read_json(&file.with_extension("meta.json")).unwrap_or_default(),
            );
            beside.extend(lines);
        }
    }
    let (mut by_agent, mut seen) = (BTreeMap::<&str, Vec<&Value>>::new(), HashSet::new());
    for line in own.iter().chain(&beside).filter(|line| line["uuid"].as_str().is_some_and(|id| seen.insert(id))) {
        let agent = if line["isSidechain"] == true { line["agentId"].as_str().unwrap_or("sidechain") } else { "" };
        by_agent.entry(agent).or_default().push(line);
    }
    let results = by_agent.values().flatten().filter_map(|line| {
        let call = items(&line["message"]["content"]).find_map(|block| block["tool_use_id"].as_str())?;
        Some((line["toolUseResult"]["agentId"].as_str()?, call))
    });
    let results = HashMap::<&str, &str>::from_iter(results);
    let threads = by_agent.iter().map(|(id, lines)| {
        let meta = about.get(*id).unwrap_or(&Value::Null);
        let started_by = meta["toolUseId"].as_str().or(results.get(id).copied()).map(String::from);
        let agent = if id.is_empty() { Some("main") } else { meta["agentType"].as_str() }.map(String::from);
        thread(Thread { id: (*id).to_owned(), agent, started_by, ..Thread::default() }, lines)
    });
    let mut calls = linked(threads.collect());
    name_sub_agents(&mut calls);
    calls.iter_mut().for_each(|call| call.not_captured.push(NotCaptured::System));
    let missing = results.keys().filter(|agent| !by_agent.contains_key(**agent)).count();
    collected
        .note_missing_sub_agents(missing, "They are looked for in the folder that has the session's name, beside it.");
    let folder = own.iter().find_map(|line| line["cwd"].as_str()).unwrap_or_default();
    collected.add_run(Recorded::of(session, calls).in_folder(folder));
}

/// By the `subagent_type` of the call that started each, where its own file does not say.
fn name_sub_agents(calls: &mut [ModelCall]) {
    let mut names = HashMap::new();
    for index in 0..calls.len() {
        let (thread, first) = (calls[index].key.split('/').next().unwrap_or_default().to_owned(), &calls[index]);
        let name = names.entry(thread).or_insert_with(|| {
            let starter =
                first.senders.iter().flatten().find_map(|(key, _)| calls.iter().find(|call| call.key == *key));
            let spawns = starter.into_iter().flat_map(|call| &call.answer.tool_calls);
            let spawns = Vec::from_iter(spawns.filter_map(|call| json::parse(&call.arguments).ok()));
            let is_its_task = |it: &&Value| first.messages.first().is_some_and(|task| it["prompt"] == *task.text);
            let spawn = spawns.iter().find(is_its_task).or(spawns.first());
            spawn.and_then(|it| it["subagent_type"].as_str()).unwrap_or("sub-agent").to_owned()
        });
        calls[index].agent.get_or_insert_with(|| name.clone());
    }
}

/// It is repeated on each line of a reply, and the input leaves out what was cached.
fn usage(lines: &[&Value]) -> Usage {
    let most = |key: &str| lines.iter().filter_map(|line| count(&line["message"]["usage"][key])).max();
    let (cached, written) = (most("cache_read_input_tokens"), most("cache_creation_input_tokens"));
    let all = |own: u64| own.saturating_add(cached.unwrap_or(0)).saturating_add(written.unwrap_or(0));
    Usage {
        input_tokens: most("input_tokens").map(all),
        output_tokens: most("output_tokens"),
        cached_tokens: cached,
        cache_write_tokens: written,
        reasoning_tokens: None,
    }
}

/// One reply is a line for each block, and results of tools may stand between those.
fn thread(mut thread: Thread, lines: &[&Value]) -> Thread {
    let mut replies = HashMap::<&str, Vec<&Value>>::new();
    for line in lines.iter().filter(|line| line["type"] == "assistant") {
        replies.entry(line["message"]["id"].as_str().unwrap_or_default()).or_default().push(line);
    }
    let (mut lengths, mut before) = (HashMap::<&str, usize>::new(), None);
    for line in lines {
        let (message, time) = (&line["message"], microseconds(&line["timestamp"]));
        match line["type"].as_str() {
            _ if thread.is_past_its_limit() => break,
            Some("system") if line["subtype"] == "compact_boundary" => (thread.history, lengths) = Default::default(),
            Some("user") => {
                let said = Said::of(message);
                // A rewind goes back to before an earlier prompt.
                let kept = line["parentUuid"]
                    .as_str()
                    .and_then(|parent| lengths.get(parent))
                    .filter(|_| said.results.is_empty());
                let has_a_prompt = |kept: &&usize| thread.history.iter().skip(**kept).any(|it| it.role == Role::User);
                kept.filter(has_a_prompt).into_iter().for_each(|kept| thread.history.truncate(*kept));
                thread.hear(&said);
            }
            Some("assistant") if let Some(blocks) = replies.remove(message["id"].as_str().unwrap_or_default()) => {
                let end = blocks.iter().filter_map(|line| microseconds(&line["timestamp"])).max();
                add_reply(&mut thread, &blocks, before.or(time).zip(end).map(|(start, end)| (start.min(end), end)));
            }
            _ => {}
        }
        before = time.filter(|_| message.is_object()).or(before);
        lengths.extend(line["uuid"].as_str().map(|id| (id, thread.history.len())));
    }
    thread
}

fn add_reply(thread: &mut Thread, lines: &[&Value], time: Option<(i64, i64)>) {
    let mut answer = Answer { usage: usage(lines), ..Answer::default() };
    for line in lines {
        crate::protocol::read_steps(&line["message"]["usage"], &mut answer);
        Said::of(&line["message"]).add_to(&mut answer);
        answer.stop_reason = stop_reason(&line["message"]["stop_reason"]).or(answer.stop_reason);
    }
    let (model, is_an_error) = (text_in(&lines[0]["message"], &["model"]), lines[0]["isApiErrorMessage"] == true);
    if is_an_error {
        thread.answer("", Answer::default(), time).error = Some(answer.text);
    } else if model == SYNTHETIC {
        // It is what was left of a reply that the person interrupted.
        thread.hear(&Said::of(&lines[0]["message"]));
        let last = thread
            .calls
            .last_mut()
            .filter(|last| last.error.as_deref() == Some(INTERRUPTED) && !last.has_said_something());
        last.into_iter().for_each(|last| last.answer.text.clone_from(&answer.text));
    } else {
        let has_ended = answer.stop_reason.is_some();
        let call = thread.answer(&model, answer, time);
        call.provider = Some("anthropic".into());
        call.error = (!has_ended && !call.has_said_something()).then(|| INTERRUPTED.into());
    }
}
