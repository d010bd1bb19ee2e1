//! Turns `provider/name` into a server and its headers. They come from the user's config and environment,
//! and never from a pipeline, session or fixture.

use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;

use super::models::Family;
use super::presets;
use super::prices::PriceList;
use crate::base::secrets::{Secrets, is_secret_name};
use crate::base::{Error, Money, Result, http, text, variable};
use crate::config::{Config, Gateway, split_model};
use crate::protocol::{self, Answer, Chat, Dialect, Protocol};

#[derive(Clone)]
pub struct Endpoint {
    /// `provider/name`
    pub name: String,
    pub provider: String,
    pub model: String,
    pub(super) family: Family,
    pub protocol: &'static dyn Protocol,
    /// Whether the user has chosen it, so that no other is tried.
    pub(super) is_protocol_set: bool,
    /// More fields for each request, or `null`.
    pub(super) extra: Value,
    pub(super) dialect: Dialect,
    /// Where the address was set, for messages.
    pub(super) url_setting: String,
    pub(super) key_env: Option<String>,
    pub(super) headers: Vec<Header>,
    pub(super) base: Url,
    prices: PriceList,
}

#[derive(Clone)]
pub(super) struct Header {
    pub name: String,
    pub text: String,
    /// The variable whose value follows the text.
    pub variable: Option<String>,
}

impl Header {
    /// Reads `text` or `text${VARIABLE}`.
    fn new(name: &str, value: &str) -> Self {
        let (text, variable) = match value.strip_suffix('}').and_then(|rest| rest.rsplit_once("${")) {
            Some((text, variable)) if variable.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') => {
                (text, Some(variable.to_owned()))
            }
            _ => (value, None),
        };
        Self { name: name.to_ascii_lowercase(), text: text.to_owned(), variable }
    }

    /// Whether a key seems to be written into the config itself.
    pub fn is_literal_secret(&self) -> bool {
        let mut inside = Secrets::default();
        inside.add_setting(&self.name, &self.text);
        self.variable.is_none() && (is_secret_name(&self.name) || inside.values().next().is_some())
    }
}

impl Endpoint {
    /// An endpoint that can be called: its key is set.
    pub fn resolve(name: &str) -> Result<Self> {
        let endpoint = Self::locate(name)?;
        endpoint.require_key().map(|()| endpoint)
    }

