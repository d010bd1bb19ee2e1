//! `trace` and `t`, and the check that keeps a field from being dropped.

use serde_json::Value;

use crate::support::keys::*;
use crate::support::*;

const RELAY: &str = r#"model = "openai/test"
input.request = "Dinner for 12 with no peanuts, on a budget of 400"
agents.intake = { prompt = "{{ input.request }}", contract = "any", next = "planner" }
agents.planner = { prompt = "{{ received.rule }}; {{ received.budget }}", contract = "plan", next = "cook" }
agents.cook = {}
contracts.any = {}
contracts.plan = { checks = [] }
"#;
const INTAKE: &str = r#"{"rule": "No peanuts", "budget": 400, "guests": 12}"#;

fn relay(plan: &str) -> Sandbox {
    let sandbox = Sandbox::new(&[INTAKE, plan, "Soup."]);
    sandbox.write("p.toml", RELAY);
    sandbox
}

/// Each hop as `id fate by`.
fn hops(sandbox: &Sandbox, text: &str) -> Vec<String> {
    let report = sandbox.run(&format!("trace s.jsonl '{text}' --json")).exits(0).json();
    let words = |hop: &Value| ["id", "fate", "by"].map(|key| hop[key].as_str().unwrap()).join(" ");
    report["hops"].as_array().unwrap().iter().map(words).collect()
}

