//! A reply as a payload, and what the request's own declarations and the user's contracts say of it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use serde_json::{Value, json};

use super::frameworks::{calls_in, receiver, slug};
use crate::base::{Error, Result, json, text};
use crate::expr::Scope;
use crate::handoff::{Check, Contract, FieldRule, Form, Schema, Verdict};
use crate::pipeline::{Checklists, Entry};
use crate::protocol::{self, Incomplete, Outline, StopReason};
use crate::session::{Call, Handoff, HandoffEvent, NotCaptured, Onward, Origin, Run, Slot, ToolRequest, ToolUse};

/// The check of a reply that was cut off or refused.
pub const COMPLETE: &str = "complete";

pub struct Checker {
    pub checklists: Checklists,
    /// An app sends the same schemas with every call. One that does not compile is `None`.
    schemas: Mutex<HashMap<String, Option<Arc<Schema>>>>,
}

/// What the app is given.
#[derive(Default)]
pub struct AppReply {
    pub text: String,
    pub calls: Vec<ToolRequest>,
}

pub struct Verdicts {
    pub checks: Vec<Check>,
    pub to: Vec<String>,
}

impl Verdicts {
    pub fn unreadable(why: String) -> Self {
        Self { checks: vec![Check::fail(Check::PARSED, why)], to: Vec::new() }
    }

    /// For a reply that is known only by its parts. One that was cut off or refused is no pass.
    pub fn with_stop_reason(mut self, word: Option<&str>) -> Self {
        let reason = StopReason::FAULTS.into_iter().find(|reason| Some(reason.word()) == word);
        self.checks.extend(reason.map(|reason| Check::warn(COMPLETE, Incomplete::Stopped(reason).to_string())));
        self
    }

    /// The run's next handoff, which goes back to the app.
    pub fn into_handoff(self, run: &Run, slot: Slot, payload: Option<&Value>) -> HandoffEvent {
        let (is_rerun, onward) =
            (slot.replaces.is_some() && slot.attempt == 1, Onward { app: true, ..Onward::default() });
        HandoffEvent { is_rerun, to: self.to, onward, ..run.new_handoff(run.next_id(), slot, payload, self.checks) }
    }

    /// The app may take any choice of a reply, so each check has the worst result that it has for any of them.
    pub fn add_choice(&mut self, number: usize, checks: Vec<Check>) {
        for check in checks.into_iter().filter(Check::objects) {
            let detail = format!("choice {number}: {}", check.detail.as_deref().unwrap_or("it does not hold"));
            // The payload is the first choice, so these fields are not in it.
            let check = Check { detail: Some(detail), fields: Vec::new(), ..check };
            match self.checks.iter_mut().find(|own| own.name == check.name) {
                Some(own) => *own = merged(&own.name.clone(), vec![own.clone(), check]),
                None => self.checks.push(check),
            }
        }
    }
}

/// Whether the payload of a call is its structured output, and not text and calls.
fn is_structured(outline: Outline<'_>, calls: &[ToolRequest]) -> bool {
    calls.is_empty() && outline.format().is_some()
}

/// Whatever should be JSON and is not stays a string. The app gets no repair, so none is made here.
fn as_json(text: &str) -> Value {
    json::parse(text).unwrap_or_else(|_| text.into())
}

impl AppReply {
    pub fn payload(&self, outline: Outline<'_>) -> Value {
        if is_structured(outline, &self.calls) {
            return as_json(&self.text);
        }
        let call = |call: &ToolRequest| {
            let mut entry = json!({"name": call.name});
            entry["arguments"] = ToolUse::value_of(&call.arguments);
            entry
        };
        let mut payload = json!({"text": self.text});
        if !self.calls.is_empty() {
            payload["tool_calls"] = self.calls.iter().map(call).collect();
        }
        payload
    }

