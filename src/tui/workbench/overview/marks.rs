//! What a search or a trace has marked in the overview.

use std::collections::{BTreeMap, HashSet};

use crate::base::{Progress, Result, text};
use crate::inspect::{Fate, Presence, Step, Trace};
use crate::session::{HandoffId, Role, Run};
use crate::tui::theme::Tone;

pub struct Mark {
    pub sign: &'static str,
    pub tone: Tone,
    /// What happened to the phrase here.
    pub remarks: Vec<String>,
}

#[derive(Default)]
pub struct Marks {
    /// What was looked for, and how often it was found.
    pub title: String,
    pub rows: BTreeMap<HandoffId, Mark>,
    /// Where to look first.
    pub first: Option<HandoffId>,
}

impl Marks {
    fn titled(text: &str, count: usize, rows: BTreeMap<HandoffId, Mark>, first: Option<HandoffId>) -> Self {
        Self { title: format!("\"{}\" in {}", text::excerpt(text, 30), text::count(count, "handoff")), rows, first }
    }

    /// A text is marked where it comes in or is said, and not in each later prompt that has it as history.
    pub fn of_search(run: &Run, query: &str, progress: &Progress) -> Result<Self> {
        let (lower, mut seen, mut rows) = (query.to_ascii_lowercase(), HashSet::<*const str>::new(), BTreeMap::new());
        for (done, (handoff, _)) in run.history().enumerate() {
            progress.reach(done, run.branch().order.len())?;
            let prompt = handoff.answer.iter().flat_map(|call| &call.messages).filter(|it| it.role != Role::Assistant);
            let new = Vec::from_iter(prompt.flat_map(|it| [&*it.text, &it.added]).filter(|text| seen.insert(*text)));
            let said = handoff.answer.iter().map(|call| &*call.reply.text).chain(handoff.payload.as_deref());
            let details = handoff.checks.iter().filter_map(|check| check.detail.as_deref());
            let mut texts = said.chain(new).chain(details).chain([&*handoff.slot.agent]);
            if texts.any(|text| text.to_ascii_lowercase().contains(&lower)) {
                rows.insert(handoff.id, Mark { sign: "•", tone: Tone::Accent, remarks: Vec::new() });
            }
        }
        Ok(Self::titled(query, rows.len(), rows, None))
    }

    pub fn of_trace(trace: &Trace<'_>) -> Self {
        let presence = |step: &Step<'_>| step.prompt.presence.max(step.payload.presence);
        let marks = trace.steps.iter().filter_map(|step| {
            let (sign, tone) = match presence(step) {
                Presence::Present => ("•", Tone::Accent),
                Presence::Changed => ("~", Tone::Warn),
                Presence::Absent => return None,
            };
            Some((step.handoff.id, Mark { sign, tone, remarks: Vec::new() }))
        });
        let mut rows = BTreeMap::from_iter(marks);
        let count = trace.steps.iter().filter(|step| presence(step) == Presence::Present).count();
        for (handoff, hop) in trace.hops() {
            let mark = rows.entry(handoff.id).or_insert(Mark { sign: "•", tone: Tone::Accent, remarks: Vec::new() });
            (mark.sign, mark.tone) = match hop.fate {
                Fate::Dropped => ("✗", Tone::Fail),
                Fate::Changed => ("~", Tone::Warn),
                Fate::Added => (mark.sign, mark.tone),
            };
            mark.remarks.push(hop.words(handoff));
        }
        Self::titled(&trace.text, count, rows, trace.turning_point())
    }
}
