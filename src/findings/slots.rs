//! The places in a prompt at which an app puts a value, and the parts that only quote code.

use super::turn::At;
use crate::base::words::{has_one_of, plain_words};

/// A label with one of these stands before what an agent is given to work on.
pub const GIVEN: &str = "notes context research findings results input draft document documents data facts text \
    article content outline plan report analysis review reviews information material sources transcript question query \
    task topic request";
/// And one with one of these may stand there too, or else asks for the agent's own words.
pub const SAID: &str = "summary answer output response result reply";

/// A value as a prompt has it.
pub struct Slot<'a> {
    /// The words before it, which may be on the line above.
    pub label: &'a str,
    pub value: &'a str,
    pub is_on_its_own_line: bool,
    /// From its label to its end.
    pub text: &'a str,
}

/// Whether the text at `at` is between backticks, or in a fenced block.
pub fn is_code(text: &str, at: usize) -> bool {
    let line = text[..at].rsplit('\n').next().unwrap_or_default();
    text[..at].matches("```").count() % 2 == 1 || line.replace("```", "").matches('`').count() % 2 == 1
}

/// The line that has the text at `at`, and where that is in it.
pub fn line_at(text: &str, at: usize) -> (&str, usize) {
    let start = text[..at].rfind('\n').map_or(0, |end| end + 1);
    (text[start..].lines().next().unwrap_or_default(), at - start)
}

/// `Some` where the bytes at `at` are all of a line, of an item of a list, or of what follows a label.
pub fn slot_at(text: &str, at: usize, length: usize) -> Option<Slot<'_>> {
    let (line, column) = line_at(text, at);
    let (before, after) = (line.get(..column)?, line.get(column + length..)?);
    let is_in_tags = before.ends_with('>') && after.starts_with("</");
    let lead = before.trim_end_matches([' ', '\t', '"', '\'', '*']);
    let is_alone = !lead.contains(char::is_alphabetic);
    let ends_there = !after.contains(char::is_alphanumeric) || after.starts_with([',', '.']) && lead.ends_with(':');
    if !(is_in_tags || ends_there && (is_alone || lead.ends_with(':'))) || is_code(text, at) {
        return None;
    }
    let above = text[..at - column].trim_end();
    let start = if is_alone { above.rfind('\n').map_or(0, |end| end + 1) } else { at - column };
    let start = text.ceil_char_boundary(start.max(at.saturating_sub(120)));
    let label = text[start..at].rsplit(". ").next().unwrap_or_default().trim();
    Some(Slot {
        label,
        value: &text[at..at + length],
        is_on_its_own_line: is_alone,
        text: text[start..at + length].trim(),
    })
}

/// A label or a pair of tags that promises something to work on, with nothing after it.
pub fn empty_slot(text: &str) -> Option<&str> {
    let promises = |label: &str| has_one_of(GIVEN, label) || has_one_of(SAID, label) && plain_words(label).count() > 2;
    let mut lines = text.split('\n').map(str::trim).peekable();
    std::iter::from_fn(|| {
        let line = lines.next()?;
        let blank = std::iter::from_fn(|| lines.next_if(|next| next.is_empty())).count();
        let next = lines.peek().copied();
        let is_a_label = |line: &str| line.ends_with(':') && line.len() < 120;
        let is_empty = is_a_label(line) && next.is_none_or(|next| blank > 1 || blank > 0 && is_a_label(next))
            || line.starts_with('<')
                && (line.contains("></") || next.is_some_and(|next| next == line.replacen('<', "</", 1)))
            || line.len() < 120 && line.trim_end_matches([',', '}']).ends_with(": \"\"");
        Some((is_empty && promises(line)).then_some(line))
    })
    .flatten()
    .next()
}

/// Whether an earlier reply, prompt or input has the text, so that it is only being passed on.
pub fn is_passed_on(turn: At<'_>, text: &str) -> bool {
    let has_it = |other: At<'_>| {
        let asked = other.new_messages().flat_map(|(_, message)| message.texts());
        asked.chain(other.reply().into_iter().flat_map(|reply| reply.texts())).any(|own| own.contains(text))
    };
    let root = Some(turn.turn(turn.root)).filter(|root| root.index != turn.index);
    let in_history =
        turn.messages.iter().rev().take(64).filter(|it| it.first_turn < turn.index || !it.reply_keys.is_empty());
    turn.earlier(16).chain(root).any(has_it)
        || in_history.chain(&turn.turns.inputs).any(|message| message.text.contains(text))
}
