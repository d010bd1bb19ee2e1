//! `run`, `resume` and `show`.

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn the_built_in_runs_on_its_recording_and_says_so() {
    let sandbox = Sandbox::new(&[]);
    let report = sandbox.run("run researcher-writer --json").exits(0).reports("replies are recorded").json();
    assert_eq!(
        story(&report),
        ["h1 researcher call fail retried", "h2 researcher retry pass forwarded", "h3 writer call pass forwarded"]
    );
    assert_eq!(report["handoffs"][2]["source"], "scripted");
    assert_eq!(report["handoffs"][2]["stale"], false);
    assert!(sandbox.server.requests().is_empty());
    sandbox.run("run researcher-writer --input topic=bees").exits(2).reports("`topic` is locked").reports("--model");
}

#[test]
fn the_report_has_the_documented_shape() {
    let sandbox = Sandbox::new(&["Sure:\n```json\n{\"facts\": [\"moon\", \"spin\"]}\n```", "Two tides."]);
    let report = sandbox.run("run p.toml --input topic=bees --session s.jsonl --json").exits(0).json();
    assert_eq!(
        (&report["status"], &report["error"], &report["output"]),
        (&json!("finished"), &Value::Null, &json!({"text": "Two tides."}))
    );
    let expected = json!({
        "id": "h1", "parent_id": null, "inputs": [], "replaces": null, "origin": "call", "from": "scout", "to": ["scribe"],
        "decision": "forwarded", "payload": {"facts": ["moon", "spin"]}, "repairs": ["fence removed", "prose removed"],
        "verdict": "pass", "usage": {"input_tokens": 20, "output_tokens": 5},
    });
    let [first, second] = [0, 1].map(|index| &report["handoffs"][index]);
    expected.as_object().unwrap().iter().for_each(|(key, value)| assert_eq!(&first[key], value, "{key}"));
    assert_eq!(first["checks"][1], json!({"name": "schema", "result": "pass", "detail": null}));
    assert_eq!(first["prompt"], sandbox.server.requests()[0].body["messages"]);
    assert_eq!(first["prompt"][1], json!({"role": "user", "content": "Look into bees."}));
    assert_eq!((&second["parent_id"], &second["inputs"], &second["to"]), (&json!("h1"), &json!(["h1"]), &json!([])));
    assert_eq!(sandbox.show("s.jsonl"), report);
    sandbox.run("show s.jsonl").exits(0).prints("p  finished  2 calls · 50 tok").prints("Two tides.");
}

#[test]
fn only_the_output_goes_to_standard_output() {
    assert_eq!(Sandbox::new(&[GOOD, "Two tides."]).run("run p").exits(0).out, "Two tides.\n");
}

