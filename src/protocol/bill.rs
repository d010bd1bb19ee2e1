//! What a reply says of its own cost.

use serde_json::Value;

use super::message::Usage;
use super::progress::Answer;
use crate::base::Money;
use crate::base::json::items;

const TICKS_IN_A_DOLLAR: f64 = 1e10;

/// Takes in a `usage` object. OpenRouter and Vercel give dollars, Perplexity a table of them, and xAI ticks.
pub(super) fn read_cost(reported: &Value, answer: &mut Answer) {
    // With the user's own key, OpenRouter's cost is only its fee.
    let upstream = reported["cost_details"]["upstream_inference_cost"].as_f64().filter(|_| reported["is_byok"] == true);
    let dollars = reported["cost"].as_f64().map(|cost| cost + upstream.unwrap_or(0.0));
    let dollars = dollars.or(reported["cost"]["total_cost"].as_f64());
    let dollars = dollars.or(reported["cost_in_usd_ticks"].as_f64().map(|ticks| ticks / TICKS_IN_A_DOLLAR));
    answer.cost = dollars.and_then(Money::from_dollars).or(answer.cost);
}

/// Anthropic bills each step of a call, such as a compaction or an advisor's turn, and its totals leave those out.
pub fn read_steps(reported: &Value, answer: &mut Answer) {
    let all: Vec<&Value> = items(&reported["iterations"]).collect();
    // A model that declined before it wrote anything is not billed.
    let has_a_fallback = all.iter().any(|step| step["type"] == "fallback_message");
    let is_billed = |step: &&Value| !has_a_fallback || step["type"] != "message" || step["output_tokens"] != 0;
    let step = |step: &Value| {
        let [fresh, cached, written, output] =
            ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens"]
                .map(|key| step[key].as_u64());
        let usage = Usage {
            input_tokens: sum([fresh, cached, written]),
            output_tokens: output,
            cached_tokens: cached,
            cache_write_tokens: written,
            reasoning_tokens: None,
        };
        (step["model"].as_str().map(String::from), usage)
    };
    if !all.is_empty() {
        answer.steps = all.into_iter().filter(is_billed).map(step).collect();
        let total = |count: fn(&Usage) -> Option<u64>| sum(answer.steps.iter().map(|(_, usage)| count(usage)));
        answer.usage = Usage {
            input_tokens: total(|it| it.input_tokens),
            output_tokens: total(|it| it.output_tokens),
            cached_tokens: total(|it| it.cached_tokens),
            cache_write_tokens: total(|it| it.cache_write_tokens),
            ..answer.usage
        };
    }
}

fn sum(counts: impl IntoIterator<Item = Option<u64>>) -> Option<u64> {
    counts.into_iter().flatten().reduce(u64::saturating_add)
}
