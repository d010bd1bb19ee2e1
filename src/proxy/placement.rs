//! Which provider a request is meant for, by its route and its key.

use axum::http::request::Parts;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Api {
    OpenAi,
    Anthropic,
    Gemini,
    Azure,
    Unknown,
}

/// OpenAI's clients use these without `/v1` where their base address has none.
const OPENAI_ROUTES: [&str; 6] = ["chat", "responses", "completions", "embeddings", "models", "moderations"];
/// How a provider's keys begin, its name, and the host of its own that the proxy may call by default.
const KEYS: [(&str, &str, &str); 7] = [
    ("sk-proj-", "OpenAI", "api.openai.com"),
    ("sk-ant-", "Anthropic", "api.anthropic.com"),
    ("AIza", "Google", "generativelanguage.googleapis.com"),
    ("sk-or-", "OpenRouter", ""),
    ("gsk_", "Groq", ""),
    ("xai-", "xAI", ""),
    ("hf_", "Hugging Face", ""),
];

pub fn api_of(head: &Parts) -> Api {
    let path = head.uri.path();
    let route = path.strip_prefix("/v1/").unwrap_or(path.trim_start_matches('/'));
    let resource = route.split('/').next().unwrap_or_default();
    // Google's routes end in a method, as in `models/NAME:generateContent`. A model's name may have a colon too.
    let method = route.replace("%3A", ":").rsplit_once(':').map(|(_, method)| method.to_owned()).unwrap_or_default();
    let has_google_key = head.headers.contains_key("x-goog-api-key")
        || head.uri.query().is_some_and(|query| query.split('&').any(|pair| pair.starts_with("key=")));
    let is_googles =
        ["Content", "Contents", "Tokens", "predict", "Predict"].iter().any(|ending| method.ends_with(ending))
            || path.split('/').any(|part| part.starts_with("v1beta") || part.starts_with("v1alpha"))
            || has_google_key && !["chat", "responses", "messages"].contains(&resource);
    if is_googles {
        Api::Gemini
    } else if resource == "openai" {
        Api::Azure
    } else if head.headers.contains_key("anthropic-version") || resource == "messages" {
        Api::Anthropic
    } else if path.starts_with("/v1/") || OPENAI_ROUTES.contains(&resource) {
        Api::OpenAi
    } else {
        Api::Unknown
    }
}

/// Whose key the request has, if `host` is another provider's own. A gateway may take anybody's.
pub fn foreign_key(head: &Parts, host: &str) -> Option<&'static str> {
    KEYS.iter().find(|(.., own_host)| *own_host == host)?;
    let values = ["authorization", "x-api-key", "x-goog-api-key"].map(|name| head.headers.get(name)?.to_str().ok());
    let mut keys = values.into_iter().flatten().filter_map(|value| value.rsplit(' ').next());
    let (_, owner, _) =
        keys.find_map(|key| KEYS.iter().find(|(opening, _, own_host)| key.starts_with(opening) && *own_host != host))?;
    Some(owner)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn head(path: &str, header: (&str, &str)) -> Parts {
        axum::http::Request::builder().uri(path).header(header.0, header.1).body(()).unwrap().into_parts().0
    }

    #[test]
    fn a_route_is_placed_by_its_path_and_its_headers() {
        let plain = ("accept", "*/*");
        for (path, header, api) in [
            ("/v1/embeddings", plain, Api::OpenAi),
            ("/chat/completions", plain, Api::OpenAi),
            ("/v1/models/llama3.2:latest", plain, Api::OpenAi),
            ("/messages", plain, Api::Anthropic),
            ("/v1/models", ("anthropic-version", "1"), Api::Anthropic),
            ("/v1/models/gemini:streamGenerateContent?alt=sse", plain, Api::Gemini),
            ("/v1/v1beta/files", plain, Api::Gemini),
            ("/v1/models", ("x-goog-api-key", "k"), Api::Gemini),
            ("/v1/models?key=k", plain, Api::Gemini),
            ("/openai/deployments/mine/chat/completions?api-version=1", plain, Api::Azure),
            ("/v2/chat", plain, Api::Unknown),
            ("/model/m/converse", plain, Api::Unknown),
        ] {
            assert_eq!(api_of(&head(path, header)), api, "{path}");
        }
    }

    #[test]
    fn one_providers_key_is_foreign_only_at_anothers_own_host() {
        let with_key = |key: &str, host| foreign_key(&head("/", ("authorization", &format!("Bearer {key}"))), host);
        assert_eq!(with_key("AIza123", "api.openai.com"), Some("Google"));
        assert_eq!(with_key("sk-proj-123", "api.anthropic.com"), Some("OpenAI"));
        assert_eq!((with_key("sk-proj-123", "api.openai.com"), with_key("AIza123", "gateway.test")), (None, None));
    }
}
