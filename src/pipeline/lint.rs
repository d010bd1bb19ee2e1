//! Goes through every template and expression of a pipeline, and the settings that must agree with each other.

use super::contracts::{Contracts, UNCHANGED};
use super::route::{EXPRESSIONS, TEMPLATES};
use super::template::{Part, Template};
use super::visible_fields::VisibleFields;
use super::{Agent, Mode, Pipeline, Route, tools};
use crate::base::toml_tree::Node;
use crate::base::{Error, json, text};
use crate::expr::{self, Kind};
use crate::handoff::Check;

/// `sound` says whether every route and contract could be read.
pub fn check(root: Node<'_>, pipeline: &Pipeline, contracts: &Contracts, sound: bool) {
    let nowhere = VisibleFields::of(pipeline);
    let sights: Vec<(&Agent, VisibleFields<'_>)> = VisibleFields::of_agents(pipeline, sound).collect();
    let node_of = |agent: &Agent| root.get("agents")?.get(&agent.name);
    for (agent, visible) in &sights {
        node_of(agent).iter().for_each(|node| check_agent(*node, agent, visible));
    }
    for contract in contracts.values().flatten() {
        let users: Vec<&VisibleFields<'_>> =
            sights.iter().filter(|(agent, _)| agent.contract.name == contract.name).map(|(_, it)| it).collect();
        let visible = VisibleFields::of_all(&users).unwrap_or(nowhere.clone()).judging(contract, &[]);
        let checks = root.get("contracts").and_then(|all| all.get(&contract.name)?.get("checks"));
        for check in checks.map(|checks| checks.items()).unwrap_or_default() {
            for expression in check.get_each(&["test", "from"]) {
                visible.check_code(expression, Kind::Expression);
            }
            check.get("ask").iter().for_each(|question| visible.check_code(*question, Kind::Template));
            if let Some(field) = check.get("field") {
                let path = field.as_str().unwrap_or_default();
                visible.check_path(field, &format!("payload.{path}"));
                if check.get("use").and_then(|name| name.as_str()) == Some(UNCHANGED) && check.get("from").is_none() {
                    visible.check_path(field, &format!("received.{path}"));
                }
            }
        }
    }
    if let Some(start) = root.get("start") {
        check_route(start, &nowhere.clone().limited_to(&["input"]));
        check_joins(start, &pipeline.start, pipeline);
        if pipeline.start.parts().iter().any(|part| matches!(part, Route::Review { .. } | Route::Abort(_))) {
            start.report_with_hint(
                "the start has no handoff to review or abort",
                "Start with an agent that has `emit`.",
            );
        }
    }
    let of_the_end = nowhere.limited_to(&["input", "memory", "payload", "ends"]);
    root.get("output").iter().for_each(|output| of_the_end.check_code(*output, Kind::Expression));
    if let Some(done) = root.get("limits").and_then(|limits| limits.get("done"))
        && let Some(source) = done.as_str()
    {
        pipeline.check_reads(source, |_| true, &[]).err().into_iter().for_each(|error| done.report(error));
    }
    for helper in pipeline.helpers.iter().filter_map(node_of) {
        let cause = format!("Baton needs the name `{}` for a step of its own", helper.key);
        helper.report_with_hint(cause, "Rename this agent.");
    }
}

fn check_agent(node: Node<'_>, agent: &Agent, visible: &VisibleFields<'_>) {
    for (key, template) in [("system", &agent.system), ("prompt", &agent.prompt)] {
        if let Some((setting, template)) = Template::setting(node, key).zip(template.as_ref()) {
            visible.and("context").check_template(setting, template);
            template.parts.iter().for_each(|part| check_braces(setting, part));
        }
    }
    let prints_context = agent.templates().any(|it| {
        expr::variables(&it.text, Kind::Template).map_or(true, |paths| paths.iter().any(|path| path == "context"))
    });
    let has_context = agent.context.mode != Mode::Payload || agent.context.budget.is_some();
    if let Some(prompt) =
        Template::setting(node, "prompt").filter(|_| agent.prompt.is_some() && has_context && !prints_context)
    {
        let hint = "Print it with {{ context }}.";
        prompt.report_with_hint("this prompt leaves out the context that is prepared for it", hint);
    }
    node.get("emit").iter().for_each(|emit| visible.check_code(*emit, Kind::Expression));
    check_tools(node, agent, visible);
    let judging = visible.clone().judging(&agent.contract, &agent.fill);
    for entry in node.get_each(&["fill", "writes", "appends"]).iter().filter(|it| it.is_table()).flat_map(Node::entries)
    {
        check_expressions(entry, &judging);
    }
    if let Some(next) = node.get("next") {
        check_route(next, &judging);
        check_joins(next, &agent.next, visible.pipeline);
    }
    let is_taken = |name: &str| agent.contract.rules.iter().any(|rule| rule.name == name);
    let own = [
        (Check::ROUTE, agent.next.plain().is_none()),
        (Check::MEMORY, !agent.writes.is_empty()),
        (Check::AUTHORITY, !agent.tools.listed.is_empty()),
        (Check::RECEIPT, agent.tools.receipt.is_some()),
    ];
    for (name, _) in own.into_iter().filter(|&(name, used)| used && is_taken(name)) {
        let cause = format!("this agent's checklist has a `{name}` check of Baton's own");
        node.report_with_hint(cause, "Give yours another `name`.");
    }
    for write in agent.writes.iter().filter(|write| write.append) {
        let first = visible.pipeline.memory.get(&write.key).filter(|first| !first.is_array());
        if let Some((first, at)) = first.zip(node.get("appends").and_then(|table| table.get(&write.key))) {
            at.report(Error::new(format!(
                "`{}` is {} under [memory], and only a list can be appended to",
                write.key,
                json::kind(first)
            )));
        }
    }
    for (field, _) in &agent.fill {
        let required = json::items(&agent.contract.schema.source["required"]).any(|name| name == field);
        if let Some(at) = node.get("fill").and_then(|table| table.get(field)).filter(|_| required) {
            let cause = format!("`{field}` is filled in, and the schema asks the model for it");
            at.report_with_hint(cause, "Take it out of the schema.");
        }
    }
}

/// One expression, or a table of them.
fn check_expressions(node: Node<'_>, visible: &VisibleFields<'_>) {
    let expressions = if node.is_table() { node.entries() } else { vec![node] };
    expressions.into_iter().for_each(|expression| visible.check_code(expression, Kind::Expression));
}

fn check_tools(node: Node<'_>, agent: &Agent, visible: &VisibleFields<'_>) {
    for when in tools::entries(node).iter().filter_map(|tool| tool.get("when")) {
        visible.and("arguments").check_code(when, Kind::Expression);
    }
    node.get("arguments").into_iter().for_each(|arguments| check_expressions(arguments, visible));
    if let Some(limit) = node.get("max_tool_calls").filter(|_| agent.tools.listed.is_empty()) {
        limit.report(Error::new("`max_tool_calls` needs `tools`"));
    }
}

fn check_route(node: Node<'_>, visible: &VisibleFields<'_>) {
    if node.is_list() {
        return node.items().into_iter().for_each(|item| check_route(item, visible));
    } else if !node.is_table() {
        return;
    }
    for (keys, kind) in [(EXPRESSIONS, Kind::Expression), (TEMPLATES, Kind::Template)] {
        node.get_each(&keys).into_iter().for_each(|code| visible.check_code(code, kind));
    }
    let inner = if node.get("each").is_some() { visible.and("item") } else { visible.clone() };
    node.get("to").into_iter().for_each(|to| check_route(to, &inner));
}

fn check_joins(node: Node<'_>, route: &Route, pipeline: &Pipeline) {
    let per_item = route.parts().into_iter().filter(|part| matches!(part, Route::Each { .. })).flat_map(Route::names);
    if let Some(join) = per_item.filter_map(|name| pipeline.agent(name).ok()).find(|agent| agent.join) {
        let cause = format!("{} is a join, so it cannot run once for each item", join.name);
        node.report_with_hint(cause, "Send the items to a worker that sends to it.");
    }
}

/// `{input.topic}` is valid Jinja, and reaches the model as it stands.
fn check_braces(setting: Node<'_>, part: &Part) {
    let source = &part.text;
    for (at, _) in source.match_indices('{').filter(|(at, _)| !source[..*at].ends_with('{')) {
        let rest = source[at + 1..].trim_start_matches(' ');
        let (path, after) =
            rest.split_at(rest.find(|c: char| !c.is_alphanumeric() && c != '_' && c != '.').unwrap_or(rest.len()));
        if ["input.", "received."].iter().any(|variable| path.starts_with(variable))
            && after.trim_start().starts_with('}')
        {
            let error =
                Error::new(format!("`{{{path}}}` would be sent as it stands")).hint(format!("Write {{{{ {path} }}}}."));
            part.report(setting, text::line_of(source, at), error);
        }
    }
}
