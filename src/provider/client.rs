//! Builds the request for an agent's prompt, in a form that its server takes, and says where that falls short.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::endpoint::Endpoint;
use super::failure::{Failure, Remedy};
use super::history::{self, History, Signed};
use super::models::Family;
use super::request::Request;
use crate::base::{Result, http, json};
use crate::handoff::Format;
use crate::pipeline::Agent;
use crate::protocol::{self, Dialect, Effort, Feature, Message, Outline, Responses, Settings, ToolDefinition};
use crate::session::SentRequest;

#[derive(Default)]
pub struct Client {
    /// One for each server, so that calls share connections.
    by_origin: Vec<(String, reqwest::Client)>,
    /// By model and agent, since a server may refuse one agent's schema and take another's.
    refused: Vec<(String, String, Feature)>,
}

/// Who asks, and for what, apart from the messages and the tools.
#[derive(Default)]
pub struct Asker<'a> {
    pub name: &'a str,
    /// That of its output, with a name for it.
    pub schema: Option<(&'a str, &'a Value)>,
    pub effort: Option<Effort>,
    pub temperature: Option<f64>,
    pub max_tokens: Option<u32>,
    pub stops: &'a [String],
    /// See [`protocol::Portable::required_tool`].
    pub required_tool: Option<Option<&'a str>>,
    pub timeout: Duration,
}

impl<'a> From<&'a Agent> for Asker<'a> {
    fn from(Agent { name, contract, effort, temperature, max_tokens, timeout, .. }: &'a Agent) -> Self {
        let title = if contract.name.is_empty() { name } else { &contract.name };
        let schema = (contract.format == Format::Json).then_some((title.as_str(), &contract.schema.source));
        Self {
            name,
            schema,
            effort: *effort,
            temperature: *temperature,
            max_tokens: *max_tokens,
            timeout: *timeout,
            ..Self::default()
        }
    }
}

/// A request in the making.
struct Draft<'a> {
    endpoint: Endpoint,
    agent: &'a Asker<'a>,
    effort: Option<Effort>,
    refused: Vec<Feature>,
    /// What it has that a server may refuse. Where a complaint names several, the first is given up.
    adaptable: Vec<Feature>,
    notes: Vec<String>,
}

impl Client {
    pub fn prepare(
        &mut self,
        endpoint: Endpoint,
        agent: &Asker<'_>,
        messages: &[Arc<Message>],
        tools: &[ToolDefinition],
    ) -> Result<Request> {
        let refused = self.refusals(&endpoint, agent.name);
        let mut draft =
            Draft { endpoint, agent, effort: agent.effort, refused, adaptable: Vec::new(), notes: Vec::new() };
        if !tools.is_empty() {
            draft.choose_protocol();
        }
        let offers = draft.offers(tools);
        let History { messages, digest, .. } = draft.history(messages, &offers);
        let outline = draft.outline(&messages, &offers);

        let Draft { endpoint, adaptable, notes, .. } = draft;
        let (protocol, mut logged) = (endpoint.protocol, outline.clone());
        if !endpoint.extra.is_null() {
            protocol::remove_credentials(&mut logged);
        }
        let written = |outline: Value| protocol.as_sent(protocol.fill(outline, &messages)).to_string().into();
        Ok(Request {
            sent: SentRequest { protocol: protocol.name().to_owned(), body: logged.to_string().into() },
            with_credentials: (logged != outline).then(|| written(outline)),
            body: written(logged),
            tool_names: offers.into_iter().zip(tools).map(|(offer, tool)| (offer.name, tool.name.clone())).collect(),
            history_digest: digest,
            messages,
            notes,
            adaptable,
            headers: endpoint.header_map()?,
            http: self.http(&endpoint),
            timeout: agent.timeout,
            is_streamed: true,
            takes_any_reply: false,
            endpoint,
        })
    }

