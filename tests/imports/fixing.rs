//! A call of an import is asked again, and the result is compared and kept.

use serde_json::json;

use super::*;

#[test]
fn a_call_of_any_format_is_asked_again_in_a_new_session_once_a_model_is_named() {
    let (sandbox, names) = with_samples();
    sandbox.server.answer_with(|_| Reply::text("A new letter."));
    for name in names {
        let (before, asked) = (fs::read(sandbox.path(&name)).unwrap(), sandbox.server.requests().len());
        // Only these say for certain where a call went, and the sandbox has no provider there.
        sandbox.run(&format!("fork {name} h3")).exits(2).reports("--model");
        assert_eq!(sandbox.server.requests().len(), asked);

        let ran = sandbox.run(&format!("fork {name} h3 --model ollama/small --json")).exits(0);
        let (report, recorded) = (ran.json(), sandbox.show(&name));
        assert_eq!(
            (&report["status"], &report["output"]["text"]),
            (&"finished".into(), &"A new letter.".into()),
            "{name}"
        );
        let last = recorded["handoffs"][2]["prompt"].as_array().unwrap().last().unwrap()["content"].clone();
        assert_eq!(sandbox.server.requests()[asked].last_message(), last, "{name}");
        let session = report["file"].as_str().unwrap();
        assert_eq!(graph(&sandbox.show(&format!("{session} --branch b1"))), THE_RUN, "{name}");
        assert_eq!(fs::read(sandbox.path(&name)).unwrap(), before);
    }
}

#[test]
fn what_a_trace_lacks_is_said_before_the_call_is_sent() {
    let (sandbox, _) = with_samples();
    sandbox.reply(&["Done."]);
    let ran = sandbox.run("fork list-openai.json h2 --model ollama/small").exits(0);
    let [lacks, asks] =
        ["any tools that were on offer", "is asking ollama/small"].map(|words| ran.err.find(words).unwrap());
    assert!(lacks < asks, "{}", ran.err);
}

#[test]
fn a_fix_is_compared_and_kept_as_a_test() {
    let (sandbox, _) = with_samples();
    sandbox
        .server
        .answer_with(|request| Reply::text(if request.text.contains("in French") { "Bonjour" } else { "Hello" }));
    sandbox.run("import genai.jsonl --session s.jsonl").exits(0);
    let mut request = sandbox.run("show s.jsonl --request h3").exits(0).json();
    request["messages"]
        .as_array_mut()
        .unwrap()
        .push(serde_json::json!({"role": "user", "content": "Write in French."}));
    sandbox.write("r.json", request.to_string());
    sandbox.run("fork s.jsonl h3 --request r.json --model ollama/small").exits(0).prints("Bonjour");
    let expect = "\"payload.text == 'Bonjour'\"";
    sandbox
        .run(&format!("compare s.jsonl -n 5 --expect {expect}"))
        .exits(0)
        .prints("0/5")
        .prints("5/5")
        .prints("▲ better");
    sandbox.run("diff s.jsonl").prints("Write in French.");

    sandbox.run(&format!("save s.jsonl f.json --expect writer={expect}")).exits(0);
    assert!(sandbox.read("f.json").contains("request_edits"));
    for command in ["test f.json", "test f.json -- false"] {
        sandbox.run(command).exits(0).prints("1 edited request, 1 expectation").prints("It is from an import");
    }
    sandbox.run("replay f.json --live writer").exits(0).prints("✓ h4 writer meets");
    sandbox.run("proxy --replay f.json -- true").exits(2).reports("cannot answer an app");
}

