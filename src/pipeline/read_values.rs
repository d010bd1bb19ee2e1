//! Values that several tables of a pipeline file have.

use std::time::Duration;

use crate::base::Error;
use crate::base::toml_tree::Node;
use crate::config::split_model;

pub fn timeout(node: Node<'_>) -> Option<Duration> {
    let seconds = node.amount()?;
    if !(0.001..=86_400.0).contains(&seconds) {
        node.report(Error::new("`timeout` is in seconds, above 0 and at most a day"));
    }
    Duration::try_from_secs_f64(seconds).ok()
}

pub fn model(node: Node<'_>) -> Option<&str> {
    let name = node.string()?;
    split_model(name).err().into_iter().for_each(|error| node.report(error));
    Some(name)
}
