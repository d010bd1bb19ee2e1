//! A recorded call is asked again without its app: what is sent, and where.

use super::*;

pub const WISH: &str = "Plan a dinner for 6 guests on Friday. My niece is allergic, so no peanuts. Keep it under $90.";
pub const BRIEF: &str = "A three-course dinner for 6 guests on Friday, with a Thai theme and a modest budget.";
pub const MENU: &str = "Starter: chicken satay with its sauce. Main: pad thai. Dessert: mango with sticky rice.";
pub const LIST: &str = "Buy chicken, rice noodles, tamarind, sticky rice and three ripe mangoes.";
pub const AGENTS: [&str; 3] = ["You are the planner.", "You are the chef.", "You are the shopper."];

pub fn prompts(brief: &str, menu: &str) -> [String; 3] {
    [WISH.to_owned(), format!("Write a menu for this brief:\n{brief}"), format!("List what to buy for:\n{menu}")]
}

/// planner → chef → shopper, in `s.jsonl`.
pub fn dinner_with(flags: &str, sandbox: Sandbox) -> Sandbox {
    let play = Play::with(sandbox, flags);
    for ((system, prompt), reply) in AGENTS.iter().zip(prompts(BRIEF, MENU)).zip([BRIEF, MENU, LIST]) {
        play.ask(system, &prompt, reply);
    }
    play.end()
}

pub fn dinner() -> Sandbox {
    dinner_with("", upstream([]))
}

/// Writes `r.json`, which is the request of a handoff with one change.
pub fn edit_request(sandbox: &Sandbox, file: &str, id: &str, from: &str, to: &str) {
    sandbox.write("r.json", sandbox.run(&format!("show {file} --request {id}")).exits(0).out);
    sandbox.change("r.json", from, to);
}

#[test]
fn a_bare_fork_sends_the_same_request_to_the_same_server_with_the_users_key() {
    let mut sandbox = dinner();
    sandbox.set("OPENAI_API_KEY", "sk-todays-key-1234567890");
    sandbox.reply(&["Buy nothing."]);
    sandbox
        .run("fork s.jsonl h3")
        .exits(0)
        .prints("b2 starts at h3, and is made without the app")
        .prints("Buy nothing.");
    let sent = sandbox.server.requests();
    assert_eq!((&sent[3].body, &sent[3].path), (&sent[2].body, &sent[2].path));
    assert_eq!(sent[3].headers["authorization"], "Bearer sk-todays-key-1234567890");

    let report = sandbox.show("s.jsonl");
    assert_eq!((&report["status"], &report["output"]["text"]), (&json!("finished"), &json!("Buy nothing.")));
    assert_eq!(
        (&report["branches"][0]["without_app"], &report["branches"][1]["without_app"]),
        (&Value::Null, &json!(true))
    );
    assert_eq!(sandbox.show("s.jsonl --branch b1")["output"]["text"], LIST);
    sandbox.run("show s.jsonl").prints("made without the app");
}

