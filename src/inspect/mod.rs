//! Questions about a run that change nothing: totals, what an edit changed, how two runs differ. Pure.

mod compare;
mod edits;
mod totals;

pub use compare::{Difference, compare};
pub use edits::Edits;
pub use totals::{Totals, duration};
