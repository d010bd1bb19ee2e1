//! What is made of the bytes that a server sends.

use serde_json::{Value, json};

use crate::support::*;

/// The report of a run in which one plain-text agent gets this reply, and is not retried.
fn outcome(provider: &str, reply: Reply) -> Value {
    let sandbox = Sandbox::new(&[]);
    sandbox.write("p.toml", "[agents.a]\nprompt = 'Hello'");
    sandbox.server.queue(reply.with("x-should-retry", "false"));
    sandbox.run(&format!("run p.toml --model {provider}/m --json")).json()
}

/// A case gives the cause as a phrase. These are the words of ours that must stand for it.
fn our_words(phrase: &str) -> &str {
    match phrase {
        "server error mid-stream" => "error mid-stream",
        "context size exceeded" => "context size is exceeded",
        "stream stopped early: over capacity" => "over capacity",
        "output token limit reached" => "token limit was reached",
        "quota exhausted" | "spend limit reached" => "quota or spend limit",
        "temperature not supported" => "temperature is not supported",
        same => same,
    }
}

#[test]
fn every_model_labelled_stream_holds_whole_and_a_byte_at_a_time() {
    let cases: Vec<Value> =
        include_str!("cases/streams.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(cases.len(), 54);
    for (case, trickle) in cases.iter().flat_map(|case| [(case, false), (case, true)]) {
        let mut reply =
            Reply::raw(case["status"].as_u64().unwrap().try_into().unwrap(), case["body"].as_str().unwrap());
        for (name, value) in case["headers"].as_object().unwrap() {
            reply = reply.with(name, value.as_str().unwrap());
        }
        let report = outcome(case["api"].as_str().unwrap(), Reply { trickle, ..reply });
        let (handoff, expect, name) = (&report["handoffs"][0], &case["expect"], &case["name"]);
        match expect["error"].as_str() {
            Some(phrase) => assert!(
                report["error"].as_str().is_some_and(|error| error.contains(our_words(phrase))),
                "{name}: {report}"
            ),
            None => assert_eq!(report["status"], "finished", "{name}: {report}"),
        }
        assert_eq!(handoff["raw"], expect["text"], "{name}");
        for count in ["input_tokens", "output_tokens"] {
            assert_eq!(handoff["usage"][count], expect[count], "{name}");
        }
    }
}

fn text_delta(item: &str, text: &str) -> Value {
    json!({"type": "response.output_text.delta", "item_id": item, "delta": text})
}

#[test]
fn a_responses_stream_keeps_commentary_and_reasoning_out_of_the_answer() {
    let usage = json!({"input_tokens": 50, "input_tokens_details": {"cached_tokens": 40}, "output_tokens": 9, "output_tokens_details": {"reasoning_tokens": 4}});
    let reply = Reply::events(&[
        json!({"type": "response.created", "response": {"status": "in_progress", "output": [], "error": null}}),
        json!({"type": "response.reasoning_summary_text.delta", "delta": "Hm. "}),
        json!({"type": "response.output_item.added", "item": {"id": "m1", "type": "message", "phase": "commentary"}}),
        text_delta("m1", "Let me see."),
        json!({"type": "response.some_new_event", "delta": "ignored"}),
        text_delta("m2", "Deux "),
        text_delta("m2", "marées."),
        json!({"type": "response.completed", "response": {"status": "completed", "usage": usage}}),
    ]);
    let handoff = &outcome("openai-responses", Reply { trickle: true, ..reply })["handoffs"][0];
    assert_eq!([&handoff["raw"], &handoff["reasoning"]], ["Deux marées.", "Hm. Let me see."]);
    assert_eq!(
        handoff["usage"],
        json!({"input_tokens": 50, "output_tokens": 9, "cached_tokens": 40, "reasoning_tokens": 4})
    );
}

#[test]
fn a_responses_stream_that_does_not_complete_fails_and_keeps_its_partial_output() {
    let incomplete =
        |reason: &str| json!({"type": "response.incomplete", "response": {"incomplete_details": {"reason": reason}}});
    for (last, expected) in [
        (incomplete("max_output_tokens"), "token limit"),
        (
            json!({"type": "response.completed", "response": {"max_output_tokens": 4, "usage": {"output_tokens": 4}}}),
            "token limit",
        ),
        (incomplete("content_filter"), "content filter"),
        (incomplete("steered"), "before its answer was complete: steered"),
        (json!({"type": "response.incomplete", "response": {}}), "before its answer was complete"),
        (
            json!({"type": "response.failed", "response": {"error": {"code": "server_error", "message": "It broke"}}}),
            "It broke",
        ),
        (json!({"type": "error", "code": "rate_limit_exceeded", "message": "Slow down"}), "rate limited: Slow down"),
        (json!({"type": "response.output_text.done", "text": "Half"}), "ended early"),
    ] {
        let report = outcome("openai-responses", Reply::events(&[text_delta("m", "Half"), last]));
        assert!(report["error"].as_str().unwrap().contains(expected), "{report}");
        assert_eq!((&report["handoffs"], &report["calls"][0]["partial"]), (&json!([]), &json!("Half")));
    }
}

#[test]
fn failures_in_other_servers_words_are_failures_too() {
    let chunk = |finish: &str| json!({"choices": [{"delta": {"content": "Half"}, "finish_reason": finish}]});
    let unprefixed = format!(
        "data: {}\n\n{{\n  \"error\": {{\n    \"code\": 503,\n    \"message\": \"Gone\"\n  }}\n}}\n",
        chunk("")
    );
    for (reply, expected) in [
        (Reply::events(&[chunk("MAX_TOKENS")]), "token limit"),
        (Reply::events(&[chunk("length"), chunk("stop")]), "token limit"),
        (Reply::events(&[chunk("abort")]), "abort"),
        (Reply::events(&[chunk("stop"), json!({"error": {"code": 402, "message": "No credit"}})]), "quota"),
        (Reply::raw(200, &unprefixed), "Gone"),
        (Reply::raw(200, ""), "ended early"),
        (Reply::raw(200, "{\"status\": \"ok\"}"), "not an API response"),
    ] {
        let report = outcome("openai", reply);
        assert!(report["error"].as_str().is_some_and(|error| error.contains(expected)), "{expected}: {report}");
    }
}

#[test]
fn a_reply_past_the_limit_is_refused() {
    let sandbox = Sandbox::new(&[]);
    sandbox.server.queue(Reply { then: Then::Stall, ..Reply::raw(200, &format!("data: {}", "x".repeat(65 << 20))) });
    sandbox.run("run p.toml").exits(1).reports("limit of 32 MB");
}
