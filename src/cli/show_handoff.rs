//! `show FILE ID`: one handoff, or one value of it.

use serde_json::Value;

use super::{Exit, json_report, output, report};
use crate::base::{Error, Result, json, nested, text};
use crate::inspect::{HandoffParts, Report};
use crate::ops::{self, Snapshot};
use crate::session::{HandoffId, Item, Run};

fn find(run: &Run, name: &str) -> Result<HandoffId> {
    let its_last = || run.history().rev().find(|(it, _)| it.slot.agent == name).map(|(it, _)| it.id);
    name.parse().ok().or_else(its_last).ok_or_else(|| {
        let mut agents = Vec::from_iter(run.history().map(|(it, _)| it.slot.agent.as_str()));
        agents.sort_unstable();
        agents.dedup();
        Error::new(format!("`{name}` is no handoff and no agent of this run")).hint(text::suggest(name, agents))
    })
}

/// `.` is all of it. A key may have a dot in it.
fn field_of(payload: &Value, path: &str) -> Result<Value> {
    let keys = Vec::from_iter(path.split('.').filter(|key| !key.is_empty()));
    let at = |keys: &[&str]| nested::get(payload, &json::pointer(keys.iter().copied()));
    if let Some(value) = at(&[path]).or_else(|| at(&keys)) {
        return Ok(value.into_owned());
    }
    let (length, holder) = (0..keys.len()).rev().find_map(|length| Some((length, at(&keys[..length])?))).unzip();
    let hint = match holder.as_deref() {
        Some(Value::Object(fields)) => text::suggest(keys[length.unwrap_or(0)], fields.keys().map(String::as_str)),
        Some(Value::Array(items)) => format!("That list has {}, counted from 0.", text::count(items.len(), "item")),
        other => format!("There is only {} there.", other.map_or("nothing", json::kind)),
    };
    Err(Error::new(format!("there is no field `{path}`")).hint(hint))
}

pub fn run(snapshot: Snapshot, name: Option<&str>, field: Option<&str>, as_json: bool) -> Result<Exit> {
    let id = name.map(|name| find(&snapshot.run, name)).transpose()?;
    let home = id.map(|id| snapshot.run.locate(id).map(|(_, branch)| branch.id)).transpose()?;
    let Snapshot { run, damage, .. } = snapshot.on(home)?;
    let found = id.and_then(|id| run.find(id));
    if let Some(path) = field {
        let payload = found.map_or_else(|| run.output(), |(handoff, _)| handoff.value()).ok_or_else(|| match id {
            Some(id) => Error::new(format!("{id} has no payload")).hint("Leave out --field to see its reply."),
            None => Error::new("the run has no output").hint("Name a handoff, such as h1."),
        })?;
        let value = field_of(&payload, path)?;
        match value.as_str().filter(|_| !as_json) {
            Some(text) => output::result(text.strip_suffix('\n').unwrap_or(text)),
            None => output::document(&value),
        }
    } else if let Some((handoff, standing)) = found {
        output::answer(
            as_json,
            || json_report::handoff_entry(&run, handoff, standing),
            || {
                let mut all = Report::default();
                all.heading(format!("{}  {}", report::headline(handoff), standing.word().unwrap_or("not decided")));
                ops::findings_of(&run).at(Item::Handoff(handoff.id)).for_each(|it| _ = all.plain(it.line()));
                for (title, part) in HandoffParts::new(&run).of(handoff, standing) {
                    all.gap().heading(format!("── {title} ──")).plain(part.text());
                }
                all.text()
            },
        );
    }
    damage.map_or(Ok(Exit::Done), Err)
}
