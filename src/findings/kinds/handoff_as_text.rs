//! A reply writes or announces a handoff, and calls no tool.

use crate::base::words::{has_one_of, plain_words};
use crate::capture::is_a_handoff_tool;
use crate::findings::finding::Level;
use crate::findings::kind::{Found, Kind};
use crate::findings::slots::line_at;
use crate::findings::terms::{has_phrase, sentences};
use crate::findings::turn::At;

pub const KIND: Kind = Kind::in_reply(
    "handoff-as-text",
    "Tell the agent to call the tool, or require a call with `tool_choice`. A local server may need its tool parser turned on.",
    find,
)
.unless(&["cut-off"]);

const ANNOUNCING: &str = "transferring you|transferring to|transferring this|ll transfer|let me transfer|m going to transfer|\
    connecting you|ll connect you|let me connect you|handing you|handing this|handing over|ll hand |let me hand|\
    passing you|ll pass you|let me pass you|put you through|putting you through";

fn find(turn: At<'_>) -> Option<Found> {
    let text = &*turn.reply().filter(|reply| reply.calls.is_empty() && turn.takers().next().is_none())?.text;
    let tools = Vec::from_iter(turn.get().tools().iter().filter(|name| is_a_handoff_tool(name)));
    let is_asked_about =
        |name: &str| turn.messages.last().is_some_and(|last| last.is_a_users() && last.text.contains(name));
    let is_an_offer =
        |sentence: &str| sentence.contains('?') || has_one_of("if can could would once after when", sentence);
    let written = tools.iter().filter(|name| !is_asked_about(name)).find_map(|name| {
        let at = text.find(name.as_str())?;
        let (line, column) = line_at(text, at);
        let (before, after) = (line[..column].trim_end(), line[column + name.len()..].trim_start());
        let is_a_call = after.starts_with(['(', '{', '>'])
            || before.ends_with(['"', '=', '>'])
            || plain_words(before).count() <= 2 && !after.contains(char::is_alphabetic);
        let sentence = sentences(line).find(|it| it.contains(name.as_str())).unwrap_or(line);
        let summary = format!("{} writes {name} in its text and calls no tool, so no handoff happens.", turn.agent);
        (is_a_call || !is_an_offer(sentence))
            .then(|| (Level::fault_if(is_a_call && !is_an_offer(before)), summary, sentence))
    });
    let announced = || {
        let names = |sentence: &str| {
            let mut words =
                tools.iter().flat_map(|name| plain_words(name).skip(2)).filter(|it| !has_one_of("to agent", it));
            words.any(|word| has_one_of(&word.to_lowercase(), sentence))
                || has_one_of("agent specialist colleague", sentence)
        };
        let is_said = |it: &&str| has_phrase(ANNOUNCING, it) && !is_an_offer(it) && names(it);
        let is_followed = turn.receivers.iter().any(|(next, _)| turn.turn(*next).agent != turn.agent);
        let has_called =
            turn.own_last.and_then(|last| turn.turn(last).reply()).is_some_and(|it| !it.handovers.is_empty());
        let sentence = sentences(text).find(is_said).filter(|_| !is_followed && !has_called && !text.contains('?'))?;
        Some((
            Level::Hint,
            format!("{} announces a transfer and calls no tool, so none happens.", turn.agent),
            sentence,
        ))
    };
    let (level, summary, sentence) = written.or_else(|| (!tools.is_empty() && text.len() < 1000).then(announced)?)?;
    Some(Found::new(level, summary, [turn.in_reply(sentence), turn.offered_tools()]))
}
