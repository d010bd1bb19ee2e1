//! The clients that wait for one exchange. A retry of a held request waits for the same reply.

use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::Response;
use tokio::sync::{mpsc, oneshot};

use crate::base::Error;
use crate::protocol::{self, Protocol};

/// Between signs of life to a client that is held.
pub const PULSE: Duration = Duration::from_millis(200);
/// How many pieces may wait for a slow client before the upstream has to.
const BACKLOG: usize = 16;

/// A whole response.
#[derive(Clone)]
pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Bytes,
}

pub fn response(status: StatusCode, headers: HeaderMap, body: Body) -> Response {
    let mut response = Response::new(body);
    (*response.status_mut(), *response.headers_mut()) = (status, headers);
    response
}

fn of_type(is_streamed: bool) -> HeaderMap {
    let kind = if is_streamed { "text/event-stream" } else { "application/json" };
    HeaderMap::from_iter([(header::CONTENT_TYPE, HeaderValue::from_static(kind))])
}

impl Reply {
    pub fn new(status: StatusCode, is_streamed: bool, body: String) -> Self {
        Self { status, headers: of_type(is_streamed), body: body.into() }
    }

    /// One that a client is told not to try again.
    pub fn refusal(status: StatusCode, why: &str) -> Self {
        let mut reply = Self::new(status, false, protocol::error_body(why).to_string());
        reply.headers.insert("x-should-retry", HeaderValue::from_static("false"));
        reply
    }

    /// Whether it is an error that clients try again after.
    pub fn is_retryable(&self) -> bool {
        self.status.is_server_error() || matches!(self.status.as_u16(), 408 | 409 | 429)
    }

    pub fn unreachable(error: &Error) -> Self {
        Self::new(StatusCode::BAD_GATEWAY, false, protocol::error_body(&format!("Baton's proxy: {error}")).to_string())
    }
}

impl From<Reply> for Response {
    fn from(reply: Reply) -> Self {
        response(reply.status, reply.headers, reply.body.into())
    }
}

type Pieces = mpsc::Sender<io::Result<Bytes>>;

#[derive(Default)]
struct Clients {
    /// They have had nothing yet.
    waiting: Vec<oneshot::Sender<Response>>,
    /// They have had a status.
    reading: Vec<Pieces>,
    /// A person has held the exchange. No other is joined, since its call may have stalled.
    was_held: bool,
    /// Some of the reply itself has gone out, or none ever will, so it is too late to join.
    is_flowing: bool,
    /// How many have joined.
    retries: usize,
    /// A reply that no client was there for.
    parked: Option<Reply>,
}

pub struct Waiters {
    protocol: &'static dyn Protocol,
    is_streamed: bool,
    clients: Mutex<Clients>,
}

impl Clients {
    fn all_disconnected(&self) -> bool {
        self.waiting.iter().all(oneshot::Sender::is_closed) && self.reading.iter().all(Pieces::is_closed)
    }

    fn open(&mut self, status: StatusCode, headers: &HeaderMap) {
        for client in self.waiting.drain(..) {
            let (pieces, mut received) = mpsc::channel(BACKLOG);
            let body = Body::from_stream(futures_util::stream::poll_fn(move |cx| received.poll_recv(cx)));
            self.reading.extend(client.send(response(status, headers.clone(), body)).ok().map(|()| pieces));
        }
        self.reading.retain(|pieces| !pieces.is_closed());
    }
}

impl Waiters {
    pub fn new(protocol: &'static dyn Protocol, is_streamed: bool) -> (Self, oneshot::Receiver<Response>) {
        let (client, response) = oneshot::channel();
        (
            Self {
                protocol,
                is_streamed,
                clients: Mutex::new(Clients { waiting: vec![client], ..Clients::default() }),
            },
            response,
        )
    }

    fn clients(&self) -> MutexGuard<'_, Clients> {
        self.clients.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn hold(&self) {
        self.clients().was_held = true;
    }

    pub fn retries(&self) -> usize {
        self.clients().retries
    }