    /// What a handoff gives the app. `None` where it is a call that failed.
    pub fn of(handoff: &Handoff) -> Result<Option<Self>> {
        let (Some(call), Some(_)) = (&handoff.answer, &handoff.payload) else { return Ok(None) };
        if handoff.origin != Origin::Edit {
            return Ok(Some(Self { text: call.reply.text.to_string(), calls: call.reply.tool_calls.clone() }));
        }
        let app_reply = Self::of_edit(call, Outline(&call.outline()?.1), &handoff.value().unwrap_or_default());
        app_reply.map(Some).map_err(|why| Error::new(format!("{} cannot be sent: {why}", handoff.id)))
    }

    /// What an edit of the reply to `call` says. A call keeps the id of the one in its place.
    pub fn of_edit(call: &Call, outline: Outline<'_>, payload: &Value) -> Result<Self, String> {
        if is_structured(outline, &call.reply.tool_calls) {
            return Ok(Self { text: json::plain(payload), calls: Vec::new() });
        }
        let shape = r#"write {"text": "…"}, with "tool_calls": [{"name": "…", "arguments": {…}}] for calls"#;
        let fields = payload.as_object().ok_or(shape)?;
        if let Some(other) = fields.keys().find(|key| !["text", "tool_calls"].contains(&key.as_str())) {
            return Err(format!("the app would not get `{}`: {shape}", text::excerpt(other, 40)));
        }
        let request = |(index, entry): (usize, &Value)| {
            let own = call.reply.tool_calls.get(index).map(|it| it.id.clone());
            let id = own.unwrap_or_else(|| format!("call_baton_{}_{index}", call.id));
            let arguments = entry.get("arguments").map_or("{}".into(), json::plain);
            Ok(ToolRequest { id, name: entry["name"].as_str().ok_or(shape)?.to_owned(), arguments: arguments.into() })
        };
        let calls = fields.get("tool_calls").map(|calls| calls.as_array().ok_or(shape)).transpose()?;
        let text = fields.get("text").filter(|it| !it.is_null()).map(|text| text.as_str().ok_or(shape)).transpose()?;
        let calls = calls.into_iter().flatten().enumerate().map(request).collect::<Result<_, &str>>()?;
        Ok(Self { text: text.unwrap_or_default().to_owned(), calls })
    }
}

fn merged(name: &str, checks: Vec<Check>) -> Check {
    let (fields, details): (Vec<_>, Vec<_>) =
        checks.iter().filter(|it| it.objects()).map(|it| (it.fields.clone(), it.detail.clone())).unzip();
    let detail = Some(details.into_iter().flatten().collect::<Vec<_>>().join("; ")).filter(|it| !it.is_empty());
    Check { fields: fields.concat(), ..Check::plain(name, Verdict::of(&checks).outcome(), detail) }
}

fn failed(why: String, field: String) -> Check {
    Check { fields: vec![field], ..Check::fail("", why) }
}

/// A check of the arguments of one call, as a check of the whole payload.
fn of_call(check: Check, index: usize, name: &str) -> Check {
    let fields = check.fields.iter().map(|field| format!("/tool_calls/{index}/arguments{field}")).collect();
    Check {
        fields,
        detail: check.detail.as_ref().map(|detail| format!("{}: {detail}", text::excerpt(name, 64))),
        ..check
    }
}

/// Whether it is more than a checklist.
fn has_form(contract: &Contract) -> bool {
    ["schema", "format"].iter().any(|key| contract.definition.get(key).is_some())
}

fn contract_in<'a>(entries: &'a [Entry], name: &str) -> Option<&'a Contract> {
    entries.iter().find(|entry| slug(&entry.name) == slug(name))?.contract.as_deref()
}

impl Checker {
    pub fn new(checklists: Checklists) -> Self {
        Self { checklists, schemas: Mutex::default() }
    }

    /// With the contracts that the run was recorded with.
    pub fn of(run: &Run) -> Result<Self> {
        Ok(Self::new(run.start.contracts.as_ref().map(Checklists::restore).transpose()?.unwrap_or_default()))
    }

