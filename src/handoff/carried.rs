//! Whether a field repeats what its agent was given: the words, every number, and what is ruled out.

use std::collections::HashSet;

use unicode_segmentation::UnicodeSegmentation;

use super::quantity::{self, Quantity};
use crate::base::text::{self, is_among};

/// These negate what follows them. So does any word that ends in "n't".
const NEGATIONS: &str = "no not never without none nothing neither nor non cannot dont avoid avoids avoiding exclude \
    excludes excluding except omit skip allergic";
/// These negate what precedes them, as in "peanut-free".
const NEGATIONS_AFTER: &str = "free forbidden prohibited banned excluded allergy";
/// With only these after it, a negation is about what precedes it, as in "peanuts are not allowed".
const VERDICTS: &str = "be allowed permitted wanted included used acceptable ok okay please thanks at all";
/// A negation does not reach past these.
const CONTRASTS: &str = "but with just only instead";
/// "No more than 150" sets a limit, and does not rule 150 out.
const LIMITS: &str = "than exceed exceeding over above beyond under below after before past";

/// What a field says, for looking things up in.
pub struct Kept {
    words: HashSet<String>,
    /// The words and the quantities of each line.
    lines: Vec<(HashSet<String>, Vec<Quantity>)>,
    negated: HashSet<String>,
    affirmed: HashSet<String>,
}

impl Kept {
    /// The field's entries are the lines of `text`.
    pub fn of(text: &str) -> Self {
        let (mut negated, mut affirmed) = (HashSet::new(), HashSet::new());
        for clause in clauses(text) {
            if clause.negated.iter().any(|word| is_among(LIMITS, word)) {
                affirmed.extend(clause.negated.iter().map(|word| stem(word)));
            }
            negated.extend(clause.negated.iter().map(|word| stem(word)));
            affirmed.extend(clause.affirmed.iter().map(|word| stem(word)));
        }
        let words = text.unicode_words().map(normalised).collect();
        let line = |line: &str| (line.unicode_words().map(normalised).collect(), quantity::all_in(line));
        Self { words, lines: text.split(['\n', ';']).map(line).collect(), negated, affirmed }
    }

    /// How it fails to carry one part of what was given.
    pub fn objection(&self, part: &str) -> Option<String> {
        let part = without_list_number(part);
        let quoted = format!("\"{}\"", text::excerpt(part, 60));
        let wanted = significant(part.unicode_words().map(normalised).collect());
        if wanted.iter().filter(|word| self.words.contains(*word)).count() * 2 < wanted.len() {
            return Some(format!("dropped {quoted}"));
        }
        let clauses = clauses(part);
        if clauses.iter().any(|clause| !self.also_negates(&clause.negated)) {
            return Some(format!("dropped the negation of {quoted}"));
        }
        let kept = self.quantities_about(&wanted);
        if let Some(lost) = quantity::all_in(part).iter().find(|given| !given.is_among(&kept)) {
            return Some(format!("dropped the number {} of {quoted}", text::excerpt(&lost.number, 40)));
        }
        let is_reversed = |clause: &Clause| {
            let is_only_negated = |word: &String| self.negated.contains(word) && !self.affirmed.contains(word);
            let stems: Vec<String> = significant(clause.affirmed.clone()).iter().map(|word| stem(word)).collect();
            clause.negated.is_empty() && !stems.is_empty() && stems.iter().all(is_only_negated)
        };
        clauses.iter().any(is_reversed).then(|| format!("negates {quoted}"))
    }

    /// Those of the lines that have all of these words and a number. If there is no such line, those of all.
    fn quantities_about(&self, words: &[String]) -> Vec<&Quantity> {
        let subject = || words.iter().filter(|word| !word.contains(char::is_numeric));
        let about = self.lines.iter().filter(|(own, _)| subject().all(|word| own.contains(word)));
        let found: Vec<&Quantity> = about.flat_map(|(_, quantities)| quantities).collect();
        let is_whole = found.len() >= words.len() - subject().count();
        if is_whole && !found.is_empty() { found } else { self.lines.iter().flat_map(|(_, all)| all).collect() }
    }

    /// The first of the words that it has at all decides.
    fn also_negates(&self, words: &[String]) -> bool {
        let mut stems = significant(words.to_vec()).into_iter().map(|word| stem(&word));
        let first = stems.find(|word| self.negated.contains(word) || self.affirmed.contains(word));
        words.is_empty() || first.is_some_and(|word| self.negated.contains(&word))
    }
}

/// The words of a clause, without its negation itself.
struct Clause {
    affirmed: Vec<String>,
    negated: Vec<String>,
}

fn clauses(text: &str) -> Vec<Clause> {
    let (mut clauses, text) = (Vec::new(), text.replace("No. ", "number "));
    for sentence in text.split(['\n', ';', '!', '?', '(', ')']).flat_map(|part| part.split(". ")) {
        let mut follows_negation = false;
        for piece in sentence.split(", ") {
            let words: Vec<String> = piece.unicode_words().map(normalised).collect();
            for stretch in words.split_inclusive(|word| word == "and" || is_among(CONTRASTS, word)) {
                let ends_in_contrast = stretch.last().is_some_and(|word| is_among(CONTRASTS, word));
                let own = stretch.iter().filter(|word| *word != "and" && !is_among(CONTRASTS, word));
                let own: Vec<String> = own.cloned().collect();
                // The rest of a list, as in "no peanuts, eggs or milk".
                let is_item = own.len() <= 1 || own.iter().any(|word| word == "or");
                let is_inherited = follows_negation && is_item;
                let clause = Clause::of(own, is_inherited);
                follows_negation = (is_inherited || !clause.negated.is_empty()) && !ends_in_contrast;
                clauses.push(clause);
            }
        }
    }
    clauses
}

