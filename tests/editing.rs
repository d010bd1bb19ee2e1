//! Editing one field, and editing a text or Markdown handoff as that.

use serde_json::{Value, json};

use crate::support::keys::*;
use crate::support::*;

const END: &str = "\x1b[F";
const DOWN: &str = "\x1b[B";

fn with(changes: Value) -> Value {
    let mut payload = draft();
    payload.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    payload
}

#[test]
fn a_wrong_sentence_in_a_long_field_is_found_corrected_and_seen_by_the_receivers() {
    let sandbox = Sandbox::post_mortem(draft());
    let mut pty = sandbox.drafted();
    pty.press("/failed disk")
        .press(ENTER)
        .sees("▎  The root cause was a failed disk")
        .press(ENTER)
        .sees("editing body");
    pty.press(END).press(CLEAR).press("It was the \"pool size\".\r\r").paste("A\ttab, \\d+ and\r\nmore.").press("\t!");
    pty.sees("It passes").press(KEEP).sees("PASSED h2").sees("It was the \"pool size\".").press(" ").sees("✓ h4");
    for key in ["/h3\r", "/h4\r"] {
        let (row, column) = pty.press(key).sees(&format!("▶✓ {}", &key[1..3])).locate("the \"pool size\".");
        assert!(pty.screen().cell(row, column).unwrap().underline());
        assert!(!pty.screen().contents().contains("\\n"));
    }
    let body = BODY.replace(
        "The root cause was a failed disk in the primary database.",
        "It was the \"pool size\".\n\nA\ttab, \\d+ and\nmore.\t!",
    );
    assert_eq!(sandbox.payload(1).to_string(), with(json!({"body": body})).to_string());
    assert!(sandbox.asked().iter().any(|asked| asked.ends_with(&body)));
}

#[test]
fn a_choice_is_offered_a_number_is_checked_and_json_in_a_string_keeps_its_layout() {
    let sandbox = Sandbox::post_mortem(draft());
    let mut pty = sandbox.drafted();
    pty.press("3j\r").sees("● major").sees("○ critical").press(DOWN).press(ENTER).sees("PASSED h2");
    pty.press("j\r4.5")
        .sees("must be a whole number")
        .press(KEEP)
        .sees("Not kept")
        .press(CLEAR)
        .press("48\r")
        .sees("PASSED h3");
    pty.press("/from pool\r\r").sees("editing evidence.query").press(END).press("s").press(KEEP).sees("PASSED h4");
    let evidence = "{\"query\": \"SELECT *\\nFROM pools\",  \"waited\": 1.90}";
    let expected = with(json!({"severity": "critical", "minutes": 48, "evidence": evidence}));
    assert_eq!(sandbox.payload(3).to_string(), expected.to_string());
}

#[test]
fn items_and_fields_are_added_and_removed() {
    let sandbox = Sandbox::post_mortem(with(json!({"actions": ["First", "Last"]})));
    let mut pty = sandbox.drafted();
    pty.press("3jjjjj+Between").press(KEEP).sees("PASSED h2").sees("▎  - Between");
    pty.press("j-").sees("actions.2 will be removed. It is now: Last").press(KEEP).sees("PASSED h3");
    pty.press("g+").sees("▶ owner").press(ENTER).press("Platform").press(KEEP).sees("PASSED h4");
    pty.press("g-").sees("Now rejected: title is missing").press(ESC).no_longer_sees("be removed");
    assert_eq!(sandbox.payload(3), with(json!({"actions": ["First", "Between"], "owner": "Platform"})));
    assert_eq!(sandbox.payload(4), Value::Null);
}

#[test]
fn tab_goes_from_one_refused_field_to_the_next_and_all_are_kept_as_one_edit() {
    let sandbox = Sandbox::post_mortem(json!({"title": "T", "severity": "huge", "body": "Short.", "actions": []}));
    let mut pty = sandbox.drafted();
    pty.press("3g\r!")
        .press(TAB)
        .sees("editing minutes")
        .press("47")
        .press(TAB)
        .sees("editing severity")
        .press("minor");
    pty.press(TAB).sees("editing body").press("\r## Takeaways").sees("It passes").press(KEEP).sees("PASSED h2");
    let expected =
        json!({"title": "T!", "severity": "minor", "body": "Short.\n## Takeaways", "actions": [], "minutes": 47});
    assert_eq!(sandbox.payload(1), expected);
}

#[test]
fn a_draft_of_one_field_outlives_the_process_and_is_not_kept_with_another() {
    let sandbox = Sandbox::post_mortem(draft());
    sandbox.drafted().press("3\r again").press(ESC).sees("editing title again goes back").press("q").exits();
    let mut pty = sandbox.open("open s.jsonl");
    pty.sees("PASSED h1").press("3\r").sees("Checkout outage again").press(ESC).sees("draft left");
    pty.press("jj\r48\r").sees("PASSED h2");
    assert_eq!(sandbox.payload(1), with(json!({"minutes": 48})));
    pty.sees("draft left").press("g\r").sees("Checkout outage again");
}

