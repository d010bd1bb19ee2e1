//! A prompt is suddenly far longer than all that led to it.

use crate::findings::finding::Level;
use crate::findings::kind::{Found, Kind};
use crate::findings::turn::At;

pub const KIND: Kind = Kind::in_request(
    "prompt-jump",
    "Pass on only the part that is needed: cut a tool's result short, or summarise before the handoff.",
    find,
)
.unless(&["history-doubled", "result-doubled"]);

const BYTES_OF_A_TOKEN: usize = 4;
/// A jump is to so many times the size, and by so many tokens at least.
const JUMP: (usize, usize) = (3, 4000);

/// Without the system prompt, which is as long as its author meant.
fn tokens(turn: At<'_>) -> usize {
    turn.history().iter().map(|message| message.bytes).sum::<usize>() / BYTES_OF_A_TOKEN
}

fn find(turn: At<'_>) -> Option<Found> {
    let (index, largest) = turn.new_messages().max_by_key(|(_, message)| message.bytes)?;
    let added: usize = turn.new_messages().map(|(_, message)| message.bytes).sum();
    let before = || turn.senders().map(|(sender, _)| sender).chain(turn.own_last.map(|index| turn.turn(index)));
    let longest = before()
        .filter(|it| added / BYTES_OF_A_TOKEN >= JUMP.1 && !it.has_stored_history())
        .max_by_key(|it| tokens(*it))?;
    let said: usize = before().filter_map(|it| it.reply()?.texts().map(str::len).max()).sum();
    // An agent that has had as much before is only taking up its own work again.
    let own = turn.earlier(64).filter(|other| other.agent == turn.agent).map(tokens).max().unwrap_or(0);
    let (old, new) = (own.max(tokens(longest) + said / BYTES_OF_A_TOKEN), tokens(turn));
    let source = if largest.outputs.is_empty() { "message" } else { "tool result" };
    let summary = format!(
        "The prompt of {} jumps to about {new} tokens, from about {} at {}, and one {source} has {} of them.",
        turn.agent,
        tokens(longest),
        longest.at,
        largest.bytes / BYTES_OF_A_TOKEN
    );
    (new >= JUMP.0 * old && new >= old + JUMP.1)
        .then(|| Found::new(Level::Hint, summary, [turn.message(index), longest.request()]))
}
