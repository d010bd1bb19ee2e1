//! What a person can do to any run, whatever drives it, and the one writer of a session.

mod app;
mod drive;
mod queue;
mod remote;
mod review;
mod rules;
mod update;
mod writer;

pub use app::AppSession;
pub use drive::{Drive, LOCK_PAUSE, ms_since, now, operator};
pub use queue::{Held, Waiting};
pub use remote::{REVIEW_ROUTE, TOKEN_HEADER, submit};
pub use review::{Review, Reviewed, objections};
pub use rules::Rules;
pub use update::{Pace, Update, Watcher, Work};
pub use writer::Writer;
