//! Finds the stretches of a reply that could be its payload, in one pass and without parsing them.

use std::ops::Range;

use super::lenient::{self, Extent, Reading};

const REASONING_TAGS: [&str; 6] = ["think", "thinking", "thought", "reasoning", "reflection", "scratchpad"];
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
    while let Some(offset) = raw[at..].find(['<', '{', '[', '"']) {
        at += offset;
        let rest = &raw[at..];
        if let Some(length) = reasoning_block(rest)? {
            found.reasoning.push(at..at + length);
            at += length;
        } else if let Some((_, length)) = tag(rest, "</") {
            // The chat template opened the reasoning, so everything up to here was a draft.
            at += length;
            found = Scan { candidates: Vec::new(), reasoning: std::iter::once(0..at).collect() };
        } else if opens_json(&raw[..at], rest, lists) {
            match lenient::read(rest, |text| tag(text, "</").is_some()) {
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
            at += 1;
        }
    }
    Ok(found)
}

/// The length of the reasoning block at the start of `text`, if one opens there.
pub fn reasoning_block(text: &str) -> Result<Option<usize>, String> {
    let Some((name, _)) = tag(text, "<") else { return Ok(None) };
    let mut closings = text.match_indices("</").filter_map(|(at, _)| Some((at, tag(&text[at..], "</")?)));
    match closings.find(|(_, (closed, _))| *closed == name) {
        Some((at, (_, length))) => Ok(Some(at + length)),
        None => Err(format!("the output ends inside <{name}>, before any answer")),
    }
}

fn tag(text: &str, opener: &str) -> Option<(&'static str, usize)> {
    let rest = text.strip_prefix(opener)?.as_bytes();
    let named = |name: &&str| {
        rest.get(..name.len()).is_some_and(|word| word.eq_ignore_ascii_case(name.as_bytes()))
            && rest.get(name.len()) == Some(&b'>')
    };
    REASONING_TAGS.into_iter().find(named).map(|name| (name, opener.len() + name.len() + 1))
}

fn opens_json(before: &str, text: &str, lists: bool) -> bool {
    let (opener, rest) = text.split_at(1);
    let inside = rest.trim_start();
    match opener {
        "\"" => rest.strip_prefix('{').is_some_and(|inner| inner.trim_start_matches(' ').starts_with('\\')),
        "[" => lists || inside.starts_with(['{', '[', '"']) && !inside.starts_with("[["),
        // A brace quoted in a sentence.
        "{" if ['"', '\''].iter().any(|&quote| before.ends_with(quote) && rest.starts_with(&format!("{quote} "))) => {
            false
        }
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
