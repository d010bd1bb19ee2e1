//! A hand edit of a request, as the messages and fields that it touched, so that it can be made again in later ones.

use serde_json::{Value, json};
use similar::DiffTag;

use crate::base::field_edit::{FieldEdit, Overlap, touched};
use crate::base::json::{self, items};
use crate::base::steps::steps_of_json;
use crate::protocol::{self, Message, Protocol, Role};

pub struct RequestEdit {
    messages: Vec<MessageEdit>,
    /// Those outside the conversation that it touched, such as `system` or `model`.
    fields: FieldEdit,
}

struct MessageEdit {
    /// `null` for the start of the conversation.
    old: Value,
    /// How many like it come before it.
    repeats: usize,
    /// What stands in its place. It is the first of them where messages were only added after it.
    new: Vec<Value>,
}

/// Whose request an edit is made again in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    AnotherAgent,
    ItsAgent,
    /// That of the same turn, which must take all of it.
    ItsCall,
}

impl Scope {
    pub fn of(is_its_agent: bool) -> Self {
        if is_its_agent { Self::ItsAgent } else { Self::AnotherAgent }
    }
}

/// What a message says. Clients move marks such as `cache_control` from one request to the next.
fn meaning(item: &Value) -> Message {
    Message { raw: None, ..protocol::message_of(item) }
}

fn conversation(protocol: &dyn Protocol, request: &Value) -> Vec<Value> {
    match &request[protocol.conversation_key()] {
        Value::String(text) => vec![protocol.text_message(Role::User, text)],
        list => items(list).cloned().collect(),
    }
}

impl RequestEdit {
    /// `None` where nothing was changed.
    pub fn between(protocol: &dyn Protocol, before: &Value, after: &Value) -> Option<Self> {
        let [old, new] = [before, after].map(|request| conversation(protocol, request));
        let mut places = Vec::from_iter([Vec::new()].into_iter().chain(old.iter().map(|item| vec![item.clone()])));
        let steps = steps_of_json(&old, &new, None);
        for step in steps.iter().filter(|step| step.tag() != DiffTag::Equal) {
            let (gone, mut come) = (step.old_range(), new.get(step.new_range())?.iter().cloned());
            gone.clone().for_each(|index| places[index + 1] = Vec::from_iter(come.next()));
            places[gone.end].extend(come);
        }
        let (mut messages, mut places) = (Vec::new(), places.into_iter());
        let first = places.next().filter(|first| !first.is_empty());
        messages.extend(first.map(|new| MessageEdit { old: Value::Null, repeats: 0, new }));
        for (index, new) in places.enumerate().filter(|(index, new)| new[..] != old[*index..=*index]) {
            let own = meaning(&old[index]);
            let repeats = old[..index].iter().filter(|earlier| meaning(earlier) == own).count();
            messages.push(MessageEdit { old: old[index].clone(), repeats, new });
        }
        let keys = Vec::from_iter(touched(before, after).filter(|key| *key != protocol.conversation_key()));
        let [before, after] = [before, after]
            .map(|request| Value::from_iter(keys.iter().filter_map(|key| Some((*key, request.get(key)?.clone())))));
        (!messages.is_empty() || !keys.is_empty()).then_some(Self { messages, fields: FieldEdit { before, after } })
    }

    /// Part of the stored formats.
    pub fn to_json(&self) -> String {
        let each = |it: &MessageEdit| json!({"old": it.old, "repeats": it.repeats, "new": it.new});
        let FieldEdit { before, after } = &self.fields;
        json!({"messages": Value::from_iter(self.messages.iter().map(each)), "before": before, "after": after})
            .to_string()
    }

    pub fn from_json(text: &str) -> Option<Self> {
        let each = |it: &Value| {
            let repeats = usize::try_from(it["repeats"].as_u64()?).ok()?;
            Some(MessageEdit { old: it["old"].clone(), repeats, new: it["new"].as_array()?.clone() })
        };
        let messages = items(&json::parse(text).ok()?["messages"]).map(each).collect::<Option<_>>()?;
        Some(Self { messages, fields: FieldEdit::from_json(text)? })
    }

