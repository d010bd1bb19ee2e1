//! Questions about runs that change nothing: what they cost, how they differ, where a value went, how often
//! a check passes. Pure.

mod audit;
mod costs;
mod decisions;
mod diff;
mod diff_report;
mod edits;
mod first_words;
mod fixture_changes;
mod lanes;
mod links;
mod losses;
mod matching;
mod memory;
pub mod overview;
mod parts;
mod probe;
mod rates;
mod rates_report;
mod report;
mod trace;
mod trace_report;

pub use audit::Audit;
pub use costs::cost_report;
pub use decisions::{comment_words, decision_words, tool_decision_words};
pub use diff::{Change, Diff, DiffSide};
pub use edits::Edits;
pub use first_words::{changed_fields, first_words, first_words_of_text, first_words_of_value};
pub use fixture_changes::{Difference, changed_lines, fixture_changes};
pub use links::{link_lines, opening_of};
pub use losses::{lost_ending, lost_work};
pub use matching::{Match, Presence};
pub use memory::{MemoryView, memory_report};
pub use parts::{HandoffParts, edit_report, provenance, style_of, value_report};
pub use probe::{Point, Probe, ProbeResult};
pub use rates::{Measure, Rate, Rates, Side, Trial};
pub use report::{Report, TextStyle};
pub use trace::{Fate, Step, Trace};
