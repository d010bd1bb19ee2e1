//! Keeps the four panes in step with the selected row.

use std::ops::Range;

use tokio::sync::oneshot;

use super::content::{Content, payload_pane, prompt_pane, raw_pane, streaming_pane};
use super::tree::Row;
use super::{Flight, Pane, Workbench};
use crate::base::json;
use crate::handoff::{Check, Outcome, Verdict};
use crate::inspect;
use crate::ops::Work;
use crate::protocol;
use crate::session::{Action, Handoff, HandoffId, Hold, Run, Slot, Standing, Totals};
use crate::tui::theme::Tone;
use crate::tui::view::Document;

/// The panes of a handoff with more text than this are built on another thread, so that no key waits for them.
const LARGE: usize = 256 << 10;

#[derive(Default)]
pub struct Panes {
    pub prompt: Content,
    pub raw: Content,
    pub payload: Content,
    pub checklist: Content,
    /// Each check's place in the checklist, and its first field at fault.
    pub checks: Vec<(Range<usize>, Option<String>)>,
    pub check_index: usize,
    /// They are rebuilt when next needed, so a burst of events costs one rebuild.
    pub outdated: bool,
    showing: Option<Row>,
    /// Whether the contract in the prompt is reduced to a line, which leaves room for the author's words.
    folded: bool,
    pub tall: bool,
    /// The one build that is under way, and whether it is still what they should show.
    building: Option<(oneshot::Receiver<Box<Self>>, bool)>,
}

impl Panes {
    pub fn get(&mut self, pane: Pane) -> Option<&mut Content> {
        match pane {
            Pane::Run => None,
            Pane::Prompt => Some(&mut self.prompt),
            Pane::Raw => Some(&mut self.raw),
            Pane::Payload => Some(&mut self.payload),
            Pane::Checklist => Some(&mut self.checklist),
        }
    }

    fn show_all(&mut self, [prompt, raw, payload, checklist]: [Content; 4]) {
        self.prompt.show(prompt);
        self.raw.show(raw);
        self.payload.show(payload);
        self.checklist.show(checklist);
    }

    fn build_aside(&mut self, run: &Run, id: HandoffId) {
        if self.building.is_some() {
            return;
        }
        let (run, (done, built)) = (run.clone(), oneshot::channel());
        let mut panes = Box::new(Self { folded: self.folded, ..Self::default() });
        let _ = json::thread().spawn(move || {
            run.find(id).into_iter().for_each(|found| show_handoff(&mut panes, &run, found));
            let _ = done.send(panes);
        });
        self.building = Some((built, true));
    }

    /// Waits for the build that is under way, and shows it. `None` where there is none.
    pub async fn take_built(&mut self) -> Option<()> {
        let built = (&mut self.building.as_mut()?.0).await.ok();
        let is_wanted = self.building.take()?.1;
        self.outdated |= !is_wanted;
        if let Some(Self { prompt, raw, payload, checklist, checks, .. }) = built.filter(|_| is_wanted).map(|it| *it) {
            self.show_all([prompt, raw, payload, checklist]);
            self.checks = checks;
        }
        Some(())
    }

    /// The first field at fault in the selected check.
    pub fn selected_field(&self) -> Option<&str> {
        self.checks.get(self.check_index)?.1.as_deref()
    }

    /// Lists the checks with what needs attention first, below any `remarks` on the handoff.
    pub fn show_checks(&mut self, checks: &[Check], remarks: &[String]) {
        let mut document = Document::default();
        for remark in remarks {
            document.push(remark, Tone::Warn);
        }
        let mut ordered: Vec<&Check> = checks.iter().collect();
        ordered.sort_by_key(|check| (!check.failed(), !check.objects(), !check.is_pending()));
        self.checks.clear();
        for check in ordered {
            let tone = Tone::from(check.result);
            let start = document.push(&format!("{} ", check.result.sign()), tone).start;
            document.append(&check.title(), if check.result == Outcome::Pass { Tone::Text } else { tone });
            match (&check.detail, check.objects() || check.judged) {
                (Some(detail), true) => document.append(&format!(": {detail}"), Tone::Text),
                (Some(detail), false) => document.append(&format!(" ({detail})"), Tone::Muted),
                (None, _) if check.name == Check::SCHEMA && check.result == Outcome::Pass => {
                    document.append(" (right format)", Tone::Muted)
                }
                (None, _) if check.is_pending() => document.append(": pending", Tone::Muted),
                (None, _) => 0..0,
            };
            self.checks.push((start..document.text().len(), check.fields.first().cloned()));
        }
        let (outcome, passed) =
            (Verdict::of(checks).outcome(), checks.iter().filter(|check| check.result == Outcome::Pass).count());
        let note = format!("{} {passed}/{}", outcome.word().to_uppercase(), checks.len());
        self.checklist.show(Content::new(document, Some((note, outcome.into()))));
        self.check_index = self.check_index.min(checks.len().saturating_sub(1));
    }
}

