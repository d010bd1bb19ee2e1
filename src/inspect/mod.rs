//! Questions about a run that change nothing: what it cost, what an edit changed, how two runs differ. Pure.

mod compare;
mod costs;
mod edits;

pub use compare::{Difference, compare};
pub use costs::{Leaders, cost_table};
pub use edits::Edits;
