//! A change is carried into the later requests, as far as that is possible without the app.

use super::resending::*;
use super::*;

const NEW_BRIEF: &str =
    "A dinner for 6 on Friday.\nIt must have \"no peanuts\" in any dish, since a guest is allergic.";

fn fork_with(sandbox: &Sandbox, id: &str, payload: &Value) {
    sandbox.write("p.json", payload.to_string());
    sandbox.run(&format!("fork s.jsonl {id} --payload p.json")).exits(0).prints("with your edit");
}

fn lineage(report: &Value) -> Vec<String> {
    let each = |it: &Value| {
        let how = if it["unchanged"] == true { "=" } else { "~" };
        format!(
            "{}{}",
            it["from"].as_str().unwrap(),
            it["in_place_of"].as_str().map(|id| format!(" {how}{id}")).unwrap_or_default()
        )
    };
    report["handoffs"].as_array().unwrap().iter().map(each).collect()
}

#[test]
fn an_edited_reply_reaches_each_request_that_quoted_it_and_no_other() {
    let play = Play::new();
    let [wish, menu, list] = prompts(BRIEF, MENU);
    play.ask(AGENTS[0], &wish, BRIEF);
    play.ask("You are the florist.", "What flowers suit a wedding in May?", "Peonies and lilac are in season then.");
    play.ask(AGENTS[1], &menu, MENU);
    play.ask(AGENTS[2], &list, LIST);
    let sandbox = play.end();

    fork_with(&sandbox, "h1", &json!({"text": NEW_BRIEF}));
    assert_eq!(sandbox.server.requests().len(), 4);
    sandbox.reply(&["Green curry, then lime sorbet for all six.", "Limes."]);
    sandbox.run("resume s.jsonl").exits(0).prints("Limes.");
    assert_eq!(sandbox.asked()[4..], prompts(NEW_BRIEF, "Green curry, then lime sorbet for all six.")[1..]);
    let report = sandbox.show("s.jsonl");
    assert_eq!(lineage(&report), ["planner", "planner", "florist =h2", "chef ~h3", "shopper ~h4"]);
    assert_eq!(graph(&report), "planner, planner, florist, chef 5, shopper 7");
    assert_eq!(report["totals"]["calls"], 6);

    let diff = sandbox.run("diff s.jsonl --json").exits(0).json();
    assert!(!diff.to_string().contains("null]") && !diff.to_string().contains("[null"), "{diff}");
    sandbox.run("diff s.jsonl").prints("without the app").prints("peanuts");
}

#[test]
fn a_reply_that_comes_back_the_same_costs_no_further_call() {
    let sandbox = dinner();
    sandbox.reply(&[BRIEF]);
    sandbox.run("fork s.jsonl h1").exits(0);
    let report = sandbox.show("s.jsonl");
    assert_eq!((&report["status"], sandbox.server.requests().len()), (&json!("finished"), 4));
    assert_eq!(lineage(&report)[2..], ["chef =h2", "shopper =h3"]);
}

