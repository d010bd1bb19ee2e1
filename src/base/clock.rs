//! The dates and times in a text, and whether they were read from the clock.

use std::sync::LazyLock;

use jiff::civil::{DateTime, Time};
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};
use regex::Regex;

/// Between reading the clock and making a call.
const NEAR: SignedDuration = SignedDuration::from_mins(10);
const DATE_FORMS: [&str; 15] = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%m/%d/%Y",
    "%-m/%-d/%Y",
    "%d/%m/%Y",
    "%d.%m.%Y",
    "%-d.%-m.%Y",
    "%B %d %Y",
    "%B %-d %Y",
    "%b %d %Y",
    "%b %-d %Y",
    "%d %B %Y",
    "%-d %B %Y",
    "%d %b %Y",
    "%-d %b %Y",
];
const WEEKDAY: &str = "(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? )?";
const MONTH: &str = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*";

static MOMENT: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let iso = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)?";
    let date =
        format!(r"\d{{4}}[-/]\d\d[-/]\d\d|\d\d?[./]\d\d?[./]\d{{4}}|{MONTH} \d\d?,? \d{{4}}|\d\d? {MONTH},? \d{{4}}");
    let (time, epoch) = (r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AP]M)?", r"[12]\d{9}(?:\d{3})?(?:\.\d+)?");
    Regex::new(&format!(r"(?-u)\b(?:{iso}|{WEEKDAY}(?:{date})|{time}|{epoch})\b")).ok()
});

/// Where a text has a date, a time of day, both, or the seconds since 1970.
pub fn moments(text: &str) -> impl Iterator<Item = regex::Match<'_>> {
    MOMENT.iter().flat_map(move |pattern| pattern.find_iter(text))
}

/// The date and the rest, of one such as `2026-12-25T10:00Z`.
pub fn date_and_time(moment: &str) -> Option<(&str, &str)> {
    moment.split_at_checked(10).filter(|(date, time)| date.contains('-') && time.contains(':'))
}

/// The seconds that this machine's time is ahead of UTC.
pub fn utc_offset() -> i32 {
    TimeZone::system().to_offset(Timestamp::now()).seconds()
}

/// `2026-12-29 14:05`, in this machine's time.
pub fn local_time(time: Timestamp) -> String {
    TimeZone::system().to_offset(time).to_datetime(time).strftime("%Y-%m-%d %H:%M").to_string()
}

/// `5m`, `2h` or `3d`.
pub fn age(since: Timestamp) -> String {
    match Timestamp::now().duration_since(since).as_mins() {
        minutes @ ..60 => format!("{}m", minutes.max(0)),
        minutes @ ..1440 => format!("{}h", minutes / 60),
        minutes => format!("{}d", minutes / 1440),
    }
}

/// A point in time, in some place.
#[derive(Clone, Copy)]
pub struct Clock {
    pub at: Timestamp,
    pub utc_offset: i32,
}

impl Clock {
    pub fn now() -> Self {
        Self { at: Timestamp::now(), utc_offset: utc_offset() }
    }

    /// The moments in a text that are today's date, local or UTC, or within minutes of now.
    pub fn readings(self, text: &str) -> impl Iterator<Item = &str> {
        let whole_and_date = |moment| [Some(moment), date_and_time(moment).map(|(date, _)| date)];
        moments(text).flat_map(move |found| whole_and_date(found.as_str())).flatten().filter(move |it| self.shows(it))
    }

    fn shows(self, moment: &str) -> bool {
        let is_near = |gap: SignedDuration| gap.abs() <= NEAR;
        let offsets = [Offset::from_seconds(self.utc_offset).unwrap_or(Offset::UTC), Offset::UTC];
        let mut locals = offsets.map(|offset| offset.to_datetime(self.at)).into_iter();
        if let Ok(number) = moment.parse::<f64>() {
            let seconds = if number > 1e12 { number / 1e3 } else { number };
            (seconds - self.at.as_second() as f64).abs() <= NEAR.as_secs_f64()
        } else if let Ok(exact) = moment.parse::<Timestamp>() {
            is_near(self.at.duration_since(exact))
        } else if date_and_time(moment).is_some() {
            moment.parse::<DateTime>().is_ok_and(|then| locals.any(|now| is_near(now.duration_since(then))))
        } else if moment.contains(':') {
            let forms = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S%p", "%I:%M%p"];
            let time = forms.iter().find_map(|form| Time::strptime(form, moment.replace(' ', "")).ok());
            let gap = |now: DateTime| time.map(|time| now.time().duration_since(time).abs());
            locals.filter_map(gap).any(|gap| is_near(gap) || is_near(SignedDuration::from_hours(24) - gap))
        } else {
            let date = moment.replace(',', "");
            let is_today = |now: DateTime| {
                let dateless = ["%A ", "%a "].iter().find_map(|day| date.strip_prefix(&now.strftime(day).to_string()));
                DATE_FORMS.iter().any(|form| now.strftime(form).to_string() == dateless.unwrap_or(&date))
            };
            // The day may have turned since the clock was read.
            locals.any(|now| is_today(now) || now.checked_sub(NEAR).is_ok_and(is_today))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn today_and_now_are_known_in_the_usual_forms_and_any_other_moment_is_data() {
        let clock = Clock { at: "2026-03-05T23:58:00Z".parse().unwrap(), utc_offset: 9 * 3600 };
        let read = |text: &str| Vec::from_iter(clock.readings(&format!("It is {text}."))).join("|");
        let dates = ["2026-03-05", "2026-03-06", "Friday, March 6, 2026", "Thu, 05 Mar 2026", "3/6/2026", "06.03.2026"];
        for now in dates.into_iter().chain(["00:03", "8:55 AM", "08:57:10.5", "1772755080", "1772755080123"]) {
            assert_eq!(read(now), now);
        }
        assert_eq!(read("2026-03-06 08:57:00.25"), "2026-03-06 08:57:00.25|2026-03-06");
        assert_eq!(read("2026-03-05T17:00:00Z"), "2026-03-05");
        for data in ["2026-03-07", "2026-03-04", "Monday, March 6, 2026", "17:00", "1772000000", "2025-03-05T23:58Z"] {
            assert_eq!(read(data), "", "{data}");
        }
    }
}
