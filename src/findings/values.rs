//! The ids, amounts, dates, numbers, names and constraints in a text.

use super::terms::{sentences, telling_terms, term_of_number, term_of_word};
use crate::base::text::{is_among, name_words};
use crate::base::words::plain_words;

/// A longer text is read only so far.
const LONGEST: usize = 6000;
const MOST_VALUES: usize = 48;
const MONTHS: &str = "january february march april may june july august september october november december jan feb \
    mar apr jun jul aug sep sept oct nov dec";
const CURRENCIES: &str = "eur usd gbp chf jpy cad aud sek nok dkk pln inr euro euros dollar dollars pound pounds";
/// A number after one of these is an id.
const NUMBERED: &str = "order invoice ticket booking account case claim policy customer reference ref id no number \
    reservation flight parcel shipment room issue contract serial code sku member patient receipt";
/// One of these just before a value makes it a limit.
const LIMITS: &str = "under below max maximum most least budget cap capped limit within before deadline until exactly \
    exceed than minimum latest must";
const EXCLUDING: &str = "no without avoid allergic";
/// What follows "no" in a turn of phrase.
const IDIOMS: &str = "idea rush problem longer more less later one need matter worries other doubt reason answer reply \
    response luck sign way thanks further extra any the success";
const FILLERS: &str = "the a an my our your is are was were of to for on in at and it its be has have with number no";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    Id,
    Amount,
    Date,
    Number,
    Name,
    Quote,
    /// What is ruled out, as in "no peanuts".
    Exclusion,
}

pub struct Value<'a> {
    pub text: &'a str,
    /// The words that say what it is, in lower case.
    pub label: Vec<String>,
    pub shape: Shape,
    pub is_a_constraint: bool,
    terms: Vec<u64>,
}

impl Value<'_> {
    pub fn is_in(&self, has_term: impl Fn(u64) -> bool) -> bool {
        let found = self.terms.iter().filter(|term| has_term(**term)).count();
        if self.shape == Shape::Id { found == self.terms.len() } else { 2 * found >= self.terms.len() }
    }

    /// The words with which somebody would ask for one of its shape.
    pub fn asking_words(&self) -> &'static str {
        match self.shape {
            Shape::Id => "id number reference code",
            Shape::Amount => "budget amount price much spend",
            Shape::Date => "date dates when day deadline",
            Shape::Number => "many",
            Shape::Name => "name where who city destination",
            Shape::Quote | Shape::Exclusion => "",
        }
    }
}

/// A word with the signs inside it, and where it stands.
type Token<'a> = (usize, &'a str);

fn tokens(sentence: &str) -> Vec<Token<'_>> {
    let parts = sentence.split(|c: char| c.is_whitespace() || "\"{}[]()".contains(c));
    let bare = parts.map(|part| part.trim_matches(|c: char| !c.is_alphanumeric() && !"#$€£¥".contains(c)));
    let placed = bare.filter(|it| !it.is_empty()).map(|it| (it.as_ptr().addr() - sentence.as_ptr().addr(), it));
    placed.collect()
}

fn has_digit(word: &str) -> bool {
    word.contains(|c: char| c.is_ascii_digit())
}

fn is_capitalised(word: &str) -> bool {
    word.starts_with(char::is_uppercase) && word.chars().nth(2).is_some_and(char::is_lowercase) && !has_digit(word)
}