impl Workbench {
    pub(super) fn update_panes(&mut self) {
        let row = self.tree.selected();
        let folded = self.focus != Pane::Prompt && self.query.is_empty() && !self.panes.tall;
        if !std::mem::take(&mut self.panes.outdated) && self.panes.showing == row && self.panes.folded == folded {
            return;
        }
        self.panes.folded = folded;
        if let Some(editor) = &mut self.editor {
            editor.judged = None;
        }
        let has_moved = self.panes.showing != row;
        if has_moved {
            self.panes.check_index = 0;
        }
        self.panes.building.iter_mut().for_each(|(_, is_wanted)| *is_wanted = false);
        self.panes.showing.clone_from(&row);
        let nothing = || Content::remark("", Tone::Muted);
        let contents = match &row {
            Some(Row::Handoff(id)) if self.run.find(*id).is_some_and(|(handoff, _)| is_large(handoff)) => {
                self.panes.build_aside(&self.run, *id);
                if !has_moved {
                    return;
                }
                [(); 4].map(|()| Content::remark("Laying out a large handoff…", Tone::Muted))
            }
            Some(Row::Handoff(id)) => {
                return self
                    .run
                    .find(*id)
                    .into_iter()
                    .for_each(|found| show_handoff(&mut self.panes, &self.run, found));
            }
            // Where a branch parts from its parent is what tells it from the others.
            Some(Row::Branch(id))
                if let Ok(branch) = self.run.branch_named(*id)
                    && let Some(first) = self.run.first_on(branch)
                    && let Some(standing) = branch.standing(first.id) =>
            {
                return show_handoff(&mut self.panes, &self.run, (first, standing));
            }
            Some(Row::Due(slot)) => [
                self.prompt_to_come(slot, folded),
                self.reply_to_come(slot),
                nothing(),
                self.checks_to_come(&slot.agent),
            ],
            Some(Row::Tool(_)) if let Some(panes) = self.tool_panes(folded) => panes,
            Some(Row::Later(agent)) => {
                let why = "It is written once a payload is forwarded to this agent. p previews the next one.";
                [Content::remark(why, Tone::Muted), nothing(), nothing(), self.checks_to_come(agent)]
            }
            None | Some(Row::Branch(_) | Row::Tool(_)) => [nothing(), nothing(), nothing(), nothing()],
        };
        self.panes.checks.clear();
        self.panes.show_all(contents);
    }

    pub(super) fn flight_for(&self, slot: &Slot) -> Option<&Flight> {
        self.flights.iter().find(|flight| flight.slot == *slot)
    }

    pub(super) fn prompt_to_come(&self, slot: &Slot, folded: bool) -> Content {
        if self
            .engine()
            .and_then(|engine| engine.pipeline.agent(&slot.agent).map(|agent| !agent.calls_a_model()))
            .unwrap_or(false)
        {
            return Content::remark(&format!("{} asks no model, so it has no prompt.", slot.agent), Tone::Muted);
        }
        let prompt = match self.flight_for(slot).map(|flight| &flight.work) {
            Some(Work::Ask { prompt, .. }) => Ok(prompt.clone()),
            _ => self.engine().and_then(|engine| engine.prompt_so_far(slot)),
        };
        match prompt {
            Ok(prompt) => prompt_pane(&self.run, slot, &prompt.messages, folded),
            Err(error) => Content::remark(&error.to_string(), Tone::Fail),
        }
    }

