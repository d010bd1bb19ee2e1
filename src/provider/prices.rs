//! What a call cost: as its server says, or else by the user's prices, or else by the dated table in `prices.tsv`.

use std::sync::LazyLock;

use foldhash::HashMap;

use crate::base::Money;
use crate::config::{Config, Price};
use crate::protocol::{Answer, Usage};

/// The rates of each `provider/model`, as text.
static TABLE: LazyLock<HashMap<&str, &str>> =
    LazyLock::new(|| include_str!("prices.tsv").lines().filter_map(|line| line.split_once('\t')).collect());
const FREE: Price = Price { input: 0.0, cached: 0.0, cache_write: 0.0, output: 0.0, up_to: None };

/// The services in the table, each with the ends of its hosts' names.
const SELLERS: [(&str, &[&str]); 16] = [
    ("openai", &["openai.com"]),
    ("anthropic", &["anthropic.com"]),
    ("gemini", &["generativelanguage.googleapis.com"]),
    ("azure", &["azure.com"]),
    ("cerebras", &["cerebras.ai"]),
    ("cohere", &["cohere.com", "cohere.ai"]),
    ("deepinfra", &["deepinfra.com"]),
    ("deepseek", &["deepseek.com"]),
    ("fireworks", &["fireworks.ai"]),
    ("groq", &["groq.com"]),
    ("mistral", &["mistral.ai"]),
    ("moonshot", &["moonshot.ai"]),
    ("openrouter", &["openrouter.ai"]),
    ("perplexity", &["perplexity.ai"]),
    ("together", &["together.xyz", "together.ai"]),
    ("xai", &["x.ai"]),
];
/// Nobody else can run their models, so a gateway or a cloud that offers one passes on their price.
const MAKERS: [&str; 3] = ["openai", "anthropic", "gemini"];

/// The prices of one server.
#[derive(Clone, Default)]
pub struct PriceList {
    /// The names under which the user may have given prices for it, the likeliest first.
    providers: Vec<String>,
    /// Who is known from its host to send the bill.
    seller: Option<&'static str>,
}

impl PriceList {
    pub fn new<'a>(providers: impl IntoIterator<Item = &'a str>, host: &str) -> Self {
        let is_at = |end: &&str| host.strip_suffix(end).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'));
        let seller = SELLERS.iter().find(|(_, hosts)| hosts.iter().any(is_at)).map(|(name, _)| *name);
        Self { providers: providers.into_iter().chain(seller).map(String::from).collect(), seller }
    }

    pub fn has(&self, model: &str) -> bool {
        !self.prices(model).is_empty()
    }

    pub fn cost(&self, model: &str, answer: &Answer) -> Option<Money> {
        let priced = |model: &str, usage: &Usage| self.prices(model).iter().find_map(|price| cost(price, usage));
        if answer.cost.is_some() || answer.steps.is_empty() {
            return answer.cost.or_else(|| priced(model, &answer.usage));
        }
        answer.steps.iter().try_fold(Money(0), |sum, (own_model, usage)| {
            Some(Money(sum.0.saturating_add(priced(own_model.as_deref().unwrap_or(model), usage)?.0)))
        })
    }

    /// Those for a short prompt come first.
    fn prices(&self, model: &str) -> Vec<Price> {
        let names = self.providers.iter().flat_map(|it| [format!("{it}/{model}"), format!("{it}/*")]);
        let own = Config::get().ok().and_then(|config| names.into_iter().find_map(|it| config.prices.get(&it)));
        own.map_or_else(|| self.listed(model), |price| vec![*price])
    }

    fn listed(&self, model: &str) -> Vec<Price> {
        if self.seller.is_none() && self.providers.iter().any(|provider| provider == "ollama") {
            // Ollama passes these on to a paid service.
            return Vec::from_iter((!model.ends_with("cloud")).then_some(FREE));
        }
        let named = self.providers.iter().map(String::as_str).filter(|_| self.seller.is_none());
        let sellers: Vec<&str> = self.seller.into_iter().chain(named).collect();
        let sells_others = self.seller.is_none_or(|seller| seller == "azure");
        let spellings = spellings(model);
        let of_seller = |seller: &str| spellings.iter().find_map(|name| row(&format!("{seller}/{name}")));
        let of_maker = || MAKERS.into_iter().filter(|_| sells_others).find_map(of_seller);
        sellers.into_iter().find_map(of_seller).or_else(of_maker).unwrap_or_default()
    }
}

