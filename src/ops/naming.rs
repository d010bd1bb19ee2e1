//! Keeps the name of an app's agent in a contracts file, for later runs.

use std::collections::BTreeSet;
use std::path::Path;

use crate::base::files::{self, Existing};
use crate::base::{Error, Result, json};
use crate::capture;
use crate::pipeline::Checklists;
use crate::session::{Handoff, HandoffId, Run};

/// Fewer characters would too easily be in another prompt some day.
const SHORTEST: usize = 12;
const LONGEST: usize = 120;

fn instructions(handoff: &Handoff) -> Option<String> {
    let held = || Some(crate::protocol::messages_in(handoff.value()?));
    handoff.answer.as_ref().map(|call| call.messages.clone()).or_else(held).map(|it| capture::known_by(&it))
}

/// A sentence that all of the agent's prompts have, and no other agent's.
fn telling_words(run: &Run, agent: &str) -> Option<String> {
    let prompts = |is_own: bool| {
        let handoffs = run.history().filter(|(it, _)| (it.slot.turn_of() == agent) == is_own);
        BTreeSet::from_iter(handoffs.filter_map(|(handoff, _)| instructions(handoff)))
    };
    let (own, others) = (prompts(true), prompts(false));
    let sentences = own.first()?.lines().flat_map(|line| line.split_inclusive(". ")).map(str::trim);
    let sentences = sentences.map(|it| &it[..it.floor_char_boundary(LONGEST)]).filter(|it| !it.is_empty());
    let mut telling = sentences.filter(|words| {
        own.iter().all(|prompt| prompt.contains(words)) && !others.iter().any(|prompt| prompt.contains(words))
    });
    telling.clone().find(|words| words.len() >= SHORTEST).or_else(|| telling.next()).map(String::from)
}

/// For the agent of a handoff. The file keeps all else that it has, comments too.
pub fn keep_name(run: &Run, id: HandoffId, name: &str, path: &Path) -> Result<()> {
    let handoff = run.locate(id)?.0;
    let words = telling_words(run, handoff.slot.turn_of()).ok_or_else(|| {
        Error::new("no words of this agent's instructions tell it from the others")
            .hint("Have the app send the header x-baton-agent.")
    })?;
    let has_text = path.metadata().is_ok_and(|it| it.len() > 0);
    let mut text = if has_text { files::read_text(path, files::TYPED_LIMIT)? } else { String::new() };
    let old = if has_text { Checklists::of_text(path, &text)? } else { Checklists::default() };
    let prompt = instructions(handoff).unwrap_or_default();
    let is_for_it = |system: &Option<String>| system.as_ref().is_some_and(|words| prompt.contains(words));
    let table = |name: &str| if name.is_ascii() { format!("[agents.{name}") } else { format!("[agents.\"{name}\"") };
    let setting = format!("system = {}", json::safe_line(&words.into()));
    match (old.agents.iter().find(|it| is_for_it(&it.system)), old.agents.iter().any(|it| it.name == name)) {
        (Some(earlier), _) => {
            for next in ["]", "."] {
                text = text.replace(&(table(&earlier.name) + next), &(table(name) + next));
            }
        }
        (None, true) => text = text.replacen(&format!("{}]", table(name)), &format!("{}]\n{setting}", table(name)), 1),
        (None, false) => text = format!("{}\n\n{}]\n{setting}\n", text.trim_end(), table(name)).trim_start().to_owned(),
    }
    let new = Checklists::of_text(path, &text).ok();
    if new.is_none_or(|new| new.agents.iter().find(|it| is_for_it(&it.system)).is_none_or(|it| it.name != name)) {
        return Err(Error::new(format!("{} cannot take that name as it is written", path.display()))
            .hint(format!("Put this under {}] yourself: {setting}", table(name))));
    }
    files::write_atomic(path, &text, Existing::Replace)
}
