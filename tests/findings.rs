//! Findings in a pipeline's run, and its overview.

use serde_json::json;

use crate::support::keys::*;
use crate::support::*;

const RELAY: &str = r#"model = "openai/test"
input.request = "Plan a dinner for 12 guests, for at most 400 euros"
agents.planner = { prompt = "{{ input.request }}", contract = "any", next = "cook" }
agents.cook = { prompt = "Write the shopping list for this plan:\n{{ received.plan }}" }
contracts.any = {}
"#;
const WHOLE: &str = r#"{"plan": "Lentil soup and fresh bread for 12, within 400 euros"}"#;

fn relay(replies: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new(replies);
    sandbox.write("p.toml", RELAY);
    sandbox
}

fn found(sandbox: &Sandbox, code: i32) -> Vec<String> {
    findings(&sandbox.run("run p.toml --session s.jsonl --json").exits(code).json())
}

fn counted(text: &str, stop: &str, tokens: u64) -> Reply {
    let choices = json!([{"message": {"role": "assistant", "content": text}, "finish_reason": stop}]);
    Reply::raw(
        200,
        &json!({"choices": choices, "usage": {"prompt_tokens": tokens, "completion_tokens": 9}}).to_string(),
    )
}

#[test]
fn no_built_in_has_a_finding_on_its_good_path() {
    let names = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/pipelines")).unwrap();
    for name in names.map(|entry| entry.unwrap().path().file_stem().unwrap().to_str().unwrap().to_owned()) {
        assert_eq!(findings(&Sandbox::new(&[]).run(&format!("run {name} --json")).json()), [""; 0], "{name}");
    }
}

