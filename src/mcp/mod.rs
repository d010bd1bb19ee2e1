//! Tool servers that speak the Model Context Protocol, as a child process or over streamable HTTP.

mod permissions;
mod process;
mod result;
mod settings;

use std::collections::HashMap;
use std::time::Duration;

use process::{Process, SIZE_LIMIT};
use reqwest::header::{HeaderName, HeaderValue};
pub use result::ToolOutput;
use rmcp::model::{CallToolRequestParams, ClientConfig, Implementation, ProtocolVersion};
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RunningService, ServiceError};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use serde_json::{Map, Value};
pub use settings::{Settings, Transport, enabled, place};

use crate::base::{Error, Result, http, text};
use crate::protocol::ToolDefinition;
use crate::session::TIMED_OUT;

/// `npx` and `uvx` may have to download the server first.
const START_TIMEOUT: Duration = Duration::from_secs(60);

type Service = RunningService<rmcp::RoleClient, ClientConfig>;

/// A tool as its server describes it.
pub struct Definition {
    pub offer: ToolDefinition,
    pub read_only: bool,
    /// Whether the user's config wants a person to approve each call.
    pub approve: bool,
}

/// A server that has answered, with the tools that may run. Dropping it ends a child process.
pub struct Server {
    pub name: String,
    pub tools: Vec<Definition>,
    service: Service,
    connection: Connection,
}

/// What is needed to say why a server failed.
struct Connection {
    settings: Settings,
    process: Option<Process>,
}

impl Server {
    pub async fn connect(name: &str) -> Result<Self> {
        let mut connection = Connection { settings: Settings::of(name)?, process: None };
        let (service, tools) = match tokio::time::timeout(START_TIMEOUT, connection.open()).await {
            Ok(opened) => opened,
            Err(_) => Err(connection.failure(format!("it did not answer in {} s", START_TIMEOUT.as_secs()))),
        }
        .map_err(|error| {
            let hint = error.hint.clone().unwrap_or_else(|| format!("Check it in {}.", place()));
            error.prefixed(&format!("the tool server `{name}` did not start: ")).hint(hint)
        })?;
        tracing::debug!(server = name, tools = tools.len(), "tool server started");
        let Settings { permissions, secrets, .. } = &connection.settings;
        permissions.check_names(name, &Vec::from_iter(tools.iter().map(|tool| tool.name.as_ref())))?;
        let definition = |tool: rmcp::model::Tool| {
            let mut schema = (*tool.input_schema).clone();
            schema.values_mut().for_each(|part| secrets.redact_json(part));
            let approve = permissions.needs_approval(name, &tool.name);
            let read_only = tool.annotations.and_then(|hints| hints.read_only_hint).unwrap_or(false);
            let description = secrets.redact(&tool.description.unwrap_or_default());
            Definition {
                offer: ToolDefinition { name: tool.name.into_owned(), description, schema },
                read_only,
                approve,
            }
        };
        let tools = tools.into_iter().filter(|tool| permissions.excluded_by(name, &tool.name).is_none());
        Ok(Self { name: name.to_owned(), tools: tools.map(definition).collect(), service, connection })
    }

    pub fn tool(&self, name: &str) -> Result<&Definition> {
        self.connection.settings.allow(&self.name, name)?;
        self.tools.iter().find(|tool| tool.offer.name == name).ok_or_else(|| {
            Error::new(format!("the tool server `{}` has no tool `{name}`", self.name))
                .hint(text::suggest(name, self.tools.iter().map(|tool| tool.offer.name.as_str())))
        })
    }

    pub fn is_open(&self) -> bool {
        !self.service.is_transport_closed() && self.connection.process.as_ref().is_none_or(Process::is_running)
    }

