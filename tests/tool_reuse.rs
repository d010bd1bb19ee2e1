//! An earlier result stands in for a tool call only while no different write has reached its server.

use serde_json::json;

use crate::support::*;

const A: (&str, &str) = ("write", r#"{"text":"A"}"#);
const B: (&str, &str) = ("write", r#"{"text":"B"}"#);
const READ: (&str, &str) = ("read", "{}");

fn clerk(tools: &str) -> Sandbox {
    Sandbox::with_tools(&format!(
        "[agents.clerk]\nprompt = 'File it.'\ntools = {tools}\ncontract = 'c'\n\
         [contracts.c]\nformat = 'text'\nchecks = [{{ test = \"payload.text != 'bad'\" }}]"
    ))
}

fn lines(calls: &[(&str, &str)]) -> Vec<String> {
    calls.iter().map(|(name, arguments)| format!("{name} {arguments}")).collect()
}

#[test]
fn a_retry_a_fork_and_a_new_recording_make_a_call_again_after_a_different_write() {
    for (first, second, made_again) in [
        (&[A][..], &[B, A][..], &[B, A][..]),
        (&[A, B], &[A], &[A]),
        (&[A, B], &[B, A], &[A]),
        (&[READ, A], &[READ], &[READ]),
        (&[A, READ], &[A, READ], &[]),
    ] {
        for way in ["retry", "fork", "record"] {
            let sandbox = clerk("['box/read', 'box/write']");
            let ask = |calls, answer| {
                sandbox.calls(calls);
                sandbox.reply(&[answer]);
            };
            ask(first, if way == "retry" { "bad" } else { "done" });
            ask(second, "done");
            sandbox.report("", 0);
            if way == "fork" {
                sandbox.run("fork s.jsonl h1").exits(0);
                sandbox.run("resume s.jsonl").exits(0);
            } else if way == "record" {
                sandbox.change("p.toml", "File it.", "File it again.");
                sandbox.run("test replayed.json --record --model openai/test").exits(0);
            }
            assert_eq!(sandbox.ran(), lines(&[first, made_again].concat()), "{way} of {first:?} by {second:?}");
        }
    }
}

#[test]
fn recording_again_runs_nothing_where_no_reply_is_new() {
    let sandbox = clerk("['box/write']");
    sandbox.calls(&[A, B]);
    sandbox.report("", 0);
    sandbox.run("test replayed.json --record --model openai/test").exits(0);
    assert_eq!(sandbox.ran(), lines(&[A, B]));
}

#[test]
fn a_live_replay_knows_of_the_writes_on_other_branches() {
    let sandbox = clerk("['box/write']");
    sandbox.calls(&[A]);
    sandbox.report("", 0);
    sandbox.run("fork s.jsonl h1").exits(0);
    sandbox.calls(&[B]);
    sandbox.run("resume s.jsonl").exits(0);
    sandbox.run("save s.jsonl f.json --branch b1").exits(0);
    sandbox.calls(&[A]);
    sandbox.run("replay f.json --live all").exits(0);
    assert_eq!(sandbox.ran(), lines(&[A, B, A]));
}

#[test]
fn a_call_that_is_made_again_needs_its_approval_again() {
    let sandbox = clerk("[{ name = 'box/write', approve = true }]");
    sandbox.calls(&[A, B]);
    sandbox.run("run p.toml --session s.jsonl").exits(3);
    for (id, code) in [("c2", 3), ("c3", 0)] {
        sandbox.run(&format!("review approve s.jsonl {id}")).exits(0);
        sandbox.run("resume s.jsonl").exits(code);
    }
    sandbox.run("fork s.jsonl h1").exits(0);
    sandbox.calls(&[A]);
    sandbox.run("resume s.jsonl").exits(3).reports("this tool needs approval");
    assert_eq!(sandbox.ran(), lines(&[A, B]));
}

#[test]
fn what_counts_is_when_a_write_was_made_and_on_which_server() {
    for (server, made_again) in [("box", &[A][..]), ("other", &[])] {
        let sandbox = Sandbox::with_tools(&format!(
            "start = ['held', 'free']\nlimits.parallel = 1\n\
             agents.held = {{ tool = {{ name = '{server}/write', approve = true }}, arguments.text = \"'B'\" }}\n\
             agents.free = {{ tool = 'box/write', arguments.text = \"'A'\" }}"
        ));
        let servers = json!({"box": {"command": stub()}, "other": {"command": stub()}});
        sandbox.write("home/config/baton/mcp.json", json!({"mcpServers": servers}).to_string());
        sandbox.run("run p.toml --session s.jsonl").exits(3);
        sandbox.run("review approve s.jsonl c1").exits(0);
        sandbox.run("resume s.jsonl").exits(0);
        sandbox.run("fork s.jsonl h1").exits(0);
        sandbox.run("resume s.jsonl").exits(0);
        assert_eq!(sandbox.ran(), lines(&[&[A, B], made_again].concat()));
    }
}

#[test]
fn the_pipeline_has_the_last_word_on_what_is_a_write() {
    let sandbox = clerk("['box/write', { name = 'box/read', read_only = false }]");
    sandbox.calls(&[A, READ]);
    sandbox.reply(&["bad"]);
    sandbox.calls(&[A]);
    sandbox.report("", 0);
    assert_eq!(sandbox.ran(), lines(&[A, READ, A]));
}
