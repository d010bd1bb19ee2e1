//! Names why a call failed, what a person should try, and whether Baton should try again itself.

use std::time::Duration;

use reqwest::header::HeaderMap;
use serde_json::Value;

use super::Endpoint;
use super::wire::Ending;
use crate::base::{Error, http, text};

pub const ENDED_EARLY: &str = "the stream ended early";
const TRY_AGAIN: &str = "Try again, or give the agent a `fallback` model.";

#[derive(Debug)]
pub struct Failure {
    pub error: Error,
    pub remedy: Remedy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Remedy {
    /// The same request would fail again.
    None,
    /// It may pass, after the time that the server named if it did.
    Wait(Option<Duration>),
    /// It may work with this part of the request changed.
    Adapt(Feature),
}

/// A part of a request that some servers refuse.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    StructuredOutput,
    UsageOption,
    CapName,
    EncryptedReasoning,
}

impl Feature {
    /// The words by which a server's complaint names it.
    fn words(self) -> &'static [&'static str] {
        match self {
            Self::StructuredOutput => &[
                "response_format",
                "response format",
                "json_schema",
                "json_object",
                "json mode",
                "output_config",
                "output_format",
                "text.format",
                "structured output",
                "structured_output",
                "schema",
                "grammar",
            ],
            Self::UsageOption => &["stream_options", "include_usage"],
            Self::CapName => &["max_completion_tokens"],
            Self::EncryptedReasoning => &["encrypted content", "encrypted_content", "\"param\":\"include\""],
        }
    }
}

impl Failure {
    pub fn lasting(cause: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { error: Error::new(cause).hint(hint), remedy: Remedy::None }
    }

    pub fn passing(cause: impl Into<String>) -> Self {
        Self { error: Error::new(cause).hint(TRY_AGAIN), remedy: Remedy::Wait(None) }
    }

    /// `None` where the reply is complete.
    pub fn of_ending(ending: &Ending, refusal: &str) -> Option<Self> {
        let reword = "Reword the prompt, or try another model.";
        Some(match ending {
            _ if !refusal.trim().is_empty() => Self::lasting(format!("the model refused: {refusal}"), reword),
            Ending::Complete | Ending::ToolCalls => return None,
            Ending::Refused => Self::lasting("the model refused", reword),
            Ending::TokenLimit => Self::lasting(
                "the output token limit was reached, so the reply is cut off",
                "Raise the agent's `max_tokens`, or ask for less.",
            ),
            Ending::ContextFull => {
                Self::lasting("the context size was exceeded, so the reply is cut off", "Shorten the prompt.")
            }
            Ending::Filtered => Self::lasting("the provider's content filter stopped the reply", reword),
            Ending::SchemaFailed => {
                Self::lasting("the provider's schema enforcement failed", "Try again, or simplify the schema.")
            }
            Ending::ServerError => Self::passing("the server reported an error mid-stream"),
            Ending::Other(reason) => {
                Self::lasting(format!("the model stopped before its answer was complete: {reason}"), TRY_AGAIN)
            }
        })
    }

    pub fn of_transport(error: &reqwest::Error, endpoint: &Endpoint) -> Self {
        // reqwest's own message has the whole URL, which may hold a secret.
        let cause = std::error::Error::source(error).map(http::root_cause).unwrap_or_default();
        if !error.is_connect() {
            return Self::passing(format!("{ENDED_EARLY}: {cause}"));
        }
        let start = if endpoint.provider == "ollama" { "Start it with `ollama serve`" } else { "Check that it is up" };
        let failure = Self::lasting(
            format!("cannot reach the server at {}: {cause}", endpoint.origin()),
            format!("{start}, or correct {}.", endpoint.url_setting),
        );
        // Nothing comes and goes between two programs on one machine, and a bad certificate does not pass.
        if http::is_loopback(&endpoint.base) || cause.contains("certificate") {
            failure
        } else {
            Self { remedy: Remedy::Wait(None), ..failure }
        }
    }
}

/// Where servers put an error, also under HTTP 200.
pub fn error_in(document: &Value) -> Option<&Value> {
    let nested = [document, &document[0], &document["x_groq"], &document["choices"][0], &document["response"]]
        .map(|place| &place["error"]);
    let said = |error: &&Value| {
        error.as_object().is_some_and(|fields| !fields.is_empty())
            || error.as_str().is_some_and(|text| !text.is_empty())
    };
    nested.into_iter().find(said).or((document["type"] == "error" || document["object"] == "error").then_some(document))
}

/// What is known of a response before its body.
pub struct Head<'a> {
    pub status: u16,
    pub headers: HeaderMap,
    pub endpoint: &'a Endpoint,
    /// The features of the request that could be changed.
    pub adaptable: &'a [Feature],
}

