//! Events, the log file that holds them, the run folded from them, and fixtures.

mod branch;
mod call;
pub mod catalog;
mod decision;
mod event;
mod exact;
mod fixture;
mod fixture_format;
mod fixture_keys;
mod flow;
mod frozen_call;
mod ids;
mod lineage;
mod loaded;
mod log;
mod memory;
mod onward;
mod outcome;
mod pipelines;
mod records;
mod references;
mod rounds;
mod run;
mod slot;
mod tool;
mod totals;
mod version;

use std::io::{BufRead, BufReader, Read};
use std::path::Path;

pub use branch::{Branch, Due, Hold, Setup, Standing, State, Status};
pub use call::*;
pub use decision::{Action, Decision};
pub use event::*;
pub use exact::Exact;
pub use fixture_format::{Fixture, FrozenHandoff};
pub use fixture_keys::SHORT_CHECKSUM;
pub use ids::{BranchId, CallId, HandoffId, Item};
pub use loaded::Loaded;
pub use log::{Log, holder, is_locked, is_proxied};
pub use memory::{Memory, MemoryUse, Provenance, Reads, Stored, Write, appended};
pub use onward::{Delivery, Onward, Question, Stop};
pub use records::{Call, Handoff};
pub use rounds::{Round, add_rounds, rounds};
pub use run::Run;
pub use slot::Slot;
pub use tool::*;
pub use totals::Totals;

use crate::base::{Result, files};
pub use crate::protocol::{Carried, Message, Role, Text, ToolRequest, ToolResult, Usage};

/// Tells a fixture from a session by its first line. The extension decides only for a file that is neither.
pub fn is_fixture(path: &Path) -> Result<bool> {
    let mut line = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| BufReader::new(file.take(4096)).read_until(b'\n', &mut line))
        .map_err(|error| files::failure("read", path, &error))?;
    let line = String::from_utf8_lossy(&line);
    Ok(!line.contains(version::SESSION)
        && (line.trim() == "{" || path.extension().is_none_or(|found| found != "jsonl")))
}
