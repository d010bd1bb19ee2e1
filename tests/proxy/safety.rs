//! What the proxy must not let pass, store, or send to the wrong server.

use super::*;

const TOKEN: &str = "mcp-0123456789-secret";

#[test]
fn every_choice_of_a_reply_is_checked() {
    let choices = |texts: [&str; 2]| {
        let choice = |n: usize| json!({"index": n, "message": {"content": texts[n]}, "finish_reason": "stop"});
        let piece = |n: usize, text: &str| json!({"choices": [{"index": n, "delta": {"content": text}}]});
        let end = |n: usize| json!({"choices": [{"index": n, "delta": {}, "finish_reason": "stop"}]});
        let [(first, rest), (second, more)] = texts.map(|text| text.split_at(4));
        let events = [piece(0, first), piece(1, second), piece(1, more), piece(0, rest), end(0), end(1)];
        [Reply::raw(200, &json!({"choices": [choice(0), choice(1)]}).to_string()), Reply::events(&events)]
    };
    let mut request = asking("You are Triage.", &[], &[]);
    request["response_format"] = json!({"type": "json_schema", "json_schema": {"schema": {"required": ["why"]}}});
    for (second, verdict) in [(r#"{"why": ""}"#, "fail"), (r#"{"how": 1}"#, "fail"), (r#"{"why": "b"}"#, "pass")] {
        for reply in choices([r#"{"why": "a"}"#, second]) {
            let sandbox = upstream([reply]);
            sandbox.write("c.toml", "agents.triage.checks = [{ name = 'reason', test = 'payload.why' }]");
            let (proxy, client) = sandbox.proxy("--contracts c.toml");
            client.chat(&request);
            proxy.end().exits(0);
            let handoff = sandbox.show("s.jsonl")["handoffs"][0].take();
            assert_eq!((&handoff["payload"], &handoff["verdict"]), (&json!({"why": "a"}), &json!(verdict)));
            assert_eq!(check(&handoff, "reason").starts_with("fail: choice 2: "), verdict == "fail");

            sandbox.run("save s.jsonl f.json").exits(0);
            let (proxy, client) = sandbox.proxy("--replay f.json --contracts c.toml");
            assert_eq!(client.chat(&request).json()["choices"][1]["message"]["content"], second);
            proxy.end().exits(i32::from(verdict == "fail"));
        }
    }
}

#[test]
fn credentials_in_a_body_are_sent_on_and_not_stored_or_compared() {
    let requests = |token: &str| {
        let schema = json!({"type": "object", "properties": {"token": {"type": "string"}, "headers": {}}});
        let remote = json!({
            "type": "mcp", "server_url": format!("https://mcp.test/{token}/mcp"), "authorization": token,
            "headers": {"X-Own": token},
        });
        let own = json!({"type": "function", "name": "own", "parameters": schema});
        let source = json!({"parameters": {"authentication": {"type": "api_key", "key": token}}});
        let asked = json!([{"role": "user", "content": "Hello"}]);
        [
            ("responses", json!({"model": "m", "input": "Hello", "tools": [remote, own]})),
            ("messages", json!({"max_tokens": 9, "messages": asked, "mcp_servers": [{"authorization_token": token}]})),
            ("chat/completions", json!({"messages": asked, "data_sources": [source], "api_key": token})),
        ]
    };
    let echo =
        json!({"object": "response", "status": "completed", "output": [], "tools": requests(TOKEN)[0].1["tools"]});
    let refusal = Reply::error(401, json!({"message": format!("{TOKEN} is not valid")}));
    let sandbox = upstream([Reply::raw(200, &echo.to_string()), refusal, saying("Hello")]);
    let (proxy, client) = sandbox.proxy("");
    for (index, (route, body)) in requests(TOKEN).iter().enumerate() {
        client.post(route, body).answer();
        assert_eq!(sandbox.server.requests()[index].body, *body);
    }
    proxy.end().exits(0);
    assert!(!sandbox.read("s.jsonl").contains(TOKEN));
    sandbox.run("show s.jsonl --request h1").exits(0).prints("\"token\"").prints("https://mcp.test/[key]/mcp");
    sandbox.run("show s.jsonl --request h2").exits(0).prints("max_tokens");

    sandbox.run("save s.jsonl f.json").exits(0);
    let (proxy, client) = sandbox.proxy("--replay f.json");
    let statuses = requests("another-9876543210-token").map(|(route, body)| client.post(route, &body).answer().status);
    assert_eq!(statuses, [200, 401, 200]);
    proxy.end().exits(0);
}

#[test]
fn a_route_of_another_provider_is_sent_nowhere() {
    let sandbox = upstream([saying("pong"), saying("pong")]);
    for (flags, status) in [(String::new(), 404), (format!("--upstream {}", sandbox.server.url()), 200)] {
        let (proxy, client) = sandbox.proxy(&flags);
        for route in ["POST /api/chat", "POST /openai/files"] {
            assert_eq!(client.send(route, &[], "{}").answer().status, status);
        }
        assert_eq!(proxy.end().exits(0).err.contains("has sent it nowhere"), status == 404);
    }
    let paths = Vec::from_iter(sandbox.server.requests().into_iter().map(|request| request.path));
    assert_eq!(paths, ["/api/chat", "/openai/files"]);
}

#[test]
fn the_routes_of_azure_and_of_the_vercel_sdk_are_recorded_and_reach_their_own_servers() {
    let answer = json!({"content": [{"type": "text", "text": "pong"}], "stop_reason": "end_turn"});
    let (mut sandbox, azure) = (upstream([Reply::raw(200, &answer.to_string())]), upstream([saying("pong")]));
    sandbox.set("AZURE_OPENAI_ENDPOINT", &azure.server.url());
    let (proxy, client) = sandbox.proxy("");
    let (route, body) =
        ("/openai/deployments/mine/chat/completions?api-version=1", json!({"messages": triage()["messages"]}));
    assert_eq!(client.send(&format!("POST {route}"), &["api-key: k"], &body.to_string()).answer().status, 200);
    assert_eq!(client.send("POST /messages", &[], &triage().to_string()).answer().json(), answer);
    proxy.end().exits(0);
    let sent = azure.server.requests().remove(0);
    assert_eq!(
        (sent.path.as_str(), sent.body, sandbox.server.requests()[0].path.as_str()),
        (route, body, "/v1/messages")
    );
    let models = Vec::from_iter((0..2).map(|index| sandbox.show("s.jsonl")["handoffs"][index]["model"].clone()));
    assert_eq!(models, ["openai/mine", "anthropic/test"]);
}

#[test]
fn a_breakpoint_holds_a_reply_whose_value_has_the_wrong_type() {
    let sandbox =
        upstream([saying("Nothing to order"), calling("transfer_to_billing", r#"{"why": "a", "risk": null}"#)]);
    let (proxy, client) = sandbox.proxy("--break 'payload.tool_calls[0].arguments.risk > 3'");
    assert_eq!(client.chat(&triage()).status, 200);
    let waiting = client.post("chat/completions", &triage());
    sandbox.until_held("h2");
    sandbox.run("review list s.jsonl").prints("null and the number 3 cannot be ordered");
    sandbox.run("review approve s.jsonl h2").exits(0);
    waiting.answer();
    proxy.end().exits(0);
}
