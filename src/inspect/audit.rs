//! The audit trail: a line for each handoff and each tool call, on every branch, in the order in which they came.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::base::{Money, json};
use crate::pipeline::Receipt;
use crate::session::{
    Action, BranchId, Call, CallId, Decision, Event, Handoff, HandoffId, Item, PendingTool, Run, Slot, ToolState,
    ToolStatus, Totals,
};

/// What a folded run does not keep: when things happened, and in which order across branches.
#[derive(Default)]
pub struct Audit {
    order: Vec<Item>,
    first_seen: BTreeMap<Item, Option<Timestamp>>,
    decisions: BTreeMap<HandoffId, Vec<(Option<Timestamp>, BranchId, Decision)>>,
    /// The last word on each tool call that had its id before it had a result.
    pending: BTreeMap<CallId, (BranchId, Slot, PendingTool)>,
}

/// Whoever has no name is Baton, following the pipeline's rules.
fn who(by: Option<&String>) -> &str {
    by.map_or("baton", String::as_str)
}

impl Audit {
    /// A fixture's events have no time.
    pub fn note(&mut self, at: Option<Timestamp>, event: &Event) {
        let item = match event {
            Event::Handoff(handoff) => Item::Handoff(handoff.id),
            Event::Call(call) if call.tool.is_some() => Item::Tool(call.id),
            Event::Tool { branch, slot, call } => {
                self.pending.insert(call.id, (*branch, slot.clone(), (**call).clone()));
                Item::Tool(call.id)
            }
            Event::Decision { branch, handoff, decision } => {
                return self.decisions.entry(*handoff).or_default().push((at, *branch, decision.clone()));
            }
            _ => return,
        };
        self.order.extend((!self.first_seen.contains_key(&item)).then_some(item));
        self.first_seen.entry(item).or_insert(at);
    }

    pub fn lines<'a>(&'a self, run: &'a Run) -> impl Iterator<Item = Value> {
        self.order.iter().filter_map(|&item| {
            let mut line = json!({"time": self.first_seen.get(&item), "id": item});
            let rest = match item {
                Item::Handoff(id) => self.of_handoff(run, run.handoffs.get(&id)?),
                Item::Tool(id) => self.of_tool(run, id)?,
            };
            json::extend(&mut line, rest);
            let comments = run.comments.iter().filter(|comment| comment.on == item);
            let comments = Vec::from_iter(comments.map(|it| json!({"time": it.at, "by": it.by, "text": it.text})));
            if !comments.is_empty() {
                line["comments"] = comments.into();
            }
            Some(line)
        })
    }

    fn of_handoff(&self, run: &Run, handoff: &Handoff) -> Value {
        let standing = run.branch_named(handoff.branch).ok().and_then(|branch| branch.standing(handoff.id));
        let editor = || {
            let mut later = run.handoffs.range(handoff.id..).map(|(_, later)| later);
            later.find(|it| it.slot.replaces == Some(handoff.id) && it.branch == handoff.branch)?.by.as_deref()
        };
        let last = standing.and_then(|it| it.decisions.iter().rfind(|it| it.action != Action::Judge));
        let decided_by = match standing.and_then(|standing| standing.word()) {
            None => None,
            Some("edited") => editor(),
            Some("rejudged") => Some(who(None)),
            Some(_) => last.map(|decision| who(decision.by.as_ref())),
        };
        let decisions = self.decisions.get(&handoff.id).into_iter().flatten().map(|(at, branch, decision)| {
            json!({
                "time": at, "branch": branch, "action": decision.action, "by": who(decision.by.as_ref()),
                "note": decision.note, "excuses": decision.excuses,
            })
        });
        let is_its_judge = |call: &Call| call.judged.as_ref().is_some_and(|it| it.handoff == handoff.id);
        // The calls that a changed tool call has kept were paid for by the attempt that made them.
        let own = run.calls_of(&handoff.calls).filter(|call| call.slot == handoff.slot || is_its_judge(call));
        let totals = Totals::of(own);
        let tokens = |count: Option<u64>| count.or((totals.calls == 0).then_some(0));
        json!({
            "kind": "handoff", "branch": handoff.branch,
            "parent": handoff.slot.parent(),
            "sender": handoff.slot.agent, "receiver": handoff.to, "prompt_version": handoff.pipeline,
            "origin": handoff.origin, "verdict": handoff.verdict, "decision": standing.and_then(|it| it.word()),
            "decided_by": decided_by, "checksum": handoff.shown_checksum(),
            "checksum_matches": handoff.shown_checksum().map(|_| handoff.mismatch().is_none()),
            "input_tokens": tokens(totals.usage.input_tokens), "output_tokens": tokens(totals.usage.output_tokens),
            "cost_usd": totals.cost().map(Money::dollars), "decisions": Value::from_iter(decisions),
        })
    }

    fn of_tool(&self, run: &Run, id: CallId) -> Option<Value> {
        let (branch, slot, tool, verdict, decision) = match run.calls.get(&id) {
            Some(call) => {
                let tool = call.tool.as_ref()?;
                let decision = match call.reuses {
                    Some(_) => "reused",
                    None if tool.is_from_a_server() => "ran",
                    None if tool.is_typed() => "typed",
                    None if tool.name == Receipt::TOOL && tool.status != ToolStatus::Violation => "answered",
                    None => "not run",
                };
                (call.branch, &call.slot, tool, Some(call.tool_word()), decision)
            }
            None => {
                let (branch, slot, call) = self.pending.get(&id)?;
                let state = match call.state {
                    ToolState::Held(_) => "held",
                    ToolState::Approved => "approved",
                    ToolState::Started => "started",
                };
                (*branch, slot, &call.tool, None, state)
            }
        };
        let decisions =
            tool.decisions.iter().map(|it| json!({"time": it.at, "action": it.action, "by": it.by, "note": it.note}));
        let arguments = tool.arguments_value();
        let mut line = json!({
            "kind": "tool", "branch": branch, "parent": slot.inputs.first(), "sender": slot.agent,
            "receiver": [tool.name], "prompt_version": null, "verdict": verdict, "decision": decision,
            "decided_by": who(tool.decisions.last().map(|it| &it.by)), "checksum": json::checksum(&arguments),
            "input_tokens": 0, "output_tokens": 0, "cost_usd": 0.0, "decisions": Value::from_iter(decisions),
        });
        line["arguments"] = arguments;
        Some(line)
    }
}
