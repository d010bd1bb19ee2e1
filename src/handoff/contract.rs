//! What a payload must satisfy, and the judging of a reply or an edit against it.

use std::ops::Range;

use serde_json::{Value, json};

use super::backslash::{LostBackslash, swallowed_backslash};
use super::extract::{self, Extracted};
use super::{Check, Limits, Named, Outcome, Schema, markdown};
use crate::base::{Error, json, text};
use crate::expr::{self, Expression, Scope};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Json,
    /// The whole reply is the payload's `text`.
    Text,
    /// Each section of the reply is a field.
    Markdown,
}

pub struct Contract {
    pub name: String,
    pub format: Format,
    pub schema: Schema,
    /// The titles that a Markdown reply must have.
    pub sections: Vec<String>,
    /// Whether a reply that needed any repair is rejected.
    pub strict: bool,
    pub rules: Vec<Rule>,
    /// The contract as its author wrote it, with the schema in place. Fixtures compare this.
    pub definition: Value,
}

/// One line of a checklist.
pub struct Rule {
    pub name: String,
    /// The result when the test does not hold.
    pub level: Outcome,
    pub test: Test,
    pub message: Option<String>,
}

pub enum Test {
    Expression(Expression),
    Named {
        check: Named,
        pointer: String,
        limits: Limits,
        from: Option<String>,
    },
    /// The field equals the value of `from`, or else the same field of what was received.
    Unchanged {
        pointer: String,
        from: Option<String>,
    },
    /// A template for a question that a model must answer with yes.
    Ask {
        question: String,
        model: Option<String>,
    },
}

#[derive(Clone, Debug)]
pub struct Judgement {
    pub payload: Option<Value>,
    /// The bytes of the reply that became the payload.
    pub span: Option<Range<usize>>,
    pub repairs: Vec<&'static str>,
    pub checks: Vec<Check>,
}

impl Contract {
    /// One for JSON that Baton makes, and no author wrote.
    pub fn json(schema: Value) -> Result<Self, Error> {
        let schema = Schema::compile(schema).map_err(|(_, why)| Error::new(why))?;
        Ok(Self {
            name: String::new(),
            format: Format::Json,
            schema,
            sections: Vec::new(),
            strict: false,
            rules: Vec::new(),
            definition: Value::Null,
        })
    }

    /// The same for plain text, whose payloads all have one schema.
    pub fn text() -> Result<Self, Error> {
        let schema = json!({"type": "object", "required": ["text"], "properties": {"text": {"type": "string"}}});
        Ok(Self { format: Format::Text, ..Self::json(schema)? })
    }

    pub fn judge_reply(&self, raw: &str, scope: &Scope) -> Judgement {
        let extracted = match self.format {
            Format::Json => extract::json(raw, &self.schema),
            Format::Text => extract::text(raw),
            Format::Markdown => markdown::read(raw, &self.sections),
        };
        let Extracted { value, span, repairs } = match extracted {
            Ok(extracted) => extracted,
            Err(reason) => return self.unreadable(reason),
        };
        let named = repairs.join(", ");
        let parsed = match (repairs.is_empty(), self.strict) {
            (true, _) => Check::pass(Check::PARSED),
            (false, false) => Check::plain(Check::PARSED, Outcome::Pass, Some(named)),
            (false, true) => Check::fail(Check::PARSED, format!("this contract allows no repair ({named})")),
        };
        let checks = self.checklist(parsed, &value, scope);
        Judgement { payload: Some(value), span: Some(span), repairs, checks }
    }

    pub fn judge_payload(&self, payload: Value, scope: &Scope) -> Judgement {
        let checks = self.checklist(Check::pass(Check::PARSED), &payload, scope);
        Judgement { payload: Some(payload), span: None, repairs: Vec::new(), checks }
    }

    /// In the order of the checklist.
    pub fn check_names(&self) -> impl Iterator<Item = &str> {
        [Check::PARSED, Check::SCHEMA].into_iter().chain(self.rules.iter().map(|rule| rule.name.as_str()))
    }

    pub fn unreadable(&self, reason: String) -> Judgement {
        let mut checks = vec![Check::fail(Check::PARSED, reason)];
        checks.extend(self.check_names().skip(1).map(|name| Check::plain(name, Outcome::Skip, None)));
        Judgement { payload: None, span: None, repairs: Vec::new(), checks }
    }

