//! Where a payload goes, and why.

use serde_json::json;

use crate::support::keys::*;
use crate::support::*;

/// `a` answers with any object and takes this route. The others repeat what they are sent.
fn routed(next: &str, replies: &[&str]) -> Sandbox {
    let sandbox = Sandbox::with(&format!(
        "agents.a = {{ prompt = 'Go', contract = 'any', next = {next} }}\nagents.b = {{}}\nagents.c = {{}}\ncontracts.any = {{}}"
    ));
    sandbox.reply(replies);
    sandbox
}

const CASES: &str = "[{ when = 'payload.n > 5', to = 'b' }, { when = 'payload.n < 0', to = 'end' }, { to = 'c' }]";
const CHOSEN: &str = "{ by = 'payload.to', among = ['b', 'human', 'end'] }";

#[test]
fn the_first_case_that_holds_is_taken_and_the_checklist_says_why() {
    for (reply, who, why) in [
        (r#"{"n": 9}"#, "a b", "pass: `payload.n > 5` is true (n is 9)"),
        (r#"{"n": -1}"#, "a", "pass: `payload.n < 0` is true (n is -1)"),
        (r#"{"n": 2}"#, "a c", "pass: `payload.n > 5` is false (n is 2); `payload.n < 0` is false (n is 2)"),
    ] {
        let report = routed(CASES, &[reply]).report("", 0);
        assert_eq!((agents(&report), check(of(&report, "a"), "route")), (who.into(), why.into()));
    }
}

#[test]
fn an_edit_is_routed_anew() {
    let sandbox = routed(CASES, &[r#"{"n": 9}"#]);
    sandbox.report("", 0);
    sandbox.write("low.json", r#"{"n": 2}"#);
    sandbox.run("fork s.jsonl h1 --payload low.json").exits(0).prints("a→c");
    assert_eq!(agents(&sandbox.run("resume s.jsonl --json").exits(0).json()), "a a c");
}

#[test]
fn a_payload_with_no_route_is_rejected_retried_and_cannot_be_forced() {
    for (next, reply, why) in [
        (CHOSEN, r#"{"to": "c"}"#, "`payload.to` is \"c\", which is no receiver; choose from b, human, end"),
        (CHOSEN, "{}", "to is missing"),
        ("[{ when = 'payload.ok', to = 'b' }]", r#"{"ok": false}"#, "no case matches: ok is false"),
        (
            "{ each = 'payload.all', to = 'b' }",
            r#"{"all": []}"#,
            "`payload.all` is empty, so nobody would get the work",
        ),
        ("{ each = 'payload.all', to = 'b' }", r#"{"all": "xy"}"#, "`payload.all` is a string, not a list"),
        ("{ each = 'range(1001)', to = 'b' }", "{}", "it has more than the limit of 1000 receivers"),
        (
            "{ each = 'range(999)', to = { each = 'range(999)', to = { abort = 'x' } } }",
            "{}",
            "it has more than the limit of 1000 receivers",
        ),
        ("'sender'", "{}", "no agent sent this work, so it cannot go back"),
    ] {
        let sandbox = routed(next, &[reply, reply]);
        let report = sandbox.report("", 3);
        assert_eq!((agents(&report), check(of(&report, "a"), "route")), ("a a".into(), format!("fail: {why}")));
        assert!(sandbox.asked()[1].contains(why));
        sandbox.run("review approve s.jsonl h2 --force").exits(2).reports("cannot be forced");
    }
}

#[test]
fn a_route_to_a_person_holds_it_also_while_stepping() {
    let sandbox = routed(CHOSEN, &[r#"{"to": "human"}"#, r#"{"to": "human"}"#]);
    assert_eq!(sandbox.report("", 3)["status"], "needs_review");
    sandbox.run("review approve s.jsonl h1").exits(0);
    assert_eq!(sandbox.show("s.jsonl")["output"], json!({"to": "human"}));

    let mut pty = sandbox.open("step p.toml");
    pty.sees("READY").press(" ").sees("REVIEW h1").press(" ").sees("held for review");
    pty.press("e").retype(r#"{"to": "b"}"#).press(KEEP).sees("PASSED h2").sees("forwards it to b").press("q").exits();
}

#[test]
fn a_person_answers_a_question_and_the_answer_goes_on() {
    let asking = || routed("{ to = 'human', then = 'b' }", &[r#"{"question": "Which month?"}"#]);
    let sandbox = asking();
    sandbox
        .run("run p.toml --session s.jsonl")
        .exits(3)
        .reports("h2 asks: Which month?")
        .reports("baton review answer");
    sandbox.run("review list").prints("question: Which month?");
    sandbox.run("review answer s.jsonl h1 March").exits(2).reports("no open question");
    sandbox.run("review answer s.jsonl h2 March").exits(0);
    sandbox.run("resume s.jsonl").exits(0).prints("\"text\": \"March\"");
    sandbox.replays("s.jsonl");
    sandbox.change("p.toml", "then = 'b'", "then = 'b', ask = 'Delete it all?'");
    sandbox.run("test replayed.json").exits(1).prints("+ Delete it all?").prints("the answer is unused");

    let sandbox = asking();
    let mut pty = sandbox.open("step p.toml");
    pty.sees("READY")
        .press("c")
        .sees("QUESTION h2")
        .sees("a answer")
        .press("aMay\r")
        .sees("READY")
        .press("c")
        .sees("FINISHED")
        .press("q")
        .exits();
    assert!(sandbox.asked()[1].contains("May"));

    let sandbox = asking();
    sandbox.report("", 3);
    sandbox.open("review").sees("Which month?").press("aJune\r").sees("Waiting · 0").press("q").exits();
    sandbox.run("resume s.jsonl").exits(0).prints("June");
}

#[test]
fn sender_goes_back_to_whoever_sent_the_work() {
    let sandbox = Sandbox::with(
        "start = ['x', 'y']
        agents.x = { emit = '{\"by\": \"x\", \"turn\": visits.x}', next = [{ when = 'received', to = 'end' }, { to = 'helper' }] }
        agents.y = { emit = '{\"by\": \"y\", \"turn\": visits.y}', next = [{ when = 'received', to = 'end' }, { to = 'helper' }] }
        agents.helper = { prompt = 'For {{ received.by }}', next = 'sender' }",
    );
    let report = sandbox.report("", 0);
    let helped = report["handoffs"].as_array().unwrap().iter().filter(|it| it["from"] == "helper");
    assert!(
        helped.clone().count() == 2
            && helped.into_iter().all(|it| it["raw"] == format!("For {}", it["to"][0].as_str().unwrap()))
    );
    assert_eq!(report["output"], json!({"by": "y", "turn": 2}));
}

const GUARDED: &str =
    "agents.a = { prompt = 'Go', contract = 'c', on_fail = 'boss', timeout = 0.2, writes = { k = 'payload.n' } }
    agents.boss = { reads = ['k'], emit = '{\"got\": received, \"k\": memory.k | default(none)}' }
    contracts.c.checks = [{ name = 'big', test = 'payload.n > 5' }]";

#[test]
fn after_the_retries_on_fail_gets_a_report_and_never_the_payload_or_its_writes() {
    let sandbox = Sandbox::with(GUARDED);
    sandbox.reply(&[r#"{"n": 1}"#, r#"{"n": 2}"#]);
    let report = sandbox.report("", 0);
    assert_eq!(story(&report), ["h1 a call fail retried", "h2 a retry fail rerouted", "h3 boss call pass forwarded"]);
    let detail = "`payload.n > 5` is false (n is 2)";
    let got = json!({
        "error": format!("big: {detail}"), "raw": "{\"n\": 2}", "checks": [{"name": "big", "result": "fail", "detail": detail}],
        "from": "a", "timed_out": false, "received": null,
    });
    assert_eq!(report["output"], json!({"got": got, "k": null}));
}

#[test]
fn a_timeout_goes_to_on_fail_with_no_retry() {
    let sandbox = Sandbox::with(GUARDED);
    sandbox.server.queue(Reply::stalling("{\"n\""));
    let report = sandbox.report("", 0);
    assert_eq!(agents(&report), "a boss");
    assert_eq!(
        (&report["output"]["got"]["timed_out"], &report["output"]["got"]["error"]),
        (&json!(true), &json!("timed out after 0.2 s"))
    );
}

#[test]
fn what_a_receiver_accepts_is_checked_on_the_sender() {
    let sandbox = routed(
        "{ each = 'payload.all', to = 'b' }",
        &[r#"{"all": [{"task": "x"}, {}]}"#, r#"{"all": [{"task": "x"}]}"#],
    );
    sandbox.change("p.toml", "agents.b = {}", "agents.b.accepts = 'task'\ncontracts.task.schema.required = ['task']");
    let report = sandbox.report("", 0);
    assert_eq!(check(&report["handoffs"][0], "accepted"), "fail: b needs item 2 to meet task: schema: task is missing");
    assert_eq!((agents(&report), check(of(&report, "a"), "accepted")), ("a a b".into(), "pass: by b".into()));
}

#[test]
fn baton_fills_in_its_fields_whatever_a_model_or_a_person_wrote() {
    let sandbox = routed("'b', fill = { id = 'handoff.id' }", &[r#"{"n": 1, "id": "forged"}"#]);
    assert_eq!(of(&sandbox.report("", 0), "a")["payload"].to_string(), r#"{"id":"h1","n":1}"#);
    sandbox.write("edit.json", r#"{"id": "mine", "n": 2}"#);
    assert_eq!(
        of(&sandbox.run("fork s.jsonl h1 --payload edit.json --json").json(), "a")["payload"],
        json!({"id": "h3", "n": 2})
    );
}

#[test]
fn from_starts_at_the_named_receiver_whatever_the_route_says() {
    assert_eq!(agents(&routed(CASES, &[]).report("--from b --payload hand.json", 0)), "a b");
}

#[test]
fn a_mistake_in_a_route_is_named() {
    for (next, why) in [
        ("['b', 'd']", "unknown agent `d`"),
        ("[]", "leads nowhere"),
        ("[{ to = 'b' }, { when = 'payload.x', to = 'c' }]", "never reached"),
        ("[{ when = 'paylod.x', to = 'c' }]", "Did you mean `payload`?"),
        ("{ by = 'payload.to' }", "needs `among`"),
        ("{ each = 'payload.all' }", "needs `to`"),
        ("{ to = 'b', then = 'c' }", "only a question"),
        ("{ to = { by = 'item.to', among = ['b'] } }", "unknown variable `item`"),
        ("{ too = 'b' }", "Did you mean `to`?"),
        ("'b', on_fail = 'end'", "unknown agent `end`"),
        ("'b', emit = '1'", "calls no model"),
        ("3", "must be an agent's name"),
    ] {
        routed(next, &[]).run("check p.toml").exits(2).reports("p.toml:2:").reports(why);
    }
}

#[test]
fn check_warns_of_what_is_valid_and_unwise() {
    let fields: String = (0..30).map(|n| format!("contracts.big.schema.properties.f{n} = {{}}\n")).collect();
    let pipeline = format!(
        "agents.a.next = 'b'\nagents.b = {{ contract = 'big', next = 'a', reads = ['k'] }}\nagents.c = {{}}\n{fields}"
    );
    let ran = Sandbox::with(&pipeline)
        .run("check p.toml")
        .exits(0)
        .reports("p.toml:2: the cycle a → b → a has no exit or decider");
    let ran = ran
        .reports("p.toml:4: c is unreachable")
        .reports("a→b has no contract")
        .reports("big has 30 fields")
        .reports("`k`, which is never written");
    assert_eq!(ran.err.lines().count(), 5);
}

#[test]
fn every_review_of_a_handoff_is_shown_and_an_abort_needs_none() {
    let next = "{ each = 'payload.all', to = [{ when = 'item < 0', abort = 'bad' }, { to = 'b', review = 'Delete {{ item }}?' }] }";
    assert_eq!(of(&routed(next, &[r#"{"all": [2, 3]}"#]).report("", 3), "a")["note"], "Delete 2?; Delete 3?");
    assert_eq!(routed(next, &[r#"{"all": [2, -1]}"#]).report("", 1)["error"], "aborted at h1: bad");
}
