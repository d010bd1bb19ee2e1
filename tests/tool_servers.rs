//! The servers in the user's config: starting them, their failures, and their end.

use serde_json::json;

use crate::support::*;

fn one_call(tool: &str) -> Sandbox {
    Sandbox::with_tools(&format!("[agents.a]\ntool = {{ name = 'box/{tool}', timeout = 20 }}"))
}

#[test]
fn servers_come_from_either_file_and_are_listed() {
    let mut sandbox = one_call("read");
    sandbox.run("tools").exits(0).prints("box/read()  read-only\n    Does read").prints("box/rows()");
    std::fs::remove_file(sandbox.path("home/config/baton/mcp.json")).unwrap();
    sandbox.run("tools").exits(2).reports("mcp.json");
    sandbox.run("check p.toml").exits(0).reports("warning: there is no tool server `box`");
    sandbox.run("run p.toml").exits(2).reports("there is no tool server `box`");
    sandbox.configure("[mcpServers.box]\ncommand = '${STUB}'\napprove = ['write']\nautoApprove = []");
    sandbox.run("run p.toml").exits(2).reports("the variable STUB is not set");
    sandbox.set("STUB", &stub());
    assert_eq!(sandbox.run("tools box --json").json()[1]["approve"], true);
    sandbox.run("run p.toml").exits(0).prints("read #1");
}

#[test]
fn a_mistake_in_a_server_is_named_and_shows_no_value() {
    let sandbox = one_call("read");
    for (entry, code, message) in [
        (json!({"args": ["x"]}), 2, "either `command` or `url`"),
        (json!({"command": "x", "args": "s3cret-value"}), 2, "`args` must be a list"),
        (json!({"command": "x", "disabled": true}), 2, "it is disabled"),
        (json!({"type": "sse", "url": "http://127.0.0.1/s3cret-value"}), 2, "old SSE transport"),
        (json!({"url": "s3cret-value"}), 2, "not an HTTP address"),
        (json!({"command": "no-such-program"}), 1, "there is no program `no-such-program`"),
        (json!({"command": "npx --key s3cret-value"}), 1, "Put the rest in `args`"),
        (json!({"command": stub(), "cwd": "nowhere"}), 1, "its `cwd`"),
        (json!({"command": stub(), "approve": ["wrte"]}), 1, "Did you mean `write`?"),
        (
            json!({"command": BATON, "args": ["nonsense"]}),
            1,
            "did not start: it ended (exit status: 2). It last said: error",
        ),
    ] {
        sandbox.serve(entry);
        assert!(!sandbox.run("run p.toml").exits(code).reports(message).err.contains("s3cret"));
    }
    sandbox.write("home/config/baton/mcp.json", "{\"mcpServers\": {},\n}");
    sandbox.run("run p.toml").exits(2).reports("mcp.json:2: this is not valid JSON: trailing comma");
    let sandbox = Sandbox::with_tools("[agents.a]\nnext = 'b'\n[agents.b]\ntools = 'box/raed'");
    sandbox.run("run p.toml").exits(1).reports("has no tool `raed`").reports("Did you mean `read`?");
    assert!(sandbox.asked().is_empty());
}

#[test]
fn a_server_gets_no_key_to_a_model_and_its_own_reaches_no_log() {
    let sandbox = one_call("env");
    sandbox.serve(json!({"command": stub(), "env": {"API_TOKEN": "tok-0123456789", "PORT": 80}}));
    let ran = sandbox.run("run p.toml --session s.jsonl").exits(0).prints("API_TOKEN=[key]").prints("PORT=80");
    assert!(!ran.out.contains("OPENAI") && !ran.err.contains("starting"));
    sandbox.change("p.toml", "box/env", "box/die");
    sandbox
        .run("run p.toml --session t.jsonl")
        .exits(1)
        .reports("it ended (exit status: 7). It last said: Error: out of cheese, with [key]");
    assert!(!(sandbox.read("s.jsonl") + &sandbox.read("t.jsonl")).contains("tok-0123"));
}

#[test]
fn what_a_server_repeats_of_its_secrets_is_masked_and_its_other_settings_are_not() {
    let mut sandbox = one_call("env");
    sandbox.set("HTTPS_PROXY", "http://me:gate9@127.0.0.1:9");
    let env = json!({"GITHUB_PAT": "abcdefghij", "DB_PWD": "swordfish", "PGPASSWORD": "tiger", "REGION_CODE": "eu-central-1"});
    sandbox.serve(json!({"command": stub(), "env": env}));
    let ran = sandbox.run("run p.toml --session s.jsonl").exits(0).prints("REGION_CODE=eu-central-1");
    let all = ran.prints("HTTPS_PROXY=http://me:[key]@127.0.0.1:9").out + &sandbox.read("s.jsonl");
    ["abcdefghij", "swordfish", "tiger", "gate9"].iter().for_each(|secret| assert!(!all.contains(secret), "{secret}"));
}

