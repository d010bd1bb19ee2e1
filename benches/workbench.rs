//! How soon the workbench paints: on opening a long session, and after a key. And that it sleeps when nothing happens.

use std::io::Write;
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::model::{chunk, serve};
use crate::pingpong::{ANY_FIELDS, REWORDED, model, nested, on_baton};
use crate::terminal::Terminal;
use crate::timing::{folder, ms, quantile, status_figure};

const PRESSES: usize = 300;
const UNUSED_URL: &str = "http://127.0.0.1:1/v1";
const PAGE_DOWN: &str = "\x1b[6~";

/// A folder whose `log` is a finished run.
fn session<T: ToString>(
    handoffs: u32,
    changes: &[(&str, &str)],
    payload: impl Fn(u64) -> T + Send + Sync + 'static,
) -> TempDir {
    let home = folder();
    assert!(on_baton(home.path(), &model(payload), handoffs, changes).status().unwrap().success());
    home
}

fn open(home: &TempDir) -> (Terminal, Duration) {
    let mut terminal = Terminal::open(home.path(), UNUSED_URL, &["open", "log"]);
    let took = terminal.until(|text| text.contains("FINISHED")) - terminal.started;
    (terminal, took)
}

/// Presses the keys in turn, over and over. Each must change what is `watched`.
fn report<T: PartialEq>(name: &str, terminal: &mut Terminal, keys: &[&str], watched: impl Fn(&str) -> T) {
    let times = Vec::from_iter(keys.iter().cycle().take(PRESSES).map(|key| terminal.press(key, &watched)));
    let [median, p99] = [0.5, 0.99].map(|share| ms(quantile(&times, share)));
    println!("{name:<36} p99 {p99:>6.1} ms (target: under 16). Median {median:.1} ms");
}

/// Into the key of the payload's first field, so that each version is JSON and is judged.
fn typing(name: &str, terminal: &mut Terminal) {
    terminal.press("e", |text| text.contains("· editing"));
    terminal.press("\x1b[B\x1b[C\x1b[C\x1b[Cx", |text| text.contains("\"xnote"));
    report(&format!("{name}, typing"), terminal, &["y", "\x7f"], |text| text.contains("\"xynote"));
    terminal.press("\x03", |text| text.contains("· editing"));
}

fn first_paint(name: &str, home: &TempDir) {
    let time = ms(quantile(&Vec::from_iter((0..7).map(|_| open(home).1)), 0.5));
    let size = home.path().join("log").metadata().unwrap().len() as f64 / 1e6;
    println!("first paint, {name}: {time:.0} ms (target: under 300). The file has {size:.0} MB");
}

pub fn long_session() {
    first_paint(
        "each payload in three spellings",
        &session(10_000, &[ANY_FIELDS, REWORDED], |n| format!("{}\n", nested(n))),
    );
    let home = session(10_000, &[ANY_FIELDS], nested);
    first_paint("each payload passed on unchanged", &home);
    let (mut terminal, _) = open(&home);
    report("10,000 handoffs, moving", &mut terminal, &["k", "k", "\x1b[5~", "j"], str::to_owned);
    let opened = ms(terminal.press("O", |text| text.contains("Overview")));
    println!("10,000 handoffs, opening the overview: {opened:.0} ms");
    report("10,000 handoffs, overview", &mut terminal, &["k", "k", "\x1b[5~", "j"], str::to_owned);
    terminal.press("O", |text| text.contains("Overview"));
    typing("10,000 handoffs", &mut terminal);

    let switches = || -> u64 {
        let threads = std::fs::read_dir(format!("/proc/{}/task", terminal.process_id())).unwrap().flatten();
        let kinds = ["voluntary_ctxt_switches", "nonvoluntary_ctxt_switches"];
        threads.flat_map(|thread| kinds.map(|kind| status_figure(thread.path(), kind).unwrap())).sum()
    };
    let [before, after] = [1, 10].map(|seconds| {
        std::thread::sleep(Duration::from_secs(seconds));
        switches()
    });
    println!("idle for 10 s: {} wake-ups (target: none)", after - before);
}