    /// A message is changed in any request that has it. Instructions and settings are changed only for the agent whose
    /// request was edited, and an error names those of its that no longer fit.
    pub fn apply(&self, protocol: &dyn Protocol, request: &Value, scope: Scope) -> Result<Value, String> {
        let (old, is_its_agent) = (conversation(protocol, request), scope != Scope::AnotherAgent);
        let meanings = Vec::from_iter(old.iter().map(meaning));
        let mut places = Vec::from_iter([Vec::new()].into_iter().chain(old.iter().map(|item| vec![item.clone()])));
        for edit in &self.messages {
            if edit.old.is_null() {
                places[0].extend(edit.new.iter().filter(|_| is_its_agent).cloned());
                continue;
            }
            let own = meaning(&edit.old);
            let same = (0..old.len()).filter(|index| meanings[*index] == own).nth(edit.repeats);
            let moved = edit.new.first().map(|first| FieldEdit { before: edit.old.clone(), after: first.clone() });
            let merged = |index: usize| moved.as_ref()?.apply(old[index].clone(), Overlap::Merge).ok();
            let mut alike = (0..old.len()).filter(|index| meanings[*index].role == own.role);
            let index = match (own.role, scope) {
                (Role::System, Scope::AnotherAgent) => None,
                (Role::System, _) => same.or_else(|| alike.next()),
                (_, Scope::ItsCall) => {
                    Some(same.or_else(|| alike.rfind(|it| merged(*it).is_some())).ok_or("its message")?)
                }
                _ => same,
            };
            let Some(index) = index else { continue };
            let mut new = edit.new.clone();
            match (new.first_mut(), merged(index)) {
                (Some(first), Some(made)) => *first = made,
                (Some(_), None) if same.is_none() => return Err("the system prompt".into()),
                _ => {}
            }
            places[index + 1] = new;
        }
        let mut request = match is_its_agent {
            true => self.fields.apply(request.clone(), Overlap::Merge).map_err(|field| format!("`{field}`"))?,
            false => request.clone(),
        };
        let (new, key) = (places.concat(), protocol.conversation_key());
        match &new[..] {
            _ if new == old => {}
            [only] if request[key].is_string() && only["role"] == "user" && only["content"].is_string() => {
                request[key] = only["content"].clone();
            }
            _ => request[key] = new.into(),
        }
        Ok(request)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::protocol::{Chat, Messages, Responses};

    /// `s:` is a system prompt, `a:` a reply, and anything else the user's.
    fn chat(texts: &[&str]) -> Value {
        let message = |text: &&str| match text.split_once(':') {
            Some(("s", text)) => json!({"role": "system", "content": text}),
            Some(("a", text)) => json!({"role": "assistant", "content": text}),
            _ => json!({"role": "user", "content": text}),
        };
        json!({"model": "m", "messages": Value::from_iter(texts.iter().map(message))})
    }

    fn stored(protocol: &dyn Protocol, before: &Value, after: &Value) -> RequestEdit {
        RequestEdit::from_json(&RequestEdit::between(protocol, before, after).unwrap().to_json()).unwrap()
    }

    fn requests() -> impl Strategy<Value = Value> {
        let text = prop::sample::select(vec!["s:Be brief.", "ok", "a:ok", "Go on.", "a:Done."]);
        prop::collection::vec(text, 1..7).prop_map(|texts| chat(&texts))
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]
        #[test]
        fn an_edit_makes_of_its_own_request_exactly_what_was_typed(before in requests(), after in requests()) {
            prop_assume!(before != after);
            prop_assert_eq!(stored(&Chat, &before, &after).apply(&Chat, &before, Scope::ItsAgent), Ok(after));
        }
    }

    #[test]
    fn messages_are_changed_for_every_agent_and_instructions_for_one() {
        let edit = stored(
            &Chat,
            &chat(&["s:It is 9:00. Plan meals for the week.", "ok", "a:Which?", "ok"]),
            &chat(&["s:It is 9:00. Plan vegan meals for the week.", "ok", "a:Which?", "Lunch", "No nuts."]),
        );
        let later = chat(&["s:It is 9:05. Plan meals for the week.", "ok", "a:Which?", "ok", "a:Soup.", "ok"]);
        let with = |system| Ok(chat(&[system, "ok", "a:Which?", "Lunch", "No nuts.", "a:Soup.", "ok"]));
        assert_eq!(edit.apply(&Chat, &later, Scope::ItsAgent), with("s:It is 9:05. Plan vegan meals for the week."));
        assert_eq!(edit.apply(&Chat, &later, Scope::AnotherAgent), with("s:It is 9:05. Plan meals for the week."));
        assert_eq!(
            edit.apply(&Chat, &chat(&["s:Other words.", "hi"]), Scope::ItsAgent),
            Err("the system prompt".into())
        );
    }

    #[test]
    fn a_message_is_known_in_another_form() {
        let marked =
            |text: &str| json!({"role": "user", "content": [{"type": "text", "text": text, "cache_control": {}}]});
        let bare = |text: &str| json!({"role": "user", "content": [{"type": "text", "text": text}]});
        let edit = stored(&Messages, &json!({"messages": [marked("Old")]}), &json!({"messages": [marked("New")]}));
        let later = |first| json!({"messages": [bare(first), marked("More")]});
        assert_eq!(edit.apply(&Messages, &later("Old"), Scope::AnotherAgent), Ok(later("New")));

        let edit = stored(&Responses, &json!({"input": "Old"}), &json!({"input": "New"}));
        let later =
            |first: &str| json!({"input": [{"role": "user", "content": first}, {"role": "user", "content": "More"}]});
        assert_eq!(edit.apply(&Responses, &json!({"input": "Old"}), Scope::ItsAgent), Ok(json!({"input": "New"})));
        assert_eq!(edit.apply(&Responses, &later("Old"), Scope::ItsAgent), Ok(later("New")));
    }
}
