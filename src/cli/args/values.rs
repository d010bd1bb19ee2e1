//! Reads the values of flags.

use clap::builder::RangedU64ValueParser;

use crate::base::Money;
use crate::engine::{Condition, OUTPUT};
use crate::runner::RunOptions;

pub fn name_and_value(text: &str) -> Result<(String, String), String> {
    let (name, value) = text.split_once('=').ok_or("write NAME=VALUE, such as topic=tides")?;
    Ok((name.trim().to_owned(), value.to_owned()))
}

pub fn name_and_expression(text: &str) -> Result<(String, String), &'static str> {
    if Condition::unchecked(text).is_about_the_output() {
        return Ok((OUTPUT.into(), text.into()));
    }
    let is_sound = |(name, expression): &(String, String)| !name.is_empty() && !expression.starts_with('=');
    name_and_value(text)
        .ok()
        .filter(is_sound)
        .ok_or("write ID=EXPRESSION or AGENT=EXPRESSION, such as h1='payload.facts | length > 1', or an expression about `output`")
}

pub fn up_to(most: usize) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=most as u64)
}

pub fn repeats() -> RangedU64ValueParser<usize> {
    up_to(RunOptions::MOST_REPEATS)
}

pub fn dollars(text: &str) -> Result<Money, &'static str> {
    text.trim_start_matches('$').parse().ok().and_then(Money::from_dollars).ok_or("write an amount such as 0.50")
}
