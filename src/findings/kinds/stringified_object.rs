//! A prompt has a language's default text for an object, where the object's content should be.

use crate::base::text;
use crate::base::words::has_one_of;
use crate::capture::is_from_a_person;
use crate::findings::finding::Level;
use crate::findings::history::{helpers, undelivered};
use crate::findings::kind::{Found, Kind};
use crate::findings::message::Known;
use crate::findings::slots::{GIVEN, is_code, is_passed_on, line_at, slot_at};
use crate::findings::turn::{At, answers};
use crate::session::Role;

pub const KIND: Kind = Kind::in_request(
    "stringified-object",
    "Pass on the object's text or its JSON, and await it first if it is a promise or a coroutine.",
    find,
)
.by_itself();

/// How frameworks print a whole message or result. Its content is in there, among much else.
const WRAPPERS: [&str; 6] = [
    "Message(content=",
    " additional_kwargs={",
    "RunResult(",
    "RunResult:\n",
    "ChatCompletion(id=",
    "TaskResult(messages=",
];
/// A tool with one of these in its name prints whatever a program does.
const RUNNERS: &str = "run exec execute shell bash python code terminal command eval read grep search fetch log logs";

/// Where one stands in a text, and whether it has none of its content.
fn object_in(text: &str) -> Option<(usize, &str, bool)> {
    // `contains` is several times quicker than `find`, and nearly every text has none of these.
    let find = |sign: &str| text.contains(sign).then(|| text.find(sign)).flatten();
    let of_javascript = find("[object ").and_then(|at| {
        let end = at + text[at..].find(']').filter(|end| *end < 24)?;
        text[at + 8..].starts_with(char::is_uppercase).then(|| (at, &text[at..=end]))
    });
    let of_python = || {
        let address = find(" at 0x")?;
        let (start, end) = (text[..address].rfind('<')?, address + text[address..].find('>')?);
        (end - start < 160 && !text[start..end].contains('\n')).then(|| (start, &text[start..=end]))
    };
    let wrapper = || WRAPPERS.iter().find_map(|it| find(it).map(|at| (at, &text[at..at + it.len()], false)));
    of_javascript.or_else(of_python).map(|(at, it)| (at, it, true)).or_else(wrapper)
}

fn level(turn: At<'_>, message: &Known, text: &str) -> Option<Level> {
    let (at, object, is_empty) = object_in(text).filter(|(at, ..)| !is_code(text, *at))?;
    if !message.outputs.is_empty() {
        let output = message.outputs.iter().find(|output| output.text.contains(object))?;
        let calls = turn.messages.iter().rev().take(64).flat_map(|message| &message.tool_calls);
        let is_printed =
            calls.into_iter().find(|call| answers(output, call)).is_some_and(|it| has_one_of(RUNNERS, &it.name));
        let rest = output.text.replace(object, "");
        let is_all_of_it =
            rest.len() < 80 && !rest.trim().lines().nth(1).is_some_and(|it| it.contains(char::is_alphabetic));
        let is_an_answer = helpers(turn).next().is_some();
        let counts = is_an_answer && (is_all_of_it || !is_empty)
            || is_all_of_it && is_empty && (!is_printed || output.text.trim() == "[object Object]");
        return counts.then(|| Level::fault_if(is_empty));
    }
    let line = line_at(text, at).0;
    let is_a_report = || has_one_of("bug broken expected actual reproduce", &text[..text.floor_char_boundary(4000)]);
    let is_spoken_of =
        message.role == Role::User && turn.senders.is_empty() && (is_from_a_person(text) || is_a_report())
            || has_one_of(
                "error errors traceback prints printed shows displays see never avoid instead",
                &line.replace(object, ""),
            )
            || has_one_of("traceback observation", text.lines().next().unwrap_or_default());
    let is_a_value = slot_at(text, at, object.len())
        .is_some_and(|slot| message.role == Role::System || has_one_of(GIVEN, slot.label))
        || !turn.senders.is_empty();
    (!is_spoken_of && !is_passed_on(turn, object)).then(|| Level::fault_if(is_empty && is_a_value))
}

fn find(turn: At<'_>) -> Option<Found> {
    turn.unseen_messages()
        .filter(|(_, message)| message.role != Role::Assistant || turn.conversation.is_some())
        .find_map(|(index, message)| {
            let text = if message.outputs.is_empty() { &message.text } else { message.words() };
            let (level, (_, object, _)) = (level(turn, message, text)?, object_in(text)?);
            let sender = helpers(turn).next().or_else(|| undelivered(turn).next());
            let place =
                sender.map_or("an object's content".into(), |sender| format!("the answer of {}", sender.name()));
            let summary =
                format!("{} gets the text \"{}\" in place of {place}.", turn.agent, text::excerpt(object, 60));
            Some(Found::new(
                level,
                summary,
                [turn.in_message(index, object)].into_iter().chain(sender.map(|sender| sender.said())),
            ))
        })
}
