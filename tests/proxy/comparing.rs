//! Which requests of an app are the same as the recorded ones, and how their replies come back.

use jiff::{SignedDuration, Timestamp};

use super::*;

const ONE: &str = "11111111-2222-4333-8444-555555555555";
const TWO: &str = "aaaaaaaa-bbbb-4ccc-8ddd-eeeeeeeeeeee";
const FRESH: &str = "99999999-8888-4777-8666-000000000000";

fn record(route: &str, calls: Vec<(Value, Reply)>) -> Sandbox {
    let sandbox = upstream([]);
    let (proxy, client) = sandbox.proxy("");
    for (request, reply) in calls {
        sandbox.server.queue(reply);
        client.post(route, &request).answer();
    }
    proxy.end().exits(0);
    sandbox.run("save s.jsonl f.json").exits(0);
    sandbox
}

fn replay(sandbox: &Sandbox, flags: &str, route: &str, requests: &[Value]) -> Ran {
    let (proxy, client) = sandbox.proxy(&format!("--replay f.json {flags}"));
    requests.iter().for_each(|request| drop(client.post(route, request).answer()));
    proxy.end()
}

fn user(text: &str) -> Value {
    json!({"model": "test", "messages": [{"role": "user", "content": text}]})
}

/// Two calls and their results, in each protocol. A result is its call's number and its text.
fn with_results(route: &str, ids: [&str; 3], results: [(usize, &str); 2]) -> Value {
    let (calls, results) = ([(ids[0], "look"), (ids[1], "count")], results.map(|(call, text)| (ids[call], text)));
    let turns = match route {
        "messages" => json!([
            {"role": "assistant", "content": calls.map(|(id, name)| json!({"type": "tool_use", "id": id, "name": name, "input": {}}))},
            {"role": "user", "content": results.map(|(id, text)| json!({"type": "tool_result", "tool_use_id": id, "content": text}))},
        ]),
        "responses" => {
            let calls = calls
                .map(|(id, name)| json!({"type": "function_call", "call_id": id, "name": name, "arguments": "{}"}));
            json!(
                [
                    calls,
                    results.map(|(id, text)| json!({"type": "function_call_output", "call_id": id, "output": text}))
                ]
                .concat()
            )
        }
        _ => {
            let calls = calls.map(|(id, name)| json!({"id": id, "function": {"name": name, "arguments": "{}"}}));
            let [one, other] = results.map(|(id, text)| json!({"role": "tool", "tool_call_id": id, "content": text}));
            json!([{"role": "assistant", "tool_calls": calls}, one, other])
        }
    };
    json!({"model": "test", (if route == "responses" { "input" } else { "messages" }): turns})
}

