//! Finds the earlier replies that a text quotes.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use crate::base::words::{ByHash, Hashes, PHRASE, phrases};

/// How many of the latest replies that have a phrase are looked at.
const MOST_WITH_A_PHRASE: usize = 16;
/// So many phrases in a row are a quotation, whatever part of the reply they are.
const LONG_RUN: usize = 12;

/// A line of a reply, or a string of its JSON.
struct Part {
    turn: usize,
    /// Its phrases. The part that has those between the others counts none.
    size: usize,
}

#[derive(Default)]
pub struct Quotes {
    parts: Vec<Part>,
    /// The phrases of each turn's reply.
    sizes: HashMap<usize, usize>,
    /// For each phrase, its latest entry.
    latest: ByHash<u32>,
    /// A part, and the entry before this one with the same phrase.
    entries: Vec<(u32, Option<u32>)>,
}

pub struct Quote {
    pub turn: usize,
    pub phrases: Vec<u64>,
    /// Whether it is most of the reply.
    pub is_whole: bool,
}

impl Quotes {
    pub fn add(&mut self, turn: usize, parts: &[Vec<u64>]) {
        let (whole, mut seen, between) = (parts.concat(), Hashes::default(), self.parts.len());
        let mut all = phrases(&whole);
        self.parts.push(Part { turn, size: 0 });
        for words in parts {
            let (own, mut size) = (self.parts.len(), 0);
            for (at, phrase) in all.by_ref().take(words.len()).enumerate().filter(|(_, it)| seen.insert(*it)) {
                let part = if at + PHRASE <= words.len() { own } else { between };
                let (Ok(part_number), Ok(entry)) = (part.try_into(), self.entries.len().try_into()) else { break };
                self.entries.push((part_number, self.latest.insert(phrase, entry)));
                size += usize::from(part == own);
            }
            self.parts.extend((size > 0).then_some(Part { turn, size }));
        }
        self.sizes.insert(turn, seen.len());
    }

    fn parts_with(&self, phrase: u64) -> impl Iterator<Item = usize> {
        let entry = |at: u32| self.entries[at as usize];
        let entries = std::iter::successors(self.latest.get(&phrase).copied().map(entry), move |(_, it)| it.map(entry));
        entries.take(MOST_WITH_A_PHRASE).map(|(part, _)| part as usize)
    }

    pub fn has_any_of(&self, words: &[u64]) -> bool {
        phrases(words).any(|phrase| self.latest.contains_key(&phrase))
    }

    /// Whether most of these words are from some reply.
    pub fn has_most_of(&self, words: &[u64]) -> bool {
        2 * phrases(words).filter(|phrase| self.latest.contains_key(phrase)).count() > phrases(words).count()
    }

    /// Each stretch of the text is put down to one reply: the one that has most of it, and of equals the one with the
    /// highest `rank`. One with no rank, or whose quotation is not `accepted`, is left out.
    pub fn find<R: Ord>(
        &self,
        words: &[u64],
        rank: impl Fn(usize) -> Option<R>,
        accepted: impl Fn(&Quote) -> bool,
    ) -> Vec<Quote> {
        let text = Vec::from_iter(phrases(words));
        let mut hits = BTreeMap::<usize, Vec<(usize, usize)>>::new();
        for (at, phrase) in text.iter().enumerate() {
            self.parts_with(*phrase).for_each(|part| hits.entry(self.parts[part].turn).or_default().push((at, part)));
        }
        // Most replies that have a phrase of a long text have only that one, by chance.
        hits.retain(|turn, hits| hits.len() > 1 || self.parts[hits[0].1].size == 1 || self.sizes.get(turn) == Some(&1));
        let distinct = |hits: &[(usize, usize)]| Hashes::from_iter(hits.iter().map(|(at, _)| text[*at])).len();
        let mut hits = Vec::from_iter(hits.into_iter().filter_map(|(turn, hits)| Some((rank(turn)?, turn, hits))));
        hits.sort_by(|one, other| (&other.0, other.1).cmp(&(&one.0, one.1)));
        hits.sort_by_cached_key(|(.., hits)| Reverse(distinct(hits)));

        let (mut is_taken, mut quotes) = (vec![false; text.len()], Vec::new());
        for (_, turn, mut hits) in hits {
            // A second copy of the words is left for another reply that has them.
            let mut seen = Hashes::default();
            hits.retain(|(at, _)| !is_taken[*at] && seen.insert(text[*at]));
            let is_whole = 5 * hits.len() >= 3 * self.sizes.get(&turn).copied().unwrap_or(0);
            let quote = Quote { turn, phrases: hits.iter().map(|(at, _)| text[*at]).collect(), is_whole };
            if !hits.is_empty() && (is_whole || self.has_a_whole_part(&hits)) && accepted(&quote) {
                hits.iter().for_each(|(at, _)| is_taken[*at] = true);
                quotes.push(quote);
            }
        }
        quotes
    }

    fn has_a_whole_part(&self, hits: &[(usize, usize)]) -> bool {
        hits.chunk_by(|one, next| one.0 + 1 == next.0).any(|run| {
            let is_whole = |same: &[(usize, usize)]| {
                let size = self.parts[same[0].1].size;
                size > 0 && 4 * (same.len() + usize::from(size > 2)) >= 3 * size
            };
            run.len() >= LONG_RUN || run.chunk_by(|one, next| one.1 == next.1).any(is_whole)
        })
    }
}
