//! Finds a phrase in a text or a payload: as it stands, or in altered words. It knows spelling, not meaning.

use std::borrow::Cow;
use std::cell::RefCell;
use std::ops::Range;

use foldhash::HashMap;
use serde::Serialize;
use serde_json::Value;
use unicode_segmentation::UnicodeSegmentation;

use crate::base::{json, text};

/// An altered phrase may have this many more words than the original.
const SLACK: usize = 3;
/// Past this many words, a phrase is looked for only as it stands.
const LONGEST_ALTERED: usize = 200;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Presence {
    #[default]
    Absent,
    Changed,
    Present,
}

#[derive(Clone, Debug, Default)]
pub struct Match {
    pub presence: Presence,
    /// The dotted path at which a payload has it.
    pub field: Option<String>,
    /// The words that it has become.
    pub now: Option<String>,
    /// Whether it is that field's whole value.
    pub is_whole: bool,
    /// How many of the phrase's letters an altered form has.
    pub likeness: usize,
}

type Token<'a> = (Cow<'a, str>, Range<usize>);

fn lower_case(text: &str) -> Cow<'_, str> {
    match text.is_ascii() {
        true if !text.bytes().any(|byte| byte.is_ascii_uppercase()) => text.into(),
        true => text.to_ascii_lowercase().into(),
        false => text
            .chars()
            .flat_map(char::to_lowercase)
            .map(|c| match c {
                '’' => '\'',
                'ς' => 'σ',
                other => other,
            })
            .collect(),
    }
}

/// Words and signs in lower case, without the space between them, and where each stands.
fn tokens(text: &str) -> Vec<Token<'_>> {
    let mut tokens: Vec<Token<'_>> = Vec::new();
    for (at, token) in text.split_word_bound_indices().filter(|(_, token)| !token.trim().is_empty()) {
        let is_negative = token.starts_with(|c: char| c.is_ascii_digit())
            && text[..at].strip_suffix('-').is_some_and(|before| !before.ends_with(char::is_alphanumeric));
        let start = tokens.pop_if(|_| is_negative).map_or(at, |_| at - 1);
        tokens.push((lower_case(&text[start..at + token.len()]), start..at + token.len()));
    }
    tokens
}

/// Text with the JSON in it spelt as prose: no escapes in its strings, and a space between the numbers of a list.
fn readable(text: &str) -> Cow<'_, str> {
    if !text.contains('\\') && !text.contains('[') {
        return text.into();
    }
    let (mut plain, mut rest, mut in_list) = (String::new(), text, false);
    while let Some(at) = rest.bytes().position(|byte| matches!(byte, b'\\' | b'[' | b']' | b',' | b'"')) {
        plain.push_str(&rest[..at]);
        let c = char::from(rest.as_bytes()[at]);
        rest = &rest[at..];
        // A surrogate pair, one code unit, or one letter.
        let escape = |length: usize| {
            Some((serde_json::from_str::<String>(&format!("\"{}\"", rest.get(..length)?)).ok()?, length))
        };
        let unescaped = [2, 6, 12].into_iter().filter(|_| c == '\\').find_map(escape);
        in_list = c == '[' || in_list && !matches!(c, ']' | '"');
        match &unescaped {
            Some((text, _)) => plain.push_str(text),
            None if c == ',' && in_list => plain.push_str(", "),
            None => plain.push(c),
        }
        rest = &rest[unescaped.map_or(c.len_utf8(), |(_, length)| length)..];
    }
    (plain + rest).into()
}

fn is_word(token: &str) -> bool {
    token.contains(char::is_alphanumeric)
}

/// `peanut` and `peanuts`, but never `1500` and `15000`.
fn is_akin(one: &str, other: &str) -> bool {
    let (short, long) = if one.len() < other.len() { (one, other) } else { (other, one) };
    one == other
        || short.len() >= 4
            && long.starts_with(short)
            && long.len() <= short.len() + 3
            && !short.contains(char::is_numeric)
}

/// The value at a dotted path, or else the first whose own name is the path's last. A list's index is no name.
pub fn field_in<'a>(payload: &'a Value, path: &str) -> Option<(String, &'a Value)> {
    let leaves: Vec<_> =
        json::leaves(payload).into_iter().map(|(pointer, leaf)| (json::dotted(&pointer), leaf)).collect();
    let name = path.rsplit('.').next().filter(|name| name.parse::<usize>().is_err());
    let by_name = || leaves.iter().find(|(other, _)| name.is_some() && other.rsplit('.').next() == name);
    leaves.iter().find(|(other, _)| other == path).or_else(by_name).cloned()
}

