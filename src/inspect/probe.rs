//! What a probe found: whether a payload is enough for a receiver that has nothing else.

use super::{Ink, Sheet};
use crate::base::text;
use crate::handoff::Opinion;
use crate::session::{HandoffId, Totals};

/// A step that the receiver would take, or a question that it asks.
#[derive(Clone)]
pub struct Point {
    pub is_question: bool,
    pub text: String,
    /// Whether the step is done already, or the payload answers the question.
    pub opinion: Option<Opinion>,
}

pub struct Sounding {
    pub receiver: String,
    /// The one that played the receiver, and the one that judged.
    pub models: [String; 2],
    pub points: Vec<Point>,
}

pub struct Probe {
    pub handoff: HandoffId,
    pub soundings: Vec<Sounding>,
    pub spent: Totals,
}

impl Point {
    /// One that nobody has judged counts against the payload.
    pub fn is_fault(&self) -> bool {
        self.opinion.as_ref().is_none_or(|opinion| opinion.yes)
    }
}

impl Probe {
    pub fn passes(&self) -> bool {
        !self.soundings.iter().flat_map(|sounding| &sounding.points).any(Point::is_fault)
    }

    pub fn sheet(&self) -> Sheet {
        let mut sheet = Sheet::default();
        for Sounding { receiver, models: [played, judged], points } in &self.soundings {
            let faults =
                |questions: bool| points.iter().filter(|it| it.is_question == questions && it.is_fault()).count();
            let (ink, word) = if points.iter().any(Point::is_fault) { (Ink::Bad, "FAIL") } else { (Ink::Good, "PASS") };
            sheet.line(ink, word).add(Ink::Heading, format!("  {} alone, given to a fresh {receiver}", self.handoff));
            let (steps, questions) =
                (text::count(faults(false), "completed step"), text::count(faults(true), "question"));
            sheet.line(Ink::Plain, format!("It would redo {steps}, and asks {questions} that the payload answers."));
            for (is_question, title) in [(false, "Steps that it would take"), (true, "Questions that it asks")] {
                let mut listed = points.iter().filter(|point| point.is_question == is_question).peekable();
                sheet
                    .gap()
                    .line(Ink::Heading, title)
                    .add(Ink::Muted, if listed.peek().is_none() { ": none" } else { "" });
                for point in listed {
                    let (ink, sign, fault) = match (point.is_fault(), is_question) {
                        (false, false) => (Ink::Good, "✓", "new work: "),
                        (false, true) => (Ink::Plain, "?", "not in the payload: "),
                        (true, false) => (Ink::Bad, "✗", "already done: "),
                        (true, true) => (Ink::Bad, "✗", "already answered: "),
                    };
                    sheet.line(ink, format!("{sign} ")).add(Ink::Plain, &point.text);
                    let reason = point.opinion.as_ref().map_or("", |opinion| &opinion.reason);
                    sheet.line(if point.is_fault() { ink } else { Ink::Muted }, format!("  {fault}{reason}"));
                }
            }
            sheet.gap().line(Ink::Muted, format!("Played by {played}. Model-judged by {judged}.")).gap();
        }
        sheet.line(Ink::Muted, self.spent.summary());
        sheet
    }
}