/// The value that begins with the token at `index`: its shape, and the tokens that it spans.
fn shape_at(tokens: &[Token<'_>], index: usize) -> Option<(Shape, usize, usize)> {
    let is_plain = tokens[index].1.bytes().all(|byte| byte.is_ascii_lowercase());
    if is_plain && !EXCLUDING.contains(tokens[index].1) {
        return None;
    }
    let lower =
        |index: Option<usize>| index.and_then(|it| tokens.get(it)).map(|(_, it)| it.to_lowercase()).unwrap_or_default();
    let (word, before, after) = (tokens[index].1, lower(index.checked_sub(1)), lower(Some(index + 1)));
    let (digits, letters) =
        (word.matches(|c: char| c.is_ascii_digit()).count(), word.matches(char::is_alphabetic).count());
    let is_a_day = (1..=2).contains(&digits) && word.starts_with(|c: char| c.is_ascii_digit()) && letters <= 2;
    let has_a_unit =
        word.trim_end_matches(char::is_alphabetic).chars().all(|c| c.is_ascii_digit() || ".,-".contains(c));
    let is_numbered = name_words(&before).last().is_some_and(|last| is_among(NUMBERED, last));
    let shape = match () {
        _ if word.contains('@') && word.contains('.') || word.contains("://") => Shape::Id,
        _ if digits == 0 && is_among(EXCLUDING, &word.to_lowercase()) => {
            let object = index + 1 + usize::from(after == "to");
            let name = tokens.get(object).map(|(_, it)| it.to_lowercase());
            return name
                .filter(|it| it.len() > 2 && !is_among(IDIOMS, it) && !has_digit(it))
                .map(|_| (Shape::Exclusion, index, object));
        }
        _ if digits == 0 => {
            let is_a_name = |(_, it): &&Token<'_>| is_capitalised(it) && !is_among(MONTHS, &it.to_lowercase());
            let count = tokens[index..].iter().take_while(is_a_name).count();
            return (index > 0 && count > 0).then(|| (Shape::Name, index, index + count - 1));
        }
        _ if is_a_day && is_among(MONTHS, &after) => return Some((Shape::Date, index, index + 1)),
        _ if is_a_day && is_among(MONTHS, &before) => return Some((Shape::Date, index - 1, index)),
        _ if letters == 0 && word.split(['-', '/']).count() == 3 && digits <= 8 => Shape::Date,
        _ if is_among(CURRENCIES, &after) => return Some((Shape::Amount, index, index + 1)),
        _ if word.contains(['$', '€', '£', '¥']) || is_among(CURRENCIES, &before) => Shape::Amount,
        _ if word.starts_with('#') || is_numbered && digits > 1 || !has_a_unit && letters > 0 && word.len() > 3 => {
            Shape::Id
        }
        _ if digits == word.len() && digits > 4 => Shape::Id,
        _ if index == 0 && digits == word.len() && digits < 3 => return None,
        _ => {
            return Some((
                Shape::Number,
                index,
                index + usize::from(letters == 0 && after.len() > 1 && !is_among(FILLERS, &after)),
            ));
        }
    };
    Some((shape, index, index))
}

/// Those by which it is found again, whatever has become of its spelling.
fn terms_of(shape: Shape, text: &str) -> Vec<u64> {
    let numbers = text.split(|c: char| !c.is_ascii_digit() && c != ',' && c != '.').filter(|it| has_digit(it));
    match shape {
        Shape::Id if text.contains(['@', '/']) => telling_terms(text),
        Shape::Id => numbers.max_by_key(|it| it.len()).and_then(term_of_number).into_iter().collect(),
        Shape::Date if text.find('-') == Some(4) => numbers.rev().take(1).filter_map(term_of_number).collect(),
        Shape::Amount | Shape::Date | Shape::Number => numbers.take(1).filter_map(term_of_number).collect(),
        Shape::Name => plain_words(text).map(term_of_word).collect(),
        Shape::Quote => telling_terms(text),
        Shape::Exclusion => plain_words(text).next_back().map(term_of_word).into_iter().collect(),
    }
}

/// In prose only, since JSON has quotation marks around everything.
fn quotations(text: &str) -> impl Iterator<Item = &str> {
    let is_prose = !text.contains("\":") && text.matches(['"', '“', '”']).count().is_multiple_of(2);
    let quoted = text.split(['"', '“', '”']).skip(1).step_by(2).filter(move |_| is_prose);
    let is_code = |quote: &str| quote.contains(['\n', '{', '*', '=', '<']) || text.contains(&format!("(\"{quote}"));
    quoted.filter(move |quote| (1..=12).contains(&plain_words(quote).count()) && !is_code(quote))
}

pub fn all_in(text: &str) -> Vec<Value<'_>> {
    let text = &text[..text.floor_char_boundary(LONGEST)];
    let value = |shape, text, label, is_a_constraint| Value {
        text,
        label,
        shape,
        is_a_constraint,
        terms: terms_of(shape, text),
    };
    let mut found = Vec::from_iter(quotations(text).map(|quote| value(Shape::Quote, quote, Vec::new(), true)));
    for sentence in sentences(text) {
        let (tokens, mut next) = (tokens(sentence), 0);
        for index in 0..tokens.len() {
            let Some((shape, first, last)) = shape_at(&tokens, index).filter(|_| index >= next) else { continue };
            let words = |count: usize| tokens[..first].iter().rev().take(count).flat_map(|(_, word)| name_words(word));
            let is_limited =
                words(4).any(|it| is_among(LIMITS, &it)) || shape == Shape::Date && words(1).any(|it| it == "by");
            let is_telling = |word: &String| {
                word.len() > 2 && !has_digit(word) && !is_among(FILLERS, word) && !is_among(LIMITS, word)
            };
            let label = (1..=3).map(|count| Vec::from_iter(words(count).filter(is_telling))).find(|it| !it.is_empty());
            let span = &sentence[tokens[first].0..tokens[last].0 + tokens[last].1.len()];
            if found.iter().all(|it: &Value<'_>| !it.text.contains(span)) && found.len() < MOST_VALUES {
                found.push(value(shape, span, label.unwrap_or_default(), is_limited && shape != Shape::Name));
            }
            next = last + 1;
        }
    }
    found.retain(|value| !value.terms.is_empty());
    found.truncate(MOST_VALUES);
    found
}

#[cfg(test)]
mod tests {
    use super::super::terms::terms;
    use super::*;

    #[test]
    fn values_are_read_whole_and_a_limit_is_marked() {
        let read = |text| {
            Vec::from_iter(
                all_in(text).iter().map(|it| format!("{}{}", it.text, if it.is_a_constraint { "!" } else { "" })),
            )
        };
        assert_eq!(read("Move booking HX-7731 to 14 March for Ines Okoro."), ["HX-7731", "14 March", "Ines Okoro"]);
        assert_eq!(read("Spend under 1,200 EUR by 2026-05-01. No rush."), ["1,200 EUR!", "2026-05-01!"]);
        assert_eq!(
            read("Dinner for 6 people, no peanuts, and say \"gluten free\"."),
            ["gluten free!", "6 people", "no peanuts"]
        );
        assert_eq!(read(r#"{"customer_id": "C-8812", "plan": "gold"}"#), ["C-8812"]);
    }

    #[test]
    fn a_value_is_found_in_another_spelling_and_not_in_another_value() {
        for (given, passed, is_there) in [
            ("at most $1,200", "a budget of 1200.00 dollars", true),
            ("at most $1,200", "a budget of 120 dollars", false),
            ("booking HX-7731", "reference hx7731", true),
            ("on 2026-03-04", "on 4 March", true),
            ("for 6 people", "six guests", true),
            ("no peanuts", "a peanut-free menu", true),
            ("order 1182", "order 11820", false),
        ] {
            let terms = terms(passed);
            assert_eq!(all_in(given)[0].is_in(|term| terms.contains(&term)), is_there, "{given}");
        }
    }
}
