//! Reviewing a proxied session from another process. The proxy is its one writer, so while that runs it is asked to
//! make the decision.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use axum::http::StatusCode;
use axum::http::request::Parts;

use super::Hub;
use super::line::Reply;
use super::recorder::{Order, Recorder};
use crate::base::{Error, Result, files, http};
use crate::runner;

pub const ROUTE: &str = "/baton/review";
const TOKEN_HEADER: &str = "x-baton-token";
const PATIENCE: Duration = Duration::from_secs(10);

/// A file beside the session with the port and the token, which only its owner can read.
pub struct Note(PathBuf);

pub fn new_token() -> Result<String> {
    let random = || getrandom::u64().map_err(|error| Error::new(format!("the system gives no random bytes: {error}")));
    Ok(format!("{:016x}{:016x}", random()?, random()?))
}

fn note_beside(session: &Path) -> PathBuf {
    files::hidden_beside(&files::absolute(session), "proxy")
}

impl Note {
    /// The proxy works without one.
    pub fn leave(hub: &Hub) -> Self {
        let path = note_beside(&hub.path());
        let _ = std::fs::remove_file(&path);
        let file = files::private().write(true).create_new(true).open(&path);
        let _ = file.and_then(|mut file| write!(file, "{} {}", hub.port, hub.token));
        Self(path)
    }
}

impl Drop for Note {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.0);
    }
}

pub(super) fn obey(hub: &Hub, head: &Parts, body: &[u8]) -> Reply {
    let is_owner = head.headers.get(TOKEN_HEADER).is_some_and(|token| *token == *hub.token);
    let Some(order) = serde_json::from_slice(body).ok().filter(|_| is_owner) else {
        return Reply::refusal(StatusCode::FORBIDDEN, "this route is for `baton review`");
    };
    let result = hub.change(|state| state.recorder.obey(order));
    Reply::new(StatusCode::OK, false, serde_json::to_string(&result).unwrap_or_default())
}

/// Gives what was done.
pub fn review(session: &Path, order: Order) -> Result<String> {
    let in_use = match Recorder::open(session) {
        Ok(mut recorder) => {
            let done = recorder.obey(order)?;
            return Ok(format!("{done} Its app has ended, so only `baton proxy --replay` will act on that."));
        }
        Err(error) => error,
    };
    let note = files::read_text(&note_beside(session), 256).ok().filter(|_| crate::session::is_locked(session));
    let (port, token) = note.as_deref().and_then(|note| note.split_once(' ')).ok_or_else(|| in_use.clone())?;
    let url = port.parse::<u16>().ok().and_then(|port| http::address(&format!("http://127.0.0.1:{port}{ROUTE}")));
    let ask = async {
        let request =
            http::client_for(url.as_ref()?).ok()?.post(url.clone()?).header(TOKEN_HEADER, token).timeout(PATIENCE);
        serde_json::from_slice(&request.body(serde_json::to_vec(&order).ok()?).send().await.ok()?.bytes().await.ok()?)
            .ok()
    };
    // The queue calls this from inside a runtime.
    let answer =
        std::thread::scope(|scope| scope.spawn(|| runner::runtime().ok()?.block_on(ask)).join().ok().flatten());
    answer.unwrap_or_else(|| Err(Error::new("the proxy that writes this session does not answer").hint("Try again.")))
}
