//! The `--json` documents. Scripts depend on them: add fields, and change none.

use std::path::Path;

use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::{Value, json};

use crate::base::Money;
use crate::findings::{Excerpt, Finding, Findings};
use crate::handoff::Check;
use crate::inspect::{Change, Diff, Match, MemoryView, Probe, Rate, Rates, Trace};
use crate::ops::findings_of;
use crate::runner::Expectation;
use crate::session::{
    Branch, Call, CallOutcome, Driver, Handoff, Item, Link, PendingTool, Run, Standing, ToolUse, Totals, Usage,
};

/// Each handoff has its whole prompt, so they are made one at a time, as they are written.
pub struct RunDocument<'a> {
    /// With `null` for the handoffs.
    pub fields: Value,
    run: &'a Run,
}

struct Handoffs<'a>(&'a Run);

impl Serialize for Handoffs<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.history().map(|(handoff, standing)| handoff_entry(self.0, handoff, standing)))
    }
}

impl Serialize for RunDocument<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        for (key, value) in self.fields.as_object().into_iter().flatten() {
            match key.as_str() {
                "handoffs" => map.serialize_entry(key, &Handoffs(self.run))?,
                _ => map.serialize_entry(key, value)?,
            }
        }
        map.end()
    }
}

pub fn document<'a>(run: &'a Run, file: &Path) -> RunDocument<'a> {
    let mut document = json!({
        "status": run.status(),
        "error": run.error().map(|error| error.to_string()),
        "output": null,
        "pipeline": run.start.name,
        "input": run.start.input,
        "file": file.to_string_lossy(),
        "branch": run.branch().id,
    });
    run.start.title.iter().for_each(|title| document["name"] = title.as_str().into());
    document["output"] = run.output().into();
    document["findings"] = findings(&findings_of(run));
    document["handoffs"] = Value::Null;
    let first = run.first_values();
    let memory = run.memory_now(&first);
    document["memory"] = memory.values(memory.keys()).into();
    document["branches"] = run.branches().iter().map(|branch| branch_entry(run, branch)).collect();
    if !run.driver().follows_a_pipeline() {
        let entries = run.conversations().into_iter().map(|it| {
            let ids = Vec::from_iter(it.handoffs.iter().map(|handoff| handoff.id));
            json!({"id": it.name, "opening": it.opening(), "agents": it.agents(), "handoffs": ids})
        });
        document["conversations"] = entries.collect();
    }
    run.stop().into_iter().for_each(|why| document["stopped"] = why.to_string().into());
    run.start
        .imported
        .iter()
        .for_each(|about| document["imported"] = json!({"formats": about.formats, "notes": about.notes}));
    document["totals"] = totals_entry(&run.total);
    document["agents"] = run.by_agent.iter().map(|(agent, totals)| (agent.clone(), totals_entry(totals))).collect();
    let waiting = run.branch().held_tools().map(|(due, call)| held_tool(&due.slot.agent, call));
    document["held_tool_calls"] = waiting.collect();
    document["calls"] = run.calls.values().map(|call| call_entry(call)).collect();
    RunDocument { fields: document, run }
}

pub fn findings(found: &Findings) -> Value {
    let excerpt = |it: &Excerpt| {
        let part = if it.is_ahead { json!("next_request") } else { json!(it.side) };
        json!({"handoff": it.at, "part": part, "message": it.message, "text": it.text})
    };
    let entry = |it: &Finding| {
        json!({
            "kind": it.kind, "level": it.level, "handoff": it.at, "summary": it.summary,
            "evidence": Value::from_iter(it.evidence.iter().map(excerpt)), "cure": it.cure, "also_at": it.also_at,
        })
    };
    found.causes().map(entry).collect()
}

fn branch_entry(run: &Run, branch: &Branch) -> Value {
    let (parent, at) = branch.forked.unzip();
    let mut entry = json!({
        "id": branch.id, "parent": parent, "at": at, "status": run.status_of(branch),
        "pipeline_version": branch.setup.version, "model": branch.setup.replies.model(), "handoffs": branch.order,
    });
    if branch.driver == Driver::Resend {
        entry["without_app"] = true.into();
    }
    entry
}

pub fn totals_entry(totals: &Totals) -> Value {
    let mut entry = json!({
        "calls": totals.calls, "usage": totals.usage, "cost_usd": totals.cost().map(Money::dollars),
        "latency_ms": totals.latency_ms,
    });
    if totals.tool_calls > 0 {
        entry["tool_calls"] = totals.tool_calls.into();
    }
    if totals.cache_lookups > 0 {
        entry["cache"] = json!({"hits": totals.cache_hits, "lookups": totals.cache_lookups});
    }
    entry
}

