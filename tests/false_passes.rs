//! Payloads that look as if they meet a check or a condition, and do not.

use serde_json::json;

use crate::support::*;

/// `a` replies with `payload`, once. `keys` are more of its keys, and `checks` those of its contract.
fn replying(payload: &str, top: &str, keys: &str, checks: &str) -> Sandbox {
    let sandbox = Sandbox::with(&format!(
        "{top}\n[agents.a]\ncontract = 'c'\nretries = 0\n{keys}\n[agents.b]\n[contracts.c]\nchecks = [{checks}]"
    ));
    sandbox.reply(&[payload]);
    sandbox
}

#[test]
fn json_in_a_refusal_is_rejected_and_the_retry_is_told_why() {
    let sandbox =
        Sandbox::new(&[&format!("I cannot. Usually I would answer {GOOD} but the tests fail."), GOOD, "text"]);
    let report = sandbox.report("", 0);
    assert_eq!(story(&report)[..2], ["h1 scout call fail retried", "h2 scout retry pass forwarded"]);
    assert!(report["handoffs"][0]["payload"].is_null() && sandbox.asked()[1].contains("only mentioned in a sentence"));
}

#[test]
fn a_value_of_the_wrong_type_fails_a_check_a_route_a_write_and_done() {
    for (condition, wrong, right, why) in [
        ("payload.x < 3", "null", "2", "null and the number 3 cannot be ordered"),
        ("payload.x > 5", r#""1""#, "6", "the text \"1\" and the number 5 cannot be ordered"),
        ("payload.x", r#""No""#, r#""No doubt""#, "Compare it, as in `== 'No'`"),
    ] {
        for (name, top, keys, checks) in [
            ("own", "".into(), "next = 'b'".into(), format!("{{ name = 'own', test = '{condition}' }}")),
            ("route", "".into(), format!("next = [{{ when = '{condition}', to = 'b' }}, {{ to = 'end' }}]"), "".into()),
            ("memory", "".into(), format!("writes.k = {{ value = '1', when = '{condition}' }}"), "".into()),
            ("route", format!("limits.done = '{condition}'"), "next = 'b'".into(), "".into()),
        ] {
            let handoff = |x: &str, code| {
                replying(&format!(r#"{{"x": {x}}}"#), &top, &keys, &checks).report("", code)["handoffs"][0].take()
            };
            let said = check(&handoff(wrong, 3), name);
            assert!(said.starts_with("fail: ") && said.contains(why) && said.contains(condition), "{said}");
            assert!(check(&handoff(right, 0), name).starts_with("pass: "));
        }
    }
}

#[test]
fn it_pauses_a_breakpoint_even_beside_a_field_that_is_missing() {
    let sandbox = replying(r#"{"risk": null}"#, "", "next = 'b'", "");
    let report = sandbox.run("run p.toml --json --break 'payload.risk > 3 or payload.other'").exits(3).json();
    assert_eq!(report["breakpoint"]["error"], "null and the number 3 cannot be ordered");
}

#[test]
fn at_a_join_a_field_is_held_to_every_input_that_has_it() {
    let pipeline = |other: &str, check: &str| {
        format!(
            "start = ['one', 'two', 'three']\nagents.one = {{ emit = \"{{'note': 1}}\", next = 'last' }}\n\
             agents.two = {{ emit = \"{{'rule': 'no peanuts'}}\", next = 'last' }}\n\
             agents.three = {{ emit = \"{{'rule': '{other}'}}\", next = 'last' }}\n\
             agents.last = {{ join = true, contract = 'c', retries = 0 }}\n\
             contracts.c.checks = [{{ name = 'kept', field = 'rule', {check} }}]"
        )
    };
    let (unchanged, carried) = ("use = 'unchanged'", "use = 'carried', from = 'received.rule'");
    for (other, keys, payload, said) in [
        ("no peanuts", unchanged, json!({}), r#"fail: rule was "no peanuts" and is now missing"#),
        ("no peanuts", "use = 'unchanged', from = 'received.rule'", json!({}), "fail: rule was"),
        ("no eggs", unchanged, json!({"rule": "no peanuts"}), r#"fail: rule was "no eggs" and is now "no peanuts""#),
        ("no peanuts", unchanged, json!({"rule": "no peanuts"}), "pass: "),
        ("no eggs", carried, json!({"rule": "no peanuts"}), r#"fail: rule dropped "no eggs""#),
        ("no eggs", carried, json!({"rule": "no peanuts or eggs"}), "pass: "),
    ] {
        let sandbox = Sandbox::with(&pipeline(other, keys));
        sandbox.reply(&[&payload.to_string()]);
        let kept = check(of(&sandbox.report("", if said == "pass: " { 0 } else { 3 }), "last"), "kept");
        assert!(kept.starts_with(said), "{kept}");
    }
}
