//! A cassette of VCR.py, in YAML or in JSON.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::format::{Format, Reader};
use crate::base::json::items;
use crate::import::call::{Recorded, count};
use crate::import::messages::field;
use crate::import::prompts::Shared;
use crate::import::wire::Exchange;

pub const FORMAT: Format = Format {
    name: "VCR",
    reader: Reader::OfDocuments {
        is_it: |document| document["interactions"].is_array(),
        read: |documents, path, collected| {
            let all = documents.iter().flat_map(|it| items(&it["interactions"])).map(exchange);
            let broken = Vec::from_iter((1..).zip(all).filter(|(_, it)| it.is_none()).map(|(number, _)| number));
            broken
                .first()
                .into_iter()
                .for_each(|first| collected.note(path, broken.len(), &format!("at interaction {first}")));
            let (all, mut shared) = (documents.iter().flat_map(|it| items(&it["interactions"])), Shared::default());
            let calls =
                all.enumerate().filter_map(|(index, interaction)| exchange(interaction)?.call(index, &mut shared));
            collected.runs.push(Recorded::of("", calls.collect()));
        },
    },
};

/// One that is binary in YAML is read as its base64, which no JSON and no stream of events is.
fn body(message: &Value) -> Vec<u8> {
    let body = field(message, &["parsed_body", "content", "body"]);
    match body.get("string").unwrap_or(body) {
        Value::String(text) => {
            BASE64_STANDARD.decode(String::from_iter(text.split_whitespace())).unwrap_or_else(|_| text.as_str().into())
        }
        parsed => parsed.to_string().into(),
    }
}

fn exchange(interaction: &Value) -> Option<Exchange<'_>> {
    let (request, response) = (&interaction["request"], &interaction["response"]);
    Some(Exchange {
        url: request["uri"].as_str()?,
        request: body(request),
        status: count(response["status"].get("code").unwrap_or(&response["status_code"]))?,
        response: body(response),
        time: None,
    })
}