#[test]
fn another_editor_gets_only_the_field_in_a_file_of_its_kind() {
    let mut sandbox = Sandbox::post_mortem(draft());
    sandbox
        .write("editor.sh", "echo \"$1\" >> names; cp \"$1\" given; sed -i 's/Checkout outage/The \"outage\"/' \"$1\"");
    sandbox.set("EDITOR", "sh editor.sh");
    let mut pty = sandbox.drafted();
    pty.press("3\r\x0f").sees("PASSED h2").press("jjj\r\x0f").sees("PASSED h3");
    assert_eq!(
        Vec::from_iter(sandbox.read("names").lines().map(|name| name.rsplit('.').next().unwrap())),
        ["txt", "md"]
    );
    assert_eq!(sandbox.read("given"), format!("{BODY}\n"));
    let expected = with(json!({"title": "The \"outage\"", "body": BODY.replace("Checkout outage", "The \"outage\"")}));
    assert_eq!(sandbox.payload(2), expected);
}

#[test]
fn an_edit_or_a_retry_on_one_of_several_arms_stays_selected() {
    let sandbox = Sandbox::post_mortem(draft());
    sandbox.change("p.toml", "[input]", "limits.parallel = 1\n[input]");
    let mut pty = sandbox.drafted();
    pty.press(" ").sees("▶✓ h2 facts").sees("PASSED h2").press("]r\r").sees("PASSED h4").sees("▶✓ h4 tone");
    pty.press("e")
        .sees("┃ The tone is fine.")
        .retype("Too \"kind\".")
        .press(KEEP)
        .sees("▶✓ h5 tone")
        .press(" ")
        .sees("waits for the others");
    let report = sandbox.show("s.jsonl");
    assert_eq!([&story(&report)[1], &story(&report)[4]], ["h2 facts call pass -", "h5 tone edit pass forwarded"]);
    assert_eq!(sandbox.payload(4), json!({"text": "Too \"kind\"."}));
}

#[test]
fn a_rejected_markdown_handoff_is_corrected_as_markdown() {
    let sandbox = Sandbox::post_mortem(draft());
    sandbox.run("run p.toml --session s.jsonl").exits(3);
    let mut pty = sandbox.open("open s.jsonl");
    pty.sees("HELD h5").press("e").sees("┃ ## Findings").press(TAB).press("Say \"why\"").sees("┃ ## Next action");
    pty.press(KEEP).sees("h6 summary");
    assert_eq!(sandbox.payload(5), json!({"findings": "The cause is misstated.", "next_action": "Say \"why\""}));
}

#[test]
fn a_large_edit_is_kept_with_the_verdict_on_its_last_key() {
    let sandbox =
        Sandbox::post_mortem(with(json!({"body": format!("## Takeaways\n{}", "Some more words.\n".repeat(70_000))})));
    let mut pty = sandbox.drafted();
    pty.sees("title: Checkout")
        .press("3jjj\r")
        .sees("It passes")
        .press("\x1b[3~")
        .sees("Now rejected")
        .press("#")
        .sees("It passes");
    pty.press(&format!("\x7f{KEEP}")).sees("REJECTED h2");
}

#[test]
fn a_field_of_an_apps_tool_call_is_edited_with_the_choices_that_its_request_declares() {
    let sandbox = Sandbox::new(&[]);
    sandbox.calls(&[("transfer_to_billing", r#"{"urgency": "low"}"#)]);
    let mut pty = sandbox.open("proxy --session s.jsonl");
    let parameters = json!({"type": "object", "properties": {"urgency": {"enum": ["low", "high"]}}});
    let tools = json!([{"type": "function", "function": {"name": "transfer_to_billing", "parameters": parameters}}]);
    let body = json!({"model": "m", "messages": [{"role": "user", "content": "Help"}], "tools": tools});
    let held = sandbox.client().post("chat/completions", &body);
    pty.sees("PASSED h1")
        .sees("   calls transfer_to_billing")
        .press("3G\r")
        .sees("○ high")
        .press("j\r")
        .sees("PASSED h2")
        .press(" ");
    assert_eq!(
        held.answer().json()["choices"][0]["message"]["tool_calls"][0]["function"]["arguments"],
        r#"{"urgency":"high"}"#
    );
}

#[test]
fn an_empty_search_just_closes() {
    let sandbox = Sandbox::post_mortem(draft());
    sandbox.drafted().press("/").sees("┏ Search").press(ENTER).no_longer_sees("┏ Search").sees("h1 passes. Space");
}

#[test]
fn the_selection_stays_on_the_field_that_was_edited_last_and_across_the_json_view() {
    let sandbox = Sandbox::post_mortem(draft());
    let mut pty = sandbox.drafted();
    pty.press("3\r!").press(KEEP).sees("changed title").press("jj\r48\r").sees("changed minutes").sees("▎minutes: 48");
    pty.press("jjjV").sees("\"Action 0 of the plan\"").press("V").sees("▎  - Action 0 ");
}

#[test]
fn a_field_that_may_be_null_can_be_made_so() {
    let sandbox = Sandbox::post_mortem(draft());
    sandbox.change("p.toml", "title = { type = \"string\" }", "title = { type = [\"string\", \"null\"] }");
    sandbox.change(
        "p.toml",
        "minutes = { type = \"integer\" }",
        "minutes.anyOf = [{ type = \"integer\" }, { type = \"null\" }]",
    );
    let mut pty = sandbox.drafted();
    pty.press("3\r")
        .sees("Ctrl-N null")
        .press("\x0e")
        .sees("title will be null")
        .press("x\r")
        .sees("Ctrl-S keeps this change");
    pty.press(KEEP).sees("PASSED h2").press("jj\rnull\r").sees("PASSED h3");
    assert_eq!(sandbox.payload(2), with(json!({"title": null, "minutes": null})));
}
