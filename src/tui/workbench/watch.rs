//! Reads the pipeline file again whenever it or a file that it names changes. It sleeps until one does.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::Duration;

use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::mpsc as reports;

use crate::base::{Result, files, json};
use crate::pipeline::{Origin, Pipeline};

/// An editor saves in several steps, and the file is empty or gone between them.
const SETTLING: Duration = Duration::from_millis(60);

pub type Reading = Result<Arc<Pipeline>>;

enum Wake {
    Changed,
    Stop,
}

pub struct Watch {
    pub file: PathBuf,
    wake: mpsc::Sender<Wake>,
    readings: reports::UnboundedReceiver<Reading>,
}

pub fn read(file: &Path) -> Reading {
    read_noting(file).0
}

/// With the paths at which a change would count: each file's own, and where its links lead.
fn read_noting(file: &Path) -> (Reading, Vec<PathBuf>) {
    let (origin, named) = (Origin::Path(file.to_owned()), RefCell::new(vec![file.to_owned()]));
    let note = |name: &str| named.borrow_mut().push(origin.beside(name));
    let reading = origin.require().and_then(|origin| Pipeline::load_noting(origin, &note)).map(Arc::new);
    let both = |path: PathBuf| {
        [files::absolute(&path), files::absolute(files::folder_of(&path)).join(path.file_name().unwrap_or_default())]
    };
    (reading, named.into_inner().into_iter().flat_map(both).collect())
}

impl Watch {
    /// Where the system will not report changes, the first reading is the only one.
    pub fn start(file: PathBuf) -> Self {
        let ((wake, woken), (outbox, readings)) = (mpsc::channel(), reports::unbounded_channel());
        let (path, changed) = (file.clone(), wake.clone());
        let watch = move || {
            let names = Arc::new(Mutex::new(BTreeSet::<PathBuf>::new()));
            let known = names.clone();
            let tell = move |event: notify::Result<notify::Event>| {
                let known = known.lock().unwrap_or_else(PoisonError::into_inner);
                let matters = |path: &PathBuf| known.iter().any(|name| name.starts_with(path));
                if event.is_ok_and(|event| event.paths.iter().any(matters)) {
                    let _ = changed.send(Wake::Changed);
                }
            };
            let mut watcher =
                RecommendedWatcher::new(tell, Config::default().with_event_kinds(EventKindMask::CORE)).ok();
            let mut watched = BTreeSet::new();
            // Folders, because many editors put a new file in the old one's place.
            let mut is_new = |file: &&PathBuf| {
                let is_unknown = names.lock().unwrap_or_else(PoisonError::into_inner).insert(file.to_path_buf());
                let folder =
                    file.ancestors().skip(1).find(|it| it.is_dir()).filter(|it| watched.insert(it.to_path_buf()));
                let watch = |(watcher, folder): (&mut RecommendedWatcher, _)| {
                    watcher.watch(folder, RecursiveMode::NonRecursive)
                };
                watcher.as_mut().zip(folder).map(watch).is_some() || is_unknown
            };
            loop {
                let (reading, files) = read_noting(&path);
                // A file may have been saved after it was read and before it was watched.
                if files.iter().filter(&mut is_new).count() > 0 {
                    continue;
                }
                if outbox.send(reading).is_err() || !matches!(woken.recv(), Ok(Wake::Changed)) {
                    return;
                }
                std::thread::sleep(SETTLING);
                if woken.try_iter().any(|wake| matches!(wake, Wake::Stop)) {
                    return;
                }
            }
        };
        let _ = json::thread().spawn(watch);
        Self { file, wake, readings }
    }

    pub async fn next(&mut self) -> Option<Reading> {
        self.readings.recv().await
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let _ = self.wake.send(Wake::Stop);
    }
}
