//! A JSON value as a document: fields by name, strings as the text that they are, and what is long folded.

use serde_json::Value;

use super::content::{Content, Item, Manner, Subject};
use crate::base::{json, media, nested, text};
use crate::handoff::Check;
use crate::inspect::{self, Edits};
use crate::tui::theme::Tone;
use crate::tui::view::{Document, Language};

/// A list or an object with more entries than this shows only its first few.
const LONG: usize = 10;
const FIRST_FEW: usize = 5;
/// One that is inside another, and has more values in it than this, is folded to a line.
const MOST_NESTED: usize = 12;
/// A longer string begins below its name.
const LONGEST_BESIDE: usize = 100;

pub struct Fields<'a> {
    document: &'a mut Document,
    items: Vec<Item>,
    /// With none, nothing is folded.
    manner: Option<&'a Manner>,
    checks: &'a [Check],
    edits: &'a Edits,
}

/// The selection starts on the first field that was edited, or else that a check refused.
pub fn content(value: Value, checks: &[Check], edits: &Edits, manner: &Manner) -> Content {
    let mut document = Document::default();
    if manner.is_exact {
        let pretty = json::pretty(&value);
        document.push_code(&pretty, Language::Json);
        let positions = edits.pointers().next().and_then(|_| json::Positions::of(&pretty));
        let places = Vec::from_iter(edits.pointers().filter_map(|pointer| positions.as_ref()?.find(pointer)));
        places.iter().for_each(|place| document.mark(place.clone(), Tone::Edited));
        let mut content = Content { subject: Subject::Payload(value), ..Content::new(document, None) };
        places.first().into_iter().for_each(|place| content.viewer.reveal(place.start));
        return content;
    }
    let mut fields = Fields { document: &mut document, items: Vec::new(), manner: Some(manner), checks, edits };
    fields.root(&value);
    let items = fields.items;
    let refused = checks.iter().filter(|check| check.failed()).flat_map(|check| &check.fields).map(String::as_str);
    let first = edits.pointers().chain(refused).find_map(|pointer| items.iter().position(|item| item.key == pointer));
    let first_edit = document.first_mark();
    let mut content = Content { items, subject: Subject::Payload(value), ..Content::new(document, None) };
    content.select(first.unwrap_or(0));
    first_edit.into_iter().for_each(|start| content.viewer.reveal(start));
    content
}

/// Adds all of a value to some other text.
pub fn push(document: &mut Document, value: &Value) {
    Fields { document, items: Vec::new(), manner: None, checks: &[], edits: &Edits::default() }.root(value);
    document.set_indent(0);
}

/// Adds text from a model, a tool or a template. JSON in it whose strings have several lines is shown as fields.
pub fn push_text(document: &mut Document, text: &str) {
    let mut done = 0;
    for (place, value) in json_in(text) {
        push_markdown(document, text[done..place.start].trim_matches('\n'));
        push(document, &value);
        done = place.end;
    }
    push_markdown(document, if done == 0 { text } else { text[done..].trim_start_matches('\n') });
}

fn push_markdown(document: &mut Document, text: &str) {
    if !text.is_empty() {
        document.push_code(&media::labelled(text), Language::Markdown);
    }
}

/// The objects and lists that are the whole text, or that would show an escaped line end or quote.
pub fn json_in(text: &str) -> Vec<(std::ops::Range<usize>, Value)> {
    let (mut found, mut at) = (Vec::new(), 0);
    let has_escapes = |text: &str| text.contains("\\n") || text.contains("\\\"");
    let tries = if has_escapes(text) { 200 } else { 1 };
    for _ in 0..tries {
        let Some(start) = text[at..].find(['{', '[']).map(|start| at + start) else { break };
        let mut values = serde_json::Deserializer::from_str(&text[start..]).into_iter::<serde::de::IgnoredAny>();
        at = start + if matches!(values.next(), Some(Ok(_))) { values.byte_offset() } else { 1 };
        let candidate = &text[start..at];
        if has_escapes(candidate) || candidate == text.trim() {
            found.extend(nested::opened(&candidate.into()).map(|value| (start..at, value)));
        }
    }
    found
}

fn entries(value: &Value) -> impl Iterator<Item = (String, &Value)> {
    let fields = value.as_object().into_iter().flatten().map(|(key, value)| (key.clone(), value));
    fields.chain(json::items(value).enumerate().map(|(index, value)| (index.to_string(), value)))
}