impl Head<'_> {
    pub fn succeeded(&self) -> bool {
        (200..300).contains(&self.status)
    }

    pub fn failure(&self, body: &Value) -> Failure {
        let error = error_in(body).unwrap_or(body);
        // Everything that the server said, since each puts the telling word in another field.
        let facts = error.to_string().to_lowercase();
        let mentions = |words: &[&str]| words.iter().any(|word| facts.contains(word));
        let inner =
            error["code"].as_u64().and_then(|code| u16::try_from(code).ok()).filter(|code| (400..600).contains(code));
        let status = inner.filter(|_| self.succeeded()).unwrap_or(self.status);
        let (endpoint, again) = (self.endpoint, Remedy::Wait(self.retry_after()));
        let key = endpoint.key_env.as_deref().unwrap_or("`key_env` in config.toml");
        let refused = self.adaptable.iter().find(|feature| mentions(feature.words()));

        let (cause, hint, remedy): (String, String, _) = match (status, refused) {
            _ if status == 402
                || mentions(&[
                    "insufficient_quota",
                    "credit_balance",
                    "credit balance",
                    "spend_limit",
                    "usage_limit",
                    "usage limit",
                ]) =>
            {
                (
                    "the quota or spend limit is exhausted".into(),
                    "Add credit or raise the limit with the provider.".into(),
                    Remedy::None,
                )
            }
            _ if status == 401
                || mentions(&["authentication_error", "invalid_api_key"])
                || status == 400 && mentions(&["api key"]) =>
            {
                ("invalid API key".into(), format!("Check {key}."), Remedy::None)
            }
            (403, _) => ("access is denied".into(), format!("Check that {key} may use this model."), Remedy::None),
            (300..=399, _) => (
                "a redirect".into(),
                format!("Baton follows no redirect. Put the final address in {}.", endpoint.url_setting),
                Remedy::None,
            ),
            _ if status != 429
                && mentions(&[
                    "context size",
                    "context_size",
                    "context length",
                    "context_length",
                    "context window",
                    "prompt is too long",
                ]) =>
            {
                (
                    "the context size is exceeded".into(),
                    "Shorten the prompt, or use a model with a larger context.".into(),
                    Remedy::None,
                )
            }
            (200..=299 | 400 | 404 | 415 | 422 | 500 | 501, Some(feature)) => {
                ("the request was refused".into(), TRY_AGAIN.into(), Remedy::Adapt(*feature))
            }
            (400 | 422, _) if mentions(&["does not support tools", "tool use is not supported", "--jinja"]) => (
                "this model cannot call tools".into(),
                "Choose one that can, or take `tools` and `receipt` from the agent.".into(),
                Remedy::None,
            ),
            (400 | 422, _) if mentions(&["temperature"]) => (
                "this temperature is not supported".into(),
                "Remove `temperature` from the agent.".into(),
                Remedy::None,
            ),
            _ if status == 404 || mentions(&["not_found"]) => {
                let or = if endpoint.provider == "ollama" {
                    format!("run `ollama pull {}`", endpoint.model)
                } else {
                    format!("correct {}", endpoint.url_setting)
                };
                let what = if mentions(&["model"]) { "model not found" } else { "not found" };
                (what.into(), format!("Check the model's name, or {or}."), Remedy::None)
            }
            _ if status == 429 || mentions(&["rate_limit"]) => ("rate limited".into(), TRY_AGAIN.into(), again),
            _ if status == 529 || mentions(&["overloaded"]) => {
                ("the server is overloaded".into(), TRY_AGAIN.into(), again)
            }
            (200..=299, _) if !mentions(&["invalid_"]) => {
                ("the server reported an error mid-stream".into(), TRY_AGAIN.into(), again)
            }
            (408 | 409 | 500.., _) => (reason(status), TRY_AGAIN.into(), again),
            _ => (
                "the request was refused".into(),
                "Look at it with i in the workbench, or with `baton show --request`.".into(),
                Remedy::None,
            ),
        };
        let code = if self.succeeded() { String::new() } else { format!(" (HTTP {})", self.status) };
        Failure { error: Error::new(format!("{cause}{code}{}", said(error))).hint(hint), remedy }
    }

    pub fn forbids_retry(&self) -> bool {
        self.header("x-should-retry") == Some("false")
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok().map(str::trim)
    }

    fn retry_after(&self) -> Option<Duration> {
        let seconds =
            |name: &str, unit: f64| Duration::try_from_secs_f64(self.header(name)?.parse::<f64>().ok()? * unit).ok();
        let date = || {
            let then = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(self.header("retry-after")?).ok()?;
            Some(then.duration_since(jiff::Timestamp::now()).try_into().unwrap_or_default())
        };
        seconds("retry-after-ms", 0.001).or_else(|| seconds("retry-after", 1.0)).or_else(date)
    }
}

fn reason(status: u16) -> String {
    reqwest::StatusCode::from_u16(status)
        .ok()
        .and_then(|code| code.canonical_reason())
        .unwrap_or("server error")
        .to_lowercase()
}

/// The server's own words, unless they are a web page.
pub fn said(error: &Value) -> String {
    let worded = [&error["message"], &error["detail"], error].into_iter().find_map(Value::as_str).map(String::from);
    let words = worded.or_else(|| (!error.is_null()).then(|| error.to_string()));
    let words = words.filter(|words| !words.trim().is_empty() && !words.trim_start().starts_with('<'));
    words.map(|words| format!(": {}", text::excerpt(&words, 4000))).unwrap_or_default()
}
