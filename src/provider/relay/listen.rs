//! Follows a reply as it passes, and puts it together as the document that it would have been without streaming.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::base::{Error, json, text};
use crate::config::Protocol;
use crate::provider::failure::{self, Failure};
use crate::provider::frames::{Frame, Frames};
use crate::provider::reader::REPLY_LIMIT;
use crate::provider::{Answer, wire};

/// The most that the protocol allows.
const MOST_CHOICES: usize = 128;

pub struct Listener {
    protocol: Protocol,
    status: u16,
    frames: Frames,
    progress: wire::Progress,
    pub answer: Answer,
    document: Value,
    is_streamed: bool,
    fault: Option<String>,
    size: usize,
    /// Each follows one more choice of a chat reply, by its index.
    other_choices: BTreeMap<u64, Listener>,
}

pub struct Heard {
    pub answer: Answer,
    /// The whole reply, or the body of an error.
    pub document: Value,
    /// Why there is no reply.
    pub error: Option<Error>,
    /// Why the reply is less than an answer, such as a token limit.
    pub shortfall: Option<String>,
    /// The choices after the first, where the request asked for several.
    pub other_choices: Vec<Heard>,
}

impl Heard {
    pub fn nothing(error: Error) -> Self {
        Self {
            answer: Answer::default(),
            document: super::error_body(&error.cause),
            error: Some(error),
            shortfall: None,
            other_choices: Vec::new(),
        }
    }
}

impl Listener {
    pub fn new(protocol: Protocol, status: u16) -> Self {
        let (frames, progress, answer, document, other_choices) = Default::default();
        Self {
            protocol,
            status,
            frames,
            progress,
            answer,
            document,
            is_streamed: false,
            fault: None,
            size: 0,
            other_choices,
        }
    }

    /// Whether the server has said that nothing more follows.
    pub fn is_done(&self) -> bool {
        self.progress.closed
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.size += bytes.len();
        if self.is_too_large() {
            self.fault = Some(format!("the reply is larger than the {} MB that Baton records", REPLY_LIMIT >> 20));
        } else {
            self.frames.push(bytes).into_iter().for_each(|frame| self.read(frame));
        }
    }

    /// A stream takes many times the bytes of its text.
    pub fn is_too_large(&self) -> bool {
        self.size > 8 * REPLY_LIMIT
            || self.frames.held().max(self.answer.text.len() + self.progress.held()) > REPLY_LIMIT
    }

    fn read(&mut self, frame: Frame) {
        let (Frame::Data(bytes) | Frame::Error(bytes) | Frame::Bare(bytes)) = &frame;
        let is_event = matches!(frame, Frame::Data(_));
        let document =
            serde_json::from_slice(bytes).unwrap_or_else(|_| Value::from(String::from_utf8_lossy(bytes).trim()));
        if document == "[DONE]" {
            self.progress.closed = true;
        } else if let Some(error) = failure::error_in(&document).or((self.status >= 300).then_some(&document)) {
            let status =
                if self.status >= 300 { format!("answered HTTP {}", self.status) } else { "sent an error".into() };
            self.fault = Some(format!("the server {status}{}", failure::said(error)));
            self.document = document;
        } else if !document.is_object() || !is_event && !wire::is_whole_reply(self.protocol, &document) {
            self.fault
                .get_or_insert(format!("this is not an API response: {}", text::excerpt(&json::plain(&document), 200)));
        } else {
            self.read_document(document);
        }
    }

    fn read_document(&mut self, mut document: Value) {
        self.is_streamed = !wire::is_whole_reply(self.protocol, &document);
        if !self.is_streamed {
            self.document = document.clone();
        }
        self.pass_on_other_choices(&mut document);
        wire::read(self.protocol, &document, &mut self.progress, &mut self.answer);
        if self.is_streamed {
            self.note_envelope(document);
        }
    }

    /// Leaves only the first. In a stream they come in turns, and only `index` tells them apart.
    fn pass_on_other_choices(&mut self, document: &mut Value) {
        let Some(choices) = document.get_mut("choices").and_then(Value::as_array_mut) else { return };
        for (position, mut choice) in (0..).zip(std::mem::take(choices)) {
            let index = choice["index"].as_u64().filter(|_| self.is_streamed).unwrap_or(position);
            if index == 0 || !choice.is_object() {
                choices.push(choice);
            } else if self.other_choices.len() < MOST_CHOICES {
                choice["index"] = 0.into();
                let listener = self.other_choices.entry(index).or_insert_with(|| Self::new(self.protocol, self.status));
                listener.read_document(json!({"choices": [choice]}));
            } else {
                self.fault = Some(format!("the reply has more than {MOST_CHOICES} choices"));
            }
        }
    }

