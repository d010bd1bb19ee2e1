//! `tokens(…)`: an estimate of a value's size, in OpenAI's o200k encoding.

use minijinja::{Error, ErrorKind, State, Value};

use super::values;

/// The tables take a moment and 70 MB to load, so only a pipeline that counts tokens pays for them.
pub fn count_tokens(text: &str) -> usize {
    bpe_openai::o200k_base().count(text)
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
