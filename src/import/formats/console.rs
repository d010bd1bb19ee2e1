//! Spans and log records as OpenTelemetry's console exporter for Python prints them, and as Phoenix lists them.

use serde_json::Value;

use super::format::{Format, Reader};
use crate::base::json::{items, one_or_more};
use crate::import::call::microseconds;
use crate::import::messages::{field, text_in};
use crate::import::span::{Attributes, Log, Span};

pub const FORMAT: Format = Format {
    name: "OpenTelemetry",
    reader: Reader::OfDocuments {
        is_it: |document| {
            one_or_more(document).first().is_some_and(|it| it["context"]["span_id"].is_string() || log(it).is_some())
        },
        read: |documents, _, collected| {
            for printed in documents.iter().flat_map(one_or_more) {
                span(printed).into_iter().for_each(|span| collected.traces.add(span));
                log(printed).into_iter().for_each(|log| collected.traces.add_log(log));
            }
        },
    },
};

fn id(id: &Value) -> Option<String> {
    Some(id.as_str()?.trim_start_matches("0x").to_lowercase())
}

fn attributes(object: &Value) -> Attributes {
    object["attributes"].as_object().cloned().unwrap_or_default()
}

fn log(printed: &Value) -> Option<Log> {
    Some(Log {
        time: microseconds(printed.get("observed_timestamp")?)?.unsigned_abs().saturating_mul(1000),
        trace: id(&printed["trace_id"])?,
        span: id(&printed["span_id"])?,
        name: text_in(printed, &["event_name"]),
        attributes: attributes(printed),
        body: printed["body"].clone(),
    })
}

fn span(printed: &Value) -> Option<Span> {
    let status = printed.get("status").unwrap_or(printed);
    let mut span = Span {
        trace: id(&printed["context"]["trace_id"])?,
        id: id(&printed["context"]["span_id"])?,
        parent: id(&printed["parent_id"]).unwrap_or_default(),
        name: text_in(printed, &["name"]),
        start: microseconds(&printed["start_time"]).unwrap_or(0),
        end: microseconds(&printed["end_time"]).unwrap_or(0),
        attributes: attributes(printed),
        events: items(&printed["events"]).map(|event| (text_in(event, &["name"]), attributes(event))).collect(),
        error: (status["status_code"] == "ERROR").then(|| text_in(status, &["description", "status_message"])),
        ..Span::default()
    };
    span.attributes.entry("openinference.span.kind").or_insert_with(|| field(printed, &["span_kind"]).clone());
    Some(span)
}
