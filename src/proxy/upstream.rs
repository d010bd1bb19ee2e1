//! The servers that an app would have called, and how a request is passed on to one.

use axum::http::request::Parts;
use reqwest::header::{self, HeaderMap, HeaderName};
use reqwest::{Client, Url};

use super::placement::{self, Api};
use crate::base::secrets::Secrets;
use crate::base::{Error, Result, http, text};
use crate::provider;

/// The variables that name each, in the order in which clients prefer them, and where clients go with none set.
pub const OPENAI: ([&str; 2], &str) = (["OPENAI_API_BASE", "OPENAI_BASE_URL"], "https://api.openai.com/v1");
pub const ANTHROPIC: ([&str; 2], &str) = (["ANTHROPIC_API_URL", "ANTHROPIC_BASE_URL"], "https://api.anthropic.com");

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
    openai: Upstream,
    anthropic: Upstream,
    /// Whether the user has named one server for everything.
    is_named: bool,
}

pub struct Upstream {
    base: Url,
    is_anthropic: bool,
    /// Made when first needed, since loading certificates takes time.
    client: std::sync::OnceLock<Result<Client>>,
}

impl Upstreams {
    pub fn new(given: Option<&str>, own_port: u16) -> Result<Self> {
        let upstream = |(variables, default): ([&'static str; 2], &str), is_anthropic| {
            let set = |name| Some((name, std::env::var(name).ok().filter(|it| !it.trim().is_empty())?));
            let named = given.map(|url| ("--upstream", url.to_owned())).or_else(|| variables.into_iter().find_map(set));
            let (setting, address) = named.unwrap_or_else(|| ("", default.into()));
            let base = http::address(address.trim()).ok_or_else(|| {
                Error::new(format!("{setting} is not an HTTP address")).hint("Write it like https://HOST/v1.")
            })?;
            if http::is_loopback(&base) && base.port_or_known_default() == Some(own_port) {
                return Err(Error::new(format!("{setting} names the proxy itself"))
                    .hint("Name the real server with --upstream."));
            }
            Ok(Upstream { base, is_anthropic, client: Default::default() })
        };
        Ok(Self { openai: upstream(OPENAI, false)?, anthropic: upstream(ANTHROPIC, true)?, is_named: given.is_some() })
    }

    /// Fails for a request that may be meant for another provider than either.
    pub fn of(&self, head: &Parts) -> Result<&Upstream> {
        let route = text::excerpt(head.uri.path(), 80);
        let is_at_google = self.openai.base.host_str().is_some_and(|host| host.ends_with(".googleapis.com"));
        let upstream = match placement::api_of(head) {
            Api::OpenAi => &self.openai,
            Api::Anthropic => &self.anthropic,
            Api::Unknown if self.is_named => &self.openai,
            Api::Gemini if self.is_named && is_at_google => &self.openai,
            Api::Gemini => {
                let cause = format!("{route} is a route of Gemini's own API, so Baton has sent it nowhere");
                let hint = "Use Gemini's OpenAI-compatible address, or point that client past the proxy.";
                return Err(Error::new(cause).hint(hint));
            }
            Api::Unknown => {
                return Err(Error::new(format!(
                    "Baton cannot tell which provider {route} is for, and has sent it nowhere"
                ))
                .hint("Name its server with --upstream, or point that client past the proxy."));
            }
        };
        let host = upstream.base.host_str().unwrap_or_default();
        let Some(owner) = placement::foreign_key(head, host) else { return Ok(upstream) };
        Err(Error::new(format!("the request has a key of {owner}, so Baton has not sent it to {host}"))
            .hint("Name its server with --upstream."))
    }

    /// Scheme, host and port: the parts that cannot hold a secret.
    pub fn origins(&self) -> Vec<String> {
        let mut origins = Vec::from([&self.openai, &self.anthropic].map(|it| it.base.origin().ascii_serialization()));
        origins.dedup();
        origins
    }
}

pub fn end_to_end(headers: &HeaderMap) -> HeaderMap {
    let mut kept = headers.clone();
    HOP_BY_HOP.iter().for_each(|name| drop(kept.remove(name)));
    kept.remove("keep-alive");
    kept
}

impl Upstream {
    /// Its name where it is a provider that Baton knows, and else its host.
    pub fn provider(&self) -> String {
        let host = self.base.host_str().unwrap_or_default();
        provider::at_host(host).unwrap_or(host).to_owned()
    }

    /// The address that the client would have made of this base. OpenAI's bases end in their version, and
    /// Anthropic's do not.
    fn url(&self, head: &Parts) -> Url {
        let (mut url, base, path) = (self.base.clone(), self.base.path().trim_end_matches('/'), head.uri.path());
        url.set_path(&match path.strip_prefix("/v1/") {
            Some(rest) if !base.is_empty() && !self.is_anthropic => format!("{base}/{rest}"),
            _ => format!("{}{path}", base.trim_end_matches("/v1")),
        });
        let query: Vec<&str> = self.base.query().into_iter().chain(head.uri.query()).collect();
        url.set_query(Some(query.join("&")).filter(|query| !query.is_empty()).as_deref());
        url
    }

    pub async fn send(
        &self,
        head: &Parts,
        headers: HeaderMap,
        body: Option<reqwest::Body>,
    ) -> Result<reqwest::Response> {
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
