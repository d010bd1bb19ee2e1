//! What the hosted services demand and answer, in the shapes that their documentation gives. All are scripted here.

use serde_json::{Value, json};

use crate::support::*;

const WITH_TOOLS: &str = "[agents.a]\nprompt = 'Go.'\ntools = ['box/read', 'box/write']\n";
const NO_TOOLS_WITH_REASONING: &str = "Function tools with reasoning_effort are not supported for next in \
    /v1/chat/completions. To use function tools, use /v1/responses or set reasoning_effort to 'none'.";

/// A whole reply that every protocol reads.
fn done() -> Reply {
    let document = json!({
        "choices": [{"message": {"content": "done"}, "finish_reason": "stop"}],
        "content": [{"type": "text", "text": "done"}],
        "output": [{"type": "message", "content": [{"text": "done"}]}],
        "candidates": [{"content": {"parts": [{"text": "done"}]}, "finishReason": "STOP"}],
    });
    Reply::raw(200, &document.to_string())
}

fn refusal(message: &str) -> Reply {
    Reply::error(400, json!({"message": message, "type": "invalid_request_error"}))
}

fn scripted(pipeline: &str, config: &str, replies: impl IntoIterator<Item = Reply>) -> Sandbox {
    let mut sandbox = Sandbox::with_tools(pipeline);
    for name in ["GEMINI", "OPENROUTER", "GROQ", "DEEPSEEK"] {
        sandbox.set(&format!("{name}_API_KEY"), KEY);
        sandbox.set(&format!("{name}_BASE_URL"), &format!("{}/v1", sandbox.server.url()));
    }
    sandbox.configure(config);
    replies.into_iter().for_each(|reply| sandbox.server.queue(reply));
    sandbox
}

fn bodies(sandbox: &Sandbox) -> Vec<Value> {
    sandbox.server.requests().into_iter().map(|request| request.body).collect()
}

fn paths(sandbox: &Sandbox) -> Vec<String> {
    sandbox.server.requests().into_iter().map(|request| request.path).collect()
}

#[test]
fn a_model_that_needs_responses_for_its_tools_gets_them_there() {
    for (model, more, path) in [
        ("gpt-5.6-sol", "", "/v1/responses"),
        ("gpt-6-luna", "", "/v1/responses"),
        ("gpt-5.4", "effort = 'low'", "/v1/responses"),
        ("gpt-5.4", "", "/v1/chat/completions"),
        ("gpt-5.6-sol", "effort = 'none'", "/v1/chat/completions"),
    ] {
        let sandbox = scripted(&format!("{WITH_TOOLS}{more}"), "", [done()]);
        sandbox.report(&format!("--model openai/{model}"), 0);
        assert_eq!(paths(&sandbox), [path], "{model} {more}");
        assert_eq!(sandbox.run("show s.jsonl").out.contains("sent over Responses"), path.ends_with("responses"));
        sandbox.run("show s.jsonl --request h1 --curl").prints(path);
    }
}

#[test]
fn an_unknown_model_goes_to_responses_after_that_refusal_and_stays_there() {
    let call = json!({"output": [{"type": "function_call", "call_id": "x", "name": "read", "arguments": "{}"}]});
    let sandbox =
        scripted(WITH_TOOLS, "", [refusal(NO_TOOLS_WITH_REASONING), Reply::raw(200, &call.to_string()), done()]);
    sandbox.report("--model openai/next", 0);
    assert_eq!(paths(&sandbox), ["/v1/chat/completions", "/v1/responses", "/v1/responses"]);
    sandbox.replays("s.jsonl");
}

#[test]
fn a_gateway_that_speaks_only_chat_keeps_working() {
    for lacking in [Reply::raw(404, "Not Found"), Reply::raw(405, ""), Reply::raw(200, "<html>Welcome</html>")] {
        let sandbox = scripted(WITH_TOOLS, "", [lacking, refusal(NO_TOOLS_WITH_REASONING), done()]);
        sandbox.report("--model openai/gpt-5.6-sol", 0);
        assert_eq!(paths(&sandbox), ["/v1/responses", "/v1/chat/completions", "/v1/chat/completions"]);
        assert_eq!(bodies(&sandbox)[2]["reasoning_effort"], "none");
        sandbox.run("show s.jsonl").prints("reasoning is off");
    }
    let sandbox = scripted(WITH_TOOLS, "[providers.openai]\nprotocol = 'chat'", [done()]);
    sandbox.report("--model openai/gpt-5.6-sol", 0);
    assert_eq!(paths(&sandbox), ["/v1/chat/completions"]);
}