#[test]
fn a_quote_keeps_the_form_that_the_app_gave_it() {
    let old = json!({"theme": "Thai street food", "rules": ["a modest budget", "three courses"], "guests": 600});
    let new = json!({"theme": "Café \"Bangkok\"", "rules": ["a modest budget", "three courses", "no peanuts"], "guests": 700});
    let forms: [(&str, &str); 6] = [
        (
            r#"Plan: {"theme": "Thai street food", "rules": ["a modest budget", "three courses"], "guests": 600}"#,
            r#"Plan: {"theme": "Café \"Bangkok\"", "rules": ["a modest budget", "three courses", "no peanuts"], "guests": 700}"#,
        ),
        (
            "theme='Thai street food' rules=['a modest budget', 'three courses'] guests=600",
            r#"theme='Café "Bangkok"' rules=['a modest budget', 'three courses', 'no peanuts'] guests=700"#,
        ),
        (
            "Cook Thai street food.\n- a modest budget\n- three courses",
            "Cook Café \"Bangkok\".\n- a modest budget\n- three courses\n- no peanuts",
        ),
        (r#"{"style": "Thai street food", "n": 1}"#, r#"{"style": "Café \"Bangkok\"", "n": 1}"#),
        ("For 600 guests, at 16000 baht: Thai street food", "For 700 guests, at 16000 baht: Café \"Bangkok\""),
        ("Mind a modest budget, three courses.", "Mind a modest budget, three courses, no peanuts."),
    ];
    for (recorded, wanted) in forms {
        let play = Play::new();
        play.ask(AGENTS[0], WISH, &old.to_string());
        play.ask(AGENTS[1], recorded, MENU);
        let sandbox = play.end();
        sandbox.reply(&[&new.to_string(), "ok"]);
        sandbox.run("fork s.jsonl h1").exits(0);
        sandbox.run("resume s.jsonl").exits(0);
        assert_eq!(sandbox.asked().last().unwrap(), wanted);
    }
}

#[test]
fn it_stops_where_it_cannot_tell_what_the_app_would_send() {
    for (old, quoted, new, why) in [
        (BRIEF, BRIEF[..50].to_owned(), NEW_BRIEF, "in a form that only the app can make"),
        (BRIEF, BRIEF.to_uppercase(), NEW_BRIEF, "in a form that only the app can make"),
        ("yes", "Answer yes or no. The planner said: yes".to_owned(), "no", "cannot be told whether"),
        ("chef", "Write a menu for six".to_owned(), "baker", "another route"),
        (
            r#"{"next": "chef"}"#,
            "Write a menu for six".to_owned(),
            r#"{"next": "FINISH"}"#,
            "next is `FINISH`, and was `chef`",
        ),
        (r#"{"approved": true}"#, "Write a menu for six".to_owned(), r#"{"approved": false}"#, "approved is `false`"),
    ] {
        let play = Play::new();
        play.ask(AGENTS[0], WISH, old);
        play.ask(AGENTS[1], &quoted, MENU);
        let sandbox = play.end();
        sandbox.reply(&[new]);
        sandbox.run("fork s.jsonl h1").exits(0).reports(why);
        sandbox.run("resume s.jsonl").exits(3).reports(why);
        assert_eq!(
            (&sandbox.show("s.jsonl")["status"], sandbox.server.requests().len()),
            (&json!("stopped"), 3),
            "{why}"
        );
    }
}

/// The clerk looks up an order, and then answers.
fn lookup() -> Sandbox {
    let (play, question) = (Play::new(), message("user", QUESTION));
    let asks = calls("a", &[("look", json!({"order": 7, "full": true}))]);
    play.call("You are the clerk.", std::slice::from_ref(&question), &["look", "pay"], &asks);
    let history = [question, asks, result("a0", "Order 7 was paid twice.")];
    play.call("You are the clerk.", &history, &["look", "pay"], &message("assistant", "I have refunded one payment."));
    play.end()
}

#[test]
fn a_recorded_tool_result_is_used_only_for_the_same_call() {
    let sandbox = lookup();
    edit_request(&sandbox, "s.jsonl", "h1", "the clerk.", "the clerk. Be brief.");
    [calling("look", r#"{"full": true, "order": 7}"#), saying("Refunded.")]
        .into_iter()
        .for_each(|it| sandbox.server.queue(it));
    sandbox.run("fork s.jsonl h1 --request r.json").exits(0).reports("may reach 1 later call");
    sandbox.run("resume s.jsonl").exits(0).prints("Refunded.");
    let sent = &sandbox.server.requests()[3].body["messages"];
    assert_eq!([&sent[0]["content"], &sent[3]["content"]], ["You are the clerk. Be brief.", "Order 7 was paid twice."]);
    assert_eq!([&sent[2]["tool_calls"][0]["id"], &sent[3]["tool_call_id"]], ["id-look"; 2]);
    assert_eq!(findings(&sandbox.show("s.jsonl")), [""; 0]);

    for (reply, why) in [
        (
            calling("look", r#"{"order": 8, "full": true}"#),
            r#"it needs look({"order": 8, "full": true}), which only the app can run"#,
        ),
        (calling("pay", "{}"), "it needs pay({})"),
        (saying("No."), "another route: it answers, and the recorded reply calls look"),
    ] {
        let before = sandbox.server.requests().len();
        sandbox.server.queue(reply);
        sandbox.run("fork s.jsonl h1").exits(0);
        sandbox.run("resume s.jsonl").exits(3).reports(why);
        assert_eq!(sandbox.server.requests().len(), before + 1);
    }
}

#[test]
fn a_transfer_goes_on_with_new_arguments_and_stops_for_another_receiver() {
    let sandbox = upstream([transfer(), saying("Refunded")]);
    let (proxy, client) = sandbox.proxy("");
    client.chat(&billing(&client.chat(&triage()).json()));
    proxy.end().exits(0);
    let to = |agent: &str, why: Value| json!({"tool_calls": [{"name": format!("transfer_to_{agent}"), "arguments": {"why": why}}]});

    fork_with(&sandbox, "h1", &to("billing", "two charges of 40".into()));
    sandbox.reply(&["Refunded 40"]);
    sandbox.run("resume s.jsonl").exits(0);
    assert_eq!(
        sandbox.server.requests()[2].body["messages"][2]["tool_calls"][0]["function"]["arguments"],
        r#"{"why":"two charges of 40"}"#
    );

    fork_with(&sandbox, "h1", &to("sales", "x".into()));
    sandbox
        .run("resume s.jsonl")
        .exits(3)
        .reports("it hands over to sales, and the recorded reply hands over to billing");
    assert_eq!(routes(&sandbox.show("s.jsonl")), ["triage→billing", "triage→sales"]);

    // A hand edit that is rejected waits, as anywhere.
    fork_with(&sandbox, "h1", &to("billing", 5.into()));
    sandbox.run("resume s.jsonl").exits(3).reports("baton review approve s.jsonl h6");
    assert_eq!(sandbox.server.requests().len(), 3);
}

#[test]
fn each_reply_of_a_long_conversation_takes_its_own_place_in_the_history() {
    const TURNS: usize = 40;
    let (play, mut history) = (Play::new(), Vec::new());
    for turn in 0..TURNS {
        history.push(message("user", &format!("Question {turn}")));
        // Some replies are alike, and some have an earlier one in them.
        let reply = message(
            "assistant",
            &if turn % 2 == 0 { "Noted.".into() } else { format!("{BRIEF} {}", "And so on. ".repeat(turn)) },
        );
        play.call("You are the tutor.", &history, &[], &reply);
        history.push(reply);
    }
    let sandbox = play.end();
    sandbox.server.answer_with(|request| saying(&format!("New answer to {}", request.last_message())));
    sandbox.run("fork s.jsonl h3").exits(0);
    sandbox.run("resume s.jsonl").exits(0);
    (2..TURNS).for_each(|turn| history[2 * turn + 1] = message("assistant", &format!("New answer to Question {turn}")));
    assert_eq!(
        sandbox.server.requests().pop().unwrap().body["messages"].as_array().unwrap()[1..],
        history[..2 * TURNS - 1]
    );
}

#[test]
fn a_join_gets_the_arm_that_changed_beside_those_that_did_not() {
    let reviews = [
        "The starter is too spicy for children.",
        "The main course takes too long to cook.",
        "The dessert is out of season in winter.",
    ];
    let recorded = |reviews: [&str; 3]| {
        let play = Play::new();
        play.ask(AGENTS[1], WISH, MENU);
        for (name, review) in ["taster", "timer", "grocer"].iter().zip(reviews) {
            play.ask(&format!("You are the {name}."), &format!("Review:\n{MENU}"), review);
        }
        play.ask("You are the judge.", &reviews.join("\n\n"), "Change it.");
        let sandbox = play.end();
        fork_with(&sandbox, "h3", &json!({"text": "The timing is fine."}));
        sandbox
    };
    let sandbox = recorded(reviews);
    sandbox.reply(&["Keep it."]);
    sandbox.run("resume s.jsonl").exits(0);
    assert_eq!(sandbox.asked()[5..], [[reviews[0], "The timing is fine.", reviews[2]].join("\n\n")]);
}

#[test]
fn a_history_that_the_server_keeps_follows_a_new_reply_and_not_an_edit() {
    let said = |id: &str, text: &str| {
        let output =
            json!([{"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}]);
        Reply::raw(200, &json!({"id": id, "status": "completed", "output": output}).to_string())
    };
    let sandbox =
        upstream([said("resp_1", BRIEF), said("resp_2", MENU), said("resp_3", NEW_BRIEF), said("resp_4", "Soup")]);
    let (proxy, client) = sandbox.proxy("");
    client.post("responses", &json!({"model": "test", "input": WISH})).answer();
    client
        .post("responses", &json!({"model": "test", "input": "Now the menu.", "previous_response_id": "resp_1"}))
        .answer();
    proxy.end().exits(0);
    sandbox.run("fork s.jsonl h1").exits(0);
    sandbox.run("resume s.jsonl").exits(0).prints("Soup");
    assert_eq!(sandbox.server.requests()[3].body["previous_response_id"], "resp_3");
    fork_with(&sandbox, "h1", &json!({"text": NEW_BRIEF}));
    sandbox.run("resume s.jsonl").exits(3).reports("its history is kept by the server");
    sandbox.run("fork s.jsonl h2 --model anthropic/claude-x").exits(2).reports("is kept by its server");
}

#[test]
fn a_name_that_is_given_later_holds_on_every_branch() {
    let sandbox = dinner();
    sandbox.reply(&[NEW_BRIEF, "Soup and bread for all six of them.", "Bread."]);
    sandbox.run("fork s.jsonl h1").exits(0);
    sandbox.run("resume s.jsonl").exits(0);
    let rename =
        json!({"at": "2026-01-01T00:00:00Z", "event": {"rename": {"handoff": "h5", "name": "cook", "by": "tester"}}});
    sandbox.write("s.jsonl", format!("{}{rename}\n", sandbox.read("s.jsonl")));
    assert_eq!(routes(&sandbox.show("s.jsonl"))[1..], ["planner→cook", "cook→shopper", "shopper→"]);
    assert_eq!(agents(&sandbox.show("s.jsonl --branch b1")), "planner cook shopper");
}

#[test]
fn an_edit_of_a_later_request_outlasts_one_of_an_earlier() {
    let sandbox = dinner();
    sandbox.reply(&["Soup and bread for all six.", NEW_BRIEF, "Green curry, then lime sorbet for all six.", "Limes."]);
    edit_request(&sandbox, "s.jsonl", "h2", "Write a menu for", "Write a vegan menu for");
    sandbox.change("r.json", "You are the chef.", "You are the chef. Be brief.");
    sandbox.run("fork s.jsonl h2 --request r.json").exits(0);
    edit_request(&sandbox, "s.jsonl", "h1", "planner.", "planner. Pass on every rule.");
    sandbox.run("fork s.jsonl h1 --request r.json").exits(0).prints("It keeps the edited request of h4.");
    sandbox.run("resume s.jsonl").exits(0).prints("Limes.");
    let wanted = [
        message("system", "You are the chef. Be brief."),
        message("user", &format!("Write a vegan menu for this brief:\n{NEW_BRIEF}")),
    ];
    assert_eq!(sandbox.server.requests()[5].body["messages"], json!(wanted));
    sandbox.run("save s.jsonl f.json").exits(0).prints("2 edited requests");
}

#[test]
fn all_after_a_reply_is_asked_again_although_nothing_has_changed() {
    let sandbox = dinner();
    sandbox.reply(&["Green curry, then lime sorbet for all six.", "Limes."]);
    sandbox.run("fork s.jsonl h1 --after").exits(0).prints("which it keeps");
    sandbox.run("resume s.jsonl").exits(0).prints("Limes.");
    assert_eq!(sandbox.asked()[3..], prompts(BRIEF, "Green curry, then lime sorbet for all six.")[1..]);
}
