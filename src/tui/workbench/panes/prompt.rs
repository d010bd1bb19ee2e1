//! A prompt as a pane shows it: open at what is new to the agent, with each sender's part marked.

use std::sync::Arc;

use super::content::{Content, Item, Manner, Subject};
use super::fields;
use crate::base::{json, media, text};
use crate::inspect::{self, Edits};
use crate::protocol::Outline;
use crate::session::{Call, CallId, Driver, Handoff, Message, NotCaptured, Role, Run, Slot};
use crate::tui::theme::Tone;
use crate::tui::view::Document;

/// How far back the agent's last call is looked for, and how many of its calls are compared. An app may hold several
/// conversations with one agent at once.
const MOST_CALLS: (usize, usize) = (5000, 20);
/// A shorter value may stand in a prompt by chance.
const SHORTEST_QUOTE: usize = 8;
const MOST_QUOTES: usize = 200;

pub struct Prompt<'a> {
    pub run: &'a Run,
    pub slot: &'a Slot,
    pub messages: &'a [Arc<Message>],
    /// The call that it was sent in, which has its tools.
    pub call: Option<&'a Call>,
    /// What the agent had from calls before this one is not new.
    pub since: CallId,
}

struct Sender<'a> {
    handoff: &'a Handoff,
    /// The strings of its payload, plain and as JSON has them.
    quotes: Vec<String>,
    edits: Edits,
}

struct Writer<'a> {
    document: Document,
    items: Vec<Item>,
    /// With none, nothing is folded.
    manner: Option<&'a Manner>,
    is_exact: bool,
    senders: Vec<Sender<'a>>,
}

impl<'a> Sender<'a> {
    fn of(run: &Run, handoff: &'a Handoff) -> Self {
        let payload = handoff.value().unwrap_or_default();
        let strings = json::leaves(&payload).into_iter().filter_map(|(_, leaf)| Some(leaf.as_str()?.trim()));
        let strings = strings.filter(|string| string.len() >= SHORTEST_QUOTE).take(MOST_QUOTES);
        let mut quotes = Vec::from_iter(strings.flat_map(|string| [string.to_owned(), json::escaped(string)]));
        quotes.dedup();
        quotes
            .extend([json::pretty(&payload), payload.to_string()].into_iter().filter(|it| it.len() >= SHORTEST_QUOTE));
        Self { handoff, quotes, edits: Edits::of(run, handoff) }
    }

    fn is_quoted_in(&self, text: &str) -> bool {
        self.quotes.iter().any(|quote| text.contains(quote))
    }

    fn name(&self) -> String {
        format!("{} {}", self.handoff.slot.agent, self.handoff.id)
    }
}

