//! A handoff for reading: its prompt, its reply, its payload and its checks.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use super::decisions::{comment_words, decision_words};
use super::diff::Diff;
use super::report::{Report, TextStyle};
use crate::base::{json, text};
use crate::handoff::Outcome;
use crate::session::{
    CallEvent, Handoff, HandoffId, Item, Message, Origin, ReplySource, Role, Run, Standing, ToolRequest, Totals,
};

pub struct HandoffParts<'a> {
    run: &'a Run,
    /// Where each message has been given in full. Together, the prompts of a run grow with its square.
    shown: HashMap<&'a Message, HandoffId>,
    /// The same for the very copy, which is quicker to look up.
    copies: HashMap<*const Message, HandoffId>,
}

/// Where a reply is from.
pub fn provenance(call: &CallEvent) -> String {
    match (call.reply.source, call.stale) {
        (ReplySource::Live, _) => call.reply.model.clone(),
        (ReplySource::Own, _) => "not sent".into(),
        (ReplySource::Cached, _) => format!("cached reply from {}", call.reply.model),
        (ReplySource::Recorded, false) => format!("recorded reply from {}", call.reply.model),
        (ReplySource::Scripted, false) => "scripted reply".into(),
        (source, true) => format!("stale reply: {} for another prompt", source.word()),
    }
}

fn add_text(report: &mut Report, text: &str, calls: &[ToolRequest]) {
    Some(text.trim_end()).filter(|text| !text.is_empty()).into_iter().for_each(|text| _ = report.plain(text));
    calls.iter().for_each(|call| _ = report.plain(format!("calls {} {}", call.name, call.arguments)));
}

/// Texts stand as they read, with no quotes or escapes.
pub fn value_report(value: &Value) -> Report {
    fn add(report: &mut Report, label: String, value: &Value, indent: &str) {
        report.muted(format!("{indent}{label}"));
        let inner = format!("{indent}  ");
        match value {
            Value::Object(fields) if !fields.is_empty() => {
                fields.iter().for_each(|(key, value)| add(report, format!("{key}:"), value, &inner))
            }
            Value::Array(items) if !items.is_empty() => {
                items.iter().enumerate().for_each(|(index, item)| add(report, format!("{index}:"), item, &inner))
            }
            Value::String(text) if text.contains('\n') => {
                report.plain(text::join(text.lines().map(|line| format!("{inner}{line}")), "\n"));
            }
            other => _ = report.add(TextStyle::Plain, format!(" {}", json::plain(other))),
        }
    }
    let mut report = Report::default();
    match value {
        _ if let Some(text) = json::text_of(value) => _ = report.plain(text.trim_end()),
        Value::Object(fields) if !fields.is_empty() => {
            fields.iter().for_each(|(key, value)| add(&mut report, format!("{key}:"), value, ""))
        }
        other => _ = report.plain(json::pretty(other)),
    }
    report
}

/// What a person has changed in a handoff's payload or its request.
pub fn edit_report(run: &Run, handoff: &Handoff) -> Option<Report> {
    let is_edited = handoff.origin == Origin::Edit && !handoff.is_rejudged || !handoff.request_edits.is_empty();
    let old = run.handoffs.get(&handoff.slot.replaces.or(handoff.in_place_of).filter(|_| is_edited)?)?;
    Some(Diff::of_handoffs([(None, old), (None, handoff)]).report())
}

impl<'a> HandoffParts<'a> {
    pub fn new(run: &'a Run) -> Self {
        Self { run, shown: HashMap::new(), copies: HashMap::new() }
    }

    /// Each with its title. A message that an earlier handoff has had is only referred to.
    pub fn of(&mut self, handoff: &'a Handoff, standing: &Standing) -> [(&'static str, Report); 4] {
        let payload = handoff.value().map(|payload| value_report(&payload)).unwrap_or_default();
        let parts = [
            ("Prompt", self.prompt(handoff)),
            ("Reply", self.reply(handoff)),
            ("Payload", payload),
            ("Checks", self.checks(handoff, standing)),
        ];
        parts.map(|(title, mut report)| {
            if report.0.is_empty() {
                report.muted("(none)");
            }
            (title, report)
        })
    }

    fn prompt(&mut self, handoff: &'a Handoff) -> Report {
        let (mut report, messages) = (Report::default(), handoff.answer.iter().flat_map(|call| &call.messages));
        let mut place = |message: &'a Arc<Message>| {
            let first = || *self.shown.entry(message).or_insert(handoff.id);
            (
                message,
                Some(*self.copies.entry(Arc::as_ptr(message)).or_insert_with(first)).filter(|id| *id != handoff.id),
            )
        };
        let messages = Vec::from_iter(messages.map(&mut place));
        for stretch in messages.chunk_by(|(_, one), (_, next)| one.is_some() && next.is_some()) {
            match stretch {
                [(message, None)] => {
                    report.heading(if message.role == Role::Tool { "tool result" } else { message.role.word() });
                    add_text(&mut report, &message.content(), &message.tool_calls);
                }
                [(message, Some(id))] => _ = report.muted(format!("{}: as in {id}", message.role.word())),
                [.., (_, Some(id))] => _ = report.muted(format!("{} messages as before, up to {id}", stretch.len())),
                _ => {}
            }
        }
        let gaps = handoff.answer.iter().flat_map(|call| &call.not_captured).filter_map(|part| part.note());
        gaps.for_each(|note| _ = report.line(TextStyle::Warn, note));
        report
    }

    fn reply(&self, handoff: &Handoff) -> Report {
        let mut report = Report::default();
        let Some(call) = &handoff.answer else { return report };
        let source = call.tool.as_ref().map_or_else(|| provenance(call), |tool| tool.summary());
        report.muted(format!("{source} · {}", Totals::of(self.run.calls_of(&handoff.calls)).figures().join(" · ")));
        add_text(&mut report, &call.reply.text, &call.reply.tool_calls);
        call.error().into_iter().for_each(|error| _ = report.line(TextStyle::Bad, &error.message));
        report
    }

    fn checks(&self, handoff: &Handoff, standing: &Standing) -> Report {
        let mut report = Report::default();
        for check in &handoff.checks {
            report.line(style_of(check.result), format!("{} {check}", check.result.sign()));
        }
        let comments = self.run.comments.iter().filter(|it| it.on == Item::Handoff(handoff.id)).map(comment_words);
        standing.decisions.iter().filter_map(decision_words).chain(comments).for_each(|words| _ = report.muted(words));
        report
    }
}

pub fn style_of(outcome: Outcome) -> TextStyle {
    match outcome {
        Outcome::Pass => TextStyle::Good,
        Outcome::Fail => TextStyle::Bad,
        _ => TextStyle::Warn,
    }
}
