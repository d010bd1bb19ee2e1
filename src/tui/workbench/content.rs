//! The text of a prompt, a reply and a payload, as a pane shows it.

use std::ops::Range;
use std::sync::Arc;

use crate::base::{json, text};
use crate::inspect::Edits;
use crate::session::{Call, CallOutcome, Handoff, Message, Origin, ReplySource, Role, Run, Slot, ToolRequest, Totals};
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

impl Content {
    pub fn new(document: Document, note: Option<(String, Tone)>) -> Self {
        Self { viewer: Viewer::new(document), note, ..Self::default() }
    }

    pub fn remark(text: &str, tone: Tone) -> Self {
        let mut document = Document::default();
        document.push(text, tone);
        Self::new(document, None)
    }

    /// Takes on other content, and keeps the scroll position if the text is the same.
    pub fn show(&mut self, other: Self) {
        if self.viewer.document.text() == other.viewer.document.text() {
            self.viewer.replace(other.viewer.document);
            (self.note, self.footnote, self.copy) = (other.note, other.footnote, other.copy);
        } else {
            *self = other;
        }
    }
}

/// The messages, with whatever a person edited into the sender's payload marked where it lands.
pub fn prompt_pane(run: &Run, slot: &Slot, messages: &[Arc<Message>], folded: bool) -> Content {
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
        push_requests(&mut document, &message.tool_calls);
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

pub fn language_of(text: &str) -> Language {
    if text.trim_start().starts_with(['{', '[']) { Language::Json } else { Language::Markdown }
}

fn push_requests(document: &mut Document, requests: &[ToolRequest]) {
    for ToolRequest { name, arguments, .. } in requests {
        let gap = if document.text().is_empty() || document.text().ends_with('\n') { "" } else { "\n" };
        document.append(&format!("{gap}calls {name} "), Tone::Muted);
        document.append(arguments, Tone::Text);
    }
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
pub fn raw_pane(call: &Call, span: Option<Range<usize>>, totals: Totals) -> Content {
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
    push_requests(&mut document, &reply.tool_calls);
    let source = match call.tool {
        Some(_) => call.tool_source(),
        None => (reply.source != ReplySource::Live).then(|| reply.source.word().to_owned()),
    };
    let facts: Vec<String> = source.into_iter().chain(reply.usage.output_tokens.map(|n| format!("{n} tok"))).collect();
    let note = if call.stale { ("stale".into(), Tone::Warn) } else { (facts.join(" · "), Tone::Muted) };
    let footnote = match totals.calls + totals.tool_calls {
        0 => Vec::new(),
        1 => totals.figures(),
        _ => [totals.counts(), totals.figures()].concat(),
    };
    Content { copy: Some(place), footnote, ..Content::new(document, Some(note)) }
}

pub fn payload_pane(run: &Run, handoff: &Handoff) -> Content {
    let Some(payload) = handoff.value() else {
        let why = if handoff.is_question() {
            "a types the answer, and e gives it as JSON."
        } else {
            "No payload could be read. e opens the editor on the raw text."
        };
        return Content::remark(why, Tone::Muted);
    };
    let (mut document, pretty, edits) = (Document::default(), json::pretty(&payload), Edits::of(run, handoff));
    document.push_code(&pretty, Language::Json);
    let positions = edits.pointers().next().and_then(|_| json::Positions::of(&pretty));
    let places: Vec<Range<usize>> = edits.pointers().filter_map(|pointer| positions.as_ref()?.find(pointer)).collect();
    places.iter().for_each(|place| document.mark(place.clone(), Tone::Edited));
    let note = match handoff.origin {
        _ if handoff.mismatch().is_some() => Some(("checksum mismatch".to_owned(), Tone::Fail)),
        Origin::Edit => Some(("edited".to_owned(), Tone::Warn)),
        _ => (!handoff.repairs.is_empty()).then(|| (text::count(handoff.repairs.len(), "repair"), Tone::Muted)),
    };
    let footnote = Vec::from_iter(handoff.shown_checksum().map(|it| format!("sha256 {}", text::excerpt(it, 13))));
    let mut content = Content { footnote, ..Content::new(document, note) };
    places.first().into_iter().for_each(|place| content.viewer.reveal(place.start));
    content
}

/// A reply that is still arriving.
pub fn streaming_pane(notes: &[String], reasoning: &str, text: &str) -> Content {
    let mut document = Document::default();
    push_notes(&mut document, notes);
    let answer = push_reply(&mut document, reasoning, text);
    if !text.is_empty() {
        document.set_language(answer.start..usize::MAX, language_of(text));
    }
    let mut content = Content::new(document, Some(("streaming".into(), Tone::Accent)));
    content.viewer.follow = true;
    content
}
