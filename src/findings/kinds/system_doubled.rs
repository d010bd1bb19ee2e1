//! The same instructions are in a request twice.

use crate::findings::finding::Level;
use crate::findings::kind::{Found, Kind};
use crate::findings::turn::At;
use crate::session::Role;

pub const KIND: Kind = Kind::in_request(
    "system-doubled",
    "Add the system prompt in one place, and do not store it in the history that it is put in front of.",
    find,
)
.by_itself();

/// Shorter instructions may come again by chance.
const SHORTEST: usize = 16;

fn find(turn: At<'_>) -> Option<Found> {
    let systems = || {
        turn.get().system().iter().map(|it| it.text.trim()).enumerate().filter(|(_, it)| it.len() >= SHORTEST).take(16)
    };
    let others = turn.get().system().iter().enumerate().chain(turn.new_messages());
    let mut others = others.filter(|(_, message)| message.role == Role::System || message.is_a_users());
    let twice = others.find_map(|(second, message)| {
        let is_a_copy = |(first, text): &(usize, &str)| {
            *first < second
                && message.text.trim_start().starts_with(text)
                && (message.role == Role::User || message.text.trim().len() == text.len())
        };
        systems().find(is_a_copy).map(|(first, _)| (first, second))
    });
    let within =
        || systems().find(|(index, text)| turn.messages[*index].first_turn == turn.index && repeats_itself(text));
    let (first, second) = twice.or_else(|| within().map(|(index, _)| (index, index)))?;
    let summary = format!("The request of {} has the same system prompt twice.", turn.agent);
    let evidence = [second, first].map(|index| turn.message(index)).into_iter().take(1 + usize::from(first != second));
    Some(Found::new(Level::Fault, summary, evidence).about(&turn.messages[first].text).caused_by(()))
}

/// Whether it begins with one stretch twice.
fn repeats_itself(text: &str) -> bool {
    let start = &text[..text.ceil_char_boundary(SHORTEST)];
    let mut again = text.match_indices(start).skip(1).take(8);
    again.any(|(at, _)| {
        text[at..].starts_with(text[..at].trim_end_matches(|c: char| !c.is_alphanumeric()))
            && text[..at].split_whitespace().count() > 4
    })
}
