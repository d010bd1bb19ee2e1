//! The workbench between an app and its model.

use super::*;
use crate::support::keys::*;

#[test]
fn it_stops_at_the_senders_reply_and_at_the_receivers_request() {
    let sandbox = upstream([calling("transfer_to_billing", "{}"), transfer(), saying("Refunded")]);
    let mut pty = sandbox.open("proxy --session s.jsonl");
    let client = sandbox.client();
    pty.sees(&format!("http://127.0.0.1:{}/v1", client.0));
    let pending = client.post("chat/completions", &triage());
    pty.sees("REJECTED h1").sees("why is missing").sees("Route the user.").press(" ").sees("h1 is rejected");
    pty.press("r").press("say why").press(ENTER).sees("PASSED h2");
    assert!(["why is missing", "say why"].iter().all(|words| sandbox.asked()[1].contains(words)));
    pty.press("e").retype(r#"{"tool_calls": [{"name": "transfer_to_nobody"}]}"#).sees("offers no tool");
    pty.retype(r#"{"tool_calls": [{"name": "transfer_to_sales", "arguments": {"why": "x"}}]}"#).press(KEEP);
    pty.sees("h3 triage→sales").press(" ");

    let pending = client.post("chat/completions", &billing(&pending.answer().json()));
    pty.sees("PASSED h4").sees("sends this request of sales").press("e");
    pty.retype(r#"{"messages": [{"role": "user", "content": "short"}]}"#).press(KEEP).sees("PASSED h5").press(" ");
    assert!(pending.answer().body.contains("Refunded"));
    assert_eq!(sandbox.asked()[2], "short");
    pty.sees("h6 sales→app").press("e").sees("the app cannot go back").press("w").press(ENTER);
    pty.sees("Replay it with: baton proxy --replay");
    pty.press("q").exits();
    assert_eq!(sandbox.show("s.jsonl")["status"], "finished");
}

#[test]
fn c_runs_on_to_a_breakpoint_or_a_breach_of_contract() {
    let sandbox = upstream([transfer(), saying("a"), saying("b"), saying("rude"), saying("c")]);
    sandbox.write("c.toml", "[agents.clerk]\nchecks = [{ name = 'polite', test = \"payload.text != 'rude'\" }]");
    let mut pty = sandbox.open("proxy --session s.jsonl --contracts c.toml");
    let (client, ask) = (sandbox.client(), |system: &str| asking(system, &[], &[]));
    let pending = client.post("chat/completions", &triage());
    pty.sees("PASSED h1").press("b").press("payload.text == 'b'").press(ENTER).sees("is set").press("c");
    client.chat(&billing(&pending.answer().json()));
    let pending = client.post("chat/completions", &ask("You are Sales."));
    pty.sees("BREAK h3").press("c");
    pending.answer();
    let pending = client.post("chat/completions", &ask("You are Clerk."));
    pty.sees("REJECTED h4").press("F");
    assert!(pending.answer().body.contains("rude"));
    let _held = client.post("chat/completions", &ask("Now a plain edge."));
    pty.sees("PASSED h5").press("m").press(ENTER).sees("REVIEW h5").press("q").exits();
    sandbox.run("review abort s.jsonl h5").exits(0).prints("Its app has ended");
}

#[test]
fn the_apps_output_and_its_end_are_shown_and_it_does_not_outlive_baton() {
    let sandbox = upstream([]);
    let mut pty = sandbox.open(r#"proxy -- sh -c 'printf "out\033[2J\n"; echo Traceback >&2; exit 3'"#);
    pty.sees("FAILED").sees("exit status: 3").sees("It last printed: Traceback").press("o").sees("out␛[2J");
    pty.press("o").no_longer_sees("out␛").press("q").exits();

    let mut pty = sandbox.open("proxy -- sh -c 'echo $$ > pid; exec sleep 600'");
    eventually("the app", || !sandbox.lines("pid").is_empty());
    pty.sees("Waiting for the app").press("q").exits();
    let pid = rustix::process::Pid::from_raw(sandbox.lines("pid")[0].parse().unwrap()).unwrap();
    assert!(rustix::process::test_kill_process(pid).is_err());
}

#[test]
fn of_two_held_calls_an_edit_of_the_second_stays_selected_and_is_the_one_sent() {
    let sandbox = upstream([transfer(), transfer()]);
    let mut pty = sandbox.spawn(BATON, "proxy --session s.jsonl", 80, 24);
    let (client, ask) = (sandbox.client(), |system| asking(system, &["transfer_to_billing"], &[]));
    let _first = client.post("chat/completions", &ask("You are a helpful triage assistant."));
    pty.sees("h1 helpful_…→billing");
    let second = client.post("chat/completions", &ask("You are Clerk."));
    pty.sees("1 more is held").press("]").sees("PASSED h2").press("e");
    pty.retype(r#"{"tool_calls": [{"name": "transfer_to_billing", "arguments": {"why": "mine"}}]}"#).press(KEEP);
    pty.sees("PASSED h3").press(" ");
    assert!(second.answer().body.contains("mine"));
    pty.sees("PASSED h1").press("q").exits();
}
