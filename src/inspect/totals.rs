//! What calls have cost, as sums over them.

use crate::base::text;
use crate::session::{Call, CallEvent, Usage};

#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    pub calls: usize,
    /// The sums of the counts that were reported.
    pub usage: Usage,
    /// Whether a call went without a count, so that the sums are too low.
    pub partial: bool,
    pub latency_ms: Option<u64>,
}

fn sum(total: Option<u64>, more: Option<u64>) -> Option<u64> {
    total.into_iter().chain(more).reduce(u64::saturating_add)
}

impl Totals {
    pub fn of<'a>(calls: impl IntoIterator<Item = &'a Call>) -> Self {
        let mut totals = Self::default();
        calls.into_iter().for_each(|call| totals.add(call));
        totals
    }

    pub fn add(&mut self, call: &CallEvent) {
        let Usage { input_tokens, output_tokens } = call.reply.usage;
        self.calls += 1;
        self.usage.input_tokens = sum(self.usage.input_tokens, input_tokens);
        self.usage.output_tokens = sum(self.usage.output_tokens, output_tokens);
        self.partial |= input_tokens.is_none() || output_tokens.is_none();
        self.latency_ms = sum(self.latency_ms, call.latency_ms);
    }

    /// `400`, or `400+` where a count is missing.
    pub fn tokens(&self) -> Option<String> {
        let tokens = sum(self.usage.input_tokens, self.usage.output_tokens)?;
        Some(format!("{tokens}{}", if self.partial { "+" } else { "" }))
    }

    /// `1 call · 400 tok · 1.9 s`, without what is not known.
    pub fn summary(&self) -> String {
        let parts = [
            Some(text::count(self.calls, "call")),
            self.tokens().map(|n| format!("{n} tok")),
            self.latency_ms.map(duration),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
    }
}

pub fn duration(ms: u64) -> String {
    match ms {
        0..1000 => format!("{ms} ms"),
        1000..100_000 => format!("{}.{} s", ms / 1000, ms % 1000 / 100),
        _ => format!("{} s", ms / 1000),
    }
}
