//! Keys stay out of fixtures, errors and `--curl`.

use serde_json::json;

use crate::support::*;

/// Nothing but the name of its variable says that it is one.
const OWN: &str = "7f3a9c1e5b2d8f40";

/// `source` is where the clerk's prompt and the tool's arguments get the key from.
fn passing_a_key(source: &str) -> Sandbox {
    let mut sandbox = Sandbox::with_tools(&format!(
        "input.key = ''\n[agents.boss]\nprompt = \"Use {{{{ {source} }}}}\"\ncontract = 'c'\nnext = 'clerk'\n\
         [agents.clerk]\nreceipt = true\ntools = ['box/write']\nnext = 'caller'\n\
         [agents.caller]\ntool = 'box/read'\narguments.key = \"{source}\"\n\
         [contracts.c]\nchecks = [{{ use = 'unchanged', field = 'key', from = \"{source}\" }}, \
         {{ test = 'payload.key | length > 15' }}, {{ name = 'judged', ask = 'Is it fine?' }}]"
    ));
    sandbox.set("WORK_TOKEN", OWN);
    sandbox
}

#[test]
fn save_masks_a_key_and_says_where_and_the_fixture_passes_with_or_without_it() {
    let shaped = "sk-proj-Ab1Cd2Ef3Gh4Ij5Kl6Mn7Op8";
    for (key, what) in [(OWN, "the key in WORK_TOKEN"), (shaped, "a key that begins sk-proj-")] {
        for source in ["input.key", &format!("'{key}'")] {
            let mut sandbox = passing_a_key(source);
            let payload = json!({"key": key}).to_string();
            sandbox.reply(&[&format!("Here:\n{payload}"), r#"{"reason": "It is", "answer": "yes"}"#]);
            sandbox.calls(&[("receive_handoff", "{}"), ("write", &payload)]);
            sandbox.run(&format!("run p.toml --session s.jsonl --input key={key}")).exits(0);
            let saved = sandbox.run("save s.jsonl f.json").exits(0);
            let line = sandbox.read("f.json").lines().position(|line| line.contains("masked")).unwrap() + 1;
            assert_eq!(saved.err, format!("Masked {what}, first at f.json:{line}.\n"));
            assert!(
                !sandbox.read("f.json").contains(key) && !sandbox.run("show f.json").out.contains("does not match")
            );

            for value in [OWN, ""] {
                sandbox.set("WORK_TOKEN", value);
                sandbox.run("test f.json").exits(0).prints("f.json  PASS\n");
            }
            sandbox.change("p.toml", "Use ", "Now use ");
            let ran = sandbox.run("test f.json").exits(1).prints("+ Now use ");
            sandbox.run("test f.json --update").exits(0).prints("1 stale reply");
            assert!(!(ran.out + &sandbox.read("f.json")).contains(key));
        }
    }
}

#[test]
fn the_workbench_masks_too_and_what_is_only_like_a_key_stays() {
    let sandbox = Sandbox::finished(&[GOOD, &format!("Use this:\n{KEY}")]);
    sandbox.open("open s.jsonl").sees("FINISHED").press("w\r").sees("Saved. Masked the key in").press("q").exits();
    let harmless = "sk-learn in eu-central-1 at commit 29e218483f1f486af1695b233e323a03";
    let mut sandbox = Sandbox::finished(&[GOOD, harmless]);
    sandbox.set("REGION_CODE", "eu-central-1");
    assert_eq!(sandbox.run("save s.jsonl f.json").exits(0).err, "");
    assert!(sandbox.read("f.json").contains(harmless));
}

#[test]
fn so_are_the_secrets_of_a_settings_file_that_an_agent_has_read() {
    let file = "AWS_SECRET_ACCESS_KEY=\"Zx81/abcDEF+2345\"\nDB=postgres://app:Hunter2Pw9x@db/app\nSITE=https://a.test:8080/b1234567@c";
    let sandbox = Sandbox::finished(&[&json!({"facts": ["moon", file]}).to_string(), "text"]);
    let saved = sandbox.run("save s.jsonl f.json").exits(0).reports("the value of AWS_SECRET_ACCESS_KEY, first at");
    saved.reports("the password of an address, first at");
    let fixture = sandbox.read("f.json");
    assert!(!fixture.contains("Zx81") && !fixture.contains("Hunter2") && fixture.contains("8080/b1234567@c"));
    sandbox.run("test f.json").exits(0).prints("PASS\n");
}

#[test]
#[cfg(unix)]
fn an_app_that_sends_the_key_again_gets_its_recorded_reply() {
    let mut sandbox = Sandbox::new(&["Noted"]);
    sandbox.set("WORK_TOKEN", OWN);
    let request =
        |key: &str| json!({"model": "m", "messages": [{"role": "user", "content": format!("Mine:\n{key}.")}]});
    let (proxy, client) = sandbox.proxy("");
    client.chat(&request(OWN));
    proxy.end().exits(0);
    sandbox.run("save s.jsonl f.json").exits(0).reports("Masked");
    assert!(!sandbox.read("f.json").contains(OWN));
    sandbox.set("WORK_TOKEN", "");
    for (key, code) in [(OWN, 0), ("0000111122223333", 1)] {
        let (proxy, client) = sandbox.proxy("--replay f.json");
        assert_eq!(client.chat(&request(key)).body.contains("Noted"), code == 0);
        proxy.end().exits(code);
    }
}

#[test]
fn a_token_in_the_path_of_a_base_url_reaches_no_session_error_or_curl() {
    let mut sandbox = Sandbox::new(&[GOOD]);
    let path = "/gw/t0k3n-abc123/team-search/v1";
    sandbox.set("OPENAI_BASE_URL", &format!("{}{path}", sandbox.server.url()));
    sandbox.server.queue(Reply::raw(404, &format!("Cannot POST {path}/chat/completions")));
    sandbox.run("run p.toml --session s.jsonl").exits(1).reports("Cannot POST /gw/[key]/team-search/v1/chat");
    sandbox.run("show s.jsonl --request h1 --curl").exits(0).prints("/gw/KEY/team-search/v1/chat/completions");
    assert!(!sandbox.read("s.jsonl").contains("t0k3n"));
}

#[test]
fn the_debug_log_tells_what_happened_with_no_key_and_nothing_on_the_screen() {
    let mut sandbox = Sandbox::new(&[GOOD]);
    sandbox.server.queue(Reply::error(401, json!({"message": format!("bad key {KEY}")})));
    sandbox.set("OPENAI_BASE_URL", &format!("{}/v1?api_key={OWN}", sandbox.server.url()));
    sandbox.set("BATON_LOG", "debug");
    let ran = sandbox.run("run p.toml").exits(1);
    assert!(!ran.err.contains("DEBUG") && !ran.out.contains("DEBUG"));
    sandbox.run(&format!("show {KEY}.jsonl")).exits(2);

    let log = sandbox.read("home/.cache/baton/baton.log");
    for line in ["status=401", "handoff id=h1 agent=\"scout\"", "action=Forward", "kind=System", "os error 2"] {
        assert!(log.contains(line), "{line} is not in {log}");
    }
    assert!(!log.contains(KEY) && !log.contains(OWN) && !log.contains("hyper"), "{log}");

    sandbox.set("BATON_LOG", "loud");
    sandbox.run("check p.toml").exits(2).reports("Use debug, info, warn or error.");
}
