//! A handoff tool is called with arguments that it does not take.

use serde_json::Value;

use crate::base::text;
use crate::capture::is_a_handoff_tool;
use crate::findings::finding::Level;
use crate::findings::kind::{Found, Kind};
use crate::findings::turn::At;
use crate::handoff::Schema;
use crate::protocol::parse_arguments;

pub const KIND: Kind = Kind::in_reply(
    "transfer-arguments",
    "Declare what the model wants to pass on as a parameter of the tool, and make its schema strict.",
    find,
)
.unless(&["cut-off", "unknown-agent"])
.by_itself();

fn find(turn: At<'_>) -> Option<Found> {
    turn.reply()?.calls.iter().filter(|call| is_a_handoff_tool(&call.name)).find_map(|call| {
        let tool = turn.tool(&call.name)?;
        let schema = tool.schema.as_deref().unwrap_or(&Value::Null);
        let declared = schema["properties"].as_object();
        let wrong = match parse_arguments(&call.arguments) {
            Ok(arguments) => mismatch(schema, arguments.into())?,
            Err(error) => format!("arguments that cannot be read, since {}", error.message),
        };
        let names = text::join(declared.into_iter().flatten().map(|(name, _)| name), ", ");
        let summary = format!("{} calls {} with {}.", turn.agent, call.name, text::excerpt(&wrong, 160));
        Some(Found::new(Level::Fault, summary, [turn.call(call), turn.in_settings(&format!("{}({names})", call.name))]))
    })
}

fn mismatch(schema: &Value, arguments: Value) -> Option<String> {
    let takes_any = schema["additionalProperties"] == true || schema["additionalProperties"].is_object();
    let declared = schema["properties"].as_object().filter(|_| !takes_any);
    let extra = declared.and_then(|declared| arguments.as_object()?.keys().find(|name| !declared.contains_key(*name)));
    if let Some(name) = extra {
        return Some(format!("the argument `{name}`, which that tool does not declare"));
    }
    let is_trivial = declared.is_none_or(|it| it.is_empty()) && schema["required"].as_array().is_none_or(Vec::is_empty);
    let check = Schema::compile(Some(schema).filter(|_| !is_trivial)?.clone()).ok()?.check(&arguments);
    check.failed().then(|| format!("arguments that do not fit: {}", check.detail.unwrap_or_default()))
}
