//! Turns `provider/name` into a server and a key. Both come from the environment and never from a file of a run.

use std::net::IpAddr;

use reqwest::{RequestBuilder, Url};

use crate::base::{Error, Result, text};

const PROVIDERS: [&str; 2] = ["openai", "ollama"];

pub struct Endpoint {
    pub provider: String,
    pub model: String,
    /// The variable that says where the server is.
    pub url_variable: &'static str,
    base: Url,
    key: Option<String>,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

impl Endpoint {
    pub fn resolve(name: &str) -> Result<Self> {
        let Some((provider, model)) = name.split_once('/').filter(|(_, model)| !model.is_empty()) else {
            return Err(
                Error::new(format!("`{name}` is not a model")).hint("Write provider/name, such as ollama/llama3.2.")
            );
        };
        let (url_variable, base, key) = match provider {
            "openai" => {
                let (base, key) = (variable("OPENAI_BASE_URL"), variable("OPENAI_API_KEY"));
                if base.is_none() && key.is_none() {
                    let hint = "Set it, or set OPENAI_BASE_URL to a server that needs no key.";
                    return Err(Error::new(format!("{name} needs a key, and OPENAI_API_KEY is not set")).hint(hint));
                }
                ("OPENAI_BASE_URL", base.unwrap_or_else(|| "https://api.openai.com/v1".into()), key)
            }
            "ollama" => ("OLLAMA_HOST", ollama_base(&variable("OLLAMA_HOST").unwrap_or_default()), None),
            _ => {
                return Err(
                    Error::new(format!("unknown provider `{provider}`")).hint(text::suggest(provider, PROVIDERS))
                );
            }
        };
        let base = Url::parse(&base).ok().filter(|url| ["http", "https"].contains(&url.scheme())).ok_or_else(|| {
            Error::new(format!("{url_variable} is not an HTTP address")).hint("Write it like http://127.0.0.1:8080/v1.")
        })?;
        Ok(Self { provider: provider.to_owned(), model: model.to_owned(), url_variable, base, key })
    }

    pub(super) fn url(&self, path: &str) -> Url {
        let mut url = self.base.clone();
        url.set_path(&format!("{}/{path}", self.base.path().trim_end_matches('/')));
        url
    }

    /// Scheme, host and port: the part of the address that cannot hold a secret.
    pub(super) fn origin(&self) -> String {
        self.base.origin().ascii_serialization()
    }

    pub(super) fn is_loopback(&self) -> bool {
        let host = self.base.host_str().unwrap_or_default();
        host == "localhost"
            || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback() || ip.is_unspecified())
    }

    pub(super) fn authorize(&self, request: RequestBuilder) -> RequestBuilder {
        match &self.key {
            Some(key) => request.bearer_auth(key),
            None => request,
        }
    }

    /// Some servers quote the key in their error. A very short one is a stand-in, and would match ordinary words.
    pub(super) fn redact(&self, mut error: Error) -> Error {
        if let Some(key) = self.key.as_ref().filter(|key| key.len() >= 8) {
            error.cause = error.cause.replace(key, "[key]");
        }
        error.cause = text::excerpt(&error.cause, 600);
        error
    }
}

/// Reads `OLLAMA_HOST` as Ollama does: with no scheme it is http, and then with no port it is 11434.
fn ollama_base(host: &str) -> String {
    let host = host.trim_end_matches('/').trim_end_matches("/v1");
    if host.contains("://") {
        return format!("{host}/v1");
    }
    let name = if host.is_empty() || host.starts_with(':') { "127.0.0.1" } else { "" };
    let port = if host.rsplit(']').next().is_some_and(|rest| rest.contains(':')) { "" } else { ":11434" };
    format!("http://{name}{host}{port}/v1")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ollama_host_takes_every_form_that_ollama_does() {
        for (host, base) in [
            ("", "http://127.0.0.1:11434/v1"),
            (":9000", "http://127.0.0.1:9000/v1"),
            ("localhost", "http://localhost:11434/v1"),
            ("[::1]", "http://[::1]:11434/v1"),
            ("127.0.0.1:9000/", "http://127.0.0.1:9000/v1"),
            ("https://localhost/v1", "https://localhost/v1"),
        ] {
            assert_eq!(ollama_base(host), base);
        }
    }
}
