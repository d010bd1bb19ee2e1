//! JSON that means exactly what was written: every digit kept, no key silently dropped.

use std::fmt;
use std::ops::Range;

use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions, ast};
use serde_json::{Map, Value};

use super::text;

pub const MAX_DEPTH: usize = 128;

/// One with as much stack as the main thread has, for JSON that is nested that deeply.
pub fn thread() -> std::thread::Builder {
    std::thread::Builder::new().stack_size(8 << 20)
}

/// Why a text is not JSON, and the byte at which that shows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Invalid {
    pub reason: String,
    pub offset: usize,
    pub line: usize,
}

impl Invalid {
    pub fn new(text: &str, offset: usize, reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), offset, line: text::line_of(text, offset) }
    }
}

impl fmt::Display for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}: {}", self.line, self.reason)
    }
}

/// Parses strict JSON. serde_json judges the syntax, but its `Value` would keep only the last of two
/// equal keys and reads some `$serde_json::…` keys as instructions, so the value is built from a tree.
pub fn parse(text: &str) -> Result<Value, Invalid> {
    if let Err(error) = serde_json::from_str::<serde::de::IgnoredAny>(text) {
        let line_start: usize = text.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
        let offset = text.floor_char_boundary(line_start + error.column().saturating_sub(1));
        let message = error.to_string();
        let general = || {
            message.split(" at line ").next().unwrap_or_default().replace("EOF while parsing", "the text ends inside")
        };
        let reason = slip_at(text, offset).unwrap_or_else(general);
        return Err(Invalid::new(text, offset, reason));
    }
    from_tree(text, &tree(text)?, 1)
}

/// The slips that people make in JSON, which a parser's own words do not name.
fn slip_at(text: &str, offset: usize) -> Option<String> {
    let (before, here) = text.split_at_checked(offset)?;
    let slip = match here.chars().next() {
        _ if text.trim().is_empty() => "there is no text",
        Some('}' | ']') if before.trim_end().ends_with(',') => "trailing comma",
        Some('/' | '#') => "JSON has no comments",
        Some('`') => "a Markdown fence is not JSON",
        Some('\'') => "JSON takes double quotes",
        Some('0'..='9') if before.ends_with('0') => "a number cannot start with 0",
        Some(c) if !c.is_ascii() => return Some(text::lookalike(here, 0)?.trim_end_matches('.').to_owned()),
        _ => return None,
    };
    Some(slip.into())
}

fn tree(text: &str) -> Result<ast::Value<'_>, Invalid> {
    let parsed = jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &ParseOptions::default())
        .map_err(|error| syntax_error(text, &error))?;
    parsed.value.ok_or_else(|| Invalid::new(text, 0, "there is no text"))
}

pub fn syntax_error(text: &str, error: &jsonc_parser::errors::ParseError) -> Invalid {
    let reason = match error.kind() {
        jsonc_parser::errors::ParseErrorKind::NestingDepthExceeded => too_deep(),
        kind => slip_at(text, error.range().start).unwrap_or_else(|| kind.to_string().to_lowercase()),
    };
    Invalid::new(text, error.range().start, reason)
}

pub fn too_deep() -> String {
    format!("nested deeper than the limit of {MAX_DEPTH} levels")
}

pub fn from_tree(text: &str, node: &ast::Value<'_>, depth: usize) -> Result<Value, Invalid> {
    Ok(match node {
        ast::Value::NullKeyword(_) => Value::Null,
        ast::Value::BooleanLit(flag) => Value::Bool(flag.value),
        ast::Value::StringLit(string) => Value::String(string.value.to_string()),
        ast::Value::NumberLit(number) => {
            let invalid = |reason: &str| Invalid::new(text, node.start(), reason);
            // Validation expands an exponent in full, so a few bytes could cost minutes.
            let exponent = number.value.split_once(['e', 'E']).map_or(Ok(0), |(_, digits)| digits.parse::<i32>());
            if number.value.len() > 4096 || !exponent.is_ok_and(|exponent| exponent.unsigned_abs() <= 4096) {
                return Err(invalid("a number is past the limit of 4096 digits"));
            }
            Value::Number(number.value.parse().map_err(|_| invalid("invalid number"))?)
        }
        _ if depth > MAX_DEPTH => return Err(Invalid::new(text, node.start(), too_deep())),
        ast::Value::Array(array) => {
            Value::Array(array.elements.iter().map(|item| from_tree(text, item, depth + 1)).collect::<Result<_, _>>()?)
        }
        ast::Value::Object(object) => {
            let mut map = Map::new();
            for member in &object.properties {
                let (key, value) = (member.name.as_str(), from_tree(text, &member.value, depth + 1)?);
                if map.get(key).is_some_and(|earlier| *earlier != value) {
                    let reason = format!("the key `{}` appears twice with different values", text::excerpt(key, 40));
                    return Err(Invalid::new(text, member.start(), reason));
                }
                map.insert(key.to_owned(), value);
            }
            Value::Object(map)
        }
    })
}

