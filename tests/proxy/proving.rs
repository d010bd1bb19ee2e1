//! `compare`, `save`, `test` and `replay` on a branch that is made without the app.

use super::resending::*;
use super::testing::test_with;
use super::*;
use crate::support::keys::*;

const RULE: &str = "You are the planner. Pass on every rule.";
const KEPT: &str = "A three-course dinner for 6 guests on Friday, under $90 and with no peanuts.";
const SAFE_MENU: &str = "Green curry and lime sorbet, under $90 and with no peanuts.";

/// A scripted model that keeps the rule only where it is told to, and passes on what it gets.
fn obedient(request: &Request) -> Reply {
    let has_the_rule = request.last_message().contains("no peanuts");
    saying(match request.body["messages"][0]["content"].as_str().unwrap() {
        RULE => KEPT,
        system if system == AGENTS[0] => BRIEF,
        system if system == AGENTS[1] => {
            if has_the_rule {
                SAFE_MENU
            } else {
                MENU
            }
        }
        _ => {
            if has_the_rule {
                "Buy limes, and no peanuts."
            } else {
                LIST
            }
        }
    })
}

fn fixed(sandbox: Sandbox) -> Sandbox {
    sandbox.server.answer_with(obedient);
    edit_request(&sandbox, "s.jsonl", "h1", AGENTS[0], RULE);
    sandbox.run("fork s.jsonl h1 --request r.json").exits(0);
    sandbox.run("resume s.jsonl").exits(0);
    sandbox
}

/// `0/4 4/4`
fn rates(result: &Value, name: &str) -> String {
    let row = result["checks"]
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["name"] == name)
        .unwrap_or_else(|| panic!("{name}: {result}"));
    Vec::from_iter(row["sides"].as_array().unwrap().iter().map(|it| format!("{}/{}", it["passed"], it["n"]))).join(" ")
}

fn with_a_contract() -> Sandbox {
    let sandbox = upstream([]);
    sandbox.write("c.toml", "[agents.chef]\nchecks = [{ name = 'safe', test = \"'satay' not in payload.text\" }]");
    dinner_with("--contracts c.toml", sandbox)
}

