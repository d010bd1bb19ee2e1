//! A logged call as the request that was sent, and as a shell command that sends it again.

use super::endpoint::Endpoint;
use crate::base::secrets::{is_secret_parameter, opening_of_key, tokens_in_path};
use crate::base::{Error, Result, json};
use crate::protocol::{Outline, Protocol};
use crate::session::{Call, Driver};

fn sent(call: &Call, driver: Driver) -> Result<(&'static dyn Protocol, serde_json::Value)> {
    if let Some(tool) = &call.tool {
        return Err(Error::new(format!("{} is a call of the tool {}, and not of a model", call.id, tool.name)));
    }
    let (protocol, outline) = call.outline()?;
    let write = if driver.follows_a_pipeline() { <dyn Protocol>::fill } else { <dyn Protocol>::join };
    Ok((protocol, write(protocol, outline, &call.messages)))
}

pub fn request_body(call: &Call, driver: Driver) -> Result<serde_json::Value> {
    sent(call, driver).map(|(protocol, body)| protocol.as_sent(body))
}

/// The address is that of today's config. A key appears only as the name of its variable, or as `KEY`.
pub fn curl(call: &Call, driver: Driver) -> Result<String> {
    let (protocol, body) = sent(call, driver)?;
    let own = call.reply.server.as_ref().and_then(|it| Endpoint::at_server(it, Outline(&body).model(), Some(protocol)));
    let endpoint = own.map_or_else(|| Endpoint::locate(&call.reply.model), Ok)?;
    let mut url = endpoint.url(protocol, Outline(&body).is_streamed());
    let _ = (url.set_username(""), url.set_password(None));
    let tokens: Vec<&str> = tokens_in_path(&endpoint.base).collect();
    let parts: Vec<&str> =
        url.path().split('/').map(|part| if tokens.contains(&part) { "KEY" } else { part }).collect();
    url.set_path(&parts.join("/"));
    if url.query().is_some() {
        let masked = url.query_pairs().map(|(name, value)| {
            let is_secret = is_secret_parameter(&name) || opening_of_key(&value).is_some();
            (name.to_string(), if is_secret { "KEY".into() } else { value.to_string() })
        });
        let masked: Vec<(String, String)> = masked.collect();
        url.query_pairs_mut().clear().extend_pairs(masked);
    }
    let mut lines = vec![format!("curl --no-buffer {}", quoted(url.as_str()))];
    for header in &endpoint.headers {
        let text = if header.is_literal_secret() { "KEY" } else { &header.text };
        let variable = header.variable.as_ref().map(|name| format!("\"${name}\"")).unwrap_or_default();
        lines.push(format!("--header {}{variable}", quoted(&format!("{}: {text}", header.name))));
    }
    lines.push(format!("--data-raw {}", quoted(&json::safe_line(&protocol.as_sent(body)))));
    Ok(lines.join(" \\\n  "))
}

/// Single quotes throughout, which read better around JSON than the backslashes of a general quoter.
fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
