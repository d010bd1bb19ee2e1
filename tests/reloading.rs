//! Changing the pipeline in the middle of a run.

use serde_json::{Value, json};

use crate::support::keys::*;
use crate::support::*;

fn versions(report: &Value) -> Value {
    report["handoffs"].as_array().unwrap().iter().map(|handoff| handoff["pipeline_version"].clone()).collect()
}

#[test]
fn a_branch_keeps_its_version_until_it_is_told_to_reload() {
    let sandbox = Sandbox::new(&[GOOD, "Old.", "New."]);
    sandbox.run("run p.toml --session s.jsonl --break scribe").exits(3);
    sandbox.change("p.toml", "Write this up:", "Write it {{ input.tone }}:");
    sandbox.change("p.toml", "[input]", "[input]\ntone = 'kindly'");
    sandbox.run("resume s.jsonl").exits(0).reports("p.toml has changed on disk");
    sandbox.run("fork s.jsonl h2 --reload").exits(0).prints("version 2");
    let report = sandbox.run("resume s.jsonl --json").exits(0).json();
    assert_eq!(sandbox.asked()[1..], ["Write this up:\nmoon, spin", "Write it kindly:\nmoon, spin"]);
    assert_eq!(versions(&report), json!([1, 1, 2]));

    // What the old prompt got has no place in a test of the new one.
    sandbox.run("save s.jsonl f.json").exits(0).prints("2 handoffs");
    sandbox.run("test f.json").exits(0).prints("f.json  PASS\n");
    sandbox.run("save s.jsonl old.json --branch b1").exits(0);
    sandbox.run("test old.json").exits(1).prints("+ Write it kindly:");
}

#[test]
fn a_version_that_lacks_the_next_agent_is_refused() {
    let sandbox = Sandbox::new(&[GOOD, GOOD, "Done."]);
    sandbox.run("run p.toml --session s.jsonl --break scribe").exits(3);
    sandbox.change("p.toml", "scribe", "writer");
    sandbox.run("resume s.jsonl --reload").exits(2).reports("about to call scribe");
    sandbox.run("fork s.jsonl h1 --reload").exits(0);
    assert_eq!(story(&sandbox.run("resume s.jsonl --json").exits(0).json())[2], "h3 writer call pass forwarded");
}

#[test]
fn a_change_on_disk_is_offered_with_no_key_pressed_and_a_broken_file_loses_nothing() {
    let sandbox = Sandbox::new(&[GOOD, BY_HAND, "Done."]);
    let mut pty = sandbox.open("step p.toml --session s.jsonl");
    pty.sees("READY").press(" ").sees("PASSED h1");
    sandbox.change("p.toml", "input.topic", "input.topik");
    pty.sees("p.toml:9: unknown input").press("R").sees("cannot be used as it is").sees("PASSED h1");

    // As editors save: a new file takes the old one's place.
    sandbox.write("p.new", PIPELINE.replace("Look into", "Dig into"));
    std::fs::rename(sandbox.path("p.new"), sandbox.path("p.toml")).unwrap();
    pty.sees("p.toml has changed on disk. R re-runs h1").press("R").sees("with the changed p.toml").press(ENTER);
    pty.sees("PASSED h2").sees("v2 · re-run").no_longer_sees("has changed");

    sandbox.change("p.toml", "Write this up", "Sum up");
    pty.sees("has changed").press("U").no_longer_sees("has changed").press("c").sees("FINISHED").press("q").exits();
    assert_eq!(sandbox.asked(), ["Look into tides.", "Dig into tides.", "Sum up:\nmoon, by hand"]);
    assert_eq!(versions(&sandbox.show("s.jsonl")), json!([1, 2, 3]));
}

#[test]
fn a_change_of_a_schema_file_counts_too() {
    let sandbox = Sandbox::new(&[]);
    sandbox.write("p.toml", "model = 'openai/m'\nagents.a.contract = 'c'\ncontracts.c.schema = 'schemas/c.json'");
    sandbox.write("schemas/c.json", "{}");
    let mut pty = sandbox.open("step p.toml");
    pty.sees("READY").press("U").sees("has not changed");
    sandbox.write("schemas/c.json", r#"{"required": ["x"]}"#);
    pty.sees(".json has changed on disk").press("q").exits();
}

#[cfg(unix)]
#[test]
fn one_key_opens_the_pipeline_in_the_editor() {
    let mut sandbox = Sandbox::finished(&[GOOD, "First.", "Second."]);
    sandbox.set("EDITOR", "cp next.toml");
    sandbox.write("next.toml", PIPELINE.replace("next = \"scribe\"", "nxet = 1\nretries = 'x'"));
    let mut pty = sandbox.open("open s.jsonl");
    pty.sees("FINISHED").press("P").sees("Mistakes in p.toml").sees("nxet").sees("retries");
    sandbox.write("next.toml", PIPELINE.replace("Write this up", "Sum up"));
    pty.press("P").sees("R re-runs h2").press("R\r").sees("PASSED h3").sees("Second.").sees("b2 re-run of h2");
    pty.press("P").sees("Nothing was changed").press("q").exits();
    assert_eq!(sandbox.asked()[2], "Sum up:\nmoon, spin");
}

#[cfg(unix)]
#[test]
fn a_built_in_is_edited_as_a_copy_and_goes_live_once_it_names_a_model() {
    let mut sandbox = Sandbox::new(&[&baton().to_string()]);
    sandbox.write("editor", "{ echo 'model = \"openai/m\"'; cat \"$1\"; } > new && mv new \"$1\"");
    sandbox.set("EDITOR", "sh editor");
    let mut pty = sandbox.open("step researcher-writer");
    pty.sees("READY").press(" ").sees("REJECTED h1").press("P").sees("researcher-writer.toml").press(ENTER);
    pty.sees("R re-runs h1").press("R\r").sees("PASSED h2").no_longer_sees("recorded replies").press("q").exits();
    assert_eq!(sandbox.models(), ["m"]);
}

#[cfg(unix)]
#[test]
fn a_stored_path_never_reaches_the_editor_as_an_option() {
    let mut sandbox = Sandbox::finished(&[GOOD, "First."]);
    sandbox.write("+cmd", PIPELINE);
    sandbox.change("s.jsonl", sandbox.path("p.toml").canonicalize().unwrap().to_str().unwrap(), "+cmd");
    sandbox.set("EDITOR", "touch opened");
    sandbox.open("open s.jsonl").sees("FINISHED").press("P").sees("is not there").press("q").exits();
    assert!(!sandbox.path("opened").exists());
}

#[test]
fn a_change_that_would_have_no_effect_is_pointed_out() {
    let sandbox = Sandbox::new(&[GOOD, "Same.", "Same."]);
    sandbox.run("run p.toml --session s.jsonl --model openai/chosen").exits(0);
    sandbox.change("p.toml", "\"tides\"", "\"ice\"");
    sandbox.tune("model = 'openai/other'");
    sandbox.change("p.toml", "[agents.scribe]", "[agents.scribe]\ntemperature = 1.5");
    let ran = sandbox.run("fork s.jsonl h2 --reload").exits(0).reports("keeps its input `topic`");
    ran.reports("openai/chosen answers on this branch").reports("scout has changed too, and only a re-run of h1");
    sandbox.run("resume s.jsonl").exits(0);
    sandbox
        .run("diff s.jsonl")
        .prints("No difference in what was asked or answered.")
        .prints("temperature unset → 1.5");
}
