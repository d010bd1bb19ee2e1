//! `listen`, with a test as the app.

use super::*;

const JSON: &str = "content-type: application/json";

#[test]
fn spans_that_come_one_by_one_make_the_session_that_their_file_would() {
    let (sandbox, _) = with_samples();
    let (listener, client) = sandbox.listen();
    let lines = sandbox.lines("genai.jsonl");
    let send = |line: &String| {
        let answer = client.send("POST /v1/traces", &[JSON, "authorization: Bearer only-in-a-header"], line).answer();
        assert_eq!((answer.status, &*answer.body), (200, "{}"));
    };
    lines[..2].iter().for_each(send);
    eventually("two calls", || sandbox.run("show s.jsonl").out.contains("in use by `baton listen`"));
    sandbox.run("resume s.jsonl").exits(2).reports("in use");
    lines.iter().for_each(send);
    listener.end().exits(0).reports("3 calls");
    assert_eq!(sandbox.show("s.jsonl")["handoffs"], sandbox.show("genai.jsonl")["handoffs"]);
    assert_eq!(sandbox.show("s.jsonl")["status"], "finished");
    assert!(!sandbox.read("s.jsonl").contains("only-in-a"));
    let left = fs::read_dir(sandbox.path("")).unwrap().map(|it| it.unwrap().file_name().into_string().unwrap());
    assert_eq!(Vec::from_iter(left.filter(|name| name.starts_with('.'))), [""; 0]);
}

#[test]
fn protobuf_gzip_logs_and_metrics_are_taken_and_each_run_is_a_conversation() {
    let (sandbox, _) = with_samples();
    sandbox.write("later.jsonl", later_trace(&sandbox, 5));
    sandbox.run("export later.jsonl --format otlp-proto --output later.pb").exits(0);
    let (listener, client) = sandbox.listen();
    for (route, name) in [("logs", "apart/logs.jsonl"), ("traces", "apart/spans.jsonl"), ("metrics", "p.toml")] {
        let body = compressed("gzip", &sandbox.read(name));
        assert_eq!(
            client.send_bytes(&format!("POST /v1/{route}"), &[JSON, "content-encoding: gzip"], &body).answer().status,
            200
        );
    }
    let body = fs::read(sandbox.path("later.pb")).unwrap();
    let answer = client.send_bytes("POST /v1/traces", &["content-type: application/x-protobuf"], &body).answer();
    assert!(answer.status == 200 && answer.body.is_empty() && answer.head.contains("x-protobuf"), "{answer:?}");
    listener.end().exits(0);
    let report = sandbox.show("s.jsonl");
    assert_eq!(graph(&report)[2..5], ["writer <- h2", "clerk <-", "clerk <- h4"]);
    assert_eq!(report["conversations"].as_array().unwrap().len(), 2);
    assert_eq!(report["handoffs"][2]["raw"], report["handoffs"][5]["raw"]);
}

#[test]
fn a_web_page_a_body_that_expands_too_far_and_one_of_another_kind_are_refused_and_noted() {
    let (sandbox, _) = with_samples();
    let ((listener, client), spans) = (sandbox.listen(), sandbox.read("genai.jsonl"));
    let status = |headers: &[&str], body: &[u8]| client.send_bytes("POST /v1/traces", headers, body).answer().status;
    assert_eq!(status(&["origin: https://example.test"], spans.as_bytes()), 403);
    assert_eq!(status(&["host: example.test"], spans.as_bytes()), 403);
    assert_eq!(status(&["content-encoding: zstd"], &compressed("zstd", &" ".repeat(65 << 20))), 413);
    assert_eq!(status(&[JSON], b"{\"model\": \"m\"}"), 400);
    assert_eq!(client.send("POST /v1/chat/completions", &[], "{}").answer().status, 404);
    assert_eq!(status(&[JSON], spans.as_bytes()), 200);
    listener.end().exits(0).reports("limit of 64 MB");
    sandbox.run("show s.jsonl").exits(0).reports("5 requests could not be taken in whole");
}

#[test]
fn the_app_is_told_where_to_send_and_one_that_sends_nothing_leaves_no_session() {
    let mut sandbox = Sandbox::new(&[]);
    sandbox.set("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", &sandbox.server.url());
    let ran = sandbox.run("listen --headless --session s.jsonl -- env").exits(2).reports("no span has come");
    let base = ran.out.lines().find_map(|line| line.strip_prefix("OTEL_EXPORTER_OTLP_ENDPOINT=")).unwrap();
    assert!(base.starts_with("http://127.0.0.1:") && ran.out.contains(&format!("TRACES_ENDPOINT={base}/v1/traces\n")));
    sandbox.run("listen --headless --session s.jsonl -- sh -c 'exit 7'").exits(7);
    sandbox.run("listen --headless --session s.jsonl -- no-such-program").exits(2).reports("cannot run");
    assert!(!sandbox.path("s.jsonl").exists());
}

#[test]
fn a_file_that_is_put_in_the_sessions_place_stays() {
    let (sandbox, _) = with_samples();
    let (listener, client) = sandbox.listen();
    fs::rename(sandbox.path("hand.json"), sandbox.path("s.jsonl")).unwrap();
    assert_eq!(client.send("POST /v1/traces", &[JSON], &sandbox.read("genai.jsonl")).answer().status, 200);
    listener.end().exits(0).reports("The whole run is now in");
    assert_eq!((sandbox.read("s.jsonl"), graph(&sandbox.show("s-recovered.jsonl")).len()), (BY_HAND.into(), 3));
}
