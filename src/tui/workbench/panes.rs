//! What the four panes say about the selected row.

use std::ops::Range;
use std::sync::Arc;

use super::tree::Row;
use super::{Flight, Pane, Workbench};
use crate::base::{json, text};
use crate::handoff::{Check, Outcome, Verdict};
use crate::inspect::Edits;
use crate::session::{
    Call, CallOutcome, Handoff, Hold, Message, Origin, ReplySource, Role, Run, Slot, Standing, Totals,
};
use crate::tui::theme::Tone;
use crate::tui::view::{Document, Language, Viewer};

#[derive(Default)]
pub struct Content {
    pub viewer: Viewer,
    /// Follows the pane's title.
    pub note: Option<(String, Tone)>,
    /// Figures for the bottom edge.
    pub footnote: Vec<String>,
    /// What `y` copies, where that is not the whole text.
    pub copy: Option<Range<usize>>,
}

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
}

impl Content {
    fn new(document: Document, note: Option<(String, Tone)>) -> Self {
        Self { viewer: Viewer::new(document), note, ..Self::default() }
    }

    fn remark(text: &str, tone: Tone) -> Self {
        let mut document = Document::default();
        document.push(text, tone);
        Self::new(document, None)
    }

    /// Takes on other content, and keeps the scroll position if the text is the same.
    fn show(&mut self, other: Self) {
        if self.viewer.document.text() == other.viewer.document.text() {
            self.viewer.replace(other.viewer.document);
            (self.note, self.footnote, self.copy) = (other.note, other.footnote, other.copy);
        } else {
            *self = other;
        }
    }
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

