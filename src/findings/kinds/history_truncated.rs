//! An agent's own history has lost its start.

use crate::base::words::has_one_of;
use crate::findings::finding::Level;
use crate::findings::history::{is_a_window, is_from_the_user};
use crate::findings::kind::{Found, Kind};
use crate::findings::lost::lost_values;
use crate::findings::turn::At;

pub const KIND: Kind = Kind::in_request(
    "history-truncated",
    "Keep the user's task when you trim the history, or put a summary in the place of what is cut.",
    find,
)
.unless(&["orphan-result"]);

/// A user's message of a few words with one of these is no task of its own.
const GO_ON: &str = "continue go proceed next more yes ok okay";
const FEW_WORDS: usize = 3;

fn find(turn: At<'_>) -> Option<Found> {
    let last = Some(turn.turn(turn.own_last?)).filter(|last| !last.was_edited)?;
    if turn.first_new - turn.systems >= last.history().len() || turn.has_stored_history() || !is_a_window(turn, &last) {
        return None;
    }
    let says_more = |text: &str| text.split_whitespace().nth(FEW_WORDS).is_some();
    let is_a_task = |text: &str| says_more(text) || !has_one_of(GO_ON, text);
    let has_a_task =
        turn.history().iter().any(|it| it.is_a_users() && is_a_task(&it.text) && is_from_the_user(turn, it));
    let asked = last.messages.iter().enumerate().filter(|(_, it)| it.is_a_users() && !turn.has_message(it));
    let (index, task) = asked.max_by_key(|(index, it)| (says_more(&it.text), *index))?;
    let found = if has_a_task {
        let loss = lost_values(turn, last, None)?;
        let summary = format!(
            "The history of {} has been cut, and {} from {} went with it.",
            turn.agent, loss.values, loss.supplier
        );
        Found::new(
            Level::Hint,
            summary,
            [loss.source, turn.message(turn.systems)].into_iter().chain(loss.need.map(|it| it.1)),
        )
    } else {
        let is_certain = turn.history().iter().all(|message| !message.is_a_users());
        let is_kept = turn.system().iter().any(|system| system.text.contains(task.text.trim()));
        if is_kept || !is_certain && turn.has_words_of(&task.text) {
            return None;
        }
        let summary =
            format!("The history of {} has been cut, and its task, which {} had, went with it.", turn.agent, last.at);
        Found::new(Level::fault_if(is_certain), summary, [turn.message(turn.systems), last.message(index)])
    };
    Some(found.about((&turn.conversation, has_a_task)))
}
