//! Each text is stored once, the exact request can be rebuilt, and a reference that is broken is named.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::support::*;

fn page(name: &str) -> String {
    String::from_iter((0..40).map(|line| format!("Line {line} of \"{name}\", with an é.\n"))) + &format!("END-{name}.")
}

/// Four interleaved conversations with one system prompt, one tool list and one image. Gives each request.
fn conversations(sandbox: &Sandbox, calls: usize) -> Vec<Value> {
    let (proxy, client) = sandbox.proxy("");
    let tools = json!([{"type": "function", "function": {"name": "look", "description": page("tool")}}]);
    let image = json!({"type": "image_url", "image_url": {"url": format!("data:image/png;base64,{}", "SU1H".repeat(300) + "RU5E")}});
    let mut histories = vec![vec![json!({"role": "system", "content": page("system")})]; 4];
    let each = |call: usize| {
        let (history, question) = (&mut histories[call % 4], page(&format!("q{call}")));
        let content =
            if call < 4 { json!([image, {"type": "text", "text": question}, image]) } else { question.into() };
        history.push(json!({"role": "user", "content": content}));
        let request = json!({"model": "test", "messages": history, "tools": tools, "seed": call});
        history.push(json!({"role": "assistant", "content": page(&format!("a{call}"))}));
        let choices = json!([{"message": history.last(), "finish_reason": "stop"}]);
        sandbox.server.queue(Reply::raw(200, &json!({"choices": choices}).to_string()));
        assert_eq!(client.chat(&request).status, 200);
        request
    };
    let requests = (0..calls).map(each).collect();
    proxy.end().exits(0);
    sandbox.run("save s.jsonl f.json").exits(0);
    requests
}

#[test]
fn interleaved_conversations_store_each_text_once_and_give_back_each_request() {
    let sandbox = Sandbox::new(&[]);
    let requests = conversations(&sandbox, 24);
    for file in ["s.jsonl", "f.json"] {
        let stored = sandbox.read(file);
        let names = (0..24).flat_map(|call| [format!("END-q{call}."), format!("END-a{call}.")]);
        for end in names.chain(["END-system.", "END-tool.", "SU1HRU5E"].map(String::from)) {
            // A fixture has the last payload as the run's output too.
            let most = if end == "END-a23." { 2 } else { 1 };
            assert!(
                (1..=most).contains(&stored.matches(&end).count()),
                "{end} in {file}: {}",
                stored.matches(&end).count()
            );
        }
        for call in [0, 5, 22, 23] {
            let rebuilt = sandbox.run(&format!("show {file} --request h{}", call + 1)).exits(0).out;
            assert_eq!(rebuilt.trim_end(), requests[call].to_string());
        }
    }
    let (proxy, client) = sandbox.proxy("--replay f.json");
    let replies = HashSet::<String>::from_iter(requests.iter().map(|request| client.chat(request).body));
    proxy.end().exits(0);
    assert_eq!(replies.len(), 24);
}

#[test]
fn a_broken_reference_in_a_fixture_is_named() {
    let sandbox = Sandbox::new(&[]);
    conversations(&sandbox, 9);
    let whole: Value = serde_json::from_str(&sandbox.read("f.json")).unwrap();
    let same_as = |path: &str| json!({"$same_as": path});
    let repeats =
        |handoff: &str, count: usize| json!({"repeats": {"handoff": handoff, "call": 0, "start": 0, "count": count}});
    for (pointer, written, why) in [
        ("/handoffs/4/calls/0/raw", same_as("h99/calls/0/raw"), "h99/calls/0/raw leads nowhere"),
        ("/handoffs/0/calls/0/raw", same_as("h1/payload/text"), "leads in a circle"),
        ("/handoffs/0/calls/0/prompt/0", repeats("h9", 2), "of h9/calls/0, and no call before it"),
        ("/handoffs/4/calls/0/prompt/0", repeats("h1", 7), "repeats 7 messages"),
    ] {
        let mut fixture = whole.clone();
        *fixture.pointer_mut(pointer).unwrap() = written;
        sandbox.write("f.json", fixture.to_string());
        sandbox.run("show f.json").exits(2).reports("damaged").reports(why);
    }
    let mut fixture = whole.clone();
    fixture["handoffs"].as_array_mut().unwrap().remove(0);
    sandbox.write("f.json", fixture.to_string());
    sandbox.run("show f.json").exits(2).reports("h1/calls/0");
}

