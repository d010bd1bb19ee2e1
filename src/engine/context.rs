//! What a receiver gets as `context`, and the steps that prepare it. These texts land in authors' prompts, so
//! fixtures compare them.

use serde_json::{Value, json};

use super::Engine;
use crate::base::{Error, Result, json, text};
use crate::expr::count_tokens;
use crate::pipeline::{HelperStep, Kind, Mode};
use crate::session::{Message, Role, Slot};

/// Plain text as itself, and anything else as JSON.
pub(super) fn readable(value: &Value) -> String {
    json::text_of(value).map_or_else(|| json::pretty(value), String::from)
}

impl Engine<'_> {
    /// The latest step that was taken before `slot`.
    fn last_step(&self, slot: &Slot) -> Option<HelperStep> {
        let step = self.run.preparations(slot).next()?;
        if let Kind::Helper(help) = self.pipeline.agent(&step.slot.agent).ok()?.kind { Some(help) } else { None }
    }

    /// The step that must come before an agent's first attempt, if one still must.
    pub(super) fn preparation(&self, slot: &Slot) -> Option<Slot> {
        let agent = self.served(slot).filter(|_| slot.replaces.is_none() && slot.prepares.is_none())?;
        let is_too_long = || agent.context.budget.is_some_and(|most| count_tokens(&self.context(slot)) > most);
        let is_needed = |help: HelperStep| match help {
            HelperStep::Merge => slot.inputs.len() > 1 && !self.memory(slot).conflicts().is_empty(),
            HelperStep::Lookup => !self.memory(slot).values(&agent.reads).is_empty(),
            HelperStep::Summary => {
                agent.context.mode == Mode::Summary && !slot.inputs.is_empty()
                    || agent.context.summarises && is_too_long()
            }
            HelperStep::Truncation => is_too_long(),
        };
        let mut later = HelperStep::ALL.into_iter().filter(|&help| Some(help) > self.last_step(slot));
        let helper = later.find_map(|help| self.pipeline.helper(&agent.name, help).filter(|_| is_needed(help)))?;
        Some(Slot { agent: helper.name.clone(), prepares: Some(agent.name.clone()), ..slot.clone() })
    }

    /// As far as the steps before `slot` have prepared it.
    pub(super) fn context(&self, slot: &Slot) -> String {
        let prepared = self.run.preparations(slot).next().and_then(|step| step.value());
        let handed = || json::pretty(&self.received(slot).unwrap_or_else(|| self.input()));
        match (self.last_step(slot).zip(prepared), self.served(slot)) {
            (Some((HelperStep::Summary | HelperStep::Truncation, text)), _) => readable(&text),
            (Some((HelperStep::Lookup, chosen)), Some(agent)) => {
                let is_chosen = |key: &&String| json::items(&chosen["keys"]).any(|it| it == *key);
                let entries = self.memory(slot).values(agent.reads.iter().filter(is_chosen));
                entries.iter().fold(handed(), |text, (key, value)| format!("{text}\n\n## {key}\n{}", readable(value)))
            }
            (_, Some(agent)) if matches!(agent.context.mode, Mode::Transcript | Mode::Summary) => self.transcript(slot),
            _ => handed(),
        }
    }

    pub(super) fn is_context_shortened(&self, slot: &Slot) -> bool {
        matches!(self.last_step(slot), Some(HelperStep::Summary | HelperStep::Truncation))
    }

    /// The inputs, then all that was handed over on the way here, and last the item that this turn is for.
    fn transcript(&self, slot: &Slot) -> String {
        let turns = self.run.ancestors(slot).filter(|turn| turn.slot.prepares.is_none());
        let mut parts: Vec<(&str, Value)> =
            turns.map(|turn| (turn.slot.agent.as_str(), self.handed_over(turn))).collect();
        parts.extend(Some(("input", self.input())).filter(|(_, input)| *input != json!({})));
        parts.reverse();
        parts.extend(self.run.item_for(slot).map(|item| ("your item", item.clone())));
        parts.iter().map(|(who, value)| format!("## {who}\n{}", readable(value))).collect::<Vec<_>>().join("\n\n")
    }

    /// The system message and the user's text, for a step that asks a model.
    pub(super) fn helper_prompt(&self, help: HelperStep, slot: &Slot) -> Result<(Message, String)> {
        let agent = self.served(slot).ok_or_else(|| Error::new(format!("{} prepares no agent's turn", slot.agent)))?;
        let (mut user, name) = (self.context(slot), agent.introduction());
        let added = if help == HelperStep::Lookup {
            user.push_str("\n\n## memory keys");
            for (key, value) in self.memory(slot).values(&agent.reads) {
                let whole = readable(&value);
                user.push_str(&format!(
                    "\n- {key} ({}): {}",
                    text::count(whole.chars().count(), "character"),
                    text::excerpt(&whole, 60)
                ));
            }
            format!(
                "You are {name}, and are about to work on what follows. Name the memory keys whose full \
                 values you need for it."
            )
        } else {
            let limit =
                agent.context.budget.map(|most| format!(" Use at most {} words.", most / 2)).unwrap_or_default();
            format!(
                "Summarise what follows for {name}, who will see nothing else. Keep the task, every \
                 constraint, and all names and numbers.{limit}"
            )
        };
        Ok((Message::added(Role::System, added), user))
    }
}

/// The start and the end of `text`, where a task and the latest news are, in at most `most` tokens.
pub fn truncated(text: &str, most: usize) -> String {
    let keeping = |bytes: usize| {
        let (head, tail) = (text.floor_char_boundary(bytes), text.ceil_char_boundary(text.len() - bytes));
        format!("{}\n[… cut …]\n{}", &text[..head], &text[tail..])
    };
    // No token is longer than this many bytes.
    let (mut fits, mut too_long) = (0, (text.len() / 2).min(most.saturating_mul(128)) + 1);
    while too_long - fits > 1 {
        let middle = fits.midpoint(too_long);
        *(if count_tokens(&keeping(middle)) <= most { &mut fits } else { &mut too_long }) = middle;
    }
    keeping(fits)
}
