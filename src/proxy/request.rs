//! Reads an app's request. Most requests repeat an earlier one and add a few messages, so only those are read.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, OnceLock};

use axum::body::Bytes;
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use crate::base::secrets::Secrets;
use crate::base::{json, text};
use crate::protocol::{self, Protocol};
use crate::session::Message;

/// The most requests that are remembered, and the most bytes of them.
const MOST_RECENT: usize = 128;
const MOST_BYTES: usize = 32 << 20;

pub struct AppRequest {
    protocol: &'static dyn Protocol,
    pub bytes: Bytes,
    /// The body, once it has been needed whole.
    body: OnceLock<Value>,
    in_address: Map<String, Value>,
    /// The body without its conversation, and with no credentials.
    pub outline: Value,
    /// Those that the body has.
    pub credentials: Secrets,
    pub messages: Vec<Arc<Message>>,
}

impl AppRequest {
    /// `body` has the fields that only the address states, and `bytes` may lack them.
    pub fn new(protocol: &'static dyn Protocol, bytes: Bytes, body: Value) -> Self {
        let (mut outline, messages) = protocol.split(body.clone());
        let credentials = protocol::remove_credentials(&mut outline);
        Self { protocol, bytes, body: body.into(), in_address: Map::new(), outline, credentials, messages }
    }

    pub fn body(&self) -> &Value {
        self.body.get_or_init(|| parse(&self.bytes, &self.in_address).unwrap_or_default())
    }

    /// The body with no credentials.
    pub fn stored(&self) -> Value {
        self.protocol.join(self.outline.clone(), &self.messages)
    }
}

/// With the fields that its address states. The error says why it is no request.
fn parse(bytes: &[u8], in_address: &Map<String, Value>) -> Result<Value, String> {
    let text = std::str::from_utf8(bytes).map_err(|_| "it is not UTF-8")?;
    let Value::Object(mut body) = json::parse(text).map_err(|invalid| invalid.reason)? else {
        return Err("it is not a JSON object".into());
    };
    in_address.iter().for_each(|(key, value)| _ = body.entry(key).or_insert_with(|| value.clone()));
    Ok(body.into())
}

/// A request as it was read, so that a later one that starts with the same bytes can go on from any of its messages.
struct Earlier {
    protocol: &'static str,
    bytes: Bytes,
    /// Where its list of messages starts, just after the bracket.
    list_start: usize,
    /// The normalised request up to that bracket.
    opening: String,
    turns: Vec<Arc<Turn>>,
}

struct Turn {
    /// Where it ends in the request's bytes.
    end: usize,
    message: Arc<Message>,
    /// Has taken in the normalised request up to the same place.
    hasher: Sha256,
}

impl Earlier {
    fn turns_shared_with(&self, bytes: &[u8]) -> usize {
        let mut start = 0;
        let is_shared = |turn: &&Arc<Turn>| {
            let part = std::mem::replace(&mut start, turn.end)..turn.end;
            bytes.get(part.clone()) == self.bytes.get(part)
        };
        self.turns.iter().take_while(is_shared).count()
    }
}

#[derive(Default)]
pub struct RecentRequests(VecDeque<Earlier>);

impl RecentRequests {
    /// Also gives the request's fingerprint. The error says why it is no request.
    pub fn read(
        &mut self,
        protocol: &'static dyn Protocol,
        bytes: &Bytes,
        in_address: &Map<String, Value>,
    ) -> Result<(AppRequest, String), String> {
        let alike = self.0.iter().enumerate().filter(|(_, earlier)| earlier.protocol == protocol.name());
        let closest = alike.map(|(index, earlier)| (earlier.turns_shared_with(bytes), index)).max();
        let closest = closest.filter(|(shared, _)| *shared > 0).map(|(shared, index)| (&self.0[index], shared));
        let by_turns = |from| read_by_turns(protocol, bytes, in_address, from);
        let Some((request, fingerprint, read)) = closest.and_then(|it| by_turns(Some(it))).or_else(|| by_turns(None))
        else {
            let body = parse(bytes, in_address)?;
            let fingerprint = text::fingerprint(&protocol::normalised(&body).to_string());
            return Ok((AppRequest::new(protocol, bytes.clone(), body), fingerprint));
        };
        // Of a conversation's requests, only the latest is worth keeping.
        let is_outgrown = |earlier: &Earlier| {
            let middle = earlier.turns.len() / 2;
            earlier.turns.get(middle).zip(read.turns.get(middle)).is_some_and(|(old, new)| Arc::ptr_eq(old, new))
        };
        self.0.retain(|earlier| !is_outgrown(earlier));
        self.0.push_back(read);
        while self.0.len() > MOST_RECENT || self.0.iter().map(|it| it.bytes.len()).sum::<usize>() > MOST_BYTES {
            self.0.pop_front();
        }
        Ok((request, fingerprint))
    }
}

