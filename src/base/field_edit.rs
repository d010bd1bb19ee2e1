//! A hand edit as a change to the fields that it touched, so that it can be made again on another payload.

use serde_json::{Map, Value};

use super::json;

/// Does to `onto` what turned `before` into `after`. An error is the dotted path that `onto` has no place for.
pub fn repeat(before: &Value, after: &Value, mut onto: Value) -> Result<Value, String> {
    change(before, after, &mut onto, "").map(|()| onto).map_err(|pointer| json::dotted(&pointer))
}

fn change(before: &Value, after: &Value, onto: &mut Value, pointer: &str) -> Result<(), String> {
    match (before, after) {
        _ if before == after => {}
        (Value::Object(before), Value::Object(after)) => {
            let onto: &mut Map<_, _> = onto.as_object_mut().ok_or(pointer)?;
            onto.retain(|key, _| after.contains_key(key) || !before.contains_key(key));
            for (key, new) in after.iter().filter(|(key, new)| before.get(*key) != Some(new)) {
                let old = before.get(key).unwrap_or(&Value::Null);
                change(old, new, onto.entry(key).or_insert(Value::Null), &json::child(pointer, key))?;
            }
        }
        // An item is known by what the edit left of it, since a new list may have another in its place.
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() && old.iter().all(Value::is_object) => {
            for (index, (old, new)) in old.iter().zip(new).enumerate().filter(|(_, (old, new))| old != new) {
                let pointer = json::child(pointer, &index.to_string());
                let items = onto.as_array_mut().ok_or(&pointer)?;
                let kept = || old.as_object().into_iter().flatten().filter(|(key, value)| new.get(key) == Some(value));
                let likeness = |item: &Value| kept().filter(|(key, value)| item.get(key) == Some(value)).count();
                let best = items.iter_mut().enumerate().max_by_key(|(at, item)| (likeness(item), *at == index));
                let is_it = |(at, item): &(usize, &mut Value)| {
                    2 * likeness(item) >= kept().count() && (*at == index || likeness(item) > 0)
                };
                change(old, new, best.filter(is_it).ok_or(&pointer)?.1, &pointer)?;
            }
        }
        _ => *onto = after.clone(),
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_fields_that_were_touched_change() {
        let before = json!({"a": 1, "gone": 2, "deep": {"x": 1, "y": 1}, "list": [1]});
        let after = json!({"a": 1, "deep": {"x": 2, "y": 1}, "list": [1, 2], "added": null});
        let onto = json!({"a": 9, "gone": 9, "deep": {"x": 9, "y": 9}, "list": [9], "new": 9});
        let made = json!({"a": 9, "deep": {"x": 2, "y": 9}, "list": [1, 2], "new": 9, "added": null});
        assert_eq!(repeat(&before, &after, onto), Ok(made));
        assert_eq!(repeat(&before, &after, json!({"deep": "flat"})), Err("deep".into()));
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