#[test]
fn results_may_come_in_any_order_and_spelling_but_only_on_their_own_calls() {
    let replies = [
        ("chat/completions", saying("ok")),
        ("messages", Reply::raw(200, r#"{"content": [{"type": "text", "text": "ok"}], "stop_reason": "end_turn"}"#)),
        ("responses", Reply::raw(200, r#"{"output": [], "status": "completed"}"#)),
    ];
    for (route, reply) in replies {
        let (found, respelled) = (r#"{"id": "K-1", "n": 1.0}"#, r#"{"n":1,"id":"K-1"}"#);
        let sandbox = record(route, vec![(with_results(route, ["a", "b", ""], [(0, found), (1, "3")]), reply)]);
        for (ids, results, code) in [
            (["x", "y", "z"], [(1, "3"), (0, respelled)], 0),
            (["x", "y", "z"], [(1, found), (0, "3")], 1),
            (["x", "y", "z"], [(0, found), (2, "3")], 1),
            (["b", "a", "z"], [(0, found), (1, "3")], 1),
            (["x", "y", "z"], [(0, r#"{"id": "K-2", "n": 1.0}"#), (1, "3")], 1),
        ] {
            replay(&sandbox, "", route, &[with_results(route, ids, results)]).exits(code);
        }
    }
}

#[test]
fn a_fresh_id_stands_for_one_recorded_id_and_comes_back_in_the_reply() {
    let said = format!("Ticket {ONE} is for account {TWO}.");
    let calls =
        vec![(user(&format!("Open {ONE}")), saying(&said)), (user(&format!("Close {ONE} of {TWO}")), saying("ok"))];
    let sandbox = record("chat/completions", calls);
    let other = FRESH.replace('9', "7");
    for (ticket, account, code) in [(FRESH, TWO, 0), (&other, TWO, 1), (FRESH, &other, 1), (TWO, FRESH, 1)] {
        let (proxy, client) = sandbox.proxy("--replay f.json");
        assert!(client.chat(&user(&format!("Open {FRESH}"))).body.contains(&said.replace(ONE, FRESH)));
        client.chat(&user(&format!("Close {ticket} of {account}")));
        proxy.end().exits(code);
    }
}

#[test]
fn today_and_now_match_their_like_and_any_other_date_is_data() {
    let at =
        |minutes: i64, form: &str| (Timestamp::now() + SignedDuration::from_mins(minutes)).strftime(form).to_string();
    let text = |today: &str, now: &str, due: &str| user(&format!("Today:\n{today}. Sent {now}. Due {due}."));
    let (day, time) = ("%A, %B %d, %Y", "%FT%TZ");
    let mut sandbox = record("chat/completions", vec![(text(&at(0, day), &at(-1, time), "2031-05-01"), saying("ok"))]);
    // As if it had been recorded on another day.
    sandbox.change("f.json", &at(0, day), "Monday, March 02, 2020");
    sandbox.set("TZ", "ZONE-14");
    for (request, code) in [
        (text(&at(0, day), &at(0, time), "2031-05-01"), 0),
        (text(&at(14 * 60, day), &at(2, time), "2031-05-01"), 0),
        (text(&at(3 * 24 * 60, day), &at(0, time), "2031-05-01"), 1),
        (text(&at(0, day), &at(90, time), "2031-05-01"), 1),
        (text(&at(0, day), &at(0, time), &at(0, "%F")), 1),
    ] {
        replay(&sandbox, "", "chat/completions", &[request]).exits(code);
    }
}

#[test]
fn ignore_covers_the_rest_and_the_fixture_can_keep_it() {
    let sandbox = record("chat/completions", vec![(user("It took 12 ms"), saying("ok"))]);
    let again = |flags: &str, text: &str| replay(&sandbox, flags, "chat/completions", &[user(text)]);
    std::fs::copy(sandbox.path("s.jsonl"), sandbox.path("first.jsonl")).unwrap();
    again("", "It took 9 ms").exits(1);
    again(r"--ignore '\d+ ms'", "It took 9 ms").exits(0);
    sandbox.run(r"save first.jsonl f.json --force --ignore '\d+ ms'").exits(0);
    sandbox.run("save first.jsonl f.json --force").exits(0);
    again("", "It took 9 ms").exits(0);
    again("", "It lost 9 ms").exits(1);
}

#[test]
fn parallel_replies_are_released_in_their_recorded_order_of_finishing() {
    let sandbox = upstream([]);
    sandbox.server.answer_with(|request| {
        std::thread::sleep(std::time::Duration::from_millis(if request.last_message() == "slow" { 600 } else { 100 }));
        saying(request.last_message())
    });
    let order = |flags: &str| {
        let (proxy, client) = sandbox.proxy(flags);
        let slow = client.post("chat/completions", &user("slow"));
        std::thread::sleep(std::time::Duration::from_millis(100));
        drop((client.chat(&user("fast")), slow.answer()));
        proxy.end().exits(0);
        sandbox.show("s.jsonl")["handoffs"][0]["payload"]["text"].clone()
    };
    assert_eq!(order(""), "fast");
    sandbox.run("save s.jsonl f.json").exits(0);
    assert_eq!(order("--replay f.json"), "fast");
}

#[test]
fn a_stream_replays_with_every_field_and_is_kept_only_where_it_says_more() {
    let chunk = |delta: Value| json!({"id": "r", "choices": [{"index": 0, "delta": delta}]});
    let end = json!({"id": "r", "choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]});
    let words = ["Hel", "lo"].map(|piece| chunk(json!({"content": piece})));
    let block = |kind: &str, fields: Value| json!({"type": format!("content_block_{kind}"), "index": 0, "delta": fields, "content_block": {"type": "text"}});
    for (route, events, unknown) in [
        ("chat/completions", [&words[..], std::slice::from_ref(&end)].concat(), None),
        (
            "chat/completions",
            [&words[..], &[chunk(json!({"annotations": [{"x_url": "u"}]})), end.clone()]].concat(),
            Some(r#""x_url":"u""#),
        ),
        (
            "messages",
            vec![
                json!({"type": "message_start", "message": {"id": "m"}}),
                block("start", json!({})),
                block("delta", json!({"type": "citations_delta", "citation": {"cited_text": "c"}})),
                block("delta", json!({"type": "text_delta", "text": "Hello"})),
                json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "x_edits": [1]}),
                json!({"type": "message_stop"}),
            ],
            Some(r#""cited_text":"c""#),
        ),
        (
            "responses",
            vec![
                json!({"type": "response.x_search.done", "x_hits": 3}),
                json!({"type": "response.output_text.delta", "delta": "Hel"}),
                json!({"type": "response.output_text.delta", "delta": "lo"}),
                json!({"type": "response.completed", "response": {"output": [], "tools": [{"headers": {"authorization": KEY}}]}}),
            ],
            Some(r#""x_hits":3"#),
        ),
    ] {
        let request = json!({"model": "test", "stream": true, "messages": [], "input": []});
        let sandbox = record(route, vec![(request.clone(), Reply::events(&events))]);
        assert_eq!(sandbox.read("f.json").contains("\"events\""), unknown.is_some());
        assert!(!sandbox.read("s.jsonl").contains(KEY));
        let (proxy, client) = sandbox.proxy("--replay f.json");
        let body = client.post(route, &request).answer().body;
        assert!(body.contains("\"Hello\"") && body.contains(unknown.unwrap_or_default()), "{body}");
        proxy.end().exits(0);
    }
}

#[test]
fn a_call_that_the_app_gave_up_is_logged_and_a_replay_does_not_ask_for_it() {
    let sandbox = upstream([Reply::stalling("Hm"), saying("ok")]);
    let (proxy, client) = sandbox.proxy("--break from:nobody");
    let mut stalled = client.post("chat/completions", &user("Hi"));
    stalled.skip_to("Hm");
    client.chat(&user("Hi"));
    drop(stalled);
    proxy.end().exits(0).reports("2 calls");
    sandbox.run("save s.jsonl f.json").exits(0);
    replay(&sandbox, "", "chat/completions", &[user("Hi")]).exits(0);
}

#[test]
fn a_request_that_cannot_be_read_fails_a_replay() {
    let sandbox = record("chat/completions", vec![(user("Hi"), saying("ok"))]);
    let (proxy, client) = sandbox.proxy("--replay f.json");
    client.chat(&user("Hi"));
    client.send("POST /v1/chat/completions", &[], r#"{"x": 1, "x": 2}"#).answer();
    proxy.end().exits(1).prints("cannot be compared");
}
