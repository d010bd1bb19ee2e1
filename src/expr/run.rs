//! Runs a template or an expression, with a check of the operands before each ordering and each condition.
//!
//! Jinja has no hook for its operators, so the checks are put into its compiled instructions.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, PoisonError, RwLock};

use foldhash::HashMap;
use minijinja::machinery::{self, CodeGenerator, Instruction, Instructions};
use minijinja::{AutoEscape, Error, Value};

use super::types::{CHECK_CONDITION, CHECK_NUMBER, CHECK_ORDER};
use super::{JINJA, Kind, Scope};

/// Tells Jinja to look a filter up each time, so that the places in its cache stay those of the author's filters.
const UNCACHED: u8 = !0;

type Code = Arc<Instructions<'static>>;

/// Each source is compiled once. Its code borrows from it, so both are kept for as long as Baton runs.
static COMPILED: LazyLock<RwLock<HashMap<(&'static str, Kind), Code>>> = LazyLock::new(RwLock::default);

pub(super) fn template(source: &str, scope: &Scope) -> Result<String, Error> {
    execute(&*code_of(source, Kind::Template)?, scope).map(|(text, _)| text)
}

pub(super) fn expression(source: &str, scope: &Scope) -> Result<Value, Error> {
    execute(&*code_of(source, Kind::Expression)?, scope).map(|(_, value)| value)
}

fn code_of(source: &str, kind: Kind) -> Result<Code, Error> {
    if let Some(code) = COMPILED.read().unwrap_or_else(PoisonError::into_inner).get(&(source, kind)) {
        return Ok(code.clone());
    }
    let source: &'static str = source.to_owned().leak();
    let code = Arc::new(compile(source, kind)?);
    COMPILED.write().unwrap_or_else(PoisonError::into_inner).insert((source, kind), code.clone());
    Ok(code)
}

fn compile(source: &'static str, kind: Kind) -> Result<Instructions<'static>, Error> {
    if kind == Kind::Template {
        let template = JINJA.template_from_str(source)?;
        return Ok(with_checks(&machinery::get_compiled_template(&template).instructions, kind));
    }
    let mut generator = CodeGenerator::new("expression", source);
    generator.compile_expr(&machinery::parse_expr(source)?);
    Ok(with_checks(&generator.finish().0, kind))
}

fn execute(code: &Instructions<'_>, scope: &Scope) -> Result<(String, Value), Error> {
    let (mut text, blocks) = (String::new(), BTreeMap::new());
    let mut output = machinery::make_string_output(&mut text);
    let (value, _) = machinery::eval(&JINJA, code, scope.context(), &blocks, &mut output, AutoEscape::None)?;
    Ok((text, value.unwrap_or_default()))
}

fn with_checks<'s>(compiled: &Instructions<'s>, kind: Kind) -> Instructions<'s> {
    let code: Vec<&Instruction<'s>> = (0..).map_while(|index| compiled.get(index)).collect();
    let mut checked = Instructions::new(compiled.name(), compiled.source());
    let (mut moved_to, mut length) = (Vec::new(), 0);
    for (index, instruction) in (0..).zip(&code) {
        let is_condition = kind == Kind::Expression || is_condition_of_a_template(&code, index as usize);
        moved_to.push(length);
        for step in steps_for(instruction, is_condition) {
            checked.add_with_span(step, compiled.get_span(index).unwrap_or_default());
            length += 1;
        }
    }
    for index in 0..length {
        use Instruction::{Iterate, Jump, JumpIfFalse, JumpIfFalseOrPop, JumpIfTrueOrPop};
        if let Some(Iterate(to) | Jump(to) | JumpIfFalse(to) | JumpIfFalseOrPop(to) | JumpIfTrueOrPop(to)) =
            checked.get_mut(index)
        {
            *to = moved_to.get(*to as usize).copied().unwrap_or(length);
        }
    }
    checked
}

/// The left side of an `or` is not among these: if it is text, it is the result, and whatever tests that checks it.
fn tests_truth(instruction: &Instruction<'_>) -> bool {
    use Instruction::{ApplyFilter, JumpIfFalse, JumpIfFalseOrPop, Not};
    matches!(instruction, Not | JumpIfFalse(_) | JumpIfFalseOrPop(_) | ApplyFilter("bool", Some(1), _))
}

fn steps_for<'s>(instruction: &Instruction<'s>, is_condition: bool) -> Vec<Instruction<'s>> {
    use Instruction::*;
    let (own, check) = (instruction.clone(), |name| ApplyFilter(name, Some(1), UNCACHED));
    let check_order = || vec![BuildList(Some(2)), DupTop, check(CHECK_ORDER), DiscardTop, UnpackList(2), Swap];
    let select_by_condition =
        |name, count: u16, id| vec![LoadConst(CHECK_CONDITION.into()), ApplyFilter(name, Some(count + 1), id)];
    match *instruction {
        Lt | Lte | Gt | Gte => [check_order(), vec![own]].concat(),
        // Jinja does not export the type of the operator. In its order, these four are `<`, `<=`, `>` and `>=`.
        CompareAndPreserve(operator) if (2..=5).contains(&(operator as u8)) => [check_order(), vec![own]].concat(),
        ApplyFilter(name @ ("selectattr" | "rejectattr"), Some(2), id) => select_by_condition(name, 2, id),
        ApplyFilter(name @ ("select" | "reject"), Some(1), id) if is_condition => select_by_condition(name, 1, id),
        ApplyFilter("int" | "float", Some(1), _) => {
            vec![DupTop, BuildList(Some(1)), check(CHECK_NUMBER), DiscardTop, own]
        }
        _ if is_condition && tests_truth(instruction) => {
            vec![DupTop, BuildList(Some(1)), check(CHECK_CONDITION), DiscardTop, own]
        }
        _ => vec![own],
    }
}

/// The plain path, such as `received.answer`, that gives the instruction at `index` its operand. Its last name is first.
fn path_before<'s>(code: &[&Instruction<'s>], index: usize) -> Option<Vec<&'s str>> {
    let mut names = Vec::new();
    for instruction in code.get(..index)?.iter().rev() {
        match instruction {
            Instruction::GetAttr(name) => names.push(*name),
            Instruction::Lookup(name) => return Some([names, vec![*name]].concat()),
            _ => break,
        }
    }
    None
}

/// In `{% if received.answer %}{{ received.answer }}{% endif %}`, "No" is an answer like any other: a path that is used
/// in the block that it guards is only tested for being there.
fn is_condition_of_a_template(code: &[&Instruction<'_>], index: usize) -> bool {
    let Some(path) = code.get(index).filter(|it| tests_truth(it)).and_then(|_| path_before(code, index)) else {
        return false;
    };
    let end = if let Some(Instruction::JumpIfFalse(end)) = code.get(index) { *end as usize } else { code.len() };
    let uses_a_value = |it: &Instruction<'_>| !tests_truth(it) && !matches!(it, Instruction::GetAttr(_));
    let mut guarded = code.iter().enumerate().take(end).skip(index + 1);
    !guarded.any(|(at, it)| uses_a_value(it) && path_before(code, at).as_ref() == Some(&path))
}
