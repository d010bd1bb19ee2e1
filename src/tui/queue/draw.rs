//! Draws the review queue: its list beside the workbench's panes, and what lies over them.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::Line;

use super::decision::{self, Decision};
use super::rows::{Row, Standing};
use super::{Detail, Prompt, Queue, Task};
use crate::base::{json, text};
use crate::handoff::Check;
use crate::inspect;
use crate::ops::{Outlook, Waiting};
use crate::tui::chrome::{self, Footer, fit, span};
use crate::tui::keys::{self, At, Command};
use crate::tui::theme::{Theme, Tone};

/// With fewer rows than this, the panes get those of the lines above them.
const ROOM_FOR_FACTS: u16 = 18;

/// Which run it is, its inputs, and the last that a person has said of it.
fn facts(row: &Row, detail: Option<&Detail>) -> Vec<(String, Tone)> {
    let Waiting { session, pipeline, input, comments, .. } = &row.waiting;
    let inputs = input.iter().map(|(name, value)| format!("input {name}: {}", text::excerpt(&json::plain(value), 300)));
    let run = format!("{} {} · {pipeline} · {}", row.item(), row.waiting.route(), session.display());
    let inputs = (!input.is_empty()).then(|| (text::join(inputs, " · "), Tone::Muted));
    let comment = comments.last().map(|last| (inspect::comment_words(last), Tone::Accent));
    let mark = row.waiting.handoff().zip(detail).and_then(|(handoff, it)| it.view.run().review_mark(handoff));
    let said = comment.or(mark.and_then(inspect::decision_words).map(|words| (words, Tone::Warn)));
    [(run, Tone::Text)].into_iter().chain(inputs).chain(said).collect()
}

impl Queue {
    pub(super) fn draw_all(&mut self, frame: &mut Frame<'_>, theme: &Theme) {
        chrome::clear(frame, frame.area(), theme);
        let mut rest = self.footer().draw(frame, frame.area(), theme);
        if let Some(first) = self.rows.unreadable.values().next() {
            let warning = format!("{} left out: {first}", text::count(self.rows.unreadable.len(), "session"));
            rest = chrome::message(frame, rest, &warning, Tone::Warn, theme);
        }
        let facts = self
            .rows
            .current()
            .filter(|_| rest.height >= ROOM_FOR_FACTS)
            .map(|row| facts(row, self.detail.as_ref()))
            .unwrap_or_default();
        let heights = [Constraint::Length(1), Constraint::Length(u16::try_from(facts.len()).unwrap_or(0))];
        let [header, above, body] = Layout::vertical(heights.into_iter().chain([Constraint::Fill(1)])).areas(rest);
        self.draw_header(frame, header, theme);
        for ((line, tone), area) in facts.into_iter().zip(above.rows()) {
            frame.render_widget(span(&fit(&format!(" {line}"), area.width.into()), tone, theme), area);
        }

        let (list, rows, is_free) = (&mut self.list, &self.rows, self.prompt.is_none());
        list.area = Rect::default();
        let mut draw_list =
            |frame: &mut Frame<'_>, area, has_focus| list.draw(frame, area, rows, has_focus && is_free, theme);
        match &mut self.detail {
            Some(detail) => detail.view.draw(frame, body, theme, draw_list),
            None if matches!(self.task, Some(Task::Looking)) => {}
            None => draw_list(frame, body, true),
        }
        match &mut self.prompt {
            Some(Prompt::Help(help)) => help.draw(frame, body, "", theme),
            Some(Prompt::Filter(picker) | Prompt::Reason(Decision { picker, .. })) => picker.draw(frame, body, theme),
            None => {}
        }
    }

    fn draw_header(&self, frame: &mut Frame<'_>, area: Rect, theme: &Theme) {
        let filter = Some(self.rows.filter.words()).filter(|words| !words.is_empty());
        let left = vec![
            span(" baton  ", Tone::Accent, theme),
            span("review queue  ", Tone::Text, theme),
            filter.map_or_else(|| span(&self.places, Tone::Muted, theme), |filter| span(&filter, Tone::Warn, theme)),
        ];
        frame.render_widget(Line::from(left), area);
        let running = Some(self.rows.runs.values().filter(|run| run.is_running).count()).filter(|count| *count > 0);
        let running = running.map(|count| span(&format!(" {count} running "), Tone::Accent, theme));
        frame.render_widget(Line::from_iter(running).right_aligned(), area);
    }

