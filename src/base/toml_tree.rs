//! Reads a TOML file value by value, collecting every mistake with its line instead of stopping at the first.

use std::cell::RefCell;

use serde_json::Value;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::{Error, Result, text};

/// One mistake in a file, shown the way a compiler would.
#[derive(Clone, Debug)]
pub struct Mistake {
    file: String,
    line: usize,
    source: String,
    error: Error,
}

impl Mistake {
    pub fn new(file: &str, text: &str, offset: usize, error: Error) -> Self {
        let line = text::line_of(text, offset);
        let source = text::excerpt(text.lines().nth(line - 1).unwrap_or_default(), 120);
        Self { file: file.to_owned(), line, source, error }
    }

    fn describe(&self, quotes: bool) -> String {
        let Self { file, line, source, error } = self;
        let quote = if quotes && !source.is_empty() { format!("\n{line:>5} | {source}") } else { String::new() };
        format!("{file}:{line}: {error}{quote}")
    }
}

/// Where `word` stands as a whole.
fn places<'a>(text: &'a str, word: &'a str) -> impl Iterator<Item = usize> {
    let in_name = |c: char| c.is_alphanumeric() || c == '_';
    let whole = move |at: &usize| !text[..*at].ends_with(in_name) && !text[at + word.len()..].starts_with(in_name);
    text.match_indices(word).map(|(at, _)| at).filter(whole)
}

/// Where `word` first stands between braces.
pub fn place_in_code(text: &str, word: &str) -> Option<usize> {
    places(text, word).find(|at| text[..*at].rfind('{') > text[..*at].rfind('}'))
}

pub struct Tree<'a> {
    file: &'a str,
    text: &'a str,
    quotes: bool,
    root: Spanned<DeValue<'a>>,
    mistakes: RefCell<Vec<Mistake>>,
}

impl<'a> Tree<'a> {
    /// Finding a mistake's line reads the file again, so a file of nothing but mistakes is cut short.
    const MOST_MISTAKES: usize = 50;

    pub fn parse(file: &'a str, text: &'a str) -> Result<Self> {
        Self::read(file, text, true)
    }

    /// For a file that may hold a key: its mistakes are shown without their lines' text.
    pub fn parse_private(file: &'a str, text: &'a str) -> Result<Self> {
        Self::read(file, text, false)
    }

    fn read(file: &'a str, text: &'a str, quotes: bool) -> Result<Self> {
        let table = DeTable::parse(text).map_err(|error| {
            let offset = error.span().map_or(0, |span| span.start);
            let mut cause = Error::new(format!("this is not valid TOML: {}", error.message()));
            cause.hint = text::lookalike(text, offset);
            Error::new(Mistake::new(file, text, offset, cause).describe(quotes))
        })?;
        let root = Spanned::new(0..0, DeValue::Table(table.into_inner()));
        Ok(Self { file, text, quotes, root, mistakes: RefCell::default() })
    }

    pub fn root(&self) -> Node<'_> {
        Node { tree: self, key: "", key_at: 0, value: &self.root }
    }

    /// Ends the reading with every mistake that was noted, in file order.
    pub fn finish(&self) -> Result<()> {
        let mut mistakes = self.mistakes.take();
        if mistakes.is_empty() {
            return Ok(());
        }
        mistakes.sort_by_key(|mistake| (mistake.file.clone(), mistake.line));
        let mut lines: Vec<String> = mistakes.iter().map(|mistake| mistake.describe(self.quotes)).collect();
        lines.dedup();
        Err(Error::new(lines.join("\n")))
    }
}

/// A value in the file, with the key that led to it.
#[derive(Clone, Copy)]
pub struct Node<'t> {
    tree: &'t Tree<'t>,
    pub key: &'t str,
    key_at: usize,
    value: &'t Spanned<DeValue<'t>>,
}

impl<'t> Node<'t> {
    pub fn note(&self, mistake: impl FnOnce() -> Mistake) {
        let mut mistakes = self.tree.mistakes.borrow_mut();
        if mistakes.len() < Tree::MOST_MISTAKES {
            mistakes.push(mistake());
        }
    }

    fn report_at(&self, offset: usize, error: Error) {
        self.note(|| Mistake::new(self.tree.file, self.tree.text, offset, error));
    }

    pub fn report(&self, error: Error) {
        self.report_at(self.key_at, error);
    }

    pub fn report_with_hint(&self, message: impl Into<String>, hint: impl Into<String>) {
        self.report(Error::new(message).hint(hint));
    }

    /// Reports a mistake on the line of a long string where `needle` stands.
    pub fn report_near(&self, needle: &str, error: Error) {
        let source = self.source();
        let place = place_in_code(source, needle).or_else(|| places(source, needle).next());
        self.report_at(self.value.span().start + place.unwrap_or(0), error);
    }

    /// Reports a mistake on the given line, counted from 1, of a string's own text.
    pub fn report_on_line(&self, line: usize, error: Error) {
        let source = self.source();
        let opens_with_break = source.starts_with("\"\"\"\n") || source.starts_with("'''\n");
        let skipped = line.saturating_sub(1) + usize::from(opens_with_break);
        let offset: usize = source.split_inclusive('\n').take(skipped).map(str::len).sum();
        self.report_at(self.value.span().start + offset.min(source.len().saturating_sub(1)), error);
    }

