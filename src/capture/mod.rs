//! Makes handoffs of another program's model calls: which agent made each, who sent it work, and what its checks say.
//! Pure.

pub mod carry;
mod checks;
mod frameworks;
mod graph;

pub use checks::{AppReply, COMPLETE, Checker, Verdicts, context_checks};
pub use frameworks::{Handover, calls_in, handover, is_a_handoff_tool, is_history, slug};
pub use graph::{Arrival, Graph, caller_of, is_from_a_person, known_by, named_next};
