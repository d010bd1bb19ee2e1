//! Gets a review to whoever may write its session: this process, or the one that has the lock.

use std::path::Path;
use std::time::{Duration, Instant};

use super::app::AppSession;
use super::drive::Drive;
use super::inbox::{self, Inbox, ReturnPath};
use super::review::{Review, Reviewed, Verb};
use super::update::Update;
use super::writer::Writer;
use crate::base::{Error, ErrorKind, Result};
use crate::session::{Contact, Driver, FileKind, Holder};

/// For a writer that takes no reviews to end, as another reviewer's does at once.
const PATIENCE: Duration = Duration::from_secs(10);
const PAUSE: Duration = Duration::from_millis(10);

/// Who has logged a review.
pub enum LoggedBy<D> {
    /// This process, which still has the run open.
    ThisProcess(D),
    /// The process that writes the session, in these words.
    Writer(String),
    /// This process, for an app that has ended.
    NoApp(Driver),
}

/// `open` opens a run that follows a pipeline.
pub fn submit<D: Drive>(
    session: &Path,
    review: &Review,
    open: impl Fn() -> Result<D>,
) -> Result<(Reviewed, LoggedBy<D>)> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(Holder { words, contact: Some(contact) }) = Holder::of(session)
            && let Some(answer) = inbox::send(&contact, review)
        {
            return answer.map(|reviewed| (reviewed, LoggedBy::Writer(words)));
        }
        match log_here(session, review, &open) {
            Err(error) if error.kind == ErrorKind::InUse && Instant::now() < deadline => std::thread::sleep(PAUSE),
            Err(error) if error.kind == ErrorKind::InUse => {
                let hint = match Holder::of(session) {
                    Some(_) => "It may be suspended, or on another machine. Try again there, or once it has ended.",
                    None => {
                        "It takes decisions only if it may write in the session's folder. Try again once it has ended."
                    }
                };
                return Err(error.suffixed(", which does not answer").hint(hint));
            }
            result => return result,
        }
    }
}

fn log_here<D: Drive>(
    session: &Path,
    review: &Review,
    open: impl Fn() -> Result<D>,
) -> Result<(Reviewed, LoggedBy<D>)> {
    if !matches!(FileKind::of(session)?, FileKind::Session(driver) if !driver.follows_a_pipeline()) {
        let mut driver = open()?;
        return Ok((review.apply(&mut driver, None)?, LoggedBy::ThisProcess(driver)));
    }
    let mut app = AppSession::open(session)?;
    if matches!(review.verb, Verb::Retry) {
        return Err(Error::new(format!("the app of {} has ended, so it cannot ask again", session.display()))
            .hint("Edit the handoff, or abort it."));
    }
    Ok((review.apply(&mut app, None)?, LoggedBy::NoApp(app.run().driver())))
}

/// The reviews that other processes send to the writer of a session. By default it takes none.
#[derive(Default)]
pub struct Reviews(Option<Inbox<Review>>);

pub struct IncomingReview(Review, ReturnPath);

impl Reviews {
    /// Where no port can be had, the run goes on, and others find its session in use. `serves` is a proxy's port.
    pub fn listen(writer: &mut Writer, serves: Option<u16>) -> Self {
        let inbox = writer.path().ok().and_then(|_| Inbox::open().ok());
        inbox.iter().for_each(|inbox| writer.announce(Contact { serves, ..inbox.contact.clone() }));
        Self(inbox)
    }

    /// `None` where it takes none.
    pub async fn next(&mut self) -> Option<IncomingReview> {
        self.0.as_mut()?.next().await.map(|(review, way_back)| IncomingReview(review, way_back))
    }
}

impl IncomingReview {
    /// Logs it or refuses it, and tells its sender and the run's watcher. While the run `is_going_on`, only what waits
    /// for a person can be changed.
    pub fn answer(self, driver: &mut dyn Drive, is_going_on: bool) {
        let Self(review, way_back) = self;
        let allowed = if is_going_on { review.require_waiting(driver.run()) } else { Ok(()) };
        let result = allowed.and_then(|()| review.apply(driver, Some(PATIENCE)));
        if result.is_ok() {
            let (item, is_a_comment) = (review.item, matches!(review.verb, Verb::Comment));
            (driver.writer().watcher)(Update::Reviewed { item, is_a_comment, notice: review.words() });
        }
        way_back.answer(&result);
    }
}