/// The second handoff is the large one, and the first is small.
pub fn large_outputs() {
    let sentence = |n: usize| format!("Finding {n} is that the tide was {} cm above the chart's line.", n * 7 % 501);
    let lines = Value::from_iter((0..160_000).map(sentence));
    let line = Value::from(Vec::from_iter((0..16_000).map(sentence)).join(" "));
    for (name, large) in [("10 MB output", lines), ("1 MB line", line)] {
        let home = session(
            2,
            &[ANY_FIELDS],
            move |n| json!({"note": "", "n": n, "more": if n == 2 { &large } else { &Value::Null }}),
        );
        let (mut terminal, _) = open(&home);
        let selected = |text: &str| text.split('▶').nth(1).and_then(|row| row.split(' ').nth(1)).map(String::from);
        report(&format!("{name}, selecting"), &mut terminal, &["k", "j"], selected);
        std::thread::sleep(Duration::from_secs(1));
        terminal.press("k", selected);
        println!(
            "{name}: its text shows after {:.0} ms",
            ms(terminal.press("j", |text| text.contains("Finding 3 is")))
        );
        for (pane, key) in [("raw", "2"), ("payload", "3")] {
            terminal.press(key, str::to_owned);
            if pane == "payload" && name == "10 MB output" {
                // Opens the list.
                terminal.press("G", str::to_owned);
                terminal.press("\r", |text| text.contains("Finding 9 "));
                terminal.press("g", str::to_owned);
            }
            let keys = [PAGE_DOWN, PAGE_DOWN, "j", "j", "G", "k", "g"];
            report(&format!("{name}, scrolling {pane}"), &mut terminal, &keys, str::to_owned);
        }
    }
}

pub fn editor() {
    for (name, tasks) in [("100 KB payload", 9), ("1 MB payload", 88)] {
        let payload = move |n| json!({"note": "", "n": n, "more": Vec::from_iter((0..tasks).map(nested))});
        typing(name, &mut open(&session(1, &[ANY_FIELDS], payload)).0);
    }
    let paragraph = |n| {
        format!("## Part {n}\n\nThe **tide** was {n} cm above the line, as `gauge` read it.\n\n```sh\ngauge {n}\n```\n")
    };
    let payload = move |n| json!({"note": String::from_iter((0..11_000).map(paragraph)), "n": n});
    let home = session(1, &[ANY_FIELDS], payload);
    let (mut terminal, _) = open(&home);
    terminal.until(|text| text.contains("## Part 1"));
    terminal.press("3\r\x1b[B\x1b[Bx", |text| text.contains("xThe"));
    report("1 MB of Markdown in a field, typing", &mut terminal, &["y", "\x7f"], |text| text.contains("xyThe"));
}

/// A reply that never ends, at about 1000 pieces a second. The keys move the focus, which the stream does not.
pub fn streaming() {
    let port = serve(|_, stream| {
        stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n")?;
        (0_u64..).try_for_each(|n| {
            std::thread::sleep(Duration::from_millis(1));
            let piece = if n % 40 == 0 { format!("\n\n## Part {n}\n") } else { format!("**word** {n} ") };
            stream.write_all(chunk(json!({"content": piece}), None).as_bytes())
        })
    });
    let (home, base_url) = (folder(), format!("http://127.0.0.1:{port}/v1"));
    let mut terminal = Terminal::open(home.path(), &base_url, &["step", "researcher-writer", "--model", "openai/mock"]);
    terminal.until(|text| text.contains("READY"));
    terminal.press(" ", |text| text.contains("Part"));
    let focused = |text: &str| text.split('┏').nth(1).and_then(|title| title.chars().nth(1));
    report("while streaming", &mut terminal, &["2", "3", "1", "0"], focused);
}
