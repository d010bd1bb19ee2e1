//! Reads one response, streamed or not, for a pipeline and for the proxy alike.

use std::collections::BTreeMap;
use std::fmt;

use serde_json::{Value, json};

use super::errors::{error_in, error_message, rejected_output};
use super::frames::{Frame, Frames};
use super::interface::Protocol;
use super::message::Usage;
use super::progress::{Answer, Incomplete, Progress, StopReason};
use super::stream_events::add_event;
use crate::base::{json, text};

pub const ENDED_EARLY: &str = "the stream ended early";
const REPLY_LIMIT: usize = 32 << 20;
/// A stream takes many times the bytes of its text.
const STREAM_LIMIT: usize = 32 * REPLY_LIMIT;
/// The most that Chat Completions allows.
const MOST_CHOICES: usize = 128;
const MOST_EVENTS: usize = 50_000;

/// Why a response holds no reply.
#[derive(Clone, Debug)]
pub enum Fault {
    /// With its status and its body.
    ServerError(u16, Value),
    /// Skipping a bad event could leave valid JSON with another meaning.
    MalformedEvent,
    /// With its text.
    NotAnApiResponse(String),
    /// With what is too large, and its limit in bytes.
    TooLarge(&'static str, usize),
    TooManyChoices,
    EndedEarly,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let message = |body: &Value| error_message(error_in(body).unwrap_or(body));
        match self {
            Self::ServerError(200..300, body) => write!(f, "the server sent an error{}", message(body)),
            Self::ServerError(status, body) => write!(f, "the server answered HTTP {status}{}", message(body)),
            Self::MalformedEvent => f.write_str("the server sent a malformed stream event"),
            Self::NotAnApiResponse(excerpt) => write!(f, "this is not an API response: {excerpt}"),
            Self::TooLarge(what, limit) => write!(f, "the {what} is larger than the limit of {} MB", limit >> 20),
            Self::TooManyChoices => write!(f, "the reply has more than the limit of {MOST_CHOICES} choices"),
            Self::EndedEarly => f.write_str(ENDED_EARLY),
        }
    }
}

#[derive(Default)]
pub struct ParsedReply {
    /// As much as arrived.
    pub answer: Answer,
    /// The reply as it would be without streaming, or the body of an error.
    pub document: Value,
    pub fault: Option<Fault>,
    pub incomplete: Option<Incomplete>,
    /// Such as audio, or a hosted tool's work.
    pub has_other_content: bool,
    pub is_streamed: bool,
    /// What the server wants back with the results of the tool calls.
    pub carried: Option<Value>,
    /// Those after the first, where the request asked for several.
    pub other_choices: Vec<ParsedReply>,
    /// Those of a stream, with their pieces of text joined, if the reader was to keep them.
    pub events: Vec<Value>,
}

pub struct ReplyReader {
    protocol: &'static dyn Protocol,
    pub status: u16,
    frames: Frames,
    progress: Progress,
    document: Value,
    is_streamed: bool,
    fault: Option<Fault>,
    bytes: usize,
    /// By their index.
    other_choices: BTreeMap<u64, ReplyReader>,
    events: Option<Vec<Value>>,
}

impl ReplyReader {
    pub fn new(protocol: &'static dyn Protocol, status: u16) -> Self {
        let (frames, progress, document, other_choices) = Default::default();
        Self {
            protocol,
            status,
            frames,
            progress,
            document,
            is_streamed: false,
            fault: None,
            bytes: 0,
            other_choices,
            events: None,
        }
    }

    pub fn keeping_events(self) -> Self {
        Self { events: Some(Vec::new()), ..self }
    }

    pub fn answer(&self) -> &Answer {
        &self.progress.answer
    }

    /// Whether the server has said that nothing more follows.
    pub fn is_done(&self) -> bool {
        self.progress.closed
    }

    /// Once there is one, no more is read.
    pub fn fault(&self) -> Option<&Fault> {
        self.fault.as_ref()
    }

    pub fn push(&mut self, bytes: &[u8]) {
        if self.fault.is_none() {
            self.bytes += bytes.len();
            let frames = self.frames.push(bytes);
            self.read_frames(frames, Fault::MalformedEvent);
        }
    }

    /// `unreadable` is the fault of a frame that is not JSON.
    fn read_frames(&mut self, frames: Vec<Frame>, unreadable: Fault) {
        let read = frames.into_iter().try_for_each(|frame| self.read_frame(frame, &unreadable));
        // Escapes can make a document larger than the text in it.
        let size = self.progress.size().max(self.frames.held() / 2);
        self.fault = read
            .err()
            .or((size > REPLY_LIMIT).then_some(Fault::TooLarge("reply", REPLY_LIMIT)))
            .or((self.bytes > STREAM_LIMIT).then_some(Fault::TooLarge("stream", STREAM_LIMIT)));
    }