fn length(value: &Value) -> usize {
    value.as_array().map(Vec::len).or(value.as_object().map(|fields| fields.len())).unwrap_or(0)
}

/// How many values it holds, counted up to a little past `most`.
fn size(value: &Value, most: usize) -> usize {
    entries(value)
        .take(most + 1)
        .fold(0, |sum, (_, inner)| if sum > most { sum } else { sum + size(inner, most - sum) })
        .max(1)
}

fn mentions(value: &Value, manner: &Manner) -> bool {
    match value {
        _ if manner.query.is_empty() => false,
        Value::Object(fields) => fields.iter().any(|(key, value)| manner.finds(key) || mentions(value, manner)),
        Value::Array(items) => items.iter().any(|item| mentions(item, manner)),
        other => manner.finds(&json::plain(other)),
    }
}

impl Fields<'_> {
    fn root(&mut self, value: &Value) {
        match value.get("text").filter(|text| length(value) == 1 && text.is_string() && nested::opened(text).is_none())
        {
            Some(text) if self.checks.iter().flat_map(|it| &it.fields).all(|it| it == "/text") => {
                self.field("", "/text".into(), text, 0)
            }
            _ if length(value) == 0 && !value.is_object() => self.field("", String::new(), value, 0),
            _ => {
                let shown = if value.is_array() && !self.is_wanted("", value) { LONG * 10 } else { usize::MAX };
                self.entries("", value, 0, shown);
                if self.items.is_empty() {
                    self.field("", String::new(), value, 0);
                }
            }
        }
    }

    /// Whether it was opened, or holds an edit, a fault or what is searched for.
    fn is_wanted(&self, pointer: &str, value: &Value) -> bool {
        let mut notable =
            self.checks.iter().flat_map(|check| &check.fields).map(String::as_str).chain(self.edits.pointers());
        let is_inside = |other: &str| other.strip_prefix(pointer).is_some_and(|rest| rest.starts_with('/'));
        self.manner.is_none_or(|manner| manner.folds.get(pointer) == Some(&true) || mentions(value, manner))
            || notable.any(is_inside)
    }

    /// The first `shown` of them, and then the fields that a check finds missing.
    fn entries(&mut self, pointer: &str, value: &Value, depth: usize, shown: usize) {
        for (key, inner) in entries(value).take(shown) {
            let is_nested = length(inner) > 0 || nested::opened(inner).is_some();
            let name = match value {
                Value::Object(_) => format!("{}:", text::visible_line(&key)),
                _ if is_nested => format!("[{key}]"),
                _ => "-".into(),
            };
            self.field(&name, json::child(pointer, &key), inner, depth);
        }
        self.document.set_indent(depth * 2);
        if let hidden @ 1.. = length(value).saturating_sub(shown) {
            let place = self.document.push(&format!("▸ {hidden} more"), Tone::Muted);
            self.items.push(Item {
                key: pointer.to_owned(),
                head: place.clone(),
                place,
                text_start: None,
                is_open: Some(false),
            });
        }
        for field in self.checks.iter().flat_map(|check| &check.fields).filter(|_| value.is_object()) {
            let name = field
                .strip_prefix(pointer)
                .filter(|rest| rest.starts_with('/'))
                .and_then(|rest| json::keys(rest).into_iter().next());
            let Some(name) = name.filter(|name| value.get(name).is_none()) else { continue };
            let key = json::child(pointer, &name);
            if self.items.iter().rev().all(|item| item.key != key) {
                self.document.set_indent(depth * 2);
                let head = self.document.push(&format!("{}:", text::visible_line(&name)), Tone::Key);
                self.document.append(" (missing)", Tone::Fail);
                self.push_checks(&key, depth + 1);
                let place = head.start..self.document.text().len();
                self.items.push(Item { key, head, place, text_start: None, is_open: None });
            }
        }
    }

    fn field(&mut self, name: &str, pointer: String, value: &Value, depth: usize) {
        self.document.set_indent(depth * 2);
        let has_checks = self.checks.iter().any(|check| check.objects() && check.fields.contains(&pointer));
        // A field with no name has no line of its own to stand on.
        if name.is_empty() && has_checks {
            self.push_checks(&pointer, depth);
        }
        let head = self.document.push(name, if name == "-" { Tone::Muted } else { Tone::Key });
        let (gap, below) = if name.is_empty() { ("", depth) } else { (" ", depth + 1) };
        let opened = nested::opened(value);
        let mut item = Item { key: pointer.clone(), place: head.clone(), head, text_start: None, is_open: None };
        let (inner, mut shown) = (opened.as_ref().unwrap_or(value), 0);
        let is_below = |text: &str| name.ends_with(':') && (text.contains('\n') || text.len() > LONGEST_BESIDE);
        match inner {
            _ if length(inner) > 0 => {
                shown = self.push_heading(gap, &pointer, inner, depth);
                item.is_open = Some(shown >= length(inner));
                self.document.append(if opened.is_some() { " (JSON in a string)" } else { "" }, Tone::Muted);
            }
            Value::String(text) if is_below(&media::labelled(text)) => {
                self.push_checks(&pointer, below);
                self.document.push("", Tone::Text);
                item.text_start = self.append_string(&pointer, text);
            }
            // Without its quotes, it would pass for nothing, a number or a constant.
            Value::String(text) if !text.trim().is_empty() && (text.len() > 40 || json::parse(text).is_err()) => {
                self.document.append(gap, Tone::Text);
                self.document.set_indent(below * 2);
                item.text_start = self.append_string(&pointer, text);
            }
            other => {
                let tone = if other.is_number() {
                    Tone::Number
                } else if other.is_string() {
                    Tone::String
                } else {
                    Tone::Constant
                };
                let start = self.document.append(gap, Tone::Text).end;
                let end = self.document.append(&other.to_string(), tone).end;
                if self.edits.pointers().any(|edited| edited == pointer) {
                    self.document.mark(start..end, Tone::Edited);
                }
            }
        }
        if !name.is_empty() && !inner.as_str().is_some_and(|text| is_below(&media::labelled(text))) {
            self.push_checks(&pointer, below);
        }
        item.place.end = self.document.text().len();
        self.items.push(item);
        if shown > 0 {
            self.entries(&pointer, inner, below, shown);
        }
    }

    /// What follows the name of a list or an object. Gives how many of its entries to show.
    fn push_heading(&mut self, gap: &str, pointer: &str, value: &Value, depth: usize) -> usize {
        let is_folded =
            self.manner.is_some_and(|manner| manner.folds.get(pointer) == Some(&false) && !mentions(value, manner));
        let shown = match length(value) {
            _ if is_folded => 0,
            all if self.is_wanted(pointer, value) => all,
            _ if depth > 0 && size(value, MOST_NESTED) > MOST_NESTED => 0,
            all => {
                if all > LONG {
                    FIRST_FEW
                } else {
                    all
                }
            }
        };
        let count = text::count(length(value), if value.is_array() { "item" } else { "field" });
        if shown == 0 {
            let words = text::excerpt(&inspect::first_words_of_value(value), 40);
            self.document.append(format!("{gap}▸ {count}  {words}").trim_end(), Tone::Muted);
        } else if value.is_array() {
            self.document.append(&format!("{gap}{count}"), Tone::Muted);
        }
        shown
    }

    /// Gives where it begins, unless a label stands for some of it.
    fn append_string(&mut self, pointer: &str, text: &str) -> Option<usize> {
        let shown = media::labelled(text);
        let place = self.document.append(shown.trim_end_matches('\n'), Tone::Text);
        self.document.set_language(place.clone(), Language::Markdown);
        for edited in self.edits.places_at(pointer, &shown) {
            self.document.mark(place.start + edited.start..place.end.min(place.start + edited.end), Tone::Edited);
        }
        (shown == text).then_some(place.start)
    }

    fn push_checks(&mut self, pointer: &str, depth: usize) {
        self.document.set_indent(depth * 2);
        let name = json::dotted(pointer);
        for check in self.checks.iter().filter(|check| check.objects() && check.fields.iter().any(|it| it == pointer)) {
            // A schema's detail is a list of faults, each of which opens with its field.
            let detail = check.detail.as_deref().unwrap_or_default();
            let own = detail.split("; ").find_map(|fault| fault.strip_prefix(&name)?.strip_prefix(' '));
            let words = match own.filter(|_| check.name == Check::SCHEMA) {
                Some("is missing") => "the schema requires it".into(),
                Some(fault) => fault.strip_prefix("is wrong: ").map_or_else(|| format!("it {fault}"), String::from),
                None if check.name == Check::SCHEMA || !detail.contains('`') && !detail.ends_with("is missing") => {
                    check.to_string()
                }
                None => check.title(),
            };
            self.document.push(&format!("{} {}", check.result.sign(), text::excerpt(&words, 200)), check.result.into());
        }
    }
}
