//! OTLP as JSON, also as protobuf's own JSON and Tempo write it. Such files are the largest, so their spans are read
//! one at a time, on all cores.

use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use regex::bytes::Regex;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::format::{Collected, Format, Reader};
use crate::base::{parallel, text};
use crate::import::call::count;
use crate::import::documents::{self, Documents, File};
use crate::import::span::{Attributes, Link, Log, Span};
use crate::import::traces::Traces;

pub const FORMAT: Format = Format { name: "OpenTelemetry", reader: Reader::OfBytes(read) };

static START: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let keys = r#""(resource_?(?i:spans|logs)|batches)"\s*:\s*\["#;
    Regex::new(&format!(r#"(?m-u)^(\xef\xbb\xbf)?[ \t]*(\[\s*)?\{{\s*("trace"\s*:\s*\{{\s*)?{keys}"#)).ok()
});

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Request<'a> {
    #[serde(rename = "resourceSpans", alias = "resource_spans", alias = "batches")]
    #[serde(alias = "resourceLogs", alias = "resource_logs")]
    resources: Vec<Resource<'a>>,
    /// Tempo's API has the request inside this.
    trace: Option<Box<Request<'a>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Resource<'a> {
    #[serde(rename = "scopeSpans", alias = "scope_spans", alias = "instrumentationLibrarySpans")]
    #[serde(alias = "scopeLogs", alias = "scope_logs")]
    scopes: Vec<Scope<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Scope<'a> {
    spans: Vec<&'a RawValue>,
    #[serde(alias = "log_records")]
    log_records: Vec<&'a RawValue>,
}

/// A span, a log record, an event or a link, which have most fields in common.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Item {
    #[serde(alias = "trace_id")]
    trace_id: Value,
    #[serde(alias = "span_id")]
    span_id: Value,
    #[serde(alias = "parent_span_id")]
    parent_span_id: Value,
    #[serde(alias = "eventName", alias = "event_name")]
    name: Option<String>,
    #[serde(alias = "start_time_unix_nano")]
    start_time_unix_nano: Value,
    #[serde(alias = "end_time_unix_nano")]
    end_time_unix_nano: Value,
    #[serde(alias = "time_unix_nano")]
    time_unix_nano: Value,
    #[serde(alias = "observed_time_unix_nano")]
    observed_time_unix_nano: Value,
    attributes: Option<Vec<Pair>>,
    #[serde(alias = "dropped_attributes_count")]
    dropped_attributes_count: Value,
    events: Option<Vec<Item>>,
    links: Option<Vec<Item>>,
    status: Value,
    body: Option<Any>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Pair {
    key: String,
    value: Option<Any>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Any {
    #[serde(alias = "string_value", alias = "boolValue", alias = "bool_value")]
    #[serde(alias = "doubleValue", alias = "double_value")]
    string_value: Value,
    #[serde(alias = "int_value")]
    int_value: Value,
    #[serde(alias = "array_value")]
    array_value: Option<Values<Any>>,
    #[serde(alias = "kvlist_value")]
    kvlist_value: Option<Values<Pair>>,
}

#[derive(Deserialize)]
struct Values<T> {
    values: Option<Vec<T>>,
}

fn value(any: Any) -> Value {
    match any {
        Any { array_value: Some(list), .. } => list.values.into_iter().flatten().map(value).collect(),
        Any { kvlist_value: Some(map), .. } => attributes(map.values).into(),
        Any { int_value: Value::String(digits), .. } => digits.parse::<i64>().map_or(digits.into(), Value::from),
        Any { int_value: Value::Null, string_value, .. } => string_value,
        Any { int_value, .. } => int_value,
    }
}

fn attributes(pairs: Option<Vec<Pair>>) -> Attributes {
    pairs.into_iter().flatten().map(|pair| (pair.key, pair.value.map(value).unwrap_or_default())).collect()
}

/// Hex, or else base64.
fn id(written: &Value) -> String {
    let written = written.as_str().unwrap_or_default();
    let bytes = [12, 24].contains(&written.len()).then(|| BASE64_STANDARD.decode(written).ok()).flatten();
    bytes.map_or_else(|| written.to_lowercase(), |bytes| text::hex(&bytes))
}

fn span(item: Item) -> Span {
    let microseconds = |time: &Value| count(time).and_then(|it| i64::try_from(it / 1000).ok()).unwrap_or(0);
    let has_failed = item.status["code"] == 2 || item.status["code"] == "STATUS_CODE_ERROR";
    let link =
        |it: Item| Link { trace: id(&it.trace_id), span: id(&it.span_id), attributes: attributes(it.attributes) };
    Span {
        trace: id(&item.trace_id),
        id: id(&item.span_id),
        parent: id(&item.parent_span_id),
        name: item.name.unwrap_or_default(),
        start: microseconds(&item.start_time_unix_nano),
        end: microseconds(&item.end_time_unix_nano),
        attributes: attributes(item.attributes),
        events: item
            .events
            .into_iter()
            .flatten()
            .map(|it| (it.name.unwrap_or_default(), attributes(it.attributes)))
            .collect(),
        links: item.links.into_iter().flatten().map(link).collect(),
        error: has_failed.then(|| item.status["message"].as_str().unwrap_or_default().to_owned()),
        has_dropped_attributes: count(&item.dropped_attributes_count) > Some(0),
    }
}

fn log(item: Item) -> Log {
    let (trace, span, body) = (id(&item.trace_id), id(&item.span_id), item.body.map(value).unwrap_or_default());
    let time = count(&item.time_unix_nano).filter(|it| *it > 0).or(count(&item.observed_time_unix_nano)).unwrap_or(0);
    Log { trace, span, time, name: item.name.unwrap_or_default(), attributes: attributes(item.attributes), body }
}

fn read(file: &File<'_>, collected: &mut Collected) -> bool {
    let is_it = START.as_ref().is_some_and(|start| start.is_match(file.bytes));
    let Some(text) = is_it.then(|| file.text()).flatten() else { return false };
    let Documents::<Request<'_>> { all, mut broken } = match text.trim_start().strip_prefix('[').map(str::trim_start) {
        Some(first) if first.starts_with('{') => {
            let Documents::<Vec<_>> { all, broken } = documents::json(text);
            Documents { all: all.into_iter().flatten().collect(), broken }
        }
        _ => documents::json(text),
    };
    if all.is_empty() {
        return false;
    }
    let requests = all.iter().map(|request| request.trace.as_deref().unwrap_or(request));
    let scopes = requests.flat_map(|request| &request.resources).flat_map(|resource| &resource.scopes);
    let items = Vec::from_iter(scopes.flat_map(|scope| {
        scope.spans.iter().map(|it| (it.get(), true)).chain(scope.log_records.iter().map(|it| (it.get(), false)))
    }));
    let parts = parallel::fold(&items, file.progress, |(traces, broken): &mut (Traces, Vec<_>), (item, is_a_span)| {
        match serde_json::from_str::<Item>(item) {
            Ok(item) if *is_a_span => traces.add(span(item)),
            Ok(item) => traces.add_log(log(item)),
            Err(error) => broken.push((item.as_ptr().addr() - text.as_ptr().addr(), documents::reason(&error))),
        }
    });
    for (traces, items) in parts {
        collected.traces.merge(traces);
        // Only the first is shown, and so needs its line.
        let line = items.first().map_or(0, |(offset, _)| text::line_of(text, *offset));
        broken.extend(items.into_iter().enumerate().map(|(index, (_, why))| (line + index.min(1), why)));
    }
    collected.note_broken(file.path, &broken);
    true
}
