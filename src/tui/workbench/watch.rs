//! Reads the pipeline file again whenever it or one of its schemas changes. It sleeps until one does.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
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
    Origin::Path(file.to_owned()).require().and_then(Pipeline::load).map(Arc::new)
}

impl Watch {
    /// Where the system will not report changes, the first reading is the only one.
    pub fn start(file: PathBuf) -> Self {
        let ((wake, woken), (outbox, readings)) = (mpsc::channel(), reports::unbounded_channel());
        let (path, changed) = (file.clone(), wake.clone());
        let watch = move || {
            let names = [path.clone(), files::absolute(&path)];
            let own = names.clone();
            // A schema that does not exist yet has no name to wait for.
            let matters = move |path: &PathBuf| own.contains(path) || path.extension().is_some_and(|it| it == "json");
            let tell = move |event: notify::Result<notify::Event>| {
                if event.is_ok_and(|event| event.paths.iter().any(&matters)) {
                    let _ = changed.send(Wake::Changed);
                }
            };
            let mut watcher =
                RecommendedWatcher::new(tell, Config::default().with_event_kinds(EventKindMask::CORE)).ok();
            let mut watched = BTreeSet::new();
            // Folders, because many editors put a new file in the old one's place.
            let mut follow = |file: &Path| {
                let folder = files::folder_of(file);
                let new = watcher.as_mut().filter(|_| watched.insert(folder.to_owned()));
                new.is_some_and(|watcher| watcher.watch(folder, RecursiveMode::NonRecursive).is_ok())
            };
            names.iter().for_each(|name| _ = follow(name));
            loop {
                let reading = read(&path);
                let sources = reading.iter().map(|pipeline| &pipeline.source);
                let schemas =
                    sources.flat_map(|source| source.files.keys().flat_map(|name| source.origin.beside(name)));
                // A schema may have been saved after it was read and before its folder was watched.
                if schemas.filter(|schema| follow(schema)).count() > 0 {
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
