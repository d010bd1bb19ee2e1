//! Other tools' runs in the workbench.

use super::many_runs::with_three_runs;
use super::*;
use crate::support::keys::*;

#[test]
fn a_run_is_picked_from_the_list_and_opens_at_its_fault() {
    let sandbox = with_three_runs();
    let mut pty = sandbox.open("open all.jsonl");
    pty.sees("▶ 2").press(ENTER).sees("Overview").sees("stringified-object").sees("IMPORTED");
    pty.press(ENTER).sees("[object Object]").press(" ").sees("as it was recorded");
    pty.press("q").sees("Pick a run").press("/3a3a").sees("1 of 3").press(ENTER).press(ENTER);
    pty.sees("we pay the postage").press("q").sees("Pick a run").press("q").exits();
}

#[test]
fn the_start_screen_has_this_folders_coding_sessions_and_follows_one() {
    let (sandbox, _) = with_samples();
    let folder = fs::canonicalize(sandbox.path("")).unwrap().to_str().unwrap().to_owned();
    let path = format!("home/.claude/projects/{}/s1.jsonl", folder.replace(|c: char| !c.is_ascii_alphanumeric(), "-"));
    let (codex, lines) = (sandbox.read("codex/rollout-parent.jsonl"), sandbox.lines("claude-code/s1.jsonl"));
    sandbox.write("home/.codex/sessions/2026/09/21/rollout-a.jsonl", codex.replace("/home/me/shop", &folder));
    sandbox.write("home/.codex/sessions/2026/09/21/rollout-b.jsonl", codex.replace("Make returns", "Elsewhere"));
    sandbox.write(&path, lines[..8].join("\n") + "\n" + &lines[8][..30]);
    let earlier = fs::File::options().write(true).open(sandbox.path(&path)).unwrap();
    earlier.set_modified(std::time::SystemTime::now() - std::time::Duration::from_secs(600)).unwrap();

    let mut pty = sandbox.open("");
    pty.sees("Sessions · 2").sees("Codex        Make returns free").sees("Claude Code  Make returns free");
    pty.press("G").press(ENTER).sees("The tests are still running").press("[").sees("Find where returns are priced");
    sandbox.write(&path, lines.join("\n"));
    pty.sees("h4 main").sees("Find where returns are priced").press("]]]").sees("So far: the fee").press("q").exits();
}

#[test]
fn the_workbench_fills_as_spans_arrive_and_a_late_span_names_the_agent() {
    let (sandbox, _) = with_samples();
    let mut pty = sandbox.open("listen --port 0 --session s.jsonl");
    pty.sees("Send your app's traces to");
    let screen = pty.screen().contents();
    let port = screen.split_once("spans on port ").unwrap().1.split_whitespace().next().unwrap().parse().unwrap();
    let (client, lines) = (Client(port), sandbox.lines("genai.jsonl"));
    let send = |text: &str| assert_eq!(client.send("POST /v1/traces", &[], text).answer().status, 200);
    send(&lines[0]);
    pty.sees("h1 clerk").sees("calls find_order");
    send(&lines[1..].join("\n").replace(r#""stringValue":"clerk""#, r#""stringValue":"returns_desk""#));
    pty.sees("h1 returns_desk").sees("h3 writer").press("q").exits().sees("baton open s.jsonl");
    assert_eq!(sandbox.show("s.jsonl")["status"], "finished");
}