pub struct Phrase {
    tokens: Vec<String>,
    /// The tokens that are no signs.
    words: Vec<String>,
    /// A run has most texts many times.
    known: RefCell<HashMap<String, Match>>,
}

impl Phrase {
    pub fn new(text: &str) -> Option<Self> {
        let typed: Vec<String> = tokens(text).into_iter().map(|(token, _)| token.into_owned()).collect();
        let words = typed.iter().filter(|token| is_word(token)).cloned().collect();
        (!typed.is_empty()).then_some(Self { tokens: typed, words, known: RefCell::default() })
    }

    /// Case and spacing aside, and only as whole words, so that `40` is not found in `400`.
    fn stands_in(&self, tokens: &[Token<'_>]) -> bool {
        tokens.windows(self.tokens.len()).any(|there| there.iter().map(|(token, _)| token).eq(&self.tokens))
    }

    /// Spares splitting a text that does not have the same letters in a row.
    pub fn stands_in_text(&self, text: &str) -> bool {
        let unspaced = |text: &str| String::from_iter(text.split_whitespace());
        let letters = unspaced(&self.tokens.concat());
        let stands = |text: &str| {
            let lower = lower_case(text);
            self.tokens.iter().all(|token| lower.contains(token.as_str()))
                && unspaced(&lower).contains(&letters)
                && self.stands_in(&tokens(text))
        };
        stands(text) || matches!(readable(text), Cow::Owned(plain) if stands(&plain))
    }

    /// Akin words begin alike, so a text that lacks most of those beginnings has no altered form.
    fn may_be_altered_in(&self, text: &str) -> bool {
        let lower = lower_case(text);
        let is_begun = |word: &&String| lower.contains(&word[..word.floor_char_boundary(4)]);
        2 * self.words.iter().filter(is_begun).map(String::len).sum::<usize>()
            > self.words.iter().map(String::len).sum()
    }

    /// The stretch that has most of the phrase's letters in akin words, if that is more than half.
    fn altered_in(&self, text: &str) -> Option<Match> {
        let words = Some(&self.words).filter(|words| words.len() <= LONGEST_ALTERED && self.may_be_altered_in(text))?;
        let mut tokens = tokens(text);
        tokens.retain(|(token, _)| is_word(token));
        let hits: Vec<(usize, usize)> = (tokens.iter().enumerate())
            .flat_map(|(at, (token, _))| {
                words.iter().enumerate().filter(|(_, word)| is_akin(word, token)).map(move |(word, _)| (at, word))
            })
            .collect();
        let (mut counts, mut score, mut from, mut best) = (vec![0_usize; words.len()], 0, 0, (0, 0, 0));
        for (to, &(at, word)) in hits.iter().enumerate() {
            counts[word] += 1;
            score += if counts[word] == 1 { words[word].len() } else { 0 };
            while hits[from].0 + words.len() + SLACK <= at || counts[hits[from].1] > 1 {
                let gone = hits[from].1;
                counts[gone] -= 1;
                score -= if counts[gone] == 0 { words[gone].len() } else { 0 };
                from += 1;
            }
            best = if score > best.0 { (score, from, to) } else { best };
        }
        let (score, from, to) = best;
        if score * 2 <= words.iter().map(String::len).sum() {
            return None;
        }
        // A word on each side shows what took the place of a first or last one.
        let (first, last) = (hits[from].0.saturating_sub(1), (hits[to].0 + 1).min(tokens.len() - 1));
        let now = text::excerpt(&text[tokens[first].1.start..tokens[last].1.end], 160);
        // "Invoices" is no other form of "invoice 7741".
        let has_a_number = |text: &str| text.contains(char::is_numeric);
        let is_alike = has_a_number(&now) || words.len() > 2 || !words.iter().any(|word| has_a_number(word));
        is_alike.then(|| Match { presence: Presence::Changed, now: Some(now), likeness: score, ..Match::default() })
    }

    pub fn in_text(&self, text: &str) -> Match {
        if let Some(known) = self.known.borrow().get(text) {
            return known.clone();
        }
        let found = match self.stands_in_text(text) {
            true => Match { presence: Presence::Present, ..Match::default() },
            false => self.altered_in(&readable(text)).unwrap_or_default(),
        };
        self.known.borrow_mut().insert(text.to_owned(), found.clone());
        found
    }

    /// Where the payload has that field, it alone counts: `true` or `3` may well stand in another by chance.
    pub fn in_field(&self, payload: &Value, path: &str) -> Option<Match> {
        let (field, value) = field_in(payload, path)
            .filter(|_| path.rsplit('.').next().is_some_and(|key| key.parse::<usize>().is_err()))?;
        let (text, field) = (json::plain(value), Some(field));
        let same_number =
            value.is_number() && json::parse(&self.tokens.concat()).is_ok_and(|number| json::is_equal(&number, value));
        Some(match same_number || self.in_text(&text).presence == Presence::Present {
            true => Match { presence: Presence::Present, field, is_whole: true, ..Match::default() },
            false => Match {
                presence: Presence::Changed,
                field,
                now: Some(text::excerpt(&text, 160)),
                is_whole: true,
                likeness: 0,
            },
        })
    }

    /// In a value, or else as a field's name, or else across several, as in `"budget": 40`.
    pub fn in_payload(&self, payload: &Value) -> Match {
        let (mut best, leaves) = (Match::default(), json::leaves(payload));
        for (pointer, leaf) in &leaves {
            let text = json::plain(leaf);
            let finding = self.in_text(&text);
            if finding.presence > best.presence {
                let is_whole = finding.presence == Presence::Present && tokens(&text).len() == self.tokens.len();
                best = Match { field: Some(json::dotted(pointer)), is_whole, ..finding };
            }
        }
        if best.presence == Presence::Present || !self.stands_in_text(&payload.to_string()) {
            return best;
        }
        let named = leaves.iter().find_map(|(pointer, _)| {
            let keys = json::keys(pointer);
            Some(keys[..=keys.iter().position(|key| self.stands_in(&tokens(key)))?].join("."))
        });
        Match { presence: Presence::Present, field: named, ..Match::default() }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn found(phrase: &str, text: &str) -> String {
        let finding = Phrase::new(phrase).unwrap().in_text(text);
        finding.now.unwrap_or_else(|| format!("{:?}", finding.presence))
    }

    #[test]
    fn case_spacing_and_json_escapes_do_not_hide_a_phrase() {
        for (phrase, text) in [
            ("No peanuts", "Remember: no\n  PEANUTS."),
            ("no peanuts", r#"{"note": "first\nno peanuts"}"#),
            ("say \"café\"", r#"["say \"caf\u00e9\""]"#),
            ("C:\\new", "in C:\\new now"),
            ("don't", "Don’t"),
            ("花生", "不要花生酱"),
            ("40", r#"{"a":40,"b":[1]}"#),
            ("40", "[30,40,50]"),
            ("40", "30-40"),
        ] {
            assert_eq!(found(phrase, text), "Present", "{phrase}");
        }
    }

    #[test]
    fn a_part_of_a_word_or_of_a_number_is_not_the_phrase() {
        for (phrase, text) in [("40", "400, -40 or 40.5"), ("no", "a note"), ("1500", "15000"), ("500", "1,500 euros")]
        {
            assert_eq!(found(phrase, text), "Absent", "{phrase}");
        }
    }

    #[test]
    fn an_altered_phrase_is_quoted_as_it_now_reads() {
        assert_eq!(found("under 150 words", "Please keep it under 200 words, and be kind"), "it under 200 words, and");
        assert_eq!(found("no peanuts", "Fry the peanut pieces slowly"), "the peanut pieces");
        assert_eq!(found("$40", "about €40"), "about €40");
        assert_eq!(found("invoice 7741", "Settle invoices and charges"), "Absent");
        assert_eq!(found("under 150 words", "Choose your words well"), "Absent");
    }

    #[test]
    fn a_payload_has_it_in_a_value_or_as_a_name() {
        let payload = json!({"diet": {"rules": ["vegan", "no peanuts at all"]}, "budget": 40});
        let field = |phrase: &str| Phrase::new(phrase).unwrap().in_payload(&payload).field;
        assert_eq!(
            ["no peanuts", "40", "rules"].map(|it| field(it).unwrap()),
            ["diet.rules.1", "budget", "diet.rules"]
        );
        assert_eq!(Phrase::new("\"budget\": 40").unwrap().in_payload(&payload).presence, Presence::Present);
    }
}
