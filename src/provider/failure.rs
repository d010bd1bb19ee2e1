//! Names why a call failed, what a person should try, and whether Baton should try again itself.

use std::time::Duration;

use reqwest::header::HeaderMap;
use serde_json::Value;

use super::endpoint::Endpoint;
use crate::base::json::items;
use crate::base::{Error, http};
use crate::protocol::{ENDED_EARLY, Fault, Feature, Incomplete, StopReason, error_in, error_message};

const TRY_AGAIN: &str = "Try again, or give the agent a `fallback` model.";
const OUT_OF_CREDIT: &[&str] =
    &["insufficient_quota", "credit_balance", "credit balance", "spend_limit", "usage_limit", "usage limit"];
const CONTEXT_FULL: &[&str] =
    &["context size", "context_size", "context length", "context_length", "context window", "prompt is too long"];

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

impl Failure {
    pub fn lasting(cause: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { error: Error::new(cause).hint(hint), remedy: Remedy::None }
    }

    pub fn passing(cause: impl Into<String>) -> Self {
        Self { error: Error::new(cause).hint(TRY_AGAIN), remedy: Remedy::Wait(None) }
    }

    pub fn of_incomplete(why: &Incomplete) -> Self {
        use StopReason::*;
        let hint = match why {
            Incomplete::Stopped(ServerError) => return Self::passing(why.to_string()),
            Incomplete::Refusal(_) | Incomplete::Stopped(Refused | Filtered) => {
                "Reword the prompt, or try another model."
            }
            Incomplete::Empty | Incomplete::Stopped(Complete | ToolCalls) => "Try again, or try another model.",
            Incomplete::Stopped(TokenLimit) => "Raise the agent's `max_tokens`, or ask for less.",
            Incomplete::Stopped(ContextFull) => "Shorten the prompt.",
            Incomplete::Stopped(SchemaFailed | OutputRejected) => "Try again, or simplify the schema.",
            Incomplete::Stopped(Other(_)) => TRY_AGAIN,
        };
        Self::lasting(why.to_string(), hint)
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

    pub fn failure(&self, fault: &Fault) -> Failure {
        let (cause, url_setting) = (fault.to_string(), &self.endpoint.url_setting);
        match fault {
            Fault::ServerError(_, body) => self.server_error(body),
            Fault::MalformedEvent | Fault::EndedEarly => Failure::passing(cause),
            Fault::NotAnApiResponse(_) if self.adaptable.contains(&Feature::Responses) => {
                Failure { remedy: Remedy::Adapt(Feature::Responses), ..Failure::lasting(cause, TRY_AGAIN) }
            }
            Fault::NotAnApiResponse(_) => Failure::lasting(cause, format!("Check {url_setting}.")),
            Fault::TooLarge(..) | Fault::TooManyChoices => {
                Failure::lasting(cause, "The model may be looping. Set the agent's `max_tokens`.")
            }
        }
    }

    fn server_error(&self, body: &Value) -> Failure {
        let error = error_in(body).unwrap_or(body);
        // Everything that the server said, since each puts the telling word in another field.
        let facts = error.to_string().to_lowercase();
        let mentions = |words: &[&str]| words.iter().any(|word| facts.contains(word));
        let inner =
            error["code"].as_u64().and_then(|code| u16::try_from(code).ok()).filter(|code| (400..600).contains(code));
        let status = inner.filter(|_| self.succeeded()).unwrap_or(self.status);
        let (endpoint, url_setting) = (self.endpoint, &self.endpoint.url_setting);
        let key = endpoint.key_env.as_deref().unwrap_or("`key_env` in config.toml");
        // A gateway has no set words for a route that it lacks.
        let lacks_the_route =
            |it: &&Feature| **it == Feature::Responses && matches!(status, 400..=407 | 415 | 422 | 501);
        let refused = self.adaptable.iter().find(|feature| mentions(feature.words()));
        let refused = refused.or_else(|| self.adaptable.iter().find(lacks_the_route));

        let code = if self.succeeded() { String::new() } else { format!(" (HTTP {})", self.status) };
        let lasting =
            |cause: &str, hint: &str| Failure::lasting(format!("{cause}{code}{}", error_message(error)), hint);
        let wait = self.retry_after().or_else(|| retry_delay(error));
        let passing = |cause: &str| Failure { remedy: Remedy::Wait(wait), ..lasting(cause, TRY_AGAIN) };
        let adapt =
            |feature| Failure { remedy: Remedy::Adapt(feature), ..lasting("the request was refused", TRY_AGAIN) };
        let is_bad_key =
            mentions(&["authentication_error", "invalid_api_key"]) || status == 400 && mentions(&["api key"]);
        match (status, refused) {
            _ if status == 402 || mentions(OUT_OF_CREDIT) => {
                lasting("the quota or spend limit is exhausted", "Add credit or raise the limit with the provider.")
            }
            (429, _) if is_over_a_daily_quota(error) => {
                lasting("the day's quota is exhausted", "Try again tomorrow, or give the agent a `fallback` model.")
            }
            (401 | 403 | 405, Some(Feature::Responses)) => adapt(Feature::Responses),
            _ if status == 401 || is_bad_key => lasting("invalid API key", &format!("Check {key}.")),
            (403, _) => lasting("access is denied", &format!("Check that {key} may use this model.")),
            (300..=399, _) => {
                lasting("a redirect", &format!("Baton follows no redirect. Put the final address in {url_setting}."))
            }
            _ if status != 429 && mentions(CONTEXT_FULL) => {
                lasting("the context size is exceeded", "Shorten the prompt, or use a model with a larger context.")
            }
            (200..=299 | 400 | 404 | 415 | 422 | 500 | 501, Some(feature)) => adapt(*feature),
            (400 | 422, _) if mentions(&["does not support tools", "tool use is not supported", "--jinja"]) => lasting(
                "this model cannot call tools",
                "Choose one that can, or take `tools` and `receipt` from the agent.",
            ),
            (400 | 422, _) if mentions(&["temperature"]) => {
                lasting("this temperature is not supported", "Remove `temperature` from the agent.")
            }
            (400 | 422, _) if mentions(&["budget_tokens"]) => {
                lasting("there is no room to think", "Raise the agent's `max_tokens` above 2048, or remove `effort`.")
            }
            _ if status == 404 || mentions(&["not_found"]) => {
                let or = if endpoint.provider == "ollama" {
                    format!("run `ollama pull {}`", endpoint.model)
                } else {
                    format!("correct {url_setting}")
                };
                let what = if mentions(&["model"]) { "model not found" } else { "not found" };
                lasting(what, &format!("Check the model's name, or {or}."))
            }
            _ if status == 429 || mentions(&["rate_limit"]) => passing("rate limited"),
            _ if status == 529 || mentions(&["overloaded"]) => passing("the server is overloaded"),
            (200..=299, _) if !mentions(&["invalid_"]) => passing("the server reported an error mid-stream"),
            (408 | 409 | 500.., _) => passing(&reason(status)),
            _ => lasting(
                "the request was refused",
                "Look at it with i in the workbench, or with `baton show --request`.",
            ),
        }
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

/// Google's wait, such as `"33s"`, is rounded down.
fn retry_delay(error: &Value) -> Option<Duration> {
    let named = items(&error["details"]).find_map(|detail| detail["retryDelay"].as_str())?;
    Duration::try_from_secs_f64(named.strip_suffix('s')?.parse::<f64>().ok()? + 1.0).ok()
}

/// Google names a short wait for that too.
fn is_over_a_daily_quota(error: &Value) -> bool {
    let mut violations = items(&error["details"]).flat_map(|detail| items(&detail["violations"]));
    violations.any(|it| it["quotaId"].as_str().is_some_and(|id| id.contains("PerDay")))
}

fn reason(status: u16) -> String {
    reqwest::StatusCode::from_u16(status)
        .ok()
        .and_then(|code| code.canonical_reason())
        .unwrap_or("server error")
        .to_lowercase()
}
