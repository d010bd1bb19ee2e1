//! The dialogs that offer answers to choose from.

use serde_json::Value;

use super::panes::Panes;
use super::row::{Pane, Row};
use super::selection::Selection;
use crate::base::{Error, Result, json, text};
use crate::engine::Breakpoint;
use crate::runner::{Experiment, JOBS, RunOptions};
use crate::session::HandoffId;
use crate::tui::picker::{Offer, Picker};

/// Past this, a field is quicker typed than found in a list.
const MOST_FIELDS: usize = 500;
pub const LAST_RESULT: &str = "last";

/// Offers the fields of the selected payload and the inputs, starting on the one that has the focus.
pub fn what_to_trace(here: &Selection<'_>, panes: &Panes) -> Result<Picker> {
    let payload = here.target()?.0.value().unwrap_or_default();
    let input = Value::Object(here.run.start.input.clone());
    let fields = [("", &payload), ("/input", &input)].into_iter().flat_map(|(root, value)| {
        let leaves = json::leaves(value)
            .into_iter()
            .filter(|(_, leaf)| leaf.is_string() || leaf.is_number() || leaf.is_boolean());
        leaves.map(move |(pointer, leaf)| (format!("{root}{pointer}"), json::plain(leaf)))
    });
    let fields: Vec<(String, String)> = fields.filter(|(_, text)| !text.trim().is_empty()).take(MOST_FIELDS).collect();
    let pointers = || fields.iter().map(|(pointer, _)| pointer);
    let field = match here.focus {
        Pane::Checklist => panes.refused_field().map(String::from),
        Pane::Payload => panes.selected_field().map(|field| field.pointer),
        _ => None,
    };
    let selected =
        field.and_then(|field| pointers().position(|it| *it == field || it.starts_with(&format!("{field}/"))));
    let offer = |(pointer, text): &(String, String)| Offer {
        label: format!("{}: {}", json::dotted(pointer), text::excerpt(text, 200)),
        answer: json::dotted(pointer),
    };
    let picker = Picker::new("Trace", "trace", "", "Type a word, a number or a phrase, or choose a field");
    Ok(picker.offering(fields.iter().map(offer).collect(), selected.or((!fields.is_empty()).then_some(0))))
}

/// Offers each agent, starting on the selected one, and the breakpoints that were typed.
pub fn which_breakpoint(here: &Selection<'_>) -> Result<Picker> {
    let names = here.rules()?.agents(&here.run);
    let mut specs: Vec<(&str, &str)> = (names.into_iter().map(|name| (name.as_str(), "before and after it")))
        .chain([(Breakpoint::WARN, "at any warning"), (Breakpoint::FAIL, "at a rejection, before the retry")])
        .chain([(Breakpoint::FINDING, "at a fault, before it is sent on")])
        .collect();
    for set in &here.breakpoints {
        specs.extend(specs.iter().all(|(spec, _)| *spec != set.spec).then_some((set.spec.as_str(), "")));
    }
    let agent = match here.row.clone() {
        Some(Row::Later(agent)) => Some(agent),
        Some(Row::Due(slot)) => Some(slot.agent),
        _ => here.target().ok().map(|(handoff, _)| handoff.slot.agent.clone()),
    };
    let selected = specs.iter().position(|(spec, _)| Some(*spec) == agent.as_deref());
    let offer = |(spec, when): (&str, &str)| {
        let sign = if here.breakpoints.iter().any(|set| set.spec == spec) { "◆" } else { "◇" };
        Offer { label: format!("{sign} {spec:<16} {when}"), answer: spec.to_owned() }
    };
    let picker =
        Picker::new("Breakpoints", "set or clear", "", "Choose one, or type an expression: payload.risk == 'high'");
    Ok(picker.offering(specs.into_iter().map(offer).collect(), selected))
}

pub fn experiment(here: &Selection<'_>, id: HandoffId, repeat: usize) -> Result<Experiment> {
    let budget = here.run.budget;
    Experiment::from_handoff(
        &here.run,
        Some(id),
        RunOptions { repeat, jobs: JOBS, model: None, budget, expect: Vec::new(), judge: None, folder: None },
    )
}

/// With what to warn of first.
pub fn how_many_runs(here: &Selection<'_>, id: HandoffId) -> Result<(Picker, Option<String>)> {
    let Experiment { rates, warning, .. } = experiment(here, id, 1)?;
    let (title, each) = match rates.sides.len() {
        1 => (format!("Run from {id} many times"), ""),
        _ => (format!("Original against edited, from {id}"), " a side"),
    };
    let mut offers: Vec<Offer> =
        [5, 10, 20, 50].map(|n| Offer { label: format!("{n} runs{each}"), answer: n.to_string() }).into();
    offers.extend(
        here.rates.as_ref().map(|_| Offer { label: "Show the last result".into(), answer: LAST_RESULT.into() }),
    );
    let picker = Picker::new(title, "run", "", "How many runs? Each one calls the model");
    Ok((picker.offering(offers, Some(1)), warning))
}

const ALL_CONVERSATIONS: &str = "*";

/// Offers them all together, and each alone, starting on that of the selected handoff.
pub fn which_conversation(here: &Selection<'_>) -> Picker {
    let (all, own) = (here.run.conversations(), here.target().ok().and_then(|(it, _)| it.conversation.as_deref()));
    let together = Offer { label: format!("All {} conversations", all.len()), answer: ALL_CONVERSATIONS.into() };
    let offers = all.iter().map(|it| Offer { label: it.summary(), answer: it.name.into() });
    let selected = all.iter().position(|it| Some(it.name) == own).filter(|_| here.conversation.is_none());
    let picker = Picker::new("Conversations", "show", "", "Type some of its first words, or choose one");
    picker.offering(std::iter::once(together).chain(offers).collect(), Some(selected.map_or(0, |at| at + 1)))
}

/// Its first handoff. `None` is all of them.
pub fn conversation_named(here: &Selection<'_>, typed: &str) -> Result<Option<HandoffId>> {
    if typed.is_empty() || typed == ALL_CONVERSATIONS {
        return Ok(None);
    }
    let all = here.run.conversations();
    let found = all.iter().find(|it| it.name == typed);
    let found = found.or_else(|| all.iter().find(|it| it.summary().to_lowercase().contains(&typed.to_lowercase())));
    found
        .map(|it| it.handoffs.first().map(|first| first.id))
        .ok_or_else(|| Error::new("no conversation has those words"))
}
