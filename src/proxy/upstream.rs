//! The servers that an app would have called, and how a request is passed on to one.

use axum::http::request::Parts;
use reqwest::header::{self, HeaderMap, HeaderName};
use reqwest::{Client, Url};

use super::placement::{self, Api};
use crate::base::secrets::Secrets;
use crate::base::{Error, Result, http, text, variable};
use crate::provider::{self, Endpoint, PriceList};

/// Each with the variables that name its server, in the order in which clients prefer them, and where they go with none.
pub const APIS: [(Api, &[&str], Option<&str>); 4] = [
    (Api::OpenAi, &["OPENAI_API_BASE", "OPENAI_BASE_URL"], Some("https://api.openai.com/v1")),
    (Api::Anthropic, &["ANTHROPIC_API_URL", "ANTHROPIC_BASE_URL"], Some("https://api.anthropic.com")),
    (Api::Gemini, &["GOOGLE_GEMINI_BASE_URL"], Some("https://generativelanguage.googleapis.com")),
    (Api::Azure, &["AZURE_OPENAI_ENDPOINT", "AZURE_API_BASE"], None),
];

pub const AGENT_HEADER: &str = "x-baton-agent";
pub const CONVERSATION_HEADER: &str = "x-baton-conversation";

/// These are about one connection, and not about the request.
const HOP_BY_HOP: [HeaderName; 7] = [
    header::CONNECTION,
    header::HOST,
    header::PROXY_AUTHORIZATION,
    header::TE,
    header::TRAILER,
    header::TRANSFER_ENCODING,
    header::UPGRADE,
];

pub struct Upstreams {
    all: Vec<Upstream>,
    /// Whether the user has named one server for everything.
    is_named: bool,
}

pub struct Upstream {
    base: Url,
    api: Api,
    pub prices: PriceList,
    /// Made when first needed, since loading certificates takes time.
    client: std::sync::OnceLock<Result<Client>>,
    /// Answers in place of the server.
    pub script: Option<Script>,
}

/// Gives the body of the reply to a request's body.
pub type Script = fn(&[u8]) -> String;

impl Upstreams {
    /// No request leaves Baton.
    pub fn scripted(script: Script) -> Result<Self> {
        let mut upstreams = Self::new(Some("http://scripted.invalid"), 0)?;
        upstreams.all.iter_mut().for_each(|upstream| upstream.script = Some(script));
        Ok(upstreams)
    }

    pub fn new(given: Option<&str>, own_port: u16) -> Result<Self> {
        let named_provider = given.and_then(|url| provider::at_host(http::address(url.trim())?.host_str()?));
        let mut all = Vec::new();
        for (api, variables, default) in APIS {
            // Another provider's own service has no use for these routes, and must not get their keys.
            let takes_it = match api {
                Api::Gemini => named_provider.is_none_or(|name| name == "gemini"),
                Api::Azure => named_provider.is_none(),
                _ => true,
            };
            let named = given.filter(|_| takes_it).map(|url| ("--upstream", url.to_owned()));
            let named = named.or_else(|| variables.iter().find_map(|name| Some((*name, variable(name)?))));
            let Some((setting, address)) = named.or(default.map(|url| ("", url.into()))) else { continue };
            let base = http::address(address.trim()).ok_or_else(|| {
                Error::new(format!("{setting} is not an HTTP address")).hint("Write it like https://HOST/v1.")
            })?;
            if http::is_loopback(&base) && base.port_or_known_default() == Some(own_port) {
                return Err(Error::new(format!("{setting} names the proxy itself"))
                    .hint("Name the real server with --upstream."));
            }
            all.push(Upstream {
                prices: Endpoint::prices_at(&base),
                base,
                api,
                client: Default::default(),
                script: None,
            });
        }
        Ok(Self { all, is_named: given.is_some() })
    }

