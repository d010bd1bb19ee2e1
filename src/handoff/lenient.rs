//! Reads one almost-JSON value. Only slips with a single possible meaning are repaired, and each is named.

use jsonc_parser::common::Ranged;
use jsonc_parser::errors::ParseErrorKind;
use jsonc_parser::{CollectOptions, ParseOptions, ast};
use serde_json::Value;

use crate::base::json::{self, Invalid};

pub type Repairs = Vec<&'static str>;

pub enum Reading {
    Value(Value, Repairs),
    /// `template` says that it holds a placeholder such as `<name>`, so it shows a shape and is no answer.
    Broken {
        why: Invalid,
        template: bool,
    },
}

/// How the value at the start of a text ends, with its length in bytes.
pub enum Extent {
    Closed(usize, Reading),
    Interrupted(usize),
    CutOff,
}

/// The value's text, respelled where the parser has no leniency of its own.
#[derive(Default)]
struct Respelled {
    text: String,
    repairs: Repairs,
    template: bool,
    /// Where a comment says that something was left out.
    elided: Option<usize>,
    /// Backslashes that start no JSON escape, such as those of `\d` and `\_`.
    strays: Vec<char>,
    /// Whether a valid escape occurs that could also be a literal backslash, like the `\n` of `C:\new`.
    escapes: bool,
}

/// Reads the value that `text` starts with. `interrupts` recognises a tag that ends it early.
pub fn read(text: &str, interrupts: impl Fn(&str) -> bool) -> Extent {
    let mut value = Respelled::default();
    let (mut at, mut depth, mut last) = (0, 0_usize, ' ');
    while let Some(c) = text[at..].chars().next() {
        let rest = &text[at..];
        value.template |= is_placeholder(last, rest);
        let length = match c {
            _ if interrupts(rest) => return Extent::Interrupted(at),
            '"' => value.string(rest, c),
            '\'' if "{[,:".contains(last) => value.string(rest, c),
            '/' if rest.starts_with("//") => rest.find('\n').map(|end| value.comment(rest.split_at(end), last)),
            '/' if rest.starts_with("/*") => {
                rest[2..].find("*/").map(|end| value.comment(rest.split_at(end + 4), last))
            }
            _ if c.is_alphabetic() => Some(value.word(rest)),
            _ => {
                depth = (depth + usize::from("{[".contains(c))).saturating_sub(usize::from("}]".contains(c)));
                if c.is_whitespace() && !" \t\r\n".contains(c) {
                    value.repaired("unusual spaces removed");
                }
                value.text.push(c);
                Some(c.len_utf8())
            }
        };
        let Some(length) = length else { break };
        at += length;
        if !c.is_whitespace() && c != '/' {
            last = c;
        }
        if depth == 0 {
            let template = value.template;
            let reading = value.parse().unwrap_or_else(|why| Reading::Broken { why, template });
            return Extent::Closed(at, reading);
        }
    }
    Extent::CutOff
}

/// Whether `text`, after the sign `last`, stands for a whole value: `<name>`, `...` or a type's name.
fn is_placeholder(last: char, text: &str) -> bool {
    let is_word = |word: &&str| text.strip_prefix(word).is_some_and(|rest| !rest.starts_with(char::is_alphanumeric));
    let stands_alone = ["...", "…", "string", "str", "number", "integer", "int", "float", "boolean", "bool"];
    text.starts_with('<') && "{[,:".contains(last) || ":[".contains(last) && stands_alone.iter().any(is_word)
}

impl Respelled {
    fn repaired(&mut self, repair: &'static str) {
        if !self.repairs.contains(&repair) {
            self.repairs.push(repair);
        }
    }

    /// `last` is the sign before the comment.
    fn comment(&mut self, (comment, after): (&str, &str), last: char) -> usize {
        self.repaired("comments removed");
        let lowered = comment.to_lowercase();
        let in_place_of_items = "[,".contains(last) && after.trim_start().starts_with(']');
        let is_division =
            self.text.ends_with(|c: char| c.is_ascii_digit()) && comment[2..].starts_with(|c: char| c.is_ascii_digit());
        if in_place_of_items
            || is_division
            || ["...", "…", "omitted", "truncated", "rest of", "remaining", "more item", "and so on", " etc"]
                .iter()
                .any(|sign| lowered.contains(sign))
        {
            self.elided.get_or_insert(self.text.len());
        }
        self.text.push(' ');
        self.text.extend(comment.matches('\n'));
        comment.len()
    }

