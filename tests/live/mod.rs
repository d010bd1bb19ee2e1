//! Against a real Ollama server, Redis, MCP servers and agent frameworks. Ignored by default; CONTRIBUTING.md has the command.

#[cfg(unix)]
mod proxy;
mod redis;
mod tools;

use std::time::Duration;

use crate::support::keys::*;
use crate::support::*;

/// A sandbox that calls the real server, and the name of the model there.
fn real() -> (Sandbox, String) {
    let mut sandbox = Sandbox::new(&[]);
    let host = std::env::var("OLLAMA_HOST").expect("set OLLAMA_HOST to a running Ollama server");
    sandbox.set("OLLAMA_HOST", &host);
    let base = format!("http://{}", host.trim_start_matches("http://"));
    sandbox.set("OPENAI_BASE_URL", &format!("{base}/v1"));
    sandbox.set("ANTHROPIC_BASE_URL", &base);
    (sandbox, std::env::var("BATON_LIVE_MODEL").unwrap_or_else(|_| "smollm2".into()))
}

/// A small model may well break the contract, so a held handoff is replaced by hand.
fn runs_to_the_end_and_replays(provider: &str) {
    let (sandbox, model) = real();
    let mut report =
        sandbox.run(&format!("run researcher-writer --model {provider}/{model} --session s.jsonl --json")).json();
    if report["status"] == "needs_review" {
        sandbox.write("baton.json", baton().to_string());
        sandbox.run("review approve s.jsonl h2 --payload baton.json").exits(0);
        report = sandbox.run("resume s.jsonl --json").json();
    }
    assert_eq!(report["status"], "finished", "{report:#}");
    assert!(!report["output"]["text"].as_str().unwrap().is_empty());
    let usage = &report["handoffs"][0]["usage"];
    assert!(usage["input_tokens"].as_u64() > Some(100) && usage["output_tokens"].as_u64() > Some(0), "{usage}");
    sandbox.run("save s.jsonl f.json").exits(0);
    sandbox.run("test f.json").exits(0);
}

#[test]
#[ignore = "needs a model server"]
fn chat_completions() {
    runs_to_the_end_and_replays("openai");
}

#[test]
#[ignore = "needs a model server"]
fn responses() {
    runs_to_the_end_and_replays("openai-responses");
}

#[test]
#[ignore = "needs a model server"]
fn messages() {
    runs_to_the_end_and_replays("anthropic");
}

#[test]
#[ignore = "needs a model server"]
fn a_token_cap_is_kept_and_the_cut_off_reply_is_no_handoff() {
    for provider in ["ollama", "openai", "openai-responses", "anthropic"] {
        let (sandbox, model) = real();
        sandbox.write(
            "p.toml",
            "[agents.a]\nprompt = 'Tell a long story about the sea.'\nmax_tokens = 8\ntemperature = 0",
        );
        sandbox.run(&format!("run p.toml --model {provider}/{model}")).exits(1).reports("token limit");
    }
}

#[test]
#[ignore = "needs a model server"]
fn an_edit_in_the_workbench_reaches_a_real_writer() {
    let (sandbox, model) = real();
    let mut pty = sandbox.open(&format!("step researcher-writer --model ollama/{model} --session s.jsonl"));
    pty.patience = Duration::from_secs(600);
    pty.sees("READY").press(" ").sees("streaming").sees("h1 researcher→writer");
    pty.press("e").retype(&baton().to_string()).press(KEEP).sees("PASSED h2");
    pty.press("c").sees("FINISHED").sees("Your task: Write the explainer").press("q").exits();
    assert_eq!(sandbox.show("s.jsonl")["handoffs"][2]["source"], "live");
}

#[test]
#[ignore = "needs a model server"]
fn a_model_that_is_not_there_is_named() {
    real().0.run("run researcher-writer --model ollama/no-such-model").exits(1).reports("ollama pull no-such-model");
}

/// A small model often breaks a contract, so a run may be held, but never without a failed check or a note.
#[test]
#[ignore = "needs a model server"]
fn every_built_in_finishes_or_is_held_with_its_reason() {
    for name in crate::patterns::BUILT_INS {
        let (sandbox, model) = real();
        let report = sandbox.run(&format!("run {name} --model ollama/{model} --session s.jsonl --json")).json();
        let held = report["handoffs"].as_array().unwrap().iter().filter(|handoff| handoff["decision"] == "held");
        let has_reason =
            held.clone().count() > 0 && held.into_iter().all(|it| it["verdict"] == "fail" || it["note"].is_string());
        assert!(
            report["status"] == "finished" || report["status"] == "needs_review" && has_reason,
            "{name}: {}",
            report["error"]
        );
        sandbox.replays("s.jsonl");
    }
}
