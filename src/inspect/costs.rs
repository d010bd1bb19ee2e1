//! Where a run's tokens, money and time went.

use super::{Report, TextStyle};
use crate::base::text;
use crate::session::{Run, Totals};

const COLUMNS: [&str; 7] = ["agent", "calls", "in", "cached", "out", "cost", "time"];

/// The agents that stand out. With one agent, or a tie for first, none does.
pub struct TopAgents<'a> {
    /// By money. Where that is unknown or nothing, by tokens.
    pub costliest: Option<&'a str>,
    pub by_money: bool,
    pub slowest: Option<&'a str>,
}

impl<'a> TopAgents<'a> {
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
pub fn cost_report(run: &Run) -> Report {
    let (leaders, mut report) = (TopAgents::of(run), Report::default());
    let row = |name: &str, totals: &Totals| {
        let figure = |figure: Option<u64>| figure.map_or_else(|| "–".to_owned(), |n| n.to_string());
        let (usage, time) = (totals.usage, totals.latency_ms.map_or_else(|| "–".into(), text::duration));
        let [input, cached, output] = [usage.input_tokens, usage.cached_tokens, usage.output_tokens].map(figure);
        let cells = [
            text::excerpt(name, 24),
            totals.calls.to_string(),
            input,
            cached,
            output,
            totals.cost_text("unknown"),
            time,
        ];
        Vec::from(cells.map(|cell| (TextStyle::Plain, cell)))
    };
    let titles =
        [(leaders.costliest, if leaders.by_money { "costliest" } else { "most tokens" }), (leaders.slowest, "slowest")];
    let mut rows = vec![Vec::from(COLUMNS.map(|title| (TextStyle::Muted, title.to_owned())))];
    for (agent, totals) in &run.by_agent {
        let own = Vec::from_iter(titles.iter().filter(|(leader, _)| *leader == Some(agent)).map(|(_, title)| *title));
        let lead = (!own.is_empty()).then(|| (TextStyle::Warn, format!("▲ {}", own.join(", "))));
        rows.push(row(agent, totals).into_iter().chain(lead).collect());
    }
    rows.push(row("total", &run.total));
    for column in 1..COLUMNS.len() {
        let width = rows.iter().map(|row| row[column].1.chars().count()).max().unwrap_or(0);
        rows.iter_mut().for_each(|row| row[column].1 = format!("{:>width$}", row[column].1));
    }
    report.table(&rows);
    let tool_calls = |it: &Totals| (it.tool_calls > 0).then(|| text::count(it.tool_calls, "tool call") + " besides");
    for remark_on in [Totals::hit_rate, tool_calls] {
        for (agent, remark) in run.by_agent.iter().filter_map(|(agent, totals)| Some((agent, remark_on(totals)?))) {
            report.plain(format!("{}: {remark}", text::excerpt(agent, 24)));
        }
    }
    if run.total.uncounted && run.total.tokens().is_some() {
        report.plain("Some calls came with no token count, so these sums are too low.");
    }
    report
}
