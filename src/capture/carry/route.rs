//! Whether the app would do with a new reply what it did with the recorded one.

use std::collections::BTreeSet;

use serde_json::Value;

use super::change::{Change, arguments, pairs};
use super::recorded::Recorded;
use super::spellings::json_in;
use crate::base::{json, text};
use crate::capture::checks::{AppReply, COMPLETE, Checker};
use crate::capture::frameworks::{calls_in, receiver, slug};
use crate::capture::graph::named_next;
use crate::handoff::Check;
use crate::session::{Evidence, Handoff, ToolRequest};

/// A reply of so few words that no request quotes is taken for a decision.
const WORDS_OF_A_DECISION: usize = 3;

/// Where a run leaves its recording.
pub struct Departure {
    pub why: String,
    /// Where it would go instead, as far as that shows.
    pub leads_to: Option<String>,
}

fn departure(why: String, leads_to: impl Into<Option<String>>) -> Option<Departure> {
    Some(Departure { why, leads_to: leads_to.into() })
}

fn calls_of(reply: &AppReply) -> Vec<ToolRequest> {
    calls_in(&reply.text, &reply.calls)
}

fn doings(calls: &[ToolRequest]) -> String {
    let each =
        |call| receiver(call).map_or_else(|| format!("calls {}", call.name), |agent| format!("hands over to {agent}"));
    if calls.is_empty() { "answers".into() } else { text::join(calls.iter().map(each), " and ") }
}

