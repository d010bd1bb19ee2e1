//! The agents that Baton adds to a pipeline, so that each step of its own is a handoff like any other.

use std::sync::Arc;

use serde_json::{Value, json};

use super::route::{END, HUMAN};
use super::{Agent, Context, HelperStep, Kind, Mode, Route, Tools};
use crate::base::Result;
use crate::expr::Expression;
use crate::handoff::{Contract, Opinion, Outcome, Rule, Test};

/// It calls what `agent` calls, and does nothing else that `agent` does.
fn like(agent: &Agent, name: String, kind: Kind, contract: Contract) -> Agent {
    Agent {
        name,
        description: None,
        kind,
        effort: None,
        max_tokens: None,
        system: None,
        prompt: None,
        tools: Tools::default(),
        context: Context::default(),
        remember: 0,
        contract: Arc::new(contract),
        fill: Vec::new(),
        next: Route::To(agent.name.clone()),
        join: false,
        accepts: None,
        on_fail: None,
        max_visits: None,
        on_limit: None,
        writes: Vec::new(),
        definition: Value::Null,
        ..agent.clone()
    }
}

impl Agent {
    /// One that gives JSON of this shape about the work of this agent. `model` is the one to call, if not its own.
    pub fn assistant(&self, name: String, kind: Kind, schema: Value, model: Option<&str>) -> Result<Self> {
        let own = like(self, name, kind, Contract::json(schema)?);
        let (model, fallback) = match model {
            Some(model) => (Some(model.to_owned()), Vec::new()),
            None => (own.model.clone(), own.fallback.clone()),
        };
        Ok(Self { model, fallback, temperature: None, cache: false, ..own })
    }
}

/// `researcher:judge`, `researcher:judge-2` and so on. `shared_model` serves an agent that has none.
fn judges(agent: &Agent, shared_model: Option<&str>) -> Result<Vec<Agent>> {
    let asked = agent.contract.rules.iter().filter_map(|rule| match &rule.test {
        Test::Ask { model, .. } => Some((rule, model.as_deref().or(shared_model.filter(|_| agent.model.is_none())))),
        _ => None,
    });
    let judge = |(index, (rule, model)): (usize, (&Rule, _))| {
        let name =
            format!("{}:judge{}", agent.name, if index == 0 { String::new() } else { format!("-{}", index + 1) });
        agent.assistant(name, Kind::Judge(rule.name.clone()), Opinion::schema(), model)
    };
    asked.enumerate().map(judge).collect()
}

fn contract_for(help: HelperStep, agent: &Agent) -> Result<Contract> {
    let fits = |most: usize| {
        let test = Test::Expression(Expression::new(&format!("tokens(payload.text) <= {most}")));
        // A summary that is too long is cut next.
        let level = if help == HelperStep::Summary { Outcome::Warn } else { Outcome::Fail };
        Rule { name: "within the budget".into(), level, test, message: None }
    };
    match help {
        HelperStep::Merge => Contract::json(json!({"type": "object"})),
        HelperStep::Lookup => {
            let keys = json!({"type": "array", "items": {"enum": agent.reads}, "maxItems": agent.reads.len()});
            Contract::json(json!({
                "type": "object", "required": ["keys"], "properties": {"keys": keys}, "additionalProperties": false,
            }))
        }
        HelperStep::Summary | HelperStep::Truncation => {
            Ok(Contract { rules: Vec::from_iter(agent.context.budget.map(fits)), ..Contract::text()? })
        }
    }
}

/// `summary_models` has, for each agent, the model that it names for its summaries.
pub fn helpers(
    agents: &[Agent],
    start: &Route,
    summary_models: &[Option<&str>],
    shared_model: Option<&str>,
) -> Result<Vec<Agent>> {
    let Some(first) = agents.first() else { return Ok(Vec::new()) };
    let overwrites = agents.iter().flat_map(|agent| &agent.writes).any(|write| !write.append);
    let mut helpers = Vec::new();
    for (agent, summary_model) in agents.iter().zip(summary_models) {
        let Context { mode, budget, summarises } = agent.context;
        let needs =
            [agent.join && overwrites, mode == Mode::Pointer, mode == Mode::Summary || summarises, budget.is_some()];
        for (help, _) in HelperStep::ALL.into_iter().zip(needs).filter(|(_, needed)| *needed) {
            let mut helper = like(agent, help.name_for(&agent.name), Kind::Helper(help), contract_for(help, agent)?);
            if let Some(model) = summary_model.filter(|_| help == HelperStep::Summary) {
                (helper.model, helper.fallback) = (Some(model.to_owned()), Vec::new());
            }
            helpers.push(helper);
        }
        helpers.extend(judges(agent, shared_model)?);
    }
    let apart = |name: String, kind: Kind| -> Result<Agent> {
        let contract = contract_for(HelperStep::Merge, first)?;
        Ok(Agent { next: Route::end(), reads: Vec::new(), ..like(first, name, kind, contract) })
    };
    let routes = || agents.iter().map(|agent| &agent.next).chain([start]).flat_map(Route::parts);
    let asks = routes().any(|part| matches!(part, Route::Ask { .. }));
    helpers.extend(asks.then(|| apart(HUMAN.into(), Kind::Person)).transpose()?);
    helpers.extend(
        overwrites.then(|| apart(HelperStep::Merge.name_for(END), Kind::Helper(HelperStep::Merge))).transpose()?,
    );
    Ok(helpers)
}
