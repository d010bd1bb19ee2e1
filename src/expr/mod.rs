//! Jinja templates and expressions over JSON.

mod expression;
mod names;
mod tokens;
mod values;

use std::sync::LazyLock;

use minijinja::value::ValueKind;
use minijinja::{AutoEscape, Environment, ErrorKind, State, UndefinedBehavior, Value};

pub use expression::Expression;
pub use names::{Kind, variables};
pub use tokens::count_tokens;
use tokens::token_counts_in;
pub use values::Scope;

/// Bounds the work of one template or expression, so that a stranger's pipeline cannot hang Baton.
const FUEL: u64 = 10_000_000;

static JINJA: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut jinja = Environment::new();
    jinja.set_debug(true);
    jinja.set_fuel(Some(FUEL));
    jinja.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    jinja.set_auto_escape_callback(|_| AutoEscape::None);
    jinja.set_formatter(|out, state, value| Ok(out.write_str(&values::display(state, value)?)?));
    jinja.remove_global("debug");
    // The stock filters print Python's spellings, round long numbers and HTML-escape JSON.
    jinja.add_filter("string", |state: &State, value: &Value| values::display(state, value));
    jinja.add_filter("tojson", values::tojson);
    jinja.add_filter("join", values::join);
    jinja.add_filter("update", values::update);
    jinja.add_function("tokens", tokens::tokens);
    jinja
});

pub fn render(template: &str, scope: &Scope) -> Result<String, String> {
    JINJA
        .render_str(template, scope.context())
        .map_err(|error| missing(&error, template, scope).unwrap_or_else(|| explain(&error, template)))
}

/// Names the variable that a template could not print, which Jinja's own error does not always do.
fn missing(error: &minijinja::Error, template: &str, scope: &Scope) -> Option<String> {
    let place = error.range().filter(|_| error.kind() == ErrorKind::UndefinedError)?;
    let code = template.get(..place.end)?;
    let absent =
        variables(template, Kind::Template).ok()?.into_iter().filter(|path| !matches!(value(path, scope), Ok(Some(_))));
    let (_, path) =
        absent.filter_map(|path| Some((code.rfind(&path).filter(|&at| !code[at..].contains("}}"))?, path))).max()?;
    Some(format!("`{path}` is missing"))
}

fn evaluate(expression: &str, scope: &Scope) -> Result<Value, String> {
    let compiled = JINJA.compile_expression(expression);
    compiled.and_then(|compiled| compiled.eval(scope.context())).map_err(|error| explain(&error, expression))
}

pub fn is_true(expression: &str, scope: &Scope) -> Result<bool, String> {
    evaluate(expression, scope).map(|value| value.is_true())
}

/// The value of an expression as JSON, or `None` where it names something that is not there.
pub fn value(expression: &str, scope: &Scope) -> Result<Option<serde_json::Value>, String> {
    let value = evaluate(expression, scope)?;
    if value.kind() == ValueKind::Undefined {
        return Ok(None);
    }
    scope.to_json(&value).map(Some).map_err(|error| explain(&error, expression))
}

impl Scope {
    /// Whether a dotted path leads to nothing.
    pub fn lacks(&self, path: &str) -> bool {
        !matches!(value(path, self), Ok(Some(_)))
    }
}

fn explain(error: &minijinja::Error, source: &str) -> String {
    if error.kind() == ErrorKind::OutOfFuel {
        return format!("it needs more than the limit of {FUEL} operations");
    }
    let cause = error.detail().map_or_else(|| error.kind().to_string(), str::to_owned);
    match error.range().and_then(|range| source.get(range)) {
        Some(place) if !cause.contains('`') => format!("{cause} at `{}`", crate::base::text::excerpt(place, 60)),
        _ => cause,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::json;

    fn scope(received: &str) -> Scope {
        Scope::default().with("received", &json::parse(received).unwrap())
    }

    #[test]
    fn numbers_print_with_every_digit_and_still_compare() {
        let scope = scope(
            r#"{"price":19.90,"rate":0.12345678901234567890123,"ids":[1234567890123456789012345678901234567890123,2]}"#,
        );
        let template = "{{ received.price }} {{ received.rate | string }} {{ received.ids | join('+') }} {{ received.price > 19 }}";
        assert_eq!(
            render(template, &scope).unwrap(),
            "19.90 0.12345678901234567890123 1234567890123456789012345678901234567890123+2 true"
        );
    }

    #[test]
    fn numbers_that_round_to_the_same_float_keep_their_own_digits() {
        let text = "[1.50,1.5,0.10000000000000000001,0.10000000000000000002]";
        assert_eq!(render("{{ received | tojson }}", &scope(text)).unwrap(), text);
        let checked = Scope::for_checks().with("received", &json::parse(text).unwrap());
        assert_eq!(is_true("received[0] == received[1] and received[1] < 2", &checked), Ok(true));
    }

    #[test]
    fn structures_print_as_json_without_html_escapes() {
        let scope = scope(r#"{"a":["<b>",true,null]}"#);
        assert_eq!(
            render("{{ received.a }} {{ received | tojson }}", &scope).unwrap(),
            r#"["<b>",true,null] {"a":["<b>",true,null]}"#
        );
        assert_eq!(render("{{ received.a[:1] | tojson(indent=2) }}", &scope).unwrap(), "[\n  \"<b>\"\n]");
    }

    #[test]
    fn a_value_is_never_read_as_a_template() {
        assert_eq!(render("{{ received }}", &scope(r#""{{ 1 + 1 }}""#)).unwrap(), "{{ 1 + 1 }}");
    }

    #[test]
    fn printing_what_is_missing_is_an_error_that_names_it() {
        for template in ["{{ received.gone }}", "{{ received.gone | join(', ') }}", "{{ received.gone | tojson }}"] {
            assert!(render(template, &scope("{}")).unwrap_err().contains("received.gone"), "{template}");
        }
        assert_eq!(render("{% if received.gone %}x{% endif %}{{ 'y' if received.gone }}", &scope("{}")).unwrap(), "");
    }

    #[test]
    fn update_changes_the_matching_items_only() {
        let scope = scope(r#"[{"id":1,"price":19.90},{"id":2}]"#);
        let updated = value("received | update({'id': [1, 3]}, {'done': true})", &scope).unwrap().unwrap();
        assert_eq!(updated.to_string(), r#"[{"id":1,"price":19.90,"done":true},{"id":2}]"#);
    }

    #[test]
    fn a_key_that_is_out_of_reach_is_an_error_that_no_default_hides() {
        let seen = json::parse(r#"{"draft":"x"}"#).unwrap();
        let scope =
            Scope::default().with_memory(seen.as_object().unwrap(), &["draft".into(), "unset".into()], "critic");
        assert_eq!(render("{{ memory }} {{ memory.unset | default('-') }}", &scope).unwrap(), r#"{"draft":"x"} -"#);
        let error = render("{{ memory['sec' ~ 'ret'] | default('-') }}", &scope).unwrap_err();
        assert_eq!(error, "critic may not read the memory key `secret`");
    }

    #[test]
    fn endless_work_runs_out_of_fuel() {
        let template = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}";
        assert!(render(template, &Scope::default()).unwrap_err().contains("limit of"));
    }
}