    /// Lists the checks with what needs attention first, below any `remarks` on the handoff.
    pub fn show_checks(&mut self, checks: &[Check], remarks: &[String]) {
        let mut document = Document::default();
        for remark in remarks {
            document.push(remark, Tone::Warn);
        }
        let mut ordered: Vec<&Check> = checks.iter().collect();
        ordered.sort_by_key(|check| (!check.failed(), !check.objects()));
        self.checks.clear();
        for check in ordered {
            let tone = Tone::from(check.result);
            let start = document.push(&format!("{} ", check.result.sign()), tone).start;
            document.append(&check.name, if check.result == Outcome::Pass { Tone::Text } else { tone });
            match (&check.detail, check.objects()) {
                (Some(detail), true) => document.append(&format!(": {detail}"), Tone::Text),
                (Some(detail), false) => document.append(&format!(" ({detail})"), Tone::Muted),
                (None, _) if check.name == Check::SCHEMA && check.result == Outcome::Pass => {
                    document.append(" (right format)", Tone::Muted)
                }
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
        let row = self.tree.selected(&self.run);
        let folded = self.focus != Pane::Prompt && self.query.is_empty() && !self.panes.tall;
        if !std::mem::take(&mut self.panes.outdated) && self.panes.showing == row && self.panes.folded == folded {
            return;
        }
        self.panes.folded = folded;
        if let Some(editor) = &mut self.editor {
            editor.judged = None;
        }
        if self.panes.showing != row {
            self.panes.check_index = 0;
        }
        self.panes.showing.clone_from(&row);
        let nothing = || Content::remark("", Tone::Muted);
        let [prompt, raw, payload, checklist] = match &row {
            Some(Row::Handoff(id)) => {
                return self
                    .run
                    .find(*id)
                    .into_iter()
                    .for_each(|found| show_handoff(&mut self.panes, &self.run, found));
            }
            Some(Row::Due(slot)) => [
                self.prompt_to_come(slot, folded),
                self.reply_to_come(slot),
                nothing(),
                self.checks_to_come(&slot.agent),
            ],
            Some(Row::Later(agent)) => {
                let why = "It is written once a payload is forwarded to this agent. p previews the next one.";
                [Content::remark(why, Tone::Muted), nothing(), nothing(), self.checks_to_come(agent)]
            }
            None => [nothing(), nothing(), nothing(), nothing()],
        };
        self.panes.checks.clear();
        for (pane, content) in Pane::ALL.into_iter().skip(1).zip([prompt, raw, payload, checklist]) {
            if let Some(pane) = self.panes.get(pane) {
                pane.show(content);
            }
        }
    }

    fn flight_for(&self, slot: &Slot) -> Option<&Flight> {
        self.flight.as_ref().filter(|flight| flight.slot == *slot)
    }

    pub(super) fn prompt_to_come(&self, slot: &Slot, folded: bool) -> Content {
        let prompt =
            self.flight_for(slot).map_or_else(|| self.engine()?.prompt(slot), |flight| Ok(flight.prompt.clone()));
        match prompt {
            Ok(prompt) => prompt_pane(&self.run, slot, &prompt.messages, folded),
            Err(error) => Content::remark(&error.to_string(), Tone::Fail),
        }
    }

    fn reply_to_come(&self, slot: &Slot) -> Content {
        if let Some(flight) = self.flight_for(slot) {
            let mut document = Document::default();
            push_notes(&mut document, &flight.notes);
            let answer = push_reply(&mut document, &flight.reasoning, &flight.text);
            if !flight.text.is_empty() {
                document.set_language(answer.start..usize::MAX, language_of(&flight.text));
            }
            let mut content = Content::new(document, Some(("streaming".into(), Tone::Accent)));
            content.viewer.follow = true;
            return content;
        }
        let due = self.run.branch().due_for(slot);
        match (due.and_then(|due| due.stop.as_ref()), due.and_then(|due| self.run.calls_of(&due.calls).next_back())) {
            (Some(stop), _) => Content::remark(&format!("✗ {}", stop.error), Tone::Fail),
            (None, Some(call)) => raw_pane(call, None, due.map(|due| Totals::of(self.run.calls_of(&due.calls)))),
            (None, None) => Content::remark(&format!("Space runs {}.", slot.agent), Tone::Muted),
        }
    }

    fn checks_to_come(&self, agent: &str) -> Content {
        let contract =
            self.pipeline.as_ref().ok().and_then(|pipeline| pipeline.agent(agent).ok()).map(|agent| &agent.contract);
        let names = [Check::PARSED, Check::SCHEMA]
            .into_iter()
            .chain(contract.iter().flat_map(|it| &it.rules).map(|rule| rule.name.as_str()));
        Content::remark(&names.map(|name| format!("- {name}")).collect::<Vec<_>>().join("\n"), Tone::Muted)
    }

    /// Takes in more of the reply that is in flight.
    pub(super) fn stream(&mut self, text: &str, reasoning: &str) {
        let Some(flight) = &mut self.flight else { return };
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

fn show_handoff(panes: &mut Panes, run: &Run, (handoff, standing): (&Handoff, &Standing)) {
    let by_hand = || Content::remark("No model was asked: this payload was supplied by hand.", Tone::Muted);
    let read = std::iter::successors(Some(handoff), |edit| run.handoffs.get(&edit.slot.replaces?).map(AsRef::as_ref));
    let span =
        read.into_iter().find(|earlier| earlier.origin != Origin::Edit).and_then(|original| original.span.clone());
    let totals = Some(Totals::of(run.calls_of(&handoff.calls)));
    panes.prompt.show(
        handoff
            .answer
            .as_ref()
            .map_or_else(by_hand, |call| prompt_pane(run, &handoff.slot, &call.messages, panes.folded)),
    );
    panes.raw.show(handoff.answer.as_ref().map_or_else(by_hand, |call| raw_pane(call, span, totals)));
    panes.payload.show(payload_pane(run, handoff));

    let mut remarks = Vec::new();
    if let Some(Hold::Marked(note)) = &standing.hold {
        remarks.push(format!("Review: {}", note.as_deref().unwrap_or("asked for, with no note")));
    }
    let overrides = standing.decisions.iter().filter(|decision| !decision.excuses.is_empty());
    remarks.extend(
        overrides
            .map(|it| format!("Overridden by {}: {}", it.by.as_deref().unwrap_or_default(), it.excuses.join(", "))),
    );
    panes.show_checks(&handoff.checks, &remarks);
}

/// The messages, with whatever a person edited into the sender's payload marked where it lands.
fn prompt_pane(run: &Run, slot: &Slot, messages: &[Arc<Message>], folded: bool) -> Content {
    let edits: Vec<Edits> = run.inputs_of(slot).map(|input| Edits::of(run, input)).collect();
    let (mut document, mut first_edit) = (Document::default(), None);
    for message in messages {
        let gap = if document.line_count() == 0 { "" } else { "\n" };
        document.push(&format!("{gap}{}", message.role.word()), Tone::Accent);
        let start = document.push(&message.text, Tone::Text).start;
        match message.role {
            Role::System if folded && !message.added.is_empty() => {
                let gap = if message.text.is_empty() { "" } else { "\n" };
                document.append(&format!("{gap}[the contract: 1 shows it]"), Tone::Muted)
            }
            Role::System => document.append(&message.added, Tone::Muted),
            _ => document.append(&message.added, Tone::Text),
        };
        for place in edits.iter().flat_map(|edits| edits.places_in(&message.text)) {
            first_edit.get_or_insert(start + place.start);
            document.mark(start + place.start..start + place.end, Tone::Edited);
        }
    }
    let feedback =
        messages.last().filter(|last| last.text.is_empty()).map(|last| document.text().len() - last.added.len());
    let mut content = Content::new(document, Some((slot.agent.clone(), Tone::Muted)));
    feedback.or(first_edit).into_iter().for_each(|offset| content.viewer.reveal(offset));
    content
}

fn language_of(text: &str) -> Language {
    if text.trim_start().starts_with(['{', '[']) { Language::Json } else { Language::Markdown }
}

fn push_notes(document: &mut Document, notes: &[String]) {
    for note in notes {
        document.push(&format!("! {note}\n"), Tone::Warn);
    }
}

/// Adds a reply below its reasoning, and gives the place of the reply.
fn push_reply(document: &mut Document, reasoning: &str, text: &str) -> Range<usize> {
    if !reasoning.is_empty() {
        document.push("reasoning", Tone::Accent);
        let end = document.push(reasoning, Tone::Muted).end;
        if text.is_empty() {
            return end..end;
        }
        document.push("\nanswer", Tone::Accent);
    }
    document.push(text, Tone::Text)
}

/// `span` is the part of the reply that became the payload.
fn raw_pane(call: &Call, span: Option<Range<usize>>, totals: Option<Totals>) -> Content {
    let (mut document, reply) = (Document::default(), &call.reply);
    let warning = match &call.outcome {
        CallOutcome::Failed(error) => Some((format!("✗ {error}"), Tone::Fail)),
        CallOutcome::Cancelled => Some(("! Cancelled. Space asks again.".into(), Tone::Warn)),
        CallOutcome::Done if call.stale => {
            Some(("! This reply was recorded for another prompt. M picks a live model.".into(), Tone::Warn))
        }
        CallOutcome::Done => None,
    };
    if let Some((warning, tone)) = warning {
        document.push(&format!("{warning}\n"), tone);
    }
    push_notes(&mut document, &call.notes);
    let place = push_reply(&mut document, &reply.reasoning, &reply.text);
    match span.and_then(|span| Some((reply.text.get(span.clone())?, place.start + span.start..place.start + span.end)))
    {
        Some((part, span)) if part.len() < reply.text.trim().len() => {
            document.set_language(span.clone(), language_of(part));
            document.mark(place.start..span.start, Tone::Muted);
            document.mark(span.end..place.end, Tone::Muted);
            document.bar = Some(span);
        }
        _ => document.set_language(place.clone(), language_of(&reply.text)),
    }
    let source = (reply.source != ReplySource::Live).then(|| reply.source.word().to_owned());
    let facts: Vec<String> = source.into_iter().chain(reply.usage.output_tokens.map(|n| format!("{n} tok"))).collect();
    let note = if call.stale { ("stale".into(), Tone::Warn) } else { (facts.join(" · "), Tone::Muted) };
    let footnote = totals.filter(|totals| totals.calls > 0).map(|totals| totals.figures()).unwrap_or_default();
    Content { copy: Some(place), footnote, ..Content::new(document, Some(note)) }
}

fn payload_pane(run: &Run, handoff: &Handoff) -> Content {
    let Some(payload) = handoff.value() else {
        return Content::remark("No payload could be read. e opens the editor on the raw text.", Tone::Muted);
    };
    let (mut document, pretty, edits) = (Document::default(), json::pretty(&payload), Edits::of(run, handoff));
    document.push_code(&pretty, Language::Json);
    let positions = edits.pointers().next().and_then(|_| json::Positions::of(&pretty));
    let places: Vec<Range<usize>> = edits.pointers().filter_map(|pointer| positions.as_ref()?.find(pointer)).collect();
    places.iter().for_each(|place| document.mark(place.clone(), Tone::Edited));
    let note = match handoff.origin {
        Origin::Edit => Some(("edited".to_owned(), Tone::Warn)),
        _ => (!handoff.repairs.is_empty()).then(|| (text::count(handoff.repairs.len(), "repair"), Tone::Muted)),
    };
    let mut content = Content::new(document, note);
    places.first().into_iter().for_each(|place| content.viewer.reveal(place.start));
    content
}
