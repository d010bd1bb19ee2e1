//! Replies that were fit to forward, kept by their request so that it is not paid for twice. A cache that cannot be
//! read or written is only a cache that misses.

use std::path::PathBuf;

use crate::base::{Money, files, folders};
use crate::handoff::Verdict;
use crate::session::{Action, Event, Handoff, Reply, ReplySource, Run, Usage};

/// A digest may come from a stranger's session.
fn path(digest: &str) -> Option<PathBuf> {
    let digest = Some(digest).filter(|digest| digest.bytes().all(|byte| byte.is_ascii_hexdigit()))?;
    Some(folders::cache().ok()?.join("replies").join(format!("{digest}.json")))
}

/// A hit used no token and cost nothing.
pub fn find(digest: &str) -> Option<Reply> {
    let reply: Reply = serde_json::from_str(&files::read_text(&path(digest)?, 2 * files::TYPED_LIMIT).ok()?).ok()?;
    Some(Reply { source: ReplySource::Cached, usage: Usage::zero(), cost: Some(Money(0)), ..reply })
}

/// A rejected reply is not kept, since it would be rejected again in every run.
pub fn keep(handoff: &Handoff) -> Option<()> {
    let call = handoff.answer.as_ref().filter(|call| {
        call.reply.source == ReplySource::Live && [Verdict::Pass, Verdict::Warn].contains(&handoff.verdict)
    })?;
    let path = path(call.cache.as_ref()?)?;
    std::fs::create_dir_all(files::folder_of(&path)).ok()?;
    let file = tempfile::NamedTempFile::new_in(files::folder_of(&path)).ok()?;
    serde_json::to_writer(std::io::BufWriter::new(&file), &call.reply).ok()?;
    file.persist(path).ok().map(drop)
}

/// Nor is one that a person has turned down, had made again, or edited. Gives the digests of those.
pub fn turned_down(run: &Run, events: &[Event]) -> Vec<String> {
    let ids = events.iter().filter_map(|event| match event {
        Event::Decision { handoff, decision, .. } => {
            matches!(decision.action, Action::Retry | Action::Rerun | Action::Abort).then_some(*handoff)
        }
        Event::Handoff(edit) => edit.slot.replaces,
        _ => None,
    });
    ids.filter_map(|id| run.handoffs.get(&id)?.answer.as_ref()?.cache.clone()).collect()
}

pub fn forget(digest: &str) {
    let _ = path(digest).map(std::fs::remove_file);
}
