//! Masks for text that a person wants out of a shared file, such as customers' names.
//!
//! Each word becomes made-up letters and digits of the same length and case, so that checks of form still hold. A word
//! always gets the same mask, by which it is known again. Fixtures hold masks, so these must not change.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

use regex::{Regex, RegexBuilder};

use super::{Error, Result, text};

/// A regular expression that a person has given.
pub fn pattern(source: &str) -> Result<Regex> {
    RegexBuilder::new(source).multi_line(true).build().map_err(|error| {
        let why = error.to_string().lines().last().unwrap_or_default().trim_start_matches("error: ").to_owned();
        Error::new(format!("`{}` is not a regular expression: {why}", text::excerpt(source, 80)))
            .hint("Put a backslash before a sign that is meant as itself.")
    })
}

/// Each character with its place. A text may be JSON, so an escape counts as what it stands for.
fn characters(text: &str) -> impl Iterator<Item = (char, Range<usize>)> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let rest = &text[at..];
        let code = || char::from_u32(u32::from_str_radix(rest.strip_prefix("\\u")?.get(..4)?, 16).ok()?);
        let (character, length) = match rest.as_bytes() {
            [b'\\', b'n' | b'r' | b't', ..] => ('\n', 2),
            _ => code().map(|it| (it, 6)).or_else(|| rest.chars().next().map(|it| (it, it.len_utf8())))?,
        };
        at += length;
        Some((character, at - length..at))
    })
}

struct Word {
    written: String,
    lower: String,
    place: Range<usize>,
}

/// Where words have no spaces between them, as in Chinese, each character is one.
fn words(text: &str) -> Vec<Word> {
    let mut words: Vec<Word> = Vec::new();
    let is_alone = |character: char| character >= '\u{2e80}';
    for (character, place) in characters(text).filter(|(character, _)| character.is_alphanumeric()) {
        let goes_on =
            |last: &Word| last.place.end == place.start && !is_alone(character) && !last.written.ends_with(is_alone);
        if !words.last().is_some_and(goes_on) {
            words.push(Word { written: String::new(), lower: String::new(), place: place.clone() });
        }
        if let Some(word) = words.last_mut() {
            word.written.push(character);
            word.lower.extend(character.to_lowercase());
            word.place.end = place.end;
        }
    }
    words
}

fn mask_of(word: &str) -> String {
    let digests =
        (0..).flat_map(|round| text::digest(&format!("{round} {word}")).into_bytes().as_chunks::<2>().0.to_vec());
    let mask = |(character, [high, low]): (char, [u8; 2])| {
        let number = u32::from(high) * 131 + u32::from(low);
        let (first, count) = match character {
            '0'..='9' => ('1', 9),
            '\u{2e80}'.. => ('\u{4e00}', 4096),
            _ => ('a', 26),
        };
        char::from_u32(u32::from(first) + number % count)
    };
    word.chars().zip(digests).filter_map(mask).collect()
}

fn with_capital(mask: &str) -> String {
    mask.chars().take(1).flat_map(char::to_uppercase).chain(mask.chars().skip(1)).collect()
}

fn check_of(value: &[impl AsRef<str>]) -> String {
    text::digest(&text::join(value.iter().map(AsRef::as_ref), " "))[..6].to_owned()
}

/// Words in lower case, and those that take their place.
struct Replacement {
    from: Vec<String>,
    to: Vec<String>,
    /// It is one word of a longer name, and without a capital it is an ordinary word.
    needs_capital: bool,
}

impl Word {
    fn has_capital(&self) -> bool {
        self.written.starts_with(char::is_uppercase)
    }
}

/// The new words get the case of the old.
fn replace(text: &str, by_first_word: &HashMap<String, Vec<Replacement>>) -> String {
    if by_first_word.is_empty() {
        return text.to_owned();
    }
    let (words, mut replaced, mut done) = (words(text), String::new(), 0);
    for (index, first) in words.iter().enumerate() {
        let is_here = |it: &&Replacement| {
            words[index..].iter().take(it.from.len()).map(|word| &word.lower).eq(&it.from)
                && (!it.needs_capital || first.has_capital())
        };
        let found =
            by_first_word.get(&first.lower).into_iter().flatten().filter(is_here).max_by_key(|it| it.from.len());
        for (word, new) in words[index..].iter().zip(found.into_iter().flat_map(|it| &it.to)) {
            let Some(between) = text.get(done..word.place.start) else { continue };
            replaced.push_str(between);
            for (new, is_upper) in
                new.chars().zip(word.written.chars().map(char::is_uppercase).chain(std::iter::repeat(false)))
            {
                if is_upper { replaced.extend(new.to_uppercase()) } else { replaced.push(new) }
            }
            done = word.place.end;
        }
    }
    replaced + &text[done..]
}