    fn read_frame(&mut self, frame: Frame, unreadable: &Fault) -> Result<(), Fault> {
        let (Frame::Data(bytes) | Frame::Error(bytes) | Frame::Bare(bytes)) = &frame;
        let (is_event, as_text) = (matches!(frame, Frame::Data(_)), || String::from_utf8_lossy(bytes));
        let is_an_error = !(200..300).contains(&self.status) || matches!(frame, Frame::Error(_));
        match serde_json::from_slice::<Value>(bytes) {
            _ if bytes.trim_ascii() == b"[DONE]" => self.progress.closed = true,
            body if is_an_error => {
                return Err(Fault::ServerError(self.status, body.unwrap_or(as_text().trim().into())));
            }
            Ok(body) if error_in(&body).is_some() => {
                self.read_document(body.clone(), is_event)?;
                return Err(Fault::ServerError(self.status, body));
            }
            Ok(document) if is_event || self.protocol.is_whole_reply(&document) => {
                self.read_document(document, is_event)?
            }
            Ok(Value::Array(events)) if self.protocol.streams_whole_replies() && !events.is_empty() => events
                .iter()
                .try_for_each(|event| self.read_frame(Frame::Data(event.to_string().into()), unreadable))?,
            Err(error) if is_event || error.is_eof() => return Err(unreadable.clone()),
            _ => return Err(Fault::NotAnApiResponse(text::excerpt(&as_text(), 4000))),
        }
        Ok(())
    }

    fn read_document(&mut self, mut document: Value, is_event: bool) -> Result<(), Fault> {
        self.is_streamed =
            is_event && self.protocol.streams_whole_replies() || !self.protocol.is_whole_reply(&document);
        if !self.is_streamed {
            (self.document, self.progress.closed) = (document.clone(), true);
        }
        // A stream that never ends must not fill memory.
        self.events.take_if(|events| events.len() > MOST_EVENTS);
        self.events.iter_mut().filter(|_| self.is_streamed).for_each(|events| add_event(events, &document));
        self.pass_on_other_choices(&mut document)?;
        self.protocol.read(&document, !self.is_streamed, &mut self.progress);
        // No prompt is free, so this is a server that does not count.
        let usage = &mut self.progress.answer.usage;
        if (usage.input_tokens, usage.output_tokens) == (Some(0), Some(0)) {
            *usage = Usage::default();
        }
        if self.is_streamed && document.is_object() {
            if !self.document.is_object() {
                self.document = json!({});
            }
            let fields = self.protocol.envelope(document, &mut self.document);
            json::extend(&mut self.document, fields);
        }
        Ok(())
    }

    /// Leaves only the first. In a stream they come in turns, and only `index` tells them apart.
    fn pass_on_other_choices(&mut self, document: &mut Value) -> Result<(), Fault> {
        let key = self.protocol.choices_key();
        let Some(choices) = document.get_mut(key).and_then(Value::as_array_mut) else { return Ok(()) };
        for (position, mut choice) in (0..).zip(std::mem::take(choices)) {
            let index = choice["index"].as_u64().filter(|_| self.is_streamed).unwrap_or(position);
            if index == 0 || !choice.is_object() {
                choices.push(choice);
            } else if self.other_choices.len() < MOST_CHOICES {
                choice["index"] = 0.into();
                let reader = self.other_choices.entry(index).or_insert_with(|| Self::new(self.protocol, self.status));
                reader.read_document(json!({key: [choice]}), self.is_streamed)?;
            } else {
                return Err(Fault::TooManyChoices);
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> ParsedReply {
        if self.fault.is_none() {
            let frames = self.frames.finish();
            self.read_frames(frames, Fault::EndedEarly);
        }
        let Self { protocol, status, mut progress, mut document, is_streamed, fault, .. } = self;
        let has_ended = progress.closed || progress.stop_reason.is_some();
        let fault = match fault {
            None if !(200..300).contains(&status) => Some(Fault::ServerError(status, Value::Null)),
            fault => fault.or((!has_ended).then_some(Fault::EndedEarly)),
        };
        if let Some(Fault::ServerError(_, body)) = &fault
            && let Some(output) = rejected_output(body)
        {
            if !output.is_empty() {
                progress.answer.text = output.to_owned();
            }
            progress.stop_reason = Some(StopReason::OutputRejected);
        }
        progress.answer.tool_calls = progress.parts.requests();
        progress.answer.stop_reason = progress.stop_reason.as_ref().map(|reason| reason.word().to_owned());
        match &fault {
            Some(Fault::ServerError(_, body)) => document = body.clone(),
            None if is_streamed && document.is_object() => protocol.add_content(&progress, &mut document),
            _ => {}
        }
        let mut other_choices = Vec::new();
        for (index, mut reader) in self.other_choices.into_iter().filter(|_| fault.is_none()) {
            reader.progress.closed = progress.closed;
            let choice = reader.finish();
            if let Some(Value::Array(all)) = document.get_mut(protocol.choices_key()).filter(|_| is_streamed) {
                all.push(json::merged(&choice.document[protocol.choices_key()][0], json!({"index": index})));
            }
            other_choices.push(choice);
        }
        ParsedReply {
            incomplete: progress.incomplete().filter(|_| fault.is_none()),
            carried: protocol.carried(&progress.parts),
            has_other_content: progress.has_other_content,
            is_streamed,
            answer: progress.answer,
            document,
            events: self.events.filter(|_| fault.is_none()).unwrap_or_default(),
            fault,
            other_choices,
        }
    }
}
