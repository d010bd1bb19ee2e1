//! Finds a backslash that JSON has swallowed. An unescaped `\frac` or `C:\new` is valid JSON, and holds a control
//! character where the model meant a backslash and a letter.

use serde_json::Value;

use super::Outcome;
use crate::base::json;
use crate::base::text::is_among;

/// The commands of LaTeX that begin like an escape of JSON, and whose rest is no word that a line could begin with.
const LATEX: &str = "frac forall beta begin binom boxed boldsymbol bigcup bigcap bmod times theta text textbf textit tilde \
    triangle nabla neq notin right rightarrow rangle rho";
const BEFORE_A_PATH: &str = "in at to from under into of is open cd file folder path directory";

pub struct LostBackslash {
    pub pointer: String,
    /// A failure where it is plainly a command or a path, and else a warning.
    pub result: Outcome,
    pub why: String,
}

/// The first that fails, or else the first that is doubtful.
pub fn swallowed_backslash(payload: &Value) -> Option<LostBackslash> {
    let in_leaf = |(pointer, leaf): (String, &Value)| {
        let (result, what) = in_text(leaf.as_str()?)?;
        let why = format!(
            "{} has {what}; as JSON that is a control character, so write the backslash twice",
            json::dotted(&pointer)
        );
        Some(LostBackslash { pointer, result, why })
    };
    json::leaves(payload).into_iter().filter_map(in_leaf).min_by_key(|found| found.result != Outcome::Fail)
}

fn in_text(text: &str) -> Option<(Outcome, String)> {
    let mut doubtful = None;
    for (at, _) in text.bytes().enumerate().filter(|(_, byte)| matches!(byte, 8 | 12 | b'\n' | b'\r' | b'\t')) {
        let (before, control, after) = (&text[..at], &text[at..=at], &text[at + 1..]);
        let letters = &after[..after.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(after.len())];
        if letters.is_empty() {
            continue;
        }
        let meant = json::escaped(control) + letters;
        let is_a_path = ends_in_a_drive(before) && letters.starts_with(char::is_lowercase);
        if is_a_path || is_among(LATEX, &meant[1..]) {
            return Some((Outcome::Fail, format!("`{meant}`")));
        } else if ["\u{8}", "\u{c}", "\r"].contains(&control) {
            doubtful = Some((Outcome::Warn, format!("`{}` before a letter", json::escaped(control))));
        }
    }
    doubtful
}

/// At the start of a line, or after most words, "C:" is the label of what follows, as in "Option C:".
fn ends_in_a_drive(text: &str) -> bool {
    let Some(ahead) = text.strip_suffix("C:").or(text.strip_suffix("D:")) else { return false };
    match ahead.strip_suffix(' ').and_then(|words| words.rsplit(' ').next()) {
        Some(word) => word.ends_with([':', '=']) || is_among(BEFORE_A_PATH, &word.to_lowercase()),
        None => ahead.is_empty() || ahead.ends_with(['"', '\'', '`', '(', '=']),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_or_a_path_fails_and_real_line_breaks_and_tabs_pass() {
        for (written, result) in [
            (r"\frac{1}{2}", Some(Outcome::Fail)),
            (r"2 \times 3", Some(Outcome::Fail)),
            (r"a \neq b", Some(Outcome::Fail)),
            (r"C:\new", Some(Outcome::Fail)),
            (r"It is in D:\temp\files", Some(Outcome::Fail)),
            (r"see src\test\run.py", Some(Outcome::Warn)),
            (r"Page 1\fPage 2", Some(Outcome::Warn)),
            (r"2 \\times 3 in C:\\new", None),
            (r"one\ntwo\tthree\r\nnot four", None),
            (r"B:\nred\nC:\nblue", None),
            (r"Option C:\nwait for it", None),
        ] {
            let payload = json::parse(&format!(r#"{{"a": ["{written}"]}}"#)).unwrap();
            assert_eq!(swallowed_backslash(&payload).map(|found| found.result), result, "{written}");
        }
    }
}
