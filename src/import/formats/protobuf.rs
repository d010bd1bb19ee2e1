//! OTLP as protobuf: requests laid end to end, or each after its length as the collector writes them.

use prost::Message;
use serde_json::Value;

use super::format::{Collected, Format, Reader};
use crate::base::text::hex;
use crate::import::documents::File;
use crate::import::otlp_messages::{self as otlp, Any, Kind, Pair, Resource};
use crate::import::span::{Attributes, Link, Log, Span};
use crate::import::traces::Traces;

pub const FORMAT: Format = Format { name: "OpenTelemetry", reader: Reader::OfBytes(read) };

/// Of field 1 with a length, with which each resource of a request begins, and each span.
const FIRST_FIELD: u8 = 0x0a;

fn value(any: Option<Any>) -> Value {
    match any.and_then(|any| any.kind) {
        None => Value::Null,
        Some(Kind::Text(text)) => text.into(),
        Some(Kind::Bytes(bytes)) => String::from_utf8(bytes).ok().into(),
        Some(Kind::Flag(flag)) => flag.into(),
        Some(Kind::Whole(number)) => number.into(),
        Some(Kind::Fraction(number)) => number.into(),
        Some(Kind::List(list)) => list.values.into_iter().map(Some).map(value).collect(),
        Some(Kind::Map(map)) => attributes(map.values).into(),
    }
}

fn attributes(pairs: Vec<Pair>) -> Attributes {
    pairs.into_iter().map(|pair| (pair.key, value(pair.value))).collect()
}

/// A span begins with the id of its trace, and a log record with a time.
fn add_item(bytes: &[u8], traces: &mut Traces) -> Option<()> {
    if !bytes.starts_with(&[FIRST_FIELD, 16]) {
        let log = otlp::Log::decode(bytes).ok()?;
        let (trace, span, attributes) = (hex(&log.trace), hex(&log.span), attributes(log.attributes));
        let time = if log.time > 0 { log.time } else { log.observed };
        traces.add_log(Log { trace, span, time, name: log.name, attributes, body: value(log.body) });
        return Some(());
    }
    let (span, microseconds) = (otlp::Span::decode(bytes).ok()?, |time: u64| i64::try_from(time / 1000).unwrap_or(0));
    let link =
        |it: otlp::Link| Link { trace: hex(&it.trace), span: hex(&it.span), attributes: attributes(it.attributes) };
    traces.add(Span {
        trace: hex(&span.trace),
        id: hex(&span.id),
        parent: hex(&span.parent),
        name: span.name,
        start: microseconds(span.start),
        end: microseconds(span.end),
        attributes: attributes(span.attributes),
        events: span.events.into_iter().map(|event| (event.name, attributes(event.attributes))).collect(),
        links: span.links.into_iter().map(link).collect(),
        error: span.status.filter(|status| status.code == otlp::ERROR).map(|status| status.message),
        has_dropped_attributes: span.dropped_attributes > 0,
    });
    Some(())
}

/// Of a file that is cut, the requests before the cut are kept.
fn read(file: &File<'_>, collected: &mut Collected) -> bool {
    let (mut rest, mut traces, mut read, mut broken) = (file.bytes, Traces::default(), 0, Vec::new());
    let is_framed = matches!(rest, [0..FIRST_FIELD, _, _, _, FIRST_FIELD, ..]);
    // Where the request that is being read ends, counted from the end of the file.
    let mut frame_end = rest.len();
    loop {
        let here = file.bytes.len() - rest.len();
        let _ = file.progress.reach(here, file.bytes.len());
        if let Some((length, after)) = rest.split_first_chunk::<4>().filter(|_| is_framed && rest.len() == frame_end) {
            (frame_end, rest) = (after.len().saturating_sub(u32::from_be_bytes(*length) as usize), after);
            continue;
        }
        let resource = rest
            .strip_prefix(&[FIRST_FIELD])
            .and_then(|mut after| Resource::decode_length_delimited(&mut after).ok().map(|resource| (resource, after)));
        let Some((resource, after)) = resource else {
            broken.extend((!rest.is_empty()).then_some(here));
            break;
        };
        for item in resource.scopes.iter().flat_map(|scope| &scope.items) {
            add_item(item, &mut traces).map_or_else(|| broken.push(here), |()| read += 1);
        }
        rest = after;
    }
    // Text that begins with empty lines may pass for resources with nothing in them.
    let is_it = read > 0 || broken.is_empty() && file.bytes.iter().any(|byte| *byte < b'\t');
    if let Some(first) = broken.first().filter(|_| is_it) {
        collected.note(file.path, broken.len(), &format!("at byte {first}"));
    }
    collected.traces.merge(traces);
    is_it
}
