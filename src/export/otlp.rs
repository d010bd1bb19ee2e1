//! Spans as one OTLP request, in JSON or in protobuf.

use prost::Message;
use serde_json::{Value, json};

use crate::base::text::hex;
use crate::import::otlp_messages::{Any, Kind, List, Pair, Pairs, Request, Resource, Scope, Span};

fn any(value: Value) -> Any {
    let kind = match value {
        Value::String(text) => Kind::Text(text),
        Value::Array(items) => Kind::List(List { values: items.into_iter().map(any).collect() }),
        Value::Number(number)
            if number.is_f64()
                && let Some(fraction) = number.as_f64() =>
        {
            Kind::Fraction(fraction)
        }
        other => other.as_i64().map_or_else(|| Kind::Text(other.to_string()), Kind::Whole),
    };
    Any { kind: Some(kind) }
}

/// The fields of an object that are not null.
pub fn pairs(object: Value) -> Vec<Pair> {
    let Value::Object(fields) = object else { return Vec::new() };
    fields
        .into_iter()
        .filter(|(_, value)| !value.is_null())
        .map(|(key, it)| Pair { key, value: Some(any(it)) })
        .collect()
}

pub fn protobuf(about: Vec<Pair>, spans: &[Span]) -> Vec<u8> {
    let scopes = vec![Scope { items: spans.iter().map(Message::encode_to_vec).collect() }];
    Request { resources: vec![Resource { about: Some(Pairs { values: about }), scopes }] }.encode_to_vec()
}

fn json_of_any(any: &Any) -> Value {
    match &any.kind {
        Some(Kind::Text(text)) => json!({"stringValue": text}),
        Some(Kind::Whole(number)) => json!({"intValue": number.to_string()}),
        Some(Kind::Fraction(number)) => json!({"doubleValue": number}),
        Some(Kind::List(list)) => {
            json!({"arrayValue": {"values": Value::from_iter(list.values.iter().map(json_of_any))}})
        }
        _ => json!({}),
    }
}

fn json_of_pairs(pairs: &[Pair]) -> Value {
    pairs.iter().map(|pair| json!({"key": pair.key, "value": pair.value.as_ref().map(json_of_any)})).collect()
}

pub fn json(about: &[Pair], spans: &[Span]) -> Value {
    let span = |span: &Span| {
        let links = span.links.iter().map(|link| {
            json!({"traceId": hex(&link.trace), "spanId": hex(&link.span), "attributes": json_of_pairs(&link.attributes)})
        });
        let status = span.status.as_ref().map_or(json!({}), |it| json!({"code": it.code, "message": it.message}));
        let mut written = json!({
            "traceId": hex(&span.trace), "spanId": hex(&span.id), "parentSpanId": hex(&span.parent), "name": span.name,
            "kind": span.kind, "startTimeUnixNano": span.start.to_string(), "endTimeUnixNano": span.end.to_string(),
            "status": status, "links": Value::from_iter(links),
        });
        written["attributes"] = json_of_pairs(&span.attributes);
        written
    };
    let mut request =
        json!({"resourceSpans": [{"resource": {"attributes": json_of_pairs(about)}, "scopeSpans": [{}]}]});
    request["resourceSpans"][0]["scopeSpans"][0]["spans"] = spans.iter().map(span).collect();
    request
}