pub fn pretty(value: &Value) -> String {
    format!("{value:#}")
}

/// One line that is safe to print or paste.
pub fn safe_line(value: &Value) -> String {
    escape_hidden(&value.to_string())
}

/// Writes the characters that a terminal would act on as `\u` escapes, which mean the same in a JSON string.
pub fn escape_hidden(json: &str) -> String {
    if json.bytes().all(|byte| matches!(byte, b'\n' | b' '..=b'~')) {
        return json.into();
    }
    let mut safe = String::with_capacity(json.len());
    for c in json.chars() {
        if text::is_hidden(c) && c != '\n' && c != '\t' {
            safe.push_str(&format!("\\u{:04x}", u32::from(c)));
        } else {
            safe.push(c);
        }
    }
    safe
}

/// The items of a list. Anything else has none.
pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// The items of a list, or any other value as the only one.
pub fn one_or_more(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

pub fn kind(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "an object",
    }
}

/// The JSON Pointer to `key` inside the value at `parent`.
pub fn child(parent: &str, key: &str) -> String {
    format!("{parent}/{}", key.replace('~', "~0").replace('/', "~1"))
}

pub fn pointer<'a>(keys: impl IntoIterator<Item = &'a str>) -> String {
    keys.into_iter().fold(String::new(), |parent, key| child(&parent, key))
}

pub fn keys(pointer: &str) -> Vec<String> {
    pointer.split('/').skip(1).map(|key| key.replace("~1", "/").replace("~0", "~")).collect()
}

/// A pointer as people write it: `findings.0.source`.
pub fn dotted(pointer: &str) -> String {
    if pointer.is_empty() { "the payload".into() } else { keys(pointer).join(".") }
}

/// Whether two values mean the same: `19.9` is `19.90`, and the order of keys is nothing.
pub fn is_equal(one: &Value, other: &Value) -> bool {
    jsonschema::json::cmp::equal(one, other)
}

/// With a space for each `\n`, `\r` and `\t`, so that words can be found in JSON text.
pub fn without_escaped_space(text: &str) -> String {
    ["\\n", "\\r", "\\t"].iter().fold(text.to_owned(), |text, escape| text.replace(escape, " "))
}

/// Adds the fields of one object to another.
pub fn extend(object: &mut Value, more: Value) {
    if let (Value::Object(fields), Value::Object(more)) = (object, more) {
        fields.extend(more);
    }
}

/// Objects are merged at every depth. Anything else is replaced.
pub fn extend_deeply(value: &mut Value, more: Value) {
    match (value, more) {
        (Value::Object(fields), Value::Object(more)) => {
            more.into_iter().for_each(|(key, inner)| extend_deeply(fields.entry(key).or_insert(Value::Null), inner));
        }
        (value, more) => *value = more,
    }
}

/// With the keys of every object in order.
pub fn sorted(value: &Value) -> Value {
    let mut value = value.clone();
    value.sort_all_objects();
    value
}

/// The SHA-256 of its canonical form: keys in order, no spaces, and numbers digit for digit. Stored in files, so it
/// must never change.
pub fn checksum(value: &Value) -> String {
    text::digest(&sorted(value).to_string())
}

