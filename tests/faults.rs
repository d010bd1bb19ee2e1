//! A process that is killed, and a disk that takes no more. A limit on the size of files stops a write at a chosen byte.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rustix::process::{Pid, Resource, Rlimit, prlimit};
use rustix::thread::{CapabilitySet, remove_capability_from_bounding_set};
use serde_json::Value;

use crate::support::keys::*;
use crate::support::*;

const STEPS: usize = 8;
/// Without this, a write past the limit kills the process.
const SURVIVING: &str = "trap '' XFSZ;";

/// The server repeats each prompt, so the payloads count up.
fn counting() -> Sandbox {
    Sandbox::with(&format!(
        r#"contracts.count.schema = {{ type = "object", required = ["n"], properties = {{ n = {{ type = "integer" }} }} }}
        [agents.counter]
        prompt = '{{"n": {{{{ received.n + 1 if received else 1 }}}} }}'
        contract = "count"
        next = [{{ when = "payload.n >= {STEPS}", to = "end" }}, {{ to = "counter" }}]"#
    ))
}

fn limit_files(process: Pid, bytes: Option<usize>) {
    prlimit(Some(process), Resource::Fsize, Rlimit { current: bytes.map(|it| it as u64), maximum: None }).unwrap();
}

/// Runs a command whose files may have this many bytes. Gives its exit status, unless it was killed, and its stderr.
fn limited(sandbox: &Sandbox, setup: &str, line: &str, bytes: usize) -> (Option<i32>, String) {
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", &format!("ulimit -c 0; {setup} read go; exec \"$0\" {line}"), BATON]);
    shell.current_dir(sandbox.path("")).env_clear().envs(sandbox.env.clone());
    let child: Child = shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    limit_files(Pid::from_child(&child), Some(bytes));
    let output = child.wait_with_output().unwrap();
    (output.status.code(), String::from_utf8(output.stderr).unwrap())
}

fn counts(report: &Value) -> Vec<u64> {
    report["handoffs"].as_array().unwrap().iter().map(|it| it["payload"]["n"].as_u64().unwrap()).collect()
}

