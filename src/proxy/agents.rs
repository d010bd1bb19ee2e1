//! No request names its agent or its run, so both are inferred: who is asking, and from whom the work came.

use std::collections::HashMap;
use std::sync::Arc;

use crate::base::{json, text};
use crate::pipeline::Checklists;
use crate::session::{HandoffId, Message, Role, Run, Slot, ToolRequest};

/// Each is followed by the receiver's name.
const TRANSFERS: [&str; 4] = ["transfer_back_to_", "transfer_to_", "handoff_to_", "delegate_to_"];
/// These have the receiver's name as an argument. After the last two, the sender goes on.
const BY_ARGUMENT: [(&str, &str); 3] = [
    ("transfer_to_agent", "agent_name"),
    ("delegate_work_to_coworker", "coworker"),
    ("ask_question_to_coworker", "coworker"),
];
const MOST_WORDS: usize = 4;

/// `Billing Specialist` and `billing_specialist` are one agent.
pub fn slug(name: &str) -> String {
    let words = name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("_").to_lowercase().chars().take(48).collect()
}

/// The agent that a call hands work to, if it is that kind of call.
pub fn receiver(call: &ToolRequest) -> Option<String> {
    let argument = BY_ARGUMENT.iter().find(|(tool, _)| *tool == call.name).map(|(_, key)| key);
    let named = argument.and_then(|key| json::parse(&call.arguments).ok()?[key].as_str().map(String::from));
    let name = named.or_else(|| TRANSFERS.iter().find_map(|lead| call.name.strip_prefix(lead)).map(String::from));
    name.map(|name| slug(&name)).filter(|name| !name.is_empty())
}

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

/// Where a request stands in the run.
#[derive(Clone)]
pub struct Placing {
    pub slot: Slot,
    /// Whether the work has just come from another agent.
    pub is_arrival: bool,
    system: String,
}

#[derive(Default)]
pub struct Cast {
    /// By the fingerprint of a system prompt, with whether it is more than a guess.
    names: HashMap<String, (String, bool)>,
    /// The replies that the app has had, by the ids of their calls and the fingerprint of their text.
    said: HashMap<String, HandoffId>,
    systems: HashMap<HandoffId, String>,
    /// How many requests have followed each.
    followers: HashMap<Option<HandoffId>, usize>,
    last: Option<HandoffId>,
}

impl Cast {
    /// For a reply that has gone to the app.
    pub fn note(&mut self, placing: &Placing, id: HandoffId, text: &str, calls: &[ToolRequest]) {
        self.said.extend(marks(text, calls).map(|mark| (mark, id)));
        self.systems.insert(id, placing.system.clone());
        self.last = Some(id);
    }

    /// The work is from the latest reply that the request quotes, or else from the last that the app got.
    pub fn place(&mut self, run: &Run, checklists: &Checklists, messages: &[Arc<Message>]) -> Placing {
        let prompt: Vec<&str> = messages.iter().take_while(|it| it.role == Role::System).map(|it| &*it.text).collect();
        let (prompt, replies) = (prompt.join("\n"), || messages.iter().rev().filter(|it| it.role == Role::Assistant));
        let system = text::fingerprint(&prompt);
        let quoted =
            replies().find_map(|it| Some((marks(&it.text, &it.tool_calls).find_map(|mark| self.said.get(&mark))?, it)));
        let parent = quoted.map(|(id, _)| *id).or(self.last).and_then(|id| run.handoffs.get(&id));
        let of_parent = parent.and_then(|parent| self.systems.get(&parent.id)).cloned();
        // Some frameworks put the sender's name on its messages.
        let signed = quoted.and_then(|(_, it)| json::parse(it.raw.as_deref()?).ok()?["name"].as_str().map(slug));
        if let Some((guess, name)) =
            of_parent.as_ref().and_then(|it| self.names.get_mut(it)).filter(|it| !it.1).zip(signed)
        {
            *guess = (name, true);
        }

        let is_new = of_parent.as_ref() != Some(&system) || prompt.is_empty();
        let transfer = |message: &Arc<Message>| {
            message.tool_calls.iter().filter(|it| !it.name.ends_with("coworker")).find_map(receiver)
        };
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
        Placing {
            is_arrival: parent.is_some_and(|parent| parent.slot.agent != name && is_new),
            slot: Slot::first_attempt(&name, Vec::from_iter(parent.map(|it| it.id)), *position - 1),
            system,
        }
    }
}

fn marks<'a>(text: &str, calls: &'a [ToolRequest]) -> impl Iterator<Item = String> + use<'a> {
    let of_text = (!text.trim().is_empty()).then(|| text::fingerprint(text.trim()));
    calls.iter().map(|call| call.id.clone()).filter(|id| !id.is_empty()).chain(of_text)
}
