//! `--payload` for a text or Markdown handoff.

use serde_json::json;

use crate::support::*;

const MENDED: &str = "\u{feff}# Title\r\n\r\n## Findings\r\nIt is \"wrong\".\r\n\r\n**Next action:** Mend it\r\n";

fn held() -> Sandbox {
    let sandbox = Sandbox::post_mortem(draft());
    sandbox.run("run p.toml --session s.jsonl").exits(3);
    sandbox
}

#[test]
fn every_command_takes_markdown_or_its_json() {
    let expected = json!({"findings": "It is \"wrong\".", "next_action": "Mend it"});
    for (name, text) in [("m.md", MENDED), ("m.json", &expected.to_string()), ("m.txt", &expected.to_string())] {
        for command in ["review approve s.jsonl h5", "fork s.jsonl h5"] {
            let sandbox = held();
            sandbox.write(name, text);
            let ran = sandbox.run(&format!("{command} --payload {name}")).exits(0);
            assert_eq!((ran.out + &ran.err).contains("before the first section is left out"), name == "m.md");
            let report = sandbox.show("s.jsonl");
            assert_eq!(report["handoffs"].as_array().unwrap().last().unwrap()["payload"], expected);
        }
    }
}

#[test]
fn a_run_starts_from_plain_text() {
    let sandbox = Sandbox::post_mortem(draft());
    sandbox.write("facts.txt", "A \"quote\",\n\tC:\\new\n");
    sandbox.run("run p.toml --from summary --payload facts.txt").exits(3);
    assert_eq!(sandbox.asked()[0], "Sum up these findings for the editor: A \"quote\",\n\tC:\\new");
}

#[test]
fn a_file_that_cannot_be_the_payload_says_why_and_changes_nothing() {
    let sandbox = held();
    for (name, text, id, why) in [
        ("a.md", "No headings.", "h5", "a.md: the output has none of the sections, such as `## Findings`"),
        ("a.md", "\n", "h5", "a.md: there is no text"),
        ("a.json", "## Findings\nx", "h5", "a.json:1: this is not valid JSON"),
        ("a.txt", "{\"text\": \"x\",}", "h2", "a.txt:1: this is not valid JSON: trailing comma"),
        ("a.md", "# Not JSON", "h1", "a.md:1: this is not valid JSON"),
    ] {
        let before = sandbox.read("s.jsonl");
        sandbox.write(name, text);
        sandbox.run(&format!("fork s.jsonl {id} --payload {name}")).exits(2).reports(why);
        assert_eq!(sandbox.read("s.jsonl"), before);
    }
}

#[test]
fn an_apps_reply_is_replaced_by_plain_text() {
    let sandbox = Sandbox::new(&["Wrong."]);
    let (_proxy, client) = sandbox.proxy("--break from:scout");
    let messages = json!([{"role": "system", "content": "You are Scout."}, {"role": "user", "content": "Go"}]);
    let call = client.post("chat/completions", &json!({"model": "m", "messages": messages}));
    sandbox.until_held("h1");
    sandbox.write("right.md", "It is \"right\".\n");
    sandbox.run("review approve s.jsonl h1 --payload right.md").exits(0);
    assert_eq!(call.answer().json()["choices"][0]["message"]["content"], "It is \"right\".");
}
