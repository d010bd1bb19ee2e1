//! Finds the sessions in files and folders, and reads those that have changed since it last looked.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use super::queue::Listing;
use crate::base::{Error, ErrorKind, Result, files, json, text};
use crate::session::{self, FileKind, Stamp, catalog};

/// Fewer files than this are not worth another thread.
const FILES_FOR_A_THREAD: usize = 8;

pub struct Scanner {
    /// With none, it looks at every session that this user has started.
    places: Vec<PathBuf>,
    known: HashMap<PathBuf, Known>,
}

#[derive(Default)]
struct Known {
    /// `None` where it has to be read again although it has not changed, as after a `chmod`.
    stamp: Option<Stamp>,
    is_locked: Option<bool>,
    /// Those that have waited at some look.
    turns: Vec<String>,
    error: Option<Error>,
}

/// The files of one look, each once however many names it has.
#[derive(Default)]
struct Found {
    files: Vec<(PathBuf, Result<Option<Stamp>>)>,
    real: HashSet<PathBuf>,
}

impl Found {
    fn add(&mut self, path: PathBuf, real: PathBuf) {
        let metadata = fs::metadata(&path);
        if !self.real.insert(real.clone()) {
            return;
        }
        match metadata.as_ref().map(|it| (it.is_dir(), it.is_file())) {
            Ok((true, _)) => self.add_folder(path, &real),
            Ok((_, true)) => self.files.push((path, Ok(Stamp::of(metadata)))),
            _ => {}
        }
    }

    fn add_folder(&mut self, folder: PathBuf, real: &Path) {
        let mut entries = match fs::read_dir(&folder) {
            Ok(entries) => Vec::from_iter(entries.flatten()),
            Err(error) => return self.files.push((folder.clone(), Err(files::failure("read", &folder, error)))),
        };
        entries.retain(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
        entries.sort_by_cached_key(fs::DirEntry::file_name);
        for entry in entries {
            let is_a_link = entry.file_type().is_ok_and(|kind| kind.is_symlink());
            self.add(
                entry.path(),
                if is_a_link { files::absolute(&entry.path()) } else { real.join(entry.file_name()) },
            );
        }
    }
}

impl Scanner {
    /// Fails for a place that is not there.
    pub fn new(places: &[PathBuf]) -> Result<Self> {
        for place in places {
            let is_a_folder = fs::metadata(place).map_err(|error| files::failure("read", place, error))?.is_dir();
            match is_a_folder {
                true => fs::read_dir(place).map(drop).map_err(|error| files::failure("read", place, error))?,
                false => FileKind::of(place).map(drop)?,
            }
        }
        Ok(Self { places: places.to_vec(), known: HashMap::new() })
    }

    pub fn words(&self) -> String {
        let places = text::join(self.places.iter().map(|place| place.display()), " ");
        if places.is_empty() { "your sessions".into() } else { places }
    }

    /// Whether it was named itself, and not found in a folder.
    pub fn is_named(&self, path: &Path) -> bool {
        self.places.iter().any(|place| place == path)
    }

    fn find(&self) -> Vec<(PathBuf, Result<Option<Stamp>>)> {
        let mut found = Found::default();
        let own = if self.places.is_empty() { catalog::all().unwrap_or_default() } else { Vec::new() };
        own.into_iter().for_each(|(_, path)| found.add(path.clone(), path));
        // Files first, so that one which is in a folder too counts as named.
        let (folders, named): (Vec<_>, Vec<_>) = self.places.iter().partition(|place| place.is_dir());
        named.into_iter().chain(folders).for_each(|place| found.add(place.clone(), files::absolute(place)));
        found.files
    }

    /// `None` for a file of another kind.
    fn read(&self, path: &Path) -> Option<Result<Listing>> {
        if !self.places.is_empty() && !self.is_named(path) {
            match FileKind::may_be_a_session(path) {
                Ok(is_a_session) => is_a_session.then_some(())?,
                Err(error) => return path.extension().filter(|it| *it == "jsonl").map(|_| Err(error)),
            }
        }
        let turns = self.known.get(path).map_or(&[][..], |known| &known.turns);
        Some(Listing::read(path, turns).map(|(listing, _)| listing))
    }

    fn read_all(&self, paths: &[&PathBuf]) -> HashMap<PathBuf, Result<Listing>> {
        let next = AtomicUsize::new(0);
        let work = || {
            let mine = std::iter::from_fn(|| paths.get(next.fetch_add(1, Ordering::Relaxed)));
            Vec::from_iter(mine.filter_map(|&path| Some((path.clone(), self.read(path)?))))
        };
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        std::thread::scope(|scope| {
            let helpers = 1..cores.min(paths.len() / FILES_FOR_A_THREAD);
            let helpers = Vec::from_iter(helpers.filter_map(|_| json::thread().spawn_scoped(scope, work).ok()));
            work().into_iter().chain(helpers.into_iter().flat_map(|it| it.join().unwrap_or_default())).collect()
        })
    }

    /// The sessions that are new, have changed or cannot be read. One that is gone has an empty listing.
    pub fn look(&mut self) -> Vec<(PathBuf, Result<Listing>)> {
        let found = self.find();
        let is_unchanged = |path: &PathBuf, stamp: Option<Stamp>| {
            self.known.get(path).is_some_and(|known| {
                known.stamp == stamp && known.is_locked.is_none_or(|was| was == session::is_locked(path))
            })
        };
        let present = HashSet::<_>::from_iter(found.iter().map(|(path, _)| path.clone()));
        let changed = found.into_iter().filter(|(path, stamp)| !stamp.as_ref().is_ok_and(|it| is_unchanged(path, *it)));
        let changed = Vec::from_iter(changed);
        let mut read = self.read_all(&Vec::from_iter(changed.iter().filter(|it| it.1.is_ok()).map(|(path, _)| path)));

        let gone = self.known.extract_if(|path, _| !present.contains(path));
        let mut news = Vec::from_iter(gone.map(|(path, _)| (path, Ok(Listing::default()))));
        for (path, stamp) in changed {
            let listing = stamp.clone().err().map(Err).or_else(|| read.remove(&path));
            let was_known = self.known.contains_key(&path);
            let known = self.known.entry(path.clone()).or_default();
            let error = listing.as_ref().and_then(|it| it.as_ref().err()).cloned();
            known.stamp = stamp.ok().flatten().filter(|_| error.as_ref().is_none_or(|it| it.kind != ErrorKind::System));
            known.is_locked = None;
            if let Some(Ok(listing)) = &listing {
                known.is_locked = listing.is_locked;
                known.turns.extend(listing.waiting.iter().map(|it| it.turn()));
                known.turns.sort();
                known.turns.dedup();
            }
            let is_old_news = error.is_some() && known.error == error;
            known.error = error;
            let listing = listing.or_else(|| was_known.then(|| Ok(Listing::default())));
            news.extend(listing.filter(|_| !is_old_news).map(|listing| (path, listing)));
        }
        news
    }
}