#[test]
fn a_request_is_edited_whole_by_its_fields_or_by_its_messages() {
    let sandbox = dinner();
    let recorded = sandbox.server.requests()[2].body.clone();
    let sent_for = |typed: Value| {
        sandbox.reply(&["ok"]);
        sandbox.write("r.json", typed.to_string());
        sandbox.run("fork s.jsonl h3 --request r.json").exits(0);
        sandbox.server.requests().pop().unwrap().body
    };
    let whole = json!({"model": "other", "messages": [message("user", "Hi")]});
    assert_eq!(sent_for(whole.clone()), whole);
    assert_eq!(
        sent_for(json!({"model": "other", "tools": null})),
        json!({"model": "other", "messages": recorded["messages"]})
    );
    assert_eq!(
        sent_for(whole["messages"].clone()),
        json!({"model": "test", "messages": whole["messages"], "tools": []})
    );

    let before = sandbox.read("s.jsonl");
    for (typed, why) in [
        ("{", "r.json:1"),
        ("3", "a request is a JSON object"),
        ("[]", "must be a list"),
        (r#"{"contents": []}"#, "another protocol"),
    ] {
        sandbox.write("r.json", typed);
        sandbox.run("fork s.jsonl h3 --request r.json").exits(2).reports(why);
    }
    sandbox.run("fork s.jsonl h3 --reload").exits(2).reports("--reload is for a pipeline");
    assert_eq!((sandbox.read("s.jsonl"), sandbox.server.requests().len()), (before, 6));
}

#[test]
fn a_call_goes_to_no_other_server_unless_a_model_is_named() {
    let (mut sandbox, hosted) = (dinner(), Server::start());
    for name in ["OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "OLLAMA_HOST"] {
        sandbox.set(name, &hosted.url());
    }
    let before = sandbox.read("s.jsonl");
    for command in ["fork s.jsonl h1", "compare s.jsonl h1", "replay s.jsonl --live all"] {
        sandbox.run(command).exits(2).reports("none of your providers is there").reports("--model");
    }
    assert_eq!((sandbox.read("s.jsonl"), sandbox.server.requests().len(), hosted.requests().len()), (before, 3, 0));

    hosted.queue(saying("Buy less."));
    sandbox.run("fork s.jsonl h3 --model ollama/small").exits(0);
    assert_eq!(hosted.requests()[0].body["model"], "small");
    assert!(!hosted.requests()[0].headers.contains_key("authorization"));
    // That choice was for one branch.
    sandbox.run("fork s.jsonl h3").exits(2).reports("none of your providers is there");

    // The stand-in of a fixture is asked again where it was, and not the model that the request names.
    sandbox.run("save s.jsonl f.json").exits(0);
    hosted.queue(saying("Buy more."));
    sandbox.run("fork f.json h4").exits(0);
    assert_eq!(hosted.requests()[1].body["model"], "small");
}

#[test]
fn a_failed_call_keeps_the_edit_and_resume_sends_it() {
    let sandbox = dinner();
    edit_request(&sandbox, "s.jsonl", "h3", "List what", "Say what");
    sandbox.server.queue(Reply::error(401, json!({"message": "no"})));
    sandbox.run("fork s.jsonl h3 --request r.json").exits(1).reports("invalid API key").reports("baton resume");
    assert_eq!(sandbox.show("s.jsonl")["status"], "failed");
    sandbox.server.queue(Reply::error(429, json!({"message": "later"})).with("retry-after", "0"));
    sandbox.reply(&["Limes."]);
    sandbox.run("resume s.jsonl").exits(0).prints("Limes.");
    assert!(sandbox.asked()[3..].iter().all(|asked| asked.starts_with("Say what")));
    assert_eq!(sandbox.show("s.jsonl")["handoffs"][3]["calls"], json!(["c4", "c5", "c6"]));
    sandbox.run("resume s.jsonl --branch b1").exits(2).reports("as it was recorded");
}

#[test]
fn a_model_of_another_protocol_gets_the_history_the_tools_and_the_settings() {
    let sandbox = upstream([saying("Refunded")]);
    let (proxy, client) = sandbox.proxy("");
    let history = [
        calls("a", &[("look", json!({"why": "x"})), ("look", json!({"why": "y"}))]),
        result("a0", "one"),
        result("a1", "two"),
    ];
    let mut body = asking("You are Billing.", &["look"], &history);
    (body["tool_choice"], body["stop"], body["max_tokens"]) = (json!("required"), json!("END"), json!(77));
    client.chat(&body);
    proxy.end().exits(0);

    let content = json!([{"type": "tool_use", "id": "toolu_1", "name": "look", "input": {"why": "z"}}]);
    sandbox.server.queue(Reply::raw(200, &json!({"content": content, "stop_reason": "tool_use"}).to_string()));
    sandbox
        .run("fork s.jsonl h1 --model anthropic/claude-x")
        .exits(0)
        .reports("written anew for `messages`")
        .reports("it needs look(");
    let sent = sandbox.server.requests().pop().unwrap();
    assert_eq!((sent.path.as_str(), sent.headers["x-api-key"].as_str()), ("/v1/messages", KEY));
    let body = &sent.body;
    assert!(body["system"].to_string().contains("You are Billing."));
    assert_eq!(
        [&body["tool_choice"]["type"], &body["stop_sequences"][0], &body["tools"][0]["name"]],
        ["any", "END", "look"]
    );
    assert_eq!((&body["max_tokens"], &body["messages"][1]["content"][1]["input"]), (&json!(77), &json!({"why": "y"})));
    let results = &body["messages"][2]["content"];
    assert_eq!([&results[0]["tool_use_id"], &results[0]["content"], &results[1]["content"]], ["a0", "one", "two"]);
    assert_eq!(sandbox.show("s.jsonl")["handoffs"][1]["payload"]["tool_calls"][0]["arguments"]["why"], "z");
}

#[test]
fn each_protocols_tool_round_becomes_one_of_chat() {
    for wire in super::reasoning::wires() {
        let (reply, added) = (wire.round)("a");
        let sandbox = upstream([Reply::raw(200, &reply.to_string()), saying("Done")]);
        let (proxy, client) = sandbox.proxy("");
        let history = [vec![wire.opening], added].concat();
        let body = json!({"model": "test", wire.key: history, "tools": [{"name": "look"}]});
        client.send(&format!("POST {}", wire.route), &[], &body.to_string()).answer();
        proxy.end().exits(0);
        sandbox.run("fork s.jsonl h1 --model ollama/small").exits(0).prints("Done");
        let sent = sandbox.server.requests().pop().unwrap();
        let messages = sent.body["messages"].as_array().unwrap();
        assert_eq!(
            Vec::from_iter(messages.iter().map(|it| &it["role"])),
            ["user", "assistant", "tool"],
            "{}",
            wire.route
        );
        assert_eq!(messages[1]["tool_calls"][0]["id"], messages[2]["tool_call_id"]);
        assert!(messages[2]["tool_call_id"] != "" && messages[2]["content"] == "a" && !sent.text.contains("signed"));

        // With no model named, it goes to its own route as it was.
        sandbox.server.queue(Reply::raw(200, &reply.to_string()));
        sandbox.run("fork s.jsonl h1").exits(0);
        let sent = sandbox.server.requests();
        assert_eq!((&sent[2].path, &sent[2].body[wire.key]), (&sent[0].path, &sent[0].body[wire.key]));
    }
}

#[test]
fn a_request_that_a_stand_in_refuses_is_written_anew() {
    let sandbox =
        upstream([saying("Hello"), Reply::error(400, json!({"message": "unknown field `seed`"})), saying("Hi")]);
    let (proxy, client) = sandbox.proxy("");
    client.chat(&json!({"model": "test", "seed": 1, "messages": [message("user", "Greet")]}));
    proxy.end().exits(0);
    sandbox.run("fork s.jsonl h1 --model ollama/small").exits(0).prints("Hi");
    assert_eq!(Vec::from_iter(sandbox.server.requests().iter().map(|it| it.body["seed"] == 1)), [true, true, false]);
}

#[cfg(unix)]
#[test]
fn open_takes_a_branch_and_a_model_as_it_does_for_a_pipeline() {
    let sandbox = dinner();
    sandbox.reply(&["Buy nothing."]);
    sandbox.run("fork s.jsonl h3").exits(0);
    sandbox.open("open s.jsonl --branch b1").sees("b1 of 2").press("q").exits();
    assert_eq!(sandbox.show("s.jsonl")["output"]["text"], LIST);
    sandbox.open("open s.jsonl --branch b2 --model openai/other").sees("openai/other").press("q").exits();
    sandbox.open("open s.jsonl --break chef").sees("--break is for a pipeline");
}
