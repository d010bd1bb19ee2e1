//! `{% include "FILE" %}`. Each is replaced by its file's text before anything runs, so no template reads the disk.

use std::ops::Range;

use minijinja::machinery::{Token, tokenize};

pub struct Include {
    /// `None` where it is not one name in quotes.
    pub name: Option<String>,
    /// What stands between `{%` and `%}`.
    pub place: Range<usize>,
}

pub fn includes(template: &str) -> Vec<Include> {
    let tokens = Vec::from_iter(tokenize(template, false, Default::default()).map_while(Result::ok));
    let tags = tokens.split(|(token, _)| matches!(token, Token::BlockStart)).skip(1);
    let include = |tag: &[(Token<'_>, minijinja::machinery::Span)]| {
        let end = tag.iter().position(|(token, _)| matches!(token, Token::BlockEnd))?;
        let [(Token::Ident("include"), first), rest @ ..] = &tag[..end] else { return None };
        let name = match rest {
            [(Token::Str(name), _)] => Some((*name).to_owned()),
            [(Token::String(name), _)] => Some(name.to_string()),
            _ => None,
        };
        let last = rest.last().map_or(first, |(_, span)| span);
        Some(Include { name, place: first.start_offset as usize..last.end_offset as usize })
    };
    tags.filter_map(include).collect()
}

/// The tags stay, since they may trim the space around them. As in Jinja, a file's last line end is left out.
pub fn with_included(template: &str, texts: &[(Range<usize>, String)]) -> String {
    let (mut whole, mut done) = (String::new(), 0);
    for (place, text) in texts {
        let text = text.strip_suffix('\n').unwrap_or(text);
        let text = text.strip_suffix('{').map_or_else(|| text.to_owned(), |rest| format!("{rest}{{{{ '{{' }}}}"));
        whole.extend([template.get(done..place.start).unwrap_or_default(), "if true %}", &text, "{% endif"]);
        done = place.end;
    }
    whole + template.get(done..).unwrap_or_default()
}