#[test]
fn effort_is_said_as_each_server_takes_it() {
    let adaptive = json!({"thinking": {"type": "adaptive"}, "output_config": {"effort": "low"}});
    let budget =
        |tokens: u32, cap: u32| json!({"thinking": {"type": "enabled", "budget_tokens": tokens}, "max_tokens": cap});
    let google = |config: Value| json!({"generationConfig": {"thinkingConfig": config}});
    for (model, keys, fields) in [
        ("openai/gpt-5.5", "effort = 'high'", json!({"reasoning_effort": "high"})),
        ("openai-responses/gpt-5.5", "effort = 'xhigh'", json!({"reasoning": {"effort": "xhigh"}})),
        ("openrouter/x/y", "effort = 'low'", json!({"reasoning": {"effort": "low"}, "reasoning_effort": null})),
        ("deepseek/x", "effort = 'none'", json!({"thinking": {"type": "disabled"}, "reasoning_effort": null})),
        ("anthropic/claude-opus-5-5", "effort = 'minimal'", adaptive),
        ("anthropic/claude-opus-5-5", "effort = 'none'", json!({"thinking": {"type": "disabled"}})),
        ("anthropic/claude-haiku-4-5", "effort = 'medium'", budget(8192, 16384)),
        ("anthropic/claude-haiku-4-5", "effort = 'high'\nmax_tokens = 6000", budget(3000, 6000)),
        ("gemini/gemini-3.5-flash", "effort = 'max'", google(json!({"thinkingLevel": "high"}))),
        ("gemini/gemini-2.5-flash", "effort = 'none'", google(json!({"thinkingBudget": 0}))),
    ] {
        let sandbox = scripted(&format!("[agents.a]\n{keys}"), "[providers.gemini]\nprotocol = 'gemini'", [done()]);
        sandbox.report(&format!("--model {model}"), 0);
        let sent = bodies(&sandbox).remove(0);
        fields.as_object().unwrap().iter().for_each(|(key, value)| assert_eq!(&sent[key], value, "{model} {key}"));
    }
    Sandbox::with("[agents.a]\neffort = 'hihg'").run("check p.toml").exits(2).reports("high");
}

#[test]
fn a_setting_that_the_model_does_not_take_is_left_out_with_a_note() {
    let temperature = "Unsupported value: 'temperature' does not support 0.2 with this model.";
    for (model, key, field, refused) in [
        ("openai/o3", "temperature = 0.2", "temperature", None),
        ("openai/gpt-5.6-sol", "temperature = 0.2", "temperature", None),
        ("anthropic/claude-opus-5", "temperature = 0.2\neffort = 'low'", "temperature", None),
        ("openai/my-deployment", "temperature = 0.2", "temperature", Some(temperature)),
        ("anthropic/x", "temperature = 0.2", "temperature", Some("`temperature` is deprecated for this model.")),
        ("ollama/x", "effort = 'low'", "reasoning_effort", Some("\"x\" does not support thinking")),
    ] {
        let sandbox = scripted(&format!("[agents.a]\n{key}"), "", refused.map(refusal).into_iter().chain([done()]));
        sandbox.report(&format!("--model {model}"), 0);
        assert_eq!(bodies(&sandbox).pop().unwrap().get(field), None, "{model}");
        sandbox.run("show s.jsonl").prints("is left out");
    }
    let sandbox = scripted("[agents.a]\ntemperature = 0.2", "", [done()]);
    sandbox.report("--model openai/gpt-5.4-mini", 0);
    assert_eq!(bodies(&sandbox)[0]["temperature"], 0.2);
}

