//! Sends one request to a model server, and reads its reply.

use std::sync::Arc;
use std::time::Duration;

use reqwest::header::HeaderMap;

use super::endpoint::Endpoint;
use super::failure::{Failure, Head, Remedy};
use super::history;
use crate::base::{Error, Result, text};
use crate::protocol::{self, Answer, Carried, Fault, Feature, Message, ReplyReader, Text};
use crate::session::{SentRequest, TIMED_OUT};

/// How long to wait for a finished response to close, which lets its connection be used again.
const CLOSE_TIMEOUT: Duration = Duration::from_millis(100);

/// A request that is ready to send.
pub struct Request {
    pub endpoint: Endpoint,
    /// Its outline, for the log.
    pub sent: SentRequest,
    /// Its prompt, as the server gets it.
    pub messages: Vec<Arc<Message>>,
    /// How it falls short of what the pipeline asks for.
    pub notes: Vec<String>,
    pub body: Text,
    /// What is sent in place of `body`, where the user's `extra` fields hold a secret.
    pub(super) with_credentials: Option<Text>,
    /// Of each tool, as the server is told it and as the pipeline has it.
    pub(super) tool_names: Vec<(String, String)>,
    pub(super) history_digest: String,
    pub(super) adaptable: Vec<Feature>,
    pub(super) headers: HeaderMap,
    pub(super) http: Result<reqwest::Client, Error>,
    pub(super) timeout: Duration,
    pub(super) is_streamed: bool,
    /// Whether a reply that is cut off, refused or empty is one all the same, as it is for an app.
    pub takes_any_reply: bool,
}

impl Request {
    /// Stands for the server and all that is sent to it, and gives away neither.
    pub fn digest(&self) -> String {
        text::digest(&format!("{}\n{}", self.endpoint.url(self.endpoint.protocol, true), self.bytes()))
    }

    fn bytes(&self) -> &str {
        self.with_credentials.as_ref().unwrap_or(&self.body)
    }

    /// Calls `grew` each time that more has arrived, until the reply ends or `cancel` completes.
    pub async fn send(&self, grew: impl FnMut(&Answer), cancel: impl Future<Output = ()>) -> Sent {
        let mut reader = ReplyReader::new(self.endpoint.protocol, 200);
        let read = tokio::select! {
            biased;
            () = cancel => None,
            read = tokio::time::timeout(self.timeout, self.read_into(&mut reader, grew)) => Some(read),
        };
        let reply = reader.finish();
        let rejection = match &reply.fault {
            Some(Fault::ServerError(_, body)) if protocol::rejected_output(body).is_some() => {
                let why = protocol::error_in(body).map(protocol::error_message).unwrap_or_default();
                Some(text::excerpt(&self.endpoint.redact(&format!("{}{why}", protocol::OUTPUT_REJECTED)), 500))
            }
            _ => None,
        };
        let failure = read.map(|read| match read {
            _ if rejection.is_some() => None,
            Err(_) => {
                let cause = format!("{TIMED_OUT} {} s", self.timeout.as_secs_f64());
                Some(Failure::lasting(cause, "Try again, or raise the agent's `timeout`."))
            }
            Ok(Err(failure)) => Some(failure),
            Ok(Ok((head, broken))) => {
                let unread = broken.or_else(|| Some(head.failure(reply.fault.as_ref()?)));
                let failure = unread.or_else(|| {
                    reply.incomplete.as_ref().filter(|_| !self.takes_any_reply).map(Failure::of_incomplete)
                });
                failure.map(|failure| match failure.remedy {
                    Remedy::Wait(_) if head.forbids_retry() => Failure { remedy: Remedy::None, ..failure },
                    _ => failure,
                })
            }
        });
        let result = failure.map(|failure| failure.map_or(Ok(()), |failure| Err(self.without_keys(failure))));
        let (mut answer, Endpoint { protocol, model, .. }) = (reply.answer, &self.endpoint);
        if !matches!(result, Some(Ok(()))) || rejection.is_some() {
            answer.tool_calls.clear();
        }
        for call in &mut answer.tool_calls {
            let own = self.tool_names.iter().find(|(sent, _)| *sent == call.name);
            own.into_iter().for_each(|(_, own)| call.name.clone_from(own));
        }
        let carried = reply.carried.filter(|_| !answer.tool_calls.is_empty()).map(|parts| Carried {
            protocol: protocol.name().into(),
            model: model.clone(),
            parts: parts.to_string(),
            bound_to: Some(history::binding(&self.history_digest, &answer.tool_calls)),
        });
        Sent { answer, carried, result, rejection, is_streamed: reply.is_streamed, document: reply.document }
    }

    fn without_keys(&self, mut failure: Failure) -> Failure {
        failure.error.message = text::excerpt(&self.endpoint.redact(&failure.error.message), 500);
        failure
    }

    /// Gives the head of the response, and why its body broke off if it did.
    async fn read_into(
        &self,
        reader: &mut ReplyReader,
        mut grew: impl FnMut(&Answer),
    ) -> Result<(Head<'_>, Option<Failure>), Failure> {
        let (endpoint, http) = (&self.endpoint, self.http.as_ref());
        let http = http.map_err(|error| Failure { error: error.clone(), remedy: Remedy::None })?;
        let post = http
            .post(endpoint.url(endpoint.protocol, self.is_streamed))
            .headers(self.headers.clone())
            .body(String::from(self.bytes()));
        let server = endpoint.base.origin().ascii_serialization();
        tracing::debug!(server, protocol = endpoint.protocol.name(), bytes = self.body.len(), "request");
        let mut response = post.send().await.map_err(|error| Failure::of_transport(&error, endpoint))?;
        tracing::debug!(server, status = response.status().as_u16(), "response");
        let (status, headers) = (response.status().as_u16(), std::mem::take(response.headers_mut()));
        let head = Head { status, headers, endpoint, adaptable: &self.adaptable };
        reader.status = status;
        while reader.fault().is_none() {
            if reader.is_done() {
                let _ = tokio::time::timeout(CLOSE_TIMEOUT, response.chunk()).await;
                break;
            }
            match response.chunk().await {
                Ok(Some(bytes)) => reader.push(&bytes),
                // An error status says more than the broken body after it.
                Err(error) if head.succeeded() => return Ok((head, Some(Failure::of_transport(&error, endpoint)))),
                _ => break,
            }
            grew(reader.answer());
        }
        Ok((head, None))
    }
}

/// How a request went.
pub struct Sent {
    /// As much as arrived. It has tool calls only if the call succeeded.
    pub answer: Answer,
    pub carried: Option<Carried>,
    /// `None` where it was cancelled.
    pub result: Option<Result<(), Failure>>,
    /// Why the server would not pass on what the model wrote. The call has succeeded, and its text is that output.
    pub rejection: Option<String>,
    pub is_streamed: bool,
    /// The reply as it would be without streaming.
    pub document: serde_json::Value,
}
