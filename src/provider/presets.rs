//! The providers that Baton knows without any config.

use crate::protocol::{Chat, Dialect, Messages, Protocol, Responses};

#[derive(Clone, Copy)]
pub struct Preset {
    pub name: &'static str,
    pub protocol: &'static dyn Protocol,
    pub dialect: Dialect,
    pub url_env: &'static str,
    pub default_url: &'static str,
    pub key_env: Option<&'static str>,
    /// The provider under whose name the prices are listed.
    pub billed_as: &'static str,
}

const fn chat(
    name: &'static str,
    dialect: Dialect,
    url_env: &'static str,
    default_url: &'static str,
    key_env: &'static str,
) -> Preset {
    Preset { name, protocol: &Chat, dialect, url_env, default_url, key_env: Some(key_env), billed_as: name }
}

const OPENAI: Preset =
    chat("openai", Dialect::OpenAi, "OPENAI_BASE_URL", "https://api.openai.com/v1", "OPENAI_API_KEY");

#[rustfmt::skip]
pub const ALL: [Preset; 9] = [
    OPENAI,
    Preset { name: "openai-responses", protocol: &Responses, ..OPENAI },
    Preset { protocol: &Messages, ..chat("anthropic", Dialect::Anthropic, "ANTHROPIC_BASE_URL", "https://api.anthropic.com", "ANTHROPIC_API_KEY") },
    Preset { key_env: None, ..chat("ollama", Dialect::Full, "OLLAMA_HOST", "127.0.0.1:11434", "") },
    chat("gemini", Dialect::Gemini, "GEMINI_BASE_URL", "https://generativelanguage.googleapis.com/v1beta/openai", "GEMINI_API_KEY"),
    chat("openrouter", Dialect::OpenAi, "OPENROUTER_BASE_URL", "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
    chat("groq", Dialect::OpenAi, "GROQ_BASE_URL", "https://api.groq.com/openai/v1", "GROQ_API_KEY"),
    chat("deepseek", Dialect::JsonOnly, "DEEPSEEK_BASE_URL", "https://api.deepseek.com", "DEEPSEEK_API_KEY"),
    chat("azure", Dialect::OpenAi, "AZURE_OPENAI_ENDPOINT", "", "AZURE_OPENAI_API_KEY"),
];

/// The provider whose own service is at `host`.
pub fn at_host(host: &str) -> Option<&'static str> {
    ALL.iter().find(|preset| preset.default_url.split('/').nth(2) == Some(host)).map(|preset| preset.name)
}

impl Preset {
    /// The base URL for an address in the form that this provider's own tools take.
    pub fn base_url(&self, address: &str) -> String {
        let address = address.trim_end_matches('/');
        let is_bare_host = address.split_once("://").is_some_and(|(_, host)| !host.contains('/'));
        match self.name {
            "ollama" => ollama_base(address.trim_end_matches("/v1")),
            "azure" | "groq" if is_bare_host => format!("{address}/openai/v1"),
            _ => address.to_owned(),
        }
    }
}

/// With no scheme the address is http, and then with no port it is 11434.
fn ollama_base(host: &str) -> String {
    if host.contains("://") {
        return format!("{host}/v1");
    }
    let name = if host.starts_with(':') { "127.0.0.1" } else { "" };
    let port = if host.rsplit(']').next().is_some_and(|rest| rest.contains(':')) { "" } else { ":11434" };
    format!("http://{name}{host}{port}/v1")
}

/// Its name where it is a provider that Baton knows, and else its host.
pub fn name_of(address: &reqwest::Url) -> String {
    let host = address.host_str().unwrap_or_default();
    at_host(host).unwrap_or(host).to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ollama_host_takes_every_form_that_ollama_does() {
        let ollama = ALL.iter().find(|preset| preset.name == "ollama").unwrap();
        for (host, base) in [
            (ollama.default_url, "http://127.0.0.1:11434/v1"),
            (":9000", "http://127.0.0.1:9000/v1"),
            ("localhost", "http://localhost:11434/v1"),
            ("[::1]", "http://[::1]:11434/v1"),
            ("127.0.0.1:9000/", "http://127.0.0.1:9000/v1"),
            ("https://localhost/v1", "https://localhost/v1"),
        ] {
            assert_eq!(ollama.base_url(host), base);
        }
    }
}
