//! Reading and changing one value of a payload by JSON Pointer, also inside a string that holds JSON.

use std::borrow::Cow;

use serde_json::Value;

use super::json::{self, Positions};

/// The object or list that a string holds, if it holds nothing else.
pub fn opened(value: &Value) -> Option<Value> {
    let text = value.as_str().filter(|text| text.trim_start().starts_with(['{', '[']))?;
    json::parse(text).ok().filter(|inner| inner.as_object().is_some_and(|it| !it.is_empty()) || inner.get(0).is_some())
}

pub fn get<'a>(root: &'a Value, pointer: &str) -> Option<Cow<'a, Value>> {
    root.pointer(pointer).map(Cow::Borrowed).or_else(|| {
        let (outer, inner) = split_at_string(root, pointer)?;
        Some(Cow::Owned(get(&opened(root.pointer(outer)?)?, inner)?.into_owned()))
    })
}

/// The pointer to the first string on the way, and the rest.
fn split_at_string<'p>(root: &Value, pointer: &'p str) -> Option<(&'p str, &'p str)> {
    let mut places = pointer.match_indices('/').map(|(at, _)| pointer.split_at(at));
    places.find(|(outer, _)| root.pointer(outer).is_some_and(Value::is_string))
}

pub enum Change {
    /// Replaces the value, or adds the field.
    Set(Value),
    /// Like `Set`, but the items of a list from there on move up.
    Insert(Value),
    Remove,
}

/// `None` where the pointer leads nowhere. JSON in a string keeps its own layout where one value is replaced.
pub fn change(root: &mut Value, pointer: &str, change: Change) -> Option<()> {
    if let Some((outer, inner)) = split_at_string(root, pointer) {
        let string = root.pointer_mut(outer)?;
        let (text, mut value) = (string.as_str()?, opened(string)?);
        let place = Positions::of(text)?.find(inner);
        *string = Value::String(match (change, place) {
            (Change::Set(new), Some(place)) => format!("{}{new}{}", &text[..place.start], &text[place.end..]),
            (change, _) => {
                self::change(&mut value, inner, change)?;
                if text.contains('\n') { json::pretty(&value) } else { value.to_string() }
            }
        });
        return Some(());
    }
    let (Some((parent, _)), Some(key)) = (pointer.rsplit_once('/'), json::keys(pointer).pop()) else {
        let (Change::Set(new) | Change::Insert(new)) = change else { return None };
        *root = new;
        return Some(());
    };
    match (root.pointer_mut(parent)?, key.parse::<usize>(), change) {
        (Value::Object(fields), _, Change::Set(new) | Change::Insert(new)) => _ = fields.insert(key, new),
        (Value::Object(fields), _, Change::Remove) => _ = fields.shift_remove(&key)?,
        (Value::Array(items), Ok(index), Change::Set(new)) => *items.get_mut(index)? = new,
        (Value::Array(items), Ok(index), Change::Insert(new)) if index <= items.len() => items.insert(index, new),
        (Value::Array(items), Ok(index), Change::Remove) if index < items.len() => _ = items.remove(index),
        _ => return None,
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn one_value_changes_and_the_rest_keep_their_order_digits_and_layout() {
        let text = r#"{"z":0.10,"list":["a","c"],"args":"{ \"q\" : \"old\",  \"n\": 1.0 }","a":1}"#;
        let mut payload = json::parse(text).unwrap();
        assert_eq!(get(&payload, "/args/q").unwrap().as_str(), Some("old"));
        change(&mut payload, "/args/q", Change::Set(json!("say \"x\""))).unwrap();
        change(&mut payload, "/list/1", Change::Insert(json!("b"))).unwrap();
        change(&mut payload, "/list/0", Change::Remove).unwrap();
        assert_eq!(payload["args"], r#"{ "q" : "say \"x\"",  "n": 1.0 }"#);
        change(&mut payload, "/args", Change::Remove).unwrap();
        assert_eq!(payload.to_string(), r#"{"z":0.10,"list":["b","c"],"a":1}"#);
        assert_eq!(change(&mut payload, "/list/9", Change::Remove), None);
    }
}
