//! `export`, and reading what it wrote.

use super::*;

const KEPT: [&str; 12] =
    ["id", "from", "to", "inputs", "links", "prompt", "raw", "payload", "checks", "usage", "cost_usd", "latency_ms"];

fn assert_comes_back(sandbox: &Sandbox, name: &str) {
    let kept = |report: Value| {
        let handoffs = report["handoffs"].as_array().unwrap().iter().map(|it| KEPT.map(|key| it[key].clone()));
        (Vec::from_iter(handoffs), findings(&report), ["status", "pipeline", "totals"].map(|key| report[key].clone()))
    };
    for format in ["otlp", "otlp-proto"] {
        sandbox.run(&format!("export {name} --format {format} --output {name}.{format}")).exits(0);
        assert_eq!(kept(sandbox.show(&format!("{name}.{format}"))), kept(sandbox.show(name)), "{name} as {format}");
    }
}

#[test]
fn an_import_and_a_pipelines_run_come_back_the_same() {
    let (sandbox, _) = with_samples();
    sandbox.reply(&[GOOD, "Tides are the Moon's doing."]);
    sandbox.run("run p.toml --session s.jsonl").exits(0);
    for name in
        ["s.jsonl", "strands.jsonl", "cassette.yaml", "list-autogen.json", "claude-code/s1.jsonl", "apart/spans.jsonl"]
    {
        assert_comes_back(&sandbox, name);
    }
}

#[test]
fn it_has_a_root_agents_calls_and_tools_with_usage_on_the_calls_alone() {
    let (sandbox, _) = with_samples();
    let request = sandbox.run("export recording.har --format otlp").exits(0).json();
    let spans = request["resourceSpans"][0]["scopeSpans"][0]["spans"].as_array().unwrap();
    let line = |span: &Value| {
        let parent = spans.iter().position(|it| it["spanId"] == span["parentSpanId"]);
        let has_usage = span["attributes"].to_string().contains("gen_ai.usage.");
        format!("{} {parent:?} {has_usage} {}", span["name"].as_str().unwrap(), span["links"].as_array().unwrap().len())
    };
    let expected = [
        "invoke_workflow recording None false 0",
        "invoke_agent clerk Some(0) false 0",
        "chat gpt-4.1-mini Some(1) true 0",
        "execute_tool find_order Some(1) false 0",
        "chat gpt-4.1-mini Some(1) true 1",
        "invoke_agent writer Some(0) false 0",
        "chat gpt-4.1-mini Some(5) true 1",
    ];
    assert_eq!(Vec::from_iter(spans.iter().map(line)), expected);
}

#[test]
fn a_key_is_masked_a_rejection_and_a_scripted_reply_stay_so_and_no_file_is_overwritten() {
    let sandbox = Sandbox::finished(&[GOOD, &format!("The key is {KEY}.")]);
    assert!(!sandbox.run("export s.jsonl --format otlp").exits(0).reports("Masked").out.contains(KEY));
    sandbox.run("export s.jsonl --format otlp --output s.jsonl").exits(2).reports("already exists");

    sandbox.run("run researcher-writer --session r.jsonl").exits(0);
    sandbox.run("export r.jsonl --format otlp --output t.json").exits(0);
    let first = &sandbox.show("t.json")["handoffs"][0];
    assert_eq!([&first["verdict"], &first["source"]], ["fail", "scripted"]);
}

#[test]
fn results_that_an_app_sent_in_one_message_are_one_each() {
    let sandbox = Sandbox::new(&["Both are mild."]);
    let (proxy, client) = sandbox.proxy("");
    let result =
        |id: &str| serde_json::json!({"type": "tool_result", "tool_use_id": id, "content": format!("{id}: 9 C")});
    let content = [result("Oslo"), result("Bern"), serde_json::json!({"type": "text", "text": "Be brief."})];
    client
        .post("messages", &serde_json::json!({"model": "m", "messages": [{"role": "user", "content": content}]}))
        .answer();
    proxy.end().exits(0);
    sandbox.run("export s.jsonl --format otlp --output t.json").exits(0);
    let prompt = sandbox.show("t.json")["handoffs"][0]["prompt"].as_array().unwrap().clone();
    assert_eq!(
        Vec::from_iter(prompt.iter().map(|it| it["content"].as_str().unwrap())),
        ["Oslo: 9 C", "Bern: 9 C", "Be brief."]
    );
    assert_eq!(sandbox.read("t.json").matches(r#"\"role\":\"tool\""#).count(), 2);
}
