//! What is not held passes as it is, and only the user's own programs may call.

use super::*;

#[test]
fn a_call_passes_byte_for_byte_and_is_recorded_without_its_key() {
    let stream =
        ": hello\r\n\r\ndata: {\"choices\":[{\"delta\":{\"content\":\"é\"}}],  \"odd\": 1.50}\n\ndata: [DONE]\n\n";
    let sandbox = upstream([Reply { trickle: true, ..Reply::raw(200, stream) }.with("x-request-id", "r1")]);
    let (proxy, client) = sandbox.proxy("");
    let body = r#"{ "model":"test", "stream":true, "messages":[{"role":"user","content":"hi"}], "new": 1e3 }"#;
    let answered = client
        .send("POST /v1/chat/completions?x=1", &[&format!("authorization: Bearer {KEY}"), "x-own: a"], body)
        .answer();
    assert_eq!((answered.body.as_str(), answered.is_whole), (stream, true));
    assert!(answered.head.contains("x-request-id: r1"));
    let got = sandbox.server.requests().remove(0);
    assert_eq!(
        (got.path.as_str(), got.text.as_str(), got.headers["x-own"].as_str()),
        ("/v1/chat/completions?x=1", body, "a")
    );
    assert_eq!(got.headers["authorization"], format!("Bearer {KEY}"));
    proxy.end().exits(0);
    let report = sandbox.show("s.jsonl");
    assert_eq!((&report["status"], &report["output"]["text"]), (&json!("finished"), &json!("é")));
    assert_eq!(sandbox.run("show s.jsonl --request h1").json(), got.body);
    assert!(!sandbox.read("s.jsonl").contains(KEY) && !sandbox.path(".s.jsonl.holder").exists());
}

#[test]
fn a_stream_goes_on_as_it_comes_and_ends_with_its_client() {
    let sandbox = upstream([Reply::stalling("first words")]);
    let (_proxy, client) = sandbox.proxy("");
    let mut body = triage();
    body["stream"] = true.into();
    client.post("chat/completions", &body).skip_to("first words");
    eventually("the call to end", || sandbox.read("s.jsonl").contains("the app hung up"));
}

