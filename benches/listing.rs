//! How soon `baton sessions` lists 5,000 runs.

use std::fs;
use std::time::Instant;

use serde_json::json;

use crate::model::{chunk, respond, serve};
use crate::timing::{baton, folder, ms, quantile};

const RUNS: usize = 5000;
const PIPELINE: &str = "model = 'openai/test'\ninput.notes = ''\nagents.a = { next = 'b' }\nagents.b = {}";
const BODY: &str = include_str!("../tests/cases/post-mortem/body.md");

pub fn measure() {
    let port = serve(|_, stream| {
        respond(stream, &(chunk(json!({"role": "assistant", "content": BODY}), Some("stop")) + "data: [DONE]\n\n"))
    });
    let (home, url) = (folder(), format!("http://127.0.0.1:{port}/v1"));
    fs::write(home.path().join("p.toml"), PIPELINE).unwrap();
    let run = |arguments: &[&str]| {
        let started = Instant::now();
        let output = baton(home.path(), &url).args(arguments).output().unwrap();
        assert!(output.status.success());
        (started.elapsed(), String::from_utf8(output.stdout).unwrap())
    };
    run(&["run", "p.toml", "--name", "first", "--input", &format!("notes={BODY}")]);
    let list: serde_json::Value = serde_json::from_str(&run(&["sessions", "--json"]).1).unwrap();
    let first = std::path::Path::new(list["sessions"][0]["file"].as_str().unwrap());
    let text = fs::read_to_string(first).unwrap();
    for number in 1..RUNS {
        let copy = text.replacen(r#""title":"first""#, &format!(r#""title":"run-{number}""#), 1);
        fs::write(first.with_file_name(format!("{number}.jsonl")), copy).unwrap();
    }
    let (unindexed, table) = run(&["sessions"]);
    assert_eq!(table.lines().count(), RUNS + 1);
    let median = |arguments: &[&str]| ms(quantile(&Vec::from_iter((0..9).map(|_| run(arguments).0)), 0.5));
    let [table, json] = [&["sessions"][..], &["sessions", "--json"]].map(median);
    println!("{RUNS} runs of {} KB: {table:.0} ms, as JSON {json:.0} ms (target: under 200)", text.len() / 1000);
    println!("with no index: {:.0} ms. The oldest by its name: {:.0} ms", ms(unindexed), median(&["log", "first"]));
}
