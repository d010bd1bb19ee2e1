//! Names why a call failed, and what to try next.

use serde_json::Value;

use super::Endpoint;
use crate::base::Error;

pub const ENDED_EARLY: &str = "the stream ended early";
pub const TRY_AGAIN: &str = "Try again.";

pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().map(ToString::to_string).unwrap_or_default()
}

pub fn of_transport(error: &reqwest::Error, endpoint: &Endpoint) -> Error {
    let (origin, variable) = (endpoint.origin(), endpoint.url_variable);
    // reqwest's own message has the whole URL, which may hold a secret.
    let cause = std::error::Error::source(error).map(root_cause).unwrap_or_default();
    if error.is_connect() {
        let start = if endpoint.provider == "ollama" { "Start it with `ollama serve`" } else { "Check that it is up" };
        Error::new(format!("cannot reach the server at {origin}: {cause}"))
            .hint(format!("{start}, or correct {variable}."))
    } else if error.is_timeout() {
        Error::new(format!("the server at {origin} timed out")).hint(TRY_AGAIN)
    } else if error.is_builder() {
        Error::new("the API key holds a character that HTTP does not allow").hint("Set it again.")
    } else {
        Error::new(format!("{ENDED_EARLY}: {cause}")).hint(TRY_AGAIN)
    }
}

/// Where a server puts an error, also under HTTP 200.
fn error_in(document: &Value) -> Option<&Value> {
    let places =
        [&document["error"], &document[0]["error"], &document["x_groq"]["error"], &document["choices"][0]["error"]];
    places.into_iter().find(|error| error.is_object() || error.as_str().is_some_and(|text| !text.is_empty()))
}

pub fn is_reported_in(document: &Value) -> bool {
    error_in(document).is_some()
}

pub fn of_response(status: u16, body: &Value, endpoint: &Endpoint) -> Error {
    let error = error_in(body).unwrap_or(body);
    let said = [&error["message"], &error["detail"], error].into_iter().find_map(Value::as_str);
    let said = said
        .filter(|text| !text.trim_start().starts_with('<'))
        .map(|text| format!(": {}", text.trim()))
        .unwrap_or_default();
    let name = reqwest::StatusCode::from_u16(status).ok().and_then(|code| code.canonical_reason()).unwrap_or_default();
    let cause = match status {
        200..300 => format!("the server reported an error{said}"),
        _ => format!("the server answered {status} {name}{said}"),
    };
    let hint = match status {
        300..=399 => format!("Baton follows no redirect. Put the final address in {}.", endpoint.url_variable),
        401 | 403 => "Check the API key.".into(),
        404 if endpoint.provider == "ollama" => {
            format!("Check the model's name, or run `ollama pull {}`.", endpoint.model)
        }
        404 => format!("Check the model's name and {}.", endpoint.url_variable),
        _ => TRY_AGAIN.into(),
    };
    Error::new(cause).hint(hint)
}
