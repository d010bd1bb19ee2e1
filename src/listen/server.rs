//! The routes of OTLP over HTTP. No header is kept.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::Sender;

use axum::Router;
use axum::extract::{Request, State};
use axum::handler::Handler;
use axum::http::request::Parts;
use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use tower_http::decompression::RequestDecompressionLayer;

use super::recorder::Order;
use crate::base::text;
use crate::import;
use crate::proxy::{read_body, refusal};

/// Of all requests together, once they are decompressed.
const TOTAL_LIMIT: usize = 4 << 30;

struct Server {
    orders: Sender<Order>,
    received: AtomicUsize,
}

pub fn router(orders: Sender<Order>) -> Router {
    let answer = answer.layer(RequestDecompressionLayer::new());
    Router::new().fallback(answer).with_state(Arc::new(Server { orders, received: AtomicUsize::new(0) }))
}

async fn answer(State(server): State<Arc<Server>>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let taken = match refusal(&head) {
        Some(why) => Err((StatusCode::FORBIDDEN, format!("Baton {why}"))),
        None => read_body(body).await.and_then(|body| server.take(&head, &body)),
    };
    let kind = head.headers.get(header::CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
    match taken {
        Ok(()) if kind.is_some_and(|it| it.contains("json")) => {
            ([(header::CONTENT_TYPE, "application/json")], "{}").into_response()
        }
        Ok(()) => [(header::CONTENT_TYPE, "application/x-protobuf")].into_response(),
        Err((status, why)) => {
            // An exporter seldom shows why.
            let _ = server.orders.send(Order::Refused(format!("A request was refused: {why}.")));
            (status, why).into_response()
        }
    }
}

impl Server {
    fn take(&self, head: &Parts, body: &[u8]) -> Result<(), (StatusCode, String)> {
        match (&head.method, head.uri.path().trim_end_matches('/')) {
            (&Method::POST, "/v1/traces" | "/v1/logs") => {}
            (&Method::POST, "/v1/metrics") => return Ok(()),
            (method, path) => {
                let why =
                    format!("Baton takes POST /v1/traces and /v1/logs, and not {method} {}", text::excerpt(path, 60));
                return Err((StatusCode::NOT_FOUND, why));
            }
        }
        if self.received.fetch_add(body.len(), Ordering::Relaxed) + body.len() > TOTAL_LIMIT {
            let why =
                format!("Baton has received its limit of {} GB. Start it again for a new session", TOTAL_LIMIT >> 30);
            return Err((StatusCode::PAYLOAD_TOO_LARGE, why));
        }
        let unreadable = || (StatusCode::BAD_REQUEST, "its body is no OTLP, in protobuf or in JSON".to_owned());
        let order = Order::Add(import::read_request(body).ok_or_else(unreadable)?.into());
        self.orders.send(order).map_err(|_| (StatusCode::GONE, "the run has ended".into()))
    }
}
