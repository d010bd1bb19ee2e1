//! Reviewing runs that another process or another user has: folders, permissions, open sessions and races.

use std::fs;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use serde_json::json;

use crate::support::keys::*;
use crate::support::*;

fn mode(sandbox: &Sandbox, name: &str) -> u32 {
    fs::metadata(sandbox.path(name)).unwrap().permissions().mode() & 0o777
}

/// What the note beside `s.jsonl` gives: the port and the token.
fn contact(sandbox: &Sandbox) -> (u16, String) {
    eventually("the note", || sandbox.lines(".s.jsonl.holder").len() == 2);
    let (port, token) =
        sandbox.lines(".s.jsonl.holder")[1].split_once(' ').map(|(a, b)| (a.parse(), b.into())).unwrap();
    (port.unwrap(), token)
}

#[test]
fn a_folder_is_searched_for_sessions_whatever_else_is_in_it() {
    let mut sandbox = Sandbox::held(&["held/a.jsonl", "held/night/b.log"]);
    sandbox.write("held/inputs.jsonl", "{\"topic\": \"baton-session\"}\n");
    sandbox.write("held/notes.txt", [0xff, 0]);
    sandbox.write("held/torn.jsonl", sandbox.read("held/a.jsonl").replacen("{\"at\"", "{at", 1));
    std::os::unix::fs::symlink(".", sandbox.path("held/again")).unwrap();
    sandbox.run("save held/a.jsonl held/fixture.json").exits(0);
    sandbox.set("XDG_DATA_HOME", &sandbox.path("colleague").display().to_string());
    sandbox.run("review list").reports("Nothing waits");

    let ran = sandbox.run("review list held held/a.jsonl --json").exits(0).reports("skipped: held/torn.jsonl:2");
    assert_eq!(ran.err.lines().count(), 1, "{}", ran.err);
    let sessions = Vec::from_iter(ran.json().as_array().unwrap().iter().map(|entry| entry["session"].clone()));
    assert_eq!(sessions, ["held/a.jsonl", "held/night/b.log"]);
    let session = sandbox.read("held/a.jsonl");
    sandbox.write("spoiled/empty.jsonl", "");
    sandbox.write("spoiled/header.jsonl", &session[..9]);
    sandbox.write(
        "spoiled/wide.jsonl",
        Vec::from_iter(format!("\u{feff}{session}").encode_utf16().flat_map(u16::to_le_bytes)),
    );
    sandbox.write("spoiled/cut.jsonl", &session[..session.len() - 40]);
    let ran = sandbox.run("review list spoiled").reports("3 sessions could not be read").reports("not UTF-8");
    ran.reports("cut.jsonl:").reports("cut short");
    let calls = sandbox.asked().len();
    sandbox.run("resume spoiled").exits(1).prints("4 runs");
    assert_eq!(sandbox.asked().len(), calls);
    sandbox.run("review held").exits(0).prints("held/night/b.log h2");
    sandbox.run("review list held/torn.jsonl").exits(2).reports("damaged");
    sandbox.run("review list hold").exits(2).reports("no such file");
}

