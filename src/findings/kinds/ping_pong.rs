//! Agents pass the work around, and nothing comes of it.

use crate::base::text;
use crate::findings::finding::Level;
use crate::findings::kind::{Found, Kind};
use crate::findings::terms::has_phrase;
use crate::findings::turn::At;
use crate::session::Evidence;

pub const KIND: Kind = Kind::in_reply(
    "ping-pong",
    "Say in the instructions who owns such a request, and what to do when nobody does. Limit the transfers in a turn.",
    |turn| transfers(turn).or_else(|| same_answers(turn)),
);

/// The longest circle that is looked for.
const LONGEST: usize = 8;
const PASSING: &str = "transfer|pass|hand|connect|rout|forward|redirect|send|belongs|not my|not our|not a |better|\
    team|department|colleague|specialist|question for|matter for|one for|moment";

/// The agent that a turn transfers to, if it does nothing else.
fn only_passes_to(turn: At<'_>) -> Option<&str> {
    let reply = turn.reply()?;
    let (call, receiver) = reply.transfers().next().filter(|_| reply.calls.len() == 1)?;
    let name = receiver.trim_end_matches("_agent").replace('_', " ");
    let says_nothing = reply.text.trim().is_empty()
        || reply.text.len() <= 160 && has_phrase(&format!("{PASSING}|{name}"), &reply.text);
    (says_nothing && call.arguments.len() <= 200).then_some(receiver)
}

fn found(turn: At<'_>, level: Level, circle: &[At<'_>], what: &str) -> Option<Found> {
    let mut agents = Vec::from_iter(circle.iter().rev().map(|turn| turn.get().agent.as_str()));
    let summary = format!("The work goes {} → {} {what}.", text::join(&agents, " → "), turn.agent);
    agents.sort_unstable();
    let evidence = [turn.said(), circle.last()?.said()];
    Some(Found::new(level, summary, evidence).about((&turn.conversation, &agents)).caused_by(&agents))
}

/// A transfer is made a second time, with only transfers since the first.
fn transfers(turn: At<'_>) -> Option<Found> {
    let receiver = only_passes_to(turn)?;
    let before = |turn: &At<'_>| {
        let linked =
            turn.senders.iter().rfind(|(_, evidence)| *evidence == Evidence::Transfer).map(|(sender, _)| *sender);
        linked.or(turn.last_heard.filter(|it| turn.turn(*it).agent != turn.agent))
    };
    let way =
        std::iter::successors(Some(turn), |turn| before(turn).map(|index| turn.turn(index))).skip(1).take(LONGEST);
    let way = Vec::from_iter(way.take_while(|other| only_passes_to(*other).is_some()));
    let first = way.iter().position(|other| other.agent == turn.agent && only_passes_to(*other) == Some(receiver))?;
    found(turn, Level::Fault, &way[..=first], "and starts round again, with no answer or work between")
}

/// Two agents each say again what they said a round before.
fn same_answers(turn: At<'_>) -> Option<Found> {
    let before = |turn: &At<'_>| turn.senders.last().map(|(sender, _)| *sender);
    let way = Vec::from_iter(std::iter::successors(Some(turn), |turn| before(turn).map(|it| turn.turn(it))).take(4));
    let is_the_same = |one: At<'_>, other: At<'_>| {
        let both = one.reply().zip(other.reply()).filter(|(one, _)| one.calls.len() == one.transfers().count());
        one.agent == other.agent
            && both.is_some_and(|(one, other)| one.text == other.text && one.calls.len() == other.calls.len())
    };
    let [_, other, own, others_first] = way[..] else { return None };
    let is_a_circle = other.agent != turn.agent && is_the_same(turn, own) && is_the_same(other, others_first);
    let has_words = [turn, other].iter().any(|it| it.reply().is_some_and(|reply| reply.text.len() >= 12));
    (is_a_circle && has_words).then(|| found(turn, Level::Hint, &[other, own], "and each says the same again"))?
}
