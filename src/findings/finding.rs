//! What a finding says, and the findings of a run.

use std::fmt;

use serde::Serialize;

use crate::base::text;
use crate::handoff::Check;
use crate::session::Item;

/// Of the other places at which one cause shows, so many are named.
const NAMED_REPEATS: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    /// Certain from the form of the traffic.
    Fault,
    /// Likely.
    Hint,
}

impl Level {
    pub fn word(self) -> &'static str {
        if self == Self::Fault { "fault" } else { "hint" }
    }

    pub fn sign(self) -> &'static str {
        if self == Self::Fault { "✗" } else { "?" }
    }

    pub(super) fn fault_if(is_certain: bool) -> Self {
        if is_certain { Self::Fault } else { Self::Hint }
    }
}

/// Which half of a call shows a finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Side {
    Request,
    Reply,
}

/// A place in a run that shows what a finding says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Excerpt {
    pub at: Item,
    pub side: Side,
    /// Of the prompt, counted from 0.
    pub message: Option<usize>,
    /// Whether it is in a prompt that the handoff would lead to, and not in its own.
    pub is_ahead: bool,
    /// As it stands there.
    pub text: String,
}

impl fmt::Display for Excerpt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.side, self.message) {
            _ if self.is_ahead => write!(f, "the prompt after {}", self.at),
            (Side::Reply, _) => write!(f, "{} reply", self.at),
            (_, None) => write!(f, "{} request", self.at),
            (_, Some(index)) => write!(f, "{} message {}", self.at, index + 1),
        }?;
        match text::excerpt(&self.text, 160).as_str() {
            "" => f.write_str(": (no text)"),
            text => write!(f, ": {text}"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub kind: &'static str,
    pub level: Level,
    /// The handoff, or else the call that made none.
    pub at: Item,
    pub side: Side,
    pub summary: String,
    /// Where it shows comes first.
    pub evidence: Vec<Excerpt>,
    pub cure: &'static str,
    /// The names of the checks whose objection would say the same.
    pub(super) checks: &'static [&'static str],
    /// Where its cause showed first, unless that is here.
    pub first_at: Option<Item>,
    /// For the first, where its cause shows again.
    pub also_at: Vec<Item>,
}

impl Finding {
    /// `context-lost: …`
    pub fn headline(&self) -> String {
        format!("{}: {}", self.kind, self.summary)
    }

    /// Whether the check's objection only says the same, so that a person need not be shown both.
    pub fn restates(&self, check: &Check) -> bool {
        self.checks.contains(&check.name.as_str())
    }

    /// Where else its cause shows.
    pub fn repeats(&self) -> Option<String> {
        let named = text::join(self.also_at.iter().take(NAMED_REPEATS), ", ");
        match (self.first_at, self.also_at.len()) {
            (Some(first), _) => Some(format!("It first shows at {first}.")),
            (_, 0) => None,
            (_, ..=NAMED_REPEATS) => Some(format!("It shows again at {named}.")),
            (_, count) => Some(format!("It shows again at {named} and {} more.", count - NAMED_REPEATS)),
        }
    }
}

/// In the order of the run, with each place at which a cause shows again.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Findings(pub(super) Vec<Finding>);

impl Findings {
    /// One for each cause.
    pub fn causes(&self) -> impl DoubleEndedIterator<Item = &Finding> {
        self.0.iter().filter(|finding| finding.first_at.is_none())
    }

    pub fn add(&mut self, more: impl IntoIterator<Item = Finding>) {
        self.0.extend(more);
    }

    pub fn all(&self) -> &[Finding] {
        &self.0
    }

    pub fn at(&self, item: Item) -> impl Iterator<Item = &Finding> {
        self.0.iter().filter(move |finding| finding.at == item)
    }

    pub fn first_fault(&self) -> Option<&Finding> {
        self.0.iter().find(|finding| finding.level == Level::Fault)
    }

    /// `1 fault, 2 hints`, or nothing.
    pub fn tally(&self) -> Option<String> {
        let counted = [Level::Fault, Level::Hint].into_iter().filter_map(|level| {
            let count = self.causes().filter(|finding| finding.level == level).count();
            (count > 0).then(|| text::count(count, level.word()))
        });
        Some(text::join(counted, ", ")).filter(|tally| !tally.is_empty())
    }
}
