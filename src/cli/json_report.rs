//! The `--json` document. Scripts depend on it: add fields, and change none.

use std::path::Path;

use serde_json::{Value, json};

use crate::base::Money;
use crate::handoff::Check;
use crate::session::{Call, CallOutcome, Handoff, Hold, Run, Standing, Totals, Usage};

pub fn document(run: &Run, file: &Path) -> Value {
    let handoffs: Vec<Value> = run.history().map(|(handoff, standing)| handoff_entry(run, handoff, standing)).collect();
    let mut document = json!({
        "status": run.status(),
        "error": run.error().map(|error| error.to_string()),
        "output": null,
        "pipeline": run.start.name,
        "input": run.start.input,
        "file": file.to_string_lossy(),
        "branch": run.branch().id,
    });
    document["output"] = run.output().into();
    document["handoffs"] = handoffs.into();
    document["totals"] = totals_entry(&run.total);
    document["agents"] = run.by_agent.iter().map(|(agent, totals)| (agent.clone(), totals_entry(totals))).collect();
    document["calls"] = run.calls.values().map(|call| call_entry(call)).collect();
    document
}

fn totals_entry(totals: &Totals) -> Value {
    json!({"calls": totals.calls, "usage": totals.usage, "cost_usd": totals.cost().map(Money::dollars), "latency_ms": totals.latency_ms})
}

/// A completed call's reply is in its handoff. Any other keeps here what had arrived.
fn call_entry(call: &Call) -> Value {
    let (outcome, error) = match &call.outcome {
        CallOutcome::Done => ("done", None),
        CallOutcome::Cancelled => ("cancelled", None),
        CallOutcome::Failed(error) => ("failed", Some(error.to_string())),
    };
    json!({
        "id": call.id,
        "agent": call.slot.agent,
        "model": call.reply.model,
        "outcome": outcome,
        "error": error,
        "partial": (call.outcome != CallOutcome::Done).then_some(&call.reply.text),
        "notes": call.notes,
        "usage": call.reply.usage,
        "cost_usd": call.reply.cost.map(Money::dollars),
        "latency_ms": call.latency_ms,
    })
}

fn handoff_entry(run: &Run, handoff: &Handoff, standing: &Standing) -> Value {
    let (slot, answer) = (&handoff.slot, handoff.answer.as_deref());
    let messages = answer.into_iter().flat_map(|call| &call.messages);
    let prompt: Vec<Value> =
        messages.map(|message| json!({"role": message.role, "content": message.content()})).collect();
    let totals = Totals::of(run.calls_of(&handoff.calls));
    let usage = if totals.calls == 0 {
        Usage { input_tokens: Some(0), output_tokens: Some(0), ..Usage::default() }
    } else {
        totals.usage
    };
    let mut entry = json!({
        "id": handoff.id,
        "parent_id": slot.replaces.or(slot.inputs.first().copied()),
        "inputs": slot.inputs,
        "replaces": slot.replaces,
        "origin": handoff.origin,
        "step": handoff.step,
        "attempt": slot.attempt,
        "from": slot.agent,
        "to": handoff.to,
        "decision": standing.word(),
        "note": note(standing),
        "decisions": standing.decisions,
        "model": answer.map(|call| &call.reply.model),
        "source": answer.map(|call| call.reply.source),
        "stale": answer.is_some_and(|call| call.stale),
        "prompt": prompt,
        "raw": answer.map_or("", |call| &call.reply.text),
        "reasoning": answer.map(|call| &call.reply.reasoning).filter(|reasoning| !reasoning.is_empty()),
        "payload": null,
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
    entry
}

pub fn checks<'a>(checks: impl IntoIterator<Item = &'a Check>) -> Value {
    checks
        .into_iter()
        .map(|check| json!({"name": check.name, "result": check.result, "detail": check.detail}))
        .collect()
}

/// The note that a handoff was marked for review with.
pub fn note(standing: &Standing) -> Option<&str> {
    match &standing.hold {
        Some(Hold::Marked(note)) => note.as_deref(),
        _ => None,
    }
}
