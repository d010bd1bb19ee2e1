//! Four interleaved conversations through the proxy. They have one system prompt, and each grows by 2 KB a call.

use std::collections::HashSet;
use std::io::{BufReader, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::Stdio;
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
fn text(seed: usize) -> String {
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
        let body = json!({"model": "mock", "messages": history}).to_string();
        let head = format!("POST /v1/chat/completions HTTP/1.1\r\nhost: 127.0.0.1\r\ncontent-length: {}", body.len());
        stream.get_mut().write_all(format!("{head}\r\n\r\n{body}").as_bytes()).unwrap();
        let mut reply: Value = serde_json::from_slice(&read_message(&mut stream).unwrap()).unwrap();
        history.push(reply["choices"][0]["message"].take());
        distinct.extend(history.iter().rev().take(3).map(|message| message["content"].as_str().unwrap().to_owned()));
    }
    rustix::process::kill_process(rustix::process::Pid::from_child(&proxy), rustix::process::Signal::TERM).unwrap();
    proxy.wait().unwrap();
    distinct.iter().map(String::len).sum()
}

pub fn measure() {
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
        // `memory` reads the run in the same way, and has nothing to work out.
        let [with, without] = ["check", "memory"].map(|word| {
            let mut command = baton(home.path(), UNUSED_URL);
            command.args([word, "log"]).stdout(Stdio::null());
            ms(quantile(&[(); 15].map(|()| time_of(&mut command)), 0.5))
        });
        println!("{calls} calls: findings add {:.0} ms to {without:.0} (target: under 100)", with - without);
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
