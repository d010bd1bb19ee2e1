//! Jaeger's export.

use serde_json::Value;

use super::format::{Format, Reader};
use crate::base::json::items;
use crate::import::messages::{field, text_in};
use crate::import::span::{Attributes, Span};

pub const FORMAT: Format = Format {
    name: "Jaeger",
    reader: Reader::OfDocuments {
        is_it: |document| spans_in(document).next().is_some_and(|span| span["spanID"].is_string()),
        read: |documents, _, collected| {
            documents.iter().flat_map(spans_in).map(span).for_each(|span| collected.traces.add(span))
        },
    },
};

fn spans_in(document: &Value) -> impl Iterator<Item = &Value> {
    items(&document["data"]).chain([document]).flat_map(|trace| items(&trace["spans"]))
}

fn span(exported: &Value) -> Span {
    let pairs = |list| Attributes::from_iter(items(list).map(|tag| (text_in(tag, &["key"]), tag["value"].clone())));
    let (tags, start) = (Value::from(pairs(&exported["tags"])), exported["startTime"].as_i64().unwrap_or(0));
    let parent = items(&exported["references"]).find(|it| it["refType"] != "FOLLOWS_FROM");
    let event =
        |fields: Attributes| (fields.get("event").and_then(Value::as_str).unwrap_or_default().to_owned(), fields);
    Span {
        trace: text_in(exported, &["traceID"]),
        id: text_in(exported, &["spanID"]),
        parent: parent.map(|it| text_in(it, &["spanID"])).unwrap_or_default(),
        name: text_in(exported, &["operationName"]),
        start,
        end: start.saturating_add(exported["duration"].as_i64().unwrap_or(0)),
        events: items(&exported["logs"]).map(|log| event(pairs(&log["fields"]))).collect(),
        error: (tags["error"] == true || tags["otel.status_code"] == "ERROR")
            .then(|| text_in(&tags, &["otel.status_description"])),
        has_dropped_attributes: field(&tags, &["otel.dropped_attributes_count"]).as_u64() > Some(0),
        links: Vec::new(),
        attributes: pairs(&exported["tags"]),
    }
}