#[test]
fn a_limit_of_the_input_that_nobody_passes_on_is_a_hint_until_an_edit_puts_it_back() {
    assert_eq!(found(&relay(&[WHOLE, "Lentils."]), 0), [""; 0]);
    let sandbox = relay(&[r#"{"plan": "Lentil soup and fresh bread for 12"}"#, "Lentils.", "Lentils."]);
    sandbox.run("run p.toml --session s.jsonl").exits(0).reports("? h2 context-lost: cook never gets \"400 euros\"");
    sandbox.write("edit.json", WHOLE);
    sandbox.run("fork s.jsonl h1 --payload edit.json").exits(0);
    assert_eq!(findings(&sandbox.run("resume s.jsonl --json").exits(0).json()), [""; 0]);
    sandbox.run("check s.jsonl --branch b1").exits(0).prints("1 hint");
}

#[test]
fn a_template_that_ignores_misprints_or_leaves_out_its_payload_is_found() {
    for (template, plan, expected) in [
        ("{{ received.plan }}", r#"{"plan": null, "note": "12 guests, 400 euros"}"#, "h2 null-passed-on fault"),
        ("{plan}", WHOLE, "h2 placeholder fault"),
        ("{{ received.plans | default('') }}", WHOLE, "h2 answer-dropped hint"),
        ("{{ input.request }}", r#"{"plan": "Lentil soup, fresh bread and baked apples"}"#, "h2 answer-dropped hint"),
    ] {
        let sandbox = relay(&[plan, "Lentils."]);
        sandbox.change("p.toml", "{{ received.plan }}", template);
        assert_eq!(found(&sandbox, 0), [expected], "{template}");
    }
}

#[test]
fn a_change_that_brings_a_finding_is_not_accepted_into_a_fixture_without_force() {
    let sandbox = relay(&[WHOLE, "Lentils."]);
    sandbox.run("run p.toml --session s.jsonl").exits(0);
    sandbox.run("save s.jsonl f.json").exits(0);
    let saved = sandbox.read("f.json");
    sandbox.change("p.toml", "{{ received.plan }}", "{plan}");
    sandbox.run("test f.json --update").exits(1).prints("lose a run without the finding placeholder");
    sandbox.change("p.toml", "{plan}", &format!("<Client {KEY} at 0x7f3a> {{plan}}"));
    let ran = sandbox.run("test f.json --update").exits(1).prints("the finding stringified-object");
    assert!(!ran.out.contains(KEY), "{}", ran.out);
    assert_eq!(sandbox.read("f.json"), saved);
    sandbox.run("test f.json --update --force").exits(0);
    sandbox.change("p.toml", "Write the", "Make the");
    sandbox.run("test f.json --update").exits(0);
}

#[test]
fn a_long_stretch_with_no_space_counts_as_passed_on_and_a_short_one_does_not() {
    for (length, expected) in [(300, &[][..]), (100, &["h2 answer-dropped hint"])] {
        let payload = json!({"remarks": "lentil soup, fresh bread, baked apples", "plan": "x".repeat(400)});
        let sandbox = relay(&[&payload.to_string(), "Lentils."]);
        sandbox.change(
            "p.toml",
            "{{ received.plan }}",
            &format!("{{{{ input.request ~ ' ' ~ received.plan[:{length}] }}}}"),
        );
        assert_eq!(found(&sandbox, 0), expected, "{length}");
    }
}

#[test]
fn a_call_that_made_no_handoff_is_named_by_its_own_id_until_it_is_made_again() {
    for (reply, kind) in [(counted("", "stop", 20), "empty-reply"), (counted("Lent", "length", 20), "cut-off")] {
        let sandbox = relay(&[WHOLE]);
        sandbox.server.queue(reply);
        assert_eq!(found(&sandbox, 1), [format!("c2 {kind} fault")]);
        sandbox
            .open("open s.jsonl")
            .sees("▶ ○ ✗")
            .sees(&format!("✗ {kind}: "))
            .press(ENTER)
            .sees("→ c2 reply")
            .press("q")
            .exits();
        sandbox.reply(&["Lentils."]);
        assert_eq!(findings(&sandbox.run("resume s.jsonl --json").exits(0).json()), [""; 0]);
    }
}

#[test]
fn a_prompt_of_which_the_server_counts_far_less_was_trimmed() {
    for (tokens, expected) in [(2048, &["h1 prompt-trimmed fault"][..]), (4100, &[]), (0, &[])] {
        let sandbox = Sandbox::new(&[]);
        sandbox.write(
            "p.toml",
            format!("model = 'openai/test'\nagents.reader.prompt = '{}'", "the tide was high. ".repeat(800)),
        );
        sandbox.server.queue(counted("High.", "stop", tokens));
        assert_eq!(found(&sandbox, 0), expected);
    }
}

#[test]
fn break_finding_pauses_before_a_prompt_with_a_fault_is_sent_and_only_once() {
    let sandbox = relay(&[WHOLE, "Lentils."]);
    sandbox.change("p.toml", "{{ received.plan }}", "{plan}");
    let ran = sandbox.run("run p.toml --session s.jsonl --break finding").exits(3);
    ran.reports("Paused at h1 by the breakpoint `finding`, for placeholder: The prompt of cook still has {plan}");
    assert_eq!(sandbox.server.requests().len(), 1);
    sandbox.run("check s.jsonl").exits(1).prints("✗ h1 placeholder").prints("the prompt after h1: Write the shopping");
    let mut pty = sandbox.open("open s.jsonl");
    pty.sees("1 fault").press("f").sees("Enter evidence").press(ENTER).sees("Preview of the prompt for cook");
    pty.press(ESC).no_longer_sees("Preview of").press("q").exits();
    sandbox.run("resume s.jsonl --break finding").exits(0).prints("Lentils.");
    sandbox.reply(&[WHOLE, "Lentils."]);
    sandbox.run("run p.toml --break finding --allow placeholder").exits(0);
}

#[test]
fn the_overview_follows_a_live_run_and_shows_its_retries_and_rounds() {
    let sandbox = Sandbox::new(&[]);
    let mut pty = sandbox.open("step researcher-writer");
    pty.sees("READY").press("O").sees("○ ○").press("c").sees("FINISHED").sees("↻ ").sees("try 2").sees("writer");
    let mut pty = sandbox.open("step draft-review");
    pty.sees("READY").press("cO").sees("FINISHED").sees(" ↺2").press("e").sees("editing");
}

#[test]
fn check_still_takes_a_pipeline_and_says_what_is_wrong_with_a_run_that_it_cannot_read() {
    let sandbox = relay(&[]);
    sandbox.run("check p.toml").exits(0).prints("is valid");
    sandbox.run("check p.toml --json").exits(2).reports("is no session or fixture");
    sandbox.run("check gone.jsonl").exits(2).reports("there is no such file");
}
