//! What a template or expression refers to, found without running it.

use minijinja::machinery::{Span, Token, tokenize};

use super::now::formatted;
use super::{JINJA, Scope};
use crate::base::{Error, text};

/// Jinja compiles a chain such as `1 + 1 + …` by recursion, and a long one would overflow the stack.
const LONGEST_EXPRESSION: usize = 1000;
/// The same holds for a chain of branches.
const MOST_ELIFS: usize = 200;
/// Offered in place of a misspelt name. Jinja itself says which names exist.
const FILTERS: &str = "abs batch capitalize count default dictsort first float format groupby indent int items join last \
    length lines list lower map max min reject rejectattr replace reverse round select selectattr slice sort split string \
    sum title tojson trim unique update upper zip";
const TESTS: &str = "boolean defined divisibleby endingwith even false float integer iterable lower mapping none number \
    odd sequence startingwith string true undefined upper";

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    Template,
    Expression,
}

/// Why a source cannot run, and on which of its lines.
pub struct Fault {
    pub error: Error,
    pub line: usize,
}

impl Fault {
    fn at(span: &Span, cause: String, hint: &str) -> Self {
        Self { error: Error::new(cause).hint(hint), line: usize::from(span.start_line) }
    }
}

/// The dotted paths that `source` reads from its scope, such as `received.findings`, in order of appearance.
pub fn variables(source: &str, kind: Kind) -> Result<Vec<String>, Fault> {
    let tokens: Vec<_> = tokenize(source, kind == Kind::Expression, Default::default()).map_while(Result::ok).collect();
    let mut tags = tokens.split(|(token, _)| matches!(token, Token::VariableEnd | Token::BlockEnd));
    if let Some((_, span)) = tags.find_map(|tag| tag.get(LONGEST_EXPRESSION)) {
        let cause = format!("an expression is longer than the limit of {LONGEST_EXPRESSION} words and signs");
        return Err(Fault::at(span, cause, "Split it up."));
    }
    if let Some((_, span)) = tokens.iter().filter(|(token, _)| matches!(token, Token::Ident("elif"))).nth(MOST_ELIFS) {
        let cause = format!("a template has more than the limit of {MOST_ELIFS} `elif`s");
        return Err(Fault::at(span, cause, "Look the value up in a table."));
    }
    let found = match kind {
        Kind::Template => JINJA.template_from_str(source).map(|template| template.undeclared_variables(true)),
        Kind::Expression => JINJA.compile_expression(source).map(|expression| expression.undeclared_variables(true)),
    };
    let found = found.map_err(|error| {
        let mut cause = Error::new(format!("this is not valid Jinja: {}", error.detail().unwrap_or("syntax error")));
        if kind == Kind::Expression && source.contains("{{") {
            cause = cause.hint("An expression is written without {{ }}.");
        }
        Fault { error: cause, line: error.line().unwrap_or(1) }
    })?;
    check_calls(&tokens)?;
    let mut paths: Vec<String> =
        found.into_iter().filter(|path| JINJA.globals().all(|(name, _)| name != path)).collect();
    paths.sort_by_cached_key(|path| (source.find(path.as_str()), path.clone()));
    Ok(paths)
}

/// Jinja looks up filters, tests and methods only when it reaches them, which may be after a paid call.
fn check_calls(tokens: &[(Token<'_>, Span)]) -> Result<(), Fault> {
    for (index, (token, span)) in tokens.iter().enumerate() {
        let Token::Ident(name) = token else { continue };
        let back = |steps: usize| index.checked_sub(steps).and_then(|at| tokens.get(at)).map(|(token, _)| token);
        if let ("now", Some([(Token::ParenOpen, _), (Token::Str(format), _), (Token::ParenClose, _)])) =
            (*name, tokens.get(index + 1..index + 4))
        {
            formatted(&jiff::ZonedDateTime::default(), format)
                .map_err(|why| Fault::at(span, why, "See the codes of strftime."))?;
        }
        let (what, valid) = match (back(2), back(1), tokens.get(index + 1)) {
            (_, Some(Token::Pipe), _) => ("filter", FILTERS),
            (_, Some(Token::Ident("is")), _) if *name != "not" => ("test", TESTS),
            (Some(Token::Ident("is")), Some(Token::Ident("not")), _) => ("test", TESTS),
            (owner, Some(Token::Dot), Some((Token::ParenOpen, _))) if !matches!(owner, Some(Token::Ident("loop"))) => {
                let hint =
                    format!("Use a filter, written `| name`. {}", text::suggest(name, FILTERS.split_whitespace()));
                return Err(Fault::at(span, format!("values have no methods, so `.{name}()` cannot run"), &hint));
            }
            _ => continue,
        };
        if super::is_true(&format!("name is {what}"), &Scope::default().with("name", &(*name).into())) != Ok(true) {
            let hint = text::suggest(name, valid.split_whitespace());
            return Err(Fault::at(span, format!("unknown {what} `{name}`"), &hint));
        }
    }
    Ok(())
}