    /// Of the names that an agent goes by, the first that has a contract.
    pub fn name_with_a_contract<'a>(&self, names: &'a [String]) -> Option<&'a String> {
        names.iter().find(|name| contract_in(&self.checklists.agents, name).is_some())
    }

    /// Whether a contract of the user's could reject a reply to this request.
    pub fn has_contract(&self, agent: &str, outline: Outline<'_>) -> bool {
        contract_in(&self.checklists.agents, agent).is_some()
            || outline.tools().any(|tool| contract_in(&self.checklists.tools, tool.name).is_some())
    }

    fn against(&self, schema: &Value, value: &Value) -> Check {
        let mut schemas = self.schemas.lock().unwrap_or_else(PoisonError::into_inner);
        let compiled =
            schemas.entry(schema.to_string()).or_insert_with(|| Schema::compile(schema.clone()).ok().map(Arc::new));
        let unusable = || Check::warn("", "the request's schema cannot be used");
        compiled.as_ref().map_or_else(unusable, |schema| schema.check(value))
    }

    /// For a call of which these parts are not known. Where that is its tools, any will do.
    pub fn reply_lacking(
        &self,
        parts: &[NotCaptured],
        agent: &str,
        outline: Outline<'_>,
        app_reply: &AppReply,
    ) -> Verdicts {
        if !parts.contains(&NotCaptured::Tools) || outline.tools().next().is_some() {
            return self.reply(agent, outline, app_reply);
        }
        let mut offering = outline.0.clone();
        let tool = |call: &ToolRequest| json!({"type": "function", "function": {"name": call.name}});
        offering["tools"] = app_reply.calls.iter().map(tool).collect();
        self.reply(agent, Outline(&offering), app_reply)
    }

    pub fn reply(&self, agent: &str, outline: Outline<'_>, app_reply: &AppReply) -> Verdicts {
        let (mut parsed, mut fits, mut own, scope) = (Vec::new(), Vec::new(), Vec::new(), Scope::for_checks());
        let mut hold_to = |contract: &Contract, checks: Vec<Check>, place: &dyn Fn(Check) -> Check| {
            let named = |check: Check| match check.name.as_str() {
                Check::PARSED if !check.objects() => None,
                Check::PARSED | Check::SCHEMA => {
                    has_form(contract).then(|| Check { name: format!("{} {}", contract.name, check.name), ..check })
                }
                _ => Some(check),
            };
            own.extend(checks.into_iter().filter_map(named).map(place));
        };
        if let Some(schema) = outline.format().filter(|_| app_reply.calls.is_empty()) {
            match json::parse(&app_reply.text) {
                Ok(value) => fits.push(self.against(&schema, &value)),
                Err(invalid) => {
                    parsed.push(failed(format!("the output is not JSON: {}", invalid.reason), String::new()))
                }
            }
        }
        for (index, ToolRequest { name, arguments, .. }) in app_reply.calls.iter().enumerate() {
            let declared = outline.tools().find(|tool| tool.name == name);
            match (protocol::parse_arguments(arguments).map(Value::from), declared) {
                (_, None) => {
                    let hint = text::suggest(name, outline.tools().map(|tool| tool.name));
                    let why = format!("the request offers no tool `{}`. {hint}", text::excerpt(name, 64));
                    fits.push(failed(why, format!("/tool_calls/{index}/name")));
                }
                (Err(error), _) => parsed.push(of_call(failed(error.message, String::new()), index, name)),
                (Ok(arguments), Some(declared)) => {
                    fits.extend(declared.schema.map(|schema| of_call(self.against(&schema, &arguments), index, name)));
                    if let Some(contract) = contract_in(&self.checklists.tools, name) {
                        hold_to(contract, contract.judge_payload(arguments, &scope).checks, &|it| {
                            of_call(it, index, name)
                        });
                    }
                }
            }
        }
        let to: Vec<String> = calls_in(&app_reply.text, &app_reply.calls).iter().filter_map(receiver).collect();
        if let Some(contract) = contract_in(&self.checklists.agents, agent) {
            // A form is for the text of an answer. A bare checklist is also for a handoff, and neither for other calls.
            let checks = match has_form(contract) {
                true if app_reply.calls.is_empty() => contract.judge_reply(&app_reply.text, &scope).checks,
                false if app_reply.calls.is_empty() || !to.is_empty() => {
                    contract.judge_payload(app_reply.payload(outline), &scope).checks
                }
                _ => Vec::new(),
            };
            // The fields that a contract reads out of a text are not in the payload, which has only the text.
            let is_in_text = has_form(contract) && !is_structured(outline, &app_reply.calls);
            hold_to(contract, checks, &|check| match is_in_text && !check.fields.is_empty() {
                true => Check { fields: vec!["/text".into()], ..check },
                false => check,
            });
        }
        let schema = (!fits.is_empty()).then(|| merged(Check::SCHEMA, fits));
        Verdicts { checks: [merged(Check::PARSED, parsed)].into_iter().chain(schema).chain(own).collect(), to }
    }

    /// An edit is judged in full.
    pub fn edit(&self, run: &Run, old: &Handoff, payload: &Value) -> Result<Verdicts> {
        let Some(call) = &old.answer else {
            return Ok(Verdicts { checks: context_checks(payload), to: old.to.clone() });
        };
        let (_, outline) = call.outline()?;
        Ok(match AppReply::of_edit(call, Outline(&outline), payload) {
            Ok(app_reply) => self.reply_lacking(
                &call.not_captured,
                run.logged_agent(run.recorded_as(old)),
                Outline(&outline),
                &app_reply,
            ),
            Err(why) => Verdicts::unreadable(why),
        })
    }

    pub fn form_of(old: &Handoff) -> Form {
        let is_text =
            |call: &Call| call.outline().is_ok_and(|(_, it)| !is_structured(Outline(&it), &call.reply.tool_calls));
        if old.answer.as_deref().is_some_and(is_text) { Form::Text } else { Form::Json }
    }

    /// What the request declares of a field of its structured output, or of a tool's arguments.
    pub fn field_rule(old: &Handoff, pointer: &str) -> Option<FieldRule> {
        let (call, keys) = (old.answer.as_ref()?, json::keys(pointer));
        let (_, outline) = call.outline().ok()?;
        let (outline, keys) = (Outline(&outline), Vec::from_iter(keys.iter().map(String::as_str)));
        let (schema, inner) = match &keys[..] {
            _ if is_structured(outline, &call.reply.tool_calls) => (outline.format()?, &keys[..]),
            ["tool_calls", _, "name"] => (json!({"enum": Vec::from_iter(outline.tools().map(|it| it.name))}), &[][..]),
            ["tool_calls", index, "arguments", inner @ ..] => {
                let name = old.value()?.pointer(&json::pointer(["tool_calls", index, "name"]))?.clone();
                (outline.tools().find(|tool| name == tool.name)?.schema?.into_owned(), inner)
            }
            _ => return None,
        };
        Some(Schema::compile(schema).ok()?.rule_at(&json::pointer(inner.iter().copied())))
    }

    /// Why an edit cannot be written in the app's protocol at all, so that no override could send it.
    pub fn unsendable(old: &Handoff, payload: &Value) -> bool {
        match old.answer.as_ref().and_then(|call| Some((call, call.outline().ok()?.1))) {
            Some((call, outline)) => AppReply::of_edit(call, Outline(&outline), payload).is_err(),
            None => !payload.is_object(),
        }
    }
}

/// For the context of a request that is held.
pub fn context_checks(context: &Value) -> Vec<Check> {
    let turns = protocol::conversation_in(context).unwrap_or(&Value::Null);
    let is_a_list = turns.as_array().is_some_and(|turns| !turns.is_empty() && turns.iter().all(Value::is_object));
    if !is_a_list && !context["input"].is_string() {
        return vec![Check::fail(
            Check::PARSED,
            "`messages`, `input` or `contents` must be a list of messages, with one at least",
        )];
    }
    vec![Check::pass(Check::PARSED)]
}
