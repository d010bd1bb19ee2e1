//! Raw text → payload → verdict. Pure.

mod contract;
mod extract;
mod lenient;
mod named;
mod scan;
mod schema;
mod verdict;

pub use contract::{Contract, Format, Judgement, Rule, Test, objection_of};
pub use named::{Limits, Named};
pub use schema::{Fields, Schema};
pub use verdict::{Check, Outcome, Verdict};
