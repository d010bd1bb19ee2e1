//! Reads a pipeline's contracts and their checklists.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};

use super::read_values::{model, required};
use super::schemas;
use super::source::Files;
use crate::base::toml_tree::Node;
use crate::base::{Error, json, text};
use crate::expr::Expression;
use crate::handoff::{Check, Contract, Format, Limits, Named, Outcome, Rule, Schema, Test, section_key};

/// By name. One with a broken schema is `None`.
pub type Contracts = BTreeMap<String, Option<Arc<Contract>>>;

const FORMATS: [(&str, Format); 3] = [("json", Format::Json), ("text", Format::Text), ("markdown", Format::Markdown)];
const LEVELS: [(&str, Outcome); 2] = [("fail", Outcome::Fail), ("warn", Outcome::Warn)];
pub const UNCHANGED: &str = "unchanged";
const CHECK_KEYS: [&str; 3] = ["name", "level", "message"];

pub fn read(root: Node<'_>, files: &mut Files<'_>) -> Contracts {
    root.table("contracts")
        .into_iter()
        .map(|node| (node.key.to_owned(), contract(node, &[], files).map(Arc::new)))
        .collect()
}

/// Its table may also have the keys in `besides`.
pub fn contract(node: Node<'_>, besides: &[&str], files: &mut Files<'_>) -> Option<Contract> {
    node.allow(&[&["schema", "checks", "format", "strict", "sections"], besides].concat());
    let format = node.get("format").and_then(|name| name.pick("format", &FORMATS)).unwrap_or(Format::Json);
    let mut rules: Vec<Rule> = Vec::new();
    for check in node.list("checks") {
        let Some(rule) = rule(check) else { continue };
        if [Check::PARSED, Check::SCHEMA].contains(&rule.name.as_str())
            || rules.iter().any(|other| other.name == rule.name)
        {
            let cause = format!("there is already a check named `{}`", rule.name);
            check.report_with_hint(cause, "Give this one another `name`.");
        }
        rules.push(rule);
    }

    let mut definition = node.json();
    let sections = sections(node, format);
    let schema = match (format, node.get("schema")) {
        (Format::Markdown, Some(schema)) => {
            let hint = "Its payload has a text field for each of its `sections`.";
            schema.report_with_hint("a Markdown contract has no schema", hint);
            return None;
        }
        (Format::Markdown, None) => {
            let keys = || sections.iter().map(|title| section_key(title));
            let fields: Value = keys().map(|key| (key, json!({"type": "string"}))).collect();
            Schema::compile(json!({"type": "object", "required": Vec::from_iter(keys()), "properties": fields})).ok()?
        }
        (Format::Text, Some(schema)) => {
            schema.report_with_hint("a text contract has no schema", "Its payload is always {\"text\": …}.");
            return None;
        }
        (Format::Text, None) => Contract::text().ok()?.schema,
        (Format::Json, None) => Schema::compile(json!({"type": "object"})).ok()?,
        (Format::Json, Some(schema)) => {
            let schema = schemas::read(schema, files)?;
            definition.as_object_mut()?.insert("schema".into(), schema.source.clone());
            schema
        }
    };
    let strict = node.flag("strict").unwrap_or(false);
    Some(Contract { name: node.key.to_owned(), format, schema, sections, strict, rules, definition })
}

fn sections(node: Node<'_>, format: Format) -> Vec<String> {
    let nodes = node.list("sections");
    if nodes.is_empty() == (format == Format::Markdown) {
        let hint = "List the titles that the reply must have.";
        node.report_with_hint("`sections` and format = \"markdown\" go together", hint);
    }
    let mut titles: Vec<String> = Vec::new();
    for (node, title) in nodes.iter().filter_map(|node| Some((node, node.string()?))) {
        if section_key(title).is_empty() || titles.iter().any(|other| section_key(other) == section_key(title)) {
            node.report(Error::new(format!("the section `{title}` needs words of its own")));
        } else {
            titles.push(title.to_owned());
        }
    }
    titles
}

fn rule(node: Node<'_>) -> Option<Rule> {
    let allow = |own: &[&str]| node.allow(&[&CHECK_KEYS, own].concat());
    let (default_name, test) = match (node.get("test"), node.get("use"), node.get("ask")) {
        (Some(test), None, None) => {
            allow(&["test"]);
            (test.string()?.to_owned(), Test::Expression(Expression::new(test.string()?)))
        }
        (None, Some(name), None) => named(node, name)?,
        (None, None, Some(ask)) => {
            node.allow(&["name", "level", "ask", "model"]);
            let (question, model) = (ask.string()?.trim().to_owned(), node.get("model").and_then(model));
            if question.is_empty() {
                ask.report_with_hint("`ask` is empty", "Write a question to which a good payload is a yes.");
            }
            (text::excerpt(&question, 60), Test::Ask { question, model: model.map(String::from) })
        }
        _ => {
            allow(&["test", "use", "ask", "model", "field", "from", "min_items", "min_words"]);
            let hint = "Write { name = \"…\", test = \"EXPRESSION\" }, { use = \"stated\", field = \"FIELD\" } or \
                        { name = \"…\", ask = \"QUESTION\" }.";
            node.report_with_hint("a check needs one of `test`, `use` and `ask`", hint);
            return None;
        }
    };
    let level = node.get("level").and_then(|name| name.pick("level", &LEVELS)).unwrap_or(Outcome::Fail);
    Some(Rule {
        name: node.text("name").map_or(default_name, String::from),
        level,
        test,
        message: node.text("message").map(String::from),
    })
}

fn named(node: Node<'_>, name: Node<'_>) -> Option<(String, Test)> {
    let checks: Vec<_> =
        Named::ALL.map(|(name, check)| (name, Some(check))).into_iter().chain([(UNCHANGED, None)]).collect();
    let (check, name) = (name.pick("named check", &checks)?, name.as_str()?);
    node.allow(&[&CHECK_KEYS[..], &["use", "field"], check.map_or(&["from"], Named::options)].concat());
    let required = |key: &str, what: &str| required(node, &format!("`{name}`"), key, what)?.string();
    let field = required("field", "the field to check")?;
    let (title, pointer) = (format!("{field} {name}"), json::pointer(field.split('.')));
    let Some(check) = check else {
        return Some((title, Test::Unchanged { pointer, from: node.text("from").map(String::from) }));
    };
    let from = match check {
        Named::Carried => Some(required("from", "what must be carried, such as \"input.preferences\"")?.to_owned()),
        _ => None,
    };
    let (defaults, limit) = (check.default_limits(), |key: &str| Some(node.get(key)?.whole(0)? as usize));
    let limits = Limits {
        min_items: limit("min_items").unwrap_or(defaults.min_items),
        min_words: limit("min_words").unwrap_or(defaults.min_words),
    };
    Some((title, Test::Named { check, pointer, limits, from }))
}
