//! What each reader makes of its format.

use serde_json::json;

use super::*;

#[test]
fn every_format_gives_each_call_once_under_its_agent_and_linked_to_its_sender() {
    let (sandbox, names) = with_samples();
    for name in names {
        let (before, report) = (sandbox.read(&name), sandbox.show(&name));
        assert_eq!(graph(&report), THE_RUN, "{name}");
        let handoffs = &report["handoffs"];
        assert_eq!(
            handoffs[0]["payload"]["tool_calls"],
            json!([{"name": "find_order", "arguments": {"order": 5831}}]),
            "{name}"
        );
        let result = json!({"role": "tool", "content": "Order 5831: one kettle, delivered 9 days ago."});
        assert_eq!(handoffs[1]["prompt"].as_array().unwrap().last(), Some(&result), "{name}");
        assert!(report["output"]["text"].as_str().unwrap().ends_with("we pay the postage. ☕"), "{name}");
        assert_eq!((findings(&report), &report["imported"]["notes"]), (vec![], &json!([])), "{name}");
        if !name.starts_with("list-") {
            assert_eq!(report["totals"]["usage"], json!({"input_tokens": 600, "output_tokens": 60}), "{name}");
            assert!(report["totals"]["cost_usd"].as_f64() > Some(0.0), "{name}");
            assert_eq!(handoffs[2]["latency_ms"], json!((name != "cassette.yaml").then_some(2000)), "{name}");
        }
        sandbox.run(&format!("import {name} --session {name}.s")).exits(0).reports("Imported 3 calls");
        assert_eq!(sandbox.show(&format!("{name}.s"))["handoffs"], *handoffs, "{name}");
        assert!(!sandbox.read(&format!("{name}.s")).contains("only-in-a"), "{name}");
        assert_eq!(sandbox.read(&name), before);
    }
}

#[test]
fn content_that_is_in_logs_joins_its_spans_and_without_it_nothing_passes_or_is_found() {
    let (sandbox, _) = with_samples();
    sandbox.run("import apart/logs.jsonl apart/spans.jsonl --session s.jsonl").exits(0);
    sandbox.run("trace s.jsonl 'return window'").exits(0).prints("writer");
    assert_eq!(graph(&sandbox.show("s.jsonl")), THE_RUN);
    sandbox.run("import apart/spans.jsonl apart/logs.txt --session t.jsonl").exits(0);
    sandbox.run("diff s.jsonl t.jsonl --exit-code").exits(0);
    sandbox.run("show apart/logs.jsonl").exits(2).reports("has only log records");

    let ran = sandbox.run("show apart/spans.jsonl --json").exits(0).reports("CAPTURE_MESSAGE_CONTENT=SPAN_ONLY");
    let report = ran.json();
    assert_eq!((graph(&report), findings(&report)), (THE_RUN.map(String::from).into(), vec![]));
    assert_eq!(check(&report["handoffs"][0], "parsed"), "warn: the reply was not captured");
    assert_eq!(report["calls"][0]["not_captured"], json!(["tools", "prompt", "reply"]));
    sandbox.run("check apart/spans.jsonl").exits(2).reports("nothing was checked");
}

