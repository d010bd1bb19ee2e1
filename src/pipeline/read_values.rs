//! Values that several tables of a pipeline file have.

use std::time::Duration;

use crate::base::Error;
use crate::base::toml_tree::Node;
use crate::config::split_model;
use crate::expr::Expression;

pub fn timeout(node: Node<'_>) -> Option<Duration> {
    let seconds = node.amount()?;
    if !(0.001..=86_400.0).contains(&seconds) {
        node.report(Error::new("`timeout` is in seconds, above 0 and at most a day"));
    }
    Duration::try_from_secs_f64(seconds).ok()
}

/// Each entry's key, with its string as an expression.
pub fn expressions(entries: Vec<Node<'_>>) -> Vec<(String, Expression)> {
    entries.iter().filter_map(|entry| Some((entry.key.to_owned(), Expression::new(entry.string()?)))).collect()
}

/// Reports it where `key` is left out. `owner` is what needs it, and `what` is what to set it to.
pub fn required<'t>(node: Node<'t>, owner: &str, key: &str, what: &str) -> Option<Node<'t>> {
    if node.get(key).is_none() {
        node.report_with_hint(format!("{owner} needs `{key}`"), format!("Set it to {what}."));
    }
    node.get(key)
}

pub fn model(node: Node<'_>) -> Option<&str> {
    let name = node.string()?;
    split_model(name).err().into_iter().for_each(|error| node.report(error));
    Some(name)
}
