//! The steps that turn one list of texts into another. All diffs are made here, because each way of calling the
//! library compiles another copy of its algorithms.

use std::time::{Duration, Instant};

use similar::DiffOp;
use similar::algorithms::{Capture, Compact, Replace, myers};

/// Once `patience` is over, the steps are still right, but may be larger than they need be.
pub fn steps(old: &[&str], new: &[&str], patience: Option<Duration>) -> Vec<DiffOp> {
    let deadline = patience.map(|patience| Instant::now() + patience);
    let mut found = Compact::new(Replace::new(Capture::new()), old, new);
    let Ok(()) = myers::diff_deadline(&mut found, old, 0..old.len(), new, 0..new.len(), deadline);
    found.into_inner().into_inner().into_ops()
}

/// For lists whose items are equal if their JSON text is.
pub fn steps_of_json(old: &[serde_json::Value], new: &[serde_json::Value], patience: Option<Duration>) -> Vec<DiffOp> {
    let texts = [old, new].map(|items| Vec::from_iter(items.iter().map(ToString::to_string)));
    let [old, new] = texts.each_ref().map(|texts| Vec::from_iter(texts.iter().map(String::as_str)));
    steps(&old, &new, patience)
}