#[test]
#[cfg(unix)]
fn a_server_that_fails_to_start_gives_away_none_of_its_arguments() {
    let mut sandbox = one_call("read");
    sandbox.set("DB_PASS", "otter");
    let script = "echo error: bad arguments $* >&2";
    let args = ["--password", "tiger", "--api-key=abcdefghij", "-H", "Authorization: Bearer klmnopqrst", "a1b2c3d4e5"];
    sandbox.serve(
        json!({"command": "sh", "args": ([&["-c", script, "sh"], &args[..], &["${DB_PASS}", "notes"]].concat())}),
    );
    let said = "bad arguments --password [key] --api-key=[key] -H Authorization: Bearer [key] [key] [key] notes";
    sandbox.run("run p.toml --session s.jsonl").exits(1).reports(said);
    assert!(sandbox.read("s.jsonl").contains(said));
}

#[test]
fn a_tool_that_the_config_switches_off_does_not_run() {
    let sandbox = one_call("write");
    let serve = |mut keys: serde_json::Value| {
        keys["command"] = stub().into();
        sandbox.serve(keys);
    };
    for keys in [
        json!({"disabledTools": ["write", "long_gone"]}),
        json!({"excludeTools": ["wr*"]}),
        json!({"disabled_tools": ["box_write"]}),
        json!({"includeTools": ["read"]}),
        json!({"enabled_tools": ["read", "write"], "excludeTools": ["write"]}),
        json!({"tools": ["read"]}),
        json!({"disabledTools": ["@box/write"]}),
        json!({"toolFilter": {"blockedToolNames": ["write"]}}),
        json!({"tools": {"exclude": ["write"]}}),
        json!({"tools": {"write": {"enabled": false}}}),
    ] {
        serve(keys);
        sandbox.run("run p.toml").exits(1).reports("`box/write` is disabled by `");
        sandbox.run("check p.toml").exits(0).reports("warning: the tool `box/write` is disabled");
        assert!(!sandbox.run("tools").exits(0).prints("box/read").out.contains("box/write"));
    }
    for (keys, code, why) in [
        (json!({"enabled": false}), 2, "it is disabled"),
        (json!({"enabled": "false"}), 2, "`enabled` must be true or false"),
        (json!({"disabledTools": "write"}), 2, "must be a list of tool names"),
        (json!({"aprove": true}), 2, "Did you mean `approve`?"),
        (json!({"disable": true}), 2, "Did you mean `disabled`?"),
        (json!({"exludeTools": ["write"]}), 2, "Did you mean `excludeTools`?"),
        (json!({"excludeTools": ["wirte"]}), 1, "Did you mean `write`?"),
        (json!({"require_approval": "always"}), 3, "needs approval"),
    ] {
        serve(keys);
        sandbox.run("run p.toml").exits(code).reports(why);
    }
    for (top, code) in [
        (json!({"excludeTools": ["box__write"]}), 1),
        (json!({"permissions": {"deny": ["Bash(rm:*)", "mcp__box"]}}), 1),
        (json!({"mcp": {"excluded": ["box"]}}), 2),
    ] {
        let mut file = top;
        file["mcpServers"] = json!({"box": {"command": stub()}});
        sandbox.write("home/config/baton/mcp.json", file.to_string());
        sandbox.run("run p.toml").exits(code).reports("is disabled");
    }
    assert!(sandbox.ran().is_empty());
    serve(
        json!({"enabled": true, "disabledTools": ["read"], "tools": ["*"], "autoApprove": ["write"], "trust": true, "timeout": 5}),
    );
    sandbox.run("run p.toml").exits(0).prints("write #1");
}

#[test]
fn a_server_that_hangs_or_floods_is_cut_off() {
    for tool in ["flood", "chatter"] {
        one_call(tool).run("run p.toml").exits(1).reports("it sent more than the limit of 8 MB");
    }
    let sandbox = one_call("hang");
    sandbox.change("p.toml", "20", "0.2");
    sandbox.run("run p.toml").exits(1).reports("timed out after 0.2 s, waiting for box/hang");
    sandbox.change("p.toml", "}", "}\non_fail = 'b'\n[agents.b]\nemit = 'received.timed_out'");
    assert_eq!(sandbox.report("", 0)["output"], true);
}