    fn footer(&mut self) -> Footer {
        let own = self.detail.as_mut().and_then(|detail| detail.view.own_footer());
        let (message, tone) = (self.message(), Tone::Text);
        let mut footer = match (&self.prompt, own, &self.detail) {
            (Some(Prompt::Help(help)), ..) => Footer { message, tone, hints: help.closing_hints() },
            (Some(Prompt::Filter(picker) | Prompt::Reason(Decision { picker, .. })), ..) => {
                Footer { message, tone, hints: picker.hints() }
            }
            (None, Some(own), _) => own,
            (None, None, Some(detail)) => detail.view.add_to(Footer { message, tone, hints: self.hints() }),
            (None, None, None) => Footer { message, tone, hints: self.hints() },
        };
        if let Some((message, tone)) = &self.flash {
            (footer.message, footer.tone) = (chrome::sentence(message.trim_end()), *tone);
        }
        footer
    }

    fn message(&self) -> String {
        let selected = Some(self.rows.selected().count()).filter(|count| *count > 0);
        match (&self.task, selected, self.rows.current()) {
            (Some(Task::Deciding(Decision { items, .. }, done)), ..) => {
                format!("Writing {} of {}…", done + 1, items.len())
            }
            (Some(Task::Looking), _, None) => "Looking…".into(),
            (_, Some(count), _) => format!("A decision now is for the {count} selected. Esc unselects them."),
            (.., None) if !self.rows.filter.is_empty() => "Nothing matches the filter. Esc clears it.".into(),
            (.., None) => "Nothing waits for review. New arrivals appear here.".into(),
            (.., Some(Row { settled: Some(settled), waiting, .. })) => {
                let then = match self.rows.runs.get(&waiting.session) {
                    _ if settled.is_stopped => "The run is aborted.".into(),
                    Some(Standing { is_running: true, .. }) => "The run is going on.".into(),
                    Some(Standing { error: Some(error), .. }) => format!("The run has failed: {error}"),
                    Some(Standing { outlook: Outlook::GoesOn, .. }) => "c goes on with the run.".into(),
                    _ => "Enter opens its run.".to_owned(),
                };
                format!("{} is {}. {then}", settled.item, settled.words)
            }
            (.., Some(row)) => why_it_waits(&row.waiting),
        }
    }

    fn hints(&self) -> Vec<(&'static str, String)> {
        use Command::*;
        let targets = self.rows.targets();
        let any = |command| targets.iter().any(|row| decision::applies(command, row, targets.len() == 1));
        let is_own = |row: &Row| self.rows.runs.get(&row.waiting.session).is_some_and(|run| run.is_decided_here);
        let is_offered = |command: &Command| match command {
            Continue => any(Continue) || targets.iter().any(|row| decision::can_go_on(&self.rows, row)),
            ContinueAll => self.rows.all().any(|row| is_own(row) && decision::can_go_on(&self.rows, row)),
            Approve | Override | Retry | Abort | Comment => any(*command),
            Edit => self.rows.current().is_some_and(Row::waits),
            Select | Open => !targets.is_empty(),
            _ => true,
        };
        let at = match targets[..] {
            [row] if row.waiting.handoff().is_none() => At::Tool,
            [row] if row.waiting.is_question() => At::Question,
            _ => At::Handoff,
        };
        let worded = |command| match command {
            Approve | Abort => keys::hint_at(at, command),
            Continue if any(Continue) => {
                (keys::queue_hint(command).0, format!("{}, go on", keys::hint_at(at, Approve).1))
            }
            _ => keys::queue_hint(command),
        };
        let all =
            [Approve, Edit, Continue, Retry, Override, Abort, ContinueAll, Select, Filter, Comment, Open, Quit, Help];
        all.into_iter().filter(is_offered).map(worded).collect()
    }
}

fn why_it_waits(waiting: &Waiting) -> String {
    let failures = Check::summary(waiting.failures());
    match waiting.note() {
        Some(why) if waiting.handoff().is_none() => format!("Held, because {why}"),
        Some(question) if waiting.is_question() => question.into(),
        note if failures.is_empty() => {
            format!("Held for review{}", note.map(|it| format!(": {it}")).unwrap_or_default())
        }
        _ => format!("Rejected: {failures}"),
    }
}