#[test]
fn a_clipped_prompt_names_its_limit_and_is_no_finding() {
    let (sandbox, _) = with_samples();
    // The result is left, and the call that it answers is gone.
    let text = sandbox.read("openinference.jsonl").replace("llm.input_messages.2.", "dropped.");
    sandbox.write("lost.jsonl", &text);
    sandbox.run("check lost.jsonl").exits(1).prints("h2 orphan-result");
    sandbox.write("clipped.jsonl", text.replace(r#"0000b","#, r#"0000b","droppedAttributesCount":4,"#));
    sandbox
        .run("check clipped.jsonl")
        .exits(0)
        .prints("No findings in 2 calls")
        .reports("OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT");

    let with_input = |text: &str, input: &str| {
        let attribute = json!({"key": "input.value", "value": {"stringValue": input}});
        let kind = r#"{"key":"openinference.span.kind","value":{"stringValue":"LLM"}}"#;
        text.replace(kind, &format!("{attribute},{kind}"))
    };
    let request = json!({"messages": [{"role": "user", "content": "The whole request is still here"}]});
    sandbox.write("clipped.jsonl", with_input(&sandbox.read("clipped.jsonl"), &request.to_string()));
    assert_eq!(sandbox.show("clipped.jsonl")["handoffs"][1]["prompt"], request["messages"]);

    let facts = "Facts: Order 5831 is inside the return window, so the kettle can go back for free.";
    let text = sandbox.read("openinference.jsonl").replace(facts, &facts[..30]);
    sandbox.write("short.jsonl", with_input(&text, &request.to_string()[..30]));
    let ran =
        sandbox.run("trace short.jsonl 'for free'").exits(0).reports("VALUE_LENGTH_LIMIT").prints("? not captured");
    assert!(!ran.out.contains("Dropped"), "{}", ran.out);

    sandbox.change("genai.jsonl", r#"postage. ☕\"}]}]"#, "post");
    sandbox.run("check genai.jsonl").exits(0).reports("OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT");
}

#[test]
fn a_run_fails_with_its_root_and_for_the_deepest_cause() {
    let (sandbox, _) = with_samples();
    let failing = |name: &str, why: &str| {
        let name = format!(r#""name":"{name}","#);
        sandbox.change("genai.jsonl", &name, &format!(r#"{name}"status":{{"code":2,"message":"{why}"}},"#));
    };
    failing("invoke_agent clerk", "another agent has made up for this");
    assert_eq!(sandbox.show("genai.jsonl")["status"], "finished");
    failing("returns", "an agent has failed");
    assert_eq!(sandbox.show("genai.jsonl")["error"], "an agent has failed");
    failing("invoke_agent writer", "no disk space for the letter");
    assert_eq!(sandbox.show("genai.jsonl")["error"], "no disk space for the letter");
}

#[test]
fn a_tools_result_that_no_call_has_had_is_noted_at_the_call_that_asked() {
    let (sandbox, _) = with_samples();
    let text = |key: &str, text: &str| json!({"key": key, "value": {"stringValue": text}});
    let tool = json!({"resourceSpans": [{"scopeSpans": [{"spans": [{
        "traceId": TRACE_ID, "spanId": "00000000000000ff", "name": "find_order", "startTimeUnixNano": "1790000003500000000",
        "attributes": [text("openinference.span.kind", "TOOL")], "status": {"code": 2, "message": "the database is down"},
    }]}]}]});
    sandbox.write("t.jsonl", format!("{}\n{tool}", sandbox.lines("openinference.jsonl")[0]));
    sandbox.run("show t.jsonl").exits(0).prints("After this call, find_order failed: the database is down");
}

#[test]
fn like_calls_side_by_side_are_not_taken_for_one() {
    let (sandbox, _) = with_samples();
    let first = sandbox.lines("openinference.jsonl")[0].clone();
    let twin = first.replace("000000000000000a", "00000000000000aa");
    let on_another_model = twin.replace("gpt-4.1-mini", "gpt-4.1").replace("ChatCompletion", "Other");
    for other in [twin, on_another_model] {
        sandbox.write("t.jsonl", format!("{first}\n{other}"));
        assert_eq!(sandbox.show("t.jsonl")["totals"]["calls"], 2);
    }
}

#[test]
fn a_coding_agents_session_has_its_sub_agents_from_their_own_files() {
    let (sandbox, _) = with_samples();
    let report = sandbox.show("claude-code/s1.jsonl");
    let expected = ["main <-", "explore <- h1", "main <- h1 h2", "tester <- h1", "main <- h3 h4", "main <- h5"];
    assert_eq!((graph(&report), findings(&report)), (expected.map(String::from).into(), vec![]));
    assert_eq!(report["totals"]["usage"], json!({"input_tokens": 600, "output_tokens": 70, "cached_tokens": 360}));
    assert_eq!(
        report["handoffs"][5]["prompt"],
        json!([{"role": "user", "content": "So far: the fee for returns is to go."}])
    );
    fs::remove_file(sandbox.path("claude-code/s1/subagents/agent-b2.jsonl")).unwrap();
    sandbox.run("show claude-code/s1.jsonl").exits(0).reports("1 sub-agent");

    let report = sandbox.show("codex/rollout-parent.jsonl");
    assert_eq!(graph(&report), ["main <-", "explorer <- h1", "main <- h1 h2"]);
    assert_eq!((&report["totals"]["usage"]["input_tokens"], &report["pipeline"]), (&json!(300), &json!("shop")));
}

#[test]
fn what_is_left_of_an_interrupted_reply_is_kept_with_its_call() {
    let sandbox = Sandbox::new(&[]);
    let line = |id: &str, kind: &str, message: Value| json!({"type": kind, "uuid": id, "parentUuid": null, "sessionId": "s", "isSidechain": false, "message": message});
    let reply = |id: &str, model: &str, block: Value| json!({"role": "assistant", "id": id, "model": model, "content": [block]});
    let lines = [
        line("1", "user", json!({"role": "user", "content": "Scan the shop"})),
        line("2", "assistant", reply("m", "claude-haiku-4-5", json!({"type": "thinking", "thinking": ""}))),
        line("3", "assistant", reply("n", "<synthetic>", json!({"type": "text", "text": "I will start with"}))),
        line("4", "user", json!({"role": "user", "content": "[Request interrupted by user]"})),
    ];
    sandbox.write("s.jsonl", lines.map(|line| line.to_string()).join("\n"));
    let ran = sandbox.run("show s.jsonl").exits(0).prints("1 call").prints("partial output: I will start with");
    ran.prints("the reply was interrupted").prints("was told: [Request interrupted by user]");
}

#[test]
fn a_file_of_another_kind_is_named_for_what_it_is() {
    let (sandbox, _) = with_samples();
    sandbox.run("run researcher-writer --session own.jsonl");
    for (content, words) in [
        (br#"{"name": "shop", "version": "1.0"}"#.to_vec(), "JSON of another kind, with the fields name, version"),
        (b"\n\nA note to myself.\n".to_vec(), "text with no JSON in it"),
        (b"\x89PNG\r\n\x1a\n\0\0".to_vec(), "binary data"),
        (compressed("gzip", &sandbox.read("genai.jsonl")), "is compressed"),
        (b"{\n \"resourceSpans\": [\n  {\"a\" 1}]}".to_vec(), "file:3: the file is broken here"),
        (sandbox.lines("genai.jsonl")[5].clone().into_bytes(), "no model call in its 1 span"),
        (sandbox.read("own.jsonl").into_bytes(), "It needs no import"),
    ] {
        sandbox.write("file", content);
        sandbox.run("import file --session s.jsonl").exits(2).reports(words);
        assert!(!sandbox.path("s.jsonl").exists());
    }
    sandbox.run("show hand.json").exits(2).reports("Claude Code and Codex sessions, HAR and VCR");
    sandbox.run("import genai.jsonl --session genai.jsonl").exits(2).reports("already exists");
}

#[test]
fn standard_input_is_read_and_an_imported_session_has_no_app_to_go_on_with() {
    let (sandbox, _) = with_samples();
    let piped = sandbox
        .command("import - --session s.jsonl")
        .stdin(fs::File::open(sandbox.path("console.txt")).unwrap())
        .output();
    assert_eq!(piped.unwrap().stdout, b"s.jsonl\n");
    sandbox.run("diff s.jsonl recording.har --exit-code").exits(0);
    sandbox.run("resume s.jsonl").exits(2).reports("b1 is as it was recorded");
    sandbox.run("proxy --replay s.jsonl -- true").exits(2).reports("cannot answer an app");
}

#[test]
fn a_history_past_its_limit_is_read_up_to_there() {
    let sandbox = Sandbox::new(&[]);
    let said = |role: &str| json!({"role": role, "content": "Hello"});
    let all =
        [said("user"), said("assistant")].into_iter().chain(vec![said("user"); 10_000]).chain([said("assistant")]);
    sandbox.write("list.json", Value::from_iter(all).to_string());
    sandbox.run("show list.json").exits(0).prints("1 call").reports("limit of 10000 messages");
}

#[test]
fn a_transcript_is_not_blamed_for_what_its_program_never_sent_or_has_not_finished() {
    let (sandbox, _) = with_samples();
    let mut lines = sandbox.lines("claude-code/s1.jsonl");
    // A result is missing, and the prompt is far longer than the server counted.
    lines.remove(6);
    lines[2] = lines[2].replace("free of charge.", &"free of charge. ".repeat(2000));
    let thinking = r#"{"type":"thinking","thinking":"Next"}],"stop_reason":null"#;
    lines[11] =
        lines[11].replace(r#"{"type":"text","text":"Returns are free now."}],"stop_reason":"end_turn""#, thinking);
    sandbox.write("s1.jsonl", lines.join("\n"));
    let report = sandbox.show("s1.jsonl");
    assert_eq!(
        (findings(&report), agents(&report), &report["status"]),
        (vec![], "main main main".into(), &json!("finished"))
    );
}

#[test]
fn a_recording_that_lacks_a_body_still_has_the_call() {
    let (sandbox, _) = with_samples();
    let mut archive: Value = serde_json::from_str(&sandbox.read("recording.har")).unwrap();
    archive["log"]["entries"][1]["request"]["postData"].take();
    archive["log"]["entries"][3]["response"]["content"].take();
    sandbox.write("recording.har", archive.to_string());
    let report = sandbox.run("show recording.har --json").exits(0).reports("2 of 3 calls was not captured").json();
    let lacking = [0, 1, 2].map(|index| report["calls"][index]["not_captured"].clone());
    assert_eq!(
        (lacking, &report["status"]),
        ([json!(["prompt", "tools"]), Value::Null, json!(["reply"])], &json!("finished"))
    );
}

#[test]
fn what_a_framework_adds_to_its_messages_is_no_call_and_a_transfer_names_who_speaks() {
    let sandbox = Sandbox::new(&[]);
    let call = |name: &str| json!({"id": name, "name": name, "arguments": "{}"});
    let result = json!([{"call_id": "find", "name": "find", "content": "Found it"}]);
    let team = json!({"agent_states": {"manager": {"message_thread": [
        {"type": "TextMessage", "source": "user", "content": "Find it"},
        {"type": "ToolCallRequestEvent", "source": "clerk", "content": [call("find")]},
        {"type": "ToolCallExecutionEvent", "source": "clerk", "content": result},
        {"type": "ToolCallSummaryMessage", "source": "clerk", "content": "Found it", "tool_calls": [call("find")], "results": result},
        {"type": "TextMessage", "source": "writer", "content": "Here it is"},
    ]}}});
    let supervised = json!([
        {"type": "human", "content": "Find it"},
        {"type": "ai", "name": "clerk", "content": "Found it"},
        {"type": "ai", "name": "clerk", "content": "Transferring back", "response_metadata": {"__is_handoff_back": true}},
        {"type": "ai", "name": "writer", "content": "Here it is"},
    ]);
    let items = json!([
        {"role": "user", "content": "Find it"},
        {"type": "function_call", "call_id": "c", "name": "transfer_to_writer", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "c", "output": "Done"},
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Here it is"}]},
    ]);
    let pydantic = json!([
        {"kind": "request", "instructions": "You are Clerk.", "parts": [{"part_kind": "user-prompt", "content": "Find it"}]},
        {"kind": "response", "parts": [{"part_kind": "tool-call", "tool_name": "find", "tool_call_id": "c", "args": {}}]},
        {"kind": "request", "parts": [{"part_kind": "tool-return", "tool_name": "find", "tool_call_id": "c", "content": "Yes"}]},
        {"kind": "response", "parts": [{"part_kind": "text", "content": "Here it is"}]},
    ]);
    for (list, expected) in
        [(team, "clerk writer"), (supervised, "clerk writer"), (items, "app writer"), (pydantic, "clerk clerk")]
    {
        sandbox.write("list.json", list.to_string());
        let report = sandbox.show("list.json");
        assert_eq!((agents(&report), findings(&report)), (expected.into(), vec![]));
        assert_eq!(report["output"], json!({"text": "Here it is"}));
    }
}
