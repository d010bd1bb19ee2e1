//! What a call cost, from the user's prices or else the dated table in `prices.toml`.

use std::sync::LazyLock;

use crate::base::Money;
use crate::config::{Config, Price, Prices};
use crate::session::Usage;

static TABLE: LazyLock<Prices> = LazyLock::new(|| {
    Config::parse("prices.toml", include_str!("prices.toml")).map(|table| table.prices).unwrap_or_default()
});

/// `billed_as` is the provider whose prices apply where `provider` has none of its own.
pub fn find(config: &Config, provider: &str, billed_as: &str, model: &str) -> Option<Price> {
    let names = [provider, billed_as].map(|provider| [format!("{provider}/{model}"), format!("{provider}/*")]);
    let listed = |prices: &Prices| names.iter().flatten().find_map(|name| prices.get(name).copied());
    // Ollama passes these on to a paid service.
    let hosted = provider == "ollama" && model.ends_with("cloud");
    listed(&config.prices).or_else(|| listed(&TABLE).filter(|_| !hosted))
}

/// For a model that is named `provider/name`, and need not be one that Baton can call.
pub fn cost_of(name: &str, usage: &Usage) -> Option<Money> {
    let (provider, model) = name.split_once('/')?;
    cost(&find(Config::get().ok()?, provider, provider, model)?, usage)
}

pub fn cost(price: &Price, usage: &Usage) -> Option<Money> {
    if [price.input, price.cached, price.cache_write, price.output] == [0.0; 4] {
        return Some(Money(0));
    }
    let input = usage.input_tokens.filter(|&tokens| price.up_to.is_none_or(|most| tokens <= u64::from(most)))?;
    let (cached, written) = (usage.cached_tokens.unwrap_or(0), usage.cache_write_tokens.unwrap_or(0));
    let fresh = input.saturating_sub(cached).saturating_sub(written);
    let parts = [
        (fresh, price.input),
        (cached, price.cached),
        (written, price.cache_write),
        (usage.output_tokens?, price.output),
    ];
    Money::from_dollars(parts.iter().map(|(tokens, rate)| *tokens as f64 * rate / 1e6).sum())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cost_of(model: &str, input: u64, cached: u64, written: u64) -> Option<Money> {
        let (provider, model) = model.split_once('/').unwrap();
        let usage = Usage {
            input_tokens: Some(input),
            output_tokens: Some(100),
            cached_tokens: Some(cached),
            cache_write_tokens: Some(written),
            reasoning_tokens: Some(60),
        };
        cost(&find(&Config::default(), provider, provider, model)?, &usage)
    }

    #[test]
    fn cached_and_written_tokens_are_part_of_the_input_at_their_own_rates() {
        // 12 at $1, 2000 at $0.10, 300 at $1.25 and 100 at $5, each for a million.
        assert_eq!(cost_of("anthropic/claude-haiku-4-5", 2312, 2000, 300), Some(Money(1_087_000)));
    }

    #[test]
    fn what_the_table_does_not_cover_is_unknown() {
        assert_eq!(cost_of("ollama/llama3.2", 10, 0, 0), Some(Money(0)));
        assert_eq!(cost_of("ollama/big:120b-cloud", 10, 0, 0), None);
        assert_eq!(cost_of("openai/gpt-4o-next", 10, 0, 0), None);
        assert_eq!(cost_of("openai/gpt-5.4", 272_001, 0, 0), None);
    }
}
