//! What is the same in two requests of one run that ask the same.

use serde_json::Value;

use super::credentials::remove_credentials;
use super::request::{CONTEXT, KEPT_HISTORY};
use crate::base::json;

/// These differ from run to run, or say nothing to the model.
pub(super) const INCIDENTAL: [&str; 6] =
    ["stream", "stream_options", "user", "metadata", "safety_identifier", "prompt_cache_key"];
/// What a tool is given or gives is the app's own data.
pub(super) const TOOL_DATA: [&str; 3] = ["input", "args", "response"];
pub(super) const IDS: [&str; 4] = ["id", "call_id", "tool_call_id", "tool_use_id"];

/// With no ids or credentials, and the keys in order.
pub fn normalised(body: &Value) -> Value {
    fn scrub(value: &mut Value, has_ids: bool) {
        match value {
            Value::String(text) => *text = without_uuids(text),
            Value::Array(list) => list.iter_mut().for_each(|item| scrub(item, has_ids)),
            Value::Object(fields) => {
                fields.retain(|key, value| !(has_ids && (IDS.contains(&key.as_str()) || value.is_null())));
                fields.iter_mut().for_each(|(key, value)| scrub(value, has_ids && !TOOL_DATA.contains(&key.as_str())));
            }
            _ => {}
        }
    }
    let mut body = json::sorted(body);
    remove_credentials(&mut body);
    if let Some(fields) = body.as_object_mut() {
        fields.retain(|key, _| !INCIDENTAL.contains(&key.as_str()) && !KEPT_HISTORY.contains(&key.as_str()));
        fields.iter_mut().for_each(|(key, value)| scrub(value, CONTEXT.contains(&key.as_str())));
    }
    body
}

fn without_uuids(text: &str) -> String {
    const SHAPE: &[u8] = b"xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
    let is_one = |bytes: &[u8]| {
        bytes.iter().zip(SHAPE).all(|(it, shape)| if *shape == b'-' { it == shape } else { it.is_ascii_hexdigit() })
    };
    let (mut kept, mut done) = (String::new(), 0);
    for start in text.match_indices('-').filter_map(|(dash, _)| dash.checked_sub(8)) {
        if start >= done && text.as_bytes().get(start..start + SHAPE.len()).is_some_and(is_one) {
            kept.extend([&text[done..start], "<uuid>"]);
            done = start + SHAPE.len();
        }
    }
    kept + &text[done..]
}
