//! How soon the review queue shows a folder of 1,000 held runs, and how soon it moves in them.

use std::fs;

use serde_json::json;

use crate::model::{chunk, respond, serve};
use crate::terminal::Terminal;
use crate::timing::{baton, folder, ms, quantile};

const RUNS: usize = 1000;
const PIPELINE: &str = include_str!("../tests/cases/post-mortem/pipeline.toml");
const BODY: &str = include_str!("../tests/cases/post-mortem/body.md");

pub fn measure() {
    let port = serve(|_, stream| {
        let actions = ["Refuse unknown settings", "Alert on the pool"];
        let draft =
            json!({"title": "Checkout outage", "severity": "major", "minutes": 47, "body": BODY, "actions": actions});
        let said = chunk(json!({"role": "assistant", "content": draft.to_string()}), Some("stop"));
        respond(stream, &(said + "data: [DONE]\n\n"))
    });
    let (home, url) = (folder(), format!("http://127.0.0.1:{port}/v1"));
    fs::write(home.path().join("p.toml"), PIPELINE.replace("## Takeaways", "## Lessons for everyone")).unwrap();
    let session = |number: usize| format!("held/{number}.jsonl");
    for number in 0..RUNS {
        let mut run = baton(home.path(), &url);
        run.args(["run", "p.toml", "--session", &session(number), "--input", &format!("incident=Outage {number}")]);
        assert_eq!(run.output().unwrap().status.code(), Some(3));
    }
    let open = || {
        let mut terminal = Terminal::open(home.path(), &url, &["review", "held"]);
        let shown =
            terminal.until(|text| text.contains(&format!("Waiting · {RUNS}")) && text.contains("Checkout outage"));
        (shown - terminal.started, terminal)
    };
    let time = ms(quantile(&Vec::from_iter((0..7).map(|_| open().0)), 0.5));
    let size = home.path().join(session(0)).metadata().unwrap().len() / 1000;
    println!("the queue on {RUNS} held runs of {size} KB: {time:.0} ms (target: under 300)");

    let (_, mut terminal) = open();
    let times = Vec::from_iter((0..300).map(|_| terminal.press("j", str::to_owned)));
    let [median, p99] = [0.5, 0.99].map(|share| ms(quantile(&times, share)));
    println!("moving to the next run: p99 {p99:.1} ms. Median {median:.1} ms");
}
