//! `replay`, and what a fixture expects.

use serde_json::json;

use crate::support::*;

/// `f.json`: a rejected reply, a hand edit of it, and the receiver's answer.
fn recorded(flags: &str) -> Sandbox {
    let sandbox = Sandbox::new(&[THIN, "The moon did it."]);
    sandbox.tune("retries = 0");
    sandbox.run("run p.toml --session s.jsonl").exits(3);
    sandbox.run("review approve s.jsonl h1 --payload hand.json").exits(0);
    sandbox.run("resume s.jsonl").exits(0);
    sandbox.run(&format!("save s.jsonl f.json {flags}")).exits(0);
    sandbox
}

#[test]
fn only_the_live_agent_is_called_and_the_recording_is_left_alone() {
    for file in ["f.json", "s.jsonl"] {
        let sandbox = recorded("");
        let stored = sandbox.read(file);
        sandbox.reply(&["The sun did it."]);
        let ran =
            sandbox.run(&format!("replay {file} --live scribe --model ollama/cheap --session new.jsonl")).exits(0);
        ran.prints("First divergence: h3 scribe, payload text")
            .prints("model openai/test → ollama/cheap")
            .prints("The [-moon-]{+sun+} did it.")
            .reports("live: 1 call");
        assert_eq!(
            (sandbox.asked()[2].as_str(), &sandbox.models()[2..]),
            ("Write this up:\nmoon, by hand", &["cheap".to_owned()][..])
        );
        assert_eq!(
            (sandbox.read(file), &sandbox.show("new.jsonl")["output"]["text"]),
            (stored, &json!("The sun did it."))
        );
        sandbox.run(&format!("replay {file}")).exits(0).prints("No difference.");
    }
}

#[test]
fn an_edit_or_an_approval_applies_only_to_the_payload_that_it_was_made_on() {
    let sandbox = recorded("");
    sandbox.reply(&[r#"Sure: {"facts":["moon"]}"#, "Same."]);
    let report = sandbox.run("replay f.json --live all --json").exits(0).json();
    assert_eq!((story(&report)[1].as_str(), &report["not_applied"]), ("h2 scout edit pass approved", &json!([])));

    sandbox.reply(&[r#"{"facts": ["sun"]}"#]);
    sandbox
        .run("replay f.json --live all")
        .exits(3)
        .prints("not applied: the hand edit of h1")
        .prints("only in f.json");
    assert_eq!(sandbox.asked().len(), 5);
}

#[test]
fn a_recorded_reply_after_a_live_one_is_flagged_as_stale_or_missing() {
    let sandbox = recorded("");
    sandbox.reply(&[GOOD, GOOD]);
    sandbox.run("replay f.json --live scout").exits(0).prints("! 1 stale reply");
    sandbox.change("p.toml", "[contracts.notes]", "next = 'writer'\n[agents.writer]\n[contracts.notes]");
    sandbox.run("replay f.json --live scout").exits(1).reports("Add --live writer");
}

#[test]
fn mistakes_are_found_before_any_call() {
    let sandbox = recorded("");
    sandbox.run("replay f.json --live scrib").exits(2).reports("Did you mean `scribe`?");
    sandbox.run("replay f.json --live all --model nowhere/x").exits(2).reports("nowhere");
    sandbox.run("replay f.json --live all --session f.json").exits(2).reports("already exists");
    let stored = sandbox.read("f.json");
    for (after, written, why) in [
        ("\"id\": \"h2\",", r#""expect": ["payload.fact"],"#, "Did you mean `facts`?"),
        ("\"id\": \"h2\",", r#""expect": [true],"#, "takes an expression in quotes"),
        ("\"id\": \"h2\",", r#""expects": ["false"],"#, "Did you mean `expect`?"),
        ("\"id\": \"h2\",", r#""expect": "verdict != 'failed'","#, "Did you mean `fail`?"),
        ("\"version\": 2,", r#""expect": ["false"],"#, "Move it into the handoff"),
    ] {
        sandbox.write("f.json", stored.replace(after, &format!("{after} {written}")));
        sandbox.run("replay f.json --live all").exits(2).reports(why);
        sandbox.run("test f.json").exits(2).reports(why);
    }
    assert_eq!(sandbox.asked().len(), 2);
}

#[test]
fn an_expectation_holds_offline_and_is_put_to_live_replies() {
    let sandbox = recorded(r#"--expect "h3='moon' in payload.text" --expect "h2=payload.facts[0] == 'moon'""#);
    sandbox.run("test f.json").exits(0).prints("PASS (1 hand edit, 2 expectations)");
    sandbox.reply(&["The sun did it.", GOOD, "The moon again.", r#"{"facts": []}"#]);
    sandbox
        .run("replay f.json --live scribe")
        .exits(1)
        .prints("✓ h2 scout meets")
        .prints("✗ h3 scribe misses")
        .prints("text is \"The sun did it.\"");
    // The turn needs no edit this time, and what was expected of its last payload still applies.
    sandbox.run("replay f.json --live all").exits(0).prints("✓ h2 scout meets");
    sandbox.run("replay f.json --live all").exits(1).prints("the run never gets there");
}

#[test]
fn no_flag_accepts_or_loses_an_expectation() {
    let sandbox = recorded("");
    sandbox.change("f.json", "\"id\": \"h3\",", r#""id": "h3", "expect": "'moon' in payload.text","#);
    sandbox.change("p.toml", "Write this up", "Sum up");
    sandbox.run("test f.json --update").exits(1).prints("updated, 1 hand edit, 1 stale reply, 1 expectation");
    sandbox.run("test f.json").exits(1).prints("only on a stale reply").prints("--record");
    let stored = sandbox.read("f.json");
    sandbox.reply(&["The sun did it.", "The moon, again."]);
    sandbox.run("test f.json --record --model openai/m").exits(1).prints("nothing was written");
    assert_eq!(sandbox.read("f.json"), stored);
    sandbox.run("test f.json --record --model openai/m").exits(0).prints("1 expectation");
    sandbox.run("save s.jsonl f.json --force").exits(0).prints("1 expectation");

    sandbox.run("save s.jsonl g.json --expect 'h3=payload.text == 1'").exits(2).reports("h3 does not meet it");
    sandbox.run("fork s.jsonl h2 --payload hand.json").exits(0);
    sandbox.run("save s.jsonl f.json --force").exits(2).reports("expects something of h3");
    sandbox.change("f.json", "'moon' in", "'sun' in");
    sandbox.change("p.toml", "Sum up", "Write this up");
    sandbox.run("test f.json --update").exits(1).prints("h3 scribe misses");
}