    fn checklist(&self, parsed: Check, payload: &Value, scope: &Scope) -> Vec<Check> {
        // In plain text and Markdown, a backslash is only a backslash.
        let was_json = self.format == Format::Json && !parsed.failed();
        let parsed = match was_json.then(|| swallowed_backslash(payload)).flatten() {
            None => parsed,
            Some(LostBackslash { pointer, result, why }) => {
                let detail = parsed.detail.into_iter().chain([why]).collect::<Vec<_>>().join("; ");
                Check { fields: vec![pointer], ..Check::plain(Check::PARSED, result, Some(detail)) }
            }
        };
        let mut checks = vec![parsed, self.schema.check(payload)];
        if !self.rules.is_empty() {
            let scope = scope.clone().with("payload", payload);
            checks.extend(self.rules.iter().map(|rule| rule.check(payload, &scope)));
        }
        checks
    }
}

impl Rule {
    fn check(&self, payload: &Value, scope: &Scope) -> Check {
        let (objection, fields) = match &self.test {
            Test::Ask { .. } => return Check { judged: true, ..Check::plain(&self.name, Outcome::Pending, None) },
            Test::Expression(expression) => (expression.objection(scope), expression.payload_fields().collect()),
            Test::Named { check, pointer, limits, from } => {
                let objection = match from.as_deref().map(|from| given_by(from, scope)) {
                    Some(Err(why)) => Some(why),
                    Some(Ok(given)) if !given.is_empty() => {
                        given.iter().find_map(|source| check.objection(payload, pointer, *limits, Some(source)))
                    }
                    _ => check.objection(payload, pointer, *limits, None),
                };
                (objection, vec![pointer.clone()])
            }
            Test::Unchanged { pointer, from } => {
                let given = from.as_ref().map_or_else(|| received_at(pointer, scope), |from| given_by(from, scope));
                let objection = match (given, payload.pointer(pointer)) {
                    (Err(why), _) => Some(why),
                    (Ok(given), sent) if given.is_empty() => change_of(None, sent),
                    (Ok(given), sent) => given.iter().find_map(|given| change_of(Some(given), sent)),
                };
                (objection.map(|change| format!("{} {change}", json::dotted(pointer))), vec![pointer.clone()])
            }
        };
        match objection {
            None => Check::pass(&self.name),
            Some(detail) => {
                Check { fields, ..Check::plain(&self.name, self.level, self.message.clone().or(Some(detail))) }
            }
        }
    }

    /// The rule in a few words, for the model that has to meet it and for `baton check`.
    pub fn describe(&self) -> String {
        match &self.test {
            Test::Expression(expression) => format!("{}: {}", self.name, expression.source),
            Test::Ask { question, .. } if question.contains("{{") || question.contains("{%") => self.name.clone(),
            Test::Ask { question, .. } => format!("{}: {question}", self.name),
            Test::Named { check, pointer, limits, .. } => {
                format!("{}: {} {}", self.name, json::dotted(pointer), check.describe(*limits))
            }
            Test::Unchanged { pointer, .. } => {
                format!("{}: {} is copied exactly from what you were given", self.name, json::dotted(pointer))
            }
        }
    }
}

/// The value of a check's `from`. A field of `received` has one for each input of a join.
fn given_by(from: &str, scope: &Scope) -> Result<Vec<Value>, String> {
    let is_a_path = |path: &&str| path.chars().all(|c| c.is_alphanumeric() || "_.".contains(c));
    match from.trim().strip_prefix("received.").filter(is_a_path) {
        Some(path) => received_at(&json::pointer(path.split('.')), scope),
        None => expr::value(from, scope).map(Vec::from_iter),
    }
}

/// The field of what was received, or at a join, where that is a list, of every input that has it.
fn received_at(pointer: &str, scope: &Scope) -> Result<Vec<Value>, String> {
    let received = expr::value("received", scope)?.unwrap_or_default();
    Ok(match received.pointer(pointer) {
        Some(field) => vec![field.clone()],
        None => json::items(&received).filter_map(|input| input.pointer(pointer).cloned()).collect(),
    })
}

/// How a field that had to be carried over differs from what was given.
fn change_of(given: Option<&Value>, sent: Option<&Value>) -> Option<String> {
    let short = |value: &Value| text::excerpt(&value.to_string(), 120);
    match (given, sent) {
        (None, None) => None,
        (Some(given), Some(sent)) if json::is_equal(given, sent) => None,
        (Some(given), Some(sent)) => Some(format!("was {} and is now {}", short(given), short(sent))),
        (Some(given), None) => Some(format!("was {} and is now missing", short(given))),
        (None, Some(sent)) => Some(format!("was not given and is now {}", short(sent))),
    }
}
