//! Draws the review queue.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout};
use ratatui::text::{Line, Text};
use ratatui::widgets::List;

use super::{Item, Queue};
use crate::base::{json, text};
use crate::inspect::{self, Report, TextStyle};
use crate::ops::{Held, Waiting};
use crate::session::{Action, Handoff};
use crate::tui::chrome::{self, Footer, fit, span};
use crate::tui::keys::{self, At, Command};
use crate::tui::theme::{Theme, Tone};
use crate::tui::view::Document;

/// The checks that object, and the payload in short.
fn describe(report: &mut Report, handoff: &Handoff) {
    for check in handoff.objections() {
        report.line(
            if check.failed() { TextStyle::Bad } else { TextStyle::Warn },
            format!("{} {check}", check.result.sign()),
        );
    }
    for check in handoff.pending() {
        report.line(TextStyle::Warn, format!("? {check}"));
    }
    if handoff.objections().chain(handoff.pending()).next().is_none() {
        report.line(TextStyle::Good, "✓ every check passes");
    }
    report.gap().gap();
    match (handoff.value(), &handoff.answer) {
        (Some(payload), _) => report.0.extend(inspect::summary(&payload).0),
        (None, answer) => {
            let raw = answer.as_ref().map_or("", |call| &call.reply.text);
            report.add(TextStyle::Heading, "No payload could be read from:").plain(text::excerpt(raw, 1000));
        }
    }
}

impl Item {
    /// Why it waits, or what became of it.
    fn summary(&self) -> (&'static str, String, Tone) {
        let failed = match &self.waiting.held {
            Held::Handoff { handoff, .. } => text::join(handoff.failures().map(|it| &it.name), ", "),
            Held::Tool { .. } => String::new(),
        };
        match (self.decided, self.waiting.note()) {
            (Some(action), _) if action.forwards() => ("✓", self.outcome(action).into(), Tone::Pass),
            (Some(action), _) => ("-", self.outcome(action).into(), Tone::Muted),
            _ if self.is_tool() => ("?", self.waiting.route(), Tone::Warn),
            (None, note) if self.waiting.is_question() => ("?", note.unwrap_or_default().into(), Tone::Warn),
            (None, note) if failed.is_empty() => ("!", note.unwrap_or("marked for review").into(), Tone::Warn),
            (None, note) => ("✗", note.map_or(failed, String::from), Tone::Fail),
        }
    }

    pub(super) fn details(&self) -> Document {
        let (Waiting { session, held, input, .. }, mut report) = (&self.waiting, Report::default());
        match held {
            Held::Handoff { handoff, standing, mark, .. } => {
                let why = mark.as_ref().and_then(inspect::decision_words).or(standing.review_note().map(String::from));
                report.line(TextStyle::Warn, why.unwrap_or_else(|| "Held by Baton, because it is rejected.".into()));
                if !handoff.is_question() {
                    describe(&mut report, handoff);
                }
            }
            // In full, since that is what is approved.
            Held::Tool { call, .. } => {
                report.line(TextStyle::Warn, format!("Held, because {}.", call.hold().unwrap_or_default()));
                report.gap().plain(json::pretty(&call.tool.arguments_value()));
            }
        }
        report.gap();
        for (name, value) in input {
            report.muted(format!("input {name}: {}", text::excerpt(&json::plain(value), 200)));
        }
        report.muted(session.display().to_string());
        report.into()
    }
}

impl Queue {
    pub(super) fn draw_panes(&mut self, frame: &mut Frame<'_>, theme: &Theme) {
        chrome::clear(frame, frame.area(), theme);
        let rest = self.footer().draw(frame, frame.area(), theme);
        let [header, body] = Layout::vertical([Constraint::Length(1), Constraint::Fill(1)]).areas(rest);
        frame.render_widget(
            Line::from(vec![span(" baton  ", Tone::Accent, theme), span("review queue", Tone::Text, theme)]),
            header,
        );
        let [left, right] =
            Layout::horizontal([Constraint::Length((body.width * 2 / 5).min(48)), Constraint::Fill(1)]).areas(body);

        let count = self.items.iter().filter(|item| item.decided.is_none()).count();
        self.list_area =
            chrome::pane(frame, left, "Waiting", (&count.to_string(), Tone::Accent), self.asking.is_none(), theme);
        let room = usize::from(self.list_area.width).saturating_sub(3);
        let rows = self.items.iter().enumerate().map(|(index, item)| {
            let ((sign, summary, tone), selected) = (item.summary(), self.list.selected() == Some(index));
            let input = item
                .waiting
                .input
                .values()
                .next()
                .map(|first| text::excerpt(&json::plain(first), room))
                .unwrap_or_default();
            let title = format!("{} {} {} {input}", chrome::age(item.since), item.waiting.pipeline, item.waiting.id());
            let title = Line::from(vec![
                span(if selected { "▶" } else { " " }, Tone::Text, theme),
                span(sign, tone, theme),
                span(&format!(" {}", fit(&title, room)), Tone::Text, theme),
            ]);
            let title = if selected { title.style(theme.style(Tone::Selected)) } else { title };
            Text::from(vec![title, span(&format!("   {}", fit(&summary, room)), tone, theme).into()])
        });
        frame.render_stateful_widget(List::new(rows.collect::<Vec<_>>()), self.list_area, &mut self.list);

        let title = self.selected().map(|item| format!("{} {}", item.waiting.id(), item.waiting.route()));
        let inner = chrome::pane(frame, right, title.as_deref().unwrap_or("Handoff"), ("", Tone::Muted), false, theme);
        self.details.draw(frame, inner, "", theme);
        self.details.draw_scrollbar(frame, right, theme);
        if let Some((_, picker)) = &mut self.asking {
            picker.draw(frame, body, theme);
        }
    }

    fn footer(&self) -> Footer {
        let message = match self.selected().map(|item| item.decided) {
            None => "Nothing waits for review.",
            Some(Some(Action::Abort)) if !self.selected().is_some_and(Item::is_tool) => "It is aborted.",
            Some(Some(_)) => "It may go on. Enter opens its run, and c there continues it.",
            Some(None) => "A decision calls no model, and is recorded with your name, the time and your reason.",
        };
        let decisions = self.selected().into_iter().flat_map(Item::actions).map(|action| match action {
            Action::Approve => Command::Approve,
            Action::Override => Command::Override,
            _ => Command::Abort,
        });
        let commands = decisions.chain(self.selected().map(|_| Command::Open)).chain([Command::Refresh, Command::Quit]);
        let at = match self.selected() {
            Some(item) if item.is_tool() => At::Tool,
            Some(item) if item.waiting.is_question() => At::Question,
            _ => At::Handoff,
        };
        let worded = |command| keys::hint_at(at, command);
        let hints = self.asking.as_ref().map_or_else(|| commands.map(worded).collect(), |(_, picker)| picker.hints());
        let (message, tone) = self.flash.clone().unwrap_or((message.into(), Tone::Text));
        Footer { message: chrome::sentence(&message), tone, hints }
    }
}
