//! `tools`: what the user's servers offer.

use futures_util::future::{Either, join_all, select};
use serde_json::{Value, json};

use super::{Exit, output, run};
use crate::base::{Error, Result, text};
use crate::inspect::Report;
use crate::mcp::{self, Definition, Server};

pub fn list(named: &[String], as_json: bool) -> Result<Exit> {
    let names = if named.is_empty() { mcp::enabled()? } else { named.to_vec() };
    if names.is_empty() {
        let hint = format!("Define one under `mcpServers` in {}.", mcp::place());
        return Err(Error::new("your config has no tool server").hint(hint));
    }
    named.iter().try_for_each(|name| mcp::Settings::of(name).map(drop))?;
    let connect = async |name: &String| Server::connect(name).await.map(|server| server.tools);
    let started = run::until_interrupted(async |stop| match select(stop, join_all(names.iter().map(connect))).await {
        Either::Left(_) => Err(Error::new("cancelled")),
        Either::Right((started, _)) => Ok(started),
    })?;
    started.iter().filter_map(|tools| tools.as_ref().err()).for_each(output::error);
    let tools = names.iter().zip(&started).flat_map(|(server, tools)| {
        tools.iter().flatten().map(move |tool| (format!("{server}/{}", tool.offer.name), tool))
    });
    if as_json {
        output::document(&Vec::from_iter(tools.map(entry)));
    } else {
        let mut report = Report::default();
        for (name, tool) in tools {
            let marks = [(tool.read_only, "  read-only"), (tool.approve, "  needs approval")];
            let marks: String = marks.into_iter().filter_map(|(applies, mark)| applies.then_some(mark)).collect();
            let fields = tool.offer.schema.get("properties").and_then(Value::as_object);
            let arguments = text::join(fields.into_iter().flat_map(|it| it.keys()), ", ");
            report.plain(format!("{name}({arguments}){marks}"));
            if !tool.offer.description.trim().is_empty() {
                report.plain(format!("    {}", text::excerpt(&tool.offer.description, 76)));
            }
        }
        Some(report.text()).filter(|text| !text.is_empty()).iter().for_each(|text| output::result(text));
    }
    Ok(if started.iter().all(Result::is_ok) { Exit::Done } else { Exit::Failed })
}

fn entry((name, tool): (String, &Definition)) -> Value {
    json!({
        "name": name, "description": tool.offer.description, "read_only": tool.read_only, "approve": tool.approve,
        "schema": tool.offer.schema,
    })
}
