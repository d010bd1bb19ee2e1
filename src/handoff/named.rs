//! Ready-made checks that a contract points at a field. They look at form and wording, never at meaning.
//!
//! Fixtures record their results, so a change to what one of them accepts breaks users' tests.

use serde_json::Value;
use unicode_segmentation::UnicodeSegmentation;

use super::carried::Kept;
use crate::base::{json, text};

/// What a model writes to fill a field that it has nothing for.
const PLACEHOLDERS: [&str; 13] = [
    "",
    "n a",
    "na",
    "none",
    "null",
    "nil",
    "nothing",
    "tbd",
    "todo",
    "unknown",
    "string",
    "not applicable",
    "not specified",
];
/// An instruction made of these words alone names no work.
const VAGUE: &str = "a ahead and appropriate as carry continue do go it keep necessary needed next on please proceed \
    rest step steps task the thing to whatever with work going is";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Named {
    Stated,
    Substantial,
    Carried,
    Actionable,
    Explained,
    Flagged,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    pub min_items: usize,
    pub min_words: usize,
}

impl Named {
    pub const ALL: [(&str, Named); 6] = [
        ("stated", Self::Stated),
        ("substantial", Self::Substantial),
        ("carried", Self::Carried),
        ("actionable", Self::Actionable),
        ("explained", Self::Explained),
        ("flagged", Self::Flagged),
    ];

    /// The keys that this check takes besides those of every check.
    pub fn options(self) -> &'static [&'static str] {
        match self {
            Self::Substantial => &["min_items", "min_words"],
            Self::Actionable | Self::Explained => &["min_words"],
            Self::Carried => &["from"],
            Self::Stated | Self::Flagged => &[],
        }
    }

    pub fn default_limits(self) -> Limits {
        Limits { min_items: 1, min_words: if self == Self::Actionable { 3 } else { 5 } }
    }

    pub fn describe(self, Limits { min_items, min_words }: Limits) -> String {
        match self {
            Self::Stated => "is not empty or a placeholder".into(),
            Self::Substantial => format!("has {min_items} or more entries, each of {min_words} or more words"),
            Self::Carried => "repeats what you were given, in the same words".into(),
            Self::Actionable => format!("is a specific instruction of {min_words} or more words"),
            Self::Explained => format!("says why, in {min_words} or more words of its own"),
            Self::Flagged => "has an entry, even if only \"none\"".into(),
        }
    }

    /// What is wrong with the field, if anything. `source` is what a `carried` field must repeat.
    pub fn objection(self, payload: &Value, pointer: &str, limits: Limits, source: Option<&Value>) -> Option<String> {
        let fault = match payload.pointer(pointer) {
            None => Some("is missing".into()),
            Some(field) => self.fault(field, payload, limits, source),
        };
        fault.map(|fault| format!("{} {fault}", json::dotted(pointer)))
    }

    fn fault(self, field: &Value, payload: &Value, limits: Limits, source: Option<&Value>) -> Option<String> {
        let entries = entries(field);
        let real: Vec<&String> = entries.iter().filter(|entry| !is_placeholder(entry)).collect();
        let all_words = words(&flatten(field));
        let too_short = || format!("has {}; {} are needed", text::count(all_words.len(), "word"), limits.min_words);
        match self {
            Self::Carried => not_carried(source?, field),
            _ if entries.is_empty() => Some("is empty".into()),
            Self::Flagged => None,
            _ if real.is_empty() => Some(format!("only says \"{}\"", text::excerpt(&flatten(field), 30))),
            Self::Stated => None,
            Self::Substantial if real.len() < limits.min_items => {
                Some(format!("has {}; {} are needed", text::count(real.len(), "entry"), limits.min_items))
            }
            Self::Substantial => entries.iter().find(|entry| words(entry).len() < limits.min_words).map(|entry| {
                format!("has an entry shorter than {} words: \"{}\"", limits.min_words, text::excerpt(entry, 40))
            }),
            Self::Actionable | Self::Explained if all_words.len() < limits.min_words => Some(too_short()),
            Self::Actionable if flatten(field).trim_end().ends_with(['?', '？']) => {
                Some("is a question, not an instruction".into())
            }
            Self::Actionable => {
                let vague = all_words.iter().all(|word| text::is_among(VAGUE, word));
                vague.then(|| "does not say what to do".into())
            }
            Self::Explained => {
                let mut others = payload.as_object()?.iter().filter(|(_, other)| !std::ptr::eq(*other, field));
                others.find(|(_, other)| *other == field).map(|(name, _)| format!("only repeats {name}"))
            }
        }
    }
}

