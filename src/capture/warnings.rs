//! What is odd in an app's request, or in a reply given that request.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::Value;

use crate::base::text;
use crate::handoff::Check;
use crate::session::{HandoffId, Message, Role, ToolRequest, same_arguments};

pub const REPEAT: &str = "repeat";
pub const HISTORY: &str = "history";
/// A shorter message may rightly come again, such as "yes".
const LONG_MESSAGE: usize = 30;

/// `earlier` is the handoff that answered the very same request.
pub fn repeated(earlier: Option<HandoffId>, messages: &[Arc<Message>], calls: &[ToolRequest]) -> Option<Check> {
    // A person's new message is a new reason to call.
    let made = || messages.iter().rev().take_while(|it| it.role != Role::User).flat_map(|it| &it.tool_calls);
    let is_repeat = |call: &&ToolRequest| {
        made().any(|made| made.name == call.name && same_arguments(&made.arguments, &call.arguments))
    };
    let again = calls.iter().find(is_repeat);
    let detail =
        again.map(|call| format!("{} was called with the same arguments before", text::excerpt(&call.name, 80)));
    earlier
        .map(|id| format!("this is the same request as that of {id}"))
        .or(detail)
        .map(|detail| Check::warn(REPEAT, detail))
}

pub fn doubled(outline: &Value, messages: &[Arc<Message>]) -> Option<Check> {
    let with_text = || {
        messages.iter().filter(|it| it.role != Role::Tool && !it.text.trim().is_empty() && !it.text.starts_with('['))
    };
    let (mut texts, mut pairs, mut ids) = (HashSet::new(), HashSet::new(), HashSet::new());
    let text = with_text().find(|it| it.text.len() >= LONG_MESSAGE && !texts.insert(it.text.trim()));
    let pair = || {
        with_text()
            .zip(with_text().skip(1))
            .find(|(one, next)| !pairs.insert((&*one.text, &*next.text)))
            .map(|(one, _)| one)
    };
    let twice = text.or_else(pair).map(|it| format!("the message \"{}\"", text::excerpt(&it.text, 60)));
    let mut call =
        || messages.iter().flat_map(|it| &it.tool_calls).find(|it| !ids.insert((&it.id, &it.name, &it.arguments)));
    let twice = twice.or_else(|| call().map(|it| format!("a call of {}", text::excerpt(&it.name, 80))));
    let is_kept_there =
        outline["previous_response_id"].is_string() && messages.iter().any(|it| it.role == Role::Assistant);
    let there = is_kept_there.then(|| "it has earlier replies, and also `previous_response_id`".into());
    twice.map(|what| format!("{what} is sent twice")).or(there).map(|detail| Check::warn(HISTORY, detail))
}