impl Recorded<'_> {
    /// `None` where the run goes on as it was recorded.
    pub fn departure(&self, change: &Change<'_>) -> Option<Departure> {
        self.by_its_form(change).or_else(|| self.by_its_calls(change)).or_else(|| self.by_its_choice(change))
    }

    fn is_linked(&self, sender: &Handoff, receiver: &Handoff, evidence: Evidence) -> bool {
        self.run.arrived_as(receiver).links.iter().any(|link| link.from == sender.id && link.evidence == evidence)
    }

    fn by_its_form(&self, Change { recorded, handoff, .. }: &Change<'_>) -> Option<Departure> {
        let is_of_the_form = |check: &&Check| [Check::PARSED, Check::SCHEMA, COMPLETE].contains(&check.name.as_str());
        let fault = handoff.failures().find(is_of_the_form).filter(|_| !self.receivers_of(recorded).is_empty())?;
        recorded.failures().all(|old| old.name != fault.name).then_some(())?;
        departure(format!("only the app knows what it does with a reply that fails `{}`", fault.name), None)
    }

    /// Whether the result of a call follows from its arguments alone, or from calls that are recorded.
    fn needs_no_tool(&self, sender: &Handoff, call: &ToolRequest) -> bool {
        let arguments = arguments(call);
        let texts = Vec::from_iter(json::leaves(&arguments).into_iter().filter_map(|(_, leaf)| leaf.as_str()));
        let is_its_task = |receiver: &&Handoff| {
            let mut prompt = receiver.answer.iter().flat_map(|call| &call.messages);
            let task = texts.iter().max_by_key(|text| text.len());
            self.is_linked(sender, receiver, Evidence::Task)
                && task.is_some_and(|task| prompt.any(|it| it.text.contains(task)))
        };
        // Structured output by way of a tool has no result, or one that says nothing.
        let has_a_result =
            || self.sent_after(sender).any(|it| it.outputs().iter().any(|it| it.id == call.id || it.name == call.name));
        let is_output = call.name.starts_with("final_") || !call.id.is_empty() && !has_a_result();
        receiver(call).is_some() || is_output || self.receivers_of(sender).iter().any(is_its_task)
    }

    fn by_its_calls(&self, Change { recorded, old, new, .. }: &Change<'_>) -> Option<Departure> {
        let (old, new) = (calls_of(old), calls_of(new));
        let same = pairs(&old, &new);
        let goes_elsewhere = same.iter().any(|(old, new)| receiver(old) != receiver(new));
        let needs = |call: &ToolRequest| {
            let why =
                format!("it needs {}({}), which only the app can run", call.name, text::excerpt(&call.arguments, 120));
            departure(why, format!("{}()", call.name))
        };
        if same.len() == old.len() && same.len() == new.len() && !goes_elsewhere {
            let is_another =
                |(old, new): &&(&ToolRequest, &ToolRequest)| !json::is_equal(&arguments(old), &arguments(new));
            return needs(same.iter().filter(is_another).find(|(old, _)| !self.needs_no_tool(recorded, old))?.1);
        }
        let is_added = |call: &&ToolRequest| same.iter().all(|(_, paired)| !std::ptr::eq(*paired, *call));
        match new.iter().filter(is_added).find(|call| receiver(call).is_none()) {
            Some(call) if new.iter().all(|call| receiver(call).is_none()) => needs(call),
            _ => {
                let leads_to = new.iter().find_map(receiver).unwrap_or_else(|| doings(&new));
                departure(
                    format!(
                        "the run takes another route: it {}, and the recorded reply {}",
                        doings(&new),
                        doings(&old)
                    ),
                    leads_to,
                )
            }
        }
    }

    fn by_its_choice(&self, Change { recorded, old, new, .. }: &Change<'_>) -> Option<Departure> {
        let (receivers, agents) =
            (self.receivers_of(recorded), BTreeSet::from_iter(self.steps.iter().map(|it| it.slot.agent.clone())));
        let another = |what: &str, old: &str, new: &str| {
            let [old, shown] = [old, new].map(|it| text::excerpt(it, 60));
            let leads_to = Some(slug(new))
                .filter(|name| agents.contains(name))
                .unwrap_or_else(|| format!("{what}: {}", text::excerpt(new, 24)));
            departure(format!("the run may take another route: {what} is `{shown}`, and was `{old}`"), leads_to)
        };
        let of_calls = pairs(&old.calls, &new.calls).into_iter().enumerate();
        let of_calls = of_calls
            .map(|(index, (old, new))| (format!("/tool_calls/{index}/arguments"), arguments(old), arguments(new)));
        let of_text = json_in(&old.text).zip(json_in(&new.text)).map(|(old, new)| (String::new(), old, new));
        let is_structured = of_text.is_some();
        for (prefix, old, new) in of_text.into_iter().chain(of_calls) {
            let named = named_next(&old.to_string());
            for (pointer, was) in json::leaves(&old) {
                let is = new.pointer(&pointer).unwrap_or(&Value::Null);
                let is_a_name = |value: &Value| {
                    value
                        .as_str()
                        .is_some_and(|it| agents.contains(&slug(it)) || named.iter().any(|(_, name)| name == it))
                };
                let is_one_of_few = || {
                    was.is_boolean()
                        || Checker::field_rule(recorded, &format!("{prefix}{pointer}"))
                            .is_some_and(|it| !it.choices.is_empty())
                };
                // The items of a list are data, also where each has a flag or a kind.
                let is_a_field = json::keys(&pointer).iter().all(|key| key.parse::<usize>().is_err());
                if was != is
                    && (is_a_name(was) || is_a_name(is) || is_a_field && !receivers.is_empty() && is_one_of_few())
                {
                    return another(&json::dotted(&pointer), &json::plain(was), &json::plain(is));
                }
            }
        }
        let [was, is] = [old, new].map(|reply| slug(&reply.text));
        if is_structured || was == is || !old.calls.is_empty() {
            return None;
        }
        let is_short = old.text.split_whitespace().count() <= WORDS_OF_A_DECISION;
        let is_dropped = |it: &&Handoff| {
            self.is_linked(recorded, it, Evidence::Choice)
                && (is_short || !new.text.to_lowercase().replace(' ', "_").contains(&it.slot.agent))
        };
        let is_unquoted =
            || !receivers.is_empty() && !self.sent_after(recorded).any(|it| it.text.contains(old.text.trim()));
        let is_a_choice = agents.contains(&was)
            || agents.contains(&is)
            || receivers.iter().any(is_dropped)
            || is_short && is_unquoted();
        is_a_choice.then(|| another("the reply", &old.text, &new.text))?
    }
}
