//! `save --redact`.

use serde_json::json;

use crate::support::*;

fn about_a_customer() -> Sandbox {
    let sandbox = Sandbox::new(&[
        r#"{"facts": ["Dear\nJos\u00e9 Abara", "jose@mail.test"], "n": 4412}"#,
        "Sorry, Mr Abara. For josé\nabara.",
    ]);
    sandbox.change("p.toml", "input.topic }}.", "input.topic | upper }} for Ines Okoro.");
    sandbox.run("run p.toml --session s.jsonl --input 'topic=José Abara'").exits(0);
    sandbox
}

fn assert_tells_nothing(fixture: &str) {
    for word in ["jos", "abara", "okoro", "mail.test"] {
        assert!(!fixture.to_lowercase().contains(word), "{word} in {fixture}");
    }
}

#[test]
fn a_name_is_gone_in_every_spelling_and_the_fixture_still_replays_and_records() {
    let sandbox = about_a_customer();
    let flags =
        r#"--redact 'José Abara|Ines Okoro' --redact '\w+@[\w.]+' --expect "scout='José Abara' in payload.facts[0]""#;
    sandbox.run(&format!("save s.jsonl f.json {flags}")).exits(0);
    assert_tells_nothing(&sandbox.read("f.json"));
    sandbox.run("test f.json").exits(0).prints("PASS (1 expectation)");

    sandbox.reply(&["Ines Okoro has written to new@mail.test."]);
    sandbox.run("test f.json --record --live scribe").exits(0);
    assert_tells_nothing(&sandbox.read("f.json"));
    sandbox.run("save s.jsonl f.json --force").exits(0);
    assert_tells_nothing(&sandbox.read("f.json"));
    sandbox.run("test f.json").exits(0).prints("PASS (1 expectation)");
}

#[test]
fn a_pattern_that_is_wrong_finds_nothing_or_breaks_the_run_saves_nothing() {
    let sandbox = about_a_customer();
    for (pattern, why) in [("(", "unclosed group"), ("Smith", "matches nothing"), ("4412", "would not replay")] {
        sandbox.run(&format!("save s.jsonl f.json --redact '{pattern}'")).exits(2).reports(why);
        assert!(!sandbox.path("f.json").exists());
    }
    sandbox.run("save s.jsonl f.json --redact Abara").exits(0);
    sandbox.run("save s.jsonl f.json --force --redact Smith").exits(2).reports("matches nothing");
}

#[test]
fn an_app_that_sends_the_real_name_matches_and_gets_it_back_and_another_name_fails() {
    let sandbox = Sandbox::new(&[]);
    let ask = |name: &str| json!({"model": "test", "messages": [{"role": "user", "name": name, "content": format!("I am {name}.")}]});
    let choices = json!([{"message": {"role": "assistant", "content": "Hello, José Abara."}, "finish_reason": "stop"}]);
    sandbox.server.queue(Reply::raw(200, &json!({"choices": choices}).to_string()));
    let (proxy, client) = sandbox.proxy("");
    client.chat(&ask("José Abara"));
    proxy.end().exits(0);
    sandbox.run(r#"save s.jsonl f.json --redact 'José \w+' --expect "h1='José Abara' in raw""#).exits(0);
    assert_tells_nothing(&sandbox.read("f.json"));
    for (name, code) in [("José Abara", 0), ("Rosa Ibáñe", 1)] {
        let (proxy, client) = sandbox.proxy("--replay f.json");
        assert_eq!(client.chat(&ask(name)).body.contains("Hello, José Abara."), code == 0);
        proxy.end().exits(code);
    }
}

#[test]
fn a_name_that_a_stream_has_in_pieces_is_not_left_in_its_events() {
    let sandbox = Sandbox::new(&[]);
    let piece = |text: &str| json!({"choices": [{"delta": {"content": text}, "x_first": text.starts_with('D'), "finish_reason": "stop"}]});
    sandbox.server.queue(Reply::events(&[piece("Dear Jos"), piece("é Abara")]));
    let (proxy, client) = sandbox.proxy("");
    client.chat(&json!({"model": "test", "stream": true, "messages": []}));
    proxy.end().exits(0);
    sandbox.run("save s.jsonl f.json --redact 'José Abara'").exits(0);
    assert_tells_nothing(&sandbox.read("f.json"));
}
