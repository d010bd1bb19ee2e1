//! Telling that a file has changed without reading it.

use std::time::SystemTime;
use std::{fs, io};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Stamp {
    /// Which file it is.
    pub(super) inode: u64,
    pub(super) length: u64,
    changed: Option<SystemTime>,
}

impl Stamp {
    pub fn of(metadata: io::Result<fs::Metadata>) -> Option<Self> {
        let metadata = metadata.ok()?;
        #[cfg(unix)]
        let inode = std::os::unix::fs::MetadataExt::ino(&metadata);
        #[cfg(not(unix))]
        let inode = 0;
        Some(Self { inode, length: metadata.len(), changed: metadata.modified().ok() })
    }

    /// Whether it is the same file, and longer.
    pub fn has_grown_from(self, before: Self) -> bool {
        self.inode == before.inode && self.length > before.length
    }
}
