//! Makes handoffs of another program's model calls: which agent made each, who sent it work, and what its checks say.
//! Pure.

mod checks;
mod frameworks;
mod graph;
mod warnings;

pub use checks::{AppReply, COMPLETE, Checker, Verdicts, context_checks};
pub use frameworks::slug;
pub use graph::{Arrival, Graph, caller_of, known_by};
pub use warnings::{doubled, repeated};