/// What is wrong with the first part of `source` that `field` does not repeat.
fn not_carried(source: &Value, field: &Value) -> Option<String> {
    let (given, kept) = (lines(source), Kept::of(&lines(field)));
    let mut parts = given.split([';', '\n']).filter(|part| !is_placeholder(part));
    parts.find_map(|part| kept.objection(part))
}

/// A line for each entry, in which each value is a sentence.
fn lines(field: &Value) -> String {
    let line = |entry| Vec::from_iter(json::leaves(entry).into_iter().map(|(_, leaf)| flatten(leaf))).join(". ");
    json::one_or_more(field).iter().map(line).collect::<Vec<_>>().join("\n")
}

/// A list's items, or any other value as one entry, without the blank ones.
fn entries(field: &Value) -> Vec<String> {
    json::one_or_more(field).iter().map(flatten).filter(|entry| !entry.trim().is_empty()).collect()
}

fn flatten(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(flatten).collect::<Vec<_>>().join(" "),
        Value::Object(map) => map.values().map(flatten).collect::<Vec<_>>().join(" "),
        other => other.to_string(),
    }
}

fn words(text: &str) -> Vec<String> {
    text.unicode_words().map(str::to_lowercase).collect()
}

fn is_placeholder(entry: &str) -> bool {
    PLACEHOLDERS.contains(&words(entry).join(" ").as_str())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Named::*;
    use super::*;

    fn objection(check: Named, field: Value) -> Option<String> {
        let payload = json!({"f": field, "other": "the tide turns twice a day"});
        let source = json!("plain language; under 150 words");
        check.objection(&payload, "/f", check.default_limits(), Some(&source))
    }

    #[test]
    fn good_fields_pass() {
        for (check, field) in [
            (Stated, json!(["No jargon"])),
            (Stated, json!({"max_words": 150})),
            (Substantial, json!(["The Moon pulls on the sea"])),
            (Substantial, json!("月球的引力造成潮汐")),
            (Carried, json!(["Use PLAIN language.", "150 words at most"])),
            (Actionable, json!("Write the explainer")),
            (Explained, json!("I left out the Sun because it matters less")),
            (Flagged, json!(["none"])),
        ] {
            assert_eq!(objection(check, field), None, "{check:?}");
        }
    }

    #[test]
    fn each_objection_says_what_is_wrong() {
        for (check, field, expected) in [
            (Stated, json!([" "]), "f is empty"),
            (Stated, json!(null), "f is empty"),
            (Stated, json!(["N/A"]), "f only says \"N/A\""),
            (Substantial, json!([]), "f is empty"),
            (
                Substantial,
                json!(["The Moon pulls on the sea", "Tides"]),
                "f has an entry shorter than 5 words: \"Tides\"",
            ),
            (Carried, json!(["plain language"]), "f dropped \"under 150 words\""),
            (Carried, json!([]), "f dropped \"plain language\""),
            (Actionable, json!("Write"), "f has 1 word; 3 are needed"),
            (Actionable, json!("Proceed as needed."), "f does not say what to do"),
            (Actionable, json!("What should we write?"), "f is a question, not an instruction"),
            (Explained, json!("the tide turns twice a day"), "f only repeats other"),
            (Flagged, json!([]), "f is empty"),
        ] {
            assert_eq!(objection(check, field).as_deref(), Some(expected));
        }
    }

    #[test]
    fn nothing_given_means_nothing_to_carry() {
        let limits = Carried.default_limits();
        assert_eq!(Carried.objection(&json!({"f": []}), "/f", limits, Some(&json!(""))), None);
        assert_eq!(Carried.objection(&json!({}), "/f", limits, None).unwrap(), "f is missing");
    }
}
