//! A model's reasoning is parted from the call or the message that it led to.

use std::rc::Rc;

use serde_json::Value;

use crate::findings::finding::Level;
use crate::findings::kind::{Found, Kind};
use crate::findings::turn::At;
use crate::protocol::has_reasoning;
use crate::session::Role;

pub const KIND: Kind = Kind::in_request(
    "orphan-reasoning",
    "Keep reasoning together with the call or the message that followed it, or take both out.",
    |turn| without_what_followed(turn).or_else(|| left_out(turn)),
)
.of_the_exact_request();

fn without_what_followed(turn: At<'_>) -> Option<Found> {
    let from = turn.first_new.saturating_sub(1);
    let is_alone = |index: &usize| {
        let (message, next) = (&turn.messages[*index], turn.messages.get(index + 1));
        let is_only_reasoning = message.item_type() == Some("reasoning")
            || message.words().is_empty() && turn.protocol() == Some("messages") && message.has_reasoning();
        // An earlier request had it with something else after it.
        let has_another_follower = |last: At<'_>| {
            let mut pairs = last.messages.windows(2).rev();
            pairs
                .find(|pair| Rc::ptr_eq(&pair[0], message))
                .zip(next)
                .is_some_and(|(pair, next)| !Rc::ptr_eq(&pair[1], next) && next.item_type() == Some("reasoning"))
        };
        let is_parted = || turn.last_heard.is_some_and(|last| has_another_follower(turn.turn(last)));
        is_only_reasoning && (next.is_none_or(|next| next.role != Role::Assistant) || is_parted())
    };
    let index = (from..turn.messages.len()).find(is_alone)?;
    let summary = format!(
        "The request of {} has reasoning without the call or the message that followed it, which the server refuses.",
        turn.agent
    );
    let thinker = turn
        .earlier(64)
        .find(|other| other.reply().and_then(|it| it.body.as_ref()).is_some_and(|body| has_reasoning(body)));
    let evidence = [turn.message(index)].into_iter().chain(thinker.map(|other| other.said()));
    Some(Found::new(Level::Fault, summary, evidence).about((&turn.conversation, &turn.messages[index].raw)))
}

/// The calls that the request answers go back to the same model without the reasoning that came with them.
fn left_out(turn: At<'_>) -> Option<Found> {
    let last = turn.turn(turn.last_heard?);
    let (reply, outline) = (last.reply()?, turn.outline());
    let call =
        reply.calls.first().filter(|_| outline.model() == last.outline().model() && !turn.has_stored_history())?;
    let index = turn
        .messages
        .iter()
        .rposition(|it| it.tool_calls.iter().any(|it| (&it.id, &it.name) == (&call.id, &call.name)))?;
    let mut round = turn.messages[..=index].iter().rev().take_while(|message| message.role == Role::Assistant);
    let is_demanded = match turn.protocol()? {
        // Only an item that has the server's own id is tied to its reasoning.
        "responses" => turn.messages[index].raw.as_ref().is_some_and(|raw| raw.contains("\"id\":")),
        "messages" => matches!(&outline.0["thinking"]["type"], Value::String(mode) if mode == "enabled"),
        _ => true,
    };
    let is_answered = turn.messages.last().is_some_and(|message| message.role == Role::Tool);
    if !is_demanded
        || !is_answered
        || !has_reasoning(reply.body.as_ref()?)
        || round.any(|message| message.has_reasoning())
    {
        return None;
    }
    let summary =
        format!("The request of {} has a call of {} without the reasoning that came with it.", turn.agent, call.name);
    let level = Level::fault_if(matches!(turn.protocol(), Some("responses" | "messages")));
    Some(Found::new(level, summary, [turn.in_message(index, &call.name), last.call(call)]))
}
