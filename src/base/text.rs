//! Text on its way to a person: made safe for a terminal, shortened, counted, spell-checked.

use std::borrow::Cow;

use sha2::{Digest, Sha256};

/// Whether a terminal would act on this character, or reorder a line for it, instead of drawing it.
pub fn is_hidden(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{2028}' | '\u{2029}')
}

/// Replaces each hidden character with a sign that names it, such as `␛`.
pub fn visible_line(text: &str) -> Cow<'_, str> {
    reveal(text, is_hidden)
}

/// For the text of an HTML or XML element, or an attribute in double quotes.
pub fn escape_markup(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// Like [`visible_line`], but line feeds and tabs keep their meaning.
pub fn visible(text: &str) -> Cow<'_, str> {
    reveal(text, |c| is_hidden(c) && c != '\n' && c != '\t')
}

fn reveal(text: &str, hidden: impl Fn(char) -> bool) -> Cow<'_, str> {
    if !text.chars().any(&hidden) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        match u32::from(c) {
            _ if !hidden(c) => shown.push(c),
            code @ 0..0x20 => shown.extend(char::from_u32(0x2400 + code)),
            0x7f => shown.push('␡'),
            code => shown.push_str(&format!("<U+{code:04X}>")),
        }
    }
    Cow::Owned(shown)
}

/// The start of `text` on one line, at most `limit` characters long.
pub fn excerpt(text: &str, limit: usize) -> String {
    let mut chars = text.split_whitespace().flat_map(|word| std::iter::once(' ').chain(word.chars())).skip(1);
    let mut short: String = chars.by_ref().take(limit).collect();
    if chars.next().is_some() {
        short.pop();
        short.push('…');
    }
    short
}

/// `1 call`, `2 calls`, `2 replies`.
pub fn count(n: usize, noun: &str) -> String {
    match (n, noun.strip_suffix('y')) {
        (1, _) => format!("1 {noun}"),
        (_, Some(stem)) => format!("{n} {stem}ies"),
        (_, None) => format!("{n} {noun}s"),
    }
}

pub fn join(parts: impl IntoIterator<Item = impl std::fmt::Display>, separator: &str) -> String {
    parts.into_iter().map(|part| part.to_string()).collect::<Vec<_>>().join(separator)
}

/// Whether `word` is one of these, which have spaces between them.
pub fn is_among(words: &str, word: &str) -> bool {
    // The search is many times quicker than the split, and nearly always settles it.
    words.contains(word) && words.split_ascii_whitespace().any(|listed| listed == word)
}

/// A Markdown block of code, which nothing in the text can close.
pub fn fenced(kind: &str, text: &str) -> String {
    let fence = "`".repeat(text.split(|sign| sign != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
    format!("{fence}{kind}\n{text}\n{fence}")
}

/// The words of a name such as `apiKey`, `API_KEY` or `api-key`, in lower case.
pub fn name_words(name: &str) -> Vec<String> {
    let (mut spaced, mut follows_lower_case) = (String::new(), false);
    for c in name.chars() {
        spaced.extend((follows_lower_case && c.is_uppercase()).then_some(' '));
        spaced.push(if c.is_alphanumeric() { c } else { ' ' });
        follows_lower_case = c.is_lowercase();
    }
    spaced.split_whitespace().map(str::to_lowercase).collect()
}

/// A `*` in the pattern stands for any text.
pub fn matches_pattern(pattern: &str, name: &str) -> bool {
    let Some(((start, _), (_, end))) = pattern.split_once('*').zip(pattern.rsplit_once('*')) else {
        return pattern == name;
    };
    let mut middle = pattern[start.len()..pattern.len() - end.len()].split('*');
    let rest = name.strip_prefix(start).and_then(|rest| rest.strip_suffix(end));
    rest.and_then(|rest| middle.try_fold(rest, |rest, piece| Some(rest.split_once(piece)?.1))).is_some()
}

pub fn duration(ms: u64) -> String {
    match ms {
        0..1000 => format!("{ms} ms"),
        1000..100_000 => format!("{}.{} s", ms / 1000, ms % 1000 / 100),
        _ => format!("{} s", ms / 1000),
    }
}

/// Names a character on a faulty line that looks like syntax and is not, as word processors and web pages leave.
pub fn lookalike(text: &str, offset: usize) -> Option<String> {
    let line = text.split('\n').nth(line_of(text, offset) - 1)?;
    if line.contains(['“', '”', '‘', '’']) {
        return Some("Use straight quotes, not curly ones.".into());
    }
    let blank = line
        .chars()
        .find(|&c| !c.is_ascii() && c.is_whitespace() || matches!(c, '\u{200b}'..='\u{200d}' | '\u{feff}'))?;
    Some(format!("The line holds the invisible character U+{:04X}. Type it again.", u32::from(blank)))
}

/// The 1-based line that holds this byte.
pub fn line_of(text: &str, offset: usize) -> usize {
    text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1
}

/// The valid name most like `wrong`, with the number of edits between them.
pub fn nearest<'a>(wrong: &str, valid: &[&'a str]) -> Option<(&'a str, usize)> {
    let wrong = excerpt(wrong, 64).to_lowercase();
    let distance = |name: &str| strsim::osa_distance(&wrong, &excerpt(name, 64).to_lowercase());
    valid.iter().map(|&name| (name, distance(name))).min_by_key(|&(_, edits)| edits)
}

/// What to tell someone who wrote `wrong` where one of `valid` belongs.
pub fn suggest<'a>(wrong: &str, valid: impl IntoIterator<Item = &'a str>) -> String {
    let valid: Vec<&str> = valid.into_iter().collect();
    match nearest(wrong, &valid) {
        None => "None is defined.".into(),
        Some((name, edits)) if edits * 2 <= name.len().max(wrong.len()) => format!("Did you mean `{name}`?"),
        Some((name, _)) if valid.len() > 12 => format!("The nearest is `{name}`."),
        Some(_) => format!("Choose from: {}.", valid.join(", ")),
    }
}

/// A SHA-256, in hex.
pub fn digest(text: &str) -> String {
    hex(&Sha256::digest(text))
}

pub fn hex(bytes: &[u8]) -> String {
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits.filter_map(|digit| char::from_digit(digit.into(), 16)).collect()
}

/// Its first 64 bits. Stored in files, so it must never change.
pub fn fingerprint(text: &str) -> String {
    fingerprint_of(Sha256::new_with_prefix(text))
}

/// For a text that has come in pieces.
pub fn fingerprint_of(hasher: Sha256) -> String {
    hex(&hasher.finalize()[..8])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hidden_characters_are_named() {
        assert_eq!(visible("a\x1b[2J\r\n\tb\u{9b}\u{202e}\x7f"), "a␛[2J␍\n\tb<U+009B><U+202E>␡");
        assert_eq!(visible_line("a\n\tb"), "a␊␉b");
    }

    #[test]
    fn excerpts_fit_their_limit() {
        assert_eq!(excerpt("one\n  two", 7), "one two");
        assert_eq!(excerpt("één twee drie", 7), "één tw…");
    }

    #[test]
    fn a_near_name_is_offered_and_a_far_one_lists_the_choices() {
        assert_eq!(suggest("writter", ["researcher", "writer"]), "Did you mean `writer`?");
        assert_eq!(suggest("zzz", ["researcher", "writer"]), "Choose from: researcher, writer.");
    }

    #[test]
    fn fingerprints_are_sha256() {
        assert_eq!(fingerprint("abc"), "ba7816bf8f01cfea");
    }
}
