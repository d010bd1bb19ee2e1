//! One model call as the rules see it, whichever source and protocol it is from, with the calls around it.

use std::cell::{OnceCell, RefCell};
use std::ops::Deref;
use std::rc::Rc;
use std::sync::Arc;

use serde_json::Value;

use super::finding::{Excerpt, Side};
use super::message::Known;
use super::terms::{telling_terms, terms};
use crate::base::words::{ByHash, Hashes};
use crate::base::{Money, text};
use crate::capture::{Handover, calls_in, handover};
use crate::protocol::{Declared, Outline, Protocol, ToolOutput};
use crate::session::{Evidence, Item, Role, Text, ToolRequest, Usage};

/// Of an excerpt, in characters.
const LONGEST: usize = 200;
/// So many stretches of an answer are looked for as they stand, before its words are.
const PROBES: usize = 4;

/// In turns.
const NEAR: usize = 16;

/// A request without its messages.
pub struct Settings {
    pub protocol: Option<&'static dyn Protocol>,
    pub body: Value,
    pub tools: Vec<String>,
}

/// What went on as the reply. After an edit, that is the edit.
#[derive(Default)]
pub struct Reply {
    pub text: Text,
    pub calls: Vec<ToolRequest>,
    /// Those of `calls`, or of the calls in `text`, that give work to another agent.
    pub handovers: Vec<(ToolRequest, Handover)>,
    /// A pipeline's, where one went on.
    pub payload: Option<Text>,
    pub model: String,
    pub stop_reason: Option<String>,
    pub error: Option<String>,
    /// JSON text: what the server sent an app.
    pub body: Option<Text>,
    /// Only where it was counted for this very prompt.
    pub usage: Usage,
    pub cost: Option<Money>,
    pub terms: OnceCell<Hashes>,
}

impl Reply {
    pub fn with_calls(text: Text, calls: Vec<ToolRequest>) -> Self {
        let all = calls_in(&text, &calls).into_iter();
        let handovers = all.filter_map(|call| handover(&call).map(|handover| (call, handover))).collect();
        Self { text, calls, handovers, ..Self::default() }
    }

    /// The calls after which another agent takes over, each with that agent. A bank's transfer has an amount.
    pub fn transfers(&self) -> impl Iterator<Item = (&ToolRequest, &str)> {
        let has_an_amount = |call: &ToolRequest| call.arguments.contains("\"amount");
        let transfers = self.handovers.iter().filter(move |(call, it)| !it.sender_goes_on && !has_an_amount(call));
        transfers.map(|(call, handover)| (call, handover.receiver.as_str()))
    }

    /// What it says for others to use, if it is done with its tools.
    pub fn answer(&self) -> Option<&str> {
        let is_final = |call: &&ToolRequest| call.name.starts_with("final_");
        let is_done = self.calls.len() == self.transfers().count() && self.error.is_none();
        let answer = self.calls.iter().find(is_final).map(|call| &call.arguments);
        let answer = self.payload.as_ref().or(answer).or(is_done.then_some(&self.text))?;
        Some(&**answer).filter(|answer| answer.contains(char::is_alphanumeric))
    }

    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.payload.iter().chain([&self.text]).chain(self.calls.iter().map(|call| &call.arguments)).map(Deref::deref)
    }

    pub fn has_term(&self, term: u64) -> bool {
        self.terms.get_or_init(|| self.texts().flat_map(terms).collect()).contains(&term)
    }

    pub fn is_cut_off(&self) -> bool {
        matches!(self.stop_reason.as_deref(), Some("token_limit" | "context_full"))
    }
}

pub struct Turn {
    pub at: Item,
    pub agent: String,
    pub conversation: Option<Arc<str>>,
    /// Empty for a step that asks no model.
    pub messages: Vec<Rc<Known>>,
    /// How many of them are the system prompt.
    pub systems: usize,
    /// The messages between the system prompt and this one began an earlier request too.
    pub first_new: usize,
    /// Whether the request that was sent is not the app's own.
    pub was_edited: bool,
    /// A pipeline's fixture has none.
    pub settings: Option<Rc<Settings>>,
    /// Whether the settings list the tools that were offered. Some traces do not.
    pub knows_its_tools: bool,
    /// A transcript may have none, or only that of its first agent.
    pub knows_its_system: bool,
    /// Whether its messages are from a transcript, and a server has answered what may have been fewer.
    pub may_differ_from_the_request: bool,
    pub reply: Option<Reply>,
    pub senders: Vec<(usize, Evidence)>,
    pub receivers: Vec<(usize, Evidence)>,
    /// The turn whose reply is the last in its history, and the last that its own agent gave.
    pub last_heard: Option<usize>,
    pub own_last: Option<usize>,
    /// The turn whose call has set its agent to work.
    pub started_by: Option<usize>,
    /// The first turn on the way here.
    pub root: usize,
    /// Whether its agent's route says where to go by what it has answered, or its answer goes into memory.
    pub has_other_use: bool,
}

