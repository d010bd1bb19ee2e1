//! `now()`: the time that a run has recorded, and never the clock's.

use jiff::fmt::strtime;
use minijinja::{Error, ErrorKind, State};

/// Not a name that a template can spell.
pub(super) const TIME: &str = " time";

/// How a time is recorded, and what `now()` gives: local time with its offset.
pub const TIME_FORMAT: &str = "%Y-%m-%dT%H:%M:%S%:z";

pub(super) fn now(state: &State, format: Option<&str>) -> Result<String, Error> {
    let invalid = |why: String| Error::new(ErrorKind::InvalidOperation, why);
    let time =
        state.lookup(TIME).and_then(|time| strtime::parse(TIME_FORMAT, time.as_str()?).ok()?.to_zoned_datetime().ok());
    let time = time.ok_or_else(|| invalid("`now()` has a value only in a pipeline that uses it".into()))?;
    formatted(&time, format.unwrap_or(TIME_FORMAT)).map_err(invalid)
}

pub(super) fn formatted(time: &jiff::ZonedDateTime, format: &str) -> Result<String, String> {
    strtime::format(format, time).map_err(|why| format!("`now` takes a format such as '%A %d %B %Y': {why}"))
}

/// It may also say so of prose, which only has a time recorded in vain.
pub fn may_use_now(text: &str) -> bool {
    text.split("now").skip(1).any(|rest| rest.trim_start().starts_with('('))
}
