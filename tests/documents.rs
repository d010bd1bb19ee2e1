//! Reading payloads and prompts of a real size.

use serde_json::{Value, json};

use crate::support::keys::*;
use crate::support::*;

#[test]
fn a_payload_is_a_document_with_its_json_a_key_away() {
    let sandbox = Sandbox::post_mortem(draft());
    let mut pty = sandbox.drafted();
    pty.sees("title: Checkout outage").sees("renamed the \"pool size\" setting").sees("─ 2 Raw output");
    assert!(!pty.screen().contents().contains("sha256"));
    pty.press("3y").sees("Copied 15 characters").press("jjjy").sees(&format!("Copied {} characters", BODY.len()));
    pty.press("jz").sees("actions: 14 items").sees("- Action 4 ").sees("▸ 9 more").sees("FROM pool");
    pty.sees("chart: [image/png, 12 KB]").press(ENTER).sees("- Action 13 ").press(ENTER).sees("actions: ▸ 14 items");
    pty.press("/action 11")
        .press(ENTER)
        .sees("▎  - Action 11 ")
        .sees("next match")
        .press(ESC)
        .no_longer_sees("next match")
        .sees("Action 12");
    pty.press("gV").sees("\"title\": \"Checkout outage\"").sees("sha256").press("V").sees("title: Checkout outage");
    pty.press("z2").sees("{\"title\":\"Checkout outage\"");
}

#[test]
fn a_failed_check_stands_at_its_field_and_a_missing_field_is_listed() {
    let sandbox =
        Sandbox::post_mortem(json!({"title": "12", "severity": "huge", "body": "Short.\nToo short.", "actions": []}));
    let mut pty = sandbox.drafted();
    pty.press("3z").sees("title: \"12\"").sees("minutes: (missing)");
    let mut row = |text| pty.locate(text).0;
    assert_eq!(row("severity: huge") + 1, row("✗ \"huge\" is not one of"));
    assert_eq!(row("body:") + 1, row("✗ has takeaways: it needs a section of takeaways"));
}

#[test]
fn the_run_pane_has_first_words_the_running_order_and_the_output() {
    let sandbox = Sandbox::post_mortem(draft());
    sandbox.change("p.toml", "[input]", "output = \"{'note': payload.text, 'by': 'five agents'}\"\n[input]");
    sandbox.change("p.toml", "next = [\"facts\", \"tone\"]", "next = [\"tone\", \"facts\"]");
    sandbox.change("p.toml", "received[0].findings", "received[1].findings");
    sandbox.change("p.toml", "received[1].text", "received[0].text");
    sandbox.change("p.toml", ", \"Next action\"", "");
    let mut pty = sandbox.drafted();
    let rows = ["   Checkout outage", "○ tone", "○ facts", "○ summary", "○ editor"].map(|text| pty.locate(text).0);
    assert!(rows.is_sorted(), "{rows:?}");
    pty.press("c")
        .sees("FINISHED")
        .sees("▶■ output")
        .sees("3 Output")
        .sees("by: five agents")
        .sees("   The root cause is");
}

#[test]
fn a_prompt_names_the_sender_of_each_part() {
    let sandbox = Sandbox::post_mortem(draft());
    sandbox.change("p.toml", ", \"Next action\"", "");
    sandbox.run("run p.toml --session s.jsonl").exits(0);
    let mut pty = sandbox.open("open s.jsonl");
    let mut row = |text| pty.locate(text).0;
    assert_eq!(row("┌ from summary h") + 1, row("▎The cause is misstated."));
    assert_eq!(row("┌ from tone h") + 1, row("▎The tone is fine."));
}

#[test]
fn a_long_conversation_opens_at_what_is_new_with_the_rest_folded() {
    let sandbox = Sandbox::new(&[]);
    let (proxy, client) = sandbox.proxy("");
    let tools = json!([{"type": "function", "function": {"name": "look_up", "description": "Finds an order"}}]);
    let mut messages = vec![
        json!({"role": "system", "content": format!("You are Clerk.{}", "\n\nSecond rule: be brief. ".repeat(20))}),
    ];
    for turn in 0..30 {
        let image = json!({"type": "image_url", "image_url": {"url": draft()["chart"], "detail": "low"}});
        let content = json!([{"type": "text", "text": format!("Question {turn}?")}, image]);
        messages.push(json!({"role": "user", "content": if turn == 29 { content } else { Value::from(format!("Question {turn}?\nIts second line")) }}));
        sandbox.reply(&[&format!("Answer {turn}.")]);
        client.chat(&json!({"model": "m", "messages": messages, "tools": tools}));
        messages.push(json!({"role": "assistant", "content": format!("Answer {turn}.")}));
    }
    proxy.end().exits(0);
    let mut pty = sandbox.spawn(BATON, "open s.jsonl", 100, 30);
    pty.sees("▸ system  You are Clerk.").sees("▸ 1 tool  look_up").sees("▸ 58 earlier messages").sees("Question 29?");
    assert!(!pty.sees("[image: image/png, 12 KB]").wrote("iVBOR"));
    pty.press("1k")
        .press(ENTER)
        .sees("▸ user  Question 0? Its")
        .press("k")
        .press(ENTER)
        .sees("look_up() Finds an order");
    pty.press("/question 17").press(ENTER).sees("┃ Its second line");
}
