//! A model call as a file has it, whatever the format, and the calls that make one run.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Map, Value, json};

use crate::base::json;
use crate::handoff::Check;
use crate::protocol::{Answer, Chat, Protocol};
use crate::session::{Evidence, Message, NotCaptured, Response};

/// Of a tool's result that is in no prompt, or of an error, in characters.
pub const KEPT_RESULT: usize = 500;

/// In a list or a transcript. Each call has all those before it, so the work grows with the square.
pub const LONGEST_HISTORY: usize = 10_000;

/// Those that a request offers, as Chat Completions has them. `None` where the file does not say.
pub type Tools = Option<Arc<Value>>;

#[derive(Clone)]
pub struct ModelCall {
    /// By which other calls of the file name it.
    pub key: String,
    /// This and the next two are set where the file states them.
    pub agent: Option<String>,
    pub conversation: Option<String>,
    /// By their keys.
    pub senders: Option<Vec<(String, Evidence)>>,
    pub model: String,
    pub provider: Option<String>,
    /// See [`crate::session::Reply::server`]. A tracer's `provider` is often only that of the SDK.
    pub server: Option<String>,
    pub protocol: &'static dyn Protocol,
    /// The request without its messages, where the file has it as it was sent.
    pub sent: Option<Arc<Value>>,
    pub tools: Tools,
    /// Such as its temperature and its output format, as Chat Completions has them.
    pub settings: Map<String, Value>,
    pub messages: Vec<Arc<Message>>,
    pub answer: Answer,
    pub reply_id: Option<String>,
    pub is_scripted: bool,
    /// What the server sent, where the file has that.
    pub response: Option<Response>,
    pub error: Option<String>,
    /// What came of its tool calls, by their places.
    pub results: BTreeMap<usize, Result<String, String>>,
    /// What its agent was told after it, where no call followed.
    pub unanswered: Vec<String>,
    /// Its start and its end, in microseconds.
    pub time: Option<(i64, i64)>,
    pub not_captured: Vec<NotCaptured>,
    /// Why something was not captured, and the switch that would capture it.
    pub remedy: Option<&'static str>,
    pub exported: Option<Box<Exported>>,
}

/// What only a trace from Baton itself has.
#[derive(Clone)]
pub struct Exported {
    /// Without, its times only give the order.
    pub has_times: bool,
    pub notes: Vec<String>,
    /// These two are set for the last call of a handoff.
    pub payload: Option<Value>,
    pub checks: Option<Vec<Check>>,
}

impl ModelCall {
    pub fn new(key: String, model: &str, messages: Vec<Arc<Message>>, tools: Tools) -> Self {
        Self {
            key,
            agent: None,
            conversation: None,
            senders: None,
            model: model.to_owned(),
            provider: None,
            server: None,
            protocol: &Chat,
            sent: None,
            not_captured: Vec::from_iter(tools.is_none().then_some(NotCaptured::Tools)),
            tools,
            settings: Map::new(),
            messages,
            answer: Answer::default(),
            reply_id: None,
            is_scripted: false,
            response: None,
            error: None,
            results: BTreeMap::new(),
            unanswered: Vec::new(),
            time: None,
            remedy: None,
            exported: None,
        }
    }

    /// For one of a transcript, which is one conversation. Its prompt is taken to be all that came before it.
    pub fn rebuilt(key: String, model: &str, history: Vec<Arc<Message>>, tools: Tools) -> Self {
        let mut call = Self { conversation: Some("1".into()), ..Self::new(key, model, history, tools) };
        call.not_captured.push(NotCaptured::Request);
        call
    }

    /// The request without its messages. One that is known by its parts alone is as Chat Completions would have it.
    pub fn outline(&self) -> Value {
        self.sent.as_deref().cloned().unwrap_or_else(|| {
            let mut outline = json!({"model": self.model, "messages": null});
            json::extend(&mut outline, json::without_nulls(json!({"tools": self.tools})));
            json::extend(&mut outline, self.settings.clone().into());
            outline
        })
    }

    pub fn is_captured(&self) -> bool {
        NotCaptured::leaves_the_content(&self.not_captured)
    }

    pub fn has_said_something(&self) -> bool {
        !self.answer.text.trim().is_empty() || !self.answer.tool_calls.is_empty()
    }
}

#[derive(Default)]
pub struct Recorded {
    /// That of its first trace, or of its session. It may be empty.
    pub id: String,
    pub name: Option<String>,
    pub calls: Vec<ModelCall>,
    /// How it failed, where that is known apart from its calls.
    pub error: Option<String>,
}

impl Recorded {
    pub fn of(id: &str, calls: Vec<ModelCall>) -> Self {
        Self { id: id.to_owned(), calls, ..Self::default() }
    }

    /// For a coding agent's, which is named after the folder that it worked in.
    pub fn in_folder(self, folder: &str) -> Self {
        Self { name: folder.rsplit(['/', '\\']).find(|part| !part.is_empty()).map(String::from), ..self }
    }

    /// In microseconds.
    pub fn started(&self) -> Option<i64> {
        self.calls.iter().filter_map(|call| Some(call.time?.0)).min()
    }
}

/// A time as RFC 3339 has it, in microseconds.
pub fn microseconds(time: &Value) -> Option<i64> {
    Some(time.as_str()?.parse::<jiff::Timestamp>().ok()?.as_microsecond())
}

/// Also one that is written as text.
pub fn count(number: &Value) -> Option<u64> {
    let as_a_fraction = || Some(number.as_f64().filter(|it| *it >= 0.0)? as u64);
    number.as_u64().or_else(|| number.as_str()?.parse().ok()).or_else(as_a_fraction)
}
