//! Raw text → payload → verdict. Pure.

mod backslash;
mod carried;
mod contract;
mod extract;
mod lenient;
mod markdown;
mod mention;
mod named;
mod opinion;
mod quantity;
mod scan;
mod schema;
mod verdict;

pub use contract::{Contract, Format, Judgement, Rule, Test};
pub use markdown::section_key;
pub use named::{Limits, Named};
pub use opinion::Opinion;
pub use schema::{Fields, Schema};
pub use verdict::{Check, Outcome, Verdict};
