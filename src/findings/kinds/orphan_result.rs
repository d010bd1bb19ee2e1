//! A tool's result in a request answers no call.

use crate::findings::finding::Level;
use crate::findings::kind::{Found, Kind};
use crate::findings::pairing::{made_by, unpaired};
use crate::findings::turn::{At, answers};

pub const KIND: Kind = Kind::in_request(
    "orphan-result",
    "Trim and filter the history by whole rounds, so that a call and its result stay or go together.",
    find,
)
.of_the_exact_request();

fn find(turn: At<'_>) -> Option<Found> {
    let (index, output) = unpaired(turn).result?;
    let summary =
        format!("The request of {} has a tool's result without its call, which most servers refuse.", turn.agent);
    let evidence =
        [turn.in_message(index, &output.text)].into_iter().chain(made_by(turn, |call| answers(output, call)));
    Some(Found::new(Level::Fault, summary, evidence).about((&turn.conversation, &output.id, &output.name)))
}
