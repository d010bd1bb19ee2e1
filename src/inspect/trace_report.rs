//! A trace as text: what happened to the phrase, then where it was at each handoff.

use super::report::Piece;
use super::trace::{Fate, Hop, Stage};
use super::{Match, Presence, Report, TextStyle, Trace};
use crate::base::text;
use crate::session::{Evidence, Handoff};

/// This many rows between two that read the same are left out.
const FOLDED_FROM: usize = 6;

fn cell(finding: &Match, muted: bool) -> Piece {
    let (style, word) = match finding.presence {
        Presence::Present => (TextStyle::Good, "✓ yes"),
        Presence::Changed => (TextStyle::Warn, "~ changed"),
        Presence::Absent => (TextStyle::Bad, "✗ no"),
    };
    let field = finding.field.as_ref().map(|field| format!(", in {}", text::excerpt(field, 30))).unwrap_or_default();
    (if muted { TextStyle::Muted } else { style }, format!("{word}{field}"))
}

impl Hop {
    pub fn words(&self, handoff: &Handoff) -> String {
        let (id, agent) = (handoff.id, &handoff.slot.agent);
        let given = handoff.slot.inputs.first().map_or("the input".into(), |input| format!("the payload of {input}"));
        let now = self.now.as_ref().map(|now| format!(" It reads \"{now}\".")).unwrap_or_default();
        let fate = match self.fate {
            Fate::Dropped => "Dropped",
            Fate::Changed => "Changed",
            Fate::Added => "Added",
        };
        let by = match (self.stage, self.fate) {
            (Stage::Template, Fate::Dropped) => {
                format!("by the template: it is in {given}, and the prompt of {agent} leaves it out.")
            }
            (Stage::Template, _) => format!("by the template, in the prompt of {agent}."),
            (Stage::App, Fate::Dropped) => {
                let is_a_guess = handoff.links.iter().any(|link| link.evidence == Evidence::Order);
                let doubt = if is_a_guess { " That the one was meant for the other is a guess." } else { "" };
                format!("by the app: it is in the call before, and the request of {agent} leaves it out.{doubt}")
            }
            (Stage::App, _) => format!("by the app, in the request of {agent}."),
            (Stage::Model, Fate::Dropped) => format!("by the model: {agent} was told it, and did not pass it on."),
            (Stage::Model, _) => format!("by the model, in the output of {agent}."),
            (Stage::Tool, _) => format!("by a tool that {agent} called."),
            (Stage::Parsing, _) => format!("in parsing: {agent} wrote it outside the payload."),
            (Stage::Step, _) => format!("by {agent}, which asks no model."),
            (Stage::Edit, _) => "by a hand edit.".into(),
        };
        format!("{fate} at {id} {by}{now}")
    }
}

impl Trace<'_> {
    pub fn report(&self) -> Report {
        let mut report = Report::default();
        report.heading(format!("\"{}\"", text::excerpt(&self.text, 200)));
        for (handoff, hop) in self.hops() {
            let style = match hop.fate {
                Fate::Dropped => TextStyle::Bad,
                Fate::Changed => TextStyle::Warn,
                Fate::Added => TextStyle::Plain,
            };
            report.line(style, hop.words(handoff));
        }
        match self.steps.last() {
            Some(last) if last.payload.presence == Presence::Present => {
                report.line(TextStyle::Good, format!("It reaches the last payload, {}.", last.handoff.id));
            }
            _ if self.hops().next().is_some() || self.input.presence == Presence::Present => {}
            _ if !self.steps.iter().all(|step| step.is_captured()) => {
                report.line(TextStyle::Warn, "It is not in what was captured.");
            }
            _ => drop(report.line(TextStyle::Warn, "It is in no input and no forwarded handoff, in these words.")),
        }

        let blank = || (TextStyle::Plain, String::new());
        let mut rows =
            vec![["", "prompt", "output", "payload"].map(|title| (TextStyle::Heading, title.to_owned())).to_vec()];
        rows.push(vec![(TextStyle::Plain, "input".into()), blank(), blank(), cell(&self.input, false)]);
        let mut steps = Vec::new();
        for step in &self.steps {
            let (handoff, muted) = (step.handoff, step.replaced);
            let note = if muted { " (replaced)" } else { "" };
            let name = format!("{} {}{note}", handoff.id, text::excerpt(&handoff.slot.agent, 20));
            let cell = |found: &Match, muted| match found.presence != Presence::Present && !step.is_captured() {
                true => (TextStyle::Muted, "? not captured".into()),
                false => cell(found, muted),
            };
            let asked = |finding| if handoff.answer.is_some() { cell(finding, muted) } else { blank() };
            let name = (if muted { TextStyle::Muted } else { TextStyle::Plain }, name);
            steps.push(vec![name, asked(&step.prompt), asked(&step.output), cell(&step.payload, muted)]);
        }
        for alike in steps.chunk_by(|one, next| one[1..] == next[1..]) {
            match alike {
                [first, between @ .., last] if between.len() >= FOLDED_FROM => {
                    let fold = vec![(TextStyle::Muted, format!("… {} more like these", between.len()))];
                    rows.extend([first.clone(), fold, last.clone()]);
                }
                _ => rows.extend_from_slice(alike),
            }
        }
        report.gap().table(&rows);
        report
    }
}