    pub fn all_disconnected(&self) -> bool {
        self.clients().all_disconnected()
    }

    /// Takes no more clients, unless one has just come.
    pub fn close_unless_joined(&self) -> bool {
        let mut clients = self.clients();
        clients.is_flowing = clients.all_disconnected();
        clients.is_flowing
    }

    /// For the same request again. While a client is still there, it is another call unless it says that it `is_retry`.
    pub fn join(&self, is_retry: bool) -> Option<oneshot::Receiver<Response>> {
        let (mut clients, (client, response)) = (self.clients(), oneshot::channel());
        match clients.parked.take() {
            Some(reply) => (clients.is_flowing, _) = (true, client.send(reply.into())),
            None if clients.was_held && !clients.is_flowing && (is_retry || clients.all_disconnected()) => {
                clients.waiting.push(client)
            }
            None => return None,
        }
        clients.retries += 1;
        Some(response)
    }

    pub fn is_over(&self) -> bool {
        self.clients().is_flowing
    }

    /// Sends a 200, since a client that has none gives up, and then a sign of life.
    pub fn keep_alive(&self, sign: &str) {
        let mut clients = self.clients();
        clients.open(StatusCode::OK, &of_type(self.is_streamed));
        clients.reading.iter().for_each(|pieces| drop(pieces.try_send(Ok(Bytes::copy_from_slice(sign.as_bytes())))));
    }

    /// Starts passing a reply on as it comes, if a client is there that can still be given its status.
    pub fn begin(&self, status: StatusCode, headers: &HeaderMap) -> Option<OpenBodies> {
        let mut clients = self.clients();
        if clients.all_disconnected() || status != StatusCode::OK && clients.was_held {
            return None;
        }
        clients.open(status, headers);
        clients.is_flowing = true;
        Some(OpenBodies(std::mem::take(&mut clients.reading)))
    }

    /// An error cannot follow a 200. A stream is told of it in an event. Any other client is cut off, and gets the
    /// real status when it asks again, unless the error may pass. With `takes_retry`, its retry can then still join.
    pub async fn deliver(&self, reply: Reply, error: Option<&str>, takes_retry: bool) {
        let (reading, is_cut_off) = {
            let mut clients = self.clients();
            let reading: Vec<Pieces> = clients.reading.drain(..).filter(|pieces| !pieces.is_closed()).collect();
            let reached = clients.waiting.drain(..).filter_map(|client| client.send(reply.clone().into()).ok()).count();
            let is_cut_off = !reply.status.is_success() && !self.is_streamed;
            let is_heard = reached > 0 || !reading.is_empty() && !is_cut_off;
            clients.parked = (!is_heard && clients.was_held && !reply.is_retryable()).then(|| reply.clone());
            clients.is_flowing = clients.parked.is_none() && !takes_retry;
            (OpenBodies(reading), is_cut_off)
        };
        match error.filter(|_| !reply.status.is_success()) {
            _ if is_cut_off => reading.break_off().await,
            Some(why) => drop(reading.send(self.protocol.error_event(why).into()).await),
            None => drop(reading.send(reply.body).await),
        }
    }
}

/// The bodies of the clients. Dropping it ends them.
pub struct OpenBodies(Vec<Pieces>);

impl OpenBodies {
    /// Gives `false` once every client has gone.
    pub async fn send(&self, bytes: Bytes) -> bool {
        let mut is_heard = false;
        for pieces in &self.0 {
            is_heard |= pieces.send(Ok(bytes.clone())).await.is_ok();
        }
        is_heard
    }

    pub async fn disconnected(&self) {
        for pieces in &self.0 {
            pieces.closed().await;
        }
    }

    /// Ends each without the end of a body, so that a client does not take part of a reply for all of it.
    pub async fn break_off(&self) {
        // What was sent must leave first, since an error makes the server drop its buffer.
        tokio::time::sleep(Duration::from_millis(20)).await;
        for pieces in &self.0 {
            let _ = pieces.send(Err(io::ErrorKind::ConnectionAborted.into())).await;
        }
    }
}
