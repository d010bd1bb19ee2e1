//! Where a recorded call is sent again. That comes from the user's config, and a file can only pick among its providers.

use serde_json::Value;

use crate::base::{Error, Result, text};
use crate::capture::carry::Step;
use crate::protocol::{Outline, Portable, Protocol};
use crate::provider::Endpoint;
use crate::session::{Call, NotCaptured, Role};

const NAME_ONE: &str = "Name the model to ask: --model PROVIDER/NAME, or R or M in the workbench.";

pub struct Target {
    pub endpoint: Endpoint,
    /// Of the recorded request.
    pub protocol: &'static dyn Protocol,
    /// As the app would send it.
    pub request: Value,
    /// Whether it is another server or another model than the request is meant for.
    pub is_a_stand_in: bool,
    /// Whether the request has to be written anew for it.
    pub is_translated: bool,
    /// What a person should know before it is sent.
    pub warnings: Vec<String>,
}

impl Target {
    /// Says which parts of a request its trace does not have.
    pub fn lacking(call: &Call) -> Option<String> {
        let parts = text::join(call.not_captured.iter().filter_map(|part| part.words()), ", ");
        (!parts.is_empty()).then(|| format!("the trace lacks {parts}, so the model may not be asked quite as it was"))
    }

    /// `chosen` is the model that a person has named.
    pub fn of(step: &Step, chosen: Option<&str>) -> Result<Self> {
        let ((protocol, request), Step { recorded, call, .. }) = (step.request()?, step);
        let (id, named, (outline, messages)) =
            (recorded.id, Outline(&request).model(), protocol.split(request.clone()));
        if messages.iter().all(|it| it.role == Role::System) && call.not_captured.contains(&NotCaptured::Prompt) {
            return Err(Error::new(format!("the prompt of {id} was not captured, so there is nothing to send"))
                .hint("Trace the run again with its content."));
        }
        let is_renamed = named != Outline(&call.outline()?.1).model();
        let stand_in = call.reply.stand_in.as_deref();
        let endpoint = match (chosen, &call.reply.server) {
            (Some(model), _) => Endpoint::resolve(model)?,
            (None, Some(server)) if !named.is_empty() => {
                let model = stand_in.filter(|_| !is_renamed).unwrap_or(named);
                // A trace has only the parts of a request, so their form says nothing of the server's protocol.
                let is_as_sent = stand_in.is_none() && (call.response.is_some() || protocol.name() != "chat");
                let found = Endpoint::at_server(server, model, is_as_sent.then_some(protocol));
                let server = text::excerpt(server, 80);
                found.ok_or_else(|| {
                    Error::new(format!("{id} went to {server}, and none of your providers is there")).hint(format!(
                        "Point one at it, with OPENAI_BASE_URL or in config.toml. Or {}",
                        NAME_ONE.replacen("Name", "name", 1)
                    ))
                })?
            }
            (None, Some(_)) => return Err(Error::new(format!("the request of {id} names no model")).hint(NAME_ONE)),
            _ => return Err(Error::new(format!("it is not recorded which server {id} went to")).hint(NAME_ONE)),
        };
        endpoint.require_key()?;
        let is_elsewhere = !call.reply.server.as_ref().is_some_and(|server| endpoint.is_at(server));
        let lacks_ids =
            protocol.name() != "gemini" && messages.iter().flat_map(|it| &it.tool_calls).any(|it| it.id.is_empty());
        let is_translated = endpoint.protocol.name() != protocol.name() || lacks_ids && call.response.is_none();
        if Outline(&outline).has_stored_history() && (is_translated || is_elsewhere) {
            return Err(Error::new(format!(
                "a part of the prompt of {id} is kept by its server, so no other can be asked"
            ))
            .hint("Ask a model of that provider and protocol."));
        }
        let left_out = is_translated.then(|| Portable::of(Outline(&outline), &messages).left_out.join(" and "));
        let warnings = [
            Self::lacking(call),
            left_out
                .filter(|it| !it.is_empty())
                .map(|it| format!("{it} are left out, since this model has another protocol")),
        ];
        Ok(Self {
            is_a_stand_in: is_translated
                || endpoint.model != named
                || is_elsewhere && call.reply.server.is_some()
                || stand_in.is_some(),
            warnings: warnings.into_iter().flatten().collect(),
            endpoint,
            protocol,
            request,
            is_translated,
        })
    }
}
