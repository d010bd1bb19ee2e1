//! No request names its agent or its run, so both are inferred: who is asking, and from whom the work came.

use std::collections::HashMap;
use std::sync::Arc;

use super::frameworks::{handed_over_to, sender_of, slug};
use crate::base::text;
use crate::pipeline::Checklists;
use crate::session::{HandoffId, Message, Role, Run, Slot, ToolRequest};

const MOST_WORDS: usize = 4;

/// With whether the prompt says so, and it is not only its first words.
fn named_by(system: &str) -> (String, bool) {
    let sentence = system.trim().split(['.', ',', ':', '!', '\n']).next().unwrap_or_default();
    let role = ["You are ", "You're "].iter().find_map(|lead| sentence.strip_prefix(lead));
    let words = role
        .unwrap_or(sentence)
        .split_whitespace()
        .filter(|it| !["a", "an", "the"].contains(&it.to_lowercase().as_str()));
    let words: Vec<&str> = words.collect();
    let is_stated = role.is_some() && words.len() <= MOST_WORDS;
    let name = slug(&words[..if is_stated { words.len() } else { words.len().min(2) }].join(" "));
    (if name.is_empty() { "app".into() } else { name }, is_stated)
}

/// Which agent a request is from, and where it stands in the run.
#[derive(Clone)]
pub struct Identity {
    pub slot: Slot,
    /// Whether the work has just come from another agent.
    pub is_arrival: bool,
    system: String,
}

#[derive(Default)]
pub struct Recogniser {
    /// By the fingerprint of a system prompt, with whether it is more than a guess.
    names: HashMap<String, (String, bool)>,
    /// The replies that the app has had, by the ids of their calls and the fingerprint of their text.
    quotable: HashMap<String, HandoffId>,
    systems: HashMap<HandoffId, String>,
    /// How many requests have followed each.
    followers: HashMap<Option<HandoffId>, usize>,
    last: Option<HandoffId>,
}

impl Recogniser {
    /// For a reply that has gone to the app.
    pub fn remember(&mut self, identity: &Identity, id: HandoffId, text: &str, calls: &[ToolRequest]) {
        self.quotable.extend(quotable_parts(text, calls).map(|part| (part, id)));
        self.systems.insert(id, identity.system.clone());
        self.last = Some(id);
    }

    /// The work is from the latest reply that the request quotes, or else from the last that the app got.
    pub fn identify(&mut self, run: &Run, checklists: &Checklists, messages: &[Arc<Message>]) -> Identity {
        let prompt: Vec<&str> = messages.iter().take_while(|it| it.role == Role::System).map(|it| &*it.text).collect();
        let (prompt, replies) = (prompt.join("\n"), || messages.iter().rev().filter(|it| it.role == Role::Assistant));
        let system = text::fingerprint(&prompt);
        let quoted = replies().find_map(|it| {
            Some((quotable_parts(&it.text, &it.tool_calls).find_map(|part| self.quotable.get(&part))?, it))
        });
        let parent = quoted.map(|(id, _)| *id).or(self.last).and_then(|id| run.handoffs.get(&id));
        let of_parent = parent.and_then(|parent| self.systems.get(&parent.id)).cloned();
        let signed = quoted.and_then(|(_, it)| sender_of(it));
        if let Some((guess, name)) =
            of_parent.as_ref().and_then(|it| self.names.get_mut(it)).filter(|it| !it.1).zip(signed)
        {
            *guess = (name, true);
        }

        let is_new = of_parent.as_ref() != Some(&system) || prompt.is_empty();
        let transfer = |message: &Arc<Message>| message.tool_calls.iter().find_map(handed_over_to);
        let just_sent = replies().next().and_then(transfer).filter(|_| is_new);
        let known = self.names.get(&system).filter(|_| !prompt.is_empty()).cloned();
        let (own, is_stated) = named_by(&prompt);
        let sent_to =
            parent.filter(|_| is_new).and_then(|it| it.to.iter().find(|to| **to == own).or(it.to.first()).cloned());
        let listed = checklists.agents.iter().find(|it| it.system.as_ref().is_some_and(|words| prompt.contains(words)));
        let (name, is_sure) = match (listed, just_sent, known) {
            (Some(entry), ..) => (entry.name.clone(), true),
            (None, Some(name), _) => (name, true),
            (None, None, Some(known)) => known,
            (None, None, None) if is_stated && sent_to.is_none() => (own, true),
            _ => sent_to.or_else(|| replies().find_map(transfer)).map_or_else(|| (own, false), |name| (name, true)),
        };
        self.names.insert(system.clone(), (name.clone(), is_sure));

        let position = self.followers.entry(parent.map(|it| it.id)).or_default();
        *position += 1;
        Identity {
            is_arrival: parent.is_some_and(|parent| parent.slot.agent != name && is_new),
            slot: Slot::first_attempt(&name, Vec::from_iter(parent.map(|it| it.id)), *position - 1),
            system,
        }
    }
}

fn quotable_parts<'a>(text: &str, calls: &'a [ToolRequest]) -> impl Iterator<Item = String> + use<'a> {
    let of_text = (!text.trim().is_empty()).then(|| text::fingerprint(text.trim()));
    calls.iter().map(|call| call.id.clone()).filter(|id| !id.is_empty()).chain(of_text)
}
