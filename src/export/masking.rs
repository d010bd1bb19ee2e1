//! Keeps keys, and what a person has named, out of an export.

use std::collections::BTreeSet;

use crate::base::redaction::{self, Redaction};
use crate::base::secrets::{self, Key};
use crate::base::{Error, Result, text};
use crate::session::Run;

pub struct Masking {
    keys: Vec<Key>,
    redaction: Redaction,
    /// The patterns that have matched nothing so far.
    idle: Vec<regex::Regex>,
    /// What the keys are that have been masked.
    pub masked: BTreeSet<String>,
}

/// Names and codes, which give a match away also where they stand alone or inside another word.
fn telling_words(found: &str) -> impl Iterator<Item = &str> {
    let is_telling = |word: &&str| word.contains(|c: char| c.is_uppercase() || c.is_numeric());
    found.split(|c: char| !c.is_alphanumeric()).filter(|word| word.chars().count() >= 5).filter(is_telling)
}

impl Masking {
    /// Whatever looks like a key is masked too.
    pub fn new(keys: Vec<Key>, patterns: &[String]) -> Result<Self> {
        let idle = patterns.iter().map(|source| redaction::pattern(source)).collect::<Result<_>>()?;
        Ok(Self { keys, redaction: Redaction::new(patterns, &Default::default())?, idle, masked: BTreeSet::new() })
    }

    fn look_at(&mut self, text: &str) {
        for key in secrets::keys_in(text, &self.keys) {
            self.masked.insert(key.what.clone());
            self.keys.extend((!self.keys.contains(&key)).then_some(key));
        }
        if !self.redaction.is_empty() {
            self.idle.retain(|pattern| !pattern.is_match(text));
            self.redaction.find_in(text);
        }
    }

    fn masked(&self, text: &str) -> String {
        self.redaction.masked(&secrets::masked(text, &secrets::keys_in(text, &self.keys)))
    }

    /// This comes first, since a summary or a diff may cut a word in two.
    pub fn run(&mut self, run: &Run) -> Result<Run> {
        let (patterns, mut words) = (self.idle.clone(), BTreeSet::new());
        if !patterns.is_empty() {
            run.with_texts(&mut |text| {
                let found = patterns.iter().flat_map(|pattern| pattern.find_iter(text));
                words.extend(found.flat_map(|it| telling_words(it.as_str())).map(str::to_lowercase));
                text.to_owned()
            });
            let anywhere = (!words.is_empty()).then(|| format!("(?i){}", text::join(words, "|")));
            let all = patterns.iter().map(|pattern| pattern.as_str().to_owned()).chain(anywhere);
            self.redaction = Redaction::new(&Vec::from_iter(all), &Default::default())?;
        }
        let same = run.with_texts(&mut |text| {
            self.look_at(text);
            text.to_owned()
        });
        let is_clean = self.masked.is_empty() && self.redaction.is_empty();
        Ok(if is_clean { same } else { run.with_texts(&mut |it| self.masked(it)) })
    }

    /// For all that is written of such a run, since its notes and checks may quote it. It is also safe on a terminal.
    pub fn text(&mut self, text: &str) -> String {
        self.look_at(text);
        text::visible(&self.masked(text)).into_owned()
    }

    /// A slip in a pattern would leave in what it was meant for.
    pub fn require_matches(&self) -> Result<()> {
        self.idle.first().map_or(Ok(()), |pattern| {
            Err(Error::new(format!("`{pattern}` matches nothing in this run, so nothing was written"))
                .hint("A pattern minds case unless it begins with (?i)."))
        })
    }
}
