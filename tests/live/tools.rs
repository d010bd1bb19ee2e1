//! Against the reference MCP servers: with scripted replies, and with a real model.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};

use serde_json::json;

use crate::support::*;

#[test]
#[ignore = "needs mcp-server-filesystem"]
fn the_filesystem_server_is_held_to_approval_and_authority_and_replays() {
    let sandbox = Sandbox::with(
        "[input]\nro = false\n[agents.boss]\nemit = \"{'read_only': input.ro}\"\nnext = 'clerk'\n[agents.clerk]\n\
         tools = ['box/read_text_file', { name = 'box/write_file', approve = true }]",
    );
    sandbox.write("work/in.txt", "neap");
    sandbox.serve(json!({"command": "mcp-server-filesystem", "args": [sandbox.path("work")]}));
    let at = |name: &str, content: &str| json!({"path": sandbox.path(name), "content": content}).to_string();
    let ask = || {
        sandbox.calls(&[
            ("read_text_file", &at("work/in.txt", "")),
            ("read_text_file", &at("p.toml", "")),
            ("write_file", &at("work/out.txt", "a")),
        ])
    };
    ask();
    let calls = tool_calls(of(&sandbox.report("--input ro=true", 0), "clerk"));
    assert_eq!(calls, ["box/read_text_file ok", "box/read_text_file error", "box/write_file violation"]);
    assert_eq!(sandbox.server.requests()[1].results()[0], "neap");

    ask();
    sandbox.report("", 3);
    assert!(!sandbox.path("work/out.txt").exists());
    sandbox.write("args.json", at("work/out.txt", "edited"));
    sandbox.run("review approve s.jsonl c4 --payload args.json").exits(0);
    sandbox.run("resume s.jsonl").exits(0);
    assert_eq!(sandbox.read("work/out.txt"), "edited");
    std::fs::remove_dir_all(sandbox.path("work")).unwrap();
    sandbox.replays("s.jsonl");
}

#[test]
#[ignore = "needs mcp-server-fetch"]
fn the_fetch_server_reads_a_page() {
    let (sandbox, pages) =
        (Sandbox::with("[agents.a]\ntools = ['box/fetch']"), TcpListener::bind("127.0.0.1:0").unwrap());
    sandbox.serve(json!({"command": "mcp-server-fetch", "args": ["--ignore-robots-txt", "--allow-private-ips"]}));
    sandbox.calls(&[("fetch", &json!({"url": format!("http://{}/", pages.local_addr().unwrap())}).to_string())]);
    std::thread::spawn(move || {
        use std::io::{Read, Write};
        let mut stream = pages.accept().unwrap().0;
        assert!(stream.read(&mut [0; 4096]).unwrap() > 0);
        stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-type: text/plain\r\ncontent-length: 9\r\n\r\nneap tide").unwrap();
    });
    sandbox.run("run p.toml").exits(0).prints("neap tide");
}

struct Listening(Child);

impl Drop for Listening {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
#[ignore = "needs mcp-server-everything"]
fn a_server_on_streamable_http_answers() {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let mut command = Command::new("mcp-server-everything");
    command.arg("streamableHttp").env("PORT", port.to_string()).stdout(Stdio::null()).stderr(Stdio::null());
    let _server = Listening(command.spawn().unwrap());
    eventually("the server", || TcpStream::connect(("127.0.0.1", port)).is_ok());
    let sandbox = Sandbox::with("[agents.a]\ntool = 'box/get-sum'\narguments = { a = '1.5', b = '2' }");
    sandbox.serve(json!({"type": "http", "url": format!("http://127.0.0.1:{port}/mcp")}));
    assert!(sandbox.report("", 0)["output"]["text"].as_str().unwrap().contains("3.5"));
}

#[test]
#[ignore = "needs mcp-server-time, and a model that can call tools"]
fn a_real_model_calls_the_time_server_on_every_protocol() {
    let model = std::env::var("BATON_LIVE_TOOL_MODEL").expect("set BATON_LIVE_TOOL_MODEL");
    for provider in ["openai", "openai-responses", "anthropic"] {
        let (sandbox, _) = super::real();
        sandbox.serve(json!({"command": "mcp-server-time"}));
        let agent = "prompt = 'What time is it now in the timezone Asia/Tokyo?'\ntools = ['box/get_current_time']";
        sandbox.write("p.toml", format!("[agents.a]\n{agent}\ntemperature = 0"));
        let report = sandbox.report(&format!("--model {provider}/{model}"), 0);
        let call = &of(&report, "a")["tool_calls"][0];
        assert!(
            call["status"] == "ok" && call["result"].as_str().unwrap().contains("+09:00"),
            "{provider}: {report:#}"
        );
    }
}
