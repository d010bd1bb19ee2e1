//! What an export for people says of a run. Every text in it is masked, and none is markup.

use std::collections::HashSet;

use serde_json::Value;

use super::masking::Masking;
use crate::base::text;
use crate::findings::Findings;
use crate::inspect::overview::{self, Options, Row};
use crate::inspect::{self, HandoffParts, Report, TextStyle};
use crate::session::{Driver, Handoff, HandoffId, Item, ReplySource, Run, Standing};

pub struct Page {
    pub title: String,
    pub facts: String,
    pub inputs: Option<Report>,
    /// Its output, or why it has none.
    pub result: Option<Report>,
    pub tally: Option<String>,
    pub findings: Vec<Found>,
    /// Each with its first handoff, by its place in `handoffs`.
    pub rows: Vec<(Row, usize)>,
    pub handoffs: Vec<Entry>,
}

pub struct Found {
    pub at: Item,
    pub report: Report,
}

pub struct Entry {
    pub id: HandoffId,
    pub agent: String,
    /// The agents of its inputs.
    pub senders: Vec<String>,
    pub route: String,
    pub words: String,
    /// Its verdict, and what came of it.
    pub state: String,
    /// Of its verdict or its worst finding.
    pub style: TextStyle,
    pub sign: &'static str,
    pub is_replaced: bool,
    /// The kinds of its findings.
    pub kinds: Vec<&'static str>,
    pub parts: [(&'static str, Report); 4],
    pub edit: Option<Report>,
}

fn facts_of(run: &Run) -> String {
    let sources = [ReplySource::Scripted, ReplySource::Recorded].into_iter().filter(|_| run.start.imported.is_none());
    let labels = sources.filter_map(|source| {
        let count =
            run.history().filter(|(it, _)| it.answer.as_ref().is_some_and(|it| it.reply.source == source)).count();
        (count > 0).then(|| text::count(count, &format!("{} reply", source.word())))
    });
    let branch = (run.branches().len() > 1).then(|| format!("branch {} of {}", run.branch().id, run.branches().len()));
    let facts = [run.status().words().to_owned(), run.total.summary()].into_iter().chain(branch).chain(labels);
    text::join(facts.chain((run.driver() == Driver::Resend).then(|| "made without the app".into())), " · ")
}

fn result_of(run: &Run) -> Option<Report> {
    let ending =
        run.error().map(|error| format!("Failed: {error}")).or(run.stop().map(|why| format!("Stopped {why}.")));
    let ending = ending.map(|words| Report(vec![(TextStyle::Bad, words)]));
    ending.or_else(|| run.output().as_ref().map(inspect::value_report))
}

fn safe(report: Report, masking: &mut Masking) -> Report {
    Report(report.0.into_iter().map(|(style, text)| (style, masking.text(&text))).collect())
}

impl Entry {
    fn of<'a>(
        (handoff, standing): (&'a Handoff, &Standing),
        (run, found): (&Run, &Findings),
        parts: &mut HandoffParts<'a>,
        masking: &mut Masking,
    ) -> Self {
        let (outcome, own) = (handoff.verdict.outcome(), Vec::from_iter(found.at(Item::Handoff(handoff.id))));
        let state = [Some(outcome.word().into()), handoff.lineage(), standing.word().map(String::from)];
        let worst = own.iter().map(|it| it.level).min().filter(|_| inspect::style_of(outcome) != TextStyle::Bad);
        Self {
            id: handoff.id,
            agent: masking.text(handoff.slot.turn_of()),
            senders: run.inputs_of(run.arrival(&handoff.slot)).map(|it| masking.text(it.slot.turn_of())).collect(),
            route: masking.text(&handoff.route()),
            words: masking.text(&inspect::first_words(handoff)),
            state: text::join(state.into_iter().flatten(), " · "),
            style: worst.map_or(inspect::style_of(outcome), |level| level.style()),
            sign: worst.map_or(outcome.sign(), |level| level.sign()),
            is_replaced: standing.is_replaced() || handoff.slot.prepares.is_some(),
            kinds: own.iter().map(|it| it.kind).collect(),
            parts: parts.of(handoff, standing).map(|(title, report)| (title, safe(report, masking))),
            edit: inspect::edit_report(run, handoff).map(|report| safe(report, masking)),
        }
    }
}

impl Page {
    /// `run` has been through `masking`.
    pub fn of(run: &Run, found: &Findings, masking: &mut Masking) -> Self {
        let mut parts = HandoffParts::new(run);
        let mut handoffs = Vec::from_iter(run.history().map(|it| Entry::of(it, (run, found), &mut parts, masking)));
        handoffs.sort_by_key(|entry| entry.id);
        let marked = HashSet::<_>::from_iter(handoffs.iter().filter(|it| !it.kinds.is_empty()).map(|it| it.id));
        let options = Options { conversation: None, awaited: &[], stays_unfolded: &|id| marked.contains(&id) };
        let with_its_first = |row: Row| {
            let first = handoffs.binary_search_by_key(row.handoffs.first()?, |entry| entry.id).ok()?;
            Some((row, first))
        };
        let inputs =
            (!run.start.input.is_empty()).then(|| inspect::value_report(&Value::Object(run.start.input.clone())));
        Self {
            title: masking.text(&run.start.full_name()),
            facts: facts_of(run),
            inputs: inputs.map(|report| safe(report, masking)),
            result: result_of(run).map(|report| safe(report, masking)),
            tally: found.tally(),
            findings: found.causes().map(|it| Found { at: it.at, report: safe(it.report(), masking) }).collect(),
            rows: overview::rows(run, &options).into_iter().filter_map(with_its_first).collect(),
            handoffs,
        }
    }
}
