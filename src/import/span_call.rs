//! Reads what one span says of a model call or of a tool's run, with no other span.

use serde_json::{Value, json};

use super::call::{Exported, KEPT_RESULT, ModelCall, count};
use super::dialects::{self, Content, HIDDEN};
use super::messages::opened;
use super::prompts::{Shared, stop_reason};
use super::settings::add_settings;
use super::span::Span;
use crate::base::{Money, http, json, text};
use crate::session::{Evidence, NotCaptured, Role, Usage};

const CONTENT_IS_OFF: &str = "To capture it, set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY and \
    OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental, or ENABLE_SENSITIVE_DATA=true for Agent Framework, and \
    leave TRACELOOP_TRACE_CONTENT and OPENINFERENCE_HIDE_* unset.";
const TOO_MANY_ATTRIBUTES: &str = "The tracer dropped attributes. Raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT.";
const TOO_LONG: &str = "The tracer cut a text short. Raise OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT.";

pub fn key(trace: &str, span: &str) -> String {
    format!("{trace}/{span}")
}

fn usage(span: &Span, of_the_reply: Usage) -> Usage {
    let stated = Some(dialects::langfuse_usage(span)).filter(|it| it.input_tokens.is_some()).unwrap_or(of_the_reply);
    let tokens = |keys: &[&str]| count(span.get(keys));
    let input = ["gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt"];
    let output = ["gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion"];
    let cached = [
        "gen_ai.usage.cache_read.input_tokens",
        "gen_ai.usage.cache_read_input_tokens",
        "llm.token_count.prompt_details.cache_read",
    ];
    let written = [
        "gen_ai.usage.cache_creation.input_tokens",
        "gen_ai.usage.cache_creation_input_tokens",
        "gen_ai.usage.cache_write.input_tokens",
        "llm.token_count.prompt_details.cache_write",
    ];
    let reasoning = [
        "gen_ai.usage.reasoning.output_tokens",
        "gen_ai.usage.reasoning_tokens",
        "llm.token_count.completion_details.reasoning",
        "llm.usage.reasoning_tokens",
    ];
    Usage {
        input_tokens: tokens(&input).or(stated.input_tokens),
        output_tokens: tokens(&output).or(stated.output_tokens),
        cached_tokens: tokens(&cached).or(stated.cached_tokens),
        cache_write_tokens: tokens(&written).or(stated.cache_write_tokens),
        reasoning_tokens: tokens(&reasoning).or(stated.reasoning_tokens),
    }
}

fn server(span: &Span) -> Option<String> {
    let of_parts = || {
        let port = count(span.get(&["server.port"])).map(|port| format!(":{port}")).unwrap_or_default();
        http::address(&format!("https://{}{port}", span.text(&["server.address"])?))
    };
    let url = span.text(&["gen_ai.openai.api_base", "openai.api_base"]).and_then(http::address);
    url.or_else(of_parts).map(|url| http::server_of(&url))
}