impl Prompt<'_> {
    /// The messages before this one were in the agent's last call, or are its own reply to that.
    fn first_new(&self) -> (usize, Option<&Call>) {
        let (start, calls) =
            (Message::count_system(self.messages), self.run.calls.range(..self.since).rev().take(MOST_CALLS.0));
        let own =
            calls.map(|(_, call)| &**call).filter(|call| call.slot.agent == *self.slot.turn_of() && call.is_answer());
        let is_same = |(old, new): &(&Arc<Message>, &Arc<Message>)| {
            Arc::ptr_eq(old, new) || (old.role, &old.text, &old.added) == (new.role, &new.text, &new.added)
        };
        let shared = |call: &Call| {
            call.messages[Message::count_system(&call.messages)..]
                .iter()
                .zip(&self.messages[start..])
                .take_while(is_same)
                .count()
        };
        let last = own
            .take(MOST_CALLS.1)
            .map(|call| (shared(call), call.id, call))
            .max_by_key(|(shared, id, _)| (*shared, *id));
        let known = start + last.map_or(0, |(shared, ..)| shared);
        // In a pipeline, the turns that an agent remembers are rebuilt, and so may differ from those that were sent.
        let remembered = self.messages.iter().rposition(|it| it.role == Role::Assistant && !it.text.is_empty());
        let known = known.max(remembered.filter(|_| !self.run.driver().passes_history_on()).unwrap_or(0));
        let replies =
            self.messages[known..].iter().take_while(|it| it.role == Role::Assistant && known > start).count();
        ((known + replies).min(self.messages.len().saturating_sub(1)), last.map(|(.., call)| call))
    }

    /// With no `manner`, nothing is folded.
    pub fn content(&self, manner: Option<&Manner>, is_exact: bool) -> Content {
        let (run, (first_new, last_call)) = (self.run, self.first_new());
        let inputs = run.inputs_of(run.arrival(self.slot)).chain(run.preparations(self.slot).take(1));
        let inputs = inputs.filter(|input| input.slot.prepares.is_none() || !run.driver().holds_requests());
        let senders =
            inputs.filter(|input| input.slot.agent != self.slot.agent).map(|input| Sender::of(run, input)).collect();
        let mut writer = Writer { document: Document::default(), items: Vec::new(), manner, is_exact, senders };

        let matters =
            |part: &&NotCaptured| **part != NotCaptured::Tools || self.call.is_some_and(|it| it.asks_for_tools());
        let lacking =
            self.call.iter().flat_map(|call| &call.not_captured).filter(matters).filter_map(|part| part.words());
        if let Some(lacking) = Some(text::join(lacking, ", ")).filter(|words| !words.is_empty()) {
            writer.document.push(&format!("not captured: {lacking}"), Tone::Muted);
        }
        // Without the app, `since` is the recorded call whose place this one takes.
        let recorded = run.calls.get(&self.since).filter(|_| run.driver() == Driver::Resend);
        let is_edited = |index: usize| {
            recorded.is_some_and(|call| {
                !call.messages.contains(&self.messages[index]) && self.messages[index].role != Role::Assistant
            })
        };
        let systems = Message::count_system(self.messages);
        for (index, message) in self.messages[..systems].iter().enumerate() {
            let has_changed =
                last_call.is_some_and(|call| call.messages.get(index).is_none_or(|old| old.text != message.text));
            let is_quoted = last_call.is_none() && writer.senders.iter().any(|it| it.is_quoted_in(&message.text));
            writer.message(
                index,
                message,
                has_changed || is_quoted || is_edited(index) || systems == self.messages.len(),
            );
        }
        self.call.into_iter().for_each(|call| writer.tools(call));
        let earlier = self.messages.get(systems..first_new).unwrap_or_default();
        let is_wanted =
            earlier.len() < 3 || (systems..).zip(earlier).any(|(index, it)| writer.is_wanted(it) || is_edited(index));
        if earlier.len() < 3 || writer.heading("earlier", &text::count(earlier.len(), "earlier message"), "", is_wanted)
        {
            (systems..).zip(earlier).for_each(|(index, message)| writer.message(index, message, is_edited(index)));
        }
        let first_item = writer.items.len();
        let new = self.messages.iter().enumerate().skip(first_new.max(systems));
        new.for_each(|(index, message)| writer.message(index, message, true));

        let Writer { document, items, .. } = writer;
        let (first_edit, note) = (document.first_mark(), Some((self.slot.agent.clone(), Tone::Muted)));
        let mut content =
            Content { items, subject: Subject::Prompt(self.messages.to_vec()), ..Content::new(document, note) };
        if manner.is_some() {
            content.select(first_item);
            let is_a_retry = self.messages.last().is_some_and(|last| last.text.is_empty() && last.role == Role::User);
            first_edit.filter(|_| !is_a_retry).into_iter().for_each(|start| content.viewer.reveal(start));
        }
        content
    }
}

