//! Raw text → payload → verdict. Pure.

mod backslash;
mod carried;
mod contract;
mod extract;
mod form;
mod lenient;
mod markdown;
mod mention;
mod named;
mod opinion;
mod quantity;
mod scan;
mod schema;
mod schema_work;
mod verdict;

pub use contract::{Contract, Format, Judgement, Rule, Test};
pub use form::{Form, PayloadFile, Written};
pub use markdown::section_key;
pub use named::{Limits, Named};
pub use opinion::Opinion;
pub use schema::{FieldRule, Fields, Schema};
pub use verdict::{Check, Outcome, Verdict};