    fn word(&mut self, text: &str) -> usize {
        let (word, rest) = text.split_at(text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len()));
        let python =
            [("True", "true"), ("False", "false"), ("None", "null")].into_iter().find(|(name, _)| *name == word);
        match python.filter(|_| !rest.trim_start().starts_with(':')) {
            Some((_, literal)) => {
                self.repaired("Python literals read");
                self.text.push_str(literal);
            }
            None => self.text.push_str(word),
        }
        word.len()
    }

    /// Copies the string that `text` starts with, and gives its length if it ends.
    fn string(&mut self, text: &str, quote: char) -> Option<usize> {
        self.text.push(quote);
        let is_special = |c: char| c == quote || c == '\\' || c < ' ';
        let mut rest = text.get(quote.len_utf8()..)?;
        loop {
            let Some((plain, after)) = rest.find(is_special).map(|at| rest.split_at(at)) else {
                self.text.push_str(rest);
                return None;
            };
            self.text.push_str(plain);
            let mut chars = after.chars();
            match chars.next()? {
                '\\' => self.escape(chars.next()?, quote, &after[1..]),
                c if c == quote => {
                    self.text.push(c);
                    return Some(text.len() - chars.as_str().len());
                }
                control => {
                    self.text.push(control);
                    self.repaired("control characters in a string escaped");
                }
            }
            rest = chars.as_str();
        }
    }

    fn escape(&mut self, escaped: char, quote: char, from_it: &str) {
        let hex = |digits: usize| {
            from_it.get(1..=digits).is_some_and(|code| code.bytes().all(|byte| byte.is_ascii_hexdigit()))
        };
        match escaped {
            '"' | '\'' if escaped != quote => self.repaired("needless backslash before a quote removed"),
            '"' | '\'' => self.text.push('\\'),
            _ if "\\/bfnrt".contains(escaped) || escaped == 'u' && hex(4) => {
                self.escapes = true;
                self.text.push('\\');
            }
            _ => {
                // Python and JavaScript would read these as a character or a continued line.
                self.escapes |= escaped == 'x' && hex(2) || escaped == 'U' && hex(8) || escaped < ' ';
                self.strays.push(escaped);
                self.text.push_str("\\\\");
            }
        }
        self.text.push(escaped);
    }

    fn parse(mut self) -> Result<Reading, Invalid> {
        if let Some(offset) = self.elided {
            return Err(Invalid::new(&self.text, offset, "a comment may stand for data that was left out"));
        }
        if let Some(stray) = self.strays.first() {
            if self.escapes || self.strays.iter().all(|&c| "_*#$&~`!-".contains(c)) {
                let offset = self.text.find(&format!("\\\\{stray}")).unwrap_or(0);
                let why = format!("`\\{stray}` is no JSON escape, and its meaning is unclear");
                return Err(Invalid::new(&self.text, offset, why));
            }
            self.repaired("stray backslashes kept as text");
        }
        let mut repairs = self.repairs;
        let tree = parse_with_fewest_leniencies(&self.text, &mut repairs)?;
        let value = json::from_tree(&self.text, &tree, 1)?;
        check_members(&self.text, &tree, &mut repairs)?;
        Ok(Reading::Value(value, repairs))
    }
}

/// Starts strict and allows one more slip for each error, which tells exactly which were needed.
fn parse_with_fewest_leniencies<'a>(text: &'a str, repairs: &mut Repairs) -> Result<ast::Value<'a>, Invalid> {
    let mut allowed = ParseOptions {
        allow_comments: false,
        allow_loose_object_property_names: false,
        allow_trailing_commas: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        allow_hexadecimal_numbers: false,
        allow_unary_plus_numbers: false,
        allow_bare_decimal_point_numbers: false,
        allow_non_finite_numbers: false,
        allow_extended_string_escapes: false,
    };
    loop {
        let error = match jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &allowed) {
            Ok(parsed) => return parsed.value.ok_or_else(|| Invalid::new(text, 0, "there is no value")),
            Err(error) => error,
        };
        let (leniency, repair) = match error.kind() {
            ParseErrorKind::TrailingCommasNotAllowed => (&mut allowed.allow_trailing_commas, "trailing comma removed"),
            ParseErrorKind::ExpectedComma => (&mut allowed.allow_missing_commas, "missing comma added"),
            ParseErrorKind::SingleQuotedStringsNotAllowed => {
                (&mut allowed.allow_single_quoted_strings, "single quotes read")
            }
            ParseErrorKind::ExpectedStringObjectProperty => {
                (&mut allowed.allow_loose_object_property_names, "keys quoted")
            }
            _ => return Err(json::syntax_error(text, &error)),
        };
        if std::mem::replace(leniency, true) {
            return Err(json::syntax_error(text, &error));
        }
        repairs.push(repair);
    }
}

/// A comma is supplied only where nothing else explains its absence. Neighbours that touch are more
/// likely one string with unescaped quotes, and `[1 000]` may be one number.
fn check_members(text: &str, node: &ast::Value<'_>, repairs: &mut Repairs) -> Result<(), Invalid> {
    let (spans, values, separates): (Vec<_>, Vec<_>, fn(&str) -> bool) = match node {
        ast::Value::Array(array) => {
            (array.elements.iter().map(Ranged::range).collect(), array.elements.iter().collect(), |gap| {
                gap.contains([',', '\n'])
            })
        }
        ast::Value::Object(object) => {
            let members = &object.properties;
            let names: std::collections::HashSet<&str> = members.iter().map(|member| member.name.as_str()).collect();
            if names.len() < members.len() && !repairs.contains(&"repeated key dropped") {
                repairs.push("repeated key dropped");
            }
            (members.iter().map(Ranged::range).collect(), members.iter().map(|member| &member.value).collect(), |gap| {
                !gap.is_empty()
            })
        }
        _ => return Ok(()),
    };
    for (left, right) in spans.iter().zip(spans.iter().skip(1)) {
        let closed = text[..left.end].ends_with(['}', ']']);
        let gap = text.get(left.end..right.start).unwrap_or_default();
        // Python joins neighbouring strings into one.
        let joined = matches!(node, ast::Value::Array(_)) && text[..left.end].ends_with('\'') && !gap.contains(',');
        if joined || !closed && !separates(gap) {
            return Err(Invalid::new(text, left.end, "a comma is missing, or a quote inside a string is not escaped"));
        }
    }
    values.into_iter().try_for_each(|value| check_members(text, value, repairs))
}
