//! Files as they are really saved, and files that are cut, shuffled or have records twice.

use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};

use super::*;

const TRANSCRIPTS: [&str; 2] = ["claude-code/s1.jsonl", "codex/rollout-parent.jsonl"];

fn runner(cases: u32) -> TestRunner {
    TestRunner::new(ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(22),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..Default::default()
    })
}

#[test]
fn a_byte_order_mark_crlf_and_other_indentation_give_the_same_run() {
    let (sandbox, names) = with_samples();
    for name in names.iter().map(String::as_str).chain(TRANSCRIPTS) {
        let (expected, text) = (sandbox.show(name), sandbox.read(name));
        let documents: Result<Vec<Value>, _> = serde_json::Deserializer::from_str(&text).into_iter().collect();
        let indented =
            documents.map(|all| String::from_iter(all.iter().map(|it| format!("{it:#}\n").replace("\n  ", "\n\t"))));
        sandbox.write(name, format!("\u{feff}{}", indented.unwrap_or(text)).replace('\n', "\r\n"));
        assert_eq!(sandbox.show(name), expected, "{name}");
    }
}

#[test]
fn lines_that_end_in_a_carriage_return_or_are_joined_into_a_list_give_the_same_run() {
    let (sandbox, _) = with_samples();
    for name in ["genai.jsonl", "list-langchain.jsonl"].into_iter().chain(TRANSCRIPTS) {
        let (expected, lines) = (sandbox.show(name), sandbox.lines(name));
        for text in [lines.join("\r"), lines.join(",\n"), format!("[\n{}\n]", lines.join(",\n"))] {
            sandbox.write(name, text);
            assert_eq!(sandbox.show(name), expected, "{name}");
        }
    }
}

#[test]
fn a_broken_line_is_counted_and_the_rest_is_kept() {
    let (sandbox, _) = with_samples();
    for name in ["genai.jsonl", "list-langchain.jsonl"].into_iter().chain(TRANSCRIPTS) {
        let (expected, mut lines) = (graph(&sandbox.show(name)), sandbox.lines(name));
        lines.insert(2, lines[2][..40].to_owned());
        lines.push(lines[0][..20].to_owned());
        sandbox.write(name, lines.join("\n"));
        let ran = sandbox.run(&format!("show {name} --json")).exits(0).reports("2 broken records, the first at line 3");
        assert_eq!(graph(&ran.json()), expected, "{name}");
    }
}

#[test]
fn a_file_that_is_cut_anywhere_gives_a_part_of_its_run_or_an_error() {
    let (sandbox, mut names) = with_samples();
    sandbox.run("export genai.jsonl --format otlp-proto --output trace.pb").exits(0);
    let request = fs::read(sandbox.path("trace.pb")).unwrap();
    let framed = [&(request.len() as u32).to_be_bytes()[..], &request].concat();
    sandbox.write("framed.pb", framed.repeat(2));
    sandbox.write("trace.pb", request.repeat(2));
    names.extend(["trace.pb", "framed.pb"].into_iter().chain(TRANSCRIPTS).map(String::from));
    for name in names {
        let (whole, bytes) = (sandbox.show(&name), fs::read(sandbox.path(&name)).unwrap());
        let replies =
            |report: &Value| Vec::from_iter(report["handoffs"].as_array().unwrap().iter().map(|it| it["raw"].clone()));
        let at_a_cut = |cut: usize| {
            sandbox.write(&name, &bytes[..cut]);
            let ran = sandbox.run(&format!("show {name} --json --run 1"));
            prop_assert!(ran.code == 0 || ran.code == 2 && ran.err.starts_with("error: "), "{name}: {}", ran.err);
            let kept = if ran.code == 0 { replies(&ran.json()) } else { Vec::new() };
            prop_assert!(kept.iter().all(|reply| reply == "" || replies(&whole).contains(reply)), "{name}: {kept:?}");
            prop_assert!(!name.ends_with(".pb") || cut < bytes.len() / 2 || kept.len() == 3, "{name}");
            Ok(())
        };
        runner(6).run(&(0..bytes.len()), at_a_cut).unwrap();
    }
}

/// The records of a sample, and what makes a file of some of them.
fn records(name: &str, text: &str) -> (Vec<String>, impl Fn(&[String]) -> String + use<>) {
    let lists = [
        "/batches/0/instrumentationLibrarySpans/0/spans",
        "/data/0/spans",
        "/observations",
        "/log/entries",
        "/messages",
        "",
    ];
    let mut whole = serde_json::from_str::<Value>(text).unwrap_or_default();
    let pointer = lists.into_iter().find(|it| whole.pointer(it).is_some_and(Value::is_array));
    let (all, frame, between) = match pointer.map(|it| std::mem::replace(whole.pointer_mut(it).unwrap(), ["@"].into()))
    {
        Some(list) => (list.as_array().unwrap().iter().map(Value::to_string).collect(), whole.to_string(), ","),
        None if name.ends_with(".yaml") => {
            let all =
                text.trim_end_matches("version: 1\n").split("- request:").skip(1).map(|it| format!("- request:{it}"));
            (all.collect(), "interactions:\n\"@\"".into(), "")
        }
        None => (
            text.split(if name.ends_with(".txt") { "step done" } else { "\n" }).map(String::from).collect(),
            "\"@\"".into(),
            "\n",
        ),
    };
    (all, move |some: &[String]| frame.replace("\"@\"", &some.join(between)))
}

#[test]
fn records_in_another_order_and_twice_give_the_same_run_wherever_they_have_ids() {
    let (sandbox, names) = with_samples();
    for name in names.iter().map(String::as_str).chain(TRANSCRIPTS) {
        let (expected, (all, file_of)) = (sandbox.show(name), records(name, &sandbox.read(name)));
        let twice = proptest::sample::subsequence(all.clone(), 1..3);
        let mixed =
            twice.prop_flat_map(|twice| (Just(twice.clone()), Just([all.clone(), twice].concat()).prop_shuffle()));
        let is_the_same = |(twice, shuffled): (Vec<String>, Vec<String>)| {
            if TRANSCRIPTS.contains(&name) {
                sandbox.write(name, file_of(&[all.clone(), twice].concat()));
                prop_assert_eq!(&sandbox.show(name), &expected, "{}", name);
            }
            sandbox.write(name, file_of(&shuffled));
            // In these the order is what a record means.
            if TRANSCRIPTS.contains(&name) || name.starts_with("list-") || name == "cassette.yaml" {
                let ran = sandbox.run(&format!("show {name}"));
                prop_assert!(
                    ran.code == 0 && ran.out.contains(" h1 ") || ran.err.contains("no model call"),
                    "{name}: {}",
                    ran.err
                );
            } else {
                prop_assert_eq!(&sandbox.show(name), &expected, "{}", name);
            }
            Ok(())
        };
        runner(4).run(&mixed, is_the_same).unwrap();
    }
}
