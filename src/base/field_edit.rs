//! A hand edit as a change to the fields that it touched, so that it can be made again on another payload.

use std::collections::HashSet;
use std::ops::Range;
use std::time::Duration;

use serde_json::{Map, Value, json};
use similar::DiffTag;

use super::steps::steps;
use super::{json, text};

/// What a person saw, and what they made of it.
#[derive(Clone)]
pub struct FieldEdit {
    pub before: Value,
    pub after: Value,
}

/// What becomes of a text or a list that has changed under an edit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Overlap {
    /// The edit's takes its place. A model writes all of it anew each time.
    Replace,
    /// Both changes are kept, or the edit does not fit. A program's change to its prompt is meant.
    Merge,
}

impl FieldEdit {
    pub fn to_json(&self) -> String {
        json!({"before": self.before, "after": self.after}).to_string()
    }

    pub fn from_json(text: &str) -> Option<Self> {
        let mut both = json::parse(text).ok()?;
        Some(Self { before: both.get_mut("before")?.take(), after: both.get_mut("after")?.take() })
    }

    /// Makes the same changes to `onto`. An error is the dotted path at which they do not fit.
    pub fn apply(&self, mut onto: Value, overlap: Overlap) -> Result<Value, String> {
        change(&self.before, &self.after, &mut onto, "", overlap).map(|()| onto).map_err(|at| json::dotted(&at))
    }

    /// Says that `name`, which is this edit, was applied to a new payload, and to what.
    pub fn applied_again(&self, name: &str) -> String {
        let fields = text::join(touched(&self.before, &self.after).map(|key| format!("`{key}`")), ", ");
        format!("{name} was applied again, to {}", if fields.is_empty() { "the new payload" } else { &fields })
    }
}

/// The fields that are new or changed in `after`, and then those that are gone.
pub fn touched<'a>(before: &'a Value, after: &'a Value) -> impl Iterator<Item = &'a String> {
    let keys = |object: &'a Value| object.as_object().into_iter().flat_map(Map::keys);
    let gone = keys(before).filter(|key| after.get(key).is_none());
    keys(after).filter(|key| before.get(key) != after.get(key)).chain(gone)
}

/// Both sides' changes to `base`, unless they meet.
fn merge<'a>(base: &[&'a str], sides: [&[&'a str]; 2]) -> Option<Vec<&'a str>> {
    let mut changes: Vec<(Range<usize>, &[&str])> = Vec::new();
    for side in sides {
        let changed =
            steps(base, side, Some(Duration::from_secs(1))).into_iter().filter(|op| op.tag() != DiffTag::Equal);
        changes.extend(changed.filter_map(|op| Some((op.old_range(), side.get(op.new_range())?))));
    }
    changes.sort_by_key(|(place, _)| (place.start, place.end));
    changes.dedup();
    let (mut merged, mut done) = (Vec::new(), 0);
    for (place, new) in changes {
        merged.extend(base.get(done..place.start)?.iter().chain(new));
        done = place.end;
    }
    merged.extend(base.get(done..)?);
    Some(merged)
}

fn merged(before: &Value, after: &Value, onto: &Value) -> Option<Value> {
    if let [Some(before), Some(after), Some(onto)] = [before, after, onto].map(Value::as_str) {
        let [before, after, onto] =
            [before, after, onto].map(|it| Vec::from_iter(it.split_inclusive(char::is_whitespace)));
        // A few words in common do not make it the same text.
        let (old, new) = (HashSet::<&&str>::from_iter(&before), HashSet::from_iter(&onto));
        let is_alike = 2 * old.intersection(&new).count() >= old.len();
        return merge(&before, [&after, &onto]).filter(|_| is_alike).map(|words| words.concat().into());
    }
    let [before, after, onto] =
        [before, after, onto].map(|it| Some(Vec::from_iter(it.as_array()?.iter().map(Value::to_string))));
    let [before, after, onto] =
        [before.as_ref()?, after.as_ref()?, onto.as_ref()?].map(|it| Vec::from_iter(it.iter().map(String::as_str)));
    merge(&before, [&after, &onto])?.into_iter().map(|item| json::parse(item).ok()).collect()
}

/// The item of a new list that `old` has become. It is known by what the edit left of it, and then by its words.
fn same_item<'a>(
    old: &Value,
    new: &Value,
    index: usize,
    items: &'a mut [Value],
    overlap: Overlap,
) -> Option<&'a mut Value> {
    let kept = || old.as_object().into_iter().flatten().filter(|(key, value)| new.get(key) == Some(value));
    let likeness = |item: &Value| kept().filter(|(key, value)| item.get(key) == Some(value)).count();
    let words = |item: &Value| HashSet::<String>::from_iter(item.to_string().split([' ', '"']).map(String::from));
    let own = words(old);
    let shared = |item: &Value| if overlap == Overlap::Merge { words(item).intersection(&own).count() } else { 0 };
    let (at, item) =
        items.iter_mut().enumerate().max_by_key(|(at, item)| (likeness(item), shared(item), *at == index))?;
    (2 * likeness(item) >= kept().count() && (at == index || likeness(item) > 0)).then_some(item)
}

