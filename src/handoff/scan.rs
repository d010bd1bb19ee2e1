//! Finds the stretches of a reply that could be its payload, in one pass and without parsing them.

use std::ops::Range;

use super::lenient::{self, Extent, Reading};

/// How models open and close their reasoning. Letters match in either case.
const REASONING: [(&str, &str); 13] = [
    ("<analysis>", "</analysis>"),
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("<thoughts>", "</thoughts>"),
    ("<reasoning>", "</reasoning>"),
    ("<reflection>", "</reflection>"),
    ("<scratchpad>", "</scratchpad>"),
    ("<seed:think>", "</seed:think>"),
    ("[think]", "[/think]"),
    ("◁think▷", "◁/think▷"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("<|channel|>analysis", "<|channel|>final"),
];
const TAG_STARTS: [char; 3] = ['<', '[', '◁'];
const MOST_CANDIDATES: usize = 256;
const CUT_OFF: &str = "the JSON is never closed: the output was cut off, or a quote or bracket is unpaired";

pub struct Candidate {
    pub span: Range<usize>,
    pub reading: Reading,
}

#[derive(Default)]
pub struct Scan {
    pub candidates: Vec<Candidate>,
    /// The stretches that are the model's reasoning and not its answer.
    pub reasoning: Vec<Range<usize>>,
}

pub fn scan(raw: &str, lists: bool) -> Result<Scan, String> {
    let unpaired = unpaired_braces(raw);
    let mut found = Scan::default();
    let mut at = 0;
    while let Some(offset) = raw[at..].find(|c| c == '{' || c == '"' || TAG_STARTS.contains(&c)) {
        at += offset;
        let rest = &raw[at..];
        if let Some(length) = reasoning_block(rest)? {
            found.reasoning.push(at..at + length);
            at += length;
        } else if let Some(length) = closing_tag(rest) {
            // The chat template opened the reasoning, so everything up to here was a draft.
            at += length;
            found = Scan { candidates: Vec::new(), reasoning: std::iter::once(0..at).collect() };
        } else if opens_json(&raw[..at], rest, lists) {
            match lenient::read(rest, |text| closing_tag(text).is_some()) {
                Extent::CutOff => return Err(CUT_OFF.into()),
                Extent::Interrupted(length) => at += length,
                Extent::Closed(length, reading) => {
                    found.candidates.push(Candidate { span: at..at + length, reading });
                    at += length;
                }
            }
            if found.candidates.len() > MOST_CANDIDATES {
                return Err(format!("the output holds more than {MOST_CANDIDATES} JSON values; one is expected"));
            }
        } else if rest.starts_with('{') && unpaired.binary_search(&at).is_err() {
            // Code or a placeholder. An object inside it is not the answer.
            at += braced_length(rest);
        } else {
            at = raw.ceil_char_boundary(at + 1);
        }
    }
    Ok(found)
}

/// The length of the reasoning block at the start of `text`, if one opens there.
pub fn reasoning_block(text: &str) -> Result<Option<usize>, String> {
    if !text.starts_with(TAG_STARTS) {
        return Ok(None);
    }
    let Some((open, close)) = REASONING.into_iter().find(|(open, _)| starts_with(text, open)) else { return Ok(None) };
    match text.match_indices(TAG_STARTS).find(|(at, _)| starts_with(&text[*at..], close)) {
        Some((at, _)) => Ok(Some(at + close.len())),
        None => Err(format!("the output ends inside {open}, before any answer")),
    }
}

fn closing_tag(text: &str) -> Option<usize> {
    text.strip_prefix(TAG_STARTS)?;
    REASONING.into_iter().find(|(_, close)| starts_with(text, close)).map(|(_, close)| close.len())
}

fn starts_with(text: &str, tag: &str) -> bool {
    text.get(..tag.len()).is_some_and(|start| start.eq_ignore_ascii_case(tag))
}

fn opens_json(before: &str, text: &str, lists: bool) -> bool {
    let Some((opener, rest)) = text.split_at_checked(1) else { return false };
    let inside = rest.trim_start();
    match opener {
        "\"" => rest.strip_prefix('{').is_some_and(|inner| inner.trim_start_matches(' ').starts_with('\\')),
        "[" => {
            lists
                || inside
                    .chars()
                    .take(16)
                    .find(|&c| c != '[' && !c.is_whitespace())
                    .is_some_and(|c| c == '{' || c == '"')
        }
        // Braces that a sentence speaks of: `"{"`, or `{}` between words.
        "{" if ['"', '\''].iter().any(|&quote| before.ends_with(quote) && rest.starts_with(&format!("{quote} "))) => {
            false
        }
        "{" if rest.starts_with('}') && is_within_sentence(before) => false,
        "{" => {
            let after_word =
                inside.trim_start_matches(|c: char| c.is_alphanumeric() || "_$-".contains(c)).trim_start_matches(' ');
            after_word.is_empty()
                || after_word.starts_with(':')
                || inside.starts_with(['"', '\'', '“', '}', '/', '#', '\\'])
        }
        _ => false,
    }
}

fn is_within_sentence(before: &str) -> bool {
    let before = before.strip_suffix('`').unwrap_or(before);
    let last_word = before.strip_suffix(' ').map(|words| words.trim_end_matches(char::is_alphabetic));
    last_word.is_some_and(|rest| rest.len() + 1 < before.len() && !rest.ends_with(['`', '~']))
}

/// The positions of the `{` that no `}` closes, in order.
fn unpaired_braces(raw: &str) -> Vec<usize> {
    let mut open = Vec::new();
    for (at, byte) in raw.bytes().enumerate() {
        match byte {
            b'{' => open.push(at),
            b'}' => drop(open.pop()),
            _ => {}
        }
    }
    open
}

fn braced_length(text: &str) -> usize {
    let mut depth = 0_usize;
    let closed = text.bytes().position(|byte| {
        depth = (depth + usize::from(byte == b'{')).saturating_sub(usize::from(byte == b'}'));
        depth == 0
    });
    closed.map_or(text.len(), |at| at + 1)
}
