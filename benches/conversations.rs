//! Four interleaved conversations through the proxy. They have one system prompt, and each grows by 2 KB a call.
//! And for findings, one conversation of a team.

use std::collections::HashSet;
use std::io::{BufReader, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use serde_json::{Value, json};

use crate::model::{read_message, respond, serve};
use crate::proxy::start;
use crate::terminal::Terminal;
use crate::timing::{baton, folder, ms, peak_memory, quantile, time_of};

const UNUSED_URL: &str = "http://127.0.0.1:1/v1";
const WORDS: &str = "the order was late because a driver missed one depot and nobody told our customer about its \
                     refund which then took nine more days to arrive at their bank in Lisbon";

/// 1 KB of sentences that no other seed gives.
pub fn text(seed: usize) -> String {
    let (words, mut state) = (Vec::from_iter(WORDS.split(' ')), seed as u64);
    let mut text = format!("Note {seed}:");
    while text.len() < 1000 {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        text.extend([if state >> 60 == 0 { ".\n" } else { " " }, words[(state >> 33) as usize % words.len()]]);
    }
    text
}

/// Writes the session `log`, and gives the bytes of its distinct text.
fn record(home: &Path, calls: usize) -> usize {
    let answered = AtomicUsize::new(1);
    let upstream = serve(move |_, stream| {
        let message = json!({"role": "assistant", "content": text(answered.fetch_add(1, Ordering::SeqCst))});
        respond(stream, &json!({"choices": [{"message": message, "finish_reason": "stop"}]}).to_string())
    });
    let (mut proxy, port) = start(home, upstream, &["--session", "log"]);
    let mut stream = BufReader::new(TcpStream::connect(("127.0.0.1", port)).unwrap());
    let system = format!("You are Support. {}", text(0));
    let (mut histories, mut distinct) = (vec![vec![json!({"role": "system", "content": system})]; 4], HashSet::new());
    for call in 0..calls {
        let history = &mut histories[call % 4];
        history.push(json!({"role": "user", "content": text(usize::MAX - call)}));
        let reply = post(&mut stream, &json!({"model": "mock", "messages": history}));
        history.push(reply);
        distinct.extend(history.iter().rev().take(3).map(|message| message["content"].as_str().unwrap().to_owned()));
    }
    stop(&mut proxy);
    distinct.iter().map(String::len).sum()
}

/// `memory` reads a run as `check` does, and has nothing to work out.
fn findings(home: &Path, name: &str) {
    let [mut with, mut without] = ["check", "memory"].map(|word| {
        let mut command = baton(home, UNUSED_URL);
        command.args([word, "log"]).stdout(Stdio::null());
        command
    });
    let added = [(); 21].map(|()| time_of(&mut with).saturating_sub(time_of(&mut without)));
    println!("{name}: findings add {:.0} ms (target: under 100)", ms(quantile(&added, 0.5)));
}

/// One conversation, in which two agents use a tool, ask a helper that never gets the user's values, and transfer.
fn record_a_team(home: &Path, calls: usize) {
    let answered = AtomicUsize::new(1 << 20);
    let upstream = serve(move |body, stream| {
        let request: Value = serde_json::from_slice(body).unwrap();
        let (length, tools) = (request["messages"].as_array().unwrap().len(), &request["tools"]);
        let name = &tools[length / 2 % 4]["function"]["name"];
        let message = match name.as_str() {
            None => json!({"role": "assistant", "content": text(answered.fetch_add(1, Ordering::SeqCst))[..400]}),
            Some(name) => {
                let arguments = if name == "ask_helper" { json!({"input": text(length)[..200]}) } else { json!({}) };
                let function = json!({"name": name, "arguments": arguments.to_string()});
                json!({"role": "assistant", "tool_calls": [{"id": format!("call_{length:08}"), "function": function}]})
            }
        };
        respond(stream, &json!({"choices": [{"message": message, "finish_reason": "stop"}]}).to_string())
    });
    let (mut proxy, port) = start(home, upstream, &["--session", "log"]);
    let mut stream = BufReader::new(TcpStream::connect(("127.0.0.1", port)).unwrap());
    let mut ask = |system: &str, history: &[Value], tools: &[&str]| {
        let messages = [&[json!({"role": "system", "content": system})], history].concat();
        let tools = Value::from_iter(tools.iter().map(|name| json!({"type": "function", "function": {"name": name}})));
        post(&mut stream, &json!({"model": "mock", "messages": messages, "tools": tools}))
    };
    let mut history = vec![json!({"role": "user", "content": "Please mend order 1182, for under 400 euros."})];
    let mut agents = [("You are Sales.", "transfer_to_repairs"), ("You are Repairs.", "transfer_to_sales")];
    for round in 0..calls * 4 / 5 {
        let said = ask(agents[0].0, &history, &[agents[0].1, "look", "ask_helper", "read"]);
        let call = &said["tool_calls"][0];
        let arguments: Value = serde_json::from_str(call["function"]["arguments"].as_str().unwrap()).unwrap();
        let result = match call["function"]["name"].as_str().unwrap() {
            "ask_helper" => {
                ask("You are Helper.", &[json!({"role": "user", "content": arguments["input"]})], &[])["content"].take()
            }
            "look" | "read" => text(usize::MAX - round).into(),
            _ => {
                agents.reverse();
                "Transferred".into()
            }
        };
        let result = json!({"role": "tool", "tool_call_id": call["id"], "content": result});
        history.extend([said, result]);
    }
    stop(&mut proxy);
}

/// Gives the message of the reply.
fn post(stream: &mut BufReader<TcpStream>, body: &Value) -> Value {
    let body = body.to_string();
    let head = format!("POST /v1/chat/completions HTTP/1.1\r\nhost: 127.0.0.1\r\ncontent-length: {}", body.len());
    stream.get_mut().write_all(format!("{head}\r\n\r\n{body}").as_bytes()).unwrap();
    serde_json::from_slice::<Value>(&read_message(stream).unwrap()).unwrap()["choices"][0]["message"].take()
}

fn stop(proxy: &mut Child) {
    rustix::process::kill_process(rustix::process::Pid::from_child(proxy), rustix::process::Signal::TERM).unwrap();
    proxy.wait().unwrap();
}

pub fn measure() {
    let team = folder();
    record_a_team(team.path(), 1000);
    findings(team.path(), "1000 calls of a team");
    let commands: [&[&str]; 6] = [
        &["show", "log"],
        &["save", "log", "f.json", "--force"],
        &["show", "f.json"],
        &["trace", "log", "nine more days"],
        &["trace", "log", "a zebra"],
        &["trace", "f.json", "nine more days"],
    ];
    let [small, large] = [100, 1000].map(|calls| {
        let home = folder();
        let distinct = record(home.path(), calls);
        let measured = commands.map(|words| {
            let mut command = baton(home.path(), UNUSED_URL);
            command.args(words).stdout(Stdio::null());
            (ms(quantile(&[(); 7].map(|()| time_of(&mut command)), 0.5)), peak_memory(&mut command))
        });
        findings(home.path(), &format!("{calls} calls"));
        let sizes = ["log", "f.json"].map(|name| home.path().join(name).metadata().unwrap().len() as f64 / 1e6);
        let most = (3 * distinct + 2000 * calls) as f64 / 1e6;
        println!("{calls} calls: session {:.2} MB, fixture {:.2} MB (target: at most {most:.2})", sizes[0], sizes[1]);
        for file in ["log", "f.json"] {
            let paint = |()| -> Duration {
                let mut terminal = Terminal::open(home.path(), UNUSED_URL, &["open", file]);
                terminal.until(|text| text.contains("Checklist")) - terminal.started
            };
            println!("  first paint of {file}: {:.0} ms (target: under 300)", ms(quantile(&[(); 7].map(paint), 0.5)));
        }
        (sizes, measured)
    });
    let [session, fixture] = [0, 1].map(|index| large.0[index] / small.0[index]);
    println!("ten times the calls (target: at most 12×): session {session:.1}×, fixture {fixture:.1}×");
    for (words, ((time, memory), (small_time, small_memory))) in commands.iter().zip(large.1.into_iter().zip(small.1)) {
        let (name, longer, larger) = (words.join(" "), time / small_time, memory / small_memory);
        println!("  {name:<28} {time:>5.0} ms ({longer:.1}×), {memory:>4.0} MiB ({larger:.1}×)");
    }
}
