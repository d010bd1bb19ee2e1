//! Syntax highlighting with syntect, a line at a time, so that its cost follows the screen and not the text.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;
use std::sync::LazyLock;

use syntect::easy::ScopeRangeIterator;
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxSet};

use crate::tui::theme::Tone;

/// A longer line stays plain. One of dense JSON would take a third of a frame.
const LONGEST_LINE: usize = 2048;
const REMEMBERED_LINES: usize = 2048;
/// The first scope on a token's stack that starts with one of these decides its tone.
const TONES: [(&str, Tone); 17] = [
    ("meta.mapping.key", Tone::Key),
    ("meta.structure.dictionary.key", Tone::Key),
    ("string.quoted", Tone::String),
    ("constant.numeric", Tone::Number),
    ("constant.language", Tone::Constant),
    ("markup.heading", Tone::Accent),
    ("markup.bold", Tone::Constant),
    ("markup.raw.inline", Tone::String),
    ("markup.underline.link", Tone::Key),
    ("markup.inserted", Tone::Pass),
    ("markup.deleted", Tone::Fail),
    ("entity.name", Tone::Key),
    ("keyword.control", Tone::Constant),
    ("keyword.other", Tone::Constant),
    ("storage", Tone::Constant),
    ("comment", Tone::Muted),
    ("punctuation.separator", Tone::Muted),
];

static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(SyntaxSet::load_defaults_nonewlines);

static SCOPES: LazyLock<Vec<(Scope, Tone)>> =
    LazyLock::new(|| TONES.iter().filter_map(|(name, tone)| Some((Scope::new(name).ok()?, *tone))).collect());

type Tones = Rc<[(Range<usize>, Tone)]>;

thread_local! {
    static REMEMBERED: RefCell<HashMap<(Language, String), Tones>> = RefCell::default();
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Language {
    Json,
    Markdown,
    /// The line of backticks around code.
    Fence,
    /// By the name of its syntax.
    Code(&'static str),
}

impl Language {
    /// `label` is what follows the opening of a fence, such as `python` or `sh`.
    pub fn of_code(label: &str) -> Self {
        let label = match label {
            "json" => return Self::Json,
            "shell" | "console" => "sh",
            "ts" | "typescript" | "tsx" | "jsx" => "js",
            other => other,
        };
        Self::Code(SYNTAXES.find_syntax_by_token(label).map_or("", |syntax| &syntax.name))
    }
}

/// The tones of one line, by byte range.
pub fn highlight(line: &str, language: Language) -> Tones {
    if line.len() > LONGEST_LINE {
        return Tones::default();
    }
    REMEMBERED.with_borrow_mut(|remembered| {
        if remembered.len() > REMEMBERED_LINES {
            remembered.clear();
        }
        remembered
            .entry((language, line.to_owned()))
            .or_insert_with(|| parse(line, language).unwrap_or_default().into())
            .clone()
    })
}

fn parse(line: &str, language: Language) -> Option<Vec<(Range<usize>, Tone)>> {
    // A line of JSON is read inside the bracket that it would stand in, in place of the lines before it.
    let (name, opener) = match language {
        Language::Json if line.trim_start().starts_with('"') && line.contains("\":") => ("JSON", "{"),
        Language::Json => ("JSON", "["),
        Language::Markdown => ("Markdown", ""),
        Language::Fence => return Some(vec![(0..line.len(), Tone::Muted)]),
        Language::Code(name) => (name, ""),
    };
    let text = [opener, line].concat();
    let operations = ParseState::new(SYNTAXES.find_syntax_by_name(name)?).parse_line(&text, &SYNTAXES).ok()?;
    let (mut stack, mut tones) = (ScopeStack::new(), Vec::new());
    for (range, operation) in ScopeRangeIterator::new(&operations, &text) {
        stack.apply(operation).ok()?;
        let tone =
            stack.as_slice().iter().find_map(|scope| SCOPES.iter().find(|(prefix, _)| prefix.is_prefix_of(*scope)));
        let tone = tone.map(|(_, tone)| *tone);
        let range = range.start.saturating_sub(opener.len())..range.end.saturating_sub(opener.len());
        tones.extend(tone.filter(|_| !range.is_empty()).map(|tone| (range, tone)));
    }
    Some(tones)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_from_the_middle_of_an_object_tells_key_from_value() {
        let line = r#"  "size": ["big", 12, null],"#;
        let tone_of = |word: &str| {
            let at = line.find(word).unwrap();
            highlight(line, Language::Json).iter().find(|(range, _)| range.contains(&at)).map(|(_, tone)| *tone)
        };
        let expected = [Tone::Key, Tone::String, Tone::Number, Tone::Constant].map(Some);
        assert_eq!(["size", "big", "12", "null"].map(tone_of), expected);
    }
}