#[test]
fn extra_fields_are_sent_and_a_secret_among_them_is_never_stored() {
    let config = "[providers.openrouter.extra]\nprovider = { order = ['groq'] }\nreasoning = { exclude = true }
        temperature = 1\napi_key = 'hunter2-hunter2'";
    let sandbox = scripted("[agents.a]\neffort = 'low'\ntemperature = 0.5", config, [refusal("No: hunter2-hunter2")]);
    sandbox.run("run p.toml --session s.jsonl --model openrouter/x/y").exits(1);
    let sent = bodies(&sandbox).remove(0);
    assert_eq!((&sent["provider"]["order"][0], &sent["api_key"]), (&json!("groq"), &json!("hunter2-hunter2")));
    assert_eq!((&sent["reasoning"], &sent["temperature"]), (&json!({"exclude": true, "effort": "low"}), &json!(0.5)));
    assert!(sandbox.read("s.jsonl").contains("groq") && !sandbox.read("s.jsonl").contains("hunter2"));

    sandbox.configure("[providers.openrouter.extra]\nstream = false");
    sandbox.run("run p.toml --model openrouter/x/y").exits(2).reports("`stream` cannot be an extra field");
}

fn thinking_then_calling(signature: &str, id: &str, name: &str) -> Reply {
    let content = json!([
        {"type": "thinking", "thinking": "hm", "signature": signature},
        {"type": "tool_use", "id": id, "name": name, "input": {"a": 1}},
    ]);
    Reply::raw(200, &json!({"content": content, "stop_reason": "tool_use"}).to_string())
}

fn signatures(body: &Value) -> Vec<&str> {
    let blocks = body["messages"].as_array().unwrap().iter().flat_map(|it| it["content"].as_array()).flatten();
    blocks.filter_map(|block| block["signature"].as_str()).collect()
}

