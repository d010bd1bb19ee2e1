//! An app's run as an offline test.

use super::*;

/// `f.json`, in which the transfer was edited (h2) and so was the request after it (h4).
pub fn recorded() -> (Sandbox, Value) {
    let sandbox = upstream([transfer(), saying("Refunded")]);
    let (proxy, client) = sandbox.proxy("--break from:triage --break to:billing");
    let edit = |id: &str, index: usize, from: &str, to: &str| {
        sandbox.until_held(id);
        sandbox.write("edit.json", sandbox.show("s.jsonl")["handoffs"][index]["payload"].to_string().replace(from, to));
        sandbox.run(&format!("review approve s.jsonl {id} --payload edit.json")).exits(0);
    };
    let pending = client.post("chat/completions", &triage());
    edit("h1", 0, "a charge", "edited");
    let second = billing(&pending.answer().json());
    let pending = client.post("chat/completions", &second);
    edit("h3", 2, "twice", "thrice");
    pending.answer();
    proxy.end().exits(0);
    sandbox.run("save s.jsonl f.json").exits(0).prints("2 hand edits");
    (sandbox, second)
}

#[test]
fn a_fixture_answers_with_no_upstream_whatever_the_ids_and_the_order() {
    let (sandbox, second) = recorded();
    assert!(!sandbox.read("f.json").contains("1700000000"));
    let (proxy, client) = sandbox.proxy("--replay f.json");
    let mut fresh: Value =
        serde_json::from_str(&second.to_string().replace("id-transfer_to_billing", "other")).unwrap();
    fresh["stream"] = true.into();
    assert_eq!(client.chat(&fresh).events()[0]["choices"][0]["delta"]["content"], "Refunded");
    assert_eq!(billing(&client.chat(&triage()).json()), second);
    assert_eq!(client.send("GET /v1/models", &[], "").answer().status, 404);
    proxy.end().exits(0).reports("recorded reply from openai/test");
    assert_eq!(sandbox.server.requests().len(), 2);
    sandbox.run("test f.json").exits(2).prints("SKIP").prints("1 skipped");
}

#[test]
fn it_fails_with_a_diff_or_where_a_request_is_missing_or_extra() {
    let (sandbox, second) = recorded();
    let changed: Value = serde_json::from_str(&second.to_string().replace("Resolve", "Ignore")).unwrap();
    for (requests, status, words) in [
        (vec![triage(), changed], 400, "h5 billing: the request changed"),
        (vec![triage()], 200, "h5 billing: the app never made this request"),
        (vec![triage(), second, triage()], 400, "triage made a request after the recording's 2 calls"),
    ] {
        let (proxy, client) = sandbox.proxy("--replay f.json");
        assert_eq!(requests.iter().map(|request| client.chat(request).status).collect::<Vec<_>>().pop(), Some(status));
        let ran = proxy.end().exits(1).prints(words);
        let lines: Vec<String> = ran.out.lines().map(|line| line.split_whitespace().collect()).collect();
        let has_diff = [r#"-"content":"Resolvebillingproblems.","#, r#"+"content":"Ignorebillingproblems.","#]
            .iter()
            .all(|it| lines.iter().any(|line| line == it));
        assert_eq!(has_diff, words.ends_with("changed"), "{}", ran.out);
    }
    assert_eq!(sandbox.server.requests().len(), 2);
}

#[test]
fn from_serves_the_prefix_and_then_goes_live() {
    for from in ["h3", "h5"] {
        let (sandbox, _) = recorded();
        sandbox.server.queue(saying("Live"));
        let (proxy, client) = sandbox.proxy(&format!("--replay f.json --from {from}"));
        assert!(client.chat(&triage()).body.contains("edited"));
        assert!(client.chat(&asking("A new prompt.", &[], &[])).body.contains("Live"));
        proxy.end().exits(0);
        let report = sandbox.show("s.jsonl");
        assert_eq!([&report["handoffs"][0]["source"], &report["handoffs"][1]["source"]], ["recorded", "live"]);
    }
}

#[test]
fn only_a_proxied_run_can_be_served_and_it_needs_no_key() {
    let (mut sandbox, _) = recorded();
    sandbox.run("proxy --replay f.json --from h9 --headless -- true").exits(2).reports("there is no handoff h9");
    sandbox.env.retain(|(name, _)| name != "OPENAI_API_KEY");
    sandbox.run("proxy --replay f.json -- sh -c 'echo key=$OPENAI_API_KEY'").exits(1).prints("key=replay");
    sandbox.run("run researcher-writer --session r.jsonl").exits(0);
    sandbox.run("proxy --replay r.jsonl -- true").exits(2).reports("not through the proxy");
}

#[test]
fn a_changed_request_is_compared_with_the_one_of_its_own_conversation() {
    let sandbox = upstream([saying("a"), saying("b")]);
    let ask = |system, user| asking(system, &[], &[json!({"role": "user", "content": user})]);
    let (proxy, client) = sandbox.proxy("");
    for user in ["one", "two"] {
        client.chat(&ask("You are Clerk.", user));
    }
    proxy.end().exits(0);
    sandbox.run("save s.jsonl f.json").exits(0);
    let (proxy, client) = sandbox.proxy("--replay f.json");
    client.chat(&ask("You are Clerk. Be brief.", "two"));
    assert!(!proxy.end().exits(1).prints("h2 clerk: the request changed").out.contains("one"));
}

#[test]
fn contracts_can_fail_a_replay_and_breakpoints_are_refused() {
    let (sandbox, second) = recorded();
    for (test, code) in [("payload.why == 'edited'", 0), ("payload.why == 'other'", 1)] {
        sandbox
            .write("c.toml", format!("[tools.transfer_to_billing]\nchecks = [{{ name = 'why', test = \"{test}\" }}]"));
        let (proxy, client) = sandbox.proxy("--replay f.json --contracts c.toml");
        client.chat(&triage());
        client.chat(&second);
        assert_eq!(proxy.end().exits(code).out.contains("h2 triage: the check `why` fails"), code == 1);
    }
    sandbox.run("proxy --replay f.json --break fail -- true").exits(2).reports("a replay holds nothing");
}

#[test]
fn a_session_and_a_fixture_of_format_version_1_open_whole_and_are_served() {
    for stored in [include_str!("../frozen/v1-proxy-session.jsonl"), include_str!("../frozen/v1-proxy-fixture.json")] {
        let sandbox = upstream([]);
        sandbox.write("stored", stored);
        let report = sandbox.show("stored");
        assert_eq!(report["handoffs"].as_array().unwrap().len(), 5);
        assert_eq!(of(&report, "billing")["prompt"][1]["content"], "I was charged thrice");
        let (proxy, client) = sandbox.proxy("--replay stored");
        let reply = client.chat(&triage());
        assert!(reply.body.contains("edited") && client.chat(&billing(&reply.json())).body.contains("Refunded"));
        proxy.end().exits(0);
    }
}
