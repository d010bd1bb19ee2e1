//! What calls have cost, as sums over them. What is not known stays unknown, and never becomes zero.

use super::{Call, CallEvent, CallOutcome, ReplySource, Usage};
use crate::base::{Error, Money, text};
use crate::pipeline::Budget;

#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    /// To models.
    pub calls: usize,
    pub tool_calls: usize,
    /// The sums of the counts that were reported.
    pub usage: Usage,
    /// The sum of the costs that are known.
    pub known_cost: Money,
    pub latency_ms: Option<u64>,
    /// Whether a call went without a token count, so that the sums are too low.
    pub uncounted: bool,
    /// Whether a call went without a cost.
    pub unpriced: bool,
    /// How often the cache was looked in, and how often it had the reply.
    pub cache_lookups: usize,
    pub cache_hits: usize,
}

fn sum(total: Option<u64>, more: Option<u64>) -> Option<u64> {
    total.into_iter().chain(more).reduce(u64::saturating_add)
}

impl Usage {
    /// Of what called no model.
    pub fn zero() -> Self {
        Self { input_tokens: Some(0), output_tokens: Some(0), ..Self::default() }
    }
}

impl Totals {
    pub fn of<'a>(calls: impl IntoIterator<Item = &'a Call>) -> Self {
        let mut totals = Self::default();
        calls.into_iter().for_each(|call| totals.add(call));
        totals
    }

    pub fn merge(&mut self, other: &Self) {
        let (total, more) = (self.usage, other.usage);
        self.calls += other.calls;
        self.tool_calls += other.tool_calls;
        self.latency_ms = sum(self.latency_ms, other.latency_ms);
        self.usage = Usage {
            input_tokens: sum(total.input_tokens, more.input_tokens),
            output_tokens: sum(total.output_tokens, more.output_tokens),
            cached_tokens: sum(total.cached_tokens, more.cached_tokens),
            cache_write_tokens: sum(total.cache_write_tokens, more.cache_write_tokens),
            reasoning_tokens: sum(total.reasoning_tokens, more.reasoning_tokens),
        };
        self.known_cost = Money(self.known_cost.0.saturating_add(other.known_cost.0));
        self.uncounted |= other.uncounted;
        self.unpriced |= other.unpriced;
        self.cache_lookups += other.cache_lookups;
        self.cache_hits += other.cache_hits;
    }

    pub fn add(&mut self, call: &CallEvent) {
        self.merge(&Self::of_one(call));
    }

    pub fn of_one(call: &CallEvent) -> Self {
        if call.tool.is_some() {
            return Self { tool_calls: 1, latency_ms: call.latency_ms, ..Self::default() };
        }
        let (reply, usage) = (&call.reply, call.reply.usage);
        // A request that was turned away used nothing.
        let began = !reply.text.is_empty() || !reply.reasoning.is_empty() || usage != Usage::default();
        let counts = began || !matches!(call.outcome, CallOutcome::Failed(_));
        Self {
            calls: 1,
            tool_calls: 0,
            usage,
            known_cost: reply.cost.unwrap_or_default(),
            latency_ms: call.latency_ms,
            uncounted: counts && (usage.input_tokens.is_none() || usage.output_tokens.is_none()),
            unpriced: counts && reply.cost.is_none(),
            cache_lookups: call.cache.is_some().into(),
            cache_hits: (reply.source == ReplySource::Cached).into(),
        }
    }

    pub fn tokens(&self) -> Option<u64> {
        sum(self.usage.input_tokens, self.usage.output_tokens)
    }

    /// Why a budget allows no more to be spent, if it does not.
    pub fn overrun(&self, Budget { tokens, usd }: Budget) -> Option<Error> {
        let used = self.tokens().unwrap_or(0);
        let (cause, hint) = if let Some(most) = tokens.filter(|&most| used >= most) {
            (format!("{used} tokens are used, of a budget of {most}"), "Resume with a higher --token-budget.")
        } else if let Some(most) = usd.filter(|&most| self.known_cost >= most) {
            (format!("{} is spent, of a budget of {most}", self.known_cost), "Resume with a higher --usd-budget.")
        } else if tokens.is_some() && self.uncounted || usd.is_some() && self.unpriced {
            let hint = "Resume with --token-budget or --usd-budget to go on without counting that call.";
            ("a call came with no token count or price, and the budget cannot be kept".into(), hint)
        } else {
            return None;
        };
        Some(Error::new(cause).hint(hint))
    }

    pub fn cost(&self) -> Option<Money> {
        (!self.unpriced).then_some(self.known_cost)
    }

    /// `400`, or `400+` where a count is missing.
    pub fn tokens_text(&self) -> Option<String> {
        self.tokens().map(|tokens| format!("{tokens}{}", if self.uncounted { "+" } else { "" }))
    }

    /// `$0.0120`, `$0.0120+` where a cost is missing, or the words for `unknown` where all are.
    pub fn cost_text(&self, unknown: &str) -> String {
        match (self.cost(), self.known_cost) {
            (Some(cost), _) => cost.to_string(),
            (None, Money(0)) => unknown.to_owned(),
            (None, known) => format!("{known}+"),
        }
    }

    /// `400 tok (128 cached)`, `$0.0120` and `1.9 s`, as far as they are known.
    pub fn figures(&self) -> Vec<String> {
        let cached = self.usage.cached_tokens.filter(|&n| n > 0).map(|n| format!(" ({n} cached)")).unwrap_or_default();
        let tokens = self.tokens_text().map(|tokens| format!("{tokens} tok{cached}"));
        let cost = self.cost_text("cost unknown");
        [tokens, Some(cost), self.latency_ms.map(text::duration)].into_iter().flatten().collect()
    }

    pub fn summary(&self) -> String {
        [self.counts(), self.figures(), Vec::from_iter(self.hit_rate())].concat().join(" · ")
    }

    /// `2 calls` and `1 tool call`.
    pub fn counts(&self) -> Vec<String> {
        let to_tools = (self.tool_calls > 0).then(|| text::count(self.tool_calls, "tool call"));
        let to_models = (self.calls > 0 || to_tools.is_none()).then(|| text::count(self.calls, "call"));
        to_models.into_iter().chain(to_tools).collect()
    }

    /// `cache 2/3 (67%)`, where the cache was looked in.
    pub fn hit_rate(&self) -> Option<String> {
        let (hits, lookups) = (self.cache_hits, self.cache_lookups);
        Some(format!("cache {hits}/{lookups} ({}%)", (hits * 100 + lookups / 2).checked_div(lookups)?))
    }
}
