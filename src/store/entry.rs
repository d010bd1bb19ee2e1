//! What a store keeps of a key.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::session::Exact;

pub type Entries = BTreeMap<String, Entry>;

#[derive(Serialize, Deserialize)]
pub struct Entry {
    pub value: Exact,
    #[serde(default)]
    pub version: u64,
    #[serde(default)]
    pub changelog: Vec<Change>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Change {
    pub version: u64,
    /// The pipeline and the agent.
    pub by: String,
    pub at: Timestamp,
    /// The run and the handoff, so that a write which is tried again after a crash is made once.
    pub id: String,
}
