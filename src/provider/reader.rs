//! Reads one response to a verdict: a whole answer, or the reason that it is not one.

use serde_json::Value;

use super::Answer;
use super::failure::{self, Failure, Head};
use super::frames::{Frame, Frames};
use super::wire::{self, Ending, Progress};
use crate::base::text;

pub const REPLY_LIMIT: usize = 32 << 20;

pub struct Reader<'a> {
    head: &'a Head<'a>,
    frames: Frames,
    progress: Progress,
}

impl<'a> Reader<'a> {
    pub fn new(head: &'a Head<'a>) -> Self {
        Self { head, frames: Frames::default(), progress: Progress::default() }
    }

    /// Whether the server has said that nothing more follows.
    pub fn is_done(&self) -> bool {
        self.progress.closed
    }

    pub fn push(&mut self, bytes: &[u8], answer: &mut Answer) -> Result<(), Failure> {
        for frame in self.frames.push(bytes) {
            self.read(frame, answer, "the server sent a malformed stream event")?;
        }
        // Escapes can make a document larger than the text in it.
        self.within_limit(answer, self.frames.held() / 2)
    }

    fn within_limit(&self, answer: &Answer, unread: usize) -> Result<(), Failure> {
        if unread.max(answer.text.len() + answer.reasoning.len() + self.progress.held()) <= REPLY_LIMIT {
            return Ok(());
        }
        let cause = format!("the reply is larger than the limit of {} MB", REPLY_LIMIT >> 20);
        Err(Failure::lasting(cause, "The model may be looping. Set the agent's `max_tokens`."))
    }

    pub fn finish(mut self, answer: &mut Answer) -> Result<(), Failure> {
        for frame in self.frames.finish() {
            self.read(frame, answer, failure::ENDED_EARLY)?;
        }
        if !self.head.succeeded() {
            return Err(self.head.failure(&Value::Null));
        }
        self.within_limit(answer, 0)?;
        let (tool_calls, carried) = self.progress.tool_calls(self.head.endpoint);
        let Progress { ending, closed, refusal, .. } = self.progress;
        let ending =
            ending.or(closed.then_some(Ending::Complete)).ok_or_else(|| Failure::passing(failure::ENDED_EARLY))?;
        match Failure::of_ending(&ending, &refusal) {
            Some(failure) => Err(failure),
            None if !tool_calls.is_empty() => {
                (answer.tool_calls, answer.carried) = (tool_calls, carried);
                Ok(())
            }
            None if ending == Ending::ToolCalls => Err(Failure::lasting(
                "the model stopped to call a tool, and named none",
                "Try again, or try another model.",
            )),
            None if answer.text.trim().is_empty() => {
                Err(Failure::lasting("the model sent an empty response", "Try again, or try another model."))
            }
            None => Ok(()),
        }
    }

    /// `unreadable` is the cause to give if the frame is not JSON.
    fn read(&mut self, frame: Frame, answer: &mut Answer, unreadable: &str) -> Result<(), Failure> {
        let (Frame::Data(bytes) | Frame::Error(bytes) | Frame::Bare(bytes)) = &frame;
        if bytes.trim_ascii() == b"[DONE]" {
            self.progress.closed = true;
            return Ok(());
        }
        let (document, as_text) = (serde_json::from_slice::<Value>(bytes), || String::from_utf8_lossy(bytes));
        if !self.head.succeeded() || matches!(frame, Frame::Error(_)) {
            return Err(self.head.failure(&document.unwrap_or_else(|_| as_text().into())));
        }
        let (protocol, is_event) = (self.head.endpoint.protocol, matches!(frame, Frame::Data(_)));
        match document {
            Ok(document)
                if is_event || wire::is_whole_reply(protocol, &document) || failure::error_in(&document).is_some() =>
            {
                wire::read(protocol, &document, &mut self.progress, answer);
                failure::error_in(&document).map_or(Ok(()), |_| Err(self.head.failure(&document)))
            }
            // Skipping a bad event could leave valid JSON with another meaning.
            Err(error) if is_event || error.is_eof() => Err(Failure::passing(unreadable)),
            _ => {
                let cause = format!("this is not an API response: {}", text::excerpt(&as_text(), 4000));
                Err(Failure::lasting(cause, format!("Check {}.", self.head.endpoint.url_setting)))
            }
        }
    }
}
