//! The ways in which one text stands inside another. Files depend on these, so none may change what it gives.

use std::borrow::Cow;

use super::json;

/// Deeper levels are indented no further, which bounds how much a text can grow.
const DEEPEST_INDENT: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spelling {
    AsItIs,
    /// Only so many bytes of it.
    First(usize),
    /// Only its bytes from one place up to another.
    Between(usize, usize),
    /// As between the quotes of a JSON string.
    Escaped,
    /// JSON with no space outside its strings.
    Compact,
    /// JSON with each value on a line of its own, and two spaces for a level.
    Indented,
}

impl Spelling {
    /// For a text of at most `bytes`.
    pub fn most_bytes(self, bytes: usize) -> usize {
        match self {
            Self::AsItIs | Self::Compact => bytes,
            Self::First(first) => first.min(bytes),
            Self::Between(start, end) => end.saturating_sub(start).min(bytes),
            Self::Escaped => bytes.saturating_mul(6),
            Self::Indented => bytes.saturating_mul(2 * DEEPEST_INDENT + 2),
        }
    }

    pub fn of(self, text: &str) -> Cow<'_, str> {
        match self {
            Self::AsItIs => text.into(),
            Self::First(bytes) => text[..text.floor_char_boundary(bytes)].into(),
            Self::Between(start, end) => text.get(start..end).unwrap_or_default().into(),
            Self::Escaped => json::escaped(text).into(),
            Self::Compact | Self::Indented => spaced(text, self == Self::Indented).into(),
        }
    }
}

/// The length of the JSON string that `text` opens with, quotes included. One that is not closed takes the rest.
pub fn string_length(text: &str) -> usize {
    let mut at = 1;
    while let Some(quote) = text.get(at..).and_then(|rest| rest.find('"')) {
        let backslashes = text[..at + quote].bytes().rev().take_while(|byte| *byte == b'\\').count();
        at += quote + 1;
        if backslashes % 2 == 0 {
            return at;
        }
    }
    text.len()
}

/// Goes by the signs alone, so it gives something for any text.
fn spaced(mut rest: &str, is_indented: bool) -> String {
    let (mut out, mut depth, mut last) = (String::with_capacity(rest.len()), 0_usize, ' ');
    while let Some(sign) = rest.chars().next() {
        let token;
        (token, rest) = rest.split_at(if sign == '"' { string_length(rest) } else { sign.len_utf8() });
        if sign.is_ascii_whitespace() {
            continue;
        }
        let (has_opened, closes) = (matches!(last, '{' | '['), matches!(sign, '}' | ']'));
        depth = (depth + usize::from(has_opened)).saturating_sub(usize::from(closes));
        if is_indented && (has_opened != closes || last == ',') {
            out.push('\n');
            out.extend(std::iter::repeat_n("  ", depth.min(DEEPEST_INDENT)));
        } else if is_indented && last == ':' {
            out.push(' ');
        }
        out.push_str(token);
        last = sign;
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_is_spaced_as_payloads_and_prompts_have_it() {
        let written = " {\"a\" : [ ], \"b\\\\\": [1.50, {}, {\"c\": \"x, \\\"y\\\": {\"}],\n\"é\": null}\n";
        let value = json::parse(written).unwrap();
        assert_eq!(Spelling::Compact.of(written), value.to_string());
        assert_eq!(Spelling::Indented.of(written), json::pretty(&value));
    }
}
