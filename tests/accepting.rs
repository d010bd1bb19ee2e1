//! A fixture is red exactly when behaviour changed, and accepting a change loses no work of a person's.

use serde_json::json;

use crate::fixtures::saved;
use crate::support::*;

const FIXTURE: &str = "sessions/f.json";

#[test]
fn a_hand_edit_and_an_expectation_live_through_a_week_of_changes() {
    let sandbox = saved();
    sandbox.run(r#"save s.jsonl sessions/f.json --force --expect "scout='by hand' in payload.facts""#).exits(0);
    let is_mended_offline = |what: &str, flags: &str, caveats: &str| {
        let asked = sandbox.asked().len();
        sandbox.run(&format!("test {flags}")).exits(1).prints(what);
        sandbox.run(&format!("test --update {flags}")).exits(0);
        sandbox.run("test").exits(0).prints(&format!("PASS (1 hand edit, {caveats}1 expectation)"));
        assert_eq!(sandbox.asked().len(), asked);
    };
    sandbox.change("p.toml", "Write this up:", "Write it down:");
    is_mended_offline("h4 scribe: the prompt changed", "", "1 stale reply, ");
    sandbox.reply(&["Written down."]);
    sandbox.run("test --record").exits(0).prints("1 reply recorded");

    sandbox.change("p.toml", "\"scout\"", "\"finder\"");
    sandbox.change("p.toml", "agents.scout", "agents.finder");
    is_mended_offline("h1 scout: the agent is now finder", "", "");

    sandbox.change("p.toml", "next = \"scribe\"", "next = 'relay'\n[agents.relay]\nemit = 'received'\nnext = 'scribe'");
    is_mended_offline("relay: this step is new", "", "");

    sandbox.write("flows/notes.toml", sandbox.read("p.toml"));
    std::fs::remove_file(sandbox.path("p.toml")).unwrap();
    sandbox.run("test").exits(2).reports("--pipeline");
    sandbox.run("test --pipeline flows/notes.toml").exits(0);
    sandbox.run("test --pipeline flows/notes.toml --update").exits(0).prints("updated");
    sandbox.run("test").exits(0);

    let stored = sandbox.read(FIXTURE);
    sandbox.change("flows/notes.toml", "required = [\"facts\"]", "required = [\"facts\", \"n\"]");
    sandbox.run("test --update").exits(1).prints("the check `schema` went from pass to fail");
    assert_eq!(sandbox.read(FIXTURE), stored);
    sandbox.reply(&[r#"{"facts": ["sun", "wind"], "n": 7}"#]);
    sandbox.run("test --record").exits(0).prints("the hand edit of h2 finder was applied again");

    sandbox.reply(&[r#"{"n": 8, "facts": ["salt"]}"#, r#"{"n": 9, "facts": ["salt"]}"#, "By a new model."]);
    sandbox.run("test --record --live all --model ollama/new").exits(0).prints("3 replies recorded");
    sandbox.run("test").exits(0).prints("PASS (1 hand edit, 1 expectation)");
    let report = sandbox.show(FIXTURE);
    assert_eq!(of(&report, "finder")["payload"], json!({"n": 9, "facts": ["moon", "by hand"]}));
    assert_eq!(
        (&of(&report, "finder")["decision"], &report["output"]["text"]),
        (&json!("approved"), &json!("By a new model."))
    );
}

#[test]
fn what_would_be_lost_is_named_and_only_force_accepts_it() {
    for (from, to, lost) in [
        (">= 2", ">= 3", "the approval of h3"),
        (">= 2", ">= 3", "the run from h4 scribe on, since it now ends at scout (needs review)"),
        (
            "next = \"scribe\"",
            "next = [{ when = 'step > 5', to = 'scribe' }, { to = 'end' }]",
            "the run from h4 scribe on",
        ),
    ] {
        let sandbox = saved();
        let stored = sandbox.read(FIXTURE);
        sandbox.change("p.toml", from, to);
        sandbox.run("test --update").exits(1).prints(&format!("would lose {lost}")).prints("--force");
        assert_eq!(sandbox.read(FIXTURE), stored);
        sandbox
            .run("test --update --force")
            .exits(0)
            .prints(&format!("! lost {lost}"))
            .prints("1 unused handoff deleted");
        sandbox.run("test").exits(0);
    }
}

#[test]
fn an_edit_that_no_longer_fits_stops_the_recording() {
    let sandbox = saved();
    let stored = sandbox.read(FIXTURE);
    sandbox.change("p.toml", ">= 2", ">= 3");
    sandbox.reply(&[r#"{"facts": ["a", "b", "c"]}"#, "Fresh."]);
    let ran = sandbox.run("test --record").exits(1).prints("no longer fits: with it, the check `enough facts` fails");
    ran.prints("would lose the hand edit of h2");
    assert_eq!(sandbox.read(FIXTURE), stored);
}

#[test]
fn arms_that_are_swapped_or_added_keep_their_own_replies() {
    let arms = "[agents.a]\nprompt = 'Plan.'\nnext = ['b', 'c']\n[agents.b]\nprompt = 'B'\n[agents.c]\nprompt = 'C'";
    let sandbox = Sandbox::with(arms);
    sandbox.report("", 0);
    sandbox.change("p.toml", "['b', 'c']", "['c', 'b']");
    assert!(!sandbox.run("test replayed.json --update").exits(0).out.contains("stale"));
    assert_eq!((agents(&sandbox.show("replayed.json")), sandbox.asked().len()), ("a c b".into(), 3));

    sandbox.change("p.toml", "['c', 'b']", "['d', 'c', 'b']\n[agents.d]\nprompt = 'D'");
    sandbox.run("test replayed.json --record").exits(0).prints("1 reply recorded");
}

#[test]
fn a_fixture_that_was_saved_while_paused_survives_a_rename_of_the_next_agent() {
    let sandbox = Sandbox::new(&[THIN, THIN]);
    sandbox.run("run p.toml --session s.jsonl").exits(3);
    sandbox.run("review approve s.jsonl h2 --payload hand.json").exits(0);
    sandbox.run("save s.jsonl f.json").exits(0);
    sandbox.change("p.toml", "scribe", "writer");
    sandbox.run("test f.json --update").exits(0).prints("the run does not finish");
}

#[test]
fn an_expectation_follows_its_handoff_into_a_new_run_with_other_ids_and_names() {
    let sandbox = saved();
    sandbox.run("save s.jsonl sessions/f.json --force --expect 'scribe=payload.text | length > 3'").exits(0);
    sandbox.change("p.toml", "scribe", "writer");
    sandbox.reply(&[GOOD, "Again."]);
    sandbox.run("run p.toml --session new.jsonl").exits(0);
    sandbox.run("save new.jsonl sessions/f.json --force").exits(0);
    let fixture: serde_json::Value = serde_json::from_str(&sandbox.read(FIXTURE)).unwrap();
    assert_eq!(fixture["handoffs"][1]["expect"], json!(["payload.text | length > 3"]));
    sandbox.run("save new.jsonl g.json --expect scribe=true").exits(2).reports("h2 writer");
}

#[test]
fn a_run_whose_server_was_down_is_saved_only_by_force() {
    let sandbox = Sandbox::new(&[GOOD]);
    sandbox.server.answer_with(|_| Reply::error(503, json!({"message": "down"})).with("retry-after", "0"));
    sandbox.run("run p.toml --session s.jsonl").exits(1);
    sandbox.run("save s.jsonl f.json").exits(1).reports("HTTP 503").reports("--force");
    assert!(!sandbox.path("f.json").exists());
    sandbox.run("save s.jsonl f.json --force").exits(0);
}

#[test]
fn a_session_goes_on_with_a_pipeline_that_has_moved() {
    let sandbox = Sandbox::new(&[THIN, THIN, "Done."]);
    sandbox.run("run p.toml --session s.jsonl").exits(3);
    sandbox.run("review approve s.jsonl h2 --payload hand.json").exits(0);
    std::fs::rename(sandbox.path("p.toml"), sandbox.path("moved.toml")).unwrap();
    sandbox.run("resume s.jsonl --reload").exits(2).reports("--pipeline");
    sandbox.run("resume s.jsonl --pipeline moved.toml").exits(0);
    sandbox.replays("s.jsonl");
}

fn with_an_approved_write() -> Sandbox {
    let sandbox =
        Sandbox::with_tools("[agents.a]\nprompt = 'Go.'\ntools = ['box/read', { name = 'box/write', approve = true }]");
    sandbox.calls(&[("read", "{}"), ("write", r#"{"n": 1}"#)]);
    sandbox.run("run p.toml --session s.jsonl").exits(3);
    sandbox.run("review approve s.jsonl c3").exits(0);
    sandbox.run("resume s.jsonl").exits(0);
    sandbox.replays("s.jsonl");
    sandbox
}

#[test]
fn other_tools_and_a_lost_approval_are_changes_also_to_a_fixture_of_version_1() {
    let sandbox = with_an_approved_write();
    let (pipeline, mut old) =
        (sandbox.read("p.toml"), serde_json::from_str::<serde_json::Value>(&sandbox.read("replayed.json")).unwrap());
    (old["version"], _) = (1.into(), old.as_object_mut().unwrap().remove("tools"));
    sandbox.write("old.json", old.to_string());
    sandbox.run("test old.json").exits(0);
    for (from, to, then) in [
        (", approve = true", "", "does not ask for that"),
        ("'box/read',", "'box/read', 'box/die',", "the tools changed"),
    ] {
        sandbox.write("p.toml", pipeline.replace(from, to));
        sandbox.run("test replayed.json").exits(1).prints("h1 a: the tools changed");
        sandbox.run("test old.json").exits(1).prints(then);
    }
}

#[test]
fn tools_are_called_again_only_when_asked_and_never_one_that_a_person_decided() {
    let sandbox = with_an_approved_write();
    sandbox.change("p.toml", "agents.a]", "agents.clerk]");
    sandbox.run("test replayed.json --record").exits(0).prints("(updated)");
    assert_eq!(sandbox.ran().len(), 2);
    sandbox.run("test replayed.json --record --run-tools").exits(0);
    assert_eq!(sandbox.ran()[2..], sandbox.ran()[..1]);
    sandbox.run("test replayed.json --record --live clark").exits(2).reports("Did you mean `clerk`?");
}

#[cfg(unix)]
#[test]
fn saving_a_run_that_was_opened_from_a_fixture_proposes_its_path() {
    let sandbox = saved();
    sandbox.open("open sessions/f.json").sees("FINISHED").press("w\r").sees("sessions/f.json already exists");
}

#[test]
fn an_edit_is_not_forgotten_once_the_model_has_agreed_with_it() {
    let sandbox = saved();
    for reply in [BY_HAND, GOOD] {
        sandbox.reply(&[reply]);
        sandbox.run("test --record --live scout").exits(0).prints("applied again, to `facts`");
        assert_eq!(of(&sandbox.show(FIXTURE), "scout")["payload"]["facts"][1], "by hand");
    }
}

#[test]
fn what_a_reviewer_is_asked_is_compared_and_an_override_outlives_its_check() {
    let sandbox = Sandbox::new(&[THIN, r#"{"facts": ["moon"], "n": 1}"#, "Done."]);
    sandbox.change("p.toml", "next = \"scribe\"", "next = [{ to = 'scribe', review = 'Refund it?' }]");
    sandbox.run("run p.toml --session s.jsonl").exits(3);
    sandbox.run("review approve s.jsonl h2 --force --note mine").exits(0);
    sandbox.run("resume s.jsonl").exits(0);
    sandbox.run("save s.jsonl f.json").exits(0);
    sandbox.change("p.toml", "Refund it?", "Charge it?");
    sandbox.run("test f.json").exits(1).prints("+ Charge it?");
    sandbox.change("p.toml", "payload.facts | length >= 2", "payload.facts | length >= 2 or payload.n is defined");
    sandbox.run("test f.json --update").exits(0);
    assert_eq!(of(&sandbox.show("f.json"), "scout")["decisions"][1]["note"], "mine");
}
