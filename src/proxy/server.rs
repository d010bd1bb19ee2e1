//! The HTTP side: which routes are model calls, and passing the rest through.

use std::sync::Arc;

use axum::body::{Body, HttpBody};
use axum::extract::{Request, State};
use axum::handler::Handler;
use axum::http::request::Parts;
use axum::http::{Method, StatusCode};
use axum::response::Response;
use serde_json::Value;
use tower_http::decompression::RequestDecompressionLayer;

use super::exchange::Exchange;
use super::hub::Hub;
use super::loopback::{read_body, refusal};
use super::upstream::end_to_end;
use super::waiters::Reply;
use crate::base::{Error, text};
use crate::protocol::{self, Protocol};

pub fn router(hub: Arc<Hub>) -> axum::Router {
    axum::Router::new().fallback(answer).with_state(hub)
}

async fn answer(State(hub): State<Arc<Hub>>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    if let Some(why) = refusal(&head) {
        return Reply::refusal(StatusCode::FORBIDDEN, &format!("Baton's proxy {why}")).into();
    }
    let route = protocol_of(&head);
    tracing::debug!(method = %head.method, protocol = route.as_ref().map(|(it, _)| it.name()), "request from the app");
    if head.method != Method::POST || route.is_none() {
        return pass(&hub, &head, body).await;
    }
    let decompressing = RequestDecompressionLayer::new().pass_through_unaccepted(true);
    read_and_answer.layer(decompressing).call(Request::from_parts(head, body), hub).await
}

/// With what the address says of the request.
fn protocol_of(head: &Parts) -> Option<(&'static dyn Protocol, Value)> {
    let (path, query) = (head.uri.path().trim_end_matches('/'), head.uri.query().unwrap_or_default());
    protocol::ALL.into_iter().find_map(|it| Some((it, it.fields_in_address(path, query)?)))
}

async fn read_and_answer(State(hub): State<Arc<Hub>>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let bytes = match read_body(body).await {
        Ok(bytes) => bytes,
        Err((status, why)) => {
            if status == StatusCode::PAYLOAD_TOO_LARGE {
                // A client that is still sending may never read the refusal.
                hub.tell(format!("A call was refused: {why}."));
            }
            return Reply::refusal(status, &why).into();
        }
    };
    let Some((protocol, Value::Object(in_address))) = protocol_of(&head) else {
        return pass(&hub, &head, bytes.into()).await;
    };
    let read = hub.state().recent.read(protocol, &bytes, &in_address);
    match read {
        Ok((request, fingerprint)) => Exchange::receive(hub, protocol, head, request, fingerprint).await,
        Err(why) => {
            let path = text::excerpt(head.uri.path(), 60);
            hub.tell(format!("A request to {path} is passed on unrecorded: {why}."));
            hub.state()
                .recording
                .iter_mut()
                .for_each(|it| it.refuse(format!("a request to {path} cannot be compared: {why}")));
            pass(&hub, &head, bytes.into()).await
        }
    }
}

async fn pass(hub: &Hub, head: &Parts, body: Body) -> Response {
    let no_answer = || {
        let route = text::excerpt(head.uri.path(), 80);
        Error::new(format!("a replay has only model calls, and no answer to {} {route}", head.method))
    };
    let upstream = match hub.upstreams.as_ref().ok_or_else(no_answer).and_then(|upstreams| upstreams.of(head)) {
        Ok(upstream) => upstream,
        Err(error) => {
            hub.tell(error.to_string());
            return Reply::refusal(StatusCode::NOT_FOUND, &error.to_string()).into();
        }
    };
    let body = (!body.is_end_stream()).then(|| reqwest::Body::wrap_stream(body.into_data_stream()));
    match upstream.send(head, end_to_end(&head.headers), body).await {
        Ok(reply) => {
            let (status, headers) = (reply.status(), end_to_end(reply.headers()));
            super::waiters::response(status, headers, Body::from_stream(reply.bytes_stream()))
        }
        Err(error) => Reply::unreachable(&error).into(),
    }
}