    /// The built-in ones, and then the user's own.
    pub fn providers() -> Result<impl Iterator<Item = &'static str> + Clone> {
        let built_in = presets::ALL.iter().map(|preset| preset.name);
        let own = Config::get()?.providers.keys().map(String::as_str);
        Ok(built_in.chain(own.filter(|name| presets::ALL.iter().all(|preset| preset.name != *name))))
    }

    /// The providers that the user's config and environment put at this server.
    fn providers_at(address: &Url) -> Vec<&'static str> {
        let is_there =
            |name: &&str| Self::locate(&format!("{name}/-")).is_ok_and(|it| http::is_same_server(&it.base, address));
        Self::providers().into_iter().flatten().filter(is_there).collect()
    }

    /// For a call of an app, which names no provider.
    pub fn prices_at(address: &Url) -> PriceList {
        let (host, mut providers) = (address.host_str().unwrap_or_default(), Self::providers_at(address));
        // The user may have given prices under the names of the protocols' own providers.
        providers.extend(["openai", "anthropic", "gemini"].into_iter().filter(|_| presets::at_host(host).is_none()));
        PriceList::new(providers, host)
    }

    /// The user's provider at a server that a file names, if there is one. It is asked in `protocol`, where that is known.
    pub fn at_server(server: &str, model: &str, protocol: Option<&'static dyn Protocol>) -> Option<Self> {
        let address = http::address(&format!("https://{server}"))?;
        let all = Self::providers_at(&address).into_iter().filter_map(|it| Self::locate(&format!("{it}/{model}")).ok());
        let speaks_another = |it: &Self| protocol.is_some_and(|protocol| protocol.name() != it.protocol.name());
        let mut endpoint = all.min_by_key(|it| (it.header_map().is_err(), speaks_another(it)))?;
        endpoint.prices = Self::prices_at(&address);
        if let Some(protocol) = protocol.filter(|_| speaks_another(&endpoint)) {
            let (config, unchanged) = (Config::get().ok()?, Gateway::default());
            let own = config.providers.get(&endpoint.provider).unwrap_or(&unchanged);
            endpoint.headers = headers(&endpoint.provider, protocol, endpoint.key_env.as_deref(), own);
            // A gateway's base ends in the version of OpenAI's API. Google's has its own, and Anthropic's has none.
            let path = endpoint.base.path().trim_end_matches('/').to_owned();
            let bare = path.strip_suffix("/v1").unwrap_or(&path);
            endpoint.base.set_path(&match (endpoint.protocol.name(), protocol.name()) {
                (_, "gemini") => bare.to_owned(),
                ("messages", _) => format!("{bare}/v1"),
                _ => path,
            });
            (endpoint.protocol, endpoint.is_protocol_set) = (protocol, true);
        }
        Some(endpoint)
    }

    /// See [`http::server_of`].
    pub fn server(&self) -> String {
        http::server_of(&self.base)
    }

    pub fn is_at(&self, server: &str) -> bool {
        http::address(&format!("https://{server}")).is_some_and(|address| http::is_same_server(&self.base, &address))
    }

    pub fn require_key(&self) -> Result<()> {
        self.header_map().map(drop)
    }

    /// The provider and the model, if the provider is one that this user has.
    pub fn split(name: &str) -> Result<(&str, &str)> {
        let (provider, model) = split_model(name)?;
        let known = Self::providers()?;
        if known.clone().all(|known| known != provider) {
            return Err(Error::new(format!("unknown provider `{provider}`")).hint(text::suggest(provider, known)));
        }
        Ok((provider, model))
    }

    pub fn locate(name: &str) -> Result<Self> {
        let ((provider, model), config, unchanged) = (Self::split(name)?, Config::get()?, Gateway::default());
        let preset = presets::ALL.iter().find(|preset| preset.name == provider);
        let own = config.providers.get(provider).unwrap_or(&unchanged);

        let from_env = preset.and_then(|preset| variable(preset.url_env));
        let url_setting = match preset {
            Some(preset) if from_env.is_some() || own.base_url.is_none() => preset.url_env.to_owned(),
            _ => format!("`base_url` under [providers.{provider}] in config.toml"),
        };
        let address = from_env
            .or_else(|| own.base_url.clone())
            .unwrap_or_else(|| preset.map_or("", |preset| preset.default_url).into());
        let base = http::address(&preset.map_or(address.clone(), |preset| preset.base_url(&address)));
        let base = base.ok_or_else(|| {
            let fault = if address.is_empty() { "is not set" } else { "is not an HTTP address" };
            Error::new(format!("{name} needs a server, and {url_setting} {fault}"))
                .hint("Write it like https://HOST/v1.")
        })?;

        let protocol = own.protocol.or(preset.map(|preset| preset.protocol)).unwrap_or(&Chat);
        let key_env = own.key_env.clone().or_else(|| preset?.key_env.map(String::from));
        Ok(Self {
            name: name.to_owned(),
            provider: provider.to_owned(),
            model: model.to_owned(),
            family: Family::of(model),
            protocol,
            is_protocol_set: own.protocol.is_some(),
            extra: own.extra.clone(),
            dialect: own.structured_output.or(preset.map(|preset| preset.dialect)).unwrap_or(protocol.usual_dialect()),
            url_setting,
            headers: headers(provider, protocol, key_env.as_deref(), own),
            key_env,
            prices: PriceList::new(
                [provider].into_iter().chain(preset.map(|preset| preset.billed_as)),
                base.host_str().unwrap_or_default(),
            ),
            base,
        })
    }

    pub(super) fn header_map(&self) -> Result<HeaderMap> {
        let mut map = HeaderMap::new();
        for Header { name, text, variable: source } in &self.headers {
            let unset = |source: &String| {
                Error::new(format!("{} needs a key, and {source} is not set", self.name))
                    .hint("Set it. For a server that checks no key, any value will do.")
            };
            let secret = source.as_ref().map(|source| variable(source).ok_or_else(|| unset(source))).transpose()?;
            let value = HeaderValue::from_str(&format!("{text}{}", secret.unwrap_or_default()))
                .ok()
                .filter(|value| value.to_str().is_ok());
            let (name, mut value) = HeaderName::from_bytes(name.as_bytes()).ok().zip(value).ok_or_else(|| {
                let place = source.clone().unwrap_or_else(|| format!("the header `{name}` of {}", self.provider));
                Error::new(format!("{place} holds a character that HTTP does not allow"))
                    .hint("Set it again, in plain ASCII.")
            })?;
            value.set_sensitive(source.is_some());
            map.insert(name, value);
        }
        Ok(map)
    }

    /// Those that its headers take their secrets from.
    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.headers.iter().filter_map(|header| header.variable.as_deref())
    }

    pub fn has_price(&self) -> bool {
        self.prices.has(&self.model)
    }

    pub fn cost(&self, answer: &Answer) -> Option<Money> {
        self.prices.cost(&self.model, answer)
    }

    pub(super) fn url(&self, protocol: &dyn Protocol, is_streamed: bool) -> Url {
        let path = protocol.path(self.base.path().trim_end_matches('/'), &self.model, is_streamed);
        let (path, query) = path.split_once('?').map_or((path.as_str(), None), |(path, query)| (path, Some(query)));
        http::below(&self.base, path, query)
    }

    /// Scheme, host and port: the part of the address that cannot hold a secret.
    pub fn origin(&self) -> String {
        self.base.origin().ascii_serialization()
    }

    /// OpenAI's own servers have retired `max_tokens`, while some others silently ignore its successor.
    pub(super) fn is_openai_itself(&self) -> bool {
        self.provider == "azure" || self.base.host_str().is_some_and(|host| host.ends_with("api.openai.com"))
    }

    pub(super) fn speaks_for_claude(&self) -> bool {
        self.protocol.name() == "messages" || matches!(self.family, Family::Claude(..))
    }

    pub(super) fn speaks_for_gemini(&self) -> bool {
        self.protocol.name() == "gemini" || matches!(self.family, Family::Gemini(..))
    }

    /// Some servers quote the key or the path in their error.
    pub(super) fn redact(&self, text: &str) -> String {
        let mut secrets = protocol::remove_credentials(&mut self.extra.clone());
        for header in &self.headers {
            match &header.variable {
                Some(source) => secrets.add_key(&variable(source).unwrap_or_default()),
                None => secrets.add_setting(&header.name, &header.text),
            }
        }
        secrets.add_server(&self.base);
        secrets.redact(text)
    }
}

fn headers(provider: &str, protocol: &dyn Protocol, key_env: Option<&str>, own: &Gateway) -> Vec<Header> {
    let mut headers = vec![Header::new("content-type", "application/json")];
    let (name, text) = match protocol.key_header() {
        ("authorization", _) if provider == "azure" => ("api-key", ""),
        usual => usual,
    };
    headers.extend(key_env.map(|variable| Header { variable: Some(variable.to_owned()), ..Header::new(name, text) }));
    headers.extend(protocol.fixed_headers().iter().map(|(name, value)| Header::new(name, value)));
    for header in own.headers.iter().map(|(name, value)| Header::new(name, value)) {
        headers.retain(|earlier| earlier.name != header.name);
        headers.push(header);
    }
    headers
}
