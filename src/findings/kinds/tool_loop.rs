//! An agent makes the same call again and again, and gets the same result.

use crate::base::text::is_among;
use crate::findings::finding::Level;
use crate::findings::kind::{Found, Kind};
use crate::findings::terms::has_phrase;
use crate::findings::turn::At;
use crate::session::{ToolRequest, same_arguments};

pub const KIND: Kind =
    Kind::in_reply("tool-loop", "Have the tool's result say what to do next, and limit the calls in a turn.", find)
        .unless(&["ping-pong"]);

/// A result with one of these is worth asking for again, up to `MOST_POLLS` times. So is an action such as
/// scrolling, whose result only says that it was done.
const PASSING: &str = "pending|running|progress|queued|processing|waiting|not ready|try again|retry|timeout|timed out|\
    unavailable|rate limit|busy|starting|building";
const MOST_POLLS: usize = 8;

fn are_the_same(one: &[ToolRequest], other: &[ToolRequest]) -> bool {
    one.len() == other.len()
        && one.iter().zip(other).all(|(a, b)| a.name == b.name && same_arguments(&a.arguments, &b.arguments))
}

fn find(turn: At<'_>) -> Option<Found> {
    let calls = &turn.reply().filter(|reply| reply.handovers.is_empty())?.calls;
    let (mut next, mut results) = (turn, Vec::new());
    // A person's new message is a new reason to call.
    while let Some(last) = next.own_last.map(|index| turn.turn(index)).filter(|_| results.len() < MOST_POLLS) {
        let made = last.reply().map_or(&[][..], |reply| &reply.calls);
        if calls.is_empty() || !are_the_same(calls, made) || next.new_messages().any(|(_, it)| it.is_a_users()) {
            break;
        }
        results.push((last, Vec::from_iter(made.iter().filter_map(|call| Some(&next.result_of(call)?.1.text)))));
        next = last;
    }
    let latest = &results.first()?.1;
    let same = results.iter().take_while(|(_, result)| result == latest).count();
    let is_an_action = is_among("ok done success true", &latest.first()?.trim().trim_end_matches('.').to_lowercase());
    let least = if is_an_action || has_phrase(PASSING, latest.first()?) { MOST_POLLS } else { 2 };
    let (call, first) = (calls.first()?, results[same - 1].0);
    let summary = format!(
        "{} calls {} {} times in a row, with the same arguments and the same result.",
        turn.agent,
        call.name,
        same + 1
    );
    (same >= least).then(|| {
        Found::new(Level::Hint, summary, [turn.call(call), first.call(call)]).about((
            &turn.conversation,
            &call.name,
            latest,
        ))
    })
}
