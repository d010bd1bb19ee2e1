//! Cuts a response body into documents, whether it is a stream of server-sent events or one plain body.
//!
//! SSE crates drop what servers use to report failure: an `error:` field, a bare JSON line, and a
//! last event with no blank line after it.

pub enum Frame {
    Data(Vec<u8>),
    /// The value of an `error:` field.
    Error(Vec<u8>),
    /// Text outside any event: a whole JSON reply, an error or a web page.
    Bare(Vec<u8>),
}

#[derive(Default)]
pub struct Frames {
    line: Vec<u8>,
    after_return: bool,
    data: Vec<u8>,
    bare: Vec<u8>,
}

impl Frames {
    pub fn push(&mut self, bytes: &[u8]) -> Vec<Frame> {
        let mut frames = Vec::new();
        for &byte in bytes {
            match (byte, std::mem::replace(&mut self.after_return, byte == b'\r')) {
                (b'\n', true) => {}
                (b'\n' | b'\r', _) => frames.extend(self.end_line()),
                _ => self.line.push(byte),
            }
        }
        frames
    }

    /// The frames that the body ended in the middle of.
    pub fn finish(&mut self) -> Vec<Frame> {
        let mut frames: Vec<Frame> = self.end_line().into_iter().chain(self.end_line()).collect();
        if !self.bare.is_empty() {
            frames.push(Frame::Bare(std::mem::take(&mut self.bare)));
        }
        frames
    }

    /// The bytes that are held and not yet part of a frame.
    pub fn held(&self) -> usize {
        self.line.len() + self.data.len() + self.bare.len()
    }

    fn end_line(&mut self) -> Option<Frame> {
        let line = std::mem::take(&mut self.line);
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
        if line.is_empty() {
            let data = std::mem::take(&mut self.data);
            return (!data.trim_ascii().is_empty()).then_some(Frame::Data(data));
        }
        if let Some(value) = line.strip_prefix(b"data:") {
            self.data.extend(value.iter().chain(b"\n"));
        } else if let Some(value) = line.strip_prefix(b"error:") {
            return Some(Frame::Error(value.to_vec()));
        } else if !is_field(line) {
            self.bare.extend(line.iter().chain(b"\n"));
        }
        None
    }
}

/// A comment, or a field such as `event:` or `id:`.
fn is_field(line: &[u8]) -> bool {
    line.iter().find(|byte| !byte.is_ascii_lowercase() && **byte != b'-') == Some(&b':')
}

/// An event whose `type` is also its name.
pub fn named_event(event: serde_json::Value) -> String {
    format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap_or_default())
}
