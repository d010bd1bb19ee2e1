//! The queue's list: what waits or has waited since it was opened, the cursor, and what is selected.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use super::filter::{self, Filter};
use crate::base::{Error, Result};
use crate::ops::{Listing, Outlook, Settled, Waiting};
use crate::session::{Item, Status};

/// A turn of a session. Its row stays through edits, decisions and retries.
pub type Key = (PathBuf, String);

pub struct Row {
    /// As it last waited.
    pub waiting: Waiting,
    /// What became of it. It stays in the list, as the way to its run.
    pub settled: Option<Settled>,
    pub is_selected: bool,
    /// Whether someone else has settled it since the last key.
    pub is_news: bool,
    searchable: OnceCell<String>,
}

/// Where the run of a row stands.
#[derive(Default)]
pub struct Standing {
    pub status: Option<Status>,
    pub outlook: Outlook,
    /// Why it has failed, or could not go on.
    pub error: Option<String>,
    /// Whether this queue is going on with it.
    pub is_running: bool,
    pub is_decided_here: bool,
    /// Of its rows.
    turns: Vec<String>,
}

#[derive(Default)]
pub struct Rows {
    /// The longest wait first, and then in the order of arrival.
    all: Vec<Row>,
    /// Places in `all`.
    shown: Vec<usize>,
    /// A place in `shown`.
    cursor: usize,
    pub filter: Filter,
    pub runs: HashMap<PathBuf, Standing>,
    pub unreadable: BTreeMap<PathBuf, Error>,
}

impl Row {
    fn new(waiting: Waiting) -> Self {
        Self { waiting, settled: None, is_selected: false, is_news: false, searchable: OnceCell::new() }
    }

    pub fn key(&self) -> Key {
        (self.waiting.session.clone(), self.waiting.turn())
    }

    pub fn item(&self) -> Item {
        self.settled.as_ref().map_or(self.waiting.id(), |settled| settled.item)
    }

    pub fn waits(&self) -> bool {
        self.settled.is_none()
    }

    /// Takes its own out of the listing. Gives `false` where its session no longer has it.
    fn update(&mut self, listing: &mut Listing) -> bool {
        let turn = self.waiting.turn();
        if let Some(now) = listing.waiting.extract_if(.., |it| it.turn() == turn).next() {
            // What was selected is what was seen.
            let is_selected = self.is_selected && self.waits() && now.seen == self.waiting.seen;
            *self = Self { is_selected, ..Self::new(now) };
            return true;
        }
        self.is_news |= self.waits();
        self.is_selected &= !self.waits();
        self.settled = listing.settled.extract_if(.., |it| it.turn == turn).next();
        self.settled.is_some()
    }
}

impl Rows {
    /// Takes in sessions as they stand now.
    pub fn update(&mut self, sessions: Vec<(PathBuf, Result<Listing>)>) {
        let was_on = self.current().map(Row::key);
        let mut listings = HashMap::new();
        for (path, listing) in sessions {
            self.unreadable.remove(&path);
            let listing = listing.map_err(|error| self.unreadable.insert(path.clone(), error)).unwrap_or_default();
            if let Some(notice) = listing.notice.as_ref().filter(|_| listing.waiting.is_empty()) {
                self.unreadable.insert(path.clone(), Error::new(notice));
            }
            if !listing.waiting.is_empty() || self.runs.contains_key(&path) {
                let run = self.runs.entry(path.clone()).or_default();
                let has_moved = (run.status, run.outlook) != (listing.status, listing.outlook);
                run.error = listing.error.clone().or(run.error.take().filter(|_| !has_moved));
                (run.status, run.outlook) = (listing.status, listing.outlook);
                listings.insert(path, listing);
            }
        }
        self.all.retain_mut(|row| listings.get_mut(&row.waiting.session).is_none_or(|listing| row.update(listing)));
        let mut new = Vec::from_iter(listings.into_values().flat_map(|listing| listing.waiting));
        new.sort_by(|a, b| (a.since, &a.session, a.id()).cmp(&(b.since, &b.session, b.id())));
        for waiting in new {
            self.runs.entry(waiting.session.clone()).or_default().turns.push(waiting.turn());
            self.all.push(Row::new(waiting));
        }
        self.show(was_on);
    }

    pub fn turns_in(&self, session: &Path) -> &[String] {
        self.runs.get(session).map_or(&[], |run| &run.turns)
    }

    pub fn change_filter(&mut self, change: impl FnOnce(&mut Filter)) {
        let was_on = self.current().map(Row::key);
        change(&mut self.filter);
        self.cursor = 0;
        self.show(was_on);
        self.go_to_what_waits();
    }

    /// What is out of sight is not selected, so that no key decides it.
    fn show(&mut self, was_on: Option<Key>) {
        self.shown.clear();
        for (place, row) in self.all.iter_mut().enumerate() {
            match self.filter.shows(&row.waiting, || row.searchable.get_or_init(|| filter::searchable(&row.waiting))) {
                true => self.shown.push(place),
                false => row.is_selected = false,
            }
        }
        let same = was_on.and_then(|(path, turn)| {
            self.shown().position(|row| row.waiting.session == path && row.waiting.turn() == turn)
        });
        self.go_to(same.unwrap_or(self.cursor));
    }

    pub fn all(&self) -> impl Iterator<Item = &Row> {
        self.all.iter()
    }

    pub fn shown(&self) -> impl DoubleEndedIterator<Item = &Row> + ExactSizeIterator + Clone {
        self.shown.iter().map(|&place| &self.all[place])
    }

    pub fn cursor(&self) -> usize {
        self.cursor
    }

    pub fn current(&self) -> Option<&Row> {
        self.all.get(*self.shown.get(self.cursor)?)
    }

    pub fn go_to(&mut self, place: usize) {
        self.cursor = place.min(self.shown.len().saturating_sub(1));
    }

    /// To the first that waits, from the cursor on and round again.
    pub fn go_to_what_waits(&mut self) {
        let mut round = self.shown().enumerate().cycle().skip(self.cursor).take(self.shown.len());
        let next = round.find(|(_, row)| row.waits()).map(|(place, _)| place);
        drop(round);
        self.go_to(next.unwrap_or(self.cursor));
    }

    pub fn forget_news(&mut self) {
        self.all.iter_mut().for_each(|row| row.is_news = false);
    }

    pub fn toggle_selected(&mut self) {
        self.shown.get(self.cursor).into_iter().for_each(|&place| self.all[place].is_selected ^= true);
    }

    /// Selects all that is shown and waits, or else nothing.
    pub fn select_all(&mut self, is_selected: bool) {
        self.shown.iter().for_each(|&place| self.all[place].is_selected = is_selected && self.all[place].waits());
    }

    pub fn selected(&self) -> impl Iterator<Item = &Row> {
        self.shown().filter(|row| row.is_selected)
    }

    /// What a key acts on: those that are selected, or else the one at the cursor.
    pub fn targets(&self) -> Vec<&Row> {
        let selected = Vec::from_iter(self.selected());
        if selected.is_empty() { Vec::from_iter(self.current()) } else { selected }
    }
}
