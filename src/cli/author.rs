//! `new` and `check`: writing a pipeline.

use std::collections::BTreeSet;
use std::path::Path;

use super::{Exit, output};
use crate::base::files::Existing;
use crate::base::{Error, Result, files, text};
use crate::config::Config;
use crate::handoff::{Outcome, Test};
use crate::mcp::Settings;
use crate::pipeline::{Origin, Pipeline, builtin};
use crate::provider::Endpoint;
use crate::session::{Fixture, catalog};

pub fn new(name: &Path, from: &str) -> Result<Exit> {
    let builtin = builtin::find(from)?;
    let path = if name.extension().is_some_and(|found| found == "toml") {
        name.to_owned()
    } else {
        name.with_added_extension("toml")
    };
    let Some(stem) = path.file_stem().filter(|_| name.file_name().is_some()).map(|stem| stem.to_string_lossy()) else {
        return Err(Error::new("a pipeline needs a name").hint("Try `baton new triage`."));
    };
    let recording = format!("sessions/{}.json", catalog::file_stem(&stem));
    let fixture_path = path.with_file_name(&recording);
    if let Some(taken) = [&path, &fixture_path].into_iter().find(|path| path.exists()) {
        return Err(Error::new(format!("{} already exists", taken.display())).hint("Choose another name."));
    }

    let head = format!(
        "# These recorded replies answer until a model is named, here or with --model.\n\
         recording = \"{recording}\"\n# model = \"ollama/llama3.2\"\n\n"
    );
    files::write_atomic(&path, &(head + builtin.text), Existing::Refuse)?;
    let mut fixture = Fixture::parse(builtin.recording, builtin.name)?;
    (fixture.name, fixture.pipeline) = (stem.to_string(), Some(Origin::Path(files::absolute(&path))));
    fixture.write(&fixture_path, &[], Existing::Refuse)?;
    output::result(&format!("Wrote {} and its recording, {}", path.display(), fixture_path.display()));
    output::progress(&format!(
        "Edit it, then:\n  baton check {0}\n  baton step {0} --model ollama/llama3.2",
        files::quoted(&path)
    ));
    Ok(Exit::Done)
}

pub fn check(name: &Path) -> Result<Exit> {
    let pipeline = Pipeline::load(&Origin::named(name)?)?;
    Config::get()?;
    let source = &pipeline.source.text;
    let place_of =
        |words: &str| format!("{}:{}", name.display(), text::line_of(source, source.find(words).unwrap_or(0)));
    for model in BTreeSet::from_iter(pipeline.all_agents().flat_map(|it| it.model.iter().chain(&it.fallback))) {
        Endpoint::split(model).map_err(|error| Error::new(format!("{}: {error}", place_of(model))))?;
        // A key is a matter of this machine, not of the file.
        output::warnings(Endpoint::resolve(model).err());
    }
    let tools = pipeline.agents.iter().flat_map(|agent| &agent.tools.listed);
    let tools: BTreeSet<_> = tools.map(|tool| tool.parts()).collect();
    let faults =
        tools.iter().filter_map(|(server, tool)| Settings::of(server).and_then(|it| it.allow(server, tool)).err());
    output::warnings(BTreeSet::from_iter(faults.map(|fault| fault.to_string())));
    if !tools.is_empty() {
        output::progress(
            "No tool server was started, so the tools' own names are not checked. `baton tools` lists them.",
        );
    }
    for (agent, warning) in pipeline.warnings() {
        output::progress(&format!("warning: {}: {warning}", place_of(&format!("agents.{}", agent.name))));
    }
    let mut lines = vec![format!("{} is valid: {}", pipeline.name, pipeline.outline())];
    for agent in &pipeline.agents {
        let contract = match agent.contract.name.as_str() {
            "" if !agent.calls_a_model() => "no model".into(),
            "" => "plain text".into(),
            name => format!("contract {name}"),
        };
        let model = agent.model.as_ref().map(|model| format!(", {model}")).unwrap_or_default();
        lines.push(format!("  {}: {contract}{model}", agent.name));
        for tool in &agent.tools.listed {
            lines.push(format!("    tool {}{}", tool.name, if tool.approve { " (needs approval)" } else { "" }));
        }
        for rule in &agent.contract.rules {
            let judged = if matches!(rule.test, Test::Ask { .. }) { " (model-judged)" } else { "" };
            let warns = if rule.level == Outcome::Warn { " (warns)" } else { "" };
            lines.push(format!("    {}{judged}{warns}", rule.describe()));
        }
    }
    output::result(&lines.join("\n"));
    Ok(Exit::Done)
}