impl Clause {
    fn of(mut words: Vec<String>, is_negated: bool) -> Self {
        let is_negation = |word: &String| is_among(NEGATIONS, word) || word.ends_with("n't");
        if let Some(at) = words.iter().position(is_negation) {
            let after = words.split_off(at).split_off(1);
            if after.iter().all(|word| is_among(VERDICTS, word)) {
                return Self { affirmed: Vec::new(), negated: words };
            }
            return Self { affirmed: words, negated: after };
        }
        match words.iter().skip(1).position(|word| is_among(NEGATIONS_AFTER, word)) {
            Some(last) if words[last] != "feel" => {
                Self { affirmed: words.split_off(last + 1).split_off(1), negated: words }
            }
            _ if is_negated => Self { affirmed: Vec::new(), negated: words },
            _ => Self { affirmed: words, negated: Vec::new() },
        }
    }
}

fn normalised(word: &str) -> String {
    word.to_lowercase().replace('’', "'")
}

fn stem(word: &str) -> String {
    word.strip_suffix('s').unwrap_or(word).to_owned()
}

/// Short words count only where there are no others.
fn significant(mut words: Vec<String>) -> Vec<String> {
    let is_significant = |word: &String| word.chars().count() > 3 || word.contains(char::is_numeric);
    if words.iter().any(is_significant) {
        words.retain(is_significant);
    }
    words
}

fn without_list_number(part: &str) -> &str {
    let (part, rest) = (part.trim_start(), part.trim_start().trim_start_matches(|c: char| c.is_ascii_digit()));
    let item = rest.strip_prefix(". ").or(rest.strip_prefix(") "));
    item.filter(|_| part.len() - rest.len() <= 2).unwrap_or(part)
}

#[cfg(test)]
mod tests {
    use super::*;

    const LOST: [(&str, &str, &str); 25] = [
        ("no peanuts", "with peanuts", "dropped the negation of"),
        ("no peanuts", "with peanuts and no cheese", "dropped the negation of"),
        ("no peanuts", "no cheese\npeanuts", "dropped the negation of"),
        ("no peanuts", "no cheese, add peanuts", "dropped the negation of"),
        ("vegetarian meals without MSG", "vegetarian meals", "dropped the negation of"),
        ("Don’t contact the customer", "Contact the customer", "dropped the negation of"),
        ("deliver Monday, not Tuesday", "deliver Tuesday, not Monday", "dropped the negation of"),
        ("gluten-free bread", "gluten bread", "dropped the negation of"),
        ("no more than 150 words", "more than 150 words", "dropped the negation of"),
        ("no peanuts, eggs or milk", "no peanuts\neggs or milk", "dropped the negation of"),
        ("with peanuts", "without peanuts", "negates"),
        ("budget of 500 euros", "budget of 5000 euros", "dropped the number 500 of"),
        ("budget of 500 euros", "budget of 1,500 euros", "dropped the number 500 of"),
        ("give a dose of 0.5mg daily", "give a dose of 5mg daily", "dropped the number 0.5 of"),
        ("store frozen at -18 degrees", "store frozen at 18 degrees", "dropped the number -18 of"),
        (
            "arrive between 2026-03-01 and noon",
            "arrive between 2026-03-10 and noon",
            "dropped the number 2026-03-01 of",
        ),
        ("needs the Python 3.10 runtime", "needs the Python 3.1 runtime", "dropped the number 3.10 of"),
        ("total budget of $5k", "total budget of $5M", "dropped the number 5 of"),
        ("total budget of $500", "total budget of €500", "dropped the number 500 of"),
        ("give 5 mg daily", "give 5 g daily", "dropped the number 5 of"),
        ("keep latency < 200 ms", "keep latency > 200 ms", "dropped the number 200 of"),
        ("price under 500 euros", "price over 500 euros", "dropped the number 500 of"),
        ("2 adults and 3 children", "3 adults and 2 children", "dropped the number 2 of"),
        ("hotel budget 500", "hotel budget 900\nflight budget 500", "dropped the number 500 of"),
        ("table for two adults", "table for three adults", "dropped the number 2 of"),
    ];

    #[test]
    fn a_changed_number_or_negation_is_not_carried() {
        for (given, field, how) in LOST {
            assert_eq!(Kept::of(field).objection(given), Some(format!("{how} \"{given}\"")), "{field}");
        }
    }

    #[test]
    fn a_copy_is_always_carried() {
        for text in LOST.iter().flat_map(|(given, field, _)| [given, field]) {
            let kept = Kept::of(&format!("Something else\n{text}\nNot that"));
            assert_eq!(text.lines().find_map(|part| kept.objection(part)), None);
        }
    }

    #[test]
    fn so_is_the_same_in_other_words() {
        for (given, field) in [
            ("no peanuts", "Avoid shellfish, peanuts and eggs."),
            ("no peanuts", "Peanuts are not allowed"),
            ("no peanuts", "must be peanuts-free"),
            ("do not use jargon", "Plain words, without any jargon"),
            ("under 150 words", "no more than 150 words"),
            ("plain language", "no jargon, just plain language"),
            ("budget of $1,500.00 total", "total budget: 1500 dollars"),
            ("table for two adults", "table for 2 adults"),
            ("Ship order No. 5 today", "Ship order #5 today"),
            ("price under $19.90 each", "price not over $19.9 each"),
            ("give 5mg daily", "give 5 mg daily"),
            ("2. pages 10-20 only", "only pages 10 to 20"),
        ] {
            assert_eq!(Kept::of(field).objection(given), None, "{given}");
        }
    }
}
