//! An expression about one handoff, as a breakpoint, an expectation or a loop's `done` has it.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value};

use super::Engine;
use crate::base::{Error, Result, text};
use crate::expr::judge::{Answer, Asked, JUDGE, Question};
use crate::expr::{self, Expression, Scope};
use crate::handoff::Fields;
use crate::pipeline::{Agent, Pipeline};
use crate::session::{Handoff, HandoffEvent, Run};

/// The run's result, in an expectation.
pub const OUTPUT: &str = "output";

type Pattern = LazyLock<Option<Regex>>;

static ASKED: Pattern = LazyLock::new(|| Regex::new(r#"\bjudge\s*\(\s*('\s*[^\s']|"\s*[^\s"]|[\w(])"#).ok());
static COMPARED_WITH_A_WORD: Pattern = LazyLock::new(|| {
    let word = r#"['"](?i:yes|no|true|false)['"]"#;
    Regex::new(&format!(r"\)\s*(==|!=|(not\s+)?in)\s*[\[(]?\s*{word}|{word}\s*[=!]=\s*judge")).ok()
});
/// Of an object, that looks only at the names of its fields.
static IN_THE_OUTPUT: Pattern = LazyLock::new(|| Regex::new(r"\bin\s+output\s*($|[),]|(and|or|else|if)\b)").ok());

fn has(pattern: &Pattern, source: &str) -> bool {
    pattern.as_ref().is_some_and(|pattern| pattern.is_match(source))
}

/// One that has been checked against a pipeline.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Condition(Expression);

impl Condition {
    /// Refuses a name that no handoff of the agents that it is `about` can have: it would never hold, and never say
    /// why. With no pipeline, it sees only the handoff itself.
    pub fn parse(source: &str, pipeline: Option<&Pipeline>, about: impl Fn(&Agent) -> bool) -> Result<Self> {
        Self::with_names(source, pipeline, about, &[])
    }

    /// One that is checked once the run is over, and so can also see its `output` and have a model judge.
    pub fn expectation(source: &str, pipeline: Option<&Pipeline>, about: impl Fn(&Agent) -> bool) -> Result<Self> {
        let this = Self::with_names(source, pipeline, about, &[OUTPUT, JUDGE])?;
        let (cause, hint) = match () {
            _ if !this.is_judged() => return Ok(this),
            _ if !has(&ASKED, source) => ("`judge` needs a question", "Write judge('Is it polite?')."),
            _ if has(&COMPARED_WITH_A_WORD, source) => {
                ("`judge` is true or false, and no word", "Write judge(…) or not judge(…).")
            }
            _ if source.contains("{{") => {
                ("a question is no template", "Join a value to it with ~, as in 'Is it ' ~ input.tone.")
            }
            _ => return Ok(this),
        };
        Err(Error::new(format!("in `{}`: {cause}", text::excerpt(source, 80))).hint(hint))
    }

    fn with_names(
        source: &str,
        pipeline: Option<&Pipeline>,
        about: impl Fn(&Agent) -> bool,
        more: &[&'static str],
    ) -> Result<Self> {
        if let Some(pipeline) = pipeline {
            let located = |error: Error| error.prefixed(&format!("in `{}`: ", text::excerpt(source, 80)));
            pipeline.check_condition(source, about, more).map_err(located)?;
        } else {
            let paths = expr::variables(source, expr::Kind::Expression).map_err(|fault| fault.error)?;
            let known = [&["payload", "raw", "verdict", "checks"], more].concat();
            if let Some(name) = paths.iter().filter_map(|path| path.split('.').next()).find(|it| !known.contains(it)) {
                return Err(Error::new(format!("unknown variable `{name}`")).hint(text::suggest(name, known)));
            }
        }
        Ok(Self::unchecked(source))
    }

    /// With no pipeline, replies have all kinds of shapes, so one that lacks what it reads does not meet it.
    pub fn holds_alone(&self, handoff: &HandoffEvent, raw: &str) -> Result<bool, String> {
        match expr::is_true(&self.0.source, &about(handoff, raw, Scope::for_checks())) {
            Err(undecided) if undecided.is_wrong_type => Err(undecided.why),
            truth => Ok(truth == Ok(true)),
        }
    }

    pub fn unchecked(source: &str) -> Self {
        Self(Expression::new(source.trim()))
    }

    pub fn is_judged(&self) -> bool {
        self.0.reads.iter().any(|path| path == JUDGE)
    }

    /// Whether it is about the run's result, and no handoff.
    pub fn is_about_the_output(&self) -> bool {
        let names = || self.0.reads.iter().filter_map(|path| path.split('.').next());
        names().any(|name| [OUTPUT, JUDGE].contains(&name))
            && names().all(|name| [OUTPUT, JUDGE, "input"].contains(&name))
    }

    /// As it is put to one handoff of a run that is over.
    pub fn put_to(&self, handoff: &Handoff, run: &Run, pipeline: Option<&Pipeline>) -> Claim {
        let output = run.output();
        let fields = output.as_ref().and_then(|output| Some(output.as_object()?.keys().next()?.clone()));
        let scope = match pipeline {
            _ if let Some(field) = fields.filter(|_| has(&IN_THE_OUTPUT, self.source())) => Err(Error::new(format!(
                "`in output` would look only at the names of its fields. Write `in output.{field}`, or `in output | string`"
            ))),
            Some(pipeline) => Engine { run, pipeline }.visible(handoff).map(|(_, scope)| scope),
            None => {
                Ok(about(handoff, handoff.answer.as_ref().map_or("", |call| &call.reply.text), Scope::for_checks()))
            }
        };
        let with_the_output = |scope| output.iter().fold(scope, |scope: Scope, output| scope.with(OUTPUT, output));
        let mut expression = self.0.clone();
        expression.reads.retain(|path| path != JUDGE);
        Claim { expression, scope: scope.map(with_the_output).map_err(|error| error.message) }
    }

    pub fn source(&self) -> &str {
        &self.0.source
    }
}

/// An expectation with all that it can see.
pub struct Claim {
    expression: Expression,
    scope: Result<Scope, String>,
}

#[derive(Default)]
pub struct Checked {
    /// Why it does not hold, with the values that it read.
    pub objection: Option<String>,
    /// Those of a judge that it rests on.
    pub answers: Vec<Answer>,
    /// What a judge must answer before it is known whether it holds.
    pub open: Option<Question>,
}

impl Claim {
    pub fn check(&self, known: &[Answer]) -> Checked {
        let asked = Asked::default();
        let objection = match &self.scope {
            Ok(scope) => self.expression.objection(&scope.clone().with_judge(known, &asked)),
            Err(why) => Some(why.clone()),
        };
        let mut checked = Checked::default();
        for question in asked.take() {
            match known.iter().find(|answer| answer.asked == question) {
                Some(answer) => checked.answers.push(answer.clone()),
                None => return Checked { open: Some(question), ..checked },
            }
        }
        let reasons = checked
            .answers
            .iter()
            .map(|it| format!(". The judge says {}: {}", if it.yes { "yes" } else { "no" }, it.reason));
        Checked { objection: objection.map(|why| why + &String::from_iter(reasons)), ..checked }
    }
}

impl Engine<'_> {
    pub(super) fn holds(&self, condition: &Condition, handoff: &Handoff) -> Result<bool, String> {
        let (agent, scope) = self.visible(handoff).map_err(|error| error.message)?;
        self.is_met(&condition.0, agent, &scope)
    }

    /// A condition on fields that the agent never has is not about its handoffs, and a missing field is no fault.
    pub(super) fn is_met(&self, condition: &Expression, agent: &Agent, scope: &Scope) -> Result<bool, String> {
        let is_foreign = |path: &String| {
            let field = path.split('.').nth(1).unwrap_or_default();
            scope.lacks(path) && matches!(agent.contract.schema.fields(&[]), Fields::Only(own) if !own.contains(&field))
        };
        let mut fields = condition.reads.iter().filter(|path| path.starts_with("payload.")).peekable();
        if fields.peek().is_some() && fields.all(is_foreign) {
            return Ok(false);
        }
        match expr::is_true(&condition.source, scope) {
            Err(it) if !it.is_wrong_type && condition.reads.iter().any(|path| scope.lacks(path)) => Ok(false),
            truth => truth.map_err(|undecided| undecided.why),
        }
    }

    fn visible(&self, handoff: &Handoff) -> Result<(&Agent, Scope)> {
        let (agent, scope) = self.setting(&handoff.slot, handoff.id)?;
        Ok((agent, about(handoff, handoff.answer.as_ref().map_or("", |call| &call.reply.text), scope)))
    }
}

fn about(handoff: &HandoffEvent, raw: &str, scope: Scope) -> Scope {
    let checks: Map<String, Value> =
        handoff.checks.iter().map(|check| (check.name.clone(), check.result.word().into())).collect();
    (scope.with("payload", &handoff.value().unwrap_or_default()))
        .with("raw", &raw.into())
        .with("verdict", &handoff.verdict.outcome().word().into())
        .with("checks", &checks.into())
}
