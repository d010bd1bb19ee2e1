//! Which of the queue's rows are shown: by text, pipeline, agent and failed check.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::{json, text};
use crate::ops::{Held, Waiting};
use crate::tui::picker::{Offer, Picker, Reply};

/// The answer of the offer that shows all again.
const CLEAR: &str = "clear";

#[derive(Default)]
pub struct Filter {
    /// In lower case. A row must have each of its words.
    text: String,
    /// Such as `agent: writer`. A row must have one of each kind that is here.
    labels: BTreeSet<String>,
}

fn labels_of(waiting: &Waiting) -> impl Iterator<Item = String> {
    let checks = waiting.failures().map(|check| format!("check: {}", check.name));
    [format!("pipeline: {}", waiting.pipeline), format!("agent: {}", waiting.agent())].into_iter().chain(checks)
}

fn kind_of(label: &str) -> &str {
    label.split(':').next().unwrap_or_default()
}

/// All that a text is looked for in, in lower case.
pub fn searchable(waiting: &Waiting) -> String {
    let (value, rest) = match &waiting.held {
        Held::Tool { call, .. } => (call.tool.arguments_value(), Vec::new()),
        Held::Handoff { handoff, .. } => {
            let raw = || handoff.answer.as_ref().map_or("", |call| &call.reply.text).into();
            (handoff.value().unwrap_or_else(raw), Vec::from_iter(handoff.objections().map(ToString::to_string)))
        }
    };
    let values = waiting.input.values().chain([&value]).flat_map(json::leaves).map(|(_, leaf)| json::plain(leaf));
    let comments = waiting.comments.iter().map(|comment| format!("{} {}", comment.by, comment.text));
    let (name, note) = (waiting.session.display(), waiting.note().unwrap_or_default());
    let own = format!("{name} {} {} {note}", waiting.pipeline, waiting.route());
    text::join(values.chain(rest).chain(comments).chain([own]), "\n").to_lowercase()
}

impl Filter {
    pub fn is_empty(&self) -> bool {
        self.text.is_empty() && self.labels.is_empty()
    }

    /// `searchable` is asked only where there is a text to look for.
    pub fn shows<'a>(&self, waiting: &Waiting, searchable: impl Fn() -> &'a str) -> bool {
        let has_one_like = |label: &String| {
            labels_of(waiting).any(|own| kind_of(&own) == kind_of(label) && self.labels.contains(&own))
        };
        self.labels.iter().all(has_one_like) && self.text.split_whitespace().all(|word| searchable().contains(word))
    }

    pub fn words(&self) -> String {
        let quoted = (!self.text.is_empty()).then(|| format!("\"{}\"", self.text));
        text::join(self.labels.iter().cloned().chain(quoted), " · ")
    }

    /// Offers each pipeline, agent and failed check, with how many of `all` have it.
    pub fn picker<'a>(&self, all: impl Iterator<Item = &'a Waiting>) -> Picker {
        let mut counts = BTreeMap::<String, usize>::from_iter(self.labels.iter().map(|label| (label.clone(), 0)));
        all.flat_map(labels_of).for_each(|label| *counts.entry(label).or_default() += 1);
        let offer = |(label, count): (String, usize)| {
            let sign = if self.labels.contains(&label) { "◆" } else { "◇" };
            Offer { label: format!("{sign} {label} ({count})"), answer: label }
        };
        let clear = (!self.is_empty()).then(|| Offer { label: "Show all".into(), answer: CLEAR.into() });
        Picker::new("Filter", "filter", "", "Type words to look for, or choose with ↓")
            .offering(clear.into_iter().chain(counts.into_iter().map(offer)).collect(), None)
    }

    pub fn change(&mut self, reply: Reply) {
        match reply {
            Reply::Typed(text) => self.text = text.trim().to_lowercase(),
            Reply::Picked(label) if label == CLEAR => *self = Self::default(),
            Reply::Picked(label) if self.labels.remove(&label) => {}
            Reply::Picked(label) => _ = self.labels.insert(label),
            Reply::Cancelled => {}
        }
    }
}