#[test]
fn the_hop_and_the_culprit_are_named() {
    let sandbox = relay(r#"Mind: no peanuts! {"dish": "soup", "budget": 4000}"#);
    sandbox.run("run p.toml --session s.jsonl").exits(0);
    assert_eq!(hops(&sandbox, "dinner"), ["h1 dropped model"]);
    assert_eq!(hops(&sandbox, "12"), ["h2 dropped template"]);
    assert_eq!(hops(&sandbox, "no peanuts"), ["h2 dropped parsing"]);
    assert_eq!(hops(&sandbox, "400"), ["h2 changed model", "h3 dropped model"]);
    assert_eq!(hops(&sandbox, "soup"), ["h2 added model"]);
    let expected = "\
\"400\"
Changed at h2 by the model, in the output of planner. It reads \"4000\".
Dropped at h3 by the model: cook was told it, and did not pass it on.

            prompt     output     payload
input                             ✓ yes, in request
h1 intake   ✓ yes      ✓ yes      ✓ yes, in budget
h2 planner  ✓ yes      ~ changed  ~ changed, in budget
h3 cook     ~ changed  ✗ no       ✗ no
";
    assert_eq!(sandbox.run("trace s.jsonl 400").out, expected);
    sandbox.run("trace s.jsonl soup").prints("It reaches the last payload, h3.");
    sandbox.run("trace s.jsonl lobster").exits(0).prints("It is in no input");
    sandbox.run("trace s.jsonl ' '").exits(2).reports("nothing to trace");
}

#[test]
fn a_hand_edit_is_a_hop_and_what_it_replaced_is_none() {
    let sandbox = relay(r#"{"rule": "no peanuts"}"#);
    sandbox.run("run p.toml --session s.jsonl").exits(0);
    sandbox.write("plan.json", r#"{"rule": "few peanuts"}"#);
    sandbox.run("fork s.jsonl h2 --payload plan.json").exits(0);
    assert_eq!(hops(&sandbox, "no peanuts"), ["h4 changed edit"]);
    sandbox.run("trace s.jsonl 'no peanuts'").prints("h2 planner (replaced)");
    sandbox.run("trace s.jsonl 'no peanuts' --branch b1").prints("Dropped at h3");
}

#[test]
fn t_traces_a_field_or_typed_text() {
    let sandbox = relay(r#"{"dish": "soup"}"#);
    sandbox.run("run p.toml --session s.jsonl").exits(0);
    let mut pty = sandbox.open("open s.jsonl");
    pty.sees("t trace").press("gt").sees("▶ rule: No peanuts").press(ENTER).sees("Dropped at h2 by the model");
    pty.press("qtgues")
        .no_longer_sees("┃   budget: 400")
        .press(TAB)
        .press(ENTER)
        .sees("the prompt of planner leaves it out");
    pty.press("qtdinner\r").sees("Dropped at h1").press("qq").exits();
}

#[test]
fn a_contract_can_demand_that_a_field_is_carried_over_unchanged() {
    for (check, plan, objection) in [
        ("field = 'budget'", r#"{"budget": 400.0}"#, None),
        ("field = 'budget'", r#"{"budget": "400"}"#, Some("budget was 400 and is now \"400\"")),
        (
            "field = 'budget'",
            r#"{"budget": 400.00000000000000000001}"#,
            Some("budget was 400 and is now 400.00000000000000000001"),
        ),
        ("field = 'rule'", r#"{"rule": "no peanuts"}"#, Some("rule was \"No peanuts\" and is now \"no peanuts\"")),
        ("field = 'rule'", "{}", Some("rule was \"No peanuts\" and is now missing")),
        ("field = 'note'", "{}", None),
        ("field = 'note'", r#"{"note": null}"#, Some("note was not given and is now null")),
        ("field = 'a.b', from = 'received.guests'", r#"{"a": {"b": 12}}"#, None),
    ] {
        let sandbox = relay(plan);
        sandbox.change("p.toml", "checks = []", &format!("checks = [{{ use = 'unchanged', {check} }}]"));
        let report = sandbox.run("run p.toml --break from:planner --json").exits(3).json();
        let check = &report["handoffs"][1]["checks"][2];
        assert_eq!((check["result"] == "fail", check["detail"].as_str()), (objection.is_some(), objection), "{plan}");
    }
}

#[test]
fn a_field_that_the_sender_cannot_have_is_a_mistake() {
    let sandbox = Sandbox::new(&[]);
    sandbox.change(
        "p.toml",
        "[contracts.notes]",
        "contract = 'c'\n[contracts.c]\nchecks = [{ use = 'unchanged', field = 'fact' }]\n[contracts.notes]",
    );
    sandbox.run("check p.toml").exits(2).reports("contract `notes` has no field `fact`");
}

#[test]
fn a_schema_that_lists_a_value_does_not_tell_it_and_a_field_is_not_mistaken_for_another() {
    let first = r#"{"ok": true, "urgent": true, "rule": "x", "budget": 19.90, "size": "major"}"#;
    let sandbox = Sandbox::new(&[first, r#"{"ok": true, "urgent": false, "budget": 19.9, "size": "minor"}"#]);
    sandbox.write("p.toml", RELAY.replace("checks = []", "schema.properties.size.enum = ['minor', 'major']"));
    sandbox.change("p.toml", "; {{", " {{ received.urgent }} {{");
    sandbox.run("run p.toml --session s.jsonl --break cook").exits(3);
    assert_eq!(hops(&sandbox, "major"), ["h1 added model", "h2 dropped template"]);
    assert_eq!(hops(&sandbox, "19.90"), ["h1 added model"]);
    sandbox
        .run("trace s.jsonl urgent --field")
        .prints("Changed at h2 by the model, in the output of planner. It reads \"false\".");
    sandbox.run("trace s.jsonl urgnet --field").exits(2).reports("`urgnet`");
}

#[test]
fn a_drop_on_one_arm_is_no_loss_where_another_arm_has_the_value() {
    let pipeline = r#"model = "openai/test"
limits.parallel = 1
start = ["costs", "menu"]
input.request = "Dinner on a budget of 400"
agents.costs = { prompt = "{{ input.request }}", next = "writer" }
agents.menu = { prompt = "{{ input.request }}", next = "writer" }
agents.writer = { join = true }
"#;
    for (answer, expected) in [("Soup, for 400.", &[][..]), ("Soup.", &["h3 dropped model"])] {
        let sandbox = Sandbox::new(&["It fits in 400.", "Soup.", answer]);
        sandbox.write("p.toml", pipeline);
        sandbox.run("run p.toml --session s.jsonl").exits(0);
        assert_eq!(hops(&sandbox, "400"), expected);
    }
}

#[test]
fn a_word_that_a_later_model_thinks_of_by_itself_was_still_dropped() {
    let sandbox = Sandbox::new(&[INTAKE, r#"{"dish": "soup"}"#, "Soup for dinner."]);
    sandbox.write("p.toml", RELAY);
    sandbox.run("run p.toml --session s.jsonl").exits(0);
    assert_eq!(hops(&sandbox, "dinner"), ["h1 dropped model", "h3 added model"]);
}
