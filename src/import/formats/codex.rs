//! A session of Codex CLI, with its sub-agents' files.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::format::{Collected, Format, Reader};
use crate::base::files;
use crate::base::json::items;
use crate::import::call::{Recorded, count, microseconds};
use crate::import::messages::{Said, field, opened, text_in};
use crate::import::threads::{INTERRUPTED, Thread, linked};
use crate::import::transcripts::rollouts_below;
use crate::protocol::Answer;
use crate::session::{Role, Usage};

pub const FORMAT: Format = Format {
    name: "Codex",
    reader: Reader::OfDocuments {
        is_it: |line| {
            ["session_meta", "response_item"].iter().any(|kind| line["type"] == *kind) && line["payload"].is_object()
        },
        read,
    },
};

/// Those in its own folder, and in the folders of the other days if it is in such a one.
fn rollouts(path: &Path) -> Vec<PathBuf> {
    let absolute = files::absolute(path);
    let is_dated = absolute
        .ancestors()
        .skip(1)
        .take(3)
        .all(|it| it.file_name().is_some_and(|it| it.to_string_lossy().parse::<u16>().is_ok()));
    match absolute.ancestors().nth(4).filter(|_| is_dated) {
        Some(root) => rollouts_below(root),
        None => files::list(files::folder_of(&absolute), "jsonl"),
    }
}

/// The ids of the threads that it has started, each with the call that did.
fn children(lines: &[Value]) -> Vec<(String, String)> {
    let child = |payload: &Value| {
        let (output, item) = (opened(&payload["output"]), payload.get("item").unwrap_or(payload));
        let id = output["agent_id"].as_str().or(item["agent_thread_id"].as_str())?;
        Some((id.to_owned(), text_in(item, &["call_id", "id"])))
    };
    lines.iter().filter_map(|line| child(&line["payload"])).collect()
}

fn read(own: &[Value], path: &Path, collected: &mut Collected) {
    let (mut threads, mut waiting) = (vec![thread(own, None, &HashSet::new())], children(own));
    let turns =
        own.iter().filter(|line| line["type"] == "turn_context").filter_map(|line| line["payload"]["turn_id"].as_str());
    let (turns, files) = (HashSet::from_iter(turns), if waiting.is_empty() { Vec::new() } else { rollouts(path) });
    collected.look_at(files::folder_of(path));
    let mut seen = HashSet::from([threads[0].id.clone()]);
    while let Some((id, call)) = waiting.pop() {
        let is_its_file =
            |file: &&PathBuf| id.len() >= 8 && file.file_stem().is_some_and(|it| it.to_string_lossy().ends_with(&id));
        if let (true, Some(file)) = (seen.insert(id.clone()), files.iter().find(is_its_file)) {
            let lines = collected.documents_beside(file);
            waiting.extend(children(&lines));
            threads.push(thread(&lines, Some(call), &turns));
        }
    }
    collected.note_missing_sub_agents(
        seen.len() - threads.len(),
        "They are looked for in the same folder, or in another day's.",
    );
    let folder = own.iter().find_map(|line| line["payload"]["cwd"].as_str()).unwrap_or_default();
    collected.add_run(Recorded::of(&threads[0].id.clone(), linked(threads)).in_folder(folder));
}

fn usage(counts: &Value) -> Usage {
    Usage {
        input_tokens: count(&counts["input_tokens"]),
        output_tokens: count(&counts["output_tokens"]),
        cached_tokens: count(&counts["cached_input_tokens"]),
        cache_write_tokens: None,
        reasoning_tokens: count(&counts["reasoning_output_tokens"]),
    }
}

/// Items have no reply's id. A reply is the reasoning, text and calls up to the next count of tokens or other message.
struct Replies {
    thread: Thread,
    model: String,
    /// The reply so far, and the time of its last item.
    open: Option<(Answer, Option<i64>)>,
    /// The time of the last message that a model was given.
    asked: Option<i64>,
}

impl Replies {
    fn end_reply(&mut self) {
        if let Some((answer, end)) = self.open.take() {
            let time = self.asked.or(end).zip(end).map(|(start, end)| (start.min(end), end));
            let call = self.thread.answer(&self.model, answer, time);
            call.provider = Some("openai".into());
            call.error = (!call.has_said_something()).then(|| INTERRUPTED.into());
        }
    }

    fn add_item(&mut self, item: &Value, time: Option<i64>, is_copied: bool) {
        let said = match item["type"] == "agent_message" {
            true => Said::of(
                &json!({"role": "user", "name": item["author"], "content": field(item, &["content", "message"])}),
            ),
            false => Said::of(item),
        };
        if said.role == Role::Assistant && !is_copied {
            let (answer, end) = self.open.get_or_insert_default();
            *end = time;
            said.add_to(answer);
        } else {
            self.end_reply();
            self.thread.hear(&said);
            self.asked = time;
        }
    }
}

/// A child that is forked begins with a copy of its parent's turns, which are history and no calls of its own.
fn thread(lines: &[Value], started_by: Option<String>, parents_turns: &HashSet<&str>) -> Thread {
    let meta = lines.iter().find(|line| line["type"] == "session_meta").map_or(&Value::Null, |line| &line["payload"]);
    let spawn = &meta["source"]["subagent"]["thread_spawn"];
    let agent = field(spawn, &["agent_role", "agent_path", "agent_nickname"])
        .as_str()
        .map_or("main", |it| it.rsplit('/').next().unwrap_or(it));
    let thread = Thread { id: text_in(meta, &["id"]), agent: Some(agent.into()), started_by, ..Thread::default() };
    let mut reader = Replies { thread, model: String::new(), open: None, asked: None };
    let system = Said::of(&json!({"role": "system", "content": meta["base_instructions"]["text"]}));
    reader.thread.hear(&system);
    let (first_own, mut is_a_parents_turn, mut seen) =
        (count(&meta["subagent_history_start_ordinal"]), false, HashSet::new());
    for line in lines.iter().filter(|line| seen.insert(line.to_string())) {
        let (payload, time) = (&line["payload"], microseconds(&line["timestamp"]));
        is_a_parents_turn = payload["turn_id"].as_str().map_or(is_a_parents_turn, |turn| parents_turns.contains(turn));
        let is_copied =
            is_a_parents_turn || count(&line["ordinal"]).zip(first_own).is_some_and(|(it, first)| it < first);
        let counts = field(&payload["info"], &["last_token_usage"]);
        let counts = if line["type"] == "token_usage_record" { &payload["usage"] } else { counts };
        match line["type"].as_str() {
            _ if reader.thread.is_past_its_limit() => break,
            Some("turn_context") => reader.model = text_in(payload, &["model"]),
            Some("response_item") => reader.add_item(payload, time, is_copied),
            Some("compacted") => {
                reader.end_reply();
                reader.thread.history.clear();
                reader.thread.hear(&system);
                items(&payload["replacement_history"]).for_each(|item| reader.add_item(item, time, true));
            }
            _ if count(&counts["input_tokens"]) > Some(0) && !is_copied => {
                reader.end_reply();
                let last = reader.thread.calls.last_mut().filter(|last| last.answer.usage.input_tokens.is_none());
                last.into_iter().for_each(|last| last.answer.usage = usage(counts));
            }
            _ => {}
        }
    }
    reader.end_reply();
    reader.thread
}
