//! Replies that were fit to forward, kept by their request so that it is not paid for twice. A cache that cannot be
//! read or written is only a cache that misses.

use std::path::PathBuf;

use crate::base::{Money, files, folders};
use crate::session::{Reply, ReplySource, Usage};

fn path(digest: &str) -> Option<PathBuf> {
    Some(folders::cache().ok()?.join("replies").join(format!("{digest}.json")))
}

/// A hit used no token and cost nothing.
pub fn find(digest: &str) -> Option<Reply> {
    let reply: Reply = serde_json::from_str(&files::read_text(&path(digest)?, 2 * files::TYPED_LIMIT).ok()?).ok()?;
    let usage = Usage { input_tokens: Some(0), output_tokens: Some(0), ..Usage::default() };
    Some(Reply { source: ReplySource::Cached, usage, cost: Some(Money(0)), ..reply })
}

pub fn keep(digest: &str, reply: &Reply) -> Option<()> {
    let path = path(digest)?;
    std::fs::create_dir_all(files::folder_of(&path)).ok()?;
    let file = tempfile::NamedTempFile::new_in(files::folder_of(&path)).ok()?;
    serde_json::to_writer(std::io::BufWriter::new(&file), reply).ok()?;
    file.persist(path).ok().map(drop)
}