/// A completed call's reply is in its handoff. Any other keeps here what had arrived.
fn call_entry(call: &Call) -> Value {
    let (outcome, error) = match &call.outcome {
        CallOutcome::Done => ("done", None),
        CallOutcome::Cancelled => ("cancelled", None),
        CallOutcome::Failed(error) => ("failed", Some(error.to_string())),
    };
    let mut entry = json!({
        "id": call.id,
        "purpose": call.purpose,
        "agent": call.slot.agent,
        "model": call.tool.is_none().then_some(&call.reply.model),
        "outcome": outcome,
        "error": error,
        "partial": (call.outcome != CallOutcome::Done).then_some(&call.reply.text),
        "notes": call.notes,
        "usage": call.reply.usage,
        "cost_usd": call.reply.cost.map(Money::dollars),
        "latency_ms": call.latency_ms,
    });
    if !call.not_captured.is_empty() {
        entry["not_captured"] = json!(call.not_captured);
    }
    call.tool.iter().for_each(|tool| entry["tool"] = tool_entry(call, tool));
    entry
}

fn tool_entry(call: &Call, tool: &ToolUse) -> Value {
    let mut entry = json!({
        "id": call.id, "name": tool.name, "arguments": null, "status": call.tool_word(),
        "result": call.settled().map(|_| &call.reply.text), "source": call.reply.source, "stale": call.stale,
        "reuses": call.reuses, "decisions": tool.decisions,
    });
    entry["arguments"] = tool.arguments_value();
    entry
}

pub fn held_tool(agent: &str, call: &PendingTool) -> Value {
    let mut entry = json!({"id": call.id, "from": agent, "tool": call.tool.name, "note": call.hold()});
    entry["arguments"] = call.tool.arguments_value();
    entry
}

pub fn probe(probe: &Probe) -> Value {
    let results = probe.results.iter().map(|result| {
        let points = |questions: bool, fault: &str| -> Value {
            let points = result.points.iter().filter(|point| point.is_question == questions);
            points.map(|it| json!({"text": it.text, fault: it.is_fault(), "reason": it.opinion.as_ref().map(|it| &it.reason)})).collect()
        };
        json!({
            "to": result.receiver, "model": result.models[0], "judge": result.models[1],
            "steps": points(false, "already_done"), "questions": points(true, "already_answered"),
        })
    });
    json!({
        "id": probe.handoff, "verdict": if probe.passes() { "pass" } else { "fail" },
        "receivers": Value::from_iter(results), "totals": totals_entry(&probe.spent),
    })
}

pub fn handoff_entry(run: &Run, handoff: &Handoff, standing: &Standing) -> Value {
    let (slot, answer) = (&handoff.slot, handoff.answer.as_deref());
    let messages = answer.into_iter().flat_map(|call| &call.messages);
    let prompt: Vec<Value> =
        messages.map(|message| json!({"role": message.role, "content": message.content()})).collect();
    let totals = Totals::of(run.calls_of(&handoff.calls));
    let usage = if totals.calls == 0 { Usage::zero() } else { totals.usage };
    let mut entry = json!({
        "id": handoff.id,
        "parent_id": slot.parent(),
        "inputs": slot.inputs,
        "replaces": slot.replaces,
        "origin": handoff.origin,
        "rerun": handoff.is_rerun,
        "pipeline_version": handoff.pipeline,
        "step": handoff.step,
        "attempt": slot.attempt,
        "from": slot.agent,
        "to": handoff.to,
        "decision": standing.word(),
        "note": standing.review_note(),
        "decisions": standing.decisions,
        "model": answer.filter(|call| call.tool.is_none()).map(|call| &call.reply.model),
        "source": answer.map(|call| call.reply.source),
        "stale": answer.is_some_and(|call| call.stale),
        "prompt": prompt,
        "raw": answer.map_or("", |call| &call.reply.text),
        "reasoning": answer.map(|call| &call.reply.reasoning).filter(|reasoning| !reasoning.is_empty()),
        "payload": null,
        "checksum": handoff.shown_checksum(),
        "repairs": handoff.repairs,
        "verdict": handoff.verdict,
        "checks": checks(&handoff.checks),
        "calls": handoff.calls,
        "usage": usage,
        "cost_usd": totals.cost().map(Money::dollars),
        "latency_ms": totals.latency_ms,
    });
    // `json!` would pass the payload through serde, which reads some keys as its own.
    entry["payload"] = handoff.value().into();
    entry["tool_calls"] = run.tool_calls_of(&handoff.calls).map(|(call, tool)| tool_entry(call, tool)).collect();
    let link = |it: Link| json!({"from": it.from, "kind": it.evidence.kind(), "why": it.evidence.words()});
    entry["links"] = handoff.all_links().map(link).collect();
    handoff.conversation.iter().for_each(|name| entry["conversation"] = (**name).into());
    if let Some(recorded) = handoff.in_place_of {
        (entry["in_place_of"], entry["unchanged"]) = (json!(recorded), handoff.is_unchanged.into());
    }
    let marks = [("request_edited", !handoff.request_edits.is_empty()), ("sticks", run.sticky.contains(&handoff.id))];
    marks.into_iter().filter(|(_, is_so)| *is_so).for_each(|(mark, _)| entry[mark] = true.into());
    if handoff.is_rejudged {
        entry["rejudged"] = true.into();
    }
    let comments = Vec::from_iter(run.comments.iter().filter(|it| it.on == Item::Handoff(handoff.id)));
    if !comments.is_empty() {
        entry["comments"] = json!(comments);
    }
    for write in &handoff.memory.writes {
        entry[if write.append { "appends" } else { "writes" }][&write.key] = write.value.0.clone();
    }
    entry
}

