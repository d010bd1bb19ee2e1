//! Two libraries may each trace one call, and one may trace it in two parts.

use super::call::ModelCall;

/// A double is looked for among so many calls that began just before.
const NEIGHBOURS: usize = 64;

/// A call, with its place among the spans.
pub struct Found<'a> {
    pub call: ModelCall,
    pub trace: &'a str,
    pub id: &'a str,
    pub name: &'a str,
    pub session: Option<&'a str>,
    /// The ids of the nearest, its parent first.
    pub ancestors: Vec<&'a str>,
}

/// They are known by the reply's id, or by content and time. One call inside another is not enough, since some
/// tracers put the later calls there.
fn is_a_double(one: &Found<'_>, other: &Found<'_>) -> bool {
    let (calls, times) = ([&one.call, &other.call], one.call.time.zip(other.call.time));
    let has_the_same_id = one.call.reply_id.as_ref().zip(other.call.reply_id.as_ref()).map(|(one, other)| one == other);
    let overlap = times.is_some_and(|(one, other)| one.0 <= other.1 && other.0 <= one.1);
    if !overlap || has_the_same_id == Some(false) || calls.iter().all(|call| call.senders.is_some()) {
        return false;
    }
    let [usage, their_usage] = calls.map(|call| call.answer.usage);
    let has_the_same_input = usage.input_tokens.is_some() && usage.input_tokens == their_usage.input_tokens;
    let is_empty = calls.iter().any(|call| !call.has_said_something());
    let [reply, their_reply] =
        calls.map(|it| (&it.answer.text, Vec::from_iter(it.answer.tool_calls.iter().map(|it| &it.name))));
    if one.ancestors.contains(&other.id) || other.ancestors.contains(&one.id) {
        return has_the_same_id.is_some() || is_empty || has_the_same_input || reply == their_reply;
    }
    let [asked, they_asked] = calls.map(|call| {
        // A reply names the model with its date.
        let model = call.model.rsplit('/').next().unwrap_or_default().split("-20").next();
        (model, call.messages.last().filter(|_| !is_empty).map(|message| (message.role, &message.text)))
    });
    let is_alike = if is_empty {
        has_the_same_input && usage.output_tokens == their_usage.output_tokens
    } else {
        reply == their_reply
    };
    // One library gives all its calls one name, and two of those may well be alike.
    one.name != other.name && (has_the_same_id.is_some() || is_alike && asked == they_asked)
}

/// Logfire has a span for the request of a stream, and later one with the request and the reply.
fn is_the_request_of(request: &Found<'_>, whole: &Found<'_>) -> bool {
    let ModelCall { answer, error, messages, .. } = &request.call;
    let is_unanswered = !request.call.has_said_something() && answer.usage.input_tokens.is_none() && error.is_none();
    let is_beside_it = request.ancestors.first() == whole.ancestors.first() && request.name != whole.name;
    is_unanswered && is_beside_it && !messages.is_empty() && *messages == whole.call.messages
}

/// `calls` are in the order of their starts. The copy with content and an agent stays, and takes what it lacks from
/// the other.
pub fn without_doubles(calls: Vec<Found<'_>>) -> Vec<Found<'_>> {
    let mut kept = Vec::<Found<'_>>::new();
    for mut found in calls {
        let mut before = kept.iter_mut().rev().take(NEIGHBOURS);
        let Some(first) = before.find(|other| is_a_double(other, &found) || is_the_request_of(other, &found)) else {
            kept.push(found);
            continue;
        };
        let time = first.call.time.zip(found.call.time).map(|((start, end), (_, later))| (start, end.max(later)));
        let worth = |it: &Found<'_>| (it.call.is_captured(), it.call.agent.is_some());
        if worth(&found) > worth(first) {
            std::mem::swap(first, &mut found);
        }
        (first.call.time, first.call.agent) = (time, first.call.agent.take().or(found.call.agent));
        first.call.server = first.call.server.take().or(found.call.server);
        if first.call.settings.is_empty() {
            first.call.settings = found.call.settings;
        }
        if first.call.answer.usage.input_tokens.is_none() {
            first.call.answer.usage = found.call.answer.usage;
        }
    }
    kept
}
