//! A prompt has a template's variable where its value should be.

use crate::base::words::has_one_of;
use crate::capture::is_from_a_person;
use crate::findings::finding::Level;
use crate::findings::history::undelivered;
use crate::findings::kind::{Found, Kind};
use crate::findings::slots::{GIVEN, is_code, is_passed_on, line_at, slot_at};
use crate::findings::turn::At;
use crate::session::Role;

pub const KIND: Kind = Kind::in_request(
    "placeholder",
    "Give the template that variable, and check that its braces are the kind that your template engine fills in.",
    find,
);

/// A text with one of these speaks of templates, or shows a form to follow.
const TALK: &str = "placeholder placeholders template templates jinja mustache handlebars liquid variable variables \
    syntax literally verbatim merge";
const FORMS: &str = "format form pattern example like replace replacing path url endpoint route";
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
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.[]".contains(c));
    let variable = &rest[..open.len() + inside.len() + close.len()];
    let stands_apart = text[..at].chars().next_back().is_none_or(|c| c.is_whitespace() || "(:>\"'“".contains(c))
        && text[at + variable.len()..].chars().next().is_none_or(|c| c.is_whitespace() || ".,;:!?)<\"'”".contains(c));
    (is_a_name && stands_apart).then_some(variable)
}

fn level(text: &str, at: usize, variable: &str, role: Role) -> Option<Level> {
    let ((line, column), slot) = (line_at(text, at), slot_at(text, at, variable.len()));
    let before = &text[text.ceil_char_boundary(at.saturating_sub(300))..at];
    let around = &text[text.ceil_char_boundary(at.saturating_sub(2000))..text.floor_char_boundary(at + 2000)];
    let is_single = !variable.starts_with("{{") && !variable.starts_with('$');
    let is_in_code = is_code(text, at) || line.contains(['=', ';']) || line.contains("(f\"") || line.contains("\":");
    let is_quoted = line[..column].matches(['"', '“', '”']).count() % 2 == 1 && slot.is_none();
    let is_given = slot.as_ref().is_some_and(|slot| has_one_of(GIVEN, slot.label));
    let is_a_form = !is_given && has_one_of(FORMS, if is_single { before } else { &line[..column] });
    let is_a_question = role == Role::User && slot.is_none() && is_from_a_person(text);
    let is_spoken_of = has_one_of(TALK, &around.replace(variable, "")) || is_a_form || is_a_question || is_quoted;
    (!is_in_code && !is_spoken_of).then(|| Level::fault_if(is_given || slot.is_some() && !is_single))
}

fn find(turn: At<'_>) -> Option<Found> {
    let messages = turn.unseen_messages().filter(|(_, message)| message.role == Role::System || message.is_a_users());
    messages.into_iter().find_map(|(index, message)| {
        let text = &*message.text;
        let variables = text.match_indices(['{', '$', '%']).filter_map(|(at, _)| Some((at, variable_at(text, at)?)));
        let mut unfilled = variables.take(32).filter_map(|(at, it)| Some((level(text, at, it, message.role)?, at, it)));
        let (level, at, variable) = unfilled.find(|(.., variable)| !is_passed_on(turn, variable))?;
        let sender = undelivered(turn);
        let lacks = sender.map(|sender| format!(", and not the answer of {}", sender.name())).unwrap_or_default();
        let summary = format!("The prompt of {} still has {variable}{lacks}.", turn.agent);
        let place = turn.in_message(index, slot_at(text, at, variable.len()).map_or(variable, |slot| slot.text));
        let evidence = [place].into_iter().chain(sender.map(|sender| sender.said()));
        Some(Found::new(level, summary, evidence).about((&turn.conversation, variable)).caused_by(variable))
    })
}
