//! A run as a web page and as Markdown.

use serde_json::json;

use crate::support::keys::*;
use crate::support::*;

const HOSTILE: &str = "</pre><script>alert(1)</script> ``` ![x](http://example.com/x) @sam \u{1b}[31m";

/// With an edit, a finding, a customer's name and a key.
fn eventful() -> Sandbox {
    let said = json!({"facts": [format!("Ada Okafor pays with {KEY}, see ?u=Ada%20Okafor and the okafors"), HOSTILE]});
    let sandbox = Sandbox::new(&[&said.to_string(), "Done.", HOSTILE]);
    sandbox.change("p.toml", "[agents.scribe]", r#"[agents.'<b>"scribe']"#);
    sandbox.change("p.toml", r#"next = "scribe""#, r#"next = '<b>"scribe'"#);
    sandbox.change("p.toml", "Write this up:", "Write this up for [object Object]:");
    sandbox.run("run p.toml --session s.jsonl").exits(0);
    sandbox.write("e.json", json!({"facts": [format!("Ada Okafor-Smith pays with {KEY}"), HOSTILE]}).to_string());
    sandbox.run("fork s.jsonl h1 --payload e.json").exits(0);
    sandbox.run("resume s.jsonl").exits(0);
    sandbox
}

#[test]
fn the_page_has_all_of_the_run_and_no_markup_of_a_models() {
    let page = eventful().run("export s.jsonl --format html").exits(0).reports("Masked the key in").out;
    for part in [
        "<svg",
        "stringified-object",
        "<h2>Edits</h2>",
        "{+-Smith+}",
        "Look into tides.",
        "enough facts",
        "&lt;script&gt;",
    ] {
        assert!(page.contains(part), "{part}");
    }
    assert_eq!(page.matches("<section>").count(), 3 * 4);
    for part in ["<script", "<b>\"", "\u{1b}", "src=", "href=\"h", "url(", KEY] {
        assert!(!page.contains(part), "{part}");
    }
}

#[test]
fn in_markdown_a_models_text_stands_only_in_blocks_of_code() {
    let text = eventful()
        .run("export s.jsonl --format markdown")
        .exits(0)
        .prints("a0 --> a1")
        .prints("#60;b#62;#34;scribe")
        .out;
    let mut fence = None;
    for line in text.lines() {
        match fence {
            Some(open) => fence = fence.filter(|_| line != open),
            None if line.starts_with("```") => fence = Some(line.trim_end_matches(char::is_alphabetic)),
            None => assert!(!["<", "![", "@sam"].iter().any(|it| line.contains(it)), "{line}"),
        }
    }
    assert!(fence.is_none() && text.contains("@sam") && text.contains("### Edits") && !text.contains(KEY), "{text}");
}

#[test]
fn a_name_is_masked_also_in_summaries_and_diffs() {
    let sandbox = eventful();
    for format in ["html", "markdown"] {
        sandbox.run(&format!(r"export s.jsonl --format {format} --redact 'Ada \w+' --output out.{format}")).exits(0);
        let text = sandbox.read(&format!("out.{format}"));
        assert!(!text.contains("kafor") && !text.contains("Ada") && text.contains("pays with"), "{text}");
    }
    sandbox.run("export s.jsonl --format html --redact Nobody").exits(2).reports("matches nothing");
    sandbox.run("export s.jsonl --format html --output out.html").exits(2).reports("already exists");
    sandbox.run("export s.jsonl --format otlp --redact Ada").exits(2);
}

#[test]
fn the_workbench_exports_with_masks() {
    let sandbox = eventful();
    let mut pty = sandbox.open("open s.jsonl");
    pty.sees("FINISHED")
        .press("X")
        .sees("p.html")
        .press("\t")
        .press(ENTER)
        .sees("Mask anything")
        .press("Okafor")
        .press(ENTER);
    pty.sees("Wrote p.md").press("q").exits();
    assert_eq!(sandbox.read("p.md"), sandbox.run("export s.jsonl --format markdown --redact Okafor").out);
}