/// `from` is an earlier request, and how many of its messages this one starts with. Gives `None` for a request that has
/// to be read whole, such as one with no list of messages or one that is not valid.
fn read_by_turns(
    protocol: &'static dyn Protocol,
    bytes: &Bytes,
    in_address: &Map<String, Value>,
    from: Option<(&Earlier, usize)>,
) -> Option<(AppRequest, String, Earlier)> {
    let key = protocol.conversation_key();
    let mut turns = from.map_or(Vec::new(), |(earlier, shared)| earlier.turns[..shared].to_vec());
    // One empty message stands for all that are known.
    let shortened = from.zip(turns.last()).map(|((it, _), last)| [&bytes[..it.list_start], b"{}", &bytes[last.end..]]);
    let shortened = shortened.map(|parts| parts.concat());
    let (short, stand_ins) = (shortened.as_deref().unwrap_or(bytes), usize::from(shortened.is_some()));
    let (list_start, ends) = places_in_list(short, key)?;
    let body = parse(short, in_address).ok()?;
    let (opening, items, closing) = normalised_around_list(&body, key)?;
    if from.is_some_and(|(earlier, _)| earlier.list_start != list_start || earlier.opening != opening) {
        return None;
    }

    let (mut outline, mut messages) = protocol.split(body);
    let credentials = protocol::remove_credentials(&mut outline);
    let listed = messages.split_off(messages.len().checked_sub(ends.len())?);
    let mut hasher = turns.last().map_or_else(|| Sha256::new_with_prefix(&opening), |last| last.hasher.clone());
    for ((message, end), item) in listed.into_iter().zip(ends).zip(items).skip(stand_ins) {
        hasher.update(if turns.is_empty() { "" } else { "," });
        hasher.update(item.to_string());
        turns.push(Arc::new(Turn { end: end + bytes.len() - short.len(), message, hasher: hasher.clone() }));
    }
    messages.extend(turns.iter().map(|turn| turn.message.clone()));
    let (bytes, in_address) = (bytes.clone(), in_address.clone());
    let earlier = Earlier { protocol: protocol.name(), bytes: bytes.clone(), list_start, opening, turns };
    let request = AppRequest { protocol, bytes, body: OnceLock::new(), in_address, outline, credentials, messages };
    Some((request, text::fingerprint_of(hasher.chain_update(closing)), earlier))
}

/// Where the items of an object's list start, and where each ends, if all are objects.
fn places_in_list(object: &[u8], key: &str) -> Option<(usize, Vec<usize>)> {
    let start = |part: &RawValue| part.get().as_ptr().addr() - object.as_ptr().addr();
    let list = serde_json::from_slice::<BTreeMap<String, &RawValue>>(object).ok()?.remove(key)?;
    let items = serde_json::from_str::<Vec<&RawValue>>(list.get()).ok()?;
    let ends = items.into_iter().map(|item| item.get().starts_with('{').then(|| start(item) + item.get().len()));
    Some((start(list) + 1, ends.collect::<Option<_>>()?))
}

/// The normalised request in three parts: its text up to the items of its list, those items, and the rest of its text.
fn normalised_around_list(body: &Value, key: &str) -> Option<(String, Vec<Value>, String)> {
    let mut normalised = protocol::normalised(body);
    let items = std::mem::take(normalised.get_mut(key)?.as_array_mut()?);
    let mut opening = normalised.to_string();
    let closing = opening.split_off(places_in_list(opening.as_bytes(), key)?.0);
    Some((opening, items, closing))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const ITEMS: [&str; 8] = [
        r#"{"role":"user","content":"Hé"}"#,
        r#" { "content": "id 0f8fad5b-d9cb-469f-a165-70867728950e", "role": "assistant", "id": "a" } "#,
        r#"{"role":"tool","tool_call_id":"a","content":[{"type":"text","text":"]}"}],"name":null}"#,
        r#"{"role":"model","parts":[{"functionCall":{"name":"f","args":{"id":1.50}}}]}"#,
        "{}",
        "1",
        "12",
        r#"{"role":"user","role":"system"}"#,
    ];
    const ENDINGS: [&str; 7] = [
        "]}",
        r#"],"max_tokens":5}"#,
        r#"],"system":"Be brief.","instructions":"Be brief.","api_key":"sk-0123456789abcdef"}"#,
        r#"],"stream":true,"tools":[{"name":"f"}]}"#,
        r#"],"KEY":[{}]}"#,
        ",]}",
        "]",
    ];

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 200, failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_request_reads_the_same_whatever_came_before_it(
            protocol in 0..protocol::ALL.len(),
            steps in prop::collection::vec((0_usize..3, prop::collection::vec(prop_oneof![9 => 0_usize..5, 1 => 5_usize..8], 0..3), 0..ENDINGS.len()), 1..12),
        ) {
            let (protocol, mut recent, mut items) = (protocol::ALL[protocol], RecentRequests::default(), Vec::new());
            let in_address = Map::from_iter([("model".to_owned(), "m".into())]);
            for (dropped, added, ending) in steps {
                items.truncate(items.len().saturating_sub(dropped));
                items.extend(added.into_iter().map(|index| ITEMS[index]));
                let text = format!(r#"{{"n":1, "KEY": [{}{}"#, items.join(","), ENDINGS[ending]);
                let bytes = Bytes::from(text.replace("KEY", protocol.conversation_key()));
                let read = recent.read(protocol, &bytes, &in_address);
                let whole = parse(&bytes, &in_address).map(|body| {
                    let fingerprint = text::fingerprint(&protocol::normalised(&body).to_string());
                    (AppRequest::new(protocol, bytes.clone(), body), fingerprint)
                });
                let [read, whole] = [read, whole].map(|it| it.map(|(it, print)| (it.body().clone(), it.outline, it.messages, print)));
                prop_assert_eq!(read, whole);
            }
        }
    }

    #[test]
    fn a_request_shares_the_messages_that_it_repeats_and_replaces_the_one_that_had_them() {
        let mut recent = RecentRequests::default();
        let [first, second] = [1, 3].map(|count| {
            let bytes = Bytes::from(format!(r#"{{"messages":[{}]}}"#, ITEMS[..count].join(",")));
            recent.read(&protocol::Chat, &bytes, &Map::new()).unwrap().0.messages
        });
        assert!(Arc::ptr_eq(&first[0], &second[0]));
        assert_eq!((second.len(), recent.0.len()), (3, 1));
    }
}
