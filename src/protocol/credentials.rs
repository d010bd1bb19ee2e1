//! The credentials that an app's request may carry in its body, such as those of a remote MCP server. They are sent on,
//! and never stored or compared.

use serde_json::Value;

use super::request::CONTEXT;
use crate::base::secrets::{Secrets, is_secret_name};
use crate::base::{http, json};

/// These hold what the model wrote or what it is to write, where a field named `token` is data.
const CONTENT: [&str; 11] = [
    "candidates",
    "usageMetadata",
    "choices",
    "output",
    "content",
    "prediction",
    "prompt",
    "logit_bias",
    "schema",
    "input_schema",
    "input_examples",
];

/// Takes them out of a request, or out of a reply that repeats a part of its request, and gives their values.
pub fn remove_credentials(body: &mut Value) -> Secrets {
    let mut secrets = Secrets::default();
    remove(body, &mut secrets);
    secrets
}

fn remove(value: &mut Value, secrets: &mut Secrets) {
    let fields = match value {
        Value::Object(fields) => fields,
        Value::Array(items) => return items.iter_mut().for_each(|item| remove(item, secrets)),
        _ => return,
    };
    fields.retain(|key, value| {
        let is_a_schema = value.get("properties").is_some() || value["type"] == "object";
        if is_a_schema || CONTEXT.contains(&key.as_str()) || CONTENT.contains(&key.as_str()) {
            return true;
        }
        // A number, as in `max_tokens`, is none.
        let may_hold_one = || value.is_null() || json::leaves(value).iter().any(|(_, leaf)| leaf.is_string());
        if key.ends_with("headers") || is_secret_name(key) && may_hold_one() && !key.ends_with("tokens") {
            for (pointer, leaf) in json::leaves(value) {
                let name = json::keys(&pointer).pop().unwrap_or_else(|| key.clone());
                leaf.as_str().into_iter().for_each(|text| secrets.add_setting(&name, text));
            }
            return false;
        }
        if let Some(url) = value.as_str().and_then(http::address) {
            let mut in_url = Secrets::default();
            in_url.add_url(&url);
            in_url.redact_json(value);
            secrets.add_url(&url);
        }
        remove(value, secrets);
        true
    });
}
