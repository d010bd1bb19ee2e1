//! Text as words, so that a quotation is found whatever has become of its case, its punctuation and its escapes.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, Hash, Hasher};

use super::text::is_among;

/// The length of a phrase.
pub const PHRASE: usize = 4;
/// Of one text. A quotation that begins after these is not found.
const MOST_WORDS: usize = 200_000;
pub const SEED: u64 = 0xcbf2_9ce4_8422_2325;

/// For keys that are hashes already.
#[derive(Default)]
pub struct Unchanged(u64);

impl Hasher for Unchanged {
    fn finish(&self) -> u64 {
        self.0
    }

    fn write(&mut self, bytes: &[u8]) {
        self.0 = bytes.iter().fold(self.0, |hash, byte| mix(hash, u64::from(*byte)));
    }

    fn write_u64(&mut self, hash: u64) {
        self.0 = hash;
    }
}

pub type ByHash<T> = HashMap<u64, T, BuildHasherDefault<Unchanged>>;
pub type Hashes = HashSet<u64, BuildHasherDefault<Unchanged>>;

pub fn mix(hash: u64, more: u64) -> u64 {
    (hash ^ more).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29)
}

pub fn hash(value: impl Hash) -> u64 {
    foldhash::quality::FixedState::default().hash_one(value)
}

/// Thai, Chinese and Japanese have no spaces, so each of their characters counts as a word.
pub fn stands_alone(c: char) -> bool {
    matches!(c, '\u{e00}'..='\u{e7f}' | '\u{2e80}'..='\u{9fff}')
}

pub fn plain_words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}

/// Whether the text has a word of the list, which is in lower case with spaces between its words.
pub fn has_one_of(list: &str, text: &str) -> bool {
    plain_words(text).any(|word| is_among(list, &word.to_lowercase()))
}

/// A hash for each.
pub fn words(text: &str) -> Vec<u64> {
    let (mut words, mut word, mut chars) = (Vec::new(), SEED, text.chars());
    while let Some(mut c) = chars.next().filter(|_| words.len() < MOST_WORDS) {
        if c == '\\' {
            let rest = chars.as_str();
            let code = rest.strip_prefix('u').and_then(|rest| u32::from_str_radix(rest.get(..4)?, 16).ok());
            let skipped = if code.is_some() { 5 } else { usize::from(rest.starts_with(['n', 'r', 't'])) };
            (c, chars) = (code.and_then(char::from_u32).unwrap_or(' '), rest[skipped..].chars());
        }
        if c.is_ascii_alphanumeric() {
            word = mix(word, c.to_ascii_lowercase().into());
        } else if c.is_alphanumeric() && !stands_alone(c) {
            word = c.to_lowercase().fold(word, |word, c| mix(word, c.into()));
        } else {
            words.extend(Some(std::mem::replace(&mut word, SEED)).filter(|word| *word != SEED));
            words.extend(stands_alone(c).then(|| mix(SEED, c.into())));
        }
    }
    words.extend((word != SEED).then_some(word));
    words
}

/// A hash for each run of four words.
pub fn phrases(words: &[u64]) -> impl Iterator<Item = u64> {
    words.windows(PHRASE).map(|phrase| phrase.iter().fold(SEED, |hash, word| mix(hash, *word)))
}

pub fn contains(words: &[u64], part: &[u64]) -> bool {
    !part.is_empty() && words.windows(part.len()).any(|run| run[0] == part[0] && run == part)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_has_the_same_words_inside_json() {
        let escaped = words(r#"{"a": "Caf\u00e9 au lait,\n\"tr\u00c8s\" bon \ud83d\ude00 \u4e2d\u6587"}"#);
        assert_eq!(escaped[1..], words("café au lait; très BON 中 文"));
        assert_eq!((words("\\").len(), words("\\u12é").len(), words("one two").len()), (0, 1, 2));
    }
}
