//! What any server of Baton's for an app does: where it listens, whom it answers, and how much it reads.

use std::net::{Ipv4Addr, TcpListener};

use axum::Router;
use axum::body::{Body, Bytes, HttpBody};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::serve::ListenerExt;

use crate::base::{Error, Result, http};

const REQUEST_LIMIT: usize = 64 << 20;

pub struct Port {
    pub number: u16,
    listener: TcpListener,
}

impl Port {
    /// 0 takes any that is free.
    pub fn bind(number: u16) -> Result<Self> {
        let bound = TcpListener::bind((Ipv4Addr::LOCALHOST, number));
        bound.and_then(|listener| Ok(Self { number: listener.local_addr()?.port(), listener })).map_err(|error| {
            let hint = "Name another with --port. 0 takes any that is free.";
            Error::new(format!("cannot listen on port {number}: {error}")).hint(hint)
        })
    }

    /// Answers in the background for as long as the runtime does.
    pub fn serve(&self, router: Router) -> Result<()> {
        let listener = self.listener.try_clone().and_then(|listener| {
            listener.set_nonblocking(true)?;
            tokio::net::TcpListener::from_std(listener)
        });
        let listener = listener.map_err(|error| Error::cannot("listen", error))?;
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        tokio::spawn(async { axum::serve(listener, router).await });
        Ok(())
    }
}

/// A web page can send to loopback, and can make its own name resolve there. It follows the name of the server.
pub fn refusal(head: &Parts) -> Option<&'static str> {
    let host =
        head.headers.get(header::HOST).and_then(|host| http::address(&format!("http://{}", host.to_str().ok()?)));
    let is_cross_site = head.headers.get("sec-fetch-site").is_some_and(|site| site != "none");
    if !host.is_some_and(|host| {
        http::is_loopback(&host) && host.host_str() != Some("0.0.0.0") && host.username().is_empty()
    }) {
        Some("answers only to 127.0.0.1 and localhost")
    } else {
        (head.headers.contains_key(header::ORIGIN) || is_cross_site).then_some("takes no request from a web page")
    }
}

/// The limit is on what a compressed body comes to.
pub async fn read_body(body: Body) -> Result<Bytes, (StatusCode, String)> {
    let is_announced_too_large = body.size_hint().lower() > REQUEST_LIMIT as u64;
    let read = if is_announced_too_large { None } else { Some(axum::body::to_bytes(body, REQUEST_LIMIT).await) };
    match read.map(|read| read.map_err(|error| http::root_cause(&error))) {
        Some(Ok(bytes)) => Ok(bytes),
        Some(Err(cause)) if !cause.contains("length limit") => {
            Err((StatusCode::BAD_REQUEST, format!("the request cannot be read: {cause}")))
        }
        _ => {
            let why = format!("the request is larger than Baton's limit of {} MB", REQUEST_LIMIT >> 20);
            Err((StatusCode::PAYLOAD_TOO_LARGE, why))
        }
    }
}