pub fn call(span: &Span, shared: &mut Shared) -> ModelCall {
    let Content { prompt, reply, tools, is_cut_short, is_flattened } = dialects::content(span, shared);
    let model = span
        .text(&["gen_ai.response.model", "llm.model_name", "gen_ai.request.model", "langfuse.observation.model.name"])
        .unwrap_or_default();
    let mut call = ModelCall::new(key(&span.trace, &span.id), model, prompt, tools);
    call.error = span.cause_of_failure();
    let (mut said, clipped) = (call.messages.iter().filter(|it| it.role != Role::System), span.clipped_messages());
    let lacks_a_prompt = said.clone().next().is_none() || said.any(|it| *it.text == *HIDDEN);
    let is_in_the_reply = |key: &&str| key.contains("output") || key.contains("completion");
    let (is_cut_short, has_lost_some) =
        (is_cut_short || !clipped.is_empty(), is_flattened && span.has_dropped_attributes);
    let gaps = [
        (lacks_a_prompt || has_lost_some || !clipped.iter().all(is_in_the_reply)).then_some(NotCaptured::Prompt),
        (reply.is_none() && call.error.is_none() || clipped.iter().any(is_in_the_reply)).then_some(NotCaptured::Reply),
    ];
    call.remedy = match gaps.iter().any(Option::is_some) {
        true if span.has_dropped_attributes => Some(TOO_MANY_ATTRIBUTES),
        true if is_cut_short => Some(TOO_LONG),
        // Some tracers write the prompt only with the reply.
        has_gaps => (has_gaps && call.error.is_none()).then_some(CONTENT_IS_OFF),
    };
    call.not_captured.extend(gaps.into_iter().flatten());
    call.answer = reply.unwrap_or_default();
    call.answer.usage = usage(span, call.answer.usage);
    let reason = stop_reason(span.get(&["gen_ai.response.finish_reasons", "llm.finish_reason"]));
    call.answer.stop_reason = call.answer.stop_reason.or(reason);
    let provider = span.text(&["gen_ai.provider.name", "llm.provider", "llm.system", "gen_ai.system"]);
    // Strands names itself there.
    call.provider = provider.map(str::to_lowercase).filter(|name| !name.starts_with("strands"));
    call.server = server(span);
    add_settings(span, &mut call);
    call.reply_id = span.text(&["gen_ai.response.id"]).map(String::from);
    call.time = (span.start > 0).then_some((span.start, span.end.max(span.start)));
    call.is_scripted = span.text(&["baton.source"]) == Some("scripted");
    if span.text(&["baton.call"]).is_some() {
        add_what_baton_has_exported(span, &mut call);
    }
    call
}

/// What the GenAI conventions have no attribute for.
fn add_what_baton_has_exported(span: &Span, call: &mut ModelCall) {
    let senders = span.links.iter().map(|link| {
        let evidence = link.attributes.get("baton.evidence").and_then(|it| serde_json::from_value(it.clone()).ok());
        (key(&link.trace, &link.span), evidence.unwrap_or(Evidence::Declared))
    });
    call.senders = Some(senders.collect());
    call.conversation = span.text(&["baton.conversation"]).map(String::from);
    call.exported = Some(Box::new(Exported {
        has_times: span.text(&["baton.times"]).is_none(),
        notes: serde_json::from_value(span.json("baton.notes")).unwrap_or_default(),
        payload: span.text(&["baton.payload"]).and_then(|payload| json::parse(payload).ok()),
        checks: span.text(&["baton.checks"]).and_then(|checks| serde_json::from_str(checks).ok()),
    }));
    call.answer.cost = count(span.get(&["baton.cost_nano_usd"])).map(Money);
    call.not_captured = serde_json::from_value(span.json("baton.not_captured")).unwrap_or_default();
    if let schema @ Value::Object(_) = span.json("baton.output_schema") {
        let format = json!({"type": "json_schema", "json_schema": {"name": "output", "schema": schema}});
        call.settings.insert("response_format".into(), format);
    }
}

pub struct ToolRun {
    pub name: String,
    /// Of the tool call. Some tracers leave it out.
    pub id: Option<String>,
    /// Its start, or the cause of its failure.
    pub result: Result<String, String>,
}

pub fn tool_run(span: &Span) -> Option<ToolRun> {
    let name = span.text(&["gen_ai.tool.name", "tool.name", "traceloop.entity.name"]).unwrap_or(&span.name).to_owned();
    let keys = ["gen_ai.tool.call.result", "output.value", "traceloop.entity.output", "langfuse.observation.output"];
    let result = match (span.cause_of_failure(), span.get(&keys)) {
        (Some(cause), _) => Err(cause),
        (None, Value::Null) => return None,
        (None, output) => {
            // LangChain has the whole message there.
            let message = Some(output).filter(|it| it.as_str().is_some_and(|it| it.contains("\"tool_call_id\"")));
            let message = message.map(opened).unwrap_or_default();
            let content = ["/data/content", "/output/kwargs/content", "/content"].map(|at| message.pointer(at));
            Ok(text::excerpt(&json::plain(content.into_iter().flatten().next().unwrap_or(output)), KEPT_RESULT))
        }
    };
    Some(ToolRun { name, id: span.text(&["gen_ai.tool.call.id"]).map(String::from), result })
}