/// A model's name, and then the same without what gateways and clouds put before it and what dates it.
fn spellings(model: &str) -> Vec<String> {
    let whole = model.to_lowercase();
    let last = whole.rsplit('/').next().unwrap_or_default();
    // Bedrock has `us.anthropic.NAME-v1:0`, and Vertex `NAME@DATE`.
    let bare = last.rsplit_once("anthropic.").map_or(last, |(_, name)| name.trim_end_matches(":0"));
    let bare = bare.split('@').next().unwrap_or_default().trim_end_matches("-v1").trim_end_matches("-latest");
    let bare = if bare.starts_with("claude") { bare.replace('.', "-") } else { bare.to_owned() };
    let mut names = vec![whole.clone(), undated(&whole).to_owned(), bare.clone(), undated(&bare).to_owned()];
    names.dedup();
    names
}

fn undated(name: &str) -> &str {
    let before = |shape: &str| {
        let (rest, end) = name.split_at_checked(name.len().checked_sub(shape.len())?)?;
        let fits = |(found, wanted): (u8, u8)| found == wanted || wanted == b'#' && found.is_ascii_digit();
        end.bytes().zip(shape.bytes()).all(fits).then_some(rest)
    };
    ["-20##-##-##", "-20######"].into_iter().find_map(before).unwrap_or(name)
}

fn row(name: &str) -> Option<Vec<Price>> {
    let numbers: Vec<f64> = TABLE.get(name)?.split('\t').map(|it| it.parse().ok()).collect::<Option<_>>()?;
    let price = |tier: &[f64]| {
        let &[input, cached, cache_write, output] = tier.first_chunk()?;
        Some(Price { input, cached, cache_write, output, up_to: tier.get(4).map(|tokens| *tokens as u32) })
    };
    numbers.chunks(5).map(price).collect()
}

fn cost(price: &Price, usage: &Usage) -> Option<Money> {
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

    fn input_rates(provider: &str, host: &str, model: &str) -> Vec<f64> {
        PriceList::new([provider], host).listed(model).iter().map(|price| price.input).collect()
    }

    #[test]
    fn cached_and_written_tokens_are_part_of_the_input_at_their_own_rates() {
        let usage = Usage {
            input_tokens: Some(2312),
            output_tokens: Some(100),
            cached_tokens: Some(2000),
            cache_write_tokens: Some(300),
            reasoning_tokens: Some(60),
        };
        // 12 at $1, 2000 at $0.10, 300 at $1.25 and 100 at $5, each for a million.
        assert_eq!(cost(&row("anthropic/claude-haiku-4-5").unwrap()[0], &usage), Some(Money(1_087_000)));
    }

    #[test]
    fn a_model_is_found_under_a_dated_or_prefixed_name() {
        for model in [
            "claude-haiku-4-5-20251001",
            "anthropic/claude-haiku-4.5",
            "us.anthropic.claude-haiku-4-5-20251001-v1:0",
            "claude-haiku-4-5@20251001",
        ] {
            assert_eq!(input_rates("work", "llm.example.com", model), [1.0], "{model}");
        }
        assert_eq!(input_rates("openai", "api.openai.com", "GPT-4o-2024-08-06"), [2.5]);
        assert_eq!(input_rates("openai", "api.openai.com", "gpt-4o-2024-05-13"), [5.0]);
        assert_eq!(input_rates("gemini", "", "models/gemini-2.5-pro"), [1.25, 2.5]);
    }

    #[test]
    fn the_host_decides_whose_prices_apply() {
        let at = |host| input_rates("openai", host, "openai/gpt-oss-120b");
        assert_eq!(at("api.groq.com"), [row("groq/openai/gpt-oss-120b").unwrap()[0].input]);
        assert!(at("llm.example.com").is_empty() && at("notgroq.com").is_empty());
        assert!(input_rates("openai", "api.groq.com", "gpt-4o").is_empty());
    }

    #[test]
    fn what_the_table_does_not_cover_is_unknown() {
        assert_eq!(input_rates("ollama", "127.0.0.1", "gpt-4o"), [0.0]);
        for (provider, model) in [("ollama", "big:120b-cloud"), ("openai", "gpt-4o-next"), ("openai", "ft:gpt-4o:x")] {
            assert!(input_rates(provider, "127.0.0.1", model).is_empty(), "{model}");
        }
    }

    #[test]
    fn every_line_of_the_table_is_read() {
        for name in TABLE.keys() {
            assert!(row(name).is_some_and(|prices| prices.last().unwrap().up_to.is_none()), "{name}");
            assert!(SELLERS.iter().any(|(seller, _)| name.starts_with(&format!("{seller}/"))), "{name}");
        }
    }
}
