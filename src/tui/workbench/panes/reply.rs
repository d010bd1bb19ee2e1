//! A reply as the Raw output pane shows it.

use std::ops::Range;

use super::content::{Content, Subject};
use crate::base::media;
use crate::session::{Call, CallOutcome, ReplySource, Totals};
use crate::tui::theme::Tone;
use crate::tui::view::{Document, Language, Viewer};

fn language_of(text: &str) -> Language {
    if text.trim_start().starts_with(['{', '[']) { Language::Json } else { Language::Markdown }
}

fn push_notes(document: &mut Document, notes: &[String]) {
    for note in notes {
        document.push(&format!("! {note}"), Tone::Warn);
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

/// What stands above the reply itself.
fn preface(call: &Call) -> Document {
    let mut document = Document::default();
    let warning = match &call.outcome {
        CallOutcome::Failed(error) => Some((format!("✗ {error}"), Tone::Fail)),
        CallOutcome::Cancelled => Some(("! Cancelled. Space asks again.".into(), Tone::Warn)),
        CallOutcome::Done if call.stale => {
            Some(("! This reply was recorded for another prompt. M picks a live model.".into(), Tone::Warn))
        }
        CallOutcome::Done => None,
    };
    if let Some((warning, tone)) = warning {
        document.push(&warning, tone);
    }
    push_notes(&mut document, &call.notes);
    document
}

/// The reply without the part that the Payload pane shows. It is empty where there is no more to it.
fn beyond_the_payload(call: &Call, span: &Range<usize>) -> Option<Document> {
    let (mut document, reply) = (preface(call), &call.reply);
    let [before, after] = [reply.text.get(..span.start)?, reply.text.get(span.end..)?].map(str::trim);
    let is_prose = |line: &&str| !line.trim().is_empty() && !line.starts_with("```");
    if !reply.reasoning.is_empty() {
        push_reply(&mut document, &reply.reasoning, "");
    }
    if before.lines().chain(after.lines()).any(|line| is_prose(&line)) {
        for (text, tone) in [(before, Tone::Text), ("▸ the payload", Tone::Muted), (after, Tone::Text)] {
            text.lines().filter(is_prose).for_each(|line| _ = document.push(line, tone));
        }
    }
    Some(document)
}

/// `span` is the part of the reply that became the payload.
pub fn content(call: &Call, span: Option<Range<usize>>, totals: Totals) -> Content {
    let (mut document, reply) = (preface(call), &call.reply);
    let short = span.as_ref().and_then(|span| beyond_the_payload(call, span)).map(Viewer::new);
    let place = push_reply(&mut document, &reply.reasoning, &reply.text);
    match span.and_then(|span| Some((reply.text.get(span.clone())?, place.start + span.start..place.start + span.end)))
    {
        Some((part, span)) if part.len() < reply.text.trim().len() => {
            document.set_language(span.clone(), language_of(part));
            document.mark(place.start..span.start, Tone::Muted);
            document.mark(span.end..place.end, Tone::Muted);
            document.bars.push(span);
        }
        _ => document.set_language(place.clone(), language_of(&reply.text)),
    }
    for request in &reply.tool_calls {
        let gap = if document.text().is_empty() || document.text().ends_with('\n') { "" } else { "\n" };
        document.append(&format!("{gap}calls {} ", request.name), Tone::Muted);
        document.append(&media::labelled(&request.arguments), Tone::Text);
    }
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
    Content { subject: Subject::Part(place), short, footnote, ..Content::new(document, Some(note)) }
}

/// A reply that is still arriving.
pub fn streaming(notes: &[String], reasoning: &str, text: &str) -> Content {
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
