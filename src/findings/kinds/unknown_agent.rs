//! Work is given to an agent that the sender was not offered.

use serde_json::Value;

use crate::base::words::{contains, has_one_of, words};
use crate::base::{json, text};
use crate::capture::named_next;
use crate::findings::finding::{Excerpt, Level};
use crate::findings::history::is_an_error;
use crate::findings::kind::{Found, Kind};
use crate::findings::terms::has_phrase;
use crate::findings::turn::At;
use crate::session::{Evidence, ToolRequest};

pub const KIND: Kind = Kind::in_reply(
    "unknown-agent",
    "List the agents' exact names as an enum in the schema, and in the prompt.",
    |turn| in_a_call(turn).or_else(|| in_an_answer(turn)),
)
.unless(&["cut-off"]);

const NOT_FOUND: &str = "not found|no such|unknown|does not exist|not a valid|must be one of|choose from|no agent";

fn found(turn: At<'_>, level: Level, name: &str, evidence: [Excerpt; 2]) -> Found {
    let summary =
        format!("{} gives the work to \"{}\", which is not one of its agents.", turn.agent, text::excerpt(name, 60));
    Found::new(level, summary, evidence)
}

/// The values that a schema allows for a field, at any depth.
fn choices<'a>(schema: &'a Value, field: &str) -> Vec<&'a str> {
    let is_a_choice = |pointer: &str| {
        pointer.rsplit_once("/enum/").is_some_and(|(path, _)| json::keys(path).iter().any(|key| key == field))
    };
    json::leaves(schema)
        .into_iter()
        .filter(|(pointer, _)| is_a_choice(pointer))
        .filter_map(|(_, leaf)| leaf.as_str())
        .collect()
}

fn is_mentioned<'a>(name: &str, mut texts: impl Iterator<Item = &'a str>) -> bool {
    let name = words(name);
    texts.any(|text| contains(&words(text), &name))
}

fn in_a_call(turn: At<'_>) -> Option<Found> {
    let reply = turn.reply()?;
    let by_habit = reply.handovers.iter().filter_map(|(call, handover)| {
        let field = handover.argument?;
        Some((call, field.to_owned(), json::parse(&call.arguments).ok()?[field].as_str()?.to_owned(), true))
    });
    let by_name = reply.calls.iter().filter(|call| call.arguments.len() < 20_000).flat_map(|call| {
        named_next(&call.arguments)
            .into_iter()
            .map(move |(field, name)| (call, field.clone(), name, field.contains("agent")))
    });
    by_habit.chain(by_name).find_map(|(call, field, name, is_a_handoff)| {
        let tool = turn.tool(&call.name);
        let schema = tool.as_ref().and_then(|tool| tool.schema.as_deref()).unwrap_or(&Value::Null);
        let (listed, description) = (choices(schema, &field), tool.as_ref().map_or("", |tool| tool.description));
        if !listed.is_empty() {
            let evidence = [turn.call(call), turn.in_settings(&text::join(&listed, ", "))];
            return (!listed.contains(&&*name)).then(|| found(turn, Level::Fault, &name, evidence));
        } else if let Some(refusal) = refusal(turn, call) {
            return Some(found(turn, Level::Fault, &name, [turn.call(call), refusal]));
        }
        let about_the_field = schema["properties"][&field]["description"].as_str().unwrap_or_default();
        let system = turn.system().iter().map(|message| &*message.text);
        let has_a_list = |text: &&str| has_one_of("agents coworkers team specialists", text) && text.contains(':');
        let list = [description, about_the_field].into_iter().chain(system.clone()).find(has_a_list)?;
        let is_known = is_mentioned(&name, [description, about_the_field].into_iter().chain(system))
            || turn.takers().next().is_some();
        (is_a_handoff && !is_known).then(|| found(turn, Level::Fault, &name, [turn.call(call), turn.in_settings(list)]))
    })
}

/// The framework's own word that there is no such agent.
fn refusal(turn: At<'_>, call: &ToolRequest) -> Option<Excerpt> {
    turn.get().receivers.iter().map(|(index, _)| turn.turn(*index)).find_map(|next| {
        let (index, output) = next.result_of(call)?;
        let is_about_an_agent =
            has_one_of("agent coworker worker subagent", &output.text[..output.text.floor_char_boundary(300)]);
        let is_refused = (is_an_error(output) || output.text.len() < 300) && has_phrase(NOT_FOUND, &output.text);
        (is_refused && is_about_an_agent && turn.takers().next().is_none())
            .then(|| next.in_message(index, &output.text))
    })
}

/// A router's structured output, or the bare name that it is asked for.
fn in_an_answer(turn: At<'_>) -> Option<Found> {
    let text = turn.reply().filter(|reply| reply.calls.is_empty() && reply.text.len() < 20_000)?.text.trim();
    let texts = || turn.get().messages.iter().flat_map(|message| message.texts());
    let is_a_name = text.len() < 40 && text.split_whitespace().count() <= 3 && text.starts_with(char::is_alphabetic);
    let asks_who = |text: &str| {
        has_phrase("next role|next speaker|next agent|next worker|who should act next|who speaks next", text)
    };
    let bare =
        (is_a_name && turn.history().len() <= 1 && texts().any(asks_who)).then(|| (String::new(), text.to_owned()));
    let is_taken = turn.receivers.iter().any(|(_, evidence)| *evidence == Evidence::Choice);
    named_next(text).into_iter().chain(bare).find_map(|(field, name)| {
        let format = turn.outline().format().unwrap_or_default();
        let listed = choices(&format, &field);
        let (level, offer) = match listed.is_empty() {
            false => {
                (!listed.contains(&&*name)).then(|| (Level::Fault, turn.in_settings(&text::join(&listed, ", "))))?
            }
            true if is_taken || is_mentioned(&name, texts()) || has_one_of("finish end done terminate", &name) => {
                return None;
            }
            true => texts()
                .any(|text| has_one_of("agents workers speakers roles members enum", text))
                .then(|| (Level::Hint, turn.message(0)))?,
        };
        Some(found(turn, level, &name, [turn.in_reply(&name), offer]))
    })
}
