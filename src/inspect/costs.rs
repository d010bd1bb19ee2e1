//! Where a run's tokens, money and time went.

use crate::base::text;
use crate::session::{Run, Totals};

/// The agents that stand out. With one agent, or a tie for first, none does.
pub struct Leaders<'a> {
    /// By money. Where that is unknown or nothing, by tokens.
    pub costliest: Option<&'a str>,
    pub by_money: bool,
    pub slowest: Option<&'a str>,
}

impl<'a> Leaders<'a> {
    pub fn of(run: &'a Run) -> Self {
        let leader = |measure: fn(&Totals) -> Option<u64>| {
            let mut ranked: Vec<_> =
                run.by_agent.iter().map(|(agent, totals)| (measure(totals), agent.as_str())).collect();
            ranked.sort_unstable();
            match ranked[..] {
                [.., (second, _), (first, agent)] if first > second => Some(agent),
                _ => None,
            }
        };
        let by_money = run.total.cost().is_some_and(|cost| cost.0 > 0);
        let costliest = leader(if by_money { |totals| Some(totals.known_cost.0) } else { Totals::tokens });
        Self { costliest, by_money, slowest: leader(|totals| totals.latency_ms) }
    }
}

/// A row for each agent and one for the run, over every call on every branch.
pub fn cost_table(run: &Run) -> Vec<String> {
    let leaders = Leaders::of(run);
    let row = |name: &str, totals: &Totals| {
        let figure = |figure: Option<u64>| figure.map_or_else(|| "–".to_owned(), |n| n.to_string());
        let (usage, time) = (totals.usage, totals.latency_ms.map_or_else(|| "–".into(), text::duration));
        let [input, cached, output] = [usage.input_tokens, usage.cached_tokens, usage.output_tokens].map(figure);
        [text::excerpt(name, 24), totals.calls.to_string(), input, cached, output, totals.cost_text("unknown"), time]
    };
    let mut rows = vec![(["agent", "calls", "in", "cached", "out", "cost", "time"].map(String::from), String::new())];
    for (agent, totals) in &run.by_agent {
        let titles = [
            (leaders.costliest, if leaders.by_money { "costliest" } else { "most tokens" }),
            (leaders.slowest, "slowest"),
        ];
        let titles: Vec<&str> =
            titles.into_iter().filter(|(leader, _)| *leader == Some(agent)).map(|(_, title)| title).collect();
        rows.push((
            row(agent, totals),
            if titles.is_empty() { String::new() } else { format!("  ▲ {}", titles.join(", ")) },
        ));
    }
    rows.push((row("total", &run.total), String::new()));

    let width = |column: usize| rows.iter().map(|(cells, _)| cells[column].chars().count()).max().unwrap_or(0);
    let widths: [usize; 7] = std::array::from_fn(width);
    let line = |([name, figures @ ..], titles): &([String; 7], String)| {
        let figures: String =
            figures.iter().zip(&widths[1..]).map(|(figure, width)| format!("  {figure:>width$}")).collect();
        format!("{name:<0$}{figures}{titles}", widths[0])
    };
    let mut lines: Vec<String> = rows.iter().map(line).collect();
    lines.extend(
        run.by_agent
            .iter()
            .filter_map(|(agent, totals)| Some(format!("{}: {}", text::excerpt(agent, 24), totals.hit_rate()?))),
    );
    let with_tools = run.by_agent.iter().filter(|(_, totals)| totals.tool_calls > 0);
    lines.extend(with_tools.map(|(agent, it)| {
        format!("{}: {} besides", text::excerpt(agent, 24), text::count(it.tool_calls, "tool call"))
    }));
    if run.total.uncounted && run.total.tokens().is_some() {
        lines.push("Some calls came with no token count, so these sums are too low.".into());
    }
    lines
}
