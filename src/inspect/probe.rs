//! What a probe found: whether a payload is enough for a receiver that has nothing else.

use super::{Report, TextStyle};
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

pub struct ProbeResult {
    pub receiver: String,
    /// The one that played the receiver, and the one that judged.
    pub models: [String; 2],
    pub points: Vec<Point>,
}

pub struct Probe {
    pub handoff: HandoffId,
    pub results: Vec<ProbeResult>,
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
        !self.results.iter().flat_map(|result| &result.points).any(Point::is_fault)
    }

    pub fn report(&self) -> Report {
        let mut report = Report::default();
        for ProbeResult { receiver, models: [played, judged], points } in &self.results {
            let faults =
                |questions: bool| points.iter().filter(|it| it.is_question == questions && it.is_fault()).count();
            let (style, word) =
                if points.iter().any(Point::is_fault) { (TextStyle::Bad, "FAIL") } else { (TextStyle::Good, "PASS") };
            report
                .line(style, word)
                .add(TextStyle::Heading, format!("  {} alone, given to a fresh {receiver}", self.handoff));
            let (steps, questions) =
                (text::count(faults(false), "completed step"), text::count(faults(true), "question"));
            report.plain(format!("It would redo {steps}, and asks {questions} that the payload answers."));
            for (is_question, title) in [(false, "Steps that it would take"), (true, "Questions that it asks")] {
                let mut listed = points.iter().filter(|point| point.is_question == is_question).peekable();
                report.gap().heading(title).add(TextStyle::Muted, if listed.peek().is_none() { ": none" } else { "" });
                for point in listed {
                    let (style, sign, fault) = match (point.is_fault(), is_question) {
                        (false, false) => (TextStyle::Good, "✓", "new work: "),
                        (false, true) => (TextStyle::Plain, "?", "not in the payload: "),
                        (true, false) => (TextStyle::Bad, "✗", "already done: "),
                        (true, true) => (TextStyle::Bad, "✗", "already answered: "),
                    };
                    report.line(style, format!("{sign} ")).add(TextStyle::Plain, &point.text);
                    let reason = point.opinion.as_ref().map_or("", |opinion| &opinion.reason);
                    report.line(if point.is_fault() { style } else { TextStyle::Muted }, format!("  {fault}{reason}"));
                }
            }
            report.gap().muted(format!("Played by {played}. Model-judged by {judged}.")).gap();
        }
        report.muted(self.spent.summary());
        report
    }
}