#[test]
fn thinking_goes_back_only_after_the_conversation_that_it_came_from() {
    let pipeline = "[agents.a]\nprompt = 'Go.'\ntools = ['box/read', { name = 'box/write', approve = true }]";
    let replies = [("one", "read"), ("two", "write"), ("three", "read")];
    let replies = replies.map(|(signature, tool)| thinking_then_calling(signature, signature, tool));
    let sandbox = scripted(pipeline, "", replies.into_iter().chain([done()]));
    sandbox.run("run p.toml --session s.jsonl --model anthropic/claude-opus-5-5").exits(3);
    sandbox.write("edit.json", r#"{"a": 2}"#);
    sandbox.run("review approve s.jsonl c4 --payload edit.json").exits(0);
    sandbox.run("resume s.jsonl").exits(0);
    let sent = bodies(&sandbox);
    assert_eq!(sent.iter().map(signatures).collect::<Vec<_>>(), [&[][..], &["one"], &["one"], &["one", "three"]]);
    assert_eq!(sandbox.run("show s.jsonl --request h1").json(), sent[3]);
    sandbox.run("show s.jsonl").prints("earlier signed reasoning is left out");
    sandbox.replays("s.jsonl");
}

#[test]
fn thinking_that_the_server_finds_unbound_is_left_out_and_the_call_made_again() {
    let unbound = "messages.1.content.0: Invalid `signature` in `thinking` block. The block is bound to a different \
        conversation.";
    let sandbox = scripted(WITH_TOOLS, "", [thinking_then_calling("one", "x", "read"), refusal(unbound), done()]);
    sandbox.report("--model anthropic/claude-opus-5-5", 0);
    assert_eq!(bodies(&sandbox).iter().map(signatures).collect::<Vec<_>>(), [&[][..], &["one"], &[]]);
    assert_eq!(sandbox.ran().len(), 1);
}

#[test]
fn a_history_from_one_model_is_fitted_to_the_next() {
    let (id, name) = ("functions.read:0123456789012345678901234567890123456789", "multi_tool_use.parallel");
    let call = json!({"id": id, "function": {"name": name, "arguments": "{}"}});
    let asking = json!({"choices": [{"message": {"tool_calls": [call]}, "finish_reason": "tool_calls"}]});
    for (next, place) in [
        ("anthropic/x", "/messages/1/content/0"),
        ("openai/gpt-4.1", "/messages/1/tool_calls/0"),
        ("ollama/mistral-large", "/messages/1/tool_calls/0"),
    ] {
        let pipeline = format!("{WITH_TOOLS}model = 'groq/x'\nfallback = '{next}'");
        let sandbox = scripted(&pipeline, "", [Reply::raw(200, &asking.to_string()), refusal("No."), done()]);
        sandbox.report("", 0);
        let [_, own, fitted] = &bodies(&sandbox)[..] else { panic!() };
        assert_eq!(own["messages"][1]["tool_calls"][0]["id"], id);
        let new_id = fitted.pointer(place).unwrap()["id"].as_str().unwrap();
        assert!(new_id.len() == 9 && new_id.chars().all(|c| c.is_ascii_alphanumeric()), "{next}: {new_id}");
        assert!(fitted["messages"][2].to_string().contains(new_id));
        assert!(fitted["messages"][1].to_string().contains("multi_tool_use_parallel"));
    }
}

#[test]
fn no_text_block_is_blank_for_a_server_that_refuses_one() {
    let sandbox =
        scripted("input.x = ''\n[agents.a]\nsystem = '{{ input.x }}'\nprompt = ' {{ input.x }}'", "", [done()]);
    sandbox.report("--model anthropic/x", 0);
    let sent = bodies(&sandbox).remove(0);
    assert_eq!((sent.get("system"), sent["messages"][0]["content"].as_str().map(str::trim)), (None, Some("(empty)")));
}

#[test]
fn a_tool_definition_that_is_refused_is_sent_again_plainly() {
    let message = "Invalid JSON payload received. Unknown name \"exclusiveMinimum\" at \
        'tools[0].function_declarations[0].parameters.properties[0].value': Cannot find field.";
    let sandbox = scripted(WITH_TOOLS, "", [refusal(message), done()]);
    sandbox.report("--model gemini/gemini-3.5-flash", 0);
    sandbox.run("show s.jsonl").prints("each is simplified");
}

#[test]
fn openrouters_error_names_the_cause_behind_it() {
    let raw = json!({"error": {"message": "Unknown field: seed"}}).to_string();
    for (metadata, cause) in [
        (json!({"raw": raw, "provider_name": "Azure"}), "Provider returned error (Azure: Unknown field: seed)"),
        (json!({"reasons": ["violence"], "provider_name": "OpenAI"}), "(OpenAI: violence)"),
    ] {
        let error = json!({"code": 400, "message": "Provider returned error", "metadata": metadata});
        scripted("[agents.a]", "", [Reply::error(400, error)]).run("run p.toml --model openrouter/x/y").reports(cause);
    }
}

#[test]
fn output_that_groq_rejects_is_a_rejected_handoff() {
    let (written, why) = ("<function=read{\"a\": 1}</function>", "Failed to call a function.");
    let error = json!({"message": why, "code": "tool_use_failed", "failed_generation": written});
    let streamed = Reply::raw(200, &format!("event: error\ndata: {}\n\n", json!({"error": error})));
    for reply in [Reply::error(400, error), streamed] {
        let sandbox = scripted(WITH_TOOLS, "", [reply, done()]);
        let report = sandbox.report("--model groq/x", 0);
        assert_eq!([&report["handoffs"][0]["verdict"], &report["handoffs"][0]["raw"]], ["fail", written]);
        let retry = bodies(&sandbox)[1]["messages"].clone();
        assert!(retry[1]["content"] == written && retry[2]["content"].as_str().unwrap().contains(why));
        sandbox.replays("s.jsonl");
    }
}

#[test]
fn geminis_wait_is_read_from_its_error() {
    let limited = |quota: &str| {
        let details = json!([
            {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [{"quotaId": quota}]},
            {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "200s"},
        ]);
        let error = json!({"code": 429, "message": "You exceeded your current quota", "details": details});
        scripted("[agents.a]", "", [Reply::raw(429, &json!([{"error": error}]).to_string())])
    };
    limited("RequestsPerMinutePerProject").run("run p.toml --model gemini/x").exits(1).reports("a wait of 201 s");
    limited("RequestsPerDayPerProject").run("run p.toml --model gemini/x").exits(1).reports("the day's quota");
}

#[test]
fn every_step_of_an_anthropic_call_is_counted_and_priced() {
    let step =
        |kind: &str, input: u32, output: u32| json!({"type": kind, "input_tokens": input, "output_tokens": output});
    let mut advisor = step("advisor_message", 1000, 100);
    advisor["model"] = "claude-opus-5".into();
    let iterations = [step("compaction", 50_000, 100), advisor, step("message", 200, 10)];
    let usage = json!({"input_tokens": 200, "output_tokens": 10, "iterations": iterations});
    let stream = Reply::events(&[
        json!({"type": "message_start", "message": {"usage": {"input_tokens": 50_000, "output_tokens": 1}}}),
        json!({"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": "done"}}),
        json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage}),
    ]);
    let totals =
        &scripted("[agents.a]", "", [stream]).report("--model anthropic/claude-haiku-4-5-20251001", 0)["totals"];
    assert_eq!(totals["usage"], json!({"input_tokens": 51_200, "output_tokens": 210}));
    // 50,200 at $1 and 110 at $5, and the advisor's 1,000 at $5 and 100 at $25, each for a million.
    assert_eq!(totals["cost_usd"], 0.05825);
}

