//! Which of a pipeline's files is opened in the user's editor.

use std::path::PathBuf;

use super::intent::{Intent, Question};
use super::row::Row;
use super::selection::Selection;
use crate::base::{Error, Result};
use crate::pipeline::{Origin, Pipeline, Template};
use crate::tui::effect::Effect;
use crate::tui::picker::{Offer, Picker};

/// As its file has it now, where that can be read.
fn latest<'a>(here: &'a Selection<'_>) -> Result<&'a Pipeline> {
    match &here.pipeline_file.on_disk {
        Some(Ok(pipeline)) => Ok(pipeline),
        _ => Ok(here.engine()?.pipeline),
    }
}

/// Those of the selected agent's prompt and system prompt.
fn own_files<'a>(here: &Selection<'_>, pipeline: &'a Pipeline) -> Vec<&'a String> {
    let name = match &here.row {
        Some(Row::Later(agent)) => Some(agent),
        Some(Row::Due(slot)) => Some(slot.turn_of()),
        _ => here.target().ok().map(|(handoff, _)| handoff.slot.turn_of()),
    };
    let agent = name.and_then(|name| pipeline.own_agent(name));
    agent.into_iter().flat_map(|agent| agent.templates().filter_map(Template::file)).collect()
}

/// The file with a mistake, or else the selected agent's prompt, or else the pipeline.
pub fn edit(here: &Selection<'_>) -> Result<Intent> {
    let pipeline = latest(here)?;
    if let Some(Err(error)) = &here.pipeline_file.on_disk {
        let has_it =
            |name: &&String| error.message.starts_with(&format!("{}:", pipeline.source.origin.beside(name).display()));
        return open(here, pipeline.source.files.keys().find(has_it).map_or("", String::as_str));
    }
    match own_files(here, pipeline)[..] {
        [] => open(here, ""),
        [only] => open(here, only),
        _ => Ok(Intent::Ask(Question::PipelineFile)),
    }
}

pub fn which_file(here: &Selection<'_>) -> Result<Picker> {
    let pipeline = latest(here)?;
    let own = own_files(here, pipeline);
    let others = pipeline.source.files.keys().filter(|name| !own.contains(name));
    let offer = |name: &String| Offer { label: name.clone(), answer: name.clone() };
    let itself = Offer { label: here.pipeline_name(), answer: String::new() };
    let offers = own.iter().copied().map(offer).chain([itself]).chain(others.map(offer));
    Ok(Picker::new("Edit which file?", "edit", "", "").offering(offers.collect(), Some(0)))
}

/// With no name, the pipeline itself.
pub fn open(here: &Selection<'_>, name: &str) -> Result<Intent> {
    let source = &latest(here)?.source;
    let file: PathBuf = match (here.pipeline_file.path(), &source.origin) {
        _ if source.files.contains_key(name) => source.origin.require()?.allowed(name)?,
        _ if !name.is_empty() => return Err(Error::new("choose one of these")),
        (Some(file), _) => file.to_owned(),
        (None, Origin::Builtin(_)) => return Ok(Intent::Ask(Question::CopyPath)),
        (None, origin) => origin.require()?.label().into(),
    };
    Ok(if name.is_empty() { Intent::EditPipeline(file) } else { Intent::Effect(Effect::EditFile(file)) })
}