/// Every handoff that was `said` is there, and resuming makes only the calls that the log lacks.
#[track_caller]
fn recovers(sandbox: &Sandbox, said: &str) {
    let report = sandbox.show("s.jsonl");
    assert!(counts(&report).len() >= said.matches("✓ h").count(), "{said}");
    let logged = usize::try_from(report["totals"]["calls"].as_u64().unwrap()).unwrap();
    // A request of the killed process may still reach the first server.
    let fresh = counting();
    fresh.write("s.jsonl", std::fs::read(sandbox.path("s.jsonl")).unwrap());
    assert_eq!(counts(&fresh.run("resume s.jsonl --json").exits(0).json()), Vec::from_iter(1..=STEPS as u64));
    assert_eq!(fresh.asked(), Vec::from_iter((logged + 1..=STEPS).map(|n| format!(r#"{{"n": {n} }}"#))));
}

fn finished() -> (Sandbox, String) {
    let sandbox = counting();
    sandbox.run("run p.toml --session whole.jsonl").exits(0);
    sandbox.write("edit.json", r#"{"n": 7}"#);
    let whole = sandbox.read("whole.jsonl");
    (sandbox, whole)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 12, max_shrink_iters: 0, rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_run_that_is_killed_at_any_moment_loses_nothing(lines in 1..STEPS * 2, microseconds in 0..3000_u64) {
        let sandbox = counting();
        let mut command = sandbox.command("run p.toml --session s.jsonl");
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let mut stderr = BufReader::new(child.stderr.take().unwrap()).lines().map_while(Result::ok);
        let early = String::from_iter(stderr.by_ref().take(lines));
        std::thread::sleep(std::time::Duration::from_micros(microseconds));
        child.kill().and_then(|()| child.wait()).unwrap();
        recovers(&sandbox, &(early + &String::from_iter(stderr)));
    }

    #[test]
    fn so_does_one_that_dies_in_a_write_or_finds_the_disk_full(share in 0.2..0.95_f64, dies: bool) {
        let (sandbox, whole) = finished();
        let bytes = (whole.len() as f64 * share) as usize;
        let (code, said) = limited(&sandbox, if dies { "" } else { SURVIVING }, "run p.toml --session s.jsonl", bytes);
        prop_assert_eq!(code, (!dies).then_some(2));
        prop_assert!(dies || said.contains("cannot write s.jsonl: a quota or a size limit is reached"), "{}", said);
        recovers(&sandbox, &said);
    }

    #[test]
    fn an_edit_that_is_cut_short_leaves_the_run_as_it_was_and_can_be_made_again(share in 0.0..0.95_f64, dies: bool) {
        let (sandbox, whole) = finished();
        sandbox.write("s.jsonl", &whole);
        sandbox.run("fork whole.jsonl h2 --payload edit.json").exits(0);
        let bytes = whole.len() + ((sandbox.read("whole.jsonl").len() - whole.len()) as f64 * share) as usize;
        let (code, _) = limited(&sandbox, if dies { "" } else { SURVIVING }, "fork s.jsonl h2 --payload edit.json", bytes);
        prop_assert_eq!(code, (!dies).then_some(2));
        prop_assert!(dies || sandbox.read("s.jsonl") == whole);
        prop_assert_eq!(counts(&sandbox.run("resume s.jsonl --json").exits(0).json()), Vec::from_iter(1..=STEPS as u64));
        sandbox.run("fork s.jsonl h2 --payload edit.json").exits(0);
        prop_assert_eq!(counts(&sandbox.run("resume s.jsonl --json").exits(0).json()), [1, 2, 7, 8]);
        prop_assert_eq!(sandbox.asked().len(), STEPS + 1);
    }

    #[test]
    fn a_save_that_is_cut_short_leaves_the_old_fixture(share in 0.0..1.0_f64, dies: bool) {
        let (sandbox, _) = finished();
        sandbox.run("save whole.jsonl sessions/f.json").exits(0);
        let old = sandbox.read("sessions/f.json");
        let line = "save whole.jsonl sessions/f.json --force --expect h1=true";
        let (code, _) = limited(&sandbox, if dies { "" } else { SURVIVING }, line, (old.len() as f64 * share) as usize);
        prop_assert_eq!((code, sandbox.read("sessions/f.json")), ((!dies).then_some(2), old));
        sandbox.run("test").exits(0).prints("1 passed, 0 failed");
    }
}

#[test]
fn a_full_disk_keeps_the_edit_on_screen_and_a_paid_reply_for_when_there_is_room() {
    let sandbox = Sandbox::new(&[THIN, "Paid for"]);
    let line =
        shlex::try_join(["-c", &format!("{SURVIVING} exec \"$0\" step p.toml --session s.jsonl"), BATON]).unwrap();
    let mut pty = sandbox.spawn("sh", &line, 140, 40);
    pty.sees("READY").press(" ").sees("REJECTED h1").press("e").retype(BY_HAND).sees("It passes");
    limit_files(pty.pid(), Some(0));
    pty.press(KEEP).sees("Cannot write s.jsonl").sees("editing").sees("by hand");
    limit_files(pty.pid(), None);
    pty.press(KEEP).sees("PASSED h2");
    // There is room for the decision, and none for the reply.
    limit_files(pty.pid(), Some(sandbox.read("s.jsonl").len() + 300));
    pty.press(" ").sees("Cannot write s.jsonl");
    limit_files(pty.pid(), None);
    pty.press(" ").sees("Paid for").press("q").exits();
    assert_eq!(sandbox.asked()[1..], ["Write this up:\nmoon, by hand"]);
}

#[test]
fn what_no_disk_will_take_is_printed_on_the_way_out() {
    let sandbox = Sandbox::new(&[THIN]);
    let line = shlex::try_join(["-c", &format!("{SURVIVING} exec \"$0\" step p.toml"), BATON]).unwrap();
    let mut pty = sandbox.spawn("sh", &line, 140, 40);
    pty.sees("READY").press(" ").sees("REJECTED h1").press("e").retype("half a thought").sees("half a thought");
    limit_files(pty.pid(), Some(0));
    pty.press("\x03q").exits().sees("could not be saved, so here it is:\nhalf a thought");
}

#[test]
fn a_read_only_folder_stops_a_run_before_any_call() {
    let sandbox = Sandbox::finished(&[GOOD, "Done"]);
    std::fs::create_dir(sandbox.path("locked")).unwrap();
    std::fs::set_permissions(sandbox.path("locked"), std::os::unix::fs::PermissionsExt::from_mode(0o555)).unwrap();
    sandbox.write("kept.jsonl", sandbox.read("s.jsonl"));
    std::fs::set_permissions(sandbox.path("kept.jsonl"), std::os::unix::fs::PermissionsExt::from_mode(0o444)).unwrap();
    let as_any_user = || {
        // Root would write there anyway. This holds for the children of one thread, and other users need not do it.
        let _ = remove_capability_from_bounding_set(CapabilitySet::DAC_OVERRIDE);
        sandbox
            .run("run p.toml --session locked/s.jsonl")
            .exits(2)
            .reports("cannot create locked/s.jsonl: permission denied");
        sandbox.run("save s.jsonl locked/f.json").exits(2).reports("cannot write locked/f.json: permission denied\n");
        sandbox.run("resume kept.jsonl").exits(2).reports("cannot write kept.jsonl").reports("open --read-only");
    };
    std::thread::scope(|scope| drop(scope.spawn(as_any_user)));
    assert_eq!(sandbox.asked().len(), 2);
}

fn shell(sandbox: &Sandbox, script: &str) -> std::process::Command {
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", script, BATON]).current_dir(sandbox.path("")).env_clear().envs(sandbox.env.clone());
    shell
}

#[test]
fn a_result_that_cannot_be_written_is_an_error_and_a_closed_pipe_is_not() {
    let (sandbox, _) = finished();
    for line in
        ["show whole.jsonl --json", "show whole.jsonl", "log whole.jsonl", "run p.toml", "completions bash", "--help"]
    {
        let full = shell(&sandbox, &format!("\"$0\" {line} > /dev/full")).output().unwrap();
        assert_eq!(full.status.code(), Some(2), "{line}");
        assert!(String::from_utf8_lossy(&full.stderr).contains("cannot write to standard output"), "{line}");

        let (_, writer) = std::io::pipe().unwrap();
        let closed = sandbox.command(line).stdout(writer).output().unwrap();
        assert!(closed.status.success() && !String::from_utf8_lossy(&closed.stderr).contains("error"), "{line}");
    }
}

#[test]
fn a_run_under_nohup_goes_on_after_a_hang_up() {
    let (sandbox, (go_on, told)) = (counting(), std::sync::mpsc::channel::<()>());
    let told = std::sync::Mutex::new(told);
    sandbox.server.answer_with(move |request| {
        let _ = told.lock().unwrap().recv();
        Reply::text(request.last_message())
    });
    let mut child = shell(&sandbox, "exec nohup \"$0\" run p.toml --session s.jsonl > out 2>&1").spawn().unwrap();
    eventually("the first call", || sandbox.asked().len() == 1);
    rustix::process::kill_process(Pid::from_child(&child), rustix::process::Signal::HUP).unwrap();
    drop(go_on);
    assert_eq!((child.wait().unwrap().code(), counts(&sandbox.show("s.jsonl")).len()), (Some(0), STEPS));
}

#[test]
fn a_session_that_another_program_takes_away_is_written_again_whole() {
    let (deleted, moved) = ("has been written there again", "The whole run is now in");
    for (script, notice, file) in [
        ("rm d/s.jsonl", deleted, "d/s.jsonl"),
        ("rm -r d", deleted, "d/s.jsonl"),
        ("mv d/s.jsonl old", deleted, "d/s.jsonl"),
        ("cp d/s.jsonl copy; mv copy d/s.jsonl", "", "d/s.jsonl"),
        ("echo theirs > new; mv new d/s.jsonl", moved, "d/s-recovered.jsonl"),
        ("echo theirs > d/s.jsonl", moved, "d/s-recovered.jsonl"),
    ] {
        let sandbox = counting();
        let meddling = std::sync::Mutex::new(shell(&sandbox, script));
        sandbox.server.answer_with(move |request| {
            if request.last_message().contains('4') {
                assert!(meddling.lock().unwrap().status().unwrap().success());
            }
            Reply::text(request.last_message())
        });
        let report = sandbox.run("run p.toml --session d/s.jsonl --json").exits(0).reports(notice).json();
        assert!(report["file"].as_str().unwrap().ends_with(file), "{script}");
        assert_eq!(counts(&sandbox.show(file)), Vec::from_iter(1..=STEPS as u64), "{script}");
        assert_eq!(sandbox.read("d/s.jsonl") == "theirs\n", notice == moved, "{script}");
    }
}