#[derive(Default)]
pub struct Turns {
    pub all: Vec<Turn>,
    /// A pipeline's, each as a message of its name and its value.
    pub inputs: Vec<Rc<Known>>,
    /// Where calls are left out, since their content was not captured. In order.
    pub gaps: Vec<usize>,
    /// Whether no turn can follow.
    pub is_over: bool,
    /// For each value that a receiver has lacked, whether it was put to use all the same.
    pub used_values: RefCell<ByHash<bool>>,
}

impl Turns {
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = At<'_>> {
        (0..self.all.len()).map(|index| At { turns: self, index })
    }
}

/// A turn in its run.
#[derive(Clone, Copy)]
pub struct At<'a> {
    pub turns: &'a Turns,
    pub index: usize,
}

impl Deref for At<'_> {
    type Target = Turn;

    fn deref(&self) -> &Turn {
        self.get()
    }
}

impl<'a> At<'a> {
    pub fn get(self) -> &'a Turn {
        &self.turns.all[self.index]
    }

    pub fn turn(self, index: usize) -> Self {
        Self { index, ..self }
    }

    pub fn reply(self) -> Option<&'a Reply> {
        self.get().reply.as_ref()
    }

    pub fn senders(self) -> impl Iterator<Item = (Self, Evidence)> {
        self.get().senders.iter().map(move |(index, evidence)| (self.turn(*index), *evidence))
    }

    /// Whether a call around it is left out, and may have what seems to be missing.
    pub fn is_near_a_gap(self) -> bool {
        let gaps = &self.turns.gaps;
        gaps.get(gaps.partition_point(|gap| gap + NEAR < self.index)).is_some_and(|gap| *gap <= self.index + NEAR)
    }

    /// The agents that have taken up a call of its reply.
    pub fn takers(self) -> impl Iterator<Item = Self> {
        let is_by_a_call = |(_, it): &&(usize, Evidence)| matches!(it, Evidence::Transfer | Evidence::Task);
        self.get().receivers.iter().filter(is_by_a_call).map(move |(index, _)| self.turn(*index))
    }

    /// Those of its conversation among the last so many turns, the latest first.
    pub fn earlier(self, count: usize) -> impl Iterator<Item = Self> {
        let turns = (0..self.index).rev().take(count).map(move |index| self.turn(index));
        turns.filter(move |other| other.conversation == self.conversation)
    }

    pub fn later(self, count: usize) -> impl Iterator<Item = Self> {
        let turns = (self.index + 1..self.turns.all.len()).take(count).map(move |index| self.turn(index));
        turns.filter(move |other| other.conversation == self.conversation)
    }

    /// Its messages from `first_new` on, each with its index.
    pub fn new_messages(self) -> impl DoubleEndedIterator<Item = (usize, &'a Rc<Known>)> + Clone {
        self.get().messages.iter().enumerate().skip(self.first_new)
    }

    /// The messages that no earlier request has had, those of the system prompt too.
    pub fn unseen_messages(self) -> impl Iterator<Item = (usize, &'a Rc<Known>)> {
        let systems = self.get().messages[..self.systems].iter().enumerate();
        systems.chain(self.new_messages()).filter(move |(_, message)| message.first_turn == self.index)
    }

    /// The result of a call, with the index of its message.
    pub fn result_of(self, call: &ToolRequest) -> Option<(usize, &'a ToolOutput)> {
        let outputs = self.new_messages().rev().flat_map(|(index, it)| it.outputs.iter().map(move |it| (index, it)));
        outputs.into_iter().find(|(_, output)| answers(output, call))
    }
}

/// Gemini pairs them by name where there are no ids, and some servers by their order alone.
pub fn answers(output: &ToolOutput, call: &ToolRequest) -> bool {
    match (output.id.is_empty(), call.id.is_empty()) {
        (false, false) => output.id == call.id,
        _ => output.name.is_empty() || output.name == call.name,
    }
}

