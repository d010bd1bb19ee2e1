//! A tool has failed, and the agent answers as if it had not.

use crate::base::words::has_one_of;
use crate::findings::finding::Level;
use crate::findings::history::is_an_error;
use crate::findings::kind::{Found, Kind};
use crate::findings::terms::{has_phrase, sentences, telling_terms};
use crate::findings::turn::{At, answers};

pub const KIND: Kind = Kind::in_reply(
    "tool-error-ignored",
    "Tell the agent to report or retry a tool that fails, or stop the run on the error in code.",
    find,
)
.unless(&["cut-off"]);

/// A reply with one of these owns up to something.
const OWNING_UP: &str = "sorry apologies apologize apologise unfortunately afraid fail failed fails failing failure \
    error errors unable cannot not no never nothing problem issue trouble unavailable down denied declined refused rejected \
    timed timeout retry later missing invalid wrong however but although instead without false";
const COURTESIES: &str = "sorry for the|apologies for the|apologize for the|no problem|hesitate";
/// By these a reply is known to be in English, the only language whose owning up is known.
const ENGLISH: &str = "the is has have been was are your it done and";

fn find(turn: At<'_>) -> Option<Found> {
    let answer = turn.reply()?.answer()?;
    let last_round = turn.new_messages().rev().take_while(|(_, message)| !message.outputs.is_empty());
    let (index, output) = last_round
        .flat_map(|(index, it)| it.outputs.iter().map(move |it| (index, it)))
        .find(|(_, it)| is_an_error(it))?;
    let call = turn.messages[..index]
        .iter()
        .rev()
        .flat_map(|message| &message.tool_calls)
        .find(|call| answers(output, call))?;
    let start = &answer[..answer.floor_char_boundary(4000)];
    let (said, asked) = (telling_terms(start), telling_terms(&format!("{} {}", call.name, call.arguments)));
    let cause = Vec::from_iter(telling_terms(&output.text).into_iter().filter(|term| !asked.contains(term)));
    let gives_the_cause = 2 * cause.iter().filter(|term| said.contains(term)).count() > cause.len();
    let mut telling = sentences(start).filter(|sentence| !has_phrase(COURTESIES, sentence) || sentence.len() > 60);
    let owns_up = gives_the_cause || telling.any(|it| has_one_of(OWNING_UP, it) || has_phrase("n't|try again", it));
    let claims_success = has_one_of("done success successfully completed confirmed", start);
    let is_ignored = !owns_up && has_one_of(ENGLISH, start) && (claims_success || !start.contains('?'));
    let summary = format!("{} failed, and {} answers with no word of that.", call.name, turn.agent);
    is_ignored.then(|| {
        Found::new(Level::Hint, summary, [turn.said(), turn.in_message(index, &output.text)]).caused_by(&call.name)
    })
}
