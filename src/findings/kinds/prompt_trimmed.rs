//! The server counts far fewer tokens than were sent.

use crate::base::words::stands_alone;
use crate::findings::finding::Level;
use crate::findings::kind::{Found, Kind};
use crate::findings::message::Known;
use crate::findings::turn::At;

pub const KIND: Kind = Kind::in_reply(
    "prompt-trimmed",
    "Raise the server's context length (for Ollama, OLLAMA_CONTEXT_LENGTH or num_ctx), or shorten the prompt.",
    find,
)
.of_the_exact_request();

/// So many tokens at least must be missing, and a fifth of all.
const LEAST_MISSING: u64 = 500;

/// No tokenizer makes fewer than about one token of each word, number and run of signs.
fn least_tokens(text: &str) -> u64 {
    // Chat templates leave the reasoning of earlier replies out.
    let text = text.rsplit_once("</think>").map_or(text, |(_, after)| after);
    let (mut halves, mut last) = (0, 0);
    for c in text.chars() {
        let class = if c.is_whitespace() {
            0
        } else if c.is_alphabetic() {
            1
        } else if c.is_numeric() {
            2
        } else {
            3
        };
        halves += match class {
            _ if stands_alone(c) => 1,
            1 | 2 if class != last => 2,
            3 if class != last => 1,
            _ => 0,
        };
        last = class;
    }
    halves / 2
}

fn tokens_of(message: &Known) -> u64 {
    *message.least_tokens.get_or_init(|| message.texts().map(least_tokens).sum())
}

fn find(turn: At<'_>) -> Option<Found> {
    let reply = turn.reply()?;
    let counted =
        reply.usage.input_tokens.filter(|count| *count > 0 && turn.outline().0["context_management"].is_null())?;
    let least = counted.saturating_add(LEAST_MISSING).max(counted.saturating_mul(5) / 4);
    let bytes: usize = turn.messages.iter().map(|message| message.bytes).sum();
    let sent = (bytes as u64 >= 2 * least)
        .then(|| turn.messages.iter().map(|it| tokens_of(it)).sum::<u64>())
        .filter(|sent| *sent >= least)?;
    // A server keeps the last message, or as much as its context holds. Any other count may be made up, and is
    // if other requests get it too.
    let is_certain =
        counted >= 256 || counted >= turn.system().iter().chain(turn.messages.last()).map(|it| tokens_of(it)).sum();
    let has_the_same_count = |other: At<'_>| other.reply().is_some_and(|it| it.usage.input_tokens == Some(counted));
    if !is_certain && turn.earlier(8).chain(turn.later(8)).any(has_the_same_count) {
        return None;
    }
    let summary = format!(
        "{} was sent at least {sent} tokens and the server counted {counted}, so the model did not see all of its prompt.",
        turn.agent
    );
    let evidence =
        [turn.message(turn.systems.min(turn.messages.len() - 1)), turn.in_reply(&format!("{counted} input tokens"))];
    Some(Found::new(Level::fault_if(is_certain), summary, evidence).caused_by(&reply.model))
}
