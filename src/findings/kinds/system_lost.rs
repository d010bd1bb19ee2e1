//! A conversation goes on without its system prompt.

use crate::base::words::has_one_of;
use crate::findings::finding::Level;
use crate::findings::kind::{Found, Kind};
use crate::findings::turn::At;
use crate::session::Role;

pub const KIND: Kind = Kind::in_request(
    "system-lost",
    "Send the instructions with every call. Trimming must spare them, and `previous_response_id` does not carry them.",
    find,
);

/// A message with one of these may ask for a side job on the conversation, which needs no instructions.
const SIDE_JOBS: &str = "title summarize summarise summary classify conversation chat transcript above";

fn find(turn: At<'_>) -> Option<Found> {
    let turn = Some(turn).filter(|turn| turn.knows_its_system)?;
    let has_system = |turn: At<'_>| turn.system().iter().any(|message| !message.words().is_empty());
    let last = turn.turn(turn.last_heard.filter(|_| !has_system(turn) && !turn.outline().has_stored_prompt())?);
    let was_in_the_history = turn.has_stored_history() && !last.outline().0["instructions"].is_string();
    let system = last.system().iter().map(|message| message.words()).find(|words| !words.is_empty())?;
    let is_moved = turn
        .messages
        .iter()
        .any(|it| it.role == Role::System && !it.text.trim().is_empty() || it.text.contains(system.trim()));
    if was_in_the_history || is_moved {
        return None;
    }
    let is_handed_over = last.reply()?.transfers().next().is_some();
    let has_the_same_tools = !turn.tools().is_empty() && turn.tools() == last.tools();
    let goes_on = turn.tools() == last.tools()
        && turn.outline().model() == last.outline().model()
        && (turn.has_stored_history() || turn.first_new > turn.systems)
        && !turn.messages.last().is_some_and(|asked| has_one_of(SIDE_JOBS, &asked.text));
    let had_one = turn.earlier(256).any(|other| other.agent == turn.agent && has_system(other));
    let summary = match is_handed_over {
        true => format!("{} takes over from {} with no system prompt.", turn.agent, last.name()),
        false => format!("The conversation of {} goes on with no system prompt.", last.name()),
    };
    let level = Level::fault_if(has_the_same_tools || had_one);
    let found = || Found::new(level, summary, [turn.message(turn.systems), last.message(0)]).caused_by(&last.agent);
    (has_the_same_tools || goes_on || is_handed_over).then(found)
}
