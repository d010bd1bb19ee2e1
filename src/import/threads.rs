//! A transcript as calls: each reply of a model is a call whose prompt is all that came before it.

use std::sync::Arc;

use super::call::{KEPT_RESULT, LONGEST_HISTORY, ModelCall};
use super::messages::Said;
use crate::base::{json, text};
use crate::protocol::Answer;
use crate::session::{Evidence, Message, Role};

pub const INTERRUPTED: &str = "the reply was interrupted";

/// One agent's conversation.
#[derive(Default)]
pub struct Thread {
    pub id: String,
    pub agent: Option<String>,
    /// The id of the tool call that has started it, where the file says so.
    pub started_by: Option<String>,
    pub history: Vec<Arc<Message>>,
    pub calls: Vec<ModelCall>,
}

impl Thread {
    pub fn hear(&mut self, said: &Said) {
        for (result, text) in &said.results {
            let last = self.calls.last_mut();
            let asked = last.and_then(|it| Some((it.answer.tool_calls.iter().position(|it| it.id == result.id)?, it)));
            let outcome = if result.is_error { Err } else { Ok }(text::excerpt(text, KEPT_RESULT));
            asked.into_iter().zip([outcome]).for_each(|((index, call), it)| _ = call.results.insert(index, it));
        }
        self.history.extend(said.messages().into_iter().map(Arc::new));
    }

    /// Adds a call with this reply, and the reply to the history.
    pub fn answer(&mut self, model: &str, answer: Answer, time: Option<(i64, i64)>) -> &mut ModelCall {
        let key = format!("{}/{}", self.id, self.calls.len());
        let call = ModelCall::rebuilt(key, model, self.history.clone(), None);
        let last = self.calls.iter().rfind(|last| last.error.is_none());
        let senders = last.map(|last| {
            let start = last.messages.last().zip(self.history.get(last.messages.len().saturating_sub(1)));
            // A compaction or a rewind takes the last reply out of the history.
            let goes_on = start.is_some_and(|(old, new)| Arc::ptr_eq(old, new));
            vec![(last.key.clone(), if goes_on { Evidence::History } else { Evidence::Declared })]
        });
        let (texts, calls) = (vec![answer.text.clone()], answer.tool_calls.clone());
        self.hear(&Said { role: Role::Assistant, texts, calls, ..Said::default() });
        self.calls.push_mut(ModelCall { agent: self.agent.clone(), senders, answer, time, ..call })
    }

    /// A reply that has only thought so far, and that nothing follows, is still being written.
    fn end(&mut self) {
        let length = self.history.len();
        self.calls.pop_if(|last| last.error.as_deref() == Some(INTERRUPTED) && last.messages.len() == length);
        let after = self.history.iter().rev().take_while(|message| message.role != Role::Assistant);
        let told = after.filter(|message| message.role == Role::User).map(|message| {
            // That is where a background agent's answer is.
            let result = message.text.split_once("<result>").and_then(|(_, rest)| rest.split("</result>").next());
            text::excerpt(result.unwrap_or(&message.text), KEPT_RESULT)
        });
        let told = Vec::from_iter(told);
        self.calls.last_mut().into_iter().for_each(|last| last.unanswered = told.iter().rev().cloned().collect());
    }

    pub fn is_past_its_limit(&self) -> bool {
        self.calls.last().is_some_and(|last| last.messages.len() > LONGEST_HISTORY)
    }

    /// The messages that a call is the first to have.
    fn news(&self, index: usize) -> impl Iterator<Item = &Arc<Message>> {
        let before = index.checked_sub(1).map_or(&[][..], |last| &self.calls[last].messages);
        let messages = &self.calls[index].messages;
        let shared = before.iter().zip(messages).take_while(|(old, new)| Arc::ptr_eq(old, new)).count();
        messages[shared..].iter().filter(|message| message.role != Role::Assistant)
    }

    /// The call whose tool call has started `child`: by its id, by a result that names the child, or else by its task.
    fn starter_of(&self, child: &Self) -> Option<(u8, &ModelCall)> {
        let with_id = |id: &str| self.calls.iter().find(|call| call.answer.tool_calls.iter().any(|it| it.id == id));
        let by_result = || {
            let mut results = (0..self.calls.len()).flat_map(|index| self.news(index)).chain(&self.history);
            with_id(&results.find(|it| it.result.is_some() && it.text.contains(&child.id))?.result.as_ref()?.id)
        };
        let by_task = || {
            let first = child.calls.first()?;
            let has_the_task = |arguments: &str| {
                let arguments = json::parse(arguments).unwrap_or_default();
                let is_given =
                    |task: &str| first.messages.iter().any(|it| it.role == Role::User && it.text.trim() == task.trim());
                json::leaves(&arguments).into_iter().filter_map(|(_, leaf)| leaf.as_str()).any(is_given)
            };
            let mut earlier = self.calls.iter().filter(|call| call.time <= first.time);
            earlier.rfind(|call| call.answer.tool_calls.iter().any(|it| has_the_task(&it.arguments)))
        };
        match &child.started_by {
            Some(id) => with_id(id).map(|call| (0, call)),
            None => by_result().map(|call| (1, call)).or_else(|| Some((2, by_task()?))),
        }
    }

    /// The first call that is told this answer.
    fn hearer_of(&self, answer: &ModelCall) -> Option<usize> {
        let mut stretches = answer.answer.text.split(['\n', '"', '\\', '<', '>', '&']).map(str::trim);
        let words = stretches.clone().find(|it| it.len() >= 12).or_else(|| stretches.find(|it| !it.is_empty()))?;
        let is_later = |index: &usize| self.calls[*index].time.map(|it| it.1) >= answer.time.map(|it| it.1);
        (0..self.calls.len())
            .filter(is_later)
            .find(|index| self.news(*index).any(|message| message.text.contains(words)))
    }
}

/// The calls of all threads, with each sub-agent linked to the call that started it and to that which got its answer.
pub fn linked(mut threads: Vec<Thread>) -> Vec<ModelCall> {
    let mut links = Vec::new();
    threads.iter_mut().for_each(Thread::end);
    for (index, child) in threads.iter().enumerate().filter(|(_, thread)| !thread.calls.is_empty()).skip(1) {
        let others = threads.iter().enumerate().filter(|(other, _)| *other != index);
        let starters = others.filter_map(|(other, thread)| Some((thread.starter_of(child)?, other)));
        let Some(((_, starter), parent)) = starters.min_by_key(|((doubt, _), _)| *doubt) else { continue };
        links.push((index, 0, starter.key.clone(), Evidence::Task));
        for answer in child.calls.iter().filter(|call| call.answer.tool_calls.is_empty() && call.error.is_none()) {
            links.extend(
                threads[parent].hearer_of(answer).map(|call| (parent, call, answer.key.clone(), Evidence::Answer)),
            );
        }
    }
    for (thread, call, sender, evidence) in links {
        threads[thread].calls[call].senders.get_or_insert_default().push((sender, evidence));
    }
    threads.into_iter().flat_map(|thread| thread.calls).collect()
}
