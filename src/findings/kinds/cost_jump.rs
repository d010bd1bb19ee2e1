//! A call costs far more than any just before it.

use crate::findings::finding::Level;
use crate::findings::kind::{Found, Kind};
use crate::findings::turn::At;

pub const KIND: Kind = Kind::in_reply(
    "cost-jump",
    "Keep the start of the prompt the same so that it stays cached, and check the agent's model and its limit on output.",
    find,
)
.unless(&["prompt-jump", "history-doubled"]);

/// A jump is to so many times the cost, and by ten cents at least.
const JUMP: (u64, u64) = (5, 100_000_000);

fn find(turn: At<'_>) -> Option<Found> {
    let (reply, cost) = turn.reply().and_then(|reply| Some((reply, reply.cost.filter(|cost| cost.0 >= JUMP.1)?)))?;
    let before = turn.earlier(256).filter_map(|other| Some((other, other.reply()?, other.reply()?.cost?))).take(4);
    let (dearest, old, old_cost) = before.max_by_key(|(.., cost)| *cost)?;
    let was_cached = old.usage.cached_tokens.unwrap_or(0) > 2 * reply.usage.cached_tokens.unwrap_or(0);
    let why = match reply.usage.output_tokens.zip(old.usage.output_tokens) {
        _ if reply.model != old.model => format!(", on {}", reply.model),
        _ if was_cached => ", since its prompt was no longer cached".into(),
        Some((new, old)) if new > old.saturating_mul(JUMP.0) => format!(", for {new} output tokens"),
        _ => String::new(),
    };
    let summary = format!("The call of {} costs {cost}, against {old_cost} at {}{why}.", turn.agent, dearest.at);
    let is_a_jump = cost.0 >= old_cost.0.saturating_mul(JUMP.0) && cost.0 - old_cost.0 >= JUMP.1;
    is_a_jump.then(|| Found::new(Level::Hint, summary, [turn.said(), dearest.said()]))
}
