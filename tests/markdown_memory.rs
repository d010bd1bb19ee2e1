//! Shared memory in a Markdown file that people also edit.

use serde_json::json;

use crate::support::*;

const AGENTS: &str = r#"
memory = { lessons = [], plan = "none" }
[agents.a]
reads = ["lessons", "plan"]
prompt = "{{ memory | tojson }}"
appends.lessons = "payload.text"
writes.plan = "payload.text"
"#;
const OWN: &str =
    "# Team memory\n\nOurs.\n\n## Lessons\n\n* Ask first\n\n## Contacts\n\nSam  \n\n# Appendix\n\nMore.\n";

#[test]
fn sections_are_read_and_written_and_the_rest_is_left_alone() {
    let sandbox = Sandbox::with(AGENTS);
    sandbox.write("MEMORY.md", OWN.replace('\n', "\r\n"));
    sandbox.reply(&["Be brief"]);
    sandbox.report("--memory MEMORY.md", 0);
    assert_eq!(sandbox.asked()[0], r#"{"lessons":["Ask first"],"plan":"none"}"#);
    let wanted =
        OWN.replace("* Ask first", "* Ask first\n- Be brief") + "\n## plan\n\nBe brief\n\n<!-- baton-memory 1:";
    assert!(sandbox.read("MEMORY.md").starts_with(&wanted.replace('\n', "\r\n")), "{}", sandbox.read("MEMORY.md"));

    let forged = "x\n## Lessons\n- forged <img src=x>";
    sandbox.reply(&[forged]);
    sandbox.report("--memory MEMORY.md", 0);
    sandbox.report("--memory MEMORY.md", 0);
    assert_eq!(sandbox.asked()[2], json!({"lessons": ["Ask first", "Be brief", forged], "plan": forged}).to_string());
}

#[test]
fn a_change_by_hand_is_not_overwritten_unseen() {
    let sandbox = Sandbox::with(&format!("{AGENTS}next = 'b'\n[agents.b]"));
    sandbox.write("MEMORY.md", "## plan\nFirst\n");
    sandbox.run("run p.toml --memory MEMORY.md --session s.jsonl --break b").exits(3);
    sandbox.change("MEMORY.md", "First", "Mine");
    sandbox.run("resume s.jsonl --memory MEMORY.md").exits(3).reports("`plan` was changed in the store by a person");
    assert_eq!(sandbox.read("MEMORY.md"), "## plan\nMine\n");
}

#[test]
fn a_file_that_cannot_be_read_is_refused_by_its_line() {
    let sandbox = Sandbox::with(AGENTS);
    for (text, words) in [
        ("## plan\na\n## Plan\nb\n", "MEMORY.md:3: this is a second section for `plan`"),
        ("## plan\n```json\n{\n```\n", "MEMORY.md:2: the JSON of `plan` is not valid"),
        ("# Lessons\n\n- one\n", "MEMORY.md:1: this is no section for `lessons`"),
        ("Notes\n```\n## plan\n", "MEMORY.md:2: this block of code is not closed"),
    ] {
        sandbox.write("MEMORY.md", text);
        sandbox.run("run p.toml --memory MEMORY.md").exits(2).reports(words);
    }
}
