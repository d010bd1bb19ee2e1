//! The ways in which an app may have written a reply into a later request, each with the same for its replacement.

use serde_json::Value;

use crate::base::{json, nested};

/// What stands before the part of a reply that an app passes on.
const BEFORE_THE_ANSWER: [&str; 2] = ["</think>", "Final Answer:"];
const BETWEEN_ITEMS: [&str; 6] = [", ", "; ", " ", "\n", "\n\n", "\n- "];

pub struct Spelling {
    pub old: String,
    pub new: String,
    /// Whether it is text, which has to be escaped where it stands in JSON.
    pub is_text: bool,
}

/// Also where it is fenced, or has words around it.
pub fn json_in(text: &str) -> Option<Value> {
    let inner = || text.get(text.find('{')?..=text.rfind('}')?).and_then(|inner| nested::opened(&inner.into()));
    nested::opened(&text.into()).or_else(inner)
}

fn ascii(text: &str) -> String {
    let each = |c: char| match c.is_ascii() {
        true => c.to_string(),
        false => c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect(),
    };
    text.chars().map(each).collect()
}

/// As Python's `repr` has it.
fn python_string(text: &str) -> String {
    let quote = if text.contains('\'') && !text.contains('"') { '"' } else { '\'' };
    let inner = json::escaped(text).replace("\\\"", "\"").replace(quote, &format!("\\{quote}"));
    format!("{quote}{inner}{quote}")
}

/// On one line with spaces, as Python's `json.dumps` or its `repr` has it.
fn spaced(value: &Value, is_repr: bool) -> String {
    let all = |parts: Vec<String>| parts.join(", ");
    match value {
        Value::Array(items) => format!("[{}]", all(items.iter().map(|it| spaced(it, is_repr)).collect())),
        Value::Object(fields) => {
            let each =
                |(key, it): (&String, _)| format!("{}: {}", spaced(&key.as_str().into(), is_repr), spaced(it, is_repr));
            format!("{{{}}}", all(fields.iter().map(each).collect()))
        }
        Value::String(text) if is_repr => python_string(text),
        Value::Bool(truth) if is_repr => if *truth { "True" } else { "False" }.into(),
        Value::Null if is_repr => "None".into(),
        other => other.to_string(),
    }
}

#[derive(Default)]
pub struct Spellings(pub Vec<Spelling>);

impl Spellings {
    fn add(&mut self, [old, new]: [String; 2], is_text: bool) {
        if !old.is_empty() && self.0.iter().all(|known| known.old != old) {
            self.0.push(Spelling { old, new, is_text });
        }
    }

    fn add_string(&mut self, both: [&str; 2]) {
        let both = both.map(str::trim);
        self.add(both.map(String::from), true);
        self.add(both.map(json::escaped), false);
        self.add(both.map(|text| ascii(&json::escaped(text))), false);
        self.add(both.map(python_string), false);
    }

    pub fn add_reply(&mut self, [old, new]: [&str; 2]) {
        self.add_string([old, new]);
        for mark in BEFORE_THE_ANSWER.into_iter().filter(|mark| old.contains(mark)) {
            self.add_string([old, new].map(|text| text.rsplit(mark).next().unwrap_or(text)));
        }
        if let (Some(old), Some(new)) = (json_in(old), json_in(new)) {
            self.add_value([&old, &new]);
        }
    }

    /// The whole, and each part that differs.
    pub fn add_value(&mut self, both: [&Value; 2]) {
        match both {
            [old, new] if old == new => return,
            [Value::String(old), new] => return self.add_string([old, &json::plain(new)]),
            [Value::Number(old), new] => return self.add([old.to_string(), json::plain(new)], true),
            [Value::Null | Value::Bool(_), _] => return,
            _ => {}
        }
        let forms: [fn(&Value) -> String; 5] = [
            Value::to_string,
            json::pretty,
            |it| spaced(it, false),
            |it| ascii(&spaced(it, false)),
            |it| spaced(it, true),
        ];
        forms.into_iter().for_each(|form| self.add(both.map(form), false));
        match both {
            [Value::Object(old), Value::Object(new)] => {
                old.iter().filter_map(|(key, old)| Some([old, new.get(key)?])).for_each(|both| self.add_value(both));
            }
            [Value::Array(old), Value::Array(new)] if old.len() == new.len() => {
                old.iter().zip(new).for_each(|(old, new)| self.add_value([old, new]));
            }
            [Value::Array(old), Value::Array(new)] if old.iter().chain(new).all(Value::is_string) => {
                for between in BETWEEN_ITEMS {
                    self.add([old, new].map(|items| Vec::from_iter(items.iter().map(json::plain)).join(between)), true);
                }
            }
            _ => {}
        }
    }
}
