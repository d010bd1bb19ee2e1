//! Who is calling, which calls are handoffs, and what the checks say of them.

use super::*;

/// The report of a run with these exchanges.
fn recorded(sandbox: &Sandbox, flags: &str, exchanges: Vec<(Value, Reply)>) -> Value {
    let (proxy, client) = sandbox.proxy(flags);
    for (request, reply) in exchanges {
        sandbox.server.queue(reply);
        assert_eq!(client.chat(&request).status, 200);
    }
    proxy.end().exits(0);
    sandbox.show("s.jsonl")
}

fn after_a_transfer() -> Value {
    billing(&serde_json::from_str(&transfer().body).unwrap())
}

#[test]
fn a_transfer_names_its_receiver_and_the_session_is_an_ordinary_one() {
    let sandbox = upstream([]);
    sandbox.configure("[prices]\n'openai/test' = { input = 1000, output = 2000 }");
    let report = recorded(&sandbox, "", vec![(triage(), transfer()), (after_a_transfer(), saying("Refunded"))]);
    assert_eq!(routes(&report), ["triage→billing", "billing→"]);
    let payload =
        json!({"text": "", "tool_calls": [{"name": "transfer_to_billing", "arguments": {"why": "a charge"}}]});
    assert_eq!((&report["handoffs"][0]["payload"], &report["handoffs"][1]["inputs"]), (&payload, &json!(["h1"])));
    assert_eq!(report["totals"]["cost_usd"], 0.06);
    sandbox.run("trace s.jsonl Refunded").exits(0).prints("Added at h2 by the model");
    sandbox.run("save s.jsonl f.json").exits(0);
    sandbox.run("diff s.jsonl f.json --exit-code").exits(0);
    sandbox.run("log f.json").exits(0).prints(r#""receiver":["billing"]"#);
    sandbox.run("resume s.jsonl").exits(2).reports("baton proxy --replay FILE --from ID");
    sandbox.open("open f.json").sees("RECORDED").sees("h2 billing→app").sees("Refunded");
}

#[test]
fn each_framework_has_its_way_of_saying_who_is_next() {
    let delegation = calling("delegate_work_to_coworker", r#"{"why": "x", "coworker": "Senior Researcher"}"#);
    let manager =
        |history: &[Value]| asking("You are Crew Manager. You lead.", &["delegate_work_to_coworker"], history);
    let delegated = serde_json::from_str::<Value>(&delegation.body).unwrap()["choices"][0]["message"].clone();
    let signed = json!({"role": "assistant", "name": "supervisor", "content": "Plan"});
    let back = json!({"role": "assistant", "tool_calls": [{"id": "local", "function": {"name": "transfer_back_to_boss", "arguments": "{}"}}]});
    for (exchanges, expected) in [
        (
            vec![
                (manager(&[]), delegation),
                (asking("You are Senior Researcher. You dig.", &[], &[]), saying("a")),
                (manager(&[delegated]), saying("b")),
            ],
            &["crew_manager→senior_researcher", "senior_researcher→crew_manager", "crew_manager→"][..],
        ),
        (
            vec![
                (
                    asking("Route the user.", &["transfer_to_agent"], &[]),
                    calling("transfer_to_agent", r#"{"agent_name": "Sales"}"#),
                ),
                (asking("Sell.", &[], &[]), saying("a")),
            ],
            &["route_user→sales", "sales→"],
        ),
        (
            vec![
                (asking("Manage them.", &[], &[]), saying("Plan")),
                (asking("Do sums.", &[], &[signed]), saying("4")),
                (asking("Manage them.", &[], &[]), saying("b")),
            ],
            &["supervisor→do_sums", "do_sums→", "supervisor→"],
        ),
        (
            vec![(asking("Do sums.", &[], &[]), saying("4")), (asking("Lead.", &[], &[back]), saying("b"))],
            &["do_sums→boss", "boss→"],
        ),
    ] {
        assert_eq!(routes(&recorded(&upstream([]), "", exchanges)), expected);
    }
}

#[test]
fn a_reply_is_held_to_what_its_request_declared() {
    let mut structured = asking("You are Clerk.", &[], &[]);
    structured["response_format"] =
        json!({"type": "json_schema", "json_schema": {"schema": function("x")["parameters"]}});
    for (request, reply, name, expected) in [
        (
            triage(),
            calling("transfer_to_billing", r#"{"why": 1}"#),
            "schema",
            "fail: transfer_to_billing: why must be of type string",
        ),
        (triage(), calling("transfer_to_biling", "{}"), "schema", "Did you mean `transfer_to_billing`?"),
        (
            triage(),
            calling("transfer_to_billing", "{why"),
            "parsed",
            "fail: transfer_to_billing: the arguments are not JSON",
        ),
        (structured.clone(), saying("{}"), "schema", "fail: why is missing"),
        (structured.clone(), saying("```json\n{\"why\": \"x\"}\n```"), "parsed", "fail: the output is not JSON"),
        (structured, saying(r#"{"why": "x"}"#), "schema", "pass"),
        (
            triage(),
            Reply::raw(200, &saying("Hal").body.replace("stop", "length")),
            "complete",
            "warn: the output token limit",
        ),
    ] {
        let report = recorded(&upstream([]), "", vec![(request, reply)]);
        assert!(check(&report["handoffs"][0], name).contains(expected), "{}", report["handoffs"][0]["checks"]);
    }
}

#[test]
fn contracts_add_checklists_by_agent_and_by_tool() {
    let sandbox = upstream([]);
    sandbox.write(
        "c.toml",
        "[agents.refunds]\nsystem = 'Resolve billing'\ncontract = 'answer'\n[agents.nobody]\n\
         [tools.transfer_to_billing]\nchecks = [{ name = 'explained', use = 'substantial', field = 'why' }]\n\
         [contracts.answer]\nchecks = [{ name = 'polite', test = \"'sorry' in payload.text\", level = 'warn' }]",
    );
    let report =
        recorded(&sandbox, "--contracts c.toml", vec![(triage(), transfer()), (after_a_transfer(), saying("No"))]);
    assert!(check(of(&report, "triage"), "explained").starts_with("fail: transfer_to_billing: why"));
    assert!(check(of(&report, "refunds"), "polite").starts_with("warn"));
    sandbox.run("proxy --headless --contracts c.toml -- true").exits(0).reports("the agent `nobody` was never used");
    sandbox.change("c.toml", "payload.text", "received.text");
    sandbox
        .run("proxy --headless --contracts c.toml -- true")
        .exits(2)
        .reports("c.toml:8: unknown variable `received`");
}

#[test]
fn a_breakpoint_on_no_agent_is_pointed_out_and_a_hold_leaves_the_queue_with_its_app() {
    let sandbox = upstream([transfer(), transfer()]);
    let (proxy, client) = sandbox.proxy("--break from:triag");
    client.chat(&triage());
    proxy.end().exits(0).reports("The breakpoint on `triag` was never used. Did you mean `triage`?");
    let (proxy, client) = sandbox.proxy("--break from:triage");
    let _held = client.post("chat/completions", &triage());
    sandbox.until_held("h1");
    proxy.end();
    assert!(!sandbox.run("review list s.jsonl").exits(0).out.contains("h1"));
    let ran = sandbox.run("proxy --headless --session s.jsonl -- true").exits(2).reports("baton open s.jsonl");
    assert!(!ran.err.contains("resume"));
}
