//! The smallest real calls that show what a model and its server can do.

use std::sync::Arc;

use serde::Serialize;
use serde_json::json;

use super::client::Client;
use super::endpoint::Endpoint;
use super::failure::Remedy;
use super::request::Sent;
use crate::base::{Error, Result, json, text};
use crate::pipeline::{Agent, Origin, Pipeline, Source};
use crate::protocol::{Message, Role, ToolDefinition, ToolResult};

/// The cap leaves a model room to reason first.
const AGENTS: &str = r#"
[agents.text]
max_tokens = 2000
timeout = 180
next = "json"

[agents.json]
max_tokens = 2000
timeout = 180
contract = "capital"

[contracts.capital.schema]
type = "object"
required = ["city"]
additionalProperties = false
properties.city.type = "string"
"#;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Ability {
    Streaming,
    Schema,
    Tools,
}

pub struct Trial {
    pub ability: Ability,
    pub result: Result<()>,
    /// How its requests were changed to be taken, and what its replies lacked.
    pub notes: Vec<String>,
}

struct Tester<'a> {
    client: Client,
    model: &'a str,
    notes: Vec<String>,
    has_answered: bool,
}

/// Stops after the first, if the model cannot be reached at all.
pub async fn trials(model: &str) -> Result<Vec<Trial>> {
    Endpoint::resolve(model)?;
    let source = Source { origin: Origin::Builtin("doctor".into()), text: AGENTS.into(), files: Default::default() };
    let (pipeline, mut trials) = (Pipeline::restore(&source)?, Vec::new());
    let mut tester = Tester { client: Client::default(), model, notes: Vec::new(), has_answered: false };
    for ability in [Ability::Streaming, Ability::Schema, Ability::Tools] {
        let result = match ability {
            Ability::Streaming => tester.streaming(pipeline.agent("text")?).await,
            Ability::Schema => tester.schema(pipeline.agent("json")?).await,
            Ability::Tools => tester.tools(pipeline.agent("text")?).await,
        };
        trials.push(Trial { ability, result, notes: std::mem::take(&mut tester.notes) });
        if !tester.has_answered {
            break;
        }
    }
    Ok(trials)
}

fn asking(question: &str) -> Vec<Arc<Message>> {
    vec![Arc::new(Message::authored(Role::User, question))]
}

fn said(sent: &Sent) -> String {
    text::excerpt(&sent.answer.text, 80)
}

impl Tester<'_> {
    async fn ask(&mut self, agent: &Agent, messages: &[Arc<Message>], tools: &[ToolDefinition]) -> Result<Sent> {
        loop {
            let request = self.client.prepare(Endpoint::locate(self.model)?, &agent.into(), messages, tools)?;
            let mut sent = request.send(|_| (), std::future::pending()).await;
            match sent.result.take() {
                Some(Err(failure)) if matches!(failure.remedy, Remedy::Adapt(_)) => {
                    self.client.learn(&request, &agent.name, &failure);
                }
                Some(Err(failure)) => return Err(failure.error),
                _ => {
                    self.has_answered = true;
                    self.notes = request.notes.into_iter().chain(sent.rejection.clone()).collect();
                    return Ok(sent);
                }
            }
        }
    }

    async fn streaming(&mut self, agent: &Agent) -> Result<()> {
        let sent = self.ask(agent, &asking("Reply with one word: ready"), &[]).await?;
        if sent.answer.usage.input_tokens.is_none() {
            self.notes.push("the server counts no tokens, so costs are unknown and a budget stops the run".into());
        } else if Endpoint::locate(self.model)?.cost(&sent.answer).is_none() {
            self.notes.push("its price is unknown. Add it under [prices] in config.toml".into());
        }
        sent.is_streamed.then_some(()).ok_or_else(|| {
            Error::new("the reply came whole, and not as a stream")
                .hint("Runs work, but show no text until a call ends. Switch streaming on in the gateway.")
        })
    }

    async fn schema(&mut self, agent: &Agent) -> Result<()> {
        let question = r#"What is the capital of France? Reply with only a JSON object that has the key "city"."#;
        let sent = self.ask(agent, &asking(question), &[]).await?;
        json::parse(&sent.answer.text).is_ok_and(|reply| reply["city"].is_string()).then_some(()).ok_or_else(|| {
            Error::new(format!("the reply does not keep to the schema: {}", said(&sent))).hint(
                "Try another `structured_output` for this provider in config.toml, or give agents more `retries`.",
            )
        })
    }

    async fn tools(&mut self, agent: &Agent) -> Result<()> {
        let schema = json!({"properties": {"city": {"type": "string"}}, "required": ["city"]});
        let tools = [ToolDefinition {
            name: "get_weather".into(),
            description: "Gives the weather in a city.".into(),
            schema: schema.as_object().cloned().unwrap_or_default(),
        }];
        let mut messages = asking("What is the weather in Paris? Use the tool.");
        let sent = self.ask(agent, &messages, &tools).await?;
        if sent.answer.tool_calls.iter().all(|call| call.name != "get_weather") {
            return Err(Error::new(format!("the model did not call the tool, and said: {}", said(&sent)))
                .hint("Choose another model for agents that have `tools` or `receipt`."));
        }
        let mut tool_calls = sent.answer.tool_calls;
        let mut results = Vec::new();
        for (index, call) in tool_calls.iter_mut().enumerate() {
            if call.id.is_empty() {
                call.id = format!("baton_{index}");
            }
            let result = Some(ToolResult { id: call.id.clone(), is_error: false });
            results.push(Arc::new(Message { result, ..Message::added(Role::Tool, "Sunny, 21 degrees.") }));
        }
        let asked = Message { tool_calls, carried: sent.carried, ..Message::added(Role::Assistant, sent.answer.text) };
        messages.extend([Arc::new(asked)].into_iter().chain(results));
        self.ask(agent, &messages, &tools).await.map(drop)
    }
}