fn change(before: &Value, after: &Value, onto: &mut Value, pointer: &str, overlap: Overlap) -> Result<(), String> {
    match (before, after) {
        _ if before == after => {}
        _ if before == onto => *onto = after.clone(),
        (Value::Object(before), Value::Object(after)) => {
            let onto: &mut Map<_, _> = onto.as_object_mut().ok_or(pointer)?;
            onto.retain(|key, _| after.contains_key(key) || !before.contains_key(key));
            for (key, new) in after.iter().filter(|(key, new)| before.get(*key) != Some(new)) {
                let pointer = json::child(pointer, key);
                match before.get(key) {
                    Some(old) => change(old, new, onto.get_mut(key).ok_or(&pointer)?, &pointer, overlap)?,
                    None => drop(onto.insert(key.clone(), new.clone())),
                }
            }
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() && old.iter().all(Value::is_object) => {
            for (index, (old, new)) in old.iter().zip(new).enumerate().filter(|(_, (old, new))| old != new) {
                let pointer = json::child(pointer, &index.to_string());
                let item = onto.as_array_mut().and_then(|items| same_item(old, new, index, items, overlap));
                change(old, new, item.ok_or(&pointer)?, &pointer, overlap)?;
            }
        }
        _ if overlap == Overlap::Merge && after != onto => *onto = merged(before, after, onto).ok_or(pointer)?,
        _ => *onto = after.clone(),
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn repeat(before: &Value, after: &Value, onto: Value) -> Result<Value, String> {
        FieldEdit { before: before.clone(), after: after.clone() }.apply(onto, Overlap::Replace)
    }

    #[test]
    fn an_edited_prompt_keeps_what_its_program_has_changed_since_or_does_not_fit() {
        let request = |texts: &[&str]| json!({"messages": Value::from_iter(texts.iter().map(|text| json!({"role": "system", "content": text})))});
        let edit = FieldEdit {
            before: request(&["Be brief. Refund up to 40."]),
            after: request(&["Be brief. Refund up to 20."]),
        };
        let onto = |texts: &[&str]| edit.apply(request(texts), Overlap::Merge);
        assert_eq!(
            onto(&["Policy.", "Be kind. Refund up to 40."]),
            Ok(request(&["Policy.", "Be kind. Refund up to 20."]))
        );
        for other in ["Be brief. Refund up to 90.", "Never pay more than 40."] {
            assert_eq!(onto(&[other]), Err("messages.0.content".into()));
        }
    }

    #[test]
    fn only_the_fields_that_were_touched_change() {
        let before = json!({"a": 1, "gone": 2, "deep": {"x": 1, "y": 1}, "list": [1]});
        let after = json!({"a": 1, "deep": {"x": 2, "y": 1}, "list": [1, 2], "added": null});
        let onto = json!({"a": 9, "gone": 9, "deep": {"x": 9, "y": 9}, "list": [9], "new": 9});
        let made = json!({"a": 9, "deep": {"x": 2, "y": 9}, "list": [1, 2], "new": 9, "added": null});
        assert_eq!(repeat(&before, &after, onto), Ok(made));
        assert_eq!(repeat(&before, &after, json!({"deep": "flat"})), Err("deep".into()));
        assert_eq!(repeat(&before, &after, json!({"deep": {"renamed": 1}})), Err("deep.x".into()));
    }

    #[test]
    fn an_item_is_found_where_it_has_moved_and_is_never_taken_for_another() {
        let steps = |steps: &[(&str, &str)]| json!({"steps": Value::from_iter(steps.iter().map(|(task, owner)| json!({"task": task, "owner": owner})))});
        let (before, after) = (steps(&[("pack", "?"), ("ship", "b")]), steps(&[("pack", "a"), ("ship", "b")]));
        let moved = repeat(&before, &after, steps(&[("ship", "c"), ("pack", "?")]));
        assert_eq!(moved, Ok(steps(&[("ship", "c"), ("pack", "a")])));
        assert_eq!(repeat(&before, &after, steps(&[("bill", "?")])), Err("steps.0".into()));
    }
}
