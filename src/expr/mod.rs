//! Jinja templates and expressions over JSON.

mod expression;
mod includes;
pub mod judge;
mod names;
mod now;
mod run;
mod tokens;
mod types;
mod values;

use std::sync::LazyLock;

pub use expression::Expression;
pub use includes::{includes, with_included};
use minijinja::value::ValueKind;
use minijinja::{AutoEscape, Environment, ErrorKind, State, UndefinedBehavior, Value};
pub use names::{Kind, variables};
pub use now::{TIME_FORMAT, may_use_now};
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
    jinja.add_function("now", now::now);
    types::install(&mut jinja);
    jinja
});

pub fn render(template: &str, scope: &Scope) -> Result<String, String> {
    run::template(template, scope)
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

/// Why a condition is neither true nor false.
#[derive(Debug, PartialEq, Eq)]
pub struct Undecided {
    pub why: String,
    /// Whether a value that is there has the wrong type. Any other cause may be a field that is missing.
    pub is_wrong_type: bool,
}

pub fn is_true(expression: &str, scope: &Scope) -> Result<bool, Undecided> {
    let truth = run::expression(expression, scope).and_then(|value| types::as_condition(&value));
    truth.map_err(|error| Undecided { why: explain(&error, expression), is_wrong_type: wrong_type(&error).is_some() })
}

fn wrong_type(error: &minijinja::Error) -> Option<&types::WrongType> {
    std::error::Error::source(error)?.downcast_ref()
}

/// The value of an expression as JSON, or `None` where it names something that is not there.
pub fn value(expression: &str, scope: &Scope) -> Result<Option<serde_json::Value>, String> {
    let value = run::expression(expression, scope).map_err(|error| explain(&error, expression))?;
    if value.kind() == ValueKind::Undefined {
        return Ok(None);
    }
    scope.to_json(&value).map(Some).map_err(|error| explain(&error, expression))
}

impl Scope {
    /// For `now()`.
    pub fn at(self, time: Option<&str>) -> Self {
        self.with(now::TIME, &time.into())
    }

    /// Whether a dotted path leads to nothing.
    pub fn lacks(&self, path: &str) -> bool {
        !matches!(value(path, self), Ok(Some(_)))
    }
}

fn explain(error: &minijinja::Error, source: &str) -> String {
    if error.kind() == ErrorKind::OutOfFuel {
        return format!("it needs more than the limit of {FUEL} operations");
    } else if let Some(wrong) = wrong_type(error) {
        return wrong.to_string();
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

    const MIXED: &str = r#"{"nil": null, "one": "1", "two": 2, "half": 0.5, "no": "No", "lie": " false. ", "note": "no idea",
        "blank": "", "ok": true, "votes": [{"yes": true, "n": 1}, {"yes": "false", "n": null}]}"#;

    #[test]
    fn only_values_of_one_type_are_ordered() {
        let scope = scope(MIXED);
        for (expression, values) in [
            ("received.nil < 3", "null and the number 3"),
            ("received.one > 5", "the text \"1\" and the number 5"),
            ("not 3 <= received.nil", "the number 3 and null"),
            ("received.nil >= received.nil", "null and null"),
            ("received.ok > 0", "true and the number 0"),
            ("received.votes > 0", "[{\"yes\":true,\"n\":1},{\"yes\":\"false\",\"n\":… and the number 0"),
            ("0 < received.two < received.one", "the number 2 and the text \"1\""),
            ("received.nil < 1 < received.two", "null and the number 1"),
            ("received.nil <= 1 < received.two", "null and the number 1"),
            ("received.one > 1 < received.two", "the text \"1\" and the number 1"),
            ("received.one >= 1 < received.two", "the text \"1\" and the number 1"),
            ("[1, received.nil] < [1, 2]", "null and the number 2"),
            ("received.nil is lt 3", "null and the number 3"),
            ("received.votes | selectattr('n', '<', 3) | list", "null and the number 3"),
            ("received.votes | map(attribute='n') | max < 3", "the number 1 and null"),
            ("received.votes | sort(attribute='n') | first", "the number 1 and null"),
        ] {
            let why = format!("{values} cannot be ordered");
            assert_eq!(render(&format!("{{{{ {expression} }}}}"), &scope), Err(why.clone()));
            assert_eq!(is_true(expression, &scope), Err(Undecided { why, is_wrong_type: true }));
        }
        for (expression, truth) in [
            ("received.half < received.two", true),
            ("received.two < received.half", false),
            ("3 > received.two >= 2 > received.half", true),
            ("3 < received.two < received.nil", false),
            ("received.nil != 1 < received.two", true),
            ("received.one | int < 5 and '2026-01' < received.no", true),
            ("received.nil is not none and received.nil < 3", false),
            ("[received.two, received.half] | min is lt 1", true),
        ] {
            assert_eq!(is_true(expression, &scope), Ok(truth), "{expression}");
        }
        assert!(is_true("received.nil | int < 3", &scope).unwrap_err().why.starts_with("null is no number"));
        assert_eq!(is_true("received.nil | default(0, true) | int < 3", &scope), Ok(true));
        assert!(!is_true("received.gone < 3", &scope).unwrap_err().is_wrong_type);
    }

    #[test]
    fn text_that_spells_a_truth_value_is_no_condition() {
        let scope = scope(MIXED);
        for expression in [
            "received.no",
            "received.lie",
            "not received.no",
            "received.no and received.ok",
            "received.ok and received.no",
            "received.no or received.ok",
            "received.gone | default(received.no)",
            "received.no | bool",
            "1 if received.no else 0",
            "received.votes | selectattr('yes') | list | length == 2",
            "received.votes | map(attribute='yes') | reject | list",
        ] {
            let error = is_true(expression, &scope).unwrap_err();
            assert!(error.is_wrong_type && error.why.contains("Compare it, as in `== '"), "{expression}: {error:?}");
        }
        for (expression, truth) in [
            ("received.note", true),
            ("received.one", true),
            ("received.blank or received.gone or received.nil", false),
            ("received.no == 'No'", true),
            ("(received.no or 'unsaid') | lower == 'yes'", false),
            ("received.votes[:1] | selectattr('yes') | list", true),
        ] {
            assert_eq!(is_true(expression, &scope), Ok(truth), "{expression}");
        }
        assert_eq!(value("received.no or 'unsaid'", &scope), Ok(Some("No".into())));
    }

    #[test]
    fn a_template_may_test_such_text_only_where_it_also_uses_it() {
        let scope = scope(MIXED);
        assert!(
            render("{% if received.no %}Approved{% endif %} {{ received.no }}", &scope)
                .unwrap_err()
                .contains("no condition")
        );
        assert_eq!(render("{% if received.no %}Said: {{ received.no }}{% endif %}", &scope).unwrap(), "Said: No");
        let looping =
            "{% for n in [1, 2, 3] if n > 1 %}{% if not loop.first %}, {% endif %}{{ n }}{% else %}-{% endfor %}.";
        assert_eq!(render(looping, &scope).unwrap(), "2, 3.");
    }

    #[test]
    fn endless_work_runs_out_of_fuel() {
        let template = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}";
        assert!(render(template, &Scope::default()).unwrap_err().contains("limit of"));
    }
}
