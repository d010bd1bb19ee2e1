//! Reads one response to a verdict: a whole answer, or the reason that it is not one.

use serde_json::Value;

use super::chat::Decoder;
use super::frames::{Frame, Frames};
use super::{Answer, Endpoint, failure};
use crate::base::{Error, Result, text};

const REPLY_LIMIT: usize = 32 << 20;

pub struct Reader<'a> {
    status: u16,
    endpoint: &'a Endpoint,
    frames: Frames,
    decoder: Decoder,
    done: bool,
}

impl<'a> Reader<'a> {
    pub fn new(status: u16, endpoint: &'a Endpoint) -> Self {
        Self { status, endpoint, frames: Frames::default(), decoder: Decoder::default(), done: false }
    }

    /// Whether the server has said that nothing more follows.
    pub fn is_done(&self) -> bool {
        self.done
    }

    pub fn push(&mut self, bytes: &[u8], answer: &mut Answer) -> Result<()> {
        for frame in self.frames.push(bytes) {
            self.read(frame, answer, "the server sent a malformed stream event")?;
        }
        if answer.text.len() + answer.reasoning.len() > REPLY_LIMIT || self.frames.held() > 2 * REPLY_LIMIT {
            let cause = format!("the reply is larger than the limit of {} MB", REPLY_LIMIT >> 20);
            return Err(Error::new(cause).hint("The model may be looping. Ask for less, or try another model."));
        }
        Ok(())
    }

    pub fn finish(mut self, answer: &mut Answer) -> Result<()> {
        for frame in self.frames.finish() {
            self.read(frame, answer, failure::ENDED_EARLY)?;
        }
        if !self.succeeded() {
            return Err(failure::of_response(self.status, &Value::Null, self.endpoint));
        }
        self.decoder.finish(self.done)?;
        if answer.text.trim().is_empty() {
            return Err(Error::new("the model sent an empty response").hint("Try again, or try another model."));
        }
        Ok(())
    }

    fn succeeded(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// `unreadable` is the cause to give if the frame is not JSON.
    fn read(&mut self, frame: Frame, answer: &mut Answer, unreadable: &str) -> Result<()> {
        let (Frame::Data(bytes) | Frame::Error(bytes) | Frame::Bare(bytes)) = &frame;
        if bytes.trim_ascii() == b"[DONE]" {
            self.done = true;
            return Ok(());
        }
        let (document, as_text) = (serde_json::from_slice::<Value>(bytes), || String::from_utf8_lossy(bytes));
        if !self.succeeded() || matches!(frame, Frame::Error(_)) {
            let body = document.unwrap_or_else(|_| as_text().into());
            return Err(failure::of_response(self.status, &body, self.endpoint));
        }
        match document {
            Ok(document) if failure::is_reported_in(&document) => {
                Err(failure::of_response(self.status, &document, self.endpoint))
            }
            Ok(document) if matches!(frame, Frame::Data(_)) || Decoder::is_whole_reply(&document) => {
                self.decoder.read(&document, answer);
                Ok(())
            }
            // Skipping a bad event could leave valid JSON with another meaning.
            Err(error) if matches!(frame, Frame::Data(_)) || error.is_eof() => {
                Err(Error::new(unreadable).hint(failure::TRY_AGAIN))
            }
            _ => {
                let cause = format!("this is not an API response: {}", text::excerpt(&as_text(), 2000));
                Err(Error::new(cause).hint(format!("Check {}.", self.endpoint.url_variable)))
            }
        }
    }
}