pub fn checks<'a>(checks: impl IntoIterator<Item = &'a Check>) -> Value {
    let entry = |check: &Check| {
        let mut entry = json!({"name": check.name, "result": check.result, "detail": check.detail});
        if check.judged {
            entry["model_judged"] = true.into();
        }
        entry
    };
    checks.into_iter().map(entry).collect()
}

fn changes(changes: &[Change]) -> Value {
    let entry = |change: &Change| {
        let mut entry = json!({"part": change.part, "field": change.field});
        // A side that lacks the field has no key, since null is a value.
        for (side, value) in [("before", &change.before), ("after", &change.after)] {
            value.iter().for_each(|value| entry[side] = value.clone());
        }
        entry
    };
    changes.iter().map(entry).collect()
}

pub fn diff(diff: &Diff) -> Value {
    let mut document = json!({
        "a": diff.labels[0], "b": diff.labels[1], "differs": diff.differs(),
        "first_divergence": diff.first_divergence(),
    });
    let pairs = diff.pairs.iter().map(|pair| {
        let mut entry = json!({"a": pair.ids[0], "b": pair.ids[1], "from": pair.agent, "notes": pair.notes});
        entry["changes"] = changes(&pair.changes);
        entry
    });
    (document["inputs"], document["handoffs"]) = (changes(&diff.inputs), pairs.collect());
    document
}

pub fn trace(trace: &Trace<'_>) -> Value {
    let place = |finding: &Match| json!({"found": finding.presence, "field": finding.field, "now": finding.now});
    let steps = trace.steps.iter().map(|step| {
        json!({
            "id": step.handoff.id, "from": step.handoff.slot.agent, "replaced": step.replaced, "captured": step.is_captured(),
            "prompt": place(&step.prompt), "output": place(&step.output), "payload": place(&step.payload),
        })
    });
    let hops =
        trace.hops().map(|(handoff, hop)| json!({"id": handoff.id, "fate": hop.fate, "by": hop.stage, "now": hop.now}));
    json!({
        "text": trace.text, "input": place(&trace.input), "hops": Value::from_iter(hops),
        "handoffs": Value::from_iter(steps),
    })
}

pub fn rates(rates: &Rates) -> Value {
    let rate =
        |rate: &Rate| json!({"passed": rate.passed, "n": rate.of, "rate": rate.share(), "interval": rate.interval()});
    let sides = rates.sides.iter().enumerate().map(|(index, side)| {
        let runs = rates.ended().filter(|trial| trial.side == index).count();
        json!({"name": side.name, "about": side.about, "runs": runs, "totals": totals_entry(&rates.spent(Some(index)))})
    });
    let checks = rates.rows().map(|(measure, rates)| {
        let chance =
            if let [Some(before), Some(after)] = rates[..] { Some(after.chance_against(before)) } else { None };
        let sides: Value = rates.iter().map(|side| side.as_ref().map(rate)).collect();
        json!({"kind": measure.kind(), "agent": measure.agent(), "name": measure.name(), "sides": sides, "p_value": chance})
    });
    let runs = rates.trials.iter().map(|trial| {
        let missed: Value = rates.missed_by(trial).map(|it| json!({"agent": it.agent(), "name": it.name()})).collect();
        let side = rates.sides.get(trial.side).map(|side| &side.name);
        let mut entry = json!({
            "session": trial.session.to_string_lossy(), "side": side, "status": trial.status, "error": trial.error,
            "missed": missed, "route": trial.route,
        });
        entry["output"] = trial.output.clone().into();
        entry
    });
    let mut document = json!({
        "folder": rates.folder.to_string_lossy(), "planned": rates.planned, "notes": rates.notes,
        "sides": Value::from_iter(sides), "checks": Value::from_iter(checks),
    });
    document["runs"] = runs.collect();
    document
}

pub fn memory(views: &[MemoryView]) -> Value {
    let entry = |view: &MemoryView| {
        let changes = view.changes.iter().map(|change| {
            let mut entry = json!({
                "version": change.version, "kind": change.kind, "by": change.by, "handoff": change.handoff,
                "at": change.at,
            });
            entry["value"] = change.value.clone();
            entry
        });
        let last = view.changes.last();
        let mut entry =
            json!({"version": last.map(|it| it.version), "by": last.map(|it| &it.by), "at": last.map(|it| it.at)});
        (entry["value"], entry["changelog"]) = (view.value.clone(), changes.collect());
        (view.key.clone(), entry)
    };
    views.iter().map(entry).collect()
}

pub fn expectation(it: &Expectation) -> Value {
    json!({
        "id": it.id, "from": it.agent, "expect": it.source, "holds": it.objection.is_none(), "stale": it.stale.is_some(),
        "detail": it.objection,
    })
}
