//! Calls to model servers: where a model lives, its key and its price, and why a call failed.

mod curl;
mod endpoint;
mod failure;
mod presets;
mod prices;

use std::sync::Arc;
use std::time::Duration;

pub use curl::{curl, request_body};
pub use endpoint::Endpoint;
use failure::Head;
pub use failure::{Failure, Remedy};
pub use presets::{at_host, name_of};
pub use prices::cost_of;
use reqwest::header::HeaderMap;

use crate::base::{Error, Result, http, text};
use crate::handoff::Format;
use crate::pipeline::Agent;
use crate::protocol::{self, Answer, Carried, Dialect, Feature, Message, ReplyReader, Settings, Text, ToolDefinition};
use crate::session::{SentRequest, TIMED_OUT};

/// How long to wait for a finished response to close, which lets its connection be used again.
const CLOSE_TIMEOUT: Duration = Duration::from_millis(100);

/// A request that is ready to send.
pub struct Request {
    pub endpoint: Endpoint,
    /// Its outline, for the log.
    pub sent: SentRequest,
    /// How it falls short of what the pipeline asks for.
    pub notes: Vec<String>,
    pub body: Text,
    adaptable: Vec<Feature>,
    headers: HeaderMap,
    http: Result<reqwest::Client, Error>,
    timeout: Duration,
}

#[derive(Default)]
pub struct Client {
    /// One for each server, so that calls share connections.
    by_origin: Vec<(String, reqwest::Client)>,
    /// By model and agent, since a server may refuse one agent's schema and take another's.
    refused: Vec<(String, String, Feature)>,
}

impl Client {
    pub fn prepare(
        &mut self,
        model: &str,
        agent: &Agent,
        messages: &[Arc<Message>],
        tools: &[ToolDefinition],
    ) -> Result<Request> {
        let endpoint = Endpoint::locate(model)?;
        let http = self.http(&endpoint);
        let refused = |feature| self.refused.contains(&(endpoint.name.clone(), agent.name.clone(), feature));
        let (contract, protocol) = (&agent.contract, endpoint.protocol);
        // Many servers cannot call a tool while their output is held to a schema.
        let wanted = contract.format == Format::Json && endpoint.dialect != Dialect::Off && tools.is_empty();
        let format = wanted.then(|| protocol::format_for(endpoint.dialect, &contract.schema.source)).flatten();
        let shortfall = match &format {
            _ if refused(Feature::StructuredOutput) => Some("the server refused structured output"),
            None if wanted => Some("this server's structured output cannot express the schema"),
            _ => None,
        };
        let name = if contract.name.is_empty() { &agent.name } else { &contract.name };
        let name = name.chars().take(64).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
        let settings = Settings {
            model: &endpoint.model,
            format: format.filter(|_| shortfall.is_none()).map(|format| (name, format)),
            max_tokens: agent.max_tokens,
            newer_cap_name: endpoint.is_openai_itself() != refused(Feature::CapName),
            ask_for_usage: !refused(Feature::UsageOption),
            tools,
            ask_for_reasoning: !refused(Feature::EncryptedReasoning),
        };
        let mut adaptable = protocol.optional_features(&settings);
        adaptable.extend(settings.format.is_some().then_some(Feature::StructuredOutput));
        adaptable.retain(|feature| !refused(*feature));
        let mut outline = protocol.outline(&settings, messages);
        if let Some(temperature) = agent.temperature {
            protocol.set_temperature(&mut outline, temperature);
        }
        Ok(Request {
            sent: SentRequest { protocol: protocol.name().to_owned(), body: outline.to_string().into() },
            notes: shortfall.map(|why| format!("{why}, so the schema is in the prompt only")).into_iter().collect(),
            body: protocol.as_sent(protocol.fill(outline, messages)).to_string().into(),
            adaptable,
            headers: endpoint.header_map()?,
            http,
            timeout: agent.timeout,
            endpoint,
        })
    }

    /// Remembers what a server has refused, so that the next request leaves it out.
    pub fn learn(&mut self, request: &Request, agent: &str, failure: &Failure) {
        if let Remedy::Adapt(feature) = failure.remedy {
            self.refused.push((request.endpoint.name.clone(), agent.to_owned(), feature));
        }
    }

    fn http(&mut self, endpoint: &Endpoint) -> Result<reqwest::Client> {
        let origin = endpoint.origin();
        if let Some((_, client)) = self.by_origin.iter().find(|(known, _)| *known == origin) {
            return Ok(client.clone());
        }
        http::client_for(&endpoint.base).inspect(|client| self.by_origin.push((origin, client.clone())))
    }
}

impl Request {
    /// Stands for the server and all that is sent to it, and gives away neither.
    pub fn digest(&self) -> String {
        text::digest(&format!("{}\n{}", self.endpoint.url(self.endpoint.protocol, true), self.body))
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
        let failure = read.map(|read| match read {
            Err(_) => {
                let cause = format!("{TIMED_OUT} {} s", self.timeout.as_secs_f64());
                Some(Failure::lasting(cause, "Try again, or raise the agent's `timeout`."))
            }
            Ok(Err(failure)) => Some(failure),
            Ok(Ok((head, broken))) => {
                let unread = broken.or_else(|| Some(head.failure(reply.fault.as_ref()?)));
                let failure = unread.or_else(|| reply.incomplete.as_ref().map(Failure::of_incomplete));
                failure.map(|failure| match failure.remedy {
                    Remedy::Wait(_) if head.forbids_retry() => Failure { remedy: Remedy::None, ..failure },
                    _ => failure,
                })
            }
        });
        let result = failure.map(|failure| failure.map_or(Ok(()), |failure| Err(self.without_keys(failure))));
        let (mut answer, Endpoint { protocol, model, .. }) = (reply.answer, &self.endpoint);
        if !matches!(result, Some(Ok(()))) {
            answer.tool_calls.clear();
        }
        let carried = reply.carried.filter(|_| !answer.tool_calls.is_empty());
        let carried =
            carried.map(|it| Carried { protocol: protocol.name().into(), model: model.clone(), parts: it.to_string() });
        Sent { answer, carried, result }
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
            .post(endpoint.url(endpoint.protocol, true))
            .headers(self.headers.clone())
            .body(String::from(&*self.body));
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
}
