//! Expectations on a run's output, also judged by a model.

use serde_json::json;

use crate::support::*;

const POLITE: &str = r#"--expect "judge('Is it polite?')""#;

/// Its writer repeats its prompt, and its judge likes the word "please".
fn letter() -> Sandbox {
    let sandbox = Sandbox::with(
        "input.word = 'please'\noutput = '{\"letter\": payload.text}'\nagents.a.prompt = 'Pay, {{ input.word }}.'",
    );
    sandbox.server.answer_with(|request| match request.last_message().split_once("The payload:") {
        Some((_, about)) => {
            let answer = if about.contains("please") { "yes" } else { "no" };
            Reply::text(&json!({"reason": "It turns on one small word.", "answer": answer}).to_string())
        }
        None => Reply::text(request.last_message()),
    });
    sandbox.run("run p.toml --session s.jsonl").exits(0);
    sandbox
}

#[test]
fn the_output_is_checked_wherever_the_run_ends() {
    let sandbox = letter();
    sandbox.run(r#"save s.jsonl f.json --expect "output.letter == 'x'""#).exits(2).reports("does not meet it");
    sandbox.run(r#"save s.jsonl f.json --expect "output.letter | length >= 5""#).exits(0);
    sandbox.run("test f.json").exits(0).prints("1 expectation");
    sandbox.change("p.toml", "payload.text}", "\"\"}");
    sandbox.run("test f.json --update").exits(1).prints("misses what is expected");
    sandbox.run(r#"run p.toml --break "output.letter""#).exits(2).reports("unknown variable `output`");
}

#[test]
fn a_judges_answer_is_kept_and_holds_only_for_the_text_that_it_saw() {
    let sandbox = letter();
    sandbox.run(&format!("save s.jsonl f.json {POLITE} --redact Pay")).exits(0).reports("openai/test says yes");
    assert!(!sandbox.read("f.json").contains("Pay,"));
    sandbox.run("test f.json").exits(0);
    sandbox.run(&format!("save s.jsonl g.json {POLITE} --judge openai/other")).exits(0);
    sandbox.run("test g.json").exits(0);
    assert_eq!(sandbox.models(), ["test", "test", "other"]);

    sandbox.change("p.toml", "payload.text}", "payload.text ~ \"!\"}");
    sandbox.run("test g.json --update").exits(1).prints("has not been judged").prints("--record");
    sandbox.run("test g.json --record").exits(0);
    sandbox.run("test g.json").exits(0);
    sandbox.change("p.toml", "{{ input.word }}", "now");
    sandbox.run("test g.json --record").exits(1).prints("The judge says no: It turns on one small word.");
}

#[test]
fn eval_and_compare_count_what_the_judge_says_and_what_it_costs() {
    let sandbox = letter();
    sandbox.write("rows.csv", "word\nplease\nnow\n");
    let line = format!(r#"eval p.toml --inputs rows.csv {POLITE} --expect "'Pay' in output.letter" --json"#);
    let result = sandbox.run(&line).exits(1).json();
    let expected = result["checks"].as_array().unwrap().iter().filter(|it| it["kind"] == "expect");
    assert_eq!(Vec::from_iter(expected.map(|it| it["sides"][0]["passed"].clone())), [1, 2]);
    assert_eq!(result["sides"][0]["totals"]["calls"], 4);

    // A judge that gives no verdict is neither a pass nor a miss.
    sandbox.server.answer_with(|_| Reply::text("Perhaps."));
    sandbox.run(&format!("eval p.toml --inputs rows.csv {POLITE}")).exits(1).prints("gave no verdict");
}

#[test]
fn a_slip_in_an_expectation_is_no_pass() {
    let sandbox = letter();
    for (expression, words) in [
        ("judge('Is it rude?') != 'no'", "true or false"),
        ("judge", "needs a question"),
        ("judge('')", "needs a question"),
        ("judge('Has it {{ input.word }}?')", "no template"),
        ("'please' not in output", "Write `in output.letter`"),
    ] {
        sandbox.run(&format!(r#"save s.jsonl f.json --expect "{expression}""#)).exits(2).reports(words);
    }
    sandbox
        .run(r#"save s.jsonl f.json --expect "'please' in output | string" --expect "judge('Is it ' ~ input.word)""#)
        .exits(0);
}

#[test]
fn a_prompt_that_prints_one_short_field_has_not_dropped_the_answer() {
    let sandbox = Sandbox::with(
        "agents.a = { contract = 'c', next = 'b' }\nagents.b.prompt = 'On {{ received.topic }}'\ncontracts.c = {}",
    );
    sandbox.reply(&[r#"{"topic": "tides", "severity": "major", "owner": "Ada Lovelace", "account": 4455667788}"#]);
    assert_eq!(sandbox.report("", 0)["findings"], json!([]));
}