    fn reply_to_come(&self, slot: &Slot) -> Content {
        if let Some(flight) = self.flight_for(slot) {
            return streaming_pane(flight.work.notes(), &flight.reasoning, &flight.text);
        }
        match self.run.branch().due_for(slot).map(|due| (due, &due.stop, self.run.last_try(due))) {
            Some((_, Some(stop), _)) => Content::remark(&format!("✗ {}", stop.error), Tone::Fail),
            Some((due, None, Some(call))) => raw_pane(call, None, Totals::of(self.run.calls_of(&due.calls))),
            _ => Content::remark(&format!("Space runs {}.", slot.agent), Tone::Muted),
        }
    }

    fn checks_to_come(&self, agent: &str) -> Content {
        let contract =
            self.pipeline.as_ref().ok().and_then(|pipeline| pipeline.agent(agent).ok()).map(|agent| &agent.contract);
        let names = contract.iter().flat_map(|contract| contract.check_names());
        Content::remark(&names.map(|name| format!("- {name}")).collect::<Vec<_>>().join("\n"), Tone::Muted)
    }

    /// Takes in more of the reply that is in flight.
    pub(super) fn stream(&mut self, slot: &Slot, text: &str, reasoning: &str) {
        let Some(flight) = self.flights.iter_mut().find(|flight| flight.slot == *slot) else { return };
        let (part, more, tone) = if text.is_empty() {
            (&flight.reasoning, reasoning, Tone::Muted)
        } else {
            (&flight.text, text, Tone::Text)
        };
        let extends = !part.is_empty() && (reasoning.is_empty() || text.is_empty() && flight.text.is_empty());
        flight.text.push_str(text);
        flight.reasoning.push_str(reasoning);
        if extends && matches!(&self.panes.showing, Some(Row::Due(slot)) if *slot == flight.slot) {
            self.panes.raw.viewer.document.append(more, tone);
        } else {
            self.panes.outdated |= !extends;
        }
    }
}

fn is_large(handoff: &Handoff) -> bool {
    handoff.texts().map(str::len).sum::<usize>() > LARGE
}

fn show_handoff(panes: &mut Panes, run: &Run, (handoff, standing): (&Handoff, &Standing)) {
    let made = match run.original_of(handoff) {
        None => "No model was asked: this payload was supplied by hand.".into(),
        Some(original) if let Some(tool) = original.answer.as_ref().and_then(|call| call.tool.as_ref()) => {
            format!("No model was asked: this is the result of {}", tool.summary())
        }
        Some(original) if original.is_question() => {
            format!("A person is asked: {}", original.onward.review.as_deref().unwrap_or_default())
        }
        Some(_) if run.driver().holds_requests() => {
            "This is a request of the app, before it is sent. The payload is its context.".into()
        }
        Some(original) if original.slot.prepares.is_some() => "No model was asked: this step is Baton's own.".into(),
        Some(_) => "No model was asked: this payload is the value of the agent's `emit`.".to_owned(),
    };
    let by_hand = || Content::remark(&made, Tone::Muted);
    let span = run.original_of(handoff).and_then(|original| original.span.clone());
    let totals = Totals::of(run.calls_of(&handoff.calls));
    let asked = handoff.answer.as_ref().filter(|call| call.tool.is_none()).map(|call| call.messages.clone());
    let asked =
        asked.or_else(|| Some(protocol::messages_in(handoff.value().filter(|_| run.driver().holds_requests())?)));
    panes.prompt.show(asked.map_or_else(by_hand, |messages| prompt_pane(run, &handoff.slot, &messages, panes.folded)));
    panes.raw.show(handoff.answer.as_ref().map_or_else(by_hand, |call| raw_pane(call, span, totals)));
    panes.payload.show(payload_pane(run, handoff));

    let mut remarks = Vec::from_iter(handoff.mismatch().map(|mismatch| format!("✗ {mismatch}")));
    if matches!(standing.hold, Some(Hold::Marked(_) | Hold::Asked(_))) {
        remarks.push(format!("Review: {}", standing.review_note().unwrap_or("asked for, with no note")));
    }
    let decided = standing.decisions.iter().filter(|decision| {
        decision.action.forwards() || matches!(decision.action, Action::Abort | Action::Reroute | Action::Rerun)
    });
    remarks.extend(decided.filter_map(inspect::decision_words));
    if handoff.is_question() {
        panes.checks.clear();
        return panes.checklist.show(Content::remark("There is nothing to check until it is answered.", Tone::Muted));
    }
    panes.show_checks(&handoff.checks, &remarks);
}