/// The text of a plain-text payload, or of a string.
pub fn text_of(value: &Value) -> Option<&str> {
    value.as_object().filter(|fields| fields.len() == 1).and_then(|fields| fields.get("text")).unwrap_or(value).as_str()
}

/// Text as itself, and anything else as JSON.
pub fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

/// `base`, if it is an object, with the fields of `changes`.
pub fn merged(base: &Value, changes: Value) -> Value {
    let mut value = if base.is_object() { base.clone() } else { Value::Object(Default::default()) };
    extend(&mut value, changes);
    value
}

pub fn without_nulls(object: Value) -> Value {
    let fields = if let Value::Object(fields) = object { fields } else { Default::default() };
    fields.into_iter().filter(|(_, value)| !value.is_null()).collect()
}

/// For serde's `skip_serializing_if`.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Text as it stands between the quotes of a JSON string.
pub fn escaped(text: &str) -> String {
    let quoted = Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

/// Each value that holds no other, with its pointer, in order.
pub fn leaves(value: &Value) -> Vec<(String, &Value)> {
    let (mut leaves, mut stack) = (Vec::new(), vec![(String::new(), value)]);
    while let Some((pointer, value)) = stack.pop() {
        match value {
            Value::Object(map) if !map.is_empty() => {
                stack.extend(map.iter().rev().map(|(key, item)| (child(&pointer, key), item)))
            }
            Value::Array(items) if !items.is_empty() => {
                stack.extend(items.iter().enumerate().rev().map(|(index, item)| (format!("{pointer}/{index}"), item)));
            }
            _ => leaves.push((pointer, value)),
        }
    }
    leaves
}

/// Where the values of a JSON text stand in it.
pub struct Positions<'a>(ast::Value<'a>);

impl<'a> Positions<'a> {
    pub fn of(text: &'a str) -> Option<Self> {
        tree(text).ok().map(Self)
    }

    pub fn find(&self, pointer: &str) -> Option<Range<usize>> {
        let node = keys(pointer).iter().try_fold(&self.0, |node, key| match node {
            ast::Value::Object(object) => object.get(key).map(|member| &member.value),
            ast::Value::Array(array) => array.elements.get(key.parse::<usize>().ok()?),
            _ => None,
        })?;
        Some(node.start()..node.end())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_and_reserved_looking_keys_survive() {
        let text = r#"{"a":0.10,"b":730215948861205734918260457,"c":{"$serde_json::private::Number":"x"}}"#;
        assert_eq!(parse(text).unwrap().to_string(), text);
    }

    #[test]
    fn errors_name_the_line_and_the_cause() {
        assert_eq!(parse("{\n\"a\": 1\n\"b\": 2}").unwrap_err().to_string(), "line 3: expected `,` or `}`");
        assert_eq!(
            parse("{\"a\": 1,\n\"a\": 2}").unwrap_err().to_string(),
            "line 2: the key `a` appears twice with different values"
        );
        for (text, reason) in [
            ("{\"a\": 1,\n}", "trailing comma"),
            ("// note\n{}", "JSON has no comments"),
            ("```json\n{}\n```", "a Markdown fence is not JSON"),
            ("{“a”: 1}", "Use straight quotes, not curly ones"),
            ("[007]", "a number cannot start with 0"),
        ] {
            assert_eq!(parse(text).unwrap_err().reason, reason);
        }
        assert!(parse("[1e999999999]").unwrap_err().reason.contains("4096 digits"));
    }

    #[test]
    fn nesting_stops_at_the_limit() {
        let nested = |depth: usize| "[".repeat(depth) + &"]".repeat(depth);
        assert!(parse(&nested(MAX_DEPTH)).is_ok());
        assert_eq!(parse(&nested(MAX_DEPTH + 1)).unwrap_err().reason, too_deep());
        assert_eq!(parse(&nested(100_000)).unwrap_err().reason, too_deep());
    }

    #[test]
    fn positions_follow_a_pointer() {
        let text = r#"{"a/b": [1, {"c": "here"}]}"#;
        let positions = Positions::of(text).unwrap();
        assert_eq!(&text[positions.find(&pointer(["a/b", "1", "c"])).unwrap()], "\"here\"");
        assert_eq!(positions.find("/nope"), None);
    }
}
