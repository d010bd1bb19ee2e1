//! `tokens(…)`: an estimate of a value's size, in OpenAI's o200k encoding.

use std::sync::LazyLock;

use minijinja::{Error, ErrorKind, State, Value};
use tiktoken::CoreBpe;

use super::values;

/// The vocabulary takes a moment to unpack, so only a pipeline that counts tokens pays for it.
static ENCODING: LazyLock<CoreBpe> = LazyLock::new(tiktoken::encoding::o200k_base);

pub fn count_tokens(text: &str) -> usize {
    ENCODING.count(text)
}

pub(super) fn tokens(state: &State, value: &Value) -> Result<usize, Error> {
    if value.is_undefined() {
        return Err(ErrorKind::UndefinedError.into());
    }
    let text = values::display(state, value)?;
    state.consume_fuel(text.len() as u64 / 4)?;
    Ok(count_tokens(&text))
}

/// Each `tokens(…)` in an expression whose argument is a plain path.
pub fn token_counts_in(expression: &str) -> impl Iterator<Item = String> {
    let arguments = expression.split("tokens(").skip(1).filter_map(|rest| rest.split_once(')'));
    arguments.filter(|(argument, _)| !argument.contains('(')).map(|(argument, _)| format!("tokens({argument})"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Users' fixtures hold verdicts and cuts that depend on these.
    #[test]
    fn counts_stay_as_they_are() {
        for (text, count) in [
            ("Why does ice float? It's less dense.\n\n", 9),
            ("潮の満ち引きは月が起こす。", 13),
            ("{\"id\": 12345678, \"ok\": true}", 13),
            ("a  \r\n\t b   ", 5),
            ("<|endoftext|>", 7),
            ("e\u{301} 👩\u{200d}👩\u{200d}👧 I'LL ǅ", 15),
            (&" ".repeat(100_000), 782),
        ] {
            assert_eq!(count_tokens(text), count, "{text:.40}");
        }
    }
}
