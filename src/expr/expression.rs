//! An expression that can say which values decided it.

use serde_json::Value;

use super::{Kind, Scope, Undecided, token_counts_in, variables};
use crate::base::{json, text};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Expression {
    pub source: String,
    /// The dotted paths that it mentions.
    pub reads: Vec<String>,
}

impl Expression {
    /// One that does not compile reads nothing. The lint reports it.
    pub fn new(source: &str) -> Self {
        Self { source: source.to_owned(), reads: variables(source, Kind::Expression).unwrap_or_default() }
    }

    /// JSON Pointers to the fields of `payload` that it mentions.
    pub fn payload_fields(&self) -> impl Iterator<Item = String> {
        self.reads.iter().filter_map(|path| Some(json::pointer(path.strip_prefix("payload.")?.split('.'))))
    }

    /// Fails with the reason, which names a value that is missing.
    pub fn value(&self, scope: &Scope) -> Result<Value, String> {
        match super::value(&self.source, scope) {
            Ok(Some(value)) => Ok(value),
            outcome => Err(self.fault(outcome.err(), scope)),
        }
    }

    pub fn is_true(&self, scope: &Scope) -> Result<bool, String> {
        super::is_true(&self.source, scope).map_err(|undecided| self.failure(undecided, scope))
    }

    /// Why it cannot be worked out, with the values that it read.
    fn failure(&self, undecided: Undecided, scope: &Scope) -> String {
        if undecided.is_wrong_type {
            format!("{}: {}", self.explained("cannot be worked out", scope), undecided.why)
        } else {
            self.fault(Some(undecided.why), scope)
        }
    }

    fn fault(&self, error: Option<String>, scope: &Scope) -> String {
        match (self.reads.iter().find(|path| super::value(path, scope) == Ok(None)), error) {
            (Some(path), _) => format!("{} is missing", short(path)),
            (None, Some(why)) => format!("`{}` cannot be worked out: {why}", self.source),
            (None, None) => format!("`{}` has no value", self.source),
        }
    }

    /// `approved is false, score is 0.4`
    pub fn evidence(&self, scope: &Scope) -> String {
        let estimate = |call: String| Some(format!("{call} is an estimated {}", super::value(&call, scope).ok()??));
        let values = self.reads.iter().map(|path| match super::value(path, scope) {
            Ok(Some(value)) => format!("{} is {}", short(path), text::excerpt(&value.to_string(), 60)),
            _ => format!("{} is missing", short(path)),
        });
        token_counts_in(&self.source).filter_map(estimate).chain(values).collect::<Vec<_>>().join(", ")
    }

    /// `` `payload.score > 7` is false (score is 4) ``, or for one that only names a value, `approved is false`.
    pub fn explained(&self, verdict: &str, scope: &Scope) -> String {
        let (evidence, name) = (self.evidence(scope), self.source.trim_start_matches("not "));
        match evidence.as_str() {
            "" => format!("`{}` {verdict}", self.source),
            _ if self.reads.iter().eq([name]) && ["is true", "is false"].contains(&verdict) => evidence,
            _ => format!("`{}` {verdict} ({evidence})", self.source),
        }
    }

    /// Says why it does not hold.
    pub fn objection(&self, scope: &Scope) -> Option<String> {
        let verdict = match super::is_true(&self.source, scope) {
            Ok(true) => return None,
            Ok(false) => "is false".into(),
            Err(undecided) if undecided.is_wrong_type => return Some(self.failure(undecided, scope)),
            Err(undecided) => format!("cannot be worked out: {}", undecided.why),
        };
        Some(match self.reads.iter().find(|path| scope.lacks(path)) {
            Some(path) => format!("{} is missing", short(path)),
            None => self.explained(&verdict, scope),
        })
    }
}

fn short(path: &str) -> &str {
    path.strip_prefix("payload.").unwrap_or(path)
}
