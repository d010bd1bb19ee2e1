//! Questions about runs that change nothing: what they cost, how they differ, where a value went, how often
//! a check passes. Pure.

mod audit;
mod costs;
mod diff;
mod diff_sheet;
mod edits;
mod fixture_changes;
mod matching;
mod memory;
mod probe;
mod rates;
mod rates_sheet;
mod sheet;
mod summary;
mod trace;
mod trace_sheet;

pub use audit::Audit;
pub use costs::{Leaders, cost_sheet};
pub use diff::{Change, Diff, Line};
pub use edits::Edits;
pub use fixture_changes::{Difference, changed_lines, fixture_changes};
pub use matching::{Finding, Presence};
pub use memory::{MemoryView, memory_sheet};
pub use probe::{Point, Probe, Sounding};
pub use rates::{Measure, Rate, Rates, Side, Trial};
pub use sheet::{Ink, Sheet};
pub use summary::{decision_words, summary, tool_decision_words};
pub use trace::Trace;