#[test]
fn the_list_has_what_a_bot_needs_and_the_wait_is_that_of_the_log() {
    let sandbox = Sandbox::held(&["s.jsonl"]);
    let log = regex::Regex::new(r#"\{"at":"[^"]+""#).unwrap();
    sandbox.write("s.jsonl", &*log.replace_all(&sandbox.read("s.jsonl"), r#"{"at":"2020-01-01T00:00:00Z""#));
    sandbox.run("review comment s.jsonl h2 'Asked legal'").exits(0);
    sandbox.run("review comment s.jsonl h2 ' '").exits(2).reports("needs some words");
    sandbox.run("review comment s.jsonl h9 Hm").exits(2).reports("no handoff h9");
    let entry = &sandbox.run("review list . --json").json()[0];
    assert_eq!((&entry["payload"], &entry["input"]), (&json!({"facts": ["moon"]}), &json!({"topic": "topic 0"})));
    assert_eq!(entry["failed_checks"].as_array().unwrap().len(), 1);
    assert_eq!(entry["failed_checks"][0]["name"], "enough facts");
    assert_eq!(
        (&entry["since"], &entry["actions"]),
        (&json!("2020-01-01T00:00:00Z"), &json!(["force", "retry", "abort"]))
    );
    assert!(entry["waited_seconds"].as_i64().unwrap() > 100_000_000);
    assert_eq!((&entry["comments"][0]["by"], &entry["comments"][0]["text"]), (&json!("tester"), &json!("Asked legal")));
    sandbox.run("log s.jsonl").prints(r#""by":"tester","text":"Asked legal""#);
    sandbox.run("show s.jsonl").prints("tester commented on 20");
    sandbox.replays("s.jsonl");
}

#[test]
fn a_session_is_private_except_in_a_setgid_folder_whatever_the_umask() {
    let sandbox = Sandbox::new(&[THIN; 4]);
    fs::create_dir(sandbox.path("team")).unwrap();
    fs::set_permissions(sandbox.path("team"), fs::Permissions::from_mode(0o2770)).unwrap();
    for (umask, session) in [("000", "own/s.jsonl"), ("077", "team/night/s.jsonl")] {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("umask {umask}; exec {BATON} run p.toml --session {session}")]);
        assert_eq!(
            shell.current_dir(sandbox.path("")).envs(sandbox.env.clone()).output().unwrap().status.code(),
            Some(3)
        );
    }
    let modes = ["own/s.jsonl", "team/night", "team/night/s.jsonl"].map(|name| mode(&sandbox, name));
    assert_eq!(modes, [0o600, 0o770, 0o660]);
    sandbox.write("m.toml", "agents.a = { emit = '1', writes = { note = '2' } }");
    for folder in ["own", "team/boards"] {
        sandbox.run(&format!("run m.toml --memory {folder}/m.json")).exits(0);
    }
    assert_eq!(["own/m.json", "team/boards/m.json"].map(|name| mode(&sandbox, name)), [0o600, 0o660]);
    for (folder, note) in [("own", 0o600), ("team/night", 0o640)] {
        let mut pty = sandbox.open(&format!("open {folder}/s.jsonl"));
        pty.sees("HELD h2");
        eventually("the note", || sandbox.lines(&format!("{folder}/.s.jsonl.holder")).len() == 2);
        assert_eq!(mode(&sandbox, &format!("{folder}/.s.jsonl.holder")), note);
    }
}

#[test]
fn an_open_workbench_logs_and_shows_what_another_person_decides() {
    let mut sandbox = Sandbox::held(&["s.jsonl"]);
    let mut pty = sandbox.open("open s.jsonl");
    pty.sees("HELD h2").press("e").retype(r#"{"facts": ["mine", "own"]}"#).sees("It passes");
    sandbox.set("USER", "bob");
    sandbox.run("review comment s.jsonl h2 Looking").exits(0);
    pty.sees("bob commented on h2: Looking").sees("mine");
    sandbox.run("review approve s.jsonl h2").exits(2).reports("enough facts");
    let ran = sandbox.run("review approve s.jsonl h2 --payload hand.json --note checked --resume");
    ran.exits(3).reports("h3, your edit of h2, is approved").reports("open in `baton open`");
    pty.sees("bob edited and approved h2: checked. Your text stays as a draft.").sees("READY");
    assert_eq!(sandbox.asked().len(), 2);
    pty.press("c").sees("FINISHED").press("q").exits();
    sandbox.run("log s.jsonl").prints(r#""action":"approve","by":"bob","note":"checked""#);
    assert_eq!(sandbox.asked()[2], "Write this up:\nmoon, by hand");
}

#[test]
fn a_reason_that_is_being_typed_gives_way_to_another_persons_decision() {
    let sandbox = Sandbox::new(&[GOOD]);
    let mut pty = sandbox.open("step p.toml --session s.jsonl");
    pty.sees("READY").press(" ").sees("PASSED h1").press("mlook\r").sees("REVIEW h1").press("afine").sees("Approve h1");
    sandbox.run("review abort s.jsonl h1 --note no").exits(0);
    pty.sees("tester aborted h1: no. Yours was not made.").press(ENTER).sees("ABORTED h1").press("q").exits();
    assert_eq!(sandbox.show("s.jsonl")["branches"].as_array().unwrap().len(), 1);
}

#[test]
fn of_racing_decisions_exactly_one_wins_whoever_writes_the_session() {
    for writer in ["nobody", "workbench", "proxy"] {
        let sandbox = if writer == "proxy" { Sandbox::new(&[GOOD, GOOD]) } else { Sandbox::held(&["s.jsonl"]) };
        let mut pty = (writer == "workbench").then(|| sandbox.open("open s.jsonl"));
        pty.iter_mut().for_each(|pty| _ = pty.sees("HELD h2"));
        let app = (writer == "proxy").then(|| {
            let (proxy, client) = sandbox.proxy("--break from:scout");
            let messages = json!([{"role": "system", "content": "You are Scout."}, {"role": "user", "content": "Go"}]);
            let call = client.post("chat/completions", &json!({"model": "m", "messages": messages}));
            sandbox.until_held("h1");
            (proxy, call)
        });
        let id = if app.is_some() { "h1" } else { "h2" };
        let verbs = ["approve --force", "abort", "retry", "approve --force", "retry", "abort"];
        let start = |(n, verb): (usize, &&str)| {
            let mut command = sandbox.command(&format!("review {verb} s.jsonl {id} --note racer{n}"));
            command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap()
        };
        let racers = Vec::from_iter(verbs.iter().enumerate().map(start));
        let ends = Vec::from_iter(racers.into_iter().map(|racer| racer.wait_with_output().unwrap()));
        let losers = Vec::from_iter(ends.iter().filter(|end| !end.status.success()));
        // Where a retry wins, the app's next call has its note in the prompt too.
        let decisions = sandbox.read("s.jsonl").matches(r#""note":"racer"#).count();
        assert_eq!((losers.len(), decisions), (5, 1), "{writer}: {ends:?}");
        assert!(losers.iter().all(|end| String::from_utf8_lossy(&end.stderr).contains("is already")), "{ends:?}");
    }
}

#[test]
fn a_headless_run_takes_a_review_while_its_other_arm_is_at_work() {
    let sandbox = Sandbox::with(
        "start = ['quick', 'slow']\n[agents.quick]\nprompt = 'quick'\nnext = { to = 'after', review = 'Fine?' }\n\
         [agents.slow]\nprompt = 'slow'\n[agents.after]\nprompt = 'after'",
    );
    sandbox.server.answer_with(|request| match request.last_message() {
        "slow" => Reply::stalling("Half"),
        other => Reply::text(other),
    });
    let mut run = sandbox.command("run p.toml --session s.jsonl").stderr(Stdio::null()).spawn().unwrap();
    sandbox.until_held("h1");
    let mut follower = sandbox.open("open s.jsonl --read-only");
    follower.sees("READ-ONLY").sees("waiting for a review");
    sandbox.run("review approve s.jsonl h1").exits(0).prints("h1 is approved");
    follower.sees("h2 after").sees("The run is at slow");
    sandbox.run("review abort s.jsonl h2").exits(2).reports("h2 is already forwarded");
    run.kill().and_then(|()| run.wait()).unwrap();

    fs::remove_file(sandbox.path("s.jsonl")).unwrap();
    sandbox.run("run researcher-writer --session s.jsonl");
    follower.sees("researcher-writer").no_longer_sees("h2 after").press("q").exits();
}

#[test]
fn a_writer_takes_nothing_without_its_token_and_a_reviewer_tells_a_stranger_nothing() {
    let sandbox = Sandbox::held(&["s.jsonl"]);
    let mut pty = sandbox.open("open s.jsonl");
    pty.sees("HELD h2");
    let ((port, token), before) = (contact(&sandbox), sandbox.read("s.jsonl"));
    let send = |token: &str, verb: &str| {
        let (mut stream, mut answer) = (TcpStream::connect(("127.0.0.1", port)).unwrap(), String::new());
        let review = json!({"item": "h2", "verb": verb, "note": "Hi", "by": "eve", "seen": null});
        stream.write_all(format!("{token}\n{review}\n").as_bytes()).unwrap();
        let _ = stream.read_to_string(&mut answer);
        answer
    };
    assert!(!send("guess", "Abort").contains(&token));
    assert_eq!(sandbox.read("s.jsonl"), before);
    assert!(send(&token, "Comment").contains("Your comment is on h2"));

    // As the note of a writer on another machine would.
    let stranger = TcpListener::bind("127.0.0.1:0").unwrap();
    sandbox.write(".s.jsonl.holder", format!("someone\n{} {token}", stranger.local_addr().unwrap().port()));
    let mut reviewer = sandbox.command("review abort s.jsonl h2 --note secret").stdout(Stdio::null()).spawn().unwrap();
    let (mut stream, mut told) = (stranger.accept().unwrap().0, Vec::new());
    stream.write_all(b"220 ready\n").and_then(|()| stream.read_to_end(&mut told)).unwrap();
    drop(stranger);
    pty.press("q").exits();
    assert!(told.is_empty() && reviewer.wait().unwrap().success());
}

#[test]
fn a_handoff_is_sent_back_with_a_note_in_a_pipeline_and_in_an_app() {
    let sandbox = Sandbox::held(&["s.jsonl"]);
    sandbox.run("review retry s.jsonl h2 --note 'Add the Sun'").exits(0).prints("sent back to scout").reports("resume");
    sandbox.run("review list s.jsonl").reports("Nothing waits");
    assert_eq!(sandbox.asked().len(), 2);
    sandbox.reply(&[GOOD]);
    sandbox.run("resume s.jsonl").exits(0);
    assert!(sandbox.asked()[2].contains("Add the Sun") && sandbox.asked()[2].contains("enough facts"));
    sandbox.replays("s.jsonl");

    let sandbox = Sandbox::new(&["First", "Second"]);
    let (_proxy, client) = sandbox.proxy("--break from:scout");
    let messages = json!([{"role": "system", "content": "You are Scout."}, {"role": "user", "content": "Go"}]);
    let call = client.post("chat/completions", &json!({"model": "m", "messages": messages}));
    sandbox.until_held("h1");
    sandbox.run("review retry s.jsonl h1 --note Shorter").exits(0);
    sandbox.until_held("h2");
    sandbox.run("review approve s.jsonl h2 --resume").exits(0);
    assert!(call.answer().body.contains("Second") && sandbox.asked()[1].contains("Shorter"));
}

#[test]
fn going_on_uses_the_reviewers_own_server_and_key() {
    let mut sandbox = Sandbox::held(&["s.jsonl", "t.jsonl"]);
    let own = Server::start();
    own.queue(Reply::text("Done."));
    sandbox.set("OPENAI_BASE_URL", &format!("{}/v1", own.url()));
    sandbox.set("OPENAI_API_KEY", "");
    let ran = sandbox.run("review approve t.jsonl h2 --force --resume");
    ran.exits(2).reports("the decision stands").reports("OPENAI_API_KEY is not set");
    sandbox.set("OPENAI_API_KEY", "bobs-own-key");
    let ran = sandbox.run("review approve s.jsonl h2 --force --resume").exits(0);
    assert_eq!(ran.reports(&format!("Model: openai/test at {}", own.url())).out, "Done.\n");
    assert_eq!((sandbox.asked().len(), &*own.requests()[0].headers["authorization"]), (4, "Bearer bobs-own-key"));
}
