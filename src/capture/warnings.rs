//! What is odd in an app's request, or in a reply given that request.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::Value;

use super::frameworks::handed_over_to;
use crate::base::text;
use crate::handoff::Check;
use crate::session::{Message, Role, ToolRequest, same_arguments};

pub const REPEAT: &str = "repeat";
pub const HISTORY: &str = "history";
/// A shorter message may rightly come again, such as "yes".
const LONG_MESSAGE: usize = 30;

fn is_the_same(one: &ToolRequest, other: &ToolRequest) -> bool {
    one.name == other.name && same_arguments(&one.arguments, &other.arguments)
}

/// A loop. To call again after other work, to try once more and to poll for a result that changes are all healthy.
pub fn repeated(messages: &[Arc<Message>], calls: &[ToolRequest]) -> Option<Check> {
    // A person's new message is a new reason to call.
    let turn = &messages[messages.iter().rposition(|it| it.role == Role::User).map_or(0, |last| last + 1)..];
    let rounds = turn.chunk_by(|one, next| !(one.role == Role::Tool && next.role == Role::Assistant)).rev();
    let made = |round: &[Arc<Message>]| Vec::from_iter(round.iter().flat_map(|it| it.tool_calls.clone()));
    let results = |round: &[Arc<Message>]| {
        Vec::from_iter(round.iter().filter(|it| it.role == Role::Tool).map(|it| it.text.clone()))
    };
    let (call, name) = calls.first().map(|call| (call, text::excerpt(&call.name, 80)))?;
    let detail = if handed_over_to(call).is_some() {
        let only_transfers = |round: &&[Arc<Message>]| {
            let is_silent = round.iter().all(|it| it.role == Role::Tool || it.text.trim().is_empty());
            is_silent && made(round).iter().all(|call| handed_over_to(call).is_some())
        };
        let is_back = rounds.take_while(only_transfers).any(|round| made(round).iter().any(|it| is_the_same(it, call)));
        is_back.then(|| format!("{name} was called before, and the agents have only passed the work around since"))
    } else {
        let is_the_same_round = |round: &&[Arc<Message>]| {
            let made = made(round);
            made.len() == calls.len() && made.iter().zip(calls).all(|(one, other)| is_the_same(one, other))
        };
        let last = Vec::from_iter(rounds.take(2).take_while(is_the_same_round).map(results));
        matches!(&last[..], [one, other] if one == other).then(|| {
            format!("{name} is called a third time in a row, with the same arguments and the same result so far")
        })
    };
    detail.map(|detail| Check::warn(REPEAT, detail))
}

/// A history that was added to itself. People and frameworks do say the same again later, so that alone is no sign.
pub fn doubled(outline: &Value, messages: &[Arc<Message>]) -> Option<Check> {
    let turns = Vec::from_iter(messages.iter().filter(|it| it.role != Role::System));
    let is_a_copy = |one: &Message, other: &Message| {
        (one.role, &one.text, &one.tool_calls) == (other.role, &other.text, &other.tool_calls)
            && one.role != Role::Tool
            && !one.text.trim().is_empty()
            && !one.text.starts_with('[')
    };
    let opening = turns
        .get(..2)
        .filter(|first| turns[2..].windows(2).any(|pair| is_a_copy(first[0], pair[0]) && is_a_copy(first[1], pair[1])));
    let side_by_side =
        || turns.windows(2).find(|pair| pair[0].text.len() >= LONG_MESSAGE && is_a_copy(pair[0], pair[1]));
    let twice =
        opening.or_else(side_by_side).map(|pair| format!("the message \"{}\"", text::excerpt(&pair[0].text, 60)));
    // Some servers give no ids, or count from nought in each reply.
    let (mut seen, is_unique) = (HashSet::new(), |call: &&ToolRequest| call.id.len() > "call_99".len());
    let mut calls = messages.iter().flat_map(|it| &it.tool_calls).filter(is_unique);
    let call = calls.find(|it| !seen.insert((&it.id, &it.name, &it.arguments)));
    let twice = twice.or_else(|| call.map(|it| format!("a call of {}", text::excerpt(&it.name, 80))));
    let is_kept_there =
        outline["previous_response_id"].is_string() && messages.iter().any(|it| it.role == Role::Assistant);
    let there = is_kept_there.then(|| "it has earlier replies, and also `previous_response_id`".into());
    twice.map(|what| format!("{what} is sent twice")).or(there).map(|detail| Check::warn(HISTORY, detail))
}