    /// As the file has it.
    fn source(&self) -> &'t str {
        self.tree.text.get(self.value.span()).unwrap_or_default()
    }

    fn expect<T>(&self, wanted: &str, found: Option<T>) -> Option<T> {
        if found.is_none() {
            let source = text::excerpt(self.source(), 40);
            let instead = if self.tree.quotes { format!(", not {source}") } else { String::new() };
            self.report(Error::new(format!("`{}` must be {wanted}{instead}", self.key)));
        }
        found
    }

    pub fn as_str(&self) -> Option<&'t str> {
        self.value.get_ref().as_str()
    }

    pub fn is_table(&self) -> bool {
        self.value.get_ref().is_table()
    }

    pub fn is_list(&self) -> bool {
        self.value.get_ref().is_array()
    }

    /// A list's items, or a lone string as a list of one.
    pub fn one_or_more(&self) -> Vec<Node<'t>> {
        if self.as_str().is_some() { vec![*self] } else { self.items() }
    }

    pub fn as_boolean(&self) -> Option<bool> {
        self.value.get_ref().as_bool()
    }

    pub fn string(&self) -> Option<&'t str> {
        self.expect("a string", self.as_str())
    }

    pub fn boolean(&self) -> Option<bool> {
        self.expect("true or false", self.as_boolean())
    }

    pub fn whole(&self, least: u32) -> Option<u32> {
        let number = self.value.get_ref().as_integer().and_then(|n| u32::from_str_radix(n.as_str(), n.radix()).ok());
        self.expect(&format!("a whole number from {least} up"), number.filter(|&n| n >= least))
    }

    pub fn amount(&self) -> Option<f64> {
        let number =
            matches!(self.value.get_ref(), DeValue::Integer(_) | DeValue::Float(_)).then(|| self.json().as_f64());
        self.expect("a number from 0 up", number.flatten().filter(|&n| n >= 0.0))
    }

    /// The choice that the string names.
    pub fn pick<T: Copy>(&self, what: &str, choices: &[(&str, T)]) -> Option<T> {
        let name = self.one_of(what, choices.iter().map(|(name, _)| *name))?;
        choices.iter().find(|(known, _)| *known == name).map(|(_, choice)| *choice)
    }

    /// The string, if it is one of `valid`.
    pub fn one_of<'v>(&self, what: &str, valid: impl IntoIterator<Item = &'v str> + Clone) -> Option<&'t str> {
        let name = self.string()?;
        let known = valid.clone().into_iter().any(|other| other == name);
        if !known {
            self.report_with_hint(format!("unknown {what} `{name}`"), text::suggest(name, valid));
        }
        known.then_some(name)
    }

    pub fn items(&self) -> Vec<Node<'t>> {
        let items = self.expect("a list", self.value.get_ref().as_array());
        items.into_iter().flatten().map(|value| Node { key_at: value.span().start, value, ..*self }).collect()
    }

    pub fn entries(&self) -> Vec<Node<'t>> {
        let table = self.expect("a table", self.value.get_ref().as_table());
        table.into_iter().flatten().map(|(key, value)| self.child(key, value)).collect()
    }

    fn child(&self, key: &'t Spanned<toml::de::DeString<'t>>, value: &'t Spanned<DeValue<'t>>) -> Node<'t> {
        Node { tree: self.tree, key: key.get_ref(), key_at: key.span().start, value }
    }

    pub fn get(&self, key: &str) -> Option<Node<'t>> {
        match self.value.get_ref() {
            DeValue::Table(table) => table.get_key_value(key).map(|(key, value)| self.child(key, value)),
            DeValue::Array(_) => self.items().get(key.parse::<usize>().ok()?).copied(),
            _ => None,
        }
    }

    pub fn text(&self, key: &str) -> Option<&'t str> {
        self.get(key)?.string()
    }

    pub fn flag(&self, key: &str) -> Option<bool> {
        self.get(key)?.boolean()
    }

    /// The entries of the table under `key`, which may be left out.
    pub fn table(&self, key: &str) -> Vec<Node<'t>> {
        self.get(key).map(|table| table.entries()).unwrap_or_default()
    }

    /// The items of the list under `key`, which may be left out.
    pub fn list(&self, key: &str) -> Vec<Node<'t>> {
        self.get(key).map(|list| list.items()).unwrap_or_default()
    }

    /// The values under those of `keys` that it has.
    pub fn get_each(&self, keys: &[&str]) -> Vec<Node<'t>> {
        keys.iter().filter_map(|key| self.get(key)).collect()
    }

    /// Reports each key of this table that is not in `valid`.
    pub fn allow(&self, valid: &[&str]) {
        for entry in self.entries().iter().filter(|entry| !valid.contains(&entry.key)) {
            entry.report_with_hint(format!("unknown key `{}`", entry.key), text::suggest(entry.key, valid.to_vec()));
        }
    }

    pub fn json(&self) -> Value {
        let number = |digits: Option<String>| {
            let number = digits.and_then(|digits| super::json::parse(digits.trim_start_matches('+')).ok());
            self.expect("a number that JSON can hold", number).unwrap_or_default()
        };
        match self.value.get_ref() {
            DeValue::String(string) => Value::from(string.as_ref()),
            DeValue::Boolean(flag) => Value::from(*flag),
            DeValue::Datetime(time) => Value::from(time.to_string()),
            DeValue::Integer(n) => number(i128::from_str_radix(n.as_str(), n.radix()).ok().map(|n| n.to_string())),
            DeValue::Float(n) => number(Some(n.as_str().to_owned())),
            DeValue::Array(_) => self.items().iter().map(Node::json).collect(),
            DeValue::Table(_) => self.entries().iter().map(|entry| (entry.key, entry.json())).collect(),
        }
    }
}