#[test]
fn a_comparison_has_the_rates_of_contracts_findings_expectations_and_routes() {
    let sandbox = fixed(with_a_contract());
    let (before, asked) = (sandbox.read("s.jsonl"), sandbox.server.requests().len());
    let result = sandbox
        .run(r#"compare s.jsonl -n 4 --out runs --json --expect "'no peanuts' in payload.text""#)
        .exits(0)
        .json();
    for name in ["safe", "no context-lost", "'no peanuts' in payload.text"] {
        assert_eq!(rates(&result, name), "0/4 4/4", "{name}");
    }
    assert_eq!([rates(&result, "finished"), rates(&result, "planner → chef → shopper")], ["4/4 4/4"; 2]);
    assert_eq!((sandbox.server.requests().len() - asked, &result["sides"][0]["totals"]["calls"]), (24, &json!(12)));
    assert_eq!(sandbox.read("s.jsonl"), before);
    assert_eq!(sandbox.show("runs/edited-run-3.jsonl")["output"]["text"], "Buy limes, and no peanuts.");
    sandbox.run("show runs/original-run-1.jsonl").prints("made without the app").prints("context-lost");

    // An edited reply goes on as it is, so only what follows it is asked.
    sandbox.write("p.txt", KEPT);
    sandbox.run("fork s.jsonl h1 --payload p.txt").exits(0);
    let result = sandbox.run("compare s.jsonl -n 2 --json").exits(0).json();
    assert_eq!((rates(&result, "safe").as_str(), &result["sides"][0]["totals"]["calls"]), ("0/2 2/2", &json!(4)));
    sandbox.run("compare s.jsonl -n 20 --token-budget 100").exits(1).prints("Stopped early");
}

#[test]
fn another_route_is_counted_and_is_no_failure() {
    let sandbox = upstream([transfer(), saying("Refunded")]);
    let (proxy, client) = sandbox.proxy("");
    client.chat(&billing(&client.chat(&triage()).json()));
    proxy.end().exits(0);
    sandbox.server.answer_with(|request| match &request.text {
        text if text.contains("Prefer sales") => calling("transfer_to_sales", r#"{"why": "x"}"#),
        text if text.contains("Route the user") => transfer(),
        _ => saying("Refunded"),
    });
    edit_request(&sandbox, "s.jsonl", "h1", "Route the user", "Prefer sales");
    sandbox.run("fork s.jsonl h1 --request r.json").exits(0);
    let result = sandbox.run("compare s.jsonl -n 3 --json").exits(0).json();
    assert_eq!([rates(&result, "triage → billing"), rates(&result, "triage → sales")], ["3/3 0/3", "0/3 3/3"]);
    assert_eq!(rates(&result, "finished"), "3/3 0/3");
    assert_eq!(sandbox.run("compare s.jsonl h2 -n 2 --json").exits(0).json()["sides"].as_array().unwrap().len(), 1);
}

fn app(planner: &'static str) -> impl FnOnce(&Client) {
    move |client| {
        let mut replies = [String::new(), String::new(), String::new()];
        for (index, system) in [planner, AGENTS[1], AGENTS[2]].into_iter().enumerate() {
            let reply =
                client.chat(&request(system, &[message("user", &prompts(&replies[0], &replies[1])[index])], &[]));
            let Some(text) = reply.json()["choices"][0]["message"]["content"].as_str().map(String::from) else {
                return;
            };
            replies[index] = text;
        }
    }
}

#[test]
fn the_fixture_passes_with_the_app_only_once_that_sends_the_edit() {
    let sandbox = fixed(dinner());
    let asked = sandbox.server.requests().len();
    sandbox.run("save s.jsonl f.json").exits(0).prints("made without the app, 1 edited request");
    sandbox.run("test f.json").exits(2).prints("SKIP").prints("it expects nothing");
    sandbox.run(r#"save s.jsonl f.json --force --expect "shopper='no peanuts' in payload.text""#).exits(0);
    let ran = sandbox
        .run("test f.json")
        .exits(0)
        .prints("PASS (made without the app")
        .prints("on the stored replies: 1 expectation");
    ran.prints("Not checked: whether the app sends these requests")
        .prints("Not checked: whether a model still answers so");

    test_with(&sandbox, "", 0, app(AGENTS[0]))
        .exits(1)
        .prints("planner: the request changed")
        .prints("Pass on every rule");
    test_with(&sandbox, "--update", 0, app(AGENTS[0])).exits(1).prints("would lose the edited request of h4 planner");
    test_with(&sandbox, "", 0, app(RULE)).exits(0).prints("PASS");
    assert_eq!(sandbox.server.requests().len(), asked);

    let fixture = sandbox.read("f.json");
    sandbox.change("f.json", "'no peanuts' in", "'satay' in");
    sandbox.run("test f.json").exits(1).prints("misses what is expected");
    sandbox.write("f.json", fixture.replace("Buy limes", "Buy lemons"));
    sandbox.run("test f.json").exits(1).prints("does not match its checksum");
}

#[test]
fn recording_again_keeps_a_fix_that_the_app_lacks_and_takes_one_in_other_words() {
    const REWORDED: &str = "You are the planner. Keep every rule.";
    let sandbox = fixed(dinner());
    sandbox.run("save s.jsonl f.json").exits(0);
    let saved = sandbox.read("f.json");
    let ran = test_with(&sandbox, "", 0, app(REWORDED)).exits(1).prints("If the app has the fix in other words");
    assert!(!ran.out.contains("--update"));

    test_with(&sandbox, "--record", 0, app(AGENTS[0])).exits(1).prints("h4 planner, which the app does not send");
    let planning = |brief| {
        move |request: &Request| if request.text.contains(REWORDED) { saying(brief) } else { obedient(request) }
    };
    sandbox.server.answer_with(planning(BRIEF));
    test_with(&sandbox, "--record", 0, app(REWORDED)).exits(1).prints("lose a run without the finding context-lost");
    assert_eq!(sandbox.read("f.json"), saved);

    sandbox.server.answer_with(planning(KEPT));
    test_with(&sandbox, "--record", 0, app(REWORDED)).exits(0).prints("1 reply recorded");
    test_with(&sandbox, "", 0, app(REWORDED)).exits(0);

    // The fixture no longer has an edit, and is still the test of that fix.
    let recorded = sandbox.read("f.json");
    test_with(&sandbox, "--record", 0, app(AGENTS[0])).exits(1).prints("lose a run without the finding context-lost");
    test_with(&sandbox, "--record", 1, |_| ()).exits(1).prints("failed before its first call");
    assert_eq!(sandbox.read("f.json"), recorded);
    test_with(&sandbox, "--record --force", 0, app(AGENTS[0])).exits(0);
    test_with(&sandbox, "--record --live all", 0, app(AGENTS[0])).exits(0);
}

#[test]
fn an_expectation_on_what_follows_a_stale_reply_fails_until_that_is_recorded_again() {
    let sandbox = fixed(dinner());
    sandbox.run("save s.jsonl f.json --expect \"shopper='no peanuts' in payload.text\"").exits(0);
    test_with(&sandbox, "--record --live all", 0, app(RULE)).exits(0);
    test_with(&sandbox, "--update", 0, app(AGENTS[0])).exits(1).prints("only on a stale reply of planner");
    test_with(&sandbox, "", 0, app(AGENTS[0])).exits(1).prints("only on a stale reply of planner");
    test_with(&sandbox, "--record", 0, app(RULE)).exits(0);
}

#[test]
fn a_test_without_the_app_holds_the_stored_replies_to_todays_contracts() {
    let sandbox = fixed(with_a_contract());
    sandbox.run("save s.jsonl f.json").exits(0);
    sandbox.run("test f.json").exits(0).prints("1 reply against today's contracts");
    sandbox.change("c.toml", "satay", "curry");
    sandbox.run("test f.json").exits(1).prints("chef: the check `safe` fails");
}

#[test]
fn a_live_replay_sends_the_stored_requests_and_says_what_that_shows() {
    let sandbox = fixed(dinner());
    sandbox.run(r#"save s.jsonl f.json --expect "shopper='no peanuts' in payload.text""#).exits(0);
    let asked = sandbox.server.requests().len();
    sandbox.run("replay f.json").exits(0).prints("checks only the stored replies");
    sandbox.run("replay f.json --live all").exits(0).prints("✓ h6 shopper meets").prints("not the app's code or tools");
    assert_eq!(sandbox.server.requests().len(), asked + 3);

    sandbox.reply(&[BRIEF]);
    sandbox.run("replay f.json --live all").exits(1).prints("misses what is expected");
    sandbox.reply(&[BRIEF]);
    sandbox.run("replay f.json --live planner").exits(1).prints("1 stale reply").prints("only on a stale reply");
    sandbox.run("replay f.json --live cheff").exits(2).reports("Did you mean `chef`");
}

#[test]
fn in_the_workbench_a_request_is_edited_as_text_sent_carried_on_and_compared() {
    let sandbox = dinner();
    sandbox.server.answer_with(obedient);
    let mut pty = sandbox.open("open s.jsonl");
    pty.sees("context-lost")
        .press(ENTER)
        .press("0g1g")
        .sees("e edit request")
        .press("e")
        .sees("editing messages.0.content");
    pty.retype(RULE)
        .press(KEEP)
        .sees("Space sends the request to openai/test")
        .sees("without the app")
        .sees("Pass on every rule");
    assert_eq!(sandbox.server.requests().len(), 3);
    pty.press(" ").sees("PAUSED").sees("edited request").press("c").sees("FINISHED").sees("Buy limes");
    pty.press("C").sees("Original against edited").press("2").press(ENTER).sees("no context-lost").sees("2/2");
    pty.sees("Finished without the app").press(ESC).no_longer_sees("no context-lost");
    pty.press("0GB")
        .sees("RECORDED")
        .press("0G[R")
        .sees("Ask h3 again, without the app")
        .press(ENTER)
        .sees("b3 re-run of h3");
    pty.sees("FINISHED").press("q").exits();
    assert_eq!(sandbox.show("s.jsonl --branch b2")["output"]["text"], "Buy limes, and no peanuts.");
}

#[test]
fn once_the_app_has_ended_the_same_workbench_goes_on_without_it() {
    let sandbox = upstream([saying(BRIEF), saying(MENU), saying(SAFE_MENU)]);
    let mut pty = sandbox.open("proxy --session s.jsonl -- sh -c 'until [ -e done ]; do sleep 0.02; done'");
    pty.sees("WAITING").press("c").sees("It runs on");
    for (system, prompt) in AGENTS.iter().zip(prompts(BRIEF, MENU)).take(2) {
        sandbox.client().chat(&request(system, &[message("user", &prompt)], &[]));
    }
    sandbox.write("done", "");
    pty.sees("The app has ended").press("0g3e").retype(KEPT).sees("on a new branch").press(KEEP);
    pty.sees("carries it on, without the app").press(" ").sees("Finished without the app").press("q").exits();
    assert_eq!(sandbox.asked()[2], prompts(KEPT, "")[1]);
}

/// The planner and the chef, for each of these days in turn.
fn dinners(days: [&str; 2]) -> Sandbox {
    let play = Play::new();
    for day in days {
        let [wish, brief, menu] =
            [WISH, BRIEF, MENU].map(|text| format!("{day} only: {}", text.replace("Friday", day)));
        play.ask(AGENTS[0], &wish, &brief);
        play.ask(AGENTS[1], &prompts(&brief, "")[1], &menu);
    }
    play.end()
}

#[test]
fn of_several_conversations_the_changed_one_is_meant() {
    let sandbox = dinners(["Monday", "Sunday"]);
    sandbox.reply(&["Soup."]);
    let note = "Leave out the peanuts, since one guest may not eat them, and keep every course simple and cheap.";
    sandbox.run(&format!("fork s.jsonl h2 --retry --note '{note}'")).exits(0);
    assert_eq!(sandbox.run("resume s.jsonl").exits(0).out.trim(), "Soup.");
    sandbox.run(r#"save s.jsonl f.json --expect "chef='satay' in payload.text""#).exits(2);
    sandbox.run(r#"save s.jsonl f.json --expect "chef='Soup' in payload.text""#).exits(0).reports("--conversation 1");

    let unfixed = |client: &Client| {
        let [wish, brief] = [WISH, BRIEF].map(|text| format!("Monday only: {}", text.replace("Friday", "Monday")));
        client.chat(&request(AGENTS[0], &[message("user", &wish)], &[]));
        client.chat(&request(AGENTS[1], &[message("user", &prompts(&brief, "")[1])], &[]));
    };
    test_with(&sandbox, "", 0, unfixed).exits(1).prints("h5 chef: the request changed").prints("Leave out the peanuts");
}

#[test]
fn a_diff_pairs_conversations_by_how_they_open() {
    let sandbox = dinners(["Monday", "Sunday"]);
    sandbox.write("other.jsonl", dinners(["Sunday", "Monday"]).read("s.jsonl"));
    sandbox.run("diff s.jsonl other.jsonl --exit-code").exits(0);
    sandbox.write("third.jsonl", dinners(["Sunday", "Tuesday"]).read("s.jsonl"));
    let diff = sandbox.run("diff s.jsonl third.jsonl --exit-code").exits(1).prints("[-Monday-]{+Tuesday+}");
    assert!(!diff.out.contains("Sunday"), "{}", diff.out);
}
