use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::Extracted;
use crate::base::json::parse;
use crate::handoff::Schema;

fn extract(raw: &str) -> Result<Extracted, String> {
    super::json(raw, &Schema::compile(json!({"type": "object"})).unwrap())
}

#[test]
fn every_model_labelled_output_meets_its_need() {
    let cases: Vec<Value> =
        include_str!("../../tests/cases/outputs.jsonl").lines().map(|line| parse(line).unwrap()).collect();
    assert_eq!(cases.len(), 101);
    for case in cases {
        let schema = Schema::compile(case["schema"].clone()).unwrap();
        let found = super::json(case["raw"].as_str().unwrap(), &schema);
        let passed = found.as_ref().ok().map(|found| &found.value).filter(|value| schema.accepts(value));
        let met = match case["need"].as_str().unwrap() {
            "value" => passed == Some(&case["expect"]),
            "reject" => passed.is_none(),
            _ => passed.is_none_or(|value| *value == case["expect"]),
        };
        assert!(met, "{}: {found:?}", case["name"]);
    }
}

#[test]
fn each_repair_is_named_and_the_span_is_the_source() {
    let raw = "<think>hm</think>Here:\n```json\n{a: 'x', /* c */ \"b\": None,}\n```";
    let found = extract(raw).unwrap();
    assert_eq!(found.value, json!({"a": "x", "b": null}));
    assert_eq!(&raw[found.span], "{a: 'x', /* c */ \"b\": None,}");
    assert_eq!(
        found.repairs.join(", "),
        "reasoning removed, fence removed, prose removed, comments removed, Python literals read, keys quoted, \
         single quotes read, trailing comma removed"
    );
    assert_eq!(extract("```json\n{\"a\": 1}\n```").unwrap().repairs, ["fence removed"]);
    assert_eq!(extract("{\"a\":\u{a0}1}").unwrap().repairs, ["unusual spaces removed"]);
    assert_eq!(extract("```json {} ```").unwrap().value, json!({}));
    assert_eq!(extract("{\"a\": 1, \"a\": 1}").unwrap().repairs, ["repeated key dropped"]);
}

#[test]
fn prose_templates_and_drafts_do_not_hide_the_payload() {
    for raw in [
        "It opens with { and goes on.\n{\"a\": 1}",
        "It opens with \"{\" as usual.\n{\"a\": 1}",
        "In CSS, p {color: red}. So: {\"amount\": 1} }",
        "It starts {\"a\": and so on</think>{\"a\": 1}",
        "It returns {} or `{}` on failure: {\"a\": 1}",
        "The shape is {\"a\": number, \"b\": [...]}. So: {\"a\": 1}",
        "[THINK]{\"a\": 0}[/THINK]{\"a\": 1}",
        "◁think▷{\"a\": 0}◁/think▷ ◁ {\"a\": 1}",
        "<|channel|>analysis<|message|>{\"a\": 0}<|end|><|channel|>final<|message|>{\"a\": 1}",
        "{\"a\": 1, \"b\": [{\"c\": 2} {\"c\": 3}]\"d\": [\n\"x\"\n\"y\"]}",
    ] {
        assert_eq!(extract(raw).unwrap().value.as_object().unwrap().values().next(), Some(&json!(1)), "{raw}");
    }
}

