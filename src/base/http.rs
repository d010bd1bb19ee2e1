//! The HTTP client for a server that the user has named.

use std::net::IpAddr;
use std::time::Duration;

use reqwest::header::{ACCEPT_ENCODING, HeaderMap, HeaderValue};
use reqwest::{Client, Url};

use super::{Error, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// `None` for anything but an HTTP address.
pub fn address(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| ["http", "https"].contains(&url.scheme()))
}

/// The host, with the port unless that is the one of HTTPS. It cannot hold a secret.
pub fn server_of(url: &Url) -> String {
    let port = url.port_or_known_default().filter(|port| *port != 443).map(|port| format!(":{port}"));
    format!("{}{}", url.host_str().unwrap_or_default(), port.unwrap_or_default())
}

pub fn client_for(url: &Url) -> Result<Client> {
    let mut builder = Client::builder()
        .user_agent(concat!("baton/", env!("CARGO_PKG_VERSION")))
        // A redirect would take the request, and perhaps the key, to a host that the user did not name.
        .redirect(reqwest::redirect::Policy::none())
        // Compression may hold back the pieces of a stream. A reply that has it all the same is read.
        .default_headers(HeaderMap::from_iter([(ACCEPT_ENCODING, HeaderValue::from_static("identity"))]))
        .connect_timeout(CONNECT_TIMEOUT);
    if is_loopback(url) {
        builder = builder.no_proxy();
    }
    if url.scheme() == "http" {
        // Loading the system's certificates takes longer than a local call.
        builder = builder.tls_certs_only([]);
    }
    builder.build().map_err(|error| {
        Error::new(format!("cannot set up HTTP: {}", root_cause(&error)))
            .hint("Check the system's certificates and proxy settings.")
    })
}

pub fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    host == "localhost"
        || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback() || ip.is_unspecified())
}

pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().map(ToString::to_string).unwrap_or_default()
}

/// `base` with another path, and with `query` after its own.
pub fn below(base: &Url, path: &str, query: Option<&str>) -> Url {
    let (mut url, query) = (base.clone(), Vec::from_iter(base.query().into_iter().chain(query)).join("&"));
    url.set_path(path);
    url.set_query(Some(query.as_str()).filter(|query| !query.is_empty()));
    url
}

/// This machine has several names.
pub fn is_same_server(one: &Url, other: &Url) -> bool {
    let is_same_host = one.host() == other.host() || is_loopback(one) && is_loopback(other);
    is_same_host && one.port_or_known_default() == other.port_or_known_default()
}