impl Turn {
    pub fn outline(&self) -> Outline<'_> {
        Outline(self.settings.as_ref().map_or(&Value::Null, |settings| &settings.body))
    }

    pub fn protocol(&self) -> Option<&'static str> {
        Some(self.settings.as_ref()?.protocol?.name())
    }

    /// In order.
    pub fn tools(&self) -> &[String] {
        self.settings.as_ref().map_or(&[], |settings| &settings.tools)
    }

    pub fn tool(&self, name: &str) -> Option<Declared<'_>> {
        self.outline().tools().find(|tool| tool.name == name)
    }

    /// Whether the server adds messages to those of the request.
    pub fn has_stored_history(&self) -> bool {
        self.outline().has_stored_history()
            || self.protocol() == Some("responses")
                && self.messages.iter().any(|it| matches!(it.item_type(), Some("item_reference" | "compaction")))
    }

    pub fn system(&self) -> &[Rc<Known>] {
        &self.messages[..self.systems]
    }

    /// The messages after the system prompt.
    pub fn history(&self) -> &[Rc<Known>] {
        &self.messages[self.systems..]
    }

    pub fn has_message(&self, message: &Rc<Known>) -> bool {
        self.messages.iter().any(|own| Rc::ptr_eq(own, message))
    }

    pub fn has_term(&self, term: u64) -> bool {
        self.messages.iter().rev().any(|message| message.has_term(term))
    }

    /// Whether its prompt has a stretch of the text as it stands, or half of its words.
    pub fn has_words_of(&self, text: &str) -> bool {
        // A stretch with no space may be only a name or an address, unless it is long.
        let mut probes = text
            .split(['"', '\\', '\n'])
            .map(str::trim)
            .filter_map(|stretch| {
                let (least, most) = if stretch.contains(' ') { (16, 48) } else { (256, 256) };
                (stretch.len() >= least).then(|| &stretch[..stretch.floor_char_boundary(most)])
            })
            .take(PROBES);
        let texts = || self.messages.iter().rev().flat_map(|message| message.texts());
        probes.any(|probe| texts().any(|own| own.contains(probe))) || {
            let terms = telling_terms(text);
            match terms.is_empty() {
                true => texts().any(|own| own.contains(text.trim())),
                false => 2 * terms.iter().filter(|term| self.has_term(**term)).count() >= terms.len(),
            }
        }
    }

    /// `writer (h2)`
    pub fn name(&self) -> String {
        format!("{} ({})", self.agent, self.at)
    }

    fn excerpt(&self, side: Side, message: Option<usize>, text: &str) -> Excerpt {
        Excerpt { at: self.at, side, message, is_ahead: false, text: text.trim().chars().take(LONGEST).collect() }
    }

    pub fn in_message(&self, index: usize, text: &str) -> Excerpt {
        self.excerpt(Side::Request, Some(index), text)
    }

    /// The start of a message.
    pub fn message(&self, index: usize) -> Excerpt {
        match self.messages.get(index) {
            Some(message) if let Some(call) = message.tool_calls.first().filter(|_| message.text.is_empty()) => {
                self.in_message(index, &format!("calls {}", call.name))
            }
            message => self.in_message(index, message.map_or("", |message| message.words())),
        }
    }

    /// What it was asked, to show what that lacks.
    pub fn request(&self) -> Excerpt {
        let last = self.messages.iter().rposition(|message| message.role == Role::User);
        self.message(last.unwrap_or(self.messages.len().saturating_sub(1)))
    }

    pub fn offered_tools(&self) -> Excerpt {
        let names = if self.tools().is_empty() { "no tools".into() } else { text::join(self.tools(), ", ") };
        self.excerpt(Side::Request, None, &names)
    }

    pub fn in_settings(&self, text: &str) -> Excerpt {
        self.excerpt(Side::Request, None, text)
    }

    pub fn in_reply(&self, text: &str) -> Excerpt {
        self.excerpt(Side::Reply, None, text)
    }

    pub fn call(&self, call: &ToolRequest) -> Excerpt {
        self.in_reply(&format!("{}\n{}", call.name, call.arguments))
    }

    /// The start of its reply.
    pub fn said(&self) -> Excerpt {
        match self.reply.as_ref() {
            Some(Reply { text, calls, .. }) if text.trim().is_empty() && !calls.is_empty() => self.call(&calls[0]),
            reply => self.in_reply(reply.map_or("", |reply| &reply.text)),
        }
    }
}
