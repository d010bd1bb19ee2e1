//! The stand-ins for keys in a file that is meant to be shared.
//!
//! A mask has the opening and the length of its key, so checks on those still hold. It also has a few digits of the
//! key's digest, by which it is known again wherever that key turns up. Fixtures hold masks, so these must not change.

use std::collections::BTreeSet;

use super::shapes::settings_in;
use super::{Secrets, opening_of_key, private_key_lines, words_in};
use crate::base::{json, text};

const MARK: &str = "masked";
/// The digits in a shorter key's mask are too few to pick it out from a text's words.
const SHORTEST_RECOGNISED: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub value: String,
    /// What to call it, such as `the value of MY_TOKEN`.
    pub what: String,
}

impl Key {
    /// Those of `secrets` that cannot be mistaken for words.
    pub fn all_of(secrets: &Secrets, what: &str) -> Vec<Self> {
        let values = secrets.values().filter(|value| is_no_word(value));
        values.map(|value| Self { value: value.into(), what: what.into() }).collect()
    }

    /// `sk-masked1a2b3c4dxxxxxxxx`
    pub fn mask(&self) -> String {
        let (opening, length) = (opening_of_key(&self.value).unwrap_or_default(), self.value.len());
        let digits = &text::digest(&self.value)[..if length < 20 { 4 } else { 8 }];
        [opening, MARK, digits].concat().chars().chain(std::iter::repeat('x')).take(length).collect()
    }
}

fn is_no_word(value: &str) -> bool {
    let is_mixed = value.contains(|c: char| c.is_ascii_digit()) && value.contains(char::is_alphabetic);
    value.len() >= 20 || value.len() >= 8 && is_mixed
}

/// The keys in a text, plain or JSON: those of `known`, and those that can be told by their look. Longest first.
pub fn keys_in(text: &str, known: &[Key]) -> Vec<Key> {
    let is_there = |key: &&Key| spellings(&key.value).iter().any(|spelling| text.contains(spelling));
    let shaped = words_in(text).filter_map(|word| Some((word, format!("a key that begins {}", opening_of_key(word)?))));
    let private = private_key_lines(text).map(|line| (line, "a private key".to_owned()));
    let recognised = shaped
        .chain(private)
        .chain(settings_in(text).filter(|(value, _)| is_no_word(value)))
        .map(|(value, what)| Key { value: value.into(), what });
    let mut seen = BTreeSet::new();
    let mut keys: Vec<Key> = (known.iter().filter(is_there).cloned().chain(recognised))
        .filter(|key| !key.value.contains(MARK) && seen.insert(key.value.clone()))
        .collect();
    keys.sort_by_key(|key| std::cmp::Reverse(key.value.len()));
    keys
}

/// With a mask for each key, in plain text or JSON.
pub fn masked(text: &str, keys: &[Key]) -> String {
    let mask =
        |text: String, key: &Key| spellings(&key.value).iter().fold(text, |text, it| text.replace(it, &key.mask()));
    keys.iter().fold(text.to_owned(), mask)
}

/// As it is in JSON inside JSON, in JSON, and in plain text.
fn spellings(value: &str) -> [String; 3] {
    [json::escaped(&json::escaped(value)), json::escaped(value), value.to_owned()]
}

/// The masks that some texts hold.
#[derive(Clone, Debug, Default)]
pub struct Masks(BTreeSet<String>);

impl Masks {
    pub fn add_from(&mut self, text: &str) {
        if text.contains(MARK) {
            self.0.extend(words_in(text).filter(|word| word.contains(MARK)).map(String::from));
        }
    }

    /// The keys in `text` that they stand for. These need not be `known` here, or have any special look.
    pub fn keys_behind(&self, text: &str, known: &[Key]) -> Vec<Key> {
        if self.0.is_empty() {
            return Vec::new();
        }
        let words = words_in(text).chain(text.split(|c: char| c.is_whitespace() || "\"'`\\".contains(c)));
        let words: BTreeSet<&str> = words.filter(|word| word.len() >= SHORTEST_RECOGNISED).collect();
        let unnamed = words.into_iter().map(|word| Key { value: word.into(), what: "a key".into() });
        let has_its_mask = |key: &Key| {
            let mask = key.mask();
            self.0.iter().any(|word| word.contains(&mask))
        };
        keys_in(text, known).into_iter().chain(unnamed).filter(has_its_mask).collect()
    }
}
