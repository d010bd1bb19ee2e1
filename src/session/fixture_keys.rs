//! Takes keys out of a fixture, and puts back those that its pipeline has, so that it replays either way.

use serde_json::Value;

use super::fixture_format::FrozenCall;
use super::{Fixture, FrozenHandoff, Message, fixture_texts};
use crate::base::secrets::{self, Key};
use crate::base::{Error, Result, json};
use crate::pipeline::Source;

/// How much of a checksum a receipt quotes.
pub const SHORT_CHECKSUM: usize = 12;

impl Fixture {
    /// With a mask for each of `known` and for each key of a well-known kind. Gives the keys that it had.
    pub fn masked(&self, known: &[Key]) -> Result<(Self, Vec<Key>)> {
        let keys = secrets::keys_in(&self.to_json()?, known);
        let masked = if keys.is_empty() {
            self.clone()
        } else {
            self.rewritten(secrets::masked(&self.data()?.to_string(), &keys))?
        };
        Ok((masked, keys))
    }

    /// A key that is written in the pipeline itself would differ from its mask in every replay, so it is put back. One
    /// from anywhere else never is: a stranger's fixture must not get your keys into a prompt. Gives those put back.
    pub fn with_keys_of(self, pipeline: &Source, known: &[Key]) -> Result<(Self, Vec<Key>)> {
        let keys: Vec<Key> = pipeline.texts().flat_map(|text| self.masks.keys_behind(text, known)).collect();
        let put_back = |text: String, key: &Key| text.replace(&key.mask(), &json::escaped(&key.value));
        let fixture =
            if keys.is_empty() { self } else { self.rewritten(keys.iter().fold(self.data()?.to_string(), put_back))? };
        Ok((fixture, keys))
    }

    /// As its file would have it, for changing its texts.
    pub(super) fn data(&self) -> Result<Value> {
        let unreadable =
            |invalid: json::Invalid| Error::new(format!("nothing can be masked in this run: {}", invalid.reason));
        let mut data = json::parse(&self.to_json()?).map_err(unreadable)?;
        fixture_texts::without_line_checks(&mut data);
        Ok(data)
    }

    /// From `text`, which is its changed [`Self::data`]. Each checksum and each fingerprint that was right before is right afterwards.
    pub(super) fn rewritten(&self, mut text: String) -> Result<Self> {
        for (old, new) in self.handoffs.iter().zip(Self::parse(&text, &self.name)?.handoffs) {
            let [before, after] = [old, &new].map(|it| Some(json::checksum(&json::parse(it.payload.as_ref()?).ok()?)));
            if let Some((before, after)) = before.zip(after).filter(|(before, after)| before != after) {
                text = text.replace(&before, &after).replace(&before[..SHORT_CHECKSUM], &after[..SHORT_CHECKSUM]);
            }
        }
        let mut new = Self::parse(&text, &self.name)?;
        (new.pipeline, new.contracts_file) = (self.pipeline.clone(), self.contracts_file.clone());
        (new.lacks_tools, new.stray_expect) = (self.lacks_tools, self.stray_expect.clone());
        let (before, after) = (self.run()?, new.run()?);
        let calls = new.handoffs.iter_mut().flat_map(in_order_of_thawing);
        for (call, (before, after)) in calls.zip(before.calls.values().zip(after.calls.values())) {
            let [was, is] = [before, after].map(|it| it.response.as_ref().map(|response| &response.body));
            // A stream may have what was masked in pieces, where no search finds it.
            call.relayed.iter_mut().filter(|_| was != is).for_each(|relayed| relayed.events = None);
            if call.stale || call.relayed.is_some() {
                continue;
            } else if let Some(tool) = call.tool.as_ref().filter(|tool| tool.is_from_a_server()) {
                call.answers = tool.fingerprint();
            } else if Message::fingerprint_of(&before.messages) != Message::fingerprint_of(&after.messages) {
                call.answers = Message::fingerprint_of(&after.messages);
            }
        }
        Ok(new)
    }
}

fn in_order_of_thawing(handoff: &mut FrozenHandoff) -> Vec<&mut FrozenCall> {
    let mut calls: Vec<&mut FrozenCall> = handoff.calls.iter_mut().collect();
    calls.sort_by_key(|call| call.check.is_some());
    calls
}
