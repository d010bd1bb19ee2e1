//! A recorded HTTP exchange, read by the same code as a call through the proxy. No header is kept.

use std::io::Read;
use std::sync::Arc;

use serde_json::{Value, json};

use super::call::ModelCall;
use super::prompts::Shared;
use crate::base::{http, json};
use crate::protocol::{self, Outline, ReplyReader};
use crate::provider;
use crate::session::{NotCaptured, Response};

/// What a compressed body may expand to.
const BODY_LIMIT: u64 = 256 << 20;

pub struct Exchange<'a> {
    pub url: &'a str,
    pub request: Vec<u8>,
    pub status: u64,
    pub response: Vec<u8>,
    /// Its start and its end, in microseconds.
    pub time: Option<(i64, i64)>,
}

/// Recorders keep some bodies as they were on the wire.
fn decompressed(body: Vec<u8>) -> Vec<u8> {
    let mut plain = Vec::new();
    let is_read = flate2::read::GzDecoder::new(&body[..]).take(BODY_LIMIT).read_to_end(&mut plain).is_ok();
    if is_read { plain } else { body }
}

impl Exchange<'_> {
    /// `None` for one that is no call of a model.
    pub fn call(self, key: usize, shared: &mut Shared) -> Option<ModelCall> {
        let url = reqwest::Url::parse(self.url).ok()?;
        let in_the_address = |it: &'static dyn protocol::Protocol| {
            let stated = it.fields_in_address(url.path().trim_end_matches('/'), url.query().unwrap_or_default());
            // The proxy knows its own base. A recorded server may have any, such as `/api/v1`.
            Some((it, stated.or_else(|| url.path().ends_with(it.route()).then(|| json!({})))?))
        };
        let (protocol, fields) = protocol::ALL.into_iter().find_map(in_the_address)?;
        let sent = std::str::from_utf8(&decompressed(self.request)).ok().and_then(|text| json::parse(text).ok());
        let sent = sent.filter(Value::is_object);
        let (status, received) = (u16::try_from(self.status).unwrap_or(0), decompressed(self.response));
        let mut reader = ReplyReader::new(protocol, status);
        reader.push(&received);
        let mut reply = reader.finish();
        protocol::remove_credentials(&mut reply.document);

        let gaps = [
            sent.is_none().then_some([NotCaptured::Prompt, NotCaptured::Tools].as_slice()),
            (status == 200 && matches!(received.trim_ascii(), b"" | b"null")).then_some(&[NotCaptured::Reply]),
        ];
        let not_captured = Vec::from_iter(gaps.into_iter().flatten().flatten().copied());
        // Other services have routes that end alike.
        let has_answered = reply.answer.usage.input_tokens.is_some() || reply.answer.stop_reason.is_some();
        let mut body = match sent {
            Some(body) => Some(body).filter(|body| body.get(protocol.conversation_key()).is_some())?,
            None => has_answered.then(|| json!({"model": reply.document["model"], protocol.conversation_key(): []}))?,
        };
        json::extend(&mut body, fields);
        let (mut outline, messages) = protocol.split(body);
        protocol::remove_credentials(&mut outline);
        let messages = messages.into_iter().map(|message| shared.of(Arc::unwrap_or_clone(message))).collect();
        let call = ModelCall::new(key.to_string(), Outline(&outline).model(), messages, None);
        // An error may quote the key that it refuses, so only its cause is kept, and masked.
        let response = Response { status, body: reply.document.to_string().into(), events: None };
        Some(ModelCall {
            provider: Some(provider::name_of(&url)),
            server: Some(http::server_of(&url)),
            protocol,
            sent: Some(outline.into()),
            answer: reply.answer,
            response: reply.fault.is_none().then_some(response),
            error: reply.fault.filter(|_| !not_captured.contains(&NotCaptured::Reply)).map(|fault| fault.to_string()),
            time: self.time,
            remedy: (!not_captured.is_empty()).then_some("The recording lacks a body. Save it with its content."),
            not_captured,
            ..call
        })
    }
}