#[test]
fn a_session_that_has_lost_a_line_names_the_text_that_went_with_it() {
    let sandbox = Sandbox::new(&[]);
    conversations(&sandbox, 3);
    let lines = sandbox.lines("s.jsonl");
    let kept = lines.iter().filter(|line| !line.contains("END-system."));
    sandbox.write("s.jsonl", String::from_iter(kept.map(|line| format!("{line}\n"))));
    sandbox.run("show s.jsonl").exits(2).reports("s.jsonl:3").reports("which no line before it has");
}

#[test]
fn the_first_write_raises_the_version_of_an_old_session_and_changes_nothing_else() {
    let (sandbox, old) = (Sandbox::new(&[]), include_str!("frozen/v1-session.jsonl"));
    sandbox.write("s.jsonl", old);
    sandbox.open("open s.jsonl").sees("h5").press("q").exits();
    assert_eq!(sandbox.read("s.jsonl"), old);
    sandbox.run("review approve s.jsonl h5").exits(0);
    assert!(sandbox.read("s.jsonl").starts_with(&old.replacen("\"version\":1", "\"version\":2", 1)));
}

#[test]
fn a_call_records_its_start_its_stop_reason_its_provider_and_the_reply_untrimmed() {
    let sandbox = Sandbox::finished(&[&format!("\n {GOOD}\n\n"), "Done"]);
    let line = sandbox.lines("s.jsonl").into_iter().find(|line| line.contains("\"event\":{\"call\"")).unwrap();
    let entry: Value = serde_json::from_str(&line).unwrap();
    let (call, time) =
        (&entry["event"]["call"], |time: &Value| time.as_str().unwrap().parse::<jiff::Timestamp>().unwrap());
    assert!(time(&call["started"]) <= time(&entry["at"]));
    assert_eq!((&call["reply"]["stop_reason"], &call["reply"]["provider"]), (&json!("complete"), &json!("openai")));
    assert_eq!(call["reply"]["text"], format!("\n {GOOD}\n\n"));
}

#[cfg(unix)]
#[test]
fn long_work_shows_its_progress_and_esc_cancels_it() {
    let sandbox = Sandbox::finished(&[GOOD, "Done"]);
    // Nothing writes to it, so reading it takes for ever.
    assert!(std::process::Command::new("mkfifo").arg(sandbox.path("slow")).status().unwrap().success());
    let mut pty = sandbox.open("open s.jsonl");
    pty.sees("FINISHED").press("Dslow\r").sees("Comparing… 0.").sees("Esc cancel").press(keys::ESC);
    pty.sees("Comparing was cancelled").press("tmoon\r").sees("Added at h1").press("qq").exits();
}

#[test]
fn a_refusal_names_the_limit_that_was_passed() {
    let sandbox = Sandbox::new(&[]);
    let choice = json!({"message": {"content": "Hi"}, "finish_reason": "stop"});
    sandbox.server.queue(Reply::raw(200, &json!({"choices": vec![choice; 200]}).to_string()));
    sandbox.run("run p.toml").exits(1).reports("limit of 128 choices");
    sandbox.write("f.json", r#"{"format": "baton-fixture""#);
    std::fs::File::options().write(true).open(sandbox.path("f.json")).unwrap().set_len(5 << 30).unwrap();
    sandbox.run("show f.json").exits(2).reports("limit of 1024 MB");
}

#[test]
fn a_line_that_a_merge_adds_to_a_text_never_shifts_the_lines_that_are_taken_from_it() {
    let shared = page("shared");
    let sandbox = Sandbox::with(&format!(
        "[agents.a]\nprompt = '''{shared}\nA'''\nnext = 'b'\n[agents.b]\nprompt = '''{shared}\nB'''"
    ));
    sandbox.report("", 0);
    let mut fixture: Value = serde_json::from_str(&sandbox.read("replayed.json")).unwrap();
    let first = fixture.pointer_mut("/handoffs/0/calls/0/prompt/0/text").unwrap();
    first.as_array_mut().unwrap().insert(0, "Merged in".into());
    sandbox.write("replayed.json", fixture.to_string());
    sandbox.run("show replayed.json").exits(2).reports("does not have the lines that are referred to");
}
