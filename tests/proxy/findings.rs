//! Findings in an app's run: the labelled cases, and holding at a fault.

use super::*;

/// Each as its handoff, its kind and its level.
fn found(sandbox: &Sandbox, file: &str) -> Vec<String> {
    findings(&sandbox.run(&format!("check {file} --json")).json())
}

/// The cases are model-labelled, and their replies are scripted.
fn recorded(case: &Value) -> Sandbox {
    let all = case["calls"].as_array().unwrap();
    let sandbox = upstream(all.iter().map(|call| Reply::raw(200, &call["response"].to_string())));
    let (proxy, client) = sandbox.proxy("");
    for call in all {
        let line = format!("POST {}", call["path"].as_str().unwrap());
        assert_eq!(client.send(&line, &[], &call["request"].to_string()).answer().status, 200);
    }
    proxy.end().exits(0);
    sandbox
}

fn cases(text: &str) -> impl Iterator<Item = Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap())
}

pub fn case(name: &str) -> Sandbox {
    recorded(&cases(include_str!("../cases/faults.jsonl")).find(|case| case["name"] == name).unwrap())
}

/// The names of those that do not get their one finding, or that are healthy and get any.
fn misjudged(text: &str) -> Vec<String> {
    let is_wrong = |case: &Value| {
        let found = found(&recorded(case), "s.jsonl");
        let expected = case["at"].as_u64().map(|at| format!("h{} {} ", at + 1, case["kind"].as_str().unwrap()));
        found.len() != expected.iter().len() || expected.is_some_and(|it| !found[0].starts_with(&it))
    };
    cases(text).filter(is_wrong).map(|case| case["name"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn each_kind_is_found_once_at_its_call_and_look_alikes_are_left_alone() {
    assert_eq!(misjudged(include_str!("../cases/faults.jsonl")), [""; 0]);
}

#[test]
fn so_it_is_in_other_words_and_protocols_but_for_a_paraphrase() {
    assert_eq!(misjudged(include_str!("../cases/more-faults.jsonl")), ["healthy-context-lost-paraphrased-constraint"]);
}

#[test]
fn check_exits_1_on_a_fault_in_a_session_or_its_fixture_unless_its_kind_is_allowed() {
    let sandbox = case("orphan-call");
    let before = sandbox.read("s.jsonl");
    sandbox
        .run("check s.jsonl")
        .exits(1)
        .prints("✗ h2 orphan-call: A call of get_invoice has no result")
        .prints("Usual cure");
    let report = sandbox.show("s.jsonl");
    let evidence = &report["findings"][0]["evidence"];
    assert_eq!(
        (&evidence[0]["handoff"], &evidence[0]["message"], &evidence[1]["part"]),
        (&"h2".into(), &2.into(), &"reply".into())
    );
    assert_eq!((&report["handoffs"][1]["verdict"], sandbox.read("s.jsonl")), (&"pass".into(), before));
    let shown = sandbox.run("show s.jsonl").exits(0).out;
    assert!(shown.find("orphan-call").unwrap() < shown.find("✓ h1").unwrap());

    sandbox.run("save s.jsonl f.json").exits(0);
    assert!(!sandbox.read("f.json").contains("orphan"));
    assert_eq!(found(&sandbox, "f.json"), ["h2 orphan-call fault"]);
    sandbox.run("check f.json --allow orphan-call").exits(0).prints("No findings in 2 calls.");
    sandbox.run("check f.json --allow orphan-cal").exits(2).reports("Did you mean `orphan-call`?");
    sandbox.configure("allow = ['cut-off', 'orphan-call']");
    assert_eq!(findings(&sandbox.show("s.jsonl")), [""; 0]);
    sandbox.configure("allow = ['orphans']");
    sandbox.run("check f.json").exits(2).reports("`allow` in config.toml names `orphans`");
}

#[test]
fn a_hint_fails_nothing_and_a_check_that_says_the_same_is_not_shown_too() {
    case("tool-error-ignored").run("check s.jsonl").exits(0).prints("1 hint");
    let sandbox = case("empty-reply");
    assert!(!sandbox.run("show s.jsonl").out.contains("the model sent an empty response"));
    sandbox.run("show s.jsonl --allow empty-reply").prints("the model sent an empty response");
}

#[test]
fn a_fault_that_is_carried_on_is_found_once_and_one_that_recurs_names_its_calls() {
    let play = Play::new();
    for user in ["Ada", "Bo", "Cy"] {
        let mut history =
            vec![message("user", &format!("I am {user}. Where is my parcel?")), calls(user, &[("track", json!({}))])];
        for turn in 0..3 {
            let reply = message("assistant", &format!("Answer {turn} for {user}."));
            play.call("You are Clerk.", &history, &["track"], &reply);
            history.extend([reply, message("user", &format!("And question {turn}?"))]);
        }
    }
    let report = play.end().show("s.jsonl");
    assert_eq!(
        (findings(&report), &report["findings"][0]["also_at"]),
        (vec!["h1 orphan-call fault".into()], &json!(["h4", "h7"]))
    );
}

#[test]
fn a_loop_of_calls_is_a_hint_and_polling_or_other_work_between_is_not() {
    for (rounds, expected) in [
        (&[("test", "red"), ("test", "red"), ("test", "red"), ("test", "red")][..], &["h3 tool-loop hint"][..]),
        (&[("test", "10%"), ("test", "60%"), ("test", "90%")], &[]),
        (&[("test", "pending"), ("test", "pending"), ("test", "pending")], &[]),
        (&[("test", "red"), ("edit", "ok"), ("test", "red"), ("test", "red")], &[]),
    ] {
        let (play, mut history) = (Play::new(), vec![message("user", QUESTION)]);
        for (number, (tool, output)) in rounds.iter().enumerate() {
            let reply = calls(&format!("id-{number}-"), &[(tool, json!({}))]);
            play.call("You are Clerk.", &history, &["test", "edit"], &reply);
            history.extend([reply, result(&format!("id-{number}-0"), output)]);
        }
        assert_eq!(found(&play.end(), "s.jsonl"), expected, "{rounds:?}");
    }
}

#[test]
fn a_join_that_lacks_an_arm_and_a_prompt_that_jumps_are_hints() {
    let play = Play::new();
    let summary = "Adds a search of orders by their note, built as a formatted string.";
    play.ask("You are Summariser.", "A change to the search", summary);
    let reviews = [
        ("Security", "The phrase goes into the statement unescaped, which allows injection."),
        ("Speed", "A leading wildcard forces a scan of the whole table."),
        ("Style", "Rename the function and its only parameter, since neither says anything."),
    ];
    reviews.iter().for_each(|(name, review)| play.ask(&format!("You are {name}."), summary, review));
    let both = format!("{}\n\n{}", reviews[0].1, reviews[2].1);
    let read = calls("read", &[("read_log", json!({}))]);
    play.call("You are Verdict.", &[message("user", &both)], &["read_log"], &read);
    let history = [message("user", &both), read, result("read0", &"GET /orders 200\n".repeat(2000))];
    play.call("You are Verdict.", &history, &["read_log"], &message("assistant", "Request changes."));
    let sandbox = play.end();
    assert_eq!(found(&sandbox, "s.jsonl"), ["h5 answer-dropped hint", "h6 prompt-jump hint"]);
    sandbox.run("check s.jsonl").prints("lacks what speed (h3) answered").prints("one tool result has 8000 of them");
}

#[test]
fn a_call_that_loses_its_cache_is_a_jump_in_cost() {
    let answer = |text: &str, cached: u64| {
        let usage = json!({"prompt_tokens": 100_000, "completion_tokens": 5, "prompt_tokens_details": {"cached_tokens": cached}});
        Reply::raw(
            200,
            &json!({"choices": [{"message": message("assistant", text), "finish_reason": "stop"}], "usage": usage})
                .to_string(),
        )
    };
    let sandbox = upstream([answer("One.", 99_000), answer("Two.", 0)]);
    sandbox.configure("prices.'openai/test' = { input = 3, cached = 0.3, output = 15 }");
    let (proxy, client) = sandbox.proxy("");
    client.chat(&asking("You are Clerk.", &[], &[]));
    client.chat(&asking("You are Clerk.", &[], &[message("assistant", "One."), message("user", "And?")]));
    proxy.end().exits(0).reports(
        "h2 cost-jump: The call of clerk costs $0.3001, against $0.0328 at h1, since its prompt was no longer cached.",
    );
}

#[test]
fn break_finding_holds_a_request_before_it_is_sent_and_the_edit_cures_it() {
    let sandbox = upstream([transfer(), saying("Refunded.")]);
    let (proxy, client) = sandbox.proxy("--break finding");
    let whole = billing(&client.chat(&triage()).json());
    let mut lacking = whole.clone();
    lacking["messages"].as_array_mut().unwrap().remove(1);
    let pending = client.post("/v1/chat/completions", &lacking);
    sandbox.until_held("h2");
    assert_eq!(
        (sandbox.server.requests().len(), found(&sandbox, "s.jsonl")),
        (1, vec!["h2 context-lost fault".into()])
    );
    sandbox.write("edit.json", json!({"messages": whole["messages"]}).to_string());
    sandbox.run("review approve s.jsonl h2 --payload edit.json").exits(0);
    assert!(pending.answer().body.contains("Refunded."));
    proxy.end().exits(0).reports("Paused at h2 by the breakpoint `finding`, for context-lost: billing takes over");
    sandbox.run("check s.jsonl").exits(0);
}

#[test]
fn break_finding_holds_a_reply_before_the_app_has_it_and_what_is_let_through_is_not_held_again() {
    let both = [("transfer_to_billing", json!({"why": "a"})), ("transfer_to_sales", json!({"why": "b"}))];
    let sandbox = upstream([whole(calls("id", &both)), saying("One."), saying("Two.")]);
    let (proxy, client) = sandbox.proxy("--break finding");
    let pending = client.post("/v1/chat/completions", &triage());
    sandbox.until_held("h1");
    sandbox.run("review approve s.jsonl h1").exits(0);
    pending.answer();
    let mut history = vec![calls("id", &both), result("id0", "Transferred")];
    let pending = client.post("/v1/chat/completions", &asking("Resolve billing problems.", &[], &history));
    sandbox.until_held("h2");
    sandbox.run("review approve s.jsonl h2").exits(0);
    pending.answer();
    history.extend([message("assistant", "One."), message("user", "And?")]);
    assert!(client.chat(&asking("Resolve billing problems.", &[], &history)).body.contains("Two."));
    proxy.end().exits(0);
    assert_eq!(found(&sandbox, "s.jsonl"), ["h1 two-transfers fault", "h3 orphan-call fault"]);
}

#[test]
fn no_text_stops_the_rules_or_reaches_the_terminal_as_an_escape() {
    let pieces = "{{|}}|{|}|${|%(|)s|None|null|undefined|[object |Object]|<é at 0x|>|</notes>|<notes>|notes:|\n|\r\n|: |. |`|```|\
        \"|“|é|日本|ß|İ|14 March|$1,2|HX-77|no |under |?|\u{1b}[2J| |transfer_to_b|(|Error|I need|You are |\\n|name";
    let (pieces, mut state) = (Vec::from_iter(pieces.split('|')), 7_u64);
    let mut text = || {
        String::from_iter((0..24).map(|_| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            pieces[(state >> 33) as usize % pieces.len()]
        }))
    };
    let play = Play::new();
    for number in 0..60 {
        let (id, asked) = (format!("id-{number}-"), message("user", &text()));
        let call = calls(&id, &[(["transfer_to_b", "look"][number % 2], json!({"input": text()}))]);
        play.call(&text(), std::slice::from_ref(&asked), &["transfer_to_b", "look"], &call);
        let history = [message("user", &text()), call, result(&format!("{id}0"), &text())];
        play.call(&text(), &history, &["transfer_to_b"], &message("assistant", &text()));
    }
    let checked = play.end().run("check s.jsonl").exits(1);
    assert!(checked.out.contains('␛') && !checked.out.contains('\u{1b}'));
}

#[test]
fn a_variable_or_an_object_counts_in_the_apps_own_template_and_not_in_what_it_was_given() {
    for (system, prompt, expected) in [
        ("Answer from the docs.", "Context:\nservices:\n  USER: ${db_user}\n\nQuestion: which database?", ""),
        ("Answer from the docs.", "Documents:\n[1] An email\nOrder number: {{order_number}}\n\nQuestion: why?", ""),
        ("Answer from the docs.", "Documents:\nTides are high.\n\nQuestion: {{question}}", "h1 placeholder hint"),
        ("Be kind.", "Can you make this friendlier?\n\nDear {first_name},\nAmount: {amount}", ""),
        ("Route the customer. The customer is {customer_name}.", "Hello", "h1 placeholder hint"),
        ("You are Billing.\nCustomer: {customer_name}", "Hello", "h1 placeholder fault"),
        ("You are Writer.", "Write an article from these notes:\n{state['notes']}", "h1 placeholder fault"),
        ("You triage reports.", "Title: Cart\nExpected: the price\nActual: [object Object]", ""),
        ("You are Writer.", "Write an article from these notes:\n[object Object]", "h1 stringified-object fault"),
    ] {
        let play = Play::new();
        play.ask(system, prompt, "Done.");
        assert_eq!(found(&play.end(), "s.jsonl").concat(), expected, "{system} {prompt}");
    }
}

#[test]
fn a_tool_has_failed_only_if_it_says_so_and_a_courtesy_does_not_own_up_to_that() {
    for (output, answer, expected) in [
        (
            "Error: the gateway returned 500",
            "Your refund has been issued. Sorry for the trouble!",
            "h2 tool-error-ignored hint",
        ),
        ("ERROR pool exhausted\nERROR pool exhausted", "The limit is too small.", ""),
        ("My account\nName: [object Object]\nSign out", "The page prints an object.", ""),
    ] {
        let (play, asked, call) = (Play::new(), message("user", QUESTION), calls("id", &[("look", json!({}))]));
        play.call("You are Clerk.", std::slice::from_ref(&asked), &["look"], &call);
        play.call("You are Clerk.", &[asked, call, result("id0", output)], &["look"], &message("assistant", answer));
        assert_eq!(found(&play.end(), "s.jsonl").concat(), expected, "{output}");
    }
}

#[test]
fn a_reply_is_not_cut_off_where_the_app_wants_one_token_or_asks_for_the_rest() {
    let cut = |text| {
        Reply::raw(
            200,
            &json!({"choices": [{"message": message("assistant", text), "finish_reason": "length"}]}).to_string(),
        )
    };
    let sandbox = upstream([cut("Yes"), cut("The first half"), saying("and the rest.")]);
    let (proxy, client) = sandbox.proxy("");
    let mut guard = asking("Is this on topic?", &[], &[]);
    guard["max_tokens"] = 1.into();
    client.chat(&guard);
    client.chat(&asking("You are Writer.", &[], &[]));
    assert_eq!(found(&sandbox, "s.jsonl"), ["h2 cut-off fault"]);
    client.chat(&asking(
        "You are Writer.",
        &[],
        &[message("assistant", "The first half"), message("user", "Continue.")],
    ));
    proxy.end().exits(0);
    assert_eq!(found(&sandbox, "s.jsonl"), [""; 0]);
}

#[test]
fn the_editor_says_whether_a_fault_is_cured_and_the_next_request_is_held_for_the_same_cause() {
    let sandbox = upstream([transfer(), calling("look", "{}")]);
    let mut pty = sandbox.open("proxy --session s.jsonl --break finding");
    pty.sees("127.0.0.1");
    let client = sandbox.client();
    let mut request = billing(&client.chat(&triage()).json());
    let whole = json!({"messages": request["messages"]});
    request["messages"].as_array_mut().unwrap().remove(1);
    let pending = client.post("/v1/chat/completions", &request);
    pty.sees("BREAK h2").sees("1 fault").press("e").sees("It has the fault context-lost");
    pty.retype(&whole.to_string())
        .sees("It passes")
        .press(keys::KEEP)
        .sees("h3 billing")
        .no_longer_sees("1 fault")
        .press("c");
    let said = pending.answer().json()["choices"][0]["message"].take();
    request["messages"].as_array_mut().unwrap().extend([said, result("id-look", "Two charges")]);
    let _held = client.post("/v1/chat/completions", &request);
    pty.sees("BREAK h5").sees("context-lost: billing again has no message");
}
