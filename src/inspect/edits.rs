//! What a hand edit changed, and where that lands in another text.

use std::collections::HashSet;
use std::ops::Range;
use std::time::Duration;

use serde_json::Value;
use unicode_segmentation::UnicodeSegmentation;

use crate::base::json;
use crate::base::steps::steps;
use crate::session::{Handoff, Run};

/// Marking more than this would mark everything, at a cost that grows with each.
const MOST: usize = 200;
/// A shorter text is marked whole.
const LONG_TEXT: usize = 120;
/// After this, a diff settles for a coarser answer.
const PATIENCE: Duration = Duration::from_millis(20);

/// The values in a payload that a person put there, by JSON Pointer.
#[derive(Default)]
pub struct Edits(Vec<Edit>);

struct Edit {
    pointer: String,
    value: Value,
    /// The stretches that are new, for a long text that was only changed in places.
    places: Option<Vec<Range<usize>>>,
}

/// Of each run of changed lines, from its first changed word to its last.
fn changed_places(old: &str, new: &str) -> Vec<Range<usize>> {
    let [old_lines, new_lines] = [old, new].map(|text| Vec::from_iter(text.split_inclusive('\n')));
    let (mut places, mut at) = (Vec::new(), 0);
    for step in steps(&old_lines, &new_lines, Some(PATIENCE)) {
        let (before, after) = (old_lines[step.old_range()].concat(), new_lines[step.new_range()].concat());
        let [before, words] = [&before, &after].map(|text| Vec::from_iter(text.split_word_bounds()));
        let same_start = before.iter().zip(&words).take_while(|(old, new)| old == new).count();
        let ends = before[same_start..].iter().rev().zip(words[same_start..].iter().rev());
        let same_end: usize = ends.take_while(|(old, new)| old == new).map(|(word, _)| word.len()).sum();
        places.push(at + words[..same_start].concat().len()..at + after.len() - same_end);
        at += after.len();
    }
    places.into_iter().filter(|place| !place.is_empty()).take(MOST).collect()
}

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
            _ => {
                let texts = old.and_then(Value::as_str).zip(new.as_str().filter(|new| new.len() >= LONG_TEXT));
                let places = texts.map(|(old, new)| changed_places(old, new));
                self.0.push(Edit { pointer: at, value: new.clone(), places });
            }
        }
    }

    pub fn pointers(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|edit| edit.pointer.as_str())
    }

    /// What a person wrote of the value at `pointer`, where that is shown as `shown`.
    pub fn places_at(&self, pointer: &str, shown: &str) -> Vec<Range<usize>> {
        self.0.iter().filter(|edit| edit.pointer == pointer).flat_map(|edit| edit.places_in(shown, 0)).collect()
    }

    /// Where the edited values stand in `text` as whole words, plainly or escaped as in JSON.
    pub fn places_in(&self, text: &str) -> Vec<Range<usize>> {
        let in_word = |c: char| c.is_ascii_alphanumeric();
        let mut places = Vec::new();
        for edit in &self.0 {
            let plain = json::plain(&edit.value).trim().to_owned();
            for spelling in HashSet::from([json::escaped(&plain), plain]).iter().filter(|it| !it.trim().is_empty()) {
                for (at, _) in text.match_indices(spelling.as_str()).take(MOST) {
                    if !text[..at].ends_with(in_word) && !text[at + spelling.len()..].starts_with(in_word) {
                        places.extend(edit.places_in(spelling, at));
                    }
                }
            }
        }
        places.sort_by_key(|place| place.start);
        places
    }
}

impl Edit {
    /// `shown` is the value in some spelling, which begins at `start`.
    fn places_in(&self, shown: &str, start: usize) -> Vec<Range<usize>> {
        let whole = self.value.as_str().unwrap_or_default();
        // A template or a pane may have dropped the space around it.
        let dropped = whole.find(shown).filter(|_| whole.trim() == shown.trim());
        let moved = |at: usize, by: usize| start + at.saturating_sub(by).min(shown.len());
        match self.places.as_ref().zip(dropped) {
            Some((places, by)) => places.iter().map(|place| moved(place.start, by)..moved(place.end, by)).collect(),
            None => Vec::from_iter(Some(start..start + shown.len())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_changed_words_of_a_long_text_are_marked() {
        let (old, new) =
            ("# T\nIt took 74 minutes, é.\nSame\nEnd\n", "# T\nIt took 47 minutes, é.\nSame\nNew line\nEnd\n");
        assert_eq!(Vec::from_iter(changed_places(old, new).into_iter().map(|place| &new[place])), ["47", "New line\n"]);
    }
}