    /// Keeps what a stream says of the reply besides its content.
    fn note_envelope(&mut self, mut event: Value) {
        let without_nulls = |value: Value| match value {
            Value::Object(fields) => fields.into_iter().filter(|(_, value)| !value.is_null()).collect(),
            _ => json!({}),
        };
        if !self.document.is_object() {
            self.document = json!({});
        }
        let told = match self.protocol {
            Protocol::Responses => event["response"].take(),
            Protocol::Messages if event["type"] == "message_delta" => {
                json::extend(&mut self.document["usage"], without_nulls(event["usage"].take()));
                event["delta"].take()
            }
            Protocol::Messages => event["message"].take(),
            Protocol::Chat => {
                event["finish_reason"] = event["choices"][0]["finish_reason"].clone();
                without_nulls(event)
            }
        };
        json::extend(&mut self.document, told);
    }

    /// `broke` is why the body ended, if that was not its end.
    pub fn finish(mut self, broke: Option<String>) -> Heard {
        self.frames.finish().into_iter().for_each(|frame| self.read(frame));
        self.answer.tool_calls = self.progress.parts.requests();
        let ending = self.progress.ending.take().or(self.progress.closed.then_some(wire::Ending::Complete));
        let fault = match (self.fault.take(), &ending) {
            (None, None) if self.status >= 300 => Some(format!("the server answered HTTP {}", self.status)),
            (None, None) => Some(broke.unwrap_or_else(|| failure::ENDED_EARLY.into())),
            (fault, _) => fault,
        };
        let mut other_choices = Vec::new();
        if self.is_streamed && fault.is_none() {
            self.fill_in_content();
        }
        for (index, mut listener) in std::mem::take(&mut self.other_choices) {
            listener.progress.closed = self.progress.closed;
            let heard = listener.finish(None);
            if let (true, None, Some(choice)) = (self.is_streamed, &fault, heard.document.pointer("/choices/0")) {
                let mut choice = choice.clone();
                json::extend(&mut choice, json!({"index": index}));
                self.document
                    .get_mut("choices")
                    .and_then(Value::as_array_mut)
                    .into_iter()
                    .for_each(|all| all.push(choice.take()));
            }
            other_choices.push(heard);
        }
        let shortfall = ending.and_then(|ending| Failure::of_ending(&ending, &self.progress.refusal));
        Heard {
            answer: self.answer,
            document: self.document,
            error: fault.map(|cause| Error::new(text::excerpt(&cause, 500))),
            shortfall: shortfall.map(|failure| failure.error.cause),
            other_choices,
        }
    }

    fn fill_in_content(&mut self) {
        let (parts, document) = (&self.progress.parts.all, &mut self.document);
        let with_arguments = |key: &str, part: &wire::Part, write: fn(&str) -> Value| {
            let mut value = part.value.clone();
            json::extend(&mut value, part.call.iter().map(|call| (key, write(&call.arguments))).collect());
            value
        };
        match self.protocol {
            Protocol::Responses if json::items(&document["output"]).next().is_some() => {}
            Protocol::Responses => {
                document["output"] =
                    parts.iter().map(|part| with_arguments("arguments", part, |it| it.into())).collect();
            }
            Protocol::Messages => {
                let input = |text: &str| json::parse(text).unwrap_or_else(|_| json!({}));
                document["content"] = parts.iter().map(|part| with_arguments("input", part, input)).collect();
            }
            Protocol::Chat => {
                let text = Some(&self.answer.text).filter(|text| !text.is_empty());
                let mut message = json!({"role": "assistant", "content": text});
                for part in parts {
                    let Some(call) = &part.call else {
                        json::extend(&mut message, part.value.clone());
                        continue;
                    };
                    let mut written = super::encode::chat_call(call);
                    part.value.get("extra_content").into_iter().for_each(|it| written["extra_content"] = it.clone());
                    message["tool_calls"] = json::items(&message["tool_calls"]).cloned().chain([written]).collect();
                }
                if !self.progress.refusal.is_empty() {
                    message["refusal"] = self.progress.refusal.as_str().into();
                }
                let mut take = |key: &str| document.as_object_mut()?.shift_remove(key);
                let (reason, _padding) = (take("finish_reason"), take("obfuscation"));
                document["object"] = "chat.completion".into();
                document["choices"] = json!([{"index": 0, "message": message, "finish_reason": reason}]);
            }
        }
    }
}
