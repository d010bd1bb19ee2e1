//! What a kind's file says of it, and what its rule gives.

use std::hash::Hash;

use super::finding::{Excerpt, Level, Side};
use super::turn::At;
use crate::base::words::hash;

pub struct Kind {
    pub name: &'static str,
    pub side: Side,
    /// What usually cures it.
    pub cure: &'static str,
    /// The kinds that explain it, where one is found at the same call.
    pub gives_way_to: &'static [&'static str],
    /// The checks whose objection says the same.
    pub checks: &'static [&'static str],
    /// Whether its rule needs no other call than the one that it looks at.
    pub needs_no_other_call: bool,
    /// Whether its rule needs the messages just as the server got them.
    pub needs_the_request: bool,
    pub find: fn(At<'_>) -> Option<Found>,
}

impl Kind {
    pub const fn in_request(name: &'static str, cure: &'static str, find: fn(At<'_>) -> Option<Found>) -> Self {
        Self {
            name,
            side: Side::Request,
            cure,
            gives_way_to: &[],
            checks: &[],
            needs_no_other_call: false,
            needs_the_request: false,
            find,
        }
    }

    pub const fn in_reply(name: &'static str, cure: &'static str, find: fn(At<'_>) -> Option<Found>) -> Self {
        Self { side: Side::Reply, ..Self::in_request(name, cure, find) }
    }

    pub const fn by_itself(self) -> Self {
        Self { needs_no_other_call: true, ..self }
    }

    pub const fn of_the_exact_request(self) -> Self {
        Self { needs_the_request: true, ..self.by_itself() }
    }

    /// Whether enough was captured for its rule.
    pub fn applies_to(&self, turn: At<'_>) -> bool {
        (self.side == Side::Request || turn.reply.is_some())
            && (self.needs_no_other_call || !turn.is_near_a_gap())
            && !(self.needs_the_request && turn.may_differ_from_the_request)
    }

    pub const fn unless(self, gives_way_to: &'static [&'static str]) -> Self {
        Self { gives_way_to, ..self }
    }

    pub const fn in_place_of(self, checks: &'static [&'static str]) -> Self {
        Self { checks, ..self }
    }
}

pub struct Found {
    pub level: Level,
    pub summary: String,
    pub evidence: Vec<Excerpt>,
    /// What is wrong, if later calls may only carry it on. They then have no finding.
    pub subject: Option<u64>,
    /// What makes it happen, if that is not its agent. When it happens again, it is added to the first finding.
    pub cause: Option<u64>,
}

impl Found {
    pub fn new(level: Level, summary: String, evidence: impl IntoIterator<Item = Excerpt>) -> Self {
        Self { level, summary, evidence: Vec::from_iter(evidence), subject: None, cause: None }
    }

    pub fn about(self, subject: impl Hash) -> Self {
        Self { subject: Some(hash(subject)), ..self }
    }

    pub fn caused_by(self, cause: impl Hash) -> Self {
        Self { cause: Some(hash(cause)), ..self }
    }
}
