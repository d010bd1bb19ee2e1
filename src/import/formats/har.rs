//! An HTTP archive, as browsers and mitmproxy write it.

use std::collections::HashSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::format::{Format, Reader};
use crate::base::json::items;
use crate::base::words::hash;
use crate::import::call::{Recorded, count, microseconds};
use crate::import::prompts::Shared;
use crate::import::wire::Exchange;

pub const FORMAT: Format = Format {
    name: "HAR",
    reader: Reader::OfDocuments {
        is_it: |document| document["log"]["entries"].is_array(),
        read: |documents, _, collected| {
            let (entries, mut shared) =
                (documents.iter().flat_map(|it| items(&it["log"]["entries"])), Shared::default());
            // Archives that were joined may overlap.
            let mut seen = HashSet::new();
            let entries = entries.filter(|entry| seen.insert(hash(entry.to_string())));
            let calls = entries.enumerate().filter_map(|(index, entry)| exchange(entry)?.call(index, &mut shared));
            collected.runs.push(Recorded::of("", calls.collect()));
        },
    },
};

fn body(content: &Value) -> Vec<u8> {
    let text = content["text"].as_str().unwrap_or_default();
    if content["encoding"] == "base64" { BASE64_STANDARD.decode(text).unwrap_or_default() } else { text.into() }
}

fn exchange(entry: &Value) -> Option<Exchange<'_>> {
    let took = (entry["time"].as_f64().unwrap_or(0.0).max(0.0) * 1000.0) as i64;
    Some(Exchange {
        url: entry["request"]["url"].as_str()?,
        request: body(&entry["request"]["postData"]),
        status: count(&entry["response"]["status"])?,
        response: body(&entry["response"]["content"]),
        time: microseconds(&entry["startedDateTime"]).map(|start| (start, start.saturating_add(took))),
    })
}
