//! A prompt has a template's variable where its value should be.

use crate::base::words::has_one_of;
use crate::capture::is_from_a_person;
use crate::findings::finding::Level;
use crate::findings::history::undelivered;
use crate::findings::kind::{Found, Kind};
use crate::findings::message::Known;
use crate::findings::slots::{GIVEN, is_code, is_passed_on, line_at, slot_at};
use crate::findings::turn::At;
use crate::session::Role;

pub const KIND: Kind = Kind::in_request(
    "placeholder",
    "Give the template that variable, and check that its braces are the kind that your template engine fills in.",
    find,
)
.by_itself();

/// A text with one of these speaks of templates, or shows a form to follow.
const TALK: &str = "placeholder placeholders template templates jinja mustache handlebars liquid variable variables \
    syntax literally verbatim merge";
const FORMS: &str = "format form pattern example replace replacing url endpoint";
const MATERIAL: &str = "context document documents sources results excerpts passages articles examples file files";
/// The two ends of each way to write one, the longer first.
const MARKS: [(&str, &str); 4] = [("{{", "}}"), ("${", "}"), ("{", "}"), ("%(", ")s")];

/// The variable that begins at `at`.
fn variable_at(text: &str, at: usize) -> Option<&str> {
    let rest = &text[at..text.floor_char_boundary(at + 80)];
    let (open, close) = MARKS.into_iter().find(|(open, _)| rest.starts_with(open))?;
    let inside = rest[open.len()..].split_once(close)?.0;
    let name = if open == "{{" { inside.trim().trim_start_matches(['$', '.']) } else { inside };
    let is_a_name = name.len() > 2
        && name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.[]'\"".contains(c))
        && (open == "{{" || name.contains(char::is_lowercase))
        && (name.ends_with(']') || !name.contains(['\'', '"']));
    let variable = &rest[..open.len() + inside.len() + close.len()];
    let stands_apart = text[..at].chars().next_back().is_none_or(|c| c.is_whitespace() || "(:>\"'“".contains(c))
        && text[at + variable.len()..].chars().next().is_none_or(|c| c.is_whitespace() || ".,;:!?)<\"'”".contains(c));
    (is_a_name && stands_apart).then_some(variable)
}

/// Whether it stands among the documents or the notes that an app has filled in, which may have variables of their own.
fn is_in_material(before: &str) -> bool {
    let opens_it = |line: &&str| {
        let is_a_heading = line.ends_with(':') || line.starts_with(['<', '#']);
        is_a_heading && line.len() < 120 && has_one_of(MATERIAL, line)
    };
    let mut lines = before.lines().map(str::trim).skip_while(|line| !opens_it(line)).skip(1);
    lines.any(|line| line.contains(char::is_alphabetic))
}

fn level(turn: At<'_>, message: &Known, at: usize, variable: &str) -> Option<Level> {
    let text = &*message.text;
    let ((line, column), slot) = (line_at(text, at), slot_at(text, at, variable.len()));
    let before = &text[text.ceil_char_boundary(at.saturating_sub(300))..at];
    let around = &text[text.ceil_char_boundary(at.saturating_sub(2000))..text.floor_char_boundary(at + 2000)];
    let is_single = !variable.starts_with("{{") && !variable.starts_with('$');
    let is_in_code = is_code(text, at) || line.contains(['=', ';']) || line.contains("(f\"") || line.contains("\":");
    let is_quoted = line[..column].matches(['"', '“', '”']).count() % 2 == 1 && slot.is_none();
    let is_given = slot.as_ref().is_some_and(|slot| has_one_of(GIVEN, slot.label) && slot.label.len() < 80);
    let is_a_form = has_one_of(FORMS, if is_single { before } else { &line[..column] });
    let is_typed = message.role == Role::User && turn.senders.is_empty() && is_from_a_person(text.lines().next()?);
    let is_anothers = is_a_form || is_typed || is_in_material(&text[..at]);
    if is_in_code || is_quoted || has_one_of(TALK, &around.replace(variable, "")) || is_anothers && !is_given {
        return None;
    }
    let is_a_slot = slot.is_some() && (message.role == Role::System || undelivered(turn).next().is_some());
    Some(Level::fault_if(!is_anothers && (is_given || is_a_slot)))
}

fn find(turn: At<'_>) -> Option<Found> {
    let messages = turn.unseen_messages().filter(|(_, message)| message.role == Role::System || message.is_a_users());
    messages.into_iter().find_map(|(index, message)| {
        let text = &*message.text;
        let variables = text.match_indices(['{', '$', '%']).filter_map(|(at, _)| Some((at, variable_at(text, at)?)));
        let mut unfilled = variables.take(32).filter_map(|(at, it)| Some((level(turn, message, at, it)?, at, it)));
        let (level, at, variable) = unfilled.find(|(.., variable)| !is_passed_on(turn, variable))?;
        let sender = undelivered(turn).next();
        let lacks = sender.map(|sender| format!(", and not the answer of {}", sender.name())).unwrap_or_default();
        let summary = format!("The prompt of {} still has {variable}{lacks}.", turn.agent);
        let place = turn.in_message(index, slot_at(text, at, variable.len()).map_or(variable, |slot| slot.text));
        let evidence = [place].into_iter().chain(sender.map(|sender| sender.said()));
        Some(Found::new(level, summary, evidence).about((&turn.conversation, variable)).caused_by(variable))
    })
}
