//! What a server answered, as text for a model, and why it did not.

use rmcp::service::ServiceError;
use rmcp::transport::streamable_http_client::StreamableHttpError;
use serde_json::Value;

use super::process::sent_too_much;
use crate::base::{http, json};

pub struct ToolOutput {
    pub text: String,
    /// The same as JSON text, where the server sent that too.
    pub structured: Option<String>,
    pub is_error: bool,
}

impl ToolOutput {
    pub(super) fn of(result: &Value) -> Self {
        let part = |block: &Value| {
            let (resource, kind) = (&block["resource"], block["type"].as_str().unwrap_or("content"));
            let about = [&block["uri"], &resource["uri"], &block["mimeType"]].into_iter().find_map(Value::as_str);
            match (block["text"].as_str().or(resource["text"].as_str()), about) {
                (Some(text), _) => text.to_owned(),
                (None, Some(uri)) if kind == "resource_link" => uri.to_owned(),
                (None, about) => format!("[{kind} left out: {}]", about.unwrap_or("it is not text")),
            }
        };
        let parts: Vec<String> = json::items(&result["content"]).map(part).collect();
        let structured = Some(&result["structuredContent"]).filter(|it| !it.is_null()).map(Value::to_string);
        let text = structured.clone().filter(|_| parts.is_empty()).unwrap_or_else(|| parts.join("\n"));
        Self { text, structured, is_error: result["isError"] == true }
    }
}

pub(super) fn explain(error: &(dyn std::error::Error + 'static)) -> String {
    let mut causes = std::iter::successors(Some(error), |error| error.source());
    match causes.find_map(|cause| cause.downcast_ref::<StreamableHttpError<reqwest::Error>>()) {
        Some(StreamableHttpError::Client(error)) => format!("it cannot be reached: {}", http::root_cause(error)),
        Some(StreamableHttpError::ResponseBodyTooLarge { .. }) => sent_too_much(),
        Some(StreamableHttpError::AuthRequired(_) | StreamableHttpError::InsufficientScope(_)) => {
            "it wants authorisation, which Baton sends only as `headers`".into()
        }
        Some(error) => error.to_string(),
        // The client library does not say which.
        None if matches!(error.downcast_ref(), Some(ServiceError::TransportClosed)) => {
            format!("its answer broke off, or {}", sent_too_much())
        }
        None => error.to_string(),
    }
}
