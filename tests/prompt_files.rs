//! Prompts in files of their own, and running again what comes after a handoff.

use crate::support::keys::*;
use crate::support::*;

/// In `team/`, so that its folder is not the current one.
fn with_files(replies: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new(replies);
    let agents = "model = 'openai/test'\ninput.topic = 'tides'\n\
        agents.scout = { system_file = 'scout.md', prompt_file = 'ask.md', next = 'scribe' }\n\
        agents.scribe = { prompt_file = 'prompts/scribe.md' }\n";
    sandbox.write("team/p.toml", agents);
    sandbox.write("team/scout.md", "\u{feff}You scout.\r\n{% include 'tone.md' %}\r\n");
    sandbox.write("team/tone.md", "Be brief{% for word in ['!'] %}{%- include 'sign.md' -%} {% endfor %}\n");
    sandbox.write("team/sign.md", "{{ word }}\n");
    sandbox.write("team/ask.md", "Look into {{ input.topic }}.\n");
    sandbox.write("team/prompts/scribe.md", "Write up:\n{{ received.text }}\n");
    sandbox
}

#[test]
fn a_session_keeps_the_texts_and_a_reload_sees_a_change() {
    let sandbox = with_files(&["Moon.", "Old.", "Again.", "New."]);
    sandbox.run("run team/p.toml --session s.jsonl").exits(0);
    assert_eq!(sandbox.server.requests()[0].body["messages"][0]["content"], "You scout.\nBe brief!");
    sandbox.run("save s.jsonl f.json").exits(0);

    std::fs::remove_file(sandbox.path("team/prompts/scribe.md")).unwrap();
    sandbox.run("fork s.jsonl h2").exits(0);
    sandbox.run("resume s.jsonl").exits(0).prints("Again.");

    sandbox.write("team/prompts/scribe.md", "Sum up: {{ received.text }}");
    sandbox.run("test f.json").exits(1).prints("Sum up");
    sandbox.run("fork s.jsonl h1 --after").exits(0).reports("prompts/scribe.md has changed on disk");
    sandbox.run("fork s.jsonl h1 --after --reload").exits(0).prints("keeps h1");
    sandbox.run("resume s.jsonl").exits(0).prints("New.");
    assert_eq!(sandbox.asked(), ["Look into tides.", "Write up:\nMoon.", "Write up:\nMoon.", "Sum up: Moon."]);
    sandbox.run("fork s.jsonl h2 --after").exits(2).reports("ends the run");

    sandbox.server.answer_with(|request| Reply::text(request.last_message()));
    let result = sandbox.run(r#"compare s.jsonl -n 2 --json --expect "'Sum' in output.text""#).exits(0).json();
    let sides = &result["checks"].as_array().unwrap().iter().find(|it| it["kind"] == "expect").unwrap()["sides"];
    assert_eq!([&sides[0]["passed"], &sides[1]["passed"]], [0, 2]);
}

#[test]
fn a_mistake_names_its_file_and_line() {
    for (text, words) in [
        ("One\n{{ input.topc }}", "team/sign.md:2: unknown input `input.topc`"),
        ("One\n\n{{ 1 + }}", "team/sign.md:3: this is not valid Jinja"),
        ("{{ now('%J') }}", "team/sign.md:1: `now` takes a format"),
        ("{input.topic}", "team/sign.md:1: `{input.topic}` would be sent as it stands"),
        ("\n{% include 'gone.md' %}", "team/sign.md:2: cannot read team/gone.md"),
        ("{% include 'tone.md' %}", "team/sign.md:1: `tone.md` includes itself"),
        ("{% include input.topic %}", "team/sign.md:1: `include` takes one file name"),
    ] {
        let sandbox = with_files(&[]);
        sandbox.write("team/sign.md", text);
        sandbox.run("check team/p.toml").exits(2).reports(words);
    }
    let sandbox = with_files(&[]);
    sandbox.write("team/sign.md", "\n{{ input.topic.colour }}");
    sandbox.run("run team/p.toml").exits(1).reports("sign.md:2: `input.topic.colour` is missing");
    sandbox.change("team/p.toml", "next =", "system = 'Twice.', next =");
    sandbox.run("check team/p.toml").exits(2).reports("both `system` and `system_file`");
}

#[test]
fn a_pipeline_reads_no_hidden_file_and_none_from_elsewhere() {
    let (sandbox, outside) = (with_files(&[]), tempfile::NamedTempFile::new().unwrap());
    for secret in [".env", "team/.env", "team/.git/config", "home/config/baton/config.toml"] {
        sandbox.write(secret, "# private");
    }
    std::os::unix::fs::symlink(".env", sandbox.path("team/link.md")).unwrap();
    std::os::unix::fs::symlink(outside.path(), sandbox.path("team/away.md")).unwrap();
    let names = [".env", "../.env", ".git/config", "link.md", "away.md", "../home/config/baton/config.toml"];
    for name in names.into_iter().chain(outside.path().to_str()) {
        sandbox.write("team/sign.md", format!("{{% include '{name}' %}}"));
        let ran = sandbox.run("run team/p.toml").exits(2);
        assert!(ran.err.contains("is hidden or private") || ran.err.contains("is outside"), "{name}: {}", ran.err);
    }
    sandbox.write("team/q.toml", "agents.a.contract = 'c'\ncontracts.c.schema = 'link.md'");
    sandbox.run("check team/q.toml").exits(2).reports("is hidden or private");
    assert!(sandbox.server.requests().is_empty());

    sandbox.write("shared.md", ".");
    sandbox.write("team/sign.md", "{% include '../shared.md' %}");
    sandbox.run("check team/p.toml").exits(0);
}

#[test]
fn the_workbench_edits_the_selected_agents_prompt_and_runs_the_rest_again() {
    let mut sandbox = with_files(&["Moon.", "Old words.", "New words."]);
    sandbox.write("next.md", "Sum up: {{ received.text }}");
    sandbox.set("EDITOR", "cp next.md");
    sandbox.run("run team/p.toml --session s.jsonl").exits(0);
    let mut pty = sandbox.open("open s.jsonl");
    pty.sees("Old words.").press("P").sees("prompts/scribe.md has changed on disk");
    pty.press("[P").sees("Edit which file?").sees("ask.md").press(ESC).no_longer_sees("Edit which file?");
    pty.press(">").sees("New words.").press("q").exits();
    assert_eq!(sandbox.asked()[2], "Sum up: Moon.");
}

#[test]
fn what_a_person_let_through_stays_through_when_the_rest_is_run_again() {
    let sandbox = Sandbox::held(&["s.jsonl"]);
    sandbox.run("fork s.jsonl h2 --after").exits(2).reports("h2 is held");
    sandbox.run("review approve s.jsonl h2 --force --resume").exits(0);
    sandbox.run("fork s.jsonl h2 --after --reload").exits(0);
    let report = sandbox.run("resume s.jsonl --json").exits(0).json();
    assert_eq!(story(&report)[1..], ["h2 scout retry fail overridden", "h4 scribe call pass forwarded"]);
}
