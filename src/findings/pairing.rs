//! Pairs the tool calls of a request with their results, as its server will.

use super::finding::Excerpt;
use super::message::Known;
use super::turn::{At, answers};
use crate::protocol::ToolOutput;
use crate::session::ToolRequest;

/// With more calls than these waiting at once, the rest are not followed.
const MOST_OPEN: usize = 512;

/// A call, with the index of its message. It has none where the server has kept it.
pub type Asked<'a> = (Option<usize>, &'a ToolRequest);

/// The first of each, among the messages that are new.
#[derive(Default)]
pub struct Unpaired<'a> {
    pub call: Option<Asked<'a>>,
    /// A call, and the index of a message that stands between it and its result.
    pub parted: Option<(Asked<'a>, usize)>,
    pub result: Option<(usize, &'a ToolOutput)>,
    /// A call, and the indexes of its two results.
    pub doubled: Option<(&'a ToolRequest, [usize; 2])>,
}

pub fn unpaired(turn: At<'_>) -> Unpaired<'_> {
    let messages = &turn.get().messages;
    // Back to the start of the last round, whose results may be among the new messages.
    let back = |from: usize, is_in_it: &dyn Fn(&Known) -> bool| {
        from - messages[..from].iter().rev().take(MOST_OPEN).take_while(|message| is_in_it(message)).count()
    };
    let start = back(back(turn.first_new, &|it| !it.outputs.is_empty()), &|it| !it.tool_calls.is_empty());
    let goes_on_from = turn.last_heard.filter(|_| turn.outline().0["previous_response_id"].is_string());
    let kept = goes_on_from.and_then(|index| turn.turn(index).reply()).into_iter().flat_map(|reply| &reply.calls);
    let mut open = Vec::from_iter(kept.map(|call| (None, call)));
    let (mut found, mut answered, mut between) = (Unpaired::default(), Vec::new(), None);
    for (index, message) in messages.iter().enumerate().skip(start) {
        for call in &message.tool_calls {
            open.retain(|(at, other): &Asked<'_>| at.is_some() || other.id != call.id);
            open.extend((open.len() < MOST_OPEN).then_some((Some(index), call)));
        }
        for output in &message.outputs {
            if let Some(position) = open.iter().rposition(|(_, call)| answers(output, call)) {
                let asked = open.remove(position);
                let parted = between.filter(|between| asked.0.is_some_and(|at| at < *between));
                found.parted = found.parted.or(parted.map(|between| (asked, between)));
                answered.push((asked.1, index));
            } else if let Some((call, first)) = earlier_result(turn, &answered, start, output) {
                found.doubled = found.doubled.or(Some((call, [first, index])));
            } else if open.len() < MOST_OPEN {
                found.result = found.result.or(Some((index, output)));
            }
        }
        if message.is_a_users() && turn.protocol() != Some("responses") {
            between = Some(index);
        }
    }
    found.call = open.first().copied();
    let may_be_kept_there = || {
        let has_a_reference = messages.iter().any(|message| message.item_type() == Some("item_reference"));
        has_a_reference || turn.has_stored_history() && goes_on_from.is_none()
    };
    found.result.take_if(|_| may_be_kept_there());
    found
}

/// The call that an output is for and the index of the result that it has already.
fn earlier_result<'a>(
    turn: At<'a>,
    answered: &[(&'a ToolRequest, usize)],
    start: usize,
    output: &ToolOutput,
) -> Option<(&'a ToolRequest, usize)> {
    let messages = &turn.get().messages[..start];
    let further_back = || {
        let index = messages.iter().rposition(|it| it.outputs.iter().any(|it| it.id == output.id))?;
        let calls = messages[..index].iter().rev().flat_map(|message| &message.tool_calls);
        Some((calls.into_iter().find(|call| !call.id.is_empty() && call.id == output.id)?, index))
    };
    answered.iter().rev().take(MOST_OPEN).find(|(call, _)| answers(output, call)).copied().or_else(further_back)
}

/// The reply that made a call, if that is among the last turns.
pub fn made_by(turn: At<'_>, is_it: impl Fn(&ToolRequest) -> bool) -> Option<Excerpt> {
    turn.earlier(256).find_map(|other| Some(other.call(other.reply()?.calls.iter().find(|call| is_it(call))?)))
}