    /// For an app's request in the endpoint's own protocol. Only its model is changed, and a stream is asked for its usage.
    pub fn prepare_as_it_is(&mut self, endpoint: Endpoint, asker: &Asker<'_>, mut body: Value) -> Result<Request> {
        let (protocol, is_streamed) = (endpoint.protocol, Outline(&body).is_streamed());
        let lacks_usage = is_streamed && protocol.name() == "chat" && body["stream_options"].is_null();
        let asks_for_usage = lacks_usage && !self.refusals(&endpoint, asker.name).contains(&Feature::UsageOption);
        json::extend(&mut body, json!({"model": endpoint.model}));
        if asks_for_usage {
            json::extend(&mut body, json!({"stream_options": {"include_usage": true}}));
        }
        let (outline, messages) = protocol.split(body.clone());
        Ok(Request {
            sent: SentRequest { protocol: protocol.name().to_owned(), body: outline.to_string().into() },
            body: protocol.as_sent(body).to_string().into(),
            with_credentials: None,
            tool_names: Vec::new(),
            history_digest: String::new(),
            messages,
            notes: Vec::new(),
            adaptable: Vec::from_iter(asks_for_usage.then_some(Feature::UsageOption)),
            headers: endpoint.header_map()?,
            http: self.http(&endpoint),
            timeout: asker.timeout,
            is_streamed,
            takes_any_reply: false,
            endpoint,
        })
    }

