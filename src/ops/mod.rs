//! What a person can do to any run, whatever drives it, and the one writer of a session.

mod app;
mod drive;
mod follower;
mod found;
mod imports;
mod inbox;
mod listing;
mod naming;
mod queue;
mod remote;
mod review;
mod rules;
mod scanner;
mod seen;
mod sharing;
mod snapshot;
mod update;
mod writer;

pub use app::{AppSession, feedback};
pub use drive::{Drive, LOCK_PAUSE, may_stick, ms_since, now, operator};
pub use follower::{Follower, Growth};
pub use found::findings_of;
pub use imports::{RunSummary, import_of, pick};
pub use listing::ListedRun;
pub use naming::keep_name;
pub use queue::{Held, Listing, Outlook, Settled, Waiting};
pub use remote::{IncomingReview, LoggedBy, Reviews, submit};
pub use review::{Review, Reviewed, Verb, objections, objections_but};
pub use rules::Rules;
pub use scanner::Scanner;
pub use sharing::page_of;
pub use snapshot::Snapshot;
pub use update::{Pace, Update, Watcher, Work};
pub use writer::Writer;