#[derive(Default)]
pub struct Redaction {
    patterns: Vec<Regex>,
    /// The words of each mask, with a few digits of the digest of what it stands for. One that is only for a word
    /// with a capital has one too.
    pub masks: BTreeMap<String, String>,
    /// What has been found, as words in lower case.
    values: BTreeSet<(Vec<String>, bool)>,
    to_masks: HashMap<String, Vec<Replacement>>,
    to_values: HashMap<String, Vec<Replacement>>,
}

impl Redaction {
    pub fn new(patterns: &[String], masks: &BTreeMap<String, String>) -> Result<Self> {
        let patterns = patterns.iter().map(|source| pattern(source)).collect::<Result<_>>()?;
        Ok(Self { patterns, masks: masks.clone(), ..Self::default() })
    }

    pub fn is_empty(&self) -> bool {
        self.patterns.is_empty() && self.masks.is_empty()
    }

    pub fn has_found_any(&self) -> bool {
        !self.values.is_empty()
    }

    /// Whether a text, such as a pattern, gives away a word that has been found.
    pub fn is_told_by(&self, text: &str) -> bool {
        let text = text.to_lowercase();
        self.values.iter().flat_map(|(words, _)| words).any(|word| word.len() > 2 && text.contains(word))
    }

    /// Notes each word that a pattern touches, and whatever stands behind a mask.
    pub fn find_in(&mut self, text: &str) {
        let plain = String::from_iter(characters(text).map(|(character, _)| character));
        let (all, mut found) = (words(&plain), Vec::new());
        let lower = Vec::from_iter(all.iter().map(|word| word.lower.clone()));
        let is_a_mask = |value: &[String]| {
            let is_masked_name = |word: &String| self.masks.contains_key(&with_capital(word));
            self.masks.contains_key(&value.join(" ")) || value.iter().any(is_masked_name)
        };
        for place in self.patterns.iter().flat_map(|pattern| pattern.find_iter(&plain)).filter(|it| !it.is_empty()) {
            let touched = all.partition_point(|it| it.place.end <= place.start())
                ..all.partition_point(|it| it.place.start < place.end());
            let Some(value) = lower.get(touched.clone()).filter(|value| !value.is_empty() && !is_a_mask(value)) else {
                continue;
            };
            let names = touched.filter(|at| value.len() > 1 && all[*at].has_capital() && lower[*at].len() > 2);
            found.extend(names.map(|at| (&lower[at..=at], true)).chain([(value, false)]));
        }
        for (mask, check) in &self.masks {
            let lengths = Vec::from_iter(mask.split(' ').map(|word| word.chars().count()));
            let has_its_form =
                |there: &&[String]| there.iter().map(|word| word.chars().count()).eq(lengths.iter().copied());
            let behind = lower.windows(lengths.len()).filter(has_its_form).find(|there| check_of(there) == *check);
            found.extend(behind.map(|value| (value, mask.starts_with(char::is_uppercase))));
        }
        for (value, needs_capital) in
            found.into_iter().filter(|(value, flag)| self.values.insert((value.to_vec(), *flag)))
        {
            let (value, mask) = (value.to_vec(), Vec::from_iter(value.iter().map(|word| mask_of(word))));
            self.masks.insert(if needs_capital { with_capital(&mask[0]) } else { mask.join(" ") }, check_of(&value));
            for (all, from, to) in [(&mut self.to_masks, &value, &mask), (&mut self.to_values, &mask, &value)] {
                all.entry(from[0].clone()).or_default().push(Replacement {
                    from: from.clone(),
                    to: to.clone(),
                    needs_capital,
                });
            }
        }
    }

    /// With a mask for all that has been found, in any case and spacing.
    pub fn masked(&self, text: &str) -> String {
        replace(text, &self.to_masks)
    }

    /// With all that has been found in the place of its mask.
    pub fn unmasked(&self, text: &str) -> String {
        replace(text, &self.to_values)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_masked_in_any_spelling_and_known_again_by_its_mask() {
        let mut first = Redaction::new(&[r"\bJosé \w+|\d{4}$|王芳".into()], &BTreeMap::new()).unwrap();
        first.find_in(r"Dear\nJos\u00e9 Abara, 请王芳看 card 4412");
        let text = "JOSÉ ABARA, José  Abara, Ms Abara, an abara, 请王芳看 4412 and 44120";
        let masked = first.masked(text);
        assert!(!["JOS", "Jos", "Abara", "王", "4412 "].iter().any(|it| masked.contains(it)), "{masked}");
        assert!(masked.contains(", an abara, 请") && masked.ends_with(" and 44120"), "{masked}");
        assert_eq!(first.masked(r"\nJos\u00e9 Abara"), format!(r"\n{}", first.masked("José Abara")));

        let mut later = Redaction::new(&[], &first.masks).unwrap();
        later.find_in(text);
        assert_eq!((later.masked(text), later.unmasked(&masked)), (masked.clone(), text.to_owned()));
    }
}
