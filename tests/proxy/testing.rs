//! `baton test -- COMMAND`.

use std::process::Stdio;

use super::replaying::recorded;
use super::*;

/// Runs `baton test` with the test as its app, which ends with `code`.
pub fn test_with(sandbox: &Sandbox, flags: &str, code: u8, app: impl FnOnce(&Client)) -> Ran {
    let _ = (std::fs::remove_file(sandbox.path("url")), std::fs::remove_file(sandbox.path("done")));
    let script = format!(
        "echo $OPENAI_BASE_URL > url; until [ -e done ]; do sleep 0.02; done; echo of $BATON_FIXTURE; exit {code}"
    );
    let mut command = sandbox.command(&format!("test f.json {flags} -- sh -c '{script}'"));
    let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    eventually("the app", || sandbox.lines("url").first().is_some_and(|url| url.ends_with("/v1")));
    app(&Client(sandbox.lines("url")[0].trim_end_matches("/v1").rsplit(':').next().unwrap().parse().unwrap()));
    sandbox.write("done", "");
    let output = child.wait_with_output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Ran { code: output.status.code().unwrap(), out, err }
}

/// The app, with one word of its prompts changed.
fn app<'a>(from: &'a str, to: &'a str) -> impl FnOnce(&Client) + 'a {
    move |client| {
        let changed = |request: Value| serde_json::from_str::<Value>(&request.to_string().replace(from, to)).unwrap();
        let first = client.chat(&changed(triage()));
        if first.status == 200 {
            client.chat(&changed(billing(&first.json())));
        }
    }
}

#[test]
fn an_apps_edits_and_expectations_live_through_an_update_and_a_recording() {
    let (sandbox, _) = recorded();
    sandbox.run(r#"save s.jsonl f.json --force --expect "billing='Refund' in payload.text""#).exits(0);
    let same = || app("", "");
    test_with(&sandbox, "", 0, same()).exits(0).prints("f.json  PASS (2 hand edits, 1 expectation)");

    let reworded = || app("Route the user", "Send the user on");
    let ran = test_with(&sandbox, "", 0, reworded()).exits(1).prints("h2 triage: the request changed");
    assert!(ran.out.lines().count() < 14 && ran.out.contains("Send the user on"), "{}", ran.out);
    test_with(&sandbox, "--update", 0, reworded())
        .exits(1)
        .prints("updated, 2 hand edits, 1 stale reply, 1 expectation");
    test_with(&sandbox, "", 0, reworded()).exits(1).prints("only on a stale reply of triage");
    assert_eq!(sandbox.server.requests().len(), 2);

    [calling("transfer_to_billing", r#"{"why": "new", "more": 1}"#), saying("Refund made")]
        .into_iter()
        .for_each(|it| sandbox.server.queue(it));
    test_with(&sandbox, "--record --allow transfer-arguments", 0, reworded())
        .exits(0)
        .prints("2 replies recorded, 2 hand edits, 1 expectation")
        .prints("applied again");
    let sent = &sandbox.server.requests()[3].body["messages"];
    assert_eq!(sent[1]["content"], "I was charged thrice");
    assert_eq!(sent[2]["tool_calls"][0]["function"]["arguments"], r#"{"why":"edited","more":1}"#);

    let stored = sandbox.read("f.json");
    sandbox.server.queue(saying("No"));
    test_with(&sandbox, "--record --live billing", 0, reworded()).exits(1).prints("billing misses what is expected");
    assert_eq!(sandbox.read("f.json"), stored);
    test_with(&sandbox, "", 0, reworded()).exits(0).prints("PASS (2 hand edits, 1 expectation)");
}

#[test]
fn an_app_that_stops_early_or_fails_is_red_and_is_not_accepted_without_force() {
    let (sandbox, _) = recorded();
    let stored = sandbox.read("f.json");
    let stops = |client: &Client| drop(client.chat(&triage()));
    test_with(&sandbox, "--update", 0, stops)
        .exits(1)
        .prints("would lose the hand edit of h3")
        .prints("since it now ends at triage");
    test_with(&sandbox, "--update", 4, app("", "")).exits(1).prints("exit status: 4").prints("| of f.json");
    test_with(&sandbox, "--record", 0, app("Route", "Guide")).exits(1).prints("nothing was recorded");
    assert_eq!(sandbox.read("f.json"), stored);
    test_with(&sandbox, "--update --force", 0, stops).exits(0).prints("! lost the hand edit of h3");
}

#[test]
fn a_fixture_keeps_its_contracts_and_one_that_is_broken_or_unused_is_red() {
    let sandbox = upstream([transfer(), saying("Refunded")]);
    let contract = |agent: &str, word: &str| {
        sandbox.write(
            "c.toml",
            format!("[agents.{agent}]\nchecks = [{{ name = 'polite', test = \"'{word}' in payload.text\" }}]"),
        );
    };
    contract("billing", "Refund");
    let (proxy, client) = sandbox.proxy("--contracts c.toml");
    app("", "")(&client);
    proxy.end().exits(0);
    sandbox.run("save s.jsonl f.json").exits(0);
    test_with(&sandbox, "", 0, app("", "")).exits(0);
    contract("billing", "Sorry");
    test_with(&sandbox, "--update --force", 0, app("", "")).exits(1).prints("h2 billing: the check `polite` fails");
    contract("biling", "Refund");
    test_with(&sandbox, "", 0, app("", "")).exits(1).prints("`biling` was never used");
    let (proxy, client) = sandbox.proxy("--replay f.json");
    app("", "")(&client);
    proxy.end().exits(1).prints("`biling` was never used");
}

#[test]
fn a_fresh_id_in_a_request_that_changed_leaves_the_later_ones_fresh() {
    let (old, new) = ("11111111-2222-4333-8444-555555555555", "99999999-8888-4777-8666-000000000000");
    let ticket = |verb: &'static str, id: &'static str| {
        move |client: &Client| {
            let said =
                client.chat(&asking(&format!("You are Triage. {verb} {id}"), &[], &[])).json()["choices"][0]["message"]
                    .take();
            client.chat(&asking(&format!("You are Billing, on {id}"), &[], &[said]));
        }
    };
    let sandbox = upstream([saying(&format!("It is {old}")), saying("Refunded")]);
    let (proxy, client) = sandbox.proxy("");
    ticket("Open", old)(&client);
    proxy.end().exits(0);
    sandbox.run("save s.jsonl f.json").exits(0);
    test_with(&sandbox, "--update", 0, ticket("Begin", new)).exits(0).prints("updated, 1 stale reply");
}
