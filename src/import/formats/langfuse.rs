//! A trace that Langfuse has exported.

use serde_json::{Value, json};

use super::format::{Format, Reader};
use crate::base::json::{self, items, one_or_more};
use crate::import::call::microseconds;
use crate::import::messages::{field, text_in};
use crate::import::span::Span;

pub const FORMAT: Format = Format {
    name: "Langfuse",
    reader: Reader::OfDocuments {
        is_it: |document| observations(document).next().is_some(),
        read: |documents, _, collected| {
            documents.iter().flat_map(observations).map(span).for_each(|span| collected.traces.add(span))
        },
    },
};

fn observations(document: &Value) -> impl Iterator<Item = &Value> {
    let traces = one_or_more(document.get("data").unwrap_or(document)).iter();
    let all = traces.flat_map(|trace| items(&trace["observations"]).chain([trace]));
    all.filter(|it| it["type"].is_string() && it["startTime"].is_string() && it.get("parentObservationId").is_some())
}

fn span(observation: &Value) -> Span {
    let text = |key: &str| Some(&observation[key]).filter(|it| !it.is_null()).map(json::plain);
    let attributes = json!({
        "langfuse.observation.type": text_in(observation, &["type"]).to_lowercase(),
        "langfuse.observation.input": text("input"),
        "langfuse.observation.output": text("output"),
        "metadata": text("metadata"),
        "langfuse.observation.model.name": observation["model"],
        "langfuse.observation.model.parameters": text("modelParameters"),
        "langfuse.observation.usage_details": field(observation, &["usageDetails", "usage"]),
    });
    let start = microseconds(&observation["startTime"]).unwrap_or(0);
    Span {
        trace: text_in(observation, &["traceId"]),
        id: text_in(observation, &["id"]),
        parent: text_in(observation, &["parentObservationId"]),
        name: text_in(observation, &["name"]),
        start,
        end: microseconds(&observation["endTime"]).unwrap_or(start),
        attributes: attributes.as_object().cloned().unwrap_or_default(),
        error: (observation["level"] == "ERROR").then(|| text_in(observation, &["statusMessage"])),
        ..Span::default()
    }
}
