//! The keys that edit, add and remove the selected field of the Payload pane.

use super::intent::{FieldAction, Intent, Question};
use super::panes::SelectedField;
use super::plan::plan;
use super::row::{Part, Row};
use super::selection::Selection;
use crate::base::{Error, Result, json, nested};
use crate::engine;
use crate::runner::resend::Again;
use crate::tui::keys::Command;
use crate::tui::picker::{Offer, Picker};

fn payload(here: &Selection<'_>) -> Result<serde_json::Value> {
    Ok(match here.part_to_edit()? {
        Part::Payload(_) => here.target()?.0.value().unwrap_or_default(),
        Part::Request(id) => Again::step(&here.run, id)?.request()?.1,
        Part::Arguments(id) | Part::Result(id) => engine::find_tool(&here.run, id)?.0.arguments_value(),
    })
}

pub fn plan_for_field(here: &Selection<'_>, field: Option<SelectedField>, command: Command) -> Result<Intent> {
    if !matches!(here.row, Some(Row::Handoff(_) | Row::Tool(_))) {
        return Err(Error::new("only a handoff or a tool call can be edited").hint("[ and ] select one."));
    }
    let SelectedField { pointer, offset } = field
        .ok_or_else(|| Error::new("no field is selected").hint("3 goes to the payload, where j and k select one."))?;
    plan(here, Command::Edit)?;
    let (parent, key) = pointer.rsplit_once('/').unwrap_or_default();
    Ok(Intent::EditField(match command {
        Command::RemoveField => FieldAction::Remove(pointer),
        Command::AddField => {
            let payload = payload(here)?;
            let [own, outer] = [&pointer, parent]
                .map(|at| nested::get(&payload, at).map(|it| nested::opened(&it).unwrap_or_else(|| it.into_owned())));
            let is_in_a_list = outer.is_some_and(|outer| outer.is_array()) && !pointer.is_empty();
            match (own, key.parse::<usize>()) {
                (None, _) => FieldAction::Add(pointer),
                (_, Ok(index)) if is_in_a_list => FieldAction::Add(format!("{parent}/{}", index + 1)),
                (Some(serde_json::Value::Array(items)), _) => FieldAction::Add(format!("{pointer}/{}", items.len())),
                (Some(own), _) => {
                    let object = if own.is_object() { pointer.clone() } else { parent.to_owned() };
                    return Ok(Intent::Ask(Question::NewField(object)));
                }
            }
        }
        _ => FieldAction::Edit(pointer, offset),
    }))
}

/// Offers the fields that the schema has and the object lacks.
pub fn which_field(here: &Selection<'_>, object: &str) -> Result<Picker> {
    let (payload, handoff) = (payload(here)?, here.part_to_edit()?.handoff(&here.run));
    let known =
        here.rules().ok().zip(handoff).map(|(rules, old)| rules.field_rule(old, object).fields).unwrap_or_default();
    let missing = known.into_iter().filter(|name| nested::get(&payload, &json::child(object, name)).is_none());
    let offers = Vec::from_iter(missing.map(|name| Offer { label: name.clone(), answer: name }));
    let first = (!offers.is_empty()).then_some(0);
    Ok(Picker::new(format!("Add a field to {}", json::dotted(object)), "add", "", "Its name").offering(offers, first))
}
