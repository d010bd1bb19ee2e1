//! Text as terms, by which a value or an answer is found again in other spelling, and the sentences of a text.

use crate::base::text::is_among;
use crate::base::words::{SEED, hash, mix, plain_words, stands_alone};

/// `peanut` and `peanuts` are one term.
const STEM: usize = 5;
#[rustfmt::skip]
const NUMBERS: [&str; 21] = [
    "zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve",
    "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen", "twenty",
];

/// One for each word, and for each number whatever its separators and its zeros.
pub fn terms(text: &str) -> Vec<u64> {
    let text = text.replace("\\n", " ").to_lowercase();
    let mut found = Vec::new();
    for word in text.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty()) {
        let digits = NUMBERS.iter().position(|name| *name == word).map(|number| hash(number.to_string()));
        match word.contains(stands_alone) {
            true => found.extend(word.chars().map(hash)),
            false => found.extend(digits.into_iter().chain([term_of_word(word)])),
        }
    }
    for number in text.split(|c: char| !c.is_ascii_digit() && c != ',' && c != '.').filter(|it| !it.is_empty()) {
        found.extend(number.split([',', '.']).chain([number]).filter_map(term_of_number));
    }
    found
}

pub fn term_of_word(word: &str) -> u64 {
    let letters = word.strip_suffix(['s', 'S']).unwrap_or(word).chars().take(STEM);
    letters.flat_map(char::to_lowercase).fold(SEED, |term, letter| mix(term, letter.into()))
}

/// Of its whole part: `1,200.50` is 1200.
pub fn term_of_number(number: &str) -> Option<u64> {
    let mut groups = number.trim_matches([',', '.']).split([',', '.']);
    let first = groups.next().filter(|first| !first.is_empty())?;
    let whole = String::from_iter(std::iter::once(first).chain(groups.take_while(|group| group.len() == 3)));
    Some(hash(Some(whole.trim_start_matches('0')).filter(|it| !it.is_empty()).unwrap_or("0")))
}

/// Those of the words that carry its meaning, and of its numbers.
pub fn telling_terms(text: &str) -> Vec<u64> {
    const COMMON: &str = "about after also been before being could does from have here into just more only other over \
        please should some than that their them then there these they this very want were what when where which will \
        with would your text";
    let text = text[..text.floor_char_boundary(4000)].replace("\\n", " ");
    let is_telling = |word: &&str| {
        word.contains(|c: char| c.is_ascii_digit() || stands_alone(c))
            || word.len() > 3 && !is_among(COMMON, &word.to_lowercase())
    };
    let mut found = Vec::from_iter(plain_words(&text).filter(is_telling).flat_map(terms));
    found.sort_unstable();
    found.dedup();
    found
}

/// Each with the sign that ends it.
pub fn sentences(text: &str) -> impl Iterator<Item = &str> {
    let parts = text.split_inclusive(['\n', '?', '!']).flat_map(|part| part.split_inclusive(". "));
    parts.map(str::trim).filter(|sentence| !sentence.is_empty())
}

/// Whether the text has one of these phrases, which are in lower case with `|` between them.
pub fn has_phrase(phrases: &str, text: &str) -> bool {
    let text = text[..text.floor_char_boundary(4000)].to_lowercase().replace('’', "'");
    phrases.split('|').any(|phrase| text.contains(phrase))
}
