//! The numbers in a text, each with what it counts and whether it is a limit.

use crate::base::text::is_among;

const SMALL_NUMBERS: &str = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen \
    sixteen seventeen eighteen nineteen twenty";
const CURRENCIES: [char; 4] = ['$', '€', '£', '¥'];
/// No two of these are the same unit.
const UNITS: &str = "% k m bn am pm mg g kg ml l mm cm km ms s min h kb mb gb tb";
const AT_MOST: &str = "< <= ≤ under below less fewer before max maximum most";
const AT_LEAST: &str = "> >= ≥ over above more after min minimum least";

pub struct Quantity {
    /// In one spelling, so that 1,000.00 is 1000. A date is one number.
    pub number: String,
    currency: Option<char>,
    /// The word or the `%` after it.
    counts: String,
    /// `Some(true)` for an upper limit, and `Some(false)` for a lower one.
    is_upper_limit: Option<bool>,
    /// "One" is too often no number at all.
    is_doubtful: bool,
}

impl Quantity {
    /// Whether one of `kept` is this number, and nothing about it says otherwise.
    pub fn is_among(&self, kept: &[&Self]) -> bool {
        let counts_the_same = |other: &&&Self| !self.counts.is_empty() && other.counts == self.counts;
        let mut of_the_same = kept.iter().filter(counts_the_same).peekable();
        let is_taken_by_another =
            self.counts.len() > 3 && of_the_same.peek().is_some() && of_the_same.all(|it| it.number != self.number);
        self.is_doubtful || !is_taken_by_another && kept.iter().any(|other| self.agrees_with(other))
    }

    fn agrees_with(&self, other: &Self) -> bool {
        let has_unit = |it: &Self| is_among(UNITS, &it.counts);
        let is_unlike = |a: &Self, b: &Self| a.counts == "%" && b.currency.is_some();
        self.number == other.number
            && self.currency.zip(other.currency).is_none_or(|(own, other)| own == other)
            && self.is_upper_limit.zip(other.is_upper_limit).is_none_or(|(own, other)| own == other)
            && (!has_unit(self) || !has_unit(other) || self.counts == other.counts)
            && !is_unlike(self, other)
            && !is_unlike(other, self)
    }
}

pub fn all_in(text: &str) -> Vec<Quantity> {
    let (text, mut found, mut at) = (text.to_lowercase(), Vec::new(), 0);
    while let Some(offset) = text[at..].find(|c: char| c.is_ascii_alphanumeric()) {
        let (before, rest) = text.split_at(at + offset);
        let (written, numbers) = numbers_at(before, rest);
        at += offset + written.len();
        let after = text[at..].trim_start_matches([' ', '-']);
        let counts = if after.starts_with('%') {
            "%"
        } else {
            after.split(|c: char| !c.is_alphabetic()).next().unwrap_or_default()
        };
        for number in numbers {
            found.push(Quantity {
                number,
                currency: before.chars().next_back().filter(|sign| CURRENCIES.contains(sign)),
                counts: counts.to_owned(),
                is_upper_limit: limit(before),
                is_doubtful: written == "one",
            });
        }
    }
    found
}

/// The word or the digits that `text` begins with, and the numbers that they are: several in `1,2,3`.
fn numbers_at<'t>(before: &str, text: &'t str) -> (&'t str, Vec<String>) {
    let run = |belongs: fn(char) -> bool| &text[..text.find(|c| !belongs(c)).unwrap_or(text.len())];
    let word = run(|c| c.is_ascii_alphabetic());
    if !word.is_empty() {
        let number = SMALL_NUMBERS.split_whitespace().position(|name| name == word);
        return (word, Vec::from_iter(number.map(|number| number.to_string())));
    }
    let date = run(|c| c.is_ascii_digit() || c == '-');
    if date.split('-').map(str::len).eq([4, 2, 2]) {
        return (date, vec![date.to_owned()]);
    }
    let digits = run(|c| c.is_ascii_digit() || c == '.' || c == ',').trim_end_matches(['.', ',']);
    let has_thousands = digits.split(',').skip(1).all(|group| group.split('.').next().is_some_and(|it| it.len() == 3));
    let joined = if has_thousands { digits.replace(',', "") } else { digits.to_owned() };
    let is_negative = before.strip_suffix(['-', '−']).is_some_and(|ahead| !ahead.ends_with(char::is_alphanumeric));
    let spell =
        |number| format!("{}{}", if is_negative { "-" } else { "" }, plain(number, before.ends_with(CURRENCIES)));
    (digits, joined.split(',').map(spell).collect())
}

/// Without the zeros that say nothing. That of 3.10 may belong to a version, unless it is money.
fn plain(number: &str, is_money: bool) -> String {
    let number = match number.split_once('.') {
        Some((whole, fraction)) if fraction.bytes().all(|digit| digit == b'0') => whole,
        Some(_) if is_money => number.trim_end_matches('0'),
        _ => number,
    };
    let number = number.trim_start_matches('0');
    if number.is_empty() || number.starts_with('.') { format!("0{number}") } else { number.to_owned() }
}

/// By the words just before a number, as in "under", "at least" or "no more than".
fn limit(before: &str) -> Option<bool> {
    let words = before.trim_end_matches(CURRENCIES).split_whitespace().rev();
    let mut words = words.filter(|word| !is_among("than of at", word));
    let word = words.next().filter(|word| is_among(AT_MOST, word) || is_among(AT_LEAST, word))?;
    let is_negated = words.take(2).any(|word| is_among("no not never", word) || word.ends_with("n't"));
    Some(is_among(AT_MOST, word) != is_negated)
}