#[test]
fn a_cost_that_the_service_reports_comes_before_any_table() {
    for (usage, dollars) in [
        (json!({"cost": 0.25, "cost_details": {"upstream_inference_cost": 0.25}, "is_byok": false}), 0.25),
        (json!({"cost": 0.25, "cost_details": {"upstream_inference_cost": 1}, "is_byok": true}), 1.25),
        (json!({"cost_in_usd_ticks": 5_000_000_000_u64}), 0.5),
        (json!({"cost": {"total_cost": 0.75}}), 0.75),
    ] {
        let reply = json!({"choices": [{"delta": {"content": "done"}, "finish_reason": "stop"}], "usage": usage});
        let sandbox = scripted("[agents.a]", "", [Reply::events(&[reply])]);
        assert_eq!(sandbox.report("--model openai/gpt-4o", 0)["totals"]["cost_usd"], dollars);
        sandbox.write("spans.json", sandbox.run("export s.jsonl --format otlp").exits(0).out);
        assert_eq!(sandbox.show("spans.json")["totals"]["cost_usd"], dollars);
    }
}

#[test]
fn doctor_calls_no_model_unasked_and_shows_no_key() {
    let sandbox = scripted("[agents.a]", "[providers.work]\nbase_url = 'SERVER/v1'\nkey_env = 'WORK_KEY'", []);
    let ran = sandbox.run("doctor").exits(0).prints("config.toml").prints("OPENAI_API_KEY is set").prints("✓ box: ");
    assert!(ran.out.contains("WORK_KEY is not set") && !ran.out.contains(KEY) && bodies(&sandbox).is_empty());
    sandbox.run("doctor work/x").exits(1).prints("WORK_KEY is not set");

    sandbox.serve(json!({"command": "no-such-program"}));
    assert_eq!(sandbox.run("doctor --json").exits(1).json()["tool_servers"][0]["ok"], false);
}

#[test]
fn doctor_says_what_a_model_can_do_and_what_to_change() {
    let (paris, weather) = (Reply::text(r#"{"city": "Paris"}"#), Reply::calling(&[("get_weather", "{}")]));
    let sandbox = scripted("[agents.a]", "", [Reply::text("ready"), paris, weather, Reply::text("Sunny")]);
    assert_eq!(sandbox.run("doctor openai/gpt-4o --json").exits(0).json()["models"][0]["checks"][2]["ok"], true);
    assert_eq!(sandbox.server.requests()[3].results(), ["Sunny, 21 degrees."]);

    let replies = [done(), refusal("response_format is unknown"), Reply::text("Paris."), Reply::text("No idea.")];
    let ran = scripted("[agents.a]", "", replies).run("doctor openai/x").exits(1);
    ran.prints("came whole").prints("`structured_output`").prints("did not call the tool, and said: No idea.");

    let sandbox = scripted("[agents.a]", "", [Reply::error(401, json!({"message": "No."}))]);
    sandbox.run("doctor openai/x").exits(1).prints("Check OPENAI_API_KEY.");
    assert_eq!(bodies(&sandbox).len(), 1);
}
