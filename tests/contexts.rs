//! What a receiver gets: a transcript, a summary, a pointer into memory, its own earlier turns, and a budget for it.

use serde_json::json;

use crate::support::*;

fn receiving(settings: &str) -> Sandbox {
    Sandbox::with(&format!(
        "input.topic = 'tides'\nmemory = {{ small = 'one', large = 'two', hidden = 'three' }}
        agents.a = {{ prompt = 'First', next = 'b' }}
        agents.b = {{ prompt = 'Second', next = 'c' }}
        agents.c = {{ {settings} }}"
    ))
}

const TRANSCRIPT: &str = "## input\n{\n  \"topic\": \"tides\"\n}\n\n## a\nFirst\n\n## b\nSecond";

#[test]
fn a_transcript_holds_what_was_forwarded_so_an_edit_reaches_it() {
    let sandbox = receiving("context = 'transcript'");
    assert_eq!(sandbox.report("", 0)["output"]["text"], TRANSCRIPT);
    sandbox.write("edit.json", r#"{"text": "Edited"}"#);
    sandbox.run("fork s.jsonl h1 --payload edit.json").exits(0);
    assert_eq!(sandbox.run("resume s.jsonl").exits(0).out.trim_end(), TRANSCRIPT.replace("First", "Edited"));
}

#[test]
fn a_summary_is_a_step_of_its_own_that_can_be_edited() {
    let sandbox = receiving(
        "context = 'summary', summary_model = 'openai/small', prompt = '{{ context }} / {{ received.text }}'",
    );
    sandbox.reply(&["First", "Second", "In short."]);
    let report = sandbox.report("", 0);
    assert_eq!((agents(&report), &report["output"]["text"]), ("a b c:summary c".into(), &json!("In short. / Second")));
    assert_eq!(
        (sandbox.asked()[2].as_str(), sandbox.models()[2].as_str(), &report["agents"]["c:summary"]["calls"]),
        (TRANSCRIPT, "small", &json!(1))
    );
    sandbox.write("edit.json", r#"{"text": "Mine."}"#);
    sandbox.run("fork s.jsonl h3 --payload edit.json").exits(0);
    sandbox.run("resume s.jsonl").exits(0).prints("Mine. / Second");
    sandbox.run("fork s.jsonl h6").exits(0);
    sandbox.run("resume s.jsonl").exits(0);
    assert_eq!(sandbox.asked().len(), 6);
}

#[test]
fn a_pointer_is_resolved_only_for_the_keys_that_the_receiver_asks_for() {
    let sandbox = receiving("context = 'pointer', reads = ['small', 'large']");
    sandbox.reply(&["First", "Second", r#"{"keys": ["hidden"]}"#, r#"{"keys": ["large"]}"#]);
    let report = sandbox.report("", 0);
    assert_eq!(agents(&report), "a b c:lookup c:lookup c");
    assert!(sandbox.asked()[2].ends_with("## memory keys\n- small (3 characters): one\n- large (3 characters): two"));
    assert_eq!(report["output"]["text"], "{\n  \"text\": \"Second\"\n}\n\n## large\ntwo");
}

#[test]
fn too_much_is_cut_or_summarised_in_plain_sight_and_little_is_left_alone() {
    let long = format!("Opening {}closing", "wörd 潮 ".repeat(200));
    let sandbox = receiving("context_tokens = 40");
    assert_eq!(agents(&sandbox.report("", 0)), "a b c");
    sandbox.reply(&["First", &long]);
    let report = sandbox.report("", 0);
    let (cut, got) = (of(&report, "c:cut"), report["output"]["text"].as_str().unwrap());
    assert!(
        got.contains("Opening") && got.contains("[… cut …]") && got.contains("closing") && got.len() < 200,
        "{got}"
    );
    assert!(
        check(cut, "nothing left out").ends_with("tokens were cut to the budget of 40") && cut["verdict"] == "warn"
    );
    assert_eq!(check(cut, "within the budget"), "pass: ");

    let sandbox = receiving("context_tokens = 40, overflow = 'summarise'");
    sandbox.reply(&["First", &long, "In short."]);
    assert_eq!(sandbox.report("", 0)["output"]["text"], "In short.");
    sandbox.reply(&["First", &long]);
    assert_eq!(agents(&sandbox.report("", 0)), "a b c:summary c:cut c");
}

#[test]
fn an_agent_sees_its_own_earlier_turns_only_if_it_opts_in() {
    for (remember, expected) in [("false", "3"), ("1", "2 two 3"), ("true", "1 one 2 two 3")] {
        let sandbox = Sandbox::with(&format!(
            "agents.a = {{ prompt = '{{{{ visits.a }}}}', remember = {remember}, next = [{{ when = 'visits.a < 3', to = 'b' }}, {{ to = 'end' }}] }}
            agents.b = {{ emit = 'visits.b', next = 'a' }}"
        ));
        sandbox.reply(&["one", "two"]);
        let report = sandbox.report("", 0);
        let said: Vec<&str> =
            of(&report, "a")["prompt"].as_array().unwrap().iter().map(|it| it["content"].as_str().unwrap()).collect();
        assert_eq!(said.join(" "), expected);
    }
}

#[test]
fn settings_that_cannot_work_are_mistakes() {
    for (settings, why) in [
        ("context = 'summary', prompt = '{{ received }}'", "Print it with {{ context }}"),
        ("context = 'pointer'", "needs `reads`"),
        ("context = 'transcrpt'", "Did you mean `transcript`?"),
        ("overflow = 'summarise'", "needs `context_tokens`"),
        ("join = true, prompt = '{{ received.text }}'", "a join receives a list"),
    ] {
        receiving(settings).run("check p.toml").exits(2).reports(why);
    }
}
