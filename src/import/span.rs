//! A span and a log record, whichever file they came in.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::messages::opened;

pub type Attributes = Map<String, Value>;

#[derive(Clone, Default)]
pub struct Span {
    /// Ids are in hex.
    pub trace: String,
    pub id: String,
    pub parent: String,
    pub name: String,
    /// In microseconds.
    pub start: i64,
    pub end: i64,
    pub attributes: Attributes,
    /// Each with its name.
    pub events: Vec<(String, Attributes)>,
    pub links: Vec<Link>,
    /// Its status message, where it has failed.
    pub error: Option<String>,
    pub has_dropped_attributes: bool,
}

#[derive(Clone)]
pub struct Link {
    pub trace: String,
    pub span: String,
    pub attributes: Attributes,
}

pub struct Log {
    pub trace: String,
    pub span: String,
    pub name: String,
    /// In nanoseconds.
    pub time: u64,
    pub attributes: Attributes,
    pub body: Value,
}

impl Span {
    /// The first of these attributes that it has.
    pub fn get(&self, keys: &[&str]) -> &Value {
        keys.iter().filter_map(|key| self.attributes.get(*key)).find(|value| !value.is_null()).unwrap_or(&Value::Null)
    }

    pub fn text(&self, keys: &[&str]) -> Option<&str> {
        self.get(keys).as_str().filter(|text| !text.is_empty())
    }

    /// An attribute that may be JSON text.
    pub fn json(&self, key: &str) -> Value {
        opened(self.get(&[key]))
    }

    /// The attributes `PREFIX.0.a`, `PREFIX.1.a` and so on, as a list of objects.
    pub fn list(&self, prefix: &str) -> Vec<Value> {
        let paths = self.attributes.iter().filter_map(|(key, value)| {
            let path = key.strip_prefix(prefix)?.strip_prefix('.')?;
            Some((Vec::from_iter(path.splitn(12, '.')), value))
        });
        let paths = Vec::from_iter(paths);
        let numbered = paths.iter().filter(|(path, _)| path[0].parse::<usize>().is_ok());
        if let Value::Array(items) = nested(numbered.map(|(path, value)| (&path[..], *value)).collect()) {
            items
        } else {
            Vec::new()
        }
    }

    /// The keys of the flattened messages that a limit on length has cut. JSON that ends early shows that limit.
    pub fn clipped_messages(&self) -> Vec<&str> {
        let texts = self.attributes.iter().filter_map(|(key, value)| Some((key.as_str(), value.as_str()?)));
        let is_flattened =
            |key: &str| key.split('.').any(|part| part.parse::<usize>().is_ok()) && !key.contains(".tools.");
        let is_cut =
            |text: &str| (text.starts_with("{\"") || text.starts_with("[{")) && !text.trim_end().ends_with(['}', ']']);
        let cut = texts.clone().find(|(key, text)| is_cut(text) && !is_flattened(key));
        let Some(limit) = cut.map(|(_, text)| text.chars().count()) else { return Vec::new() };
        texts.filter(|(key, text)| is_flattened(key) && text.chars().count() == limit).map(|(key, _)| key).collect()
    }

    pub fn cause_of_failure(&self) -> Option<String> {
        let (status, exception) = (self.error.as_deref()?, self.events.iter().find(|(name, _)| name == "exception"));
        let raised = exception.and_then(|(_, fields)| fields.get("exception.message")?.as_str());
        let mut causes = raised.into_iter().chain([status]).chain(self.text(&["error.type"]));
        Some(causes.find(|cause| !cause.is_empty()).unwrap_or("the trace gives no cause").to_owned())
    }

    /// A record with a body is an event of its span, and any other has attributes of it.
    pub fn with_logs(&self, logs: &[Log]) -> Self {
        let mut span = self.clone();
        // A request that was sent again has the same records.
        let mut logs = Vec::from_iter(logs);
        logs.sort_by_key(|log| log.time);
        let is_new = |(index, log): &(usize, &&Log)| {
            let mut at_its_time = logs[..*index].iter().rev().take_while(|other| other.time == log.time).take(256);
            !at_its_time.any(|other| (&other.name, &other.body) == (&log.name, &log.body))
        };
        for (_, log) in logs.iter().enumerate().filter(is_new) {
            match log.body.as_object().filter(|body| !body.is_empty()) {
                Some(body) => span.events.push((log.name.clone(), body.clone())),
                None => span.attributes.extend(log.attributes.clone()),
            }
        }
        span
    }
}

fn nested(paths: Vec<(&[&str], &Value)>) -> Value {
    let mut groups = BTreeMap::<(Option<usize>, &str), Vec<_>>::new();
    for (path, value) in paths {
        let Some((first, rest)) = path.split_first() else { return value.clone() };
        groups.entry((first.parse().ok(), first)).or_default().push((rest, value));
    }
    match groups.keys().all(|(number, _)| number.is_some()) {
        true => groups.into_values().map(nested).collect(),
        false => groups.into_iter().map(|((_, key), paths)| (key, nested(paths))).collect(),
    }
}