impl Writer<'_> {
    /// Whether it holds a hand edit, or what is searched for.
    fn is_wanted(&self, message: &Message) -> bool {
        let texts = [&*message.text, &message.added]
            .into_iter()
            .chain(message.tool_calls.iter().flat_map(|it| [&*it.name, &it.arguments]));
        self.manner.is_none_or(|manner| texts.into_iter().any(|text| manner.finds(text)))
            || self.senders.iter().any(|sender| !sender.edits.places_in(&message.text).is_empty())
    }

    /// Begins an item, and gives whether it is open. One that is folded shows its `summary`.
    fn heading(&mut self, key: &str, title: &str, summary: &str, is_wanted: bool) -> bool {
        let chosen = self.manner.map_or(Some(true), |manner| {
            manner.folds.get(key).copied().filter(|is_open| *is_open || manner.query.is_empty())
        });
        let is_open = chosen.unwrap_or(is_wanted);
        let head = self.document.push(&format!("{} {title}", if is_open { "▾" } else { "▸" }), Tone::Accent);
        if !is_open && !summary.is_empty() {
            self.document.append(&format!("  {summary}"), Tone::Muted);
            self.document.keep_on_one_row();
        }
        let place = head.start..self.document.text().len();
        self.items.push(Item { key: key.to_owned(), head, place, text_start: None, is_open: Some(is_open) });
        is_open
    }

    fn end_item(&mut self) {
        self.items.last_mut().into_iter().for_each(|item| item.place.end = self.document.text().len());
    }

    fn tools(&mut self, call: &Call) {
        let Ok((_, outline)) = call.outline() else { return };
        let tools = Vec::from_iter(Outline(&outline).tools());
        let names = Vec::from_iter(tools.iter().map(|tool| tool.name)).join(", ");
        if !tools.is_empty()
            && self.heading("tools", &text::count(tools.len(), "tool"), &text::excerpt(&names, 200), false)
        {
            for tool in tools {
                let parameters =
                    tool.schema.as_deref().and_then(|schema| schema["properties"].as_object()).into_iter().flatten();
                let parameters = Vec::from_iter(parameters.map(|(name, _)| name.as_str())).join(", ");
                self.document.push(&format!("{}({parameters})", tool.name), Tone::Key);
                self.document.append(&format!(" {}", tool.description), Tone::Muted);
            }
            self.end_item();
        }
    }

    fn message(&mut self, index: usize, message: &Message, is_new: bool) {
        let own = message.labelled_text();
        let calls = message
            .tool_calls
            .iter()
            .map(|call| format!("calls {}: {}", call.name, inspect::first_words_of_text(&call.arguments)));
        let words =
            [&own, &*message.added].into_iter().find(|text| !text.trim().is_empty()).map(inspect::first_words_of_text);
        let summary = Vec::from_iter(words.into_iter().chain(calls)).join(" · ");
        if !self.heading(&format!("message {index}"), message.role.word(), &summary, is_new || self.is_wanted(message))
        {
            return;
        }
        let start = self.document.text().len();
        self.quoted_text(&own);
        for sender in &self.senders {
            for place in sender.edits.places_in(&self.document.text()[start..]) {
                self.document.mark(start + place.start..start + place.end, Tone::Edited);
            }
        }
        match message.added.trim_start_matches('\n') {
            "" => {}
            contract if message.role == Role::System => _ = self.document.push(contract, Tone::Muted),
            added => self.text(added),
        }
        for call in &message.tool_calls {
            self.document.push(&format!("calls {}", call.name), Tone::Muted);
            self.text(&call.arguments);
        }
        self.end_item();
    }

    fn text(&mut self, text: &str) {
        if self.is_exact {
            self.document.push(&media::labelled(text), Tone::Text);
        } else {
            fields::push_text(&mut self.document, text);
        }
    }

    /// The lines that hold some of a sender's payload get a bar, below a line that names the sender.
    fn quoted_text(&mut self, text: &str) {
        let blocks = fields::json_in(text);
        let mut quoted = Vec::new();
        for (index, sender) in self.senders.iter().enumerate() {
            for (at, quote) in sender.quotes.iter().flat_map(|quote| text.match_indices(quote.as_str()).take(3)) {
                let block = blocks.iter().map(|(place, _)| place.clone()).find(|place| place.contains(&at));
                let place = block.unwrap_or(at..at + quote.len());
                let start = text[..place.start].rfind('\n').map_or(0, |before| before + 1);
                quoted.push((start, text[place.end..].find('\n').map_or(text.len(), |end| place.end + end), index));
            }
        }
        quoted.sort_unstable();
        let mut parts: Vec<(std::ops::Range<usize>, Vec<usize>)> = Vec::new();
        for (start, end, sender) in quoted {
            match parts.last_mut() {
                Some((place, senders))
                    if start <= place.end || *senders == [sender] && text[place.end..start].trim().is_empty() =>
                {
                    place.end = place.end.max(end);
                    senders.extend((!senders.contains(&sender)).then_some(sender));
                }
                _ => parts.push((start..end, vec![sender])),
            }
        }
        let (mut done, mut named) = (0, Vec::new());
        for (place, senders) in parts {
            self.lines(text[done..place.start].strip_suffix('\n'));
            if senders != named {
                let names = Vec::from_iter(senders.iter().map(|index| self.senders[*index].name()));
                self.document.push(&format!("┌ from {}", names.join(", ")), Tone::Muted);
            }
            let start = self.document.text().len() + 1;
            self.text(&text[place.clone()]);
            self.document.bars.push(start..self.document.text().len());
            (done, named) = ((place.end + 1).min(text.len()), senders);
        }
        self.lines(Some(&text[done..]).filter(|rest| !rest.is_empty()));
    }

    fn lines(&mut self, text: Option<&str>) {
        match text {
            Some("") => _ = self.document.push("", Tone::Text),
            text => text.into_iter().for_each(|text| self.text(text)),
        }
    }
}
