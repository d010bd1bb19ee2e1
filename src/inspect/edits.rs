//! What a hand edit changed, and where that lands in another text.

use std::collections::HashSet;
use std::ops::Range;

use serde_json::Value;

use crate::base::json;
use crate::session::{Handoff, Run};

/// Marking more than this would mark everything, at a cost that grows with each.
const MOST: usize = 200;

/// The values in a payload that a person put there, by JSON Pointer.
#[derive(Default)]
pub struct Edits(Vec<(String, Value)>);

impl Edits {
    /// Compares an edit with the model's own payload, past any edits in between.
    pub fn of(run: &Run, handoff: &Handoff) -> Self {
        let original = run.original_of(handoff).filter(|original| original.id != handoff.id);
        let mut edits = Self::default();
        if let (Some(original), Some(payload)) = (original, handoff.value()) {
            edits.collect(original.value().as_ref(), &payload, String::new());
        }
        edits
    }

    fn collect(&mut self, old: Option<&Value>, new: &Value, at: String) {
        match new {
            _ if old == Some(new) || self.0.len() >= MOST => {}
            Value::Object(map) => map
                .iter()
                .for_each(|(key, new)| self.collect(old.and_then(|old| old.get(key)), new, json::child(&at, key))),
            Value::Array(items) => {
                let kept: HashSet<String> =
                    old.and_then(Value::as_array).into_iter().flatten().map(Value::to_string).collect();
                for (index, new) in items.iter().enumerate().filter(|(_, new)| !kept.contains(&new.to_string())) {
                    self.collect(old.and_then(|old| old.get(index)), new, format!("{at}/{index}"));
                }
            }
            _ => self.0.push((at, new.clone())),
        }
    }

    pub fn pointers(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(pointer, _)| pointer.as_str())
    }

    /// Where the edited values stand in `text` as whole words, plainly or escaped as in JSON.
    pub fn places_in(&self, text: &str) -> Vec<Range<usize>> {
        let mut spellings = HashSet::new();
        for (_, value) in &self.0 {
            let written = value.to_string();
            spellings.extend(value.as_str().map(String::from));
            spellings.insert(
                written.strip_prefix('"').and_then(|inner| inner.strip_suffix('"')).unwrap_or(&written).to_owned(),
            );
        }
        let found = spellings
            .iter()
            .filter(|spelling| !spelling.trim().is_empty())
            .flat_map(|spelling| text.match_indices(spelling.as_str()).take(MOST));
        let in_word = |c: char| c.is_ascii_alphanumeric();
        let mut places: Vec<Range<usize>> = found.map(|(at, spelling)| at..at + spelling.len()).collect();
        places.retain(|place| !text[..place.start].ends_with(in_word) && !text[place.end..].starts_with(in_word));
        places.sort_by_key(|place| place.start);
        places
    }
}
