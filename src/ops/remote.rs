//! Gets a review to whoever may write its session: this process, or the one that has the lock.

use std::path::Path;
use std::time::Duration;

use super::app::AppSession;
use super::drive::Drive;
use super::review::{Review, Reviewed};
use crate::base::{self, Error, Result, http};
use crate::session::{FileKind, Holder};

pub const REVIEW_ROUTE: &str = "/baton/review";
pub const TOKEN_HEADER: &str = "x-baton-token";
const PATIENCE: Duration = Duration::from_secs(10);

/// `open` opens a run that follows a pipeline. Where it was used, that run is given back.
pub fn submit<D: Drive>(
    session: &Path,
    review: Review,
    open: impl FnOnce() -> Result<D>,
) -> Result<(Reviewed, Option<D>)> {
    if let Some((port, token)) = Holder::of(session).and_then(|holder| holder.contact) {
        return send(port, &token, &review).map(|reviewed| (reviewed, None));
    }
    if matches!(FileKind::of(session)?, FileKind::Session(driver) if !driver.follows_a_pipeline()) {
        let mut reviewed = review.apply(&mut AppSession::open(session)?)?;
        reviewed.message.push_str(" Its app has ended, so only `baton proxy --replay` will act on that.");
        return Ok((reviewed, None));
    }
    let mut driver = open()?;
    Ok((review.apply(&mut driver)?, Some(driver)))
}

fn send(port: u16, token: &str, review: &Review) -> Result<Reviewed> {
    let ask = async {
        let url = http::address(&format!("http://127.0.0.1:{port}{REVIEW_ROUTE}"))?;
        let request = http::client_for(&url).ok()?.post(url).header(TOKEN_HEADER, token).timeout(PATIENCE);
        let response = request.body(serde_json::to_vec(review).ok()?).send().await.ok()?;
        serde_json::from_slice(&response.bytes().await.ok()?).ok()
    };
    // The queue calls this from inside a runtime.
    let answer = std::thread::scope(|scope| scope.spawn(|| base::runtime().ok()?.block_on(ask)).join().ok().flatten());
    answer.unwrap_or_else(|| Err(Error::new("the proxy that writes this session does not answer").hint("Try again.")))
}
