//! Calls to model servers: where a model lives, what is sent, and what the bytes that come back mean.

mod chat;
mod endpoint;
mod failure;
mod frames;
mod reader;

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

pub use endpoint::Endpoint;
use reader::Reader;

use crate::base::{Error, Result};
use crate::session::{Message, Usage};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// A local model may load for minutes before its first byte.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(600);
/// How long to wait for a finished response to close, which lets its connection be used again.
const CLOSE_TIMEOUT: Duration = Duration::from_millis(100);

pub struct Request<'a> {
    pub messages: &'a [Arc<Message>],
    /// The contract's name and JSON Schema.
    pub schema: Option<(&'a str, &'a Value)>,
}

/// What has arrived so far. The caller owns it, so it outlives a call that fails or is cancelled.
#[derive(Debug, Default)]
pub struct Answer {
    pub text: String,
    pub reasoning: String,
    pub usage: Usage,
}

/// Keeps one HTTP client for each server, so that calls share connections.
#[derive(Default)]
pub struct Client {
    by_origin: Vec<(String, reqwest::Client)>,
}

impl Client {
    /// Streams a reply into `answer`, and calls `grew` each time that more has arrived.
    pub async fn call(
        &mut self,
        endpoint: &Endpoint,
        request: &Request<'_>,
        answer: &mut Answer,
        grew: impl FnMut(&Answer),
    ) -> Result<()> {
        self.exchange(endpoint, request, answer, grew).await.map_err(|error| endpoint.redact(error))
    }

    async fn exchange(
        &mut self,
        endpoint: &Endpoint,
        request: &Request<'_>,
        answer: &mut Answer,
        mut grew: impl FnMut(&Answer),
    ) -> Result<()> {
        let body = chat::body(&endpoint.model, request).to_string();
        let post = endpoint.authorize(self.http(endpoint)?.post(endpoint.url(chat::PATH)));
        let sent = post.header("content-type", "application/json").body(body).send().await;
        let mut response = sent.map_err(|error| failure::of_transport(&error, endpoint))?;
        let mut reader = Reader::new(response.status().as_u16(), endpoint);
        while !reader.is_done() {
            match response.chunk().await {
                Ok(Some(bytes)) => reader.push(&bytes, answer)?,
                Ok(None) => return reader.finish(answer),
                Err(error) => return Err(failure::of_transport(&error, endpoint)),
            }
            grew(answer);
        }
        let _ = tokio::time::timeout(CLOSE_TIMEOUT, response.chunk()).await;
        reader.finish(answer)
    }

    fn http(&mut self, endpoint: &Endpoint) -> Result<reqwest::Client> {
        let origin = endpoint.origin();
        if let Some((_, client)) = self.by_origin.iter().find(|(known, _)| *known == origin) {
            return Ok(client.clone());
        }
        let mut builder = reqwest::Client::builder()
            .user_agent(concat!("baton/", env!("CARGO_PKG_VERSION")))
            // A redirect would take the prompt, and perhaps the key, to a host that the user did not name.
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(SILENCE_TIMEOUT);
        if endpoint.is_loopback() {
            builder = builder.no_proxy();
        }
        if origin.starts_with("http:") {
            // Loading the system's certificates takes longer than a local call.
            builder = builder.tls_certs_only([]);
        }
        let client = builder
            .build()
            .map_err(|error| Error::new(format!("cannot set up HTTP: {}", failure::root_cause(&error))))?;
        self.by_origin.push((origin, client.clone()));
        Ok(client)
    }
}