#[cfg(unix)]
#[test]
fn the_workbench_asks_for_a_model_and_leaves_the_trace_alone() {
    let (sandbox, _) = with_samples();
    let before = sandbox.read("list-openai.json");
    sandbox.reply(&["A new letter."]);
    let mut pty = sandbox.open("open list-openai.json");
    pty.sees("IMPORTED").press("R").sees("It is not recorded which server").sees("The trace lacks").press(keys::ENTER);
    pty.press("ollama/small")
        .press(keys::ENTER)
        .sees("Finished without the app")
        .sees("A new letter.")
        .press("q")
        .exits();
    assert!(pty.wrote("To come back: baton open") && sandbox.read("list-openai.json") == before);
}

/// Writes `t.json`, with one call that went to the sandbox's server.
fn write_span(sandbox: &Sandbox, own: &[(&str, &str)]) {
    let port = sandbox.server.url().rsplit(':').next().unwrap().to_owned();
    let common = [
        ("gen_ai.operation.name", "chat"),
        ("gen_ai.request.model", "small"),
        ("gen_ai.input.messages", r#"[{"role": "user", "parts": [{"type": "text", "content": "Count."}]}]"#),
        ("server.address", "localhost"),
        ("server.port", &port),
    ];
    let attributes = common.iter().chain(own).map(|(key, value)| json!({"key": key, "value": {"stringValue": value}}));
    let attributes = Value::from_iter(attributes);
    let span = json!({"traceId": TRACE_ID, "spanId": "a1".repeat(8), "name": "chat", "attributes": attributes});
    sandbox.write("t.json", json!({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}).to_string());
}

#[test]
fn a_span_is_sent_again_with_its_settings_to_the_server_that_it_names() {
    let sandbox = Sandbox::new(&["One.", "Two."]);
    let parameters =
        r#"{"temperature": "0.25", "stop": ["END"], "response_format": "<class 'Plan'>", "tool_choice": "required"}"#;
    write_span(&sandbox, &[("gen_ai.request.max_tokens", "77"), ("llm.invocation_parameters", parameters)]);
    sandbox.run("fork t.json h1").exits(0).prints("One.").reports("the schema of the output");
    sandbox.run("export t.json --format otlp --output again.json").exits(0);
    sandbox.run("fork again.json h1 --model ollama/small").exits(0).prints("Two.");
    let messages = json!([{"role": "user", "content": "Count."}]);
    let wanted =
        json!({"model": "small", "messages": messages, "temperature": 0.25, "max_tokens": 77, "stop": ["END"]});
    assert_eq!(Vec::from_iter(sandbox.server.requests().into_iter().map(|it| it.body)), [wanted.clone(), wanted]);
}

#[test]
fn a_span_of_pydantic_ai_has_its_schema_and_says_that_it_had_no_tools() {
    let (sandbox, schema) = (Sandbox::new(&["{}"]), json!({"type": "object"}));
    let parameters = json!({
        "function_tools": [], "output_tools": [], "allow_text_output": true, "output_mode": "native",
        "output_object": {"json_schema": schema, "name": "Plan", "strict": true},
    });
    write_span(&sandbox, &[("model_request_parameters", &parameters.to_string())]);
    assert!(!sandbox.run("fork t.json h1").exits(0).err.contains("lacks"));
    let sent = &sandbox.server.requests()[0].body["response_format"]["json_schema"];
    assert_eq!(*sent, json!({"name": "Plan", "schema": schema, "strict": true}));
}

#[test]
fn a_span_is_sent_in_the_protocol_of_the_provider_at_its_server() {
    let mut sandbox = Sandbox::new(&[]);
    let reply = json!({"content": [{"type": "text", "text": "One."}], "stop_reason": "end_turn"});
    sandbox.server.queue(Reply::raw(200, &reply.to_string()));
    sandbox.env.retain(|(name, _)| !["OPENAI_BASE_URL", "OLLAMA_HOST", "GOOGLE_GEMINI_BASE_URL"].contains(&&**name));
    write_span(&sandbox, &[]);
    sandbox.run("fork t.json h1").exits(0).prints("One.");
    assert_eq!(sandbox.server.requests()[0].path, "/v1/messages");
}
