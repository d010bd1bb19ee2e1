//! The OpenAI Chat Completions protocol.

use serde_json::{Value, json};

use super::{Answer, Request, failure};
use crate::base::{Error, Result};

pub const PATH: &str = "chat/completions";

pub fn body(model: &str, request: &Request<'_>) -> Value {
    let messages: Vec<Value> =
        request.messages.iter().map(|message| json!({"role": message.role, "content": message.content()})).collect();
    let mut body =
        json!({"model": model, "messages": messages, "stream": true, "stream_options": {"include_usage": true}});
    if let Some((name, schema)) = request.schema {
        let name: String = name.chars().take(64).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
        body["response_format"] = json!({"type": "json_schema", "json_schema": {"name": name, "schema": schema}});
    }
    body
}

#[derive(Default)]
pub struct Decoder {
    finish_reason: Option<String>,
    refusal: String,
}

impl Decoder {
    pub fn is_whole_reply(document: &Value) -> bool {
        document["choices"][0]["message"].is_object()
    }

    /// Reads one chunk of a stream, or a reply that was not streamed.
    pub fn read(&mut self, document: &Value, answer: &mut Answer) {
        let choice = &document["choices"][0];
        let whole = Self::is_whole_reply(document) && !choice["delta"].is_object();
        let delta = &choice[if whole { "message" } else { "delta" }];
        answer.text.extend(delta["content"].as_str());
        answer.reasoning.extend(delta["reasoning_content"].as_str().or(delta["reasoning"].as_str()));
        self.refusal.extend(delta["refusal"].as_str());
        // Some gateways say `stop` on every chunk, so a finish reason does not end the reading.
        let reason = choice["finish_reason"].as_str().filter(|reason| !reason.is_empty()).or(whole.then_some("stop"));
        if reason.is_some() && self.finish_reason.as_deref().is_none_or(|earlier| earlier == "stop") {
            self.finish_reason = reason.map(String::from);
        }
        for usage in [&document["x_groq"]["usage"], &document["usage"]] {
            answer.usage.input_tokens = usage["prompt_tokens"].as_u64().or(answer.usage.input_tokens);
            answer.usage.output_tokens = usage["completion_tokens"].as_u64().or(answer.usage.output_tokens);
        }
    }

    /// `done` says whether the closing sentinel arrived.
    pub fn finish(&self, done: bool) -> Result<()> {
        match self.finish_reason.as_deref() {
            _ if !self.refusal.is_empty() => {
                Err(Error::new(format!("the model refused: {}", self.refusal)).hint("Reword the prompt."))
            }
            Some("length") => Err(Error::new("the output token limit was reached, so the reply is cut off")
                .hint("Ask for less, or try again.")),
            Some("content_filter") => {
                Err(Error::new("the provider's content filter stopped the reply").hint("Reword the prompt."))
            }
            Some("error") => Err(Error::new("the server failed in mid-stream").hint(failure::TRY_AGAIN)),
            None if !done => Err(Error::new(failure::ENDED_EARLY).hint(failure::TRY_AGAIN)),
            _ => Ok(()),
        }
    }
}
