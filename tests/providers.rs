//! What is sent to a model server, and what is made of its answer.

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn each_agent_calls_its_own_model_and_the_flag_overrides_them() {
    let sandbox = Sandbox::new(&[GOOD, "Done.", GOOD, "Done."]);
    sandbox.change("p.toml", "[agents.scribe]", "[agents.scribe]\nmodel = \"ollama/org/small:1b\"");
    sandbox.run("run p.toml").exits(0);
    sandbox.run("run p.toml --model openai/big").exits(0);
    let requests = sandbox.server.requests();
    assert_eq!(
        requests.iter().map(|request| &request.body["model"]).collect::<Vec<_>>(),
        ["test", "org/small:1b", "big", "big"]
    );
    assert!(requests.iter().all(|request| request.path == "/v1/chat/completions" && request.body["stream"] == true));
    assert_eq!(requests[0].headers["authorization"], format!("Bearer {KEY}"));
    assert!(!requests[1].headers.contains_key("authorization"));
}

#[test]
fn the_contract_goes_in_the_prompt_and_the_response_format() {
    let sandbox = Sandbox::new(&[GOOD, "Done."]);
    sandbox.run("run p.toml").exits(0);
    let [scout, scribe] = [0, 1].map(|index| sandbox.server.requests()[index].body.clone());
    let format = &scout["response_format"];
    assert_eq!(
        (&format["type"], &format["json_schema"]["schema"]["required"]),
        (&json!("json_schema"), &json!(["facts"]))
    );
    let system = scout["messages"][0]["content"].as_str().unwrap();
    assert!(
        system.starts_with("You scout.")
            && system.contains(r#""required":["facts"]"#)
            && system.contains("enough facts")
    );
    assert_eq!(scribe["response_format"], Value::Null);
}

#[test]
fn every_model_labelled_stream_is_read_whole_or_a_byte_at_a_time() {
    let cases = include_str!("cases/streams.jsonl").lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    for case in cases.filter(|case| case["api"] == "openai") {
        for trickle in [false, true] {
            let sandbox = Sandbox::new(&[]);
            sandbox.write("p.toml", "[agents.a]\nprompt = 'Hello'");
            let headers = case["headers"]
                .as_object()
                .unwrap()
                .iter()
                .map(|(name, value)| (name.clone(), value.as_str().unwrap().into()));
            let reply =
                Reply::raw(case["status"].as_u64().unwrap().try_into().unwrap(), case["body"].as_str().unwrap());
            sandbox.server.queue(Reply { headers: headers.collect(), trickle, ..reply });
            let (report, expect) = (sandbox.run("run p.toml --model openai/m --json").json(), &case["expect"]);
            let (handoff, name) = (&report["handoffs"][0], &case["name"]);
            assert_eq!(
                report["status"],
                if expect["error"].is_null() { "finished" } else { "failed" },
                "{name}: {report}"
            );
            assert_eq!(handoff["raw"], expect["text"], "{name}");
            for count in ["input_tokens", "output_tokens"] {
                assert_eq!(handoff["usage"][count], expect[count], "{name}");
            }
        }
    }
}

#[test]
fn a_failed_call_names_its_cause_hides_the_key_and_can_be_resumed() {
    let sandbox = Sandbox::new(&[GOOD]);
    sandbox.server.queue(Reply::raw(401, &json!({"error": {"message": format!("Bad key {KEY}")}}).to_string()));
    let ran =
        sandbox.run("run p.toml --session s.jsonl").exits(1).reports("Bad key [key]").reports("baton resume s.jsonl");
    assert!(!ran.err.contains(KEY) && !sandbox.read("s.jsonl").contains(KEY));

    sandbox.server.queue(Reply::text("Done."));
    sandbox.run("resume s.jsonl --model ollama/other").exits(0).prints("Done.");
    assert_eq!(sandbox.server.requests().len(), 3);
    assert_eq!(sandbox.server.requests()[2].body["model"], "other");
}

#[test]
fn a_redirect_is_not_followed() {
    let sandbox = Sandbox::new(&[]);
    let elsewhere = Server::start();
    sandbox.server.queue(Reply { headers: vec![("location".into(), elsewhere.url())], ..Reply::raw(307, "") });
    sandbox.run("run p.toml").exits(1).reports("follows no redirect");
    assert!(elsewhere.requests().is_empty());
}
