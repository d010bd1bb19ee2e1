//! The values that Jinja would order or test without complaint, and get wrong. It takes null for less than 3, and the
//! text "false" for true.

use std::fmt;

use minijinja::value::{Kwargs, ValueKind};
use minijinja::{Environment, Error, ErrorKind, State, Value, filters};

use super::values;
use crate::base::text;

/// Filters and a test for compiled code to call. A template cannot spell these names.
pub(super) const CHECK_ORDER: &str = "check:order";
pub(super) const CHECK_CONDITION: &str = "check:condition";
pub(super) const CHECK_NUMBER: &str = "check:number";

/// "1" is not among them, since it is true however it is read.
const TRUTH_WORDS: &str = "true false yes no y n on off 0";

/// The source of an error about a value that is there, and has the wrong type.
#[derive(Debug)]
pub(super) struct WrongType(pub String);

impl fmt::Display for WrongType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for WrongType {}

fn wrong_type(why: String) -> Error {
    Error::from(ErrorKind::InvalidOperation).with_source(WrongType(why))
}

pub(super) fn install(jinja: &mut Environment<'static>) {
    // These get their operands in a list, since Jinja charges fuel for the length of a text that a filter is given.
    jinja.add_filter(CHECK_ORDER, |state: &State, pair: &Value| {
        check_order(state, &pair.get_item_by_index(0)?, &pair.get_item_by_index(1)?)
    });
    jinja.add_filter(CHECK_CONDITION, |one: &Value| as_condition(&one.get_item_by_index(0)?));
    jinja.add_filter(CHECK_NUMBER, |one: &Value| match one.get_item_by_index(0)?.is_none() {
        true => Err(wrong_type("null is no number. To take it for 0, write `| default(0, true)` first".into())),
        false => Ok(()),
    });
    jinja.add_test(CHECK_CONDITION, as_condition);

    let orderings = [
        (&["<", "lt", "lessthan"][..], Value::lt as fn(&Value, &Value) -> bool),
        (&["<=", "le"], Value::le),
        (&[">", "gt", "greaterthan"], Value::gt),
        (&[">=", "ge"], Value::ge),
    ];
    for (names, holds) in orderings {
        for name in names {
            jinja.add_test(*name, move |state: &State, left: &Value, right: &Value| {
                check_order(state, left, right).map(|()| holds(left, right))
            });
        }
    }
    type Ordering = fn(&State, Value, Kwargs) -> Result<Value, Error>;
    for (name, filter) in [("min", filters::min as Ordering), ("max", filters::max), ("sort", filters::sort)] {
        jinja.add_filter(name, move |state: &State, items: Value, named: Kwargs| {
            // The stock filter goes first, because it stops at the limit on work.
            let result = filter(state, items.clone(), named.clone())?;
            check_items(state, &items, named.peek("attribute")?).map(|()| result)
        });
    }
}

/// Whether a value is true. Text is, unless it is empty; but text that spells a truth value is an error.
pub(super) fn as_condition(value: &Value) -> Result<bool, Error> {
    let Some(string) = value.as_str() else { return Ok(value.is_true()) };
    let word = string.trim_matches(|c: char| c.is_whitespace() || "!*\"'`".contains(c)).trim_end_matches('.');
    if TRUTH_WORDS.split(' ').any(|known| known.eq_ignore_ascii_case(word)) {
        let string = text::excerpt(string, 20);
        return Err(wrong_type(format!(
            "the text \"{string}\" is no condition, since any text counts as true. Compare it, as in `== '{string}'`, or \
             make the field a boolean in the schema"
        )));
    }
    Ok(value.is_true())
}

fn check_order(state: &State, left: &Value, right: &Value) -> Result<(), Error> {
    use ValueKind::{Bool, Number, Seq, String, Undefined};
    match (left.kind(), right.kind()) {
        (Undefined, _) | (_, Undefined) => Err(ErrorKind::UndefinedError.into()),
        (Number, Number) | (String, String) | (Bool, Bool) => Ok(()),
        (Seq, Seq) => {
            let deciding = left.try_iter()?.zip(right.try_iter()?).find(|(left, right)| left != right);
            deciding.map_or(Ok(()), |(left, right)| check_order(state, &left, &right))
        }
        _ => Err(wrong_type(format!("{} and {} cannot be ordered", named(state, left)?, named(state, right)?))),
    }
}

/// `attributes` are the dotted paths by which the items are ordered, with commas between them.
fn check_items(state: &State, items: &Value, attributes: Option<&str>) -> Result<(), Error> {
    for path in attributes.unwrap_or_default().split(',') {
        let key_of = |item: Value| {
            let mut steps = path.trim().split('.').filter(|step| !step.is_empty());
            steps.try_fold(item, |inner, step| match step.parse() {
                Ok(index) => inner.get_item_by_index(index),
                Err(_) => inner.get_attr(step),
            })
        };
        let keys: Vec<Value> = items.try_iter()?.map(key_of).collect::<Result<_, _>>()?;
        keys.iter().zip(keys.iter().skip(1)).try_for_each(|(left, right)| check_order(state, left, right))?;
    }
    Ok(())
}

fn named(state: &State, value: &Value) -> Result<String, Error> {
    let shown = text::excerpt(&values::display(state, value)?, 40);
    Ok(match value.kind() {
        ValueKind::String => format!("the text \"{shown}\""),
        ValueKind::Number => format!("the number {shown}"),
        _ => shown,
    })
}