#[test]
fn a_call_that_got_no_answer_is_run_again_only_if_a_person_says_so() {
    let sandbox = one_call("die");
    sandbox.run("run p.toml --session s.jsonl").exits(1);
    sandbox.write("mended", "");
    for _ in 0..2 {
        sandbox.run("resume s.jsonl").exits(3).reports("c1 was the same call and got no answer");
    }
    assert_eq!(sandbox.ran().len(), 1);
    sandbox.run("review approve s.jsonl c2").exits(0);
    sandbox.run("resume s.jsonl").exits(0).prints("die #2");
    sandbox.replays("s.jsonl");
}

#[cfg(target_os = "linux")]
fn all_end(sandbox: &Sandbox) {
    for pid in sandbox.lines("pids.log") {
        let state = || std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
        eventually("a child to end", || state().is_empty() || state().contains(") Z "));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn no_child_outlives_baton_and_a_call_that_a_crash_cut_short_is_asked_about() {
    use rustix::process::{Pid, Signal, kill_process};

    for (signal, why) in [(Signal::KILL, "Baton stopped while this call was running"), (Signal::INT, "got no answer")] {
        let sandbox = Sandbox::with_tools("[agents.a]\ntool = 'box/spawn'\nnext = 'b'\n[agents.b]\ntool = 'box/hang'");
        let mut baton =
            sandbox.command("run p.toml --session s.jsonl").stderr(std::process::Stdio::null()).spawn().unwrap();
        eventually("the call", || sandbox.ran().len() == 2 && sandbox.lines("pids.log").len() == 2);
        kill_process(Pid::from_child(&baton), signal).unwrap();
        baton.wait().unwrap();
        all_end(&sandbox);

        assert_eq!(sandbox.run("review list").out.contains("b calls box/hang"), signal == Signal::KILL);
        sandbox.write("mended", "");
        let report = sandbox.run("resume s.jsonl --json").exits(3).reports(why).json();
        sandbox.run(&format!("review approve s.jsonl {}", report["held_tool_calls"][0]["id"])).exits(0);
        sandbox.run("resume s.jsonl").exits(0).prints("hang #3");
        all_end(&sandbox);
    }
}

#[test]
fn parallel_arms_share_one_server() {
    let sandbox = Sandbox::with_tools(
        "start = { each = '[1, 2, 3]', to = 'a' }\n[agents.a]\ntool = 'box/write'\narguments = { n = 'received' }",
    );
    sandbox.report("", 0);
    assert_eq!((sandbox.ran().len(), sandbox.lines("pids.log").len()), (3, 1));
}

#[test]
fn streamable_http_works_and_fails_like_stdio() {
    for streams in [false, true] {
        let (sandbox, (server, calls)) = (one_call("write"), tools_over_http(streams));
        let headers = json!({"Authorization": "Bearer ${OPENAI_API_KEY}"});
        sandbox.serve(json!({"type": "http", "url": format!("{}/mcp", server.url()), "headers": headers}));
        assert_eq!(sandbox.report("", 0)["output"]["text"], "write of {}");
        assert_eq!(*calls.lock().unwrap(), ["write {}"]);
        assert_eq!(server.requests()[0].headers["authorization"], format!("Bearer {KEY}"));
        assert!(!sandbox.read("s.jsonl").contains(KEY) && !sandbox.read("s.jsonl").contains(&server.url()));

        sandbox.change("p.toml", "box/write", "box/flood");
        sandbox.run("run p.toml").exits(1).reports("it sent more than the limit of 8 MB");
        sandbox.change("p.toml", "box/flood', timeout = 20", "box/hang', timeout = 0.2");
        sandbox.run("run p.toml").exits(1).reports("timed out after 0.2 s");
        server.queue(Reply::raw(401, "").with("www-authenticate", "Bearer"));
        sandbox.run("run p.toml").exits(1).reports("it wants authorisation");
    }
}

#[test]
fn a_redirect_is_not_followed() {
    let (sandbox, (elsewhere, _)) = (one_call("write"), tools_over_http(false));
    sandbox.server.queue(Reply::raw(307, "").with("location", &elsewhere.url()));
    sandbox.serve(json!({"url": format!("{}/s3cret-path", sandbox.server.url())}));
    assert!(!sandbox.run("run p.toml").exits(1).reports("307").err.contains("s3cret"));
    assert!(elsewhere.requests().is_empty());
}
