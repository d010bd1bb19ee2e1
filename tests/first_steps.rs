//! What a new user meets first: the samples, which need no key, and the man pages.

use serde_json::json;

use crate::support::{Sandbox, agents, findings};

#[test]
fn the_sample_app_loses_its_budget_calls_no_server_and_is_labelled_as_scripted() {
    let sandbox = Sandbox::new(&[]);
    sandbox.run("proxy --sample --headless --session s.jsonl").exits(0).prints("$240").reports("chef: scripted reply");
    let report = sandbox.show("s.jsonl");
    assert_eq!(
        (agents(&report), findings(&report)),
        ("planner chef shopper".into(), vec!["h2 context-lost hint".into()])
    );
    assert_eq!(sandbox.run("show s.jsonl").out.matches("scripted reply").count(), 3);
    assert!(sandbox.server.requests().is_empty());
}

#[cfg(unix)]
#[test]
fn an_edit_of_the_sample_apps_request_changes_what_is_bought() {
    let sandbox = Sandbox::new(&[]);
    let mut pty = sandbox.open("proxy --sample --break to:chef --session s.jsonl");
    pty.sees("chef:request").press("\rG\r").sees("Ctrl-S").paste(" Keep it under $90.").press("\x13");
    pty.no_longer_sees("Ctrl-S").press("c").sees("FINISHED").press("q").exits();
    let bought = "Tomatoes, rice, mushrooms, lemons and butter, for under $90.";
    assert_eq!(sandbox.show("s.jsonl")["output"], json!({"text": bought}));
}

#[cfg(unix)]
#[test]
fn the_sample_trace_opens_on_its_finding_as_the_readme_shows_it() {
    let sandbox = Sandbox::new(&[]);
    let mut pty = sandbox.spawn(crate::support::BATON, "open --sample", 100, 13);
    pty.sees("null-passed-on").sees("? help");
    let picture = include_str!("../README.md").split("```text\n").nth(1).unwrap().split("```").next().unwrap();
    let screen = pty.screen().contents();
    assert_eq!(picture.lines().find(|line| !screen.contains(line)), None, "\n{screen}");
}

#[test]
fn each_command_has_a_man_page_with_its_flags_and_examples() {
    let sandbox = Sandbox::new(&[]);
    sandbox.run("man man1").exits(0).prints("pages to man1");
    assert!(sandbox.read("man1/baton.1").contains(".SH FIX\n.TP\n\\fBbaton\\-fork\\fR(1)"));
    let page = sandbox.read("man1/baton-review-approve.1");
    assert!(page.contains("\\-\\-payload") && page.contains(".SH EXAMPLES\n.nf\nbaton review approve"), "{page}");
}
