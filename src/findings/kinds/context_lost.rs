//! A receiver never gets what the user or a tool supplied.

use crate::base::words::plain_words;
use crate::findings::finding::Level;
use crate::findings::history::{is_a_window, users_messages};
use crate::findings::kind::{Found, Kind};
use crate::findings::lost::lost_values;
use crate::findings::terms::telling_terms;
use crate::findings::turn::At;
use crate::session::Evidence;

pub const KIND: Kind = Kind::in_request(
    "context-lost",
    "Add the user's own words to the receiver's prompt, or have the sender keep them in what it passes on.",
    find,
)
.unless(&[
    "history-truncated",
    "orphan-result",
    "answer-dropped",
    "placeholder",
    "stringified-object",
    "null-passed-on",
]);

fn find(turn: At<'_>) -> Option<Found> {
    if turn.has_stored_history() {
        return None;
    } else if let Some(found) = edit_is_gone(turn) {
        return Some(found);
    }
    let senders = turn.senders().filter(|(sender, evidence)| {
        sender.agent != turn.agent && !matches!(evidence, Evidence::Order | Evidence::Answer)
    });
    let senders = senders.map(|(sender, evidence)| (last_with_a_prompt(sender), Some(evidence)));
    let summarised = turn.own_last.map(|index| turn.turn(index));
    let summarised =
        summarised.filter(|last| turn.first_new - turn.systems < last.history().len() && !is_a_window(turn, last));
    senders.chain(summarised.map(|last| (last, None))).find_map(|(sender, link)| {
        let whole = (link == Some(Evidence::Transfer)).then(|| whole_request(turn, sender)).flatten();
        match whole {
            Some(whole) if whole.level == Level::Fault => Some(whole),
            _ => values(turn, sender, link).or(whole),
        }
    })
}

/// A person has put a message into its last request, and the app knows nothing of that.
fn edit_is_gone(turn: At<'_>) -> Option<Found> {
    let last = Some(turn.turn(turn.own_last?)).filter(|last| last.was_edited)?;
    let has_none = turn.history().iter().all(|message| !message.is_a_users());
    let index = last.messages.iter().rposition(|message| message.is_a_users()).filter(|_| has_none)?;
    let summary = format!(
        "{} again has no message from the user, since the edit of its request at {} is not in the app's own history.",
        turn.agent, last.at
    );
    Some(Found::new(Level::Fault, summary, [turn.request(), last.message(index)]))
}

/// A step that asks no model passes on what the agent before it had.
fn last_with_a_prompt(turn: At<'_>) -> At<'_> {
    let way = std::iter::successors(Some(turn), |turn| Some(turn.senders().next()?.0));
    way.take(8).find(|turn| !turn.messages.is_empty()).unwrap_or(turn)
}

/// After a transfer, nothing of what the user has asked is left.
fn whole_request(turn: At<'_>, sender: At<'_>) -> Option<Found> {
    let asked = users_messages(sender);
    let is_kept = |text: &str| {
        let terms = telling_terms(text);
        let in_history = terms.iter().filter(|term| has_in_history(turn, **term)).count();
        in_history > 1
            || turn.has_words_of(text) && terms.iter().filter(|it| turn.has_term(**it)).count() >= terms.len().min(2)
    };
    let is_told = sender
        .reply()?
        .transfers()
        .any(|(call, _)| plain_words(&call.arguments).count() > 6 && turn.has_words_of(&call.arguments));
    if is_told || asked.iter().any(|(_, message)| turn.has_message(message) || is_kept(&message.text)) {
        return None;
    }
    let (index, message) = asked.last()?;
    let is_certain = turn.history().iter().all(|message| !message.is_a_users());
    let lacks = if is_certain { "no message from the user" } else { "none of the user's words" };
    let summary =
        format!("{} takes over from {} with {lacks}, so it does not know what was asked.", turn.agent, sender.name());
    Some(
        Found::new(Level::fault_if(is_certain), summary, [turn.request(), sender.message(*index)]).about(&message.text),
    )
}

fn has_in_history(turn: At<'_>, term: u64) -> bool {
    turn.history().iter().any(|message| message.is_a_users() && message.has_term(term))
}

fn values(turn: At<'_>, sender: At<'_>, link: Option<Evidence>) -> Option<Found> {
    let loss = lost_values(turn, sender, link)?;
    let (does, need) = loss.need.unzip();
    let does = does.map(|does| format!(", and {does}")).unwrap_or_default();
    let (values, supplier, agent) = (&loss.values, loss.supplier, &turn.agent);
    let summary = match link {
        Some(_) => format!(
            "{agent} never gets {values}, which came from {supplier} and got as far as {}{does}.",
            sender.name()
        ),
        None => format!(
            "{agent} no longer has {values}, which came from {supplier} and was still there at {}{does}.",
            sender.at
        ),
    };
    let evidence = [loss.source, turn.request()].into_iter().chain(need);
    Some(Found::new(Level::Hint, summary, evidence).about((&turn.conversation, values)))
}