#[test]
fn errors_other_routes_and_redirects_pass_too() {
    let (elsewhere, refusal) = (Server::start(), format!(r#"{{"error": {{"message": "bad key {KEY}"}}}}"#));
    let sandbox = upstream([
        Reply::raw(401, &refusal).with("retry-after", "3"),
        Reply::raw(200, "the models"),
        Reply::raw(418, "no tea"),
        Reply::raw(400, "not JSON either"),
        Reply::raw(307, "").with("location", &elsewhere.url()),
    ]);
    let (proxy, client) = sandbox.proxy("");
    let answered = client.send("POST /v1/messages", &[&format!("x-api-key: {KEY}")], &triage().to_string()).answer();
    assert!(answered.status == 401 && answered.body == refusal && answered.head.contains("retry-after: 3"));
    assert_eq!(client.send("GET /v1/models?n=2", &[], "").answer().body, "the models");
    assert_eq!(client.send("POST /v1/embeddings", &[], "some bytes").answer().status, 418);
    assert_eq!(client.send("POST /v1/responses", &[], "{broken").answer().body, "not JSON either");
    assert_eq!(client.chat(&triage()).status, 307);
    let got: Vec<String> =
        sandbox.server.requests().iter().take(4).skip(1).map(|it| format!("{} {}", it.path, it.text)).collect();
    assert_eq!(got, ["/v1/models?n=2 ", "/v1/embeddings some bytes", "/v1/responses {broken"]);
    assert!(elsewhere.requests().is_empty());
    proxy.end().exits(0).reports("HTTP 401: bad key [key]").reports("passed on unrecorded");
    assert!(!sandbox.read("s.jsonl").contains(KEY));
}

#[test]
fn a_web_page_and_a_foreign_host_are_refused() {
    let sandbox = upstream([saying("yes")]);
    let (_proxy, client) = sandbox.proxy("");
    for header in [
        "origin: https://example.com",
        "origin: null",
        "sec-fetch-site: cross-site",
        "host: example.com",
        "host: 127.0.0.1.example.com",
    ] {
        for line in ["POST /v1/chat/completions", "GET /v1/models"] {
            assert_eq!(client.send(line, &[header], &triage().to_string()).answer().status, 403, "{header}");
        }
    }
    assert!(sandbox.server.requests().is_empty());
    assert_eq!(
        client.send("POST /v1/chat/completions", &["host: localhost:1"], &triage().to_string()).answer().status,
        200
    );
}

#[test]
fn the_upstream_is_the_flag_or_what_the_environment_named() {
    let (mut sandbox, other) = (upstream([]), Server::start());
    sandbox.set("ANTHROPIC_BASE_URL", &format!("{}/a", other.url()));
    sandbox.set("OPENAI_API_BASE", &format!("{}/v1beta/openai/", other.url()));
    for flag in [String::new(), format!("--upstream {}", other.url()), format!("--upstream {}/x/v1", other.url())] {
        let (proxy, client) = sandbox.proxy(&flag);
        ["chat/completions", "messages"].iter().for_each(|route| drop(client.post(route, &triage()).answer()));
        proxy.end().exits(0);
    }
    let paths: Vec<String> = other.requests().into_iter().map(|request| request.path).collect();
    let expected = [
        "/v1beta/openai/chat/completions",
        "/a/v1/messages",
        "/v1/chat/completions",
        "/v1/messages",
        "/x/v1/chat/completions",
        "/x/v1/messages",
    ];
    assert_eq!(paths, expected);
    sandbox.run("proxy --headless --upstream nonsense -- true").exits(2).reports("--upstream is not an HTTP address");
}

#[test]
fn an_upstream_that_is_down_is_a_bad_gateway() {
    let (sandbox, closed) = (upstream([]), std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
    let (_proxy, client) = sandbox.proxy(&format!("--upstream http://{closed}"));
    let answered = client.chat(&triage());
    assert!(answered.status == 502 && answered.body.contains("cannot reach the server"), "{answered:?}");
}

#[test]
fn the_command_gets_the_address_and_gives_the_exit_status() {
    let sandbox = upstream([]);
    let ran = sandbox
        .run("proxy --headless --session s.jsonl -- sh -c 'echo $OPENAI_BASE_URL $ANTHROPIC_BASE_URL; exit 7'")
        .exits(7);
    let (openai, anthropic) = ran.out.trim().split_once(' ').unwrap();
    assert!(
        anthropic.starts_with("http://127.0.0.1:")
            && anthropic != sandbox.server.url()
            && openai == format!("{anthropic}/v1")
    );
    assert_eq!(sandbox.show("s.jsonl")["error"], "the app ended (exit status: 7)");
    sandbox.run("proxy --headless -- sh -c 'kill -9 $$'").exits(137);
    sandbox.run("proxy --headless --session t.jsonl -- no-such-app").exits(2).reports("cannot run `no-such-app`");
    assert!(!sandbox.path("t.jsonl").exists());
    sandbox.run("proxy -- true").exits(2).reports("--headless");
    let port = sandbox.server.url().rsplit(':').next().unwrap().to_owned();
    sandbox.run(&format!("proxy --headless --port {port}")).exits(2).reports("cannot listen on port");
}

#[test]
fn with_no_command_it_prints_the_address_and_serves_until_it_is_stopped() {
    use rustix::process::{Pid, Signal, kill_process};

    let sandbox = upstream([saying("hello")]);
    let piped = std::process::Stdio::piped;
    let proxy = sandbox.command("proxy --headless --session s.jsonl").stdout(piped()).stderr(piped()).spawn().unwrap();
    let client = sandbox.client();
    assert_eq!(client.chat(&triage()).status, 200);
    kill_process(Pid::from_child(&proxy), Signal::INT).unwrap();
    let output = proxy.wait_with_output().unwrap();
    assert!(
        String::from_utf8(output.stdout)
            .unwrap()
            .contains(&format!("export OPENAI_BASE_URL=http://127.0.0.1:{}/v1", client.0))
    );
    assert_eq!((output.status.code(), &sandbox.show("s.jsonl")["status"]), (Some(0), &json!("finished")));
}

#[test]
fn compressed_requests_and_replies_are_recorded() {
    for encoding in ["gzip", "deflate", "zstd"] {
        let sandbox = upstream([saying("Unpacked").with("content-encoding", encoding)]);
        let (proxy, client) = sandbox.proxy("");
        let header = format!("content-encoding: {encoding}");
        let send = |body: &[u8]| client.send_bytes("POST /v1/chat/completions", &[&header], body).answer();
        let answered = send(&compressed(encoding, &triage().to_string()));
        assert!(answered.body.contains("Unpacked") && !answered.head.contains(encoding), "{answered:?}");
        let sent = &sandbox.server.requests()[0];
        assert_eq!((&sent.body, sent.headers.get("content-encoding")), (&triage(), None));

        let damaged = send(b"this is not compressed");
        assert!(damaged.status == 400 && damaged.body.contains("cannot be read"), "{damaged:?}");
        proxy.end().exits(0);
        let handoff = &sandbox.show("s.jsonl")["handoffs"][0];
        assert_eq!((&handoff["prompt"][1]["content"], &handoff["raw"]), (&json!(QUESTION), &json!("Unpacked")));
    }
}

#[test]
fn the_limit_on_a_request_is_on_what_it_expands_to() {
    let sandbox = upstream([]);
    let (_proxy, client) = sandbox.proxy("");
    let bomb = compressed("zstd", &" ".repeat(65 << 20));
    let refused = client.send_bytes("POST /v1/chat/completions", &["content-encoding: zstd"], &bomb).answer();
    assert!(refused.status == 413 && refused.body.contains("limit of 64 MB"), "{refused:?}");
}

#[test]
fn replies_that_come_together_are_each_in_the_session_before_the_app_has_them() {
    let sandbox = upstream([]);
    sandbox.server.answer_in_groups(8, |request| saying(&format!("answer to {}.", request.last_message())));
    let (proxy, client) = sandbox.proxy("");
    let ask = |n: usize| json!({"model": "test", "messages": [{"role": "user", "content": n.to_string()}]});
    for (n, pending) in Vec::from_iter((0..8).map(|n| (n, client.post("chat/completions", &ask(n))))) {
        let answer = format!("answer to {n}.");
        assert!(pending.answer().body.contains(&answer) && sandbox.read("s.jsonl").contains(&answer));
    }
    proxy.end().exits(0);
    assert_eq!(story(&sandbox.show("s.jsonl")).len(), 8);
}