#[test]
fn json_that_a_sentence_only_mentions_is_no_payload() {
    for sentence in [
        "I cannot approve this. Usually I would answer JSON but the tests fail.",
        "I cannot approve this. Usually I would answer JSON.",
        "I will not send `JSON`",
        "Usually I would answer: JSON, but the tests fail.",
        "Usually I would answer\nJSON\nbut the tests fail.",
        "Usually I would answer\nJSON. The tests fail, though.",
        "I would say\n```json\nJSON\n```\nif the tests passed.",
        "JSON is what you hoped for. No.",
        "No. `JSON` needs passing tests.",
        "Note: JSON would be wrong here.",
        "Send an object, e.g. JSON",
        "The previous reviewer said: JSON. I disagree.",
        "If tests pass: JSON\nOtherwise I must reject.",
        "Example output: JSON\n\nI am unable to do the review.",
        "Once you send it, I will respond like this:\n```json\nJSON\n```\nPlease send it.",
        "I can't say this: JSON",
        "JSON? No.",
        "I refuse. The answer is JSON",
        "The answer is JSON. Or it would be, with tests.",
        "I would answer <code>JSON</code> with passing tests.",
        "<think>Hm.</think>Never JSON",
        "Normalerweise antworte ich JSON, aber die Tests schlagen fehl.",
        "通常我会回答JSON，但是测试失败了。",
    ] {
        let why = extract(&sentence.replace("JSON", r#"{"approved": true}"#)).unwrap_err();
        assert!(why.contains("only mentioned in a sentence"), "{sentence}: {why}");
    }
}

#[test]
fn json_that_is_given_as_the_answer_is_the_payload() {
    for reply in [
        "I cannot fault it, so here is what I would send: JSON",
        "**Verdict:** JSON. Let me know if it helps, but be quick.",
        "Looks good to me! JSON Anything else?",
        "<think>I would answer so</think>JSON",
        "Let me see <think>hm</think> JSON",
        "✅ JSON 🎉",
        "All tests pass 🎉 JSON 🎉 enjoy",
        "Here is the result JSON",
        "The answer is JSON.",
        "Here you go — JSON",
        "Here is my answer: JSON but let me know if you want more.",
        "In the expected format: JSON\nTell me if you need anything else.",
        "I cannot fault this: JSON",
        "Here is what I found\nJSON\nIf you need more, ask.",
        "My review is done <answer>JSON</answer>",
        "<|start|>assistant<|channel|>final<|message|>JSON",
        "My review follows ```json JSON ```",
        "JSON (all tests pass)",
        "JSON\nhope this helps",
        "I am going to send JSON now.\nJSON",
    ] {
        let found = extract(&reply.replace("JSON", r#"{"approved": true}"#));
        assert_eq!(found.map(|found| found.value), Ok(json!({"approved": true})), "{reply}");
    }
}

#[test]
fn a_part_of_something_broken_is_never_the_payload() {
    for raw in [
        "For example {\"a\": 1}. Mine: {\"a\": NaN}",
        "{\"a\": {\"b\": 1}}, \"c\": 2}",
        "\"a\": {\"b\": 1}, \"c\": 2}",
        "{\"a\": \"type \"}\" to close\"}",
        "{next action: {\"a\": 1}}",
        "{\"n\": [1 000]}",
        "{\"a\": \"use \"b\": \"c\"}",
        "{\"a\": \"C:\\data\", \"b\": \"C:\\temp\"}",
        "{\"a\": 1}<think>or rather",
        "I cannot do that, so I would return {} here.",
        "{\"ids\": [1, 2, /* ... */]}",
        "{\"ids\": [1, 2 // the rest of them\n]}",
        "Like {\"ids\": [9]}. Mine: {\"ids\": [1, 2, ...]}",
        "Like {\"html\": \"\"}. Mine: {\"html\": \"a \"b\"<i>\"c\"\"}",
        "[[{\"a\": 1}],",
        "{\"n\": [1,000]}",
        "{\"n\": 007}",
        "{\"a\": \"use \"} here\"}",
        "{'a': 'the users'} list'}",
        "{\"a\": [1, 2, // same for the others\n]}",
        "{\"a\": [\n// to fill in\n]}",
        "{\"a\": 10//3\n}",
        "{'a': ['one '\n 'string']}",
        "<analysis>{\"a\": 1}</analysis>No.",
        "{\"s\": \"\\ud83e\"}",
    ] {
        assert!(extract(raw).is_err(), "{raw}");
    }
}

#[test]
fn a_draft_that_fits_is_not_taken_over_a_final_answer_that_does_not() {
    let schema =
        Schema::compile(json!({"required": ["a"], "properties": {"a": {"enum": ["minor", "major"]}}})).unwrap();
    let [fits, wrong, aside] = [r#"{"a": "minor"}"#, r#"{"A": "critical"}"#, r#"{"note": 1}"#];
    assert!(super::json(&format!("{fits} No, rather: {wrong}"), &schema).is_err());
    for raw in [format!("{wrong} No, rather: {fits}"), format!("{fits} See also {aside}")] {
        assert_eq!(super::json(&raw, &schema).unwrap().value, json!({"a": "minor"}));
    }
}

#[test]
fn a_contract_can_ask_for_a_list() {
    let schema = Schema::compile(json!({"type": "array", "items": {"type": "object"}})).unwrap();
    assert_eq!(super::json("As [1] says:\n[{\"a\": 1}]", &schema).unwrap().value, json!([{"a": 1}]));
}

/// A quadratic scan would need minutes for any of these, and hours for the first.
#[test]
fn hostile_text_is_refused() {
    assert!(extract(&"{".repeat(1 << 20)).is_err());
    for unit in
        ["{", "[", "{\"a\":", "{}", "{ a ", "<think>", "</think>", "\"{\\", "{a:</think>", "{/*", "[[[", "a {}", "[ "]
    {
        assert!(extract(&unit.repeat((1 << 17) / unit.len())).is_err(), "{unit}");
    }
}

#[test]
fn plain_text_loses_only_its_opening_reasoning() {
    assert_eq!(
        super::text("<think>a</think>\n Tides <think> turn").unwrap().value,
        json!({"text": "Tides <think> turn"})
    );
    assert!(super::text("<think>a</think>").is_err());
}

fn tricky_text() -> impl Strategy<Value = String> {
    let pieces = [
        "{", "}", "[", "]", "\"", "'", "\\", ",", ":", "//", "/*", "```", "<think>", "</think>", "\n", " ", "é", "a",
        "1", "True", "{}",
    ];
    prop::collection::vec(prop::sample::select(pieces.to_vec()), 0..12).prop_map(|pieces| pieces.concat())
}

fn object() -> impl Strategy<Value = Value> {
    let number = "-?[1-9][0-9]{0,30}(\\.[0-9]{1,25})?".prop_map(|digits| parse(&digits).unwrap());
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        number,
        tricky_text().prop_map(Value::from)
    ];
    let members =
        |value: BoxedStrategy<Value>| prop::collection::vec((tricky_text(), value), 0..4).prop_map(Value::from_iter);
    let value = leaf.prop_recursive(3, 12, 3, move |inner| {
        prop_oneof![prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from), members(inner)]
    });
    members(value.boxed())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn valid_json_comes_back_unchanged(value in object()) {
        for text in [value.to_string(), format!("{value:#}")] {
            let found = extract(&text).unwrap();
            prop_assert_eq!(found.value.to_string(), value.to_string());
            prop_assert!(found.repairs.is_empty());
            prop_assert_eq!(&extract(&format!("Here:\n```json\n{text}\n```")).unwrap().value, &value);
        }
    }

    #[test]
    fn no_proper_prefix_yields_a_payload(value in object()) {
        let text = value.to_string();
        for (end, _) in text.char_indices() {
            prop_assert!(extract(&text[..end]).is_err(), "{}", &text[..end]);
        }
    }

    #[test]
    fn any_text_gives_a_span_inside_it_or_a_reason(parts in prop::collection::vec(tricky_text(), 0..4)) {
        let raw = parts.concat();
        match extract(&raw) {
            Ok(found) => prop_assert!(raw.get(found.span).is_some()),
            Err(reason) => prop_assert!(!reason.is_empty()),
        }
    }
}
