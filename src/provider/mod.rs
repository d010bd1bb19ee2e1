//! Calls to model servers: where a model lives, what is sent, and what the bytes that come back mean.

mod curl;
mod dialect;
mod endpoint;
mod failure;
mod frames;
mod presets;
mod prices;
mod reader;
pub mod relay;
mod wire;

use std::sync::Arc;
use std::time::Duration;

use reqwest::header::HeaderMap;
use serde_json::Value;

pub use curl::{curl, request_body};
pub use endpoint::Endpoint;
pub use failure::{Failure, Remedy};
pub use prices::cost_of;
pub use wire::Offer;

use crate::base::{Error, Result, http, text};
use crate::config::{Dialect, Protocol};
use crate::handoff::Format;
use crate::pipeline::Agent;
use crate::session::{Carried, Message, SentRequest, TIMED_OUT, Text, ToolRequest, Usage};
use failure::{Feature, Head};
use reader::Reader;
use wire::Settings;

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

/// What has arrived so far. The caller owns it, so it outlives a call that fails or is cancelled.
#[derive(Debug, Default)]
pub struct Answer {
    pub text: String,
    pub reasoning: String,
    /// These two are set only once the reply is whole.
    pub tool_calls: Vec<ToolRequest>,
    pub carried: Option<Carried>,
    pub usage: Usage,
}

impl Answer {
    /// The text and the reasoning that have come since these lengths of them were `told`, if any has.
    pub fn news(&self, told: &mut (usize, usize)) -> Option<(String, String)> {
        let (text, reasoning) =
            (self.text.get(told.0..).unwrap_or_default(), self.reasoning.get(told.1..).unwrap_or_default());
        *told = (self.text.len(), self.reasoning.len());
        (!text.is_empty() || !reasoning.is_empty()).then(|| (text.to_owned(), reasoning.to_owned()))
    }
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
        tools: &[Offer],
    ) -> Result<Request> {
        let endpoint = Endpoint::locate(model)?;
        let http = self.http(&endpoint);
        let refused = |feature| self.refused.contains(&(endpoint.name.clone(), agent.name.clone(), feature));
        let (contract, is_chat) = (&agent.contract, endpoint.protocol == Protocol::Chat);
        // Many servers cannot call a tool while their output is held to a schema.
        let wanted = contract.format == Format::Json && endpoint.dialect != Dialect::Off && tools.is_empty();
        let format = wanted.then(|| dialect::format_for(endpoint.dialect, &contract.schema.source)).flatten();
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
            temperature: agent.temperature,
            max_tokens: agent.max_tokens,
            newer_cap_name: endpoint.is_openai_itself() != refused(Feature::CapName),
            ask_for_usage: !refused(Feature::UsageOption),
            tools,
            ask_for_reasoning: !refused(Feature::EncryptedReasoning),
        };
        let used = [
            (Feature::UsageOption, is_chat),
            (Feature::CapName, is_chat && agent.max_tokens.is_some()),
            (Feature::StructuredOutput, settings.format.is_some()),
            (Feature::EncryptedReasoning, endpoint.protocol == Protocol::Responses && !tools.is_empty()),
        ];
        let outline: Value = wire::outline(endpoint.protocol, &settings, messages);
        Ok(Request {
            sent: SentRequest { protocol: endpoint.protocol.word().to_owned(), body: outline.to_string().into() },
            notes: shortfall.map(|why| format!("{why}, so the schema is in the prompt only")).into_iter().collect(),
            body: wire::fill(endpoint.protocol, outline, messages).to_string().into(),
            adaptable: used
                .into_iter()
                .filter(|&(feature, used)| used && !refused(feature))
                .map(|(feature, _)| feature)
                .collect(),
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
        text::digest(&format!("{}\n{}", self.endpoint.url(self.endpoint.protocol), self.body))
    }

    /// Streams the reply into `answer`, and calls `grew` each time that more has arrived.
    pub async fn send(&self, answer: &mut Answer, grew: impl FnMut(&Answer)) -> Result<(), Failure> {
        let timed_out = |_| {
            let cause = format!("{TIMED_OUT} {} s", self.timeout.as_secs_f64());
            Err(Failure::lasting(cause, "Try again, or raise the agent's `timeout`."))
        };
        let result = tokio::time::timeout(self.timeout, self.exchange(answer, grew)).await;
        result.unwrap_or_else(timed_out).map_err(|mut failure| {
            failure.error.cause = text::excerpt(&self.endpoint.redact(&failure.error.cause), 500);
            failure
        })
    }

    async fn exchange(&self, answer: &mut Answer, grew: impl FnMut(&Answer)) -> Result<(), Failure> {
        let (endpoint, http) = (&self.endpoint, self.http.as_ref());
        let http = http.map_err(|error| Failure { error: error.clone(), remedy: Remedy::None })?;
        let post =
            http.post(endpoint.url(endpoint.protocol)).headers(self.headers.clone()).body(String::from(&*self.body));
        let mut response = post.send().await.map_err(|error| Failure::of_transport(&error, endpoint))?;
        let (status, headers) = (response.status().as_u16(), std::mem::take(response.headers_mut()));
        let head = Head { status, headers, endpoint, adaptable: &self.adaptable };
        read_body(response, &head, answer, grew).await.map_err(|failure| match failure.remedy {
            Remedy::Wait(_) if head.forbids_retry() => Failure { remedy: Remedy::None, ..failure },
            _ => failure,
        })
    }
}

async fn read_body(
    mut response: reqwest::Response,
    head: &Head<'_>,
    answer: &mut Answer,
    mut grew: impl FnMut(&Answer),
) -> Result<(), Failure> {
    let mut reader = Reader::new(head);
    while !reader.is_done() {
        match response.chunk().await {
            Ok(Some(bytes)) => reader.push(&bytes, answer)?,
            // An error status says more than the broken body after it.
            Err(error) if head.succeeded() => return Err(Failure::of_transport(&error, head.endpoint)),
            _ => return reader.finish(answer),
        }
        grew(answer);
    }
    let _ = tokio::time::timeout(CLOSE_TIMEOUT, response.chunk()).await;
    reader.finish(answer)
}