#[test]
fn a_rejected_handoff_is_retried_once_with_its_errors_and_then_held() {
    let sandbox = Sandbox::new(&[THIN, "no JSON here"]);
    let report =
        sandbox.run("run p.toml --session s.jsonl --json").exits(3).reports("baton review approve s.jsonl h2").json();
    assert_eq!(report["status"], "needs_review");
    assert_eq!(story(&report), ["h1 scout call fail retried", "h2 scout retry fail held"]);
    assert_eq!(report["handoffs"][1]["payload"], Value::Null);
    let retry = &sandbox.server.requests()[1];
    assert_eq!(retry.body["messages"][2], json!({"role": "assistant", "content": THIN}));
    assert!(
        retry.last_message().contains(r#"enough facts: `payload.facts | length >= 2` is false (facts is ["moon"])"#)
    );

    sandbox.run("resume s.jsonl").exits(3);
    assert_eq!(sandbox.server.requests().len(), 2);
}

#[test]
fn retries_can_be_turned_off_or_up() {
    for (retries, calls) in [(0, 1), (2, 3)] {
        let sandbox = Sandbox::new(&[THIN; 4]);
        sandbox.change("p.toml", "next = \"scribe\"", &format!("next = \"scribe\"\nretries = {retries}"));
        sandbox.run("run p.toml").exits(3);
        assert_eq!(sandbox.server.requests().len(), calls);
    }
}

#[test]
fn a_warning_does_not_stop_the_run() {
    let sandbox = Sandbox::new(&[THIN, "One tide."]);
    sandbox.change("p.toml", ">= 2\"", ">= 2\", level = \"warn\"");
    assert_eq!(story(&sandbox.run("run p.toml --json").exits(0).json())[0], "h1 scout call warn forwarded");
}

#[test]
fn the_built_in_checklist_refuses_thin_findings_and_notices_a_dropped_preference() {
    let sandbox = Sandbox::new(&["Done."]);
    for (field, value, code, expected) in [
        ("findings", json!([]), 3, "✗ enough findings: findings is empty"),
        ("findings", json!(["The Moon pulls on the sea", "Spin"]), 3, "shorter than 5 words"),
        ("next_action", json!("Proceed as needed"), 3, "✗ clear next action"),
        ("constraints", json!(["N/A"]), 3, "✗ constraints stated"),
        (
            "user_preferences",
            json!(["plain language"]),
            0,
            "! user preferences carried: user_preferences dropped \"under 150 words\"",
        ),
    ] {
        let mut payload = baton();
        payload[field] = value;
        sandbox.write("baton.json", payload.to_string());
        let session = format!("{field}{}.jsonl", expected.len());
        sandbox
            .run(&format!(
                "run researcher-writer --model openai/m --from writer --payload baton.json --session {session}"
            ))
            .exits(code);
        sandbox.run(&format!("show {session}")).prints(expected);
    }
}

#[test]
fn a_long_chain_passes_each_payload_on_as_json() {
    let replies: Vec<String> = (0..30).map(|n| format!("reply {n}")).collect();
    let sandbox = Sandbox::new(&replies.iter().map(String::as_str).collect::<Vec<_>>());
    let agents: String = (0..30)
        .map(|n| format!("[agents.a{n}]\nnext = \"{}\"\n", if n < 29 { format!("a{}", n + 1) } else { "end".into() }))
        .collect();
    sandbox.write("p.toml", format!("[input]\nn = 1\n{agents}"));
    sandbox.run("run p.toml --model ollama/m --input n=7").exits(0).prints("reply 29");
    let sent = |index: usize| serde_json::from_str::<Value>(sandbox.server.requests()[index].last_message()).unwrap();
    assert_eq!((sent(0), sent(29)), (json!({"n": 7}), json!({"text": "reply 28"})));
}

#[test]
fn templates_see_the_step_the_visits_and_the_errors_until_the_step_limit() {
    let sandbox = Sandbox::new(&["a", "b", "{}", "{}"]);
    let prompt = "{{ step }} {{ visits.ping }} {{ handoff.senders }} {{ receivers[0].name }} {{ errors | length }}";
    let contract = "[contracts.c]\nformat = 'text'\nchecks = [{ test = 'visits.ping < 2' }]";
    let agents = format!(
        "[agents.ping]\nprompt = '{prompt}'\ncontract = 'c'\nretries = 9\nnext = 'pong'\n[agents.pong]\nnext = 'ping'"
    );
    sandbox.write("p.toml", format!("limits.steps = 4\n{agents}\n{contract}"));
    let report = sandbox.run("run p.toml --model openai/m --json").exits(1).json();
    assert!(report["error"].as_str().unwrap().contains("limit of 4 steps"));
    let prompts: Vec<Value> =
        [0, 2, 3].map(|index| sandbox.server.requests()[index].body["messages"][1]["content"].clone()).into();
    assert_eq!(prompts, ["1 1 [] pong 0", "3 2 [\"pong\"] pong 0", "3 2 [\"pong\"] pong 1"]);
}

#[test]
fn a_prompt_that_reads_a_missing_field_fails_by_name() {
    let sandbox = Sandbox::new(&[GOOD]);
    sandbox.change("p.toml", "Write this up:", "Write {{ received.n }} words:");
    sandbox.run("run p.toml").exits(1).reports("the prompt of scribe cannot be written: `received.n` is missing");
}

#[test]
fn from_starts_at_a_receiver_with_a_payload_that_is_judged() {
    let sandbox = Sandbox::new(&["Two tides."]);
    sandbox.write("good.json", format!("\u{feff}{GOOD}\r\n"));
    let report = sandbox.run("run p.toml --from scribe --payload good.json --json").exits(0).json();
    assert_eq!(story(&report), ["h1 scout edit pass forwarded", "h2 scribe call pass forwarded"]);
    assert_eq!(sandbox.server.requests()[0].last_message(), "Write this up:\nmoon, spin");

    sandbox.write("thin.json", THIN);
    sandbox.run("run p.toml --from scribe --payload thin.json").exits(3).reports("enough facts");
    sandbox.write("bad.json", "{\n\"facts\": [,]}");
    sandbox.run("run p.toml --from scribe --payload bad.json").exits(2).reports("bad.json:2: this is not valid JSON");
    sandbox.run("run p.toml --from scribbe --payload good.json").exits(2).reports("Did you mean `scribe`?");
    sandbox.run("run p.toml --from scout --payload good.json").exits(2).reports("--from names the receiver");
    assert_eq!(sandbox.server.requests().len(), 1);
}

#[test]
fn numbers_keep_every_digit_to_the_next_prompt_and_into_a_fixture() {
    let digits = "[0.12345678901234567890123,730215948861205734918260457123456789012345,19.90]";
    let sandbox = Sandbox::new(&[&format!(r#"{{"facts": ["a", "b"], "n": {digits}}}"#), "Done."]);
    sandbox.change("p.toml", "Write this up:", "{{ received.n }}");
    sandbox.run("run p.toml --session s.jsonl").exits(0);
    assert!(sandbox.server.requests()[1].last_message().starts_with(digits));
    sandbox.run("save s.jsonl f.json").exits(0);
    assert_eq!(sandbox.show("f.json")["handoffs"][0]["payload"]["n"].to_string(), digits);
    sandbox.run("test f.json").exits(0);
}

#[test]
fn control_characters_are_shown_and_never_sent() {
    let sandbox = Sandbox::new(&[r#"{"facts": ["\u001b]0;x\u0007\u009b"]}"#, GOOD, "a\x1b[2Jb\u{9b}c\u{202e}"]);
    let ran = sandbox.run("run p.toml --session s.jsonl").exits(0).prints("a␛[2Jb<U+009B>c<U+202E>");
    let (shown, as_json) = (sandbox.run("show s.jsonl"), sandbox.run("show s.jsonl --json"));
    for text in [&ran.out, &ran.err, &shown.out, &as_json.out] {
        assert!(!text.contains(['\x1b', '\x07', '\u{9b}', '\u{202e}']), "{text:?}");
    }
    assert_eq!(as_json.json()["output"]["text"], "a\x1b[2Jb\u{9b}c\u{202e}");
}

#[test]
fn bad_usage_is_refused_before_any_call_or_file() {
    let sandbox = Sandbox::new(&[]);
    sandbox.write("bare.toml", "[input]\nn = 1\n[agents.a]\n");
    for (line, expected) in [
        ("run researcher-writter", "Did you mean `researcher-writer`?"),
        ("run p.toml --input topik=x", "Did you mean `topic`?"),
        ("run p.toml --input topic", "NAME=VALUE"),
        ("run bare.toml --input n=two --model ollama/m", "`n` must be a number"),
        ("run p.toml --model gpt-4o", "provider/name"),
        ("run p.toml --model olama/m", "Did you mean `ollama`?"),
        ("run bare.toml", "a has no model"),
        ("step p.toml", "needs a terminal"),
    ] {
        sandbox.run(&format!("{line} --session s.jsonl")).exits(2).reports(expected);
        assert!(!sandbox.path("s.jsonl").exists(), "{line}");
    }
    assert!(sandbox.server.requests().is_empty());
}

#[test]
fn an_input_can_be_read_from_a_file() {
    let sandbox = Sandbox::new(&[]);
    sandbox.write("topic.txt", "\u{feff}les marées\r\n{{ 1 + 1 }}\r\n");
    for (input, sent) in [("@topic.txt", "Look into les marées\n{{ 1 + 1 }}."), ("@@home", "Look into @home.")] {
        sandbox.run(&format!("run p.toml --input topic={input}")).exits(1);
        assert_eq!(sandbox.server.requests().pop().unwrap().last_message(), sent);
    }
    sandbox.run("run p.toml --input topic=@home.txt").exits(2).reports("no such file").reports("write @@home.txt");
    std::fs::File::create(sandbox.path("huge.txt")).unwrap().set_len(33 << 20).unwrap();
    sandbox.run("run p.toml --input topic=@huge.txt").exits(2).reports("limit of 32 MB");
}

#[test]
fn a_strict_contract_rejects_any_repair() {
    let sandbox = Sandbox::new(&[&format!("```json\n{GOOD}\n```"), GOOD, "Done."]);
    sandbox.change("p.toml", "[contracts.notes]", "[contracts.notes]\nstrict = true");
    let report = sandbox.run("run p.toml --json").exits(0).reports("allows no repair (fence removed)").json();
    assert_eq!(story(&report)[..2], ["h1 scout call fail retried", "h2 scout retry pass forwarded"]);
}

#[test]
fn a_payload_at_the_nesting_limit_goes_all_the_way_and_a_deeper_one_is_rejected() {
    let nested =
        |depth: usize| format!(r#"{{"facts": ["a", "b"], "n": {}{}}}"#, "[".repeat(depth - 1), "]".repeat(depth - 1));
    let sandbox = Sandbox::new(&[&nested(129), &nested(128), "Done."]);
    sandbox.change("p.toml", "Write this up:", "{{ received }}");
    sandbox.run("run p.toml --session s.jsonl").exits(0).reports("limit of 128 levels");
    sandbox.run("save s.jsonl f.json").exits(0);
    sandbox.run("test f.json").exits(0);
}

#[test]
fn latex_that_json_reads_as_control_characters_is_rejected() {
    let sandbox = Sandbox::new(&[r#"{"facts": ["a", "\frac{1}{2}"]}"#, r#"{"facts": ["a", "\\frac{1}{2}"]}"#, "Done."]);
    sandbox.run("run p.toml").exits(0).reports("✗ parsed: facts.1 has `\\frac`");
    assert_eq!(sandbox.asked()[2], "Write this up:\na, \\frac{1}{2}");
}