    /// Fails for a request that may be meant for another provider than these.
    pub fn of(&self, head: &Parts) -> Result<&Upstream> {
        let api =
            Some(placement::api_of(head)).filter(|api| *api != Api::Unknown || !self.is_named).unwrap_or(Api::OpenAi);
        let Some(upstream) = self.all.iter().find(|upstream| upstream.api == api) else {
            let route = text::excerpt(head.uri.path(), 80);
            return Err(Error::new(format!(
                "Baton cannot tell which provider {route} is for, and has sent it nowhere"
            ))
            .hint("Name its server with --upstream, or point that client past the proxy."));
        };
        let host = upstream.base.host_str().unwrap_or_default();
        let Some(owner) = placement::foreign_key(head, host) else { return Ok(upstream) };
        Err(Error::new(format!("the request has a key of {owner}, so Baton has not sent it to {host}"))
            .hint("Name its server with --upstream."))
    }

    /// Scheme, host and port: the parts that cannot hold a secret. Google's goes without saying, to keep a header short.
    pub fn origins(&self) -> Vec<String> {
        let mut origins = Vec::new();
        for origin in
            self.all.iter().filter(|it| it.api != Api::Gemini || it.provider() != "gemini").map(|it| {
                it.script.map_or_else(|| it.base.origin().ascii_serialization(), |_| "scripted replies".into())
            })
        {
            origins.extend((!origins.contains(&origin)).then_some(origin));
        }
        origins
    }
}

pub fn end_to_end(headers: &HeaderMap) -> HeaderMap {
    let mut kept = headers.clone();
    HOP_BY_HOP.iter().for_each(|name| drop(kept.remove(name)));
    ["keep-alive", AGENT_HEADER, CONVERSATION_HEADER].iter().for_each(|name| drop(kept.remove(*name)));
    kept
}

impl Upstream {
    pub fn provider(&self) -> String {
        provider::name_of(&self.base)
    }

    pub fn server(&self) -> String {
        http::server_of(&self.base)
    }

    /// The address that the client would have made of this base. OpenAI's bases end in their version, and the others'
    /// do not, though the Vercel AI SDK takes Anthropic's to.
    fn url(&self, head: &Parts) -> Url {
        let (base, path) = (self.base.path().trim_end_matches('/'), head.uri.path());
        let root = base.trim_end_matches("/v1");
        let path = match (self.api, path.strip_prefix("/v1/")) {
            (Api::OpenAi, Some(rest)) if !base.is_empty() => format!("{base}/{rest}"),
            (Api::Anthropic, None) => format!("{root}/v1{path}"),
            (Api::Gemini | Api::Azure, _) => {
                format!("{}{path}", root.trim_end_matches("/openai").trim_end_matches("/v1beta"))
            }
            _ => format!("{root}{path}"),
        };
        http::below(&self.base, &path, head.uri.query())
    }

    pub async fn send(
        &self,
        head: &Parts,
        headers: HeaderMap,
        body: Option<reqwest::Body>,
    ) -> Result<reqwest::Response> {
        if let Some(script) = self.script {
            let request = body.as_ref().and_then(reqwest::Body::as_bytes).unwrap_or_default();
            return Ok(axum::http::Response::new(script(request)).into());
        }
        let client = self.client.get_or_init(|| http::client_for(&self.base)).as_ref().map_err(Error::clone)?;
        let mut request = client.request(head.method.clone(), self.url(head)).headers(headers);
        if let Some(body) = body {
            request = request.body(body);
        }
        request.send().await.map_err(|error| {
            let (origin, cause) = (self.base.origin().ascii_serialization(), http::root_cause(&error.without_url()));
            Error::new(format!("cannot reach the server at {origin}: {cause}"))
        })
    }

    /// Adds those of the request's headers and of its address. Servers quote them in their errors.
    pub fn with_secrets_of(&self, head: &Parts, mut secrets: Secrets) -> Secrets {
        for (name, value) in &head.headers {
            secrets.add_setting(name.as_str(), value.to_str().unwrap_or_default());
        }
        secrets.add_server(&self.url(head));
        secrets
    }
}