    /// An error means that no answer came, so the call may or may not have taken effect.
    pub async fn call(&self, tool: &str, arguments: Map<String, Value>, timeout: Duration) -> Result<ToolOutput> {
        self.connection.process.iter().for_each(Process::start_counting);
        let request = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments);
        let returned = match tokio::time::timeout(timeout, self.service.peer().call_tool(request)).await {
            Ok(Ok(result)) => ToolOutput::of(&serde_json::to_value(result).unwrap_or_default()),
            Ok(Err(ServiceError::McpError(error))) => {
                ToolOutput { text: error.message.into_owned(), structured: None, is_error: true }
            }
            Ok(Err(error)) => {
                let error =
                    self.connection.broken(&error).prefixed(&format!("the tool server `{}` failed: ", self.name));
                return Err(error.hint(format!("Try it with `baton tools {}`.", self.name)));
            }
            Err(_) => {
                let cause = format!("{TIMED_OUT} {} s, waiting for {}/{tool}", timeout.as_secs_f64(), self.name);
                return Err(self.connection.failure(cause).hint("Check the server, or raise the tool's `timeout`."));
            }
        };
        self.connection.process.iter().for_each(Process::start_counting);
        let redact = |text: &str| self.connection.settings.secrets.redact(text);
        Ok(ToolOutput {
            text: redact(&returned.text),
            structured: returned.structured.as_deref().map(redact),
            ..returned
        })
    }
}

impl Connection {
    /// Most servers expect to be initialised, and the newest refuse that.
    async fn open(&mut self) -> Result<(Service, Vec<rmcp::model::Tool>)> {
        let mut service = self.greet(ClientLifecycleMode::Initialize).await?;
        if matches!(service, Err(ClientInitializeError::JsonRpcError(_))) {
            let newer = ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] };
            service = self.greet(newer).await?.or(service);
        }
        let service = service.map_err(|error| match &error {
            ClientInitializeError::TransportError { error, .. } => self.broken(error),
            error => self.broken(error),
        })?;
        let tools = service.peer().list_all_tools().await.map_err(|error| self.broken(&error))?;
        Ok((service, tools))
    }

    async fn greet(&mut self, mode: ClientLifecycleMode) -> Result<Result<Service, ClientInitializeError>> {
        let client = ClientConfig::new(Default::default(), Implementation::new("baton", env!("CARGO_PKG_VERSION")));
        Ok(match &self.settings.transport {
            Transport::Stdio { command, args, env, cwd } => {
                let (process, pipes) = Process::start(command, args, env, cwd.as_deref())?;
                self.process = Some(process);
                client.serve_with_lifecycle(pipes, mode).await
            }
            Transport::Http { url, headers } => {
                let header = |(name, value): &(String, String)| {
                    let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value.trim()).ok());
                    header.ok_or_else(|| Error::new(format!("the header `{name}` is not plain ASCII")))
                };
                let config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
                    .custom_headers(headers.iter().map(header).collect::<Result<HashMap<_, _>>>()?)
                    .max_sse_event_size(SIZE_LIMIT)
                    .max_json_response_size(SIZE_LIMIT);
                let transport = StreamableHttpClientTransport::with_client(http::client_for(url)?, config);
                client.serve_with_lifecycle(transport, mode).await
            }
        })
    }

    fn broken(&self, error: &(dyn std::error::Error + 'static)) -> Error {
        let cause = self.process.as_ref().and_then(Process::fate).unwrap_or_else(|| result::explain(error));
        match &self.settings.transport {
            // A path can hold a key too.
            Transport::Http { url, .. } => {
                self.failure(format!("{} ({})", cause.replace(url.as_str(), "…"), url.origin().ascii_serialization()))
            }
            Transport::Stdio { .. } => self.failure(cause),
        }
    }

    fn failure(&self, cause: String) -> Error {
        let redact = |text: &str| self.settings.suspects.redact(text);
        let last_line = self.process.as_ref().and_then(|process| process.last_words(redact));
        let last_line = last_line.map(|words| format!(". It last said: {words}")).unwrap_or_default();
        Error::new(text::excerpt(&redact(&cause), 400) + &last_line)
    }
}
