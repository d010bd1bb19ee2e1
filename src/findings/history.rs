//! What a request should have had from the turns before it: the user's words, and other agents' answers.

use std::rc::Rc;

use super::message::Known;
use super::terms::has_phrase;
use super::turn::{At, Turn};
use crate::base::json;
use crate::base::words::has_one_of;
use crate::capture::{calls_in, is_history};
use crate::protocol::ToolOutput;
use crate::session::{Evidence, ToolRequest};

/// So many turns back, an answer that nobody has got may still be meant for this one.
const RECENT_TURNS: usize = 16;

/// Whether the user wrote a message, and not the app from what an agent or a tool had said.
pub fn is_from_the_user(turn: At<'_>, message: &Known) -> bool {
    let Some(first) = Some(message.first_turn).filter(|it| *it < turn.turns.all.len()).map(|it| turn.turn(it)) else {
        return true;
    };
    let is_composed = |(sender, evidence): (At<'_>, Evidence)| match evidence {
        Evidence::Choice => false,
        Evidence::History => sender.reply().is_some_and(|reply| !calls_in(&reply.text, &reply.calls).is_empty()),
        _ => true,
    };
    message.is_a_users() && !first.senders().any(is_composed) && !is_history(message)
}

/// The first message that the user wrote and the last few, each with its index.
pub fn users_messages(turn: At<'_>) -> Vec<(usize, &Rc<Known>)> {
    let mut all =
        turn.get().messages.iter().enumerate().filter(|(_, it)| it.is_a_users() && is_from_the_user(turn, it));
    let first = all.next();
    let mut last = Vec::from_iter(all.rev().take(3));
    last.reverse();
    first.into_iter().chain(last).collect()
}

/// Whether the start of the history is gone since its agent's last turn, with no summary in its place.
pub fn is_a_window(turn: At<'_>, last: &Turn) -> bool {
    let is_old = |message: &Rc<Known>| {
        last.has_message(message) || !message.tool_calls.is_empty() || !message.outputs.is_empty()
    };
    let has_the_same_system = turn.system().iter().all(|message| last.has_message(message));
    let starts_with_the_reply = |message: &Rc<Known>| last.reply.as_ref().is_some_and(|it| it.text == message.text);
    has_the_same_system && turn.history().first().is_none_or(|first| is_old(first) || starts_with_the_reply(first))
}

/// The turns with an answer that this one may have been meant to get, and that neither it nor any other has got.
pub fn undelivered(turn: At<'_>) -> impl Iterator<Item = At<'_>> {
    let is_lacking =
        move |other: &At<'_>| other.reply().and_then(|it| it.answer()).is_some_and(|it| !turn.has_words_of(it));
    let linked = turn.senders().filter(|(_, evidence)| matches!(evidence, Evidence::Declared | Evidence::Order));
    let just_before = turn.index.checked_sub(1).filter(|_| turn.senders.is_empty()).map(|index| turn.turn(index));
    let others = turn.earlier(RECENT_TURNS).chain(just_before).filter(move |_| turn.conversation.is_some());
    let loose = others.filter(move |other| other.agent != turn.agent && other.receivers.is_empty());
    linked.map(|(sender, _)| sender).chain(loose).filter(is_lacking)
}

/// The last turn of each agent that a call of its own last turn has set to work.
pub fn helpers(turn: At<'_>) -> impl Iterator<Item = At<'_>> {
    let last = turn.own_last.filter(|last| turn.turn(*last).takers().next().is_some());
    let since = turn.earlier(last.map_or(0, |last| (turn.index - last).min(4096)));
    since.filter(move |other| other.started_by == last && other.receivers.iter().all(|(next, _)| *next >= turn.index))
}

/// The call whose result a helper's answer is to be. A transfer has none.
pub fn call_for(helper: At<'_>) -> Option<&ToolRequest> {
    let reply = helper.turn(helper.started_by?).reply()?;
    let mut calls = reply.calls.iter().filter(|call| reply.transfers().all(|(transfer, _)| transfer != *call));
    let is_for_it = |call: &&ToolRequest| {
        let arguments = json::parse(&call.arguments).unwrap_or_default();
        let mut given = json::leaves(&arguments).into_iter().filter_map(|(_, leaf)| leaf.as_str());
        given.any(|task| task.len() > 8 && helper.messages.iter().any(|message| message.text.contains(task)))
    };
    if reply.calls.len() == 1 { calls.next() } else { calls.find(is_for_it) }
}

/// Whether a tool says that it has failed, by its flag or by how its result begins.
pub fn is_an_error(output: &ToolOutput) -> bool {
    const OPENINGS: [&str; 7] =
        ["error", "an error", "exception", "traceback", "failed", "tool error", "tool execution failed"];
    let text = output.text.trim_start();
    let start = text[..text.floor_char_boundary(40)].to_lowercase();
    let is_a_count = start.starts_with("errors") || start.starts_with("error rate") || has_phrase(": 0|: none", &start);
    let is_a_log = text.lines().filter(|line| line.starts_with("ERROR")).nth(1).is_some();
    let fields =
        (text.starts_with('{') && text.len() < 4000).then(|| json::parse(text).ok()).flatten().unwrap_or_default();
    output.is_error
        || OPENINGS.iter().any(|opening| start.starts_with(opening)) && !is_a_count && !is_a_log
        || start.split_once(':').is_some_and(|(name, _)| !name.contains([' ', '"']) && name.ends_with("error"))
        || fields["error"].is_object()
        || fields["error"].as_str().is_some_and(|it| !it.is_empty())
        || [&fields["ok"], &fields["success"]].contains(&&false.into())
        || [&fields["isError"], &fields["is_error"]].contains(&&true.into())
        || fields["status"].as_str().is_some_and(|status| has_one_of("error failed failure", status))
}

/// The transfer that a request follows, unless that was refused: its turn, its call and the agent that it names.
pub fn transferred<'a>(turn: At<'a>) -> Option<(At<'a>, &'a ToolRequest, &'a str)> {
    const REFUSED: &str = "not |n't|no such|unknown|invalid|unavailable|denied|unable|cannot";
    let linked = turn.senders().find(|(_, evidence)| *evidence == Evidence::Transfer).map(|(sender, _)| sender);
    let sender = linked.or(turn.last_heard.map(|index| turn.turn(index)))?;
    let is_refused =
        |call| turn.result_of(call).is_some_and(|(_, it)| is_an_error(it) || has_phrase(REFUSED, &it.text));
    let is_offered = |call: &ToolRequest| sender.tools().contains(&call.name);
    let is_taken_up = sender.takers().any(|taker| taker.index < turn.index);
    let (call, receiver) = sender.reply()?.transfers().find(|(call, _)| is_offered(call) && !is_refused(call))?;
    (!is_taken_up).then_some((sender, call, receiver))
}
