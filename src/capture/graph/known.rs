//! All that the calls so far have shown.

use std::collections::{BTreeSet, HashMap};

use super::agents::Agent;
use super::instructions::Keys;
use super::quotes::Quotes;
use super::turn::{Request, Said, Turn};
use crate::base::words::{ByHash, Hashes};
use crate::session::{Evidence, Link};

/// How far back an open transfer, task or choice is looked for, and the like.
pub const RECENT_TURNS: usize = 256;
const MOST_ANCESTORS: usize = 2048;

pub struct Conversation {
    /// The one that it has turned out to be a part of, or else itself.
    pub part_of: usize,
    /// From the header.
    pub name: Option<String>,
    pub first_turn: usize,
}

#[derive(Default)]
pub struct Known {
    pub turns: Vec<Turn>,
    pub agents: Vec<Agent>,
    pub conversations: Vec<Conversation>,
    pub named_conversations: HashMap<String, usize>,
    /// The names in a contracts file, each with the words by which its prompt is known.
    pub listed: Vec<(String, String)>,
    pub quotes: Quotes,
    /// The turns whose reply has a call or a text.
    pub by_reply: ByHash<Vec<usize>>,
    pub by_response_id: HashMap<String, usize>,
    /// The turns whose request ends with a message.
    pub by_last_message: ByHash<Vec<usize>>,
    /// The agents that have some key of their instructions.
    pub by_instructions: ByHash<Vec<usize>>,
    /// By the hash of the instructions. A later reply may quote them, and must not change their keys.
    pub keys: ByHash<Keys>,
    /// The texts that quoted nothing when they first came, and so are the app's own.
    pub own_texts: Hashes,
}

impl Known {
    pub fn conversation_of(&self, turn: usize) -> usize {
        self.whole_conversation(self.turns[turn].conversation)
    }

    pub fn whole_conversation(&self, mut index: usize) -> usize {
        while self.conversations[index].part_of != index {
            index = self.conversations[index].part_of;
        }
        index
    }

    pub fn named_conversation(&self, request: &Request<'_>) -> Option<usize> {
        let index = self.named_conversations.get(request.caller.conversation.as_ref()?)?;
        Some(self.whole_conversation(*index))
    }

    /// Whether no header keeps the two apart.
    pub fn may_share_a_conversation(&self, turn: usize, request: &Request<'_>) -> bool {
        let names = (&self.conversations[self.conversation_of(turn)].name, &request.caller.conversation);
        !matches!(names, (Some(one), Some(other)) if one != other)
    }

    /// The reply of a turn, if the app can have had it when it made the request.
    pub fn said_before(&self, turn: usize, request: &Request<'_>) -> Option<&Said> {
        // Both times are rounded.
        let overlaps = self.turns[turn].ended.zip(request.started).is_some_and(|(end, start)| end > start + 1);
        self.turns[turn].said.as_ref().filter(|_| !overlaps && self.may_share_a_conversation(turn, request))
    }

    /// To the handoff of a turn whose reply has gone to the app.
    pub fn link(&self, (turn, evidence): (usize, Evidence)) -> Option<Link> {
        Some(Link { from: self.turns[turn].said.as_ref()?.handoff, evidence })
    }

    /// The latest first.
    pub fn recent(&self) -> impl Iterator<Item = usize> + Clone + use<> {
        (0..self.turns.len()).rev().take(RECENT_TURNS)
    }

    /// Whether its own agent has taken up the reply of a turn.
    pub fn has_gone_on(&self, turn: usize) -> bool {
        self.has_sent_to(turn, Some(self.turns[turn].agent))
    }

    pub fn has_sent_to(&self, turn: usize, agent: Option<usize>) -> bool {
        self.turns[turn].receivers.iter().any(|receiver| Some(self.turns[*receiver].agent) == agent)
    }

    /// Adds the turns from `earliest` on that `turn` descends from by more than guesses.
    pub fn add_ancestors(&self, turn: usize, earliest: usize, ancestors: &mut BTreeSet<usize>) {
        let mut open = vec![turn];
        for _ in 0..MOST_ANCESTORS {
            let Some(turn) = open.pop() else { break };
            let links = self.turns[turn].links.iter().filter(|(_, evidence)| *evidence != Evidence::Order);
            open.extend(links.map(|(from, _)| *from).filter(|from| *from >= earliest && ancestors.insert(*from)));
        }
    }

    pub fn agent_called(&self, name: &str) -> Option<usize> {
        self.agents.iter().position(|agent| agent.firm_names().any(|own| own == name))
    }
}