    fn refusals(&self, endpoint: &Endpoint, agent: &str) -> Vec<Feature> {
        let is_this = |(model, name, _): &&(String, String, Feature)| *model == endpoint.name && name == agent;
        self.refused.iter().filter(is_this).map(|(.., feature)| *feature).collect()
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

impl Draft<'_> {
    /// Whether the server has yet to refuse it. The request then has it.
    fn tries(&mut self, feature: Feature) -> bool {
        let is_untried = !self.refused.contains(&feature);
        self.adaptable.extend(is_untried.then_some(feature));
        is_untried
    }

    /// For a request with tools, which OpenAI's newer models take over Chat Completions only with no reasoning.
    fn choose_protocol(&mut self) {
        if self.endpoint.protocol.name() != "chat" || self.effort == Some(Effort::None) {
            return;
        }
        let is_openais = ["openai", "azure"].contains(&self.endpoint.provider.as_str());
        let is_known = is_openais && self.endpoint.family.needs_responses_for_tools(self.effort);
        let was_refused = self.refused.contains(&Feature::ToolsWithReasoning);
        let may_switch = (is_known || was_refused) && !self.endpoint.is_protocol_set;
        if may_switch && (self.endpoint.is_openai_itself() || self.tries(Feature::Responses)) {
            self.endpoint.protocol = &Responses;
            self.notes.push("sent over Responses, which this model needs for tools".into());
        } else if !self.tries(Feature::ToolsWithReasoning) {
            self.effort = Some(Effort::None);
            self.notes.push("reasoning is off, which this model needs for tools over Chat Completions".into());
        }
    }

    fn offers(&mut self, tools: &[ToolDefinition]) -> Vec<ToolDefinition> {
        let is_plain = !tools.is_empty() && !self.tries(Feature::ToolSchema);
        self.notes.extend(is_plain.then(|| "the server refused a tool's definition, so each is simplified".into()));
        let offer = |tool: &ToolDefinition| ToolDefinition {
            name: history::tool_name(&self.endpoint, &tool.name),
            ..if is_plain { tool.simplified() } else { tool.clone() }
        };
        tools.iter().map(offer).collect()
    }

    fn history(&mut self, messages: &[Arc<Message>], offers: &[ToolDefinition]) -> History {
        let has_any = messages.iter().any(|message| message.carried.is_some());
        let is_refused = has_any && !self.tries(Feature::SignedReasoning);
        let signed = match self.endpoint.family {
            _ if is_refused => Signed::Drop,
            // These bind nothing, and want their thinking back.
            family @ Family::Claude(..) if family.takes_a_budget() => Signed::Keep,
            _ => Signed::Check,
        };
        let history = History::fitted(&self.endpoint, messages, offers, signed);
        self.notes.extend(history.has_lost_reasoning.then(|| protocol::LEFT_OUT.into()));
        history
    }

    fn outline(&mut self, messages: &[Arc<Message>], tools: &[ToolDefinition]) -> Value {
        let (temperature, effort) = (self.temperature(), self.effort());
        // Many servers cannot call a tool while their output is held to a schema.
        let format = if tools.is_empty() { self.format() } else { None };
        let (endpoint, is_refused) = (&self.endpoint, |feature| self.refused.contains(&feature));
        let settings = Settings {
            model: &endpoint.model,
            format,
            max_tokens: self.agent.max_tokens,
            newer_cap_name: endpoint.is_openai_itself() != is_refused(Feature::CapName),
            ask_for_usage: !is_refused(Feature::UsageOption),
            tools,
            ask_for_reasoning: !is_refused(Feature::EncryptedReasoning),
        };
        let protocol = endpoint.protocol;
        // These are named by narrow words, and a response format by wide ones.
        let place = self.adaptable.iter().position(|it| *it == Feature::StructuredOutput);
        let place = place.unwrap_or(self.adaptable.len());
        self.adaptable
            .splice(place..place, protocol.optional_features(&settings).into_iter().filter(|it| !is_refused(*it)));
        let mut outline = protocol.outline(&settings, messages);
        if !endpoint.extra.is_null() {
            json::extend_deeply(&mut outline, endpoint.extra.clone());
        }
        temperature.into_iter().for_each(|temperature| protocol.set_temperature(&mut outline, temperature));
        if !self.agent.stops.is_empty() {
            protocol.set_stops(&mut outline, self.agent.stops);
        }
        let required = self.agent.required_tool.map(|name| name.map(|name| history::tool_name(endpoint, name)));
        required.into_iter().for_each(|name| protocol.require_tool(&mut outline, name.as_deref()));
        match (effort, endpoint.provider.as_str(), protocol.name()) {
            (None, ..) => {}
            (Some(effort), "openrouter", "chat") => {
                json::extend_deeply(&mut outline, json!({"reasoning": {"effort": effort.word()}}));
            }
            (Some(Effort::None), "deepseek", "chat") => outline["thinking"] = json!({"type": "disabled"}),
            (Some(effort), ..) => {
                let has_own_cap = self.agent.max_tokens.is_some();
                protocol.set_effort(&mut outline, effort, endpoint.family.takes_a_budget(), has_own_cap);
            }
        }
        outline
    }

    fn temperature(&mut self) -> Option<f64> {
        let temperature = self.agent.temperature?;
        let is_taken = self.endpoint.family.takes_temperature(self.effort) && self.tries(Feature::Temperature);
        self.notes.extend((!is_taken).then(|| "`temperature` is left out, since this model takes none".into()));
        is_taken.then_some(temperature)
    }

    fn effort(&mut self) -> Option<Effort> {
        let effort = self.effort?;
        let is_taken = self.tries(Feature::Effort);
        self.notes.extend((!is_taken).then(|| "`effort` is left out, since the server refused it".into()));
        is_taken.then_some(effort)
    }

    /// With the name of its contract.
    fn format(&mut self) -> Option<(String, protocol::Format)> {
        let dialect = self.endpoint.dialect;
        let (name, schema) = self.agent.schema.filter(|_| dialect != Dialect::Off)?;
        let why = match protocol::format_for(dialect, schema) {
            Some(format) if self.tries(Feature::StructuredOutput) => {
                let name = name.chars().take(64).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' });
                return Some((name.collect(), format));
            }
            Some(_) => "the server refused structured output",
            None => "this server's structured output cannot express the schema",
        };
        self.notes.push(format!("{why}, so the schema is in the prompt only"));
        None
    }
}
